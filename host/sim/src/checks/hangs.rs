//! Kernels that would never end: endless loops, and waits that nobody can answer.

use super::log::FaultLog;
use super::reporter::{Reporter, fault};
use crate::error::{Step, Stop};
use crate::kernel::instruction::{Op, Pc};
use crate::report::{Fault, FaultKind, Party, Thread};
use crate::threads::{At, Wait};

/// Past the budget the run goes on for this long, to tell an endless loop from those inside it.
const GRACE: u64 = 200_000;

/// Counts a launch's warp instructions, and stops it when too many pass with no block finishing.
#[derive(Default)]
pub struct Watchdog {
    pub executed: u64,
    pub finished_blocks: u64,
    budget: u64,
    /// What `executed` was when a block last finished.
    last_finish: u64,
    /// The outermost loop seen going round since the budget ran out.
    endless: Option<Loop>,
}

struct Loop {
    /// The depth of calls and the rank of the loop's start, both lower for an outer loop.
    nesting: (usize, u32),
    party: Party,
}

impl Watchdog {
    pub fn new(budget: u64) -> Self {
        Self { budget, ..Self::default() }
    }

    pub fn block_finished(&mut self) {
        self.finished_blocks += 1;
        self.last_finish = self.executed;
    }

    /// Called whenever a loop goes round or a function is called, since nothing else can go on for ever.
    #[inline]
    pub fn check(&mut self, reporter: Reporter, target: Pc) -> Step {
        match (self.executed - self.last_finish).checked_sub(self.budget) {
            None => Ok(()),
            Some(over) => self.overdue(reporter, target, over),
        }
    }

    #[cold]
    fn overdue(&mut self, Reporter { at, log }: Reporter, target: Pc, over: u64) -> Step {
        let nesting = (at.path.callers.len(), at.grid.program.code[target as usize].rank);
        let endless = match self.endless.take() {
            Some(outer) if outer.nesting <= nesting => outer,
            _ => {
                let party = at.party(at.path.lanes.first(), at.site(), "is still going round");
                Loop { nesting, party }
            }
        };
        if over < GRACE.min(self.budget / 8) {
            self.endless = Some(endless);
            return Ok(());
        }
        let message = format!(
            "{} is still in this loop after the budget of {} warp instructions for a block",
            endless.party.thread, self.budget
        );
        // The column is that of some part of the test, and the loop is the whole line.
        let mut party = endless.party;
        party.location.column = 0;
        let cure = "check that each pass moves towards the loop's end; if the work is just long, raise --budget";
        log.add(fault(FaultKind::Timeout, message, vec![party], cure));
        Err(Stop::Fault)
    }
}

/// No path of a cluster can run. Names a thread for each place where any is waiting.
pub fn report_deadlock<'a>(waiting: impl Iterator<Item = At<'a>>, log: &mut FaultLog) -> Stop {
    let mut parties: Vec<Party> = Vec::new();
    for at in waiting {
        let what = match (at.path.wait, &at.instruction.op) {
            (Wait::Lanes, _) => "waits for other lanes of its warp",
            (_, Op::Mbarrier(_)) => "waits for an mbarrier's phase to complete",
            (_, Op::Async(_)) => "waits for the other warps of its warpgroup",
            _ => "waits for other threads to reach the barrier",
        };
        let party = at.party(at.path.lanes.first(), at.site(), what);
        if parties.len() < 4 && parties.iter().all(|other| other.location != party.location) {
            parties.push(party);
        }
    }
    let message = format!("{}, and no thread is left running to end the wait", parties[0].label);
    let cure = "make every thread that a wait counts on reach it, and check the counts and masks";
    let location = Some(parties[0].location.clone());
    log.add(Fault { location, ..fault(FaultKind::Barrier, message, parties, cure) });
    Stop::Fault
}

/// Two threads of a block have come to different `sync_threads`.
pub fn report_divergence(earlier: Party, later: Party, log: &mut FaultLog) -> Stop {
    let message =
        format!("{} waits at one barrier while {} waits at another", earlier.thread, later.thread);
    let cure = "move the barrier out of the branch, so that every thread of the block reaches the same one";
    log.add(fault(FaultKind::Barrier, message, vec![earlier, later], cure));
    Stop::Fault
}

/// Every block that the GPU has room for is spinning, so the rest will never start.
pub fn report_gridlock(at: At, resident: usize, log: &mut FaultLog) -> Stop {
    let party = at.party(at.path.lanes.first(), at.site(), "spins here");
    let (shape, thread) = (&at.grid.shape, party.thread);
    let message = format!(
        "{thread} waits for blocks that cannot start: an H100 holds only {} of these {} at once, and all of those are waiting",
        resident * shape.blocks_per_cluster,
        shape.blocks()
    );
    let cure =
        "launch no more blocks than fit at once, or end the kernel here and do the rest in another";
    log.add(fault(FaultKind::Deadlock, message, vec![party], cure));
    Stop::Fault
}

/// A barrier for the whole block has completed without a thread, which had exited. Today's GPUs let
/// that pass, but the thread has done none of its share of the work since.
pub fn warn_of_exit(Reporter { at, log }: &mut Reporter, waiter: (Thread, Pc), exit: (Thread, Pc)) {
    let key = (FaultKind::EarlyExit, waiter.1, waiter.1);
    if log.again(key, 1) {
        return;
    }
    let deeds = [(exit, "takes the way out here"), (waiter, "waits for the whole block")];
    let parties = deeds.map(|((thread, site), what)| Party {
        thread,
        location: at.location_of(site).clone(),
        label: format!("{thread} {what}"),
    });
    let message = format!("{} exits while {} waits at a barrier", exit.0, waiter.0);
    let cure = "keep every thread until the last barrier, and guard only its loads and stores";
    log.first(key, 1, 0, fault(FaultKind::EarlyExit, message, parties.into(), cure));
}
