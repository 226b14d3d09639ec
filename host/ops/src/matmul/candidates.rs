//! The ways in which each tuned kernel can be launched on a GEMM.

use warplab_ptx::launch::MAX_GRID;
use warplab_runtime::raw::{DeviceInfo, Element};

use super::rungs::Rung;
use crate::layout::{
    CHUNK_VALUES, TILE_ALIGNMENT, WARPGROUP_N, WARPGROUP_THREADS, swizzled_stride,
};
use crate::sizes::Tiling;
use crate::tilings::splitting::{MAX_PARTS, part_stride};
use crate::tilings::{self, Variant, fused, mma, persistent, pipelined};

/// The tuned kernels count rows and columns in 31 bits, with room to round up to a tile.
pub const MAX_SIDE: usize = 2_000_000_000;
/// What the driver keeps of an SM's shared memory for each block.
const RESERVED_BYTES: usize = 1024;
/// Of the partial results of all split-K slices together.
const MAX_PARTIAL_BYTES: usize = 48 << 20;
/// A GEMM may take this much memory beyond twice that of A, B and C.
const SPARE_BYTES: usize = 64 << 20;

/// C = A × B on a device, where A is `m` × `k` and B is `k` × `n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gemm {
    pub m: usize,
    pub k: usize,
    pub n: usize,
    pub element: Element,
    pub sm: u32,
    pub sm_count: usize,
    max_shared_bytes: usize,
}

impl Gemm {
    pub fn new(device: &DeviceInfo, element: Element, shape: &[usize]) -> Self {
        Self {
            m: shape[0],
            k: shape[1],
            n: shape[2],
            element,
            sm: device.sm,
            sm_count: device.sm_count as usize,
            max_shared_bytes: device.max_shared_bytes as usize,
        }
    }

    pub fn sides(self) -> [usize; 3] {
        [self.m, self.k, self.n]
    }

    /// Of A, B and C.
    pub fn bytes_of_each(self) -> [usize; 3] {
        let Self { m, k, n, element, .. } = self;
        [m * k, k * n, m * n].map(|len| len * element.bytes())
    }

    pub fn bytes(self) -> usize {
        self.bytes_of_each().iter().sum()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Safe(Rung),
    Pipelined,
    Mma,
    Wgmma,
    Split,
    FusedSplit,
    Thin,
    Shallow,
}

#[derive(Clone, Copy)]
pub struct Candidate {
    pub gemm: Gemm,
    pub family: Family,
    /// With the tiling of a whole block, and as many blocks at once as shared memory also allows.
    pub variant: Variant,
    pub block: [usize; 3],
    /// In blocks, down and across.
    pub cluster: [usize; 2],
    pub shared_bytes: usize,
    /// The steps in each slice of K. Without split-K there is one slice.
    pub steps: usize,
    /// How many 16-bit parts of A and B it has memory for.
    pub parts: usize,
    /// How many more cluster tiles than the fewest it cuts C into, by making them lower.
    pub extra_cluster_tiles: usize,
    /// Whether blocks that all run at once are rasterised all the same, in low bands.
    pub has_low_raster: bool,
}

impl Family {
    pub fn candidates(self, gemm: Gemm) -> Vec<Candidate> {
        if !gemm.sides().iter().all(|side| (1..=MAX_SIDE).contains(side)) {
            return Vec::new();
        }
        let of = |variant, shared_bytes| self.without_split_k(gemm, variant, shared_bytes);
        let whole: Vec<Candidate> = match self {
            Self::Safe(rung) => {
                let (tiling, aligned) = (rung.tiling(), rung == Rung::SafeWgmma);
                let variant = Variant {
                    name: "",
                    tiling,
                    blocks_per_sm: if aligned { 1 } else { 2 },
                    aligned,
                };
                return Vec::from_iter(rung.covers(gemm.m).then(|| of(variant, 0)));
            }
            Self::Shallow => return vec![of(tilings::shallow::VARIANTS[0], 0)],
            Self::Pipelined => (pipelined::VARIANTS.iter())
                .filter(|variant| !variant.aligned || gemm.n.is_multiple_of(4))
                .map(|&variant| of(variant, pipelined::shared_bytes(variant)))
                .collect(),
            Self::Mma => {
                mma::VARIANTS.iter().map(|&each| of(each, mma::shared_bytes(each))).collect()
            }
            Self::FusedSplit => (fused::VARIANTS.iter())
                .map(|&variant| of(variant, TILE_ALIGNMENT + fused::shared_bytes(variant.tiling)))
                .collect(),
            Self::Wgmma => persistent::WGMMA
                .iter()
                .flat_map(|&sizes| self.persistent_shapes(gemm, sizes))
                .collect(),
            Self::Split => self.persistent_shapes(gemm, persistent::SPLIT[0]),
            Self::Thin => tilings::THIN.iter().flat_map(|&each| thin_blocks(of(each, 0))).collect(),
        };
        let sliced =
            whole.into_iter().filter_map(Candidate::fitted).flat_map(Candidate::with_split_k);
        let spread = sliced.flat_map(|each| [Some(each), each.spread()]).flatten();
        let all = spread.flat_map(|each| [Some(each), each.with_low_raster()]).flatten();
        all.map(Candidate::with_stages).map(Candidate::within_memory).collect()
    }

