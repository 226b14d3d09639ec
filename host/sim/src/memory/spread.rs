//! How a warp's access lies in one array, once it is known to be in bounds and aligned.

use std::ops::Range;

use crate::deltas::{Deltas, DeltasId};
use crate::lanes::{Lanes, up_to};
use crate::rows::{self, Row, Words, vectorised};

/// A row of addresses. Only their differences matter here.
#[derive(Clone, Copy)]
pub enum Addresses<'a> {
    Narrow(&'a Words),
    Wide(&'a Row),
    Compressed(u64, &'a Deltas),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pattern {
    /// All lanes are on one element.
    Same,
    /// Neighbouring lanes are on neighbouring elements.
    Packed,
    Scattered,
}

#[derive(Clone, Copy)]
pub struct Spread<'a> {
    pub lanes: Lanes,
    /// The bytes of each lane's access.
    pub size: u32,
    /// Of the lowest byte, and past the highest.
    pub ends: [u32; 2],
    pub pattern: Pattern,
    /// If they are scattered, that within each eight lanes, as far as it is known.
    pub octets: Pattern,
    /// Their [deltas](crate::deltas), if they are scattered and have any.
    pub deltas: Option<DeltasId>,
    /// Each lane's offset, if they are scattered. An idle lane has that of the first.
    pub scattered: &'a Words,
}

impl Addresses<'_> {
    #[inline(always)]
    pub fn of(self, lane: usize) -> u64 {
        match self {
            Self::Narrow(words) => words[lane].into(),
            Self::Wide(row) => row[lane],
            Self::Compressed(base, it) => base.wrapping_add_signed(it.of_lanes[lane].into()),
        }
    }

    /// Whether they differ from each other as those of a [ramp](RAMPS) do.
    #[inline(always)]
    fn follow(self, ramp: usize, lanes: Lanes) -> bool {
        let ((narrow, wide), first) = (&RAMPS[ramp], lanes.first());
        match self {
            Self::Narrow(words) => {
                let origin = words[first].wrapping_sub(narrow[first]);
                rows::are_zero(lanes, |lane| words[lane].wrapping_sub(narrow[lane]) ^ origin)
            }
            Self::Wide(row) => {
                let origin = row[first].wrapping_sub(wide[first]);
                rows::are_zero(lanes, |lane| row[lane].wrapping_sub(wide[lane]) ^ origin)
            }
            Self::Compressed(_, Deltas { of_lanes, .. }) => {
                let less_ramp = |lane: usize| i64::from(of_lanes[lane]) - wide[lane] as i64;
                !lanes.matching(|lane| less_ramp(lane) != less_ramp(first)).any()
            }
        }
    }
}

/// Each lane's number times 0, and then times each size of access from 1 to 16.
static RAMPS: [(Words, Row); 6] = {
    let (mut ramps, mut index) = ([([0; 32], [0; 32]); 6], 32);
    while index < 6 * 32 {
        let (ramp, lane) = (index / 32, index % 32);
        ramps[ramp].0[lane] = (lane << (ramp - 1)) as u32;
        ramps[ramp].1[lane] = (lane << (ramp - 1)) as u64;
        index += 1;
    }
    ramps
};

vectorised!(
    /// Fills in each lane's offset, given that of the first, and returns the lowest and the highest.
    /// None if one is not aligned like the first, or needs over 32 bits.
    fn scatter(
        addresses: Addresses,
        lanes: Lanes,
        first: u32,
        size: u32,
        offsets: &mut Words,
    ) -> Option<(u32, u32)> {
        let back = addresses.of(lanes.first()).wrapping_sub(first.into());
        match addresses {
            // One that wraps round is far out of bounds.
            Addresses::Narrow(words) => {
                *offsets = rows::of(|lane| words[lane].wrapping_sub(back as u32))
            }
            Addresses::Compressed(base, deltas) => {
                let origin = base.wrapping_sub(back) as i64;
                let fit = [deltas.least, deltas.most].map(|it| (origin + i64::from(it)) >> 32 == 0);
                let strays = |lane: usize| (origin + i64::from(deltas.of_lanes[lane])) >> 32 != 0;
                if fit != [true; 2] && lanes.iter().any(strays) {
                    return None;
                }
                *offsets = deltas.words(origin as u32)
            }
            Addresses::Wide(row) => {
                let mut all_bits = 0;
                for lane in up_to::<32>() {
                    all_bits |= row[lane].wrapping_sub(back);
                    offsets[lane] = (row[lane] as u32).wrapping_sub(back as u32);
                }
                if all_bits >> 32 != 0
                    && lanes.matching(|lane| row[lane].wrapping_sub(back) >> 32 != 0).any()
                {
                    return None;
                }
            }
        }
        let (mut lowest, mut highest, mut odd_bits) = (u32::MAX, 0, 0);
        // If the compiler saw a selection it would make a masked store, which is slow on AMD.
        let all = std::hint::black_box(u32::MAX);
        for lane in up_to::<32>() {
            let difference = (offsets[lane] ^ first) & if lanes.has(lane) { all } else { 0 };
            let offset = first ^ difference;
            (lowest, highest) = (lowest.min(offset), highest.max(offset));
            (offsets[lane], odd_bits) = (offset, odd_bits | difference);
        }
        (odd_bits & (size - 1) == 0).then_some((lowest, highest))
    }
);

