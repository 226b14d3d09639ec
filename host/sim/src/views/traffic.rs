//! What a warp's access costs the memory system.

use super::viewer::{Access, Event};
use crate::kernel::instruction::{AsyncOp, Op};
use crate::lanes::Lanes;
use crate::memory::Offsets;
use crate::report::{Action, Memory};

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

/// None for atomics, TMA, the tensor cores and mbarriers, which go other ways.
pub fn cost(event: &Event, access: &Access) -> Option<Cost> {
    let is_mbarrier =
        matches!(event.instruction.op, Op::Mbarrier(_) | Op::Async(AsyncOp::BulkLoad { .. }));
    if access.action == Action::Atomic || access.issuer.is_some() || is_mbarrier {
        return None;
    }
    let (mut lanes, offsets, size) = (event.lanes - access.refused, access.offsets, access.bytes());
    // A copy that reads only part of its bytes is simulated piece by piece, but a GPU fetches the
    // sector once, and for the lane below too.
    if let Op::Async(AsyncOp::Copy { bytes }) = event.instruction.op
        && size < bytes
    {
        let sector = |lane: usize| offsets[lane] / SECTOR_BYTES;
        lanes = lanes.matching(|lane| {
            offsets[lane] % bytes as i64 == 0 && (lane == 0 || sector(lane - 1) != sector(lane))
        });
    }
    if access.region.memory != Memory::Shared {
        let sectors = distinct(lanes, |lane| offsets[lane] / SECTOR_BYTES).len();
        let bytes = distinct(lanes, |lane| offsets[lane]).len() * size;
        let fewest = bytes.div_ceil(SECTOR_BYTES as usize) as u32;
        return Some(Cost { paid: sectors as u32, fewest, conflicts: Lanes::NONE });
    }
    let is_load = access.action == Action::Read && matches!(event.instruction.op, Op::Memory(_));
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

/// The first lane to have each value.
pub fn distinct(lanes: Lanes, value: impl Fn(usize) -> i64) -> Lanes {
    let (mut seen, mut firsts, mut greatest) = ([0; 32], Lanes::NONE, i64::MIN);
    let mut count = 0;
    for (lane, value) in lanes.iter().map(|lane| (lane, value(lane))) {
        // Most accesses rise from lane to lane, and need no search.
        if value > greatest || value < greatest && !seen[..count].contains(&value) {
            (seen[count], greatest) = (value, greatest.max(value));
            count += 1;
            firsts |= Lanes::only(lane);
        }
    }
    firsts
}
