//! Puts a kernel through an exercise's cases, from the smallest up.

use std::sync::Arc;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use warplab_ptx::{Location, Module};
use warplab_sim::{FaultKind, Settings, Watch};

use super::balance::imbalance;
use super::budget::Spent;
use super::case::Case;
use super::exercises::Exercise;
use super::objection::Objection;
use super::shortcuts::{Shortcut, UNSAFE};
use crate::crates;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::outcome::Outcome;

/// Warp instructions before a loop counts as endless.
const PATIENCE: u64 = 5_000_000;
const DRAWN_CASES: usize = 3;
/// Room for every access of a large case, from which each thread's work is counted.
const RECORDED_BYTES: usize = 64 << 20;

pub enum Verdict {
    /// `spending` is that of the case named `measured`.
    Pass {
        cases: usize,
        measured: String,
        spending: Vec<Spent>,
    },
    /// With what rustc said.
    DoesNotCompile(String),
    Fail(Box<Failure>),
    /// There is no kernel that can be launched, or the simulator cannot run it.
    Ungraded(Error),
}

/// A case with a fault or a wrong result, or else one that is right and meets an objection.
pub struct Failure {
    /// The text that was graded.
    pub source: String,
    pub case: Case,
    module: Arc<Module>,
    /// A warning is among its faults, if it has no other.
    pub outcome: Outcome,
    /// These two are empty if there is a fault.
    pub spending: Vec<Spent>,
    pub objections: Vec<Objection>,
}

impl Failure {
    /// What came of the case in a simulator that records it for a page.
    pub fn record(&self, room: usize) -> Result<Outcome> {
        simulator(Some(room), self.outcome.seed).run(&self.case.task(&self.module))
    }
}

fn simulator(record: Option<usize>, seed: Option<u64>) -> Device {
    let watch = Watch { record, ..Watch::default() };
    Device::simulator_with(Settings { budget: Some(PATIENCE), watch, seed, ..Settings::default() })
}

/// `file` is the source's name in reports.
pub fn grade(exercise: &Exercise, file: &str, source: &str, ptx: String) -> Result<Verdict> {
    let module = Module::parse(ptx)?;
    if module.entries.len() != 1 {
        let count = module.entries.len();
        return Err(Error::Invalid(format!(
            "it should have one #[kernel] function, and has {count}"
        )));
    }
    let [plain, recording] =
        [None, Some(RECORDED_BYTES)].map(|record| simulator(record, None).thorough_simulator());
    let cases = cases(exercise, source);
    let (count, mut first_measured) = (cases.len(), None);
    let (mut first_warned, mut first_objected) = (None, None);
    for case in cases {
        let mut outcome = run(&case, &module, if case.is_large { &recording } else { &plain })?;
        let (views, is_wrong) = (std::mem::take(&mut outcome.views), !outcome.faults.is_empty());
        let mut failure = Failure {
            source: source.into(),
            case,
            module: module.clone(),
            outcome,
            spending: vec![],
            objections: vec![],
        };
        // A wrong result says more than a warning, and both come before speed. So the other cases still run.
        if is_wrong {
            return Ok(Verdict::Fail(failure.into()));
        } else if !failure.outcome.warnings.is_empty() {
            // No right answer to an exercise earns one.
            failure.outcome.faults.append(&mut failure.outcome.warnings);
            first_warned.get_or_insert(failure);
        } else if failure.case.is_large && first_objected.is_none() {
            failure.spending = failure.case.spending(&views);
            failure.objections = shortcuts(exercise, file, source);
            failure.objections.extend(failure.spending.iter().filter_map(Spent::objection));
            if failure.objections.is_empty() {
                failure.objections.extend(views.recording.as_ref().and_then(imbalance));
            }
            match failure.objections.is_empty() {
                true => _ = first_measured.get_or_insert((failure.case.name, failure.spending)),
                false => first_objected = Some(failure),
            }
        }
    }
    let (measured, spending) = first_measured.unwrap_or_default();
    let pass = Verdict::Pass { cases: count, measured, spending };
    Ok(first_warned.or(first_objected).map_or(pass, |failure| Verdict::Fail(failure.into())))
}