impl<'a> Spread<'a> {
    /// `first` is the offset of the first lane, which is aligned. None unless all the others are, and
    /// all lie within `length` bytes. `room` may be left with their offsets.
    #[inline(always)]
    pub fn new(
        addresses: Addresses,
        lanes: Lanes,
        [first, size]: [u32; 2],
        length: usize,
        room: &'a mut Option<Words>,
    ) -> Option<Self> {
        if let Addresses::Compressed(_, deltas) = addresses
            && let Some(known) = Self::of_deltas(deltas, lanes, [first, size], length)
        {
            let is_scattered = known.pattern == Pattern::Scattered;
            let scattered = if is_scattered { room.insert(deltas.words(first)) } else { &[0; 32] };
            return Some(Self { scattered, ..known });
        }
        // The last lane shows which pattern is worth a test.
        let span = addresses.of(lanes.last()).wrapping_sub(addresses.of(lanes.first()));
        let (guess, step, ramp) = if span == 0 {
            (Pattern::Same, 0, 0)
        } else {
            (Pattern::Packed, size, 1 + size.trailing_zeros())
        };
        let (pattern, (lowest, highest), scattered) = if span
            == u64::from((lanes.len() as u32 - 1) * step)
            && addresses.follow(ramp as usize, lanes)
        {
            (guess, (first, first.checked_add(span as u32)?), &[0; 32])
        } else {
            let offsets = room.insert([0; 32]);
            (Pattern::Scattered, scatter(addresses, lanes, first, size, offsets)?, &*offsets)
        };
        let end = highest.checked_add(size).filter(|&end| end as usize <= length)?;
        Some(Self {
            lanes,
            size,
            ends: [lowest, end],
            pattern,
            octets: pattern,
            deltas: None,
            scattered,
        })
    }

    /// Without the offsets. None if the lanes have to be looked at.
    #[inline(always)]
    fn of_deltas(
        deltas: &Deltas,
        lanes: Lanes,
        [first, size]: [u32; 2],
        length: usize,
    ) -> Option<Self> {
        let within = |group| match deltas.stride as u32 {
            _ if deltas.strided_lanes < group => Pattern::Scattered,
            0 => Pattern::Same,
            stride if stride == size => Pattern::Packed,
            _ => Pattern::Scattered,
        };
        let (pattern, [least, most]) = match within(32) {
            Pattern::Same => (Pattern::Same, [0, 0]),
            pattern if lanes == Lanes::ALL && deltas.bits & (size - 1) == 0 => {
                (pattern, [deltas.least, deltas.most])
            }
            _ if lanes.len() == 1 => (Pattern::Same, [0, 0]),
            Pattern::Packed if lanes.are_neighbours() => {
                (Pattern::Packed, [0, ((lanes.len() as u32 - 1) * size) as i32])
            }
            _ => return None,
        };
        let (lowest, end) = (
            i64::from(first) + i64::from(least),
            i64::from(first) + i64::from(most) + i64::from(size),
        );
        let ends = [lowest as u32, end as u32];
        let spread = Self {
            lanes,
            size,
            ends,
            pattern,
            octets: within(8),
            deltas: None,
            scattered: &[0; 32],
        };
        (lowest >= 0 && end <= length.min(u32::MAX as usize) as i64).then_some(spread)
    }

    /// From its lowest byte to its highest.
    #[inline(always)]
    pub fn hull(&self) -> Range<usize> {
        self.ends[0] as usize..self.ends[1] as usize
    }

    /// An idle lane has that of one that is not.
    #[inline(always)]
    pub fn offsets(&self) -> Words {
        let ([low, end], first) = (self.ends, self.lanes.first() as u32);
        match self.pattern {
            Pattern::Scattered => *self.scattered,
            _ => rows::of(|lane| {
                ((lane as u32).saturating_sub(first) * self.size).min(end - low - self.size) + low
            }),
        }
    }

    /// Whether it is plain that no two lanes are on one element.
    #[inline(always)]
    pub fn rises(&self) -> bool {
        match self.pattern {
            Pattern::Same => self.lanes.len() == 1,
            Pattern::Packed => true,
            Pattern::Scattered if self.lanes == Lanes::ALL => {
                let pairs = self.scattered[..31].iter().zip(&self.scattered[1..]);
                pairs.fold(true, |all, (offset, next)| all & (offset < next))
            }
            Pattern::Scattered => {
                let (mut next, offsets) = (0, self.scattered);
                self.lanes
                    .iter()
                    .all(|lane| std::mem::replace(&mut next, offsets[lane] + 1) <= offsets[lane])
            }
        }
    }

    /// Its bytes, with those of neighbours joined. Lanes on one element give it once each, unless all are.
    #[inline(always)]
    pub fn runs(&self) -> impl Iterator<Item = Run> {
        let (lanes, offsets, size) = (self.lanes, self.scattered, self.size);
        let is_whole = self.pattern != Pattern::Scattered;
        let followers = match is_whole {
            true => lanes - Lanes::only(lanes.first()),
            false => {
                let mut before = [0; 32];
                before[1..].copy_from_slice(&offsets[..31]);
                (lanes & Lanes(lanes.0 << 1))
                    .matching(|it| offsets[it] == before[it].wrapping_add(size))
            }
        };
        let has_owners = match self.pattern {
            Pattern::Same => lanes.len() == 1,
            _ => (lanes - followers).len() <= Run::MOST_OWNED,
        };
        (lanes - followers).iter().map(move |lane| {
            let own = if is_whole { lanes } else { followers.run_from(lane) };
            let start = offsets[lane] as usize;
            let bytes =
                if is_whole { self.hull() } else { start..start + own.len() * size as usize };
            Run { bytes, owners: has_owners.then_some(own) }
        })
    }
}

/// Neighbouring bytes of an access.
pub struct Run {
    pub bytes: Range<usize>,
    /// The lanes whose threads have an element of them each, in order, if that is worth knowing.
    pub owners: Option<Lanes>,
}

impl Run {
    /// An access in more runs than this has no owners.
    pub const MOST_OWNED: usize = 4;

    pub fn unowned(bytes: Range<usize>) -> Self {
        Self { bytes, owners: None }
    }
}
