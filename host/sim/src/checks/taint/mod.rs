//! Taint tracking for undefined bits, much as in Valgrind's Memcheck (Seward and Nethercote, "Using
//! Valgrind to detect undefined value errors with bit-precision", 2005).
//!
//! Compilers copy padding, load ahead of a guard, and compute with what they will throw away. So it
//! is no fault to read a register or memory that nothing has written, or to shuffle from an absent
//! lane. The bits are marked instead, and the marks travel with them through [`arithmetic`] and
//! [`memory`]. They are a fault once they decide a branch, make an address, or reach the [`results`].

mod arithmetic;
pub mod memory;
pub mod results;

pub use super::undefined::mark::{Grade, Mark, Marks, Origin, Source};

use warplab_ptx::syntax::Space;

use super::log::{FaultLog, Key};
use super::reporter::{Reporter, fault};
use super::undefined::stored::Stored;
use crate::kernel::instruction::{Collective, ImageOp, Instruction, MemoryOp, Op, Routine, Slot};
use crate::lanes::Lanes;
use crate::report::{Action, Fault, FaultKind};
use crate::threads::{At, Operands, WarpIds};

/// One warp's marks. Its registers are counted from the first, whichever call they belong to.
#[derive(Default)]
pub struct Taint {
    /// Empty until a register has a mark.
    registers: Vec<Mark>,
    /// For each lane, those on its stack. Empty until there are any.
    stacks: Vec<Stored>,
    /// Whether any instruction may meet a mark. Until then only those can that are known to.
    is_spreading: bool,
}

impl Taint {
    pub fn forget(&mut self) {
        self.registers.clear();
        self.stacks.clear();
        self.is_spreading = false;
    }

    /// These lanes start a function, whose registers begin at `base`.
    pub fn enter(&mut self, routine: &Routine, base: usize, lanes: Lanes) {
        self.registers.iter_mut().skip(base).for_each(|mark| mark.clear(lanes));
        // A compiler stands for padding with a register that it never writes.
        let source = Source { origin: Origin::Register { site: None }, grade: Grade::Padding };
        for &register in routine.undefined.iter().flatten() {
            let mark = self.at(base + register as usize);
            lanes.iter().for_each(|lane| mark.add(lane, u64::MAX, source));
        }
    }

    #[inline(always)]
    pub fn is_spreading(&self) -> bool {
        self.is_spreading
    }

    #[inline(always)]
    pub fn may_meet(&self, instruction: &Instruction) -> bool {
        instruction.may_be_undefined || self.is_spreading
    }

    pub fn stack(&mut self, lane: usize) -> &mut Stored {
        self.stacks.resize_with(32, Stored::default);
        &mut self.stacks[lane]
    }

    /// Those of these lanes that may have marks.
    pub fn stacks_of(&mut self, lanes: Lanes) -> impl Iterator<Item = &mut Stored> {
        self.stacks.iter_mut().enumerate().filter(move |it| lanes.has(it.0)).map(|it| it.1)
    }

    /// Whether an instruction names any register that has a mark.
    #[inline]
    pub fn meets(&self, base: usize, instruction: &Instruction) -> bool {
        let is_marked = |slot: Slot| self.of_slot(base, slot).lanes().any();
        instruction.inputs.iter().any(|&slot| is_marked(slot))
            || instruction.outputs.iter().any(|&output| is_marked(Slot::Register(output)))
            || instruction.guard.is_some_and(|(slot, _)| is_marked(slot))
    }

    fn at(&mut self, register: usize) -> &mut Mark {
        self.registers.resize_with(self.registers.len().max(register + 1), Mark::default);
        &mut self.registers[register]
    }

    /// `base` is where the registers of the slot's call start.
    #[inline]
    pub fn of_slot(&self, base: usize, slot: Slot) -> &Mark {
        let Slot::Register(register) = slot else { return Mark::NONE };
        self.registers.get(base + register as usize).unwrap_or(Mark::NONE)
    }

    #[inline]
    pub fn of_input(&self, operands: &Operands, input: usize) -> &Mark {
        let slot = operands.instruction.inputs.get(input);
        slot.map_or(Mark::NONE, |&slot| self.of_slot(operands.base, slot))
    }

    /// The same, as it is passed on. A register that was never written is blamed on its first reader.
    pub fn read(&self, at: At, operands: &Operands, input: usize) -> Mark {
        self.of_input(operands, input).clone().read_at(at.site())
    }

    /// For lanes that have written an output with a value from memory or from other lanes.
    #[inline]
    pub fn write(&mut self, operands: &Operands, output: usize, lanes: Lanes, mark: &Mark) {
        self.is_spreading |= mark.lanes().any();
        self.set(operands.output(output), lanes, mark);
    }

    #[inline]
    fn set(&mut self, register: usize, lanes: Lanes, mark: &Mark) {
        if let Some(old) = self.registers.get_mut(register) {
            old.clear(lanes);
        }
        if let Some(source) = mark.source() {
            let new = self.at(register);
            lanes.iter().for_each(|lane| new.add(lane, mark.bits(lane), source));
        }
    }

