//! The fast path, for an access whose lanes all stay within one array and read nothing undefined.
//! It is checked and moved as a whole, in vectors.
//!
//! The fast path finds no faults. At the least doubt it leaves the access to
//! [`Port::transfer_in_full`], which is also the only way that the views and the check of types hear
//! of one.

use std::ops::Range;

use warplab_ptx::RESERVED_SHARED;
use warplab_ptx::syntax::Space;

use super::port::{self, Port};
use crate::checks::ledger::Ledger;
use crate::checks::taint::{Marks, Source};
use crate::checks::{Order, Shadow, races};
use crate::lanes::Lanes;
use crate::memory::moving::Pieces;
use crate::memory::{
    Addresses, Class, Mover, Pattern, Place, Region, RegionId, Request, Run, Spread, address,
    moving,
};
use crate::report::{Action, Memory};
use crate::rows::{self, Row, Words, vectorised};
use crate::threads::{At, ZEROS};

/// An array that an instruction may use on the fast path.
#[derive(Clone, Copy)]
pub struct Target {
    pub id: RegionId,
    /// The generic address of its first byte.
    pub start: u64,
    /// Zero for none.
    pub length: u32,
    /// The offsets with which accesses are aligned: they share their low bits with this one.
    pub aligned: u32,
}

impl Target {
    pub const NONE: Self = Self { id: RegionId::Global(0), start: 0, length: 0, aligned: 0 };

    /// The offset of an address, if that is inside and aligned for this size.
    #[inline(always)]
    pub fn offset(&self, address: u64, size: u32) -> Option<u32> {
        let offset = address.wrapping_sub(self.start);
        (offset < self.length.into() && (offset as u32 ^ self.aligned) & (size - 1) == 0)
            .then_some(offset as u32)
    }
}

impl Port<'_> {
    /// Loads up to four 32-bit words for each lane, and gives the others zeros. There is a mark for each word.
    pub fn load_pieces(&mut self, request: &Request) -> (Pieces, Marks) {
        let (mut pieces, mut marks) = ([[0; 4]; 32], Marks::default());
        if try_load(self, request, &mut pieces) {
            (Lanes::ALL - request.lanes).iter().for_each(|lane| pieces[lane] = [0; 4]);
            return (pieces, marks);
        }
        let mut rows = [ZEROS; 4];
        self.transfer(request, &mut rows, &mut marks);
        (rows::of(|lane| rows.each_ref().map(|row| row[lane] as u32)), marks)
    }

    pub fn store_pieces(&mut self, request: &Request, pieces: &Pieces, marks: &mut Marks) {
        if Source::worst(&*marks).is_some() || !try_store(self, request, pieces) {
            let row = |word: usize| rows::of(|lane| pieces[lane][word].into());
            self.transfer(request, &mut [0, 1, 2, 3].map(row), marks);
        }
    }

    /// Moves a row for each element to or from memory, and returns the lanes for which it could.
    ///
    /// An atomic leaves its new values in the first half of `rows`, and the old in the second.
    /// `marks` go with the rows: a load adds to them, and a store takes them along.
    pub fn transfer(&mut self, request: &Request, rows: &mut [Row], marks: &mut Marks) -> Lanes {
        // Any other has tried the fast path already.
        let is_strong = self
            .order
            .at
            .instruction
            .op
            .as_memory()
            .map_or(request.class.is_atomic(), |op| op.strength.is_strong());
        if is_strong && Source::worst(&*marks).is_none() && try_transfer(self, request, rows) {
            return request.lanes;
        }
        self.transfer_in_full(request, rows, marks)
    }

    /// The array that an address leads to, if the running instruction may use it with no more ado.
    pub fn aim(&mut self, address: u64, action: Action, size: usize) -> Option<Target> {
        let at = self.order.at;
        let Place::Region(id, start) = self.resolve(address) else { return None };
        let (region, shadow) = port::pick(self.global, self.shared, id);
        let is_ordinary = match region.memory {
            Memory::Shared => {
                let op = at.instruction.op.as_memory();
                let is_open =
                    |rank| rank == at.ids.rank || op.is_none() && self.alive.any_in_block(rank);
                op.is_none_or(|op| matches!(op.space, Space::Shared | Space::Generic))
                    && address::rank_in(address).is_none_or(is_open)
                    && region.name != RESERVED_SHARED
            }
            Memory::Constant => action == Action::Read,
            _ => action == Action::Read || region.buffer.is_none() || shadow.first_write.is_some(),
        };
        let is_heard_of = self.viewers.any() || self.routes.may_learn(at, id, region, action, size);
        let (length, aligned) =
            (u32::try_from(region.bytes.len()).unwrap_or(u32::MAX), region.start.wrapping_neg());
        let target = Target { id, start, length, aligned };
        (is_ordinary && !is_heard_of).then_some(target)
    }
}

/// Makes the rest of the checks. If they pass, only the bytes are left to move. `uses_all` says
/// that nothing is loaded only to be thrown away, and `is_tile` that the array is known to be
/// shared memory with a backlog.
#[inline(always)]
pub fn clear(
    order: &mut Order,
    (region, shadow): (&mut Region, &mut Shadow),
    spread: &Spread,
    how @ (class, _): (Class, Mover),
    (uses_all, is_tile): (bool, bool),
) -> bool {
    let (at, meets_unset) = (order.at, meets_unset(shadow, spread));
    let overwrites = || {
        class == Class::Write
            || at.instruction.op.as_memory().is_some_and(|op| op.action == Action::Write)
    };
    if meets_unset && (class == Class::Read || !overwrites()) {
        return false;
    } else if class == Class::Read && !is_tile && is_free_to_read(region, shadow, spread.hull()) {
        return true;
    } else if !uses_all
        || class == Class::Write && spread.pattern == Pattern::Same && spread.lanes.len() > 1
    {
        return false;
    }
    let has_backlog = is_tile || races::has_backlog(at.grid, region);
    if (is_tile || shadow.ledger.is_none() || reach(at, region, shadow, how, &{ *spread }))
        && (class != Class::Read && needs_full_check(at, region, class)
            || !races::try_check(order, (region, shadow), spread, how, has_backlog))
    {
        return false;
    }
    if meets_unset {
        mark_written(shadow, &{ *spread });
    }
    true
}

