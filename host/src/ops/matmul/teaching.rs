//! The launches of the products that a learner meets first.

use std::ops::Range;

use warplab_ops::ptx::{self, launch};
use warplab_ops::sizes::{LARGE_SAFE_TILE, MAX_TILE, SMALL_SAFE_TILE};
use warplab_ptx::launch::MAX_GRID;
use warplab_runtime::raw::{AnyBuffer, Arg, Start, blocks};

use super::operation::{CUBE_4096, counting, kernel};
use crate::error::{Error, Result};
use crate::ops::kernel::{Benchmark, Flag, Job, Kernel, Method, Overrides, Shapes};
use crate::ops::operation::Problem;
use crate::work::Work;

pub static NAIVE: Kernel = Kernel {
    flags: &[Flag::Grid, Flag::Block, Flag::Ptx],
    example: |overrides| in_one_block([3, 3, 1], overrides),
    benchmarks: &[
        CUBE_4096,
        CUBE_4096.against_twin(),
        CUBE_2048.with_block(1, 32),
        CUBE_2048.with_block(4, 4),
        CUBE_2048.with_block(8, 8),
        CUBE_2048.with_block(16, 16),
        CUBE_2048.with_block(32, 8),
        CUBE_2048.with_block(32, 32),
    ],
    simulated_rate: 4e8,
    ..plain(
        "naive",
        "Multiplies two matrices: one thread per element of C",
        Method::Launch(|job| one_each(job, (&ptx::TEACHING, "naive"))),
    )
};

pub static ATOMIC: Kernel = Kernel {
    flags: &[Flag::Grid, Flag::Block, Flag::Ptx],
    example: |overrides| in_one_block([3, 3, 3], overrides),
    simulated_rate: 1.5e7,
    simulated_least: &[4, 3, 4],
    ..plain(
        "atomic",
        "Multiplies two matrices: one thread per product, added atomically into C",
        Method::Launch(atomic),
    )
};

pub static TILED: Kernel = Kernel {
    flags: &[Flag::Tile, Flag::Ptx],
    benchmarks: &[ONE_WARP, ONE_WARP.against_twin()],
    simulated_rate: 4e7,
    simulated_least: &[7, 6, 7],
    ..plain(
        "tiled",
        "Multiplies two matrices: K threads build a KxK tile of C from outer products",
        Method::Launch(tiled),
    )
};

pub static SAFE_NAIVE: Kernel = Kernel {
    flags: &[Flag::Grid, Flag::Block, Flag::Ptx],
    example: |overrides| in_one_block([3, 3, 1], overrides),
    benchmarks: &[CUBE_4096, CUBE_4096.against_twin()],
    simulated_rate: 4e8,
    ..plain(
        "safe-naive",
        "Multiplies two matrices: `naive` in safe Rust",
        Method::Launch(|job| one_each(job, (&ptx::SAFE, "safe_naive"))),
    )
};

pub static SAFE_TILED: Kernel = Kernel {
    flags: &[Flag::Ptx],
    benchmarks: &[CUBE_4096, CUBE_4096.against_twin()],
    simulated_rate: 4e8,
    simulated_least: &[10, 6, 10],
    ..plain(
        "safe-tiled",
        "Multiplies two matrices: `tiled` in safe Rust, with its sums in registers",
        Method::Launch(safe_tiled),
    )
};

/// What a user's kernel is launched as when it stands in for `matmul`. It is in no list.
pub static OWN: Kernel = Kernel {
    flags: &[Flag::Grid, Flag::Block, Flag::Ptx],
    benchmarks: &[Benchmark::at(&[1024; 3]), CUBE_2048, CUBE_4096],
    simulated_rate: 4e8,
    ..plain("matmul", "", Method::Launch(|job| one_each(job, (&ptx::TEACHING, "matmul"))))
};

const fn plain(name: &'static str, summary: &'static str, method: Method) -> Kernel {
    Kernel {
        is_tuned: false,
        any_tile: Some(&OWN),
        shapes: SHAPES,
        simulated_least: &[3, 12, 3],
        ..kernel(name, summary, method)
    }
}

fn in_one_block(block: [u32; 3], overrides: Overrides) -> Result<(Problem, Overrides)> {
    Ok((counting(3)?, Overrides { block: overrides.block.or(Some(block)), ..overrides }))
}

const CUBE_2048: Benchmark = Benchmark::at(&[2048; 3]);
/// `tiled` is fastest when a block is exactly one warp.
const ONE_WARP: Benchmark =
    Benchmark { overrides: Overrides { tile: Some([32; 2]), ..CUBE_4096.overrides }, ..CUBE_4096 };

