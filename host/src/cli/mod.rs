//! The command line: its arguments, and all printing.

mod args;
mod bench;
mod counters;
mod doctor;
mod faults;
mod index;
mod inputs;
mod kernel;
mod list;
mod mistakes;
mod page;
mod progress;
mod report;
mod run;
mod session;
mod show;
mod sources;
mod table;
mod trace;
mod verify;

use std::process::ExitCode;

use clap::FromArgMatches;

use crate::catalogue;
use crate::error::Result;
use args::Command;
use report::Report;

/// Runs `warplab` with the arguments of this process.
pub fn main() -> ExitCode {
    // Looked for by hand, because a usage error is reported as JSON too.
    let mut report = Report::new(std::env::args_os().any(|argument| argument == "--json"));
    match args::command().try_get_matches() {
        Ok(matches) => {
            let outcome = dispatch(&matches, &mut report);
            report.finish(outcome)
        }
        Err(usage) => report.finish_with_usage(&usage),
    }
}

fn dispatch(matches: &clap::ArgMatches, report: &mut Report) -> Result<()> {
    const CHECKED: &str = "clap has checked the arguments";
    let (name, arguments) = matches.subcommand().expect(CHECKED);
    if let Some(kernel) = catalogue::find(name) {
        return kernel::run(
            kernel,
            &kernel::Args::from_arg_matches(arguments).expect(CHECKED),
            report,
        );
    }
    match Command::from_arg_matches(matches).expect(CHECKED) {
        Command::List(args) => list::run(&args, report),
        Command::Doctor => doctor::run(report),
        Command::Verify(args) => verify::run(&args, report),
        Command::Bench(args) => bench::run(&args, report),
        Command::Mistakes(args) => mistakes::run(&args, report),
        Command::Show(args) => show::run(&args, report),
        Command::Run(args) => run::run(&args, report),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut args::command(), "warplab", &mut script);
            let script = String::from_utf8_lossy(&script);
            report.set("script", &script);
            report.line(script.trim_end());
            Ok(())
        }
    }
}
