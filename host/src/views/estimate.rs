//! Says how long a run would take on an H100, what limits it, and what is worth changing.

use indicatif::HumanCount;
use serde_json::{Value, json};
use warplab_estimate::h100::{DRAM_BANDWIDTH, MAX_RESIDENT_WARPS, SM_COUNT};
use warplab_estimate::{Estimate, Limit, LineTime, Occupancy, Waste, WasteKind};

use super::reply::{BOLD, Reply, count};
use super::sources::Sources;
use super::table::table;
use crate::units::{Seconds, Size};

const MOST_LINES: usize = 6;
const MOST_LIMITS: usize = 5;
/// A line or a limit with less of the time than this is not shown.
const LEAST_SHARE: f64 = 0.03;

pub fn print(estimate: &Estimate, has_counters: bool, sources: &Sources, reply: &mut Reply) {
    reply.set("estimate", json(estimate, sources));
    reply.paragraph(format!(
        "{BOLD}Estimate:{BOLD:#} {}\n{}",
        headline(estimate),
        explanation(estimate, sources)
    ));

    let is_notable = |seconds: f64| seconds >= LEAST_SHARE * estimate.seconds;
    let limits = estimate.limits.iter().filter(|it| is_notable(it.1)).take(MOST_LIMITS);
    let rows =
        limits.map(|&(limit, seconds)| [limit.name().to_owned(), Seconds(seconds).to_string()]);
    reply.paragraph(table(
        [["limit", "time by itself"].map(String::from)].into_iter().chain(rows),
        1..,
    ));

    let lines = estimate.lines.iter().filter(|it| it.share >= LEAST_SHARE).take(MOST_LINES);
    let row = |LineTime { location, share, .. }: &LineTime| {
        let text = location.file.as_deref().and_then(|file| sources.read(file)).unwrap_or_default();
        let code = text.lines().nth((location.line as usize).saturating_sub(1)).unwrap_or_default();
        let code = code.trim().chars().filter(|it| !it.is_control()).take(80).collect();
        [sources.short_place(location), percent(*share), code]
    };
    let rows: Vec<_> = lines.map(row).collect();
    if !rows.is_empty() {
        reply.paragraph(table(
            [["line", "of the time", ""].map(String::from)].into_iter().chain(rows),
            1..2,
        ));
    }
    // The counters end with the same.
    if !has_counters {
        print_advice(&estimate.kernels, estimate.waste.as_ref(), sources, reply);
    }
}

pub fn print_advice(
    kernels: &[Occupancy],
    waste: Option<&Waste>,
    sources: &Sources,
    reply: &mut Reply,
) {
    let waste = advice(waste, sources);
    reply.set("occupancy", kernels.iter().map(occupancy_json).collect::<Vec<_>>());
    reply.set("greatest_waste", &waste);
    for kernel in kernels {
        reply.line(format_args!("{BOLD}Occupancy:{BOLD:#} {}", occupancy(kernel)));
    }
    reply.paragraph(format!("{BOLD}Greatest waste:{BOLD:#} {waste}"));
}

pub fn json(estimate: &Estimate, sources: &Sources) -> Value {
    let limits = estimate
        .limits
        .iter()
        .map(|(limit, seconds)| json!({"limit": limit.name(), "seconds": seconds}));
    let lines = estimate.lines.iter().map(|it| {
        json!({"location": sources.place(&it.location), "share": it.share, "share_of_limit": it.share_of_limit})
    });
    json!({
        "seconds": estimate.seconds,
        "limit": estimate.limit.name(),
        "note": headline(estimate),
        "explanation": explanation(estimate, sources),
        "sampled": estimate.is_sampled,
        "limits": limits.collect::<Vec<_>>(),
        "lines": lines.collect::<Vec<_>>(),
        "dram_bytes": estimate.dram_bytes.round(),
        "operations": estimate.operations.round(),
        "warp_instructions": estimate.warp_instructions.round(),
    })
}

