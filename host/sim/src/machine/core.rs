//! Executes one instruction for the lanes of one path.

use super::shape::position;
use super::warp::{Path, Warp};
use super::{Block, Cluster, Run, Step, Stop};
use crate::alu::{Operation, Row, WarpFunction};
use crate::lanes::Lanes;
use crate::observers::Event;
use crate::ptx::instruction::{Instruction, Op, Pc, Slot, Special};
use crate::{MULTIPROCESSORS, address};

pub static ZEROS: Row = [0; 32];

/// A warp during its turn, with all that it can reach.
pub struct Core<'r, 'a> {
    pub(super) run: &'r mut Run<'a>,
    pub(super) cluster: &'r mut Cluster,
    pub warp: &'r mut Warp,
    pub path: Path,
}

/// Where a path goes after an instruction.
pub enum Next {
    Following,
    Jump(Pc),
    /// The instruction has moved, stopped or ended the path itself.
    Reconsider,
}

impl Core<'_, '_> {
    #[inline]
    pub(super) fn execute(&mut self, instruction: &Instruction) -> Step<Next> {
        let lanes = match instruction.guard {
            Some((slot, wanted)) => {
                let predicate = self.read(slot);
                self.path.lanes.matching(|lane| (predicate[lane] & 1 != 0) == wanted)
            }
            None => self.path.lanes,
        };
        if !self.warp.suspects.is_empty() {
            self.screen(instruction, lanes);
        }
        if self.run.state.observers.any() {
            self.notify(|observer, event| observer.instruction(event), instruction, lanes);
        }
        if instruction.guard.is_some() && matches!(instruction.op, Op::Branch(_)) {
            self.path.last_choice = self.path.pc;
        }
        if !lanes.any() {
            return Ok(Next::Following);
        }
        match &instruction.op {
            Op::Compute(operation, whole_warp) => {
                self.compute(instruction, lanes, *operation, *whole_warp)
            }
            Op::Special(special) => {
                self.write(instruction.outputs[0], lanes, &self.special(*special, lanes))
            }
            Op::LocalAddress { parameters, offset } => {
                let area = address::of_local_area(self.path.callers.len(), *parameters);
                self.write(instruction.outputs[0], lanes, &[area.wrapping_add(*offset); 32]);
            }
            Op::Memory(op) => return Ok(self.memory(instruction, lanes, op)),
            Op::Branch(target) => {
                self.keep_only(lanes);
                return Ok(Next::Jump(*target));
            }
            Op::Switch(targets) => return self.switch(instruction, lanes, targets),
            Op::Call(call) => return self.call(instruction, lanes, call),
            Op::Return => return Ok(self.return_to_caller(lanes)),
            Op::Exit => return Ok(self.exit(lanes)),
            Op::Trap => return Err(self.report_trap(lanes.first(), "panicked or trapped")),
            Op::Barrier(op) => return self.barrier(instruction, lanes, *op),
            Op::ClusterArrive { relaxed } => self.arrive_in_cluster(lanes, *relaxed),
            Op::ClusterWait => return Ok(self.wait_for_cluster(lanes)),
            Op::Fence(scope) => self.fence(lanes, *scope),
            Op::ProxyFence => self.proxy_fence(lanes),
            Op::Collective(collective) => return self.collective(instruction, lanes, *collective),
            Op::Mbarrier(op) => return self.mbarrier(instruction, lanes, *op),
            Op::Async(op) => return self.asynchronous(instruction, lanes, *op),
            Op::Nothing => {}
            Op::Unsupported(error) => return Err(Stop::Error(error.clone())),
        }
        Ok(Next::Following)
    }

    #[inline]
    fn compute(
        &mut self,
        instruction: &Instruction,
        lanes: Lanes,
        operation: Operation,
        whole_warp: Option<WarpFunction>,
    ) {
        let inputs = [0, 1, 2, 3].map(|index| self.input(instruction, index));
        let mut result = ZEROS;
        match whole_warp {
            Some(function) if lanes.0 != 1 => function(inputs, &mut result),
            _ => lanes
                .iter()
                .for_each(|lane| result[lane] = operation.apply(inputs.map(|row| row[lane]))),
        }
        if self.run.state.observers.any() {
            let inputs = inputs.map(|row| *row);
            self.notify(
                |observer, event| observer.computed(event, operation, &inputs, &result),
                instruction,
                lanes,
            );
        }
        self.write(instruction.outputs[0], lanes, &result);
    }

    fn switch(&mut self, instruction: &Instruction, lanes: Lanes, targets: &[Pc]) -> Step<Next> {
        let index = self.keep_first_group(instruction, lanes) as u32;
        match targets.get(index as usize) {
            Some(&target) => Ok(Next::Jump(target)),
            None => {
                Err(self.report_trap(lanes.first(), "jumped past the end of a table of branches"))
            }
        }
    }

