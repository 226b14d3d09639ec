//! `list`: the catalogue.

use serde_json::json;

use super::args::session::{BackendChoice, backend_name};
use crate::catalogue::{KERNELS, OPERATIONS};
use crate::error::Result;
use crate::ops::kernel::{Flag, Kernel};
use crate::views::reply::{BOLD, Reply};
use crate::views::table::table;

#[derive(clap::Args)]
pub struct Args {
    /// The backend that "here" means
    #[arg(long, value_enum, default_value_t)]
    backend: BackendChoice,
}

pub fn run(args: &Args, reply: &mut Reply) -> Result<()> {
    let device = args.backend.open(Default::default(), reply)?;
    let runs_here = |kernel: &Kernel| kernel.needs.met_by(device.info().sm);
    let heading = ["kernel", "types", "flags", "runs here", "what it does"].map(str::to_owned);
    let rows = KERNELS.iter().map(|kernel| {
        let here =
            if runs_here(kernel) { "yes".to_owned() } else { format!("needs {}", kernel.needs) };
        [
            kernel.name.into(),
            kernel.type_names().join(" "),
            flags(kernel).join(" "),
            here,
            kernel.summary.into(),
        ]
    });
    reply.paragraph(table([heading].into_iter().chain(rows), 0..0));

    reply.line(format!("{BOLD}The parameters of a kernel that stands in with --ptx{BOLD:#}"));
    let open =
        OPERATIONS.iter().filter_map(|kernels| kernels.iter().find(|it| it.takes(Flag::Ptx)));
    let operations = open.map(|kernel| kernel.operation.usage());
    reply.paragraph(table(operations.map(|usage| [usage.name, usage.parameters]), 0..0));
    reply.fact("here", format!("{} ({})", backend_name(&device), device.name()));

    let kernels = KERNELS.iter().map(|kernel| {
        json!({
            "name": kernel.name,
            "operation": kernel.operation.usage().name,
            "types": kernel.type_names(),
            "tensor_cores": kernel.tensor_cores,
            "summary": kernel.summary,
            "flags": flags(kernel),
            "parameters": kernel.takes(Flag::Ptx).then(|| kernel.operation.usage().parameters),
            "needs": kernel.needs.to_string(),
            "runs_here": runs_here(kernel),
        })
    });
    reply.set("kernels", kernels.collect::<Vec<_>>());
    reply.set("backend", backend_name(&device));
    Ok(())
}

fn flags(kernel: &Kernel) -> Vec<&'static str> {
    let name = |flag: &Flag| match flag {
        Flag::Grid => "--grid",
        Flag::Block => "--block",
        Flag::Tile => "--tile",
        Flag::Ptx => "--ptx",
    };
    kernel.flags.iter().map(name).collect()
}