pub fn headline(estimate: &Estimate) -> String {
    let source =
        if estimate.is_sampled { "a sample of the blocks and loops" } else { "the simulated run" };
    format!(
        "about {} on an H100. This is an estimate from {source}, not a measurement.",
        Seconds(estimate.seconds)
    )
}

/// The limit in words, and the lines behind it.
pub fn explanation(estimate: &Estimate, sources: &Sources) -> String {
    let words = match estimate.limit {
        Limit::Launch => "the launch itself: the job is too small to time anything else".to_owned(),
        Limit::BlockStarts => "the rate at which blocks start: each does too little".to_owned(),
        Limit::Latency => {
            let few = estimate
                .kernels
                .iter()
                .find(|it| it.blocks_in_grid < u64::from(it.blocks * SM_COUNT));
            let why = few.filter(|_| estimate.kernels.len() == 1).map_or(String::new(), |it| {
                let room = HumanCount((it.blocks * SM_COUNT).into());
                format!(
                    " (the grid has {}, and the GPU has room for {room})",
                    count(it.blocks_in_grid, "block")
                )
            });
            format!("latency: too few warps have work while the others wait{why}")
        }
        Limit::Dram => format!(
            "DRAM, which takes as long as for {} at {:.2} TB/s",
            Size(estimate.dram_bytes as u64),
            DRAM_BANDWIDTH / 1e12
        ),
        Limit::L2 => "the traffic between L1 and the L2 cache".to_owned(),
        Limit::L1 => "the L1 cache, which serves at most 128 bytes a cycle".to_owned(),
        Limit::SharedMemory => {
            "shared memory, which serves one wavefront or shuffle a cycle".to_owned()
        }
        Limit::ConstantMemory => "constant memory, which serves one address at a time".to_owned(),
        Limit::Atomics => "atomics".to_owned(),
        Limit::Issue => "the count of instructions, of which an SM starts 4 a cycle".to_owned(),
        Limit::Fp32 => "f32 arithmetic".to_owned(),
        Limit::Fp64 => "f64 arithmetic, which has half the rate of f32".to_owned(),
        Limit::Integer => {
            "integer arithmetic and comparisons, which have half the rate of f32".to_owned()
        }
        Limit::Barriers => "barriers, which let a warp through every other cycle".into(),
        Limit::SpecialFunctions => {
            "special functions and conversions, which have an eighth of the rate of f32".to_owned()
        }
        Limit::TensorCores => "the tensor cores".to_owned(),
        other => other.name().to_owned(),
    };
    let mut behind: Vec<_> = estimate.lines.iter().filter(|it| it.share_of_limit >= 0.1).collect();
    behind.sort_by(|a, b| b.share_of_limit.total_cmp(&a.share_of_limit));
    let named = |it: &&LineTime| {
        format!("{} ({})", sources.short_place(&it.location), percent(it.share_of_limit))
    };
    match behind.iter().take(3).map(named).collect::<Vec<_>>().join(", ") {
        lines if lines.is_empty() => format!("The limit is {words}."),
        lines => format!("The limit is {words}. It comes from {lines}."),
    }
}

