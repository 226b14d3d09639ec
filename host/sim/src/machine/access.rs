//! Memory accesses: from addresses to arrays, through the checks, to the bytes.

use std::hash::BuildHasher;

use super::core::{Core, Next, ZEROS};
use super::memory::{Region, little_endian, locate};
use crate::alu::{Operation, Row};
use crate::lanes::Lanes;
use crate::observers::{Access, Class};
use crate::ptx::instruction::{Instruction, MemoryOp, Op, Strength};
use crate::ptx::{RESERVED_SHARED, Type};
use crate::{Action, Memory, address};

/// Whose access it is.
#[derive(Clone, Copy, PartialEq)]
pub enum Mover {
    /// Each lane's thread.
    Threads,
    /// Each lane's `cp.async`.
    Copies,
    /// One agent, working for the thread in lane `issuer`. The lanes are just pieces of its work.
    Engine { agent: u32, issuer: usize },
}

/// A warp's worth of accesses, of `count` elements for each lane.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub instruction: &'a Instruction,
    /// Generic.
    pub addresses: &'a Row,
    pub lanes: Lanes,
    pub ty: Type,
    pub count: usize,
    pub action: Action,
    pub class: Class,
    pub update: Option<Operation>,
    pub mover: Mover,
}

impl<'a> Request<'a> {
    /// An ordinary load or store by the threads themselves.
    pub fn plain(
        instruction: &'a Instruction,
        action: Action,
        addresses: &'a Row,
        lanes: Lanes,
        ty: Type,
        count: usize,
    ) -> Self {
        let class = if action == Action::Read { Class::Read } else { Class::Write };
        Self {
            instruction,
            addresses,
            lanes,
            ty,
            count,
            action,
            class,
            update: None,
            mover: Mover::Threads,
        }
    }

    pub fn bytes(&self) -> usize {
        self.count * self.ty.bytes()
    }

    /// The lane whose thread answers for this one's access.
    pub fn issuer(&self, lane: usize) -> usize {
        if let Mover::Engine { issuer, .. } = self.mover { issuer } else { lane }
    }
}

pub enum Place {
    /// With the address of its first byte.
    Region(usize, u64),
    Local,
    Nowhere,
}

/// From the start of a region, for each lane.
pub type Offsets = [i64; 32];

impl Core<'_, '_> {
    /// `ld`, `st`, `atom` and `red`.
    pub fn memory(&mut self, instruction: &Instruction, lanes: Lanes, op: &MemoryOp) -> Next {
        // An atomic has twice the rows: its operands, and then what it finds or compares with.
        match op.count * if op.update.is_some() { 2 } else { 1 } {
            1 => self.memory_with(instruction, lanes, op, &mut [ZEROS; 1]),
            2 => self.memory_with(instruction, lanes, op, &mut [ZEROS; 2]),
            4 => self.memory_with(instruction, lanes, op, &mut [ZEROS; 4]),
            _ => self.memory_with(instruction, lanes, op, &mut [ZEROS; 8]),
        }
    }

    #[inline(always)]
    fn memory_with(
        &mut self,
        instruction: &Instruction,
        lanes: Lanes,
        op: &MemoryOp,
        rows: &mut [Row],
    ) -> Next {
        let (keep, window) = address::window_of(op.space)
            .map_or((u64::MAX, 0), |w| (u32::MAX.into(), address::start_of(w)));
        let addresses =
            self.input(instruction, 0).map(|base| base.wrapping_add(op.offset) & keep | window);
        for (row, &slot) in rows.iter_mut().zip(&instruction.inputs[1..]) {
            *row = *self.read(slot);
        }
        let class = match (op.action, op.strength) {
            (Action::Read, Strength::Plain | Strength::Volatile) => Class::Read,
            (Action::Read, _) => Class::AtomicRead,
            (_, Strength::Plain) => Class::Write,
            _ => Class::AtomicWrite,
        };
        let request = Request {
            class,
            update: op.update,
            ..Request::plain(instruction, op.action, &addresses, lanes, op.ty, op.count)
        };
        if !self.try_shortcut(&request, &mut rows[0]) {
            self.transfer(&request, rows);
        }
        let found = &rows[rows.len() - op.count..];
        for (&register, row) in instruction.outputs.iter().zip(found) {
            self.write(register, lanes, row);
        }
        if op.strength == Strength::Plain {
            return Next::Following;
        }
        self.synchronise_through(&addresses, lanes, op);
        if instruction.outputs.is_empty() {
            self.run.signalled = true;
            return Next::Following;
        }
        let seen = lanes.iter().fold(0, |hash, lane| {
            rustc_hash::FxBuildHasher.hash_one((hash, lane, addresses[lane], found[0][lane]))
        });
        self.run.signalled |= op.update.is_some()
            && lanes.iter().any(|lane| op.ty.extend(rows[0][lane]) != found[0][lane]);
        self.poll(
            seen,
            addresses[lanes.first()] >> address::WINDOW_BITS >= address::FIRST_REGION_WINDOW,
        )
    }

