//! Races, and each way of ordering accesses. Most kernels here are tried with and without one part.

use warplab_sim::FaultKind::{Barrier, MissingFence, OutOfBounds, Race};

use crate::support::{Kernel, kernel};

/// Each thread writes its word of S, and reads that of the thread whose number differs by a bit.
fn swap(threads: u32, bit: u32, between: &str) -> Kernel {
    kernel(
        1,
        threads,
        format!(
            "st.shared.u32 [slot], t;\n{between}\nxor.b32 slot, slot, {}; ld.shared.u32 x, [slot];",
            4 * bit
        ),
    )
}

#[test]
fn a_barrier_orders_a_block() {
    swap(64, 32, "bar.sync 0;").needs("bar.sync 0;");
}

#[test]
fn a_warp_is_not_in_lockstep() {
    swap(32, 1, "bar.warp.sync -1;").needs("bar.warp.sync -1;");
}

#[test]
fn volatile_does_not_put_a_warp_in_lockstep() {
    let mut volatile = swap(32, 1, "");
    volatile.body = volatile.body.replace(".shared", ".volatile.shared");
    volatile.fails(Race, "S[");
}

#[test]
fn a_warp_barrier_orders_only_the_lanes_that_it_names() {
    let halves = "and.b32 x, t, 16; shl.b32 x, 0xffff, x; bar.warp.sync x;";
    swap(32, 8, halves).passes();
    swap(32, 16, halves).fails(Race, "");
    swap(64, 32, "bar.warp.sync -1;").fails(Race, "");
}

#[test]
fn a_shuffle_orders_nothing() {
    swap(32, 1, "shfl.sync.bfly.b32 x, t, 1, 31, -1;").fails(Race, "");
}

#[test]
fn a_named_barrier_orders_only_its_own_warps() {
    let pairs = "shr.u32 x, t, 6; add.u32 x, x, 1; bar.sync x, 64;";
    swap(128, 32, pairs).passes();
    swap(128, 64, pairs).fails(Race, "");
}

#[test]
fn arriving_at_a_barrier_orders_one_way() {
    let handing = |before: &str, after: &str| {
        let producer = format!("{before} bar.arrive 1, 64; {after} ret;");
        kernel(
            1,
            64,
            format!(
                "setp.ge.u32 p, t, 32; @p bra CONSUMER; {producer} CONSUMER: bar.sync 1, 64; ld.shared.u32 x, [slot+-128];"
            ),
        )
    };
    handing("st.shared.u32 [slot], t;", "").passes();
    handing("", "st.shared.u32 [slot], t;").fails(Race, "");
}

#[test]
fn a_reader_between_two_ordered_readers_is_not_forgotten() {
    let body = "ld.global.u32 x, [data]; shr.u32 y, t, 5; setp.eq.u32 p, y, 1; @p ret;
        bar.sync 1, 64; @first st.global.u32 [data], 1;";
    let race = kernel(1, 96, body).fails(Race, "data[0]");
    assert_eq!(race.parties[0].thread.thread[0] / 32, 1);
}

#[test]
fn no_barrier_orders_two_blocks() {
    let race = kernel(
        2,
        1,
        "ld.global.u32 x, [data];\nbar.sync 0;\nsetp.eq.u32 p, b, 1; @p st.global.u32 [data], 1;",
    )
    .fails(Race, "data[0]");
    assert_eq!(
        race.parties
            .iter()
            .map(|party| (party.thread.block[0], party.location.line))
            .collect::<Vec<_>>(),
        [(0, 2), (1, 4)]
    );
}

#[test]
fn neighbouring_bytes_do_not_race_and_overlapping_ones_do() {
    let bytes = "cvt.u64.u32 at, t; add.u64 at, at, data; ld.global.u32 x, [data]; bar.sync 0; st.global.u8 [at], t;";
    assert_eq!(kernel(1, 4, bytes).passes()[0], 0x0302_0100);
    kernel(1, 4, format!("{bytes} @first ld.global.v2.u32 {{x, y}}, [data];"))
        .fails(Race, "data[0]");
}

