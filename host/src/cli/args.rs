//! The tree of subcommands, and the values that several of them take.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, Subcommand};

use super::{bench, kernel, list, run, show, verify};
use crate::catalogue::{self, KERNELS, Kernel};
use crate::launch::Element;

#[derive(Subcommand)]
pub enum Command {
    /// Lists the kernels, their parameters, and which can run here
    #[command(after_help = "Example:\n  warplab list")]
    List(list::Args),
    /// Looks for a driver, a GPU and cuBLAS, and says how to get what is missing
    #[command(after_help = "Example:\n  warplab doctor")]
    Doctor,
    /// Runs kernels on many awkward shapes, and names the smallest that fails
    #[command(after_help = "Examples:\n  warplab verify\n  warplab verify tiled --ptx mine.ptx")]
    Verify(verify::Args),
    /// Times kernels on a GPU, beside cuBLAS or a device copy
    #[command(after_help = "Examples:\n  warplab bench\n  warplab bench matmul --size 4096")]
    Bench(bench::Args),
    /// Lists the deliberately broken kernels, or runs one and shows how it is caught
    #[command(
        after_help = "Examples:\n  warplab mistakes\n  warplab mistakes no-barrier-after-fill"
    )]
    Mistakes(super::mistakes::Args),
    /// Prints a kernel's Rust source with the PTX that each line became
    #[command(after_help = "Examples:\n  warplab show tiled\n  warplab show --ptx mine.ptx")]
    Show(show::Args),
    /// Runs any PTX kernel
    #[command(after_help = run::HELP)]
    Run(run::Args),
    /// Prints a script that completes commands and flags in your shell
    #[command(after_help = "Example:\n  source <(warplab completions bash)")]
    Completions { shell: clap_complete::Shell },
}

const HELP: &str = "\
Examples:
  warplab tiled                                a 4x4 product, run and checked
  warplab tiled --trace                        what each thread multiplied
  warplab matmul --a a.npy --b b.npy --out c.npy
  warplab verify tiled --ptx mine.ptx          is my kernel right?

Exit codes: 0 pass, 1 a wrong result or a fault, 2 bad usage or input, 3 cannot run here.";

pub fn command() -> clap::Command {
    let json = Arg::new("json").long("json").global(true).action(ArgAction::SetTrue);
    let root = clap::Command::new("warplab")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommands(KERNELS.iter().map(|kernel| kernel::command(kernel)));
    Command::augment_subcommands(root)
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .arg(json.help("Print one JSON object and nothing else").display_order(900))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .after_help(HELP)
}

/// Takes a kernel's name, and suggests one for a near miss.
pub fn kernel_name() -> impl TypedValueParser<Value = &'static Kernel> {
    PossibleValuesParser::new(KERNELS.iter().map(|kernel| kernel.name))
        .map(|name| catalogue::find(&name).expect("the name came from the catalogue"))
}

pub fn element() -> impl TypedValueParser<Value = Element> {
    PossibleValuesParser::new(["i32", "f32", "bf16"]).try_map(|name| name.parse::<Element>())
}

/// The sides of `3x4x5`.
#[derive(Clone)]
pub struct Sides(pub Vec<usize>);

pub fn sides(text: &str) -> Result<Sides, String> {
    let side = |side: &str| {
        side.trim()
            .replace('_', "")
            .parse()
            .map_err(|error| format!("`{side}` is not a size: {error}"))
    };
    text.split(['x', 'X', '×']).map(side).collect::<Result<_, _>>().map(Sides)
}

/// `X[,Y[,Z]]`, where what is left out is 1.
pub fn launch_shape(text: &str) -> Result<[u32; 3], String> {
    three(text, 1)
}

/// `X[,Y[,Z]]`, where what is left out is 0.
pub fn position(text: &str) -> Result<[u32; 3], String> {
    three(text, 0)
}

fn three(text: &str, missing: u32) -> Result<[u32; 3], String> {
    let Sides(given) = sides(&text.replace(',', "x"))?;
    if given.len() > 3 {
        return Err("there are only three dimensions".to_owned());
    }
    let mut all = [missing; 3];
    for (place, side) in all.iter_mut().zip(given) {
        *place =
            side.try_into().map_err(|_| format!("{side} is over the limit of {}", i32::MAX))?;
    }
    Ok(all)
}
