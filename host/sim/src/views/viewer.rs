//! What a view is told as the run goes on.

use std::ops::Range;

use warplab_ptx::{Location, Type};

use crate::alu::{Operation, Row};
use crate::checks::{ByteSet, Storage};
use crate::kernel::instruction::Instruction;
use crate::lanes::Lanes;
use crate::memory::{Offsets, Region, RegionId};
use crate::report::{Action, Views};
use crate::threads::{At, Grid, Seat};

/// Some lanes of a warp at an instruction.
pub struct Event<'a> {
    pub at: At<'a>,
    pub instruction: &'a Instruction,
    pub location: &'a Location,
    /// Those of the path for which the guard is true.
    pub lanes: Lanes,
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
pub trait Viewer: Send {
    fn launching(&mut self, grid: &Grid, global: &Storage) {}
    fn starting(&mut self, grid: &Grid, cluster: u64, global: &Storage) {}
    /// Before any instruction, with how many findings the launch has had.
    fn found(&mut self, findings: usize) {}
    /// Before any instruction.
    fn instruction(&mut self, event: &Event) {}
    fn computed(&mut self, event: &Event, operation: Operation, inputs: &[Row; 4], result: &Row) {}
    fn accessed(&mut self, event: &Event, access: &Access) {}
    /// One lane moved one element of a vector to or from this byte of its stack.
    fn local(&mut self, event: &Event, action: Action, element: usize, place: usize) {}
    /// A call or a return copied some of each lane's stack.
    fn passed(&mut self, event: &Event, from: Range<usize>, to: usize) {}
    /// Each lane took its result from another.
    fn shuffled(&mut self, event: &Event, sources: &[usize; 32]) {}
    fn barrier_passed(&mut self, block: [u32; 3], location: &Location) {}
    fn block_finished(&mut self, seat: &Seat) {}
    /// For each path that was still to run when a fault ended the launch.
    fn stopped(&mut self, event: &Event) {}
    /// `reports` gives, for each finding, the fault that it begins, if it begins one.
    fn launched(&mut self, grid: &Grid, reports: &[Option<usize>]) {}
    fn finish(self: Box<Self>, global: &Storage, views: &mut Views);
}
