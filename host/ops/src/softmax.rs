//! b = exp(a) / Σ exp(a), along each row.

use warplab_runtime::ndarray::Dimension;
use warplab_runtime::raw::{AnyBuffer, Arg, Launch};
use warplab_runtime::{BufferRef, Result, Stream};

use crate::launching::{check_alike, is_aligned, launch_all};
use crate::ptx::{row_of, streaming};
use crate::sizes::streaming::{ITEMS_PER_THREAD, MOST_THREADS, THREADS};

/// The longest row that fits in one block's registers.
pub const LONGEST_HELD: usize = MOST_THREADS * ITEMS_PER_THREAD;

/// The softmax along the last axis.
pub fn softmax<D: Dimension>(
    stream: &Stream,
    a: &BufferRef<f32, D>,
    b: &mut BufferRef<f32, D>,
) -> Result<()> {
    check_alike("softmax", b.shape(), a.shape())?;
    launch_all(stream, (!a.is_empty()).then(|| in_registers(&a.as_any(), &b.as_any_mut())))
}

/// A block reads its row once, if it can hold that and both buffers start on 16 bytes.
pub fn in_registers(a: &AnyBuffer, b: &AnyBuffer) -> Launch {
    let [rows, cols] = sides(a);
    if cols > LONGEST_HELD || !is_aligned(a) || !is_aligned(b) {
        return in_three_passes(a, b, row_of(THREADS));
    }
    let block = row_of(cols.div_ceil(ITEMS_PER_THREAD).next_multiple_of(32));
    streaming(
        "softmax_registers",
        rows,
        block,
        [&Arg::slice(a, 0), &[Arg::pointer(b), Arg::size(cols)]],
    )
}

pub fn in_three_passes(a: &AnyBuffer, b: &AnyBuffer, block: [u32; 3]) -> Launch {
    let [rows, cols] = sides(a);
    streaming(
        "softmax_rows",
        rows,
        block,
        [&Arg::slice(a, 0), &Arg::slice(b, 0), &[Arg::size(cols)]],
    )
}

fn sides(a: &AnyBuffer) -> [usize; 2] {
    let cols = a.shape().last().copied().unwrap_or(1);
    [a.len() / cols, cols]
}
