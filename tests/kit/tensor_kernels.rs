//! A product of 64 × 64 matrices on the kit's raw layer, as a user might write it, in two ways.

#![no_std]

use kit::prelude::*;
use kit::raw::ampere::mma::{self, Operand};
use kit::raw::ampere::{async_copy, SharedAddress, Swizzled};
use kit::raw::hopper::tma;
use kit::raw::hopper::wgmma::{self, Descriptor, Multiply, Accumulator};
use kit::raw::{Bf16, View};

const THREADS: usize = 128;
type Square = Swizzled<64, 64>;

#[inline(always)]
unsafe fn fetch(a: *const Bf16, b: *const Bf16) -> (Square, Square) {
    let start = SharedAddress::first_tile();
    let tiles: (Square, Square) = (Swizzled(start), Swizzled(start.plus(Square::BYTES)));
    tiles.0.fetch::<Bf16, THREADS>(View::new(a, 64, 64), thread_idx().x);
    tiles.1.fetch::<Bf16, THREADS>(View::new(b, 64, 64), thread_idx().x);
    async_copy::commit();
    async_copy::wait::<0>();
    tma::fence_proxy_async();
    sync(());
    tiles
}

#[kernel(block = THREADS)]
pub unsafe fn by_warps(a: *const Bf16, b: *const Bf16, c: *mut f32) {
    let ((a, b), top, lane) = (fetch(a, b), thread_idx().x / 32 * 16, lane_id());
    for left in [0, 16, 32, 48] {
        let mut sums = [[0.0; 2]; 4];
        for r in [0, 16, 32, 48] {
            mma::multiply_add::<Bf16>(&mut sums, a.load_a([top, r], lane), b.load_b([r, left], lane));
        }
        let own = View::new(c, 64, 64).from(top + lane / 4, left + lane % 4 * 2);
        unrolled!(k in 0..8 => {
            own.set(k / 2 % 2 * 8, k / 4 * 8 + k % 2, sums[k / 2][k % 2]);
        });
    }
}

#[kernel(block = THREADS)]
pub unsafe fn by_a_warpgroup(a: *const Bf16, b: *const Bf16, c: *mut f32) {
    let ((a, b), mut sums) = (fetch(a, b), Accumulator::<64>::ZERO);
    wgmma::begin();
    unrolled!(piece in 0..4 => {
        let r = piece * wgmma::K;
        sums.multiply_add::<Bf16>(Descriptor::of_a(a, r), Descriptor::of_b(b, r), r > 0);
    });
    wgmma::commit();
    sums.wait::<0>();
    sums.store(View::new(c, 64, 64), thread_idx().x);
}
