//! The launches of the three products that a learner meets first.

use std::ops::Range;

use super::{DEFAULTS, counting};
use crate::catalogue::{Flag, Kernel, Method, Shapes};
use crate::error::{Error, Result};
use crate::launch::{Arg, BufferId, Plan, Role};
use crate::ops::{Job, MAX_GRID_YZ, Options, Planned};
use crate::ops::{blocks, launch, pointer, slabs, slice, usize_arg};
use crate::ptx;
use crate::shapes::MAX_TILE;

pub static NAIVE: Kernel = Kernel {
    name: "naive",
    summary: "Multiplies two matrices: one thread per element of C",
    flags: &[Flag::Grid, Flag::Block, Flag::Ptx],
    example: || Ok((counting(3)?, Options { block: Some([3, 3, 1]), ..Options::default() })),
    shapes: SHAPES,
    simulated_rate: 2.8e7,
    method: Method::Plan(naive),
    ..DEFAULTS
};

pub static ATOMIC: Kernel = Kernel {
    name: "atomic",
    summary: "Multiplies two matrices: one thread per product, added atomically into C",
    flags: &[Flag::Grid, Flag::Block, Flag::Ptx],
    example: || Ok((counting(3)?, Options { block: Some([3, 3, 3]), ..Options::default() })),
    shapes: SHAPES,
    simulated_rate: 4.7e6,
    method: Method::Plan(atomic),
    ..DEFAULTS
};

pub static TILED: Kernel = Kernel {
    name: "tiled",
    summary: "Multiplies two matrices: K threads build a KxK tile of C from outer products",
    flags: &[Flag::Tile, Flag::Ptx],
    shapes: SHAPES,
    simulated_rate: 1.7e7,
    method: Method::Plan(tiled),
    ..DEFAULTS
};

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

fn naive(job: &Job, plan: &mut Plan) -> Result<Planned> {
    let block = job.options.block.unwrap_or([16, 16, 1]);
    cover_c(job, plan, "naive", block, [block[0], block[1]])
}

fn tiled(job: &Job, plan: &mut Plan) -> Result<Planned> {
    let [rows, _, cols] = job.sides();
    // A small product gets small tiles, so that there is more than one to look at.
    let default = if rows.max(cols) <= 8 { 2 } else { 16 };
    let k = job.options.tile.or(job.options.block.map(|block| block[0])).unwrap_or(default);
    if k as usize > MAX_TILE {
        return Err(Error::Invalid(format!("a tile of {k} is too large: the limit is {MAX_TILE}")));
    }
    cover_c(job, plan, "tiled", job.options.block.unwrap_or([k, 1, 1]), [k, k])
}

/// Gives each `[width, height]` piece of C to one block.
fn cover_c(
    job: &Job,
    plan: &mut Plan,
    entry: &'static str,
    block: [u32; 3],
    [width, height]: [u32; 2],
) -> Result<Planned> {
    let [rows, _, cols] = job.sides();
    let c = plan.add_buffer("c", job.element, &[rows, cols], Role::Output);
    for slab in slabs(job, rows, height) {
        let grid = job.options.grid.unwrap_or([blocks(cols, width), blocks(slab.len(), height), 1]);
        let args = arguments(job, plan, c, slab, 0);
        plan.launches.push(launch(ptx::TEACHING, entry, grid, block, args));
    }
    Ok(c.into())
}

fn atomic(job: &Job, plan: &mut Plan) -> Result<Planned> {
    let [rows, inner, cols] = job.sides();
    let c = plan.add_buffer("c", job.element, &[rows, cols], Role::Zeroed);
    let [x, y, z] = job.options.block.unwrap_or([8, 8, 4]);
    let one_grid_is_enough = job.options.grid.is_some() || blocks(inner, z) <= MAX_GRID_YZ;
    for slab in slabs(job, rows, y) {
        let mut r = 0;
        while r < inner {
            // The kernel's guard knows only the whole inner size, so a slab of it has to be
            // covered exactly: whole blocks first, then a thinner one for what is left.
            let z = if one_grid_is_enough { z } else { (inner - r).min(z as usize) as u32 };
            let layers = match one_grid_is_enough {
                true => blocks(inner, z),
                false => ((inner - r) / z as usize).min(MAX_GRID_YZ as usize) as u32,
            };
            let grid = job.options.grid.unwrap_or([blocks(cols, x), blocks(slab.len(), y), layers]);
            let args = arguments(job, plan, c, slab.clone(), r);
            plan.launches.push(launch(ptx::TEACHING, "atomic", grid, [x, y, z], args));
            r += layers as usize * z as usize;
        }
    }
    Ok(c.into())
}

/// `(a, b, c, rows, inner, cols)`, moved on to a slab of rows and to step `r` of the sum.
fn arguments(job: &Job, plan: &Plan, c: BufferId, rows: Range<usize>, r: usize) -> Vec<Arg> {
    let [_, inner, cols] = job.sides();
    let a = slice(plan, job.inputs[0], rows.start * inner + r);
    let b = slice(plan, job.inputs[1], r * cols);
    let mut args = [a, b].concat();
    args.push(pointer(c, rows.start * cols));
    args.extend([rows.len(), inner, cols].map(usize_arg));
    args
}
