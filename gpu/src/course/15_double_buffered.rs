//! Rung 3: `registers`, with the next step's tiles on their way while this step's are multiplied.
//!
//! ```text
//!            step 0      step 1      step 2
//! stage 0    multiply    copy        multiply
//! stage 1    copy        multiply    copy
//! ```
//!
//! A copy is only started, and goes on while the thread computes. The stage that is written is never
//! the one that is read, so one barrier a step is enough.

use super::common::outer_product::add_outer_product;
use super::common::rasterisation;
use crate::sizes::{REGISTERS_BLOCKS_PER_SM, TWO_STAGES};
use kit::prelude::*;
use kit::raw::ampere::{async_copy, Padded, SharedAddress};
use kit::raw::View;

/// These are as in `registers`.
pub const BM: usize = TWO_STAGES.m;
pub const BN: usize = TWO_STAGES.n;
pub const BK: usize = TWO_STAGES.k;
pub const THREADS: usize = TWO_STAGES.threads;
/// The threads form a square of this side.
pub const SPREAD: usize = 16;
pub const TM: usize = BM / SPREAD;
pub const TN: usize = BN / SPREAD;

/// # Safety
/// `a`, `b` and `c` hold matrices of these sizes. The grid is as [`rasterisation::tile_origin`] needs it, and
/// dynamic shared memory has room for two stages.
#[kernel(block = THREADS, blocks_at_once = REGISTERS_BLOCKS_PER_SM)]
pub unsafe fn double_buffered(a: *const f32, b: *const f32, c: *mut f32, m: u32, k: u32, n: u32) {
    let [top, left] = rasterisation::tile_origin(TWO_STAGES, m, n);
    let (t, y, x) = (thread_idx().x, thread_idx().x / SPREAD, thread_idx().x % SPREAD);
    let mut acc = [[0.0; TN]; TM];
    for_each_step(
        (View::new(a, m, k).from(top, 0), View::new(b, k, n).from(0, left)),
        |a_tile: Padded<BM, BK, 0>, a| a_tile.fetch::<THREADS, 1>(a, t),
        |a_tile, b_tile| {
            let (a_tile, b_tile) = (a_tile.from(y, 0), b_tile.from(0, x));
            unrolled!(kk in 0..BK => {
                let (mut column, mut row) = ([0.0; TM], [0.0; TN]);
                for e in 0..TM {
                    column[e] = a_tile.at(e * SPREAD, kk).load();
                    row[e] = b_tile.at(kk, e * SPREAD).load();
                }
                add_outer_product(&mut acc, column, row);
            });
        },
    );
    let c = View::new(c, m, n).from(top + y, left + x);
    unrolled!(i in 0..TM => {
        for j in 0..TN {
            c.set(i * SPREAD, j * SPREAD, acc[i][j]);
        }
    });
}

/// Hands each step's tiles to `multiply`. The caller chooses the form of A's, and starts its copies.
///
/// # Safety
/// The whole block calls this once, with room for two stages in dynamic shared memory.
#[inline(always)]
pub unsafe fn for_each_step<const ROWS: usize, const COLS: usize, const PADDING: usize>(
    (mut a, mut b): (View<f32>, View<f32>),
    fetch_a: impl Fn(Padded<ROWS, COLS, PADDING>, View<f32>),
    mut multiply: impl FnMut(Padded<ROWS, COLS, PADDING>, Padded<BK, BN, 0>),
) {
    let a_bytes = Padded::<ROWS, COLS, PADDING>::BYTES;
    let b_tile = |stage: SharedAddress| Padded::<BK, BN, 0>(stage.plus(a_bytes));
    let fetch = |stage, a, b| {
        fetch_a(Padded(stage), a);
        b_tile(stage).fetch::<THREADS, 1>(b, thread_idx().x);
        async_copy::commit();
    };
    let mut reading = SharedAddress::dynamic();
    let mut writing = reading.plus(a_bytes + Padded::<BK, BN, 0>::BYTES);

    fetch(reading, a, b);
    while a.cols > 0 {
        async_copy::wait::<0>();
        let () = sync(());
        (a, b) = (a.from(0, BK), b.from(BK, 0));
        fetch(writing, a, b);
        multiply(Padded(reading), b_tile(reading));
        (reading, writing) = (writing, reading);
    }
    async_copy::wait::<0>();
}
