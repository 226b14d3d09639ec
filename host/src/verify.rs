//! The cases that `verify` puts a kernel through.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use warplab_ptx::Module;
use warplab_sim::{Fault, Settings};

use crate::device::Device;
use crate::error::{Error, Result};
use crate::ops::kernel::{Flag, Kernel, Overrides};
use crate::ops::operation::Problem;
use crate::ops::random::Values;
use crate::outcome::add_new;
use crate::run::{self, Run, StandIn};
use crate::scalar::Element;

#[derive(Clone, PartialEq)]
pub struct Case {
    pub shape: Vec<usize>,
    pub is_causal: bool,
    pub element: Element,
    pub values: Values,
    pub overrides: Overrides,
    pub on_gpu: bool,
}

impl Case {
    pub fn problem(&self, kernel: &Kernel) -> Result<Problem> {
        let problem = Problem::random(kernel.operation, self.element, &self.shape, self.values, 0)?;
        Ok(Problem { is_causal: self.is_causal, ..problem })
    }
}

/// Rounding is tried on every shape with this much work or more, and on 1 in 4 of the others.
const ALWAYS_ROUNDED: usize = 1 << 24;

/// Zeros, large values and those that are not numbers are tried on 1 in 4 of these.
const UNUSUAL_VALUES: RangeInclusive<usize> = 2..=1 << 14;

/// Past two of the largest tiles that a block can cover.
const LONG_SIDE: usize = 2 * 256 + 3;

/// Under a second of the simulator's work. A tile that needs more is no block's.
const MOST_AROUND_A_TILE: usize = 1 << 25;

const LARGE_CASE_SECONDS: f64 = 0.35;

/// A GPU shows a race only when it changes a result. So there a user's kernel gets the simulator's
/// cases first.
pub fn cases_on(
    device: &Device,
    kernel: &Kernel,
    types: &[Element],
    overrides: Overrides,
    is_stand_in: bool,
) -> Vec<Case> {
    let backends = [(false, device.is_simulated() || is_stand_in), (true, !device.is_simulated())];
    let used = backends.into_iter().filter(|&(_, is_used)| is_used);
    let mut all: Vec<_> =
        used.flat_map(|(on_gpu, _)| cases(kernel, types, on_gpu, overrides)).collect();
    if device.is_simulated() && overrides.grid.is_none() {
        all.extend(types.first().into_iter().flat_map(|&it| large_cases(kernel, it, overrides)));
    }
    all
}

/// Those of a GPU's shapes that the simulator is quick enough for.
fn large_cases(kernel: &Kernel, element: Element, overrides: Overrides) -> Vec<Case> {
    let overrides = variants(kernel, usize::MAX, overrides)[0];
    let is_quick =
        |shape: &&&[usize]| kernel.simulated_seconds(shape, overrides) <= LARGE_CASE_SECONDS;
    let case = |shape: &&[usize]| Case {
        shape: shape.to_vec(),
        is_causal: kernel.operation.can_be_causal(),
        element,
        values: Values::Whole,
        overrides,
        on_gpu: false,
    };
    kernel.shapes.on_gpu.iter().filter(is_quick).map(case).collect()
}

