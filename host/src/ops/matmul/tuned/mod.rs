//! The tuned GEMM kernels, and the choice among them that `matmul` makes.
//!
//! `candidates` lists every way to launch a kernel on a shape, and `schedule` says which tiles each
//! gives its blocks. `cost` predicts their times, and `launches` turns the quickest into a plan.

mod candidates;
pub mod cost;
mod launches;
mod schedule;
mod shared;
mod splitting;
#[cfg(test)]
mod tests;

use candidates::MAX_SIDE;
pub use candidates::{Candidate, Family, Gemm};

use super::operation::{CUBE_4096, CUBE_8192, LARGE_TILE_SHAPES, kernel};
use crate::error::{Error, Result};
use crate::ops::kernel::{Job, Kernel, Method, Needs, Planned, Shapes};
use crate::plan::{DeviceInfo, Plan};
use crate::scalar::Element::{self, Bf16, F16, F32};

pub static SHARED_TILES: Kernel = Kernel {
    simulated_least: &[20, 24, 20],
    ..kernel(
        "shared-tiles",
        "Multiplies two matrices: square tiles of A and B in shared memory",
        Method::Plan(|job, plan| quickest_of(Family::SharedTiles, job, plan)),
    )
};

pub static REGISTERS: Kernel = Kernel {
    types: &[F32, Bf16, F16],
    benchmarks: &[CUBE_4096, CUBE_4096.against_twin()],
    ..kernel(
        "registers",
        "Multiplies two matrices: each thread holds 8x8 outer products in registers",
        Method::Plan(|job, plan| quickest_of(Family::Registers, job, plan)),
    )
};

const DOUBLE_BUFFERING: Family =
    Family::TwoStages { entry: "double_buffered", transposes_a: false };
const VECTOR_LOADING: Family = Family::TwoStages { entry: "vector_loads", transposes_a: true };
const WARP_TILING: Family = Family::TwoStages { entry: "warp_tiles", transposes_a: true };

pub static DOUBLE_BUFFERED: Kernel = Kernel {
    needs: Needs::AtLeast(80),
    ..kernel(
        "double-buffered",
        "Multiplies two matrices: the next tiles are copied while these are multiplied",
        Method::Plan(|job, plan| quickest_of(DOUBLE_BUFFERING, job, plan)),
    )
};

pub static VECTOR_LOADS: Kernel = Kernel {
    needs: Needs::AtLeast(80),
    ..kernel(
        "vector-loads",
        "Multiplies two matrices: each load from shared memory brings four values",
        Method::Plan(|job, plan| quickest_of(VECTOR_LOADING, job, plan)),
    )
};

pub static WARP_TILES: Kernel = Kernel {
    needs: Needs::AtLeast(80),
    ..kernel(
        "warp-tiles",
        "Multiplies two matrices: each warp takes a compact tile of the result",
        Method::Plan(|job, plan| quickest_of(WARP_TILING, job, plan)),
    )
};

pub static PIPELINED: Kernel = Kernel {
    needs: Needs::AtLeast(80),
    shapes: Shapes { extra_on_gpu: &[&[1412, 1031, 1412], &[13, 3001, 2052]], ..LARGE_TILE_SHAPES },
    benchmarks: &[CUBE_4096, CUBE_8192],
    ..kernel(
        "pipelined",
        "Multiplies two matrices in plain f32: every load is made well ahead of its use",
        Method::Plan(|job, plan| quickest_of(Family::Pipelined, job, plan)),
    )
};

pub static MMA: Kernel = Kernel {
    types: &[Bf16, F16],
    tensor_cores: true,
    needs: Needs::AtLeast(80),
    simulated_rate: 9e7,
    simulated_least: &[64, 40, 64],
    ..kernel(
        "mma",
        "Multiplies bf16 or f16 matrices on tensor cores, a warp at a time",
        Method::Plan(|job, plan| quickest_of(Family::Mma, job, plan)),
    )
};

pub static WGMMA: Kernel = Kernel {
    types: &[Bf16, F16],
    tensor_cores: true,
    needs: Needs::Exactly(90),
    benchmarks: &[CUBE_4096, CUBE_8192],
    simulated_rate: 1.4e8,
    simulated_least: &[60, 40, 60],
    ..kernel(
        "wgmma",
        "Multiplies bf16 or f16 matrices on Hopper's tensor cores, fed by TMA",
        Method::Plan(|job, plan| quickest_of(Family::Wgmma, job, plan)),
    )
};

