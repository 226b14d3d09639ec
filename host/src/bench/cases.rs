//! What `bench` measures.

use super::pytorch::Backends;
use crate::ops::kernel::{Against, Benchmark, Kernel, Method, Overrides};
use crate::ops::random::{Pattern, Values};
use crate::scalar::Element;

pub struct Case {
    pub kernel: &'static Kernel,
    pub element: Element,
    pub shape: Vec<usize>,
    pub is_causal: bool,
    /// The set of shapes that it belongs to, if any.
    pub set: Option<&'static str>,
    pub values: Values,
    pub pattern: Option<Pattern>,
    pub overrides: Overrides,
    pub peer: Peer,
    /// The field of the JSON that gets its row.
    pub list: &'static str,
}

/// In this list the peer is cuBLAS in full precision, PyTorch at its fastest or a copy, and the launch is the usual one or
/// the user's.
pub const MAIN_LIST: &str = "rows";

#[derive(Clone, Copy, PartialEq)]
pub enum Peer {
    Cublas(Math),
    /// The driver's copy of as many bytes as the kernel moves.
    Copy,
    /// The same kernel, written in CUDA C and compiled by nvcc.
    CudaC,
    PyTorch(Backends),
}

/// How cuBLAS multiplies.
#[derive(Clone, Copy, PartialEq)]
pub enum Math {
    /// As our kernels do: the inputs as they are, and every sum in f32.
    F32,
    /// With f32 inputs cut to 11 bits, for the tensor cores.
    Tf32,
}

impl Peer {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cublas(Math::F32) => "cuBLAS",
            Self::Cublas(Math::Tf32) => "cuBLAS TF32",
            Self::Copy => "device copy",
            Self::CudaC => "CUDA C",
            Self::PyTorch(_) => "PyTorch",
        }
    }
}

impl Case {
    fn new(kernel: &'static Kernel, benchmark: &Benchmark, shape: &[usize]) -> Self {
        let Benchmark { element, is_causal, values, pattern, overrides, against, .. } = *benchmark;
        let peer = match (against, kernel.operation.as_product(shape)) {
            (Against::Twin, _) => Peer::CudaC,
            (Against::Tf32, Some(_)) => Peer::Cublas(Math::Tf32),
            (Against::Usual, Some(_)) => Peer::Cublas(Math::F32),
            (Against::Flash, _) => Peer::PyTorch(Backends::Flash),
            _ if kernel.operation.as_attention(shape).is_some() => Peer::PyTorch(Backends::All),
            (_, None) => Peer::Copy,
        };
        let list = match (peer, overrides.block) {
            (Peer::CudaC, _) => "cuda_c_rows",
            (Peer::Cublas(Math::Tf32), _) => "tf32_rows",
            (Peer::PyTorch(Backends::Flash), _) => "flash_rows",
            (_, Some(_)) => "block_rows",
            _ => MAIN_LIST,
        };
        let (element, shape) = (element.unwrap_or(kernel.types[0]), shape.to_vec());
        Self {
            kernel,
            element,
            shape,
            is_causal,
            set: None,
            values,
            pattern,
            overrides,
            peer,
            list,
        }
    }
}

/// The entry's own benchmarks. One that chooses a kernel also gets its operation's sets of shapes.
pub fn usual_cases(kernel: &'static Kernel, seed: u64) -> Vec<Case> {
    let own = kernel.benchmarks.iter().map(|each| Case::new(kernel, each, each.shape));
    let mut cases: Vec<Case> = own.collect();
    if let Method::Choose(_) = kernel.method {
        for set in kernel.operation.shape_sets(seed) {
            let typed = set.shapes.iter().flat_map(|shape| in_each_type(kernel, shape));
            cases.extend(typed.map(|case| Case {
                set: Some(set.name),
                is_causal: set.is_causal,
                ..case
            }));
        }
    }
    cases
}

/// In each of the entry's types, and once against each of its other peers.
pub fn cases_at(kernel: &'static Kernel, shape: &[usize]) -> Vec<Case> {
    let against = |peer| kernel.benchmarks.iter().find(|each| each.against == peer);
    let others = [Against::Twin, Against::Tf32, Against::Flash].into_iter().filter_map(against);
    in_each_type(kernel, shape).chain(others.map(|each| Case::new(kernel, each, shape))).collect()
}

fn in_each_type(kernel: &'static Kernel, shape: &[usize]) -> impl Iterator<Item = Case> {
    let usual = kernel.benchmarks.first().copied().unwrap_or(Benchmark::at(&[]));
    kernel.types.iter().map(move |&element| Case { element, ..Case::new(kernel, &usual, shape) })
}
