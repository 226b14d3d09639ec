//! What a launch asks of each part of the GPU, counted from its tiling alone.

use crate::layout::WARPGROUP_N;
use crate::matmul::candidates::{Candidate, Family, Gemm};

/// What can hold a kernel up.
#[derive(Clone, Copy, PartialEq)]
pub enum Limit {
    /// Overlaps with nothing.
    Serial,
    /// The instructions of the busiest SM.
    Issue,
    /// That SM's path to the L2 cache.
    LoadStore,
    /// The waits of one block after another.
    Latency,
    L2,
    Dram,
}

pub const LIMITS: usize = Limit::Dram as usize + 1;

#[derive(Clone, Copy)]
pub struct Term {
    pub limit: Limit,
    pub name: &'static str,
    pub count: f64,
}

/// The widest load, and the cache's two units.
const VECTOR_BYTES: usize = 16;
const SECTOR_BYTES: usize = 32;
const LINE_BYTES: usize = 128;

// Where an effect levels off. These are round numbers, since the fitted rate makes up for them.
/// The cold cache is full of other data, and this many bytes must first write that back.
const EVICTING_BYTES: f64 = 3e7;
/// The card lowers its clock under a long load: by half of the most after this many multiply-adds.
const WARMING_MULTIPLY_ADDS: f64 = 1e11;
/// Blocks drift apart with each step, and then miss in the cache what the others have read.
const DRIFTING_STEPS_IN_A_TILE: f64 = 200.0;
const DRIFTING_STEPS_OVER_TILES: usize = 1000;
/// The cache merges reads of one line only among this many blocks with neighbouring numbers.
const MERGING_BLOCKS: f64 = 16.0;
/// The first steps miss in the instruction cache.
const COLD_STEPS: usize = 8;

/// The same names in the same order, whatever the candidate.
pub fn terms(candidate: &Candidate) -> Vec<Term> {
    let launch = Launch::new(candidate);
    let of_limit = |limit, counts: Counts| {
        counts.into_iter().map(move |(name, count)| Term { limit, name, count })
    };
    let all = [
        of_limit(Limit::Serial, launch.start_and_end()),
        of_limit(Limit::Serial, launch.other_kernels()),
        of_limit(Limit::Issue, launch.instructions()),
        of_limit(Limit::LoadStore, launch.transfers()),
        of_limit(Limit::Latency, launch.waits()),
        of_limit(Limit::L2, launch.cache_traffic()),
        of_limit(Limit::Dram, launch.memory_traffic()),
    ];
    all.into_iter().flatten().collect()
}

type Counts = Vec<(&'static str, f64)>;

/// How one input is read.
struct Operand {
    bytes: f64,
    /// What all blocks ask the cache for.
    requested_bytes: f64,
    /// The values that the busiest SM loads, or gets from its cluster.
    sm_values: f64,
    /// How many blocks of a cluster get each load, by multicast.
    multicast: f64,
    /// How many blocks, or clusters, each read all of it.
    readers: f64,
    row_bytes: usize,
    /// The neighbouring bytes that a block reads at a time, unless those are whole rows.
    run_bytes: Option<usize>,
}

impl Operand {
    /// 1 if its rows do not all start on a multiple of `bytes`.
    fn is_off(&self, bytes: usize) -> f64 {
        f64::from(!self.row_bytes.is_multiple_of(bytes))
    }

    /// What a byte drags along, where a run straddles the cache's lines.
    fn straddling(&self) -> f64 {
        match self.run_bytes {
            Some(run) if !run.is_multiple_of(LINE_BYTES) || self.is_off(LINE_BYTES) > 0.0 => {
                SECTOR_BYTES as f64 / run as f64
            }
            _ => 0.0,
        }
    }

    /// DRAM is quickest on long runs.
    fn runs(&self) -> f64 {
        self.run_bytes.map_or(0.0, |run| self.bytes / run as f64)
    }

    fn shared_bytes(&self) -> f64 {
        self.bytes * f64::from(self.readers > 1.0)
    }

    /// 1 if rows start within a sector and each block loads for itself, which TMA is slow at.
    fn splits_sectors(&self) -> f64 {
        self.is_off(SECTOR_BYTES) * f64::from(self.multicast == 1.0)
    }
}

/// The quantities that several terms need.
struct Launch<'a> {
    candidate: &'a Candidate,
    a: Operand,
    b: Operand,
    /// A tile's mean height, its width, and how far along K it goes.
    tile: [f64; 3],
    /// The tiles of C, down and across.
    tiles: [f64; 2],
    /// Those of the busiest SM, the elements that it stores, and the threads that it holds at once.
    sm_tiles: f64,
    sm_stores: f64,
    sm_threads: f64,
    /// Of C itself, which split-K leaves to another kernel.
    written_bytes: f64,
    /// 1 or 0.
    is_clustered: f64,
    is_split_k: f64,
}

