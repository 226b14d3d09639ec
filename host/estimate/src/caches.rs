//! How far each access to global or local memory has to go: to L1, to L2 or to DRAM.
//!
//! A line is still in a cache if less than the cache holds has come in since it was last used. Here
//! blocks run one at a time, so what one brings in counts once for each that would run beside it.

use rustc_hash::FxHashMap;
use warplab_sim::profiling::{Lanes, Offsets};

use crate::h100;
use crate::launch::Launched;
use crate::strides::Stride;

pub const LINE_BYTES: f64 = 128.0;
/// Clusters this far apart in the grid run at about the same time.
const NEAR: u64 = 256;

/// What an access touches of one line.
#[derive(Clone, Copy)]
pub struct Touch {
    /// The array's number, and then the line's in it.
    pub line: u64,
    /// A bit for each.
    pub bytes: u128,
    pub sectors: u8,
}

impl Touch {
    /// Whether it leaves out much of its sectors.
    pub fn is_partial(self) -> bool {
        self.bytes.count_ones() <= 16 * self.sectors.count_ones()
    }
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
    /// When each was last used, in which of that warp's bursts, and its sectors.
    lines: FxHashMap<u64, (Intake, u32, u8)>,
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
    /// `own` is what this warp has brought in. ptxas starts the loads of a burst together, so
    /// nothing comes between them.
    pub fn load(
        &mut self,
        touch: Touch,
        (warp, burst, own): (usize, u32, &mut f64),
        launch: &Launched,
    ) -> Found {
        let now = |all, own| Intake::new(all, warp, own, launch);
        let (used, last_burst, held) =
            self.lines.entry(touch.line).or_insert((now(f64::MIN, 0.0), 0, 0));
        let is_together = (used.warp, std::mem::replace(last_burst, burst)) == (warp, burst);
        let distance =
            if is_together && *held != 0 { 0.0 } else { now(self.filled, *own).since(*used) };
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
    /// The bytes of the sectors that were new to their cluster.
    wanted: f64,
    /// What was new to its cluster, and to all that were near it in the grid.
    unshared: f64,
    /// The first and the last line that the sample has used, and that the running cluster has.
    extent: Option<[u64; 2]>,
    reach: Option<[u64; 2]>,
    /// Of the clusters that are done: their count, and the bytes between the ends of their reach.
    reaches: [f64; 2],
    /// The sum of the reciprocals of those bytes, which one that wraps round the array does not upset.
    narrowness: f64,
    stride: Stride,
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
    /// The same for what it shares with none that is near it.
    unshared: f64,
    /// For each array, the share of what is fresh to the sample that does come from DRAM.
    coldness: FxHashMap<usize, f64>,
    /// How far apart the clusters were that have shared a line.
    pub sharing: rustc_hash::FxHashSet<u64>,
}

/// Who makes an access.
pub struct User {
    pub cluster: u64,
    pub fetched: Intake,
    /// What L2 has to hold for all the threads that walk along rows of their own, if it is one.
    pub walked: f64,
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

    /// The share of the lines that a cluster uses of an array which no other cluster does.
    pub fn privacy(&self, array: usize) -> f64 {
        let Some((_, flows)) = self.flows.get(&array) else { return 1.0 };
        let sum = |part: fn(&Flow) -> f64| flows.iter().map(part).sum::<f64>().max(1.0);
        self.coldness(array) * sum(|it| it.traffic.fresh) / sum(|it| it.traffic.new_to_cluster)
    }

    pub fn has_been_read(&self, touch: Touch) -> bool {
        self.lines.get(&touch.line).is_some_and(|line| line.sectors[0] & touch.sectors != 0)
    }

