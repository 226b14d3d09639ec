//! Runs programs under `exec`, and holds them against what their comments say.
//!
//! Each program takes the name of a mistake to make, and prints `right` if it makes none. A comment
//! `NAME: KIND` marks the line at which that mistake has to be reported, and nothing else may be.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Folder, checkout};

pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    pub report: Value,
}

pub fn here(name: &str) -> PathBuf {
    checkout().join("tests/exec").join(name)
}

pub fn with(files: &[&str]) -> Folder {
    let folder = Folder::new();
    for file in files {
        let name = file.rsplit('/').next().unwrap();
        folder.write(name, fs::read(here(file)).unwrap());
    }
    folder
}

/// `line` is the flags, `--` and the program.
pub fn exec(folder: &Folder, line: &str) -> Outcome {
    let output = folder.run(&format!("exec --report report.json {line}"));
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let report = serde_json::from_str(&folder.read("report.json")).unwrap();
    Outcome { code: output.status.code().unwrap(), stdout, stderr, report }
}

#[track_caller]
pub fn succeeds(folder: &Folder, program: &str) -> String {
    let Outcome { code, stdout, stderr, .. } =
        exec(folder, &format!("--deny-warnings -- {program}"));
    assert_eq!(code, 0, "{program}\n{stdout}{stderr}");
    stdout
}

/// For a command that need not use CUDA itself.
#[track_caller]
pub fn builds(folder: &Folder, command: &str) -> String {
    let Outcome { code, stdout, stderr, .. } = exec(folder, &format!("-- {command}"));
    assert_eq!(code, 0, "{command}\n{stdout}{stderr}");
    stdout
}

/// The one fault or warning of a run, which has to be printed once too.
#[track_caller]
pub fn finding(folder: &Folder, line: &str) -> Value {
    let Outcome { code, stderr, report, .. } = exec(folder, line);
    let [faults, warnings] = ["faults", "warnings"].map(|list| report[list].as_array().unwrap());
    let [only] = &[&faults[..], warnings].concat()[..] else { panic!("{line}\n{stderr}") };
    assert_eq!(stderr.matches(&format!("[{}]: ", only["kind"].as_str().unwrap())).count(), 1);
    assert_eq!(code, faults.len() as i32, "{line}\n{stderr}");
    only.clone()
}

#[track_caller]
pub fn check_mistakes(folder: &Folder, source: &str, program: &str) {
    assert_eq!(succeeds(folder, &format!("{program} none")), "right\n");
    let mut checked = 0;
    for (number, line) in (1..).zip(folder.read(source).lines()) {
        let comment = line.rsplit_once(" // ").or(line.rsplit_once(" # ")).map_or("", |it| it.1);
        let marks = comment.split(", ").filter_map(|mark| mark.split_once(": "));
        for (mistake, kind) in marks.filter(|(mistake, _)| *mistake != "SAFETY") {
            let found = finding(folder, &format!("-- {program} {mistake}"));
            let places =
                [&found, &found["accesses"][0], &found["calls"][0]].map(|it| &it["location"]);
            let is_here = |place: &&Value| {
                place.as_str().unwrap_or_default().ends_with(&format!("{source}:{number}"))
            };
            assert!(found["kind"] == kind && places.iter().any(is_here), "{mistake}: {found:#}");
            checked += 1;
        }
    }
    assert!(checked > 0);
}

#[track_caller]
pub fn answers_as_recorded(folder: &Folder, program: &str, recording: &str) {
    let (answers, recorded) = (
        exec(folder, &format!("-- {program}")).stdout,
        fs::read_to_string(here(recording)).unwrap(),
    );
    for (number, (ours, theirs)) in (1..).zip(answers.lines().zip(recorded.lines())) {
        assert_eq!(ours, theirs, "{recording}:{number}");
    }
    assert_eq!(answers.lines().count(), recorded.lines().count());
}