pub fn advice(waste: Option<&Waste>, sources: &Sources) -> String {
    let Some(&Waste { kind, ref location, figure, share, .. }) = waste else {
        return "none to speak of. In a job that fills the GPU, no change that the model knows would save a fifth of the time."
            .into();
    };
    let (place, part) = (sources.place(location), percent(figure));
    let words = match kind {
        WasteKind::ScatteredAccess => format!(
            "{place} moves {figure:.1} times the sectors that its bytes would fill. Give neighbouring threads neighbouring elements."
        ),
        WasteKind::BankConflicts => format!(
            "{place} takes {figure:.1} times the wavefronts it needs, because lanes want different words of one bank. Pad each row of the shared array by one word."
        ),
        WasteKind::LocalMemory => format!(
            "an array is in local memory, most of all at {place}, and {part} of all instructions load or store it. To keep it in registers, unroll the loops over it, so that every index is a constant."
        ),
        WasteKind::ContendedAtomics => format!(
            "the atomics at {place} contend for the same few addresses, and take {figure:.0} times as long for it. Make fewer: add up a block's values in registers and shared memory, and give each block more of them."
        ),
        WasteKind::GlobalAtomics => format!(
            "{} atomics on global memory, most at {place}, each a trip to L2. Add up in a register first, and write once.",
            HumanCount(figure as u64)
        ),
        WasteKind::SharedAtomics => format!(
            "the atomics on shared memory at {place} take {figure:.1} passes each, because lanes contend for one address or bank. Combine a warp's values with shuffles first."
        ),
        WasteKind::IdleLanes => format!(
            "{part} of lanes are idle, most of all at {place}. Use blocks of a multiple of 32 threads, and keep a warp's threads on one path."
        ),
        WasteKind::GlobalReloads => format!(
            "a block's warps load each value from global memory {figure:.0} times, most of all at {place}. Load each value once for a block, into shared memory."
        ),
        WasteKind::GlobalRewrites => format!(
            "each value is stored to global memory {figure:.0} times, most of all at {place}. Keep it in a variable, and store it once."
        ),
        WasteKind::SumsInSharedMemory => format!(
            "each wavefront of shared memory serves only {figure:.1} multiply-adds, most of all at {place}. Keep the sums in registers, and use each value that is loaded several times."
        ),
        WasteKind::SharedReloads => format!(
            "each wavefront of shared memory serves only {figure:.1} multiply-adds, most of all at {place}. Give each thread more results, so that it uses each value that it loads more often."
        ),
        WasteKind::Division => format!(
            "exact division and roots take {part} of the issue slots, most of all at {place}. Multiply by a reciprocal, divide by a constant, or use the approximate functions."
        ),
        WasteKind::SlowMaths => format!(
            "functions such as `exp`, `ln` and `sin` take {part} of the issue slots, most of all at {place}. If about 20 bits will do, use the hardware's: `fast::exp` and its kin from `kit::math`, or `__expf` in CUDA C."
        ),
        WasteKind::LowOccupancy => format!(
            "at an occupancy of {part}, too few warps have work while others wait, most of all for {place}. Fit more warps on an SM, or start several loads before using the first."
        ),
        WasteKind::ShortBlocks => format!(
            "a block ends after {figure:.0} warp instructions, too few to pay for its start. Use larger blocks, or give each thread more to do."
        ),
        other => format!("{other:?} at {place}."),
    };
    format!(
        "{words} In a job that fills the GPU, that is an estimated {} of the time.",
        percent(share)
    )
}

fn occupancy(it: &Occupancy) -> String {
    let (about, by) = if it.registers_are_counted { ("", " by ptxas") } else { ("about ", "") };
    let local = match it.local_bytes {
        0 => String::new(),
        bytes => format!(" and {} of local memory", Size(bytes.into())),
    };
    format!(
        "{}, or {} of `{}` on an SM, limited by {}. A thread has {about}{}{by}{local}.",
        percent(occupied(it)),
        count(it.blocks, "block"),
        it.kernel,
        it.limited_by,
        count(it.registers, "register"),
    )
}

fn occupancy_json(it: &Occupancy) -> Value {
    json!({
        "kernel": it.kernel,
        "occupancy": occupied(it),
        "blocks": it.blocks,
        "warps": it.warps,
        "limited_by": it.limited_by,
        "registers": it.registers,
        "registers_from": if it.registers_are_counted { "ptxas" } else { "estimate" },
        "local_bytes": it.local_bytes,
        "shared_bytes": it.shared_bytes,
    })
}

pub fn occupied(it: &Occupancy) -> f64 {
    f64::from(it.warps) / MAX_RESIDENT_WARPS as f64
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}
