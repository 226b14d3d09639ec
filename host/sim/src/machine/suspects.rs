//! Registers whose values may be passed around but not used.
//!
//! Compilers copy padding, and `realloc` copies spare room. So a value from local memory or an
//! allocation that was never written, or one shuffled from an absent lane, is a fault only once it
//! decides a branch, makes an address or is stored in any other memory. A `wgmma` result may be
//! moved between registers, which ptxas undoes, but nothing else until its wait.

use super::access::{Offsets, Place, Request};
use super::clock::Time;
use super::core::Core;
use super::local::LOCAL_ARRAY;
use super::reports::fault;
use crate::alu::Function;
use crate::lanes::Lanes;
use crate::ptx::Type;
use crate::ptx::instruction::{Collective, Engine, Instruction, Op, Pc, Slot};
use crate::ptx::syntax::Space;
use crate::{Action, FaultKind, Memory, Party, Target};

#[derive(Clone, Copy, Default)]
pub struct Suspect {
    lanes: Lanes,
    cause: Option<Cause>,
}

#[derive(Clone, Copy)]
pub enum Cause {
    Unset { site: Pc, index: u32, memory: Memory },
    AbsentLane { site: Pc },
    InFlight { site: Pc, issued: Time },
}

impl Core<'_, '_> {
    /// `register` is counted from the start of the warp's.
    pub fn suspect(&mut self, register: usize, lanes: Lanes, cause: Cause) {
        if self.warp.suspects.len() <= register {
            self.warp.suspects.resize(register + 1, Suspect::default());
        }
        let suspect = &mut self.warp.suspects[register];
        *suspect = Suspect { lanes: suspect.lanes | lanes, cause: Some(cause) };
    }

    pub fn suspect_in(&self, base: usize, slot: Slot) -> Option<(Lanes, Cause)> {
        let Slot::Register(register) = slot else { return None };
        let Suspect { lanes, cause } =
            *self.warp.suspects.get(base + register as usize).filter(|s| s.lanes.any())?;
        let done = || {
            self.warp
                .ordering
                .as_ref()
                .map_or(0, |lanes| lanes[0].engines[Engine::Tensor as usize].done)
        };
        match cause? {
            Cause::InFlight { issued, .. } if issued <= done() => None,
            cause => Some((lanes, cause)),
        }
    }

    /// The lanes in which one of an instruction's inputs is suspect.
    pub fn suspicion(&self, instruction: &Instruction, input: usize) -> Lanes {
        let slot = instruction.inputs.get(input);
        slot.and_then(|&slot| self.suspect_in(self.path.frame.registers, slot))
            .map_or(Lanes::NONE, |found| found.0)
    }

    pub fn clear_suspicion(&mut self, register: usize, lanes: Lanes) {
        if let Some(suspect) = self.warp.suspects.get_mut(register) {
            suspect.lanes -= lanes;
        }
    }

    /// After a load from an allocation or a store to one, carries over what has never been written.
    pub fn follow_unset(&mut self, region: usize, offsets: &Offsets, request: &Request) {
        let (instruction, width) = (request.instruction, request.ty.bytes());
        for (lane, element) in
            request.lanes.iter().flat_map(|lane| (0..request.count).map(move |n| (lane, n)))
        {
            let offset = offsets[lane] as usize + element * width;
            let is_unset = |byte| self.run.state.regions[region].has_unset(offset + byte, 1);
            if request.action == Action::Read && (0..width).all(is_unset) {
                let cause = Cause::Unset {
                    site: self.site(),
                    index: (offset / width) as u32,
                    memory: Memory::Global,
                };
                self.suspect(
                    self.path.frame.registers + instruction.outputs[element] as usize,
                    Lanes::only(lane),
                    cause,
                );
            } else if self.suspicion(instruction, 1 + element).has(lane) {
                self.run.state.regions[region].mark_unset(offset, width);
            }
        }
    }

