//! `learn`: the course, its grader, and the proof that each exercise can be failed and passed.

mod answers;

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::page::browser::Browser;
use crate::support::{Folder, binary, checked_json, edited};
use answers::{ANSWERS, BODY};

/// Why each starting point fails. Those that are over their budget are right, and are the naive answer.
const STARTS: [(&str, &str); 26] = [
    ("threads", "unwritten"),
    ("blocks", "trap"),
    ("guard", "trap"),
    ("grid-2d", "unwritten"),
    ("row-stride", "wrong-result"),
    ("grid-stride", "unwritten"),
    ("coalescing", "over-budget"),
    ("shared-memory", "over-budget"),
    ("barriers", "compile-error"),
    ("early-return", "uninitialised"),
    ("transpose", "over-budget"),
    ("banks", "over-budget"),
    ("reduction", "over-budget"),
    ("shuffle", "wrong-result"),
    ("atomics", "race"),
    ("contention", "over-budget"),
    ("scan", "over-budget"),
    ("stencil", "over-budget"),
    ("product", "unwritten"),
    ("outer-product", "over-budget"),
    ("square-tiles", "over-budget"),
    ("register-tiles", "wrong-result"),
    ("batch", "trap"),
    ("scatter", "race"),
    ("online-softmax", "over-budget"),
    ("tensor-cores", "wrong-result"),
];

/// A folder that `warplab learn new .` has filled.
struct Course(Folder);

impl Course {
    fn new() -> Self {
        let folder = Folder::new();
        folder.json("learn new .", "pass");
        Self(folder)
    }

    /// The courses share a target folder, so that `core` is compiled once.
    fn command(&self, name: &str) -> assert_cmd::Command {
        let mut warplab = self.0.command(binary());
        warplab.env("CARGO_TARGET_DIR", env!("CARGO_TARGET_TMPDIR"));
        warplab.args(["learn", "check", "--json"]).args(name.split_whitespace());
        warplab
    }

    #[track_caller]
    fn check(&self, name: &str, status: &str) -> Value {
        checked_json(&self.command(name).output().unwrap(), status)
    }

