//! Doubles every sample of a picture, on a 2-D grid.

use std::ops::Range;

use warplab_runtime::ndarray::Ix2;
use warplab_runtime::raw::{AnyBuffer, Arg, Launch, blocks};
use warplab_runtime::{BufferRef, Result, Stream};

use crate::launching::{check_alike, launch_all};
use crate::ptx::{self, slabs};

pub const BLOCK: [u32; 3] = [16, 16, 1];

/// Doubles every sample of a picture.
pub fn brighten(
    stream: &Stream,
    input: &BufferRef<f32, Ix2>,
    output: &mut BufferRef<f32, Ix2>,
) -> Result<()> {
    check_alike("brighten", output.shape(), input.shape())?;
    let (input, output) = (input.as_any(), output.as_any_mut());
    let slabs = slabs(input.shape()[0], BLOCK[1]).filter(|_| !input.is_empty());
    launch_all(stream, slabs.map(|rows| of_rows(&input, &output, rows, BLOCK)))
}

pub fn of_rows(
    input: &AnyBuffer,
    output: &AnyBuffer,
    rows: Range<usize>,
    block: [u32; 3],
) -> Launch {
    let width = input.shape()[1];
    let (grid, start) =
        ([blocks(width, block[0]), blocks(rows.len(), block[1]), 1], rows.start * width);
    // A safe kernel holds the input's length to its shape, so it ends where the rows do.
    let mut args = vec![Arg::Pointer(input.clone(), start), Arg::size(rows.len() * width)];
    args.extend([Arg::Pointer(output.clone(), start), Arg::size(width), Arg::size(rows.len())]);
    ptx::launch(&ptx::TEACHING, "image", grid, block, args)
}
