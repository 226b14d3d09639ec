mod accuracy;
mod mutations;
mod schedule;

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::*;
use crate::ops::kernel::Overrides;
use crate::ops::matmul::operation::Matmul;
use crate::ops::operation::Problem;
use crate::ops::random::{Pattern, Values};
use crate::plan::Role;
use crate::run::take_results;
use crate::tilings::persistent::TileSchedule;
use crate::validate::ValidPlan;
use crate::{Device, ptx};

fn device(sm: u32, sm_count: u32) -> DeviceInfo {
    DeviceInfo { sm, sm_count, ..Device::simulator().info().clone() }
}

fn random(element: Element, shape: [usize; 3], values: Values) -> Problem {
    Problem::random(&Matmul, element, &shape, values, 7).unwrap()
}

fn candidates(gemm: Gemm) -> impl Iterator<Item = Candidate> {
    let all = FAMILIES.into_iter().chain([
        (Family::SharedTiles, &SHARED_TILES),
        (DOUBLE_BUFFERING, &DOUBLE_BUFFERED),
        (VECTOR_LOADING, &VECTOR_LOADS),
        (WARP_TILING, &WARP_TILES),
    ]);
    let usable = all.filter(move |(_, kernel)| kernel.types.contains(&gemm.element));
    usable.flat_map(move |(family, _)| family.candidates(gemm))
}

fn plan_of<'a>(candidate: &Candidate, problem: &'a Problem) -> (Plan<'a>, Planned) {
    let mut plan = Plan::default();
    let inputs = [0, 1].map(|which| {
        let input = &problem.inputs[which];
        plan.add_buffer("input", input.element, &input.shape, Role::Input(input.bytes.as_slice()))
    });
    let planned = candidate.add_to(&mut plan, inputs);
    (plan, planned)
}

/// Runs it on whole numbers, and returns the entries that it launched.
fn check_exactly(candidate: &Candidate, device: &Device) -> Vec<String> {
    let problem = random(candidate.gemm.element, candidate.gemm.sides(), Values::Whole);
    let (plan, planned) = plan_of(candidate, &problem);
    let mut outcome = device.run(&plan).unwrap();
    let what = format!("{:?}: {:?}", problem.shape, paths(candidate));
    assert_eq!(outcome.faults, [], "{what}");
    assert!(!planned.refusal.is_some_and(|refusal| outcome.has_raised(refusal.flag)), "{what}");
    let results = take_results(&plan, &planned.results, &mut outcome).unwrap();
    assert_eq!(problem.check(&results, &[]).mismatch, None, "{what}");
    plan.launches.iter().map(|launch| launch.entry.clone()).collect()
}

/// What sets a candidate's way through the code apart from the others'.
fn paths(candidate: &Candidate) -> Vec<String> {
    let Candidate { family, gemm, cluster, block, .. } = *candidate;
    let (entry, sliced) = (candidate.entry().1, candidate.slices() > 1);
    let mut paths = vec![entry.clone(), format!("{sliced} {}", gemm.element)];
    if gemm.element == Element::F16 {
        return paths;
    }
    let alignment = [gemm.k, gemm.n].map(|side| side.trailing_zeros().min(3));
    let goes_on = candidate.waves() > 1;
    paths.push(format!("{family:?} {alignment:?} {} {sliced}", candidate.variant.aligned));
    if candidate.is_persistent() {
        paths.extend([
            format!("{entry} {goes_on}"),
            format!("{family:?} {cluster:?} {goes_on}"),
            format!("{family:?} {block:?} {goes_on} {}", candidate.raster_height()),
        ]);
        let TileSchedule { left, right, .. } = candidate.tile_schedule();
        let (is_uneven, has_two_regions) = (left.taller > 0, right.across > 0);
        paths.extend([
            format!("{entry} {}", left.height),
            format!("{family:?} {cluster:?} {is_uneven} {has_two_regions} {sliced}"),
            format!("{family:?} {block:?} {goes_on} {}", candidate.lead()),
        ]);
    } else if family == Family::Thin {
        paths.push(format!("thin {:?}", block.map(|side| side.ilog(32))));
    }
    paths
}

/// Planned for a few SMs, small shapes reach the slices, the clusters, and persistent
/// blocks that take tile after tile.
#[test]
fn every_entry_and_every_path_is_exact_and_free_of_faults() {
    let (mut taken, mut chosen) = (BTreeSet::new(), Vec::new());
    for (sm_count, shape) in [
        (4, [37, 139, 67]),
        (5, [70, 200, 72]),
        (4, [35, 70, 134]),
        (1, [260, 136, 8]),
        (5, [300, 8, 136]),
    ] {
        for element in [Element::F32, Element::Bf16, Element::F16] {
            for candidate in candidates(Gemm::new(&device(90, sm_count), element, &shape)) {
                let before = taken.len();
                taken.extend(paths(&candidate));
                chosen.extend((taken.len() > before).then_some(candidate));
            }
        }
    }
    let simulator = Device::simulator();
    let entries: BTreeSet<String> =
        chosen.par_iter().flat_map(|candidate| check_exactly(candidate, &simulator)).collect();
    let modules = [&ptx::TURING, &ptx::AMPERE, &ptx::HOPPER];
    let all = modules.iter().flat_map(|module| &module.entries).map(|entry| entry.name.clone());
    assert_eq!(entries, all.filter(|name| !name.starts_with("add_")).collect());
}

