//! Which kernel a problem gets, with which tiles, and in how many slices of the keys.

use warplab_runtime::raw::DeviceInfo;
use warplab_runtime::raw::Element::{self, Bf16, F16, F32};

use super::Shape;
use crate::ptx::Needs;
use crate::sizes::attention::{DECODE_KEYS, MAX_SLICES, STEP_KEYS};

/// Up to this many queries for each head of K, splitting f32 values costs more than it saves.
const FEW_QUERIES: usize = 8;
/// Half of an H100's L2, which is as much as one SM has near it.
const CACHED_BYTES: usize = 24 << 20;
/// As many warps of `attention_decode` as an SM has registers for.
const DECODE_WARPS_ON_AN_SM: usize = 16;

/// The course's three kernels, and the tuned ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Scores,
    Online,
    Wgmma,
    Pipelined,
    Split,
    Decode,
}

impl Family {
    pub const fn needs(self) -> Needs {
        match self {
            Self::Scores | Self::Online | Self::Decode => Needs::AtLeast(75),
            Self::Wgmma | Self::Pipelined | Self::Split => Needs::Exactly(90),
        }
    }

    pub const fn types(self) -> &'static [Element] {
        match self {
            Self::Scores | Self::Online | Self::Decode => &[F32, Bf16, F16],
            Self::Wgmma | Self::Pipelined => &[Bf16, F16],
            Self::Split => &[F32],
        }
    }

    pub fn fastest(device: &DeviceInfo, element: Element, shape: Shape) -> Self {
        let has_few =
            shape.queries == 1 || shape.queries.saturating_mul(shape.group()) <= FEW_QUERIES;
        match (Self::Pipelined.needs().met_by(device.sm), element) {
            (true, Bf16 | F16) => Self::Pipelined,
            _ if has_few => Self::Decode,
            (true, _) => Self::Split,
            (false, _) => Self::Online,
        }
    }
}

/// The columns of the tiles that hold a head of this size.
pub fn padded(d: usize) -> usize {
    d.next_multiple_of(64)
}

/// How many heads start their longest tiles together: under a mask, all whose K and V stay in L2.
pub fn band(shape: Shape, value_bytes: usize) -> usize {
    let fitting = CACHED_BYTES / (2 * shape.keys * shape.d * value_bytes);
    if shape.is_causal { (fitting * shape.group()).clamp(1, shape.heads) } else { 1 }
}

/// A block's queries in `attention_split`. Wide heads take the larger tile once that fills the GPU.
pub fn split_queries(device: &DeviceInfo, shape: Shape) -> usize {
    let fills = shape.heads * (shape.queries / 128) >= device.sm_count as usize;
    if padded(shape.d) == 128 && fills { 128 } else { 64 }
}

/// A warp's keys in `attention_decode`: so few that the GPU is full, but two rounds of loads at the least.
pub fn decode_slice_keys(device: &DeviceInfo, shape: Shape) -> usize {
    let filling = device.sm_count as usize * DECODE_WARPS_ON_AN_SM / (shape.heads * shape.queries);
    let slices = filling.min(shape.keys / (2 * DECODE_KEYS)).clamp(1, MAX_SLICES);
    shape.keys.div_ceil(slices).next_multiple_of(DECODE_KEYS)
}

/// What a block of `attention_pipelined` takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    pub queries: usize,
    pub slice_keys: usize,
}

/// An entry of `attention_pipelined`, with rough microseconds on an H100. `tests/peers/attention.sh` times these.
struct Entry {
    d: usize,
    queries: usize,
    /// The blocks that an SM holds at once.
    at_once: usize,
    /// For a step of a block that has an SM to itself.
    step_alone: f64,
    /// What a step of one block costs a full SM.
    step: f64,
}

const ENTRIES: [Entry; 5] = [
    Entry { d: 128, queries: 192, at_once: 1, step_alone: 2.2, step: 2.2 },
    Entry { d: 128, queries: 128, at_once: 1, step_alone: 1.7, step: 1.7 },
    Entry { d: 128, queries: 64, at_once: 1, step_alone: 1.25, step: 1.25 },
    Entry { d: 64, queries: 128, at_once: 2, step_alone: 1.33, step: 1.1 },
    Entry { d: 64, queries: 64, at_once: 2, step_alone: 1.1, step: 0.76 },
];
/// Only the entries with so many queries can take a slice of the keys.
const SLICED_QUERIES: usize = 64;
/// For a block to get its first tiles and to store its results.
const BLOCK_MICROSECONDS: f64 = 3.0;
const COMBINE_MICROSECONDS: f64 = 2.5;
const BYTES_IN_A_MICROSECOND: f64 = 2.8e6;

/// The quickest by a model of the busiest SM.
pub fn pipelined(device: &DeviceInfo, shape: Shape) -> Tiling {
    let sms = device.sm_count as usize;
    let mut timed = Vec::new();
    for entry in ENTRIES.iter().filter(|entry| entry.d == padded(shape.d)) {
        // Slices only serve to fill the GPU.
        let filling = sms * entry.at_once / (shape.heads * shape.queries.div_ceil(entry.queries));
        let most = if entry.queries == SLICED_QUERIES { filling.clamp(1, MAX_SLICES) } else { 1 };
        for slices in 1..=most {
            let slice_keys = shape.keys.div_ceil(slices).next_multiple_of(STEP_KEYS);
            let tiling = Tiling { queries: entry.queries, slice_keys };
            timed.push((entry.microseconds(sms, shape, slice_keys), tiling));
        }
    }
    timed.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("each width has an entry").1
}

impl Entry {
    fn microseconds(&self, sms: usize, shape: Shape, slice_keys: usize) -> f64 {
        let (tiles, slices) =
            (shape.queries.div_ceil(self.queries), shape.keys.div_ceil(slice_keys));
        let steps_of = |tile: usize| {
            shape.seen_by((tile + 1) * self.queries - 1).min(slice_keys).div_ceil(STEP_KEYS) as f64
        };
        let (blocks, longest) = (shape.heads * tiles * slices, steps_of(tiles - 1));
        // Blocks of unlike lengths even out, as the longest start first. Like ones go in waves.
        let on_an_sm = match shape.is_causal {
            true => blocks as f64 / sms as f64,
            false => blocks.div_ceil(sms) as f64,
        };
        let block =
            (steps_of(0) + longest) / 2.0 * self.step + BLOCK_MICROSECONDS / self.at_once as f64;
        let step = if blocks > sms { self.step * self.at_once as f64 } else { self.step_alone };
        let reading = (4 * shape.kv_heads * shape.keys * shape.d) as f64 / BYTES_IN_A_MICROSECOND;
        let combining = if slices > 1 { COMBINE_MICROSECONDS } else { 0.0 };
        // Steps and reading overlap, but less well the more alike their times are.
        (on_an_sm * block).max((longest * step).hypot(reading) + BLOCK_MICROSECONDS) + combining
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_problems_get_large_tiles_and_one_query_gets_slices() {
        let h100 = warplab_runtime::Device::simulator().info().clone();
        let tiling = |heads, queries, keys, d| {
            pipelined(&h100, Shape { heads, kv_heads: heads, queries, keys, d, is_causal: false })
        };
        assert_eq!(tiling(64, 4096, 4096, 128), Tiling { queries: 192, slice_keys: 4096 });
        assert_eq!(tiling(96, 1024, 1024, 64), Tiling { queries: 128, slice_keys: 1024 });
        assert_eq!(tiling(8, 128, 128, 80), Tiling { queries: 64, slice_keys: 128 });
        assert!(tiling(8, 1, 16_384, 128).slice_keys <= 2048);
    }
}