#[test]
fn atomics_race_only_with_plain_accesses() {
    assert_eq!(kernel(50, 33, "red.global.add.u32 [data], 2;").passes()[0], 3300);
    kernel(2, 1, "red.global.add.u32 [data], 2; ld.global.u32 x, [data];")
        .fails(Race, "atomically updates");
}

const INIT: &str = "@first mbarrier.init.shared.b64 [S+504], 64; bar.sync 0;";
const ARRIVE: &str = "mbarrier.arrive.shared.b64 at, [S+504];";
const WAIT: &str = "WAIT: mbarrier.try_wait.shared.b64 p, [S+504], at; @!p bra WAIT;";

#[test]
fn an_mbarrier_orders_those_who_wait_for_it() {
    for wait in [WAIT.to_owned(), WAIT.replace("try_wait", "test_wait")] {
        let mut swapped = swap(64, 32, &format!("{ARRIVE} {wait}"));
        swapped.body.insert_str(0, INIT);
        swapped.needs(&wait);
    }
}

#[test]
fn an_mbarrier_must_be_seen_to_be_initialised() {
    kernel(1, 64, format!("{INIT} {ARRIVE}")).needs("bar.sync 0;");
}

#[test]
fn an_mbarrier_that_expects_too_many_is_waited_for_forever() {
    kernel(1, 32, format!("{INIT} {ARRIVE} {WAIT}")).fails(Barrier, "waits for an mbarrier");
}

#[test]
fn a_copy_is_unreadable_until_its_own_group_is_waited_for() {
    let copies = |pending: u32| {
        let copy = |offset| {
            format!("cp.async.ca.shared.global [slot+{offset}], [mine], 4; cp.async.commit_group;")
        };
        kernel(
            1,
            32,
            format!(
                "{} {} cp.async.wait_group {pending}; ld.shared.u32 x, [slot];",
                copy(0),
                copy(128)
            ),
        )
    };
    copies(1).passes();
    copies(2).fails(Race, "an asynchronous copy by thread 0 of block 0 writes S[0]");
}

#[test]
fn a_copy_fills_what_it_does_not_read_with_zeros() {
    let body = "st.global.v2.u32 [data], {-1, -1}; cp.async.cg.shared.global [S], [data], 16, 6; cp.async.wait_all;
        ld.shared.v2.u32 {x, y}, [S]; st.global.v2.u32 [data+16], {x, y}; ld.shared.u32 x, [S+12];";
    assert_eq!(kernel(1, 1, body).passes()[4..6], [u32::MAX, 0xffff]);
}

#[test]
fn a_cluster_shares_memory_between_its_barriers() {
    let sync = "barrier.cluster.arrive; barrier.cluster.wait;";
    let reading = |first: &str, last: &str| {
        let body = format!(
            "st.shared.u32 [slot], b; {first} mov.u32 x, %cluster_ctarank; xor.b32 x, x, 1;
            mapa.shared::cluster.u32 slot, slot, x; ld.shared::cluster.u32 x, [slot]; st.global.u32 [mine], x; {last}"
        );
        Kernel { cluster: 2, ..kernel(4, 1, body) }
    };
    assert_eq!(reading(sync, sync).passes()[..4], [1, 0, 3, 2]);
    reading("", sync).fails(Race, "S[0]");
    reading(sync, "").fails(OutOfBounds, "has exited");
}

#[test]
fn a_relaxed_arrival_or_wait_orders_nothing_without_a_fence() {
    let (arrive, wait) = (
        ARRIVE.replace("arrive", "arrive.relaxed.cta"),
        WAIT.replace("try_wait", "try_wait.relaxed.cta"),
    );
    for fence in ["fence.release.cta;", "fence.acquire.cta;"] {
        let mut swapped =
            swap(64, 32, &format!("fence.release.cta; {arrive} {wait} fence.acquire.cta;"));
        swapped.body.insert_str(0, INIT);
        swapped.needs(fence);
    }
}

