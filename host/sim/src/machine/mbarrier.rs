//! Barriers in shared memory, which count bytes as well as arrivals.
//!
//! A phase completes when both counts reach zero. Threads wait for a phase by its parity.

use super::Step;
use super::access::{Place, Request};
use super::clock::{Clock, Steps};
use super::core::{Core, Next, ZEROS};
use super::warp::Wait;
use crate::alu::Row;
use crate::lanes::Lanes;
use crate::observers::Class;
use crate::ptx::Type;
use crate::ptx::instruction::{Engine, Instruction, MbarrierOp};
use crate::{Action, FaultKind};

#[derive(Default)]
pub struct Mbarrier {
    /// The arrivals that each phase needs, and that this one still does.
    expected: i64,
    pending: i64,
    /// Negative while bytes have landed that nobody has announced yet.
    bytes: i64,
    phase: u64,
    gathered: Clock,
    released: Clock,
    /// The agent for the tile loads that complete on it.
    pub agent: u32,
}

/// The region and the offset at which an mbarrier lies.
pub type Key = (usize, i64);

impl Core<'_, '_> {
    pub(super) fn mbarrier(
        &mut self,
        instruction: &Instruction,
        lanes: Lanes,
        op: MbarrierOp,
    ) -> Step<Next> {
        let [addresses, first, second] = [0, 1, 2].map(|index| *self.input(instruction, index));
        let total = |row: &Row, group: Lanes| {
            group.iter().map(|lane| i64::from(row[lane] as u32)).sum::<i64>()
        };
        let mut results = ZEROS;
        for group in lanes.grouped_by(|lane| addresses[lane]) {
            let address = addresses[group.first()];
            if let MbarrierOp::Init = op {
                self.initialise_mbarrier(
                    instruction,
                    group,
                    address,
                    (first[group.first()] as u32).into(),
                )?;
                continue;
            }
            let key = self.find_mbarrier(instruction, group, address)?;
            let phase = self.cluster.mbarriers[&key].phase;
            match op {
                MbarrierOp::Arrive { drop } => {
                    let clock = self.release(group);
                    let arrivals = total(&first, group);
                    self.cluster.mbarriers.entry(key).or_default().expected -=
                        if drop { arrivals } else { 0 };
                    self.advance_mbarrier(key, arrivals, total(&second, group), &clock);
                    group.iter().for_each(|lane| results[lane] = phase);
                }
                MbarrierOp::ArriveAfterCopies { counts } => {
                    let (now, mut clock) = (self.tick(), Clock::default());
                    let copies = self.run.shape.engine_of(self.warp.first_agent(), Engine::Copy);
                    clock.near =
                        Steps::of_lanes(copies, |lane| if group.has(lane) { now } else { 0 });
                    self.advance_mbarrier(
                        key,
                        if counts { group.len() as i64 } else { 0 },
                        0,
                        &clock,
                    );
                }
                MbarrierOp::Wait { .. } => {
                    let passed = group.matching(|lane| (first[lane] ^ phase) & 1 != 0);
                    self.acquire(passed, &self.cluster.mbarriers[&key].released.clone());
                    passed.iter().for_each(|lane| results[lane] = 1);
                }
                MbarrierOp::Init | MbarrierOp::Invalidate => {
                    _ = self.cluster.mbarriers.remove(&key)
                }
            }
        }
        let all_failed = results == ZEROS;
        if all_failed && op == (MbarrierOp::Wait { blocks: true }) {
            return Ok(self.wait(lanes, Wait::Event(self.cluster.events)));
        }
        instruction.outputs.iter().for_each(|&output| self.write(output, lanes, &results));
        Ok(if all_failed && matches!(op, MbarrierOp::Wait { .. }) {
            self.poll(0, false)
        } else {
            Next::Following
        })
    }

    /// Its 8 bytes go through the usual checks, so a use that is not ordered after `init` is a race.
    fn touch_mbarrier(
        &mut self,
        instruction: &Instruction,
        lanes: Lanes,
        address: u64,
        class: Class,
    ) -> Step<Key> {
        let action = if class == Class::Write { Action::Write } else { Action::Read };
        let addresses = [address; 32];
        let request = Request {
            class,
            ..Request::plain(
                instruction,
                action,
                &addresses,
                Lanes::only(lanes.first()),
                Type::B64,
                1,
            )
        };
        match (self.transfer(&request, &mut [ZEROS]).any(), self.resolve(address).0) {
            (true, Place::Region(region, start)) => {
                Ok((region, address.wrapping_sub(start) as i64))
            }
            (false, Place::Local) => {
                Err(self.report_trap(lanes.first(), "has an mbarrier outside shared memory"))
            }
            _ => Err(super::Stop::Fault),
        }
    }

    fn initialise_mbarrier(
        &mut self,
        instruction: &Instruction,
        lanes: Lanes,
        address: u64,
        count: i64,
    ) -> Step {
        let key = self.touch_mbarrier(instruction, lanes, address, Class::Write)?;
        let block = &mut self.cluster.blocks[self.warp.rank];
        let agent = self.run.shape.tile_loads_of(self.warp.rank, block.mbarriers);
        block.mbarriers += 1;
        self.cluster.mbarriers.insert(
            key,
            Mbarrier { expected: count, pending: count, agent, ..Mbarrier::default() },
        );
        Ok(())
    }

    pub(super) fn find_mbarrier(
        &mut self,
        instruction: &Instruction,
        lanes: Lanes,
        address: u64,
    ) -> Step<Key> {
        let key = self.touch_mbarrier(instruction, lanes, address, Class::AtomicRead)?;
        if self.cluster.mbarriers.contains_key(&key) {
            return Ok(key);
        }
        let cure = "initialise it in one thread, then synchronise all who use it";
        let what = "uses an mbarrier that has not been initialised".to_owned();
        self.report(FaultKind::Uninitialised, lanes, lanes.first(), |_| {
            (what, String::new(), None, cure)
        });
        Err(super::Stop::Fault)
    }

    pub fn advance_mbarrier(&mut self, key: Key, arrivals: i64, bytes_to_come: i64, clock: &Clock) {
        let mbarrier = self.cluster.mbarriers.entry(key).or_default();
        mbarrier.gathered.join(clock);
        mbarrier.pending -= arrivals;
        mbarrier.bytes += bytes_to_come;
        // A warp's arrivals come here together, and may be enough for several phases.
        if mbarrier.pending <= 0 && mbarrier.bytes == 0 {
            let phases = 1 - mbarrier.pending / mbarrier.expected.max(1);
            mbarrier.released = mbarrier.gathered.clone();
            mbarrier.pending += phases * mbarrier.expected.max(1);
            mbarrier.phase += phases as u64;
            self.cluster.events += 1;
        }
    }
}
