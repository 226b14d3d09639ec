//! Prints what a run cost, line by line, and names the greatest waste.

use indicatif::HumanCount;
use serde_json::{Map, Value};
use warplab_ptx::Location;
use warplab_sim::{Counters, Counts};

use super::reply::{BOLD, Reply};
use super::sources::Sources;
use super::table::table;

/// Without line tables every instruction is a line, so only the costliest are shown.
const MOST_LINES: usize = 40;

/// A heading in two lines, a count, and the count that it is held against.
type Column = ([&'static str; 2], fn(&Counts) -> u64, Option<fn(&Counts) -> u64>);

const COLUMNS: [Column; 8] = [
    (
        ["load sectors", "(fewest)"],
        |c| c.global_load_sectors,
        Some(|c| c.fewest_global_load_sectors),
    ),
    (
        ["store sectors", "(fewest)"],
        |c| c.global_store_sectors,
        Some(|c| c.fewest_global_store_sectors),
    ),
    (["shared load", "wavefronts"], |c| c.shared_load_wavefronts, None),
    (["shared store", "wavefronts"], |c| c.shared_store_wavefronts, None),
    (["bank", "conflicts"], |c| c.bank_conflicts, None),
    (["multiply-", "adds"], |c| c.multiply_adds, None),
    (["", "barriers"], |c| c.barriers, None),
    (["", "atomics"], |c| c.atomics, None),
];

pub fn print(counters: &Counters, sources: &Sources, reply: &mut Reply) {
    let named = |counts: &Counts| -> Map<String, Value> {
        counts.named().into_iter().map(|(name, count)| (name.into(), count.into())).collect()
    };
    let lines = counters.lines.iter().map(|(location, counts)| {
        let mut line = named(counts);
        line.insert("location".into(), sources.place(location).into());
        line
    });
    reply.set("counters", named(&counters.total));
    reply.set("counters_by_line", lines.collect::<Vec<_>>());

    let weight = |counts: &Counts| COLUMNS.iter().map(|(_, count, _)| count(counts)).sum::<u64>();
    let mut lines: Vec<_> =
        counters.lines.iter().filter(|(_, counts)| weight(counts) > 0).collect();
    lines.sort_by_key(|(_, counts)| std::cmp::Reverse(weight(counts)));
    let left_out = lines.drain(MOST_LINES.min(lines.len())..).count();
    lines.sort_by_key(|(location, _)| location);

    let row = |name: String, counts: &Counts| -> Vec<String> {
        let cells = COLUMNS.iter().map(|(_, count, fewest)| match (count(counts), fewest) {
            (0, _) => "-".to_owned(),
            (count, Some(fewest)) => {
                format!("{} ({})", HumanCount(count), HumanCount(fewest(counts)))
            }
            (count, None) => HumanCount(count).to_string(),
        });
        [name]
            .into_iter()
            .chain(cells)
            .chain([format!("{:.0}%", 100.0 * idle_share(counts))])
            .collect()
    };
    let headings = [0, 1].map(|line| {
        let columns = COLUMNS.iter().map(|(heading, ..)| heading[line]);
        [["", "line"][line]]
            .into_iter()
            .chain(columns)
            .chain([["idle", "lanes"][line]])
            .map(str::to_owned)
            .collect()
    });
    let place = |location: &Location| {
        sources.place(location).rsplit(['/', '\\']).next().unwrap_or_default().to_owned()
    };
    let rows = lines.iter().map(|(location, counts)| row(place(location), counts));
    let more = (left_out > 0).then(|| vec![format!("{left_out} more")]);
    reply.paragraph(table(
        headings.into_iter().chain(rows).chain(more).chain([row("total".into(), &counters.total)]),
        1..,
    ));

    let waste = greatest_waste(counters, sources);
    reply.set("greatest_waste", &waste);
    reply.paragraph(format!("{BOLD}Greatest waste:{BOLD:#} {waste}"));
}

fn idle_share(counts: &Counts) -> f64 {
    counts.idle_lanes as f64 / (32 * counts.warp_instructions).max(1) as f64
}

fn sectors(counts: &Counts) -> u64 {
    counts.global_load_sectors + counts.global_store_sectors
}

fn wavefronts(counts: &Counts) -> u64 {
    counts.shared_load_wavefronts + counts.shared_store_wavefronts
}

fn needless_sectors(counts: &Counts) -> u64 {
    sectors(counts) - counts.fewest_global_load_sectors - counts.fewest_global_store_sectors
}

/// Weighs each kind of waste in rough cycles of a multiprocessor, which in one cycle issues four
/// warp instructions, passes one wavefront, or moves one sector or one atomic.
fn greatest_waste(counters: &Counters, sources: &Sources) -> String {
    let total = &counters.total;
    let worst = |count: fn(&Counts) -> u64| {
        let line = counters.lines.iter().max_by_key(|(_, counts)| count(counts));
        line.map(|(location, counts)| (sources.place(location), *counts)).unwrap_or_default()
    };
    let times = |count: u64, needless: u64| count as f64 / (count - needless).max(1) as f64;
    // A multiprocessor does 128 multiply-adds a cycle, and memory that keeps up wastes nothing.
    let beyond_arithmetic = |traffic: u64| match total.multiply_adds {
        0 => 0,
        multiply_adds => traffic.saturating_sub(multiply_adds / 128),
    };
    let each = |traffic: u64| total.multiply_adds as f64 / traffic.max(1) as f64;

    let (scattered, conflicted) = (worst(needless_sectors), worst(|c| c.bank_conflicts));
    let candidates = [
        (
            needless_sectors(total),
            format!(
                "{} moves {:.1} times the sectors that its bytes would fill. Give neighbouring threads neighbouring elements.",
                scattered.0,
                times(sectors(&scattered.1), needless_sectors(&scattered.1)),
            ),
        ),
        (
            total.bank_conflicts,
            format!(
                "{} takes {:.1} times the wavefronts it needs, because lanes want different words of one bank. Pad each row of the shared array by one word.",
                conflicted.0,
                times(wavefronts(&conflicted.1), conflicted.1.bank_conflicts),
            ),
        ),
        (
            total.atomics,
            format!(
                "{} atomics, most at {}, each a trip to memory. Add up in a register first, and write once.",
                HumanCount(total.atomics),
                worst(|c| c.atomics).0,
            ),
        ),
        (
            total.idle_lanes / 32 / 4,
            format!(
                "{:.0}% of lanes are idle. Use blocks of a multiple of 32 threads, and keep a warp's threads on one path.",
                100.0 * idle_share(total),
            ),
        ),
        (
            beyond_arithmetic(sectors(total) - needless_sectors(total)),
            format!(
                "each sector of global memory serves only {:.1} multiply-adds, most of all at {}. Load each value once for a block, into shared memory.",
                each(sectors(total)),
                worst(sectors).0,
            ),
        ),
        (
            beyond_arithmetic(wavefronts(total) - total.bank_conflicts),
            format!(
                "each wavefront of shared memory serves only {:.1} multiply-adds, most of all at {}. Keep the sums in registers, and use each value that is loaded several times.",
                each(wavefronts(total)),
                worst(wavefronts).0,
            ),
        ),
    ];
    let all = total.warp_instructions / 4 + sectors(total) + wavefronts(total);
    match candidates.into_iter().max_by_key(|(cycles, _)| *cycles) {
        Some((cycles, words)) if cycles * 20 > all => words,
        _ => "none to speak of. Accesses are dense and the lanes are busy.".to_owned(),
    }
}
