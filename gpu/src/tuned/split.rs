//! f32 on the tensor cores, which take only 16-bit inputs. This is error-corrected splitting,
//! after Ootomo and Yokota, "Recovering single precision accuracy from Tensor Cores while surpassing the
//! FP32 theoretical peak performance" (2022).
//!
//! `parts/splitting.rs` has written each value as `high + low / 2048`, two f16 that keep 22 bits. So
//!
//! ```text
//! a × b  =  high × high  +  (high × low + low × high) / 2048  +  a term too small to matter
//! ```
//!
//! That is three times the work, on units that are many times as fast. Values that span more than
//! f16 can have become three bf16 instead, and take six products. The pipeline is that of `wgmma`, with
//! a stage for each part.
//!
//! Tensor cores round their accumulator toward zero, an error that adds up instead of cancelling.
//! So high × high starts afresh at every step, and is moved into an ordinary f32 sum while the
//! tensor cores work on the cross terms. Those are far smaller, and so is their error.

use super::parts::float_parts::{Parts, ThreeBf16, TwoF16};
use super::parts::pipeline::Pipeline;
use super::parts::rasterisation::ceil_div;
use super::parts::roles::{consumer_registers, Role};
use super::parts::split_k::GemmShape;
use super::parts::splitting::OutOfRange;
use super::parts::tile_scheduler::{Tile, TileScheduler};
use crate::tilings::persistent::{TileSchedule, BK, SPLIT};
use crate::tilings::splitting::MAX_PARTS;
use cuda_std::thread;
use kit::raw::ampere::warp_max;
use kit::raw::hopper::dependent_launch;
use kit::raw::hopper::tma::{CachePolicy, TensorMap};
use kit::raw::hopper::wgmma::{self, Accumulator, Descriptor, Multiply};
use kit::raw::layout::{WARPGROUP_N, WARPGROUP_THREADS};
use kit::raw::View;

const BM: usize = SPLIT[0][0];

/// Does nothing if neither kind of parts can hold the input.
///
/// # Safety
/// The maps describe each part of A and of B, with the tiles that [`Pipeline`] needs. `out_of_range` and
/// `factors` are as `choose_scales` left them, and `c` holds a matrix for each slice of K. Shared memory
/// has room for `stages` stages, which are at least two steps' worth.
#[inline(always)]
unsafe fn gemm<const REGISTERS: usize>(
    parts: [[&TensorMap; 2]; MAX_PARTS],
    (out_of_range, factors): (*const OutOfRange, *const f32),
    c: *mut f32,
    shape: GemmShape,
    (stages, schedule): (u32, TileSchedule),
) {
    let (tiles, steps) =
        (TileScheduler::new(schedule.all_of_height(BM)), ceil_div(shape.length(), BK));
    let mut pipeline = Pipeline::<BM>::new(stages);
    dependent_launch::wait_for_prior_grid();
    let (wide, too_wide) =
        (warp_max((*out_of_range).f16) != 0, warp_max((*out_of_range).bf16) != 0);
    if wide && too_wide {
        return;
    }
    match Role::take::<REGISTERS>(true) {
        Role::Consumer(group) => {
            let factors = View::new(factors, 2, shape.m + shape.n).from(usize::from(wide), 0);
            let t = thread::thread_idx_x() as usize % WARPGROUP_THREADS;
            for [top, left] in tiles.map(Tile::origin) {
                let mut acc = match wide {
                    false => multiply::<TwoF16>(&mut pipeline, steps, group),
                    true => multiply::<ThreeBf16>(&mut pipeline, steps, group),
                };
                let left = left + group * WARPGROUP_N;
                unscale(
                    &mut acc,
                    factors.from(0, top),
                    factors.from(0, shape.m as usize + left),
                    t,
                );
                acc.store(shape.of_c(c).from(top, left), t);
            }
        }
        Role::Producer(number) => {
            let used = if wide { ThreeBf16::COUNT } else { TwoF16::COUNT };
            pipeline.produce(number, (parts, used), (tiles, shape), CachePolicy::new(false));
        }
        Role::Idle => {}
    }
}

