//! GPT-2's kernels, in the order in which a token meets them. `main.rs` launches them.
//!
//! ```text
//! x = embed(token, position)
//! for each layer:   q, k, v = normed_linear(x)              kept, a row for each position
//!                   x += linear(attend(q, every k and v so far))
//!                   x += linear(gelu(normed_linear(x)))
//! next token = choose(normed_linear(x))
//! ```
//!
//! One token at a time, each weight is used once, so the work is to read them all as fast as memory allows.
//! The position is in device memory too. Every token then takes the same launches, which one graph replays.
//!
//! A kernel takes about 3 µs, so each starts early, and runs beside the one before it up to its first load.
//! The products therefore prefetch and check their bounds first, and load their biases last.

#![no_std]
// One index picks a lane's register in several arrays at once.
#![allow(clippy::needless_range_loop)]

use kit::Vec4;
use kit::math::fast;
use kit::prelude::*;

/// 16 bytes of weights, which a lane loads with one instruction: 4 of f32, or 8 of bf16.
pub type Packet = Vec4<u32>;

/// The i-th weight of a packet that has `N`. A bf16 is the upper half of an f32.
#[inline(always)]
fn weight<const N: usize>(Vec4(words): Packet, i: usize) -> f32 {
    f32::from_bits(match N {
        4 => words[i],
        _ if i.is_multiple_of(2) => words[i / 2] << 16,
        _ => words[i / 2] & 0xffff_0000,
    })
}

/// What the model knows of a token at first: what it is, and where it stands.
#[kernel]
pub fn embed(
    tokens: &[u32],
    position: &[u32],
    of_token: &[f32],
    of_position: &[f32],
    mut x: Output<f32>,
) {
    let (position, width) = (position[0] as usize, x.len());
    let token = tokens[position] as usize;
    x.fill(|i| of_token[token * width + i] + of_position[position * width + i]);
}

/// The rows of a matrix that are multiplied together. The host pads it to a multiple of this.
pub const ROWS: usize = 4;

/// x times each row from `top` on, as the share of one among `THREADS`. `visit` sees its values of x.
#[inline(always)]
fn multiply<const N: usize, const THREADS: usize, const AT_ONCE: usize>(
    matrix: &[Packet],
    top: usize,
    x: &[f32],
    mut visit: impl FnMut(f32),
) -> [f32; ROWS] {
    const IN_A_LINE: usize = 128 / size_of::<Packet>();
    let x: &[Vec4<f32>] = kit::bytemuck::cast_slice(x);
    let (packets, mut first) = (x.len() * 4 / N, thread_idx().x % THREADS);
    let matrix = &matrix[top * packets..][..ROWS * packets];
    let mut line = first * IN_A_LINE;
    while line < matrix.len() {
        kit::prefetch(&matrix[line]);
        line += THREADS * IN_A_LINE;
    }

    let rows: [&[Packet]; ROWS] = core::array::from_fn(|r| &matrix[r * packets..][..packets]);
    let mut sums = [0.0_f32; ROWS];
    while first < packets {
        // Memory is quick only if many loads are under way, so these all start before any is used.
        let (mut weights, mut values) = ([[Vec4([0; 4]); ROWS]; AT_ONCE], [[[0.0; 4]; 2]; AT_ONCE]);
        unrolled!(n in 0..AT_ONCE => {
            if first + THREADS * n < packets {
                weights[n] = rows.map(|row| Vec4(row[first + THREADS * n].0));
            }
        });
        unrolled!(n in 0..AT_ONCE => {
            for part in 0..N / 4 {
                values[n][part] = x.get((first + THREADS * n) * (N / 4) + part).map_or([0.0; 4], |it| it.0);
            }
        });
        unrolled!(n in 0..AT_ONCE => {
            for i in 0..N {
                let value = values[n][i / 4][i % 4];
                visit(value);
                for r in 0..ROWS {
                    sums[r] = weight::<N>(weights[n][r], i).mul_add(value, sums[r]);
                }
            }
        });
        first += THREADS * AT_ONCE;
    }
    sums
}

/// The sum over each group of `LANES` neighbouring lanes, in all of them.
#[inline(always)]
fn sum_over<const LANES: usize>(mut value: f32) -> f32 {
    for step in 0..LANES.ilog2() {
        value += warp::shuffle_xor(value, 1 << step);
    }
    value
}

