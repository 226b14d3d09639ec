//! Adds up every element of an array.

use warplab_runtime::ndarray::Dimension;
use warplab_runtime::raw::{AnyBuffer, Arg, Element, Launch, Start};
use warplab_runtime::{BufferRef, Result, Stream};

use crate::launching::{check_output, launch_all};
use crate::ptx::{row_of, streaming};
use crate::sizes::streaming::{THREADS, TILE_ITEMS};

/// The sum of all elements, into a buffer of one. The same input always gives the same bits.
pub fn sum<D: Dimension, E: Dimension>(
    stream: &Stream,
    a: &BufferRef<f32, D>,
    total: &mut BufferRef<f32, E>,
) -> Result<()> {
    check_output("sum", &[total.len()], &[1], || "a sum is one number".into())?;
    if a.is_empty() {
        return stream.clear(total);
    }
    launch_all(stream, by_shuffles(stream, &a.as_any(), &total.as_any_mut())?)
}

pub fn by_shuffles(stream: &Stream, a: &AnyBuffer, total: &AnyBuffer) -> Result<Vec<Launch>> {
    rounds(stream, "sum_shuffle", (row_of(THREADS), TILE_ITEMS), a, total)
}

/// Each launch leaves one total for each block, until there is only one.
pub fn rounds(
    stream: &Stream,
    entry: &'static str,
    (block, per_block): ([u32; 3], usize),
    a: &AnyBuffer,
    total: &AnyBuffer,
) -> Result<Vec<Launch>> {
    let (mut values, mut launches) = (a.clone(), Vec::new());
    loop {
        let count = values.len().div_ceil(per_block);
        let totals = match count {
            1 => total.clone(),
            _ => stream.allocate("totals", Element::F32, &[count], Start::Uninitialised)?,
        };
        let (from, to) = (Arg::slice(&values, 0), Arg::slice(&totals, 0));
        launches.push(streaming(entry, count, block, [&from, &to]));
        if count == 1 {
            return Ok(launches);
        }
        values = totals;
    }
}
