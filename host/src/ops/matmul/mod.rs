//! C = A × B, where A is rows × inner and B is inner × cols, all row-major.

mod bound;
mod reference;
pub mod teaching;
pub mod tuned;

pub use reference::{check, relative_error};

use super::{Operation, Options, Problem};
use crate::array::{Array, shape_text};
use crate::catalogue::{Kernel, Method, Needs, Shapes};
use crate::error::{Error, Result};
use crate::launch::Element;

pub const DEFAULTS: Kernel = Kernel {
    name: "matmul",
    summary: "Multiplies two matrices with the fastest kernel for this device, type and shape",
    operation: Operation::Matmul,
    types: &[Element::F32],
    tensor_cores: false,
    needs: Needs::AtLeast(75),
    flags: &[],
    example: || Ok((counting(4)?, Options::default())),
    shapes: LARGE_TILE_SHAPES,
    simulated_rate: 1.4e7,
    method: Method::Choose(tuned::fastest),
};

pub static FASTEST: Kernel = Kernel { types: &[Element::F32, Element::Bf16], ..DEFAULTS };

/// For kernels whose tiles go up to 256 × 256 × 64. Each side crosses a tile's edge in turn, once
/// with every row on a 16-byte boundary and once without.
#[rustfmt::skip]
pub const LARGE_TILE_SHAPES: Shapes = Shapes {
    everywhere: &[
        &[2, 0, 3], &[1, 1, 1], &[2, 3, 1], &[3, 5, 4], &[3, 4, 5], &[4, 4, 4], &[8, 8, 8],
        &[17, 33, 9], &[5, 331, 7], &[8, 392, 16], &[259, 3, 5], &[520, 8, 8], &[3, 5, 261],
        &[8, 8, 520], &[12, 68, 132], &[131, 67, 133], &[264, 72, 264],
    ],
    on_gpu: &[
        &[256, 256, 256], &[1000, 1000, 1000], &[1023, 1025, 1021], &[2, 100_000, 2],
        &[128, 65_536, 128], &[130, 20_001, 70], &[16, 4096, 4096], &[4096, 512, 4096],
        &[4095, 259, 4093], &[3336, 200, 5000], &[2_000_000, 1, 1], &[1, 1, 2_000_000],
    ],
    extra: &[],
    extra_on_gpu: &[],
};

/// A = B = 1, 2, 3 and so on, as a square.
fn counting(side: usize) -> Result<Problem> {
    let a = Array::from_values(&[side, side], (1..).map(|value| value as f32))?;
    problem(a.clone(), a)
}

/// Takes two matrices of one type. As in numpy, a 1-D A is a row and a 1-D B is a column.
pub fn problem(mut a: Array, mut b: Array) -> Result<Problem> {
    a.shape.splice(..0, vec![1; 2 - a.shape.len()]);
    b.shape.resize(2, 1);
    if a.shape[1] != b.shape[0] {
        return Err(Error::Invalid(format!(
            "cannot multiply {} by {}: A has {} columns and B has {} rows",
            shape_text(&a.shape),
            shape_text(&b.shape),
            a.shape[1],
            b.shape[0]
        )));
    }
    let (element, shape) = (a.element, vec![a.shape[0], a.shape[1], b.shape[1]]);
    Ok(Problem { operation: Operation::Matmul, element, shape, inputs: vec![a, b] })
}
