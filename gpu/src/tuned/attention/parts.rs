//! Writes each f32 of Q, K and V as two f16 parts, which together keep 22 of its 24 bits.
//!
//! f16 has a narrow range, so each tile is first divided by a power of two, its *scale*, which puts its
//! greatest value near the top of that range. Values far below that one lose bits. That does no harm unless
//! they make up a whole row or column, and a tile that has such a line gets NaN for its scale.

use kit::prelude::*;
use kit::raw::hopper::dependent_launch::wait_for_prior_grid;
use kit::Corner;

use crate::sizes::attention::{PARTS_THREADS, PART_ROWS};

/// A scaled tile's greatest value is at least 2 to this power, and below twice that.
const TOP_EXPONENT: u32 = 14;
/// A line whose greatest value is this share of the tile's still has that one good to 2⁻²⁴.
const LEAST_SHARE: f32 = 1.0 / (1 << 15) as f32;
/// A column of fewer values is too often small by chance.
const LEAST_COLUMN: usize = 8;
/// The neighbours that a thread stores at once.
const RUN: usize = 8;

/// A block takes a tile of `PART_ROWS` rows: first those of Q, head by head, then of K, and then of V. In
/// `parts`, a tile's high parts come before its low ones, and both are padded with zeros.
#[kernel(block = PARTS_THREADS, attention_parts_64(D = 64), attention_parts_128(D = 128))]
pub fn attention_parts<const D: usize>(
    #[shape(heads, queries, d)] q: Tensor<f32, 3>,
    #[shape(kv_heads, keys, d)] k: Tensor<f32, 3>,
    #[shape(kv_heads, keys, d)] v: Tensor<f32, 3>,
    #[tile(2 * PART_ROWS * D)]
    #[per_thread(RUN)]
    mut parts: TensorOutput<F16, 1>,
    #[tile(1)] mut scales: Output<f32>,
    heads: usize,
    kv_heads: usize,
    queries: usize,
    keys: usize,
    d: usize,
    mut staged: Pipeline<Tile<f32, PART_ROWS, D, 4>, 1>,
    mut block: Reducer<(f32, f32)>,
) {
    wait_for_prior_grid();
    let tiles = Tiles::of(heads, kv_heads, queries, keys);
    let (corner, rows_left) = match block_idx().x {
        number if number < tiles.first_of_k => find(q, number),
        number if number < tiles.first_of_v => find(k, number - tiles.first_of_k),
        number => find(v, number - tiles.first_of_v),
    };
    let tile = staged.load(corner);

    // A thread takes a row, or else a column. `max` passes over NaN, which goes into the parts as it is.
    let (t, larger) = (thread_idx().x, |max: f32, value: f32| max.max(value.abs()));
    let in_line = if t < PART_ROWS {
        (0..D / 4)
            .fold(0.0, |max, n| tile.load_vector::<4>((t, 4 * n)).into_iter().fold(max, larger))
    } else if t < PART_ROWS + D && rows_left >= LEAST_COLUMN {
        (0..PART_ROWS).map(|i| tile[(i, t - PART_ROWS)]).fold(0.0, larger)
    } else {
        0.0
    };
    let own = (in_line, if in_line == 0.0 { f32::INFINITY } else { in_line });
    let (greatest, least) = block.reduce(own, |a, b| (a.0.max(b.0), a.1.min(b.1)));

    let exponent = (greatest.to_bits() >> 23).max(TOP_EXPONENT + 1) - TOP_EXPONENT;
    let (scale, gain) = (f32::from_bits(exponent << 23), f32::from_bits((254 - exponent) << 23));
    scales.fill(|_| if least >= greatest * LEAST_SHARE { scale } else { f32::NAN });

    let [first] = parts.corner();
    for pass in 0..PART_ROWS * D / (PARTS_THREADS * RUN) {
        let n = (pass * PARTS_THREADS + t) * RUN;
        let values = [0, 4].map(|c| tile.load_vector::<4>((n / D, n % D + c)));
        let (mut high, mut low) = ([F16::from_f32(0.0); RUN], [F16::from_f32(0.0); RUN]);
        for c in 0..RUN {
            high[c] = F16::from_f32(values[c / 4][c % 4] * gain);
            low[c] = F16::from_f32(values[c / 4][c % 4].mul_add(gain, -high[c].to_f32()));
        }
        parts.store_vector(first + n, high);
        parts.store_vector(first + PART_ROWS * D + n, low);
    }
}

/// One of an input's tiles, and how many rows its head has from there on.
#[inline(always)]
fn find(input: Tensor<f32, 3>, number: usize) -> (Corner<f32>, usize) {
    let rows = input.shape()[1];
    // A GPU divides much faster in 32 bits.
    let (number, in_a_head) = (number as u32, rows.div_ceil(PART_ROWS) as u32);
    let (head, top) = ((number / in_a_head) as usize, (number % in_a_head) as usize * PART_ROWS);
    (input.tile_at((head, top, 0)), rows - top)
}

/// How the tiles are numbered.
pub struct Tiles {
    pub in_q_head: usize,
    pub in_kv_head: usize,
    pub first_of_k: usize,
    pub first_of_v: usize,
}

impl Tiles {
    #[inline(always)]
    pub fn of(heads: usize, kv_heads: usize, queries: usize, keys: usize) -> Self {
        let (in_q_head, in_kv_head) = (queries.div_ceil(PART_ROWS), keys.div_ceil(PART_ROWS));
        let first_of_k = heads * in_q_head;
        Self { in_q_head, in_kv_head, first_of_k, first_of_v: first_of_k + kv_heads * in_kv_head }
    }
}
