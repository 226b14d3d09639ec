//! What becomes of the values that each access reads, which decides what the access can race with.

use warplab_ptx::syntax::Space;

use super::flow;
use super::instruction::{
    Collective, Instruction, MemoryOp, Op, Pc, Program, Slot, Strength, Usage, Width,
};
use super::readers::Readers;
use crate::alu::{Function, Operation, Relation};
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
        Usage {
            unread,
            only_if: selector(code, &readers, pc, op),
            observes,
            spins: observes && spins(code, pc),
            width: width(program, &readers, pc),
            only_reads: only_reads(program, load),
            is_blind: unread.count_ones() as usize == load.outputs.len(),
            writes_back: op.strength == Strength::Atomic
                && op.overwrites()
                && writes_back(program, &readers, pc),
        }
    };
    let marks: Vec<(Usage, bool)> =
        (0..).zip(code).map(|it| (usage_at(it), is_a_guess(code, &readers, it.0))).collect();
    for (instruction, (usage, is_a_guess)) in program.code.iter_mut().zip(marks) {
        if let Op::Memory(op) = &mut instruction.op {
            op.usage = usage;
            if is_a_guess && matches!(op.strength, Strength::Plain | Strength::Volatile) {
                op.strength = Strength::Atomic;
            }
        }
    }
}

