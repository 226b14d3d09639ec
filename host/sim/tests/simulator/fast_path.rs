//! A watched run takes the full path for every access, keeps all history, and runs in order. An
//! unwatched one takes every short cut, and must give the same.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use proptest::prelude::*;
use warplab_ptx::Type;
use warplab_sim::{Buffer, Contents, Error, Findings, Loan, Settings, Simulator, Watch};

use crate::support::{Kernel, Ran, kernel, launch, seeded};

const BLOCKS: u32 = 6;
const BARRIERS: [&str; 5] =
    ["", "bar.warp.sync -1;", "bar.warp.sync -1;", "bar.warp.sync -1;", "bar.sync 0;"];

/// All that can be seen of a run, and its counts.
fn outcome(body: &str, watch: Watch) -> (String, String) {
    let mut kernel = kernel(BLOCKS, 80, format!("{body} {}", "mov.u32 y, 0;".repeat(500)));
    kernel.settings = Settings { watch, cores: 3, is_thorough: true, ..kernel.settings };
    let Ran { data, findings: Findings { faults, warnings, .. }, views } =
        kernel.try_run().unwrap();
    (format!("{:?}", (data, faults, warnings)), format!("{:?}", views.counters.map(|it| it.lines)))
}

/// Some threads access the piece `start + thread * stride` of an array.
fn access() -> impl Strategy<Value = String> {
    let forms = [
        ("ld.SPACE.u32 y, [AT]; add.u32 x, x, y", 4),
        ("ld.SPACE.s8 y, [AT]; xor.b32 x, x, y", 1),
        ("ld.SPACE.v2.u32 {x, y}, [AT]; add.u32 x, x, y", 8),
        ("st.SPACE.u32 [AT], x", 4),
        ("st.SPACE.u16 [AT], t", 2),
        ("st.SPACE.v4.u32 [AT], {t, b, x, t}", 16),
        ("red.SPACE.add.u32 [AT], t", 4),
        ("atom.SPACE.max.u32 x, [AT], t", 4),
        ("atom.SPACE.min.s32 _, [AT], t", 4),
        ("atom.SPACE.add.u64 _, [AT], 3", 8),
    ];
    let arrays = [("shared", "mov.u64 at, S"), ("global", "mad.wide.u32 at, b, 320, data")];
    let (form, array) =
        (prop::sample::select(forms.to_vec()), prop::sample::select(arrays.to_vec()));
    let threads = prop::sample::select(&[0..1, 0..16, 5..20, 32..40, 0..80][..]);
    (form, array, threads, 0..3_u32, 0..3_u32).prop_map(
        |((form, size), (space, base), threads, start, stride)| {
            let form = form.replace("SPACE", space).replace("AT", &format!("at+{}", start * size));
            let (first, count, step) = (threads.start, threads.len(), stride * size);
            format!(
                "sub.u32 y, t, {first}; setp.lt.u32 p, y, {count}; {base};
                mad.wide.u32 at, t, {step}, at; @p {form};"
            )
        },
    )
}

/// Every thread, or the first warp, reads or writes a word of its own or a neighbour's.
fn exchange() -> impl Strategy<Value = String> {
    let forms = ["ld.shared.u32 y, [y]; add.u32 x, x, y", "st.shared.u32 [y], x"];
    let (form, partner) =
        (prop::sample::select(forms.to_vec()), prop::sample::select(&[0, 0, 0, 4, 20, 128][..]));
    (form, partner, prop::sample::select(&[32, 64][..])).prop_map(|(form, partner, threads)| {
        format!("{{ setp.ge.u32 p, t, {threads}; @p bra END; xor.b32 y, slot, {partner}; {form}; END: }}")
    })
}

