//! The ways in which each tuned kernel can be launched on a product.

use warplab_ptx::launch::MAX_GRID;

use crate::layout::{CHUNK_VALUES, GROUP_COLS, GROUP_THREADS, TILE_ALIGNMENT, swizzled_stride};
use crate::plan::DeviceInfo;
use crate::scalar::Element;
use crate::tilings::splitting::{MAX_PARTS, part_stride};
use crate::tilings::{self, Tiling, Variant, fused, mma, pipelined, ring};

/// The tuned kernels count rows and columns in 31 bits, with room to round up to a tile.
pub const MAX_SIDE: usize = 2_000_000_000;
/// What the driver keeps of a multiprocessor's shared memory for each block.
const RESERVED_BYTES: usize = 1024;
/// The partial products of all slices together.
const MAX_PARTIAL_BYTES: usize = 48 << 20;
/// A product may take this much memory beyond twice that of A, B and C.
const SPARE_BYTES: usize = 64 << 20;

/// A product on a device.
#[derive(Clone, Copy, Debug)]
pub struct Product {
    pub rows: usize,
    pub inner: usize,
    pub cols: usize,
    pub element: Element,
    pub sm: u32,
    pub multiprocessors: usize,
    max_shared_bytes: usize,
}

impl Product {
    pub fn new(device: &DeviceInfo, element: Element, shape: &[usize]) -> Self {
        Self {
            rows: shape[0],
            inner: shape[1],
            cols: shape[2],
            element,
            sm: device.sm,
            multiprocessors: device.multiprocessors as usize,
            max_shared_bytes: device.max_shared_bytes as usize,
        }
    }

    pub fn sides(self) -> [usize; 3] {
        [self.rows, self.inner, self.cols]
    }

    /// Of A, B and C.
    pub fn bytes_of_each(self) -> [usize; 3] {
        let Self { rows, inner, cols, element, .. } = self;
        [rows * inner, inner * cols, rows * cols].map(|len| len * element.bytes())
    }

    pub fn bytes(self) -> usize {
        self.bytes_of_each().iter().sum()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    SharedTiles,
    Registers,
    /// The rungs between `registers` and `pipelined`, each with the name of its entry.
    TwoStages {
        entry: &'static str,
        transposes_a: bool,
    },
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
    pub product: Product,
    pub family: Family,
    /// With the tiling of a whole block, and as many blocks at once as shared memory also allows.
    pub variant: Variant,
    pub block: [usize; 3],
    /// In blocks, down and across.
    pub cluster: [usize; 2],
    pub shared_bytes: usize,
    /// The steps in each slice of the inner size, of which there may be just one.
    pub steps: usize,
    /// How many 16-bit parts of A and B it has memory for.
    pub parts: usize,
    /// The patches that it cuts C into beyond the fewest, by making its tiles lower.
    pub extra_patches: usize,
    /// Whether blocks that all run at once still go through C in bands, and low ones.
    pub is_huddled: bool,
}

impl Family {
    pub fn candidates(self, product: Product) -> Vec<Candidate> {
        if !product.sides().iter().all(|side| (1..=MAX_SIDE).contains(side)) {
            return Vec::new();
        }
        let of = |variant, shared_bytes| self.unsliced(product, variant, shared_bytes);
        let only = |tiling, at_once, shared_bytes| {
            vec![of(Variant { name: "", tiling, at_once, aligned: false }, shared_bytes)]
        };
        let whole: Vec<Candidate> = match self {
            Self::SharedTiles => return only(tilings::SHARED_TILES, 1, 0),
            Self::Registers => return only(tilings::REGISTERS, tilings::REGISTERS_AT_ONCE, 0),
            Self::TwoStages { .. } => {
                let bytes = pipelined::stages_bytes(tilings::TWO_STAGES);
                return only(tilings::TWO_STAGES, tilings::REGISTERS_AT_ONCE, bytes);
            }
            Self::Shallow => return vec![of(tilings::shallow::VARIANTS[0], 0)],
            Self::Pipelined => (pipelined::VARIANTS.iter())
                .filter(|variant| !variant.aligned || product.cols.is_multiple_of(4))
                .map(|&variant| of(variant, pipelined::shared_bytes(variant)))
                .collect(),
            Self::Mma => {
                mma::VARIANTS.iter().map(|&each| of(each, mma::shared_bytes(each))).collect()
            }
            Self::FusedSplit => (fused::VARIANTS.iter())
                .map(|&variant| of(variant, TILE_ALIGNMENT + fused::shared_bytes(variant.tiling)))
                .collect(),
            Self::Wgmma => {
                ring::WGMMA.iter().flat_map(|&sizes| self.rings(product, sizes)).collect()
            }
            Self::Split => self.rings(product, ring::SPLIT[0]),
            Self::Thin => tilings::THIN.iter().flat_map(|&each| thin_blocks(of(each, 0))).collect(),
        };
        let sliced = whole.into_iter().filter_map(Candidate::fitted).flat_map(Candidate::slicings);
        let spread = sliced.flat_map(|each| [Some(each), each.spread()]).flatten();
        let all = spread.flat_map(|each| [Some(each), each.huddled()]).flatten();
        all.map(Candidate::with_ring).map(Candidate::thrifty).collect()
    }

