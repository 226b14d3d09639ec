//! `mistakes`: lists the deliberately broken kernels, or explains one and shows it being caught.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;

use super::args::session::{BackendChoice, DeviceArgs, Session, ViewArgs};
use crate::error::{Error, Result};
use crate::mistakes::{MISTAKES, Mistake};
use crate::views::ran::Ran;
use crate::views::reply::{BOLD, Reply};
use crate::views::sources::Sources;
use crate::views::table;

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

pub fn run(args: &Args, reply: &mut Reply) -> Result<()> {
    let Some(mistake) = args.mistake else {
        list(reply);
        return Ok(());
    };
    if args.device.backend == BackendChoice::Gpu {
        let cause = "these kernels could hang or corrupt a GPU, so they run only in the simulator";
        return Err(Error::Invalid(cause.into()));
    }
    let device = DeviceArgs { backend: BackendChoice::Sim, ..args.device };
    let session = Session::open(&device, &args.views, Sources::default(), reply)?;
    let (title, explanation) = lesson(mistake);
    reply.set("kernel", mistake.name);
    reply.set("title", &title);
    reply.set("explanation", explanation.replace('\n', " "));
    reply.paragraph(format!("{BOLD}{title}{BOLD:#}"));
    reply.paragraph(explanation);

    let outcome = session.device.run(&mistake.task(&mistake.arrays()))?;
    let ran = Ran::of(&outcome);
    session.print_course(&ran, reply)?;
    session.print_findings(&ran, reply);
    reply.fact("source", mistake.file());
    session.print_summary(&ran, reply)
}

fn list(reply: &mut Reply) {
    let rows: Vec<_> = MISTAKES
        .iter()
        .map(|mistake| (mistake.name, mistake.fault.name(), lesson(mistake).0))
        .collect();
    let json =
        rows.iter().map(|(name, kind, title)| json!({"name": name, "kind": kind, "title": title}));
    reply.set("mistakes", json.collect::<Vec<_>>());
    let cells = rows.iter().map(|(name, kind, title)| [*name, *kind, title.as_str()]);
    reply.paragraph(table::table([["name", "found as", "mistake"]].into_iter().chain(cells), 0..0));
    reply.line(format_args!("Run one with `warplab mistakes {}`.", MISTAKES[0].name));
}

/// The first paragraph of the comment at the top of the kernel's file, and the rest of it.
fn lesson(mistake: &Mistake) -> (String, String) {
    let source = Sources::default().read(&mistake.file()).expect("the kernels' source is built in");
    let comment: Vec<_> =
        source.lines().map_while(|line| line.strip_prefix("//!")).map(str::trim).collect();
    (comment[0].trim_end_matches('.').to_owned(), comment[2..].join("\n"))
}
