//! The ladder of tuned products, and the choice among them that `matmul` makes.

mod cuda_cores;
mod tensor_cores;
#[cfg(test)]
mod tests;

pub use cuda_cores::{PIPELINED, REGISTERS, SHARED_TILES};
pub use tensor_cores::{MMA, SPLIT, WGMMA};

use crate::error::{Error, Result};
use crate::ops::kernel::{Job, Kernel};
use crate::plan::{
    Arg, BufferId, DeviceInfo, Launch, Plan, Role, blocks, launch, pointer, usize_arg,
};
use crate::ptx;
use crate::scalar::Element;
use crate::tilings::{self, SLICE_SUMMERS, STREAMING_THREADS, Tiling};

/// The tuned kernels count rows and columns in 31 bits, with room to round up to a tile.
const MAX_SIDE: usize = 2_000_000_000;

pub fn fastest(device: &DeviceInfo, element: Element, shape: &[usize]) -> &'static Kernel {
    let (rows, inner, cols) = (shape[0], shape[1], shape[2]);
    // Hopper's kernels are so much faster that they win even on a fifth of the multiprocessors.
    let fills = |tiling| 5 * tile_count(tiling, rows, cols) >= device.multiprocessors as usize;
    // Splitting reads each input twice and writes it once, which a thin product does not repay.
    let repays_splitting =
        rows.min(cols) >= 256 && inner >= 128 && padding_is_small(element, shape);
    match element {
        Element::Bf16 if !padding_is_small(element, shape) => &REGISTERS,
        Element::Bf16 if WGMMA.needs.met_by(device) && fills(tilings::hopper::BF16) => &WGMMA,
        Element::Bf16 if MMA.needs.met_by(device) => &MMA,
        Element::F32
            if SPLIT.needs.met_by(device) && fills(tilings::hopper::SPLIT) && repays_splitting =>
        {
            &SPLIT
        }
        Element::F32 if PIPELINED.needs.met_by(device) => &PIPELINED,
        _ => &REGISTERS,
    }
}

/// The tensor-core kernels work on copies with padded rows. For very many short rows, the padding
/// would take more memory than a product should ask for.
fn padding_is_small(element: Element, shape: &[usize]) -> bool {
    const MOST_BYTES: usize = 32 << 20;
    let (rows, inner, cols) = (shape[0], shape[1], shape[2]);
    let padding =
        |rows: usize, cols: usize| rows * (tensor_cores::row_stride(element, cols) - cols);
    let of_c = if element == Element::Bf16 { padding(rows, cols) } else { 0 };
    (padding(rows, inner) + padding(inner, cols) + of_c) * element.bytes() <= MOST_BYTES
}

fn tile_count(tiling: Tiling, rows: usize, cols: usize) -> usize {
    rows.div_ceil(tiling.rows).saturating_mul(cols.div_ceil(tiling.cols))
}

/// The `rows, inner, cols` with which every tuned kernel's parameters end.
fn side_args(job: &Job) -> Result<[Arg; 3]> {
    if job.shape.iter().any(|&side| side > MAX_SIDE) {
        return Err(Error::Invalid(format!("a tuned product takes sides of at most {MAX_SIDE}")));
    }
    Ok(job.sides().map(|side| Arg::U32(side as u32)))
}

/// A kernel whose parameters are `(a, b, c, rows, inner, cols)` and whose grid is tiles by slices.
struct Tiled {
    ptx: &'static ptx::BuiltIn,
    entry: String,
    tiling: Tiling,
    shared_bytes: usize,
    /// Into how many parts the inner size is cut, each with blocks of its own.
    slices: usize,
}

impl Tiled {
    /// Adds C and the launches that fill it.
    fn add_to(self, plan: &mut Plan, job: &Job, [a, b]: [BufferId; 2]) -> Result<BufferId> {
        let [rows, _, cols] = job.sides();
        let c = plan.add_buffer("c", job.element, &[rows, cols], Role::Output);
        let partial = (self.slices > 1).then(|| {
            plan.add_buffer("partial", Element::F32, &[self.slices, rows, cols], Role::Scratch)
        });
        let mut args = vec![pointer(a, 0), pointer(b, 0), pointer(partial.unwrap_or(c), 0)];
        args.extend(side_args(job)?);
        let grid = [blocks(tile_count(self.tiling, rows, cols), 1), self.slices as u32, 1];
        plan.launches.push(Launch {
            dynamic_shared_bytes: self.shared_bytes as u32,
            ..launch(self.ptx, self.entry, grid, [self.tiling.threads as u32, 1, 1], args)
        });
        if let Some(partial) = partial {
            let (len, slices) = (rows * cols, Arg::U32(self.slices as u32));
            let args = vec![pointer(partial, 0), pointer(c, 0), usize_arg(len), slices];
            let entry = format!("sum_slices_{}", job.element);
            plan.launches.push(streaming(entry, len, STREAMING_THREADS / SLICE_SUMMERS, args));
        }
        Ok(c)
    }
}

/// As many slices as give the device `wanted` blocks, but none of fewer than four steps.
fn slices_for(wanted: usize, tiling: Tiling, [rows, inner, cols]: [usize; 3]) -> usize {
    let steps = inner.div_ceil(tiling.depth);
    let most = (wanted / tile_count(tiling, rows, cols)).min(steps / 4).max(1);
    steps.div_ceil(steps.div_ceil(most))
}

/// A launch of one of the kernels that only stream through `len` elements.
fn streaming(entry: String, len: usize, per_block: usize, args: Vec<Arg>) -> Launch {
    let grid = [blocks(len, per_block as u32), 1, 1];
    launch(&ptx::TURING, entry, grid, [STREAMING_THREADS as u32, 1, 1], args)
}

fn inputs(job: &Job) -> [BufferId; 2] {
    [job.inputs[0], job.inputs[1]]
}
