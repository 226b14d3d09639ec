//! A warp during its turn, and what each part of the machine is lent of it.

use super::barrier::Meeting;
use super::calls::Caller;
use super::mbarrier::Mbarriers;
use super::port::Port;
use super::shortcuts::{InlineCache, Sprint};
use super::state::{Cluster, Common};
use super::warp::Warp;
use crate::checks::{Order, Reporter};
use crate::kernel::instruction::Instruction;
use crate::kernel::layout::Placed;
use crate::lanes::Lanes;
use crate::scheduler::Scheduler;
use crate::threads::{At, Grid, Operands, Rows};

pub struct Core<'r, 'a> {
    pub grid: &'r Grid<'r>,
    pub common: &'r mut Common<'a>,
    pub scheduler: &'r mut Scheduler,
    pub cluster: &'r mut Cluster,
    pub warp: &'r mut Warp,
}

impl Core<'_, '_> {
    /// Tells the meter that the path runs the instruction that it is at.
    #[inline(always)]
    pub fn count(&mut self, lanes: Lanes) {
        if let Some(meter) = &mut self.common.viewers.meter {
            let path = &self.warp.paths.running;
            meter.ran(path, path.pc..path.pc + 1);
            meter.ran_only_in(path, path.pc, lanes);
        }
    }

    /// Those of the path for which an instruction's guard is true.
    #[inline(always)]
    pub fn lanes_of(&mut self, placed: &Placed) -> Lanes {
        let lanes = self.warp.paths.running.lanes;
        let Some((predicate, wanted)) = placed.guard else { return lanes };
        self.rows().lanes_where(predicate, wanted, lanes)
    }

    /// Where the rows of the running call start.
    #[inline(always)]
    pub fn frame(&self) -> usize {
        self.cluster.registers.start_of(self.warp.ids.warp, &self.warp.paths.running.frame)
    }

    #[inline(always)]
    pub fn rows(&mut self) -> Rows<'_> {
        let frame = self.frame();
        self.cluster.registers.rows(&mut self.common.dictionary, self.warp.ids.warp, frame)
    }

    #[inline(always)]
    pub fn at(&self) -> At<'_> {
        At::new(self.grid, &self.warp.ids, &self.warp.paths.running)
    }

    #[inline(always)]
    pub fn operands<'s>(&'s mut self, instruction: &'s Instruction) -> Operands<'s> {
        let Warp { ids, paths, .. } = &*self.warp;
        self.cluster.registers.operands(
            &mut self.common.dictionary,
            At { grid: self.grid, ids, path: &paths.running, instruction },
        )
    }

    pub fn order(&mut self) -> Order<'_> {
        let at = At::new(self.grid, &self.warp.ids, &self.warp.paths.running);
        Order { at, knowledge: &mut self.warp.knowledge, timeline: &mut self.cluster.timeline }
    }

    #[inline(always)]
    pub fn port<'s>(
        &'s mut self,
        instruction: &'s Instruction,
    ) -> (Port<'s>, Operands<'s>, &'s mut Mbarriers) {
        let Warp { ids, paths, stacks, taint, knowledge, .. } = &mut *self.warp;
        let Cluster { shared, registers, alive, timeline, mbarriers, neighbours, .. } =
            &mut *self.cluster;
        let Common { global, viewers, log, routes, results, dictionary, .. } = &mut *self.common;
        let at = At { grid: self.grid, ids, path: &paths.running, instruction };
        let (reporter, order) = (Reporter { at, log }, Order { at, knowledge, timeline });
        let port = Port {
            reporter,
            order,
            viewers,
            global,
            shared,
            alive,
            neighbours,
            stacks,
            taint,
            results,
            routes,
        };
        (port, registers.operands(dictionary, at), mbarriers)
    }

    #[inline(always)]
    pub fn meeting<'s>(&'s mut self, instruction: &'s Instruction) -> Meeting<'s> {
        let Warp { ids, paths, knowledge, .. } = &mut *self.warp;
        let Cluster { registers, alive, timeline, barriers, neighbours, .. } = &mut *self.cluster;
        let Common { viewers, log, dictionary, .. } = &mut *self.common;
        let at = At { grid: self.grid, ids, path: &paths.running, instruction };
        let (reporter, order) = (Reporter { at, log }, Order { at, knowledge, timeline });
        let operands = registers.operands(dictionary, at);
        Meeting { reporter, order, viewers, operands, barriers, alive, neighbours }
    }

    #[inline(always)]
    pub fn sprint(&mut self) -> (Sprint<'_>, &mut [InlineCache]) {
        let (frame, events, warp) = (self.frame(), self.cluster.events(), &mut *self.warp);
        let Cluster { registers, shared, timeline, barriers, alive, .. } = &mut *self.cluster;
        let Common {
            global, viewers, watchdog, results, routes, activity, dictionary, caches, ..
        } = &mut *self.common;
        let lanes = warp.paths.running.lanes;
        let sprint = Sprint {
            rows: registers.rows(dictionary, warp.ids.warp, frame),
            lanes,
            writable: if warp.paths.parked.is_empty() { Lanes::ALL } else { lanes },
            grid: self.grid,
            warp,
            global,
            shared,
            timeline,
            barriers,
            alive,
            viewers,
            watchdog,
            results,
            routes,
            activity,
            events,
        };
        (sprint, caches)
    }

    pub fn caller(&mut self) -> Caller<'_> {
        let (Warp { ids, paths, stacks, taint, .. }, registers) =
            (&mut *self.warp, &mut self.cluster.registers);
        let (grid, path, Common { viewers, dictionary, .. }) =
            (self.grid, &mut paths.running, &mut *self.common);
        Caller { grid, ids, path, registers, dictionary, stacks, taint, viewers }
    }
}
