//! What watches a run without changing it.
//!
//! The checks are always on, and the machine calls them directly. The views are [`Observer`]s,
//! which cost one untaken branch for each instruction of a warp when none is attached.

mod counters;
mod findings;
mod races;
mod recording;
mod trace;
mod traffic;
mod unwritten;

use std::ops::Range;

pub use findings::Findings;
pub use races::{Class, Conflict, Shadow, Stamp, StampFormat, Stretch, Visit};
pub use unwritten::unwritten;

use crate::alu::{Operation, Row};
use crate::lanes::Lanes;
use crate::machine::Region;
use crate::machine::shape::position;
use crate::ptx::instruction::Instruction;
use crate::{Action, Launch, Location, Options, Thread, Type, Views};

/// A warp at an instruction.
pub struct Event<'a> {
    pub instruction: &'a Instruction,
    pub location: &'a Location,
    pub lanes: Lanes,
    /// `lanes`, and those for which the guard is false.
    pub path: Lanes,
    pub block: [u32; 3],
    pub block_size: [u32; 3],
    /// Within its block.
    pub warp: usize,
    /// Where the registers of the running call start.
    pub registers: usize,
    pub regions: &'a [Region],
}

impl Event<'_> {
    fn thread(&self, lane: usize) -> Thread {
        Thread {
            block: self.block,
            thread: position((32 * self.warp + lane) as u64, self.block_size),
        }
    }
}

/// What the lanes of an [`Event`] did to one array.
pub struct Access<'a> {
    pub region: usize,
    pub action: Action,
    pub offsets: &'a [i64; 32],
    pub ty: Type,
    pub count: usize,
    /// For each of the `count` elements, what memory now holds.
    pub rows: &'a [Row],
    /// Lanes that were out of bounds or misaligned, and lanes that read what was never written.
    pub refused: Lanes,
    pub unset: Lanes,
    /// For the work of an engine, the lane that asked for it. The lanes are then only its pieces.
    pub issuer: Option<usize>,
    /// The lane and the number of each finding that is new.
    pub findings: &'a [(usize, usize)],
}

impl Access<'_> {
    fn bytes(&self) -> usize {
        self.count * self.ty.bytes()
    }
}

#[allow(unused_variables)]
pub trait Observer {
    fn launching(&mut self, launch: &Launch) {}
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
    fn block_finished(&mut self, block: [u32; 3]) {}
    /// `reports` gives, for each finding, the fault in the report that it begins.
    fn finish(self: Box<Self>, regions: &[Region], reports: &[Option<usize>], views: &mut Views);
}

#[derive(Default)]
pub struct Observers(Vec<Box<dyn Observer>>);

impl Observers {
    pub fn new(options: &Options) -> Self {
        let mut all: Vec<Box<dyn Observer>> = Vec::new();
        if options.counters {
            all.push(Box::<counters::Counting>::default());
        }
        if let Some(rows) = options.trace {
            all.push(Box::new(trace::Tracing::new(rows, options.only_block)));
        }
        if let Some(touches) = options.record {
            all.push(Box::new(recording::Recorder::new(touches, options.only_block)));
        }
        Self(all)
    }

    #[inline(always)]
    pub fn any(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn each(&mut self, mut tell: impl FnMut(&mut dyn Observer)) {
        self.0.iter_mut().for_each(|observer| tell(observer.as_mut()));
    }

    pub fn finish(self, regions: &[Region], reports: &[Option<usize>]) -> Views {
        let mut views = Views::default();
        self.0.into_iter().for_each(|observer| observer.finish(regions, reports, &mut views));
        views
    }
}
