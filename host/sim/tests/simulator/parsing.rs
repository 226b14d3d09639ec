//! Malformed and unsupported PTX gets an error with its line, and never a panic.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use warplab_ptx::Module;
use warplab_sim::{Error, Settings, Watch};

use crate::support::{Kernel, kernel, run, seeded};

fn error(body: &str) -> Error {
    kernel(1, 1, body).try_run().err().expect(body)
}

#[test]
fn malformed_ptx_is_invalid_at_its_line() {
    for (body, words) in [
        ("add.u32 x, x, 1\nret;", "expected `;`"),
        ("add.u32 x, x;", "takes 3 operands, not 2"),
        ("add.u32 x, z, 1;", "`z` is not declared"),
        ("add x, x, 1;", "needs a type"),
        ("frobnicate.u32 x;", "not a PTX instruction"),
        ("bra NOWHERE;", "no label `NOWHERE`"),
        ("ld.global.v2.u32 x, [data];", "2 values"),
        ("ld.global.u32 x, data;", "between `[` and `]`"),
        ("mov.u32 x, 12ab;", "`12ab` is not PTX"),
        ("add.f32 at, x, data;", "needs a .f32 as operand 1"),
        ("add.u32 x, x, %tid.x;", "needs a .u32 as operand 3"),
        ("add.f32 x, x, 1;", "needs a .f32 as operand 3"),
        ("@x ret;", "`x` is not a predicate"),
        ("div.f32 x, x, y;", "needs .approx or .full or .rn"),
        ("mul.u32 x, x, y;", "needs .lo or .hi"),
        ("add.novel.u32 x, x, x;", "no form of `add`"),
        ("ld.global.u32 x, [S];", "an address in its state space"),
        (".local .b8 L[4000000000];", "local memory"),
        (&format!("mov.b32 x, {};", "{".repeat(100_000)), "nests"),
        (&"{".repeat(100_000), "nest"),
    ] {
        let Error::Invalid(message) = error(body) else { panic!("{body}") };
        assert!(message.starts_with("PTX line 2: ") && message.contains(words), "{message}");
    }
}

#[test]
fn a_missing_instruction_matters_only_if_it_is_reached() {
    let texture = "tex.1d.v4.u32.s32 {x, x, x, x}, [at, {x}];";
    assert_eq!(
        error(texture),
        Error::Unsupported("PTX line 2: the simulator does not support `tex.1d.v4.u32.s32`".into())
    );
    kernel(1, 1, format!("ret; {texture}")).passes();
    Kernel { declarations: ".entry other() { wmma.novel; }", ..kernel(1, 1, "") }.passes();
}

#[test]
fn the_version_and_the_target_decide_what_is_valid() {
    let under = |header: &str, declarations, body: &str| {
        let ptx =
            Kernel { declarations, ..kernel(1, 1, body) }.ptx().replace(".reqnctapercluster 1", "");
        let ptx = ptx.replace("8.7 .target sm_90a", header);
        run(&ptx, "test", 1, 1, Settings::default())
            .map_or_else(|error| format!("{error:?}"), |_| "runs".into())
    };
    let (large, copy) = (".shared .b8 L[49152];", "cp.async.wait_all;");
    for (header, declarations, body, outcome) in [
        ("7.0 .target sm_80", "", copy, "runs"),
        ("7.0 .target sm_75", "", copy, "needs sm_80, and the target is sm_75"),
        ("7.8 .target sm_90", "", "elect.sync x|p, -1;", "needs `.version 8.0`"),
        ("8.0 .target sm_90", "", "wgmma.fence.sync.aligned;", "needs sm_90a"),
        ("7.0 .target sm_90", "", "", "needs `.version 7.8`"),
        ("8.0 .target sm_90", large, "mov.u32 x, L;", "49664 bytes of static shared memory"),
        ("8.0 .target sm_90a", large, "mov.u32 x, L;", "runs"),
        ("8.0 .target sm_90", ".const .b8 C[65537];", "", "65537 bytes of constants"),
        ("12.3 .target sm_90", "", ".local .b32 L[2]; mov.u64 at, L[0];", "runs"),
        ("12.3 .target sm_90", "", "add.novel.u32 x, x, x;", "Unsupported"),
    ] {
        let found = under(header, declarations, body);
        assert!(found.contains(outcome), "{header} {body}: {found}");
    }
}

