//! The subcommand of each kernel in the catalogue.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::{Args as _, FromArgMatches};

use super::args::inputs::{InputArgs, Inputs};
use super::args::ptx::PtxArgs;
use super::args::session::{DeviceArgs, Session, ViewArgs, save};
use super::args::shape::ShapeArgs;
use crate::error::{Error, Result};
use crate::files::ArrayOutput;
use crate::ops::kernel::{Flag, Kernel};
use crate::ops::operation::Usage;
use crate::views::ran::Ran;
use crate::views::reply::{Reply, count};
use crate::views::{results, table};
use crate::{catalogue, run};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    inputs: InputArgs,
    /// Let the last query see every key, and each one before it one fewer
    #[arg(long)]
    causal: bool,
    /// Save the result, as .npy, .csv, .tsv, .txt, .png or .jpg
    #[arg(long, value_name = "FILE")]
    out: Vec<PathBuf>,
    #[command(flatten)]
    shape: ShapeArgs,
    #[command(flatten)]
    device: DeviceArgs,
    #[command(flatten)]
    views: ViewArgs,
    #[command(flatten)]
    ptx: PtxArgs,
}

/// Its flags are added only if it is the one that is run.
pub fn command(kernel: &Kernel) -> clap::Command {
    clap::Command::new(kernel.name).about(kernel.summary).defer(|command| {
        with_flags(catalogue::find(command.get_name()).expect("it is a kernel's"), command)
    })
}

/// Every kernel parses every flag, so that it can say why one does not apply. Its help shows only its own.
fn with_flags(kernel: &Kernel, command: clap::Command) -> clap::Command {
    let Usage { size: [size, _], examples, inputs, results, .. } = *kernel.operation.usage();
    let (name, inputs) = (kernel.name, inputs.len());
    let examples = examples.iter().map(|flags| format!("\n  warplab {name} {flags}"));
    let shown = [
        (&["seed", "values"][..], inputs > 0),
        (&["causal"], kernel.operation.can_be_causal()),
        (&["element"], kernel.types.len() > 1),
        (&["grid"], kernel.takes(Flag::Grid)),
        (&["block"], kernel.takes(Flag::Block) || kernel.takes_any_tile()),
        (&["tile"], kernel.takes(Flag::Tile) || kernel.takes_any_tile()),
        (&["crate", "arch", "ptx", "entry", "source"], kernel.takes(Flag::Ptx)),
    ];
    Args::augment_args(command.args(InputArgs::flags(kernel.operation)))
        .about(kernel.summary)
        .after_help(format!("Examples:\n  warplab {name}{}", examples.collect::<String>()))
        .mut_args(|arg| match arg.get_id().as_str() {
            "size" if inputs == 0 => {
                arg.value_name(size).help("The data's extent; threads beyond it are outside")
            }
            "size" => arg.value_name(size),
            "out" if results.len() > 1 => {
                arg.help(format!("Save a result. Give it again for each of {}", results.join(", ")))
            }
            "element" if kernel.types.len() > 1 => {
                let types = kernel.type_names().join(" or ");
                arg.hide_possible_values(true)
                    .help(format!("Compute in {types} [default: as the input]"))
            }
            id if shown.iter().any(|(ids, shown)| ids.contains(&id) && !shown) => arg.hide(true),
            _ => arg,
        })
}

pub fn run(kernel: &'static Kernel, matches: &clap::ArgMatches, reply: &mut Reply) -> Result<()> {
    let mut args = Args::from_arg_matches(matches).expect("clap has checked the arguments");
    args.inputs.read_flags(kernel.operation, matches);
    reply.set("kernel", kernel.name);
    reply.found_nothing_yet();
    kernel.check_causal(args.causal)?;
    let overrides = args.shape.overrides(kernel, args.ptx.is_given())?;
    let outputs = outputs(kernel, &args.out)?;
    let (ptx, sources) = args.ptx.load(reply)?;
    let stand_in = ptx.as_ref().map(|ptx| ptx.stand_in());
    let (kernel, overrides) = stand_in.map_or((kernel, overrides), |it| it.fit(kernel, overrides));
    let session = Session::open(&args.device, &args.views, sources, reply)?;
    session.check_page_spares(args.inputs.given())?;
    let Inputs { mut problem, overrides, sixteen_bits } =
        args.inputs.gather(kernel, overrides, &session.device, reply)?;
    problem.is_causal = args.causal;
    for (number, (out, plain)) in outputs.iter().zip(problem.results()?).enumerate() {
        session.check_apart_from_page(&out.file)?;
        let packaging = problem.packaging.as_ref().filter(|_| number == 0);
        out.check_shape(packaging.map_or(&plain.shape, |packaging| &packaging.shape))?;
    }

    let run = run::run(kernel, &session.device, &problem, overrides, stand_in)?;
    let ran = Ran {
        outline: &run.outline,
        printed: &run.printed,
        faults: &run.faults,
        warnings: &run.warnings,
        views: &run.views,
        agreement: run.agreement.as_deref(),
        is_sample: run.is_sample,
    };
    session.print_course(&ran, reply)?;
    let mut results = run.results;
    if let Some(packaging) = problem.packaging.as_ref().filter(|_| !results.is_empty()) {
        let dressed = (packaging.restore)(results.remove(0))?;
        results.insert(0, dressed);
    }
    if !results.is_empty() {
        results::print(&problem, &results, &run.outline.work.launches, reply);
    }
    session.print_findings(&ran, reply);

    reply.set("chosen", run.chosen.name);
    reply.set("type", problem.element.to_string());
    reply.set("shape", &problem.shape);
    if kernel.operation.can_be_causal() {
        reply.set("causal", problem.is_causal);
    }
    if reply.is_json() {
        reply.set("result", results.first().filter(|_| run.is_complete).map(table::array_json));
        if results.len() > 1 && run.is_complete {
            let names = kernel.operation.usage().results.iter();
            reply.set(
                "results",
                BTreeMap::from_iter(names.zip(results.iter().map(table::array_json))),
            );
        }
        if let Some(partial) = results.first().filter(|_| !run.is_complete) {
            reply.set("partial_result", table::array_json(partial));
        }
    }
    if let Some(fallback) = &run.fallback {
        reply.set("fallback", fallback);
        reply.fact("fallback", fallback);
    }
    if run.chosen.name != kernel.name {
        reply.fact("chosen", run.chosen.name);
    }
    session.print_summary(&ran, reply)?;
    for (number, out) in outputs.iter().enumerate() {
        let trusted = results.get(number).filter(|_| session.passes(&ran));
        save(out, &ran, trusted, sixteen_bits, reply)?;
    }
    Ok(())
}

/// A file for each of the first few results.
fn outputs(kernel: &Kernel, paths: &[PathBuf]) -> Result<Vec<ArrayOutput>> {
    let results = kernel.operation.usage().results.len();
    if paths.len() > results {
        let (name, results) = (kernel.name, count(results, "result"));
        return Err(Error::Invalid(format!("--out is given too often: `{name}` has {results}")));
    }
    let mut outputs: Vec<ArrayOutput> = Vec::new();
    for path in paths {
        let new = ArrayOutput::new(path)?;
        if outputs.iter().any(|old| old.file.target == new.file.target) {
            return Err(Error::Invalid(format!(
                "two results would be saved as {}",
                path.display()
            )));
        }
        outputs.push(new);
    }
    Ok(outputs)
}