impl<'a> Launch<'a> {
    fn new(candidate: &'a Candidate) -> Self {
        let Candidate { gemm, family, variant, steps, .. } = *candidate;
        let (Gemm { m, k, n, element, .. }, tiling) = (gemm, variant.tiling);
        let (sm_tiles, height, loaded_rows) = if candidate.is_persistent() {
            (candidate.waves(), candidate.mean_rows(), candidate.loaded_rows())
        } else {
            let blocks = candidate.tile_count() * candidate.slices();
            (blocks.div_ceil(candidate.sm_count()), tiling.m as f64, tiling.m)
        };
        // Some kernels stop within a step, where K ends.
        let grain = match family {
            Family::Shallow => 1,
            Family::Mma if !variant.aligned => 16,
            _ => tiling.k,
        };
        let depth = k.min(steps * tiling.k).next_multiple_of(grain) as f64;
        // The threads of `thin` share nothing, so each loads and stores for itself.
        let is_thin = family == Family::Thin;
        let [along_n, along_k, along_m] = if is_thin { candidate.block } else { [1; 3] };
        let runs = if is_thin { [along_k, along_n] } else { [tiling.k, tiling.n] };

        let across = candidate.tiles()[1] as f64;
        let down = candidate.tile_count() as f64 / across;
        let [a_bytes, b_bytes, c_bytes] = gemm.bytes_of_each().map(|bytes| bytes as f64);
        let operand = |bytes: f64, tiles: f64, multicast: usize, values: f64, side, run| Operand {
            bytes,
            requested_bytes: bytes * tiles / multicast as f64,
            sm_values: sm_tiles as f64 * depth * values,
            multicast: multicast as f64,
            readers: tiles / multicast as f64,
            row_bytes: candidate.padded_cols(side).unwrap_or(side) * element.bytes(),
            run_bytes: (run < side).then_some(run * element.bytes()),
        };
        let ([cluster_m, cluster_n], width) = (candidate.cluster, tiling.n as f64);
        let mut a = operand(a_bytes, across, cluster_n, height * along_n as f64, k, runs[0]);
        if candidate.is_persistent() && m >= loaded_rows {
            // TMA loads a box of one height, so lower tiles overlap.
            a.requested_bytes *= down * loaded_rows as f64 / m as f64;
        }
        let is_split_k = f64::from(candidate.slices() > 1);
        Self {
            candidate,
            a,
            b: operand(b_bytes, down, cluster_m, width * along_m as f64, n, runs[1]),
            tile: [height, width, depth],
            tiles: [down, across],
            sm_tiles: sm_tiles as f64,
            sm_stores: (sm_tiles * along_k) as f64 * height * width,
            sm_threads: (sm_tiles.min(variant.blocks_per_sm) * tiling.threads) as f64,
            written_bytes: c_bytes * (1.0 - is_split_k),
            is_clustered: f64::from(candidate.cluster != [1, 1]),
            is_split_k,
        }
    }

