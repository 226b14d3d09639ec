//! The command line. Each file is one command, which reads its flags, has the work done, and hands
//! what came of it to the views.

mod args;
mod bench;
mod build;
mod doctor;
mod exec;
mod kernel;
mod learn;
mod list;
mod mistakes;
mod new;
mod run;
mod show;
mod tune;
mod verify;

use std::process::ExitCode;

use clap::{Arg, ArgAction, FromArgMatches, Subcommand};

use crate::catalogue::{self, KERNELS};
use crate::error::Result;
use crate::views::reply::Reply;

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Lists the exercises of a course in writing kernels, writes them out, and grades them
    #[command(after_help = learn::HELP)]
    Learn(learn::Args),
    /// Makes a crate with a kernel of your own to start from
    #[command(after_help = "Examples:\n  warplab new mine\n  warplab new mine --plain")]
    New(new::Args),
    /// Compiles a kernel crate to PTX, with the stock rustc
    #[command(
        after_help = "Examples:\n  warplab build\n  warplab build mine --out mine.ptx --arch 90"
    )]
    Build(build::Args),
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
    /// Measures a GPU for matmul's cost model, and fits the model's rates
    #[command(subcommand, after_help = "Example:\n  warplab tune measure times.jsonl --seed 1")]
    Tune(tune::Step),
    /// Lists the deliberately broken kernels, or runs one and shows how it is caught
    #[command(
        after_help = "Examples:\n  warplab mistakes\n  warplab mistakes no-barrier-after-fill"
    )]
    Mistakes(mistakes::Args),
    /// Prints a kernel's Rust source with the PTX that each line became
    #[command(after_help = "Examples:\n  warplab show tiled\n  warplab show --ptx mine.ptx")]
    Show(show::Args),
    /// Runs any PTX kernel
    #[command(after_help = run::HELP)]
    Run(run::Args),
    /// Runs your own CUDA program, with the simulator as its GPU
    #[command(after_help = exec::HELP)]
    Exec(exec::Args),
    /// Prints a script that completes commands and flags in your shell
    #[command(after_help = "Example:\n  source <(warplab completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// What `--help` lists, in the order in which a newcomer needs it.
const SHOWN: [&str; 14] = [
    "tiled",
    "learn",
    "new",
    "verify",
    "mistakes",
    "exec",
    "matmul",
    "list",
    "run",
    "build",
    "show",
    "bench",
    "doctor",
    "completions",
];

const HELP: &str = "\
Each kernel in `warplab list` is a command too, as `tiled` and `matmul` are.

Examples:
  warplab tiled                                a 4x4 product, run and checked
  warplab tiled --trace                        what each thread multiplied
  warplab matmul --a a.npy --b b.npy --out c.npy
  warplab learn new course                     exercises, from a first kernel on
  warplab new mine                             a kernel of your own
  warplab verify tiled --crate mine            is my kernel right?
  warplab exec -- cargo run                    my own host program, with no GPU

Exit codes: 0 pass, 1 a wrong result or a fault, 2 bad usage or input, 3 cannot run here.";

fn command() -> clap::Command {
    let json = Arg::new("json").long("json").global(true).action(ArgAction::SetTrue);
    let root = clap::Command::new("warplab")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommands(KERNELS.iter().map(|kernel| kernel::command(kernel)));
    Command::augment_subcommands(root)
        .mut_subcommands(|command| {
            match SHOWN.iter().position(|name| *name == command.get_name()) {
                Some(place) => command.display_order(place),
                None => command.hide(true),
            }
        })
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .arg(json.help("Print one JSON object and nothing else").display_order(900))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .after_help(HELP)
}

/// Runs `warplab` with the arguments of this process.
pub fn main() -> ExitCode {
    // Looked for by hand, because a usage error is reported as JSON too.
    let mut ours = std::env::args_os().take_while(|argument| argument != "--");
    let mut reply = Reply::new(ours.any(|argument| argument == "--json"));
    match command().try_get_matches() {
        Ok(matches) => {
            let outcome = dispatch(&matches, &mut reply);
            reply.finish(outcome)
        }
        Err(usage) => reply.finish_with_usage(&usage),
    }
}

fn dispatch(matches: &clap::ArgMatches, reply: &mut Reply) -> Result<()> {
    const CHECKED: &str = "clap has checked the arguments";
    let (name, arguments) = matches.subcommand().expect(CHECKED);
    if let Some(kernel) = catalogue::find(name) {
        return kernel::run(kernel, arguments, reply);
    }
    match Command::from_arg_matches(matches).expect(CHECKED) {
        Command::Learn(args) => learn::run(&args, reply),
        Command::New(args) => new::run(&args, reply),
        Command::Build(args) => build::run(&args, reply),
        Command::List(args) => list::run(&args, reply),
        Command::Doctor => doctor::run(reply),
        Command::Verify(args) => verify::run(&args, reply),
        Command::Bench(args) => bench::run(&args, reply),
        Command::Tune(step) => tune::run(&step, reply),
        Command::Mistakes(args) => mistakes::run(&args, reply),
        Command::Show(args) => show::run(&args, reply),
        Command::Run(args) => run::run(&args, reply),
        Command::Exec(args) => exec::run(&args, reply),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            let mut all = command().mut_subcommands(|command| command.hide(false));
            clap_complete::generate(shell, &mut all, "warplab", &mut script);
            let script = String::from_utf8_lossy(&script);
            reply.set("script", &script);
            reply.line(script.trim_end());
            Ok(())
        }
    }
}
