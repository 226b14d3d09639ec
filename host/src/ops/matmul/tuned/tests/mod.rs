mod accuracy;
mod mutations;
mod schedule;

use std::collections::BTreeSet;

use rayon::prelude::*;
use warplab_ops::matmul::CHOSEN_FROM;
use warplab_ops::ptx;
use warplab_ops::tilings::persistent::TileSchedule;

use super::*;
use crate::Device;
use crate::ops::matmul::operation::Matmul;
use crate::ops::operation::Problem;
use crate::ops::random::{Pattern, Values};
use crate::outcome::Outcome;
use crate::task::{Given, Task};

fn device(sm: u32, sm_count: u32) -> DeviceInfo {
    DeviceInfo { sm, sm_count, ..Device::simulator().info().clone() }
}

fn random(element: Element, shape: [usize; 3], values: Values) -> Problem {
    Problem::random(&Matmul, element, &shape, values, 7).unwrap()
}

fn candidates(gemm: Gemm) -> impl Iterator<Item = Candidate> {
    use Rung::*;
    let rungs =
        [SharedTiles, DoubleBuffered, VectorLoads, WarpTiles, SafeMma, SafeWgmma].map(Family::Safe);
    let usable =
        CHOSEN_FROM.into_iter().chain(rungs).filter(move |it| it.types().contains(&gemm.element));
    usable.flat_map(move |family| family.candidates(gemm))
}

fn task_of<'a>(candidate: &'a Candidate, problem: &'a Problem) -> Task<'a> {
    Task::new(problem.given(), |stream, inputs| work_of(candidate, stream, inputs))
}

/// Runs it on whole numbers, and returns the entries that it launched.
fn check_exactly(candidate: &Candidate, device: &Device) -> Vec<String> {
    let problem = random(candidate.gemm.element, candidate.gemm.sides(), Values::Whole);
    let outcome = checked(candidate, &problem, device);
    assert!(!outcome.has_fallen_back, "{:?}", paths(candidate));
    outcome.outline.work.launches.iter().map(|launch| launch.entry.to_string()).collect()
}

fn checked(candidate: &Candidate, problem: &Problem, device: &Device) -> Outcome {
    let mut outcome = device.run(&task_of(candidate, problem)).unwrap();
    let what = format!("{:?}: {:?}", problem.shape, paths(candidate));
    assert_eq!(outcome.faults, [], "{what}");
    assert_eq!(problem.check(&outcome.take_results().unwrap(), &[]).mismatch, None, "{what}");
    outcome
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

/// On a device of a few SMs, small shapes reach the slices, the clusters, and persistent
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
    let modules = [&ptx::TURING, &ptx::AMPERE, &ptx::HOPPER]
        .map(|it| warplab_ptx::Module::parse(it.text).unwrap());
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
                let (file, entry) = candidate.entry();
                let sm = file.module(&entry).sm;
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
        |shape| choose(Gemm::new(&h100, Element::F32, shape), Some(Family::Split)).unwrap();
    assert_eq!([of_shape(&[4096; 3]).parts, of_shape(&deep).parts], [3, 2]);

    let (small, simulator) = (Candidate { parts: 2, ..of_shape(&[8; 3]) }, Device::simulator());
    check_exactly(&small, &simulator);
    let mut wide = random(Element::F32, [8; 3], Values::Normal);
    Pattern::Cosines.impose_on(&mut wide.inputs[0]);
    assert!(checked(&small, &wide, &simulator).has_fallen_back);
}

/// One value of each input is not finite, so most tiles are sound and a few start again.
fn carries_what_is_not_finite(device: &Device, sm_count: u32, shape: [usize; 3]) {
    let mut problem = random(Element::F32, shape, Values::Normal);
    let [a, b] = &mut problem.inputs[..] else { panic!("a product has two inputs") };
    (a.values_mut()[shape[1] + 70], b.values_mut()[5]) = (f32::NAN, f32::INFINITY);
    let gemm = Gemm::new(&self::device(90, sm_count), Element::F32, &shape);
    let mut all =
        [Family::Split, Family::FusedSplit].map(|family| family.candidates(gemm)).concat();
    let mut taken = BTreeSet::new();
    all.retain(|it| taken.insert((it.entry().1, it.slices() > 1)));
    assert_eq!(all.len(), 10);
    for candidate in all {
        let has_fallen_back = checked(&candidate, &problem, device).has_fallen_back;
        assert_eq!(has_fallen_back, candidate.family == Family::Split);
    }
}

#[test]
fn each_split_carries_what_is_not_finite_whole_and_in_slices() {
    carries_what_is_not_finite(&Device::simulator(), 8, [133, 139, 70]);
}

#[test]
fn a_block_of_the_fallback_takes_tile_after_tile() {
    let mut problem = random(Element::F32, [260, 70, 130], Values::Normal);
    problem.inputs[0].values_mut()[130 * 70] = f32::NAN;
    let gemm = Gemm::new(&device(90, 2), Element::F32, &problem.shape);
    let split = choose(gemm, Some(Family::Split)).unwrap();
    assert!(checked(&split, &problem, &Device::simulator()).has_fallen_back);
}

#[test]
#[ignore = "needs an H100"]
fn each_split_carries_what_is_not_finite_on_hopper() {
    carries_what_is_not_finite(&Device::gpu().unwrap(), 132, [333, 1555, 270]);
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
                // A dry run looks at no values.
                let given = [&shape[..2], &shape[1..]].map(|shape| Given {
                    name: "input",
                    element,
                    shape,
                    start: Start::Input(&[]),
                });
                let candidate = choose(Gemm::new(device, element, &shape), None).unwrap();
                let task = Task::new(given.into(), |stream, inputs| {
                    // The host need have no room for the result.
                    Ok(Work { results: vec![], ..work_of(&candidate, stream, inputs)? })
                });
                let what = format!("{element} {shape:?} on sm_{}", device.sm);
                let all = task.validate(device).expect(&what).outline.bytes();
                assert!(all - needed <= needed + (65 << 20), "{what}");
            }
        }
    }
}
