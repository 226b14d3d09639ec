//! The launches that prepare the inputs of `split`, and why its result stays within the bound.
//!
//! The bound is K + 16 units of 2⁻²⁴ Σ|a||b|. A tensor core adds 16 products to a running sum.
//! It cuts each of the 17 off 25 bits below the largest, half a unit each, and then cuts the total to
//! an f32, two more. "Largest" goes by stored exponents, so a subnormal factor counts as the least
//! normal number.
//!
//! Let no scaled value that is not zero lie more than F times below the least normal f16. Then:
//!
//! | loss | units |
//! | --- | --- |
//! | what two parts miss of a, and of b | 8 F |
//! | low × low, which is left out | 4 F² |
//! | high × high: the products of one instruction, cut as if they were F² times as large | 8 F² |
//! | the same for the rest of one step, after which the sum starts afresh | 32 + 10 |
//! | adding up the steps, and the slices | K / 64 + 1 |
//! | the cross terms, which are at most F / 1024 of the whole | 1.32 K × F / 1024 |
//!
//! A short sum has fewer products to cut than the table allows for, and F = 1. Three bf16 parts are
//! exact and never subnormal. They lose 2 units in the terms left out, and their cross terms are at
//! most 1 / 127 of the whole, in five times as many instructions.

use super::candidates::{Candidate, Gemm};
use super::{FUSED_SPLIT, PIPELINED};
use crate::ops::kernel::Kernel;
use crate::plan::{Arg, BufferId, Plan, Role, blocks, launch, number, pointer};
use crate::ptx;
use crate::scalar::Element;
use crate::tilings::STREAMING_THREADS;
use crate::tilings::splitting::{MAX_PARTS, PATCH, part_stride};

/// Who takes over an input that this many parts cannot carry, and why.
pub fn fallback(parts: usize) -> (&'static Kernel, &'static str) {
    match parts {
        MAX_PARTS => (
            &PIPELINED,
            "it holds a value that is not finite, or very large values beside much smaller ones",
        ),
        _ => (&FUSED_SPLIT, "two f16 parts cannot hold it, and a third would take too much memory"),
    }
}

/// F of the table above. It grows with K, because so does the chance that ordinary
/// values hold one that is nearly zero.
pub fn subnormal_reach(k: usize) -> f32 {
    ((k as f32 - 64.0) / 16.0).clamp(1.0, 1024.0).sqrt()
}

/// Returns each part of A and of B, and the parameters that tell `split` how they were scaled.
pub fn add_to(
    plan: &mut Plan,
    &Candidate { gemm, parts: room, .. }: &Candidate,
    inputs: [BufferId; 2],
    refused: Arg,
) -> ([[BufferId; 2]; MAX_PARTS], Vec<Arg>) {
    let Gemm { m, k, n, .. } = gemm;
    let lines = m + n;
    // One buffer, so that one call zeroes it: the flags of `OutOfRange`, and then each line's range.
    let survey = plan.add_buffer("survey", Element::U32, &[1 + lines, 2], Role::Zeroed);
    let (out_of_range, ranges) = (pointer(survey, 0), pointer(survey, 2));
    // In bytes, because `split` takes them as f32 and `split_values` as bits.
    let shape = [2, lines, size_of::<f32>()];
    let factors = pointer(plan.add_buffer("factors", Element::U8, &shape, Role::Scratch), 0);
    let mut add_part = |part| {
        [("a", m, k), ("b", k, n)].map(|(name, rows, cols)| {
            let shape = [rows, part_stride(cols)];
            plan.add_buffer(&format!("{name}_{part}"), Element::U16, &shape, Role::Scratch)
        })
    };
    let (high, middle) = (add_part("high"), add_part("middle"));
    // With no room for it, the last part is never touched.
    let parts = [high, middle, if room == MAX_PARTS { add_part("low") } else { middle }];

    let pointers =
        |buffers: &[BufferId]| buffers.iter().map(|&buffer| pointer(buffer, 0)).collect();
    let (inputs, sides): (Vec<Arg>, _) = (pointers(&inputs), gemm.sides().map(number));
    let patches = |rows: usize, cols: usize| rows.div_ceil(PATCH.m) * cols.div_ceil(PATCH.n);
    let over_patches = |entry, args: &[&[Arg]]| {
        let grid = [blocks(patches(m, k) + patches(k, n), 1), 1, 1];
        launch(&ptx::HOPPER, entry, grid, [PATCH.threads as u32, 1, 1], args.concat())
    };
    let scales = vec![out_of_range, factors];
    let floor = Arg::F32(half::f16::MIN_POSITIVE.to_f32() / subnormal_reach(k));
    let choice =
        [vec![ranges.clone()], scales.clone(), vec![floor, number(room), number(lines)]].concat();
    let threads = STREAMING_THREADS as u32;
    plan.launches.extend([
        over_patches("survey_lines", &[&inputs, &[ranges], &sides]),
        launch(
            &ptx::HOPPER,
            "choose_scales",
            [blocks(lines, threads), 1, 1],
            [threads, 1, 1],
            choice,
        ),
        over_patches(
            "split_values",
            &[&inputs, &scales, &[refused], &pointers(parts.as_flattened()), &sides],
        ),
    ]);
    (parts, scales)
}
