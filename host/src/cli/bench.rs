//! `bench`: kernels timed beside cuBLAS, PyTorch, a device copy, or their twins in CUDA C.

use std::collections::BTreeMap;

use warplab_runtime::Stream;
use warplab_runtime::raw::Fusing;

use super::args::inputs;
use super::args::ptx::{PtxArgs, UserPtx};
use super::args::shape::ShapeArgs;
use super::args::values::{Sides, element, kernel_name, sides};
use crate::bench::{
    self, Case, CudaC, MAIN_LIST, Peer, Peers, PyTorch, Report, Row, Summary, library,
};
use crate::catalogue::KERNELS;
use crate::cuda::cublas_version;
use crate::device::{driver_version, open_gpu};
use crate::error::{Error, Result};
use crate::ops::kernel::{Kernel, Overrides};
use crate::run::StandIn;
use crate::scalar::Element;
use crate::units::shape_text;
use crate::views::progress::Progress;
use crate::views::reply::{Reply, count, short_shape};
use crate::views::table::table;

#[derive(clap::Args)]
pub struct Args {
    /// The kernels to time [default: all that can run here]
    #[arg(value_name = "KERNEL", value_parser = kernel_name(), hide_possible_values = true)]
    kernels: Vec<&'static Kernel>,
    /// Only this size, such as N or ROWSxINNERxCOLS; may be given again
    #[arg(long, value_parser = sides, requires = "kernels")]
    size: Vec<Sides>,
    /// Give attention a causal mask at that size
    #[arg(long, requires = "size")]
    causal: bool,
    /// Only this type
    #[arg(long = "type", value_name = "TYPE", value_parser = element())]
    element: Option<Element>,
    /// Only the rows that go through the library: its functions, a typed launch, and host arrays
    #[arg(long, conflicts_with_all = ["kernels", "element"])]
    library: bool,
    /// Which random inputs, and which random shapes for matmul and attention
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    shape: ShapeArgs,
    #[command(flatten)]
    ptx: PtxArgs,
}

pub fn run(args: &Args, reply: &mut Reply) -> Result<()> {
    if args.ptx.is_given() && args.kernels.len() != 1 {
        return Err(Error::Invalid(
            "name the one kernel that yours stands in for, as in `warplab bench matmul --ptx mine.ptx`".into(),
        ));
    }
    let (ptx, _) = args.ptx.load(reply)?;
    let stand_in = ptx.as_ref().map(UserPtx::stand_in);
    let mut cases = if args.library { Vec::new() } else { cases(args, stand_in)? };
    let gpu = open_gpu(Fusing::Allowed).map_err(|why| {
        Error::Unsupported(format!("bench needs a GPU, and {why}; `--estimate` works without one"))
    })?;
    if args.kernels.is_empty() {
        cases.retain(|case| case.kernel.needs.met_by(gpu.info().sm));
    }
    reply.set("backend", "gpu");
    reply.set("device", &gpu.info().name);
    let mut versions = BTreeMap::from([("driver", driver_version()?)]);
    if cases.iter().any(|case| matches!(case.peer, Peer::Cublas(..))) {
        versions.insert("cuBLAS", cublas_version()?);
    }
    let mut peers = Peers::default();
    if cases.iter().any(|case| case.peer == Peer::CudaC) {
        match CudaC::compile(gpu.info()) {
            Ok(compiled) => {
                versions.insert("nvcc", compiled.nvcc_version.clone());
                peers.cuda_c = Some(compiled);
            }
            Err(error) => {
                reply.note(format!("skipping the comparison with CUDA C: {error}"));
                cases.retain(|case| case.peer != Peer::CudaC);
            }
        }
    }
    let needs_pytorch = |case: &Case| matches!(case.peer, Peer::PyTorch(_));
    if cases.iter().any(needs_pytorch) {
        match PyTorch::start() {
            Ok(pytorch) => {
                versions.insert("PyTorch", pytorch.version.clone());
                peers.pytorch = Some(pytorch);
            }
            Err(error) if cases.iter().all(needs_pytorch) => return Err(error),
            Err(error) => {
                reply.note(format!("skipping attention: {error}"));
                cases.retain(|case| !needs_pytorch(case));
            }
        }
    }

    let (progress, mut done) = (Progress::new("cases"), 0);
    let report = Report::gather(&cases, |case| {
        progress.update(done, cases.len() as u64);
        done += 1;
        bench::measure(&gpu, case, args.seed, &mut peers, stand_in)
    });
    progress.clear();
    let report = report?;
    // PyTorch gives its memory back.
    drop(peers);

    for (name, rows) in report.lists.iter().filter(|_| !args.library) {
        reply.paragraph(table(
            [HEADINGS.map(String::from)].into_iter().chain(rows.iter().map(cells)),
            4..,
        ));
        reply.set(name, rows);
    }
    let summaries = report.summaries();
    if !summaries.is_empty() {
        let headings = ["type", "set", "shapes", "peer / ours: geometric mean", "least", "most"];
        let rows = summaries.iter().map(summary_cells);
        reply.paragraph(table([headings.map(String::from)].into_iter().chain(rows), 2..));
        reply.set("sets", summaries);
    }
    let mut timed = cases.len() - report.skipped.len();
    if args.kernels.is_empty() && args.element.is_none() {
        timed += through_the_library(&gpu, args.seed, &mut versions, reply)?;
    }
    for skipped in &report.skipped {
        reply.note(format!("skipping {skipped}"));
    }
    reply.set("seed", args.seed);
    reply.fact("device", &gpu.info().name);
    let named: Vec<_> =
        versions.iter().map(|(name, version)| format!("{name} {version}")).collect();
    reply.fact("versions", named.join(", "));
    reply.set("versions", versions);
    let timed = count(timed, "case");
    match report.failed.is_empty() {
        true => reply.verdict(true, format!("{timed}, each checked")),
        false => reply.verdict(false, format!("no figure for {}", report.failed.join("; for "))),
    }
    Ok(())
}

