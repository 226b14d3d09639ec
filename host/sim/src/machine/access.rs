//! `ld`, `st`, `atom` and `red`: from a warp's registers to its [`Port`], and back.

use super::port::{Port, pick};
use super::subword;
use crate::checks::spaces;
use crate::checks::taint::Marks;
use crate::kernel::instruction::{Guard, MemoryOp, Strength};
use crate::lanes::Lanes;
use crate::memory::{Class, Place, Request, address};
use crate::report::Action;
use crate::rows::{self, Row, vectorised};
use crate::threads::{Operands, ZEROS};

/// What the scheduler should know of an atomic or volatile access.
pub struct News {
    pub changed_memory: bool,
    /// A hash of what it read, if it read anything.
    pub seen: Option<u64>,
    pub is_global: bool,
}

impl News {
    /// `rows` are as [`Port::transfer`] has left them.
    #[inline(always)]
    pub fn of(
        op: &MemoryOp,
        has_result: bool,
        addresses: &Row,
        lanes: Lanes,
        rows: &[Row],
    ) -> Self {
        let found = &rows[rows.len() - op.count];
        let is_new = |lane: usize| op.ty.extend(rows[0][lane]) != found[lane];
        Self {
            changed_memory: !has_result || op.update.is_some() && lanes.iter().any(is_new),
            seen: has_result.then(|| rows::hash(addresses, found, lanes)),
            is_global: addresses[lanes.first()] >> address::WINDOW_BITS
                >= address::FIRST_REGION_WINDOW,
        }
    }
}

impl Port<'_> {
    pub fn access(&mut self, operands: &mut Operands, lanes: Lanes, op: &MemoryOp) -> Option<News> {
        // An atomic has twice the rows: its operands, and then what it finds or compares with.
        match op.count * if op.update.is_some() { 2 } else { 1 } {
            count @ ..=2 => access_with(self, operands, lanes, op, &mut [ZEROS; 2][..count]),
            count => access_with(self, operands, lanes, op, &mut [ZEROS; 8][..count]),
        }
    }

    #[inline(always)]
    fn access_with(
        &mut self,
        operands: &mut Operands,
        lanes: Lanes,
        op: &MemoryOp,
        rows: &mut [Row],
    ) -> Option<News> {
        let (bases, addressing) = (operands.input(0), op.addressing());
        let addresses = rows::of(|lane| addressing(bases[lane]));
        for (row, &slot) in rows.iter_mut().zip(&operands.instruction.inputs[1..]) {
            *row = operands.read(slot);
        }
        let class = match (op.action, op.strength) {
            (Action::Read, Strength::Poll | Strength::Atomic) => Class::AtomicRead,
            (Action::Read, _) => Class::Read,
            (_, Strength::Plain) => Class::Write,
            _ => Class::AtomicWrite,
        };
        let plain = Request::plain(op.action, &addresses, lanes, op.ty, op.count);
        let users = users(operands, op);
        let admitted = spaces::admit(&mut self.reporter, op, &plain);
        let request = Request { class, update: op.update, users, ..plain.of(admitted) };
        let mut marks = Marks::default();
        for (element, mark) in marks.iter_mut().enumerate().take(op.count) {
            if op.action == Action::Write
                && self.taint.of_input(operands, 1 + element).lanes().any()
            {
                *mark = self.taint.read(self.order.at, operands, 1 + element);
            }
        }
        match op.strength.is_strong() && subword::applies(self, op, addresses[lanes.first()]) {
            true => subword::transfer(self, &request, rows, &mut marks),
            false => _ = self.transfer(&request, rows, &mut marks),
        }
        let found = &rows[rows.len() - op.count..];
        for output in operands.outputs() {
            operands.write(output, lanes, &found[output]);
            self.taint.write(operands, output, lanes, &marks[output]);
        }
        if !op.strength.is_strong() {
            return None;
        }

        if self.order.at.grid.kernel.has_overwrites && op.usage.only_reads {
            self.order.knowledge.note_load(self.order.at.site(), lanes, &addresses);
        }
        if self.order.at.grid.kernel.has_flags && self.may_pass_flag(&addresses, lanes, op) {
            for group in lanes.grouped_by(|lane| addresses[lane]) {
                let address = addresses[group.first()];
                let Place::Region(id, start) = self.resolve(address) else { continue };
                let (_, shadow) = pick(self.global, self.shared, id);
                shadow.flags.pass_through(
                    &mut self.order,
                    address.wrapping_sub(start) as i64,
                    group,
                    op,
                );
            }
        }
        Some(News::of(op, !operands.outputs().is_empty(), &addresses, lanes, rows))
    }

    /// Most atomics only count: they have nothing to hand over, and their array holds no flag.
    #[inline(always)]
    fn may_pass_flag(&mut self, addresses: &Row, lanes: Lanes, op: &MemoryOp) -> bool {
        let first = addresses[lanes.first()];
        let (Place::Region(id, _), window_bits) =
            self.order.at.resolve(first, &self.global.regions)
        else {
            return true;
        };
        !rows::are_zero(lanes, |lane| (addresses[lane] ^ first) >> window_bits)
            || pick(self.global, self.shared, id).1.flags.may_matter(&self.order, lanes, op)
    }
}

vectorised!(
    fn access_with(
        port: &mut Port,
        operands: &mut Operands,
        lanes: Lanes,
        op: &MemoryOp,
        rows: &mut [Row],
    ) -> Option<News> {
        port.access_with(operands, lanes, op, rows)
    }
);

/// The lanes that will use what they load.
#[inline(always)]
pub fn users(operands: &Operands, op: &MemoryOp) -> Lanes {
    let selected = op
        .usage
        .only_if
        .map(|(it, wanted)| operands.rows.lanes_where(operands.home(it), wanted, Lanes::ALL));
    let guards = operands.instruction.used_only_if.iter();
    guards.fold(selected.unwrap_or(Lanes::ALL), |users, guard| users & will_pass(operands, guard))
}

#[inline(never)]
fn will_pass(operands: &Operands, Guard { steps, predicate, wanted }: &Guard) -> Lanes {
    let mut results = Vec::<Row>::with_capacity(steps.len());
    let read = |results: &[Row], slot| match steps.iter().position(|step| step.output == slot) {
        Some(step) => results[step],
        None => operands.read(slot),
    };
    for step in steps {
        let inputs =
            [0, 1, 2, 3].map(|it| step.inputs.get(it).map_or(ZEROS, |&it| read(&results, it)));
        results.push(rows::of(|lane| step.operation.apply(inputs.each_ref().map(|row| row[lane]))));
    }
    let values = read(&results, *predicate);
    Lanes::ALL.matching(|lane| (values[lane] & 1 != 0) == *wanted)
}