/// A wrong result is among the outcome's faults, unless another explains it.
fn run(case: &Case, module: &Arc<Module>, device: &Device) -> Result<Outcome> {
    let judge = |outcome: &Outcome| Vec::from_iter(case.wrong_result(outcome));
    let mut outcome =
        device.run_judged(&case.task(module), &judge).map_err(|error| match error {
            Error::Invalid(_) => error.about("its parameters or its block are not the exercise's"),
            other => other,
        })?;
    outcome.forbid_written_inputs();
    if outcome.faults.is_empty() {
        outcome.faults = judge(&outcome);
    }
    // The cures for these are about launches and flags, which the learner does not choose.
    use FaultKind::{Timeout, Trap, Unwritten, WrongResult};
    let is_in_order = outcome.seed.is_none();
    for fault in outcome.faults.iter_mut().filter(|_| is_in_order) {
        fault.cure.take_if(|_| matches!(fault.kind, Timeout | Trap | Unwritten | WrongResult));
    }
    Ok(outcome)
}

fn shortcuts(exercise: &Exercise, file: &str, source: &str) -> Vec<Objection> {
    let objection = |shortcut: &Shortcut| {
        let (path, line) = shortcut.find_in(source)?;
        Some(Objection {
            kind: shortcut.kind,
            message: format!("this exercise is to be done without `{path}`"),
            location: Some(Location { file: Some(file.into()), line, column: 0 }),
            label: shortcut.why,
        })
    };
    [&UNSAFE].into_iter().chain(exercise.shortcuts).filter_map(objection).collect()
}

/// Small shapes around each edge, and then the large ones that budgets hold for: a round one, and
/// some that are drawn. The draw follows from the source, so a kernel always gets the same verdict,
/// and one that is edited to suit its cases gets others.
fn cases(exercise: &Exercise, source: &str) -> Vec<Case> {
    let edges: Vec<usize> = exercise.sides.iter().map(|&(_, edge)| edge).collect();
    let pose = |shape: &[usize], is_large, draw, seed| {
        let sides = exercise.sides.iter().zip(shape);
        let name: Vec<_> = sides.map(|((side, _), size)| format!("{side} = {size}")).collect();
        let mut case = Case::new(name.join(", "), shape, is_large, draw, seed);
        (exercise.pose)(&mut case, [0, 1, 2].map(|axis| *shape.get(axis).unwrap_or(&1)));
        case
    };
    let mut cases: Vec<_> =
        small_shapes(&edges).iter().map(|shape| pose(shape, false, 0, 0)).collect();
    cases.push(pose(&edges.iter().map(|edge| 2 * edge).collect::<Vec<_>>(), true, 0, 0));

    let mut rng = Xoshiro256PlusPlus::seed_from_u64(crates::hash(source));
    let most = if edges.len() == 1 { 32 } else { 4 };
    let mut drawn: [Vec<usize>; DRAWN_CASES] = std::array::from_fn(|_| {
        edges.iter().map(|edge| rng.random_range(2 * edge + 1..=most * edge)).collect()
    });
    drawn.sort_by_key(|shape| shape.iter().product::<usize>());
    cases.extend((1..).zip(drawn).map(|(draw, shape)| pose(&shape, true, draw, rng.random())));
    cases
}

/// Every combination of awkward sizes, from the smallest up.
fn small_shapes(edges: &[usize]) -> Vec<Vec<usize>> {
    let mut shapes = vec![vec![]];
    for &edge in edges {
        let mut sizes = vec![1, 2, edge, edge + 1];
        if edges.len() < 3 {
            sizes.extend([3, edge - 1, 2 * edge + 3].into_iter().filter(|&size| size > 0));
        }
        sizes.sort_unstable();
        sizes.dedup();
        let longer = |shape: &Vec<usize>| -> Vec<_> {
            sizes.iter().map(|&size| [&shape[..], &[size]].concat()).collect()
        };
        shapes = shapes.iter().flat_map(longer).collect();
    }
    shapes.sort_by_key(|shape| shape.iter().product::<usize>());
    shapes
}
