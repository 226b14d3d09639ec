//! A finished run of a task, and the parts of its account that every command gives.

use serde_json::{Value, json};
use warplab_estimate::Views;
use warplab_ptx::launch::volume;
use warplab_runtime::raw::Launch;
use warplab_sim::Fault;

use super::reply::{Reply, count, short_shape};
use super::sources::Sources;
use super::{counters, estimate, faults, table, trace};
use crate::outcome::{Outcome, Outline};

const PRINTED_LINES: usize = 1024;

pub struct Ran<'a> {
    pub outline: &'a Outline,
    pub printed: &'a str,
    pub faults: &'a [Fault],
    pub warnings: &'a [Fault],
    pub views: &'a Views,
    /// Completes "the result ...", if it was checked and is right.
    pub agreement: Option<&'a str>,
    /// Whether only enough of it ran for an estimate.
    pub is_sample: bool,
}

impl<'a> Ran<'a> {
    pub fn of(outcome: &'a Outcome) -> Self {
        let Outcome { outline, printed, faults, warnings, views, is_sample, .. } = outcome;
        Self { outline, printed, faults, warnings, views, agreement: None, is_sample: *is_sample }
    }

    /// What the kernel printed, and its trace. These come before the result.
    pub fn print_course(&self, one_block: bool, reply: &mut Reply) {
        reply.set("printed", self.printed);
        let lines: Vec<&str> = self.printed.lines().collect();
        if !lines.is_empty() {
            let gap = format!("... {} lines in all; --json has every one", lines.len());
            let shown = table::elide(lines.len(), PRINTED_LINES).into_iter();
            let shown: Vec<&str> =
                shown.map(|line| line.map_or(&*gap, |line| lines[line])).collect();
            reply.paragraph(shown.join("\n"));
        }
        if let Some(trace) = &self.views.trace {
            trace::print(trace, self.outline, one_block, reply);
        }
    }

    /// The estimate, the counters, the warnings and the faults. These come after the result.
    pub fn print_findings(&self, with_estimate: bool, sources: &Sources, reply: &mut Reply) {
        if let Some(estimate) = self.views.estimate.as_ref().filter(|_| with_estimate) {
            estimate::print(estimate, self.views.counters.is_some(), sources, reply);
        }
        if let Some(counters) = &self.views.counters {
            counters::print(counters, sources, reply);
        }
        let module = self.outline.work.launches.first().map(|launch| &*launch.module);
        faults::print(self.warnings, self.faults, sources, module, reply);
        reply.set("faults", faults::json(self.faults, sources));
        reply.set("warnings", faults::json(self.warnings, sources));
    }

    pub fn print_launches(&self, reply: &mut Reply) {
        let launches = &self.outline.work.launches;
        reply.set("launches", launches.iter().map(launch_json).collect::<Vec<_>>());
        let named =
            |number: usize| format!("{}: {}", launches[number].entry, describe(&launches[number]));
        for launch in table::elide(launches.len(), 6) {
            reply.fact("launch", launch.map_or("...".to_owned(), named));
        }
        if launches.is_empty() {
            reply.fact("launch", "none, because an input is empty");
        }
    }

    /// What follows "pass" or "fail".
    pub fn verdict(&self, is_simulated: bool) -> String {
        match (self.faults.len(), self.agreement, is_simulated) {
            (0, ..) if self.is_sample => {
                "the job is too long to simulate whole, so it was only sampled. It has no result, \
                 and most of it was not looked at for faults"
                    .to_owned()
            }
            (0, Some(agreement), true) => format!("the result {agreement}, and no fault was found"),
            (0, Some(agreement), false) => format!("the result {agreement}"),
            (0, None, true) => {
                "no fault was found; there is no reference for the result".to_owned()
            }
            (0, None, false) => "it ran to its end; `--backend sim` looks for races too".to_owned(),
            (n, Some(_), _) => {
                format!("{}, although the result came out right this time", count(n, "fault"))
            }
            (n, None, _) => count(n, "fault"),
        }
    }
}

fn launch_json(launch: &Launch) -> Value {
    json!({"entry": launch.entry, "grid": launch.grid, "block": launch.block})
}

/// Such as `4 blocks (2x2) of 2 threads`.
pub fn describe(launch: &Launch) -> String {
    describe_shape(launch.grid, launch.block)
}

pub fn describe_shape(grid: [u32; 3], block: [u32; 3]) -> String {
    let amount = |sides: [u32; 3], noun: &str| match sides {
        [_, 1, 1] => count(sides[0], noun),
        _ => format!("{} ({})", count(volume(sides), noun), short_shape(sides)),
    };
    format!("{} of {}", amount(grid, "block"), amount(block, "thread"))
}
