//! Which instructions read what another wrote, and which wrote what another reads.

use rustc_hash::FxHashSet;

use super::flow;
use super::instruction::{Instruction, Pc, Program, Slot};

/// The instructions that name each register of a program.
pub struct Readers<'a> {
    code: &'a [Instruction],
    /// Where each function starts, and where its registers do in `mentions`, in order.
    functions: Vec<(Pc, usize)>,
    mentions: Vec<Mentions>,
}

#[derive(Clone, Default)]
struct Mentions {
    writers: Vec<Pc>,
    readers: Vec<Pc>,
}

impl<'a> Readers<'a> {
    pub fn new(program: &'a Program) -> Self {
        let mut readers = Self { code: &program.code, functions: vec![], mentions: vec![] };
        for routine in &program.routines {
            let first = readers.mentions.len();
            readers.functions.extend(routine.start.map(|start| (start, first)));
            readers.mentions.resize(first + routine.registers, Mentions::default());
        }
        for (pc, instruction) in (0..).zip(&program.code) {
            let first = readers.first_register(pc);
            let mentions = &mut readers.mentions[first..];
            instruction.outputs.iter().for_each(|&to| mentions[to as usize].writers.push(pc));
            for &input in &instruction.inputs {
                if let Slot::Register(from) = input
                    && mentions[from as usize].readers.last() != Some(&pc)
                {
                    mentions[from as usize].readers.push(pc);
                }
            }
        }
        readers
    }

    fn first_register(&self, pc: Pc) -> usize {
        self.functions[self.functions.partition_point(|&(start, _)| start <= pc) - 1].1
    }

    /// All that write this register of the function that `pc` is in.
    pub fn writers(&self, pc: Pc, register: u32) -> &[Pc] {
        &self.mentions[self.first_register(pc) + register as usize].writers
    }

    /// All that read it.
    pub fn all(&self, pc: Pc, register: u32) -> &[Pc] {
        &self.mentions[self.first_register(pc) + register as usize].readers
    }

    /// Those that may find in the register what the instruction at `pc` left there.
    pub fn of(&self, pc: Pc, register: u32) -> Vec<Pc> {
        let Mentions { writers, readers } =
            &self.mentions[self.first_register(pc) + register as usize];
        // Compilers write most registers in one place only.
        if writers.len() == 1 {
            return readers.clone();
        }
        let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending = flow::successors(self.code, pc as usize, 0);
        while let Some(at) = pending.pop().filter(|_| found.len() < readers.len()) {
            let Instruction { inputs, outputs, guard, .. } = &self.code[at];
            if !seen.insert(at) {
                continue;
            }
            if inputs.contains(&Slot::Register(register)) {
                found.push(at as Pc);
            }
            // Under the writer's own guard, it is overwritten for just the lanes that had it.
            let is_certain = guard.is_none() || *guard == self.code[pc as usize].guard;
            if !(is_certain && outputs.contains(&register)) {
                pending.extend(flow::successors(self.code, at, 0));
            }
        }
        found
    }
}
