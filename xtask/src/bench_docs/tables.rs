//! The figures of a run, as Markdown.

use anyhow::{Context, Result, bail};

use super::{BF16_RUNGS, CUBE_4096, F32_RUNGS, Row, Run};

pub const TYPES: [&str; 3] = ["f32", "bf16", "f16"];
const SETS: [&str; 4] = ["drawn", "drawn-64", "layers", "awkward"];

pub fn named(name: &str, run: &Run) -> Result<String> {
    match name {
        "headline" => headline(run),
        "machine" => Ok(machine(run)),
        "ladder" => ladder(run),
        "matmul" => Ok(matmul(run)),
        "sets" => Ok(sets(run)),
        "tf32" => Ok(tf32(run)),
        "cuda-c" => Ok(cuda_c(run)),
        "streaming" => Ok(streaming(run)),
        "blocks" => Ok(blocks(run)),
        "library" => Ok(library(run)),
        _ => bail!("there is no bench table called {name}"),
    }
}

pub fn table(headings: &str, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rule = vec!["---"; headings.split('|').count()].join(" | ");
    let lines =
        [headings.to_owned(), rule].into_iter().chain(rows.into_iter().map(|row| row.join(" | ")));
    lines.map(|line| format!("| {line} |\n")).collect()
}

/// A median, and half the distance between the quartiles.
pub fn time(seconds: f64, [low, high]: [f64; 2]) -> String {
    format!("{} ±{:.1}%", duration(seconds), 50.0 * (high - low) / seconds)
}

fn duration(seconds: f64) -> String {
    let (value, unit) = if seconds < 1e-3 { (seconds * 1e6, "µs") } else { (seconds * 1e3, "ms") };
    let decimals = if value < 10.0 { 2 } else { 1 };
    format!("{value:.decimals$} {unit}")
}

/// Our time, the peer's, and the second over the first.
pub fn race(row: &Row) -> Vec<String> {
    let speedup = format!("{:.2}", row.speedup());
    vec![time(row.seconds, row.spread), time(row.peer_seconds, row.peer_spread), speedup]
}

pub fn size(row: &Row) -> String {
    sides(&row.shape) + if row.causal { ", causal" } else { "" }
}

fn sides(shape: &[usize]) -> String {
    match *shape {
        [rows, inner, cols] if rows == inner && inner == cols => format!("{rows}³"),
        _ => shape.iter().map(usize::to_string).collect::<Vec<_>>().join("×"),
    }
}

/// The size, and the values unless they are random.
pub fn input(row: &Row) -> String {
    if row.inputs == "normal" { size(row) } else { format!("{}, {}", size(row), row.inputs) }
}

pub fn code(name: &str) -> String {
    format!("`{name}`")
}

/// From the greatest loss to the greatest gain.
pub fn ranked<'a>(rows: impl Iterator<Item = &'a Row>) -> Vec<&'a Row> {
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by(|x, y| x.speedup().total_cmp(&y.speedup()));
    rows
}

pub fn geometric_mean(rows: &[&Row]) -> f64 {
    (rows.iter().map(|row| row.speedup().ln()).sum::<f64>() / rows.len() as f64).exp()
}

pub fn machine(run: &Run) -> String {
    let versions: Vec<_> = run.versions.iter().map(|(name, is)| format!("{name} {is}")).collect();
    format!("{}; {}; `--seed {}`.\n", run.device, versions.join(", "), run.seed)
}

fn headline(run: &Run) -> Result<String> {
    let of_type = |element| -> Result<Vec<String>> {
        let rows = run.rows.iter().filter(|row| row.kernel == "matmul" && row.element == element);
        let rows = ranked(rows.filter(|row| row.inputs == "normal"));
        let cube = run.row("matmul", element, &CUBE_4096)?.speedup();
        let ratios = [cube, geometric_mean(&rows), rows[0].speedup()];
        Ok([vec![element.to_owned()], ratios.map(|ratio| format!("{ratio:.2}")).into()].concat())
    };
    let headings =
        "`matmul`'s speed over cuBLAS's | at 4096³ | mean of many shapes | the worst shape";
    let products = table(headings, TYPES.into_iter().map(of_type).collect::<Result<Vec<_>>>()?);

    let range = |rows: Vec<&Row>| {
        format!("{:.2} to {:.2}", rows[0].speedup(), rows[rows.len() - 1].speedup())
    };
    let twins = range(ranked(run.cuda_c_rows.iter()));
    let passes = ["vector-add", "sum", "scan", "transpose", "histogram", "softmax"];
    let passes = range(ranked(run.rows.iter().filter(|row| passes.contains(&&*row.kernel))));
    let tf32 = run.tf32_rows.first().context("the run has no row against TF32")?;
    let (gain, loss) =
        (tf32.speedup().recip(), (tf32.peer_error / tf32.error / 100.0).round() * 100.0);
    Ok(format!(
        "{products}\n\
         - The same kernel in Rust has {twins} times the speed of CUDA C.\n\
         - Adds, sums, scans, transposes, histograms and softmax have {passes} times the speed of a plain copy.\n\
         - cuBLAS's TF32 mode is {gain:.1} times as fast as our f32, and has about {loss} times its error.\n"
    ))
}