/// Arithmetic on the indices `i`, `j` and `u`, which some threads skip or repeat.
fn indexing() -> impl Strategy<Value = String> {
    let forms = [
        "add.u32 i, i, j",
        "sub.u32 j, N, i",
        "mov.u32 i, t",
        "mov.u32 j, N",
        "mad.lo.u32 i, b, N, i",
        "mul.lo.u32 j, j, i",
        "and.b32 j, i, N",
        "xor.b32 i, t, N",
        "shr.s32 j, i, 3",
        "rem.u32 i, t, N",
        "max.s32 i, i, N",
        "mad.wide.s32 u, i, N, u",
        "cvt.u64.u32 u, j",
        "cvt.u32.u64 j, u",
        "setp.lt.s32 q, i, N; selp.u32 j, i, j, q",
        "setp.lt.u32 q, j, N; @q add.u32 i, i, 1",
        "xor.b32 x, x, j",
        "shfl.sync.bfly.b32 y, i, 1, 31, -1; add.u32 x, x, y",
        "shfl.sync.idx.b32 y, t, i, 31, -1; mad.lo.u32 x, x, 3, y",
    ];
    let numbers = &[1, 7, 16, 31, 40, -3, i32::MAX - 40][..];
    let form = (prop::sample::select(forms.to_vec()), prop::sample::select(numbers))
        .prop_map(|(form, number)| form.replace('N', &number.to_string()) + ";");
    let around = [
        "BODY",
        "{ setp.lt.u32 p, t, 40; @p bra END; BODY END: }",
        "{ setp.lt.u32 p, t, 9; @p bra ELSE; BODY bra END; ELSE: add.u32 i, i, j; END: }",
        "{ setp.gt.u32 p, t, 50; @p bra END; BODY setp.lt.u32 p, t, 7; @p bra END; BODY END: }",
        "{ .reg .b32 n; shr.u32 n, t, 4; LOOP: BODY sub.u32 n, n, 1; setp.gt.s32 p, n, 0; @p bra LOOP; }",
    ];
    (prop::collection::vec(form, 1..4), prop::sample::select(around.to_vec()))
        .prop_map(|(forms, around)| around.replace("BODY", &forms.concat()))
}

/// Each thread reads or writes its own word of the buffer, or one that lies a little or far away.
fn update() -> impl Strategy<Value = String> {
    let forms = [
        "ld.global.u32 y, [AT]; add.u32 x, x, y;",
        "ld.global.u32 y, [AT]; add.u32 x, x, y; st.global.u32 [AT], x;",
        "@first ld.global.u32 y, [AT]; add.u32 x, x, y;",
        "st.global.u32 [AT], b;",
        "st.global.u32 [AT], b; ld.global.u32 y, [AT]; add.u32 x, x, y; st.global.u32 [AT], x;",
        "ld.global.nc.u32 y, [AT]; add.u32 x, x, y;",
        ".pragma \"stored once\"; st.global.u32 [AT], b;",
    ];
    let places = ["mine", "mine", "mine", "at", "at", "mine+4", "mine+128", "mine+320"];
    let blocks = ["ge.u32 q, b, 5", "eq.u32 q, b, 0", "ne.u32 q, b, 0", "ne.u32 q, b, 4"];
    let choose = |from: &[&'static str]| prop::sample::select(from.to_vec());
    (choose(&forms), choose(&places), choose(&blocks)).prop_map(|(form, place, idle)| {
        let access = form.replace("AT", place);
        format!("{{ setp.{idle}; @q bra END; xor.b64 at, mine, 32; {access} END: }}")
    })
}

fn takes_short_cuts_alike(body: &str) -> Result<(), TestCaseError> {
    let profiled = |profiler| Watch { profiler: Some(profiler), ..Watch::default() };
    let in_full = outcome(body, profiled(warplab_estimate::profiler(true)));
    prop_assert_eq!(&outcome(body, Watch::default()).0, &in_full.0);
    prop_assert_eq!(outcome(body, profiled(warplab_estimate::counter())), in_full);
    Ok(())
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn the_short_cuts_change_no_bit_no_report_and_no_count(
        steps in prop::collection::vec(prop_oneof![access(), Just("bar.sync 0;".to_owned())], 1..7),
    ) {
        takes_short_cuts_alike(&format!("st.shared.u32 [slot], t; bar.sync 0; {}", steps.concat()))?;
    }

    #[test]
    fn nor_do_they_where_warps_synchronise(
        steps in prop::collection::vec((exchange(), prop::sample::select(&BARRIERS[..])), 1..7),
    ) {
        let steps: String = steps.into_iter().map(|(step, barrier)| step + barrier).collect();
        takes_short_cuts_alike(&format!(
            "st.shared.u32 [slot], t; bar.sync 0; {steps} st.global.u32 [mine], x;"
        ))?;
    }

    #[test]
    fn nor_do_updates_in_place(steps in prop::collection::vec(update(), 1..4)) {
        takes_short_cuts_alike(&format!("{} st.shared.u32 [slot], x;", steps.concat()))?;
    }

    #[test]
    fn nor_do_compressed_indices(steps in prop::collection::vec(indexing(), 1..6)) {
        takes_short_cuts_alike(&format!(
            "{{ .reg .b32 i, j, low, high; .reg .b64 u; mov.u32 i, t; mov.u32 j, 5; mov.u64 u, -9; {}
            mov.b64 {{low, high}}, u; mad.lo.u32 x, x, 3, i; mad.lo.u32 x, x, 5, j;
            mad.lo.u32 x, x, 7, low; mad.lo.u32 x, x, 9, high; st.global.u32 [mine], x; }}",
            steps.concat()
        ))?;
    }
}

