//! The launches of the rungs that multiply in plain f32.

use super::{Tiled, inputs, slices_for, tile_count};
use crate::error::Result;
use crate::ops::kernel::{Job, Kernel, Method, Needs, Planned, Shapes};
use crate::ops::matmul::operation::{CUBE_4096, CUBE_8192, LARGE_TILE_SHAPES, kernel};
use crate::plan::Plan;
use crate::ptx;
use crate::scalar::Element;
use crate::tilings::pipelined::{FLAT, LARGE, MEDIUM, SMALL, shared_bytes};
use crate::tilings::{self, Tiling};

pub static SHARED_TILES: Kernel = kernel(
    "shared-tiles",
    "Multiplies two matrices: square tiles of A and B in shared memory",
    Method::Plan(|job, plan| unsliced(job, plan, "shared_tiles".into(), tilings::SHARED_TILES)),
);

pub static REGISTERS: Kernel = Kernel {
    types: &[Element::F32, Element::Bf16],
    benchmarks: &[CUBE_4096, CUBE_4096.against_twin()],
    ..kernel(
        "registers",
        "Multiplies two matrices: each thread holds 8x8 outer products in registers",
        Method::Plan(|job, plan| {
            unsliced(job, plan, format!("registers_{}", job.element), tilings::REGISTERS)
        }),
    )
};

pub static PIPELINED: Kernel = Kernel {
    needs: Needs::AtLeast(80),
    shapes: Shapes { extra_on_gpu: &[&[1412, 1031, 1412], &[13, 3001, 2052]], ..LARGE_TILE_SHAPES },
    benchmarks: &[CUBE_4096, CUBE_8192],
    ..kernel(
        "pipelined",
        "Multiplies two matrices in plain f32: 16-byte loads, warp tiles and background copies",
        Method::Plan(pipelined),
    )
};

fn unsliced(job: &Job, plan: &mut Plan, entry: String, tiling: Tiling) -> Result<Planned> {
    let kernel = Tiled { ptx: &ptx::TURING, entry, tiling, shared_bytes: 0, slices: 1 };
    Ok(kernel.add_to(plan, job, inputs(job))?.into())
}

/// One of the entries of `pipelined`.
struct Variant {
    entry: &'static str,
    tiling: Tiling,
    /// Whether it needs each row of B and C to start on 16 bytes.
    aligned: bool,
    /// How many blocks keep a multiprocessor busy.
    blocks_at_once: usize,
    /// Roughly the share of cycles in which it then multiplies.
    efficiency: f64,
}

#[rustfmt::skip]
const VARIANTS: [Variant; 6] = [
    Variant { entry: "large", tiling: LARGE, aligned: true, blocks_at_once: 1, efficiency: 0.8 },
    Variant { entry: "medium", tiling: MEDIUM, aligned: true, blocks_at_once: 1, efficiency: 0.72 },
    Variant { entry: "small", tiling: SMALL, aligned: true, blocks_at_once: 2, efficiency: 0.5 },
    Variant { entry: "flat", tiling: FLAT, aligned: true, blocks_at_once: 2, efficiency: 0.45 },
    Variant { entry: "medium_unaligned", tiling: MEDIUM, aligned: false, blocks_at_once: 1, efficiency: 0.72 },
    Variant { entry: "small_unaligned", tiling: SMALL, aligned: false, blocks_at_once: 2, efficiency: 0.4 },
];

impl Variant {
    /// A rough count of cycles, good only for comparing variants.
    fn cycles(
        &self,
        slices: usize,
        [rows, inner, cols]: [usize; 3],
        multiprocessors: usize,
    ) -> f64 {
        const MULTIPLY_ADDS_PER_CYCLE: f64 = 128.0;
        const LAUNCH_CYCLES: f64 = 4000.0;
        const PARTIAL_SUMS_PER_CYCLE: f64 = 300.0;
        let tiling = self.tiling;
        let turns = (tile_count(tiling, rows, cols) * slices).div_ceil(multiprocessors);
        let depth = inner.div_ceil(slices).next_multiple_of(tiling.depth);
        let multiplying = turns as f64 * (tiling.rows * tiling.cols * depth) as f64
            / (MULTIPLY_ADDS_PER_CYCLE * self.efficiency);
        let summing = LAUNCH_CYCLES + (slices * rows * cols) as f64 / PARTIAL_SUMS_PER_CYCLE;
        multiplying + if slices > 1 { summing } else { 0.0 }
    }
}

/// Large tiles do the most with what they load, but a small C has too few of them to go round.
fn pipelined(job: &Job, plan: &mut Plan) -> Result<Planned> {
    let (shape, multiprocessors) = (job.sides(), job.device.multiprocessors as usize);
    let (variant, slices, _) = (VARIANTS.iter())
        .filter(|variant| !variant.aligned || shape[2] % 4 == 0)
        .flat_map(|variant| {
            let filling =
                slices_for(multiprocessors * variant.blocks_at_once, variant.tiling, shape);
            [1, filling]
                .map(|slices| (variant, slices, variant.cycles(slices, shape, multiprocessors)))
        })
        .min_by(|x, y| x.2.total_cmp(&y.2))
        .expect("the unaligned variants take any shape");
    let (entry, tiling) = (format!("pipelined_{}", variant.entry), variant.tiling);
    let kernel =
        Tiled { ptx: &ptx::AMPERE, entry, tiling, shared_bytes: shared_bytes(tiling), slices };
    Ok(kernel.add_to(plan, job, inputs(job))?.into())
}
