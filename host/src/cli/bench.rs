//! `bench`: kernels timed beside cuBLAS, a device copy, or their twins in CUDA C.

use std::collections::BTreeMap;

use super::args::{Sides, element, kernel_name, sides};
use super::progress::Progress;
use super::report::{Report, count, short_shape};
use super::table::table;
use crate::array::shape_text;
use crate::bench::{self, Case, CudaC, Failed, Peer, Row};
use crate::catalogue::{KERNELS, Kernel};
use crate::cuda::{Gpu, cublas};
use crate::error::{Error, Result};
use crate::launch::{Backend, Element};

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

pub fn run(args: &Args, report: &mut Report) -> Result<()> {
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
    report.set("backend", "gpu");
    report.set("device", &gpu.info().name);
    let mut versions = BTreeMap::from([("driver", Gpu::driver_version()?)]);
    if cases.iter().any(|case| case.peer == Peer::Cublas) {
        versions.insert("cuBLAS", cublas::version()?);
    }
    let mut cuda_c = None;
    if cases.iter().any(|case| case.peer == Peer::CudaC) {
        match CudaC::compile(gpu.info()) {
            Ok(compiled) => {
                versions.insert("nvcc", compiled.nvcc_version.clone());
                cuda_c = Some(compiled);
            }
            Err(error) => {
                report.note(format!("skipping the comparison with CUDA C: {error}"));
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
        report.paragraph(table(
            [HEADINGS.map(String::from)].into_iter().chain(rows.iter().map(cells)),
            4..,
        ));
        report.set(name, rows);
    }
    report.fact("device", &gpu.info().name);
    let named: Vec<_> =
        versions.iter().map(|(name, version)| format!("{name} {version}")).collect();
    report.fact("versions", named.join(", "));
    report.set("versions", versions);
    match failures.is_empty() {
        true => report.verdict(true, format!("{}, each checked", count(cases.len(), "case"))),
        false => report.verdict(false, format!("no figure for {}", failures.join("; for "))),
    }
    Ok(())
}

fn cases(args: &Args) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for &kernel in if args.kernels.is_empty() { KERNELS } else { &args.kernels[..] } {
        let shape = args
            .size
            .as_ref()
            .map(|size| super::inputs::shape(kernel.operation, &size.0))
            .transpose()?;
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
    match (case.peer, case.options.block) {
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
    let operations = 2.0 * row.shape.iter().map(|&side| side as f64).product::<f64>();
    let for_products = |text: String| if row.shape.len() == 3 { text } else { String::new() };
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
