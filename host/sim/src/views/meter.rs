//! Exact counts for each instruction. It is no viewer: it keeps up with the fast path, and each
//! worker has one of its own.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::traffic::{self, Accessed, Cost};
use crate::deltas::DeltasId;
use crate::kernel::instruction::{Op, Pc};
use crate::lanes::Lanes;
use crate::memory::{Pattern, Spread};
use crate::report::{Action, Memory};
use crate::rows::{self, Words, vectorised};
use crate::threads::{At, Path};

/// What one instruction has done, over all its runs.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub runs: u64,
    /// The lanes of the path, and those of them for which the guard was false.
    pub path_lanes: u64,
    pub guarded_lanes: u64,
    /// The runs in which it was for all.
    pub idle_runs: u64,
    pub stack_accesses: u64,
    /// For each thread, in global memory and then in shared.
    pub atomics: [u64; 2],
    pub atomic_conflicts: u64,
    /// What it has [paid](Cost), and the fewest that could do. By memory, and for loads and then stores.
    pub traffic: [[[u64; 2]; 2]; 2],
}

pub struct Meter {
    readings: Vec<Reading>,
    /// Outside the calls below: how much more often each instruction has run than the one before it, and
    /// in how many more lanes.
    steps: Vec<[i64; 2]>,
    /// Within a call that has a source line: by the instruction and that call.
    called: FxHashMap<(Pc, Pc), Reading>,
    /// For each instruction's reads and its writes.
    shapes: Vec<[Option<Box<Shape>>; 2]>,
}

/// How an instruction's lanes lay last time. Most keep to one shape, and only move it about.
struct Shape {
    kind: (Lanes, Pattern, u32, Memory),
    offsets: Words,
    /// Those that the offsets came from, if they did.
    deltas: Option<DeltasId>,
    /// By the lowest offset, within a sector.
    costs: [Option<Cost>; 32],
}

impl std::ops::AddAssign for Reading {
    fn add_assign(&mut self, other: Self) {
        let counts = |it: &Self| {
            [
                it.runs,
                it.path_lanes,
                it.guarded_lanes,
                it.idle_runs,
                it.stack_accesses,
                it.atomic_conflicts,
            ]
        };
        let Self {
            runs,
            path_lanes,
            guarded_lanes,
            idle_runs,
            stack_accesses,
            atomic_conflicts,
            atomics,
            traffic,
        } = self;
        let own = [runs, path_lanes, guarded_lanes, idle_runs, stack_accesses, atomic_conflicts]
            .into_iter();
        let own = own.chain(atomics).chain(traffic.as_flattened_mut().as_flattened_mut());
        let theirs = counts(&other)
            .into_iter()
            .chain(other.atomics)
            .chain(other.traffic.into_iter().flatten().flatten());
        own.zip(theirs).for_each(|(own, theirs)| *own += theirs);
    }
}

impl Meter {
    pub fn for_instructions(count: usize) -> Self {
        let shapes = std::iter::repeat_with(Default::default).take(count).collect();
        let (readings, steps) = (vec![Reading::default(); count], vec![[0; 2]; count + 1]);
        Self { readings, steps, called: Default::default(), shapes }
    }

    #[inline(always)]
    fn at(&mut self, path: &Path, pc: Pc) -> &mut Reading {
        match path.frame.site {
            None => &mut self.readings[pc as usize],
            Some(call) => self.called.entry((pc, call)).or_default(),
        }
    }

    /// The path has run these instructions.
    #[inline(never)]
    pub fn ran(&mut self, path: &Path, stretch: Range<Pc>) {
        let lanes = path.lanes.len() as u64;
        if path.frame.site.is_some() {
            return stretch.for_each(|pc| {
                let Reading { runs, path_lanes, .. } = self.at(path, pc);
                (*runs, *path_lanes) = (*runs + 1, *path_lanes + lanes);
            });
        }
        for (pc, sign) in [(stretch.start, 1), (stretch.end, -1)] {
            let [runs, all_lanes] = &mut self.steps[pc as usize];
            (*runs, *all_lanes) = (*runs + sign, *all_lanes + sign * lanes as i64);
        }
    }

    /// One of those had its guard true in only these lanes.
    #[inline(never)]
    pub fn ran_only_in(&mut self, path: &Path, pc: Pc, lanes: Lanes) {
        let reading = self.at(path, pc);
        reading.guarded_lanes += (path.lanes - lanes).len() as u64;
        reading.idle_runs += u64::from(!lanes.any());
    }

    pub fn reached_stack(&mut self, path: &Path) {
        self.at(path, path.pc).stack_accesses += 1;
    }

