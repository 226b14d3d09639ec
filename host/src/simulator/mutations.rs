//! Takes the waits out of the tuned kernels, one at a time. The simulator has to find a race each
//! time, except at the places listed here with their reasons.

use rayon::prelude::*;
use warplab_ptx::Module;
use warplab_sim::{Fault, FaultKind};

use crate::catalogue;
use crate::device::Device;
use crate::ops::kernel::Overrides;
use crate::ops::operation::Problem;
use crate::ops::random::Values;
use crate::plan::{DeviceInfo, Launch};

/// The start of an instruction, what replaces it, and words that the report of the race must have.
type Mutation = (&'static str, &'static str, &'static str);

/// Makes each mutation in one place at a time, throughout the kernel's own entry. Returns the places
/// where that goes unnoticed, each as the instruction and which of its kind it is.
fn unnoticed(
    kernel: &str,
    shape: [usize; 3],
    mutations: &[Mutation],
) -> Vec<(&'static str, usize)> {
    let (kernel, device) = (catalogue::find(kernel).unwrap(), Device::simulator());
    // With two multiprocessors, a persistent block takes tile after tile even of a small product.
    let small = DeviceInfo { multiprocessors: 2, ..device.info().clone() };
    let faults = |change: &dyn Fn(&mut Launch)| -> Vec<Fault> {
        let problem =
            Problem::random(kernel.operation, kernel.types[0], &shape, Values::Normal, 0).unwrap();
        let mut plan = kernel.prepare(&small, &problem, Overrides::default()).unwrap().plan;
        // The product itself is the launch that has tiles in shared memory.
        change(plan.launches.iter_mut().find(|launch| launch.dynamic_shared_bytes > 0).unwrap());
        device.run(&plan).unwrap().faults
    };
    let own = std::cell::OnceCell::new();
    assert_eq!(faults(&|launch| _ = own.set(launch.clone())), []);
    let own = own.into_inner().unwrap();
    let (text, lines) = (&own.module.text, &own.module.entry(&own.entry).unwrap().lines);
    let start_of =
        |line: u32| text.split_inclusive('\n').take(line as usize - 1).map(str::len).sum();
    let (start, end): (usize, usize) = (start_of(*lines.start()), start_of(*lines.end()));

    let mut places = Vec::new();
    for &mutation in mutations {
        let found = text[start..end].match_indices(mutation.0).enumerate();
        let before = places.len();
        places.extend(found.map(|(nth, (at, _))| (mutation, nth, start + at)));
        assert!(places.len() > before, "{} has no {}", own.entry, mutation.0);
    }
    let missed = places.into_par_iter().filter(|&((from, to, words), _, at)| {
        let mutant = Module::parse([&text[..at], to, &text[at + from.len()..]].concat()).unwrap();
        let faults = faults(&|launch| launch.module = mutant.clone());
        !faults.iter().any(|fault| fault.kind == FaultKind::Race && fault.message.contains(words))
    });
    missed.map(|((from, ..), nth, _)| (from, nth)).collect()
}

const COPIES: &[Mutation] = &[
    ("cp.async.wait_group", "// ", "an asynchronous copy"),
    ("cp.async.commit_group", "// ", "an asynchronous copy"),
    ("bar.sync", "// ", ""),
];

const PRODUCTS: &[Mutation] = &[
    ("mbarrier.try_wait.parity.shared::cta.b64 ended,", "mov.pred ended, 1; // ", "a tile load"),
    ("wgmma.wait_group", "// ", "wgmma"),
    ("wgmma.commit_group", "// ", "wgmma"),
    ("wgmma.fence", "// ", "no wgmma.fence"),
];

const STORES: &[Mutation] = &[
    ("fence.proxy.async", "// ", "no proxy fence"),
    ("cp.async.bulk.wait_group", "// ", "tile store"),
    ("bar.warp.sync", "// ", "tile store"),
];

/// The last wait is for copies past the end of the sum, which nobody reads. The checker lets a
/// thread exit before those have landed.
#[test]
fn kernels_with_cp_async_need_their_waits() {
    assert_eq!(unnoticed("pipelined", [30, 200, 24], COPIES), [("cp.async.wait_group", 2)]);
    assert_eq!(unnoticed("mma", [40, 400, 24], COPIES), [("cp.async.wait_group", 1)]);
}

/// Between products into the same sums, which no thread has touched meanwhile, PTX asks for no fence.
#[test]
fn kernels_with_wgmma_need_their_waits() {
    let later_fences = [1, 2, 3, 4].map(|nth| ("wgmma.fence", nth));
    assert_eq!(unnoticed("wgmma", [8, 640, 8], PRODUCTS), later_fences);
    assert_eq!(unnoticed("split", [8, 400, 8], PRODUCTS), []);
}

#[test]
fn tile_stores_need_their_fences_and_their_waits() {
    assert_eq!(unnoticed("wgmma", [8, 8, 768], STORES), []);
}
