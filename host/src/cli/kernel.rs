//! The subcommand of each kernel in the catalogue.

use std::path::PathBuf;

use clap::Args as _;

use super::args::{self, Sides};
use super::report::Report;
use super::session::{DeviceArgs, Ran, Session, ViewArgs};
use super::sources::PtxArgs;
use super::{index, inputs, table};
use crate::array::Array;
use crate::catalogue::{Flag, Kernel};
use crate::error::{Error, Result};
use crate::files::ArrayOutput;
use crate::launch::Element;
use crate::ops::random::Values;
use crate::ops::{self, Operation, Options, Problem};
use crate::shapes::MAX_TILE;
use crate::validate;

#[derive(clap::Args)]
pub struct Args {
    /// The first input: a .npy, text or picture file, - for standard input, or values such as "1 2; 3 4"
    #[arg(long, value_name = "X", allow_hyphen_values = true, conflicts_with_all = ["size", "values"])]
    pub a: Option<String>,
    /// The second input
    #[arg(long, value_name = "X", allow_hyphen_values = true, conflicts_with_all = ["size", "values"])]
    pub b: Option<String>,
    /// Use random inputs of this size
    #[arg(long, value_parser = args::sides)]
    pub size: Option<Sides>,
    /// Which random inputs
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// How random inputs are drawn: normal by default, uniform in [0, 1), or small whole numbers
    #[arg(
        long,
        value_enum,
        requires = "size",
        hide_possible_values = true,
        value_name = "normal|uniform|whole"
    )]
    pub values: Option<Values>,
    /// The type to compute in [default: that of the input]
    #[arg(long = "type", value_name = "TYPE", value_parser = args::element())]
    pub element: Option<Element>,
    /// Save the result, as .npy, .csv, .tsv, .txt, .png or .jpg
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    shape: ShapeArgs,
    #[command(flatten)]
    device: DeviceArgs,
    #[command(flatten)]
    views: ViewArgs,
    #[command(flatten)]
    ptx: PtxArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Launch shape")]
pub struct ShapeArgs {
    /// Blocks in the grid
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = args::launch_shape)]
    grid: Option<[u32; 3]>,
    /// Threads in a block
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = args::launch_shape)]
    block: Option<[u32; 3]>,
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u32).range(1..=MAX_TILE as i64), help = format!(
        "The side of a tile, from 1 to {MAX_TILE} [default: 2 for a C up to 8x8, else 16]"
    ))]
    tile: Option<u32>,
}

impl ShapeArgs {
    /// Refuses a flag that the kernel has no use for, and a shape that no device can launch.
    pub fn options(&self, kernel: &Kernel, has_own_ptx: bool) -> Result<Options> {
        self.block.map(validate::block).transpose()?;
        self.grid.map(validate::grid).transpose()?;
        let flags = [
            ("--ptx", has_own_ptx, kernel.takes(Flag::Ptx)),
            ("--grid", self.grid.is_some(), kernel.takes(Flag::Grid) || has_own_ptx),
            ("--block", self.block.is_some(), kernel.takes(Flag::Block) || has_own_ptx),
            ("--tile", self.tile.is_some(), kernel.takes(Flag::Tile)),
        ];
        if let Some((flag, ..)) = flags.iter().find(|(_, given, taken)| *given && !taken) {
            let hint = match kernel.takes(Flag::Tile) {
                true => "its launch shape follows from --tile",
                false => "`warplab list` shows the flags of each kernel",
            };
            return Err(Error::Invalid(format!("`{}` takes no {flag}; {hint}", kernel.name)));
        }
        Ok(Options { grid: self.grid, block: self.block, tile: self.tile })
    }
}