pub static SPLIT: Kernel = Kernel {
    tensor_cores: true,
    needs: Needs::Exactly(90),
    benchmarks: &[CUBE_4096, CUBE_8192],
    simulated_rate: 5e7,
    simulated_least: &[75, 45, 75],
    ..kernel(
        "split",
        "Multiplies f32 matrices on Hopper's tensor cores, each value split into 16-bit parts",
        Method::Plan(|job, plan| quickest_of(Family::Split, job, plan)),
    )
};

pub static FUSED_SPLIT: Kernel = Kernel {
    tensor_cores: true,
    needs: Needs::Exactly(90),
    simulated_rate: 2e7,
    simulated_least: &[40, 22, 40],
    ..kernel(
        "fused-split",
        "Multiplies f32 matrices on Hopper's tensor cores, splitting the values on the way",
        Method::Plan(|job, plan| quickest_of(Family::FusedSplit, job, plan)),
    )
};

pub static THIN: Kernel = Kernel {
    types: &[F32, Bf16, F16],
    benchmarks: &[],
    simulated_rate: 4e6,
    simulated_least: &[],
    ..kernel(
        "thin",
        "Multiplies a matrix and a vector, or small matrices: threads share out each sum",
        Method::Plan(|job, plan| quickest_of(Family::Thin, job, plan)),
    )
};

pub static SHALLOW: Kernel = Kernel {
    types: &[F32, Bf16, F16],
    needs: Needs::AtLeast(80),
    benchmarks: &[],
    simulated_least: &[32, 3, 32],
    ..kernel(
        "shallow",
        "Multiplies two matrices with a very short inner size, where writing C takes the time",
        Method::Plan(|job, plan| quickest_of(Family::Shallow, job, plan)),
    )
};

const FAMILIES: [(Family, &Kernel); 8] = [
    (Family::Registers, &REGISTERS),
    (Family::Pipelined, &PIPELINED),
    (Family::Mma, &MMA),
    (Family::Wgmma, &WGMMA),
    (Family::Split, &SPLIT),
    (Family::FusedSplit, &FUSED_SPLIT),
    (Family::Thin, &THIN),
    (Family::Shallow, &SHALLOW),
];

pub fn fastest(device: &DeviceInfo, element: Element, shape: &[usize]) -> &'static Kernel {
    let best = quickest(candidates(device, Gemm::new(device, element, shape)));
    let of_best = FAMILIES.iter().find(|(family, _)| best.is_some_and(|it| it.family == *family));
    // No kernel has candidates for an empty GEMM, or for one that is too large.
    of_best.map_or(&REGISTERS, |(_, kernel)| kernel)
}

/// All that `matmul` chooses from.
pub fn candidates(device: &DeviceInfo, gemm: Gemm) -> Vec<Candidate> {
    let usable = FAMILIES
        .into_iter()
        .filter(|(_, kernel)| kernel.needs.met_by(device) && kernel.types.contains(&gemm.element));
    usable
        .flat_map(|(family, _)| family.candidates(gemm))
        .filter(Candidate::fits_memory_budget)
        .collect()
}

/// The first by the cost model, of those that keep to their memory if any does.
fn quickest(candidates: Vec<Candidate>) -> Option<Candidate> {
    let timed =
        candidates.into_iter().map(|it| (!it.fits_memory_budget(), cost::nanoseconds(&it), it));
    timed.min_by(|x, y| x.0.cmp(&y.0).then(x.1.total_cmp(&y.1))).map(|(.., candidate)| candidate)
}

fn quickest_of(family: Family, job: &Job, plan: &mut Plan) -> Result<Planned> {
    let candidate = quickest(family.candidates(Gemm::new(job.device, job.element, job.shape)));
    let too_large = || {
        Error::Invalid(format!(
            "this kernel cannot cover such a product; `matmul` takes sides of up to {MAX_SIDE}"
        ))
    };
    Ok(candidate.ok_or_else(too_large)?.add_to(plan, [job.inputs[0], job.inputs[1]]))
}
