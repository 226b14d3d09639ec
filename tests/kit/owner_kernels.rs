//! Tensors, scatters, large arrays and halves. `owners.rs` and `halves.rs` say what each has to give.

#![no_std]
#![forbid(unsafe_code)]

use kit::Vec4;
use kit::prelude::*;
use kit::thread::{block_threads, rank};

#[kernel(block = (4, 4))]
pub fn batched(
    #[shape(batch, 4, 4)] a: Tensor<f32, 3>,
    #[shape(a.shape()[0], 4, 4)] mut out: TensorOutput<f32, 3>,
    batch: usize,
) {
    let (z, t) = (block_idx().z, thread_idx());
    let turned = a.at(z).swap_axes(0, 1);
    out[(z, t.y, t.x)] = turned.row(t.y).pairs(a.at(z).column(t.x)).map(|(a, b)| a * b).sum();
}

#[kernel(block = 4)]
pub fn append(
    #[shape(rows, 4)]
    #[window(position, ..)]
    mut cache: TensorOutput<f32, 2>,
    rows: usize,
    position: usize,
    row: usize,
) {
    cache[(row, thread_idx().x)] = 1.0;
}

#[kernel(block = 128)]
pub fn warp_per_row(
    #[shape(y.len(), 32)] a: Matrix<f32>,
    #[per_warp(1)] mut y: TensorOutput<f32, 1>,
    #[shape(a.rows())]
    #[per_warp(1)]
    mut largest: TensorOutput<u32, 1>,
) {
    let row = global_idx().x / 32;
    let value = a.get(row, lane_id()).unwrap_or(0.0);
    let (sum, (_, lane)) = (warp::sum(value), warp::reduce((value, lane_id() as u32), larger));
    if lane_id() == 0 && row < y.len() {
        (y[row], largest[row]) = (sum, lane);
    }
}

fn larger<A: PartialOrd, B>(a: (A, B), b: (A, B)) -> (A, B) {
    if b.0 > a.0 { b } else { a }
}

#[kernel]
pub fn argmax(a: &[f64], #[tile(1)] mut at: Output<u32>, mut block: Reducer<(f64, u32)>) {
    let (_, index) = block.reduce((a[rank()], rank() as u32), larger);
    at.fill(|_| index);
}

#[kernel(block = 32)]
pub fn four_each(
    x: &[f32],
    #[shape(x.len())]
    #[per_thread(4)]
    mut y: TensorOutput<f32, 1>,
    shift: usize,
) {
    let i = global_idx().x * 4 + shift;
    let [a, b, c, d] = x.load_vector(i);
    y.store_vector(i, [a + 1.0, b + 1.0, c + 1.0, d + 1.0]);
}

/// Rows of any length, so that only some are aligned.
#[kernel(block = (2, 4))]
pub fn eight_halves(
    #[shape(rows, cols)] a: Matrix<F16>,
    #[shape(rows, cols)]
    #[per_thread(1, 8)]
    mut b: TensorOutput<F16, 2>,
    rows: usize,
    cols: usize,
) {
    b.fill_vectors::<8>(|[i, j]| a.load_vector((i, j)));
}

#[kernel(block = 32)]
pub fn quads(a: &[Vec4<f32>], mut b: Output<Vec4<f32>>, mut staged: Shared<Vec4<f32>, 32>) {
    staged.fill(|i| a[i]);
    let staged = sync(staged);
    b.fill(|i| staged[31 - i]);
}

#[kernel]
pub fn strided(
    #[shape(2, 3)]
    #[strides(from[0], from[1])]
    a: Tensor<u32, 2>,
    #[shape(2, 3)]
    #[strides(to[0], to[1])]
    mut b: TensorOutput<u32, 2>,
    from: [usize; 2],
    to: [usize; 2],
) {
    b.fill(|index| a[index]);
}

/// Counts each element's visits and records its owner, who then has to be let in by an index too.
fn sign(mut out: TensorOutput<[u32; 3], 4>) {
    let (block, grid) = (block_idx(), grid_dim());
    let own = [((block.z * grid.y + block.y) * grid.x + block.x) as u32, rank() as u32];
    let mut last = None;
    out.for_each(|index, it| (*it, last) = ([it[0] + 1, own[0], own[1]], Some(index)));
    if let Some(index) = last {
        assert!(out[index][2] < block_threads() as u32);
    }
}