    /// Each width of tile, and each shape of cluster that has a use for all its blocks.
    fn persistent_shapes(self, gemm: Gemm, [bm, most_groups]: [usize; 2]) -> Vec<Candidate> {
        let mut all = Vec::new();
        for groups in 1..=most_groups {
            let (bn, threads) = (groups * WARPGROUP_N, (groups + 1) * WARPGROUP_THREADS);
            let tiling = Tiling { m: bm, n: bn, k: persistent::BK, threads, stages: 0 };
            let alone = self.without_split_k(
                gemm,
                Variant { name: "", tiling, blocks_per_sm: 1, aligned: true },
                0,
            );
            let clusters = [[1, 1], [2, 1], [1, 2], [2, 2]]
                .into_iter()
                .filter(|&[down, across]| gemm.m > bm * (down - 1) && gemm.n > bn * (across - 1));
            let clustered = clusters.map(|cluster| Candidate { cluster, ..alone });
            all.extend(clustered.filter(|candidate| candidate.sm_count() > 0));
        }
        all
    }

    fn without_split_k(self, gemm: Gemm, variant: Variant, shared_bytes: usize) -> Candidate {
        let Tiling { threads, k: bk, .. } = variant.tiling;
        let (block, steps) = ([threads, 1, 1], gemm.k.div_ceil(bk));
        let (cluster, parts) = ([1, 1], if self == Self::Split { MAX_PARTS } else { 0 });
        let (family, extra_cluster_tiles, has_low_raster) = (self, 0, false);
        Candidate {
            gemm,
            family,
            variant,
            block,
            cluster,
            shared_bytes,
            steps,
            parts,
            extra_cluster_tiles,
            has_low_raster,
        }
    }
}

/// The blocks that `thin` can have. `own` has the tiling of one thread.
fn thin_blocks(own: Candidate) -> Vec<Candidate> {
    let (Gemm { m, k, n, .. }, each) = (own.gemm, own.variant.tiling);
    let cover = |side: usize, per_thread: usize| side.div_ceil(per_thread).next_power_of_two();
    let widest = cover(n, each.n);
    let mut blocks = Vec::new();
    for across in [8, 16, 32, 256].map(|across| widest.min(across)) {
        for along in (0..=10).map(|power| 1 << power).filter(|&along| along <= cover(k, 1)) {
            for threads in [256, each.threads] {
                let down = (threads / (across * along)).min(cover(m, each.m)).min(64);
                // A block has whole warps, even if some lanes lie outside C.
                let down = down.max(32 / (across * along));
                if down > 0 && !blocks.contains(&[across, along, down]) {
                    blocks.push([across, along, down]);
                }
            }
        }
    }
    let laid_out = |block @ [across, along, down]: [usize; 3]| {
        let (bk, threads) = (each.k * along, across * along * down);
        let tiling = Tiling { m: each.m * down, n: each.n * across, k: bk, threads, ..each };
        let blocks_per_sm = (own.variant.blocks_per_sm * each.threads / threads).min(32);
        let shared_bytes = each.m * each.n * threads * size_of::<f32>();
        let variant = Variant { tiling, blocks_per_sm, ..own.variant };
        Candidate { variant, block, shared_bytes, steps: k.div_ceil(bk), ..own }
    };
    let fits = |candidate: &Candidate| candidate.tiles()[1] <= MAX_GRID[1] as usize;
    blocks.into_iter().map(laid_out).filter(fits).collect()
}

impl Candidate {
    /// That of its entry, without the type.
    pub fn variant_name(&self) -> String {
        self.entry().1.trim_end_matches(&format!("_{}", self.gemm.element)).to_owned()
    }

