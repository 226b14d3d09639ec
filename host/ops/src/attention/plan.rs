//! The ways to launch `attention_pipelined` and `attention_decode`: with which tile, and in how many slices
//! of the keys.

use warplab_runtime::raw::{DeviceInfo, Element};

use super::choice::padded;
use super::cost::{self, Rates};
use super::{Family, Shape};
use crate::sizes::attention::{DECODE_BLOCKS_AT_ONCE, DECODE_THREADS};

/// What one instruction loads.
pub const PACKET_BYTES: usize = 16;
/// More would cost `attention_combine` more time than they save.
const MAX_SLICES: usize = 64;

/// An entry of `attention_pipelined`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    pub queries: usize,
    pub keys: usize,
    /// The most columns that a head can have.
    pub d: usize,
    /// The blocks that an SM holds at once.
    pub at_once: usize,
    /// Whether there is an `attention_sliced` too.
    can_slice: bool,
}

pub const TILES: [Tile; 9] = [
    Tile { queries: 128, keys: 64, d: 128, at_once: 2, can_slice: false },
    Tile { queries: 64, keys: 64, d: 128, at_once: 2, can_slice: false },
    Tile { queries: 64, keys: 128, d: 128, at_once: 1, can_slice: true },
    Tile { queries: 192, keys: 128, d: 96, at_once: 1, can_slice: false },
    Tile { queries: 128, keys: 64, d: 96, at_once: 2, can_slice: false },
    Tile { queries: 128, keys: 128, d: 64, at_once: 2, can_slice: false },
    Tile { queries: 128, keys: 64, d: 64, at_once: 2, can_slice: false },
    Tile { queries: 64, keys: 64, d: 64, at_once: 4, can_slice: true },
    Tile { queries: 128, keys: 64, d: 32, at_once: 3, can_slice: false },
];

/// As in the entry's name.
pub fn name(tile: Option<Tile>) -> String {
    tile.map_or("decode".into(), |Tile { queries, keys, d, .. }| format!("{queries}x{keys}x{d}"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    /// None for `attention_decode`.
    pub tile: Option<Tile>,
    /// A block's keys.
    pub slice_keys: usize,
}

impl Plan {
    /// Panics if there are no plans.
    pub fn quickest(device: &DeviceInfo, element: Element, shape: Shape, plans: Vec<Self>) -> Self {
        let time = |plan| cost::Load::of(device, element, shape, plan).microseconds(&Rates::H100);
        let timed = plans.into_iter().map(|plan| (time(plan), plan));
        timed.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a plan").1
    }

    pub fn slices(self, shape: Shape) -> usize {
        shape.keys.div_ceil(self.slice_keys)
    }

    /// Tells it from the other plans for a shape.
    pub fn label(self, shape: Shape) -> String {
        format!("{}/{}", name(self.tile), self.slices(shape))
    }
}

impl Family {
    /// For a shape that is not empty. Only `Pipelined` and `Decode` have any.
    pub fn plans(self, device: &DeviceInfo, element: Element, shape: Shape) -> Vec<Plan> {
        let mut plans = Vec::new();
        let mut add = |tile, blocks: usize, room: usize, step_keys| {
            // Slices only serve to fill the GPU: half of its SMs, all of them, or all the room that they have.
            let sms = device.sm_count as usize;
            for wanted in [0, sms / 2, sms, sms * room].map(|it| it.min(sms * room)) {
                let slices = (wanted / blocks).clamp(1, MAX_SLICES);
                let slice_keys = shape.keys.div_ceil(slices).next_multiple_of(step_keys);
                plans.push(Plan { tile, slice_keys });
            }
        };
        if self == Self::Decode {
            let rows = shape.heads.saturating_mul(shape.queries);
            add(None, rows, DECODE_BLOCKS_AT_ONCE, decode_teams(element, shape.d));
        } else if self == Self::Pipelined {
            let Shape { heads, queries, d, .. } = shape.with_groups_joined();
            for tile in TILES.into_iter().filter(|it| it.d >= d && padded(it.d) == padded(d)) {
                let room = if tile.can_slice { tile.at_once } else { 0 };
                add(
                    Some(tile),
                    heads.saturating_mul(queries.div_ceil(tile.queries)),
                    room,
                    tile.keys,
                );
            }
        }
        plans.dedup();
        plans
    }
}

/// How many keys a block of `attention_decode` takes side by side.
pub fn decode_teams(element: Element, d: usize) -> usize {
    DECODE_THREADS / (d * element.bytes()).div_ceil(PACKET_BYTES).next_power_of_two()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_problems_get_large_tiles_and_one_query_gets_slices() {
        let h100 = warplab_runtime::Device::simulator().info().clone();
        let label = |heads, kv_heads, queries, keys, d| {
            let shape = Shape { heads, kv_heads, queries, keys, d, is_causal: false };
            let plans =
                Family::fastest(&h100, Element::Bf16, shape).plans(&h100, Element::Bf16, shape);
            Plan::quickest(&h100, Element::Bf16, shape, plans).label(shape)
        };
        assert_eq!(label(64, 64, 4096, 4096, 128), "128x64x128/1");
        assert_eq!(label(96, 96, 1024, 1024, 64), "128x128x64/1");
        assert_eq!(label(32, 32, 1, 192, 64), "decode/1");
        // The heads of a group share their keys only on the tensor cores.
        assert_eq!(label(64, 8, 1, 16_384, 128), "64x128x128/16");
    }
}
