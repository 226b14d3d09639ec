//! What becomes of the values that each access reads, which decides what the access can race with.

use warplab_ptx::syntax::Space;

use super::instruction::{
    Collective, Instruction, MemoryOp, Op, Pc, Program, Slot, Strength, Usage,
};
use super::readers::Readers;
use crate::alu::{Function, Relation};
use crate::report::Action;

/// How many instructions are looked at for what one load's value is used for.
const LOOK_AHEAD: usize = 64;

pub fn mark(program: &mut Program) {
    let (readers, code) = (Readers::new(program), &program.code);
    let usage_at = |(pc, load): (Pc, &Instruction)| {
        let Op::Memory(op) = &load.op else { return Usage::default() };
        let is_read = |register| {
            // A `wgmma` adds to its outputs.
            let adds =
                |&pc: &Pc| matches!(code[pc as usize].op, Op::Collective(Collective::Wgmma(_)));
            !readers.all(pc, register).is_empty() || readers.writers(pc, register).iter().any(adds)
        };
        let unread = (load.outputs.iter().enumerate())
            .fold(0, |unread, (element, &to)| unread | u8::from(!is_read(to)) << element);
        let observes = match (op.action, op.strength) {
            (Action::Read, Strength::Poll | Strength::Atomic) => true,
            (Action::Atomic, _) => draws_a_ticket(code, &readers, pc),
            _ => false,
        };
        Usage { unread, only_if: selector(code, &readers, pc, op), observes }
    };
    let usages: Vec<Usage> = (0..).zip(code).map(usage_at).collect();
    for (instruction, usage) in program.code.iter_mut().zip(usages) {
        if let Op::Memory(op) = &mut instruction.op {
            op.usage = usage;
        }
    }
}

/// The predicate of the `selp` that alone reads a load's value, if the load could have waited for it.
fn selector(
    code: &[Instruction],
    readers: &Readers,
    pc: Pc,
    op: &MemoryOp,
) -> Option<(Slot, bool)> {
    let (Action::Read, &[loaded]) = (op.action, &code[pc as usize].outputs[..]) else {
        return None;
    };
    let &[select] = readers.all(pc, loaded) else { return None };
    let Instruction { op: Op::Compute(operation, _), inputs, .. } = &code[select as usize] else {
        return None;
    };
    let (Function::Select, &[a, b, predicate @ Slot::Register(register)]) =
        (operation.function, &inputs[..])
    else {
        return None;
    };
    let between = code.get(pc as usize + 1..select as usize).filter(|it| it.len() < LOOK_AHEAD)?;
    let keeps_it =
        |it: &Instruction| !it.outputs.contains(&register) && !matches!(it.op, Op::Branch(_));
    let is_only_source = readers.writers(pc, loaded).len() == 1 && a != b;
    (is_only_source && between.iter().all(keeps_it))
        .then_some((predicate, a == Slot::Register(loaded)))
}

/// Whether a thread finds out from an atomic which in line it is, as the last block does: it tests
/// the result for equality, or it counts by a constant and hands the result on. A thread that only
/// happens to come last in this run must not pass for one that knows it.
fn draws_a_ticket(code: &[Instruction], readers: &Readers, atomic: Pc) -> bool {
    let counts = matches!(code[atomic as usize].inputs[1], Slot::Constant(_));
    let mut reached = vec![atomic];
    for next in 0..LOOK_AHEAD {
        let Some(&pc) = reached.get(next) else { break };
        for &register in &code[pc as usize].outputs {
            for &reader in readers.all(pc, register).iter().take(LOOK_AHEAD) {
                let Instruction { op, inputs, .. } = &code[reader as usize];
                match op {
                    Op::Compute(operation, _) => match operation.function {
                        Function::Compare(Relation(outcomes)) => {
                            let sides = outcomes & (Relation::LESS | Relation::GREATER);
                            if sides.count_ones() != 1 {
                                return true;
                            }
                        }
                        _ => reached.push(reader),
                    },
                    Op::Memory(store) if inputs[0] != Slot::Register(register) => {
                        // What goes into a parameter cannot be followed.
                        let is_near = matches!(store.space, Space::Shared | Space::Generic);
                        if counts && is_near || store.space == Space::Parameter {
                            return true;
                        }
                    }
                    Op::Collective(Collective::Shuffle(_)) if counts => return true,
                    _ => {}
                }
            }
        }
    }
    false
}
