//! What a warp's access costs the memory system.

use super::viewer::{Access, Event};
use crate::kernel::instruction::{AsyncOp, Instruction, Op};
use crate::lanes::{Lanes, up_to};
use crate::memory::{Offsets, Spread};
use crate::report::{Action, Memory};
use crate::rows::{self, Words, vectorised};

const SECTOR_BYTES: i64 = 32;
const BANKS: i64 = 32;

#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// Sectors of global memory or wavefronts of shared memory, and the fewest that could do.
    pub paid: u32,
    pub fewest: u32,
    /// The lanes that want different words of one bank at the same time.
    pub conflicts: Lanes,
}

/// A warp's access to one array, by its threads or their copies.
pub struct Accessed<'a> {
    pub memory: Memory,
    pub action: Action,
    pub lanes: Lanes,
    pub offsets: &'a Offsets,
    pub size: usize,
}

/// None for atomics, TMA, the tensor cores and mbarriers, which go other ways.
pub fn cost(event: &Event, access @ &Access { action, offsets, .. }: &Access) -> Option<Cost> {
    let (memory, lanes, size) =
        (access.region.memory, event.lanes - access.refused, access.bytes());
    access
        .issuer
        .is_none()
        .then(|| cost_of(event.instruction, &Accessed { memory, action, lanes, offsets, size }))?
}

pub(super) fn is_whole_copy(instruction: &Instruction, size: usize) -> bool {
    matches!(instruction.op, Op::Async(AsyncOp::Copy { bytes }) if size == bytes)
}

/// [`cost_of`] for a load or store of shared memory whose words all lie in one row of the banks.
#[inline(always)]
pub(super) fn plain_cost(
    instruction: &Instruction,
    memory: Memory,
    spread: &Spread,
) -> Option<Cost> {
    let words = (spread.hull().end - 1) / 4 - spread.hull().start / 4 + 1;
    let is_plain = memory == Memory::Shared && matches!(instruction.op, Op::Memory(_));
    (is_plain && spread.size <= 4 && words <= BANKS as usize).then_some(Cost {
        paid: 1,
        fewest: 1,
        conflicts: Lanes::NONE,
    })
}

pub(super) fn cost_of(instruction: &Instruction, access: &Accessed) -> Option<Cost> {
    let Accessed { memory, action, mut lanes, offsets, size } = *access;
    if action == Action::Atomic
        || matches!(instruction.op, Op::Mbarrier(_) | Op::Async(AsyncOp::BulkLoad { .. }))
    {
        return None;
    }
    // A copy that reads only part of its bytes is simulated piece by piece, but a GPU fetches the
    // sector once, and for the lane below too.
    if let Op::Async(AsyncOp::Copy { bytes }) = instruction.op
        && size < bytes
    {
        let sector = |lane: usize| offsets[lane] / SECTOR_BYTES;
        lanes = lanes.matching(|lane| {
            offsets[lane] % bytes as i64 == 0 && (lane == 0 || sector(lane - 1) != sector(lane))
        });
    }
    if memory != Memory::Shared {
        let sectors = distinct(lanes, |lane| offsets[lane] / SECTOR_BYTES).len();
        let bytes = distinct(lanes, |lane| offsets[lane]).len() * size;
        let fewest = bytes.div_ceil(SECTOR_BYTES as usize) as u32;
        return Some(Cost { paid: sectors as u32, fewest, conflicts: Lanes::NONE });
    }
    let is_load = action == Action::Read && matches!(instruction.op, Op::Memory(_));
    Some(wavefronts(lanes, offsets, size, is_load))
}

/// The passes through 32 banks that an access of `size` bytes for each lane takes.
pub fn wavefronts(lanes: Lanes, offsets: &Offsets, size: usize, is_load: bool) -> Cost {
    // A wavefront carries 128 bytes, so wide accesses go a half or a quarter of a warp at a time.
    // Twice as many lanes fit in a load if they come in pairs that want the same address.
    let paired = |partner: usize| {
        lanes
            .iter()
            .all(|lane| !lanes.has(lane ^ partner) || offsets[lane] == offsets[lane ^ partner])
    };
    let together = 128 / size * if size > 4 && is_load && (paired(1) || paired(2)) { 2 } else { 1 };
    let bank = |lane: usize| (offsets[lane] / 4).rem_euclid(BANKS) as usize;
    let mut cost = Cost::default();
    for first in (0..32).step_by(together) {
        let group = lanes & Lanes(Lanes::below(together).0 << first);
        let mut wanted_of_bank = [0; BANKS as usize];
        // Aligned accesses of one size share all their banks or none, so the first word decides.
        distinct(group, |lane| offsets[lane] / 4)
            .iter()
            .for_each(|lane| wanted_of_bank[bank(lane)] += 1);
        let passes = wanted_of_bank.into_iter().max().unwrap_or(0);
        cost.paid += passes;
        cost.fewest += u32::from(group.any());
        if passes > 1 {
            cost.conflicts |= group.matching(|lane| wanted_of_bank[bank(lane)] > 1);
        }
    }
    cost
}

/// The first lane to have each value, by its lower 32 bits.
#[inline(always)]
pub fn distinct(lanes: Lanes, value: impl Fn(usize) -> i64) -> Lanes {
    firsts(lanes, &rows::of(|lane| value(lane) as u32))
}

vectorised!(
    fn firsts(lanes: Lanes, values: &Words) -> Lanes {
        // Most accesses rise from lane to lane, and need no search.
        let mut before = [0; 32];
        before[1..].copy_from_slice(&values[..31]);
        let later = lanes - Lanes::only(lanes.first());
        if lanes.are_neighbours() && !later.matching(|lane| values[lane] < before[lane]).any() {
            return lanes - later.matching(|lane| values[lane] == before[lane]);
        }
        let mut alike = [0; 32];
        for other in lanes.iter() {
            for lane in up_to::<32>() {
                alike[lane] |= u32::from(values[lane] == values[other]).wrapping_neg() & 1 << other;
            }
        }
        lanes.matching(|lane| alike[lane] & Lanes::below(lane).0 == 0)
    }
);
