//! The launches of the rungs that use tensor cores.

use super::{PIPELINED, Tiled, inputs, side_args, slices_for, streaming, tile_count};
use crate::error::Result;
use crate::ops::kernel::{Job, Kernel, Method, Needs, Planned, Refusal};
use crate::ops::matmul::operation::{CUBE_4096, CUBE_8192, kernel};
use crate::plan::{Arg, BufferId, Launch, Plan, Role, TensorMap, blocks, launch, pointer};
use crate::ptx;
use crate::scalar::Element;
use crate::tilings::hopper::{self, CLUSTER_BLOCKS, PATCH, part_stride};
use crate::tilings::{COPY_WIDTH, STREAMING_THREADS, Tiling, mma};

pub static MMA: Kernel = Kernel {
    types: &[Element::Bf16],
    tensor_cores: true,
    needs: Needs::AtLeast(80),
    simulated_rate: 9e7,
    ..kernel("mma", "Multiplies bf16 matrices on tensor cores, a warp at a time", Method::Plan(mma))
};

pub static WGMMA: Kernel = Kernel {
    types: &[Element::Bf16],
    tensor_cores: true,
    needs: Needs::Exactly(90),
    benchmarks: &[CUBE_4096, CUBE_8192],
    simulated_rate: 1.4e8,
    ..kernel(
        "wgmma",
        "Multiplies bf16 matrices on Hopper's tensor cores, fed by its copy engine",
        Method::Plan(wgmma),
    )
};

pub static SPLIT: Kernel = Kernel {
    tensor_cores: true,
    needs: Needs::Exactly(90),
    benchmarks: &[CUBE_4096, CUBE_8192],
    simulated_rate: 5e7,
    ..kernel(
        "split",
        "Multiplies f32 matrices on Hopper's tensor cores, each value split into two f16",
        Method::Plan(split),
    )
};

/// The length to which a row of `cols` values is padded on its way to the tensor cores.
pub fn row_stride(element: Element, cols: usize) -> usize {
    if element == Element::F32 { part_stride(cols) } else { cols.next_multiple_of(8) }
}

fn mma(job: &Job, plan: &mut Plan) -> Result<Planned> {
    let shape @ [rows, _, cols] = job.sides();
    let multiprocessors = job.device.multiprocessors as usize;
    let (entry, tiling, slices) = if tile_count(mma::LARGE, rows, cols) >= multiprocessors {
        ("mma_large", mma::LARGE, 1)
    } else {
        let slices = slices_for(multiprocessors, mma::SMALL, shape);
        (if slices > 1 { "mma_small_sliced" } else { "mma_small" }, mma::SMALL, slices)
    };
    let inputs = inputs(job).map(|input| padded(plan, input));
    let shared_bytes = mma::shared_bytes(tiling);
    let kernel = Tiled { ptx: &ptx::AMPERE, entry: entry.into(), tiling, shared_bytes, slices };
    Ok(kernel.add_to(plan, job, inputs)?.into())
}

fn wgmma(job: &Job, plan: &mut Plan) -> Result<Planned> {
    let [rows, inner, cols] = job.sides();
    let [a, b] = inputs(job).map(|input| padded(plan, input));
    let c = plan.add_buffer("c", job.element, &[rows, cols], Role::Output);
    let padded_c = padded_twin(plan, c);
    let tile = hopper::BF16;
    let args = vec![
        tensor_map(plan, a, inner, tile.rows),
        tensor_map(plan, b, cols, tile.depth),
        tensor_map(plan, padded_c.unwrap_or(c), cols, hopper::WARP_ROWS),
    ];
    plan.launches.push(persistent(job, "wgmma", tile, hopper::BF16_SHARED_BYTES, args)?);
    if let Some(padded_c) = padded_c {
        copy_rows(plan, padded_c, c);
    }
    Ok(c.into())
}

