//! That `verify` fails the usual mistakes, that every plan is right, and that the f32 kernel keeps what its
//! parts cannot carry.

use std::collections::BTreeSet;

use half::bf16;
use warplab_ops::attention::{Family, Shape, plan};
use warplab_runtime::raw::Start;

use super::kernels::{ONLINE, SPLIT};
use super::*;
use crate::bytes::Bytes;
use crate::ops::kernel::Overrides;
use crate::ops::testing::passes_verify;
use crate::outcome::Outcome;
use crate::task::launch_all;
use crate::{Device, run};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mistake {
    None,
    NoMaximum,
    MaximumStartsAtZero,
    SumDoesNotFade,
    NoScale,
    MaskFromTheTop,
    MaskOffByOne,
    HeadsTakeTurns,
    LastKeyLeftOut,
    WeightsInBf16,
    NanIsDropped,
}

/// An online softmax in f32.
fn attend(problem: &Problem, mistake: Mistake) -> Array {
    let shape @ Shape { heads, kv_heads, queries, keys, d, is_causal } =
        flat_shape(&problem.shape, problem.is_causal);
    let [q, k, v] = [0, 1, 2].map(|input| problem.inputs[input].values::<f32>());
    let scale = if mistake == Mistake::NoScale { 1.0 } else { 1.0 / (d as f32).sqrt() };
    let of_row = |row: usize| {
        let (head, i) = (row / queries, row % queries);
        let kv_head = match mistake {
            Mistake::HeadsTakeTurns => head % kv_heads,
            _ => head / (heads / kv_heads),
        };
        let seen = match mistake {
            Mistake::MaskFromTheTop if is_causal => keys.min(i + 1),
            Mistake::MaskOffByOne => keys.min(shape.seen_by(i) + 1),
            Mistake::LastKeyLeftOut if keys > 128 => shape.seen_by(i).min(keys - 1),
            _ => shape.seen_by(i),
        };
        let starts_at_zero = matches!(mistake, Mistake::NoMaximum | Mistake::MaximumStartsAtZero);
        let (mut max, mut sum, mut acc) =
            (if starts_at_zero { 0.0 } else { f32::MIN }, 0.0, vec![0.0; d]);
        for start in (0..seen).map(|j| (kv_head * keys + j) * d) {
            let score = (0..d).map(|c| q[row * d + c] * k[start + c]).sum::<f32>() * scale;
            let new_max = if mistake == Mistake::NoMaximum { 0.0 } else { score.max(max) };
            let (fade, weight) = ((max - new_max).exp(), (score - new_max).exp());
            let weight = if mistake == Mistake::NanIsDropped { weight.max(0.0) } else { weight };
            sum = if mistake == Mistake::SumDoesNotFade { sum } else { sum * fade } + weight;
            let weight = if mistake == Mistake::WeightsInBf16 {
                bf16::from_f32(weight).into()
            } else {
                weight
            };
            (0..d).for_each(|c| acc[c] = acc[c] * fade + weight * v[start + c]);
            max = new_max;
        }
        acc.into_iter().map(move |acc| if seen == 0 { 0.0 } else { acc / sum })
    };
    Array::from_values(&problem.inputs[0].shape, (0..heads * queries).flat_map(of_row)).unwrap()
}

#[test]
fn verify_passes_plain_f32_and_fails_each_usual_mistake() {
    use Mistake::*;
    #[rustfmt::skip]
    let all = [
        None, NoMaximum, MaximumStartsAtZero, SumDoesNotFade, NoScale, MaskFromTheTop, MaskOffByOne,
        HeadsTakeTurns, LastKeyLeftOut, WeightsInBf16, NanIsDropped,
    ];
    for mistake in all {
        let passes = passes_verify(&ONLINE, Element::F32, |problem| attend(problem, mistake));
        assert_eq!(passes, mistake == None, "{mistake:?}");
    }
}

