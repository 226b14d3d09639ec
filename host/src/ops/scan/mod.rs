//! The running sum: sums[i] = a[0] + ... + a[i].

use super::kernel::{Job, Kernel, Method, Overrides, Planned, Shapes};
use super::operation::{HardCases, Layout, Operation, Problem, Usage, Verdict};
use super::rounded::{self, running_sums};
use super::streaming::{entry, flattened, launch_blocks};
use crate::array::{Array, Rank};
use crate::error::Result;
use crate::plan::{BufferId, Launch, Plan, Role, pointer, slice};
use crate::scalar::Element;
use crate::sizes::streaming::{STATUS_WORDS, THREADS, TILE_ITEMS};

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
    method: Method::Plan(|job, plan| {
        let sums = plan.add_buffer("sums", job.element, job.shape, Role::Output);
        scan_blocks(plan, job.inputs[0], sums, job.shape[0]);
        Ok(sums.into())
    }),
    simulated_rate: 4e5,
    ..CHOOSER
};

static LOOK_BACK: Kernel = Kernel {
    name: "scan-look-back",
    summary: "Running sums in one pass: each block looks back at the totals of those before it",
    method: Method::Plan(look_back),
    is_tuned: true,
    // More than one group of tiles.
    shapes: Shapes { extra: &[&[34 * TILE_ITEMS + 5]], ..CHOOSER.shapes },
    ..CHOOSER
};

fn scan_blocks(plan: &mut Plan, values: BufferId, sums: BufferId, length: usize) {
    let (count, from) = (length.div_ceil(THREADS), slice(plan, values, 0));
    let mut up_to = values;
    if count > 1 {
        let totals = plan.add_buffer("totals", Element::F32, &[count], Role::Scratch);
        up_to = plan.add_buffer("up_to", Element::F32, &[count], Role::Scratch);
        launch_blocks(plan, "sum_tree", count, THREADS, &[&from, &slice(plan, totals, 0)]);
        scan_blocks(plan, totals, up_to, count);
    }
    let (up_to, to) = (slice(plan, up_to, 0), slice(plan, sums, 0));
    launch_blocks(plan, "scan_blocks", count, THREADS, &[&from, &up_to, &to]);
}

fn look_back(job: &Job, plan: &mut Plan) -> Result<Planned> {
    let count = job.shape[0].div_ceil(TILE_ITEMS);
    let sums = plan.add_buffer("sums", job.element, job.shape, Role::Output);
    let status =
        plan.add_buffer("status", Element::U64, &[count.max(1), STATUS_WORDS], Role::Zeroed);
    let [a, status] = [job.inputs[0], status].map(|buffer| slice(plan, buffer, 0));
    launch_blocks(plan, "scan_look_back", count, THREADS, &[&a, &[pointer(sums, 0)], &status]);
    Ok(sums.into())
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
