//! Tells a loop that can never end from one that is only long, by watching it for a while.
//!
//! A thread leaves its loops only by taking some branch in a way that it has not so far. The
//! instructions that those branches depend on, through registers and memory, are the loops' *slice*.
//! A long loop has a counter in its slice. If instead every instruction of the slice keeps getting
//! the same inputs in the same order, in every thread, then no branch will ever go another way.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;

use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use warplab_ptx::syntax::Space;

use crate::kernel::Readers;
use crate::kernel::instruction::{Collective, Instruction, Op, Pc, Program, Slot, Special};
use crate::lanes::Lanes;
use crate::memory::address;
use crate::report::{Action, Party};
use crate::threads::{At, Operands, Path, Wait, WarpIds};

/// A sequence counts as repeating once it has been seen this many times.
const REPETITIONS: usize = 3;
/// How many instructions are looked at for a load that a loop's condition came from.
const LOOK_BACK: usize = 16;

/// Watches two stretches of a run. The first shows which code the threads are in, and the second
/// has to show the same.
#[derive(Default)]
pub struct Observer {
    is_in_second: bool,
    /// By resident cluster and warp.
    warps: BTreeMap<(usize, usize), WarpRecord>,
    code: FxHashMap<Pc, Met>,
}

#[derive(Default)]
struct WarpRecord {
    /// For each stretch and instruction, the lanes that its guard has let run, and has held back.
    outcomes: [FxHashMap<Pc, [Lanes; 2]>; 2],
    /// The second stretch, for each set of lanes that ran together: a hash of each instruction's inputs.
    traces: FxHashMap<Lanes, Vec<(Pc, u64)>>,
}

/// An instruction that has come up.
struct Met {
    routine: usize,
    /// Of calls.
    depth: usize,
    /// The first thread to come to it.
    party: Party,
    /// The branch that it took last before that.
    last_choice: Pc,
    /// The generic addresses that it has used lie within these.
    addresses: Option<RangeInclusive<u64>>,
}

pub enum Verdict {
    MayEnd,
    /// Nothing changes but the clock, which may be there for a timeout or only to pace a wait.
    WaitsForTime,
    /// The threads that ran cannot end their loops, but others had no turn.
    Starved,
    Stuck(Stuck),
}

pub struct Stuck {
    pub cause: Cause,
    /// A thread at the load that it waits on, or else at the end of the outermost loop.
    pub party: Party,
    /// Whether a block that has not started could still end it.
    pub reads_global_memory: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    /// It waits for memory to change, with an atomic or volatile load or on an mbarrier.
    Spin,
    /// The same with an ordinary load.
    PlainSpin,
    /// The same with a load that the compiler has taken out of the loop.
    HoistedSpin,
    /// It works, and gets no nearer to the end.
    Endless,
}

impl Observer {
    /// Before an instruction runs in these lanes.
    pub fn observe(&mut self, at: At, operands: &Operands, lanes: Lanes) {
        let (path, instruction) = (at.path, at.instruction);
        let met = self.code.entry(path.pc).or_insert_with(|| Met {
            routine: path.frame.routine,
            depth: path.callers.len(),
            party: at.party(path.lanes.first(), at.site(), ""),
            last_choice: path.last_choice,
            addresses: None,
        });
        for (low, high) in lanes.iter().filter_map(|lane| reach(operands, lane)) {
            let (start, end) = met.addresses.take().map_or((low, high), RangeInclusive::into_inner);
            met.addresses = Some(start.min(low)..=end.max(high));
        }

        let warp = self.warps.entry((at.ids.resident, at.ids.warp)).or_default();
        let [ran, skipped] =
            warp.outcomes[usize::from(self.is_in_second)].entry(path.pc).or_default();
        (*ran, *skipped) = (*ran | lanes, *skipped | (path.lanes - lanes));
        if self.is_in_second {
            let mut hasher = FxHasher::default();
            lanes.hash(&mut hasher);
            for &slot in &instruction.inputs {
                let row = operands.read(slot);
                lanes.iter().for_each(|lane| hasher.write_u64(row[lane]));
            }
            warp.traces.entry(path.lanes).or_default().push((path.pc, hasher.finish()));
        }
    }

    /// Ends a stretch, and says whether it was the last.
    pub fn end_stretch(&mut self) -> bool {
        std::mem::replace(&mut self.is_in_second, true)
    }

