//! From an operand as written to the slot that holds it.

use super::Decoder;
use super::scope::Binding;
use crate::alu::{Function, Operation};
use crate::error::{Error, Result};
use crate::h100::SM_COUNT;
use crate::kernel::instruction::{Op, Slot, Special};
use crate::memory::address;
use crate::rows::Row;
use warplab_ptx::syntax::{Literal, Operand, Space};
use warplab_ptx::{Symbol, Type};

/// The beginnings of the special registers that the simulator has no value for.
const MISSING: [&str; 8] = [
    "%envreg",
    "%pm",
    "%total_smem",
    "%aggr_smem",
    "%reserved_smem",
    "%current_graph",
    "%is_explicit",
    "%clock_hi",
];

impl<'a> Decoder<'a> {
    pub(super) fn find(&mut self, name: &str) -> Option<Binding<'a>> {
        self.scopes
            .find(name)
            .or_else(|| self.module.symbols.get(name).copied().map(Binding::Symbol))
    }

    pub(super) fn register(&mut self, name: &str) -> Result<u32> {
        match self.find(name) {
            Some(Binding::Register(register, _)) => Ok(register),
            None if name == "_" => Ok(self.temporary(false)),
            _ => self.unknown(name, "a declared register"),
        }
    }

    fn unknown<T>(&mut self, name: &str, wanted: &str) -> Result<T> {
        let of_vector = name.split_once('.').is_some_and(|(vector, _)| self.find(vector).is_some());
        if of_vector || MISSING.iter().any(|missing| name.starts_with(missing)) {
            return Err(Error::unsupported(self.line, format!("`{name}`")));
        }
        self.invalid(format!("`{name}` is not {wanted}"))
    }

    pub(super) fn output(&mut self, operand: &Operand) -> Result<u32> {
        match operand {
            Operand::Name(name, 0) => self.register(name),
            _ => self.invalid("the result must go to a register"),
        }
    }

    /// The registers of `{a, b}` or `a|b`, or a single one.
    pub(super) fn outputs(&mut self, operand: &Operand) -> Result<Vec<u32>> {
        parts(operand).iter().map(|part| self.output(part)).collect()
    }

    pub(super) fn input(&mut self, operand: &Operand, ty: Type) -> Result<Slot> {
        match operand {
            Operand::Number(literal) => Ok(self.constant(literal.bits(ty))),
            Operand::Not(name) => {
                let predicate = Slot::Register(self.register(name)?);
                Ok(self.derive(Function::Not, Type::Pred, &[predicate]))
            }
            Operand::Name(name, offset) => self.named(name, *offset),
            _ => self.invalid("expected a register, a number or a variable"),
        }
    }

    pub(super) fn inputs(&mut self, operand: &Operand, ty: Type) -> Result<Vec<Slot>> {
        parts(operand).iter().map(|part| self.input(part, ty)).collect()
    }

    /// An operand that may be left out.
    pub(super) fn input_or(&mut self, operand: Option<&Operand>, default: u64) -> Result<Slot> {
        match operand {
            Some(operand) => self.input(operand, Type::U32),
            None => Ok(self.constant(default)),
        }
    }

    pub(super) fn immediate(&self, operand: &Operand) -> Result<u64> {
        match operand {
            Operand::Number(Literal::Integer(value)) => Ok(*value),
            _ => self.invalid("expected a whole number"),
        }
    }

    fn named(&mut self, name: &str, offset: u64) -> Result<Slot> {
        let address = match self.find(name) {
            Some(Binding::Register(register, _)) if offset == 0 => {
                return Ok(Slot::Register(register));
            }
            Some(Binding::Register(register, _)) => {
                let inputs = [Slot::Register(register), self.constant(offset)];
                return Ok(self.derive(Function::Add, Type::U64, &inputs));
            }
            Some(Binding::Local { parameters, start, .. }) => {
                let offset = offset.wrapping_add(start as u64);
                return Ok(self.produce(Op::LocalAddress { parameters, offset }, &[]));
            }
            Some(Binding::Argument(index)) => self.placement.parameters[index].0,
            Some(Binding::Symbol(Symbol::Variable(index))) => self.placement.variables[index],
            Some(Binding::Symbol(Symbol::Function(index))) => address::of_function(index),
            Some(_) => return self.invalid(format!("`{name}` is a label, not a value")),
            None => return self.special(name),
        };
        Ok(self.constant(address.wrapping_add(offset)))
    }

    fn special(&mut self, name: &str) -> Result<Slot> {
        let by_lane = |value: fn(u64) -> u64| std::array::from_fn(|lane| value(lane as u64));
        let axis = name.rsplit_once('.').and_then(|(vector, axis)| {
            Some((vector, ["x", "y", "z"].iter().position(|known| *known == axis)?))
        });
        let special = match (name, axis) {
            (_, Some(("%tid", axis))) => Special::Thread(axis),
            (_, Some(("%ntid", axis))) => Special::BlockSize(axis),
            (_, Some(("%ctaid", axis))) => Special::Block(axis),
            (_, Some(("%nctaid", axis))) => Special::GridSize(axis),
            (_, Some(("%clusterid", axis))) => Special::Cluster(axis),
            (_, Some(("%nclusterid", axis))) => Special::Clusters(axis),
            (_, Some(("%cluster_ctaid", axis))) => Special::BlockInCluster(axis),
            (_, Some(("%cluster_nctaid", axis))) => Special::ClusterSize(axis),
            ("%cluster_ctarank", _) => Special::Rank,
            ("%cluster_nctarank", _) => Special::Ranks,
            ("%warpid", _) => Special::Warp,
            ("%smid", _) => Special::Sm,
            ("%dynamic_smem_size", _) => Special::DynamicSharedBytes,
            ("%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo", _) => Special::Clock,
            ("%envreg1", _) => Special::Workspace(32),
            ("%envreg2", _) => Special::Workspace(0),
            ("WARP_SZ", _) => return Ok(self.constant(32)),
            ("%nwarpid", _) => return Ok(self.constant(64)),
            ("%gridid", _) => return Ok(self.constant(1)),
            ("%nsmid", _) => return Ok(self.constant(SM_COUNT.into())),
            ("%laneid", _) => return Ok(self.constant_row(by_lane(|lane| lane))),
            ("%lanemask_eq", _) => return Ok(self.constant_row(by_lane(|lane| 1 << lane))),
            ("%lanemask_lt", _) => return Ok(self.constant_row(by_lane(|lane| !(!0 << lane)))),
            ("%lanemask_le", _) => return Ok(self.constant_row(by_lane(|lane| !(!1 << lane)))),
            ("%lanemask_ge", _) => return Ok(self.constant_row(by_lane(|lane| !0 << lane))),
            ("%lanemask_gt", _) => return Ok(self.constant_row(by_lane(|lane| !1 << lane))),
            _ => return self.unknown(name, "declared"),
        };
        Ok(self.produce(Op::Special(special), &[]))
    }

    /// The base and the offset of `[base + offset]`.
    pub(super) fn address(&mut self, operand: &Operand) -> Result<(Slot, u64)> {
        match operand {
            Operand::Address(inside) => match &inside[..] {
                [Operand::Name(name, offset)] => Ok((self.named(name, 0)?, *offset)),
                [number @ Operand::Number(_)] => Ok((self.input(number, Type::U64)?, 0)),
                _ => self.invalid("expected one address between `[` and `]`"),
            },
            _ => self.invalid("expected an address between `[` and `]`"),
        }
    }

    pub(super) fn generic_address(&mut self, operand: &Operand, space: Space) -> Result<Slot> {
        let (base, offset) = self.address(operand)?;
        let (base, ty) = match address::window_of(space) {
            Some(_) => (self.lower_word(base), Type::U32),
            None => (base, Type::U64),
        };
        let offset = self.constant(offset);
        let sum = self.derive(Function::Add, ty, &[base, offset]);
        Ok(self.made_generic(sum, space))
    }

    pub(super) fn made_generic(&mut self, address: Slot, space: Space) -> Slot {
        let Some(window) = address::window_of(space) else { return address };
        let offset = self.lower_word(address);
        let inputs = [offset, self.constant(1), self.constant(address::start_of(window))];
        self.derive(Function::MultiplyWide, Type::U32, &inputs)
    }

    /// Arithmetic has a short cut only if its operands' rows have the widths that it reads.
    fn lower_word(&mut self, value: Slot) -> Slot {
        match value {
            Slot::Register(register) if self.scopes.is_wide[register as usize] => self.derive(
                Function::Convert { from: Type::U64, whole: false },
                Type::U32,
                &[value],
            ),
            _ => value,
        }
    }

    pub(super) fn constant(&mut self, value: u64) -> Slot {
        self.constant_row([value; 32])
    }

    pub(super) fn constant_row(&mut self, row: Row) -> Slot {
        Slot::Constant(*self.constants.entry(Box::new(row)).or_insert_with(|| {
            self.program.constants.push(row);
            self.program.constants.len() as u32 - 1
        }))
    }

    /// A register that lives until the end of this PTX instruction.
    pub(super) fn temporary(&mut self, is_wide: bool) -> u32 {
        self.temporaries += 1;
        self.scopes.hidden("temporary", self.temporaries, is_wide)
    }

    fn produce(&mut self, op: Op, inputs: &[Slot]) -> Slot {
        let output = self.temporary(match op {
            Op::Compute(operation) => operation.has_wide_result(inputs.len()),
            Op::Special(special) => special == Special::Clock,
            _ => true,
        });
        self.emit(op, &[output], inputs);
        Slot::Register(output)
    }

    /// Computes into a temporary register.
    pub(super) fn derive(&mut self, function: Function, ty: Type, inputs: &[Slot]) -> Slot {
        self.derive_with(Operation::new(function, ty), inputs)
    }

    pub(super) fn derive_with(&mut self, operation: Operation, inputs: &[Slot]) -> Slot {
        self.produce(Op::Compute(operation), inputs)
    }

    pub(super) fn compute(&mut self, operation: Operation, output: u32, inputs: &[Slot]) {
        self.emit(Op::Compute(operation), &[output], inputs);
    }

    pub(super) fn copy_to(&mut self, output: u32, input: Slot) {
        self.compute(Operation::new(Function::Move, Type::B64), output, &[input]);
    }
}

pub fn parts(operand: &Operand) -> &[Operand] {
    match operand {
        Operand::List(parts) => parts,
        Operand::Pair(parts) => &parts[..],
        single => std::slice::from_ref(single),
    }
}
