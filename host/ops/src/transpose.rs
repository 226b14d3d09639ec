//! `b[j][i] = a[i][j]`

use warplab_ptx::launch::MAX_GRID;
use warplab_runtime::ndarray::Ix2;
use warplab_runtime::raw::{AnyBuffer, Arg, Launch, blocks};
use warplab_runtime::units::shape_text;
use warplab_runtime::{BufferRef, Result, Stream};

use crate::launching::{check_output, launch_all};
use crate::ptx::{self, row_of, streaming};
use crate::sizes::streaming::{ROWS_AT_ONCE, SIDE, THREADS};

/// Makes a matrix's rows its columns.
pub fn transpose(
    stream: &Stream,
    a: &BufferRef<f32, Ix2>,
    b: &mut BufferRef<f32, Ix2>,
) -> Result<()> {
    let (rows, cols) = a.dim();
    let because = || format!("the input is {}", shape_text(a.shape()));
    check_output("transpose", b.shape(), &[cols, rows], because)?;
    let (a, b) = (&a.as_any(), &b.as_any_mut());
    let fastest = || match is_thin(a.shape()) {
        true => one_each(a, b, row_of(THREADS)),
        false => in_squares(a, b),
    };
    launch_all(stream, (!a.is_empty()).then(fastest))
}

/// In a very thin matrix, most of each square would be empty.
pub fn is_thin(shape: &[usize]) -> bool {
    shape.iter().any(|&side| side < 8)
}

/// Each block turns a square over in shared memory, unless a grid has no room for so many across.
pub fn in_squares(a: &AnyBuffer, b: &AnyBuffer) -> Launch {
    let (side, shape) = (SIDE as u32, a.shape());
    let grid = [blocks(shape[0], side), blocks(shape[1], side), 1];
    if grid[1] > MAX_GRID[1] {
        return one_each(a, b, row_of(THREADS));
    }
    let block = [side, ROWS_AT_ONCE as u32, 1];
    ptx::launch(&ptx::STREAMING, "transpose_tiled", grid, block, arguments(a, b))
}

/// A thread for each element.
pub fn one_each(a: &AnyBuffer, b: &AnyBuffer, block: [u32; 3]) -> Launch {
    streaming("transpose_naive", a.len().div_ceil(block[0] as usize), block, [&arguments(a, b)])
}

fn arguments(a: &AnyBuffer, b: &AnyBuffer) -> Vec<Arg> {
    let sides = a.shape().iter().copied().map(Arg::size);
    Arg::slice(a, 0).into_iter().chain([Arg::pointer(b)]).chain(sides).collect()
}