    /// `paths` are all that have not ended. `is_hurried` says that the clock has run so fast that
    /// anything it could bring about has happened.
    pub fn verdict<'a>(
        &self,
        program: &Program,
        mut paths: impl Iterator<Item = (&'a WarpIds, &'a Path)>,
        is_hurried: bool,
    ) -> Verdict {
        if self.warps.values().any(|warp| warp.outcomes[0] != warp.outcomes[1]) {
            return Verdict::MayEnd;
        }
        let slice = self.slice(program);
        let timed = self.timed(program, &slice);
        let mut traces = self.warps.values().flat_map(|warp| warp.traces.values());
        let in_slice = |trace: &[(Pc, u64)]| -> Vec<_> {
            trace
                .iter()
                .copied()
                .filter(|(pc, _)| slice.contains(pc) && !timed.contains(pc))
                .collect()
        };
        if !traces.all(|trace| repeats(&in_slice(trace))) {
            return Verdict::MayEnd;
        }
        if !timed.is_empty() && !is_hurried {
            return Verdict::WaitsForTime;
        }
        let had_no_turn = |(ids, path): (&WarpIds, &Path)| {
            let traces = self.warps.get(&(ids.resident, ids.warp)).map(|warp| warp.traces.keys());
            let ran = traces.into_iter().flatten().fold(Lanes::NONE, |all, &lanes| all | lanes);
            matches!(path.wait, Wait::Ready | Wait::Yielded) && (path.lanes - ran).any()
        };
        match paths.any(had_no_turn) {
            true => Verdict::Starved,
            false => self.diagnose(program, &slice).map_or(Verdict::MayEnd, Verdict::Stuck),
        }
    }

    /// The instructions that could make a thread do something new.
    fn slice(&self, program: &Program) -> FxHashSet<Pc> {
        let register = |pc: Pc, slot: Slot| (self.code[&pc].routine, slot);
        let (mut registers, mut slice) = (FxHashSet::default(), FxHashSet::default());
        for (&pc, [ran, skipped]) in self.warps.values().flat_map(|warp| &warp.outcomes[1]) {
            let Instruction { op, guard, inputs, .. } = &program.code[pc as usize];
            registers.extend(guard.filter(|_| ran != skipped).map(|(on, _)| register(pc, on)));
            if matches!(op, Op::Switch(_) | Op::Call(_)) {
                registers.insert(register(pc, inputs[0]));
            }
        }
        let mut read: Vec<&RangeInclusive<u64>> = Vec::new();
        loop {
            let before = slice.len();
            for (&pc, met) in &self.code {
                let Instruction { op, guard, inputs, outputs, .. } = &program.code[pc as usize];
                let feeds =
                    outputs.iter().any(|&to| registers.contains(&register(pc, Slot::Register(to))));
                let overlaps = |own: &RangeInclusive<u64>| {
                    read.iter().any(|it| it.start() <= own.end() && own.start() <= it.end())
                };
                let action = if let Op::Memory(op) = op { op.action } else { Action::Atomic };
                let writes = action != Action::Read && met.addresses.as_ref().is_some_and(overlaps);
                if (feeds || writes) && slice.insert(pc) {
                    let used = inputs.iter().copied().chain(guard.map(|(on, _)| on));
                    registers.extend(used.map(|slot| register(pc, slot)));
                    read.extend(met.addresses.as_ref().filter(|_| action != Action::Write));
                }
            }
            if slice.len() == before {
                return slice;
            }
        }
    }

    /// Those of the slice that read the clock, or compute with what it said.
    fn timed(&self, program: &Program, slice: &FxHashSet<Pc>) -> FxHashSet<Pc> {
        let (mut registers, mut timed) = (FxHashSet::default(), FxHashSet::default());
        loop {
            let before = timed.len();
            for &pc in slice {
                let (Instruction { op, inputs, outputs, .. }, routine) =
                    (&program.code[pc as usize], self.code[&pc].routine);
                let is_timed = match op {
                    Op::Compute(_) => {
                        inputs.iter().any(|&slot| registers.contains(&(routine, slot)))
                    }
                    _ => matches!(op, Op::Special(Special::Clock)),
                };
                if is_timed && timed.insert(pc) {
                    registers.extend(outputs.iter().map(|&to| (routine, Slot::Register(to))));
                }
            }
            if timed.len() == before {
                return timed;
            }
        }
    }

    fn diagnose(&self, program: &Program, slice: &FxHashSet<Pc>) -> Option<Stuck> {
        let code = |pc: Pc| &program.code[pc as usize];
        let is_in = |pc: Pc, windows: RangeInclusive<u64>| {
            let addresses = self.code[&pc].addresses.as_ref();
            addresses.is_some_and(|it| windows.contains(&(it.end() >> address::WINDOW_BITS)))
        };
        let is_others_too = |pc| !is_in(pc, address::LOCAL_WINDOW..=address::LOCAL_WINDOW);
        let mut loads: Vec<(bool, Pc)> = Vec::new();
        for &pc in slice.iter().filter(|&&pc| !code(pc).outputs.is_empty() && is_others_too(pc)) {
            match code(pc).op {
                Op::Memory(op) => loads.push((op.strength.is_strong(), pc)),
                Op::Mbarrier(_) => loads.push((true, pc)),
                _ => {}
            }
        }
        let back_edges = self.code.iter().filter_map(|(&pc, met)| match code(pc).op {
            Op::Branch(to) if code(to).rank <= code(pc).rank => {
                Some((met.depth, code(to).rank, pc))
            }
            _ => None,
        });
        let (.., outermost) = back_edges.min()?;
        let does_work = self.code.keys().any(|pc| match code(*pc).op {
            Op::Compute(_) => !slice.contains(pc),
            Op::Memory(op) => op.action != Action::Read,
            _ => false,
        });
        let (cause, pc) = match loads.iter().max() {
            Some(&(true, pc)) => (Cause::Spin, pc),
            Some(&(false, pc)) if !does_work => (Cause::PlainSpin, pc),
            None if !does_work && self.follows_a_load(program, outermost) => {
                (Cause::HoistedSpin, outermost)
            }
            _ => (Cause::Endless, outermost),
        };
        let global = address::FIRST_REGION_WINDOW..=u64::MAX;
        let reads_global_memory = loads.iter().any(|&(_, pc)| is_in(pc, global.clone()));
        Some(Stuck { cause, party: self.code[&pc].party.clone(), reads_global_memory })
    }

    /// Whether the branch that keeps a loop going, or that led into it, tests a value from memory.
    fn follows_a_load(&self, program: &Program, back_edge: Pc) -> bool {
        let has_guard = program.code[back_edge as usize].guard.is_some();
        let branch = if has_guard { back_edge } else { self.code[&back_edge].last_choice };
        let (readers, guard) = (Readers::new(program), program.code[branch as usize].guard);
        let mut sources: Vec<Slot> = guard.map(|(on, _)| on).into_iter().collect();
        for next in 0..LOOK_BACK {
            let Some(&Slot::Register(register)) = sources.get(next) else { continue };
            for &writer in readers.writers(branch, register) {
                match &program.code[writer as usize] {
                    Instruction { op: Op::Memory(op), .. } => {
                        return matches!(op.space, Space::Global | Space::Shared | Space::Generic);
                    }
                    Instruction { inputs, .. } => sources.extend(inputs),
                }
            }
        }
        false
    }
}

