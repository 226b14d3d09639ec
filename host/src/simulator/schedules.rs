//! Runs a task again with its blocks, warps and lanes in other orders.

use rayon::prelude::*;
use warplab_sim::{Fault, FaultKind, Memory, Settings, Target, Watch};

use crate::bytes::Bytes;
use crate::error::Result;
use crate::outcome::Outcome;
use crate::task::ValidTask;

/// The reverse order, and three that are drawn. Each of many cases gets them, so few are enough.
const UNASKED_SEEDS: u64 = 4;
/// More seeds than this are counted, and not named.
const NAMED_SEEDS: usize = 8;

/// Says what is wrong with the results of a run that had no fault.
pub type Judge<'a> = &'a (dyn Fn(&Outcome) -> Vec<Fault> + Sync);

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Schedules {
    #[default]
    InOrder,
    /// A few others too, if the kernel's atomics let the order matter.
    WhereOrderMatters,
    /// The seeds from 1 to this too. A result that differs gets a warning even if it is right.
    Asked(u64),
}

/// The first element of a buffer that differs, and its values in order and under some seed.
type Difference = (usize, String, String);

impl Schedules {
    /// How many runs it is sure to take.
    pub fn runs(self) -> f64 {
        if let Self::Asked(count) = self { 1.0 + count as f64 } else { 1.0 }
    }

    /// The outcome of the first order that fails, or else that of the run in order.
    pub fn run(self, valid: &ValidTask, settings: &Settings, judge: Judge) -> Result<Outcome> {
        let mut in_order = super::run(valid, settings)?;
        let count = match self {
            Self::Asked(count) => count,
            Self::WhereOrderMatters if in_order.may_depend_on_order => UNASKED_SEEDS,
            _ => 0,
        };
        if count == 0 || !in_order.faults.is_empty() || !judge(&in_order).is_empty() {
            return Ok(in_order);
        }
        let (watch, show_progress) = (Watch::default(), None);
        let settings = Settings { watch, show_progress, ..settings.clone() };
        let run_under = |seed, in_order: &Outcome| -> Result<_> {
            let mut other = super::run(valid, &Settings { seed: Some(seed), ..settings.clone() })?;
            let differences = differences(in_order, &other);
            if other.faults.is_empty() && differences.iter().any(Option::is_some) {
                other.faults = judge(&other);
            }
            Ok((other, differences))
        };
        // A thousand copies of the results would not fit, so one that fails is run once more.
        let summarise = |seed| {
            run_under(seed, &in_order)
                .map(|(it, differences)| (seed, it.faults.is_empty(), it.warnings, differences))
        };
        let runs: Vec<_> = (1..=count).into_par_iter().map(summarise).collect::<Result<_>>()?;

        for (seed, is_right, warnings, _) in &runs {
            // The same two lines may come up again the other way round.
            let is_new = |new: &&Fault| in_order.warnings.iter().all(|old| old.kind != new.kind);
            let new: Vec<Fault> = warnings.iter().filter(is_new).cloned().collect();
            if !is_right {
                let (mut failed, _) = run_under(*seed, &in_order)?;
                for fault in &mut failed.faults {
                    fault.message += &format!(", under seed {seed}");
                    if fault.kind == FaultKind::WrongResult {
                        fault.cure = Some(
                            "it is right only if the threads run in order of their numbers, which a GPU does not promise",
                        );
                    }
                }
                let warnings = [in_order.warnings, new].concat();
                return Ok(Outcome {
                    warnings,
                    views: in_order.views,
                    seed: Some(*seed),
                    ..failed
                });
            }
            in_order.warnings.extend(new);
        }
        if self == Self::Asked(count) {
            for (number, buffer) in valid.outline.buffers.iter().enumerate() {
                let differing: Vec<_> =
                    runs.iter().filter_map(|run| Some((run.0, run.3[number].as_ref()?))).collect();
                in_order.warnings.extend(order_dependence(&buffer.name, &differing, count));
            }
        }
        Ok(in_order)
    }
}

/// For each of the task's buffers.
fn differences(in_order: &Outcome, other: &Outcome) -> Vec<Option<Difference>> {
    let (outline, pairs) = (&in_order.outline, in_order.buffers.iter().zip(&other.buffers));
    let difference = |(place, (first, second)): (usize, (&Bytes, &Bytes))| {
        let byte =
            first.as_slice::<u8>().iter().zip(second.as_slice::<u8>()).position(|(a, b)| a != b)?;
        let index = byte / outline.buffers[place].element_bytes;
        let show = |bytes: &Bytes| outline.array(place, bytes.clone()).show(index);
        Some((index, show(first), show(second)))
    };
    pairs.enumerate().map(difference).collect()
}

/// `differing` has the seeds under which a buffer differs, of `count`.
fn order_dependence(name: &str, differing: &[(u64, &Difference)], count: u64) -> Option<Fault> {
    let &(seed, (index, first, other)) = differing.first()?;
    let mut seeds: Vec<_> = differing.iter().take(NAMED_SEEDS).map(|it| it.0.to_string()).collect();
    seeds.extend((differing.len() > NAMED_SEEDS).then(|| "...".to_owned()));
    let (seeds, times) = (seeds.join(", "), differing.len());
    let message = format!(
        "`{name}` differs under {times} of {count} schedules (seeds {seeds}): {name}[{index}] is {first} in order, and {other} under seed {seed}"
    );
    let mut warning = Fault::new(FaultKind::OrderDependent, message);
    warning.target =
        Some(Target { memory: Memory::Global, array: name.into(), index: *index as i64 });
    warning.cure = Some(
        "if it must repeat, combine in a fixed order: float atomics round differently in each order, and places taken from a counter change",
    );
    Some(warning)
}