    /// `size` is the array's.
    pub fn access(&mut self, user: &User, touch: Touch, is_write: bool, size: usize) -> Traffic {
        let (&User { cluster, fetched, walked, weight }, way) = (user, usize::from(is_write));
        let unused = Line { cluster, used: fetched, sectors: [0; 2], own: [0; 2], written: 0 };
        let line = self.lines.entry(touch.line).or_insert(unused);
        let mut distance = fetched.since(line.used) * self.in_flight;
        let apart = cluster.abs_diff(line.cluster);
        if apart > 0 {
            distance = (apart as f64 - self.in_flight).max(0.0) * self.intake;
            line.own = [0; 2];
            if weight > 0.0 {
                self.sharing.insert(apart);
            }
        }
        let extra = |held: u8| dram_bytes(held | touch.sectors) - dram_bytes(held);
        let held = line.sectors[way] | line.sectors[1];
        let (fresh, lost) = (extra(held), eviction(distance.max(walked) / h100::L2_BYTES));
        let refetches = if walked > 0.0 && touch.is_partial() { h100::PARTIAL_WRITE } else { 1.0 };
        let traffic = Traffic {
            fresh,
            evicted: lost * (extra(0) - fresh) * refetches,
            new_to_cluster: extra(line.own[way] | line.own[1]),
        };

        let (_, flows) = self
            .flows
            .entry((touch.line >> 40) as usize)
            .or_insert((size as f64, Default::default()));
        let flow = &mut flows[way];
        flow.traffic.add(traffic, weight);
        flow.unshared += weight * if apart > NEAR { traffic.new_to_cluster } else { fresh };
        let new_sectors = touch.sectors & !line.own[way] & !line.own[1];
        flow.wanted += weight * f64::from(32 * new_sectors.count_ones());
        if is_write {
            flow.covered[0] += weight * f64::from((touch.bytes & !line.written).count_ones());
            flow.covered[1] +=
                weight * f64::from(32 * (touch.sectors & !held & !line.sectors[0]).count_ones());
            line.written |= touch.bytes;
        }
        for ends in [Some(&mut flow.extent), (weight > 0.0).then_some(&mut flow.reach)]
            .into_iter()
            .flatten()
        {
            let [first, last] = ends.unwrap_or([touch.line; 2]);
            *ends = Some([first.min(touch.line), last.max(touch.line)]);
        }
        (line.cluster, line.used) = (cluster, fetched);
        line.sectors[way] |= touch.sectors;
        line.own[way] |= touch.sectors;
        traffic
    }

    /// Of an array that has been used.
    pub fn stride(&mut self, array: usize, is_write: bool) -> Option<&mut Stride> {
        Some(&mut self.flows.get_mut(&array)?.1[usize::from(is_write)].stride)
    }

    /// Learns from the clusters so far what the next one's misses will cost.
    pub fn cluster_finished(&mut self, coverage: Coverage, clusters: f64) {
        let (mut all, flows) = (0.0, self.flows.values());
        let unshared = flows.map(|(_, [reads, writes])| reads.unshared.max(writes.unshared));
        self.unshared = unshared.sum::<f64>() * coverage.scale / clusters;
        for (&array, (size, flows)) in &mut self.flows {
            for flow in flows.iter_mut() {
                if let Some(reach) = flow.reach.take() {
                    flow.reaches = [flow.reaches[0] + 1.0, flow.reaches[1] + bytes_between(reach)];
                    flow.narrowness += bytes_between(reach).recip();
                }
                all += flow.in_dram(*size, coverage, self.unshared);
            }
            let reads = flows[0].in_dram(*size, coverage, self.unshared);
            let seen = flows[0].traffic.fresh * coverage.scale;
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
        (flow.in_dram(*size, coverage, self.unshared), flow.traffic)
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
    /// `each_brings` is what a cluster brings in of all arrays, and shares with none that is near it.
    fn in_dram(
        &self,
        size: f64,
        Coverage { scale, patches, unseen_sharers, is_whole }: Coverage,
        each_brings: f64,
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
        let extent = (self.extent.map_or(0.0, bytes_between) * margin).min(size);
        let once = extent.min(new_to_cluster * scale);
        let missed = (1.0 - h100::L2_BYTES * self.reaches[0] / self.reaches[1].max(1.0)).max(0.0);
        // Clusters that take only a little of each line come back for more once they have swept over
        // all the array. By then it may be gone.
        let sweep = extent * self.narrowness / self.reaches[0].max(1.0);
        let is_sparse = self.wanted < 0.6 * new_to_cluster;
        let between = sweep * self.stride.sweeps_between_uses(size as u64);
        let swept = if is_sparse { eviction(between * each_brings / h100::L2_BYTES) } else { 0.0 };
        let again = (fresh * missed + evicted).max(self.unshared * swept);
        once.max(again * scale / unseen_sharers) * with_fills
    }
}
