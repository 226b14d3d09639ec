//! A quicker way through the commonest accesses: neighbouring lanes on neighbouring elements, or
//! all on one. Such an access is one range of bytes, so it is checked and moved as one.
//!
//! The shortcut finds no faults. At the least doubt it changes nothing and leaves the access to
//! [`Core::transfer`], which is also the only way that observers hear of one.

use super::access::{Mover, Place, Request};
use super::core::Core;
use super::memory::little_endian;
use crate::alu::Row;
use crate::observers::{Class, Stretch};
use crate::{Memory, address};

impl Core<'_, '_> {
    /// Says whether it made the access.
    #[inline]
    pub fn try_shortcut(&mut self, request: &Request, row: &mut Row) -> bool {
        let Request { lanes, ty, class, .. } = *request;
        let is_plain =
            matches!(class, Class::Read | Class::Write) && request.mover == Mover::Threads;
        let (first, count, size) = (lanes.first(), lanes.len(), ty.bytes());
        let are_neighbours = (lanes.0 >> first).trailing_ones() as usize == count;
        if !(is_plain && are_neighbours && size == 4 && request.count == 1)
            || self.run.fine_ordering
            || self.run.state.observers.any()
        {
            return false;
        }
        let addresses = &request.addresses[first..first + count];
        let address = addresses[0];
        let is_shared_by_all = class == Class::Read && addresses[count - 1] == address;
        let step = if is_shared_by_all { 0 } else { size as u64 };
        if addresses
            .iter()
            .zip(&addresses[1..])
            .fold(0, |all, (this, next)| all | (next.wrapping_sub(*this) ^ step))
            != 0
        {
            return false;
        }
        let Place::Region(index, start) = self.resolve(address).0 else { return false };

        let (stamp, is_known) = (
            self.run.stamps.pack(self.stamp(self.warp.first_agent() + first as u32)),
            self.before_barrier(first),
        );
        let region = &mut self.run.state.regions[index];
        let offset = address.wrapping_sub(start) as usize;
        let bytes =
            offset..offset.saturating_add(if is_shared_by_all { size } else { count * size });
        let is_ordinary = match region.memory {
            Memory::Shared => address as u32 >> address::RANK_SHIFT == 0,
            _ => region
                .buffer
                .as_ref()
                .is_some_and(|buffer| class == Class::Read || buffer.first_write.is_some()),
        };
        let stretch = Stretch {
            bytes: bytes.clone(),
            size,
            lanes: count,
            class,
            stamp,
            step: self.run.stamps.agent_unit(),
        };
        let is_sound = is_ordinary
            && address.is_multiple_of(size as u64)
            && bytes.end <= region.bytes.len()
            && region.is_all_set(bytes.clone())
            && region.shadow.try_visit(&stretch, is_known);
        if !is_sound {
            return false;
        }

        let (words, values) =
            (region.bytes[bytes].as_chunks_mut::<4>().0, &mut row[first..first + count]);
        match class {
            Class::Write => words
                .iter_mut()
                .zip(values)
                .for_each(|(word, value)| *word = (*value as u32).to_le_bytes()),
            _ if is_shared_by_all => values.fill(ty.extend(little_endian(&words[0]))),
            _ if ty.is_signed() => values
                .iter_mut()
                .zip(words)
                .for_each(|(value, word)| *value = i32::from_le_bytes(*word) as u64),
            _ => values
                .iter_mut()
                .zip(words)
                .for_each(|(value, word)| *value = u32::from_le_bytes(*word).into()),
        }
        true
    }
}
