//! Barriers in shared memory, which count bytes as well as arrivals.
//!
//! A phase completes when both counts reach zero. Threads wait for a phase by its parity.

use rustc_hash::FxHashMap;
use warplab_ptx::Type;

use super::port::Port;
use crate::checks::{Clock, Steps};
use crate::error::{Step, Stop};
use crate::kernel::instruction::{Engine, MbarrierOp, Scope};
use crate::lanes::Lanes;
use crate::memory::{Class, Place, RegionId, Request, address};
use crate::report::{Action, FaultKind};
use crate::rows::Row;
use crate::threads::{Operands, ZEROS};

/// The most arrivals that a phase can count.
const MAX_COUNT: i64 = (1 << 20) - 1;

#[derive(Default)]
struct Mbarrier {
    /// The arrivals that each phase needs, and that this one still does.
    expected: i64,
    pending: i64,
    /// Negative while bytes have landed that nobody has announced yet.
    bytes: i64,
    phase: u64,
    /// Whether a phase has completed, and no wait has succeeded since.
    is_unawaited: bool,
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
        let is_remote = address >> address::WINDOW_BITS == address::SHARED_WINDOW
            && address::rank_in(address).is_some_and(|rank| rank != at.ids.rank);
        if is_remote && !matches!(op, MbarrierOp::Arrive { .. }) {
            let what = "does more than arrive at an mbarrier in another block's shared memory";
            let cure = "give each block an mbarrier of its own to initialise and to wait on";
            return Err(port.reporter.fatal(FaultKind::Barrier, group, what, cure));
        }
        if let MbarrierOp::Init = op {
            mbarriers.initialise(port, group, address, (first[group.first()] as u32).into())?;
            continue;
        }
        let key = mbarriers.find(port, group, address)?;
        let phase = mbarriers.all[&key].phase;
        match op {
            MbarrierOp::Arrive { drop, relaxed } => {
                let scope = if is_remote { Scope::Cluster } else { Scope::Block };
                let (clock, arrivals) =
                    (port.order.arrival(group, scope, relaxed), total(&first, group));
                let bytes = group.iter().map(|lane| i64::from(second[lane] as i32)).sum();
                mbarriers.check_arrivals(port, key, group, arrivals)?;
                mbarriers.all.entry(key).or_default().expected -= if drop { arrivals } else { 0 };
                mbarriers.advance(key, arrivals, bytes, &clock);
                group.iter().for_each(|lane| results[lane] = phase);
            }
            MbarrierOp::ArriveAfterCopies { counts } => {
                let now = port.order.timeline.tick();
                let copies = at.grid.shape.engine_of(at.ids.agent(0), Engine::Copy);
                let landed = Steps::of_lanes(copies, |lane| if group.has(lane) { now } else { 0 });
                let arrivals = if counts { group.len() as i64 } else { 0 };
                mbarriers.check_arrivals(port, key, group, arrivals)?;
                mbarriers.advance(key, arrivals, 0, &Clock::of(landed));
            }
            MbarrierOp::Wait { relaxed, .. } => {
                let passed = group.matching(|lane| (first[lane] ^ phase) & 1 != 0);
                let mbarrier = mbarriers.all.entry(key).or_default();
                mbarrier.is_unawaited &= !passed.any();
                if relaxed {
                    let mut seen = Clock::default();
                    seen.seen[Scope::Block as usize] =
                        mbarrier.released.clone().exported(at.ids.cluster);
                    port.order.acquire(passed, &seen);
                } else {
                    port.order.acquire(passed, &mbarrier.released);
                }
                passed.iter().for_each(|lane| results[lane] = 1);
            }
            MbarrierOp::Init | MbarrierOp::Invalidate => _ = mbarriers.all.remove(&key),
        }
    }
    let phase = match op {
        MbarrierOp::Wait { .. } if results != ZEROS => Phase::Over,
        // It will try again, so its result has to wait too.
        MbarrierOp::Wait { blocks: true, .. } => return Ok(Phase::Pending),
        MbarrierOp::Wait { .. } => Phase::Pending,
        _ => Phase::NotAwaited,
    };
    operands.outputs().for_each(|output| operands.write(output, lanes, &results));
    Ok(phase)
}

