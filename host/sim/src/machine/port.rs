//! A warp's way to memory: from addresses to arrays, through the checks, to the bytes.

use std::iter::once;
use std::ops::Range;

use warplab_ptx::{RESERVED_SHARED, Type};

use super::local::Local;
use crate::alu::{Function, Operation};
use crate::checks::taint::results::Results;
use crate::checks::taint::{self, Marks, Source};
use crate::checks::types::Routes;
use crate::checks::{Neighbours, Order, Reporter, Shadow, Storage, Taint};
use crate::checks::{bounds, inputs, races, uninitialised};
use crate::kernel::instruction::Op;
use crate::lanes::Lanes;
use crate::memory::{
    Class, Mover, Offsets, Place, Region, RegionId, Request, Run, address, little_endian,
};
use crate::report::{Action, Memory};
use crate::rows::{self, Row};
use crate::threads::{Alive, At, Stacks};
use crate::views::traffic::Accessed;
use crate::views::{Access, Viewers};

pub struct Port<'a> {
    pub global: &'a mut Storage,
    pub shared: &'a mut Storage,
    pub stacks: &'a mut Stacks,
    pub alive: &'a Alive,
    pub neighbours: &'a mut Neighbours,
    pub order: Order<'a>,
    pub taint: &'a mut Taint,
    pub results: &'a mut Results,
    pub routes: &'a mut Routes,
    pub reporter: Reporter<'a>,
    pub viewers: &'a mut Viewers,
}

