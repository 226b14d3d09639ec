//! The catalogue's entries for the rungs and the tuned GEMM kernels. `warplab_ops::matmul` chooses and makes their launches.

mod shared_tiles;
#[cfg(test)]
mod tests;

use warplab_ops::matmul::{Candidate, FALLBACK_ENTRY, Family, Gemm, Launches, Rung, choose};
use warplab_ops::tilings::splitting::MAX_PARTS;
use warplab_runtime::Stream;
use warplab_runtime::raw::{AnyBuffer, DeviceInfo, Start};

use super::operation::{CUBE_4096, CUBE_8192, LARGE_TILE_SHAPES, kernel};
use crate::error::Result;
use crate::ops::kernel::{Job, Kernel, Method, Shapes};
use crate::scalar::Element;
use crate::work::{Fallback, Work};
use shared_tiles::shared_tiles;

/// The entry for a family of kernels.
macro_rules! of_family {
    ($family:expr, $name:literal, $summary:literal $(,)?) => {
        Kernel {
            types: $family.types(),
            needs: $family.needs(),
            ..kernel($name, $summary, Method::Launch(|job| quickest_of($family, job)))
        }
    };
}

pub static SHARED_TILES: Kernel = Kernel {
    simulated_least: &[20, 96, 20],
    ..of_family!(
        Family::Safe(Rung::SharedTiles),
        "shared-tiles",
        "Multiplies two matrices: tiles of both A and B in shared memory",
    )
};

pub static REGISTERS: Kernel = Kernel {
    benchmarks: &[CUBE_4096, CUBE_4096.against_twin()],
    ..of_family!(
        Family::Safe(Rung::Registers),
        "registers",
        "Multiplies two matrices: each thread holds 8x8 outer products in registers",
    )
};

pub static DOUBLE_BUFFERED: Kernel = of_family!(
    Family::Safe(Rung::DoubleBuffered),
    "double-buffered",
    "Multiplies two matrices: the next tiles are copied while these are multiplied",
);

pub static VECTOR_LOADS: Kernel = of_family!(
    Family::Safe(Rung::VectorLoads),
    "vector-loads",
    "Multiplies two matrices: each load from shared memory brings four values",
);

pub static WARP_TILES: Kernel = of_family!(
    Family::Safe(Rung::WarpTiles),
    "warp-tiles",
    "Multiplies two matrices: each warp takes a compact tile of the result",
);

pub static SAFE_MMA: Kernel = Kernel {
    tensor_cores: true,
    simulated_rate: MMA.simulated_rate,
    simulated_least: &[100, 50, 100],
    ..of_family!(
        Family::Safe(Rung::SafeMma),
        "safe-mma",
        "Multiplies bf16 or f16 matrices on tensor cores, a warp at a time, in safe Rust",
    )
};

pub static SAFE_WGMMA: Kernel = Kernel {
    tensor_cores: true,
    simulated_rate: WGMMA.simulated_rate,
    simulated_least: &[100, 50, 200],
    ..of_family!(
        Family::Safe(Rung::SafeWgmma),
        "safe-wgmma",
        "Multiplies bf16 or f16 matrices on Hopper's tensor cores, fed by TMA, in safe Rust",
    )
};

pub static PIPELINED: Kernel = Kernel {
    shapes: Shapes { extra_on_gpu: &[&[1412, 1031, 1412], &[13, 3001, 2052]], ..LARGE_TILE_SHAPES },
    benchmarks: &[CUBE_4096, CUBE_8192],
    ..of_family!(
        Family::Pipelined,
        "pipelined",
        "Multiplies two matrices in plain f32: every load is made well ahead of its use",
    )
};

pub static MMA: Kernel = Kernel {
    tensor_cores: true,
    simulated_rate: 7e8,
    simulated_least: &[64, 40, 64],
    ..of_family!(
        Family::Mma,
        "mma",
        "Multiplies bf16 or f16 matrices on tensor cores: `safe-mma`, tuned for any shape",
    )
};

