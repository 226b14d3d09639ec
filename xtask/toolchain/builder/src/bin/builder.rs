//! `builder FOLDER OUT.ptx ARCH [cargo arguments]`: runs `cuda_builder`, which only Rust 1.63 can link.

use cuda_builder::{CudaBuilder, DebugInfo, NvvmOption};
use std::process::ExitCode;

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match build(&args) {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => {
            eprintln!("error: {cause}");
            ExitCode::FAILURE
        }
    }
}

fn build(args: &[String]) -> Result<(), String> {
    let (folder, out, arch, cargo_args) = match args {
        [folder, out, arch, cargo_args @ ..] => (folder, out, arch, cargo_args),
        _ => return Err("usage: builder FOLDER OUT.ptx ARCH [cargo arguments]".into()),
    };
    let arch = match format!("-arch=compute_{arch}").parse() {
        Ok(NvvmOption::Arch(arch)) => arch,
        _ => return Err(format!("unknown architecture {arch}")),
    };
    CudaBuilder::new(folder)
        .copy_to(out)
        .arch(arch)
        .debug(DebugInfo::LineTables)
        .build_args(cargo_args)
        .build()
        .map(drop)
        .map_err(|error| error.to_string())
}
