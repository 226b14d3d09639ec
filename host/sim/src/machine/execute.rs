//! Executes one instruction, by lending the part of the machine that it needs what that may touch.

use super::collective::{self, Exchange};
use super::mbarrier::{self, Phase};
use super::parts::Core;
use super::port::Port;
use super::state::Common;
use super::warp::Warp;
use super::{aiming, builtins, calls, compute, copies, tensor_cores, textures};
use crate::checks::{Reporter, masks, resources};
use crate::error::{Step, Stop};
use crate::kernel::instruction::{
    AsyncOp, Call, Collective, Engine, Instruction, MbarrierOp, MemoryOp, Op, Pc, Slot, Special,
};
use crate::kernel::layout::Placed;
use crate::lanes::Lanes;
use crate::memory::address;
use crate::report::Action;
use crate::rows::vectorised;
use crate::threads::{At, Wait};

/// Where a path goes after an instruction.
pub enum Next {
    Following,
    Jump(Pc),
    /// The instruction has moved, stopped or ended the path itself.
    Reconsider,
}

vectorised!(
    /// Unless it is followed, by [anyone](Core::is_followed) or for a `wgmma`, its short cut has been tried.
    pub fn execute(
        core: &mut Core,
        instruction: &Instruction,
        placed: &Placed,
        is_followed: bool,
    ) -> Step<Next> {
        core.execute(instruction, placed, is_followed || instruction.may_be_undefined)
    }
);

impl Core<'_, '_> {
    #[inline(always)]
    fn execute(
        &mut self,
        instruction: &Instruction,
        placed: &Placed,
        is_heard_of: bool,
    ) -> Step<Next> {
        let lanes = self.lanes_of(placed);
        self.count(lanes);
        let is_tainted = is_heard_of && self.announce(instruction, lanes);
        match &instruction.op {
            Op::Branch(target) => return Ok(self.branch(placed, lanes, *target)),
            _ if !lanes.any() => {}
            Op::Compute(operation) => {
                compute::compute(self, instruction, placed, lanes, *operation)
            }
            Op::Memory(op) => {
                if is_tainted || !aiming::try_access(self, placed, lanes, is_heard_of) {
                    return Ok(self.memory(instruction, lanes, op));
                }
            }
            Op::Special(special) if *special != Special::Clock => {
                let values = self.at().special(*special, lanes);
                self.operands(instruction).write_words(0, lanes, &values);
            }
            Op::LocalAddress { parameters, offset } => {
                let address = self.warp.paths.running.local_address(*parameters, *offset);
                let mut operands = self.operands(instruction);
                let home = operands.home_of_output(0);
                operands.rows.write_uniform(home, lanes, address);
            }
            Op::Barrier(op) => {
                let wait = self.meeting(instruction).arrive(lanes, *op)?;
                return Ok(self.wait(lanes, wait));
            }
            Op::Collective(collective) => {
                let (alive, masks) = (
                    self.cluster.alive.warps[self.warp.ids.warp],
                    self.operands(instruction).words(0),
                );
                let wait = self.collective(
                    instruction,
                    lanes,
                    *collective,
                    masks::name_each_other(&masks, lanes, alive),
                )?;
                return Ok(self.wait(lanes, wait));
            }
            Op::Return if !self.warp.paths.running.callers.is_empty() => {
                self.warp.paths.keep_only(lanes);
                self.caller().leave();
                return Ok(Next::Reconsider);
            }
            Op::Return | Op::Exit => return Ok(self.exit(instruction, lanes)),
            Op::Call(call) => return self.call(instruction, lanes, call),
            _ => return self.execute_rarer(instruction, lanes),
        }
        Ok(Next::Following)
    }

    #[inline(always)]
    fn branch(&mut self, placed: &Placed, lanes: Lanes, target: Pc) -> Next {
        let paths = &mut self.warp.paths;
        if placed.guard.is_some() {
            paths.running.last_choice = paths.running.pc;
        }
        if !lanes.any() {
            return Next::Following;
        }
        paths.keep_only(lanes);
        Next::Jump(target)
    }

