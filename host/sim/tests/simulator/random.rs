//! Random kernels of loads, stores and barriers, against a race check that compares every pair.

use proptest::prelude::*;
use warplab_sim::FaultKind;

use crate::support::{kernel, seeded};

const BLOCKS: u32 = 2;
const THREADS: u32 = 96;

#[derive(Clone, Debug)]
enum Step {
    /// Some threads of one block each access the word `start + thread * stride`.
    Access { writes: bool, block: u32, threads: std::ops::Range<u32>, start: u32, stride: u32 },
    /// Each aligned group of this many threads synchronises.
    Barrier(u32),
}

fn step(groups: &'static [u32]) -> impl Strategy<Value = Step> {
    let sizes = prop::sample::select(&[1, 1, 2, 32, 96][..]);
    let access = (
        prop::bool::weighted(0.3),
        prop::bool::weighted(0.15),
        0..THREADS,
        sizes,
        0..2u32,
        0..3u32,
    )
        .prop_map(|(writes, other, first, size, start, stride)| {
            let first = first / size * size;
            Step::Access {
                writes,
                block: other.into(),
                threads: first..first + size,
                start,
                stride,
            }
        });
    prop_oneof![3 => access, 1 => prop::sample::select(groups).prop_map(Step::Barrier)]
}

fn ptx(step: &Step) -> String {
    match step {
        Step::Barrier(THREADS) => "bar.sync 0;".to_owned(),
        Step::Barrier(64) => {
            "setp.lt.u32 p, t, 64; @p bar.sync 1, 64; @!p bar.warp.sync -1;".to_owned()
        }
        Step::Barrier(_) => "bar.warp.sync -1;".to_owned(),
        Step::Access { writes, block, threads, start, stride } => format!(
            "sub.u32 x, t, {}; setp.lt.u32 p, x, {}; setp.eq.and.u32 p, b, {block}, p; mad.wide.u32 at, t, {}, data; @p {};",
            threads.start,
            threads.len(),
            4 * stride,
            if *writes {
                format!("st.global.u32 [at+{}], t", 4 * start)
            } else {
                format!("ld.global.u32 y, [at+{}]", 4 * start)
            },
        ),
    }
}

fn has_race(steps: &[Step]) -> bool {
    // For each word: the step, whether it writes, the block and the thread of each access.
    let mut words = vec![Vec::<(usize, bool, u32, u32)>::new(); 256];
    for (now, step) in steps.iter().enumerate() {
        let Step::Access { writes, block, ref threads, start, stride } = *step else { continue };
        for thread in threads.clone() {
            let earlier = &mut words[(start + thread * stride) as usize];
            let races = |&(then, wrote, other_block, other): &(usize, bool, u32, u32)| {
                let joins = |step: &Step| matches!(step, Step::Barrier(size) if thread / size == other / size);
                (writes || wrote)
                    && !(block == other_block
                        && (thread == other || steps[then..now].iter().any(joins)))
            };
            if earlier.iter().any(races) {
                return true;
            }
            earlier.push((now, writes, block, thread));
        }
    }
    false
}

fn check(steps: &[Step]) -> Result<(), TestCaseError> {
    // A load that nothing reads would not count.
    let body = steps.iter().map(ptx).collect::<Vec<_>>().join("\n") + "mov.u32 x, y;";
    let mut random = kernel(BLOCKS, THREADS, body);
    let alone = random.try_run().unwrap();
    prop_assert_eq!(
        alone.findings.faults.iter().any(|fault| fault.kind == FaultKind::Race),
        has_race(steps)
    );
    // With an observer attached, no access takes the fast path.
    random.settings.watch.profiler = Some(warplab_estimate::profiler(true));
    let watched = random.try_run().unwrap();
    prop_assert_eq!((alone.data, alone.findings.faults), (watched.data, watched.findings.faults));
    Ok(())
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn with_barriers_of_whole_blocks(steps in prop::collection::vec(step(&[THREADS]), 2..10)) {
        check(&steps)?;
    }

    #[test]
    fn with_barriers_of_any_size(steps in prop::collection::vec(step(&[32, 64, THREADS]), 2..10)) {
        check(&steps)?;
    }
}