/// The sides are a window's corner, a tile, a warp's piece and a run.
type Sides = [[usize; 4]; 4];

#[kernel]
pub fn by_threads(
    #[shape(3, 4, 7, 11)]
    #[window(s[0][0].., s[0][1].., s[0][2]..=5, s[0][3]..)]
    #[tile(s[1][0], s[1][1], s[1][2], s[1][3])]
    #[per_thread(s[3][0], s[3][1], s[3][2], s[3][3])]
    mut out: TensorOutput<[u32; 3], 4>,
    s: Sides,
    intruded: [usize; 4],
) {
    if intruded[0] < 3 {
        out[intruded][0] = 1;
    }
    sign(out);
}

#[kernel]
pub fn by_warps(
    #[shape(3, 4, 7, 11)]
    #[window(s[0][0].., s[0][1].., s[0][2]..=5, s[0][3]..)]
    #[tile(s[1][0], s[1][1], s[1][2], s[1][3])]
    #[per_warp(s[2][0], s[2][1], s[2][2], s[2][3])]
    #[per_thread(s[3][0], s[3][1], s[3][2], s[3][3])]
    mut out: TensorOutput<[u32; 3], 4>,
    s: Sides,
    intruded: [usize; 4],
) {
    if intruded[0] < 3 {
        out[intruded][0] = 1;
    }
    sign(out);
}

#[kernel(block = (4, 4))]
pub fn batch_in_a_matrix(#[shape(8, 4)] mut out: MatrixOutput<f32>) {
    out[(block_idx().z * 4 + thread_idx().y, thread_idx().x)] = 1.0;
}

/// Each thread stores two neighbouring values.
#[kernel(scatter_bytes(T = u8), scatter_triples(T = [u16; 3]), scatter_words(T = u32), scatter_quads(T = Vec4<u32>))]
pub fn scatter<T: kit::bytemuck::Pod>(
    places: &[u32],
    #[shape(places.len())] values: &[T],
    out: Scatter<T>,
) {
    for i in 2 * global_idx().x..places.len().min(2 * global_idx().x + 2) {
        out.store(places[i] as usize, values[i]);
    }
}

/// The two arrays take 64 KiB.
#[kernel(block = 128)]
pub fn rotate(
    steps: u32,
    #[tile(8192)] mut out: Output<u32>,
    mut cells: Shared<u32, 8192>,
    mut next: Shared<u32, 8192>,
) {
    cells.fill(|i| i as u32);
    let mut cells = sync(cells);
    for _ in 0..steps {
        next.fill(|i| cells[(i + 100) % 8192]);
        (cells, next) = sync_and_swap(cells, next);
    }
    out.fill(|i| cells[i]);
}

macro_rules! arithmetic {
    ($name:ident, $half:ident, $pair:ident) => {
        /// Each result comes three times: by itself, and from each place of a pair.
        #[kernel]
        pub fn $name(operands: &[[$half; 3]], mut out: Output<[[$half; 3]; 10]>) {
            out.fill(|i| {
                let [a, b, c] = operands[i];
                let [low, high] =
                    [[a, c, b, a, c, b], [c, a, a, b, b, c]].map(|[a, x, b, y, c, z]| {
                        let (a, b, c) = ($pair([a, x]), $pair([b, y]), $pair([c, z]));
                        [
                            a + b,
                            a - b,
                            a * b,
                            a / b,
                            a.mul_add(b, c),
                            -a,
                            a.abs(),
                            a.min(b),
                            a.max(b),
                        ]
                    });
                let alone =
                    [a + b, a - b, a * b, a / b, a.mul_add(b, c), -a, a.abs(), a.min(b), a.max(b)];
                let mut all =
                    [[a < b, a == b, a >= b].map(|it| $half::from_f32(u8::from(it).into())); 10];
                (0..9).for_each(|n| all[n] = [alone[n], low[n].0[0], high[n].0[1]]);
                all
            });
        }
    };
}
arithmetic!(on_f16, F16, F16x2);
arithmetic!(on_bf16, Bf16, Bf16x2);