/// Every kernel parses every flag, so that it can say why one does not apply. Its help shows only its own.
pub fn command(kernel: &Kernel) -> clap::Command {
    let (size, examples): (_, &[&str]) = match kernel.operation {
        Operation::VectorAdd => ("N", &["", r#" --a "1 2 3" --b "10 20 30""#, " --size 1000"]),
        Operation::Image => ("WIDTHxHEIGHT", &["", " --a photo.jpg --out brighter.png"]),
        Operation::Index => ("W[xH[xD]]", &["", " --grid 3,2 --block 4,2", " --size 10 --block 4"]),
        Operation::Matmul => (
            "N|ROWSxINNERxCOLS",
            &[
                "",
                r#" --a "1 2; 3 4" --b "5 6; 7 8""#,
                " --a a.npy --b b.csv --out c.npy",
                " --size 30x50x70",
            ],
        ),
    };
    let examples = examples.iter().map(|flags| format!("\n  warplab {}{flags}", kernel.name));
    let inputs = kernel.operation.input_names().len();
    let shown = [
        (&["a", "seed", "values"][..], inputs > 0),
        (&["b"], inputs > 1),
        (&["element"], kernel.types.len() > 1),
        (&["grid"], kernel.takes(Flag::Grid)),
        (&["block"], kernel.takes(Flag::Block)),
        (&["tile"], kernel.takes(Flag::Tile)),
        (&["ptx", "entry", "source"], kernel.takes(Flag::Ptx)),
    ];
    Args::augment_args(clap::Command::new(kernel.name))
        .about(kernel.summary)
        .after_help(format!("Examples:{}", examples.collect::<String>()))
        .mut_args(|arg| match arg.get_id().as_str() {
            "size" if inputs == 0 => {
                arg.value_name(size).help("The data's extent; threads beyond it are outside")
            }
            "size" => arg.value_name(size),
            "element" if kernel.types.len() > 1 => {
                let types = kernel.type_names().join(" or ");
                arg.hide_possible_values(true)
                    .help(format!("Compute in {types} [default: as the input]"))
            }
            id if shown.iter().any(|(ids, shown)| ids.contains(&id) && !shown) => arg.hide(true),
            _ => arg,
        })
}

pub fn run(kernel: &'static Kernel, args: &Args, report: &mut Report) -> Result<()> {
    report.set("kernel", kernel.name);
    report.set("faults", [(); 0]);
    let options = args.shape.options(kernel, args.ptx.ptx.is_some())?;
    let out = args.out.as_deref().map(ArrayOutput::new).transpose()?;
    let (ptx, sources) = args.ptx.load()?;
    // The built-in kernels always end, however long a block of theirs takes.
    let budget = args.device.budget.or(ptx.is_none().then_some(u64::MAX));
    let session =
        Session::open(&DeviceArgs { budget, ..args.device }, &args.views, sources, report)?;
    let inputs = inputs::gather(kernel, args, options, &session.device, report)?;
    let problem = &inputs.problem;
    if let Some(out) = &out {
        session.check_apart_from_page(&out.file)?;
        out.check_shape(&inputs.result_shape())?;
    }

    let stand_in = ptx.as_ref().map(|ptx| ptx.stand_in());
    let run = ops::run::run(kernel, &session.device, problem, inputs.options, stand_in)?;
    let ran = Ran {
        plan: &run.plan,
        printed: &run.printed,
        faults: &run.faults,
        views: &run.views,
        agreement: run.agreement.as_deref(),
    };
    session.report_course(&ran, report)?;
    let result = inputs.dress(run.result)?;
    match problem.operation {
        _ if !run.is_complete => {}
        Operation::VectorAdd => report.paragraph(sums(problem, &result)),
        Operation::Image => report.paragraph(table::array("output", &result)),
        Operation::Index => {
            index::report(&result, &problem.shape, run.plan.launches.first(), report)
        }
        Operation::Matmul => report.paragraph(table::array("C", &result)),
    }
    session.report_findings(&ran, report);

    report.set("chosen", run.chosen.name);
    report.set("type", problem.element.to_string());
    report.set("shape", &problem.shape);
    report.set("result", run.is_complete.then(|| table::array_json(&result)));
    if let Some(fallback) = &run.fallback {
        report.set("fallback", fallback);
        report.fact("fallback", fallback);
    }
    if run.chosen.name != kernel.name {
        report.fact("chosen", run.chosen.name);
    }
    session.report_summary(&ran, report)?;
    out.map_or(Ok(()), |out| {
        save(&out, &result, inputs.sixteen_bits, run.faults.is_empty(), report)
    })
}

/// A result that cannot be trusted does not replace a file.
pub fn save(
    out: &ArrayOutput,
    array: &Array,
    sixteen_bits: bool,
    passed: bool,
    report: &mut Report,
) -> Result<()> {
    let name = out.file.name.display();
    if passed {
        out.save(array, sixteen_bits)?;
        report.fact("saved", name);
    } else {
        report.note(format!("{name} was not written, because the run failed"));
    }
    Ok(())
}

/// Lines such as `3 + 9 = 12`.
fn sums(problem: &Problem, c: &Array) -> String {
    if c.len() == 0 {
        return table::array("c", c);
    }
    let (a, b) = (&problem.inputs[0], &problem.inputs[1]);
    let line = |i: Option<usize>| {
        i.map_or("...\n".to_owned(), |i| format!("{} + {} = {}\n", a.show(i), b.show(i), c.show(i)))
    };
    table::elide(c.len(), if c.len() > 64 { 8 } else { 64 }).into_iter().map(line).collect()
}
