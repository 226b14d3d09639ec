//! Races, and each way of ordering accesses. Most kernels here are tried with and without one part.

use warplab_sim::FaultKind::{Barrier, OutOfBounds, Race};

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

/// Block 0 waits for block 1, which has not even started when it begins to.
fn message(send: &str, look: &str, then: &str) -> Kernel {
    let body = format!(
        "setp.eq.u32 p, b, 0; @p bra WAIT; st.global.u32 [data+4], 42; {send} ret;
        WAIT: {look} setp.eq.u32 p, x, 0; @p bra WAIT; {then} ld.global.u32 x, [data+4];"
    );
    kernel(2, 1, body)
}

#[test]
fn a_fence_and_a_flag_order_blocks() {
    message(
        "membar.gl; atom.global.exch.b32 x, [data], 1;",
        "atom.global.or.b32 x, [data], 0;",
        "",
    )
    .needs("membar.gl;");
    message(
        "membar.gl; st.volatile.global.u32 [data], 1;",
        "ld.volatile.global.u32 x, [data];",
        "",
    )
    .needs("membar.gl;");
}

#[test]
fn a_fence_for_one_block_does_not() {
    message(
        "membar.cta; atom.global.exch.b32 x, [data], 1;",
        "atom.global.or.b32 x, [data], 0;",
        "membar.gl;",
    )
    .fails(Race, "data[1]");
}

#[test]
fn a_release_needs_an_acquire() {
    let release = "st.release.gpu.global.u32 [data], 1;";
    message(release, "ld.acquire.gpu.global.u32 x, [data];", "").passes();
    message(release, "ld.relaxed.gpu.global.u32 x, [data];", "fence.acq_rel.gpu;")
        .needs("fence.acq_rel.gpu;");
}

#[test]
fn a_write_after_the_fence_is_not_published() {
    let send = "membar.gl; st.global.u32 [data+4], 43; atom.global.exch.b32 x, [data], 1;";
    message(send, "atom.global.or.b32 x, [data], 0;", "membar.gl;").fails(Race, "data[1]");
}

#[test]
fn a_lock_is_handed_between_lanes_warps_and_blocks() {
    let locked = kernel(
        3,
        40,
        "LOCK: atom.global.cas.b32 x, [data], 0, 1; setp.ne.u32 p, x, 0; @p bra LOCK;
        ld.global.u32 x, [data+4]; add.u32 x, x, 1; st.global.u32 [data+4], x;
        membar.gl; atom.global.exch.b32 x, [data], 0;",
    );
    assert_eq!(locked.passes()[..2], [0, 120]);
    locked.needs("membar.gl;");
}

#[test]
fn the_last_of_many_blocks_may_read_what_all_wrote() {
    let last = kernel(
        3000,
        2,
        "st.global.u32 [mine+4], 1; bar.sync 0; @!first ret;
        membar.gl; atom.global.add.u32 x, [data], 1; setp.ne.u32 p, x, 2999; @p ret;
        mov.u64 at, data; mov.u32 b, 0;
        SUM: ld.global.u32 x, [at+4]; add.u32 y, y, x; add.u64 at, at, 4;
        add.u32 b, b, 1; setp.lt.u32 p, b, 6000; @p bra SUM; st.global.u32 [data+24004], y;",
    );
    assert_eq!(last.passes()[6001], 6000);
    last.needs("bar.sync 0;");
}

#[test]
fn a_barrier_for_the_whole_grid_completes() {
    let across = kernel(
        132,
        64,
        "st.global.u32 [mine+4], b; bar.sync 0; @!first bra REST;
        membar.gl; red.global.add.u32 [data], 1;
        SPIN: ld.acquire.gpu.global.u32 x, [data]; setp.lt.u32 p, x, 132; @p bra SPIN;
        REST: bar.sync 1; ld.global.u32 x, [data+33792];",
    );
    across.needs("bar.sync 1;");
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
