//! Registers whose values may be passed around but not used.
//!
//! Compilers copy padding, and `realloc` copies spare room. So a value from local memory or an
//! allocation that was never written, from a register that was not, or from an absent lane, is a
//! fault only once it decides a branch, makes an address or is stored in any other memory. One from
//! unwritten shared or global memory may not be stored at all. A `wgmma` result may be moved between
//! registers, which ptxas undoes, but nothing else until its wait.

use warplab_ptx::Type;
use warplab_ptx::syntax::Space;

use super::bounds::LOCAL_ARRAY;
use super::byte_set::ByteSet;
use super::clock::Time;
use super::reporter::{Reporter, fault};
use crate::alu::Function;
use crate::kernel::instruction::{Collective, Instruction, Op, Pc, Routine, Slot};
use crate::lanes::Lanes;
use crate::memory::{Offsets, Place, RegionId, Regions, Request};
use crate::report::{Action, FaultKind, Memory, Target};
use crate::threads::{At, Operands};

#[derive(Clone, Copy)]
pub enum Cause {
    Unset {
        site: Pc,
        index: u32,
        memory: Memory,
    },
    /// A load of other unwritten memory, which is in the log already.
    Logged {
        site: Pc,
    },
    AbsentLane {
        site: Pc,
    },
    /// A register that was never written, with the instruction that first read it, once one has.
    Undefined {
        site: Option<Pc>,
    },
    InFlight {
        site: Pc,
        issued: Time,
    },
}

/// One warp's. Registers are counted from the start of the warp's, whichever call they belong to.
#[derive(Default)]
pub struct Suspects {
    /// Empty until a register is under suspicion.
    registers: Vec<Option<(Lanes, Cause)>>,
    /// Whether any instruction may meet one. Those that may meet an undefined register are marked.
    are_at_large: bool,
    /// The `wgmma` issued up to this time have been waited for.
    pub products_done: Time,
}

impl Suspects {
    pub fn forget(&mut self) {
        self.registers.clear();
        (self.are_at_large, self.products_done) = (false, 0);
    }

    /// These lanes start a function, whose registers begin at `base`.
    pub fn enter(&mut self, routine: &Routine, base: usize, lanes: Lanes) {
        (base..self.registers.len()).for_each(|register| self.clear(register, lanes));
        for &register in &routine.undefined {
            self.add(base + register as usize, lanes, Cause::Undefined { site: None });
        }
    }

    #[inline(always)]
    pub fn any(&self) -> bool {
        self.are_at_large
    }

    pub fn add(&mut self, register: usize, lanes: Lanes, cause: Cause) {
        self.registers.resize(self.registers.len().max(register + 1), None);
        let before = self.registers[register].map_or(Lanes::NONE, |(before, _)| before);
        self.registers[register] = Some((before | lanes, cause));
        self.are_at_large |= !matches!(cause, Cause::Undefined { .. });
    }

    pub fn clear(&mut self, register: usize, lanes: Lanes) {
        if let Some(Some((suspects, _))) = self.registers.get_mut(register) {
            *suspects -= lanes;
        }
    }

    /// `base` is where the registers of the slot's call start.
    pub fn find(&self, base: usize, slot: Slot) -> Option<(Lanes, Cause)> {
        let Slot::Register(register) = slot else { return None };
        match (*self.registers.get(base + register as usize)?)? {
            (_, Cause::InFlight { issued, .. }) if issued <= self.products_done => None,
            found => found.0.any().then_some(found),
        }
    }

    /// The lanes in which one of an instruction's inputs is suspect.
    fn among(&self, instruction: &Instruction, base: usize, input: usize) -> Lanes {
        let found = instruction.inputs.get(input).and_then(|&slot| self.find(base, slot));
        found.map_or(Lanes::NONE, |(lanes, _)| lanes)
    }

    fn among_input(&self, operands: &Operands, input: usize) -> Lanes {
        self.among(operands.instruction, operands.base, input)
    }

    /// Whether a lane's store of one element of a vector stores a suspect.
    pub fn is_stored(&self, at: At, element: usize, lane: usize) -> bool {
        self.among(at.instruction, at.path.frame.registers, 1 + element).has(lane)
    }

    /// Notes that a lane's load of one element of a vector found the `index`-th of its memory unwritten.
    pub fn loaded_unset(
        &mut self,
        at: At,
        element: usize,
        lane: usize,
        memory: Memory,
        index: usize,
    ) {
        if let Some(&output) = at.instruction.outputs.get(element) {
            let cause = Cause::Unset { site: at.site(), index: index as u32, memory };
            self.add(at.path.frame.registers + output as usize, Lanes::only(lane), cause);
        }
    }

    /// After a load from an allocation or a store to one, carries over what has never been written.
    pub fn follow_unset(
        &mut self,
        at: At,
        unset: &mut ByteSet,
        offsets: &Offsets,
        request: &Request,
    ) {
        let width = request.ty.bytes();
        for (lane, element) in
            request.lanes.iter().flat_map(|lane| (0..request.count).map(move |n| (lane, n)))
        {
            let offset = offsets[lane] as usize + element * width;
            if request.action == Action::Read
                && (0..width).all(|byte| unset.any_of(offset + byte, 1))
            {
                self.loaded_unset(at, element, lane, Memory::Global, offset / width);
            } else if self.is_stored(at, element, lane) {
                unset.set(offset, width);
            }
        }
    }

