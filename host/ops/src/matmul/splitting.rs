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

use warplab_runtime::raw::{AnyBuffer, Arg, Element, Launch, Start, blocks};
use warplab_runtime::{Result, Stream, f16};

use super::candidates::{Candidate, Gemm};
use crate::ptx::{self, launch, number, row_of};
use crate::tilings::STREAMING_THREADS;
use crate::tilings::splitting::{MAX_PARTS, PATCH, part_stride};

/// F of the table above. It grows with K, because so does the chance that ordinary
/// values hold one that is nearly zero.
pub fn subnormal_reach(k: usize) -> f32 {
    ((k as f32 - 64.0) / 16.0).clamp(1.0, 1024.0).sqrt()
}

pub(super) struct Splitting<'a> {
    gemm: Gemm,
    /// How many parts there is memory for.
    room: usize,
    inputs: [&'a AnyBuffer; 2],
    /// One buffer, so that one call zeroes it: the flags of `OutOfRange`, and then each line's range.
    pub survey: AnyBuffer,
    factors: AnyBuffer,
    /// Each part of A and of B.
    pub parts: [[AnyBuffer; 2]; MAX_PARTS],
}

impl<'a> Splitting<'a> {
    pub fn new(stream: &Stream, candidate: &Candidate, inputs: [&'a AnyBuffer; 2]) -> Result<Self> {
        let Candidate { gemm: gemm @ Gemm { m, k, n, .. }, parts: room, .. } = *candidate;
        let survey = stream.allocate("survey", Element::U32, &[1 + m + n, 2], Start::Zeros)?;
        // In bytes, because `split` takes them as f32 and `split_values` as bits.
        let shape = [2, m + n, size_of::<f32>()];
        let factors = stream.allocate("factors", Element::U8, &shape, Start::Uninitialised)?;
        let of = |name, rows, cols| {
            stream.allocate(name, Element::U16, &[rows, part_stride(cols)], Start::Uninitialised)
        };
        let part = |a, b| -> Result<_> { Ok([of(a, m, k)?, of(b, k, n)?]) };
        let (high, middle) = (part("a_high", "b_high")?, part("a_middle", "b_middle")?);
        // With no room for it, the last part is never touched.
        let low = if room == MAX_PARTS { part("a_low", "b_low")? } else { middle.clone() };
        Ok(Self { gemm, room, inputs, survey, factors, parts: [high, middle, low] })
    }

    /// The parameters that tell a kernel how the parts are scaled.
    pub fn scales(&self) -> [Arg; 2] {
        [&self.survey, &self.factors].map(Arg::pointer)
    }

    /// These find each line's range, and from that its scale and the kind of parts.
    pub fn choice_of_scales(&self) -> [Launch; 2] {
        let (Gemm { m, k, n, .. }, ranges) = (self.gemm, Arg::Pointer(self.survey.clone(), 2));
        let floor = Arg::of(f16::MIN_POSITIVE.to_f32() / subnormal_reach(k));
        let [out_of_range, factors] = self.scales();
        let args =
            vec![ranges.clone(), out_of_range, factors, floor, number(self.room), number(m + n)];
        let block = row_of(STREAMING_THREADS);
        [
            self.over_patches("survey_lines", [ranges]),
            launch(&ptx::HOPPER, "choose_scales", [blocks(m + n, block[0]), 1, 1], block, args),
        ]
    }

    /// This one writes the parts.
    pub fn parting(&self) -> Launch {
        let parts = self.parts.as_flattened().iter().map(Arg::pointer);
        self.over_patches("split_values", self.scales().into_iter().chain(parts))
    }

    /// `own` are the arguments between the inputs and the sides.
    fn over_patches(&self, entry: &'static str, own: impl IntoIterator<Item = Arg>) -> Launch {
        let Gemm { m, k, n, .. } = self.gemm;
        let patches = |rows: usize, cols: usize| rows.div_ceil(PATCH.m) * cols.div_ceil(PATCH.n);
        let grid = [blocks(patches(m, k) + patches(k, n), 1), 1, 1];
        let args =
            self.inputs.map(Arg::pointer).into_iter().chain(own).chain([m, k, n].map(number));
        launch(&ptx::HOPPER, entry, grid, row_of(PATCH.threads), args.collect())
    }
}
