//! The trace and the recording. The counters are held against Nsight Compute in the host's tests.

use warplab_sim::{Action, Views, Watch};

use crate::support::{Kernel, kernel};

fn views(mut kernel: Kernel, limit: usize) -> Views {
    kernel.settings.watch =
        Watch { counters: true, trace: Some(limit), record: Some(limit), ..kernel.settings.watch };
    kernel.try_run().unwrap().views
}

#[test]
fn an_operand_is_followed_through_shared_and_local_memory_and_a_shuffle() {
    let body = ".local .b32 L[1]; add.u32 x, t, 2; st.global.u32 [mine], x; ld.global.u32 x, [mine];
        st.shared.u32 [slot], x; ld.shared.u32 y, [slot]; st.local.u32 [L], y; ld.local.u32 y, [L];
        shfl.sync.bfly.b32 y, y, 1, 31, 3; mul.lo.u32 y, x, y; add.u32 y, y, 100; mul.lo.u32 x, x, 0;";
    let trace = views(kernel(1, 2, body), 100).trace.unwrap();
    let rows: Vec<_> = trace
        .multiply_adds
        .iter()
        .map(|row| (row.a.index, row.b.index, row.product, row.sum))
        .collect();
    assert_eq!(rows, [(0, 1, 6.0, 106.0), (1, 0, 6.0, 106.0)]);
}

#[test]
fn a_recording_has_an_interval_for_each_barrier_and_marks_the_fault() {
    let body = ".local .b32 L[1]; st.shared.u32 [slot], t; bar.sync 0; ld.shared.u32 x, [slot+4]; st.local.u32 [L], x;";
    let recording = views(kernel(2, 2, body), 100).recording.unwrap();
    let [before, after] = &recording.blocks[0].intervals[..] else { panic!("{recording:?}") };
    assert_eq!(
        (before.requests[0].action, &recording.arrays[before.requests[0].array].name[..]),
        (Action::Write, "S")
    );
    let touches: Vec<_> = after.requests[0]
        .touches
        .iter()
        .map(|touch| (touch.index, touch.value, touch.fault))
        .collect();
    assert_eq!(touches, [(1, Some(1.0), None), (2, None, Some(0))]);
    assert!(!recording.cut);
}

#[test]
fn a_long_run_keeps_its_start_or_one_block() {
    let mut stores = kernel(100, 4, "st.global.u32 [mine], t;");
    let Views { trace: Some(trace), recording: Some(recording), .. } =
        views(kernel(100, 4, &stores.body), 8)
    else {
        panic!()
    };
    assert_eq!((trace.stores.len(), trace.total_stores), (8, 400));
    assert_eq!((recording.blocks.len(), recording.total_blocks, recording.cut), (2, 100, true));

    stores.settings.watch.only_block = Some([70, 0, 0]);
    let chosen = views(stores, 8);
    assert_eq!(chosen.trace.unwrap().stores[0].target.index, 280);
    assert_eq!(chosen.counters.unwrap().total.global_store_sectors, 100);
}
