//! The ways to launch `attention_pipelined` and `attention_decode`: with which tile, and in how many slices
//! of the keys.

use warplab_runtime::raw::{DeviceInfo, Element};

use super::Shape;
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
    pub fn slices(self, shape: Shape) -> usize {
        shape.keys.div_ceil(self.slice_keys)
    }

    /// Tells it from the other plans for a shape.
    pub fn label(self, shape: Shape) -> String {
        format!("{}/{}", name(self.tile), self.slices(shape))
    }
}

/// Those of `attention_pipelined`, for a shape that is not empty.
pub fn pipelined(device: &DeviceInfo, shape: Shape) -> Vec<Plan> {
    let Shape { heads, queries, keys, d, .. } = shape.with_groups_joined();
    let of_tile = |tile: Tile| {
        let blocks = heads.saturating_mul(queries.div_ceil(tile.queries));
        let room = if tile.can_slice { tile.at_once } else { 0 };
        let slicings = slicings(device, blocks, room, keys, tile.keys);
        slicings.map(move |slice_keys| Plan { tile: Some(tile), slice_keys })
    };
    TILES
        .into_iter()
        .filter(|it| it.d >= d && padded(it.d) == padded(d))
        .flat_map(of_tile)
        .collect()
}

/// Those of `attention_decode`, likewise.
pub fn decode(device: &DeviceInfo, element: Element, shape: Shape) -> Vec<Plan> {
    let (blocks, teams) =
        (shape.heads.saturating_mul(shape.queries), decode_teams(element, shape.d));
    let slicings = slicings(device, blocks, DECODE_BLOCKS_AT_ONCE, shape.keys, teams);
    slicings.map(|slice_keys| Plan { tile: None, slice_keys }).collect()
}

/// How many keys a slice could have, in multiples of `step`. Slices only serve to fill the GPU: half of its
/// SMs, all of them, or the `room` that each has for blocks.
fn slicings(
    device: &DeviceInfo,
    blocks: usize,
    room: usize,
    keys: usize,
    step: usize,
) -> impl Iterator<Item = usize> + use<> {
    let sms = device.sm_count as usize;
    let mut all = Vec::from([0, sms / 2, sms, sms * room].map(|wanted| {
        let slices = (wanted.min(sms * room) / blocks).clamp(1, MAX_SLICES);
        keys.div_ceil(slices).next_multiple_of(step)
    }));
    all.dedup();
    all.into_iter()
}

/// The columns of the tiles that hold a head of this size.
pub fn padded(d: usize) -> usize {
    d.next_multiple_of(64)
}

/// How many keys a block of `attention_decode` takes side by side.
pub fn decode_teams(element: Element, d: usize) -> usize {
    DECODE_THREADS / (d * element.bytes()).div_ceil(PACKET_BYTES).next_power_of_two()
}