    /// Moves a row for each element to or from memory, and returns the lanes for which it could.
    ///
    /// An atomic leaves its new values in the first half of `rows`, and the old in the second.
    pub fn transfer(&mut self, request: &Request, rows: &mut [Row]) -> Lanes {
        let addresses = request.addresses;
        let (mut remaining, mut done) = (request.lanes, Lanes::NONE);
        while remaining.any() {
            let first = addresses[remaining.first()];
            let (place, window_bits) = self.resolve(first);
            let strays = addresses.iter().fold(0, |strays, address| strays | (address ^ first))
                >> window_bits;
            let lanes = if strays == 0 {
                remaining
            } else {
                remaining.matching(|lane| (addresses[lane] ^ first) >> window_bits == 0)
            };
            remaining -= lanes;
            let part = Request { lanes, ..*request };
            match place {
                Place::Region(region, start) => {
                    done |= self.transfer_in(region, start, &part, rows)
                }
                Place::Local if request.mover == Mover::Threads => self.transfer_local(&part, rows),
                _ => self.report_wild(&part),
            }
        }
        done
    }

    /// What an address was made from, and the width of the window that it shares with its like.
    #[inline]
    pub fn resolve(&self, address: u64) -> (Place, u32) {
        match address >> address::WINDOW_BITS {
            address::SHARED_WINDOW => {
                let arrays = self.run.shared;
                let bits = address::shared_window_bits(arrays.len());
                let rank_field = address as u32 >> address::RANK_SHIFT;
                let rank = rank_field.checked_sub(1).map_or(self.warp.rank, |rank| rank as usize);
                let array =
                    ((address as usize % (1 << address::RANK_SHIFT)) >> bits).wrapping_sub(1);
                let (Some(block), Some(layout)) =
                    (self.cluster.blocks.get(rank), arrays.get(array))
                else {
                    return (Place::Nowhere, bits);
                };
                let start = address::of_shared_array(array, arrays.len(), layout.start)
                    | address::start_of(address::SHARED_WINDOW)
                    | u64::from(rank_field) << address::RANK_SHIFT;
                (Place::Region(block.first_region + array, start), bits)
            }
            address::LOCAL_WINDOW => (Place::Local, address::LOCAL_AREA_BITS),
            _ => match locate(&self.run.state.regions, address) {
                Some((region, _)) => {
                    (Place::Region(region, address::of_region(region)), address::WINDOW_BITS)
                }
                None => (Place::Nowhere, address::WINDOW_BITS),
            },
        }
    }

    fn transfer_in(
        &mut self,
        index: usize,
        start: u64,
        request: &Request,
        rows: &mut [Row],
    ) -> Lanes {
        let offsets: Offsets = request.addresses.map(|address| address.wrapping_sub(start) as i64);
        let findings_before = self.run.state.findings.len();
        let lanes = self.admit(index, &offsets, request);
        let admitted = Request { lanes, ..*request };
        let region = &self.run.state.regions[index];

        let defers = region.is_allocation
            && request.action != Action::Atomic
            && matches!(request.instruction.op, Op::Memory(_));
        let is_checked = region.memory != Memory::Constant && region.name != RESERVED_SHARED;
        let mut unset = Lanes::NONE;
        if request.action != Action::Write && region.may_have_unset() && is_checked && !defers {
            let size = request.bytes();
            unset = lanes.matching(|lane| region.has_unset(offsets[lane] as usize, size));
        }
        if is_checked {
            self.check_races(index, &offsets, &admitted);
        }
        if unset.any() {
            self.report_unset(index, &offsets, &Request { lanes: unset, ..*request });
        }

        if request.action != Action::Read {
            self.note_first_write(index, &offsets, &admitted);
        }

        let region = &mut self.run.state.regions[index];
        match request.ty.bytes() {
            1 => move_bytes::<1>(region, &offsets, &admitted, rows),
            2 => move_bytes::<2>(region, &offsets, &admitted, rows),
            4 => move_bytes::<4>(region, &offsets, &admitted, rows),
            _ => move_bytes::<8>(region, &offsets, &admitted, rows),
        }
        if defers {
            self.follow_unset(index, &offsets, &admitted);
        }
        if self.run.state.observers.any() {
            let findings = self.run.state.findings.lanes_since(findings_before);
            let access = Access {
                region: index,
                action: request.action,
                offsets: &offsets,
                ty: request.ty,
                count: request.count,
                rows,
                refused: request.lanes - lanes,
                unset,
                issuer: matches!(request.mover, Mover::Engine { .. }).then(|| request.issuer(0)),
                findings: &findings,
            };
            self.notify(
                |observer, event| observer.accessed(event, &access),
                request.instruction,
                request.lanes,
            );
        }
        lanes
    }