    /// Apart from `execute`, so that that stays small.
    #[inline(never)]
    fn execute_rarer(&mut self, instruction: &Instruction, lanes: Lanes) -> Step<Next> {
        let mut wait = None;
        match &instruction.op {
            Op::Special(_) => {
                let clock = self.common.watchdog.read_clock();
                self.operands(instruction).write(0, lanes, &[clock; 32]);
            }
            Op::Switch(targets) => {
                let target = targets.get(self.keep_first_group(instruction, lanes) as u32 as usize);
                let what = "jumped past the end of a table of branches";
                return target.map(|&pc| Next::Jump(pc)).ok_or_else(|| self.trap(lanes, what));
            }
            Op::Trap => return Err(self.trap(lanes, "panicked or trapped")),
            Op::ClusterArrive { relaxed } => {
                self.meeting(instruction).arrive_in_cluster(lanes, *relaxed)
            }
            Op::ClusterWait => {
                let has_passed = self.meeting(instruction).pass_cluster_barrier(lanes);
                wait = (!has_passed).then(|| Wait::Event(self.cluster.events()));
            }
            Op::Fence(ordering, None) => self.order().fence(lanes, *ordering),
            Op::Fence(ordering, Some(part)) => {
                self.order().restricted_fence(lanes, *ordering, *part)
            }
            Op::ProxyFence { shared, global } => {
                self.order().proxy_fence(lanes, [*shared, *global])
            }
            Op::Mbarrier(op) => {
                let (mut port, mut operands, mbarriers) = self.port(instruction);
                match mbarrier::operate(&mut port, mbarriers, &mut operands, lanes, *op)? {
                    Phase::NotAwaited | Phase::Over => {}
                    Phase::Pending if matches!(op, MbarrierOp::Wait { blocks: true, .. }) => {
                        wait = Some(Wait::Event(self.cluster.events()));
                    }
                    Phase::Pending => return Ok(self.poll(0, false)),
                }
            }
            Op::Async(op) => wait = self.asynchronous(instruction, lanes, *op)?,
            Op::Image(_, _, error) if !self.grid.has_images => {
                return Err(Stop::Error(*error.clone()));
            }
            Op::Image(op, geometry, _) => {
                let (mut port, mut operands, _) = self.port(instruction);
                textures::operate(&mut port, &mut operands, lanes, *op, *geometry)?
            }
            Op::WaitForPriorGrid => {
                wait = self.grid.is_prior_grid_running.then(|| Wait::Event(self.cluster.events()))
            }
            Op::Unsupported(error) => return Err(Stop::Error(error.clone())),
            _ => {}
        }
        Ok(self.wait(lanes, wait))
    }

    #[inline(always)]
    fn wait(&mut self, lanes: Lanes, wait: Option<Wait>) -> Next {
        let Some(wait) = wait else { return Next::Following };
        self.warp.paths.keep_only(lanes);
        self.warp.paths.running.wait = wait;
        Next::Reconsider
    }

    /// Whether anything has to hear of every instruction.
    #[inline(always)]
    pub fn is_followed(&self) -> bool {
        self.warp.taint.is_spreading()
            | self.cluster.nans.any()
            | self.common.watchdog.is_observing()
            | self.common.viewers.any()
    }

    /// Before an instruction runs. Says whether it names a register with undefined bits.
    #[inline(never)]
    fn announce(&mut self, instruction: &Instruction, lanes: Lanes) -> bool {
        let Warp { ids, paths, taint, in_flight, .. } = &mut *self.warp;
        let Common { global, viewers, log, watchdog, skipper, dictionary, .. } = &mut *self.common;
        let at = At { grid: self.grid, ids, path: &paths.running, instruction };
        let (operands, reporter) =
            (&mut self.cluster.registers.operands(dictionary, at), &mut Reporter { at, log });
        if let Some(skipper) = skipper {
            skipper.consider(at, operands, viewers.profiler());
        }
        let is_tainted = taint.may_meet(instruction) && taint.meets(operands.base, instruction);
        if is_tainted {
            taint.screen(reporter, operands, lanes);
        }
        if let Some(observer) = watchdog.observer() {
            observer.observe(at, operands, lanes);
        }
        if in_flight.any() {
            in_flight.screen(reporter, operands, lanes);
        }
        if self.cluster.nans.any() && lanes.any() {
            self.cluster.nans.follow(reporter, operands, lanes, &global.regions);
        }
        viewers.tell(at, lanes, |viewer, event| {
            viewer.found(reporter.log.len());
            viewer.instruction(event)
        });
        is_tainted
    }