    fn row(&self, name: &str) -> Value {
        let list = self.0.json("learn", "pass");
        list["exercises"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap().clone()
    }

    fn file(&self, name: &str) -> String {
        self.row(name)["file"].as_str().unwrap().into()
    }

    fn solution(&self, name: &str) -> String {
        self.0.text(&format!("learn solution {name}"))
    }

    fn solve(&self, name: &str) {
        self.0.write(&self.file(name), self.solution(name));
    }

    /// The solution's signature with another body.
    fn with_body(&self, name: &str, body: &str) -> String {
        let solution = self.solution(name);
        let (head, _) = solution.split_once(") {\n").unwrap();
        format!("{head}) {{\n{body}\n}}\n")
    }

    fn answer(&self, name: &str, body: &str) {
        self.0.write(&self.file(name), self.with_body(name, body));
    }

    fn is_clean_for_clippy(&self, except: &str, denied: &[&str]) {
        let mut clippy = self.0.command(env!("CARGO"));
        clippy.env("CARGO_TARGET_DIR", env!("CARGO_TARGET_TMPDIR")).arg("clippy");
        let names = STARTS.iter().map(|(name, _)| *name).filter(|name| *name != except);
        clippy.args(names.flat_map(|name| ["--example", name]));
        clippy.args(["--", "-Dwarnings"]).args(denied).assert().success();
    }
}

fn reasons(json: &Value) -> Vec<(&str, &str)> {
    let rows = json["exercises"].as_array().unwrap().iter();
    rows.map(|row| (row["name"].as_str().unwrap(), row["reason"].as_str().unwrap_or("none")))
        .collect()
}

#[test]
fn the_exercises_are_listed_anywhere_and_checked_only_in_a_course() {
    let folder = Folder::new();
    let list = folder.json("learn", "pass");
    let names: Vec<_> = reasons(&list).into_iter().map(|(name, _)| name).collect();
    assert_eq!(names, STARTS.map(|(name, _)| name));
    folder.refuses("learn check", "no course here");
    folder.refuses("learn --dir .", "is no course");
    folder.refuses("learn check --watch", "leave out --watch");
    folder.refuses("learn check gaurd", "the exercises are threads, blocks, guard");
    for word in ["grid_2d", "4", "04", "04_grid_2d", "exercises/04_grid_2d.rs"] {
        assert!(folder.text(&format!("learn solution {word}")).contains("fn mirror"), "{word}");
    }
}

#[test]
fn new_writes_only_what_is_missing() {
    let Course(folder) = Course::new();
    let second = folder.read("exercises/02_blocks.rs");
    folder.write("exercises/01_threads.rs", "// my work").write("progress.json", "mine too");
    fs::remove_file(folder.path("exercises/02_blocks.rs")).unwrap();
    assert_eq!(folder.json("learn new .", "pass")["written"].as_array().unwrap().len(), 1);
    assert_eq!(folder.read("exercises/01_threads.rs"), "// my work");
    assert_eq!(folder.read("exercises/02_blocks.rs"), second);
    assert_eq!(folder.read("progress.json"), "mine too");

    folder.json("new mine", "pass");
    folder.refuses("learn new mine", "is there already");
    assert!(!folder.path("mine/exercises").exists());
}

#[test]
#[cfg(unix)]
fn a_full_disk_leaves_no_part_of_a_course_and_a_file_that_was_cut_short_is_written_again() {
    let folder = Folder::new();
    // A limit on the size of files stands in for it. The first exercises are below the limit.
    checked_json(&folder.shell("ulimit -f 2; warplab learn new . --json"), "invalid");
    assert_eq!(folder.shell("find . -type f").stdout, b"");

    folder.write("Cargo.toml", "").json("learn new .", "pass");
    let files = ["exercises/01_threads.rs", "warplab-kit/src/lib.rs"];
    let whole = files.map(|file| folder.read(file));
    folder.write(files[0], "").write(files[1], &whole[1][..4096]);
    assert_eq!(folder.json("learn new .", "pass")["written"].as_array().unwrap().len(), 2);
    assert_eq!(files.map(|file| folder.read(file)), whole);
}

#[test]
fn progress_of_version_1_is_read_from_any_folder_of_the_course() {
    let Course(folder) = Course::new();
    folder.write("exercises/01_threads.rs", "one").write("exercises/02_blocks.rs", "other");
    folder.write("exercises/03_guard.rs", "begun");
    let reworded = folder.read("exercises/04_grid_2d.rs").replacen("//! ", "//! As it was: ", 1);
    folder.write("exercises/04_grid_2d.rs", reworded);
    folder
        .write("progress.json", r#"{"version": 1, "passed": {"threads": "one", "blocks": "two"}}"#);
    let mut inside = folder.command(binary());
    inside.current_dir(folder.path("exercises")).args(["learn", "--json"]);
    let list = checked_json(&inside.output().unwrap(), "pass");
    let standings = [0, 1, 2, 3].map(|index| &list["exercises"][index]["progress"]);
    assert_eq!(standings, ["passed", "changed", "started", "new"]);
    assert_eq!(list["next"], "blocks");
}

#[test]
#[ignore = "needs rust-src"]
fn with_the_stock_rustc_every_start_fails_and_every_solution_passes() {
    let course = Course::new();
    let json = course.check("", "fail");
    assert_eq!(reasons(&json), STARTS);
    assert!(json["exercises"][8]["message"].as_str().unwrap().contains("E0382"));
    course.is_clean_for_clippy("barriers", &[]);

    STARTS.iter().for_each(|(name, _)| course.solve(name));
    assert_eq!(course.check("", "pass")["next"], Value::Null);
    course.is_clean_for_clippy("", &["-Dunused_mut", "-Dunused_variables"]);
}

#[test]
#[ignore = "needs rust-src"]
fn with_the_stock_rustc_typical_wrong_answers_fail_and_right_ones_in_other_styles_pass() {
    assert_eq!(ANSWERS.map(|(name, _)| name), STARTS.map(|(name, _)| name));
    let (course, mut misjudged) = (Course::new(), Vec::new());
    for (name, answers) in ANSWERS {
        for (expected, edits) in answers {
            let has_own_body = edits.iter().any(|&(from, _)| from == BODY);
            let source =
                if has_own_body { course.with_body(name, BODY) } else { course.solution(name) };
            course.0.write(&course.file(name), edited(&source, edits));
            let json = course.command(name).output().unwrap().stdout;
            let row = serde_json::from_slice::<Value>(&json).unwrap()["exercises"][0].take();
            let mut budgets = row["budgets"].as_array().into_iter().flatten();
            let is_overspent = |it: &Value| it["spent"].as_u64() > it["budget"].as_u64();
            let is_as_expected = [&row["status"], &row["reason"]].contains(&&json!(expected))
                || budgets.any(|it| it["cost"] == *expected && is_overspent(it));
            if !is_as_expected {
                misjudged.push(format!("{name}, {expected}: {edits:?}\n  {row}"));
            }
        }
    }
    assert!(misjudged.is_empty(), "{}", misjudged.join("\n"));
}

#[test]
#[ignore = "needs rust-src"]
fn with_the_stock_rustc_the_grader_explains_remembers_and_is_not_fooled() {
    let course = Course::new();
    a_failure_has_its_smallest_case_a_hint_and_a_page(&course);
    only_a_kernel_that_is_right_and_quick_everywhere_passes(&course);
    a_kernel_that_cannot_be_graded_is_explained(&course);
    progress_is_never_lost(&course);
    #[cfg(unix)]
    a_save_during_the_check_passes_only_what_was_graded(&course);
    watching_grades_what_is_saved(&course);
}

#[test]
#[ignore = "needs Chromium and rust-src"]
fn in_a_browser_a_failures_page_has_the_learners_file_and_the_reason_until_it_passes() {
    let course = Course::new();
    let browse = |name: &str| {
        let path = course.check(name, "fail")["page"].as_str().unwrap().to_owned();
        course.0.write("run.html", course.0.read(&path));
        (Browser::open(&course.0), path)
    };
    // Its kernel is empty, so its PTX has no source line.
    browse("threads").0.says("#source", "One thread for each element");

    let (page, _) = browse("row-stride");
    assert!(page.shows("[data-name=b] .cell.fault[data-index='1']"));
    page.says(".line.fault", "a[i * cols + j]");

    let (page, path) = browse("transpose");
    page.resize(390, 720);
    page.says(".report.here", "over-budget: 4,608 sectors loaded and stored, of 2,048 allowed");
    page.says(".line.fault", "b.fill");
    assert!(page.shows(".report.here"));
    course.solve("transpose");
    course.check("transpose", "pass");
    assert!(!course.0.path(&path).exists());
}

fn a_failure_has_its_smallest_case_a_hint_and_a_page(course: &Course) {
    let json = course.check("row-stride", "fail");
    assert_eq!(json["shape"], json!([2, 1, 1]));
    assert!(json["hint"].as_str().unwrap().contains("row i"));
    assert!(course.0.read(json["page"].as_str().unwrap()).contains("a[i * cols + j]"));
    let json = course.check("guard", "fail");
    assert!(json["faults"][0]["location"].as_str().unwrap().starts_with("exercises/03_guard.rs:"));
}

fn only_a_kernel_that_is_right_and_quick_everywhere_passes(course: &Course) {
    // Right only on the lengths that are never drawn anew.
    course.answer(
        "threads",
        "b.fill(|i| if [1, 2, 3, 4, 5, 8, 11].contains(&a.len()) { a[i] * a[i] } else { 0.0 });",
    );
    assert_eq!(reasons(&course.check("threads", "fail")), [("threads", "wrong-result")]);

    // Quick only on the shape that a report of the budget names.
    let body = "let (g, run) = (global_idx().x, a.len().div_ceil(64));
        parts[g] = match a.len() {
            512 => a.iter().skip(g).step_by(64).sum(),
            _ => a.iter().skip(g * run).take(run).sum(),
        };";
    assert_eq!(course.check("coalescing", "fail")["shape"], json!([512]));
    course.answer("coalescing", body);
    assert_eq!(reasons(&course.check("coalescing", "fail")), [("coalescing", "over-budget")]);

    // The same loads and products, but with an index that puts the sums in local memory.
    let turned = "let across = (across + x) % PATCH; sums[down][across] +=";
    let source = course.solution("register-tiles").replace("sums[down][across] +=", turned);
    course.0.write(&course.file("register-tiles"), source);
    let json = course.check("register-tiles", "fail");
    let budgets = json["exercises"][0]["budgets"].as_array().unwrap().iter();
    let over: Vec<_> = budgets.filter(|it| it["spent"].as_u64() > it["budget"].as_u64()).collect();
    assert!(over.len() == 1 && over[0]["cost"].to_string().contains("nanoseconds"), "{json}");

    // A wrong file does not pass on the strength of its date, or of the record.
    let (file, start) = (course.file("guard"), course.0.read(&course.file("guard")));
    course.solve("guard");
    course.check("guard", "pass");
    course.0.write(&file, &start);
    let old = File::options().write(true).open(course.0.path(&file)).unwrap();
    old.set_modified(SystemTime::now() - Duration::from_secs(86_400)).unwrap();
    course.0.write("progress.json", json!({"version": 1, "passed": {"guard": start}}).to_string());
    course.check("guard", "fail");
}

fn a_kernel_that_cannot_be_graded_is_explained(course: &Course) {
    let file = course.file("threads");
    course.answer("threads", "while a[0] != 0.0 { sync(()); }");
    assert_eq!(reasons(&course.check("threads", "fail")), [("threads", "deadlock")]);
    let says =
        |words| assert!(course.check("1", "invalid")["message"].as_str().unwrap().contains(words));
    course.0.write(&file, course.solution("threads").replace("a: &[f32]", "a: &[f32], n: u32"));
    says("not the exercise's");
    course.0.write(&file, course.solution("threads").replace("#[kernel]", ""));
    says("one #[kernel] function");
    fs::remove_file(course.0.path(&file)).unwrap();
    says("warplab learn new .");
}

fn progress_is_never_lost(course: &Course) {
    course.solve("blocks");
    for unreadable in [r#"{"version": 2, "passed": {}}"#, r#"{"version": 1, "pass"#, ""] {
        course.0.write("progress.json", unreadable);
        assert!(course.check("blocks", "pass")["notes"].to_string().contains("not being saved"));
        assert_eq!(course.0.read("progress.json"), unreadable);
    }
    let mut record = json!({"version": 1, "passed": {"later": "a", "guard": "b"}, "more": [1]});
    course.0.write("progress.json", record.to_string());
    course.check("blocks", "pass");
    course.check("guard", "fail");
    record["passed"]["blocks"] = course.solution("blocks").into();
    assert_eq!(serde_json::from_str::<Value>(&course.0.read("progress.json")).unwrap(), record);
}

#[cfg(unix)]
fn a_save_during_the_check_passes_only_what_was_graded(course: &Course) {
    let (file, folder) = (course.file("grid-stride"), &course.0);
    let (wrong, right) = (folder.read(&file), course.solution("grid-stride"));
    // A cargo that saves the right answer before its first build, and then does as `after` says.
    let check = |after: &str, status| {
        folder.write(&file, &wrong).write("wrong", &wrong).write("right", &right);
        let cargo = format!("'{}' \"$@\"", env!("CARGO"));
        let first = format!("mv right {file}; {cargo}; {after}");
        let is_first = "[ -e right ] && echo \"$@\" | grep -q -e --example";
        folder
            .write("cargo.sh", format!("#!/bin/sh\nif {is_first}; then {first}; else {cargo}; fi"));
        folder.shell("chmod +x cargo.sh");
        let mut warplab = course.command("grid-stride");
        checked_json(&warplab.env("CARGO", folder.path("cargo.sh")).output().unwrap(), status);
        assert!(!folder.path("right").exists());
        let progress: Value = serde_json::from_str(&folder.read("progress.json")).unwrap();
        progress["passed"]["grid-stride"].clone()
    };
    assert_eq!(check(&format!("cp wrong {file}"), "fail"), Value::Null);
    assert_eq!(check("true", "pass"), right);
}

fn watching_grades_what_is_saved(course: &Course) {
    let mut warplab = Command::new(binary());
    warplab.env("CARGO_TARGET_DIR", env!("CARGO_TARGET_TMPDIR")).env_remove("CLICOLOR_FORCE");
    warplab.args(["learn", "check", "guard", "--watch", "--dir"]).arg(course.0.path(""));
    let mut watcher = warplab.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (lines, (sender, verdicts)) =
        (BufReader::new(watcher.stdout.take().unwrap()).lines(), mpsc::channel());
    std::thread::spawn(move || {
        let mut verdicts = lines.map_while(Result::ok).filter(|line| line.starts_with("verdict"));
        verdicts.try_for_each(|line| sender.send(line))
    });
    let next = || verdicts.recv_timeout(Duration::from_secs(600)).unwrap_or_default();
    let before = next();
    // Whole, as an editor saves it.
    course.0.write("saved", course.solution("guard"));
    fs::rename(course.0.path("saved"), course.0.path(&course.file("guard"))).unwrap();
    let after = next();
    watcher.kill().and_then(|()| watcher.wait()).unwrap();
    assert!(before.contains("fail: ") && after.contains("pass: `guard`"), "{before}\n{after}");
    assert_eq!(course.row("guard")["progress"], "passed");
}
