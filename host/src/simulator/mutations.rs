//! The tuned kernels must fail in the simulator once any kind of wait is taken out of their PTX.

use warplab_sim::FaultKind;

use crate::catalogue;
use crate::device::Device;
use crate::ops::random::Values;
use crate::ops::run::prepare;
use crate::ops::{Options, Problem};

/// Each mutation replaces the start of an instruction wherever it stands. It must give a race whose
/// report has the words that follow it.
fn check(kernel: &str, shape: [usize; 3], mutations: &[(&str, &str, &str)]) {
    let (kernel, device) = (catalogue::find(kernel).unwrap(), Device::simulator());
    let problem =
        Problem::random(kernel.operation, kernel.types[0], &shape, Values::Normal, 0).unwrap();
    let plan = || prepare(kernel, device.info(), &problem, Options::default()).unwrap().plan;
    assert_eq!(device.run(&plan()).unwrap().faults, []);
    for (from, to, words) in mutations {
        let texts: Vec<_> =
            plan().launches.iter().map(|launch| launch.ptx.replace(from, to)).collect();
        let mut mutant = plan();
        mutant.launches.iter_mut().zip(&texts).for_each(|(launch, text)| launch.ptx = text);
        let faults = device.run(&mutant).unwrap().faults;
        let caught = faults
            .iter()
            .any(|fault| fault.kind == FaultKind::Race && fault.message.contains(words));
        assert!(
            caught,
            "{} without {from}: {:#?}",
            kernel.name,
            faults.iter().map(ToString::to_string).collect::<Vec<_>>()
        );
    }
}

#[test]
fn kernels_with_cp_async_need_their_waits() {
    for kernel in ["pipelined", "mma"] {
        check(
            kernel,
            [40, 200, 24],
            &[
                ("cp.async.wait_group", "// ", "an asynchronous copy"),
                ("cp.async.wait_group ", "cp.async.wait_group 9; // ", "an asynchronous copy"),
                ("cp.async.commit_group", "// ", "an asynchronous copy"),
                ("bar.sync", "// ", ""),
            ],
        );
    }
}

#[test]
fn kernels_with_wgmma_need_their_waits() {
    for kernel in ["wgmma", "split"] {
        check(
            kernel,
            [130, 400, 136],
            &[
                (
                    "mbarrier.try_wait.parity.shared::cta.b64 ended,",
                    "mov.pred ended, 1; // ",
                    "a tile load",
                ),
                ("wgmma.wait_group", "// ", "wgmma"),
                ("wgmma.commit_group", "// ", "wgmma"),
                ("wgmma.fence", "// ", "no wgmma.fence"),
            ],
        );
    }
}

#[test]
fn tile_stores_need_their_fence_and_their_wait() {
    check(
        "wgmma",
        [130, 70, 264],
        &[
            ("fence.proxy.async", "// ", "no proxy fence"),
            ("cp.async.bulk.wait_group", "// ", "tile store"),
            ("bar.warp.sync", "// ", "tile store"),
        ],
    );
}
