//! C = A × B, where A is rows × inner and B is inner × cols, all row-major.

mod bound;
mod operation;
mod reference;
mod sets;
mod teaching;
pub mod tuned;

use operation::{CUBE_4096, CUBE_8192, kernel};

use super::kernel::{Against, Benchmark, Flag, Kernel, Method};
use super::random::{Pattern, Values};
use crate::scalar::Element;

pub const KERNELS: &[&Kernel] = &[
    &teaching::NAIVE,
    &teaching::ATOMIC,
    &teaching::TILED,
    &teaching::SAFE_NAIVE,
    &teaching::SAFE_TILED,
    &tuned::SHARED_TILES,
    &tuned::REGISTERS,
    &tuned::DOUBLE_BUFFERED,
    &tuned::VECTOR_LOADS,
    &tuned::WARP_TILES,
    &tuned::SAFE_MMA,
    &tuned::SAFE_WGMMA,
    &tuned::PIPELINED,
    &tuned::MMA,
    &tuned::WGMMA,
    &tuned::SPLIT,
    &tuned::FUSED_SPLIT,
    &tuned::THIN,
    &tuned::SHALLOW,
    &FASTEST,
];

pub static FASTEST: Kernel = Kernel {
    types: &[Element::F32, Element::Bf16, Element::F16],
    benchmarks: &[
        Benchmark::at(&[256; 3]),
        Benchmark::at(&[512; 3]),
        Benchmark::at(&[1000; 3]),
        Benchmark::at(&[1024; 3]),
        Benchmark::at(&[2048; 3]),
        CUBE_4096,
        CUBE_8192,
        Benchmark::at(&[4095, 4097, 4093]),
        Benchmark::at(&[8192, 512, 8192]),
        Benchmark::at(&[8192, 768, 3072]),
        Benchmark::at(&[128, 65_536, 128]),
        Benchmark::at(&[16, 4096, 4096]),
        Benchmark { values: Values::Uniform, ..CUBE_4096 },
        Benchmark { values: Values::Uniform, ..CUBE_8192 },
        Benchmark { pattern: Some(Pattern::Softmax), ..CUBE_4096 },
        Benchmark { pattern: Some(Pattern::Cosines), ..CUBE_4096 },
        Benchmark { pattern: Some(Pattern::Gaussian), ..CUBE_4096 },
        Benchmark { pattern: Some(Pattern::OneNan), ..CUBE_4096 },
        Benchmark { element: Some(Element::Bf16), ..CUBE_4096 },
        Benchmark { element: Some(Element::Bf16), ..CUBE_8192 },
        Benchmark { element: Some(Element::F16), ..CUBE_4096 },
        Benchmark { element: Some(Element::F16), ..CUBE_8192 },
        Benchmark { against: Against::Tf32, ..CUBE_4096 },
        Benchmark { against: Against::Tf32, ..CUBE_8192 },
    ],
    flags: &[Flag::Ptx],
    any_tile: Some(&teaching::OWN),
    ..kernel(
        "matmul",
        "Multiplies two matrices with the fastest kernel for this device, type and shape",
        Method::Choose(tuned::fastest),
    )
};
