//! `exec`: runs a program of the user's, with the simulator as its GPU.

use std::ffi::OsString;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;

use warplab_driver::{Finding, Listener, News, Options, Report};
use warplab_sim::{FaultKind, Settings, Watch};

use super::args::values;
use crate::error::{Error, Result};
use crate::files::Output;
use crate::views::reply::{Reply, Status};
use crate::views::sources::Sources;
use crate::views::{page, program, program_profile};

pub const HELP: &str = "\
Examples:
  warplab exec -- cargo run                a program on cust or cudarc
  warplab exec -- nvcc -run add.cu
  warplab exec -- python add.py            Numba, Triton or tinygrad

Exit codes: 1 if a fault was found, else 3 if something was unsupported, else the program's own.";

#[derive(clap::Args)]
pub struct Args {
    /// Write what was found as JSON too
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Count instructions, memory traffic, bank conflicts and idle lanes, for each kernel and source line
    #[arg(long)]
    counters: bool,
    /// Predict each kernel's time on an H100, and say what limits it
    #[arg(long)]
    estimate: bool,
    /// Write a page that steps through the first launches, barrier by barrier
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Show only this block of each launch in the page
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = values::position, requires = "html")]
    only_block: Option<[u32; 3]>,
    /// Where the kernels' source files are, if not in the current folder
    #[arg(long, value_name = "DIR")]
    source: Vec<PathBuf>,
    /// Fail once this many simulated warp instructions run with no block finishing [default: only in an endless loop]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    budget: Option<u64>,
    /// Simulate each launch in N other orders of blocks, warps and lanes too. Another result is a warning, and the program is then run again to see if it minds
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1000))]
    schedules: Option<u64>,
    /// Fail on a warning too, and if the program makes no CUDA call
    #[arg(long)]
    deny_warnings: bool,
    /// The program, or a build such as `cargo run`, and its arguments
    #[arg(value_name = "PROGRAM", required = true, last = true)]
    command: Vec<OsString>,
}

pub fn run(args: &Args, reply: &mut Reply) -> Result<()> {
    if reply.is_json() {
        return Err(Error::Invalid(
            "the program keeps stdout, so exec takes --report FILE and not --json".into(),
        ));
    }
    reply.step_aside();
    let json = args.report.as_deref().map(report_file).transpose()?;
    let html = args.html.as_deref().map(Output::for_page).transpose()?;
    if json.as_ref().zip(html.as_ref()).is_some_and(|(json, html)| json.target == html.target) {
        return Err(Error::Invalid("--report and --html name the same file".into()));
    }
    for output in json.iter().chain(&html) {
        if args.command.iter().any(|word| word != "-" && output.replaces(&word.to_string_lossy())) {
            let name = output.name.display();
            return Err(Error::Invalid(format!(
                "{name} is part of the command, and would be replaced"
            )));
        }
    }
    let sources = Sources::of("PTX".into(), [&args.source[..], &[".".into()]].concat());
    let (for_names, for_news) = (sources.clone(), sources.clone());
    let settings = Settings {
        budget: args.budget,
        is_thorough: true,
        check_memory: Some(|bytes| crate::limits::check_memory(bytes).map_err(|it| it.to_string())),
        watch: Watch {
            profiler: match args.estimate || html.is_some() {
                true => Some(warplab_estimate::profiler(args.counters)),
                false => args.counters.then(warplab_estimate::counter),
            },
            record: html.is_some().then_some(page::ROOM),
            only_block: args.only_block,
            ..Watch::default()
        },
        read_source: Some(Arc::new(move |name| for_names.read(name))),
        ..Settings::default()
    };

    let options = Options { settings, schedules: args.schedules.unwrap_or(0) };
    let listener = Box::new(move |news: News| program::tell(news, &for_news));
    let (ending, mut report) = run_once(&mut command(args), &options, listener)?;
    if ending.success()
        && report.findings.iter().all(|it| it.is_warning)
        && let Some(finding) = failure_in_other_orders(args, &report, &options.settings)?
    {
        program::tell(News::Found(&finding), &sources);
        report.findings.push(finding);
    }

    reply.set(
        "launches",
        report.launches.iter().map(program_profile::launch_json).collect::<Vec<_>>(),
    );
    program_profile::print(&report.launches, args.estimate, &sources, reply);
    let verdict = program::summarise(&report, ending, args.deny_warnings, &sources, reply);
    if let Some(file) = html {
        let page =
            page::render_program(&report, &sources, (reply.status, verdict), args.only_block);
        // The program may have made a file of that name.
        match Output::for_page(&file.name) {
            Ok(file) => page::save(&file, &page, reply),
            Err(error) => reply.note(format!("the page was not saved: {error}")),
        }
    }
    let Some(file) = json else { return Ok(()) };
    let written = report_file(&file.name)
        .and_then(|file| file.write(|writer| writer.write_all(reply.json().as_bytes())));
    match written {
        // The exit code has to tell of a failure, and that of the program comes first.
        Err(error) if matches!(reply.status, Status::Fail | Status::Unsupported) => {
            reply.note(error);
            Ok(())
        }
        written => written,
    }
}

