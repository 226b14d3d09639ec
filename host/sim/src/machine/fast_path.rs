//! The fast path, for the commonest accesses: neighbouring lanes on neighbouring words, or all
//! on one. Such an access is one range of bytes, so it is checked and moved as one.
//!
//! The fast path finds no faults. At the least doubt it changes nothing and leaves the access to
//! [`Port::transfer`], which is also the only way that the views and the check of types
//! hear of one.

use warplab_ptx::syntax::Space;

use super::port::{self, Port};
use crate::checks::Stretch;
use crate::kernel::instruction::{MemoryOp, Strength};
use crate::lanes::Lanes;
use crate::memory::{Class, Place, address, little_endian};
use crate::report::{Action, Memory};
use crate::threads::Operands;

const WORD: usize = 4;

/// For a plain load or store. Says whether it made the access.
#[inline(always)]
pub fn try_access(port: &mut Port, operands: &mut Operands, lanes: Lanes, op: &MemoryOp) -> bool {
    let (first, count, is_read) = (lanes.first(), lanes.len(), op.action == Action::Read);
    let are_neighbours = (lanes.0 >> first).trailing_ones() as usize == count;
    if !(are_neighbours && op.ty.bytes() == WORD && op.count == 1 && op.usage.takes_all())
        || op.is_stored_once
        || port.order.at.grid.kernel.fine_ordering
        || port.viewers.any()
        || port.taint.of_input(operands, 1).lanes().any()
    {
        return false;
    }
    let (bases, address_of) = (&operands.input(0)[first..first + count], op.addressing());
    let address = address_of(bases[0]);
    let is_shared_by_all = is_read && address_of(bases[count - 1]) == address;
    let step = if is_shared_by_all { 0 } else { WORD as u64 };
    let steps = bases.iter().zip(&bases[1..]).map(|(this, next)| next.wrapping_sub(*this));
    // A bit that no address keeps may differ.
    let odd = steps.fold(0, |odd, each| odd | (each ^ step));
    if address_of(bases[0] ^ odd) != address {
        return false;
    }
    let Place::Region(id, start) = port.resolve(address) else { return false };

    let (region, shadow) = port::pick(port.global, port.shared, id);
    let offset = address.wrapping_sub(start) as usize;
    let bytes = offset..offset.saturating_add(if is_shared_by_all { WORD } else { count * WORD });
    let is_ordinary = match region.memory {
        Memory::Shared => {
            address::rank_in(address).is_none()
                && matches!(op.space, Space::Shared | Space::Generic)
        }
        _ if op.strength == Strength::Noncoherent && shadow.history.has_writes() => false,
        _ => region.buffer.is_some() && (is_read || shadow.first_write.is_some()),
    };
    let (order, format) = (&port.order, port.order.timeline.epochs);
    let stretch = Stretch {
        bytes: bytes.clone(),
        size: WORD,
        lanes: count,
        class: if is_read { Class::Read } else { Class::Write },
        epoch: format.pack(order.epoch(order.at.ids.agent(first))),
        format,
    };
    let is_sound = is_ordinary
        && address.is_multiple_of(WORD as u64)
        && bytes.end <= region.bytes.len()
        && (is_read || !shadow.witnesses.any())
        && !port.routes.is_new(order.at, id, op.action);
    if !is_sound {
        return false;
    }
    let may_race = shadow.reach(region, stretch.class, std::iter::once(bytes.clone()));
    if is_read && shadow.unset.any_in_range(bytes.clone())
        || may_race && !shadow.history.try_visit(&stretch, order.before_barrier(first))
    {
        return false;
    }

    if !is_read {
        shadow.unset.clear_range(bytes.clone());
        let words = region.bytes_mut()[bytes].as_chunks_mut::<WORD>().0;
        let values = &operands.input(1)[first..first + count];
        words
            .iter_mut()
            .zip(values)
            .for_each(|(word, &value)| *word = (value as u32).to_le_bytes());
        return true;
    }
    let words = region.bytes[bytes].as_chunks::<WORD>().0;
    let values = &mut operands.registers[operands.output(0)][first..first + count];
    if is_shared_by_all {
        values.fill(op.ty.extend(little_endian(&words[0])));
    } else if op.ty.is_signed() {
        values
            .iter_mut()
            .zip(words)
            .for_each(|(value, word)| *value = i32::from_le_bytes(*word) as u64);
    } else {
        values
            .iter_mut()
            .zip(words)
            .for_each(|(value, word)| *value = u32::from_le_bytes(*word).into());
    }
    true
}
