//! `wmma`, which CUDA C's matrix fragments compile to, in its square shapes.
//!
//! PTX leaves a fragment's layout open. With that of `mma`, loading one is a few ordinary loads,
//! and a product is an `mma` for each 8 columns.

use super::Decoder;
use super::modifiers::Modifiers;
use super::products::{self, registers_for};
use crate::alu::{Factor, Function, Operation, Product, Rounding};
use crate::error::Result;
use crate::kernel::instruction::{Collective, MemoryOp, Op, Slot};
use crate::report::Action;
use warplab_ptx::Type;
use warplab_ptx::syntax::Operand;

/// One of the three matrices of a product of `side` × `side` × `inner`.
#[derive(Clone, Copy)]
struct Fragment {
    matrix: char,
    ty: Type,
    side: usize,
    inner: usize,
}

impl Decoder<'_> {
    pub(super) fn wmma(&mut self, m: &mut Modifiers, operands: &[Operand]) -> Result<()> {
        m.ignore(&["sync", "aligned"]);
        let ([side @ 16, 16, inner @ (8 | 16)] | [side @ 8, 8, inner @ 4]) = products::shape(m)?
        else {
            return m.unsupported();
        };
        if m.take("mma") {
            return self.multiply_fragments(m, operands, side, inner);
        }
        let action = m.require(&[("load", Action::Read), ("store", Action::Write)])?;
        let matrix = m.require(&[("a", 'a'), ("b", 'b'), ("c", 'c'), ("d", 'c')])?;
        let row_major = m.require(&[("row", true), ("col", false)])?;
        let (space, ty) = (m.space(), if m.take("tf32") { Type::F32 } else { m.ty()? });
        m.finish()?;
        let fragment = Fragment { matrix, ty, side, inner };
        let [first, second] = m.operands(operands, 1)?;
        let (registers, place) =
            if action == Action::Read { (first, second) } else { (second, first) };
        let registers = self.fragment_in(registers, ty, fragment.registers_named())?;
        let line = if matrix != 'c' && row_major == (matrix == 'a') { inner } else { side };
        let (start, stride) =
            (self.generic_address(place, space)?, self.input_or(operands.get(2), line as u64)?);

        let access = |decoder: &mut Self, element: usize, outputs: &[u32], values: &[Slot]| {
            let [major, minor] = [row_major, !row_major].map(|is_row| {
                decoder.constant_row(std::array::from_fn(|lane| {
                    let (row, column) = fragment.position(lane, element);
                    ty.bytes() as u64 * if is_row { row } else { column } as u64
                }))
            });
            let line = decoder.derive(Function::MultiplyWide, Type::U32, &[major, stride, start]);
            let address = decoder.derive(Function::Add, Type::U64, &[line, minor]);
            let inputs = [&[address], values].concat();
            decoder.emit(Op::Memory(MemoryOp::plain(action, ty)), outputs, &inputs);
        };
        let packed = fragment.in_register();
        for (index, register) in registers.into_iter().enumerate() {
            let elements = (0..packed).map(|part| (part, packed * index + part));
            match register {
                _ if action == Action::Write => elements.for_each(|(part, element)| {
                    let inputs = [register, self.constant(u64::from(ty.bits()) * part as u64)];
                    let value = if part == 0 {
                        register
                    } else {
                        self.derive(Function::ShiftRight, Type::U32, &inputs)
                    };
                    access(self, element, &[], &[value]);
                }),
                Slot::Register(output) if packed == 1 => access(self, index, &[output], &[]),
                Slot::Register(output) => {
                    let load = |(_, element)| {
                        let loaded = self.temporary(false);
                        access(self, element, &[loaded], &[]);
                        Slot::Register(loaded)
                    };
                    let parts: Vec<Slot> = elements.map(load).collect();
                    let part = if packed == 2 { Type::B16 } else { Type::B8 };
                    self.compute(Operation::new(Function::Pack, part), output, &parts);
                }
                Slot::Constant(_) => return self.invalid("the result must go to a register"),
            }
        }
        Ok(())
    }

    fn multiply_fragments(
        &mut self,
        m: &mut Modifiers,
        operands: &[Operand],
        side: usize,
        inner: usize,
    ) -> Result<()> {
        m.ignore(&["row", "col"]);
        // Factors of f16 go without saying.
        let product = if ["bf16", "tf32", "s8", "u8", "f64"].iter().any(|factor| m.had(factor)) {
            products::product(m)?
        } else {
            let (factors, sum) = (
                [Factor::Plain(Type::F16); 2],
                m.require(&[("f32", Type::F32), ("f16", Type::F16)])?,
            );
            Product { factors, sum, saturates: false, rounding: Rounding::Nearest }
        };
        let [factors, sums] = [('a', product.factors[0].stored_as()), ('c', product.sum)]
            .map(|(matrix, ty)| Fragment { matrix, ty, side, inner });
        let fits =
            (side == 8) == (product.sum == Type::F64) && (inner == 8) == (factors.ty == Type::F32);
        if m.ty()? != product.sum || !fits {
            return m.unsupported();
        }
        m.finish()?;
        let [d, a, b, c] = m.operands(operands, 0)?;
        let d = self.fragment_out(d, sums.registers())?;
        let c = self.fragment_in(c, sums.ty, sums.registers())?;
        let a = self.fragment_in(a, factors.ty, factors.registers_named())?;
        let b = self.fragment_in(b, factors.ty, factors.registers_named())?;
        let [of_b, of_c] = [factors, sums].map(|fragment| fragment.registers() * 8 / side);
        for (d, (b, c)) in d.chunks(of_c).zip(b.chunks(of_b).zip(c.chunks(of_c))) {
            let (mut a, mut b, mut c, mut inner) =
                (&a[..factors.registers()], b, c.to_vec(), inner);
            // With tf32, ptxas makes two steps of it, and the sum is cut after each.
            if factors.ty == Type::F32 {
                let half_way: Vec<u32> = d.iter().map(|_| self.temporary(true)).collect();
                let inputs = [&a[..2], &b[..1], &c].concat();
                self.emit_for_whole_warp(
                    Collective::Mma { product, rows: side, inner: 4 },
                    &half_way,
                    inputs,
                );
                (a, b, c, inner) =
                    (&a[2..], &b[1..], half_way.into_iter().map(Slot::Register).collect(), 4);
            }
            self.emit_for_whole_warp(
                Collective::Mma { product, rows: side, inner },
                d,
                [a, b, &c].concat(),
            );
        }
        Ok(())
    }
}

impl Fragment {
    fn registers(self) -> usize {
        let other_side = if self.matrix == 'c' { self.side } else { self.inner };
        registers_for(self.side * other_side, self.ty).max(1)
    }

    /// A factor of f16 holds each value twice.
    fn registers_named(self) -> usize {
        self.registers() << usize::from(self.matrix != 'c' && self.ty == Type::F16)
    }

    fn in_register(self) -> usize {
        4 / self.ty.bytes().min(4)
    }

    /// The row and the column of one of a lane's elements.
    fn position(self, lane: usize, element: usize) -> (usize, usize) {
        let (packed, down) = (self.in_register(), self.side / 8);
        let (line, block) = (lane / 4, element / packed % self.registers());
        let k = |blocks_before: usize| (4 * blocks_before + lane % 4) * packed + element % packed;
        let along = self.registers().div_ceil(down);
        match self.matrix {
            'a' => (line + block % down * 8, k(block / down)),
            'b' => (k(block % along), line + block / along * 8),
            _ => (line + element / 2 % 2 * 8, lane % 4 * 2 + element % 2 + element / 4 * 8),
        }
    }
}