    /// Before an instruction runs: reports its use of a suspect, or passes the suspicion on.
    pub fn screen(
        &mut self,
        reporter: &mut Reporter,
        operands: &Operands,
        lanes: Lanes,
        global: &Regions,
    ) {
        let (at, instruction, base) = (reporter.at, operands.instruction, operands.base);
        if let Some((suspects, cause)) =
            instruction.guard.and_then(|(slot, _)| self.find(base, slot))
        {
            report_use(reporter, suspects & at.path.lanes, cause);
        }
        let mut passed_on = None;
        for (index, &slot) in instruction.inputs.iter().enumerate() {
            let Some((suspects, cause)) = self.find(base, slot) else { continue };
            let (suspects, cause) = match cause {
                Cause::Undefined { site } => {
                    (suspects & lanes, Cause::Undefined { site: site.or(Some(at.site())) })
                }
                _ => (suspects & lanes, cause),
            };
            let in_flight = matches!(cause, Cause::InFlight { .. });
            match &instruction.op {
                Op::Compute(operation, _) if !in_flight || operation.function == Function::Move => {
                    let suspects = suspects & self.lanes_depending_on(operands, index, cause);
                    if suspects.any() {
                        let before = passed_on.map_or(Lanes::NONE, |(before, _)| before);
                        passed_on = Some((before | suspects, cause));
                    }
                }
                Op::Collective(Collective::Shuffle(_)) if index == 1 && !in_flight => {}
                Op::Memory(op)
                    if index > 0 && !in_flight && !matches!(cause, Cause::Logged { .. }) =>
                {
                    let defers = |lane: usize| match at.resolve(operands.input(0)[lane], global).0 {
                        _ if op.space == Space::Local => true,
                        Place::Region(RegionId::Global(region), _) => global[region].is_allocation,
                        place => matches!(place, Place::Local),
                    };
                    report_use(reporter, suspects.matching(|lane| !defers(lane)), cause);
                }
                _ => report_use(reporter, suspects, cause),
            }
        }
        // A collective may have to wait, and sees to its own outputs when it runs.
        if !matches!(instruction.op, Op::Collective(_)) {
            for output in operands.outputs().map(|output| operands.output(output)) {
                self.clear(output, lanes);
                if let Some((suspects, cause)) = passed_on {
                    self.add(output, suspects, cause);
                }
            }
        }
    }

    /// The lanes whose result depends on this input. Compilers rely on the rest not to.
    fn lanes_depending_on(&self, operands: &Operands, input: usize, cause: Cause) -> Lanes {
        let Op::Compute(operation, _) = operands.instruction.op else { return Lanes::ALL };
        let set_in = |index| Lanes::ALL.matching(|lane| operands.input(index)[lane] & 1 != 0);
        match (operation.function, operation.ty, input) {
            (Function::Select, _, 0) => set_in(2),
            (Function::Select, _, 1) => Lanes::ALL - set_in(2),
            (Function::And, Type::Pred, _) => {
                set_in(1 - input) | self.among_input(operands, 1 - input)
            }
            (Function::Or, Type::Pred, _) => {
                (Lanes::ALL - set_in(1 - input)) | self.among_input(operands, 1 - input)
            }
            // These put fields together, and the defined ones stay good.
            (Function::Or | Function::Pack | Function::InsertBits | Function::PermuteBytes, ..)
                if !matches!(cause, Cause::Logged { .. }) =>
            {
                self.among_input(operands, 0) & self.among_input(operands, 1)
            }
            _ => Lanes::ALL,
        }
    }
}

fn report_use(Reporter { at, log }: &mut Reporter, lanes: Lanes, cause: Cause) {
    let (kind, site, origin, cure) = match cause {
        _ if !lanes.any() => return,
        Cause::Logged { site } => {
            log.again((FaultKind::Uninitialised, site, site), 0);
            return;
        }
        Cause::Unset { site, memory: Memory::Global, .. } => (
            FaultKind::Uninitialised,
            site,
            "reads part of an allocation that nothing has written",
            "give the allocation a value before reading it",
        ),
        Cause::Unset { site, .. } => (
            FaultKind::Uninitialised,
            site,
            "reads local memory that it never wrote",
            "give the local array a value before reading it",
        ),
        Cause::AbsentLane { site } => (
            FaultKind::Uninitialised,
            site,
            "shuffles a value from a lane that takes no part",
            "keep every lane of the warp in the shuffle and in its mask, and give the idle ones a neutral value",
        ),
        Cause::Undefined { site } => (
            FaultKind::Uninitialised,
            site.unwrap_or(at.site()),
            "reads a register that it never wrote",
            "give the variable a value on every path that leads here",
        ),
        Cause::InFlight { site, .. } => (
            FaultKind::Race,
            site,
            "starts a wgmma that it has not waited for",
            "commit the wgmma and wait for its group before touching its registers",
        ),
    };
    if log.again((kind, site, site), lanes.len()) {
        return;
    }
    let user = at.party(lanes.first(), at.site(), "uses the result");
    let source = at.party(lanes.first(), site, origin);
    let message = format!("{}, and uses the result", source.label);
    let parties = if site == at.site() { vec![source] } else { vec![source, user] };
    let mut found = fault(kind, message, parties, cure);
    if let Cause::Unset { index, memory, .. } = cause {
        let array = if memory == Memory::Local { LOCAL_ARRAY } else { "allocation" };
        found.target = Some(Target { memory, array: array.to_owned(), index: index.into() });
        found.location = Some(found.parties[0].location.clone());
    }
    log.first((kind, site, site), lanes.len(), lanes.first(), found);
}
