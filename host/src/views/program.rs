//! What `exec` says of a program: each mistake as it is made, and a summary at the end.

use std::process::ExitStatus;

use serde_json::{Value, json};
use warplab_driver::{Finding, Launches, Mention, News, Report};
use warplab_runtime::report::{Level, Mark};

use super::faults;
use super::reply::{self, BAD, Reply, Status, count};
use super::sources::Sources;
use super::{ran, table};

/// The program may never end, or end badly, so this does not wait for the summary.
pub fn tell(news: News, sources: &Sources) {
    match news {
        News::Found(finding) => reply::say_now(format_args!("{}\n", render(finding, sources))),
        News::Unsupported(what) => {
            reply::say_now(format_args!("{BAD}error[unsupported]{BAD:#}: {what}\n"))
        }
    }
}

fn render(finding: &Finding, sources: &Sources) -> String {
    let level = if finding.is_warning { Level::WARNING } else { Level::ERROR };
    let ptx = finding.kernel.as_ref().map_or("", |kernel| &kernel.module.text);
    // The call may be in a helper, so its callers are named too.
    let callers = finding.calls[0].frames.iter().skip(1).map(|frame| sources.place(frame));
    let note = match finding.calls[0].frames.len() {
        0 => {
            Some("to see the host's line here, build the program with debug information".to_owned())
        }
        1 => None,
        _ => Some(format!("called from {}", callers.collect::<Vec<_>>().join(", from "))),
    };
    let marks = finding
        .calls
        .iter()
        .filter_map(|call| Some(Mark { location: call.frames.first()?, label: &call.label }));
    faults::render(level, &finding.fault, marks.collect(), note, sources, ptx)
}

fn finding_json(finding: &Finding, sources: &Sources) -> Value {
    let call = |Mention { function, frames, label }: &Mention| {
        let location = frames.first().map(|frame| sources.place(frame));
        json!({"function": function, "location": location, "message": label})
    };
    let mut json = faults::json(std::slice::from_ref(&finding.fault), sources).remove(0);
    json["calls"] = finding.calls.iter().map(call).collect();
    json["kernel"] = finding.kernel.as_ref().map(|kernel| kernel.name.as_str()).into();
    json["arguments"] = finding.kernel.as_ref().map(|kernel| kernel.arguments.clone()).into();
    json["times"] = finding.times.into();
    json
}

/// Sets the status and the exit code, and returns the verdict.
pub fn summarise(
    report: &Report,
    ending: ExitStatus,
    denies_warnings: bool,
    sources: &Sources,
    reply: &mut Reply,
) -> String {
    let (warnings, faults): (Vec<_>, Vec<_>) = report.findings.iter().partition(|it| it.is_warning);
    for (field, list) in [("faults", &faults), ("warnings", &warnings)] {
        reply.set(field, list.iter().map(|it| finding_json(it, sources)).collect::<Vec<_>>());
    }
    reply.set("unsupported", &report.unsupported);
    reply.set("backend", "sim");
    for program in &report.unwatched {
        reply.note(format!("{program} was started without the variables that lead to the simulator, so any use that it made of CUDA is not checked"));
    }
    print_launches(&report.launches, reply);
    for Finding { fault, times, kernel, .. } in report.findings.iter().filter(|it| it.times > 1) {
        let place = fault
            .location
            .as_ref()
            .map_or(String::new(), |at| format!(" at {}", sources.place(at)));
        let occasions = if kernel.is_some() { "launches" } else { "calls" };
        reply.fact("again", format!("{}{place}, in {times} {occasions}", fault.kind.name()));
    }
    let code = exit_code(ending);
    reply.set("exit_code", code);
    if !ending.success() {
        reply.fact("program", format!("ended with {ending}"));
    }

    let mut verdict = match (faults.len(), report.unsupported.len()) {
        (0, 0) if !report.was_called => "the program made no CUDA call".to_owned(),
        (0, 0) => "no fault was found".to_owned(),
        (0, _) => {
            "the program needs what the simulator lacks, so it was not checked in full".to_owned()
        }
        (faults, _) => count(faults, "fault"),
    };
    if faults.is_empty() && report.unsupported.is_empty() && !ending.success() {
        verdict += ", but the program failed";
    }
    if !warnings.is_empty() {
        verdict += &format!("; {}", count(warnings.len(), "warning"));
    }
    let is_unchecked = !report.was_called
        && faults.is_empty()
        && report.unsupported.is_empty()
        && ending.success();
    if is_unchecked && !denies_warnings {
        reply.no_verdict(&verdict);
    } else if is_unchecked || !faults.is_empty() || denies_warnings && !warnings.is_empty() {
        reply.verdict(false, &verdict);
    } else if !report.unsupported.is_empty() {
        reply.status = Status::Unsupported;
        reply.set("message", report.unsupported.join("; "));
        reply.fact("verdict", format_args!("{BAD}unsupported{BAD:#}: {verdict}"));
    } else {
        reply.verdict(ending.success(), &verdict);
        reply.exit_code = Some(code);
    }
    verdict
}

/// As a shell gives it.
fn exit_code(ending: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&ending) {
        return 128 + signal as u8;
    }
    ending.code().map_or(1, |code| code as u8)
}

fn print_launches(launches: &[Launches], reply: &mut Reply) {
    let describe = |it: &Launches| {
        let times = if it.count > 1 { format!(", {} times", it.count) } else { String::new() };
        format!("{}: {}{times}", it.kernel, ran::describe_shape(it.grid, it.block))
    };
    for launch in table::elide(launches.len(), 6) {
        reply.fact("launch", launch.map_or("...".to_owned(), |number| describe(&launches[number])));
    }
}
