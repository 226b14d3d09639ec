//! For each cell of a shared array, the one warp that has had it since the last barrier, and the one
//! lane that has since that warp last synchronised.
//!
//! That shows a sort or a sum in place to be free of races, for a word of 32 bits a cell.

use crate::checks::clock::Time;
use crate::lanes::{Lanes, up_to};
use crate::memory::{Class, Pattern, Spread};
use crate::rows::{Words, vectorised};

// The fields of a word. The first two make up the owner's number in its block.
const LANE: u32 = 0x1f;
const WARP: u32 = 0x1f << 5;
const MANY_LANES: u32 = 1 << 10;
const MANY_WARPS: u32 = 1 << 11;
const LANE_HAS_WRITTEN: u32 = 1 << 12;
const WARP_HAS_WRITTEN: u32 = 1 << 13;
/// The rest is a stamp, which grows with each barrier of the block or of the warp.
const STAMP: u32 = 1 << 14;

#[derive(Default)]
pub struct Owners {
    cells: Vec<u32>,
    /// Log 2 of a cell's bytes.
    shift: u32,
    /// A word below this is from before the last reset, and stands for nobody.
    first_stamp: u32,
    last_stamp: u32,
}

/// A warp that makes an access.
#[derive(Clone, Copy)]
pub struct Claimant {
    /// Lane 0's.
    pub agent: u32,
    /// How long after the block's last barrier it has synchronised, or zero.
    pub synced_after: Time,
}

impl Owners {
    pub fn reset(&mut self, bytes: usize, shift: u32) {
        if self.last_stamp > u32::MAX / 2 || self.shift != shift || self.cells.is_empty() {
            *self = Self { cells: vec![0; bytes >> shift], shift, first_stamp: 0, last_stamp: 0 };
        }
        self.last_stamp += STAMP;
        self.first_stamp = self.last_stamp;
    }

    /// Says whether it is ordered after all that have written these cells, and if it writes, after
    /// all that have read them. After a no, only a reset makes it of use again.
    #[inline(always)]
    pub fn claim(&mut self, spread: &Spread, class: Class, by: Claimant, shift: u32) -> bool {
        let stamp = u64::from(self.first_stamp) + by.synced_after * u64::from(STAMP);
        let (Ok(stamp), true) = (u32::try_from(stamp), shift == self.shift) else { return false };
        self.last_stamp = self.last_stamp.max(stamp);
        let cells = &mut self.cells[spread.hull().start >> shift..spread.hull().end >> shift];
        // The commonest case is spared the call below.
        if let (Some(row), 0) = (as_row(spread, cells), by.synced_after) {
            match class {
                Class::Read => return claim_row::<false, false>(row, stamp | by.agent, stamp),
                Class::Write => return claim_row::<true, false>(row, stamp | by.agent, stamp),
                _ => {}
            }
        }
        let spread = &{ *spread };
        match (class, by.synced_after) {
            (Class::Read, 0) => claim::<false, false>(self, spread, stamp | by.agent),
            (Class::Write, 0) => claim::<true, false>(self, spread, stamp | by.agent),
            (Class::Read, _) => claim::<false, true>(self, spread, stamp | by.agent),
            (Class::Write, _) => claim::<true, true>(self, spread, stamp | by.agent),
            _ => false,
        }
    }
}

/// The cells that an access spans, if each lane of a whole warp has one of them.
#[inline(always)]
fn as_row<'a>(spread: &Spread, hull: &'a mut [u32]) -> Option<&'a mut Words> {
    hull.as_mut_array().filter(|_| spread.pattern == Pattern::Packed && spread.lanes == Lanes::ALL)
}

/// Returns zero unless there is a conflict.
#[inline(always)]
fn claim_cell<const WRITES: bool, const HAS_SYNCED: bool>(
    cell: &mut u32,
    own: u32,
    first_stamp: u32,
) -> u32 {
    let mut held = if *cell < first_stamp { own } else { *cell };
    if HAS_SYNCED && ((held ^ own) & (WARP | MANY_WARPS) == 0) & (held < own & !(STAMP - 1)) {
        held = own | held & WARP_HAS_WRITTEN;
    }
    if WRITES {
        *cell = own | LANE_HAS_WRITTEN | WARP_HAS_WRITTEN;
        return (held ^ own) & (LANE | WARP | MANY_LANES | MANY_WARPS);
    }
    let flag = |field: u32, flag: u32| if (held ^ own) & field != 0 { flag } else { 0 };
    let strangers = flag(LANE, MANY_LANES) | flag(WARP, MANY_WARPS);
    *cell = held | strangers;
    const { assert!(MANY_LANES << 2 == LANE_HAS_WRITTEN && MANY_WARPS << 2 == WARP_HAS_WRITTEN) };
    held & strangers << 2
}

/// For a whole warp, with a cell for each lane. `first` is the word of lane 0.
#[inline(always)]
fn claim_row<const WRITES: bool, const HAS_SYNCED: bool>(
    row: &mut Words,
    first: u32,
    first_stamp: u32,
) -> bool {
    let mut conflicts = 0;
    for lane in up_to::<32>() {
        conflicts |=
            claim_cell::<WRITES, HAS_SYNCED>(&mut row[lane], first + lane as u32, first_stamp);
    }
    conflicts == 0
}

vectorised!(
    /// `first` is the word of lane 0.
    fn claim<const WRITES: bool, const HAS_SYNCED: bool>(
        owners: &mut Owners,
        spread: &Spread,
        first: u32,
    ) -> bool {
        let Owners { ref mut cells, shift, first_stamp, .. } = *owners;
        let (parts, mut conflicts) = (spread.size.ilog2() - shift, 0);
        let hull = &mut cells[spread.hull().start >> shift..spread.hull().end >> shift];
        if let Some(row) = as_row(spread, hull) {
            return claim_row::<WRITES, HAS_SYNCED>(row, first, first_stamp);
        }
        let mut claim = |cell: &mut u32, lane: u32| {
            conflicts |= claim_cell::<WRITES, HAS_SYNCED>(cell, first + lane, first_stamp)
        };
        match spread.pattern {
            Pattern::Same => {
                for lane in spread.lanes.ends().iter() {
                    hull.iter_mut().for_each(|cell| claim(cell, lane as u32));
                }
            }
            Pattern::Packed => {
                for (cell, index) in hull.iter_mut().zip(0u32..) {
                    claim(cell, spread.lanes.first() as u32 + (index >> parts));
                }
            }
            Pattern::Scattered => {
                for part in 0..1 << parts {
                    for lane in spread.lanes.iter() {
                        let cell = (spread.scattered[lane] >> shift) as usize + part;
                        claim(&mut cells[cell], lane as u32);
                    }
                }
            }
        }
        conflicts == 0
    }
);
