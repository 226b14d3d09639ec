//! What a view is told as the run goes on.

use std::any::Any;
use std::ops::Range;

use warplab_ptx::{Location, Type, ValidLaunch};

use super::Meter;
use crate::alu::Operation;
use crate::checks::{ByteSet, Storage};
use crate::kernel::instruction::{Instruction, Op, Program};
use crate::lanes::Lanes;
use crate::memory::{Offsets, Region, RegionId, Request};
use crate::report::{Action, Recording, Trace};
use crate::rows::Row;
use crate::threads::{At, Grid, WarpIds};

/// Some lanes of a warp at an instruction.
pub struct Event<'a> {
    pub at: At<'a>,
    pub instruction: &'a Instruction,
    pub location: &'a Location,
    /// Those of the path for which the guard is true.
    pub lanes: Lanes,
}

impl Event<'_> {
    /// The line that its cost goes to.
    pub fn line(&self) -> u32 {
        self.at.grid.program.code[self.at.site() as usize].line()
    }

    /// Lanes that do not take a branch are still at work in it.
    pub fn lanes_at_work(&self) -> Lanes {
        if let Op::Branch(_) = self.instruction.op { self.at.path.lanes } else { self.lanes }
    }

    /// Floating-point, for each thread, and those of the tensor cores.
    pub fn multiply_adds(&self) -> u64 {
        self.instruction.multiply_adds() * self.lanes.len() as u64
    }
}

/// What the lanes of an [`Event`] did to one array.
pub struct Access<'a> {
    pub id: RegionId,
    pub region: &'a Region,
    pub action: Action,
    pub offsets: &'a Offsets,
    pub ty: Type,
    pub count: usize,
    /// For each of the `count` elements, what each lane read or left. An atomic's old values follow.
    pub rows: &'a [Row],
    /// Lanes that were out of bounds or misaligned, and lanes that read what was never written.
    pub refused: Lanes,
    pub unset: Lanes,
    /// The region's bytes that have still never been written.
    pub unset_bytes: &'a ByteSet,
    /// For the work of an engine, the lane that asked for it. The lanes are then only its pieces.
    pub issuer: Option<usize>,
    /// The lane and the number of each finding that is new.
    pub findings: &'a [(usize, usize)],
}

impl Access<'_> {
    pub fn bytes(&self) -> usize {
        self.count * self.ty.bytes()
    }
}

#[allow(unused_variables)]
pub trait Viewer: Any + Send {
    fn preparing(&mut self, grid: &Grid, launch: &ValidLaunch) {}
    fn launching(&mut self, grid: &Grid, global: &Storage) {}
    fn starting(&mut self, grid: &Grid, cluster: u64, global: &Storage) {}
    /// After that, with the ids of the cluster's first warp.
    fn entering(&mut self, grid: &Grid, ids: &WarpIds) {}
    /// Before any instruction, with how many findings the launch has had.
    fn found(&mut self, findings: usize) {}
    /// Before any instruction.
    fn instruction(&mut self, event: &Event) {}
    fn computed(&mut self, event: &Event, operation: Operation, inputs: &[Row; 4], result: &Row) {}
    fn accessed(&mut self, event: &Event, access: &Access) {}
    /// Before the lanes use these addresses of their stacks.
    fn reached_stack(&mut self, event: &Event, request: &Request) {}
    /// One lane moved one element of a vector to or from this byte of its stack.
    fn local(&mut self, event: &Event, action: Action, element: usize, place: usize) {}
    /// A call or a return copied some of each lane's stack.
    fn passed(&mut self, event: &Event, from: Range<usize>, to: usize) {}
    /// Each lane took its result from another.
    fn shuffled(&mut self, event: &Event, sources: &[usize; 32]) {}
    fn barrier_passed(&mut self, block: [u32; 3], location: &Location) {}
    fn block_finished(&mut self, ids: &WarpIds) {}
    /// For each path that was still to run when a fault ended the launch.
    fn stopped(&mut self, event: &Event) {}
    /// `reports` gives, for each finding, the fault that it begins, if it begins one.
    fn launched(&mut self, grid: &Grid, reports: &[Option<usize>]) {}
    fn finish(self: Box<Self>, global: &Storage, views: &mut Views) {}
}

/// A viewer that can tell the cost of a whole launch from a sample of it.
pub trait Profiler: Viewer {
    /// Whether it wants the exact counts of each launch.
    fn wants_counts(&self) -> bool;
    fn counted(&mut self, program: &Program, meter: Meter);
    /// Whether a small sample of each launch will do for it, so that the launch itself can run at full speed.
    fn is_rough(&self) -> bool;
    /// How much work the simulator has done, in warp instructions or the like.
    fn effort(&self) -> u64;
    /// Forgets what it has seen of the running launch.
    fn start_again(&mut self);
    /// Neighbouring clusters follow. Those before `first_counted` only warm the cache, and
    /// `is_warm` says whether they are all that may share data with the rest.
    fn start_patch(&mut self, first_counted: u64, is_warm: bool);
    /// Whether clusters that are this far apart have shared a line, give or take a patch's length.
    fn found_sharing(&self, distance: u64, length: u64) -> bool;
    /// From now on, each of the warp's instructions stands for this many, since passes of a loop
    /// are skipped.
    fn weigh(&mut self, ids: &WarpIds, factor: f64);
    /// Undoes the last `weigh`.
    fn stop_weighing(&mut self, ids: &WarpIds);
}

/// Each is present when [`Watch`](crate::Watch) asked for it.
#[derive(Default)]
pub struct Views {
    pub trace: Option<Trace>,
    pub recording: Option<Recording>,
    pub profiler: Option<Box<dyn Profiler>>,
}