#[test]
fn a_wait_for_a_stores_reads_frees_its_source_only() {
    let stored = |wait: &str, then: &str| {
        let body = format!(
            "st.shared.v4.u32 [S], {{1, 2, 3, 4}}; fence.proxy.async; cp.async.bulk.global.shared::cta.bulk_group [data], [S], 16;
            cp.async.bulk.commit_group; cp.async.bulk.wait_group{wait} 0; {then}"
        );
        kernel(1, 1, body)
    };
    stored(".read", "st.shared.u32 [S], 0;").is_clean();
    stored("", "ld.global.u32 x, [data];").is_clean();
    stored(".read", "ld.global.u32 x, [data];")
        .fails(Race, "a tile store by thread 0 of block 0 writes data[0]");
}

#[test]
fn tma_needs_a_proxy_fence_for_the_memory_that_it_reads() {
    let loaded = |fence: &str| {
        let body = format!(
            "mbarrier.init.shared.b64 [S+504], 1; st.global.u32 [data], 7; {fence}
            mbarrier.arrive.expect_tx.shared.b64 at, [S+504], 16;
            cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [S], [data], 16, [S+504]; {WAIT}"
        );
        kernel(1, 1, body)
    };
    loaded("fence.proxy.async;").is_clean();
    loaded("fence.proxy.async.global;").is_clean();
    loaded("fence.proxy.async.shared::cta;").warns(MissingFence, "no proxy fence");
}

#[test]
fn a_block_must_outlast_a_visit_whichever_runs_first() {
    let sync = "barrier.cluster.arrive; barrier.cluster.wait;";
    for visitor in 0..2 {
        let visiting = |first: &str, last: &str| {
            let body = format!(
                "{first} setp.eq.u32 p, b, {visitor}; mapa.shared::cluster.u32 slot, slot, {}; @p st.shared::cluster.u32 [slot], 1; {last}",
                1 - visitor
            );
            Kernel { cluster: 2, ..kernel(2, 1, body) }
        };
        visiting(sync, &sync.replace("arrive", "arrive.relaxed")).is_clean();
        visiting("", sync).fails(Race, "may not have started");
        let faults = visiting(sync, "").try_run().unwrap().findings.faults;
        assert!(matches!(&faults[..], [fault] if fault.message.contains("exited")), "{faults:#?}");
    }
}

#[test]
fn one_store_of_one_value_is_no_race_among_neighbours() {
    kernel(1, 128, "st.shared.u32 [S], b; bar.sync 0; ld.shared.u32 x, [S];").is_clean();
    kernel(1, 32, "st.global.v2.u32 [data], {b, 7};").is_clean();
    kernel(1, 32, "shr.u32 x, t, 4; st.shared.v2.u32 [S], {7, x};").fails(Race, "S[0]");
    kernel(1, 64, "shr.u32 x, t, 5; st.shared.u32 [S], x;").fails(Race, "S[0]");
    kernel(1, 64, "st.global.u32 [data], 1;").fails(Race, "data[0]");
    kernel(2, 1, "st.global.u32 [data], 1;").fails(Race, "data[0]");
}

#[test]
fn a_value_that_is_thrown_away_cannot_race() {
    for load_first in [true, false] {
        let racing = |load: &str, then: &str| {
            let store = "@first st.global.u32 [data+4], 1;";
            let [one, other] = if load_first { [load, store] } else { [store, load] };
            kernel(
                1,
                2,
                format!(
                    ".reg .b32 z; setp.eq.u32 q, t, 9; {one} {other} {then} st.global.u32 [mine+8], x;"
                ),
            )
        };
        racing("ld.global.u32 z, [data+4];", "").is_clean();
        racing("ld.global.v2.u32 {x, z}, [data];", "").is_clean();
        racing("ld.global.v2.u32 {z, x}, [data];", "").fails(Race, "data[1]");
        racing("ld.global.u32 z, [data+4];", "selp.u32 x, z, 0, q;").is_clean();
        racing("ld.global.u32 z, [data+4];", "selp.u32 x, 0, z, q;").fails(Race, "data[1]");
    }
}
