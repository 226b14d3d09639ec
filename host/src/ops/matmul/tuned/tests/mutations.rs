//! Takes the waits out of the tuned kernels, one at a time. The simulator has to find a race each
//! time, except at the places listed here with their reasons.

use std::sync::Arc;

use rayon::prelude::*;
use warplab_ptx::Module;
use warplab_sim::FaultKind;

use super::{Candidate, Gemm, candidates, device, random, work_of};
use crate::Device;
use crate::ops::random::{Pattern, Values};
use crate::scalar::Element::{self, Bf16, F32};
use crate::task::Task;

/// The start of an instruction, what replaces it, and words that the report of the race must have.
type Mutation = (&'static str, &'static str, &'static str);

/// This entry on two SMs, where a persistent block takes tile after tile even of a small
/// product. Blocks are as narrow as they can be, and form a cluster if they can.
fn case(entry: &str, element: Element, shape: [usize; 3], slices: usize) -> Candidate {
    candidates(Gemm::new(&device(90, 2), element, &shape))
        .filter(|candidate| candidate.entry().1 == entry && candidate.slices() == slices)
        .min_by_key(|candidate| (candidate.block[0], candidate.cluster != [2, 1]))
        .unwrap()
}

/// Makes each mutation in one place at a time, throughout the entry that the cases share. Returns the
/// places where none of them notices, each as the instruction and which of its kind it is.
fn unnoticed(
    cases: &[(Candidate, Option<Pattern>)],
    mutations: &[Mutation],
) -> Vec<(&'static str, usize)> {
    let (simulator, (file, entry)) = (Device::simulator(), cases[0].0.entry());
    let faults = |(candidate, pattern): &(Candidate, Option<Pattern>), module: &Arc<Module>| {
        let gemm = candidate.gemm;
        let mut problem = random(gemm.element, gemm.sides(), Values::Normal);
        pattern.inspect(|pattern| pattern.impose_on(&mut problem.inputs[0]));
        let task = Task::new(problem.given(), |stream, inputs| {
            let mut work = work_of(candidate, stream, inputs)?;
            work.launches.iter_mut().find(|own| own.entry == entry).unwrap().module =
                module.clone();
            Ok(work)
        });
        simulator.run(&task).unwrap().faults
    };
    let alone = file.module(&entry);
    cases.iter().for_each(|case| assert_eq!(faults(case, &alone), []));
    let text = &alone.text;

    let mut places = Vec::new();
    for &mutation in mutations {
        let found = text.match_indices(mutation.0).enumerate();
        let before = places.len();
        places.extend(found.map(|(nth, (at, _))| (mutation, nth, at)));
        assert!(places.len() > before, "{entry} has no {}", mutation.0);
    }
    let missed = places.into_par_iter().filter(|&((from, to, words), _, at)| {
        let mutant = Module::parse([&text[..at], to, &text[at + from.len()..]].concat()).unwrap();
        let mut faults = cases.iter().flat_map(|case| faults(case, &mutant));
        !faults.any(|fault| fault.kind == FaultKind::Race && fault.message.contains(words))
    });
    missed.map(|((from, ..), nth, _)| (from, nth)).collect()
}

const COPIES: &[Mutation] = &[
    ("cp.async.wait_group", "// ", "an asynchronous copy"),
    ("cp.async.commit_group", "// ", "an asynchronous copy"),
    ("bar.sync", "// ", ""),
];

const BARRIER: Mutation =
    ("mbarrier.try_wait.parity.shared::cta.b64 ended,", "mov.pred ended, 1; // ", "a tile load");

const PRODUCTS: &[Mutation] = &[
    ("wgmma.wait_group", "// ", "wgmma"),
    ("wgmma.commit_group", "// ", "wgmma"),
    ("wgmma.fence", "// ", "no wgmma.fence"),
];

const STORES: &[Mutation] = &[
    ("fence.proxy.async", "// ", "no proxy fence"),
    ("cp.async.bulk.wait_group", "// ", "tile store"),
    ("bar.sync", "// ", "tile store"),
];

#[test]
fn kernels_with_cp_async_need_their_waits() {
    // The last wait is for copies past the end of the sum, which nobody reads. The checker lets a
    // thread exit before those have landed.
    let pipelined = [(case("pipelined_small", F32, [30, 200, 24], 1), None)];
    assert_eq!(unnoticed(&pipelined, COPIES), [("cp.async.wait_group", 2)]);
    let mma =
        [1, 2].map(|slices| (case("mma_small_bf16", Bf16, [40, 320 * slices, 24], slices), None));
    assert_eq!(unnoticed(&mma, COPIES), []);
}

/// The last barrier guards no tile: it keeps a block alive while the rest of its cluster may signal it.
/// And between products into the same accumulators, which no thread has touched meanwhile, PTX asks for no fence.
#[test]
fn wgmma_needs_its_waits() {
    let wgmma = [(case("wgmma_64_bf16", Bf16, [640, 320, 8], 1), None)];
    let missed = unnoticed(&wgmma, &[&[BARRIER], PRODUCTS, STORES].concat());
    assert_eq!(missed, [(BARRIER.0, 3), ("wgmma.fence", 1)]);
}

/// The last barrier is that of `wgmma`.
#[test]
fn the_splits_need_their_waits() {
    // A step frees all its stages at once, so the pipeline's length decides which part has to wait.
    let (split, three_parts) = (case("split", F32, [129, 448, 8], 1), Some(Pattern::Cosines));
    let mut shorter = split;
    shorter.variant.tiling.stages -= 1;
    let cases = [(split, None), (split, three_parts), (shorter, three_parts)];
    assert_eq!(unnoticed(&cases, &[&[BARRIER], PRODUCTS].concat()), [(BARRIER.0, 8)]);
    let fused = case("fused_split_32x64", F32, [8, 200, 8], 1);
    let fused = [(fused, None), (fused, Some(Pattern::OneNan))];
    assert_eq!(unnoticed(&fused, &[COPIES, PRODUCTS, &STORES[..1]].concat()), []);
}