    /// `refused` are the lanes that asked for it too, and were out of bounds.
    pub fn accessed(&mut self, at: At, access: &Accessed, refused: Lanes) {
        if access.action != Action::Atomic {
            return self.pay(
                at.path,
                access.memory,
                access.action,
                traffic::cost_of(at.instruction, access),
            );
        }
        let (reading, lanes) = (self.at(at.path, at.path.pc), access.lanes | refused);
        reading.atomics[usize::from(access.memory == Memory::Shared)] += lanes.len() as u64;
        let addresses = traffic::distinct(lanes, |lane| access.offsets[lane]);
        reading.atomic_conflicts += (lanes - addresses).len() as u64;
    }

    /// The same for one on the fast path.
    #[inline(always)]
    pub fn spread(
        &mut self,
        at: At,
        memory: Memory,
        action: Action,
        spread: &Spread,
        is_engines: bool,
    ) {
        if !is_engines {
            count_spread(self, at, memory, action, &{ *spread });
        }
    }

    #[inline(always)]
    fn pay(&mut self, path: &Path, memory: Memory, action: Action, cost: Option<Cost>) {
        if let (Some(Cost { paid, fewest, .. }), Memory::Global | Memory::Shared) = (cost, memory) {
            let of_memory =
                &mut self.at(path, path.pc).traffic[usize::from(memory == Memory::Shared)];
            let [all_paid, all_fewest] = &mut of_memory[usize::from(action == Action::Write)];
            (*all_paid, *all_fewest) =
                (*all_paid + u64::from(paid), *all_fewest + u64::from(fewest));
        }
    }

    fn sum_steps(&mut self) {
        let [mut runs, mut lanes] = [0_u64; 2];
        for (reading, step) in self.readings.iter_mut().zip(&mut self.steps) {
            let [more_runs, more_lanes] = std::mem::take(step);
            (runs, lanes) =
                (runs.wrapping_add_signed(more_runs), lanes.wrapping_add_signed(more_lanes));
            *reading += Reading { runs, path_lanes: lanes, ..Reading::default() };
        }
    }

    pub fn merge(&mut self, mut other: Self) {
        other.sum_steps();
        self.readings.iter_mut().zip(other.readings).for_each(|(own, theirs)| *own += theirs);
        other
            .called
            .into_iter()
            .for_each(|(key, theirs)| *self.called.entry(key).or_default() += theirs);
    }

    /// Each instruction that has run, with the innermost call on the way to it that has a source line.
    pub fn into_readings(mut self) -> impl Iterator<Item = (Pc, Option<Pc>, Reading)> {
        self.sum_steps();
        let own = (0..).zip(self.readings).map(|(pc, reading)| (pc, None, reading));
        let called = self.called.into_iter().map(|((pc, call), reading)| (pc, Some(call), reading));
        own.chain(called).filter(|(.., reading)| reading.runs > 0)
    }
}

vectorised!(
    fn count_spread(meter: &mut Meter, at: At, memory: Memory, action: Action, spread: &Spread) {
        let (Spread { lanes, size, pattern, ends: [lowest, _], scattered, .. }, path) =
            (*spread, at.path);
        let in_full = |run: &mut dyn FnMut(&Accessed)| {
            let offsets = spread.offsets();
            run(&Accessed {
                memory,
                action,
                lanes,
                offsets: &rows::of(|lane| offsets[lane].into()),
                size: size as usize,
            })
        };
        let is_copy_in_part = matches!(at.instruction.op, Op::Async(_))
            && !traffic::is_whole_copy(at.instruction, size as usize);
        if action == Action::Atomic || is_copy_in_part {
            return in_full(&mut |access| meter.accessed(at, access, Lanes::NONE));
        }
        if let Some(cost) = traffic::plain_cost(at.instruction, memory, spread) {
            return meter.pay(path, memory, action, Some(cost));
        }
        let kind = (lanes, pattern, size, memory);
        let shape = meter.shapes[path.pc as usize][usize::from(action == Action::Write)]
            .get_or_insert_with(|| {
                Box::new(Shape { kind, offsets: [0; 32], deltas: None, costs: [None; 32] })
            });
        let has_only_moved = || {
            spread.deltas.is_some() && spread.deltas == shape.deltas
                || rows::are_zero(Lanes::ALL, |lane| {
                    (scattered[lane] - lowest) ^ shape.offsets[lane]
                })
        };
        if shape.kind != kind || pattern == Pattern::Scattered && !has_only_moved() {
            (shape.kind, shape.costs) = (kind, [None; 32]);
            shape.offsets = rows::of(|lane| scattered[lane].wrapping_sub(lowest));
        }
        shape.deltas = spread.deltas;
        let known = &mut shape.costs[lowest as usize % 32];
        if known.is_none() {
            in_full(&mut |access| *known = traffic::cost_of(at.instruction, access));
        }
        let cost = *known;
        meter.pay(path, memory, action, cost);
    }
);
