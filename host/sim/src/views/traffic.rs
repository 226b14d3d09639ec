//! What a warp's access costs the memory system.

use super::viewer::{Access, Event};
use crate::kernel::instruction::Op;
use crate::lanes::Lanes;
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

/// None for atomics, the copy engine, the tensor cores and mbarriers, which go other ways.
pub fn cost(event: &Event, access: &Access) -> Option<Cost> {
    let is_mbarrier = matches!(event.instruction.op, Op::Mbarrier(_));
    if access.action == Action::Atomic || access.issuer.is_some() || is_mbarrier {
        return None;
    }
    let (region, lanes) = (access.region, event.lanes - access.refused);
    let size = access.bytes();
    if region.memory != Memory::Shared {
        let sectors = distinct(lanes, |lane| access.offsets[lane] / SECTOR_BYTES).len();
        let bytes = distinct(lanes, |lane| access.offsets[lane]).len() * size;
        let fewest = bytes.div_ceil(SECTOR_BYTES as usize) as u32;
        return Some(Cost { paid: sectors as u32, fewest, conflicts: Lanes::NONE });
    }

    // A wavefront carries 128 bytes, so wide accesses go a half or a quarter of a warp at a time.
    // Twice as many lanes fit in a load if they come in pairs that want the same address.
    let paired = |partner: usize| {
        lanes.iter().all(|lane| {
            !lanes.has(lane ^ partner) || access.offsets[lane] == access.offsets[lane ^ partner]
        })
    };
    let is_load = access.action == Action::Read && matches!(event.instruction.op, Op::Memory(_));
    let together = 128 / size * if is_load && (paired(1) || paired(2)) { 2 } else { 1 };
    let mut cost = Cost::default();
    for group in lanes.grouped_by(|lane| lane / together) {
        let mut wanted_of_bank = [0; BANKS as usize];
        // Aligned accesses of one size share all their banks or none, so the first word decides.
        for word in distinct(group, |lane| access.offsets[lane] / 4) {
            wanted_of_bank[(word % BANKS) as usize] += 1;
        }
        cost.paid += wanted_of_bank.into_iter().max().unwrap_or(0);
        cost.fewest += 1;
        cost.conflicts |=
            group.matching(|lane| wanted_of_bank[access.offsets[lane] as usize / 4 % 32] > 1);
    }
    Some(cost)
}

fn distinct(lanes: Lanes, value: impl Fn(usize) -> i64) -> Vec<i64> {
    let mut values = Vec::with_capacity(32);
    values.extend(lanes.iter().map(value));
    values.sort_unstable();
    values.dedup();
    values
}