/// The bound is by norms, and would let small columns be lost. Plain f32 keeps them, and so must the parts.
#[test]
fn split_is_as_good_as_f32_in_each_column_however_far_apart_they_lie() {
    let sizes = |far: f32| move |index: usize| [far, 1.0, 1.0 / far][index % 24 % 3];
    for (far_in_qk, far_in_v) in [(1.0, 1.0), (30.0, 30.0), (1e12, 1.0), (1.0, 1e12)] {
        let mut problem =
            Problem::random(&Attention, Element::F32, &[1, 1, 1, 20, 140, 24], Normal, 0).unwrap();
        let scales = [sizes(far_in_qk), sizes(1.0 / far_in_qk), sizes(far_in_v)];
        for (input, scale) in problem.inputs.iter_mut().zip(scales) {
            input.values_mut::<f32>().iter_mut().zip(0..).for_each(|(value, i)| *value *= scale(i));
        }
        let run =
            run::run(&SPLIT, &Device::simulator(), &problem, Overrides::default(), None).unwrap();
        let (found, plain) = (run.results[0].values::<f32>(), attend(&problem, Mistake::None));
        for (index, (found, plain)) in found.iter().zip(plain.values::<f32>()).enumerate() {
            assert!(
                (found - plain).abs() < 2e-6 * scales[2](index),
                "{index}: {found}, not {plain}"
            );
        }
    }
}

/// `verify` meets only the plans that its shapes choose. Later keys are the larger, so the reference of
/// the softmax has to rise in some steps and not in others.
#[test]
fn every_plan_is_right_on_ragged_shapes_whose_scores_grow() {
    let (device, mut tried) = (warplab_runtime::Device::simulator(), BTreeSet::new());
    #[rustfmt::skip]
    let cases = [
        (Element::Bf16, [1, 1, 1, 200, 330, 88], true), (Element::F16, [1, 2, 1, 35, 270, 24], false),
        (Element::F16, [1, 1, 1, 270, 200, 31], true), (Element::Bf16, [1, 2, 1, 1, 2200, 40], false),
        (Element::F32, [1, 1, 1, 2, 300, 7], true),
    ];
    for (element, sides, is_causal) in cases {
        let mut problem = Problem::random(&Attention, element, &sides, Normal, 0).unwrap();
        let (shape, k) = (flat_shape(&sides, is_causal), &mut problem.inputs[1]);
        let grown = |i: usize| reference::real(k, i) as f32 * (1 + 6 * i / k.len()) as f32;
        *k = Array::from_values(&k.shape, (0..k.len()).map(grown))
            .unwrap()
            .convert(element)
            .unwrap();
        problem.is_causal = is_causal;
        let upload = |input: &Array| {
            device.allocate("input", element, &input.shape, Start::Input(input.bytes.as_slice()))
        };
        let [q, k, v] = [0, 1, 2].map(|input| upload(&problem.inputs[input]).unwrap());
        let family = if shape.queries <= 2 { Family::Decode } else { Family::Pipelined };
        for plan in family.plans(device.info(), element, shape) {
            let out = device.allocate("out", element, q.shape(), Start::Uninitialised).unwrap();
            let launches = family.launches(&device, shape, Some(plan), [&q, &k, &v, &out]).unwrap();
            let mut outcome = Outcome::default();
            launch_all(&device, &launches, &mut outcome).unwrap();
            assert!(outcome.faults.is_empty(), "{plan:?}: {}", outcome.faults[0]);
            let out =
                Array { element, shape: out.shape().into(), bytes: Bytes::read(&out).unwrap() };
            let mismatch = problem.check(&[out], &[]).mismatch.map(|it| it.message);
            assert_eq!(mismatch, None, "{plan:?} at {sides:?}");
            tried.insert((plan::name(plan.tile), plan.slices(shape) > 1));
        }
    }
    // Each tile and `decode`, and the three of those that take slices.
    assert_eq!(tried.len(), plan::TILES.len() + 1 + 3, "{tried:?}");
}

#[test]
fn a_sample_says_so_and_still_finds_a_nan_anywhere() {
    let problem = Problem::random(&Attention, Element::F32, &[1, 1, 1, 50_000, 500, 1], Zeros, 0);
    let (problem, mut out) = (problem.unwrap(), Array::zeroed(Element::F32, &[50_000]).unwrap());
    let verdict = problem.check(std::slice::from_ref(&out), &[]);
    assert!(verdict.mismatch.is_none() && verdict.agreement.contains("on a sample of"));
    out.values_mut::<f32>()[7] = f32::NAN;
    assert_eq!(problem.check(&[out], &[]).mismatch.unwrap().index, 7);
}