#[rustfmt::skip]
const SHAPES: Shapes = Shapes {
    everywhere: &[
        &[0, 2, 3], &[2, 0, 3],
        // Every shape up to 2 × 2 × 2, and each side alone at 3, so that the smallest failure is found.
        &[1, 1, 1], &[1, 1, 2], &[1, 2, 1], &[2, 1, 1], &[1, 2, 2], &[2, 1, 2], &[2, 2, 1],
        &[2, 2, 2], &[1, 1, 3], &[1, 3, 1], &[3, 1, 1],
        &[1, 3, 2], &[2, 3, 1], &[3, 1, 2], &[2, 1, 3], &[3, 3, 3], &[4, 4, 4], &[3, 5, 4],
        &[4, 8, 5], &[7, 2, 5], &[17, 1, 1], &[1, 17, 1], &[1, 1, 17], &[2, 3, 40], &[40, 3, 2],
        &[16, 16, 16], &[17, 33, 15], &[2, 300, 3], &[65, 5, 67],
    ],
    on_gpu: &[&[257, 129, 515], &[2, 100_000, 2], &[1, 300_001, 1], &[2_000_000, 1, 1]],
    extra: &[],
    extra_on_gpu: &[],
};

type Entry = (&'static ptx::BuiltIn, &'static str);

/// A thread for each element of C.
fn one_each(job: &Job, entry: Entry) -> Result<Work> {
    let block = job.overrides.block.unwrap_or([16, 16, 1]);
    cover_c(job, entry, block, [block[1], block[0]])
}

fn tiled(job: &Job) -> Result<Work> {
    let default = if is_small(job) { 2 } else { 16 };
    let Overrides { tile, block, .. } = job.overrides;
    let k = tile.map(|[_, cols]| cols).or(block.map(|block| block[0])).unwrap_or(default);
    if tile.is_none() && k as usize > MAX_TILE {
        return Err(Error::Invalid(format!(
            "a tile of {k} is too large: the limit is {MAX_TILE}; say with --tile what a block covers"
        )));
    }
    cover_c(job, (&ptx::TEACHING, "tiled"), block.unwrap_or([k, 1, 1]), [k, k])
}

fn safe_tiled(job: &Job) -> Result<Work> {
    let (entry, k) = match is_small(job) {
        true => ("safe_tiled_small", SMALL_SAFE_TILE as u32),
        false => ("safe_tiled", LARGE_SAFE_TILE as u32),
    };
    cover_c(job, (&ptx::SAFE, entry), job.overrides.block.unwrap_or([k, 1, 1]), [k, k])
}

/// A small product gets small tiles, so that there is more than one to look at.
fn is_small(job: &Job) -> bool {
    let [rows, _, cols] = job.sides();
    rows.max(cols) <= 8
}

/// Gives each `[height, width]` piece of C to one block, unless the user says what a block covers.
fn cover_c(job: &Job, (module, entry): Entry, block: [u32; 3], piece: [u32; 2]) -> Result<Work> {
    let ([rows, _, cols], [height, width]) = (job.sides(), job.overrides.tile.unwrap_or(piece));
    let (c, mut launches) = (job.output("c", &[rows, cols])?, Vec::new());
    for slab in job.slabs(rows, height) {
        let grid =
            job.overrides.grid.unwrap_or([blocks(cols, width), blocks(slab.len(), height), 1]);
        let args = arguments(job, &c, slab, 0);
        launches.push(launch(module, entry, grid, block, args));
    }
    Ok(Work::new(launches, [c]))
}

fn atomic(job: &Job) -> Result<Work> {
    let [rows, inner, cols] = job.sides();
    let c = job.stream.allocate("c", job.element, &[rows, cols], Start::Zeros)?;
    let mut launches = Vec::new();
    let [x, y, z] = job.overrides.block.unwrap_or([8, 8, 4]);
    let one_grid_is_enough = job.overrides.grid.is_some() || blocks(inner, z) <= MAX_GRID[2];
    let [height, width] = job.overrides.tile.unwrap_or([y, x]);
    for slab in job.slabs(rows, height) {
        let mut r = 0;
        while r < inner {
            // The kernel's guard knows only the whole inner size, so a slab of it has to be
            // covered exactly: whole blocks first, then a thinner one for what is left.
            let z = if one_grid_is_enough { z } else { (inner - r).min(z as usize) as u32 };
            let layers = match one_grid_is_enough {
                true => blocks(inner, z),
                false => ((inner - r) / z as usize).min(MAX_GRID[2] as usize) as u32,
            };
            let grid = job.overrides.grid.unwrap_or([
                blocks(cols, width),
                blocks(slab.len(), height),
                layers,
            ]);
            let args = arguments(job, &c, slab.clone(), r);
            launches.push(launch(&ptx::TEACHING, "atomic", grid, [x, y, z], args));
            r += layers as usize * z as usize;
        }
    }
    Ok(Work::new(launches, [c]))
}

/// `(a, b, c, rows, inner, cols)`, moved on to a slab of rows and to step `r` of the sum.
fn arguments(job: &Job, c: &AnyBuffer, rows: Range<usize>, r: usize) -> Vec<Arg> {
    let [_, inner, cols] = job.sides();
    // The safe kernels hold A's length to its shape, so it ends where the slab does.
    let a = [
        Arg::Pointer(job.inputs[0].clone(), rows.start * inner + r),
        Arg::size(rows.len() * inner - r),
    ];
    let b = Arg::slice(&job.inputs[1], r * cols);
    let mut args = [a, b].concat();
    args.push(Arg::Pointer(c.clone(), rows.start * cols));
    args.extend([rows.len(), inner, cols].map(Arg::size));
    args
}