    fn start_and_end(&self) -> Counts {
        let Self { candidate, a, b, tile: [height, width, _], .. } = self;
        let ([x, y], tiling) = (candidate.grid(), candidate.variant.tiling);
        let room = candidate.sm_count() * candidate.variant.blocks_per_sm;
        let prologue = tiling.stages.min(candidate.steps) * tiling.k;
        vec![
            ("launch", 1.0),
            ("launch of clusters", self.is_clustered),
            ("rasterisation", f64::from(candidate.has_low_raster || candidate.rasters_along_n())),
            ("block of the first wave", (x * y * candidate.slices()).min(room) as f64),
            ("value of the prologue", prologue as f64 * (height + width)),
            ("cold step", candidate.steps.min(COLD_STEPS) as f64),
            ("element of the last epilogue", height * width),
            ("byte of A in split sectors", a.requested_bytes * a.splits_sectors()),
            ("value of B in split sectors", b.sm_values * b.splits_sectors()),
            ("byte read, not hidden", a.bytes + b.bytes),
            ("byte written, not hidden", self.written_bytes),
        ]
    }

    fn other_kernels(&self) -> Counts {
        let Self { candidate, a, b, .. } = self;
        let padded: usize = candidate.copies().map(|[rows, cols]| rows * cols).sum();
        vec![
            ("split-K reduction", self.is_split_k),
            ("byte of partial sums", candidate.partial_bytes() as f64),
            ("padded copy", candidate.copies().count() as f64),
            ("padded value", padded as f64),
            ("byte split into parts", (a.bytes + b.bytes) * f64::from(candidate.parts > 0)),
        ]
    }

    fn instructions(&self) -> Counts {
        let Self { candidate, a, b, sm_tiles, sm_stores, tile, .. } = self;
        let multiply_adds = sm_tiles * tile.iter().product::<f64>();
        let in_all: f64 = candidate.gemm.sides().iter().map(|&side| side as f64).product();
        let when_warm = multiply_adds * in_all / (in_all + WARMING_MULTIPLY_ADDS);
        let unaligned = |input: &Operand| input.sm_values * input.is_off(VECTOR_BYTES);
        vec![
            ("multiply-add", multiply_adds),
            ("multiply-add when warm", when_warm),
            ("the same without multicast", when_warm * (1.0 - self.is_clustered)),
            ("multiply-add of one thread", multiply_adds / self.sm_threads),
            ("value of A", a.sm_values),
            ("value of B", b.sm_values),
            ("unaligned value", unaligned(a) + unaligned(b)),
            ("element of C", *sm_stores),
            ("unaligned element", sm_stores * b.is_off(VECTOR_BYTES)),
            ("row of a tile", sm_tiles * tile[0]),
            ("thread", sm_tiles * candidate.variant.tiling.threads as f64),
        ]
    }

    fn transfers(&self) -> Counts {
        let Self { candidate, a, b, .. } = self;
        let rows_of_b = b.readers * candidate.gemm.k as f64;
        vec![
            ("load of A", a.sm_values / a.multicast),
            ("load of B", b.sm_values / b.multicast),
            ("straddling load of A", a.sm_values * a.straddling()),
            ("straddling load of B", b.sm_values * b.straddling()),
            ("row of B off a line", rows_of_b * b.is_off(LINE_BYTES)),
            ("store", self.sm_stores),
        ]
    }

    fn waits(&self) -> Counts {
        let Self { candidate, a, tile: [.., depth], tiles: [down, across], .. } = self;
        let waves = (self.sm_tiles / candidate.variant.blocks_per_sm as f64).ceil();
        let (steps, stages) = (waves * candidate.steps as f64, candidate.variant.tiling.stages);
        // The more stages are in flight, the less of a load's latency each step sees.
        let refills = f64::from(stages < candidate.waves() * candidate.steps);
        let exposed = steps * refills / (stages - 1).max(1) as f64;
        // TMA is slow to fill in zeros for what lies outside a matrix.
        let own_tiles = candidate.waves() as f64;
        let [below, beside] = if candidate.is_persistent() {
            let n = candidate.gemm.n;
            [candidate.rows_past_the_edge(), (n.next_multiple_of(WARPGROUP_N) - n) as f64]
        } else {
            [0.0; 2]
        };
        vec![
            ("wave", waves),
            ("step", steps),
            ("exposed load", exposed),
            ("zero below A", below * depth * (own_tiles / down).ceil()),
            ("zero beside B", beside * depth * (own_tiles / across).ceil()),
            ("multicast of A", a.readers * depth * (a.multicast - 1.0)),
            ("store of one thread", self.sm_stores / self.sm_threads),
        ]
    }

