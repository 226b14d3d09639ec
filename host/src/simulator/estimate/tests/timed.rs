//! The launches of `tests/estimate/timed/`: timing them on a GPU, and estimating them.

use std::fs;

use super::cases::{self, Case, Supplies};
use super::{Judged, is_as_documented};
use crate::device::Device;

/// Saves after each case. One that faults spoils the process, and is left as `?` for the next run to pass over.
#[test]
#[cfg(all(feature = "cuda", target_os = "linux", target_arch = "x86_64"))]
#[ignore = "needs an H100, and writes to tests/estimate/timed"]
fn record_times() {
    use warplab_runtime::raw::Fusing;

    use crate::bench::median_and_quartiles;
    use crate::bench::timing::{Timer, enqueuing};

    let (gpu, mut supplies) = (crate::device::open_gpu(Fusing::Allowed).unwrap(), Supplies::new());
    for set in ["unseen", "studied", "micro"] {
        let text = fs::read_to_string(cases::path(set)).unwrap();
        let mut lines: Vec<String> = text.lines().map(Into::into).collect();
        for number in 0..lines.len() {
            let Some(case) = Case::parse(&lines[number]).filter(|it| it.time.is_none()) else {
                continue;
            };
            let mut save = |time: &str| {
                lines[number] = format!("{} => {time}", case.text);
                fs::write(cases::path(set), lines.join("\n") + "\n").unwrap();
            };
            save("?");
            let timed = supplies.timed(&case);
            let task = timed.task();
            let given = task.upload(&gpu).unwrap();
            let work = enqueuing(&gpu, || task.work(&gpu, &given));
            let rounds = Timer::new(&gpu).unwrap().repeat(&work, 4..=16, 0.01).unwrap();
            save(&format!("{:.3e}", median_and_quartiles(rounds).0));
        }
    }
}

/// Every case must get an estimate. Those that have a time are held to the docs.
fn judge(set: &str) {
    let (h100, mut supplies) = (Device::simulator(), Supplies::new());
    let text = fs::read_to_string(cases::path(set)).unwrap();
    let one = |case: Case| {
        let timed = supplies.timed(&case);
        let task = timed.task();
        let valid = task.validate(h100.info()).unwrap();
        let estimate = super::estimate(&valid, None);
        let time = case.time.as_deref().unwrap_or("not timed");
        println!("{:.3e} s ({time}), {}: {}", estimate.seconds, estimate.limit.name(), case.text);
        // A microbenchmark's first word is only what it measures.
        let job = if set == "micro" { &case.text } else { case.text.split(' ').next()? };
        Some(Judged {
            job: job.to_owned(),
            entries: vec![timed.launch.entry.to_string()],
            measured: case.time?.parse().expect("a case faulted on the GPU"),
            estimated: estimate.seconds,
        })
    };
    let timed: Vec<Judged> = text.lines().filter_map(Case::parse).filter_map(one).collect();
    is_as_documented(&format!("[{set}.txt]"), &timed);
}

#[test]
#[ignore = "needs tests/estimate/timed/build.sh"]
fn estimate_micro() {
    judge("micro");
}

#[test]
#[ignore = "needs tests/estimate/timed/build.sh"]
fn estimate_studied() {
    judge("studied");
}

#[test]
#[ignore = "needs tests/estimate/timed/build.sh"]
fn estimate_unseen() {
    judge("unseen");
}