    /// Each width of tile, and each shape of cluster that has a use for all its blocks.
    fn rings(self, product: Product, [rows, most_groups]: [usize; 2]) -> Vec<Candidate> {
        let mut all = Vec::new();
        for groups in 1..=most_groups {
            let (cols, threads) = (groups * GROUP_COLS, (groups + 1) * GROUP_THREADS);
            let tiling = Tiling { rows, cols, depth: ring::DEPTH, threads, stages: 0 };
            let alone =
                self.unsliced(product, Variant { name: "", tiling, at_once: 1, aligned: true }, 0);
            let clusters =
                [[1, 1], [2, 1], [1, 2], [2, 2]].into_iter().filter(|&[down, across]| {
                    product.rows > rows * (down - 1) && product.cols > cols * (across - 1)
                });
            let clustered = clusters.map(|cluster| Candidate { cluster, ..alone });
            all.extend(clustered.filter(|candidate| candidate.multiprocessors() > 0));
        }
        all
    }

    fn unsliced(self, product: Product, variant: Variant, shared_bytes: usize) -> Candidate {
        let Tiling { threads, depth, .. } = variant.tiling;
        let (block, steps) = ([threads, 1, 1], product.inner.div_ceil(depth));
        let (cluster, parts) = ([1, 1], if self == Self::Split { MAX_PARTS } else { 0 });
        let (family, extra_patches, is_huddled) = (self, 0, false);
        Candidate {
            product,
            family,
            variant,
            block,
            cluster,
            shared_bytes,
            steps,
            parts,
            extra_patches,
            is_huddled,
        }
    }
}

/// The blocks that `thin` can have. `own` has the tiling of one thread.
fn thin_blocks(own: Candidate) -> Vec<Candidate> {
    let (Product { rows, inner, cols, .. }, each) = (own.product, own.variant.tiling);
    let cover = |side: usize, per_thread: usize| side.div_ceil(per_thread).next_power_of_two();
    let widest = cover(cols, each.cols);
    let mut blocks = Vec::new();
    for across in [8, 16, 32, 256].map(|across| widest.min(across)) {
        for along in (0..=10).map(|power| 1 << power).filter(|&along| along <= cover(inner, 1)) {
            for threads in [256, each.threads] {
                let down = (threads / (across * along)).min(cover(rows, each.rows)).min(64);
                // A block has whole warps, even if some lanes lie outside C.
                let down = down.max(32 / (across * along));
                if down > 0 && !blocks.contains(&[across, along, down]) {
                    blocks.push([across, along, down]);
                }
            }
        }
    }
    let laid_out = |block @ [across, along, down]: [usize; 3]| {
        let (depth, threads) = (each.depth * along, across * along * down);
        let tiling =
            Tiling { rows: each.rows * down, cols: each.cols * across, depth, threads, ..each };
        let at_once = (own.variant.at_once * each.threads / threads).min(32);
        let shared_bytes = each.rows * each.cols * threads * size_of::<f32>();
        let variant = Variant { tiling, at_once, ..own.variant };
        Candidate { variant, block, shared_bytes, steps: inner.div_ceil(depth), ..own }
    };
    let fits = |candidate: &Candidate| candidate.tiles()[1] <= MAX_GRID[1] as usize;
    blocks.into_iter().map(laid_out).filter(fits).collect()
}

impl Candidate {
    /// That of its entry, without the type.
    pub fn variant_name(&self) -> String {
        self.entry().1.trim_end_matches(&format!("_{}", self.product.element)).to_owned()
    }

