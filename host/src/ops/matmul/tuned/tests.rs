use std::collections::BTreeSet;

use super::*;
use crate::Device;
use crate::array::Array;
use crate::ops::kernel::{Method, Overrides};
use crate::ops::matmul::operation::Matmul;
use crate::ops::operation::{Operation, Problem};
use crate::ops::random::Values;
use crate::run::run;

fn device(sm: u32, multiprocessors: u32) -> DeviceInfo {
    DeviceInfo { sm, multiprocessors, ..Device::simulator().info().clone() }
}

fn random(element: Element, shape: [usize; 3], values: Values) -> Problem {
    Problem::random(&Matmul, element, &shape, values, 7).unwrap()
}

/// Planned for a device of two multiprocessors, small shapes reach the large tiles, the slices,
/// and persistent blocks that take tile after tile.
#[test]
fn every_entry_is_exact_and_free_of_faults() {
    let cases: [(&'static Kernel, Element, &[[usize; 3]]); 7] = [
        (&SHARED_TILES, Element::F32, &[[33, 35, 37]]),
        (&REGISTERS, Element::F32, &[[130, 19, 131]]),
        (&REGISTERS, Element::Bf16, &[[130, 19, 131]]),
        (
            &PIPELINED,
            Element::F32,
            &[
                [250, 43, 252],
                [250, 43, 124],
                [250, 43, 125],
                [60, 99, 60],
                [13, 2001, 124],
                [30, 2001, 61],
            ],
        ),
        (&MMA, Element::Bf16, &[[130, 261, 125], [70, 70, 60], [9, 700, 11]]),
        (&WGMMA, Element::Bf16, &[[300, 331, 261], [520, 64, 8], [520, 130, 8]]),
        (&SPLIT, Element::F32, &[[300, 261, 131]]),
    ];
    let mut entries = BTreeSet::new();
    for (kernel, element, shapes) in cases {
        for &shape in shapes {
            let problem = random(element, shape, Values::Whole);
            let prepared = kernel.prepare(&device(90, 2), &problem, Overrides::default()).unwrap();
            let mut outcome = Device::simulator().run(&prepared.plan).unwrap();
            assert_eq!(outcome.faults, [], "{} at {shape:?}", kernel.name);
            let bytes = outcome.buffers.swap_remove(prepared.planned.results[0].0);
            let c = Array { element, shape: vec![shape[0], shape[2]], bytes };
            assert_eq!(problem.check(&[c], &[]).mismatch, None, "{} at {shape:?}", kernel.name);
            entries.extend(prepared.plan.launches.iter().map(|launch| launch.entry.to_string()));
        }
    }
    let modules = [&ptx::TURING, &ptx::AMPERE, &ptx::HOPPER];
    let all = modules.iter().flat_map(|module| &module.entries).map(|entry| entry.name.clone());
    assert_eq!(entries, all.filter(|name| !name.starts_with("add_")).collect());
}

#[test]
fn matmul_chooses_by_device_type_and_shape() {
    let chosen = |sm, element, shape: [usize; 3]| fastest(&device(sm, 132), element, &shape).name;
    for (sm, in_f32, in_bf16) in [
        (75, "registers", "registers"),
        (86, "pipelined", "mma"),
        (90, "split", "wgmma"),
        (100, "pipelined", "mma"),
    ] {
        assert_eq!(chosen(sm, Element::F32, [4096; 3]), in_f32);
        assert_eq!(chosen(sm, Element::Bf16, [4096; 3]), in_bf16);
    }
    for thin in [[256; 3], [128, 65_536, 128], [16, 4096, 4096], [8192, 8, 8192]] {
        assert_eq!(chosen(90, Element::F32, thin), "pipelined");
    }
    assert_eq!(chosen(90, Element::Bf16, [256; 3]), "mma");
}

#[test]
fn extra_memory_stays_within_the_inputs_one_output_and_64_mib() {
    let h100 = device(90, 132);
    let sides = [1, 13, 130, 513, 4097, 1_000_001, 9_000_001];
    for shape in sides.into_iter().flat_map(|m| sides.map(|k| sides.map(|n| [m, k, n]))).flatten() {
        for element in [Element::F32, Element::Bf16] {
            let mut plan = Plan::default();
            let inputs = [&shape[..2], &shape[1..]]
                .map(|sides| plan.add_buffer("input", element, sides, Role::Input(&[])));
            let overrides = Overrides::default();
            let job = Job { device: &h100, element, shape: &shape, inputs: &inputs, overrides };
            let Method::Plan(add) = fastest(&h100, element, &shape).method else {
                panic!("`fastest` chose another choice");
            };
            let result = add(&job, &mut plan).unwrap().results[0];
            let bytes = |buffer: &BufferId| plan.buffers[buffer.0].bytes();
            let needed: usize = [inputs[0], inputs[1], result].iter().map(bytes).sum();
            let all: usize = plan.buffers.iter().map(|buffer| buffer.bytes()).sum();
            let fits_a_card = needed < 80 << 30;
            assert!(!fits_a_card || all - needed <= needed + (64 << 20), "{element} {shape:?}");
        }
    }
}

/// Runs `split` on normal inputs that `change` has altered, and returns the kernel that did the work.
#[track_caller]
fn carrier(inner: usize, change: impl Fn(&mut [f32], &mut [f32])) -> &'static str {
    let mut problem = random(Element::F32, [3, inner, 2], Values::Normal);
    let [a, b] = &mut problem.inputs[..] else { panic!("a product has two inputs") };
    change(a.values_mut(), b.values_mut());
    let run = run(&SPLIT, &Device::simulator(), &problem, Overrides::default(), None).unwrap();
    assert_eq!(run.faults, []);
    assert_eq!(run.fallback.is_some(), run.chosen.name != "split");
    run.chosen.name
}