    /// Reports the lanes that are out of bounds or misaligned, and returns the others.
    fn admit(&mut self, index: usize, offsets: &Offsets, request: &Request) -> Lanes {
        let region = &self.run.state.regions[index];
        let size = request.bytes() as i64;
        let (last, start) = (region.bytes.len() as i64 - size, i64::from(region.start));
        // The sign bit for an offset out of bounds, and a low bit for one that is misaligned.
        let flaws =
            |offset: i64| (offset | (last - offset)) & i64::MIN | (offset + start) & (size - 1);
        let writes_constant = region.memory == Memory::Constant && request.action != Action::Read;
        if writes_constant
            || region.memory == Memory::Shared
                && self.has_left(request.addresses[request.lanes.first()])
        {
            self.report_forbidden(index, offsets, request);
            return Lanes::NONE;
        }
        if offsets.iter().fold(0, |all, &offset| all | flaws(offset)) == 0 {
            return request.lanes;
        }
        let flawed = request.lanes.matching(|lane| flaws(offsets[lane]) != 0);
        let misaligned = flawed.matching(|lane| flaws(offsets[lane]) > 0);
        if misaligned.any() {
            self.report_misaligned(
                index,
                offsets,
                &Request { lanes: misaligned, ..*request },
                size as usize,
            );
        }
        if flawed != misaligned {
            self.report_out_of_bounds(
                index,
                offsets,
                &Request { lanes: flawed - misaligned, ..*request },
            );
        }
        request.lanes - flawed
    }

    /// Whether a shared address is in another block of the cluster, which has exited.
    fn has_left(&self, address: u64) -> bool {
        (address as u32 >> address::RANK_SHIFT)
            .checked_sub(1)
            .is_some_and(|rank| !self.is_running(rank as usize))
    }
}

fn move_bytes<const SIZE: usize>(
    region: &mut Region,
    offsets: &Offsets,
    request: &Request,
    rows: &mut [Row],
) {
    let Request { lanes, ty, count, .. } = *request;
    for element in 0..count {
        let at = |lane: usize| offsets[lane] as usize + element * SIZE;
        let load = |bytes: &[u8], lane| little_endian(&bytes[at(lane)..][..SIZE]);
        let store = |bytes: &mut [u8], lane, value: u64| {
            bytes[at(lane)..][..SIZE].copy_from_slice(&value.to_le_bytes()[..SIZE])
        };
        let bytes = &mut region.bytes[..];
        if let Some(update) = request.update {
            for lane in lanes.iter() {
                let old = load(bytes, lane);
                let new = update.apply([old, rows[element][lane], rows[count + element][lane], 0]);
                store(bytes, lane, new);
                (rows[element][lane], rows[count + element][lane]) = (new, ty.extend(old));
            }
        } else if request.action == Action::Write {
            let row = &rows[element];
            lanes.iter().for_each(|lane| store(bytes, lane, row[lane]));
        } else {
            let row = &mut rows[element];
            lanes.iter().for_each(|lane| row[lane] = load(bytes, lane));
            if ty.is_signed() {
                *row = row.map(|value| ty.extend(value));
            }
        }
    }
    if request.action != Action::Read && region.may_have_unset() {
        lanes.iter().for_each(|lane| region.mark_set(offsets[lane] as usize, count * SIZE));
    }
}
