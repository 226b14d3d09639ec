//! What an access to each kind of memory adds to its instruction's price.

use warplab_sim::Action;
use warplab_sim::profiling::instruction::{AsyncOp, Engine, MbarrierOp, Op};
use warplab_sim::profiling::traffic;
use warplab_sim::profiling::{Access, Event, Lanes, Offsets, Request};

use super::{Cluster, Profiler};
use crate::atomics;
use crate::caches::{self, Found, Intake, Touch, User};
use crate::clocks::Moment;
use crate::h100::{self, Cost, DRAM_BYTES_A_CYCLE};
use crate::units::Unit;

/// The number that the warps' stacks go by among the arrays, counting down.
const STACKS: usize = (1 << 24) - 1;

impl Profiler {
    pub(super) fn in_constant(&mut self, event: &Event, access: &Access) {
        let (ids, lanes) = (event.at.ids, event.lanes - access.refused);
        // At a fixed address, it is an operand of the instruction that uses it.
        if self.prices[event.at.path.pc as usize].is_uniform {
            let (warp, tally) = self.seen.parts(ids);
            tally.load[Unit::Issue] -= warp.weight / 4.0;
        } else {
            let addresses = traffic::distinct(lanes, |lane| access.offsets[lane]).len() as f64;
            self.seen.occupy(ids, Unit::Constant, addresses * h100::CONSTANT_ADDRESS);
            self.seen.complete(event, h100::L1_LATENCY);
        }
    }

    pub(super) fn in_shared(&mut self, event: &Event, access: &Access) {
        let (seen, ids) = (&mut self.seen, event.at.ids);
        let key = (access.id, access.offsets[event.lanes.first()]);
        match event.instruction.op {
            Op::Async(AsyncOp::BulkLoad { .. }) if access.issuer.is_none() => {
                (seen.step.mbarrier, seen.step.copies) = (Some(key), seen.step.copies + 1)
            }
            Op::Mbarrier(op) => {
                let Cluster { warps, mbarriers, .. } = &mut seen.clusters[ids.resident];
                let (clock, last) = (&mut warps[ids.warp].clock, mbarriers.entry(key).or_default());
                match op {
                    MbarrierOp::Wait { .. } => {
                        let last = *last;
                        seen.wait(ids, last);
                        seen.parts(ids).0.clock.raise_floor();
                    }
                    MbarrierOp::ArriveAfterCopies { .. } => {
                        *last = last.or_later(*clock.engine(Engine::Copy))
                    }
                    _ => *last = last.or_later(Moment { at: clock.now, cause: None }),
                }
            }
            _ if access.action == Action::Atomic => {
                let lanes = atomics::actors(
                    event,
                    access,
                    self.prices[event.at.path.pc as usize].is_uniform,
                );
                let [mut passes, cycles] = atomics::passes_in_shared(event, access, lanes);
                let loops = !atomics::is_native_in_shared(access);
                // A loop also has to go round again when another warp gets in first.
                if loops && lanes.iter().all(|lane| access.offsets[lane] == key.1) {
                    let block = &mut seen.clusters[ids.resident].blocks[ids.rank];
                    let rivals = block.rivals.entry(key).or_default();
                    *rivals |= 1 << (ids.warp % 32);
                    passes *= f64::from(rivals.count_ones());
                }
                let Cost { slots, latency, .. } = h100::SHARED_ATOMIC[usize::from(loops)];
                let (warp, tally) = seen.parts(ids);
                tally.count_passes(passes, 1.0, warp.weight);
                tally.load[Unit::Issue] += passes * slots / 4.0 * warp.weight;
                tally.load[Unit::SharedAtomics] += passes * cycles * warp.weight;
                let at = warp.clock.now + passes * latency;
                seen.wait(ids, Moment { at, cause: None });
                seen.complete(event, h100::SHARED_LATENCY + passes * latency);
            }
            // The data of a copy comes in on the path that its read has paid for.
            Op::Async(AsyncOp::Copy { .. }) => {}
            _ => {
                let Some(cost) = traffic::cost(event, access) else { return };
                let (warp, tally) = seen.parts(ids);
                tally.count_passes(cost.paid.into(), cost.fewest.into(), warp.weight);
                tally.shared = Some(access.action);
                seen.occupy(ids, Unit::Shared, cost.paid.into());
                seen.complete(event, h100::SHARED_LATENCY + 2.0 * f64::from(cost.paid - 1));
            }
        }
    }