/// Returns how many rows there are.
fn through_the_library(
    gpu: &Stream,
    seed: u64,
    versions: &mut BTreeMap<&str, String>,
    reply: &mut Reply,
) -> Result<usize> {
    let mut rows = library::operations(gpu, seed)?;
    rows.push(library::typed_launch(gpu)?);
    match library::host_arrays(gpu, seed) {
        Ok((version, more)) => {
            versions.insert("PyTorch", version);
            rows.extend(more);
        }
        Err(Error::Unsupported(why)) => {
            reply.note(format!("skipping the comparison with PyTorch: {why}"))
        }
        Err(error) => return Err(error),
    }
    let headings =
        ["through the library", "input", "size", "peer", "time, µs", "peer, µs", "peer / ours"];
    let cells = rows.iter().map(|row| {
        let [ours, theirs] = [row.seconds, row.peer_seconds].map(|it| format!("{:.2}", it * 1e6));
        let (what, ratio) = (row.what.to_owned(), format!("{:.3}", row.peer_seconds / row.seconds));
        [
            what,
            row.element.clone(),
            shape_text(&row.shape),
            row.peer.to_owned(),
            ours,
            theirs,
            ratio,
        ]
    });
    reply.paragraph(table([headings.map(String::from)].into_iter().chain(cells), 4..));
    reply.set("library", &rows);
    Ok(rows.len())
}

fn cases(args: &Args, stand_in: Option<StandIn>) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for &kernel in if args.kernels.is_empty() { &*KERNELS } else { &args.kernels } {
        kernel.check_causal(args.causal)?;
        let overrides = args.shape.overrides(kernel, stand_in.is_some())?;
        let (kernel, overrides) =
            stand_in.map_or((kernel, overrides), |own| own.fit(kernel, overrides));
        let mut own =
            if args.size.is_empty() { bench::usual_cases(kernel, args.seed) } else { Vec::new() };
        for size in &args.size {
            let shape = inputs::shape(kernel.operation, &size.0)?;
            if shape.contains(&0) {
                return Err(Error::Invalid(
                    "an empty input takes no time: give a size above 0".into(),
                ));
            }
            let cases = bench::cases_at(kernel, &shape).into_iter();
            own.extend(cases.map(|case| Case { is_causal: args.causal, ..case }));
        }
        let types = match (args.element, stand_in) {
            (Some(element), _) => vec![element],
            (None, Some(stand_in)) => stand_in.likely_types(kernel),
            (None, None) => kernel.types.to_vec(),
        };
        own.retain(|case| types.contains(&case.element));
        let is_reshaped = overrides != Overrides::default();
        // The other lists are about the built-in kernel and its own launches.
        own.retain(|case| case.list == MAIN_LIST || !is_reshaped && stand_in.is_none());
        own.iter_mut().filter(|_| is_reshaped).for_each(|case| case.overrides = overrides);
        cases.extend(own);
    }
    if cases.is_empty() {
        return Err(Error::Invalid(
            "there is no benchmark of that kernel and type; try --size".into(),
        ));
    }
    Ok(cases)
}

fn summary_cells(summary: &Summary) -> [String; 6] {
    let Summary { set, ref element, shapes, geometric_mean, least, most } = *summary;
    let [mean, least, most] = [geometric_mean, least, most].map(|ratio| format!("{ratio:.3}"));
    [element.clone(), set.to_owned(), shapes.to_string(), mean, least, most]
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
        shape_text(&row.shape) + if row.causal { " causal" } else { "" },
        row.peer.clone(),
        short_shape(row.block),
        time(row.seconds, row.spread),
        time(row.peer_seconds, row.peer_spread),
        for_products(format!("{:.1}", operations / row.seconds / 1e12)),
        format!("{:.3}", row.peer_seconds / row.seconds),
        for_products(format!("{:.1e}", row.error)),
        for_products(format!("{:.1e}", row.peer_error)),
    ]
}
