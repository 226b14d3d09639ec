//! Rung 8: let the hardware do the fetching. On Hopper, warps only give orders.
//!
//! ```text
//! global --TMA--> ring of stages --wgmma--> registers --stmatrix--> outbox --TMA--> global
//!        producers                 warpgroups, ROWS × 64 each
//! ```
//!
//! In `mma` every thread works out addresses, copies its share and loads pieces into registers.
//! Here a few producer threads ask the copy engine for whole tiles, and the tensor cores read them
//! from shared memory by themselves. `parts/ring.rs` has the barriers that pace all this.

use super::parts::outbox::Outbox;
use super::parts::ring::{consumer_registers, Corners, Ring, Role, Stage};
use super::parts::schedule::pieces;
use super::parts::slices::{self, Sides};
use crate::tilings::ring::{box_rows, holds_finished, DEPTH};
use cuda_std::thread;
use kit::raw::hopper::launch;
use kit::raw::hopper::tma::{CachePolicy, TensorMap};
use kit::raw::hopper::wgmma::{self, Descriptor, Multiply, Sums};
use kit::raw::layout::{GROUP_COLS, GROUP_THREADS};
use kit::raw::{Bf16, Half, F16};

/// The tallest tile that fits in the registers which a thread starts with.
const FITS_UNAIDED: usize = 96;

/// `BOX` is the rows of C that leave at a time, and `REGISTERS` what each consumer gets. With `HOLDS`,
/// those are enough to keep a finished tile while the next is summed. `read_once` has the L2 cache
/// drop A and B before anything else.
///
/// # Safety
/// The maps describe matrices of these sizes, with the tiles that [`Ring`] and [`Outbox`] need.
/// If there are slices, `partial` holds a C for each. Shared memory has room for `stages` stages,
/// at least `ROWS / 64` of them, and for the outboxes if a block takes several tiles.
#[inline(always)]
unsafe fn product<
    T: Half,
    const ROWS: usize,
    const BOX: usize,
    const REGISTERS: usize,
    const HOLDS: bool,
>(
    [a, b, c]: [&TensorMap; 3],
    partial: *mut f32,
    sides: Sides,
    (stages, patches): (u32, [u32; 3]),
    read_once: bool,
) where
    Sums<ROWS>: Multiply,
{
    if thread::thread_idx_x() == 32 {
        a.prefetch();
        b.prefetch();
        c.prefetch();
    }
    let corners = Corners::<ROWS>::new(patches);
    let ring = Ring::<ROWS>::new(stages);
    launch::take_turn();
    match Role::take::<REGISTERS>(ROWS > FITS_UNAIDED) {
        Role::Consumer(group) => {
            consume::<T, ROWS, BOX, HOLDS>(ring, corners, group, (c, partial), sides)
        }
        Role::Producer(number) => {
            ring.produce(number, ([[a, b]], 1), (corners, sides), CachePolicy::new(read_once));
        }
        Role::Idle => {}
    }
}

#[inline(always)]
unsafe fn consume<T: Half, const ROWS: usize, const BOX: usize, const HOLDS: bool>(
    mut ring: Ring<ROWS>,
    corners: Corners<ROWS>,
    group: usize,
    (c, partial): (&TensorMap, *mut f32),
    sides: Sides,
) where
    Sums<ROWS>: Multiply,
{
    let mut outbox = Outbox::<ROWS, BOX>::new(ring.end(), group);
    let mut sums = Sums::<ROWS>::ZERO;
    let steps = pieces(sides.length(), DEPTH);
    for [top, left] in corners {
        if !HOLDS {
            outbox.send_all(c);
            // Tells the compiler that the old sums need no registers meanwhile.
            sums = Sums::ZERO;
        }
        let (mut step, mut in_use) = (0, ring.next);
        while step == 0 || HOLDS && !outbox.is_empty() {
            if step < steps {
                in_use =
                    multiply::<T, ROWS>(&mut ring, &mut sums, group, (step > 0).then_some(in_use));
            }
            if HOLDS && !outbox.is_empty() {
                outbox.send_box(c);
            }
            step += 1;
        }
        // The same without the tests, which would take longer than a small tile's products.
        for _ in step..steps {
            in_use = multiply::<T, ROWS>(&mut ring, &mut sums, group, Some(in_use));
        }
        sums.wait::<0>();
        in_use.release();
        let left = left + group * GROUP_COLS;
        if slices::are_several() {
            let t = thread::thread_idx_x() as usize % GROUP_THREADS;
            sums.store(sides.of_c(partial).from(top, left), t);
        } else {
            outbox.hold(sums.round::<T>(), [top, left]);
        }
    }
    if !outbox.is_empty() {
        outbox.send_last(c, |index| ring.stage(index).b(group));
    }
}

/// Starts one step's products and returns its stage. Releases that of the step `before`, if any.
#[inline(always)]
unsafe fn multiply<T: Half, const ROWS: usize>(
    ring: &mut Ring<ROWS>,
    sums: &mut Sums<ROWS>,
    group: usize,
    before: Option<Stage<ROWS>>,
) -> Stage<ROWS>
where
    Sums<ROWS>: Multiply,
{
    let stage = ring.next_full();
    wgmma::begin();
    for piece in 0..DEPTH / wgmma::DEPTH {
        let r = piece * wgmma::DEPTH;
        let (a, b) = (Descriptor::of_a(stage.a, r), Descriptor::of_b(stage.b(group), r));
        sums.multiply_add::<T>(a, b, before.is_some() || r > 0);
    }
    wgmma::commit();
    if let Some(before) = before {
        wgmma::wait::<1>();
        before.release();
    }
    stage
}

macro_rules! entries {
    ($($rows:tt rows, $threads:tt threads;)*) => {$(
        entries!(@for [$rows, "_bf16"], $threads, Bf16, $rows);
        entries!(@for [$rows, "_f16"], $threads, F16, $rows);
    )*};
    (@for [$($name:tt),*], $threads:tt, $type:ty, $rows:tt) => {
        entry_named!(["wgmma_", $($name),*], [$threads, 1],
            (a: TensorMap, b: TensorMap, c: TensorMap, partial: *mut f32, read_once: u32, stages: u32,
                down: u32, across: u32, band: u32, rows: u32, inner: u32, cols: u32, slice: u32) {
                const REGISTERS: usize = consumer_registers($threads);
                const HOLDS: bool = holds_finished($rows, $threads / GROUP_THREADS - 1);
                let (sides, ring) = (Sides { rows, inner, cols, slice }, (stages, [down, across, band]));
                product::<$type, $rows, { box_rows($rows) }, REGISTERS, HOLDS>(
                    [&a, &b, &c], partial, sides, ring, read_once != 0,
                );
            }
        );
    };
}

wgmma_variants!(entries);
