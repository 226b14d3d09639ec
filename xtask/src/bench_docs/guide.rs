//! The guide's tables: what each step gains, and the roofs that it is held against.

use anyhow::{Context, Result};

use super::tables::{code, input, size, table, time};
use super::{BF16_RUNGS, CUBE_4096, CUDA_CORE_PEAK, Row, Run, TENSOR_CORE_PEAK};

/// Each of these products at 4096³, beside the one before it.
pub fn gain(kernels: &str, run: &Run) -> Result<String> {
    let (mut rows, mut before) = (Vec::new(), None);
    for kernel in kernels.split(' ') {
        let element = if BF16_RUNGS.contains(&kernel) { "bf16" } else { "f32" };
        let row = run.row(kernel, element, &CUBE_4096)?;
        let gain =
            before.replace(row.seconds).map(|before| format!("× {:.2}", before / row.seconds));
        rows.push(vec![
            format!("{}, {element}", code(kernel)),
            time(row.seconds, row.spread),
            format!("{:.1}", row.teraflops(row.seconds)),
            gain.unwrap_or_default(),
            format!("{:.0}%", 100.0 * row.speedup()),
        ]);
    }
    Ok(table(
        "at 4096³ on an H100 | time | TFLOP/s | speed over the row above | of cuBLAS's speed",
        rows,
    ))
}

/// An operation's plain kernel and its fast one, on each input.
pub fn pass(kernels: &str, run: &Run) -> Result<String> {
    let (plain, fast) = kernels.split_once(' ').context("a pass has two kernels")?;
    let [slower, faster] =
        [plain, fast].map(|name| run.rows.iter().filter(move |row| row.kernel == name));
    let rows = slower.zip(faster).map(|(plain, fast)| {
        vec![
            input(fast),
            time(plain.seconds, plain.spread),
            time(fast.seconds, fast.spread),
            format!("× {:.1}", plain.seconds / fast.seconds),
            format!("{:.0}%", 100.0 * fast.speedup()),
        ]
    });
    Ok(table(&format!("on an H100 | `{plain}` | `{fast}` | gain | of a copy's speed"), rows))
}

/// The shapes, outside the sets, for which `matmul` chose this kernel.
pub fn chosen(kernel: &str, run: &Run) -> String {
    let rows = run.rows.iter().filter(|row| row.kernel == "matmul" && row.set.is_none());
    let rows = rows.filter(|row| row.chosen == kernel).map(|row| {
        vec![size(row), time(row.seconds, row.spread), format!("{:.0}%", 100.0 * row.speedup())]
    });
    table("on an H100 | time | of cuBLAS's speed", rows)
}

/// An add reads two floats and writes one, and its peer copies as many bytes.
fn bytes_a_second(add: &Row, seconds: f64) -> f64 {
    12.0 * add.shape[0] as f64 / seconds
}

pub fn adds(run: &Run) -> String {
    let rows = run.rows.iter().filter(|row| row.kernel.starts_with("add-")).map(|row| {
        let rate = format!("{:.1}", bytes_a_second(row, row.seconds) / 1e9);
        vec![code(&row.kernel), size(row), rate]
    });
    table("on an H100 | elements | GB/s", rows)
}

pub fn roofs(run: &Run) -> Result<String> {
    let add = run.row("vector-add", "f32", &[1 << 28])?;
    let bandwidth = bytes_a_second(add, add.peer_seconds) / 1e12;
    let roof = |name: &str, peak: f64| {
        let (times, ridge) = (peak / CUDA_CORE_PEAK, peak / bandwidth);
        let height = format!("{peak:.0} TFLOP/s, by the datasheet");
        vec![name.into(), height, format!("× {times:.1}"), format!("{ridge:.0} FLOP a byte")]
    };
    let copy = format!("{bandwidth:.2} TB/s, by a timed copy");
    let rows = [
        vec!["global memory".into(), copy, String::new(), String::new()],
        roof("CUDA cores, f32", CUDA_CORE_PEAK),
        roof("tensor cores, bf16", TENSOR_CORE_PEAK),
    ];
    Ok(table("an H100's roof | height | over the CUDA cores | ridge", rows))
}
