//! What looks like a fault and can change no result, each beside its neighbour that can.

use warplab_sim::FaultKind::{Race, WrongSpace};

use crate::support::{Kernel, kernel};

#[test]
fn a_clamped_load_races_only_in_the_threads_that_use_it() {
    // Threads 20 to 31 load the element of thread 19.
    let load =
        "min.u32 y, t, 19; mad.wide.u32 at, y, 4, data; .reg .b32 v, w, n; ld.global.u32 v, [at];
        add.u32 w, v, 1; add.u32 n, t, 1; setp.gt.u32 p, n, 20; setp.gt.u32 q, n, 21;";
    let then = |rest: &str| kernel(1, 32, format!("{load} {rest}"));
    let store = "st.global.u32 [mine], w;";
    for guarded in [
        format!("@p bra END; {store} END: ret;"),
        format!("@p ret; {store}"),
        format!("@!p {store}"),
        "selp.u32 x, 0, w, p; st.global.u32 [mine], x;".to_owned(),
    ] {
        assert_eq!(then(&guarded).passes()[18..21], [1, 1, 0], "{guarded}");
    }
    for used in [
        format!("@q bra END; {store} END: ret;"),
        format!("@p bra END; {store} END: st.shared.u32 [slot], w;"),
        format!("@q bra USE; @p bra END; USE: {store} END: ret;"),
        format!("setp.eq.u32 first, v, 5; @first ret; @!p {store}"),
    ] {
        then(&used).fails(Race, "data[19]");
    }
}

#[test]
fn several_threads_may_give_an_mbarrier_one_count() {
    let init = |count| {
        kernel(
            1,
            64,
            format!("shr.u32 x, t, 5; add.u32 x, x, 1; mbarrier.init.shared.b64 [S], {count};"),
        )
    };
    init("64").is_clean();
    init("x").fails(Race, "S[0]");
}

#[test]
fn a_thread_may_have_an_atomic_of_its_own() {
    let adding = |how| {
        let own = ".local .b32 L; st.local.u32 [L], 4; cvta.local.u64 at, L;";
        kernel(
            1,
            1,
            format!(
                "{own} atom.add{how}.u32 x, [at], 1; ld.local.u32 y, [L]; mul.lo.u32 x, x, y; st.global.u32 [data], x;"
            ),
        )
    };
    assert_eq!(adding(".acq_rel.cta").passes()[0], 20);
    adding(".acq_rel.gpu").fails(WrongSpace, "a local variable");
}

#[test]
fn a_call_through_a_pointer_reaches_a_function_that_the_kernel_never_names() {
    let declarations =
        ".func other() { ret; } .func wanted() { ret; } .global .u64 table[1] = {wanted};";
    let reachable = |body: &str| {
        let module =
            warplab_ptx::Module::parse(Kernel { declarations, ..kernel(1, 1, body) }.ptx())
                .unwrap();
        ["other", "wanted"].map(|name| module.reachable("test").contains(&module.symbols[name]))
    };
    assert_eq!(
        reachable("any: .callprototype _ (); ld.global.u64 at, [data]; call at, (), any;"),
        [false, true]
    );
    assert_eq!(reachable("call other, ();"), [true, false]);
}