#[test]
fn a_launch_must_suit_its_kernel() {
    let refusal = |ptx: &str, entry, threads| {
        run(ptx, entry, 1, threads, Settings::default()).err().unwrap().to_string()
    };
    let ptx = kernel(1, 1, "").ptx();
    assert!(refusal(&ptx, "other", 1).contains("it has `test`"));
    assert!(refusal(&ptx, "test", 1025).contains("the limit is 1024"));
    assert!(
        refusal(&ptx.replace(".u64 buffer", ".u32 buffer"), "test", 1)
            .contains("takes 4 bytes, not 8")
    );
    assert!(refusal(&ptx.replace("sm_90a", "sm_100"), "test", 1).contains("sm_100"));
}

#[test]
fn line_ends_and_comments_make_no_difference() {
    let ptx = kernel(1, 1, "/* a\n comment */ st.global.u32 [data], 0x2AU; // another\nmov.f32 x, -1.5e+0; st.global.u32 [data+4], x;").ptx();
    let ptx = format!("\u{feff}{}\0", ptx.replace('\n', "\r\n"));
    assert_eq!(
        run(&ptx, "test", 1, 1, Settings::default()).unwrap().data[..2],
        [42, (-1.5f32).to_bits()]
    );
}

const OPCODES: &str = "add sub mul.lo mul.wide mad.hi madc.lo.cc fma.rz div rem neg min.NaN sqrt.rn ex2.approx \
    bfe bfi shl shr shf.l.wrap prmt lop3 fns popc dp2a.hi.u32 mov cvt.rni.s64 cvt.rn.f16x2 cvt.tf32 setp.lt \
    setp.ne.and set.eq.f32 selp slct.b32 cvta.shared cvta.to.local mapa isspacep.local ld ld.shared.v2 ld.local \
    ld.param st st.local.v4 st.volatile atom.add atom.cas red.max bra brx.idx call ret bar.sync bar.red.popc \
    bar.warp.sync barrier.cluster.wait shfl.sync.up vote.sync.all redux.sync.add elect.sync match.all.sync \
    mbarrier.init mbarrier.arrive.shared mbarrier.try_wait.shared cp.async.shared.global cp.async.wait_group \
    cp.async.bulk.tensor.2d.global.shared cp.async.bulk.shared.global ldmatrix.x2.shared stmatrix.x1 \
    mma.m16n8k8.f32.f16.f16 wgmma.wait_group wgmma.mma_async.m64n8k16.f32.f16 wmma.load.a.row.m16n16k16";
const TYPES: &str = "|.pred|.b8|.s8|.u16|.b16|.s32|.u32|.b32|.b64|.s64|.f16|.bf16x2|.f32|.f64";
const OPERANDS: &str = "x|y|t|p|!p|at|_|0|1|-1|4|16|0x8000000000000000|0f7F800000|1e300|S|L|test|buffer|END|%tid.x|\
    [data]|[mine]|[slot]|[S]|[L]|[L+-4]|[at]|[buffer+9]|[]|{x}|{x, y}|{x, y, t, b}|{}|(x)|()|[data, {x, y}]";

fn instruction() -> impl Strategy<Value = String> {
    let one_of = |list: &'static str, separator| select(list.split(separator).collect::<Vec<_>>());
    let operands = prop::collection::vec(one_of(OPERANDS, '|'), 0..5);
    (one_of(OPCODES, ' '), one_of(TYPES, '|'), one_of("x,|at,|x|p,|{x, y, t, b},|", '|'), operands)
        .prop_map(|(opcode, ty, result, operands)| {
            format!("{opcode}{ty} {result} {};", operands.join(", ")).replace(", ;", ";")
        })
}