impl Mbarriers {
    fn initialise(&mut self, port: &mut Port, lanes: Lanes, address: u64, count: i64) -> Step {
        let (key, at) = (touch(port, lanes, address, Some(count))?, port.order.at);
        if !(1..=MAX_COUNT).contains(&count) {
            let what = format!("gives an mbarrier a count of {count}, outside 1 to {MAX_COUNT}");
            let cure = "give it the number of arrivals that each phase needs";
            return Err(port.reporter.fatal(FaultKind::Barrier, lanes, &what, cure));
        }
        let made = self.made.entry(at.ids.rank).or_default();
        let agent = at.grid.shape.tile_loads_of(at.ids.rank, *made);
        *made += 1;
        self.all.insert(
            key,
            Mbarrier { expected: count, pending: count, agent, ..Mbarrier::default() },
        );
        Ok(())
    }

    pub fn find(&self, port: &mut Port, lanes: Lanes, address: u64) -> Step<Key> {
        let key = touch(port, lanes, address, None)?;
        if self.all.contains_key(&key) {
            return Ok(key);
        }
        let what = "uses an mbarrier that has not been initialised";
        let cure = "initialise it in one thread, then synchronise all who use it";
        Err(port.reporter.fatal(FaultKind::Uninitialised, lanes, what, cure))
    }

    /// A waiter knows a phase only by its parity, so one that nobody has seen complete is lost.
    fn check_arrivals(&self, port: &mut Port, key: Key, lanes: Lanes, arrivals: i64) -> Step {
        let Mbarrier { pending, is_unawaited, .. } = self.all[&key];
        let what = if arrivals > pending {
            format!("brings {arrivals} arrivals to an mbarrier that expects {pending} more")
        } else if arrivals > 0 && is_unawaited {
            "arrives at an mbarrier whose last phase nobody has waited for".to_owned()
        } else {
            return Ok(());
        };
        let cure = "make its count the number of arrivals in each phase, and wait for each phase before the next begins";
        Err(port.reporter.fatal(FaultKind::Barrier, lanes, &what, cure))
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
        if mbarrier.pending == 0 && mbarrier.bytes == 0 {
            mbarrier.released = mbarrier.gathered.clone();
            (mbarrier.pending, mbarrier.is_unawaited) = (mbarrier.expected, true);
            mbarrier.phase += 1;
            self.completions += 1;
        }
    }
}

/// Its 8 bytes go through the usual checks, so a use that is not ordered after `init` is a race.
/// That stores its count there, so several threads may give it the same.
fn touch(port: &mut Port, lanes: Lanes, address: u64, count: Option<i64>) -> Step<Key> {
    let (action, class) = match count {
        Some(_) => (Action::Write, Class::Write),
        None => (Action::Read, Class::AtomicRead),
    };
    let (addresses, lane) = ([address; 32], lanes.first());
    let request =
        Request { class, ..Request::plain(action, &addresses, Lanes::only(lane), Type::B64, 1) };
    match (
        port.transfer(
            &request,
            &mut [[count.unwrap_or(0).cast_unsigned(); 32]],
            &mut Default::default(),
        )
        .any(),
        port.resolve(address),
    ) {
        (true, Place::Region(region @ RegionId::Shared(_), start)) => {
            Ok((region, address.wrapping_sub(start) as i64))
        }
        (true, _) | (_, Place::Local) => {
            let (what, cure) = ("has an mbarrier outside shared memory", "declare it as shared");
            Err(port.reporter.fatal(FaultKind::WrongSpace, lanes, what, cure))
        }
        _ => Err(Stop::Fault),
    }
}
