//! Asynchronous copies, and the mbarriers and groups through which they are waited for.

use super::Decoder;
use super::modifiers::Modifiers;
use super::scope::Binding;
use crate::alu::Function;
use crate::error::Result;
use crate::kernel::instruction::{AsyncOp, Engine, MbarrierOp, Op, Slot};
use warplab_ptx::Type;
use warplab_ptx::syntax::{Operand, Space};

impl Decoder<'_> {
    pub(super) fn mbarrier(&mut self, m: &mut Modifiers, operands: &[Operand]) -> Result<()> {
        let space = m.space();
        m.ignore(&[
            "b64",
            "cta",
            "cluster",
            "acquire",
            "release",
            "relaxed",
            "parity",
            "noComplete",
        ]);
        let (zero, one) = (self.constant(0), self.constant(1));
        let arrival = m.choose(&[("arrive", false), ("arrive_drop", true)]);
        let wait = m.choose(&[("try_wait", true), ("test_wait", false)]);
        let (outputs, operands) = match operands {
            [output, rest @ ..] if arrival.or(wait).is_some() => (vec![self.output(output)?], rest),
            _ => (Vec::new(), operands),
        };
        let [place] = m.operands(operands, 2)?;
        let given = self.input_or(operands.get(1), 1)?;
        let (op, values) = match (arrival, wait, m.take("expect_tx")) {
            (Some(drop), _, true) => (MbarrierOp::Arrive { drop }, [one, given]),
            (Some(drop), _, false) => (MbarrierOp::Arrive { drop }, [given, zero]),
            (_, Some(blocks), _) => (MbarrierOp::Wait { blocks }, [given, zero]),
            (.., true) => (MbarrierOp::Arrive { drop: false }, [zero, given]),
            _ => (
                m.require(&[("init", MbarrierOp::Init), ("inval", MbarrierOp::Invalidate)])?,
                [given, zero],
            ),
        };
        let place = self.generic_address(place, space)?;
        self.emit(Op::Mbarrier(op), &outputs, &[place, values[0], values[1]]);
        Ok(())
    }

    pub(super) fn copy(&mut self, m: &mut Modifiers, operands: &[Operand]) -> Result<()> {
        m.require(&[("async", ())])?;
        if m.take("prefetch") {
            return self.hint(m);
        }
        let (bulk, destination) = (m.take("bulk"), m.space());
        let source = m.space();
        m.ignore_cache_hints();
        match (bulk, destination) {
            (true, Space::Generic) => self.group(m, operands, Engine::Store),
            (true, _) if source == destination => m.unsupported(),
            (true, _) => self.bulk_copy(m, operands, destination),
            _ if m.take("mbarrier") => {
                m.ignore(&["arrive", "b64"]);
                let [place] = m.operands(operands, 0)?;
                let place = self.generic_address(place, destination)?;
                let op = MbarrierOp::ArriveAfterCopies { counts: m.take("noinc") };
                self.emit(Op::Mbarrier(op), &[], &[place; 3]);
                Ok(())
            }
            (false, Space::Generic) => self.group(m, operands, Engine::Copy),
            (false, _) => self.small_copy(m, operands),
        }
    }

    /// `commit_group`, `wait_group N` and `wait_all`.
    pub(super) fn group(
        &mut self,
        m: &mut Modifiers,
        operands: &[Operand],
        engine: Engine,
    ) -> Result<()> {
        m.ignore(&["read"]);
        let steps = [
            ("commit_group", (true, false)),
            ("wait_group", (false, true)),
            ("wait_all", (true, true)),
        ];
        let (commits, waits) = m.require(&steps)?;
        let pending = if commits { 0 } else { self.immediate(&m.operands::<1>(operands, 0)?[0])? };
        if commits {
            self.emit(Op::Async(AsyncOp::Commit(engine)), &[], &[]);
        }
        if waits {
            self.emit(Op::Async(AsyncOp::Wait(engine, pending as usize)), &[], &[]);
        }
        Ok(())
    }

    fn small_copy(&mut self, m: &mut Modifiers, operands: &[Operand]) -> Result<()> {
        let [to, from, bytes] = m.operands(operands, 2)?;
        let bytes @ (4 | 8 | 16) = self.immediate(bytes)? else {
            return self.invalid("cp.async copies 4, 8 or 16 bytes");
        };
        let limit = operands.get(3).filter(|_| operands.len() > 3 + usize::from(m.has_policy()));
        let mut read = self.input_or(limit, bytes)?;
        if limit.is_some_and(|limit| self.is_predicate(limit)) {
            let inputs = [self.constant(0), self.constant(bytes), read];
            read = self.derive(Function::Select, Type::U32, &inputs);
        }
        let inputs = [
            self.generic_address(to, Space::Shared)?,
            self.generic_address(from, Space::Global)?,
            read,
        ];
        self.emit(Op::Async(AsyncOp::Copy { bytes: bytes as usize }), &[], &inputs);
        Ok(())
    }

    fn is_predicate(&mut self, operand: &Operand) -> bool {
        match operand {
            Operand::Name(name, _) => {
                matches!(self.find(name), Some(Binding::Register(_, Type::Pred)))
            }
            other => matches!(other, Operand::Not(_)),
        }
    }

    fn bulk_copy(
        &mut self,
        m: &mut Modifiers,
        operands: &[Operand],
        destination: Space,
    ) -> Result<()> {
        let tile = m.take("tensor");
        if tile {
            m.require(&[("2d", ())])?;
        }
        m.ignore(&["tile", "bulk_group", "mbarrier::complete_tx::bytes"]);
        let multicast = m.take("multicast::cluster");
        m.finish()?;
        let loads = destination == Space::Shared;
        let [to, from] = m.operands(operands, 4)?;
        let (shared, global) = if loads { (to, from) } else { (from, to) };
        let mut rest = operands[2..].iter();
        let mut next =
            || rest.next().ok_or_else(|| m.miscounted(operands.len() + 1, operands.len()));

        let mut inputs = vec![self.generic_address(shared, Space::Shared)?];
        inputs.extend(match tile {
            true => self.tile_operands(global)?,
            false => [
                self.generic_address(global, Space::Global)?,
                self.input(next()?, Type::U32)?,
                self.constant(0),
            ],
        });
        if loads {
            inputs.push(self.generic_address(next()?, Space::Shared)?);
            inputs.push(self.input_or(next().ok(), 0)?);
        }
        let op =
            if loads { AsyncOp::BulkLoad { tile, multicast } } else { AsyncOp::BulkStore { tile } };
        self.emit(Op::Async(op), &[], &inputs);
        Ok(())
    }

    /// `[map, {x, y}]`
    fn tile_operands(&mut self, tensor: &Operand) -> Result<[Slot; 3]> {
        if let Operand::Address(inside) = tensor
            && let [map, Operand::List(position)] = &inside[..]
            && let [x, y] = &position[..]
        {
            return Ok([
                self.input(map, Type::U64)?,
                self.input(x, Type::S32)?,
                self.input(y, Type::S32)?,
            ]);
        }
        self.invalid("expected a tensor map and two coordinates, as in `[map, {x, y}]`")
    }
}
