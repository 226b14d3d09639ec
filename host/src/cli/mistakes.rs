//! `mistakes`: lists the deliberately broken kernels, or explains one and shows it being caught.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;

use super::report::{BOLD, Report};
use super::session::{Backend, DeviceArgs, Ran, Session, ViewArgs};
use super::sources::Sources;
use super::table;
use crate::error::{Error, Result};
use crate::mistakes::{BUDGET, MISTAKES, Mistake};

#[derive(clap::Args)]
pub struct Args {
    /// The one to run. Without it, all are listed
    #[arg(value_name = "NAME", value_parser = name(), hide_possible_values = true)]
    mistake: Option<&'static Mistake>,
    #[command(flatten)]
    device: DeviceArgs,
    #[command(flatten)]
    views: ViewArgs,
}

fn name() -> impl TypedValueParser<Value = &'static Mistake> {
    PossibleValuesParser::new(MISTAKES.iter().map(|mistake| mistake.name)).map(|name| {
        MISTAKES.iter().find(|mistake| mistake.name == name).expect("the name came from the list")
    })
}

pub fn run(args: &Args, report: &mut Report) -> Result<()> {
    let Some(mistake) = args.mistake else {
        list(report);
        return Ok(());
    };
    if args.device.backend == Backend::Gpu {
        let cause = "these kernels could hang or corrupt a GPU, so they run only in the simulator";
        return Err(Error::Invalid(cause.into()));
    }
    let device = DeviceArgs {
        backend: Backend::Sim,
        budget: args.device.budget.or(Some(BUDGET)),
        ..args.device
    };
    let session = Session::open(&device, &args.views, Sources::default(), report)?;
    let (title, explanation) = lesson(mistake);
    report.set("kernel", mistake.name);
    report.set("title", &title);
    report.set("explanation", explanation.replace('\n', " "));
    report.paragraph(format!("{BOLD}{title}{BOLD:#}"));
    report.paragraph(explanation);

    let plan = mistake.plan();
    let outcome = session.device.run(&plan)?;
    let ran = Ran {
        plan: &plan,
        printed: &outcome.printed,
        faults: &outcome.faults,
        views: &outcome.views,
        agreement: None,
    };
    session.report_course(&ran, report)?;
    session.report_findings(&ran, report);
    report.fact("source", mistake.file());
    session.report_summary(&ran, report)
}

fn list(report: &mut Report) {
    let rows: Vec<_> = MISTAKES
        .iter()
        .map(|mistake| (mistake.name, mistake.fault.name(), lesson(mistake).0))
        .collect();
    let json =
        rows.iter().map(|(name, kind, title)| json!({"name": name, "kind": kind, "title": title}));
    report.set("mistakes", json.collect::<Vec<_>>());
    let cells = rows.iter().map(|(name, kind, title)| [*name, *kind, title.as_str()]);
    report
        .paragraph(table::table([["name", "found as", "mistake"]].into_iter().chain(cells), 0..0));
    report.line(format_args!("Run one with `warplab mistakes {}`.", MISTAKES[0].name));
}

/// The first paragraph of the comment at the top of the kernel's file, and the rest of it.
fn lesson(mistake: &Mistake) -> (String, String) {
    let source = Sources::default().read(&mistake.file()).expect("the kernels' source is built in");
    let comment: Vec<_> =
        source.lines().map_while(|line| line.strip_prefix("//!")).map(str::trim).collect();
    (comment[0].trim_end_matches('.').to_owned(), comment[2..].join("\n"))
}