/// In lane r, the warp's sum for row r.
#[inline(always)]
fn sum_of_own_row(shares: [f32; ROWS]) -> f32 {
    let sums = shares.map(sum_over::<32>);
    (0..ROWS).fold(0.0, |own, r| if lane_id() == r { sums[r] } else { own })
}

/// What `normed_linear` does besides its product.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub struct Finish {
    /// Keeps the norm from dividing by zero.
    pub epsilon: f32,
    /// Whether GELU is applied, as 0 or 1.
    pub has_gelu: u32,
    /// How much further on in `y` each position's result lies.
    pub pitch: u32,
}

/// y = matrix × layer_norm(x) + bias, with a warp for each `ROWS` rows.
///
/// A layer norm takes x's mean off, divides by its deviation, and applies a gain and a bias. The host has
/// folded all but the division into the matrix and its bias, and that can wait until after the product.
/// With `blocks_at_once = 1`, the compiler spends registers on keeping the loads together.
#[kernel(block = 128, blocks_at_once = 1, normed_linear_f32(N = 4), normed_linear_bf16(N = 8))]
pub fn normed_linear<const N: usize>(
    x: &[f32],
    matrix: &[Packet],
    bias: &[f32],
    finish: Finish,
    position: &[u32],
    y: Scatter<f32>,
) {
    let top = global_idx().x / 32 * ROWS;
    let Some(first_bias) = bias.get(top) else { return };
    kit::prefetch(first_bias);
    let (mut sum, mut squares) = (0.0, 0.0);
    let shares = multiply::<N, 32, 3>(matrix, top, x, |value| {
        (sum, squares) = (sum + value, value.mul_add(value, squares));
    });
    let row = top + lane_id();
    let (own_bias, position) = (bias.get(row).copied(), position[0] as usize);

    let share = fast::recip(x.len() as f32);
    let mean = sum_over::<32>(sum) * share;
    let variance = (sum_over::<32>(squares) * share - mean * mean).max(0.0);
    let product = sum_of_own_row(shares);
    if let Some(bias) = own_bias.filter(|_| lane_id() < ROWS) {
        let value = product.mul_add(fast::rsqrt(variance + finish.epsilon), bias);
        let value = if finish.has_gelu == 1 { gelu(value) } else { value };
        y.store(position * finish.pitch as usize + row, value);
    }
}

/// x (1 + tanh z) / 2, which is x / (1 + exp(-2z)).
#[inline(always)]
fn gelu(x: f32) -> f32 {
    const ROOT_OF_2_OVER_PI: f32 = 0.797_884_6;
    let z = ROOT_OF_2_OVER_PI * (x + 0.044_715 * x * x * x);
    x * fast::recip(1.0 + fast::exp(-2.0 * z))
}

/// The lanes that share a key, with 4 columns each.
const KEY_LANES: usize = 16;
pub const MAX_HEAD_WIDTH: usize = 4 * KEY_LANES;
/// A block has this many groups of such lanes, and each takes every so-manyth key.
const GROUPS: usize = 16;
const KEYS_AT_ONCE: usize = 8;

