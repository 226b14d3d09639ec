//! The number of cores changes no bit and no report.

use proptest::prelude::*;
use warplab_ptx::Type;
use warplab_sim::{Buffer, Contents, Findings, Settings, Simulator};

use crate::support::{kernel, launch, seeded};

const BLOCKS: u32 = 24;
const THREADS: u32 = 96;

/// Besides `data`, which starts as counting floats, a body has the variables `table` and `totals`.
const DECLARATIONS: &str = ".global .align 16 .b32 table[64] = {7, 8, 9}; \
    .global .align 16 .b32 totals[64] = {5, 1000}; .global .b8 format[4] = {37, 100, 32}; \
    .extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);";

/// All that can be seen of a launch, and of a second that copies `totals` out.
fn outcome(body: &str, cores: usize, is_written: bool) -> (String, usize) {
    let mut kernel = kernel(BLOCKS, THREADS, format!("{body} {}", "mov.u32 y, 0;".repeat(200)));
    kernel.declarations = DECLARATIONS;
    let copy = ".entry copy(.param .u64 p) { .reg .b32 t, x; .reg .b64 from, to; mov.u32 t, %tid.x;
        mov.u64 from, totals; mad.wide.u32 from, t, 4, from; ld.global.u32 x, [from];
        ld.param.u64 to, [p]; mad.wide.u32 to, t, 4, to; st.global.u32 [to], x; }";
    let test = launch(&(kernel.ptx() + copy), "test", BLOCKS, THREADS).unwrap();
    let mut configuration = test.configuration();
    (configuration.grid[0], configuration.block[0]) = (1, 64);
    let copy = warplab_ptx::ValidLaunch::new(test.module(), "copy", configuration, 1024).unwrap();

    let mut simulator =
        Simulator::new(Settings { cores, is_thorough: true, ..kernel.settings }).with_footprints();
    let words = (BLOCKS * THREADS + 64) as usize;
    let counting: Vec<u8> = (0..words).flat_map(|n| (n as f32 / 7.0).to_le_bytes()).collect();
    let contents = if is_written { Contents::Bytes(&counting) } else { Contents::Uninitialised };
    let [data, totals] =
        [("data", words, contents), ("out", 64, Contents::Zeros)].map(|(name, words, contents)| {
            simulator.allocate(Buffer { name, element: Type::F32, shape: &[words], contents })
        });
    let Findings { printed, faults, warnings, cores, .. } =
        simulator.launch(&test, &[data.to_le_bytes().into()]).unwrap();
    let footprints = simulator.take_footprints();
    simulator.launch(&copy, &[totals.to_le_bytes().into()]).unwrap();
    let gaps = simulator.unwritten(data, 4 * words);
    let memory = [simulator.read(data, 4 * words).unwrap(), simulator.read(totals, 256).unwrap()];
    (format!("{:?}", (printed, faults, warnings, gaps, footprints, memory)), cores)
}

/// Whether it ran side by side. It must give the same in any case.
#[track_caller]
fn is_shared_out(body: &str, is_written: bool) -> bool {
    let (alone, _) = outcome(body, 1, is_written);
    [2, 3, 7].map(|cores| {
        let (together, used) = outcome(body, cores, is_written);
        assert!(together == alone, "on {cores} cores: {body}");
        used > 1
    }) == [true; 3]
}

const PRINT: &str = "{ .local .b32 value; .param .b64 a, c; .param .b32 r; st.local.u32 [value], b;
    cvta.global.u64 at, format; st.param.b64 [a], at; cvta.local.u64 at, value;
    st.param.b64 [c], at; @first call (r), vprintf, (a, c); }";

const INDEPENDENT: [&str; 12] = [
    "st.global.u32 [mine], t;",
    "ld.global.u32 x, [table+4]; st.global.u32 [mine], x;",
    "ld.global.u32 x, [mine]; add.u32 x, x, b; st.global.u32 [mine], x;",
    "setp.eq.u32 p, b, 20; ld.global.u32 x, [mine]; @p st.global.u8 [mine+1], t;",
    "st.global.u32 [mine], t; bar.sync 0; @first ld.global.u32 x, [mine+8];",
    "{ .reg .b32 never; setp.eq.u32 p, b, 3; @p mov.u32 never, 9; selp.b32 x, never, t, p; st.global.u32 [mine], x; }",
    "red.global.add.u32 [totals], b;",
    "{ .reg .b32 old; atom.global.max.s32 old, [totals+4], t; }",
    "red.global.min.u32 [totals+4], t;",
    "red.global.xor.b32 [totals+8], b;",
    "ld.global.f32 x, [mine]; red.global.add.f32 [totals+12], x;",
    PRINT,
];

const DEPENDENT: [&str; 10] = [
    "atom.global.add.u32 x, [totals], 1; st.global.u32 [mine], x;",
    "@first atom.global.cas.b32 x, [totals], b, t;",
    "@first st.volatile.global.u32 [totals+16], b; ld.volatile.global.u32 x, [totals+16];
     @first red.global.add.u32 [totals+16], 1;",
    "red.global.add.u32 [totals], b; red.global.max.u32 [totals], t;",
    "red.global.add.u32 [totals], b; ld.global.u32 x, [totals];",
    "@first st.global.u32 [data], b;",
    "ld.global.u32 x, [mine+4]; bar.sync 0; st.global.u32 [mine], x;",
    "st.global.u32 [mine+260], t;",
    "ld.shared.u32 x, [slot]; st.global.u32 [mine], x; st.shared.u32 [slot], b;",
    "mov.u32 x, %clock; st.global.u32 [mine], x;",
];

#[test]
fn blocks_that_keep_to_themselves_run_side_by_side() {
    for body in INDEPENDENT {
        assert!(is_shared_out(body, true), "{body}");
    }
}

#[test]
fn gaps_and_a_mistaken_type_are_reported_at_the_first_thread() {
    assert!(is_shared_out("setp.gt.u32 p, b, 4; @p st.global.u32 [mine], t;", false));
    let as_integers = "ld.global.u32 x, [mine]; div.s32 x, x, 3; st.shared.u32 [slot], x;";
    assert!(outcome(as_integers, 2, true).0.contains("TypeMismatch"));
    assert!(is_shared_out(as_integers, true));
}

#[test]
fn blocks_that_meet_or_go_wrong_run_in_order() {
    for body in DEPENDENT {
        assert!(!is_shared_out(body, true), "{body}");
    }
    assert!(!is_shared_out(INDEPENDENT[2], false));
}

#[test]
fn blocks_may_wait_for_each_other() {
    let body = "@!first bra done; red.global.add.u32 [totals+20], 1;
        wait: ld.volatile.global.u32 x, [totals+20]; setp.lt.u32 p, x, 24; @p bra wait; done:";
    assert!(!is_shared_out(body, true));
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn any_mixture_gives_the_same(
        parts in prop::collection::vec((0..22_usize, 0..BLOCKS, 0..BLOCKS), 1..4),
        is_written: bool,
    ) {
        let part = |(number, &(kind, one, other)): (usize, &(usize, u32, u32))| {
            let (part, low, high) = ([&INDEPENDENT[..], &DEPENDENT].concat()[kind], one.min(other), one.max(other));
            format!("setp.lt.u32 q, b, {low}; @q bra skip{number}; setp.gt.u32 q, b, {high};
                @q bra skip{number}; {part} skip{number}:")
        };
        is_shared_out(&parts.iter().enumerate().map(part).collect::<String>(), is_written);
    }
}