    /// Before an instruction runs: reports its use of a suspect, or passes the suspicion on.
    pub fn screen(&mut self, instruction: &Instruction, lanes: Lanes) {
        let base = self.path.frame.registers;
        if let Some((suspects, cause)) =
            instruction.guard.and_then(|(slot, _)| self.suspect_in(base, slot))
        {
            self.report_use(suspects & self.path.lanes, cause);
        }
        let mut passed_on = None;
        for (index, &slot) in instruction.inputs.iter().enumerate() {
            let Some((suspects, cause)) = self.suspect_in(base, slot) else { continue };
            let suspects = suspects & lanes;
            let in_flight = matches!(cause, Cause::InFlight { .. });
            match &instruction.op {
                Op::Compute(operation, _) if !in_flight || operation.function == Function::Move => {
                    let suspects = suspects & self.lanes_depending_on(instruction, index);
                    if suspects.any() {
                        passed_on = Some((
                            passed_on.map_or(suspects, |(before, _)| before | suspects),
                            cause,
                        ));
                    }
                }
                Op::Collective(Collective::Shuffle(_)) if index == 1 && !in_flight => {}
                Op::Memory(op) if index > 0 && !in_flight => {
                    let addresses = self.input(instruction, 0);
                    let defers = |lane: usize| match self.resolve(addresses[lane]).0 {
                        _ if op.space == Space::Local => true,
                        Place::Region(region, _) => self.run.state.regions[region].is_allocation,
                        place => matches!(place, Place::Local),
                    };
                    self.report_use(suspects.matching(|lane| !defers(lane)), cause);
                }
                _ => self.report_use(suspects, cause),
            }
        }
        // A collective may have to wait, and sees to its own outputs when it runs.
        if !matches!(instruction.op, Op::Collective(_)) {
            for &output in &instruction.outputs {
                self.clear_suspicion(base + output as usize, lanes);
                if let Some((suspects, cause)) = passed_on {
                    self.suspect(base + output as usize, suspects, cause);
                }
            }
        }
    }

    /// The lanes whose result depends on this input. Compilers rely on the rest not to.
    fn lanes_depending_on(&self, instruction: &Instruction, input: usize) -> Lanes {
        let Op::Compute(operation, _) = instruction.op else { return Lanes::ALL };
        let set_in =
            |index| Lanes::ALL.matching(|lane| self.input(instruction, index)[lane] & 1 != 0);
        match (operation.function, operation.ty, input) {
            (Function::Select, _, 0) => set_in(2),
            (Function::Select, _, 1) => Lanes::ALL - set_in(2),
            (Function::And, Type::Pred, _) => {
                set_in(1 - input) | self.suspicion(instruction, 1 - input)
            }
            (Function::Or, Type::Pred, _) => {
                (Lanes::ALL - set_in(1 - input)) | self.suspicion(instruction, 1 - input)
            }
            // These put fields together, and the defined ones stay good.
            (Function::Or | Function::Pack | Function::InsertBits | Function::PermuteBytes, ..) => {
                self.suspicion(instruction, 0) & self.suspicion(instruction, 1)
            }
            _ => Lanes::ALL,
        }
    }

    fn report_use(&mut self, lanes: Lanes, cause: Cause) {
        let (kind, site, origin, cure) = match cause {
            _ if !lanes.any() => return,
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
                "keep every lane of the warp in the shuffle, and give the idle ones a neutral value",
            ),
            Cause::InFlight { site, .. } => (
                FaultKind::Race,
                site,
                "starts a wgmma that it has not waited for",
                "commit the wgmma and wait for its group before touching its registers",
            ),
        };
        if self.run.state.findings.again((kind, site, site), lanes.len()) {
            return;
        }
        let user = self.party(lanes.first(), "uses the result");
        let location = self.run.program.code[site as usize].location.clone();
        let source = Party { location, ..self.party(lanes.first(), origin) };
        let mut found =
            fault(kind, format!("{}, and uses the result", source.label), vec![source, user], cure);
        if let Cause::Unset { index, memory, .. } = cause {
            let array = if memory == Memory::Local { LOCAL_ARRAY } else { "allocation" };
            found.target = Some(Target { memory, array: array.to_owned(), index: index.into() });
            found.location = Some(found.parties[0].location.clone());
        }
        self.run.state.findings.first((kind, site, site), lanes.len(), lanes.first(), found);
    }
}
