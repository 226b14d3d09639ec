//! The trace and the recording. The counters are held against Nsight Compute in the host's tests.

use warplab_estimate::Views;
use warplab_ptx::Type;
use warplab_sim::{Entry, Recording, Watch};

use crate::support::{Kernel, kernel};

fn views(mut kernel: Kernel, limit: usize) -> Views {
    kernel.settings.watch = Watch {
        profiler: Some(warplab_estimate::profiler(true)),
        trace: Some(limit),
        record: Some(100 * limit),
        ..kernel.settings.watch
    };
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

/// Each entry in a word or two, and each access with its values.
fn story(recording: &Recording) -> Vec<String> {
    let tell = |entry: &Entry| match entry {
        Entry::Start { block } => Some(format!("block {}", recording.blocks[*block].block[0])),
        Entry::Access { pattern, values, .. } => {
            let lowest: Vec<_> = values.iter().step_by(4).flatten().collect();
            Some(format!(
                "{:?} {} {lowest:?}",
                pattern.action, recording.arrays[pattern.array].name
            ))
        }
        Entry::Barrier { .. } => Some("barrier".into()),
        Entry::Gap { accesses, .. } => Some(format!("gap of {accesses}")),
        Entry::Fault { number, .. } => number.map(|number| format!("fault {number}")),
        Entry::Contents { .. } | Entry::Lost { .. } | Entry::Stopped { .. } => None,
    };
    recording.entries.iter().filter_map(tell).collect()
}

#[test]
fn a_recording_has_what_each_lane_wrote_and_where_the_fault_showed() {
    let body = "st.shared.u32 [S], t; bar.sync 0; ld.shared.u32 x, [S];";
    let recording = views(kernel(1, 2, body), 100).recording.unwrap();
    assert_eq!(
        story(&recording),
        ["block 0", "Write S [0, 1]", "fault 0", "barrier", "Read S [1]"]
    );
}

#[test]
fn a_recording_with_no_room_left_still_has_what_led_to_a_fault() {
    let body = "mov.u32 x, 0; L: st.shared.u32 [slot], x; add.u32 x, x, 1; setp.lt.u32 p, x, 2000; @p bra L;
        mov.u32 y, %ctaid.x; setp.eq.u32 p, y, 70; @p trap;";
    let story = story(&views(kernel(100, 1, body), 7000).recording.unwrap());
    let end = &story[story.len() - 1026..];
    assert_eq!([&end[0], &end[1024], &end[1025]], ["gap of 976", "Write S [207]", "fault 0"]);
    assert!(story.contains(&"block 5".into()) && !story.contains(&"block 69".into()));
}

#[test]
fn an_array_with_no_declared_type_has_that_of_its_arithmetic() {
    for (arithmetic, ty) in [("add.f32 x, x, x;", Type::F32), ("add.s32 x, x, x;", Type::S32)] {
        let body = format!("st.shared.b32 [slot], t; ld.shared.b32 x, [slot]; {arithmetic}");
        let arrays = views(kernel(1, 1, body), 100).recording.unwrap().arrays;
        let shared = arrays.iter().find(|array| array.name == "S").unwrap();
        assert_eq!((shared.element, shared.is_guess), (Some(ty), true));
    }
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
    assert!((1..10).contains(&recording.blocks.len()) && recording.total_blocks == 100);

    stores.settings.watch.only_block = Some([70, 0, 0]);
    let chosen = views(stores, 8);
    assert_eq!(chosen.trace.unwrap().stores[0].target.index, 280);
    assert_eq!(chosen.counters.unwrap().total.global_store_sectors, 100);
}