    #[inline(never)]
    fn memory(&mut self, instruction: &Instruction, mut lanes: Lanes, op: &MemoryOp) -> Next {
        // An observer has to see each thread run undisturbed.
        if op.strength.is_strong() && !self.common.watchdog.is_observing() {
            let held = self.scheduler.hold_back(lanes);
            self.warp.paths.hold_back(held);
            lanes -= held;
            if !lanes.any() {
                let is_left = self.warp.paths.running.lanes.any();
                return if is_left { Next::Following } else { Next::Reconsider };
            }
        }
        if op.action == Action::Write {
            self.common.results.count_store(self.warp.paths.running.pc, lanes);
        }
        let (mut port, mut operands, _) = self.port(instruction);
        let Some(news) = port.access(&mut operands, lanes, op) else { return Next::Following };
        self.common.activity.signalled |= news.changed_memory;
        news.seen.map_or(Next::Following, |seen| self.poll(seen, news.is_global))
    }

    /// After a load that may be part of a spin-wait, with a hash of what it saw.
    fn poll(&mut self, seen: u64, on_global_memory: bool) -> Next {
        if !self.warp.paths.sees_again(seen) {
            return Next::Following;
        }
        self.common.activity.spun |= on_global_memory;
        let path = &mut self.warp.paths.running;
        (path.pc, path.wait) = (path.pc + 1, Wait::Yielded);
        Next::Reconsider
    }

    #[inline(never)]
    fn call(&mut self, instruction: &Instruction, lanes: Lanes, call: &Call) -> Step<Next> {
        let index = self.keep_first_group(instruction, lanes).wrapping_sub(address::of_function(0))
            as usize;
        let (program, lanes) = (self.grid.program, self.warp.paths.running.lanes);
        let Some(routine) = program.routines.get(index).filter(|routine| !routine.name.is_empty())
        else {
            return Err(self.trap(lanes, "called an address that is no function's"));
        };
        let Some(start) = routine.start else {
            for lane in lanes.iter() {
                let printed =
                    builtins::call(&mut self.port(instruction).0, &routine.name, call, lane)?;
                builtins::keep_printed(&mut self.common.printed, &printed);
            }
            return Ok(Next::Following);
        };
        if calls::stack_is_full(&self.warp.paths.running) {
            return Err(self.trap(lanes, "overflowed its stack"));
        }
        self.check_budget(self.warp.paths.running.pc)?;
        let is_indirect = matches!(instruction.inputs[0], Slot::Register(_));
        self.caller().enter(index, start, call, is_indirect);
        self.check_stack(instruction);
        Ok(Next::Reconsider)
    }

    /// For a path that has just made this call.
    fn check_stack(&mut self, call: &Instruction) {
        let Warp { ids, paths, .. } = &*self.warp;
        let at = At { grid: self.grid, ids, path: &paths.running, instruction: call };
        resources::check_stack(&mut Reporter { at, log: &mut self.common.log });
    }

    #[inline(never)]
    fn exit(&mut self, instruction: &Instruction, lanes: Lanes) -> Next {
        self.cluster.alive.warps[self.warp.ids.warp] -= lanes;
        self.meeting(instruction).exit(lanes);
        self.warp.paths.wake(Wait::Lanes);
        self.common.activity.signalled = true;
        if !self.cluster.alive.any_in_block(self.warp.ids.rank) {
            self.common.watchdog.block_finished();
            self.common.viewers.each(|viewer| viewer.block_finished(&self.warp.ids));
        }
        self.warp.paths.keep_only(lanes);
        self.warp.paths.running.lanes = Lanes::NONE;
        Next::Reconsider
    }

