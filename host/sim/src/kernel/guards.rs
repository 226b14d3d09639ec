//! Finds the loads that are made ahead of the `if` that guards every use of their value.
//!
//! ```text
//! v = y[min(i, n - 1)];     // threads past the end load the last element, which its owner writes
//! ...
//! if (i < n) y[i] = f(v);   // and then do nothing with it
//! ```
//!
//! What a thread is going to throw away cannot race. So the guard is worked out early, at the load.

use super::instruction::{Guard, Instruction, Op, Pc, Program, Slot, Step};
use super::readers::Readers;
use crate::alu::Function;
use crate::report::Action;

/// How many instructions are searched for guards, and how many may go into one.
const LOOK_AHEAD: usize = 1024;
const MOST_STEPS: usize = 16;

pub fn mark(program: &mut Program) {
    let (readers, code) = (Readers::new(program), &program.code);
    let mut jumps = Vec::new();
    for (from, instruction) in code.iter().enumerate() {
        match &instruction.op {
            Op::Branch(to) => jumps.push((from, *to as usize)),
            Op::Switch(table) => jumps.extend(table.iter().map(|&to| (from, to as usize))),
            _ => {}
        }
    }
    let search = Search { code, readers, jumps };
    let found: Vec<_> = (0..code.len()).map(|load| search.guards_of(load)).collect();
    program.code.iter_mut().zip(found).for_each(|(load, guards)| load.used_only_if = guards.into());
}

struct Search<'a> {
    code: &'a [Instruction],
    readers: Readers<'a>,
    /// From where to where.
    jumps: Vec<(usize, usize)>,
}

impl Search<'_> {
    fn guards_of(&self, load: usize) -> Vec<Guard> {
        let is_plain_load = |op: &Op| {
            op.as_memory().is_some_and(|it| it.action == Action::Read && !it.strength.is_strong())
        };
        if !is_plain_load(&self.code[load].op) || !self.is_clamped(load) {
            return Vec::new();
        }
        let Some(effects) = self.effects(load) else { return Vec::new() };
        let (Some(&first), Some(&last)) = (effects.iter().min(), effects.iter().max()) else {
            return Vec::new();
        };
        let guard_at = |at: usize| {
            let Instruction { op, guard, inputs, .. } = &self.code[at];
            let (predicate, wanted, end) = match (op, *guard) {
                (&Op::Branch(to), Some((predicate, taken))) if at < first && last < to as usize => {
                    (predicate, !taken, last)
                }
                (Op::Return | Op::Exit, Some((predicate, taken))) if at < first => {
                    (predicate, !taken, last)
                }
                _ if effects != [at] => return None,
                (_, Some((predicate, wanted))) => (predicate, wanted, at),
                (Op::Compute(it), None) if it.function == Function::Select => {
                    let [a, b] = [0, 1].map(|input| self.comes_from(load, at, inputs[input]));
                    (a != b && !self.comes_from(load, at, inputs[2]))
                        .then_some((inputs[2], a, at))?
                }
                _ => return None,
            };
            let mut steps = Vec::new();
            self.is_only_way(load, at, end).then_some(())?;
            self.work_out(load, at, predicate, &mut steps)?;
            Some(Guard { steps, predicate, wanted })
        };
        (load + 1..=first.min(load + LOOK_AHEAD)).filter_map(guard_at).collect()
    }

    /// Other loads ahead of a guard are of a thread's own element, and are spared the cost.
    fn is_clamped(&self, load: usize) -> bool {
        let mut parts = vec![(load, self.code[load].inputs[0])];
        for next in 0..4 * MOST_STEPS {
            let Some(&(user, part)) = parts.get(next) else { break };
            let Slot::Register(register) = part else { continue };
            for &writer in self.readers.writers(user as Pc, register).iter().take(2) {
                let Instruction { op: Op::Compute(operation), inputs, .. } =
                    &self.code[writer as usize]
                else {
                    continue;
                };
                if matches!(
                    operation.function,
                    Function::Minimum { .. }
                        | Function::Maximum { .. }
                        | Function::Select
                        | Function::Remainder
                ) {
                    return true;
                }
                parts.extend(inputs.iter().map(|&input| (writer as usize, input)));
            }
        }
        false
    }

    /// The instructions that do more with a load's value than compute another from it, into a
    /// register that has no other source. None if they are too many to follow.
    fn effects(&self, load: usize) -> Option<Vec<usize>> {
        let (mut made, mut effects) = (vec![load], Vec::new());
        for next in 0..4 * MOST_STEPS {
            let Some(&writer) = made.get(next) else { return Some(effects) };
            for &register in &self.code[writer].outputs {
                // A predicate may guard anything, which is not kept track of.
                if self.may_be_predicate(writer) {
                    effects.push(writer);
                    continue;
                }
                for reader in self.readers.all(writer as Pc, register).iter().map(|&it| it as usize)
                {
                    let Instruction { op, outputs, .. } = &self.code[reader];
                    let is_pure = matches!(op, Op::Compute(it) if it.function != Function::Select)
                        && self.readers.writers(reader as Pc, outputs[0]).len() == 1;
                    let list = if is_pure { &mut made } else { &mut effects };
                    list.extend((!list.contains(&reader)).then_some(reader));
                }
            }
        }
        None
    }

    fn may_be_predicate(&self, writer: usize) -> bool {
        matches!(self.code[writer].op, Op::Compute(it) if matches!(it.function, Function::Compare(_)) || it.ty == warplab_ptx::Type::Pred)
    }

    /// Whether an input may owe anything to the load.
    fn comes_from(&self, load: usize, user: usize, input: Slot) -> bool {
        let mut derived: Vec<_> =
            self.code[load].outputs.iter().map(|&it| Slot::Register(it)).collect();
        for Instruction { inputs, outputs, .. } in &self.code[load + 1..user] {
            if inputs.iter().any(|it| derived.contains(it)) {
                derived.extend(outputs.iter().map(|&it| Slot::Register(it)));
            }
        }
        derived.contains(&input)
    }

    /// Whether a thread comes to what lies after the guard, up to `end`, only by way of the load and
    /// then the guard, with no loop between the two.
    fn is_only_way(&self, load: usize, guard: usize, end: usize) -> bool {
        self.jumps.iter().all(|&(from, to)| match to {
            _ if to <= load || to > end => true,
            _ if to <= guard => load < from && from < to,
            _ => guard < from && from <= end,
        })
    }

    /// Adds the steps that give, at the load, what a slot will hold at a later instruction.
    fn work_out(&self, load: usize, user: usize, slot: Slot, steps: &mut Vec<Step>) -> Option<()> {
        let Slot::Register(register) = slot else { return Some(()) };
        let writers = self.readers.writers(user as Pc, register);
        let is_between = |&writer: &Pc| (load..user).contains(&(writer as usize));
        if !writers.iter().any(is_between) || steps.iter().any(|step| step.output == slot) {
            return Some(());
        }
        let &[writer] = writers else { return None };
        let Instruction { op: Op::Compute(operation), guard: None, inputs, .. } =
            &self.code[writer as usize]
        else {
            return None;
        };
        inputs.iter().try_for_each(|&input| self.work_out(load, writer as usize, input, steps))?;
        steps.push(Step { operation: *operation, inputs: inputs.clone(), output: slot });
        (steps.len() <= MOST_STEPS).then_some(())
    }
}