    /// Tells it from the other candidates for its product, in files of measurements.
    pub fn label(&self) -> String {
        let (mut label, [down, across]) = (self.variant_name(), self.cluster);
        let choices = [
            (
                self.family == Family::Thin,
                format!("{}x{}x{}", self.block[0], self.block[1], self.block[2]),
            ),
            (self.is_persistent(), format!("n{}", self.variant.tiling.cols)),
            (self.cluster != [1, 1], format!("c{down}x{across}")),
            (self.slices() > 1, format!("s{}", self.steps)),
            (self.extra_patches > 0, format!("+{}", self.extra_patches)),
            (self.is_huddled, "b".to_owned()),
        ];
        label
            .extend(choices.iter().filter(|(applies, _)| *applies).map(|(_, it)| format!(" {it}")));
        label
    }

    /// None if a block does not fit on this device.
    fn fitted(mut self) -> Option<Self> {
        let room =
            (self.product.max_shared_bytes + RESERVED_BYTES) / (self.shared_bytes + RESERVED_BYTES);
        self.variant.at_once = self.variant.at_once.min(room);
        (room > 0).then_some(self)
    }

    /// Itself, and the same in as many slices as fill a part of the device, all of it, or more.
    fn slicings(self) -> Vec<Self> {
        let Product { rows, cols, .. } = self.product;
        let multiprocessors = self.multiprocessors();
        let (tiles, room) = (self.tile_count(), multiprocessors * self.variant.at_once);
        let filling = [
            multiprocessors / 4,
            multiprocessors / 2,
            multiprocessors,
            2 * multiprocessors,
            room,
            2 * room,
        ];
        let blocks = self.cluster[0] * self.cluster[1];
        let most = if self.is_persistent() { room / blocks } else { 2 * room };
        let most = most.min(MAX_PARTIAL_BYTES / size_of::<f32>() / (rows * cols)).max(1);
        let counts = filling.map(|blocks| blocks / tiles).into_iter().chain(1..=4);
        let mut steps: Vec<usize> =
            counts.map(|slices| self.steps.div_ceil(slices.clamp(1, most))).collect();
        steps.sort_unstable();
        steps.dedup();
        steps.into_iter().map(|steps| Self { steps, ..self }).collect()
    }

    /// Gives a persistent block as many stages as it has room and use for.
    fn with_ring(mut self) -> Self {
        if self.is_persistent() {
            let Tiling { rows, cols, .. } = self.variant.tiling;
            let (groups, is_wgmma) = (cols / GROUP_COLS, self.family == Family::Wgmma);
            let has_outboxes = is_wgmma && self.turns() > 1 && self.slices() == 1;
            let others =
                TILE_ALIGNMENT + usize::from(has_outboxes) * groups * ring::outbox_bytes(rows);
            let room = (self.product.max_shared_bytes - size_of::<ring::Barriers>() - others)
                / ring::stage_bytes(rows, groups);
            // The last tile of `wgmma` leaves through the stages.
            let of_use = if is_wgmma {
                (self.turns() * self.steps).max(rows.div_ceil(ring::DEPTH))
            } else {
                room
            };
            let stages = room.min(of_use).min(ring::MAX_STAGES);
            self.variant.tiling.stages = stages;
            self.shared_bytes = others + stages * ring::stage_bytes(rows, groups);
        }
        self
    }

