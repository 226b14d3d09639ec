//! The registers of a `wgmma` that has not been waited for. They may be moved, which ptxas undoes,
//! but not used in any other way.

use super::clock::Time;
use super::reporter::{Reporter, fault};
use crate::alu::Function;
use crate::kernel::instruction::{Collective, Op, Pc, Slot};
use crate::lanes::Lanes;
use crate::report::FaultKind;
use crate::threads::Operands;

/// One warp's.
#[derive(Default)]
pub struct InFlight {
    /// For each register, the latest `wgmma` that it is a result of, and when that was issued.
    registers: Vec<Option<(Pc, Time)>>,
    latest: Time,
    /// Those issued up to this time have been waited for.
    pub done: Time,
}

impl InFlight {
    #[inline(always)]
    pub fn any(&self) -> bool {
        self.latest > self.done
    }

    pub fn issue(&mut self, register: usize, site: Pc, now: Time) {
        self.set(register, Some((site, now)));
        self.latest = now;
    }

    fn set(&mut self, register: usize, product: Option<(Pc, Time)>) {
        self.registers.resize(self.registers.len().max(register + 1), None);
        self.registers[register] = product;
    }

    /// Before an instruction runs in these lanes.
    pub fn screen(&mut self, reporter: &mut Reporter, operands: &Operands, lanes: Lanes) {
        let instruction = operands.instruction;
        let pending = instruction.inputs.iter().find_map(|&slot| {
            let Slot::Register(register) = slot else { return None };
            let product = (*self.registers.get(operands.base + register as usize)?)?;
            (product.1 > self.done).then_some(product)
        });
        let is_move = matches!(instruction.op, Op::Compute(it) if it.function == Function::Move);
        if let Some((site, _)) = pending.filter(|_| !is_move && lanes.any()) {
            report(reporter, site, lanes);
        }
        if lanes.any() && !matches!(instruction.op, Op::Collective(Collective::Wgmma(_))) {
            let moved = pending.filter(|_| is_move);
            operands.outputs().for_each(|output| self.set(operands.output(output), moved));
        }
    }
}

fn report(Reporter { at, log }: &mut Reporter, site: Pc, lanes: Lanes) {
    let key = (FaultKind::Race, site, site);
    if log.again(key, lanes.len()) {
        return;
    }
    let start = at.party(lanes.first(), site, "starts a wgmma that it has not waited for");
    let message = format!("{}, and uses the result", start.label);
    let parties = vec![start, at.party(lanes.first(), at.site(), "uses the result")];
    let cure = "commit the wgmma and wait for its group before touching its registers";
    log.first(key, lanes.len(), lanes.first(), fault(FaultKind::Race, message, parties, cure));
}
