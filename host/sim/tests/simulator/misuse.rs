//! Instructions used against their rules, and the warnings about a kernel as a whole.

use warplab_sim::FaultKind::{
    AliasedArrays, Barrier, EarlyExit, Race, TooManyRegisters, Uninitialised, WarpMask, WrongSpace,
};

use crate::support::{Kernel, kernel};

#[test]
fn a_lane_must_be_in_its_own_mask() {
    for exchange in
        ["shfl.sync.bfly.b32 x, t, 1, 31,", "vote.sync.any.pred p, first,", "bar.warp.sync"]
    {
        kernel(1, 16, format!("{exchange} 0xffff;")).is_clean();
        kernel(1, 17, format!("{exchange} 0xffff;")).fails(WarpMask, "is lane 16");
    }
}

#[test]
fn lanes_that_name_each_other_must_have_one_mask() {
    let masked = |upper: &str| {
        kernel(
            1,
            32,
            format!("setp.lt.u32 p, t, 16; selp.b32 y, 0xffff, {upper}, p; bar.warp.sync y;"),
        )
    };
    masked("0xffff0000").is_clean();
    masked("-1").fails(WarpMask, "names lane 0 in its mask 0xffffffff");
    // The upper half waits at one place while the lower half meets at another, and then joins it.
    let apart = "setp.lt.u32 p, t, 16; @p bra LOW; bar.warp.sync -1; ret; LOW: bar.warp.sync 0xffff; bar.warp.sync -1;";
    kernel(1, 32, apart).is_clean();
}

#[test]
fn a_value_from_outside_the_mask_must_not_be_used() {
    let halves = "and.b32 y, t, 16; shl.b32 y, 0xffff, y;";
    let shuffled = |bit| {
        kernel(
            1,
            32,
            format!("{halves} shfl.sync.bfly.b32 x, t, {bit}, 31, y; st.global.u32 [mine], x;"),
        )
    };
    shuffled(8).is_clean();
    shuffled(16).fails(Uninitialised, "a lane that takes no part");
}

#[test]
fn the_thread_that_shuffled_from_an_absent_lane_is_told_from_the_one_that_used_the_value() {
    let body = "setp.ge.u32 p, t, 16; @p ret; shfl.sync.down.b32 x, t, 1, 31, 0xffff;
        shfl.sync.idx.b32 x, x, 15, 31, 0xffff; setp.eq.u32 p, t, 0; @p st.global.u32 [mine], x;";
    let message = "thread 15 of block 0 shuffles a value from a lane that takes no part, and thread 0 of block 0 uses";
    kernel(1, 32, body).fails(Uninitialised, message);
}

#[test]
fn the_tensor_cores_need_the_whole_warp() {
    let mma =
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {x, x, y, y}, {t, t}, {t}, {b, b, b, b};";
    kernel(1, 32, mma).is_clean();
    kernel(1, 48, mma).fails(WarpMask, "only 16 of");
    kernel(1, 32, format!("@first ret; {mma}")).fails(WarpMask, "only 31 of");
}

#[test]
fn all_at_a_named_barrier_must_agree() {
    let arms = |one: &str, other: &str| {
        kernel(1, 96, format!("setp.lt.u32 q, t, 32; @q bra ONE; {other} ret; ONE: {one}"))
    };
    arms("bar.arrive 1, 96;", "bar.sync 1, 96;").is_clean();
    arms("bar.sync 1, 64;", "bar.sync 1, 96;").fails(Barrier, "expects 96 threads at barrier 1");
    arms("bar.arrive 1, 96; bar.arrive 1, 96;", "bar.sync 1, 96;").fails(Barrier, "again");
    arms("bar.red.or.pred p, 1, 96, q;", "bar.sync 1, 96;").fails(Barrier, "same vote");
}

#[test]
fn an_mbarrier_takes_its_count_of_arrivals_and_then_a_wait() {
    let counting = |count: u32, rest: &str| {
        kernel(1, 2, format!("@first mbarrier.init.shared.b64 [S], {count}; bar.sync 0; {rest}"))
    };
    let (arrive, wait) =
        ("mbarrier.arrive.shared.b64 at, [S];", "mbarrier.try_wait.shared.b64 p, [S], at;");
    counting(2, &[arrive, wait, arrive].concat()).is_clean();
    counting(2, &[arrive, arrive].concat()).fails(Barrier, "nobody has waited for");
    counting(1, arrive).fails(Barrier, "brings 2 arrivals to an mbarrier that expects 1");
    counting(0, "").fails(Barrier, "a count of 0");
    kernel(1, 1, "mbarrier.init.b64 [data], 1;").fails(WrongSpace, "outside shared memory");
    let remote = "xor.b32 x, b, 1; cvta.shared.u64 at, S; mapa.u64 at, at, x; mbarrier.try_wait.parity.b64 p, [at], 1;";
    Kernel { cluster: 2, ..kernel(2, 1, remote) }.fails(Barrier, "another block's");
}

