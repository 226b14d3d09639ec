//! What each plain `ld` and `st` did last time. Most keep to one array, and to one shape in it.

use crate::deltas::{Compressed, DeltasId, Dictionary, UNIFORM};
use crate::lanes::Lanes;
use crate::machine::fast_path::Target;
use crate::memory::{Pattern, Spread};
use crate::rows::Words;

#[derive(Clone, Copy)]
pub struct Habit {
    pub target: Target,
    shape: Shape,
}

/// Of an access by a whole warp, through a compressed row of addresses.
#[derive(Clone, Copy)]
struct Shape {
    deltas: DeltasId,
    pattern: Pattern,
    octets: Pattern,
    /// The base that would put its lowest byte at the start of the array.
    origin: u64,
    /// How many offsets its lowest byte can have, aligned or not. Zero if there is no shape.
    room: u32,
    /// From its lowest byte: lane 0's, and the end of the highest.
    first: u32,
    length: u32,
}

impl Habit {
    pub const NONE: Self = Self::new(Target::NONE);

    pub const fn new(target: Target) -> Self {
        let (pattern, octets) = (Pattern::Same, Pattern::Same);
        let shape =
            Shape { deltas: UNIFORM, pattern, octets, origin: 0, room: 0, first: 0, length: 0 };
        Self { target, shape }
    }

    /// After an access by a whole warp, whose lane 0 had this offset.
    #[inline(always)]
    pub fn form(&mut self, addresses: Compressed, offset: u32, spread: &Spread) {
        let Spread { ends: [lowest, end], pattern, octets, .. } = *spread;
        self.shape = Shape {
            deltas: addresses.deltas,
            pattern,
            octets,
            origin: addresses.base.wrapping_sub(lowest.into()),
            room: self.target.length - (end - lowest) + 1,
            first: offset - lowest,
            length: end - lowest,
        };
    }

    /// How a whole warp's access lies, if it has the same shape and is in bounds and aligned.
    #[inline(always)]
    pub fn spread<'a>(
        &self,
        addresses: Compressed,
        size: u32,
        dictionary: &Dictionary,
        offsets: &'a mut Option<Words>,
    ) -> Option<Spread<'a>> {
        let Shape { deltas, pattern, octets, origin, room, first, length } = self.shape;
        let lowest = addresses.base.wrapping_sub(origin);
        if addresses.deltas != deltas
            || lowest >= room.into()
            || (lowest as u32 ^ self.target.aligned) & (size - 1) != 0
        {
            return None;
        }
        let (lanes, ends) = (Lanes::ALL, [lowest as u32, lowest as u32 + length]);
        let scattered = match pattern {
            Pattern::Scattered => offsets.insert(dictionary[deltas].words(ends[0] + first)),
            _ => &[0; 32],
        };
        Some(Spread { lanes, size, ends, pattern, octets, deltas: Some(deltas), scattered })
    }
}
