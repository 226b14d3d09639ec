//! Rows in base-delta form: lane 0's value, and how each lane's differs from it.
//!
//! Indices, addresses and loop counters change all the time, but their deltas seldom do. So each set
//! of deltas is stored once, with what an access needs to know of it, and a row is two numbers.

use rustc_hash::FxHashMap;

use crate::lanes::Lanes;
use crate::rows::{self, Row, Words};

/// A dictionary holds no more, which bounds its memory.
const MOST_DELTAS: usize = 2048;

/// A place in a [`Dictionary`].
pub type DeltasId = u16;
/// All lanes have one value.
pub const UNIFORM: DeltasId = 0;

/// Each lane has the base plus its delta, which wraps round at the row's width.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Compressed {
    pub base: u64,
    pub deltas: DeltasId,
}

impl Compressed {
    #[inline(always)]
    pub fn uniform(base: u64) -> Self {
        Self { base, deltas: UNIFORM }
    }
}

pub struct Deltas {
    pub of_lanes: [i32; 32],
    pub least: i32,
    pub most: i32,
    /// The bits that are set in any.
    pub bits: u32,
    /// The step from lane 0 to lane 1, and the length of the groups of lanes that all keep to it.
    pub stride: i32,
    pub strided_lanes: usize,
}

impl Deltas {
    fn new(of_lanes: [i32; 32]) -> Self {
        let stride = of_lanes[1];
        let breaks = (1..32).filter(|&it| of_lanes[it].wrapping_sub(of_lanes[it - 1]) != stride);
        Self {
            of_lanes,
            least: of_lanes.into_iter().fold(0, i32::min),
            most: of_lanes.into_iter().fold(0, i32::max),
            bits: of_lanes.into_iter().fold(0, |all, it| all | it as u32),
            stride,
            strided_lanes: 1 << breaks.fold(32, |all, lane| all | lane).trailing_zeros(),
        }
    }

    #[inline(always)]
    pub fn words(&self, base: u32) -> Words {
        rows::of(|lane| base.wrapping_add_signed(self.of_lanes[lane]))
    }

    #[inline(always)]
    pub fn row(&self, base: u64) -> Row {
        rows::of(|lane| base.wrapping_add_signed(self.of_lanes[lane].into()))
    }
}

pub struct Dictionary {
    all: Vec<Deltas>,
    ids: FxHashMap<[i32; 32], DeltasId>,
}

impl Default for Dictionary {
    fn default() -> Self {
        Self { all: vec![Deltas::new([0; 32])], ids: FxHashMap::from_iter([([0; 32], UNIFORM)]) }
    }
}

impl std::ops::Index<DeltasId> for Dictionary {
    type Output = Deltas;

    #[inline(always)]
    fn index(&self, id: DeltasId) -> &Deltas {
        &self.all[usize::from(id)]
    }
}

impl Dictionary {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    /// None if it has no room for them. `likely` is tried first.
    #[inline(always)]
    pub fn compress_words(&mut self, words: &Words, likely: DeltasId) -> Option<Compressed> {
        let of_lanes = rows::of(|lane| words[lane].wrapping_sub(words[0]) as i32);
        let known = &self[likely].of_lanes;
        let is_likely = rows::are_zero(Lanes::ALL, |lane| known[lane] ^ of_lanes[lane]);
        let deltas = if is_likely { likely } else { self.add(&of_lanes)? };
        Some(Compressed { base: words[0].into(), deltas })
    }

    /// Also None if a delta needs over 32 bits.
    #[inline(always)]
    pub fn compress_row(&mut self, row: &Row, likely: DeltasId) -> Option<Compressed> {
        let biased = |value: &u64| value.wrapping_sub(row[0]).wrapping_add(1 << 31);
        (row.iter().fold(0, |all, value| all | biased(value)) >> 32 == 0).then_some(())?;
        let low = self.compress_words(&rows::of(|lane| row[lane] as u32), likely)?;
        Some(Compressed { base: row[0], ..low })
    }

    #[inline(never)]
    fn add(&mut self, of_lanes: &[i32; 32]) -> Option<DeltasId> {
        self.ids.get(of_lanes).copied().or_else(|| {
            let id = (self.all.len() < MOST_DELTAS).then_some(self.all.len() as DeltasId)?;
            self.all.push(Deltas::new(*of_lanes));
            self.ids.insert(*of_lanes, id);
            Some(id)
        })
    }
}
