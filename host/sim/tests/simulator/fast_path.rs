//! A watched run takes the full path for every access, keeps all history, and runs in order. An
//! unwatched one takes every short cut, and must give the same.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use proptest::prelude::*;
use warplab_sim::{Error, Findings, Settings, Simulator, Watch};

use crate::support::{Ran, kernel, launch, seeded};

const BLOCKS: u32 = 6;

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

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn the_short_cuts_change_no_bit_no_report_and_no_count(
        steps in prop::collection::vec(prop_oneof![access(), Just("bar.sync 0;".to_owned())], 1..7),
    ) {
        let body = format!("st.shared.u32 [slot], t; bar.sync 0; {}", steps.concat());
        let profiled = |profiler| Watch { profiler: Some(profiler), ..Watch::default() };
        let in_full = outcome(&body, profiled(warplab_estimate::profiler(true)));
        prop_assert_eq!(&outcome(&body, Watch::default()).0, &in_full.0);
        prop_assert_eq!(outcome(&body, profiled(warplab_estimate::counter())), in_full);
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
