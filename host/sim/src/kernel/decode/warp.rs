//! Instructions that a warp's lanes perform together.

use super::Decoder;
use super::modifiers::Modifiers;
use crate::alu::{Function, Operation};
use crate::error::Result;
use crate::kernel::instruction::{Collective, Op, Shuffle, Slot, Special, Vote};
use crate::report::Action;
use warplab_ptx::Type;
use warplab_ptx::syntax::Operand;

impl Decoder<'_> {
    pub(super) fn exchange(&mut self, m: &mut Modifiers, operands: &[Operand]) -> Result<()> {
        use Function::{Add, And, Maximum, Minimum, Or, Xor};
        if m.name == "activemask" {
            m.ty()?;
            let [output] = m.operands(operands, 0)?;
            let output = self.output(output)?;
            self.emit(Op::Special(Special::ActiveMask), &[output], &[]);
            return Ok(());
        }
        m.require(&[("sync", ())])?;
        let ty = if m.name == "elect" { Type::B32 } else { m.ty()? };
        let (collective, values) = match m.name {
            "shfl" => {
                use Shuffle::*;
                let ways = [("up", Up), ("down", Down), ("bfly", Butterfly), ("idx", Index)];
                (Collective::Shuffle(m.require(&ways)?), 3)
            }
            "vote" => {
                use Vote::*;
                let votes = [("all", All), ("any", Any), ("uni", Uniform), ("ballot", Ballot)];
                (Collective::Vote(m.require(&votes)?), 1)
            }
            "match" => (
                m.require(&[("any", Collective::MatchAny(ty)), ("all", Collective::MatchAll(ty))])?,
                1,
            ),
            "redux" if ty.is_float() => return m.unsupported(),
            "redux" => {
                let (min, max) = (Minimum { nan_wins: false }, Maximum { nan_wins: false });
                let functions = [
                    ("add", Add),
                    ("min", min),
                    ("max", max),
                    ("and", And),
                    ("or", Or),
                    ("xor", Xor),
                ];
                (Collective::Reduce(Operation::new(m.require(&functions)?, ty)), 1)
            }
            _ => (Collective::Elect, 0),
        };
        if operands.len() != values + 2 {
            return Err(m.miscounted(values + 2, operands.len()));
        }
        let outputs = self.outputs(&operands[0])?;
        let inputs = operands[1..].iter().map(|operand| self.input(operand, Type::B32));
        let mut inputs = inputs.collect::<Result<Vec<_>>>()?;
        // The mask is written last.
        inputs.rotate_right(1);
        self.emit(Op::Collective(collective), &outputs, &inputs);
        Ok(())
    }

    pub(super) fn emit_for_whole_warp(
        &mut self,
        collective: Collective,
        outputs: &[u32],
        mut inputs: Vec<Slot>,
    ) {
        inputs.insert(0, self.constant(u32::MAX.into()));
        self.emit(Op::Collective(collective), outputs, &inputs);
    }

    fn fragment<T>(&self, registers: Vec<T>, count: usize) -> Result<Vec<T>> {
        if registers.len() != count {
            return self.invalid(format!("expected {count} registers, found {}", registers.len()));
        }
        Ok(registers)
    }

    pub(super) fn fragment_in(
        &mut self,
        operand: &Operand,
        ty: Type,
        count: usize,
    ) -> Result<Vec<Slot>> {
        self.inputs(operand, ty).and_then(|inputs| self.fragment(inputs, count))
    }

    pub(super) fn fragment_out(&mut self, operand: &Operand, count: usize) -> Result<Vec<u32>> {
        self.outputs(operand).and_then(|outputs| self.fragment(outputs, count))
    }

    pub(super) fn matrices(&mut self, m: &mut Modifiers, operands: &[Operand]) -> Result<()> {
        m.ignore(&["sync", "aligned", "m8n8", "b16"]);
        let count = m.require(&[("x1", 1), ("x2", 2), ("x4", 4)])?;
        let (transpose, space) = (m.take("trans"), m.space());
        m.finish()?;
        let [first, second] = m.operands(operands, 0)?;
        let (action, place, outputs, mut inputs) = match m.name {
            "ldmatrix" => (Action::Read, second, self.fragment_out(first, count)?, Vec::new()),
            _ => (Action::Write, first, Vec::new(), self.fragment_in(second, Type::B32, count)?),
        };
        inputs.insert(0, self.generic_address(place, space)?);
        self.emit_for_whole_warp(
            Collective::Matrices { action, count, transpose },
            &outputs,
            inputs,
        );
        Ok(())
    }
}