/// A block mixes one head's values, by how well each position's key fits this position's query.
///
/// A row of `cache` is a position's q, k and v. Each group keeps an online softmax of its own keys, as in
/// chapter 9 of the guide, and at the end they all fade to the greatest maximum.
#[kernel(block = KEY_LANES * GROUPS, blocks_at_once = 1)]
pub fn attend(
    #[shape(context, 3, heads, d)] cache: Tensor<f32, 4>,
    position: &[u32],
    #[shape(heads, d)]
    #[tile(1, MAX_HEAD_WIDTH)]
    mut mixed: MatrixOutput<f32>,
    context: usize,
    heads: usize,
    d: usize,
    mut partial: Shared<Vec4<f32>, { KEY_LANES * GROUPS }>,
    mut totals: Shared<[f32; 2], { KEY_LANES * GROUPS }>,
) {
    let (head, last, t) = (block_idx().y, position[0] as usize, thread_idx().x);
    let (group, col) = (t / KEY_LANES, t % KEY_LANES * 4);
    // Later rows hold nothing yet. This position's stands in for them, and gets no weight.
    let load = |j: usize, which| cache.load_vector::<4>((j.min(last), which, head, col));
    let (query, scale) = (load(last, 0), fast::rsqrt(d as f32));

    let (mut max, mut sum, mut acc) = (f32::MIN, 0.0, [0.0_f32; 4]);
    for first in (0..last + 1).step_by(GROUPS * KEYS_AT_ONCE) {
        let key_of = |n: usize| first + n * GROUPS + group;
        let mut loaded = [[[0.0; 4]; 2]; KEYS_AT_ONCE];
        unrolled!(n in 0..KEYS_AT_ONCE => { loaded[n] = [load(key_of(n), 1), load(key_of(n), 2)] });
        unrolled!(n in 0..KEYS_AT_ONCE => {
            let [key, value] = loaded[n];
            let product = sum_over::<KEY_LANES>((0..4).fold(0.0, |own, c| query[c].mul_add(key[c], own)));
            let score = if key_of(n) <= last { product * scale } else { f32::NEG_INFINITY };
            let new_max = max.max(score);
            let (fade, weight) = (fast::exp(max - new_max), fast::exp(score - new_max));
            (max, sum) = (new_max, sum * fade + weight);
            acc = core::array::from_fn(|c| acc[c].mul_add(fade, weight * value[c]));
        });
    }

    partial.set(t, Vec4(acc));
    totals.set(t, [max, sum]);
    let (partial, totals) = sync((partial, totals));
    mixed.fill(|_, c| {
        let greatest = (0..GROUPS).fold(f32::MIN, |max, g| max.max(totals[g * KEY_LANES][0]));
        let (mut total, mut value) = (0.0, 0.0);
        for g in 0..GROUPS {
            let [max, sum] = totals[g * KEY_LANES];
            let (fade, acc) = (fast::exp(max - greatest), partial[g * KEY_LANES + c / 4].0[c % 4]);
            (total, value) = (sum.mul_add(fade, total), acc.mul_add(fade, value));
        }
        value * fast::recip(total)
    });
}

/// x += matrix × input + bias. Its rows are few and long, so a whole block shares each `ROWS` of them.
#[kernel(
    block = 128,
    blocks_at_once = 1,
    add_linear_f32(N = 4, AT_ONCE = 6),
    add_linear_bf16(N = 8, AT_ONCE = 3)
)]
pub fn add_linear<const N: usize, const AT_ONCE: usize>(
    input: &[f32],
    matrix: &[Packet],
    bias: &[f32],
    #[shape(bias.len())]
    #[tile(ROWS)]
    mut x: Output<f32>,
    mut partial: Shared<f32, 128>,
) {
    let top = block_idx().x * ROWS;
    kit::prefetch(&bias[top]);
    let shares = multiply::<N, 128, AT_ONCE>(matrix, top, input, |_| ());
    partial.set(thread_idx().x, sum_of_own_row(shares));
    let partial = sync(partial);
    x.for_each(|row, x| {
        *x += bias[row] + (0..4).map(|warp| partial[32 * warp + row % ROWS]).sum::<f32>();
    });
}

/// Moves on, to a token that the prompt gives.
#[kernel(block = 1)]
pub fn advance(mut position: Output<u32>) {
    position[0] += 1;
}

/// Moves on, to the token that has the greatest logit. Of equal ones it takes the first.
#[kernel(block = 1024)]
pub fn choose(
    logits: &[f32],
    tokens: Scatter<u32>,
    mut position: Output<u32>,
    mut block: Reducer<(f32, u32)>,
) {
    let better = |a: (f32, u32), b: (f32, u32)| if (b.0, a.1) > (a.0, b.1) { b } else { a };
    let mut best = (f32::NEG_INFINITY, 0);
    for first in (thread_idx().x..logits.len()).step_by(16 * 1024) {
        let mut loaded = [0.0; 16];
        unrolled!(n in 0..16 => { loaded[n] = logits.get(first + n * 1024).copied().unwrap_or(f32::NEG_INFINITY) });
        unrolled!(n in 0..16 => {
            if loaded[n] > best.0 {
                best = (loaded[n], (first + n * 1024) as u32);
            }
        });
    }
    let (_, token) = block.reduce(best, better);
    position.for_each(|_, position| {
        *position += 1;
        tokens.store(*position as usize, token);
    });
}
