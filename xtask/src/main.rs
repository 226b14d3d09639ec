//! The project's own commands: `cargo xtask --help`.

mod bench_checker;
mod bench_docs;
mod build_ptx;
mod dist;
mod hash;
mod process;
mod toolchain;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Compile the kernels of gpu/ into gpu/ptx/, or a crate of your own into one file
    BuildPtx(build_ptx::Args),
    /// Rewrite the tables and the chart of the docs from docs/bench/h100.json
    BenchDocs,
    /// Time the checker on unlike kernels, and beside Oclgrind
    BenchChecker(bench_checker::Args),
    /// Pack the binary, the licences and shell completions into target/dist/
    Dist,
}

fn run() -> anyhow::Result<()> {
    if let Ok(stock_crates) = std::env::var(toolchain::STOCK_CRATES) {
        return toolchain::wrap_rustc(&stock_crates);
    }
    match Task::parse() {
        Task::BuildPtx(args) => build_ptx::run(&args),
        Task::BenchDocs => bench_docs::run(),
        Task::BenchChecker(args) => bench_checker::run(&args),
        Task::Dist => dist::run(),
    }
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// The root of the checkout.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the checkout")
}
