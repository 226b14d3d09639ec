//! `bench`: kernels timed beside cuBLAS, a device copy, or their twins in CUDA C.

use std::collections::BTreeMap;

use super::args::inputs;
use super::args::values::{Sides, element, kernel_name, sides};
use crate::array::shape_text;
use crate::backend::Backend;
use crate::bench::{self, Case, CudaC, Failed, Peer, Row};
use crate::catalogue::KERNELS;
use crate::cuda::Gpu;
use crate::error::{Error, Result};
use crate::ops::kernel::Kernel;
use crate::scalar::Element;
use crate::views::progress::Progress;
use crate::views::reply::{Reply, count, short_shape};
use crate::views::table::table;

#[derive(clap::Args)]
pub struct Args {
    /// The kernels to time [default: all that can run here]
    #[arg(value_name = "KERNEL", value_parser = kernel_name(), hide_possible_values = true)]
    kernels: Vec<&'static Kernel>,
    /// Only this size: N, or ROWSxINNERxCOLS
    #[arg(long, value_parser = sides, requires = "kernels")]
    size: Option<Sides>,
    /// Only this type
    #[arg(long = "type", value_name = "TYPE", value_parser = element())]
    element: Option<Element>,
    /// Where the random inputs start
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Only a GPU can be timed
    #[arg(long, value_parser = ["auto", "gpu", "sim"], hide = true)]
    backend: Option<String>,
}

pub fn run(args: &Args, reply: &mut Reply) -> Result<()> {
    let mut cases = cases(args)?;
    let needs_gpu = |why: &dyn std::fmt::Display| {
        Error::Unsupported(format!("bench needs a GPU, and {why}; `--counters` works without one"))
    };
    if args.backend.as_deref() == Some("sim") {
        return Err(needs_gpu(&"the simulator keeps no time"));
    }
    let gpu = Gpu::open().map_err(|error| needs_gpu(&error))?;
    if args.kernels.is_empty() {
        cases.retain(|case| case.kernel.needs.met_by(gpu.info()));
    }
    reply.set("backend", "gpu");
    reply.set("device", &gpu.info().name);
    let mut versions = BTreeMap::from([("driver", Gpu::driver_version()?)]);
    if cases.iter().any(|case| matches!(case.peer, Peer::Cublas(_))) {
        versions.insert("cuBLAS", Gpu::cublas_version()?);
    }
    let mut cuda_c = None;
    if cases.iter().any(|case| case.peer == Peer::CudaC) {
        match CudaC::compile(gpu.info()) {
            Ok(compiled) => {
                versions.insert("nvcc", compiled.nvcc_version.clone());
                cuda_c = Some(compiled);
            }
            Err(error) => {
                reply.note(format!("skipping the comparison with CUDA C: {error}"));
                cases.retain(|case| case.peer != Peer::CudaC);
            }
        }
    }

    let progress = Progress::new("cases");
    let mut lists: BTreeMap<&str, Vec<Row>> = BTreeMap::from([("rows", Vec::new())]);
    let mut failures = Vec::new();
    for (done, case) in cases.iter().enumerate() {
        progress.update(done as u64, cases.len() as u64);
        match bench::measure(&gpu, case, args.seed, cuda_c.as_ref())? {
            Ok(row) => lists.entry(list_of(case)).or_default().push(row),
            Err(Failed(why)) => {
                failures.push(format!(
                    "{} at {}: {why}",
                    case.kernel.name,
                    shape_text(&case.shape)
                ));
            }
        }
    }
    progress.clear();

    for (name, rows) in lists.iter().rev() {
        reply.paragraph(table(
            [HEADINGS.map(String::from)].into_iter().chain(rows.iter().map(cells)),
            4..,
        ));
        reply.set(name, rows);
    }
    reply.fact("device", &gpu.info().name);
    let named: Vec<_> =
        versions.iter().map(|(name, version)| format!("{name} {version}")).collect();
    reply.fact("versions", named.join(", "));
    reply.set("versions", versions);
    match failures.is_empty() {
        true => reply.verdict(true, format!("{}, each checked", count(cases.len(), "case"))),
        false => reply.verdict(false, format!("no figure for {}", failures.join("; for "))),
    }
    Ok(())
}

fn cases(args: &Args) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for &kernel in if args.kernels.is_empty() { &*KERNELS } else { &args.kernels } {
        let shape =
            args.size.as_ref().map(|size| inputs::shape(kernel.operation, &size.0)).transpose()?;
        if shape.as_ref().is_some_and(|shape| shape.contains(&0)) {
            return Err(Error::Invalid("an empty input takes no time: give a size above 0".into()));
        }
        cases.extend(bench::cases_for(kernel, shape.as_deref()));
    }
    cases.retain(|case| args.element.is_none_or(|element| element == case.element));
    if cases.is_empty() {
        return Err(Error::Invalid(
            "there is no benchmark of that kernel and type; try --size".into(),
        ));
    }
    Ok(cases)
}

/// In `rows` the peer is always cuBLAS or a copy, and the launch is the kernel's usual one.
fn list_of(case: &Case) -> &'static str {
    match (case.peer, case.overrides.block) {
        (Peer::CudaC, _) => "cuda_c_rows",
        (_, Some(_)) => "block_rows",
        _ => "rows",
    }
}

#[rustfmt::skip]
const HEADINGS: [&str; 11] = [
    "kernel", "input", "size", "peer", "block", "time, µs", "peer, µs", "TFLOP/s", "peer / ours",
    "error", "peer's",
];

fn cells(row: &Row) -> [String; 11] {
    let time = |seconds: f64, [low, high]: [f64; 2]| {
        format!("{:.1} ±{:.1}%", seconds * 1e6, 50.0 * (high - low) / seconds)
    };
    let operations = 2.0 * row.multiply_adds.unwrap_or(0.0);
    let for_products =
        |text: String| if row.multiply_adds.is_some() { text } else { String::new() };
    let Row { kernel, chosen, .. } = row;
    [
        if kernel == chosen { (*kernel).to_owned() } else { format!("{kernel}: {chosen}") },
        format!("{} {}", row.element, row.inputs),
        shape_text(&row.shape),
        row.peer.to_owned(),
        short_shape(row.block),
        time(row.seconds, row.spread),
        time(row.peer_seconds, row.peer_spread),
        for_products(format!("{:.1}", operations / row.seconds / 1e12)),
        format!("{:.3}", row.peer_seconds / row.seconds),
        for_products(format!("{:.1e}", row.error)),
        for_products(format!("{:.1e}", row.peer_error)),
    ]
}
