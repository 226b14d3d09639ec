//! Attention's entries in the catalogue.

use warplab_ops::attention::Family;

use super::sets::USUAL;
use super::{Attention, flat_shape, shapes_of_inputs};
use crate::array::Array;
use crate::error::Result;
use crate::ops::kernel::{Against, Benchmark, Flag, Job, Kernel, Method, Overrides, Shapes};
use crate::ops::operation::{Operation, Problem};
use crate::scalar::Element;
use crate::work::Work;

pub const KERNELS: &[&Kernel] = &[&SCORES, &ONLINE, &WGMMA, &PIPELINED, &SPLIT, &DECODE, &FASTEST];

/// An entry that launches this family.
macro_rules! of_family {
    ($family:expr, $name:literal, $summary:literal) => {
        Kernel {
            name: $name,
            summary: $summary,
            types: $family.types(),
            needs: $family.needs(),
            method: Method::Launch(|job| launch($family, job)),
            ..CHOOSER
        }
    };
}

/// Where the course's kernels are timed against each other.
const OF_THE_GUIDE: Benchmark =
    Benchmark { element: Some(Element::Bf16), ..Benchmark::at(&[8, 12, 12, 1024, 1024, 64]) };

static SCORES: Kernel = Kernel {
    benchmarks: &[OF_THE_GUIDE],
    simulated_rate: 1e8,
    simulated_least: &[1, 1, 1, 32, 32],
    ..of_family!(
        Family::Scores,
        "attention-scores",
        "Attention as its formula reads: stores every score, takes their softmax, and mixes the values"
    )
};

pub(super) static ONLINE: Kernel = Kernel {
    benchmarks: &[OF_THE_GUIDE],
    flags: &[Flag::Block, Flag::Grid, Flag::Ptx],
    simulated_rate: 2e7,
    simulated_least: &[1, 1, 1, 1, 128],
    ..of_family!(
        Family::Online,
        "attention-online",
        "Attention with an online softmax: a warp takes a query past every key, and stores no score"
    )
};

static WGMMA: Kernel = Kernel {
    benchmarks: &[
        OF_THE_GUIDE,
        against_flash(0, false),
        against_flash(0, true),
        against_flash(1, false),
        against_flash(1, true),
        against_flash(2, false),
        against_flash(2, true),
    ],
    tensor_cores: true,
    ..of_family!(
        Family::Wgmma,
        "attention-wgmma",
        "Attention in bf16 or f16 on Hopper's tensor cores: the online softmax, a tile at a time"
    )
};

const fn against_flash(usual: usize, is_causal: bool) -> Benchmark {
    Benchmark { against: Against::Flash, is_causal, ..Benchmark::at(&USUAL[usual]) }
}

static PIPELINED: Kernel = Kernel {
    is_tuned: true,
    tensor_cores: true,
    // Enough blocks for the largest tiles.
    shapes: Shapes {
        extra_on_gpu: &[&[3, 20, 10, 500, 700, 64], &[3, 20, 20, 401, 270, 120]],
        ..SHAPES
    },
    ..of_family!(
        Family::Pipelined,
        "attention-pipelined",
        "Attention in bf16 or f16 on tensor cores: `attention-wgmma`, tuned for any shape"
    )
};

pub(super) static SPLIT: Kernel = Kernel {
    is_tuned: true,
    tensor_cores: true,
    simulated_rate: 6e7,
    simulated_least: &[1, 1, 128, 64, 64],
    ..of_family!(
        Family::Split,
        "attention-split",
        "Attention in f32 on tensor cores, with each value split into two f16 parts"
    )
};

static DECODE: Kernel = Kernel {
    is_tuned: true,
    simulated_rate: 2e7,
    simulated_least: &[1, 1, 1, 8, 128],
    ..of_family!(
        Family::Decode,
        "attention-decode",
        "Attention for a few queries: a block takes one query past a slice of the keys"
    )
};

static FASTEST: Kernel = CHOOSER;

const CHOOSER: Kernel = Kernel {
    name: "attention",
    summary: "softmax(Q Kᵀ / √d) V, with the fastest kernel for this device, type and shape",
    operation: &Attention,
    types: &[Element::F32, Element::Bf16, Element::F16],
    is_tuned: false,
    tensor_cores: false,
    needs: Family::Online.needs(),
    flags: &[],
    any_tile: None,
    example,
    shapes: SHAPES,
    benchmarks: &[],
    simulated_rate: 1.5e8,
    simulated_least: &[1, 1, 64, 128, 64],
    method: Method::Choose(|device, element, shape| {
        match Family::fastest(device, element, flat_shape(shape, false)) {
            Family::Scores => &SCORES,
            Family::Online => &ONLINE,
            Family::Wgmma => &WGMMA,
            Family::Pipelined => &PIPELINED,
            Family::Split => &SPLIT,
            Family::Decode => &DECODE,
        }
    }),
};

/// Around a warp's 16 queries, the tiles of 64 and 128, and the rows that TMA can read.
#[rustfmt::skip]
const SHAPES: Shapes = Shapes {
    everywhere: &[
        &[1, 1, 1, 0, 2, 2], &[1, 1, 1, 2, 0, 2], &[1, 1, 1, 1, 1, 1], &[1, 1, 1, 2, 2, 2],
        &[1, 1, 1, 3, 2, 3], &[2, 1, 1, 2, 3, 8], &[2, 4, 2, 1, 9, 5], &[1, 3, 1, 5, 7, 16],
        &[1, 1, 1, 17, 33, 65], &[1, 1, 1, 65, 64, 64], &[1, 1, 1, 3, 129, 128],
        &[1, 2, 2, 1, 1031, 72], &[1, 1, 1, 200, 9, 7], &[1, 1, 1, 129, 131, 32],
    ],
    on_gpu: &[
        &[2, 3, 3, 257, 257, 128], &[1, 2, 1, 1000, 1300, 80], &[1, 1, 1, 700, 300, 127],
        &[3, 8, 2, 1, 20_001, 128], &[1, 1, 1, 70, 9000, 64], &[9000, 8, 4, 2, 3, 8],
    ],
    extra: &[],
    extra_on_gpu: &[],
};

fn launch(family: Family, job: &Job) -> Result<Work> {
    let out = job.output("out", &shapes_of_inputs(job.shape)[0])?;
    let [q, k, v] = job.inputs else { unreachable!("attention has three inputs") };
    let shape = flat_shape(job.shape, job.is_causal);
    let mut launches = family.launches(job.stream, shape, None, [q, k, v, &out])?;
    for launch in &mut launches {
        launch.grid = job.overrides.grid.unwrap_or(launch.grid);
        launch.block = job.overrides.block.unwrap_or(launch.block);
    }
    Ok(Work::new(launches, [out]))
}

/// The first query fits the first key, the second the second, and the third all alike.
fn example(overrides: Overrides) -> Result<(Problem, Overrides)> {
    let matrix = |rows: [[f32; 2]; 3]| Array::from_values(&[3, 2], rows.concat());
    let q = matrix([[8.0, 0.0], [0.0, 8.0], [0.0, 0.0]])?;
    let k = matrix([[4.0, 0.0], [0.0, 4.0], [-4.0, -4.0]])?;
    let v = matrix([[1.0, 10.0], [2.0, 20.0], [6.0, 60.0]])?;
    Ok((Attention.pose(vec![q, k, v])?, overrides))
}
