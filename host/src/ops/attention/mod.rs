//! out = softmax(Q Kᵀ / √d) V, for each head of each sequence of a batch.
//!
//! A problem's shape is the batch, the heads of Q, those of K and V, the queries, the keys, and d.

mod kernels;
mod reference;
pub mod sets;
#[cfg(test)]
mod tests;

pub use kernels::KERNELS;
use warplab_ops::attention::Shape;
use warplab_runtime::raw::Launch;

use super::operation::{
    HardCases, Layout, Operation, Packaging, Problem, ShapeSet, Usage, Verdict,
};
use super::random::Values::{
    Balanced, Equal, Large, Negative, Normal, OneInfinity, OneNan, Peak, Scaled, Subnormal, Tiny,
    Zeros,
};
use crate::array::{Array, Rank};
use crate::error::{Error, Result};
use crate::scalar::Element;
use crate::units::shape_text;

struct Attention;

impl Operation for Attention {
    fn usage(&self) -> &'static Usage {
        &Usage {
            name: "attention",
            flags: &["q", "k", "v"],
            inputs: &["q", "k", "v"],
            rank: Rank::Any,
            results: &["out"],
            parameters: "(q: &[T], k: &[T], v: &[T], out: &mut [T], heads: usize, kv_heads: usize, \
                queries: usize, keys: usize, d: usize, diagonal: isize), with a block for 16 queries along y \
                and a head along z",
            size: ["BxHxLxD", "BATCHxHEADSxLENGTHxD, or BATCHxHEADSxKV_HEADSxQUERIESxKEYSxD"],
            examples: &[
                r#"--q "1 0; 0 1" --k "9 0; 0 9" --v "1 2; 3 4" --causal"#,
                "--size 1x2x100x64",
                "--size 1x4x2x1x300x64",
            ],
        }
    }

    fn shape(&self, sides: &[usize]) -> Option<Vec<usize>> {
        match *sides {
            [batch, heads, length, d] => Some(vec![batch, heads, heads, length, length, d]),
            [_, _, _, _, _, _] => Some(sides.to_vec()),
            _ => None,
        }
    }

    fn inputs(&self, element: Element, shape: &[usize]) -> Vec<Layout> {
        let [q, kv] = shapes_of_inputs(shape);
        [q, kv, kv].map(|shape| Layout::new(element, &shape)).into()
    }

    fn results(&self, element: Element, shape: &[usize]) -> Result<Vec<Layout>> {
        let [q, kv] = shapes_of_inputs(shape);
        Shape::of(q, kv, kv, false)?;
        Ok(vec![Layout::new(element, &q)])
    }

    /// An array of fewer than four axes lacks the first ones, as in numpy.
    fn pose(&self, mut inputs: Vec<Array>) -> Result<Problem> {
        let (given, mut shapes) = (inputs[0].shape.clone(), [[1; 4]; 3]);
        for ((input, shape), flag) in inputs.iter_mut().zip(&mut shapes).zip(self.usage().flags) {
            let Some(missing) = shape.len().checked_sub(input.shape.len()) else {
                return Err(Error::Invalid(format!(
                    "--{flag} is {}, and should be batch × heads × length × d",
                    shape_text(&input.shape)
                )));
            };
            shape[missing..].copy_from_slice(&input.shape);
            input.shape = shape.to_vec();
        }
        let [q @ [batch, heads, queries, d], k @ [_, kv_heads, keys, _], v] = shapes;
        Shape::of(q, k, v, false)?;
        let sides = [batch, heads, kv_heads, queries, keys, d];
        let shape = given.clone();
        let restore = Box::new(move |out: Array| Ok(Array { shape: given.clone(), ..out }));
        let problem = Problem::new(&Self, inputs[0].element, &sides, inputs);
        Ok(Problem { packaging: Some(Packaging { shape, restore }), ..problem })
    }

    fn can_be_causal(&self) -> bool {
        true
    }

    fn hard_cases(&self) -> &'static [HardCases] {
        &[
            // A maximum that is not taken off, or not kept up, and one that starts at a number.
            HardCases {
                values: &[Large, Peak, Equal, Negative],
                shapes: &[&[1, 1, 1, 19, 261, 40], &[1, 2, 1, 1, 700, 8]],
            },
            // What parts of 16 bits cannot carry, and a NaN that is lost or spreads.
            HardCases {
                values: &[Normal, Zeros, Tiny, Subnormal, Scaled, Balanced, OneNan, OneInfinity],
                shapes: &[&[1, 1, 1, 19, 75, 24]],
            },
        ]
    }

    fn check(&self, problem: &Problem, results: &[Array], _: &[Launch]) -> Verdict {
        reference::compare(problem, &results[0]).verdict(&results[0])
    }

    fn error(&self, problem: &Problem, results: &[Array]) -> f64 {
        reference::compare(problem, &results[0]).error()
    }

    fn as_attention(&self, shape: &[usize]) -> Option<[usize; 6]> {
        shape.try_into().ok()
    }

    /// The heads of K and V add no work to those of Q.
    fn sides_of_work(&self, shape: &[usize]) -> Vec<usize> {
        [&shape[..2], &shape[3..]].concat()
    }

    fn shape_sets(&self, seed: u64) -> Vec<ShapeSet> {
        sets::all(seed)
    }
}

/// That of Q and of the result, and that of K and of V.
fn shapes_of_inputs(shape: &[usize]) -> [[usize; 4]; 2] {
    let &[batch, heads, kv_heads, queries, keys, d] = shape else {
        unreachable!("a problem has six sides")
    };
    [[batch, heads, queries, d], [batch, kv_heads, keys, d]]
}

/// As the kernels take it.
pub fn flat_shape(shape: &[usize], is_causal: bool) -> Shape {
    let [q, kv] = shapes_of_inputs(shape);
    Shape::of(q, kv, kv, is_causal).expect("`results` has accepted it")
}