#[test]
fn an_atomic_that_finds_the_same_again_lets_the_other_warps_go_first() {
    // The order of the sums shows in their bits.
    let body = "{ .reg .f32 term; cvt.rn.f32.u32 term, t; mul.f32 term, term, 1.37;
        AGAIN: atom.global.max.u32 _, [data+4], 0; red.global.add.f32 [data], term;
        add.u32 x, x, 1; setp.lt.u32 p, x, 9; @p bra AGAIN; }";
    takes_short_cuts_alike(body).unwrap();
}

#[test]
fn a_large_lent_buffer_is_updated_in_part_and_its_lender_keeps_the_old_values() {
    const WORDS: usize = 1 << 20;
    let before: Vec<u32> = (0..WORDS as u32).collect();
    let loan = Loan::from(bytemuck::cast_slice(&before).to_vec());
    // Each block adds to the first half of its own 512 words, twice.
    let step = "ld.global.u32 x, [at]; add.u32 x, x, 1; st.global.u32 [at], x;";
    let body = format!("mad.lo.u32 y, b, 512, t; mad.wide.u32 at, y, 4, data; {step} {step}");
    let launch = launch(&kernel(1, 1, body).ptx(), "test", 2000, 256).unwrap();
    let is_updated = |index: u32| index < 2000 * 512 && index % 512 < 256;
    let after: Vec<u32> = before.iter().map(|&it| it + 2 * u32::from(is_updated(it))).collect();
    for cores in [1, 3] {
        let lent = vec![loan.clone()];
        let mut simulator = Simulator::new(Settings { cores, lent, ..Settings::default() });
        let (element, contents) = (Type::U32, Contents::Bytes(&loan));
        let data = simulator.allocate(Buffer { name: "data", element, shape: &[WORDS], contents });
        let findings = simulator.launch(&launch, &[data.to_le_bytes().into()]).unwrap();
        assert_eq!((findings.faults, findings.cores), (vec![], cores));
        assert!(simulator.read(data, 4 * WORDS).unwrap() == bytemuck::cast_slice(&after));
        assert!(loan[..] == *bytemuck::cast_slice(&before));
    }
}

#[test]
fn counting_keeps_every_core() {
    let mut kernel =
        kernel(64, 64, "st.global.u32 [mine], t;".to_owned() + &"mov.u32 y, 0;".repeat(200));
    kernel.settings.watch.profiler = Some(warplab_estimate::counter());
    kernel.settings.cores = 3;
    let ran = kernel.try_run().unwrap();
    assert_eq!(
        (ran.findings.cores, ran.views.counters.unwrap().total.global_store_sectors),
        (3, 512)
    );
}

#[test]
fn a_lent_buffer_is_read_where_it_lies_and_copied_once_it_is_written() {
    let loan = Loan::from(vec![7; 128]);
    let mut simulator =
        Simulator::new(Settings { lent: vec![loan.clone()], ..Settings::default() });
    let contents = Contents::Bytes(&loan);
    let data =
        simulator.allocate(Buffer { name: "data", element: Type::U32, shape: &[32], contents });
    for (body, is_shared) in
        [("ld.global.u32 x, [mine];", true), ("st.global.u32 [mine], t;", false)]
    {
        let launch = launch(&kernel(1, 32, body).ptx(), "test", 1, 32).unwrap();
        assert_eq!(simulator.launch(&launch, &[data.to_le_bytes().into()]).unwrap().faults, []);
        let bytes = simulator.read(data, 128).unwrap();
        assert_eq!(
            (bytes.as_ptr() == loan.as_ptr(), bytes[4]),
            (is_shared, if is_shared { 7 } else { 1 })
        );
    }
    assert_eq!(loan[..], [7; 128]);
}