/// From the smallest up, so that the first to fail is the one to look at.
///
/// Whole numbers come first for each shape: their sums are exact, so any wrong index shows.
pub fn cases(kernel: &Kernel, types: &[Element], on_gpu: bool, overrides: Overrides) -> Vec<Case> {
    let lists = kernel.shapes;
    let mut shapes = [lists.everywhere, lists.extra].concat();
    if on_gpu {
        shapes.extend([lists.on_gpu, lists.extra_on_gpu].concat());
    }
    let work = |shape: &[usize]| shape.iter().fold(1, |all: usize, &side| all.saturating_mul(side));
    let covered = overrides.tile.or(overrides.block.map(|[x, y, _]| [y, x]));
    let around = covered.map(|tile| kernel.operation.shapes_around(tile.map(|side| side as usize)));
    let around = around.iter().flatten().map(Vec::as_slice);
    let around: Vec<_> = around.filter(|shape| work(shape) <= MOST_AROUND_A_TILE).collect();
    shapes.extend(&around);
    // Each side in turn, and the outer two at once. The user's own grid need not reach so far. Past
    // three, the sides limit each other, and the operation's own shapes have to do.
    let (has_inputs, rank) = (!kernel.operation.usage().inputs.is_empty(), shapes[0].len());
    let is_missing = |axes: &[usize; 2]| {
        let has_them = |shape: &&[usize]| axes.iter().all(|&axis| shape[axis] >= LONG_SIDE);
        has_inputs && rank <= 3 && overrides.grid.is_none() && !shapes.iter().any(has_them)
    };
    let outer = (rank > 1 && !kernel.is_tuned).then_some([0, rank - 1]);
    let long: Vec<Vec<usize>> = ((0..rank).map(|axis| [axis; 2]).chain(outer).filter(is_missing))
        .map(|axes| {
            (0..rank).map(|axis| if axes.contains(&axis) { LONG_SIDE } else { 2 }).collect()
        })
        .collect();
    shapes.extend(long.iter().map(Vec::as_slice));
    let size = |shape: &[usize]| (work(shape), shape.iter().sum::<usize>());
    shapes.sort_by_key(|shape| size(shape));

    let mut cases = Vec::new();
    for (number, &shape) in shapes.iter().enumerate() {
        let is_unusual = has_inputs && number % 4 == 1 && UNUSUAL_VALUES.contains(&work(shape));
        let rounded = has_inputs && (number % 4 == 3 || work(shape) >= ALWAYS_ROUNDED);
        for &element in types {
            let variants = variants(kernel, work(shape), overrides);
            let case = |values, overrides| Case {
                shape: shape.to_vec(),
                is_causal: false,
                element,
                values,
                overrides,
                on_gpu,
            };
            cases.extend(variants.iter().map(|&overrides| case(Values::Whole, overrides)));
            cases.extend(rounded.then(|| case(Values::Normal, variants[0])));
            let unusual = [Values::Sparse, Values::Large, Values::Special].into_iter();
            let unusual = unusual.filter(|values| is_unusual && values.suits(element));
            cases.extend(unusual.map(|values| case(values, variants[0])));
        }
    }

    // The user's own grid has to cover only what the usual shapes ask of it.
    let fits_in = |shape: &[usize], usual: &[usize]| shape.iter().zip(usual).all(|(a, b)| a <= b);
    let is_covered = |shape| overrides.grid.is_none() || shapes.iter().any(|it| fits_in(shape, it));
    for (values, shape) in hard_cases(kernel, around.first().copied()) {
        let overrides = variants(kernel, work(shape), overrides)[0];
        for &element in types.iter().filter(|&&it| values.suits(it) && is_covered(shape)) {
            let case = Case {
                shape: shape.to_vec(),
                is_causal: false,
                element,
                values,
                overrides,
                on_gpu,
            };
            if !cases.contains(&case) {
                cases.push(case);
            }
        }
    }
    if kernel.operation.can_be_causal() {
        cases.extend(cases.clone().into_iter().map(|case| Case { is_causal: true, ..case }));
    }
    cases.sort_by_key(|case| size(&case.shape));
    cases
}

/// The operation's own. A kernel may take another path in a full tile, so that gets the first too.
fn hard_cases<'a>(kernel: &Kernel, full_tile: Option<&'a [usize]>) -> Vec<(Values, &'a [usize])> {
    let mut cases = Vec::new();
    for (number, hard) in kernel.operation.hard_cases().iter().enumerate() {
        for shape in hard.shapes.iter().copied().chain(full_tile.filter(|_| number == 0)) {
            cases.extend(hard.values.iter().map(|&values| (values, shape)));
        }
    }
    cases
}

/// A tile's size is tried at 1, within a warp, across warps and at the limit, unless the user chose it.
fn variants(kernel: &Kernel, work: usize, overrides: Overrides) -> Vec<Overrides> {
    if !kernel.takes(Flag::Tile) || overrides.tile.is_some() || overrides.block.is_some() {
        return vec![overrides];
    }
    let tiles: &[u32] = match work {
        ..=27 => &[2, 1, 3],
        28..=1000 => &[2, 3, 4, 16],
        _ => &[16, 5, 33, 64],
    };
    tiles.iter().map(|&tile| Overrides { tile: Some([tile; 2]), ..overrides }).collect()
}