#[test]
fn an_instruction_reaches_only_the_space_that_it_names() {
    let shared = "st.shared.u32 [S], 1; cvta.shared.u64 at, S;";
    kernel(1, 1, format!("{shared} ld.u32 x, [at];")).is_clean();
    kernel(1, 1, format!("{shared} ld.global.u32 x, [at];"))
        .fails(WrongSpace, "reads shared or local");
    kernel(1, 1, ".local .b32 L; cvta.local.u64 at, L; red.add.u32 [at], 1;")
        .fails(WrongSpace, "a local variable");
    let remote =
        "xor.b32 x, b, 1; mapa.shared::cluster.u32 slot, slot, x; st.shared.u32 [slot], 1;";
    Kernel { cluster: 2, ..kernel(2, 1, remote) }
        .fails(WrongSpace, "another block's shared memory");
}

#[test]
fn a_register_must_be_written_on_the_path_that_uses_it() {
    let using = |rest: &str| {
        kernel(2, 2, format!(".reg .b32 z; @first mov.u32 z, 1;\nadd.u32 x, z, 1;\n{rest}"))
    };
    using("@first st.global.u32 [mine], x; selp.u32 x, x, 0, first; st.global.u32 [mine], x;")
        .is_clean();
    let fault = using("st.global.u32 [mine], x;")
        .fails(Uninitialised, "thread 1 of block 0 reads a register");
    assert_eq!(fault.parties.iter().map(|party| party.location.line).collect::<Vec<_>>(), [3, 4]);
    let carried = ".reg .b32 z; LOOP: add.u32 z, z, 1; add.u32 x, x, 1; setp.lt.u32 p, x, 3; @p bra LOOP; st.global.u32 [mine], z;";
    kernel(1, 1, carried).fails(Uninitialised, "reads a register");
    let declarations = ".func branch() { .reg .pred never; @never trap; }";
    Kernel { declarations, ..kernel(1, 1, "call branch;") }
        .fails(Uninitialised, "reads a register");
}

#[test]
fn leaving_before_a_barrier_for_the_whole_block_is_a_warning() {
    for (test, leaver) in [("lt", 0), ("ge", 32)] {
        let leaving =
            |barrier: &str| kernel(1, 64, format!("setp.{test}.u32 p, t, 32; @p ret; {barrier}"));
        leaving("bar.sync 0;").warns(EarlyExit, &format!("thread {leaver} of block 0 exits"));
        leaving("bar.sync 1, 32;").is_clean();
    }
}

#[test]
fn two_dynamic_arrays_are_one() {
    let declarations = ".extern .shared .b32 A[]; .extern .shared .b32 B[];";
    Kernel { declarations, ..kernel(1, 1, "st.shared.u32 [A], 1;") }.is_clean();
    Kernel { declarations, ..kernel(1, 1, "st.shared.u32 [A], 1; st.shared.u32 [B], 2;") }
        .warns(AliasedArrays, "`A` and `B`");
}

#[test]
fn a_large_block_leaves_few_registers() {
    let each = |code: &str| {
        (0..96)
            .map(|n| code.replace('N', &n.to_string()).replace('M', &((n + 1) % 96).to_string()))
            .collect::<String>()
    };
    let body = format!(
        ".reg .b32 z<96>; {} LOOP: {} add.u32 x, x, 1; setp.lt.u32 p, x, b; @p bra LOOP; {} st.global.u32 [mine], y;",
        each("add.u32 zN, t, N;"),
        each("mad.lo.u32 zN, zN, zM, x;"),
        each("xor.b32 y, y, zN;")
    );
    let with_threads = |threads| {
        let mut kernel = kernel(1, threads, &body);
        kernel.settings.is_thorough = true;
        kernel
    };
    with_threads(256).is_clean();
    with_threads(1024).fails(TooManyRegisters, "leaves each 64");
}

#[test]
fn the_sums_of_a_wgmma_may_only_be_moved_until_it_is_waited_for() {
    let with = |meanwhile: &str| {
        let body = format!(
            "{{ .reg .f32 s<4>, copy; st.shared.u32 [slot], 0; fence.proxy.async; bar.sync 0;
            mov.u64 at, S; shr.u64 at, at, 4; and.b64 at, at, 0x3fff; wgmma.fence.sync.aligned;
            wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16
                {{s0, s1, s2, s3}}, {{x, x, x, x}}, at, 0, 1, 1, 0;
            wgmma.commit_group.sync.aligned; add.u32 y, t, 1; mov.f32 copy, s2; {meanwhile}
            wgmma.wait_group.sync.aligned 0; add.f32 copy, copy, s0; st.global.f32 [mine], copy; }}"
        );
        kernel(1, 128, body)
    };
    with("").is_clean();
    with("mov.f32 copy, 1.0; add.f32 copy, copy, copy;").is_clean();
    for early in ["add.f32 copy, s1, s1;", "add.f32 copy, copy, copy;"] {
        with(early).fails(Race, "a wgmma that it has not waited for");
    }
}
