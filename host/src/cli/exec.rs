//! `exec`: runs a program of the user's, with the simulator as its GPU.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use warplab_sim::{Settings, Watch};

use super::args::values;
use crate::error::{Error, Result};
use crate::files::Output;
use crate::views::reply::{Reply, Status};
use crate::views::sources::Sources;
use crate::views::{page, program};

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
    /// Count instructions, memory traffic, bank conflicts and idle lanes, for each source line
    #[arg(long)]
    counters: bool,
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
    /// Fail on a warning too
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
    let json = args.report.as_deref().map(Output::new).transpose()?;
    let html = args.html.as_deref().map(Output::for_page).transpose()?;
    if json.as_ref().zip(html.as_ref()).is_some_and(|(json, html)| json.target == html.target) {
        return Err(Error::Invalid("--report and --html name the same file".into()));
    }
    let sources = Sources::of("PTX".into(), [&args.source[..], &[".".into()]].concat());
    let (for_names, for_news) = (sources.clone(), sources.clone());
    let settings = Settings {
        budget: args.budget,
        is_thorough: true,
        watch: Watch {
            profiler: (args.counters || html.is_some())
                .then(|| warplab_estimate::profiler(args.counters)),
            record: html.is_some().then_some(page::ROOM),
            only_block: args.only_block,
            ..Watch::default()
        },
        read_source: Some(Arc::new(move |name| for_names.read(name))),
        ..Settings::default()
    };

    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    let listener = Box::new(move |news: warplab_driver::News| program::tell(news, &for_news));
    let (ending, report) =
        warplab_driver::run(command, &settings, listener).map_err(|error| match error {
            warplab_driver::Error::CannotStart(cause) => {
                Error::Invalid(format!("cannot run {}: {cause}", args.command[0].display()))
            }
            warplab_driver::Error::CannotServe(cause) => Error::Unsupported(cause),
        })?;

    let verdict = program::summarise(&report, ending, args.deny_warnings, &sources, reply);
    if let Some(file) = html {
        let page =
            page::render_program(&report, &sources, (reply.status, verdict), args.only_block);
        page::save(&file, &page, reply);
    }
    let Some(file) = json else { return Ok(()) };
    match file.write(|writer| writer.write_all(reply.json().as_bytes())) {
        // The exit code has to tell of a failure, and that of the program comes first.
        Err(error) if matches!(reply.status, Status::Fail | Status::Unsupported) => {
            reply.note(error);
            Ok(())
        }
        written => written,
    }
}
