//! `wmma`, which CUDA C's matrix fragments compile to, in its 16 × 16 × 16 shape.
//!
//! PTX leaves a fragment's layout open. With that of `mma`, loading one is a few ordinary loads,
//! and a product is two `mma`s.

use super::Decoder;
use super::modifiers::Modifiers;
use crate::alu::{Function, Operation};
use crate::error::Result;
use crate::kernel::instruction::{Collective, MemoryOp, Op, Slot};
use crate::report::Action;
use warplab_ptx::Type;
use warplab_ptx::syntax::Operand;

impl Decoder<'_> {
    pub(super) fn wmma(&mut self, m: &mut Modifiers, operands: &[Operand]) -> Result<()> {
        m.ignore(&["sync", "aligned"]);
        m.require(&[("m16n16k16", ())])?;
        if m.take("mma") {
            return self.multiply_fragments(m, operands);
        }
        let action = m.require(&[("load", Action::Read), ("store", Action::Write)])?;
        let matrix = m.require(&[("a", 'a'), ("b", 'b'), ("c", 'c'), ("d", 'c')])?;
        let row_major = m.require(&[("row", true), ("col", false)])?;
        let (space, ty) = (m.space(), m.ty()?);
        m.finish()?;
        if !matches!((matrix, ty), ('a' | 'b', Type::F16 | Type::Bf16) | ('c', Type::F32)) {
            return m.unsupported();
        }
        let [first, second] = m.operands(operands, 1)?;
        let (registers, place) =
            if action == Action::Read { (first, second) } else { (second, first) };
        // An f16 fragment holds each value twice.
        let registers = self.fragment_in(registers, ty, if ty == Type::Bf16 { 4 } else { 8 })?;
        let (start, stride) =
            (self.generic_address(place, space)?, self.input_or(operands.get(2), 16)?);

        let access = |decoder: &mut Self, element: usize, outputs: &[u32], values: &[Slot]| {
            let [major, minor] = [row_major, !row_major].map(|is_row| {
                decoder.constant_row(std::array::from_fn(|lane| {
                    let (row, column) = position(matrix, lane, element % 8);
                    ty.bytes() as u64 * if is_row { row } else { column } as u64
                }))
            });
            let line = decoder.derive(Function::MultiplyWide, Type::U32, &[major, stride, start]);
            let address = decoder.derive(Function::Add, Type::U64, &[line, minor]);
            decoder.emit(
                Op::Memory(MemoryOp::plain(action, ty)),
                outputs,
                &[&[address], values].concat(),
            );
        };
        for (index, register) in registers.into_iter().enumerate() {
            match register {
                _ if action == Action::Write => access(self, index, &[], &[register]),
                Slot::Register(output) if ty == Type::F32 => access(self, index, &[output], &[]),
                Slot::Register(output) => {
                    let halves = [0, 1].map(|half| {
                        let loaded = self.temporary();
                        access(self, 2 * index + half, &[loaded], &[]);
                        Slot::Register(loaded)
                    });
                    self.compute(Operation::new(Function::Pack, Type::B16), output, &halves);
                }
                Slot::Constant(_) => return self.invalid("the result must go to a register"),
            }
        }
        Ok(())
    }

    fn multiply_fragments(&mut self, m: &mut Modifiers, operands: &[Operand]) -> Result<()> {
        m.ignore(&["row", "col"]);
        let (ty, registers) = if m.take("bf16") { (Type::Bf16, 4) } else { (Type::F16, 8) };
        m.ignore(&["bf16"]);
        m.require(&[("f32", ())])?;
        m.require(&[("f32", ())])?;
        m.finish()?;
        let [d, a, b, c] = m.operands(operands, 0)?;
        let (d, c) = (self.fragment_out(d, 8)?, self.fragment_in(c, Type::F32, 8)?);
        let (a, b) = (self.fragment_in(a, ty, registers)?, self.fragment_in(b, ty, registers)?);
        for side in 0..2 {
            let inputs = [&a[..4], &b[2 * side..][..2], &c[4 * side..][..4]].concat();
            self.emit_for_whole_warp(
                Collective::Mma { ty, inner: 16 },
                &d[4 * side..][..4],
                inputs,
            );
        }
        Ok(())
    }
}

/// The row and the column of one of a lane's 8 elements.
fn position(matrix: char, lane: usize, element: usize) -> (usize, usize) {
    let (line, along) = (lane / 4, lane % 4 * 2 + element % 2);
    let [inner, outer] = [element / 2 % 2 * 8, element / 4 * 8];
    if matrix == 'b' { (along + inner, line + outer) } else { (line + inner, along + outer) }
}
