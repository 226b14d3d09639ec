//! What the code does with a value that it has loaded, and how it made one that it stores.

use rustc_hash::FxHashSet;
use warplab_ptx::Type;

use crate::alu::{Function, Operation, Product, Relation};
use crate::kernel::Readers;
use crate::kernel::instruction::{Collective, Instruction, Op, Pc, Program, Slot};
use crate::report::Action;

/// A value is followed through no more than this many registers.
const REACH: usize = 64;
/// No small integer, but the stuff of tricks with a float's bits.
const MAGIC: u32 = 0x7fff;

/// What an instruction takes an operand for.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Float(Type),
    /// Of this many bytes.
    Integer(usize),
    /// Masks, shifts and tests, which suit any type.
    Bits,
}

impl Use {
    /// Factors of one byte come four to a register, and say nothing of their buffer's type.
    pub fn in_product(Product { factors: [factor, _], .. }: Product) -> Self {
        if factor.bytes() == 1 { Self::Bits } else { Self::Float(factor.stored_as()) }
    }

    pub fn of_type(ty: Type) -> Self {
        match ty {
            Type::F16x2 => Self::Float(Type::F16),
            Type::Bf16x2 => Self::Float(Type::Bf16),
            _ if ty.is_float() => Self::Float(ty),
            _ => Self::Integer(ty.bytes()),
        }
    }
}

/// Where a value ends up, however it is moved between registers on the way.
#[derive(Default)]
pub struct Fate {
    pub uses: Vec<(Use, Pc)>,
    /// The instructions that put it in memory unchanged.
    pub stores: Vec<Pc>,
}

/// What one instruction does with one operand.
enum Step {
    Uses(Use),
    /// Its result begins with at most this many bytes of the operand.
    Keeps(usize),
    /// Moves it up by 16 bits, which makes an f32 of a bf16.
    Raises,
    Stores,
}

pub struct Values<'a> {
    program: &'a Program,
    readers: Readers<'a>,
}

