//! What every operation does: holding shapes against each other, and putting launches on a stream.

use warplab_runtime::raw::{AnyBuffer, Arg, Launch, Start, blocks};
use warplab_runtime::units::shape_text;
use warplab_runtime::{Error, Result, Stream};

use crate::ptx::{self, number};
use crate::tilings::{COPY_WIDTH, STREAMING_THREADS};

/// `because` completes "the output should be ..., since".
pub fn check_output(
    operation: &str,
    given: &[usize],
    wanted: &[usize],
    because: impl FnOnce() -> String,
) -> Result<()> {
    if given == wanted {
        return Ok(());
    }
    let ([given, wanted], because) = ([given, wanted].map(shape_text), because());
    Err(Error::Invalid(format!(
        "the output of `{operation}` is {given}, and should be {wanted}, since {because}"
    )))
}

/// For an output whose shape is the input's.
pub fn check_alike(operation: &str, output: &[usize], input: &[usize]) -> Result<()> {
    check_output(operation, output, input, || "that is the input's shape".into())
}

/// Whether kernels can take it 16 bytes at a time. A buffer always starts so, but a view may start anywhere.
pub fn is_aligned(buffer: &AnyBuffer) -> bool {
    buffer.address().is_multiple_of(16)
}

/// For kernels that need each buffer [aligned](is_aligned). One that is not goes by way of a copy.
/// The last is the output.
pub fn launch_aligned<const N: usize>(
    stream: &Stream,
    mut buffers: [AnyBuffer; N],
    launches: impl FnOnce([&AnyBuffer; N]) -> Result<Vec<Launch>>,
) -> Result<()> {
    let mut output = None;
    for (place, buffer) in buffers.iter_mut().enumerate().filter(|(_, it)| !is_aligned(it)) {
        let element = buffer.element().expect("the operations take numbers");
        let copy =
            stream.allocate("aligned copy", element, buffer.shape(), Start::Uninitialised)?;
        let view = std::mem::replace(buffer, copy);
        if place + 1 == N {
            output = Some(view);
        } else {
            stream.copy_any(&view, buffer)?;
        }
    }
    launch_all(stream, launches(buffers.each_ref())?)?;
    output.map_or(Ok(()), |view| stream.copy_any(&buffers[N - 1], &view))
}

/// Copies a matrix of 16-bit or 32-bit values into rows of another length.
pub fn copy_rows(from: &AnyBuffer, to: &AnyBuffer) -> Launch {
    // The kernel moves 16 bits at a time.
    let halves = from.element().expect("the operations take numbers").bytes() / 2;
    let (rows, [from_cols, to_cols]) =
        (from.shape()[0], [from, to].map(|it| it.shape()[1] * halves));
    let mut args = vec![Arg::pointer(from), Arg::pointer(to)];
    args.extend([rows, from_cols, to_cols].map(number));
    let grid = [blocks(rows * to_cols, (COPY_WIDTH * STREAMING_THREADS) as u32), 1, 1];
    ptx::launch(&ptx::TURING, "copy_rows", grid, ptx::row_of(STREAMING_THREADS), args)
}

#[allow(unsafe_code)]
pub fn launch_all(stream: &Stream, launches: impl IntoIterator<Item = Launch>) -> Result<()> {
    // SAFETY: this crate makes each launch to cover its buffers, after checking their shapes, and the
    // output is borrowed mutably. The simulator holds each kernel to that in `warplab verify`.
    launches.into_iter().try_for_each(|launch| unsafe { stream.launch(launch) })
}