impl Port<'_> {
    #[inline(always)]
    pub fn resolve(&self, address: u64) -> Place {
        self.order.at.resolve(address, &self.global.regions).0
    }

    pub fn local(&mut self) -> Local<'_> {
        let reporter = Reporter { at: self.reporter.at, log: self.reporter.log };
        Local { reporter, stacks: self.stacks, taint: self.taint, viewers: self.viewers }
    }

    /// Up to `length` bytes as the driver or TMA reads them, without the checks.
    pub fn peek(&mut self, address: u64, length: usize) -> Option<&[u8]> {
        let Place::Region(id, start) = self.resolve(address) else { return None };
        let (region, shadow) = pick(self.global, self.shared, id);
        let offset = address.wrapping_sub(start) as usize;
        let bytes = offset..offset + region.bytes.len().checked_sub(offset)?.min(length);
        shadow.reach(self.order.at, region, Class::AtomicRead, once(Run::unowned(bytes.clone())));
        Some(&region.bytes[bytes])
    }

    /// The full path of [`transfer`](Self::transfer), which finds the faults and tells the views.
    pub fn transfer_in_full(
        &mut self,
        request: &Request,
        rows: &mut [Row],
        marks: &mut Marks,
    ) -> Lanes {
        let addresses = request.addresses;
        let (mut remaining, mut done) = (request.lanes, Lanes::NONE);
        while remaining.any() {
            // Takes the lanes whose addresses were made from the same array as the first one's.
            let first = addresses[remaining.first()];
            let (place, window_bits) = self.order.at.resolve(first, &self.global.regions);
            let strays = addresses.iter().fold(0, |strays, address| strays | (address ^ first));
            let lanes = match strays >> window_bits {
                0 => remaining,
                _ => remaining.matching(|lane| (addresses[lane] ^ first) >> window_bits == 0),
            };
            remaining -= lanes;
            let part = request.of(lanes);
            match place {
                Place::Region(id, start) => done |= self.transfer_in(id, start, &part, rows, marks),
                Place::Local if request.mover == Mover::Threads => {
                    self.routes.note_local(self.order.at, &part);
                    self.local().transfer(&part, rows, marks)
                }
                _ => bounds::report_wild(&mut self.reporter, &part),
            }
        }
        done
    }

    fn transfer_in(
        &mut self,
        id: RegionId,
        start: u64,
        request: &Request,
        rows: &mut [Row],
        marks: &mut Marks,
    ) -> Lanes {
        let offsets: &Offsets =
            &request.addresses.map(|address| address.wrapping_sub(start) as i64);
        let (region, shadow) = pick(self.global, self.shared, id);
        let (reporter, size) = (&mut self.reporter, request.bytes());
        let (at, findings_before) = (reporter.at, reporter.log.len());
        let admitted = &request.of(bounds::admit(reporter, region, offsets, request, self.alive));
        if self.routes.is_new(at, id, request.action) {
            self.routes.note(at, id, region, request);
        }

        let mut unset = Lanes::NONE;
        let bytes_of = |lane: usize| offsets[lane] as usize..offsets[lane] as usize + size;
        let may_race = match owned_runs(at, offsets, admitted) {
            Some(runs) => shadow.reach(at, region, request.class, runs),
            None => shadow.reach(
                at,
                region,
                request.class,
                used_bytes(at, offsets, admitted).map(Run::unowned),
            ),
        };
        shadow.ledger.iter_mut().for_each(|ledger| ledger.defer(at, offsets, admitted, rows));
        if region.memory != Memory::Constant
            && region.name != RESERVED_SHARED
            && !at.grid.is_sampled
        {
            if may_race {
                let access =
                    races::Access { order: &self.order, region, offsets, request: admitted, rows };
                races::check(reporter, shadow, access);
            }
            let owner = address::rank_in(request.addresses[request.lanes.first()]);
            if let (RegionId::Shared(_), Some(owner), Op::Memory(_)) =
                (id, owner, &at.instruction.op)
                && owner != at.ids.rank
            {
                self.neighbours.visit(reporter, &self.order, (owner, region), offsets, admitted);
            }
            if request.action != Action::Write && !shadow.unset.is_empty() {
                unset =
                    admitted.lanes.filter(|lane| shadow.unset.any_of(offsets[lane] as usize, size));
            }
            // Any other atomic computes with what it finds.
            let only_loads = request.action == Action::Read
                || request.update.is_some_and(|update| update.function == Function::Exchange);
            if unset.any() && only_loads {
                taint::memory::load(reporter, (region, shadow), offsets, &request.of(unset), marks);
            } else if unset.any() {
                uninitialised::report_read(reporter, region, offsets, &request.of(unset));
            }
        }

        move_bytes(region, offsets, admitted, rows);
        if request.action != Action::Read {
            // With no first write noted, an input never takes the fast path, so each is counted.
            if !region.buffer.as_ref().is_some_and(|buffer| buffer.is_input) {
                uninitialised::note_write(at, region, shadow, offsets, admitted);
            } else if admitted.lanes.any() {
                inputs::report_write(reporter, region, offsets, admitted);
            }
            admitted.lanes.iter().for_each(|lane| shadow.unset.remove(bytes_of(lane)));
        }
        if request.action == Action::Write && Source::worst(&*marks).is_some() {
            match id {
                RegionId::Global(index) if !region.is_allocation => {
                    self.results.store(reporter, (index, region, shadow), offsets, admitted, marks)
                }
                _ => taint::memory::store(shadow, offsets, admitted, marks),
            }
        }
        let is_engines = matches!(request.mover, Mover::Engine { .. });
        if let Some(meter) = self.viewers.meter.as_mut().filter(|_| !is_engines) {
            let (memory, action, lanes) = (region.memory, request.action, admitted.lanes);
            meter.accessed(
                at,
                &Accessed { memory, action, lanes, offsets, size },
                request.lanes - lanes,
            );
        }
        if self.viewers.any() {
            let access = Access {
                id,
                region,
                action: request.action,
                offsets,
                ty: request.ty,
                count: request.count,
                rows,
                refused: request.lanes - admitted.lanes,
                unset,
                unset_bytes: &shadow.unset,
                issuer: is_engines.then(|| request.issuer(0)),
                findings: &reporter.log.lanes_since(findings_before),
            };
            self.viewers.tell(at, request.lanes, |viewer, event| viewer.accessed(event, &access));
        }
        admitted.lanes
    }
}

#[inline(always)]
pub fn pick<'a>(
    global: &'a mut Storage,
    shared: &'a mut Storage,
    id: RegionId,
) -> (&'a mut Region, &'a mut Shadow) {
    match id {
        RegionId::Global(index) => global.get(index),
        RegionId::Shared(index) => shared.get(index),
    }
}