pub static WGMMA: Kernel = Kernel {
    tensor_cores: true,
    benchmarks: &[CUBE_4096, CUBE_8192],
    simulated_rate: 5e8,
    simulated_least: &[60, 40, 60],
    ..of_family!(
        Family::Wgmma,
        "wgmma",
        "Multiplies bf16 or f16 matrices on Hopper's tensor cores: `safe-wgmma`, tuned for any shape",
    )
};

pub static SPLIT: Kernel = Kernel {
    tensor_cores: true,
    benchmarks: &[CUBE_4096, CUBE_8192],
    simulated_rate: 2e8,
    simulated_least: &[75, 45, 75],
    ..of_family!(
        Family::Split,
        "split",
        "Multiplies f32 matrices on Hopper's tensor cores, each value split into 16-bit parts",
    )
};

pub static FUSED_SPLIT: Kernel = Kernel {
    tensor_cores: true,
    simulated_rate: 5e7,
    simulated_least: &[40, 22, 40],
    ..of_family!(
        Family::FusedSplit,
        "fused-split",
        "Multiplies f32 matrices on Hopper's tensor cores, splitting the values on the way",
    )
};

pub static THIN: Kernel = Kernel {
    benchmarks: &[],
    simulated_rate: 1e8,
    simulated_least: &[],
    ..of_family!(
        Family::Thin,
        "thin",
        "Multiplies a matrix and a vector, or small matrices: threads share out each sum",
    )
};

pub static SHALLOW: Kernel = Kernel {
    benchmarks: &[],
    simulated_rate: 1e8,
    simulated_least: &[32, 3, 32],
    ..of_family!(
        Family::Shallow,
        "shallow",
        "Multiplies two matrices with a very short inner size, where writing C takes the time",
    )
};

fn entry_of(family: Family) -> &'static Kernel {
    match family {
        Family::Safe(Rung::SharedTiles) => &SHARED_TILES,
        Family::Safe(Rung::Registers) => &REGISTERS,
        Family::Safe(Rung::DoubleBuffered) => &DOUBLE_BUFFERED,
        Family::Safe(Rung::VectorLoads) => &VECTOR_LOADS,
        Family::Safe(Rung::WarpTiles) => &WARP_TILES,
        Family::Safe(Rung::SafeMma) => &SAFE_MMA,
        Family::Safe(Rung::SafeWgmma) => &SAFE_WGMMA,
        Family::Pipelined => &PIPELINED,
        Family::Mma => &MMA,
        Family::Wgmma => &WGMMA,
        Family::Split => &SPLIT,
        Family::FusedSplit => &FUSED_SPLIT,
        Family::Thin => &THIN,
        Family::Shallow => &SHALLOW,
    }
}

pub fn fastest(device: &DeviceInfo, element: Element, shape: &[usize]) -> &'static Kernel {
    // No kernel has candidates for an empty GEMM, or for one that is too large.
    choose(Gemm::new(device, element, shape), None).map_or(&REGISTERS, |best| entry_of(best.family))
}

fn quickest_of(family: Family, job: &Job) -> Result<Work> {
    let candidate = choose(Gemm::new(job.stream.info(), job.element, job.shape), Some(family))?;
    work_of(&candidate, job.stream, job.inputs)
}

pub fn work_of(candidate: &Candidate, stream: &Stream, inputs: &[AnyBuffer]) -> Result<Work> {
    let Gemm { m, n, element, .. } = candidate.gemm;
    let c = stream.allocate("c", element, &[m, n], Start::Uninitialised)?;
    let Launches { all, out_of_range } =
        candidate.launches(stream, [&inputs[0], &inputs[1], &c])?;
    let reason = match candidate.parts {
        MAX_PARTS => {
            "it holds a value that is not finite, or very large values beside much smaller ones"
        }
        _ => "two f16 parts cannot hold it, and a third would take too much memory",
    };
    let fallback = out_of_range.map(|flags| Fallback { kernel: FUSED_SPLIT.name, reason, flags });
    let mut tiles = vec![(candidate.entry().1, shared_tiles(candidate))];
    tiles.extend(
        fallback.as_ref().map(|_| (FALLBACK_ENTRY.into(), shared_tiles(&candidate.fallback()))),
    );
    Ok(Work { launches: all, results: vec![c], fallback, tiles })
}