/// The first and the last generic address that a lane may be about to use.
fn reach(operands: &Operands, lane: usize) -> Option<(u64, u64)> {
    let local = address::LOCAL_WINDOW << address::WINDOW_BITS;
    match &operands.instruction.op {
        // A call copies these from one frame to another, so all count as one place.
        Op::Memory(op) if op.space == Space::Parameter => Some((local, local)),
        Op::Memory(op) => {
            let first = op.addressing()(operands.lane(0, lane));
            Some((first, first.saturating_add((op.count * op.ty.bytes()) as u64 - 1)))
        }
        Op::Mbarrier(_) => Some((operands.lane(0, lane), operands.lane(0, lane))),
        Op::Async(_) | Op::Collective(Collective::Matrices { .. } | Collective::Wgmma(_)) => {
            Some((0, u64::MAX))
        }
        _ => None,
    }
}

/// Whether a sequence is some shorter one over and over. The shortest period is its length less
/// that of its longest proper prefix that is also a suffix, as in Knuth, Morris and Pratt's search.
fn repeats<T: PartialEq>(sequence: &[T]) -> bool {
    let mut borders = vec![0; sequence.len()];
    for end in 1..sequence.len() {
        let mut length = borders[end - 1];
        while length > 0 && sequence[end] != sequence[length] {
            length = borders[length - 1];
        }
        borders[end] = length + usize::from(sequence[end] == sequence[length]);
    }
    borders.last().is_none_or(|border| REPETITIONS * (sequence.len() - border) <= sequence.len())
}