fn watched() -> Settings {
    let profiler = Some(warplab_estimate::profiler(true));
    let watch = Watch { profiler, trace: Some(9), record: Some(999), ..Watch::default() };
    Settings { budget: Some(20_000), watch, ..Settings::default() }
}

proptest! {
    #![proptest_config(seeded(10_000))]

    #[test]
    fn no_instruction_panics(instruction in instruction()) {
        let body = format!(".local .b32 L[4]; mov.u64 at, -1; {instruction} END:");
        if let Err(error) = (Kernel { settings: watched(), ..kernel(1, 33, body) }).try_run() {
            prop_assert!(error.to_string().starts_with("PTX"), "{error}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_text_is_refused_with_a_line(text in "\\PC*") {
        let refusal = Module::parse(&text).err().unwrap().to_string();
        prop_assert!(refusal.starts_with("PTX line "), "{refusal}");
    }

    /// Cuts a piece out of real PTX, or puts a piece from elsewhere in its place.
    #[test]
    fn no_damage_to_a_module_panics(entry in select(crate::nvcc::ENTRIES), at: Index, from: Index, cut in 0..40usize, added in 0..3usize) {
        let ptx = crate::nvcc::PTX;
        let start = ptx.find(&format!(".entry {entry}(")).unwrap();
        let length = ptx[start..].find("\n}").unwrap();
        let (at, from) = (start + at.index(length), from.index(ptx.len() - 40));
        let damaged = [&ptx[..at], &ptx[from..from + added * added * 5], &ptx[(at + cut).min(ptx.len())..]].concat();
        if let Err(error) = run(&damaged, entry, 2, 64, watched()) {
            prop_assert!(error.to_string().contains("PTX") || error.to_string().contains("does not provide"), "{error}");
        }
    }
}

/// Each was put to ptxas 13.0.
#[test]
fn a_number_or_a_form_that_ptxas_refuses_is_invalid() {
    for (refused, [from, to]) in [
        ("cp.async.cg.shared.global [slot], [mine], 4;", ["cg", "ca"]),
        ("cp.async.ca.shared.global [slot], [mine], 4, 5;", ["5", "4"]),
        ("cp.async.bulk.prefetch.L2.global [data], 12;", ["12", "16"]),
        ("bar.sync 16;", ["16", "15"]),
        ("bar.sync 1, 48;", ["48", "32"]),
        ("bfe.u32 x, t, 256, 1;", ["256", "255"]),
        ("setmaxnreg.inc.sync.aligned.u32 100;", ["100", "104"]),
        ("vote.ballot.b32 x, first;", ["ballot.b32 x, first", "sync.ballot.b32 x, first, -1"]),
        ("shfl.up.b32 x, t, 1, 0;", ["up.b32 x, t, 1, 0", "sync.up.b32 x, t, 1, 0, -1"]),
        ("fence.mbarrier_init.release.gpu;", ["gpu", "cluster"]),
    ] {
        let outcome = kernel(1, 1, refused).try_run().err();
        assert!(matches!(outcome, Some(Error::Invalid(_))), "{refused}: {outcome:?}");
        kernel(1, 1, refused.replace(from, to)).passes();
    }
}

#[test]
fn a_function_that_nothing_defines_is_refused_by_name_though_no_thread_calls_it() {
    let mut calling = kernel(1, 1, "@!first call erfinv;");
    calling.declarations = ".extern .func erfinv(); .extern .func unused();";
    let refusal = calling.try_run().err();
    assert!(
        matches!(&refusal, Some(Error::Invalid(why)) if why.contains("`erfinv`")),
        "{refusal:?}"
    );
    calling.body.clear();
    calling.passes();
}