fn split(job: &Job, plan: &mut Plan) -> Result<Planned> {
    let [rows, inner, cols] = job.sides();
    let c = plan.add_buffer("c", job.element, &[rows, cols], Role::Output);
    let peaks = plan.add_buffer("peaks", Element::U32, &[rows + cols], Role::Zeroed);
    let unfit = plan.add_buffer("unfit", Element::U32, &[1], Role::Zeroed);
    let tile = hopper::SPLIT;
    let (mut parts, mut maps) = (Vec::new(), Vec::new());
    for (name, rows, cols, tile_rows) in
        [("a", rows, inner, tile.rows), ("b", inner, cols, tile.depth)]
    {
        for part in ["high", "low"] {
            let (name, shape) = (format!("{name}_{part}"), [rows, part_stride(cols)]);
            let buffer = plan.add_buffer(&name, Element::F16, &shape, Role::Scratch);
            parts.push(pointer(buffer, 0));
            maps.push(tensor_map(plan, buffer, cols, tile_rows));
        }
    }

    let [a, b] = inputs(job);
    let (inputs, sides) = ([a, b, peaks].map(|buffer| pointer(buffer, 0)), side_args(job)?);
    let patches = tile_count(PATCH, rows, inner) + tile_count(PATCH, inner, cols);
    let over_patches = |entry, args: &[&[Arg]]| {
        let (grid, block) = ([blocks(patches, 1), 1, 1], [PATCH.threads as u32, 1, 1]);
        launch(&ptx::HOPPER, entry, grid, block, args.concat())
    };
    let fitness = [&[pointer(unfit, 0)][..], &split_limits(inner).map(Arg::F32)].concat();
    maps.extend([pointer(peaks, 0), pointer(c, 0)]);
    plan.launches.extend([
        over_patches("find_peaks", &[&inputs, &sides]),
        over_patches("split_values", &[&inputs, &parts, &fitness, &sides]),
        persistent(job, "split", tile, hopper::SPLIT_SHARED_BYTES, maps)?,
    ]);
    let reason = "it holds a value that is not finite, or one that two f16 parts cannot represent \
                  beside the largest in its row of A or column of B";
    Ok(Planned {
        results: vec![c],
        refusal: Some(Refusal { flag: unfit, fallback: &PIPELINED, reason }),
    })
}

/// `max_error` and `max_low` of `split_values`, such that the product stays within the bound for
/// plain f32, which is inner + 16 roundings of 2⁻²⁴ Σ|a||b|.
///
/// Summing on the tensor cores takes at most 2/3 inner + 4 of those. Each input's own error gets
/// inner / 32 + 4, and the dropped low × low term inner / 4 + 4. A value that keeps its 22 bits
/// always passes. However long the sum, none may keep fewer than 14.
fn split_limits(inner: usize) -> [f32; 2] {
    let (inner, rounding) = (inner.min(32_000) as f32, f32::EPSILON / 2.0);
    [(inner / 32.0 + 4.0) * rounding, ((inner / 4.0 + 4.0) * rounding).sqrt()]
}

/// A launch of at most one block for each multiprocessor.
fn persistent(
    job: &Job,
    entry: &'static str,
    tile: Tiling,
    shared_bytes: usize,
    mut args: Vec<Arg>,
) -> Result<Launch> {
    let [rows, _, cols] = job.sides();
    let cluster_tile = Tiling { rows: tile.rows * CLUSTER_BLOCKS, ..tile };
    let room = job.device.multiprocessors as usize / CLUSTER_BLOCKS;
    let tiles = tile_count(cluster_tile, rows, cols);
    // The fewest clusters that need no extra turn: they finish together, and draw less power.
    let clusters = tiles.div_ceil(tiles.div_ceil(room));
    let grid = [(clusters * CLUSTER_BLOCKS) as u32, 1, 1];
    args.extend(side_args(job)?);
    let launch = launch(&ptx::HOPPER, entry, grid, [tile.threads as u32, 1, 1], args);
    Ok(Launch { dynamic_shared_bytes: shared_bytes as u32, ..launch })
}

/// A map of the first `cols` columns of a buffer.
fn tensor_map(plan: &Plan, buffer: BufferId, cols: usize, tile_rows: usize) -> Arg {
    let [rows, row_stride] = sides(plan, buffer);
    Arg::TensorMap(TensorMap { buffer, rows, cols, row_stride, tile_rows: tile_rows as u32 })
}

/// The matrix itself if each row starts on 16 bytes, and otherwise a copy of which that is true.
fn padded(plan: &mut Plan, matrix: BufferId) -> BufferId {
    let Some(twin) = padded_twin(plan, matrix) else { return matrix };
    copy_rows(plan, matrix, twin);
    twin
}

fn padded_twin(plan: &mut Plan, matrix: BufferId) -> Option<BufferId> {
    let [rows, cols] = sides(plan, matrix);
    let name = format!("{}_padded", plan.buffers[matrix.0].name);
    let shape = [rows, row_stride(Element::Bf16, cols)];
    (shape[1] != cols).then(|| plan.add_buffer(&name, Element::Bf16, &shape, Role::Scratch))
}

fn copy_rows(plan: &mut Plan, from: BufferId, to: BufferId) {
    let ([rows, from_cols], [_, to_cols]) = (sides(plan, from), sides(plan, to));
    let mut args = vec![pointer(from, 0), pointer(to, 0)];
    args.extend([rows, from_cols, to_cols].map(|side| Arg::U32(side as u32)));
    let per_block = COPY_WIDTH * STREAMING_THREADS;
    plan.launches.push(streaming("copy_rows".into(), rows * to_cols, per_block, args));
}

fn sides(plan: &Plan, matrix: BufferId) -> [usize; 2] {
    let shape = &plan.buffers[matrix.0].shape;
    [shape[0], shape[1]]
}