    pub(super) fn in_local(&mut self, event: &Event, request: &Request) {
        // The lanes' stacks are interleaved, a word at a time.
        let place = |lane: usize, word| {
            ((request.addresses[lane] as u32 / 4) as i64 + word) * 128 + 4 * lane as i64
        };
        self.seen.parts(event.at.ids).1.is_local = true;
        for word in 0..request.bytes().div_ceil(4) {
            let offsets = std::array::from_fn(|lane| place(lane, word as i64));
            caches::touches(
                STACKS - event.at.ids.warp,
                request.lanes,
                &offsets,
                4,
                &mut self.touches,
            );
            self.seen.occupy(
                event.at.ids,
                Unit::L1,
                l1_cycles(request.lanes, &offsets, 4, self.touches.len()),
            );
            self.in_stack(event, request.action);
        }
    }

    /// A stack is written before it is read, so DRAM has a part only if the stacks overflow L2.
    fn in_stack(&mut self, event: &Event, action: Action) {
        let (seen, ids, mut latency) = (&mut self.seen, event.at.ids, h100::L1_LATENCY);
        let Cluster { blocks, warps, .. } = &mut seen.clusters[ids.resident];
        let (warp, tally) = (&mut warps[ids.warp], &mut seen.tallies[seen.step.tally as usize]);
        for &touch in &self.touches {
            warp.burst += 1;
            let by = (ids.warp, warp.burst, &mut warp.intake[0]);
            let found = blocks[ids.rank].l1.load(touch, by, &self.launch);
            if action != Action::Read {
                let through = warp.weight * h100::LOCAL_WRITE_THROUGH;
                tally.cross_to_l2(touch.sectors, action, false, through);
                continue;
            }
            // What is read for the first time was written in a pass that the sample skipped.
            let is_new = found.missing == touch.sectors;
            let distance = if is_new { self.launch.stack_bytes } else { found.distance };
            let lost = caches::eviction(distance / self.launch.l1_room);
            latency = latency.max(h100::L1_LATENCY + lost * (h100::L2_LATENCY - h100::L1_LATENCY));
            tally.cross_to_l2(touch.sectors, action, false, warp.weight * lost);
            let missed = (1.0 - h100::L2_BYTES / (distance * seen.l2.in_flight)).max(0.0) * lost;
            // What had to be fetched has pushed out as much that was written.
            tally.load[Unit::Dram] +=
                2.0 * missed * caches::dram_bytes(touch.sectors) / DRAM_BYTES_A_CYCLE * warp.weight;
        }
        self.effort += 16;
        self.seen.complete(event, latency);
    }