/// What came of a kernel's cases, up to the first that failed.
#[derive(Default)]
pub struct Trial {
    pub failed: Option<Case>,
    /// That of the order in which it failed, if it passed in the usual one.
    pub seed: Option<u64>,
    /// What to say if the simulator could not run a kernel that a GPU can.
    pub unchecked: Option<String>,
    pub faults: Vec<Fault>,
    pub warnings: Vec<Fault>,
    /// What their locations refer to, where they have no source file.
    pub module: Option<Arc<Module>>,
}

/// Tells `progress` how many cases have passed so far.
pub fn try_cases(
    kernel: &'static Kernel,
    device: &Device,
    cases: &[Case],
    stand_in: Option<StandIn>,
    denies_warnings: bool,
    progress: impl Fn(usize),
) -> Result<Trial> {
    let simulator = device.thorough_simulator();
    let try_case = |case: &Case| -> Result<Trial> {
        let problem = case.problem(kernel)?;
        let device = if case.on_gpu { device } else { &simulator };
        let Run { outline, faults, warnings, seed, .. } =
            run::run(kernel, device, &problem, case.overrides, stand_in)?;
        let has_failed = !faults.is_empty() || denies_warnings && !warnings.is_empty();
        let (failed, module) = (
            has_failed.then(|| case.clone()),
            outline.work.launches.first().map(|it| it.module.clone()),
        );
        Ok(Trial { failed, seed, unchecked: None, faults, warnings, module })
    };
    let is_last = |tried: &Result<Trial>| !tried.as_ref().is_ok_and(|it| it.failed.is_none());

    let (mut all, mut passed) = (Trial::default(), 0);
    for cases in cases.chunk_by(|a, b| a.on_gpu == b.on_gpu) {
        let workers = if cases[0].on_gpu { 1 } else { Settings::default().cores };
        for tried in side_by_side(cases, workers, try_case, is_last, |done| progress(passed + done))
        {
            match tried {
                Err(Error::Unsupported(why)) if !cases[0].on_gpu && !device.is_simulated() => {
                    all.unchecked = Some(format!(
                        "its results on the GPU are right, but races were not looked for: {why}"
                    ))
                }
                tried => {
                    let Trial { failed, seed, faults, warnings, module, .. } = tried?;
                    add_new(&mut all.warnings, warnings);
                    all = Trial { failed, seed, faults, module: module.or(all.module), ..all };
                }
            }
        }
        if all.failed.is_some() {
            break;
        }
        passed += cases.len();
    }
    Ok(all)
}

/// What `work` gives for each job in order, up to the first result that `is_last`.
fn side_by_side<Job: Sync, Done: Send>(
    jobs: &[Job],
    workers: usize,
    work: impl Fn(&Job) -> Done + Sync,
    is_last: impl Fn(&Done) -> bool + Sync,
    progress: impl Fn(usize),
) -> Vec<Done> {
    let (next, end) = (AtomicUsize::new(0), AtomicUsize::new(jobs.len()));
    let take_job = || Some(next.fetch_add(1, Relaxed)).filter(|&job| job < end.load(Relaxed));
    let take_jobs = |before_each: &dyn Fn(usize)| {
        let finish = |job: usize| {
            before_each(job);
            let done = work(&jobs[job]);
            if is_last(&done) {
                end.fetch_min(job + 1, Relaxed);
            }
            (job, done)
        };
        std::iter::from_fn(take_job).map(finish).collect::<Vec<_>>()
    };
    let mut all = thread::scope(|scope| {
        let others: Vec<_> = (1..workers).map(|_| scope.spawn(|| take_jobs(&|_| {}))).collect();
        let mut all = take_jobs(&progress);
        all.extend(others.into_iter().flat_map(|other| other.join().expect("a case panicked")));
        all
    });
    all.sort_by_key(|&(job, _)| job);
    all.into_iter().take(end.into_inner()).map(|(_, done)| done).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_number_of_workers_stops_at_the_first_failure() {
        let jobs: Vec<u32> = (0..1000).collect();
        for workers in [1, 2, 16] {
            let done =
                super::side_by_side(&jobs, workers, |&job| job, |done| done % 50 == 49, |_| {});
            assert_eq!(done, jobs[..50]);
        }
    }
}
