//! Barriers in shared memory, which count bytes as well as arrivals.
//!
//! A phase completes when both counts reach zero. Threads wait for a phase by its parity.

use rustc_hash::FxHashMap;
use warplab_ptx::Type;

use super::port::Port;
use crate::alu::Row;
use crate::checks::{Clock, Steps, Wording};
use crate::error::{Step, Stop};
use crate::kernel::instruction::{Engine, MbarrierOp};
use crate::lanes::Lanes;
use crate::memory::{Class, Place, RegionId, Request};
use crate::report::{Action, FaultKind};
use crate::threads::{Operands, ZEROS};

#[derive(Default)]
struct Mbarrier {
    /// The arrivals that each phase needs, and that this one still does.
    expected: i64,
    pending: i64,
    /// Negative while bytes have landed that nobody has announced yet.
    bytes: i64,
    phase: u64,
    gathered: Clock,
    released: Clock,
    /// The agent for the tile loads that complete on it.
    agent: u32,
}

/// The region and the offset at which an mbarrier lies.
pub type Key = (RegionId, i64);

/// One cluster's.
#[derive(Default)]
pub struct Mbarriers {
    all: FxHashMap<Key, Mbarrier>,
    /// How many each block has initialised, by its rank.
    made: FxHashMap<usize, usize>,
    /// How often any has completed a phase.
    pub completions: u64,
}

/// The phase that an instruction asked about.
pub enum Phase {
    NotAwaited,
    /// For at least one of the lanes.
    Over,
    Pending,
}

pub fn operate(
    port: &mut Port,
    mbarriers: &mut Mbarriers,
    operands: &mut Operands,
    lanes: Lanes,
    op: MbarrierOp,
) -> Step<Phase> {
    let (at, [addresses, first, second]) =
        (port.order.at, [0, 1, 2].map(|index| operands.input(index)));
    let total =
        |row: &Row, group: Lanes| group.iter().map(|lane| i64::from(row[lane] as u32)).sum::<i64>();
    let mut results = ZEROS;
    for group in lanes.grouped_by(|lane| addresses[lane]) {
        let address = addresses[group.first()];
        if let MbarrierOp::Init = op {
            mbarriers.initialise(port, group, address, (first[group.first()] as u32).into())?;
            continue;
        }
        let key = mbarriers.find(port, group, address)?;
        let phase = mbarriers.all[&key].phase;
        match op {
            MbarrierOp::Arrive { drop } => {
                let (clock, arrivals) = (port.order.release(group), total(first, group));
                mbarriers.all.entry(key).or_default().expected -= if drop { arrivals } else { 0 };
                mbarriers.advance(key, arrivals, total(second, group), &clock);
                group.iter().for_each(|lane| results[lane] = phase);
            }
            MbarrierOp::ArriveAfterCopies { counts } => {
                let now = port.order.timeline.tick();
                let copies = at.grid.shape.engine_of(at.seat.agent(0), Engine::Copy);
                let landed = Steps::of_lanes(copies, |lane| if group.has(lane) { now } else { 0 });
                mbarriers.advance(
                    key,
                    if counts { group.len() as i64 } else { 0 },
                    0,
                    &Clock::of(landed),
                );
            }
            MbarrierOp::Wait { .. } => {
                let passed = group.matching(|lane| (first[lane] ^ phase) & 1 != 0);
                port.order.acquire(passed, &mbarriers.all[&key].released);
                passed.iter().for_each(|lane| results[lane] = 1);
            }
            MbarrierOp::Init | MbarrierOp::Invalidate => _ = mbarriers.all.remove(&key),
        }
    }
    let phase = match op {
        MbarrierOp::Wait { .. } if results != ZEROS => Phase::Over,
        // It will try again, so its result has to wait too.
        MbarrierOp::Wait { blocks: true } => return Ok(Phase::Pending),
        MbarrierOp::Wait { .. } => Phase::Pending,
        _ => Phase::NotAwaited,
    };
    operands.outputs().for_each(|output| operands.write(output, lanes, &results));
    Ok(phase)
}

impl Mbarriers {
    fn initialise(&mut self, port: &mut Port, lanes: Lanes, address: u64, count: i64) -> Step {
        let (key, at) = (touch(port, lanes, address, Class::Write)?, port.order.at);
        let made = self.made.entry(at.seat.rank).or_default();
        let agent = at.grid.shape.tile_loads_of(at.seat.rank, *made);
        *made += 1;
        self.all.insert(
            key,
            Mbarrier { expected: count, pending: count, agent, ..Mbarrier::default() },
        );
        Ok(())
    }

    pub fn find(&self, port: &mut Port, lanes: Lanes, address: u64) -> Step<Key> {
        let key = touch(port, lanes, address, Class::AtomicRead)?;
        if self.all.contains_key(&key) {
            return Ok(key);
        }
        port.reporter.report(FaultKind::Uninitialised, lanes, || {
            Wording::plain(
                "uses an mbarrier that has not been initialised",
                "initialise it in one thread, then synchronise all who use it",
            )
        });
        Err(Stop::Fault)
    }

    /// The agent for the tile loads that complete on one.
    pub fn agent(&self, key: Key) -> u32 {
        self.all[&key].agent
    }

    pub fn advance(&mut self, key: Key, arrivals: i64, bytes_to_come: i64, clock: &Clock) {
        let mbarrier = self.all.entry(key).or_default();
        mbarrier.gathered.join(clock);
        mbarrier.pending -= arrivals;
        mbarrier.bytes += bytes_to_come;
        // A warp's arrivals come here together, and may be enough for several phases.
        if mbarrier.pending <= 0 && mbarrier.bytes == 0 {
            let phases = 1 - mbarrier.pending / mbarrier.expected.max(1);
            mbarrier.released = mbarrier.gathered.clone();
            mbarrier.pending += phases * mbarrier.expected.max(1);
            mbarrier.phase += phases as u64;
            self.completions += 1;
        }
    }
}

/// Its 8 bytes go through the usual checks, so a use that is not ordered after `init` is a race.
fn touch(port: &mut Port, lanes: Lanes, address: u64, class: Class) -> Step<Key> {
    let action = if class == Class::Write { Action::Write } else { Action::Read };
    let (addresses, lane) = ([address; 32], lanes.first());
    let request =
        Request { class, ..Request::plain(action, &addresses, Lanes::only(lane), Type::B64, 1) };
    match (port.transfer(&request, &mut [ZEROS]).any(), port.resolve(address)) {
        (true, Place::Region(region, start)) => Ok((region, address.wrapping_sub(start) as i64)),
        (false, Place::Local) => {
            Err(port.reporter.trap(lane, "has an mbarrier outside shared memory"))
        }
        _ => Err(Stop::Fault),
    }
}