    /// Most inputs need only two parts, so `split` does without the third sooner than take too much.
    fn thrifty(self) -> Self {
        if self.is_modest() { self } else { Self { parts: self.parts.min(MAX_PARTS - 1), ..self } }
    }

    /// Those that it can use. A cluster must lie within one group of them, and the groups of an H100
    /// leave some over when they are divided by four.
    pub fn multiprocessors(&self) -> usize {
        let (all, blocks) = (self.product.multiprocessors, self.cluster[0] * self.cluster[1]);
        (if blocks > 2 { all * 10 / 11 } else { all }) / blocks * blocks
    }

    /// Whether a block takes tile after tile.
    pub fn is_persistent(&self) -> bool {
        matches!(self.family, Family::Wgmma | Family::Split)
    }

    pub fn slices(&self) -> usize {
        self.product.inner.div_ceil(self.steps * self.variant.tiling.depth)
    }

    /// By how many steps each warpgroup of `wgmma` finishes a tile ahead of the next, if at all.
    /// While the tile before is still leaving, they would only hold each other up.
    pub fn lead(&self) -> usize {
        const STEPS: usize = 2;
        let Tiling { rows, depth, stages, .. } = self.variant.tiling;
        let of_last_slice = self.product.inner.div_ceil(depth) - (self.slices() - 1) * self.steps;
        let has_room = stages > STEPS || stages >= self.steps;
        let has_time = of_last_slice >= stages.max(rows / ring::box_rows(rows) + 2 * STEPS);
        if ring::is_tall(rows) && has_room && (self.turns() == 1 || has_time) { STEPS } else { 0 }
    }

    /// Too few for blocks to drift apart.
    pub fn has_few_turns(&self) -> bool {
        self.turns() <= 3
    }

    /// Whether `wgmma` has the L2 cache drop its inputs first. That serves best the blocks that read
    /// the same tile at the same time. But clusters need it less, and once they have drifted apart
    /// the slower ones would find the tile gone.
    pub fn reads_once(&self) -> bool {
        self.family == Family::Wgmma && (self.cluster == [1, 1] || self.has_few_turns())
    }

    /// The row length of a copy that the kernel needs of a matrix with `cols` columns, if any.
    pub fn padded_cols(&self, cols: usize) -> Option<usize> {
        let stride = match self.family {
            _ if !self.variant.aligned || cols.is_multiple_of(CHUNK_VALUES) => cols,
            Family::Mma => swizzled_stride(cols as u32) as usize,
            Family::Wgmma => part_stride(cols),
            _ => cols,
        };
        (stride > cols).then_some(stride)
    }

    /// Which of A, B and C are copied to be padded, each as its rows and their new length.
    pub fn copies(&self) -> impl Iterator<Item = [usize; 2]> {
        let Product { rows, inner, cols, .. } = self.product;
        let of_c = (self.family == Family::Wgmma && self.slices() == 1).then_some([rows, cols]);
        let matrices = [[rows, inner], [inner, cols]].into_iter().chain(of_c);
        matrices.filter_map(|[rows, cols]| Some([rows, self.padded_cols(cols)?]))
    }

    /// Of the slices' partial products, if there are slices.
    pub fn partial_bytes(&self) -> usize {
        let each = self.product.rows * self.product.cols * size_of::<f32>();
        if self.slices() > 1 { self.slices() * each } else { 0 }
    }

    /// Whether it keeps to the memory that a product may take.
    pub fn is_modest(&self) -> bool {
        let Product { rows, inner, cols, .. } = self.product;
        let copies: usize = self.copies().map(|[rows, cols]| rows * cols * 2).sum();
        let part = 2 * (rows * part_stride(inner) + inner * part_stride(cols));
        let of_lines = if self.parts > 0 { 16 * (rows + cols) } else { 0 };
        let extra = self.partial_bytes() + copies + self.parts * part + of_lines;
        extra <= self.product.bytes() + SPARE_BYTES
    }
}