    /// Tells it from the other candidates for its GEMM, in files of measurements.
    pub fn label(&self) -> String {
        let (mut label, [down, across]) = (self.variant_name(), self.cluster);
        let choices = [
            (
                self.family == Family::Thin,
                format!("{}x{}x{}", self.block[0], self.block[1], self.block[2]),
            ),
            (self.is_persistent(), format!("n{}", self.variant.tiling.n)),
            (self.cluster != [1, 1], format!("c{down}x{across}")),
            (self.slices() > 1, format!("s{}", self.steps)),
            (self.extra_cluster_tiles > 0, format!("+{}", self.extra_cluster_tiles)),
            (self.has_low_raster, "b".to_owned()),
        ];
        label
            .extend(choices.iter().filter(|(applies, _)| *applies).map(|(_, it)| format!(" {it}")));
        label
    }

    /// None if a block does not fit on this device.
    fn fitted(mut self) -> Option<Self> {
        let room =
            (self.gemm.max_shared_bytes + RESERVED_BYTES) / (self.shared_bytes + RESERVED_BYTES);
        self.variant.blocks_per_sm = self.variant.blocks_per_sm.min(room);
        (room > 0).then_some(self)
    }

    /// Itself, and the same with split-K, in as many slices as fill a part of the device, all of it, or more.
    fn with_split_k(self) -> Vec<Self> {
        let Gemm { m, n, .. } = self.gemm;
        let sm_count = self.sm_count();
        let (tiles, room) = (self.tile_count(), sm_count * self.variant.blocks_per_sm);
        let filling = [sm_count / 4, sm_count / 2, sm_count, 2 * sm_count, room, 2 * room];
        let blocks = self.cluster[0] * self.cluster[1];
        let most = if self.is_persistent() { room / blocks } else { 2 * room };
        let most = most.min(MAX_PARTIAL_BYTES / size_of::<f32>() / (m * n)).max(1);
        let counts = filling.map(|blocks| blocks / tiles).into_iter().chain(1..=4);
        let mut steps: Vec<usize> =
            counts.map(|slices| self.steps.div_ceil(slices.clamp(1, most))).collect();
        steps.sort_unstable();
        steps.dedup();
        steps.into_iter().map(|steps| Self { steps, ..self }).collect()
    }

    /// Gives a persistent block as many stages as it has room and use for.
    fn with_stages(mut self) -> Self {
        if self.is_persistent() {
            let Tiling { m: bm, n: bn, .. } = self.variant.tiling;
            let (groups, is_wgmma) = (bn / WARPGROUP_N, self.family == Family::Wgmma);
            let has_epilogue_buffers = is_wgmma && self.waves() > 1 && self.slices() == 1;
            let others = TILE_ALIGNMENT
                + usize::from(has_epilogue_buffers) * groups * persistent::epilogue_bytes(bm);
            let room = (self.gemm.max_shared_bytes - size_of::<persistent::Barriers>() - others)
                / persistent::stage_bytes(bm, groups);
            // The last tile of `wgmma` leaves through the stages.
            let of_use = if is_wgmma {
                (self.waves() * self.steps).max(bm.div_ceil(persistent::BK))
            } else {
                room
            };
            let stages = room.min(of_use).min(persistent::MAX_STAGES);
            self.variant.tiling.stages = stages;
            self.shared_bytes = others + stages * persistent::stage_bytes(bm, groups);
        }
        self
    }

    /// Most inputs need only two parts, so `split` does without the third sooner than take too much.
    fn within_memory(self) -> Self {
        if self.fits_memory_budget() {
            self
        } else {
            Self { parts: self.parts.min(MAX_PARTS - 1), ..self }
        }
    }

