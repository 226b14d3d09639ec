//! What `bench` measures.

use crate::catalogue::Kernel;
use crate::launch::Element;
use crate::ops::random::Values;
use crate::ops::{Operation, Options};

pub struct Case {
    pub kernel: &'static Kernel,
    pub element: Element,
    pub shape: Vec<usize>,
    pub values: Values,
    pub options: Options,
    pub peer: Peer,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Peer {
    Cublas,
    /// The driver's copy of as many bytes as the kernel moves.
    Copy,
    /// The same kernel, written in CUDA C and compiled by nvcc.
    CudaC,
}

impl Peer {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cublas => "cuBLAS",
            Self::Copy => "device copy",
            Self::CudaC => "CUDA C",
        }
    }
}

const CUBE_4096: &[usize] = &[4096; 3];
const LARGE_CUBES: &[&[usize]] = &[CUBE_4096, &[8192; 3]];

#[rustfmt::skip]
const MANY_SHAPES: &[&[usize]] = &[
    &[256; 3], &[512; 3], &[1000; 3], &[1024; 3], &[2048; 3], &[4096; 3], &[8192; 3],
    &[4095, 4097, 4093], &[8192, 512, 8192], &[8192, 768, 3072], &[128, 65_536, 128],
    &[16, 4096, 4096],
];

/// The kernel's usual cases or, given a shape, that one in each of its types.
pub fn cases_for(kernel: &'static Kernel, shape: Option<&[usize]>) -> Vec<Case> {
    let peer = if kernel.operation == Operation::Matmul { Peer::Cublas } else { Peer::Copy };
    // `tiled` is fastest when a block is exactly one warp.
    let options = Options { tile: (kernel.name == "tiled").then_some(32), ..Options::default() };
    let case = |shape: &[usize]| {
        let (element, shape) = (kernel.types[0], shape.to_vec());
        Case { kernel, element, shape, values: Values::Normal, options, peer }
    };
    let mut cases: Vec<Case> = match shape {
        Some(shape) => {
            kernel.types.iter().map(|&element| Case { element, ..case(shape) }).collect()
        }
        None => usual_shapes(kernel).iter().map(|shape| case(shape)).collect(),
    };
    match (kernel.name, shape) {
        ("naive" | "tiled" | "registers", _) => {
            cases.push(Case { peer: Peer::CudaC, ..case(shape.unwrap_or(CUBE_4096)) });
        }
        ("matmul", None) => {
            for shape in LARGE_CUBES {
                cases.push(Case { values: Values::Uniform, ..case(shape) });
                cases.push(Case { element: Element::Bf16, ..case(shape) });
            }
        }
        _ => {}
    }
    if shape.is_none() {
        let (shape, blocks) = blocks_to_compare(kernel);
        cases.extend(blocks.iter().map(|&[x, y]| Case {
            options: Options { block: Some([x, y, 1]), ..options },
            ..case(shape)
        }));
    }
    cases
}

/// A shape, and blocks that show what the choice of block costs on it.
fn blocks_to_compare(kernel: &Kernel) -> (&'static [usize], &'static [[u32; 2]]) {
    match kernel.name {
        "add-per-thread" => (&[1 << 28], &[[32, 1], [64, 1], [128, 1], [256, 1], [1024, 1]]),
        "naive" => (&[2048; 3], &[[1, 32], [4, 4], [8, 8], [16, 16], [32, 8], [32, 32]]),
        _ => (&[], &[]),
    }
}

fn usual_shapes(kernel: &Kernel) -> &'static [&'static [usize]] {
    match (kernel.operation, kernel.name) {
        (Operation::Matmul, "matmul") => MANY_SHAPES,
        (Operation::Matmul, "pipelined" | "wgmma" | "split") => LARGE_CUBES,
        (Operation::Matmul, _) => &[CUBE_4096],
        (Operation::VectorAdd, "add-serial" | "add-block-stride" | "add-grid-stride") => {
            &[&[1 << 20]]
        }
        (Operation::VectorAdd, _) => &[&[1 << 28]],
        (Operation::Image, _) => &[&[8192, 8192]],
        // It reads nothing, so there is nothing to hold it against.
        (Operation::Index, _) => &[],
    }
}
