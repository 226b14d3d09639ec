//! Counts how often each of the 256 values of a byte occurs.

use warplab_runtime::ndarray::{Dimension, Ix1};
use warplab_runtime::raw::{AnyBuffer, Arg, Launch};
use warplab_runtime::{BufferRef, Result, Stream};

use crate::launching::{check_output, launch_all};
use crate::ptx::{row_of, streaming};
use crate::sizes::streaming::{BINS, COUNTING_THREADS, WORDS};

/// Sets each of 256 counts to how many of the bytes have that value.
pub fn histogram<D: Dimension>(
    stream: &Stream,
    a: &BufferRef<u8, D>,
    counts: &mut BufferRef<u64, Ix1>,
) -> Result<()> {
    check_output("histogram", counts.shape(), &[BINS], || "a byte has that many values".into())?;
    stream.clear(counts)?;
    launch_all(stream, (!a.is_empty()).then(|| private(stream, &a.as_any(), &counts.as_any_mut())))
}

/// Adds to the counts. A block pays for clearing and adding up its own, so there are only as many
/// blocks as run at once.
pub fn private(stream: &Stream, a: &AnyBuffer, counts: &AnyBuffer) -> Launch {
    let needed = a.len().div_ceil(COUNTING_THREADS * WORDS * size_of::<u64>());
    let count = needed.min(4 * stream.info().sm_count as usize);
    let args = [&Arg::slice(a, 0)[..], &Arg::slice(counts, 0)];
    streaming("histogram_private", count, row_of(COUNTING_THREADS), args)
}
