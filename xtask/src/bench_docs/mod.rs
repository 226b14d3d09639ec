//! `cargo xtask bench-docs`: the tables and the chart of the docs, from the kept runs of `bench`.

mod attention;
mod chart;
mod guide;
mod tables;

use std::fs;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

const RUN: &str = "docs/bench/h100.json";
const GPT2_RUN: &str = "docs/bench/h100-gpt2.json";
const CHART: &str = "docs/bench/h100.svg";
const PAGES: [&str; 9] = [
    "README.md",
    "docs/gpt2.md",
    "docs/performance.md",
    "docs/guide/1-threads-blocks-and-grids.md",
    "docs/guide/2-matrix-product-three-ways.md",
    "docs/guide/3-from-tiled-to-cublas.md",
    "docs/guide/7-safe-kernels.md",
    "docs/guide/8-sums-scans-and-other-passes.md",
    "docs/guide/9-attention.md",
];

/// TFLOP/s of an H100 SXM, from NVIDIA's datasheet.
const CUDA_CORE_PEAK: f64 = 67.0;
const TENSOR_CORE_PEAK: f64 = 989.0;

const CUBE_4096: [usize; 3] = [4096; 3];
/// The ladder, from the bottom up.
#[rustfmt::skip]
const F32_RUNGS: [&str; 11] = [
    "atomic", "tiled", "naive", "shared-tiles", "registers", "double-buffered", "vector-loads",
    "warp-tiles", "pipelined", "fused-split", "split",
];
const BF16_RUNGS: [&str; 4] = ["safe-mma", "mma", "safe-wgmma", "wgmma"];

struct Runs {
    main: Run,
    gpt2: attention::Gpt2,
}

/// A list that a run has no row for is left out of it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Run {
    device: String,
    versions: std::collections::BTreeMap<String, String>,
    seed: u64,
    rows: Vec<Row>,
    tf32_rows: Vec<Row>,
    cuda_c_rows: Vec<Row>,
    flash_rows: Vec<Row>,
    block_rows: Vec<Row>,
    library: Vec<LibraryRow>,
}

#[derive(Deserialize)]
struct LibraryRow {
    what: String,
    #[serde(rename = "type")]
    element: String,
    shape: Vec<usize>,
    peer: String,
    seconds: f64,
    peer_seconds: f64,
}

#[derive(Deserialize)]
struct Row {
    kernel: String,
    chosen: String,
    #[serde(rename = "type")]
    element: String,
    shape: Vec<usize>,
    #[serde(default)]
    causal: bool,
    set: Option<String>,
    inputs: String,
    block: [u32; 3],
    peer: String,
    seconds: f64,
    spread: [f64; 2],
    peer_seconds: f64,
    peer_spread: [f64; 2],
    error: f64,
    peer_error: f64,
    extra_bytes: usize,
}

impl Run {
    /// The first row of this kernel, type and shape, which is the one on normal inputs.
    fn row(&self, kernel: &str, element: &str, shape: &[usize]) -> Result<&Row> {
        let mut rows = self.rows.iter();
        rows.find(|row| row.kernel == kernel && row.element == element && row.shape == shape)
            .with_context(|| format!("the run has no row for {kernel} on {element} at {shape:?}"))
    }
}

impl Row {
    fn speedup(&self) -> f64 {
        self.peer_seconds / self.seconds
    }

    fn teraflops(&self, seconds: f64) -> f64 {
        2.0 * self.shape.iter().product::<usize>() as f64 / seconds / 1e12
    }
}

pub fn run() -> Result<()> {
    for (path, text) in generate()? {
        fs::write(crate::root().join(path), text)
            .with_context(|| format!("cannot write {path}"))?;
    }
    Ok(())
}

fn read(path: &str) -> Result<String> {
    fs::read_to_string(crate::root().join(path)).with_context(|| format!("cannot read {path}"))
}

fn parse<T: DeserializeOwned>(path: &str) -> Result<T> {
    serde_json::from_str(&read(path)?).with_context(|| format!("cannot use {path}"))
}

/// What each file should hold.
fn generate() -> Result<Vec<(&'static str, String)>> {
    let runs = Runs { main: parse(RUN)?, gpt2: parse(GPT2_RUN)? };
    let mut files = vec![(CHART, chart::draw(&runs.main)?)];
    for page in PAGES {
        files.push((page, fill(&read(page)?, &runs)?));
    }
    Ok(files)
}

/// Rewrites whatever stands between `<!-- bench: NAME -->` and `<!-- /bench -->`.
fn fill(page: &str, runs: &Runs) -> Result<String> {
    let run = &runs.main;
    let mut pieces = page.split("<!-- bench: ");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once(" -->").context("a bench marker is not closed")?;
        let (_, after) = rest.split_once("<!-- /bench -->").context("a bench table has no end")?;
        let table = match name.split_once(' ').unwrap_or((name, "")) {
            ("gain", kernels) => guide::gain(kernels, run)?,
            ("pass", kernels) => guide::pass(kernels, run)?,
            ("chosen", kernel) => guide::chosen(kernel, run),
            ("adds", _) => guide::adds(run),
            ("roofs", _) => guide::roofs(run)?,
            ("attention-headline", _) => attention::headline(run, &runs.gpt2),
            ("attention-sets", _) => attention::sets(run),
            ("attention-usual", _) => attention::usual(run),
            ("attention-flash", _) => attention::against_flash(run),
            ("attention-steps", _) => attention::steps(run)?,
            ("gpt2", _) => attention::gpt2(&runs.gpt2),
            _ => tables::named(name, run)?,
        };
        filled += &format!("<!-- bench: {name} -->\n{table}<!-- /bench -->{after}");
    }
    Ok(filled)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_docs_show_the_kept_run() {
        for (path, text) in super::generate().unwrap() {
            assert!(super::read(path).unwrap() == text, "{path}: run `cargo xtask bench-docs`");
        }
    }
}