#[inline(always)]
fn meets_unset(shadow: &Shadow, spread: &Spread) -> bool {
    shadow.unset.may_have_any(spread.hull()) && meets_unset_closely(shadow, &{ *spread })
}

/// Whether nothing has to hear of a plain read of these bytes.
#[inline(always)]
fn is_free_to_read(region: &Region, shadow: &Shadow, bytes: Range<usize>) -> bool {
    shadow.ledger.as_ref().is_some_and(|it| it.has_seen(Class::Read, bytes))
        || region.memory == Memory::Constant
            && !shadow.ledger.as_ref().is_some_and(|it| it.marks_reads)
}

/// The same for all of a region of global memory, from now on.
pub fn is_all_free_to_read(region: &Region, shadow: &Shadow) -> bool {
    shadow.unset.is_empty() && is_free_to_read(region, shadow, 0..region.bytes.len())
}

/// Whether there are further rules to hold it to, should it be in the history.
#[inline(always)]
fn needs_full_check(at: At, region: &Region, class: Class) -> bool {
    let (Some(op), kernel) = (at.instruction.op.as_memory(), at.grid.kernel) else { return false };
    let has_weak = || {
        if races::has_backlog(at.grid, region) {
            kernel.has_volatile_stores
        } else {
            kernel.has_weak_atomics
        }
    };
    op.is_stored_once
        || class.is_atomic() && (has_weak() || kernel.has_overwrites || kernel.has_narrow_fences)
}

vectorised!(
    fn meets_unset_closely(shadow: &Shadow, spread: &Spread) -> bool {
        match spread.pattern {
            Pattern::Scattered => {
                shadow.unset.any_at(spread.scattered, spread.size as usize, spread.hull())
            }
            _ => shadow.unset.any_in(spread.hull()),
        }
    }

    fn mark_written(shadow: &mut Shadow, spread: &Spread) {
        for run in spread.runs() {
            shadow.unset.remove(run.bytes);
        }
    }

    fn reach(
        at: At,
        region: &mut Region,
        shadow: &mut Shadow,
        (class, mover): (Class, Mover),
        spread: &Spread,
    ) -> bool {
        let is_old_news = |it: &Ledger| it.has_seen(class, spread.hull());
        if class == Class::AtomicWrite && shadow.ledger.as_deref().is_some_and(is_old_news) {
            return shadow.reach(at, region, class, std::iter::empty());
        }
        let owned =
            |run: Run| Run { owners: run.owners.filter(|_| mover == Mover::Threads), ..run };
        shadow.reach(at, region, class, spread.runs().map(owned))
    }

    fn admit<'r>(
        port: &mut Port,
        request: &Request,
        uses_all: bool,
        room: &'r mut Option<Words>,
    ) -> Option<(RegionId, Spread<'r>)> {
        let Request { addresses, lanes, action, class, mover, .. } = *request;
        let (first, size) = (addresses[lanes.first()], request.bytes() as u32);
        let target = port.aim(first, action, size as usize).filter(|_| lanes.any())?;
        let spread = Spread::new(
            Addresses::Wide(addresses),
            lanes,
            [target.offset(first, size)?, size],
            target.length as usize,
            room,
        )?;
        let array = port::pick(port.global, port.shared, target.id);
        clear(&mut port.order, array, &spread, (class, mover), (uses_all, false)).then_some(())?;
        if let Some(meter) = &mut port.viewers.meter {
            let memory = port::pick(port.global, port.shared, target.id).0.memory;
            meter.spread(
                port.order.at,
                memory,
                action,
                &spread,
                matches!(mover, Mover::Engine { .. }),
            );
        }
        Some((target.id, spread))
    }
);

/// For a request of 32-bit words. Idle lanes get anything.
pub fn try_load(port: &mut Port, request: &Request, pieces: &mut Pieces) -> bool {
    let mut room = None;
    let Some((id, spread)) = admit(port, request, true, &mut room) else { return false };
    moving::load_pieces(&spread, &port::pick(port.global, port.shared, id).0.bytes, pieces);
    true
}

fn try_store(port: &mut Port, request: &Request, pieces: &Pieces) -> bool {
    let mut room = None;
    let Some((id, spread)) = admit(port, request, true, &mut room) else { return false };
    moving::store_pieces(&spread, port::pick(port.global, port.shared, id).0.bytes_mut(), pieces);
    true
}

/// For any other request, with the rows of [`Port::transfer`].
fn try_transfer(port: &mut Port, request: &Request, rows: &mut [Row]) -> bool {
    let (at, mut room) = (port.order.at, None);
    let unread = at.instruction.op.as_memory().map_or(0, |op| op.usage.unread);
    let uses_all =
        !(request.lanes - request.users).any() && (unread == 0 || request.action != Action::Read);
    let Some((id, spread)) = admit(port, request, uses_all, &mut room) else { return false };
    let ((region, shadow), offsets) = (port::pick(port.global, port.shared, id), spread.offsets());
    let offsets = rows::of(|lane| offsets[lane].into());
    shadow.ledger.iter_mut().for_each(|ledger| ledger.defer(at, &offsets, request, rows));
    port::move_bytes(region, &offsets, request, rows);
    true
}