    /// The cache merges neighbouring blocks' reads of one tile, so the input that they share is the
    /// cheaper. It does not merge those of clusters.
    fn cache_traffic(&self) -> Counts {
        let Self { candidate, a, b, tiles: [down, across], is_clustered, .. } = self;
        let alone = 1.0 - is_clustered;
        let by_rows = alone * f64::from(candidate.rasters_along_n());
        let by_columns = alone - by_rows;
        // The blocks between two that share the other input.
        let apart = match candidate.rasters_along_n() {
            true => *across,
            false if candidate.waves() == 1 && !candidate.has_low_raster => *down,
            false => down.min(candidate.raster_height() as f64),
        };
        let requested = a.requested_bytes + b.requested_bytes;
        let between_clusters =
            a.shared_bytes() * (b.multicast - 1.0) + b.shared_bytes() * (a.multicast - 1.0);
        let steps = candidate.tile_count() * candidate.slices() * candidate.steps;
        vec![
            ("byte of A, by columns", a.requested_bytes * by_columns),
            ("byte of B, by columns", b.requested_bytes * by_columns),
            ("byte of A, by rows", a.requested_bytes * by_rows),
            ("byte of B, by rows", b.requested_bytes * by_rows),
            ("byte of A, in clusters", a.requested_bytes * is_clustered),
            ("byte of B, in clusters", b.requested_bytes * is_clustered),
            ("byte for each block apart", requested * alone * apart.min(MERGING_BLOCKS)),
            ("byte that clusters share", between_clusters),
            ("straddling byte of A", a.requested_bytes * a.straddling()),
            ("straddling byte of B", b.requested_bytes * b.straddling()),
            ("step of split-K", steps as f64 * self.is_split_k),
            ("byte written", self.written_bytes + candidate.partial_bytes() as f64),
        ]
    }

    fn memory_traffic(&self) -> Counts {
        let Self { candidate, a, b, written_bytes, .. } = self;
        let read = a.bytes + b.bytes;
        let reread = (a.requested_bytes + b.requested_bytes - read).max(0.0);
        let over_tiles = ((candidate.waves() - 1) * candidate.steps).min(DRIFTING_STEPS_OVER_TILES);
        // A cluster keeps its blocks in step.
        let in_a_tile = (candidate.steps as f64 / DRIFTING_STEPS_IN_A_TILE).min(1.0)
            * (1.0 - self.is_clustered);
        // C pushes out the inputs, if the cache was told to evict those first.
        let crowds = f64::from(candidate.reads_once() && !candidate.has_few_waves());
        // A wave that leaves much of the GPU idle has too few loads in flight to fill DRAM.
        let blocks = candidate.tile_count() * candidate.slices();
        let room = candidate.sm_count() * candidate.variant.blocks_per_sm;
        let last_wave = (blocks - 1) % room + 1;
        let idle = (room / 2).saturating_sub(last_wave) * usize::from(blocks > room);
        let unused_room = room.saturating_sub(blocks) as f64 / room as f64;
        vec![
            ("byte of A", a.bytes),
            ("byte of B", b.bytes),
            ("run of A", a.runs()),
            ("run of B", b.runs()),
            ("byte scattered by split-K", read * (candidate.slices() as f64).ln()),
            ("byte of C", *written_bytes),
            ("byte of C off a sector", written_bytes * b.is_off(SECTOR_BYTES)),
            ("byte of C that crowds", written_bytes * crowds),
            ("byte that evicts", (read + written_bytes).min(EVICTING_BYTES)),
            ("byte read beyond the cache", (read - EVICTING_BYTES).max(0.0)),
            ("byte short of half a wave", read / blocks as f64 * idle as f64),
            ("byte read with room unused", read * unused_room),
            ("drift over tiles", reread * over_tiles as f64),
            ("drift in a tile", (a.shared_bytes() + b.shared_bytes()) * in_a_tile),
        ]
    }
}
