//! Loads, stores, atomics, and conversions between state spaces.

use super::Decoder;
use super::modifiers::Modifiers;
use super::scope::Binding;
use crate::alu::{Function, Operation, Relation};
use crate::error::Result;
use crate::kernel::instruction::{ArgumentLoad, MemoryOp, Op, Slot, Strength};
use crate::memory::address;
use crate::report::Action;
use warplab_ptx::Type;
use warplab_ptx::syntax::{Operand, Space};

impl Decoder<'_> {
    pub(super) fn memory(&mut self, m: &mut Modifiers, operands: &[Operand]) -> Result<()> {
        let is_stored_once = std::mem::take(&mut self.is_stored_once) && m.name == "st";
        let mut op = MemoryOp { is_stored_once, ..memory_op(m)? };
        // A cache policy may follow the operands that matter.
        let (to, place, values) = match (m.name, op.update) {
            ("st" | "red", _) => m.operands(operands, 1).map(|[place, _]| (None, place, 1..2))?,
            (_, None) => m.operands(operands, 1).map(|[to, place]| (Some(to), place, 0..0))?,
            (_, Some(Operation { function: Function::CompareAndSwap, .. })) => {
                m.operands(operands, 0).map(|[to, place, _, _]| (Some(to), place, 2..4))?
            }
            _ => m.operands(operands, 1).map(|[to, place, _]| (Some(to), place, 2..3))?,
        };
        let outputs = to.map_or(Ok(Vec::new()), |to| self.outputs(to))?;
        let mut inputs = Vec::new();
        for value in &operands[values.clone()] {
            inputs.extend(self.inputs(value, op.ty)?);
        }
        if to.is_some() && outputs.len() != op.count || inputs.len() != values.len() * op.count {
            return self.invalid(format!("this access moves {} values at a time", op.count));
        }
        if op.action == Action::Read && self.load_argument(op, place, &outputs) {
            return Ok(());
        }
        let (base, offset) = self.address(place)?;
        op.offset = offset;
        inputs.insert(0, base);
        self.emit(Op::Memory(op), &outputs, &inputs);
        Ok(())
    }

    /// A kernel's arguments do not change while it runs, so a load of one reads a constant.
    fn load_argument(&mut self, op: MemoryOp, place: &Operand, outputs: &[u32]) -> bool {
        let Operand::Address(inside) = place else { return false };
        let [Operand::Name(name, offset)] = &inside[..] else { return false };
        let Some(Binding::Argument(parameter)) = self.find(name) else { return false };
        let end = (*offset as usize).saturating_add(op.count * op.ty.bytes());
        if end > self.placement.parameters[parameter].1 {
            return false;
        }
        for (&output, offset) in outputs.iter().zip((*offset as usize..).step_by(op.ty.bytes())) {
            let constant = self.program.constants.len();
            self.program.constants.push([0; 32]);
            self.program.argument_loads.push(ArgumentLoad {
                constant,
                parameter,
                offset,
                ty: op.ty,
            });
            self.copy_to(output, Slot::Constant(constant as u32));
        }
        true
    }

    pub(super) fn change_space(&mut self, m: &mut Modifiers, operands: &[Operand]) -> Result<()> {
        let space = m.space();
        m.ignore(&["u32", "u64"]);
        let [output, input] = m.operands(operands, (m.name == "mapa").into())?;
        let (output, input) = (self.output(output)?, self.input(input, Type::U64)?);
        let window = address::window_of(space);
        let to_generic = !m.take("to");
        let result = match m.name {
            "cvta" if to_generic => self.made_generic(input, space),
            "cvta" if window.is_none() => input,
            "cvta" => self.derive(
                Function::Convert { from: Type::U32, whole: false },
                Type::U64,
                &[input],
            ),
            "mapa" => {
                let [.., rank] = m.operands::<3>(operands, 0)?;
                let inputs = [self.input(rank, Type::U32)?, self.constant(1)];
                let field = self.derive(Function::Add, Type::U32, &inputs);
                let [start, width] = [address::RANK_SHIFT, 32 - address::RANK_SHIFT]
                    .map(|n| self.constant(n.into()));
                self.derive(Function::InsertBits, Type::B64, &[field, input, start, width])
            }
            _ => {
                let (outcomes, first) = match (window, space) {
                    (Some(window), _) => (Relation::EQUAL, window),
                    (_, Space::Global) => {
                        (Relation::EQUAL | Relation::GREATER, address::FIRST_REGION_WINDOW)
                    }
                    _ => return m.unsupported(),
                };
                let [shift, first] = [address::WINDOW_BITS.into(), first].map(|n| self.constant(n));
                let found = self.derive(Function::ShiftRight, Type::U64, &[input, shift]);
                self.derive(Function::Compare(Relation(outcomes)), Type::U64, &[found, first])
            }
        };
        self.copy_to(output, result);
        Ok(())
    }
}

fn memory_op(m: &mut Modifiers) -> Result<MemoryOp> {
    let action = match m.name {
        "ld" | "ldu" => Action::Read,
        "st" => Action::Write,
        _ => Action::Atomic,
    };
    let (space, ordering, ty) = (m.space(), m.ordering(), m.ty()?);
    let count = m.choose(&[("v2", 2), ("v4", 4)]).unwrap_or(1);
    let strength =
        match m.choose(&[("volatile", Strength::Volatile), ("nc", Strength::Noncoherent)]) {
            Some(strength) => strength,
            None if ordering.is_stated || action == Action::Atomic => Strength::Atomic,
            None => Strength::Plain,
        };
    let update = if action == Action::Atomic { Some(update(m, ty, space)?) } else { None };
    m.ignore(&["weak", "noftz"]);
    m.ignore_cache_hints();
    m.finish()?;
    let swaps_vector = count > 1 && update.is_some_and(|u| u.function == Function::CompareAndSwap);
    if count * ty.bytes() > 16 || swaps_vector {
        return m.unsupported();
    }
    let (spans_cluster, plain) = (m.had("shared::cluster"), MemoryOp::plain(action, ty));
    Ok(MemoryOp { space, spans_cluster, count, update, strength, ordering, ..plain })
}

fn update(m: &mut Modifiers, ty: Type, space: Space) -> Result<Operation> {
    use Function::*;
    let for_any_type = [
        ("add", Add),
        ("min", Minimum { nan_wins: false }),
        ("max", Maximum { nan_wins: false }),
        ("exch", Exchange),
    ];
    let for_integers = [
        ("and", And),
        ("or", Or),
        ("xor", Xor),
        ("inc", Increment),
        ("dec", Decrement),
        ("cas", CompareAndSwap),
    ];
    let function = match m.choose(&for_any_type) {
        Some(function) => function,
        None if ty.is_float() => return m.unsupported(),
        None => m.require(&for_integers)?,
    };
    // The adder beside global memory has no f32 subnormals.
    let flush = ty == Type::F32 && space != Space::Shared;
    Ok(Operation { flush, ..Operation::new(function, ty) })
}