fn command(args: &Args) -> Command {
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    command
}

fn run_once(
    command: &mut Command,
    options: &Options,
    listener: Listener,
) -> Result<(ExitStatus, Report)> {
    warplab_driver::run(command, options, listener).map_err(|error| match error {
        warplab_driver::Error::CannotStart(cause) => {
            Error::Invalid(format!("cannot run {}: {cause}", command.get_program().display()))
        }
        warplab_driver::Error::CannotServe(cause) => Error::Unsupported(cause),
    })
}

/// Only the program can say whether another result is a wrong one. So it is run again in the orders
/// that gave one, with no input and its output unseen.
fn failure_in_other_orders(
    args: &Args,
    report: &Report,
    settings: &Settings,
) -> Result<Option<Finding>> {
    const MOST_RUNS: usize = 4;
    let succeeds = |seed| -> Result<bool> {
        let settings = Settings { seed, watch: Watch::default(), ..settings.clone() };
        let mut command = command(args);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let (ending, _) =
            run_once(&mut command, &Options { settings, schedules: 0 }, Box::new(|_| {}))?;
        Ok(ending.success())
    };
    let Some(warning) =
        report.findings.iter().find(|it| it.fault.kind == FaultKind::OrderDependent)
    else {
        return Ok(None);
    };
    let mut failing = None;
    for &seed in report.differing_seeds.iter().take(MOST_RUNS) {
        if failing.is_none() && !succeeds(Some(seed))? {
            failing = Some(seed);
        }
    }
    // A last run in order leaves the program's files as the first did, and shows that only the
    // order was to blame.
    let is_order_to_blame = succeeds(None)?;
    Ok(failing.filter(|_| is_order_to_blame).map(|seed| {
        let mut finding = Finding { is_warning: false, times: 1, ..warning.clone() };
        finding.fault.kind = FaultKind::WrongResult;
        finding.fault.message = format!("the program succeeds in order, and fails under seed {seed}");
        finding.fault.cure = Some("it is right only if the threads run in order of their numbers, which a GPU does not promise");
        finding
    }))
}

/// A report takes the place only of another, or of an empty file. Anything else may be a source,
/// the program's data, or the program.
fn report_file(path: &Path) -> Result<Output> {
    #[derive(serde::Deserialize)]
    #[allow(dead_code, reason = "they only have to be there")]
    struct Report {
        status: String,
        faults: Vec<serde::de::IgnoredAny>,
    }
    let output = Output::new(path)?;
    let old =
        File::open(&output.target).ok().filter(|old| old.metadata().is_ok_and(|it| it.len() > 0));
    match old.map(|old| serde_json::from_reader::<_, Report>(BufReader::new(old))) {
        Some(Err(_)) => Err(Error::Invalid(format!(
            "cannot write {}: the report would replace a file that is not a report",
            path.display()
        ))),
        _ => Ok(output),
    }
}
