//! Prints what a run cost, line by line, and names the greatest waste.

use indicatif::HumanCount;
use serde_json::{Map, Value};
use warplab_estimate::{Counters, Counts};

use super::estimate;
use super::reply::Reply;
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
    (["warp", "instructions"], |c| c.warp_instructions, None),
];

/// Most kernels have none of these, so each is shown only if it has a count.
const RARE_COLUMNS: [Column; 5] = [
    (["local", "loads"], |c| c.local_loads, None),
    (["local", "stores"], |c| c.local_stores, None),
    (["global", "atomics"], |c| c.global_atomics, None),
    (["shared", "atomics"], |c| c.shared_atomics, None),
    (["atomic", "conflicts"], |c| c.atomic_conflicts, None),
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
    let mut total = named(&counters.total);
    if let Some(kernel) = counters.kernels.iter().max_by_key(|kernel| kernel.registers) {
        total.insert("registers".into(), kernel.registers.into());
        total.insert("occupancy".into(), estimate::occupied(kernel).into());
    }
    reply.set("counters", total);
    reply.set("counters_by_line", lines.collect::<Vec<_>>());

    let rare = RARE_COLUMNS.iter().filter(|(_, count, _)| count(&counters.total) > 0);
    let columns: Vec<_> = COLUMNS.iter().chain(rare).collect();
    let weight = |counts: &Counts| columns.iter().map(|(_, count, _)| count(counts)).sum::<u64>();
    // A line with nothing but instructions is shown if it has a good part of them.
    let is_notable = |counts: &Counts| {
        weight(counts) > counts.warp_instructions
            || counts.warp_instructions * 20 >= counters.total.warp_instructions
    };
    let mut lines: Vec<_> = counters.lines.iter().filter(|(_, it)| is_notable(it)).collect();
    lines.sort_by_key(|(_, counts)| std::cmp::Reverse(weight(counts)));
    let left_out = lines.drain(MOST_LINES.min(lines.len())..).count();
    lines.sort_by_key(|(location, _)| location);

    let row = |name: String, counts: &Counts| -> Vec<String> {
        let cells = columns.iter().map(|(_, count, fewest)| match (count(counts), fewest) {
            (0, _) => "-".to_owned(),
            (count, Some(fewest)) => {
                format!("{} ({})", HumanCount(count), HumanCount(fewest(counts)))
            }
            (count, None) => HumanCount(count).to_string(),
        });
        [name].into_iter().chain(cells).chain([estimate::percent(idle_share(counts))]).collect()
    };
    let headings = [0, 1].map(|line| {
        let columns = columns.iter().map(|(heading, ..)| heading[line]);
        [["", "line"][line]]
            .into_iter()
            .chain(columns)
            .chain([["idle", "lanes"][line]])
            .map(str::to_owned)
            .collect()
    });
    let rows = lines.iter().map(|(location, counts)| row(sources.short_place(location), counts));
    let more = (left_out > 0).then(|| vec![format!("{left_out} more")]);
    reply.paragraph(table(
        headings.into_iter().chain(rows).chain(more).chain([row("total".into(), &counters.total)]),
        1..,
    ));

    estimate::print_advice(&counters.kernels, counters.waste.as_ref(), sources, reply);
}

fn idle_share(counts: &Counts) -> f64 {
    counts.idle_lanes as f64 / (32 * counts.warp_instructions).max(1) as f64
}