/// All its bytes, if threads use a few runs of neighbouring elements and throw nothing away.
fn owned_runs(at: At, offsets: &Offsets, request: &Request) -> Option<impl Iterator<Item = Run>> {
    let (Request { lanes, users, mover, .. }, size) = (*request, request.bytes());
    let follows = |lane: usize| offsets[lane] == offsets[lane - 1] + size as i64;
    let followers = (lanes & Lanes(lanes.0 << 1)).filter(follows);
    let runs = (lanes - followers).iter().map(move |lane| {
        let (start, own) = (offsets[lane] as usize, followers.run_from(lane));
        Run { bytes: start..start + own.len() * size, owners: Some(own) }
    });
    let uses_all = !(lanes - users).any() && unread_elements(at) == 0;
    let are_few = (lanes - followers).len() <= Run::MOST_OWNED;
    (are_few && uses_all && mover == Mover::Threads).then_some(runs)
}

/// A bit for each that a load throws away.
fn unread_elements(at: At) -> u8 {
    let op = at.instruction.op.as_memory().filter(|op| op.action == Action::Read);
    op.map_or(0, |op| op.usage.unread)
}

/// Without what is loaded only to be thrown away.
fn used_bytes(at: At, offsets: &Offsets, request: &Request) -> impl Iterator<Item = Range<usize>> {
    let unread = unread_elements(at);
    let (parts, size) =
        if unread == 0 { (1, request.bytes()) } else { (request.count, request.ty.bytes()) };
    (request.lanes & request.users).iter().flat_map(move |lane| {
        let starts = (0..parts)
            .filter(move |part| unread >> part & 1 == 0)
            .map(move |part| offsets[lane] as usize + part * size);
        starts.map(move |start| start..start + size)
    })
}

pub fn move_bytes(region: &mut Region, offsets: &Offsets, request: &Request, rows: &mut [Row]) {
    const ADD_F32: Operation = Operation::new(Function::Add, Type::F32);
    let any = request.update.unwrap_or(ADD_F32).combiner();
    // The commonest atomics get loops of their own.
    let add = |operands| Operation::new(Function::Add, Type::U64).apply_inline(operands);
    match (request.ty.bytes(), request.update) {
        (4, Some(Operation { function: Function::Add, ty: Type::F32, flush, .. })) => {
            move_elements::<4>(region, offsets, request, rows, |it| {
                Operation { flush, ..ADD_F32 }.apply_inline(it)
            })
        }
        (4, Some(Operation { function: Function::Add, ty: Type::U32 | Type::S32, .. })) => {
            move_elements::<4>(region, offsets, request, rows, add)
        }
        (8, Some(Operation { function: Function::Add, ty: Type::U64, .. })) => {
            move_elements::<8>(region, offsets, request, rows, add)
        }
        (1, _) => move_elements::<1>(region, offsets, request, rows, any),
        (2, _) => move_elements::<2>(region, offsets, request, rows, any),
        (4, _) => move_elements::<4>(region, offsets, request, rows, any),
        _ => move_elements::<8>(region, offsets, request, rows, any),
    }
}

fn move_elements<const SIZE: usize>(
    region: &mut Region,
    offsets: &Offsets,
    request: &Request,
    rows: &mut [Row],
    update: impl Fn([u64; 4]) -> u64,
) {
    let Request { lanes, ty, count, .. } = *request;
    for element in 0..count {
        let at = |lane: usize| offsets[lane] as usize + element * SIZE;
        let load = |bytes: &[u8], lane| little_endian(&bytes[at(lane)..][..SIZE]);
        let store = |bytes: &mut [u8], lane, value: u64| {
            bytes[at(lane)..][..SIZE].copy_from_slice(&value.to_le_bytes()[..SIZE])
        };
        if request.update.is_some() {
            let bytes = region.bytes_mut();
            for lane in lanes.iter() {
                let old = load(bytes, lane);
                let new = update([old, rows[element][lane], rows[count + element][lane], 0]);
                store(bytes, lane, new);
                (rows[element][lane], rows[count + element][lane]) = (new, old);
            }
            if ty.is_signed() {
                rows[count + element] = rows::of(|lane| ty.extend(rows[count + element][lane]));
            }
        } else if request.action == Action::Write {
            let (row, bytes) = (&rows[element], region.bytes_mut());
            lanes.iter().for_each(|lane| store(bytes, lane, row[lane]));
        } else {
            let (row, bytes) = (&mut rows[element], &region.bytes[..]);
            lanes.iter().for_each(|lane| row[lane] = load(bytes, lane));
            if ty.is_signed() {
                *row = row.map(|value| ty.extend(value));
            }
        }
    }
}