    /// Keeps the lanes whose first input is the same as the first lane's, and returns it. The rest
    /// of `lanes` try the instruction again later.
    pub fn keep_first_group(&mut self, instruction: &Instruction, lanes: Lanes) -> u64 {
        self.keep_only(lanes);
        let values = self.input(instruction, 0);
        let value = values[lanes.first()];
        self.path.lanes = lanes.matching(|lane| values[lane] == value);
        if self.path.lanes != lanes {
            self.warp.park(Path { lanes: lanes - self.path.lanes, ..self.path.clone() });
        }
        value
    }

    fn special(&self, special: Special, lanes: Lanes) -> Row {
        let (shape, rank) = (self.run.shape, self.warp.rank as u64);
        let value = match special {
            Special::Thread(axis) => return self.run.thread_positions[self.warp_in_block()][axis],
            Special::Clock => return [self.run.executed; 32],
            Special::BlockSize(axis) => shape.block[axis],
            Special::Block(axis) => self.block().position[axis],
            Special::GridSize(axis) => shape.grid[axis],
            Special::Cluster(axis) => self.block().position[axis] / shape.cluster[axis],
            Special::Clusters(axis) => shape.grid_in_clusters()[axis],
            Special::BlockInCluster(axis) => position(rank, shape.cluster)[axis],
            Special::ClusterSize(axis) => shape.cluster[axis],
            Special::Rank => rank as u32,
            Special::Ranks => shape.blocks_per_cluster as u32,
            Special::Warp => self.warp_in_block() as u32,
            Special::Multiprocessor => {
                (self.cluster.number * shape.blocks_per_cluster as u64 + rank) as u32
                    % MULTIPROCESSORS
            }
            Special::DynamicSharedBytes => self.run.dynamic_shared_bytes,
            Special::ActiveMask => lanes.0,
        };
        [value.into(); 32]
    }

    #[inline(always)]
    pub fn read(&self, slot: Slot) -> &Row {
        self.read_in(self.path.frame.registers, slot)
    }

    /// From the frame whose registers start at `base`.
    #[inline(always)]
    pub fn read_in(&self, base: usize, slot: Slot) -> &Row {
        match slot {
            Slot::Register(register) => &self.warp.registers[base + register as usize],
            Slot::Constant(constant) => &self.run.program.constants[constant as usize],
        }
    }

    /// Zeros for an input that the instruction lacks.
    #[inline(always)]
    pub fn input(&self, instruction: &Instruction, index: usize) -> &Row {
        instruction.inputs.get(index).map_or(&ZEROS, |&slot| self.read(slot))
    }

    #[inline(always)]
    pub fn write(&mut self, register: u32, lanes: Lanes, values: &Row) {
        self.write_in(self.path.frame.registers, register, lanes, values);
    }

    #[inline(always)]
    pub fn write_in(&mut self, base: usize, register: u32, lanes: Lanes, values: &Row) {
        let row = &mut self.warp.registers[base + register as usize];
        if lanes == Lanes::ALL {
            *row = *values;
        } else {
            lanes.iter().for_each(|lane| row[lane] = values[lane]);
        }
    }

    pub(super) fn block(&self) -> &Block {
        &self.cluster.blocks[self.warp.rank]
    }

    pub fn warp_in_block(&self) -> usize {
        self.warp.index - self.warp.rank * self.run.shape.warps_per_block
    }

    /// For each warp of one of the cluster's blocks, the threads that have not exited.
    pub fn alive_in(&self, rank: usize) -> &[Lanes] {
        let warps = self.run.shape.warps_per_block;
        &self.cluster.alive[rank * warps..][..warps]
    }

    pub fn is_running(&self, rank: usize) -> bool {
        self.alive_in(rank).iter().any(|lanes| lanes.any())
    }

    pub fn site(&self) -> Pc {
        self.path.site(self.run.program)
    }

    /// Tells each observer about the instruction in hand.
    pub fn notify(
        &mut self,
        mut tell: impl FnMut(&mut dyn crate::observers::Observer, &Event),
        instruction: &Instruction,
        lanes: Lanes,
    ) {
        if !self.run.state.observers.any() {
            return;
        }
        let event = Event {
            instruction,
            location: &self.run.program.code[self.site() as usize].location,
            lanes,
            path: self.path.lanes,
            block: self.block().position,
            block_size: self.run.shape.block,
            warp: self.warp_in_block(),
            registers: self.path.frame.registers,
            regions: &self.run.state.regions,
        };
        self.run.state.observers.each(|observer| tell(observer, &event));
    }
}