impl<'a> Values<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self { program, readers: Readers::new(program) }
    }

    /// Of each value that an instruction reads from memory.
    pub fn fates(&self, pc: Pc, action: Action, ty: Type) -> Vec<Fate> {
        let instruction = &self.program.code[pc as usize];
        let used_as = |ty| vec![Fate { uses: vec![(Use::of_type(ty), pc)], stores: vec![] }];
        match instruction.op {
            Op::Async(_) => vec![Fate { uses: vec![], stores: vec![pc] }],
            Op::Collective(Collective::Wgmma(wgmma)) => {
                vec![Fate { uses: vec![(Use::in_product(wgmma.product), pc)], stores: vec![] }]
            }
            Op::Memory(op) if op.update.is_some_and(|update| update.function == Function::Add) => {
                used_as(op.ty)
            }
            // Other atomics on a float's bits are how CUDA does without their float forms.
            _ if action == Action::Atomic => vec![],
            _ => (instruction.outputs.iter())
                .map(|&register| self.fate(pc, register, ty.bytes()))
                .collect(),
        }
    }

    /// Of the `bytes` that the instruction at `pc` leaves in a register.
    fn fate(&self, pc: Pc, register: u32, bytes: usize) -> Fate {
        let (mut fate, mut seen) = (Fate::default(), FxHashSet::default());
        let mut pending = vec![(pc, register, bytes, false)];
        while let Some((writer, register, bytes, is_raised)) = pending.pop() {
            if seen.len() == REACH || !seen.insert(writer) {
                continue;
            }
            for pc in self.readers.of(writer, register) {
                let reader = &self.program.code[pc as usize];
                let is_it = |&input: &usize| reader.inputs[input] == Slot::Register(register);
                for input in (0..reader.inputs.len()).filter(is_it) {
                    let found = match (self.step(reader, input), is_raised) {
                        (Step::Keeps(kept), _) => {
                            pending.push((pc, reader.outputs[0], bytes.min(kept), is_raised));
                            continue;
                        }
                        (Step::Raises, false) => {
                            pending.push((pc, reader.outputs[0], 2, true));
                            continue;
                        }
                        (Step::Stores, false) => {
                            fate.stores.push(pc);
                            continue;
                        }
                        (Step::Uses(Use::Float(Type::F32)), true) => Use::Float(Type::Bf16),
                        (Step::Uses(Use::Float(ty)), _) => Use::Float(ty),
                        (Step::Uses(Use::Integer(wanted)), false) => {
                            Use::Integer(wanted.min(bytes))
                        }
                        _ => Use::Bits,
                    };
                    fate.uses.push((found, pc));
                }
            }
        }
        fate
    }

    fn step(&self, instruction: &Instruction, input: usize) -> Step {
        match instruction.op {
            Op::Compute(operation) => self.arithmetic(operation, &instruction.inputs, input),
            Op::Memory(_) | Op::Switch(_) if input == 0 => Step::Uses(Use::Integer(4)),
            Op::Memory(op) => match op.update {
                Some(Operation { function: Function::Add, ty, .. }) => Step::Uses(Use::of_type(ty)),
                _ => Step::Stores,
            },
            Op::Collective(Collective::Shuffle(_)) if input == 1 => Step::Keeps(4),
            Op::Collective(Collective::Matrices { .. }) => Step::Stores,
            Op::Collective(Collective::Reduce(Operation { function: Function::Add, .. })) => {
                Step::Uses(Use::Integer(4))
            }
            Op::Collective(Collective::Mma { product, .. }) => {
                let is_sum = input + instruction.outputs.len() >= instruction.inputs.len();
                Step::Uses(if is_sum {
                    Use::of_type(product.sum)
                } else {
                    Use::in_product(product)
                })
            }
            Op::Collective(Collective::Wgmma(wgmma)) => Step::Uses(Use::in_product(wgmma.product)),
            _ => Step::Uses(Use::Bits),
        }
    }

    fn arithmetic(&self, operation: Operation, inputs: &[Slot], input: usize) -> Step {
        use Function::*;
        let Operation { function, ty, .. } = operation;
        let constant = match inputs.get(usize::from(input == 0)) {
            Some(&Slot::Constant(index)) => Some(self.program.constants[index as usize][0]),
            _ => None,
        };
        let is_magic = constant.is_some_and(|value| (value as i32).unsigned_abs() >= MAGIC);
        Step::Uses(match (function, input, constant) {
            (Move | Select, ..) | (Pack, 0, _) => return Step::Keeps(8),
            // How a pair of words is taken apart.
            (ShiftRight, 0, Some(0 | 32)) => return Step::Keeps(4),
            (ShiftLeft, 0, Some(16)) => return Step::Raises,
            (Pack, 1, _) if ty.bytes() == 2 => return Step::Raises,
            (Convert { from, .. }, ..) if !from.is_float() && !ty.is_float() => {
                return Step::Keeps(from.bytes().min(ty.bytes()));
            }
            (Convert { from, .. }, ..) => Use::of_type(from),
            _ if ty.is_float() => Use::of_type(ty),
            // Equality, a sign and a magic number are as likely to be asked of a float's bits.
            (Compare(Relation(outcomes)), ..)
                if (outcomes & Relation::LESS == 0) == (outcomes & Relation::GREATER == 0) =>
            {
                Use::Bits
            }
            (Compare(_), _, Some(0 | u64::MAX)) => Use::Bits,
            (Add | Subtract | Compare(_), ..) if is_magic => Use::Bits,
            // How an index is scaled.
            (ShiftLeft, 0, Some(1..=4)) => Use::of_type(ty),
            (Add | Subtract | Multiply | MultiplyAdd | MultiplyWide | MultiplyHigh, ..)
            | (Divide | Remainder | Absolute | Negate, ..)
            | (Compare(_) | Minimum { .. } | Maximum { .. }, ..) => Use::of_type(ty),
            _ => Use::Bits,
        })
    }

    /// The float types of the arithmetic that may have made what the instruction at `pc` stores.
    pub fn made_as(&self, pc: Pc) -> Vec<Type> {
        let (mut types, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending = self.program.code[pc as usize].inputs[1..].to_vec();
        while let Some(slot) = pending.pop() {
            let Slot::Register(register) = slot else { continue };
            if seen.len() == REACH || !seen.insert(register) {
                continue;
            }
            for &writer in self.readers.writers(pc, register) {
                let Instruction { op, inputs, .. } = &self.program.code[writer as usize];
                let Op::Compute(Operation { function, ty, .. }) = *op else { continue };
                match (function, Use::of_type(ty)) {
                    (Function::Select, _) => pending.extend(&inputs[..2]),
                    // A bf16 in the upper half alone is an f32.
                    (Function::Move | Function::Pack, _) => pending.push(inputs[0]),
                    (_, Use::Float(ty)) => types.push(ty),
                    _ => {}
                }
            }
        }
        types
    }
}