#[test]
fn a_launch_fetches_only_the_pages_of_a_mirror_that_it_touches() {
    let (mut simulator, fetched) =
        (Simulator::new(Settings::default()), Arc::new(AtomicUsize::new(0)));
    let count = fetched.clone();
    let source = move |_, bytes: &mut [u8]| {
        let before = count.fetch_add(bytes.len(), Relaxed);
        bytes.fill(1 + (before / 4096) as u8);
    };
    let data = simulator.allocate_mirror("data", 100 << 20, Arc::new(source));
    let body = "ld.global.u8 x, [mine+40960]; add.u32 x, x, 10; st.global.u8 [mine+40960], x;";
    let launch = launch(&kernel(1, 32, body).ptx(), "test", 1, 32).unwrap();
    for times in 1..=2 {
        assert_eq!(simulator.launch(&launch, &[data.to_le_bytes().into()]).unwrap().faults, []);
        let pages = fetched.load(Relaxed) / 4096;
        // A launch may have to start again, to keep more history.
        assert!((times..=2 * times).contains(&pages), "{pages}");
        assert_eq!(simulator.read(data + 40960, 1).unwrap(), [10 + pages as u8]);
    }
}

#[test]
fn a_copy_may_overlap_itself_and_takes_its_gaps_along() {
    let (mut simulator, length) = (Simulator::new(Settings::default()), 3 << 20);
    let bytes: Vec<u8> = (0..length).map(|n| (n % 251) as u8).collect();
    let data = simulator.allocate_bytes("data", length + 16);
    simulator.write(data, &bytes).unwrap();
    simulator.copy(data, data + 8, length + 4).unwrap();
    simulator.copy(data + 8, data, length + 2).unwrap();
    assert!(simulator.read(data, length).unwrap() == bytes);
    assert_eq!(simulator.gaps(data, length + 16), [length..length + 2, length + 8..length + 16]);
}

#[test]
fn checks_that_outgrow_the_hosts_memory_are_refused() {
    let check_memory: warplab_sim::CheckMemory = |_| Err("none is free".into());
    let mut simulator =
        Simulator::new(Settings { check_memory: Some(check_memory), ..Settings::default() });
    let data = simulator.allocate_bytes("data", 64 << 20);
    simulator
        .write(data, &(0..64 << 20).step_by(4).flat_map(u32::to_le_bytes).collect::<Vec<_>>())
        .unwrap();
    let body =
        "mad.wide.u32 at, b, 131072, data; mad.wide.u32 at, t, 4096, at; st.global.u32 [at], t;";
    let launch = launch(&kernel(512, 32, body).ptx(), "test", 512, 32).unwrap();
    let refusal = simulator.launch(&launch, &[data.to_le_bytes().into()]).err();
    assert!(
        matches!(&refusal, Some(Error::OutOfMemory(why)) if why.ends_with("none is free")),
        "{refusal:?}"
    );
}

#[test]
fn a_footprint_has_every_read_of_constant_memory() {
    let body = "mov.u64 at, table; shl.b32 x, t, 2; cvt.u64.u32 data, x; add.u64 at, at, data;
        ld.const.u32 x, [at]; st.global.u32 [mine], x;";
    let test = Kernel { declarations: ".const .align 4 .b8 table[512];", ..kernel(1, 96, body) };
    let mut simulator = Simulator::new(Settings::default()).with_footprints();
    let data = simulator.allocate_bytes("data", 512);
    let launch = launch(&test.ptx(), "test", 1, 96).unwrap();
    assert_eq!(simulator.launch(&launch, &[data.to_le_bytes().into()]).unwrap().faults, []);
    let footprints = simulator.take_footprints();
    let read = footprints.iter().find(|it| it.name == "table").unwrap();
    assert_eq!(read.ranges.iter().map(|it| [it.start, it.end]).collect::<Vec<_>>(), [[0, 384]]);
}
