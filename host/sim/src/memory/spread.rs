//! How a warp's access lies in one array, once it is known to be in bounds and aligned.

use std::ops::Range;

use crate::lanes::{Lanes, up_to};
use crate::rows::{self, Row, Words, vectorised};

/// A row of addresses. Only their differences matter here.
#[derive(Clone, Copy)]
pub enum Addresses<'a> {
    Narrow(&'a Words),
    Wide(&'a Row),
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
    /// Each lane's offset, if they are scattered. An idle lane has that of the first.
    pub scattered: &'a Words,
}

impl Addresses<'_> {
    #[inline(always)]
    pub fn of(self, lane: usize) -> u64 {
        match self {
            Self::Narrow(words) => words[lane].into(),
            Self::Wide(row) => row[lane],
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
    ) -> Option<[u32; 2]> {
        let back = addresses.of(lanes.first()).wrapping_sub(first.into());
        match addresses {
            // One that wraps round is far out of bounds.
            Addresses::Narrow(words) => {
                *offsets = rows::of(|lane| words[lane].wrapping_sub(back as u32))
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
        if lanes != Lanes::ALL {
            rows::blend(offsets, &[first; 32], Lanes::ALL - lanes);
        }
        let (mut lowest, mut highest, mut odd_bits) = (u32::MAX, 0, 0);
        for offset in up_to::<32>().map(|lane| offsets[lane]) {
            (lowest, highest, odd_bits) =
                (lowest.min(offset), highest.max(offset), odd_bits | (offset ^ first));
        }
        (odd_bits & (size - 1) == 0).then_some([lowest, highest])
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
        // The last lane shows which pattern is worth a test.
        let span = addresses.of(lanes.last()).wrapping_sub(addresses.of(lanes.first()));
        let (guess, step, ramp) = if span == 0 {
            (Pattern::Same, 0, 0)
        } else {
            (Pattern::Packed, size, 1 + size.trailing_zeros())
        };
        let (pattern, [lowest, highest], scattered) = if span
            == u64::from((lanes.len() as u32 - 1) * step)
            && addresses.follow(ramp as usize, lanes)
        {
            (guess, [first, first.checked_add(span as u32)?], &[0; 32])
        } else {
            let offsets = room.insert([0; 32]);
            (Pattern::Scattered, scatter(addresses, lanes, first, size, offsets)?, &*offsets)
        };
        let end = highest.checked_add(size).filter(|&end| end as usize <= length)?;
        Some(Self { lanes, size, ends: [lowest, end], pattern, scattered })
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
    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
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
        (lanes - followers).iter().map(move |lane| match is_whole {
            true => self.hull(),
            false => {
                let count = 1 + (followers.0 >> lane >> 1).trailing_ones();
                offsets[lane] as usize..(offsets[lane] + count * size) as usize
            }
        })
    }
}