#[test]
fn what_the_split_cannot_carry_goes_to_the_cuda_cores() {
    for value in [f32::INFINITY, f32::NEG_INFINITY, f32::NAN, 1e-40, 1e-20, 1e30, f32::MAX] {
        assert_eq!(carrier(70, |a, _| a[75] = value), "pipelined", "{value} in A");
        assert_eq!(carrier(70, |_, b| b[75] = value), "pipelined", "{value} in B");
    }
    assert_eq!(carrier(70, |a, _| a[..2].copy_from_slice(&[1e20, 1e-20])), "pipelined");
    assert_eq!(carrier(70, |a, _| a.fill(1e-41)), "pipelined");
    // Scaling this row down takes the small value to exactly zero.
    let vanishing = |a: &mut [f32], _: &mut [f32]| {
        a[..70].fill(1e22);
        a[5] = 1e-35;
    };
    assert_eq!(carrier(70, vanishing), "pipelined");
}

#[test]
fn the_split_carries_rows_and_columns_of_very_different_sizes() {
    let rescale = |a: &mut [f32], b: &mut [f32]| {
        a[..70].iter_mut().for_each(|value| *value *= 1e20);
        a[70..140].iter_mut().for_each(|value| *value *= 1e-15);
        a[140..].fill(0.0);
        b.iter_mut().step_by(2).for_each(|value| *value *= 1e-12);
    };
    assert_eq!(carrier(70, rescale), "split");
    // The largest f32 below 2 would round up out of f16's range, were it scaled like its neighbours.
    assert_eq!(carrier(1, |a, _| a.fill(2.0 - f32::EPSILON)), "split");
}

/// One product makes up the whole sum, and both of its values lie far below their peaks.
#[test]
fn the_split_stays_within_the_bound_up_to_where_it_gives_up() {
    for inner in [3, 1000] {
        let carriers: BTreeSet<_> = (24..42)
            .map(|gap| {
                carrier(inner, |a, b| {
                    a.fill(0.0);
                    b.fill(0.0);
                    let small = 1.337_771_3 * 0.5f32.powi(gap);
                    (a[0], a[1], b[2], b[4]) = (1.0, small, small, 1.0);
                })
            })
            .collect();
        assert_eq!(carriers, BTreeSet::from(["pipelined", "split"]));
    }
}

#[test]
fn the_split_is_more_accurate_than_a_plain_sum() {
    for values in [Values::Normal, Values::Uniform] {
        let problem = random(Element::F32, [16, 2048, 16], values);
        let [split, plain] = [&SPLIT, &REGISTERS].map(|kernel| {
            let run =
                run(kernel, &Device::simulator(), &problem, Overrides::default(), None).unwrap();
            assert_eq!(run.chosen.name, kernel.name);
            Matmul.error(&problem, &run.results)
        });
        assert!(split < plain, "{split} against {plain} on {values:?} values");
    }
}
