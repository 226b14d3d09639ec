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

use super::parts::outer_product::add_outer_product;
use super::parts::schedule;
use crate::tilings::{REGISTERS_AT_ONCE, TWO_STAGES};
use kit::prelude::*;
use kit::raw::ampere::{async_copy, Padded, SharedAddress};
use kit::raw::View;

pub const SIDE: usize = TWO_STAGES.rows;
pub const DEPTH: usize = TWO_STAGES.depth;
pub const THREADS: usize = TWO_STAGES.threads;
/// The threads form a square of this side.
pub const SPREAD: usize = 16;
pub const PATCH: usize = SIDE / SPREAD;

/// # Safety
/// `a`, `b` and `c` hold matrices of these sizes. The grid is as [`schedule::corner`] needs it, and
/// dynamic shared memory has room for two stages.
#[kernel(block = THREADS, blocks_at_once = REGISTERS_AT_ONCE)]
pub unsafe fn double_buffered(
    a: *const f32,
    b: *const f32,
    c: *mut f32,
    rows: u32,
    inner: u32,
    cols: u32,
) {
    let [top, left] = schedule::corner(TWO_STAGES, rows, cols);
    let (t, y, x) = (thread_idx().x, thread_idx().x / SPREAD, thread_idx().x % SPREAD);
    let mut sums = [[0.0; PATCH]; PATCH];
    for_each_step(
        (View::new(a, rows, inner).from(top, 0), View::new(b, inner, cols).from(0, left)),
        |a_tile: Padded<SIDE, DEPTH, 0>, a| a_tile.fetch::<THREADS, 1>(a, t),
        |a_tile, b_tile| {
            let (a_tile, b_tile) = (a_tile.from(y, 0), b_tile.from(0, x));
            unrolled!(r in 0..DEPTH => {
                let (mut column, mut row) = ([0.0; PATCH], [0.0; PATCH]);
                for k in 0..PATCH {
                    column[k] = a_tile.at(k * SPREAD, r).load();
                    row[k] = b_tile.at(r, k * SPREAD).load();
                }
                add_outer_product(&mut sums, column, row);
            });
        },
    );
    let c = View::new(c, rows, cols).from(top + y, left + x);
    unrolled!(i in 0..PATCH => {
        for j in 0..PATCH {
            c.set(i * SPREAD, j * SPREAD, sums[i][j]);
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
    mut multiply: impl FnMut(Padded<ROWS, COLS, PADDING>, Padded<DEPTH, SIDE, 0>),
) {
    let a_bytes = Padded::<ROWS, COLS, PADDING>::BYTES;
    let b_tile = |stage: SharedAddress| Padded::<DEPTH, SIDE, 0>(stage.plus(a_bytes));
    let fetch = |stage, a, b| {
        fetch_a(Padded(stage), a);
        b_tile(stage).fetch::<THREADS, 1>(b, thread_idx().x);
        async_copy::commit();
    };
    let mut reading = SharedAddress::dynamic();
    let mut writing = reading.plus(a_bytes + Padded::<DEPTH, SIDE, 0>::BYTES);

    fetch(reading, a, b);
    while a.cols > 0 {
        async_copy::wait::<0>();
        let () = sync(());
        (a, b) = (a.from(0, DEPTH), b.from(DEPTH, 0));
        fetch(writing, a, b);
        multiply(Padded(reading), b_tile(reading));
        (reading, writing) = (writing, reading);
    }
    async_copy::wait::<0>();
}