    /// Before an instruction runs in these lanes: reports what it uses, and marks what it computes.
    pub fn screen(&mut self, reporter: &mut Reporter, operands: &Operands, lanes: Lanes) {
        let (at, instruction) = (reporter.at, operands.instruction);
        let guard = instruction.guard.map_or(Mark::NONE, |(it, _)| self.of_slot(operands.base, it));
        let undecided = guard.lanes_within(1) & at.path.lanes;
        if let Op::Compute(operation) = instruction.op {
            let inputs = [0, 1, 2, 3].map(|input| self.of_input(operands, input));
            let mut result = arithmetic::propagate(operation, operands, inputs, lanes);
            if let Some(source) = guard.source() {
                undecided.iter().for_each(|lane| result.add(lane, u64::MAX, source.computed()));
            }
            return self.set(operands.output(0), lanes | undecided, &result.read_at(at.site()));
        }

        report_use(reporter, guard, undecided, "goes by the value here");
        for input in 0..instruction.inputs.len() {
            let mark = self.of_input(operands, input);
            if mark.lanes().any() {
                let (users, bits) = use_of(instruction, input);
                report_use(reporter, mark, mark.lanes_within(bits) & lanes & users, USES);
            }
        }
        // These may have to wait, or to add to what their outputs hold, and so mark them as they run.
        if !matches!(instruction.op, Op::Collective(_)) {
            operands.outputs().for_each(|it| self.set(operands.output(it), lanes, Mark::NONE));
        }
    }
}

pub const USES: &str = "uses the value here";

/// The lanes in which an input is used and not merely carried along, and its bits that count.
fn use_of(Instruction { op, inputs, .. }: &Instruction, input: usize) -> (Lanes, u64) {
    const WORD: u64 = u32::MAX as u64;
    match (op, input) {
        (Op::Memory(MemoryOp { space: Space::Shared | Space::Local, .. }), 0) => (Lanes::ALL, WORD),
        (Op::Memory(_), 0) => (Lanes::ALL, u64::MAX),
        (Op::Memory(MemoryOp { action: Action::Atomic, ty, .. }), _) => {
            (Lanes::ALL, arithmetic::low_bits(ty.bits()))
        }
        (Op::Image(..), 1..ImageOp::FIRST_VALUE) => (Lanes::ALL, WORD),
        (Op::Image(ImageOp::Surface { ty, .. }, ..), 1..) => {
            (Lanes::ALL, arithmetic::low_bits(ty.bits()))
        }
        (Op::Memory(_), _)
        | (Op::Collective(Collective::Shuffle(_)), 1)
        | (Op::Collective(Collective::Matrices { .. }), 2..)
        | (Op::Collective(Collective::Mma { .. }), 1..) => (Lanes::NONE, 0),
        // A in registers, and not its descriptor.
        (Op::Collective(Collective::Wgmma(_)), 3..) if inputs.len() > 4 => (Lanes::NONE, 0),
        (Op::Collective(Collective::Matrices { count, .. }), 1) => {
            (Lanes::below(8 * count), u64::MAX)
        }
        (Op::Collective(Collective::Vote(_)), 1) | (Op::Barrier(_), 2) => (Lanes::ALL, 1),
        (Op::Collective(Collective::Shuffle(_) | Collective::Reduce(_)), _) => (Lanes::ALL, WORD),
        _ => (Lanes::ALL, u64::MAX),
    }
}

/// `deed` says what these lanes do with the marked bits.
pub fn report_use(Reporter { at, log }: &mut Reporter, mark: &Mark, lanes: Lanes, deed: &str) {
    let Some(Source { origin, .. }) = mark.source().filter(|_| lanes.any()) else { return };
    // A load was counted when it was made.
    let times = if matches!(origin, Origin::Load { .. }) { 0 } else { lanes.len() };
    let key = key_of(*at, origin);
    if !log.is_certain(key) {
        log.confirm(key, lanes.first(), describe(*at, log, origin, lanes.first(), deed));
    }
    log.again(key, times);
}

fn key_of(at: At, origin: Origin) -> Key {
    let site = match origin {
        Origin::Load { site } | Origin::AbsentLane { site, .. } => site,
        Origin::Register { site } => site.unwrap_or(at.site()),
    };
    (FaultKind::Uninitialised, site, site)
}

/// Names both ends of the bits' way.
fn describe(at: At, log: &FaultLog, origin: Origin, lane: usize, deed: &str) -> Fault {
    let key @ (kind, site, _) = key_of(at, origin);
    let user = at.party(lane, at.site(), deed);
    let (what, cure) = match (origin, log.get(key)) {
        (Origin::Load { .. }, Some(load)) => {
            let mut fault = load.clone();
            if !fault.parties.iter().any(|party| party.location.same_line(&user.location)) {
                fault.parties.push(user);
            }
            return fault;
        }
        (Origin::AbsentLane { .. }, _) => (
            "shuffles a value from a lane that takes no part",
            "keep every lane of the warp in the shuffle and in its mask, and give the idle ones a neutral value",
        ),
        _ => (
            "reads a register that it never wrote",
            "give the variable a value on every path that leads here",
        ),
    };
    // Later shuffles, or shared memory, may have brought the bits to another thread.
    let source = match origin {
        Origin::AbsentLane { warp, lanes, .. } => {
            let ids = &WarpIds { warp_in_block: warp.into(), ..*at.ids };
            At { ids, ..at }.party(if lanes.has(lane) { lane } else { lanes.first() }, site, what)
        }
        _ => at.party(lane, site, what),
    };
    let is_one_thread = source.thread == user.thread;
    let message = match is_one_thread {
        true => format!("{}, and uses the result", source.label),
        false => format!("{}, and {} uses the result", source.label, user.thread),
    };
    let parties =
        if site == at.site() && is_one_thread { vec![source] } else { vec![source, user] };
    Fault { count: 0, ..fault(kind, message, parties, cure) }
}
