//! What `bench` measures.

use crate::ops::kernel::{Benchmark, Kernel, Overrides};
use crate::ops::random::Values;
use crate::scalar::Element;

pub struct Case {
    pub kernel: &'static Kernel,
    pub element: Element,
    pub shape: Vec<usize>,
    pub values: Values,
    pub overrides: Overrides,
    pub peer: Peer,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Peer {
    /// On a product of these rows, inner size and columns.
    Cublas([usize; 3]),
    /// The driver's copy of as many bytes as the kernel moves.
    Copy,
    /// The same kernel, written in CUDA C and compiled by nvcc.
    CudaC,
}

impl Peer {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cublas(_) => "cuBLAS",
            Self::Copy => "device copy",
            Self::CudaC => "CUDA C",
        }
    }
}

/// The entry's own benchmarks or, given a shape, that one in each of its types.
pub fn cases_for(kernel: &'static Kernel, shape: Option<&[usize]>) -> Vec<Case> {
    let case = |benchmark: &Benchmark| {
        let shape = shape.unwrap_or(benchmark.shape).to_vec();
        let peer = match kernel.operation.as_product(&shape) {
            _ if benchmark.against_twin => Peer::CudaC,
            Some(sides) => Peer::Cublas(sides),
            None => Peer::Copy,
        };
        let Benchmark { element, values, overrides, .. } = *benchmark;
        Case { kernel, element: element.unwrap_or(kernel.types[0]), shape, values, overrides, peer }
    };
    if shape.is_none() {
        return kernel.benchmarks.iter().map(case).collect();
    }
    let usual = kernel.benchmarks.first().copied().unwrap_or(Benchmark::at(&[]));
    let typed = kernel.types.iter().map(|&element| Case { element, ..case(&usual) });
    typed.chain(kernel.benchmarks.iter().filter(|each| each.against_twin).map(case)).collect()
}