    /// What does the work of `split` where no parts can hold the input. It has the same slices of K.
    pub fn fallback(&self) -> Self {
        let (variant, slice_k) = (fused::FALLBACK, self.steps * self.variant.tiling.k);
        let shared_bytes = TILE_ALIGNMENT + fused::shared_bytes(variant.tiling);
        let whole = Family::FusedSplit.without_split_k(self.gemm, variant, shared_bytes);
        Self { steps: slice_k / variant.tiling.k, ..whole }
    }

    /// Those that it can use. A cluster must lie within one group of them, and the groups of an H100
    /// leave some over when they are divided by four.
    pub fn sm_count(&self) -> usize {
        let (all, blocks) = (self.gemm.sm_count, self.cluster[0] * self.cluster[1]);
        (if blocks > 2 { all * 10 / 11 } else { all }) / blocks * blocks
    }

    /// Whether a block takes tile after tile.
    pub fn is_persistent(&self) -> bool {
        matches!(self.family, Family::Wgmma | Family::Split)
    }

    pub fn slices(&self) -> usize {
        self.gemm.k.div_ceil(self.steps * self.variant.tiling.k)
    }

    /// By how many steps each warpgroup of `wgmma` finishes a tile ahead of the next, if at all.
    /// While the tile before is still leaving, they would only hold each other up.
    pub fn lead(&self) -> usize {
        const STEPS: usize = 2;
        let Tiling { m: bm, k: bk, stages, .. } = self.variant.tiling;
        let of_last_slice = self.gemm.k.div_ceil(bk) - (self.slices() - 1) * self.steps;
        let has_room = stages > STEPS || stages >= self.steps;
        let has_time = of_last_slice >= stages.max(bm / persistent::box_rows(bm) + 2 * STEPS);
        if persistent::is_tall(bm) && has_room && (self.waves() == 1 || has_time) {
            STEPS
        } else {
            0
        }
    }

    /// Too few for blocks to drift apart.
    pub fn has_few_waves(&self) -> bool {
        self.waves() <= 3
    }

    /// Whether `wgmma` has the L2 cache drop its inputs first. That serves best the blocks that read
    /// the same tile at the same time. But clusters need it less, and once they have drifted apart
    /// the slower ones would find the tile gone.
    pub fn reads_once(&self) -> bool {
        self.family == Family::Wgmma && (self.cluster == [1, 1] || self.has_few_waves())
    }

    /// The row length of a copy that the kernel needs of a matrix with `cols` columns, if any.
    pub fn padded_cols(&self, cols: usize) -> Option<usize> {
        let stride = match self.family {
            _ if !self.variant.aligned || cols.is_multiple_of(CHUNK_VALUES) => cols,
            Family::Mma => swizzled_stride(cols as u32) as usize,
            Family::Wgmma | Family::Safe(Rung::SafeWgmma) => part_stride(cols),
            _ => cols,
        };
        (stride > cols).then_some(stride)
    }

    /// Which of A, B and C are copied to be padded, each as its rows and their new length.
    pub fn copies(&self) -> impl Iterator<Item = [usize; 2]> {
        let Gemm { m, k, n, .. } = self.gemm;
        let of_c = (self.family == Family::Wgmma && self.slices() == 1).then_some([m, n]);
        let matrices = [[m, k], [k, n]].into_iter().chain(of_c);
        matrices.filter_map(|[rows, cols]| Some([rows, self.padded_cols(cols)?]))
    }

    /// Of the partial results of split-K, if it has that.
    pub fn partial_bytes(&self) -> usize {
        let each = self.gemm.m * self.gemm.n * size_of::<f32>();
        if self.slices() > 1 { self.slices() * each } else { 0 }
    }

    /// Whether it keeps to the memory that a GEMM may take.
    pub fn fits_memory_budget(&self) -> bool {
        let Gemm { m, k, n, .. } = self.gemm;
        let copies: usize = self.copies().map(|[rows, cols]| rows * cols * 2).sum();
        let part = 2 * (m * part_stride(k) + k * part_stride(n));
        let of_lines = if self.parts > 0 { 16 * (m + n) } else { 0 };
        let extra = self.partial_bytes() + copies + self.parts * part + of_lines;
        extra <= self.gemm.bytes() + SPARE_BYTES
    }
}
