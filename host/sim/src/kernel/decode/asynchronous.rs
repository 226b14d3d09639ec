//! Asynchronous copies, and the mbarriers and groups through which they are waited for.

use super::Decoder;
use super::modifiers::Modifiers;
use super::scope::Binding;
use crate::alu::Function;
use crate::error::Result;
use crate::kernel::instruction::{AsyncOp, Collective, Engine, MbarrierOp, MemoryOp, Op, Slot};
use crate::memory::tensor_map;
use crate::report::Action;
use warplab_ptx::Type;
use warplab_ptx::syntax::{Literal, Operand, Space};

impl Decoder<'_> {
    pub(super) fn mbarrier(&mut self, m: &mut Modifiers, operands: &[Operand]) -> Result<()> {
        let space = m.space();
        let relaxed = m.take("relaxed");
        m.ignore(&["b64", "cta", "cluster", "acquire", "release", "parity", "noComplete"]);
        let (zero, one) = (self.constant(0), self.constant(1));
        let arrival = m.choose(&[("arrive", false), ("arrive_drop", true)]);
        let wait = m.choose(&[("try_wait", true), ("test_wait", false)]);
        let (outputs, operands) = match operands {
            [output, rest @ ..] if arrival.or(wait).is_some() => (vec![self.output(output)?], rest),
            _ => (Vec::new(), operands),
        };
        let [place] = m.operands(operands, 2)?;
        let given = self.input_or(operands.get(1), 1)?;
        let only_bytes = MbarrierOp::Arrive { drop: false, relaxed: true };
        let (op, values) = match (arrival, wait, m.take("expect_tx")) {
            (Some(drop), _, true) => (MbarrierOp::Arrive { drop, relaxed }, [one, given]),
            (Some(drop), _, false) => (MbarrierOp::Arrive { drop, relaxed }, [given, zero]),
            (_, Some(blocks), _) => (MbarrierOp::Wait { blocks, relaxed }, [given, zero]),
            (.., true) => (only_bytes, [zero, given]),
            _ if m.take("complete_tx") => {
                (only_bytes, [zero, self.derive(Function::Negate, Type::S32, &[given])])
            }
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
        let only_reads = m.take("read");
        let steps = [
            ("commit_group", (true, false)),
            ("wait_group", (false, true)),
            ("wait_all", (true, true)),
        ];
        let (commits, waits) = m.require(&steps)?;
        let pending = if commits { 0 } else { self.immediate(&m.operands::<1>(operands, 0)?[0])? };
        let delivery = (engine == Engine::Store && !only_reads).then_some(Engine::Delivery);
        for engine in [engine].into_iter().chain(delivery) {
            if commits {
                self.emit(Op::Async(AsyncOp::Commit(engine)), &[], &[]);
            }
            if waits {
                self.emit(Op::Async(AsyncOp::Wait(engine, pending as usize)), &[], &[]);
            }
        }
        Ok(())
    }

    fn small_copy(&mut self, m: &mut Modifiers, operands: &[Operand]) -> Result<()> {
        let [to, from, bytes] = m.operands(operands, 2)?;
        let bytes @ (4 | 8 | 16) = self.immediate(bytes)? else {
            return self.invalid("cp.async copies 4, 8 or 16 bytes");
        };
        if m.had("cg") && bytes != 16 {
            return self.invalid("cp.async.cg copies 16 bytes; for fewer, use .ca");
        }
        let limit =
            operands.get(3).filter(|_| operands.len() > 3 + usize::from(m.had("L2::cache_hint")));
        if matches!(limit, Some(&Operand::Number(Literal::Integer(limit))) if limit > bytes) {
            return self
                .invalid(format!("a cp.async of {bytes} bytes cannot read more than those"));
        }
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
        let ranks = [("1d", 1), ("2d", 2), ("3d", 3), ("4d", 4), ("5d", 5)];
        let rank = if tile { m.require(&ranks)? } else { 0 };
        m.ignore(&["tile", "bulk_group", "mbarrier::complete_tx::bytes"]);
        let multicast = m.take("multicast::cluster");
        m.finish()?;
        let loads = destination == Space::Shared;
        let [to, from] = m.operands(operands, 4)?;
        let (shared, global) = if loads { (to, from) } else { (from, to) };
        let mut rest = operands[2..].iter();
        let mut next =
            || rest.next().ok_or_else(|| m.miscounted(operands.len() + 1, operands.len()));

        let far = match tile {
            true => self.tile_operands(global, rank)?,
            false => {
                vec![self.generic_address(global, Space::Global)?, self.input(next()?, Type::U32)?]
            }
        };
        let mut inputs = vec![self.generic_address(shared, Space::Shared)?; 3];
        if loads {
            inputs[1] = self.generic_address(next()?, Space::Shared)?;
            inputs[2] = self.input_or(next().ok().filter(|_| multicast), 0)?;
        }
        inputs.extend(far);
        let op =
            if loads { AsyncOp::BulkLoad { tile, multicast } } else { AsyncOp::BulkStore { tile } };
        self.emit(Op::Async(op), &[], &inputs);
        Ok(())
    }

    /// `[map, {x, y}]`
    fn tile_operands(&mut self, tensor: &Operand, rank: usize) -> Result<Vec<Slot>> {
        if let Operand::Address(inside) = tensor
            && let [map, position @ Operand::List(sides)] = &inside[..]
            && sides.len() == rank
        {
            return Ok(
                [vec![self.input(map, Type::U64)?], self.inputs(position, Type::S32)?].concat()
            );
        }
        self.invalid(format!(
            "expected a tensor map and {rank} coordinates, as in `[map, {{x, y}}]`"
        ))
    }

    /// A tensor map is plain bytes, so a field is replaced by a store, and a map is copied by a warp.
    pub(super) fn tensor_map(&mut self, m: &mut Modifiers, operands: &[Operand]) -> Result<()> {
        let access = |action, ty| Op::Memory(MemoryOp::plain(action, ty));
        if m.take("cp_fenceproxy") {
            m.ignore_rest();
            let [to, from, _] = m.operands(operands, 0)?;
            let [to, from] = [
                self.generic_address(to, Space::Global)?,
                self.generic_address(from, Space::Shared)?,
            ];
            let offsets = self.constant_row(std::array::from_fn(|lane| 4 * lane as u64));
            let [to, from] =
                [to, from].map(|it| self.derive(Function::Add, Type::U64, &[it, offsets]));
            let word = self.temporary(false);
            self.emit_for_whole_warp(Collective::Sync, &[], Vec::new());
            self.emit(access(Action::Read, Type::B32), &[word], &[from]);
            self.emit(access(Action::Write, Type::B32), &[], &[to, Slot::Register(word)]);
            self.emit_for_whole_warp(Collective::Sync, &[], Vec::new());
            return Ok(());
        }
        m.ignore(&["replace", "tile", "b1024"]);
        let (space, ty, start) = (m.space(), m.ty()?, m.require(&tensor_map::FIELDS)?);
        let (place, index, value) = match operands {
            [place, index, value] => (place, self.immediate(index)?, value),
            _ => m.operands(operands, 0).map(|[place, value]| (place, 0, value))?,
        };
        if index >= tensor_map::MAX_RANK as u64 {
            return self.invalid(format!("a tensor map has no dimension {index}"));
        }
        let offset = self.constant((start + index as usize * ty.bytes()) as u64);
        let map = self.generic_address(place, space)?;
        let inputs =
            [self.derive(Function::Add, Type::U64, &[map, offset]), self.input(value, ty)?];
        self.emit(access(Action::Write, ty), &[], &inputs);
        Ok(())
    }
}
