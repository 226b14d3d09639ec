//! The running sum: `sums[i] = a[0] + ... + a[i]`.

use warplab_runtime::ndarray::Ix1;
use warplab_runtime::raw::{AnyBuffer, Arg, Element, Launch, Start};
use warplab_runtime::{BufferRef, Result, Stream};

use crate::launching::{check_alike, launch_aligned};
use crate::ptx::{row_of, streaming};
use crate::sizes::streaming::{STATUS_WORDS, THREADS, TILE_ITEMS};

/// The running sums of a vector, each of which takes in its own element.
pub fn scan(
    stream: &Stream,
    a: &BufferRef<f32, Ix1>,
    sums: &mut BufferRef<f32, Ix1>,
) -> Result<()> {
    check_alike("scan", sums.shape(), a.shape())?;
    if a.is_empty() {
        return Ok(());
    }
    launch_aligned(stream, [a.as_any(), sums.as_any_mut()], |[a, sums]| {
        Ok(vec![look_back(stream, a, sums)?])
    })
}

/// In one pass: each block looks back at the totals of those before it. Both buffers start on 16 bytes.
pub fn look_back(stream: &Stream, a: &AnyBuffer, sums: &AnyBuffer) -> Result<Launch> {
    let count = a.len().div_ceil(TILE_ITEMS);
    let status = stream.allocate("status", Element::U64, &[count, STATUS_WORDS], Start::Zeros)?;
    let args = [&Arg::slice(a, 0)[..], &[Arg::pointer(sums)], &Arg::slice(&status, 0)];
    Ok(streaming("scan_look_back", count, row_of(THREADS), args))
}