    /// `are_all_here` says that the lanes name only each other.
    #[inline(never)]
    fn collective(
        &mut self,
        instruction: &Instruction,
        lanes: Lanes,
        collective: Collective,
        are_all_here: bool,
    ) -> Step<Option<Wait>> {
        self.common.watchdog.note_collective();
        let mut others = Vec::new();
        if !are_all_here {
            let (program, alive) =
                (self.grid.program, self.cluster.alive.warps[self.warp.ids.warp]);
            let (mut port, operands, _) = self.port(instruction);
            masks::check(&mut port.reporter, &operands.words(0), lanes, alive)?;
            let Warp { ids, paths, .. } = &mut *self.warp;
            let operands = &mut self.cluster.registers.operands_in(
                &mut self.common.dictionary,
                self.grid.layout,
                ids.warp,
                &paths.running.frame,
                instruction,
            );
            match collective::gather(program, paths, operands, [lanes, alive], collective) {
                Some(members) => others = members,
                None => return Ok(Some(Wait::Lanes)),
            }
        }
        let (mut port, mut operands, _) = self.port(instruction);
        if collective.needs_whole_warp() {
            masks::check_whole_warp(&mut port.reporter, lanes)?;
        }
        match collective {
            Collective::Mma { .. } | Collective::Wgmma(_) if port.order.at.grid.is_sampled => {}
            Collective::Matrices { action, count, transpose } => {
                tensor_cores::matrices(&mut port, &mut operands, lanes, action, count, transpose)
            }
            Collective::Mma { product, rows, inner } => {
                tensor_cores::mma(&mut port, &mut operands, product, [rows, inner])
            }
            Collective::Wgmma(wgmma) => {
                tensor_cores::wgmma(&mut port, &mut operands, lanes, wgmma)?;
                let (site, now, base) =
                    (port.order.at.site(), port.order.timeline.now, operands.base);
                for &output in &instruction.outputs {
                    self.warp.in_flight.issue(base + output as usize, site, now);
                }
            }
            _ => {
                let Port { order, taint, viewers, .. } = port;
                collective::exchange(
                    &mut Exchange { operands, order, taint, viewers },
                    lanes,
                    &others,
                    collective,
                );
            }
        }
        Ok(None)
    }

    fn asynchronous(
        &mut self,
        instruction: &Instruction,
        lanes: Lanes,
        op: AsyncOp,
    ) -> Step<Option<Wait>> {
        let (mut port, operands, mbarriers) = self.port(instruction);
        match op {
            AsyncOp::Copy { bytes } => copies::copy(&mut port, &operands, lanes, bytes),
            AsyncOp::BulkLoad { tile, multicast } => lanes.iter().try_for_each(|lane| {
                copies::bulk_load(&mut port, mbarriers, &operands, lane, tile, multicast)
            })?,
            AsyncOp::BulkStore { tile } => lanes
                .iter()
                .try_for_each(|lane| copies::bulk_store(&mut port, &operands, lane, tile))?,
            AsyncOp::WgmmaFence => port.order.knowledge.tensor_ready = true,
            AsyncOp::Commit(engine) => port.order.commit(lanes, engine),
            AsyncOp::Wait(engine, allowed) => {
                port.order.wait_for_groups(lanes, engine, allowed);
                if engine == Engine::Tensor {
                    self.warp.in_flight.done = port.order.knowledge.waited_for(0, engine);
                    return Ok(Some(self.meeting(instruction).arrive_in_warpgroup(lanes)));
                }
            }
        }
        Ok(None)
    }

    /// Moves the path past the barrier that it was waiting at.
    pub fn leave_barrier(&mut self, number: usize) {
        let instruction = &self.grid.program.code[self.warp.paths.running.pc as usize];
        self.meeting(instruction).leave(number);
        self.warp.paths.running.pc += 1;
    }

    pub fn check_budget(&mut self, target: Pc) -> Step {
        let at = At::new(self.grid, &self.warp.ids, &self.warp.paths.running);
        self.common.watchdog.check(Reporter { at, log: &mut self.common.log }, target)
    }

    fn trap(&mut self, lanes: Lanes, what: &str) -> Stop {
        let at = At::new(self.grid, &self.warp.ids, &self.warp.paths.running);
        Reporter { at, log: &mut self.common.log }.trap(lanes.first(), what)
    }

    /// Keeps the lanes whose first input is the same as the first lane's, and returns it.
    fn keep_first_group(&mut self, instruction: &Instruction, lanes: Lanes) -> u64 {
        let operands = self.operands(instruction);
        let value = operands.lane(0, lanes.first());
        let group = match instruction.inputs[0] {
            Slot::Constant(_) if matches!(instruction.op, Op::Call(_)) => lanes,
            _ => lanes.filter(|lane| operands.lane(0, lane) == value),
        };
        self.warp.paths.keep_group(lanes, group);
        value
    }
}
