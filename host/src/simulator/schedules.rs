//! Runs a plan again with its blocks and warps in other orders, and compares the results.

use rayon::prelude::*;
use warplab_sim::{Fault, FaultKind, Memory, Settings, Target, Watch};

use super::SimBackend;
use crate::array::Array;
use crate::backend::{Backend, Outcome};
use crate::error::Result;
use crate::validate::ValidPlan;

/// More seeds than this are counted, and not named.
const NAMED_SEEDS: usize = 8;

/// Under the seeds from 1 to `count`.
pub struct Schedules {
    pub count: u64,
    pub settings: Settings,
}

impl Schedules {
    /// Adds to the outcome of a run in order what the other orders show.
    pub fn compare(&self, valid: &ValidPlan, in_order: &mut Outcome) -> Result<()> {
        let (watch, show_progress) = (Watch::default(), None);
        let settings = Settings { watch, show_progress, ..self.settings.clone() };
        let buffers = &valid.plan().buffers;
        // For each buffer, the first element that differs, and its value under this seed.
        let try_seed = |seed| -> Result<_> {
            let mut other =
                SimBackend::new(Settings { seed: Some(seed), ..settings.clone() }).run(valid)?;
            let differences =
                buffers.iter().zip(std::mem::take(&mut other.buffers)).zip(&in_order.buffers);
            let differences = differences.map(|((buffer, bytes), first)| {
                let byte = bytes
                    .as_slice::<u8>()
                    .iter()
                    .zip(first.as_slice::<u8>())
                    .position(|(a, b)| a != b)?;
                let (index, element) = (byte / buffer.element.bytes(), buffer.element);
                let show =
                    |bytes| Array { element, shape: buffer.shape.clone(), bytes }.show(index);
                Some((index, show(first.clone()), show(bytes)))
            });
            Ok((seed, differences.collect::<Vec<_>>(), other.faults, other.warnings))
        };
        let runs: Vec<_> = (1..=self.count).into_par_iter().map(try_seed).collect::<Result<_>>()?;

        for (seed, _, faults, warnings) in &runs {
            // The same two lines may come up again the other way round.
            let is_new = |new: &&Fault| in_order.warnings.iter().all(|old| old.kind != new.kind);
            let new: Vec<Fault> = warnings.iter().filter(is_new).cloned().collect();
            in_order.warnings.extend(new);
            if !faults.is_empty() {
                in_order.faults.clone_from(faults);
                in_order
                    .faults
                    .iter_mut()
                    .for_each(|it| it.message += &format!(", under seed {seed}"));
                return Ok(());
            }
        }
        for (number, buffer) in buffers.iter().enumerate() {
            let differing: Vec<_> =
                runs.iter().filter_map(|run| Some((run.0, run.1[number].as_ref()?))).collect();
            let Some(&(seed, (index, first, other))) = differing.first() else { continue };
            let mut seeds: Vec<_> =
                differing.iter().take(NAMED_SEEDS).map(|it| it.0.to_string()).collect();
            seeds.extend((differing.len() > NAMED_SEEDS).then(|| "...".to_owned()));
            let (name, seeds) = (&buffer.name, seeds.join(", "));
            let mut warning = Fault::new(
                FaultKind::OrderDependent,
                format!(
                    "`{name}` differs under {} of {} schedules (seeds {seeds}): {name}[{index}] is {first} in order, and {other} under seed {seed}",
                    differing.len(),
                    self.count
                ),
            );
            warning.target =
                Some(Target { memory: Memory::Global, array: name.clone(), index: *index as i64 });
            warning.cure = Some(
                "if it must repeat, combine in a fixed order: float atomics round differently in each order, and places taken from a counter change",
            );
            in_order.warnings.push(warning);
        }
        Ok(())
    }
}