/// The cost model picks only some of these, and may pick others once it is fitted again.
#[test]
#[ignore = "needs a GPU"]
fn every_path_is_exact_on_a_gpu() {
    let gpu = Device::gpu().unwrap();
    for shape in [[2500, 328, 1096], [777, 1555, 333], [130, 3002, 70]] {
        let mut taken = BTreeSet::new();
        for element in [Element::F32, Element::Bf16, Element::F16] {
            let runs_here = |candidate: &Candidate| {
                let sm = candidate.entry().0.sm;
                if sm == 90 { gpu.info().sm == sm } else { gpu.info().sm >= sm }
            };
            for candidate in candidates(Gemm::new(gpu.info(), element, &shape)).filter(runs_here) {
                let before = taken.len();
                taken.extend(paths(&candidate));
                if taken.len() > before {
                    check_exactly(&candidate, &gpu);
                }
            }
        }
    }
}

#[test]
fn matmul_chooses_by_device_type_and_shape() {
    let chosen = |sm, element, shape: [usize; 3]| fastest(&device(sm, 132), element, &shape).name;
    for (sm, in_f32, in_16_bits) in [
        (75, "registers", "registers"),
        (86, "pipelined", "mma"),
        (90, "split", "wgmma"),
        (100, "pipelined", "mma"),
    ] {
        let large = [Element::F32, Element::Bf16, Element::F16].map(|ty| chosen(sm, ty, [4096; 3]));
        assert_eq!(large, [in_f32, in_16_bits, in_16_bits]);
        assert_eq!(chosen(sm, Element::F32, [4096, 4096, 1]), "thin");
    }
    assert_eq!(chosen(90, Element::F32, [64, 4096, 14_336]), "fused-split");
    assert_eq!(chosen(90, Element::F32, [8191, 3, 8191]), "shallow");
    assert_eq!(chosen(90, Element::F32, [2307, 28, 8587]), "shallow");
    // An H100 has these two within 4% of each other, and takes over 15% longer with `thin`.
    assert!(["wgmma", "mma"].contains(&chosen(90, Element::Bf16, [1, 4096, 32_000])));
}

#[test]
fn with_no_room_for_a_third_part_split_hands_wide_inputs_to_fused_split() {
    let (h100, deep) = (device(90, 132), [4096, 11_008, 4096]);
    assert_eq!(fastest(&h100, Element::F32, &deep).name, "split");
    let of_shape =
        |shape| quickest(Family::Split.candidates(Gemm::new(&h100, Element::F32, shape))).unwrap();
    assert_eq!([of_shape(&[4096; 3]).parts, of_shape(&deep).parts], [3, 2]);

    let (small, simulator) = (Candidate { parts: 2, ..of_shape(&[8; 3]) }, Device::simulator());
    check_exactly(&small, &simulator);
    let mut wide = random(Element::F32, [8; 3], Values::Normal);
    Pattern::Cosines.impose_on(&mut wide.inputs[0]);
    let (plan, planned) = plan_of(&small, &wide);
    let refusal = planned.refusal.unwrap();
    assert!(simulator.run(&plan).unwrap().has_raised(refusal.flag));
    assert_eq!(refusal.fallback.name, "fused-split");
}

/// Beyond A, B and C, a product takes at most as much again and 64 MiB.
#[test]
fn any_shape_that_fits_a_card_gets_valid_launches_and_modest_memory() {
    let sides = [1, 13, 130, 4097, 1_000_001, 9_000_001];
    let shapes = sides.into_iter().flat_map(|m| sides.map(|k| sides.map(|n| [m, k, n]))).flatten();
    let turing = DeviceInfo { max_shared_bytes: 64 << 10, ..device(75, 40) };
    let ada = DeviceInfo { max_shared_bytes: 99 << 10, ..device(89, 128) };
    for shape in shapes {
        for device in [&turing, &ada, &device(90, 132)] {
            for element in [Element::F32, Element::Bf16] {
                let needed = Gemm::new(device, element, &shape).bytes();
                if needed > 16 << 30 {
                    continue;
                }
                // Scratch, because inputs would need their values.
                let mut plan = Plan::default();
                let inputs = [&shape[..2], &shape[1..]]
                    .map(|sides| plan.add_buffer("input", element, sides, Role::Scratch));
                let overrides = Overrides::default();
                let job = Job { device, element, shape: &shape, inputs: &inputs, overrides };
                fastest(device, element, &shape).add_to(&mut plan, &job).unwrap();
                let what = format!("{element} {shape:?} on sm_{}", device.sm);
                assert_eq!(
                    ValidPlan::new(&plan, device).err().map(|error| error.to_string()),
                    None,
                    "{what}"
                );
                let all: usize = plan.buffers.iter().map(|buffer| buffer.bytes()).sum();
                assert!(all - needed <= needed + (65 << 20), "{what}");
            }
        }
    }
}
