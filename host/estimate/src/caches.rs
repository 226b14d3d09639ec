//! How far each access to global or local memory has to go: to L1, to L2 or to DRAM.
//!
//! A line is still in a cache if less than the cache holds has come in since it was last used. Here
//! blocks run one at a time, so what one brings in counts once for each that would run beside it.

use rustc_hash::FxHashMap;
use warplab_sim::profiling::{Lanes, Offsets};

use crate::h100;
use crate::launch::Launched;

pub const LINE_BYTES: f64 = 128.0;

/// What an access touches of one line.
#[derive(Clone, Copy)]
pub struct Touch {
    /// The array's number, and then the line's in it.
    pub line: u64,
    /// A bit for each.
    pub bytes: u128,
    pub sectors: u8,
}

pub fn touches(array: usize, lanes: Lanes, offsets: &Offsets, size: usize, all: &mut Vec<Touch>) {
    all.clear();
    for offset in lanes.iter().map(|lane| offsets[lane] as u64) {
        let (line, at) = ((array as u64) << 40 | offset >> 7, offset % 128);
        let (bytes, sectors) = (((1 << size) - 1) << at, 1 << (at / 32));
        match all.iter_mut().rfind(|touch| touch.line == line) {
            Some(touch) => {
                (touch.bytes, touch.sectors) = (touch.bytes | bytes, touch.sectors | sectors)
            }
            None => all.push(Touch { line, bytes, sectors }),
        }
    }
}

/// The chance that a line is gone, once this many times the cache's size has come in after it.
pub fn eviction(distance: f64) -> f64 {
    (2.0 * distance - 1.5).clamp(0.0, 1.0)
}

/// How many bytes have come into a cache, for a block or a cluster and for one warp of it.
#[derive(Clone, Copy)]
pub struct Intake {
    all: f64,
    warp: usize,
    /// That warp's, times the warps that keep pace with it on a GPU. Here each runs for long alone.
    paced: f64,
}

impl Intake {
    /// `own` is that warp's part of `all`.
    pub fn new(all: f64, warp: usize, own: f64, launch: &Launched) -> Self {
        Self { all, warp, paced: own * launch.warps_in_step() }
    }

    fn since(self, then: Self) -> f64 {
        (self.all - then.all).max(if self.warp == then.warp {
            self.paced - then.paced
        } else {
            0.0
        })
    }
}

/// One block's part of an SM's L1.
#[derive(Default)]
pub struct L1 {
    /// When each was last used, and its sectors.
    lines: FxHashMap<u64, (Intake, u8)>,
    /// The bytes that have come in.
    pub filled: f64,
}

/// What a load finds there.
pub struct Found {
    /// The sectors that were missing, and the chance that those that were there have gone.
    pub missing: u8,
    pub lost: f64,
    /// The bytes that have come in since the line was last used.
    pub distance: f64,
}

impl L1 {
    /// `own` is what this warp has brought in.
    pub fn load(
        &mut self,
        touch: Touch,
        (warp, own): (usize, &mut f64),
        launch: &Launched,
    ) -> Found {
        let now = |all, own| Intake::new(all, warp, own, launch);
        let (used, held) = self.lines.entry(touch.line).or_insert((now(f64::MIN, 0.0), 0));
        let distance = now(self.filled, *own).since(*used);
        let (missing, lost) = (touch.sectors & !*held, eviction(distance / launch.l1_room));
        self.filled += lost * LINE_BYTES;
        *own += lost * LINE_BYTES;
        *held = touch.sectors | if lost < 1.0 { *held } else { 0 };
        *used = now(self.filled, *own);
        Found { missing, lost, distance }
    }
}

/// In bytes of DRAM's time.
#[derive(Clone, Copy, Default)]
pub struct Traffic {
    /// What no cluster of the sample had used before.
    pub fresh: f64,
    /// What had been in L2, and has gone.
    pub evicted: f64,
    /// What this cluster had not used before.
    pub new_to_cluster: f64,
}

/// One array's reads, or its writes.
#[derive(Clone, Copy, Default)]
struct Flow {
    traffic: Traffic,
    /// The bytes that were written, and those of their sectors. DRAM has to supply the difference.
    covered: [f64; 2],
    /// The first and the last line that the sample has used, and that the running cluster has.
    extent: Option<[u64; 2]>,
    reach: Option<[u64; 2]>,
    /// Of the clusters that are done: their count, and the bytes between the ends of their reach.
    reaches: [f64; 2],
}

#[derive(Clone, Copy)]
struct Line {
    /// Who used it last, and when.
    cluster: u64,
    used: Intake,
    /// The sectors that have been read, and written: by anyone, and by that cluster.
    sectors: [u8; 2],
    own: [u8; 2],
    written: u128,
}

/// How much of a launch has been seen.
#[derive(Clone, Copy)]
pub struct Coverage {
    /// The clusters in all, over those that were counted.
    pub scale: f64,
    /// From how many places in the grid, unless from all.
    pub patches: Option<u32>,
    /// Among how many clusters each line is shared, beyond what the sample shows.
    pub unseen_sharers: f64,
    /// Whether every access was made.
    pub is_whole: bool,
}

#[derive(Default)]
pub struct L2 {
    lines: FxHashMap<u64, Line>,
    /// By array, with its size.
    flows: FxHashMap<usize, (f64, [Flow; 2])>,
    /// How many clusters run at once.
    pub in_flight: f64,
    /// What a cluster brings in, on average.
    intake: f64,
    /// For each array, the share of what is fresh to the sample that does come from DRAM.
    coldness: FxHashMap<usize, f64>,
    /// How far apart the clusters were that have shared a line.
    pub sharing: rustc_hash::FxHashSet<u64>,
}

