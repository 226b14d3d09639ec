//! `mma` and `wgmma`.

use super::Decoder;
use super::modifiers::Modifiers;
use crate::alu::{Factor, Fp8, Function, Operation, Product, Rounding};
use crate::error::Result;
use crate::kernel::instruction::{AsyncOp, Collective, Engine, Op, Slot, Wgmma};
use warplab_ptx::Type;
use warplab_ptx::syntax::Operand;

impl Decoder<'_> {
    pub(super) fn mma(&mut self, m: &mut Modifiers, operands: &[Operand]) -> Result<()> {
        m.ignore(&["sync", "aligned", "row", "col"]);
        let ([rows, columns, inner], product) = (shape(m)?, product(m)?);
        let along = blocks_along(product, inner);
        let is_known = matches!((rows, columns, along), (8, 8, 1) | (16, 8, 1 | 2))
            || (rows, columns, along, product.sum) == (16, 8, 4, Type::F64);
        if !is_known || m.ty()? != product.sum {
            return m.unsupported();
        }
        m.finish()?;
        let [d, a, b, c] = m.operands(operands, 0)?;
        let (sums, ty) = (registers_for(rows * 8, product.sum), product.factors[0].stored_as());
        let outputs = self.fragment_out(d, sums)?;
        let mut inputs = self.fragment_in(a, ty, along * rows / 8)?;
        inputs.extend(self.fragment_in(b, ty, along)?);
        let before = self.fragment_in(c, product.sum, sums)?;
        match product.factors {
            [Factor::Fp8(a), Factor::Fp8(b)] if inner == 32 => {
                self.mma_of_fp8(product, [a, b], &outputs, &inputs, &before)
            }
            [Factor::Fp8(_), _] => return m.unsupported(),
            _ => {
                let mma = Collective::Mma { product, rows, inner };
                self.emit_for_whole_warp(mma, &outputs, [inputs, before].concat());
            }
        }
        Ok(())
    }

    /// An H100 has no such instruction. ptxas widens each half of the registers to f16, multiplies
    /// those from zero, and adds C last.
    fn mma_of_fp8(
        &mut self,
        product: Product,
        [a, b]: [Fp8; 2],
        outputs: &[u32],
        factors: &[Slot],
        before: &[Slot],
    ) {
        let product = Product { factors: [Factor::Plain(Type::F16); 2], ..product };
        let mut sums = vec![self.constant(0); outputs.len()];
        for first_bit in [0, 16] {
            let mut widen = |(index, &register): (usize, &Slot)| {
                let halves = [0, 8].map(|bit| {
                    let inputs = [register, self.constant(first_bit + bit)];
                    let byte = self.derive(Function::ShiftRight, Type::U32, &inputs);
                    self.derive(
                        Function::FromFp8(if index < 4 { a } else { b }),
                        Type::F16,
                        &[byte],
                    )
                });
                self.derive(Function::Pack, Type::B16, &halves)
            };
            let inputs = factors.iter().enumerate().map(&mut widen).chain(sums).collect();
            let results: Vec<u32> = outputs.iter().map(|_| self.temporary(false)).collect();
            self.emit_for_whole_warp(
                Collective::Mma { product, rows: 16, inner: 16 },
                &results,
                inputs,
            );
            sums = results.into_iter().map(Slot::Register).collect();
        }
        let add = Operation::new(
            Function::Add,
            if product.sum == Type::F16 { Type::F16x2 } else { Type::F32 },
        );
        // An output may be another place's C, so none is written until all have been read.
        let totals: Vec<_> =
            before.iter().zip(sums).map(|(&c, sum)| self.derive_with(add, &[c, sum])).collect();
        outputs.iter().zip(totals).for_each(|(&output, total)| self.copy_to(output, total));
    }

    pub(super) fn wgmma(&mut self, m: &mut Modifiers, operands: &[Operand]) -> Result<()> {
        m.ignore(&["sync", "aligned"]);
        if m.take("fence") {
            self.emit(Op::Async(AsyncOp::WgmmaFence), &[], &[]);
            return Ok(());
        }
        if !m.take("mma_async") {
            return self.group(m, operands, Engine::Tensor);
        }
        let ([rows, columns, inner], product) = (shape(m)?, product(m)?);
        m.finish()?;
        let is_known = rows == 64 && blocks_along(product, inner) == 2 && product.sum != Type::F64;
        if !(is_known && columns.is_multiple_of(8)) {
            return m.unsupported();
        }
        // The last four operands may be left out, and A in registers cannot be transposed.
        let [d, a, b, add] = m.operands(operands, 4)?;
        let in_registers = matches!(a, Operand::List(_));
        let flags =
            operands[4..].iter().map(|flag| self.immediate(flag)).collect::<Result<Vec<_>>>()?;
        let flag = |index: usize, set: u64| flags.get(index) == Some(&set);
        let wgmma = Wgmma {
            product,
            negate: flag(0, u64::MAX) != flag(1, u64::MAX),
            transpose_a: !in_registers && flag(2, 1),
            transpose_b: flag(if in_registers { 2 } else { 3 }, 1),
        };
        let outputs = self.fragment_out(d, registers_for(16 * columns, product.sum))?;
        let mut inputs = vec![self.input(add, Type::Pred)?, self.input(b, Type::B64)?];
        inputs.extend(self.fragment_in(a, Type::B64, if in_registers { 4 } else { 1 })?);
        self.emit_for_whole_warp(Collective::Wgmma(wgmma), &outputs, inputs);
        Ok(())
    }
}

/// `m16n8k16`
pub fn shape(m: &mut Modifiers) -> Result<[usize; 3]> {
    let shape = m.take_with(|shape| {
        let (rows, rest) = shape.strip_prefix('m')?.split_once('n')?;
        let (columns, inner) = rest.split_once('k')?;
        let side = |text: &str| text.parse().ok().filter(|side| (1..=256).contains(side));
        Some([side(rows)?, side(columns)?, side(inner)?])
    });
    shape.map_or_else(|| m.unsupported(), Ok)
}

/// From the types of D, A and B.
pub fn product(m: &mut Modifiers) -> Result<Product> {
    use Factor::{Fp8, Plain, Tf32};
    use Type::{Bf16, F16, F32, F64, S8, S32, U8};
    let sum = m.ty()?;
    let [Some(a), Some(b)] = [(); 2].map(|()| m.take_with(Factor::from_name)) else {
        return m.unsupported();
    };
    let exists = match (sum, a, b) {
        (F32 | F16, Plain(F16), _) | (F32, Plain(Bf16) | Tf32, _) | (F64, Plain(F64), _) => a == b,
        (F32 | F16, Fp8(_), Fp8(_)) | (S32, Plain(S8 | U8), Plain(S8 | U8)) => true,
        _ => false,
    };
    let (saturates, rounding) = (m.take("satfinite"), m.rounding().unwrap_or(Rounding::Nearest));
    if exists { Ok(Product { factors: [a, b], sum, saturates, rounding }) } else { m.unsupported() }
}

/// How many registers each lane needs for its share of a warp's values.
pub fn registers_for(values: usize, ty: Type) -> usize {
    values / 32 * ty.bytes().min(4) / 4
}

/// How many blocks of 8 lines make up the inner size. Zero unless that is a whole number.
fn blocks_along(product: Product, inner: usize) -> usize {
    let in_block = 16 / product.factors[0].bytes().min(4);
    if inner.is_multiple_of(in_block) { inner / in_block } else { 0 }
}
