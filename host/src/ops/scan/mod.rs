//! The running sum: sums[i] = a[0] + ... + a[i].

use warplab_ops::ptx::{row_of, streaming};
use warplab_ops::sizes::streaming::{THREADS, TILE_ITEMS};
use warplab_runtime::raw::{AnyBuffer, Arg, Launch};

use super::kernel::{Job, Kernel, Method, Overrides, Shapes};
use super::operation::{HardCases, Layout, Operation, Problem, Usage, Verdict};
use super::rounded::{self, running_sums};
use super::streaming::{entry, flattened};
use crate::array::{Array, Rank};
use crate::error::Result;
use crate::scalar::Element;
use crate::work::Work;

pub const KERNELS: &[&Kernel] = &[&BLOCKS, &LOOK_BACK, &FASTEST];

struct Scan;

impl Operation for Scan {
    fn usage(&self) -> &'static Usage {
        &Usage {
            name: "scan",
            flags: &["a"],
            inputs: &["a"],
            rank: Rank::Vector,
            results: &["sums"],
            parameters: "(a: &[f32], up_to: &[f32], sums: &mut [f32])",
            size: ["N", "one number, the vector's length"],
            examples: &[r#"--a "1 2 3""#, "--size 100000"],
        }
    }

    fn shape(&self, sides: &[usize]) -> Option<Vec<usize>> {
        (sides.len() == 1).then(|| sides.to_vec())
    }

    fn inputs(&self, element: Element, shape: &[usize]) -> Vec<Layout> {
        vec![Layout::new(element, shape)]
    }

    fn results(&self, element: Element, shape: &[usize]) -> Result<Vec<Layout>> {
        Ok(self.inputs(element, shape))
    }

    fn pose(&self, inputs: Vec<Array>) -> Result<Problem> {
        Ok(flattened(&Self, inputs))
    }

    fn hard_cases(&self) -> &'static [HardCases] {
        rounded::HARD_SUMS
    }

    fn check(&self, problem: &Problem, results: &[Array], _: &[Launch]) -> Verdict {
        rounded::verdict("sums", &results[0], running_sums(problem.inputs[0].values()))
    }

    fn error(&self, problem: &Problem, results: &[Array]) -> f64 {
        rounded::error(&results[0], running_sums(problem.inputs[0].values()))
    }
}

const CHOOSER: Kernel = entry(
    &Scan,
    example,
    ["scan", "Works out running sums with the fastest kernel"],
    Method::Choose(|_, _, _| &LOOK_BACK),
);

static FASTEST: Kernel = CHOOSER;

static BLOCKS: Kernel = Kernel {
    name: "scan-blocks",
    summary: "Running sums: each block scans in shared memory, after the blocks' totals are scanned",
    method: Method::Launch(|job| {
        let sums = job.output("sums", job.shape)?;
        Ok(Work::new(scan_blocks(job, &job.inputs[0], &sums)?, [sums]))
    }),
    simulated_rate: 3e6,
    ..CHOOSER
};

static LOOK_BACK: Kernel = Kernel {
    name: "scan-look-back",
    summary: "Running sums in one pass: each block looks back at the totals of those before it",
    method: Method::Launch(look_back),
    is_tuned: true,
    // More than one group of tiles.
    shapes: Shapes { extra: &[&[34 * TILE_ITEMS + 5]], ..CHOOSER.shapes },
    ..CHOOSER
};

fn scan_blocks(job: &Job, values: &AnyBuffer, sums: &AnyBuffer) -> Result<Vec<Launch>> {
    let (count, block, from) =
        (values.len().div_ceil(THREADS), row_of(THREADS), Arg::slice(values, 0));
    let (mut launches, mut up_to) = (Vec::new(), values.clone());
    if count > 1 {
        let totals = job.output("totals", &[count])?;
        up_to = job.output("up_to", &[count])?;
        launches.push(streaming("sum_tree", count, block, [&from, &Arg::slice(&totals, 0)]));
        launches.extend(scan_blocks(job, &totals, &up_to)?);
    }
    let (up_to, to) = (Arg::slice(&up_to, 0), Arg::slice(sums, 0));
    launches.push(streaming("scan_blocks", count, block, [&from, &up_to, &to]));
    Ok(launches)
}

fn look_back(job: &Job) -> Result<Work> {
    let sums = job.output("sums", job.shape)?;
    Ok(Work::new([warplab_ops::scan::look_back(job.stream, &job.inputs[0], &sums)?], [sums]))
}

/// The odd numbers, whose running sums are the squares.
fn example(overrides: Overrides) -> Result<(Problem, Overrides)> {
    let a = Array::from_values(&[10], (1..20_u8).step_by(2).map(f32::from))?;
    Ok((Scan.pose(vec![a])?, overrides))
}

#[cfg(test)]
mod tests {
    use half::{bf16, f16};

    use super::*;
    use crate::ops::testing::passes_verify;

    fn passes(scan: impl Fn(&[f32]) -> Vec<f32>) -> bool {
        passes_verify(&BLOCKS, Element::F32, |problem| {
            Array::from_values(&problem.shape, scan(problem.inputs[0].values())).unwrap()
        })
    }

    fn doubling(values: &[f32]) -> Vec<f32> {
        let mut sums = values.to_vec();
        for distance in (0..).map(|step| 1 << step).take_while(|&it| it < values.len()) {
            (distance..sums.len()).rev().for_each(|i| sums[i] += sums[i - distance]);
        }
        sums
    }

    /// Blocks of 256, each of which gets the total before it by way of `carry`.
    fn chained(values: &[f32], carry: impl Fn(f32) -> f32) -> Vec<f32> {
        let mut sums: Vec<f32> = Vec::new();
        for block in values.chunks(256) {
            let before = sums.last().map_or(0.0, |&total| carry(total));
            sums.extend(doubling(block).iter().map(|sum| before + sum));
        }
        sums
    }

    #[test]
    fn verify_tells_plausible_wrong_scans_from_right_ones() {
        assert!(passes(doubling));
        assert!(passes(|values| chained(values, |total| total)));

        let of_inputs: [fn(f32) -> f32; 5] = [
            |x| if x.abs() < 1e-25 { 0.0 } else { x },
            |x| if x.is_nan() { 0.0 } else { x },
            |x| if x.is_finite() { x.clamp(-1e30, 1e30) } else { x },
            |x| f32::from_bits(x.to_bits() & !0xff),
            |x| (x * 16_777_216.0).round() / 16_777_216.0,
        ];
        for (number, change) in of_inputs.into_iter().enumerate() {
            let changed = |values: &[f32]| values.iter().copied().map(change).collect::<Vec<_>>();
            assert!(!passes(|values| doubling(&changed(values))), "input {number}");
        }
        let of_carries: [fn(f32) -> f32; 5] = [
            |total| f16::from_f32(total).into(),
            |total| bf16::from_f32(total).into(),
            |total| total.clamp(f32::MIN, f32::MAX),
            // These take a value for the sign that the total has not come yet.
            |total| if total == 0.0 { f32::NAN } else { total },
            |total| if total.is_nan() { 0.0 } else { total },
        ];
        for (number, carry) in of_carries.into_iter().enumerate() {
            assert!(!passes(|values| chained(values, carry)), "carry {number}");
        }
        // Each sum as the next one less its last value, which cancels.
        assert!(!passes(|values| {
            let mut sums = doubling(values);
            (1..sums.len()).for_each(|i| sums[i - 1] = sums[i] - values[i]);
            sums
        }));
    }
}