/// Who makes an access.
pub struct User {
    pub cluster: u64,
    pub fetched: Intake,
    /// For how many accesses it stands. Zero if it only warms the cache.
    pub weight: f64,
}

impl L2 {
    pub fn forget_lines(&mut self) {
        self.lines.clear();
    }

    pub fn coldness(&self, array: usize) -> f64 {
        self.coldness.get(&array).copied().unwrap_or(1.0)
    }

    /// `size` is the array's.
    pub fn access(&mut self, user: &User, touch: Touch, is_write: bool, size: usize) -> Traffic {
        let (&User { cluster, fetched, weight }, way) = (user, usize::from(is_write));
        let unused = Line { cluster, used: fetched, sectors: [0; 2], own: [0; 2], written: 0 };
        let line = self.lines.entry(touch.line).or_insert(unused);
        let mut distance = fetched.since(line.used) * self.in_flight;
        if line.cluster != cluster {
            let apart = cluster.abs_diff(line.cluster);
            distance = (apart as f64 - self.in_flight).max(0.0) * self.intake;
            line.own = [0; 2];
            if weight > 0.0 {
                self.sharing.insert(apart);
            }
        }
        let extra = |held: u8| dram_bytes(held | touch.sectors) - dram_bytes(held);
        let held = line.sectors[way] | line.sectors[1];
        let (fresh, lost) = (extra(held), eviction(distance / h100::L2_BYTES));
        let traffic = Traffic {
            fresh,
            evicted: lost * (extra(0) - fresh),
            new_to_cluster: extra(line.own[way] | line.own[1]),
        };

        let (_, flows) = self
            .flows
            .entry((touch.line >> 40) as usize)
            .or_insert((size as f64, Default::default()));
        let flow = &mut flows[way];
        flow.traffic.add(traffic, weight);
        if is_write {
            flow.covered[0] += weight * f64::from((touch.bytes & !line.written).count_ones());
            flow.covered[1] +=
                weight * f64::from(32 * (touch.sectors & !held & !line.sectors[0]).count_ones());
            line.written |= touch.bytes;
        }
        for ends in [&mut flow.extent, &mut flow.reach] {
            let [first, last] = ends.unwrap_or([touch.line; 2]);
            *ends = Some([first.min(touch.line), last.max(touch.line)]);
        }
        (line.cluster, line.used) = (cluster, fetched);
        line.sectors[way] |= touch.sectors;
        line.own[way] |= touch.sectors;
        traffic
    }

    /// Learns from the clusters so far what the next one's misses will cost.
    pub fn cluster_finished(&mut self, coverage: Coverage, clusters: f64) {
        let mut all = 0.0;
        for (&array, (size, flows)) in &mut self.flows {
            for flow in flows.iter_mut() {
                if let Some(reach) = flow.reach.take() {
                    flow.reaches = [flow.reaches[0] + 1.0, flow.reaches[1] + bytes_between(reach)];
                }
                all += flow.in_dram(*size, coverage);
            }
            let (reads, seen) =
                (flows[0].in_dram(*size, coverage), flows[0].traffic.fresh * coverage.scale);
            if coverage.patches.is_some() && seen > 0.0 {
                self.coldness.insert(array, (reads / seen).min(1.0));
            }
        }
        self.intake = all / clusters;
    }

    /// The whole launch's reads or writes of an array in DRAM, and the sample's.
    pub fn total(&self, array: usize, is_write: bool, coverage: Coverage) -> (f64, Traffic) {
        let Some((size, flows)) = self.flows.get(&array) else { return Default::default() };
        let flow = &flows[usize::from(is_write)];
        (flow.in_dram(*size, coverage), flow.traffic)
    }
}

/// For these sectors of a line. DRAM is quickest with whole lines, so a sector costs less beside others.
pub fn dram_bytes(sectors: u8) -> f64 {
    h100::DRAM_BYTES_FOR_HALVES[usize::from(sectors & 3 != 0) + usize::from(sectors > 3)]
}

fn bytes_between([first, last]: [u64; 2]) -> f64 {
    (last - first + 1) as f64 * LINE_BYTES
}

impl Traffic {
    pub fn add(&mut self, other: Self, weight: f64) {
        self.fresh += weight * other.fresh;
        self.evicted += weight * other.evicted;
        self.new_to_cluster += weight * other.new_to_cluster;
    }
}

impl Flow {
    fn in_dram(
        &self,
        size: f64,
        Coverage { scale, patches, unseen_sharers, is_whole }: Coverage,
    ) -> f64 {
        let (Traffic { fresh, evicted, new_to_cluster }, [bytes, sectors]) =
            (self.traffic, self.covered);
        let with_fills = if bytes < 0.6 * sectors { h100::PARTIAL_WRITE } else { 1.0 };
        if is_whole {
            return (fresh + evicted) * with_fills;
        }
        // What is fresh to the sample may have been used by a cluster outside it. But each line that
        // is used at all is moved once, and a cluster that roams over more than L2 holds often misses.
        // Patches span nearly all that the grid uses, and its first clusters only their own share.
        let margin = patches.map_or(scale, |patches| 1.0 + 4.0 / f64::from(patches));
        let once =
            (self.extent.map_or(0.0, bytes_between) * margin).min(size).min(new_to_cluster * scale);
        let missed = (1.0 - h100::L2_BYTES * self.reaches[0] / self.reaches[1].max(1.0)).max(0.0);
        once.max((fresh * missed + evicted) * scale / unseen_sharers) * with_fills
    }
}