/// Whether a load gives a compare-and-swap the value to expect. A stale one only costs another try,
/// so such loops start with an ordinary load, also in CUDA's manual.
fn is_a_guess(code: &[Instruction], readers: &Readers, load: Pc) -> bool {
    let Op::Memory(op) = code[load as usize].op else { return false };
    let is_shareable = matches!(op.space, Space::Generic | Space::Global | Space::Shared);
    if op.action != Action::Read || !is_shareable {
        return false;
    }
    let mut copies = vec![load];
    for next in 0..LOOK_AHEAD {
        let Some(&pc) = copies.get(next) else { break };
        let &[value] = &code[pc as usize].outputs[..] else { continue };
        for &reader in readers.all(pc, value).iter().take(LOOK_AHEAD) {
            let Instruction { op: used, inputs, .. } = &code[reader as usize];
            match used {
                // For a part of a word, only the rest of it is guessed.
                Op::Compute(Operation {
                    function: Function::Move | Function::And | Function::Or,
                    ..
                }) => copies.push(reader),
                Op::Memory(MemoryOp { update: Some(update), .. })
                    if update.function == Function::CompareAndSwap
                        && inputs[1] == Slot::Register(value) =>
                {
                    return true;
                }
                _ => {}
            }
        }
    }
    false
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
    let Instruction { op: Op::Compute(operation), inputs, .. } = &code[select as usize] else {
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
                    Op::Compute(operation) => match operation.function {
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

/// Whether an instruction is a load, or an atomic whose operand leaves every value as it is.
fn only_reads(program: &Program, instruction: &Instruction) -> bool {
    use Function::{Add, Or, Xor};
    match (&instruction.op, &instruction.inputs[..]) {
        (Op::Memory(MemoryOp { action: Action::Read, .. }), _) => true,
        (
            Op::Memory(MemoryOp {
                update: Some(Operation { function: Add | Or | Xor, .. }), ..
            }),
            &[_, Slot::Constant(operand)],
        ) => program.constants[operand as usize] == [0; 32],
        _ => false,
    }
}

/// Whether a thread can come from a read to another of the same address by nothing but arithmetic
/// and branches on what it read. The two may be one instruction, or a loop's first pass and the rest.
fn spins(code: &[Instruction], read: Pc) -> bool {
    let place = |it: &Instruction| match it.op {
        Op::Memory(op) if !it.outputs.is_empty() => Some((it.inputs[0], op.offset)),
        _ => None,
    };
    let first = &code[read as usize];
    let mut derived: Vec<Slot> = first.outputs.iter().map(|&to| Slot::Register(to)).collect();
    // Each with whether a branch on the value has led there.
    let mut reached = vec![(read as usize + 1, false)];
    for next in 0..LOOK_AHEAD {
        let Some(&(at, mut has_chosen)) = reached.get(next) else { break };
        let instruction @ Instruction { op, inputs, outputs, guard, .. } = &code[at];
        match op {
            Op::Memory(_) if has_chosen && place(instruction) == place(first) => return true,
            Op::Compute(_) if inputs.iter().any(|input| derived.contains(input)) => {
                derived.extend(outputs.iter().map(|&to| Slot::Register(to)))
            }
            Op::Branch(_) if guard.is_some_and(|(on, _)| derived.contains(&on)) => {
                has_chosen = true
            }
            Op::Branch(_) if guard.is_none() => {}
            Op::Compute(_) | Op::Nothing | Op::Fence(..) => {}
            _ => continue,
        }
        for onward in flow::successors(code, at, 0).into_iter().map(|to| (to, has_chosen)) {
            if !reached.contains(&onward) {
                reached.push(onward);
            }
        }
    }
    false
}

/// Whether arithmetic leads to a store's value from an atomic load.
fn writes_back(program: &Program, readers: &Readers, store: Pc) -> bool {
    // Each instruction on the way, with how many of its first inputs are no part of the value.
    let mut users = vec![(store, 1)];
    for next in 0..LOOK_AHEAD {
        let Some(&(user, skipped)) = users.get(next) else { break };
        for &input in &program.code[user as usize].inputs[skipped..] {
            let Slot::Register(register) = input else { continue };
            let writers = readers.writers(user, register);
            let reaches =
                |&&pc: &&Pc| writers.len() == 1 || readers.of(pc, register).contains(&user);
            for &pc in writers.iter().take(LOOK_AHEAD).filter(reaches) {
                let writer = &program.code[pc as usize];
                match writer.op {
                    Op::Memory(op) if op.strength.is_strong() && only_reads(program, writer) => {
                        return true;
                    }
                    Op::Compute(_) => users.push((pc, 0)),
                    _ => {}
                }
            }
        }
    }
    false
}

fn width(program: &Program, readers: &Readers, pc: Pc) -> Width {
    use Function::{And, CompareAndSwap, Or, Xor};
    let Instruction { op: Op::Memory(op), inputs, .. } = &program.code[pc as usize] else {
        return Width::Whole;
    };
    let can_spare_bytes = match op.update {
        Some(update) => matches!(update.function, And | Or | Xor | CompareAndSwap),
        None => is_a_guess(&program.code, readers, pc),
    };
    if !can_spare_bytes || op.count * op.ty.bytes() != 4 {
        Width::Whole
    } else if is_rounded_down(program, readers, pc, inputs[0]) {
        Width::Part
    } else {
        Width::WordOrPart
    }
}

/// Whether an address is made as `p & !3`, or as `p - (p & 3)`.
fn is_rounded_down(program: &Program, readers: &Readers, user: Pc, address: Slot) -> bool {
    // Each value on the way back, with whether it is taken away.
    let mut parts = vec![(address, false)];
    for next in 0..LOOK_AHEAD {
        let Some(&(part, is_negated)) = parts.get(next) else { break };
        let Slot::Register(register) = part else { continue };
        let &[writer] = readers.writers(user, register) else { continue };
        let Instruction { op: Op::Compute(operation), inputs, .. } = &program.code[writer as usize]
        else {
            continue;
        };
        match (operation.function, &inputs[..]) {
            (Function::And, &[_, Slot::Constant(mask)]) => {
                let mask = program.constants[mask as usize][0] as u32;
                if matches!(if is_negated { mask } else { !mask }, 2 | 3) {
                    return true;
                }
            }
            (Function::Subtract, &[from, taken]) => {
                parts.extend([(from, is_negated), (taken, !is_negated)])
            }
            (Function::Negate, &[taken]) => parts.push((taken, !is_negated)),
            (Function::Move | Function::Convert { .. } | Function::Add | Function::Pack, _) => {
                parts.extend(inputs.iter().map(|&input| (input, is_negated)))
            }
            _ => {}
        }
    }
    false
}