    pub(super) fn in_global(&mut self, event: &Event, access: &Access, array: usize) {
        let (seen, ids, action) = (&mut self.seen, event.at.ids, access.action);
        let (lanes, size, is_bulk) =
            (event.lanes - access.refused, access.region.bytes.len(), access.issuer.is_some());
        caches::touches(array, lanes, access.offsets, access.bytes(), &mut self.touches);
        self.effort += 2 * self.touches.len() as u64;
        let Cluster { blocks, warps, fetched, mbarriers } = &mut seen.clusters[ids.resident];
        let (block, warp) = (&mut blocks[ids.rank], &mut warps[ids.warp]);
        let (tally, weight) = (&mut seen.tallies[seen.step.tally as usize], warp.weight);
        tally.global = Some(action);

        let is_strong = matches!(event.instruction.op, Op::Memory(op) if op.strength.is_strong());
        let uses_l1 = action == Action::Read && !is_bulk && !is_strong;
        // Earlier blocks have left some of a small array there.
        let inherited =
            (self.launch.l1_bytes / size as f64).min(1.0) * self.launch.share_after_first();
        let (mut latency, coldness) = (h100::L1_LATENCY, seen.l2.coldness(array));
        let is_walking = !is_bulk && warp.walks.step(seen.step.tally, array, &self.touches);
        let is_store = action == Action::Write && !is_bulk;
        let walked = match is_walking && is_store {
            true => warp.walks.bytes(&seen.l2) * self.launch.warps_at_once(),
            false => 0.0,
        };
        warp.burst += u32::from(action != Action::Read);
        for &touch in &self.touches {
            let (mut sectors, mut chance) = (touch.sectors, 1.0);
            if uses_l1 {
                let by = (ids.warp, warp.burst, &mut warp.intake[0]);
                let Found { missing, lost, .. } = block.l1.load(touch, by, &self.launch);
                (sectors, chance) =
                    if missing == 0 || lost >= 0.5 { (sectors, lost) } else { (missing, 1.0) };
                chance *= 1.0 - inherited;
                if missing == 0 && lost == 0.0 {
                    continue;
                }
            }
            if is_store
                && self.touches.len() > 1
                && touch.is_partial()
                && seen.l2.has_been_read(touch)
            {
                chance *= h100::L2_REWRITE;
            }
            // A multicast is read once for all its blocks.
            if seen.step.copies <= 1 {
                tally.cross_to_l2(sectors, action, is_bulk, weight * chance);
            }
            let so_far = Intake::new(*fetched, ids.warp, warp.intake[1], &self.launch);
            let user = User { cluster: ids.cluster, fetched: so_far, walked, weight };
            // An atomic needs what was there, as a write to part of a sector does.
            let bytes = if action == Action::Atomic { 0 } else { touch.bytes };
            let traffic = seen.l2.access(
                &user,
                Touch { sectors, bytes, ..touch },
                action != Action::Read,
                size,
            );
            tally.traffic_in(array).add(traffic, weight);
            let intake = traffic.fresh * coldness + traffic.evicted;
            (*fetched, warp.intake[1]) = (*fetched + intake, warp.intake[1] + intake);
            let missed = if traffic.evicted > 0.0 {
                1.0
            } else if traffic.fresh > 0.0 {
                coldness
            } else {
                0.0
            };
            let far = h100::L2_LATENCY + missed * (h100::DRAM_LATENCY - h100::L2_LATENCY);
            latency = latency.max(h100::L1_LATENCY + chance.min(1.0) * (far - h100::L1_LATENCY));
        }

        if is_bulk {
            let sectors = if seen.step.copies <= 1 { lanes.len() as f64 / 2.0 } else { 0.0 };
            block.engine = block.engine.max(warp.clock.now) + sectors * h100::PORT.each_sector;
            let done = Moment {
                at: block.engine + latency + h100::BULK_LATENCY,
                cause: Some(seen.step.tally),
            };
            let last = match seen.step.mbarrier {
                Some(key) => mbarriers.entry(key).or_default(),
                None => warp.clock.engine(Engine::Store),
            };
            *last = last.or_later(done);
            return;
        }
        if let (Some(stride), Lanes::ALL) = (seen.l2.stride(array, action != Action::Read), lanes) {
            let warps =
                event.at.grid.shape.blocks_per_cluster * event.at.grid.shape.warps_per_block;
            let thread = 32 * (ids.cluster * warps as u64 + ids.warp as u64);
            stride.note(seen.step.tally, thread, access.offsets, size as u64);
        }
        if action == Action::Atomic {
            let actors =
                atomics::actors(event, access, self.prices[event.at.path.pc as usize].is_uniform);
            let cycles =
                seen.hot_spots.add((array, access), actors, weight, seen.patches, seen.step.tally);
            tally.load[Unit::Atomics] += cycles * weight;
        } else {
            let count =
                |bits: fn(&Touch) -> u32| f64::from(self.touches.iter().map(bits).sum::<u32>());
            let bytes = count(|touch| touch.bytes.count_ones());
            tally.count_passes(
                count(|touch| touch.sectors.count_ones()),
                (bytes / 32.0).ceil(),
                weight,
            );
        }
        let cycles = l1_cycles(lanes, access.offsets, access.bytes(), self.touches.len());
        seen.occupy(ids, Unit::L1, cycles);
        seen.complete(event, latency + cycles);
    }
}

/// L1 looks up each line, and has banks as shared memory does.
fn l1_cycles(lanes: Lanes, offsets: &Offsets, size: usize, lines: usize) -> f64 {
    let passes = if lines == 1 && size <= 4 {
        1
    } else {
        traffic::wavefronts(lanes, offsets, size, false).paid
    };
    f64::from(passes).max(1.0 + (lines - 1) as f64 * h100::L1_LINE)
}
