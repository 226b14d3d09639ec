//! Whatever the tensor cores are given to do, the result is within the bound.

use std::collections::BTreeSet;

use half::f16;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use warplab_ops::matmul::splitting::subnormal_reach;

use super::super::{FUSED_SPLIT, MMA, REGISTERS, SPLIT, WGMMA};
use super::random;
use crate::Device;
use crate::array::Array;
use crate::ops::kernel::{Kernel, Overrides};
use crate::ops::matmul::operation::Matmul;
use crate::ops::operation::{Operation, Problem};
use crate::ops::random::{Pattern, Values};
use crate::run::run;
use crate::scalar::Element;

/// Checks the result, and returns the kernel that did the work.
#[track_caller]
fn carrier(kernel: &'static Kernel, device: &Device, problem: &Problem) -> &'static str {
    let run = run(kernel, device, problem, Overrides::default(), None).unwrap();
    assert_eq!(run.faults, [], "{} at {:?}", kernel.name, problem.shape);
    assert_eq!(run.fallback.is_some(), run.chosen.name != kernel.name);
    run.chosen.name
}

/// Of `split` and of `fused-split`, on normal inputs that `change` has altered.
#[track_caller]
fn carriers(inner: usize, change: impl Fn(&mut [f32], &mut [f32])) -> [&'static str; 2] {
    let mut problem = random(Element::F32, [3, inner, 2], Values::Normal);
    let [a, b] = &mut problem.inputs[..] else { panic!("a product has two inputs") };
    change(a.values_mut(), b.values_mut());
    [&SPLIT, &FUSED_SPLIT].map(|kernel| carrier(kernel, &Device::simulator(), &problem))
}

const CARRIED: [&str; 2] = ["split", "fused-split"];

#[test]
fn what_the_parts_cannot_carry_is_still_within_the_bound() {
    for value in [f32::INFINITY, f32::NEG_INFINITY, f32::NAN, 1e30, f32::MAX] {
        assert_eq!(carriers(70, |a, _| a[75] = value), ["fused-split"; 2], "{value} in A");
        assert_eq!(carriers(70, |_, b| b[75] = value), ["fused-split"; 2], "{value} in B");
    }
    assert_eq!(carriers(70, |a, _| a[..2].copy_from_slice(&[1e20, 1e-20]))[0], "fused-split");
}

#[test]
fn tiny_values_and_lines_of_very_different_sizes_are_carried() {
    assert_eq!(carriers(70, |a, b| (a[75], b[3]) = (1e-20, 1e-40)), CARRIED);
    assert_eq!(carriers(70, |a, _| a.fill(1e-41)), CARRIED);
    let rescale = |a: &mut [f32], b: &mut [f32]| {
        a[..70].iter_mut().for_each(|value| *value *= 1e20);
        a[70..140].iter_mut().for_each(|value| *value *= 1e-15);
        a[140..].fill(0.0);
        b.iter_mut().step_by(2).for_each(|value| *value *= 1e-12);
    };
    assert_eq!(carriers(70, rescale), CARRIED);
    // The largest f32 below 2 would round up out of f16's range, were it scaled like its neighbours.
    assert_eq!(carriers(1, |a, _| a.fill(2.0 - f32::EPSILON)), CARRIED);
}

#[test]
fn softmax_rows_cosines_and_gaussians_stay_on_the_tensor_cores() {
    for pattern in [Pattern::Softmax, Pattern::Cosines, Pattern::Gaussian] {
        let mut problem = random(Element::F32, [64; 3], Values::Normal);
        for input in 0..2 {
            pattern.impose_on(&mut problem.inputs[input]);
            let both = [&SPLIT, &FUSED_SPLIT]
                .map(|kernel| carrier(kernel, &Device::simulator(), &problem));
            assert_eq!(both, CARRIED, "{pattern:?}");
        }
    }
}

/// In f16 the second value of A would be subnormal, and the last product cut off beside it.
#[test]
fn a_subnormal_part_does_not_cut_its_neighbours_off() {
    let tiny = |a: &mut [f32], b: &mut [f32]| {
        a[..3].copy_from_slice(&[1.0, 1.818_989_4e-12, 5.587_935_4e-9]);
        (b[0], b[2], b[4]) = (0.0, 1.0, 7.450_581e-9);
    };
    assert_eq!(carriers(3, tiny), CARRIED);
}

/// The table in splitting.rs, for sums long enough to fill a step's worth of it.
#[test]
fn the_losses_of_two_f16_parts_add_up_to_less_than_the_bound() {
    for inner in (48..20_000).chain((15..31).map(|power| 1 << power)) {
        let (reach, length) = (f64::from(subnormal_reach(inner)), inner as f64);
        let of_one_step = 8.0 * reach + 12.0 * reach * reach + 42.0;
        let of_all_steps = length / 64.0 + 1.0 + 1.32 * length * reach / 1024.0;
        assert!(of_one_step + of_all_steps <= length + 16.0, "{inner}");
    }
}

/// Inputs made to lose the most. Each line has one peak, which meets a zero or a small value, so
/// that the sum is made of values far below their peaks. Those are positive, so that no errors
/// cancel, and many have the bits that rounding to a part, or cutting off, changes most.
fn adversarial(seed: u64, longest: usize) -> Problem {
    const SIDE: usize = 24;
    const MANTISSAS: [u32; 6] = [0, 0x7f_ffff, 0x00_0fff, 0x00_1003, 0x00_7fff, 0x00_807f];
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let inner = (longest as f64).powf(rng.random()).round() as usize + 1;
    // How far below its peak a value may lie: around where f16 ends, or far beyond.
    let span =
        if rng.random_ratio(3, 4) { rng.random_range(25..38) } else { rng.random_range(0..200) };
    let zeros = [0.0, 0.5, 1.0 - 2.0 / inner as f64][rng.random_range(0..3)];
    let mut lines = |peak_at: usize| -> Vec<Vec<f32>> {
        let highest = if rng.random_ratio(3, 4) { 127 } else { rng.random_range(1..255) };
        let mut value = |r: usize| {
            let below = match rng.random_range(0..3) {
                _ if r == peak_at => 0,
                _ if rng.random_bool(zeros) || r < 2 && rng.random() => return 0.0,
                0 => span,
                1 => span - rng.random_range(0..=span.min(3)),
                _ => rng.random_range(0..=span),
            };
            let mantissa =
                MANTISSAS.get(rng.random_range(0..8)).copied().unwrap_or(rng.random::<u32>() >> 9);
            (f64::from(f32::from_bits(highest << 23 | mantissa)) * 0.5f64.powi(below)) as f32
        };
        (0..SIDE).map(|_| (0..inner).map(&mut value).collect()).collect()
    };
    let (rows, cols) = (lines(0), lines(1));
    let b = (0..inner).flat_map(|r| cols.iter().map(move |col| col[r]));
    let inputs =
        [Array::from_values(&[SIDE, inner], rows.concat()), Array::from_values(&[inner, SIDE], b)];
    Matmul.pose(inputs.map(Result::unwrap).into()).unwrap()
}

fn withstand(device: &Device, seeds: u64, longest: usize) {
    let carriers: BTreeSet<_> = (0..seeds)
        .into_par_iter()
        .flat_map(|seed| {
            let problem = adversarial(seed, longest);
            [&SPLIT, &FUSED_SPLIT].map(|kernel| carrier(kernel, device, &problem))
        })
        .collect();
    assert_eq!(carriers, BTreeSet::from(["fused-split", "split"]));
}

#[test]
fn adversarial_inputs_stay_within_the_bound() {
    withstand(&Device::simulator(), 40, 200);
}

#[test]
#[ignore = "needs a GPU"]
fn adversarial_inputs_stay_within_the_bound_on_hopper() {
    withstand(&Device::gpu().unwrap(), 2000, 30_000);
    subnormal_f16(&Device::gpu().unwrap());
}

/// Every f16 below 2⁻¹⁰, of which a fifth are subnormal.
fn subnormal_f16(device: &Device) {
    let mut problem = random(Element::F16, [32, 160, 32], Values::Uniform);
    let bits = (0..0x1400).map(|index: u16| index.wrapping_mul(7) % 0x1400);
    problem.inputs[0] = Array::from_values(&[32, 160], bits.map(f16::from_bits)).unwrap();
    for kernel in [&MMA, &WGMMA] {
        carrier(kernel, device, &problem);
    }
}

#[test]
fn subnormal_f16_inputs_stay_within_the_bound() {
    subnormal_f16(&Device::simulator());
}

#[test]
fn the_parts_are_more_accurate_than_a_plain_sum() {
    for values in [Values::Normal, Values::Uniform] {
        let problem = random(Element::F32, [16, 2048, 16], values);
        let [split, fused, plain] = [&SPLIT, &FUSED_SPLIT, &REGISTERS].map(|kernel| {
            let run =
                run(kernel, &Device::simulator(), &problem, Overrides::default(), None).unwrap();
            assert_eq!(run.chosen.name, kernel.name);
            Matmul.error(&problem, &run.results)
        });
        assert!(
            split.max(fused) < plain,
            "{split} and {fused} against {plain} on {values:?} values"
        );
    }
}
