//! How long a candidate takes, from a cold cache.
//!
//! The model is a roofline with five roofs. `terms` counts what a launch asks of each, and `rates`
//! says what one of each count costs. The five overlap, but not fully, so together they take between
//! their greatest and their sum. Some time, such as the launch's own, overlaps with nothing.
//!
//! `warplab tune` measures a GPU and writes `rates`: see docs/performance.md.

#[rustfmt::skip]
pub mod rates;
mod terms;

pub use terms::{LIMITS, Limit, Term, terms};

use super::candidates::{Candidate, Family};

/// The sets of kernels that are alike enough to share rates, as the columns of `rates`.
pub const GROUPS: [&str; 12] = [
    "registers",
    "pipelined",
    "unaligned pipelined",
    "mma",
    "flat mma",
    "unaligned mma",
    "wgmma",
    "split",
    "fused-split",
    "thin",
    "16-bit thin",
    "shallow",
];

/// Its place in [`GROUPS`].
pub fn group(candidate: &Candidate) -> usize {
    let name = match (candidate.family, candidate.variant.aligned) {
        // These have one candidate each, and `matmul` weighs only that of `registers`.
        (Family::Safe(_), _) => "registers",
        (Family::Pipelined, true) => "pipelined",
        (Family::Pipelined, false) => "unaligned pipelined",
        // It suits only a few rows, where DRAM is the limit and not the tensor cores.
        (Family::Mma, true) if candidate.variant.name.contains("flat") => "flat mma",
        (Family::Mma, true) => "mma",
        (Family::Mma, false) => "unaligned mma",
        (Family::Wgmma, _) => "wgmma",
        (Family::Split, _) => "split",
        (Family::FusedSplit, _) => "fused-split",
        (Family::Thin, _) if candidate.gemm.element.bytes() == 2 => "16-bit thin",
        (Family::Thin, _) => "thin",
        (Family::Shallow, _) => "shallow",
    };
    GROUPS.iter().position(|group| *group == name).expect("every group is listed")
}

/// Each variant is compiled by itself, and so has a factor of its own on these.
pub const SCALED_LIMITS: [Limit; 2] = [Limit::Serial, Limit::Issue];

pub fn nanoseconds(candidate: &Candidate) -> f64 {
    let (group, variant) = (group(candidate), candidate.variant_name());
    let mut times = [0.0; LIMITS];
    for (term, (_, rates)) in terms(candidate).iter().zip(rates::RATES) {
        times[term.limit as usize] += term.count * rates[group];
    }
    if let Some((_, factors)) = rates::FACTORS.iter().find(|(name, _)| *name == variant) {
        for (limit, factor) in SCALED_LIMITS.into_iter().zip(factors) {
            times[limit as usize] *= factor;
        }
    }
    let [serial, overlapping @ ..] = times;
    serial + blend(&overlapping, rates::OVERLAP[group])
}

/// Adds times up at this power: 1 gives their sum, and infinity their greatest.
pub fn blend(times: &[f64], power: f64) -> f64 {
    times.iter().map(|time| time.powf(power)).sum::<f64>().powf(power.recip())
}