fn ladder(run: &Run) -> Result<String> {
    let rungs = F32_RUNGS
        .map(|name| (name, "f32"))
        .into_iter()
        .chain(BF16_RUNGS.map(|name| (name, "bf16")));
    let mut rows = Vec::new();
    for (kernel, element) in rungs {
        run.row(kernel, element, &CUBE_4096)?;
        for row in run.rows.iter().filter(|row| row.kernel == kernel) {
            let rate = format!("{:.1}", row.teraflops(row.seconds));
            rows.push([vec![code(kernel), element.into(), size(row), rate], race(row)].concat());
        }
    }
    Ok(table("kernel | type | size | TFLOP/s | time | cuBLAS | cuBLAS over ours", rows))
}

fn sets(run: &Run) -> String {
    let groups = TYPES.into_iter().flat_map(|element| SETS.map(|set| (element, set)));
    let rows = groups.filter_map(|(element, set)| {
        let is_in_set = |row: &&Row| row.element == element && row.set.as_deref() == Some(set);
        let rows = ranked(run.rows.iter().filter(is_in_set));
        let (worst, best) = (rows.first()?, rows.last()?);
        let ahead = rows.iter().filter(|row| row.speedup() >= 1.0).count();
        let mut cells = vec![element.into(), code(set), format!("{ahead} of {}", rows.len())];
        let ratios = [geometric_mean(&rows), best.speedup(), worst.speedup()];
        cells.extend(ratios.map(|ratio| format!("{ratio:.2}")));
        cells.push(format!("{}, `{}`", size(worst), worst.chosen));
        Some(cells)
    });
    table("type | set | ahead on | geometric mean | most | least | which is", rows)
}

fn library(run: &Run) -> String {
    let rows = run.library.iter().map(|row| {
        let what = if row.what.contains(' ') { row.what.clone() } else { code(&row.what) };
        let [ours, theirs] = [row.seconds, row.peer_seconds].map(duration);
        let ratio = format!("{:.2}", row.peer_seconds / row.seconds);
        vec![what, row.element.clone(), sides(&row.shape), ours, row.peer.clone(), theirs, ratio]
    });
    table("through the library | type | size | time | peer | its time | peer over ours", rows)
}

pub fn errors(row: &Row) -> Vec<String> {
    [row.error, row.peer_error].map(|error| format!("{error:.1e}")).into()
}

fn tf32(run: &Run) -> String {
    let rows = run.tf32_rows.iter().map(|row| [vec![size(row)], race(row), errors(row)].concat());
    table("size | f32 `matmul` | cuBLAS TF32 | TF32 over ours | error | TF32's error", rows)
}

fn matmul(run: &Run) -> String {
    let rows = run.rows.iter().filter(|row| row.kernel == "matmul" && row.set.is_none());
    let rows = rows.map(|row| {
        let input = vec![size(row), format!("{} {}", row.element, row.inputs), code(&row.chosen)];
        let extra = format!("{:.0}", row.extra_bytes as f64 / f64::from(1 << 20));
        [input, race(row), errors(row), vec![extra]].concat()
    });
    let headings = "size | inputs | chosen | time | cuBLAS | cuBLAS over ours | error | cuBLAS's error | extra MiB";
    table(headings, rows)
}

fn cuda_c(run: &Run) -> String {
    let rows = run.cuda_c_rows.iter().map(|row| [vec![code(&row.kernel)], race(row)].concat());
    table("kernel | Rust | CUDA C | CUDA C over Rust", rows)
}

fn streaming(run: &Run) -> String {
    let rows = run.rows.iter().filter(|row| row.shape.len() < 3 && row.kernel == row.chosen);
    let rows = rows.map(|row| {
        let speedup = format!("{:.3}", row.speedup());
        [vec![code(&row.kernel), input(row)], race(row)[..2].to_vec(), vec![speedup]].concat()
    });
    table("kernel | elements | time | device copy | copy over ours", rows)
}

fn blocks(run: &Run) -> String {
    let rows = run.block_rows.iter().map(|row| {
        let [x, y, _] = row.block;
        let block = if row.shape.len() == 1 { x.to_string() } else { format!("{x},{y}") };
        let work = format!("`{}`, {}", row.kernel, size(row));
        vec![work, code(&block), (x * y).to_string(), time(row.seconds, row.spread)]
    });
    table("work | `--block` | threads | time", rows)
}
