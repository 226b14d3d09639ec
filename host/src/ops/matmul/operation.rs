//! What all the products have in common.

use warplab_runtime::raw::Launch;

use super::bound::EXACT_SUM;
use super::{reference, sets};
use crate::array::{Array, Rank};
use crate::error::{Error, Result};
use crate::ops::kernel::{Benchmark, Kernel, Method, Needs, Shapes};
use crate::ops::operation::{HardCases, Layout, Operation, Problem, ShapeSet, Usage, Verdict};
use crate::ops::random::Values::{self, Balanced, Equal, Normal, OneInfinity, OneNan, Scaled};
use crate::ops::shown::Shown;
use crate::scalar::Element;
use crate::units::shape_text;

/// Its shape is rows, inner size, columns.
pub struct Matmul;

impl Operation for Matmul {
    fn usage(&self) -> &'static Usage {
        &Usage {
            name: "matmul",
            flags: &["a", "b"],
            inputs: &["a", "b"],
            rank: Rank::Matrix,
            results: &["c"],
            parameters: "(a: &[f32], b: &[f32], c: *mut f32, rows: usize, inner: usize, cols: usize)",
            size: ["N|ROWSxINNERxCOLS", "N for square matrices, or ROWSxINNERxCOLS"],
            examples: &[
                r#"--a "1 2; 3 4" --b "5 6; 7 8""#,
                "--a a.npy --b b.csv --out c.npy",
                "--size 30x50x70",
            ],
        }
    }

    fn shape(&self, sides: &[usize]) -> Option<Vec<usize>> {
        match *sides {
            [side] => Some(vec![side; 3]),
            [_, _, _] => Some(sides.to_vec()),
            _ => None,
        }
    }

    fn inputs(&self, element: Element, shape: &[usize]) -> Vec<Layout> {
        vec![Layout::new(element, &shape[..2]), Layout::new(element, &shape[1..])]
    }

    fn results(&self, element: Element, shape: &[usize]) -> Result<Vec<Layout>> {
        Ok(vec![Layout::new(element, &[shape[0], shape[2]])])
    }

    /// As in numpy, a 1-D A is a row and a 1-D B is a column.
    fn pose(&self, mut inputs: Vec<Array>) -> Result<Problem> {
        let [a, b] = &mut inputs[..] else { unreachable!("`usage` names two inputs") };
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
        Ok(Problem::new(&Self, a.element, &[a.shape[0], a.shape[1], b.shape[1]], inputs))
    }

    fn hard_cases(&self) -> &'static [HardCases] {
        &[
            // Dropping what is small, by itself or beside its row; dividing by a row's peak; and
            // skipping a zero that meets NaN or infinity.
            HardCases {
                values: &[Normal, Scaled, Balanced, OneNan, OneInfinity],
                shapes: &[&[35, 40, 36]],
            },
            HardCases { values: &[Scaled], shapes: &[&[2, 1, 2]] },
            // Partial sums in a narrower type.
            HardCases { values: &[Equal], shapes: &[&[2, 300, 3]] },
        ]
    }

    fn check(&self, problem: &Problem, results: &[Array], _: &[Launch]) -> Verdict {
        reference::check(&problem.inputs[0], &problem.inputs[1], &results[0])
    }

    /// All ones of either sign. Where even those could add up to too much, A is thinned out at random.
    fn exact_twin(&self, Problem { element, shape, .. }: &Problem) -> Result<Option<Problem>> {
        let mut twin = Problem::random(&Self, Element::F32, shape, Values::Uniform, 0)?;
        let shares = [(0.9 * EXACT_SUM / shape[1] as f64).min(1.0) as f32, 1.0];
        for (input, share) in twin.inputs.iter_mut().zip(shares) {
            for value in input.values_mut::<f32>() {
                *value = if *value < share { 1f32.copysign(*value - share / 2.0) } else { 0.0 };
            }
        }
        twin.retyped(*element).map(Some)
    }

    fn show<'a>(&self, _: &'a Problem, results: &'a [Array]) -> Vec<Shown<'a>> {
        vec![Shown::Table("C", &results[0])]
    }

    fn error(&self, problem: &Problem, results: &[Array]) -> f64 {
        reference::relative_error(&problem.inputs[0], &problem.inputs[1], &results[0])
    }

    fn shapes_around(&self, [rows, cols]: [usize; 2]) -> Vec<Vec<usize>> {
        // The usual shapes have room for several tiles up to this size.
        if rows.max(cols) <= 32 {
            return Vec::new();
        }
        vec![
            vec![rows, 64, cols],
            vec![rows + 1, 37, cols + 1],
            vec![2 * rows + 3, 9, cols.div_ceil(2)],
            vec![rows.div_ceil(2), 72, 2 * cols + 4],
        ]
    }

    fn as_product(&self, shape: &[usize]) -> Option<[usize; 3]> {
        shape.try_into().ok()
    }

    fn shape_sets(&self, seed: u64) -> Vec<ShapeSet> {
        sets::all(seed)
    }
}

pub const fn kernel(name: &'static str, summary: &'static str, method: Method) -> Kernel {
    Kernel {
        name,
        summary,
        method,
        operation: &Matmul,
        types: &[Element::F32],
        is_tuned: true,
        tensor_cores: false,
        any_tile: None,
        needs: Needs::AtLeast(75),
        flags: &[],
        example: |overrides| Ok((counting(4)?, overrides)),
        shapes: LARGE_TILE_SHAPES,
        benchmarks: &[CUBE_4096],
        simulated_rate: 4e8,
        simulated_least: &[45, 32, 45],
    }
}

pub const CUBE_4096: Benchmark = Benchmark::at(&[4096; 3]);
pub const CUBE_8192: Benchmark = Benchmark::at(&[8192; 3]);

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
pub fn counting(side: usize) -> Result<Problem> {
    let a = Array::from_values(&[side, side], (1..).map(|value| value as f32))?;
    Matmul.pose(vec![a.clone(), a])
}