/// This thread's share of one tile of the scaled GEMM.
#[inline(always)]
unsafe fn multiply<P: Parts>(
    pipeline: &mut Pipeline<BM>,
    steps: u32,
    group: usize,
) -> Accumulator<BM> {
    let (mut total, mut highs, mut cross) =
        (Accumulator::ZERO, Accumulator::<BM>::ZERO, Accumulator::<BM>::ZERO);
    let mut before = [pipeline.next; MAX_PARTS];
    for step in 0..steps {
        let mut stages = [pipeline.next_full(); MAX_PARTS];
        for part in 1..P::COUNT {
            stages[part] = pipeline.next_full();
        }
        let add = |acc: &mut Accumulator<BM>, [of_a, of_b]: [usize; 2], keep: bool| {
            for part_of_k in 0..BK / wgmma::K {
                let kk = part_of_k * wgmma::K;
                let (a, b) = (stages[of_a].a, stages[of_b].b(group));
                acc.multiply_add::<P::Part>(
                    Descriptor::of_a(a, kk),
                    Descriptor::of_b(b, kk),
                    keep || kk > 0,
                );
            }
        };
        wgmma::begin();
        add(&mut highs, [0, 0], false);
        wgmma::commit();
        add(&mut cross, P::CROSS_TERMS[0], step > 0);
        wgmma::commit();

        // Leaves only that cross term running, so the step before is done with its stages. Starting
        // a product takes nearly as long as making it, so this must not come after all of them.
        highs.wait::<1>();
        if step > 0 {
            (0..P::COUNT).for_each(|part| before[part].release());
        }
        for term in 1..P::CROSS_TERMS.len() {
            add(&mut cross, P::CROSS_TERMS[term], true);
        }
        wgmma::commit();
        total.add(&highs, 1.0);
        before = stages;
    }
    cross.wait::<0>();
    (0..P::COUNT).for_each(|part| before[part].release());
    total.add(&cross, 1.0 / P::GAIN);
    total
}

/// Multiplies each accumulator by the factors of its row and of its column.
#[inline(always)]
unsafe fn unscale(
    acc: &mut Accumulator<BM>,
    row_factors: View<f32>,
    col_factors: View<f32>,
    t: usize,
) {
    let [row, col] = Accumulator::<BM>::first(t);
    let (row_factors, col_factors) = (row_factors.from(0, row), col_factors.from(0, col));
    let col_factors = [col_factors.get(0, 0), col_factors.get(0, 8)];
    let mut factors = [0.0; BM / 4];
    for e in 0..BM / 4 {
        factors[e] = row_factors.get(0, e / 2 * 8 + e % 2);
    }
    for e in 0..BM / 2 {
        acc.0[e] *= factors[e / 4 * 2 + e % 2] * col_factors[e / 2 % 2];
    }
}

macro_rules! entry {
    ($bm:tt rows, $threads:tt threads;) => {
        entry_named!(["split"], [$threads, 1],
            (a0: TensorMap, b0: TensorMap, a1: TensorMap, b1: TensorMap, a2: TensorMap, b2: TensorMap,
                out_of_range: *const OutOfRange, factors: *const f32, c: *mut f32, stages: u32,
                schedule: TileSchedule, m: u32, k: u32, n: u32, slice_k: u32) {
                const REGISTERS: usize = consumer_registers($threads);
                let parts = [[&a0, &b0], [&a1, &b1], [&a2, &b2]];
                let (shape, pipeline) = (GemmShape { m, k, n, slice_k }, (stages, schedule));
                gemm::<REGISTERS>(parts, (out_of_range, factors), c, shape, pipeline);
            }
        );
    };
}

split_variants!(entry);
