//! Holds the estimate against the times of the kept benchmark. See docs/estimate.md.

mod cases;
mod timed;

use std::collections::BTreeSet;

use serde_json::{Value, json};
use warplab_estimate::Estimate;
use warplab_sim::Settings;

use crate::bench::{Case, Peer, usual_cases};
use crate::catalogue::KERNELS;
use crate::device::Device;
use crate::ops::operation::Problem;
use crate::run;
use crate::scalar::Element;
use crate::task::ValidTask;

struct Judged {
    /// Cases with the same one compute the same thing.
    job: String,
    entries: Vec<String>,
    measured: f64,
    estimated: f64,
}

/// `effort` is that of the sample, if not the usual one.
fn estimate(task: &ValidTask, effort: Option<u64>) -> Estimate {
    let settings = Settings { sample: effort, ..Settings::default() };
    let sample = super::sample(task, &settings).unwrap();
    assert_eq!(sample.faults, []);
    sample.views.estimate.unwrap()
}

fn judge(is_wanted: impl Fn(&Case) -> bool, effort: Option<u64>) -> Vec<Judged> {
    let kept: Value =
        serde_json::from_str(include_str!("../../../../../docs/bench/h100.json")).unwrap();
    let (h100, seed) = (Device::simulator(), kept["seed"].as_u64().unwrap());
    let cases = KERNELS.iter().flat_map(|kernel| usual_cases(kernel, seed));
    // Attention's many long shapes would take minutes to sample.
    let cases = cases.filter(|case| case.kernel.operation.as_attention(&case.shape).is_none());
    // The others time the same launches again, or an input that only a whole run tells apart.
    let is_distinct = |case: &Case| {
        case.list != "tf32_rows"
            && case.peer != Peer::CudaC
            && case.pattern.is_none()
            && case.element != Element::F16
    };
    let one = |case: Case| {
        let Case { kernel, element, ref shape, values, overrides, .. } = case;
        let row = kept[case.list].as_array()?.iter().find(|row| {
            (row["kernel"] == kernel.name && row["type"] == element.to_string())
                && (row["shape"] == json!(shape) && row["inputs"] == values.name())
                && overrides.block.is_none_or(|block| row["block"] == json!(block))
        })?;
        let problem = Problem::repeating(kernel.operation, element, shape, values, seed).unwrap();
        let task = run::task(kernel, &problem, overrides, None);
        let valid = task.validate(h100.info()).unwrap();
        let estimate = estimate(&valid, effort);
        let measured = row["seconds"].as_f64()?;
        let job = format!("{} {element} {shape:?}", kernel.operation.usage().name);
        let entries: Vec<_> =
            valid.outline.work.launches.iter().map(|launch| launch.entry.to_string()).collect();
        let (ratio, limit) = (estimate.seconds / measured, estimate.limit.name());
        println!("{ratio:.2} of {measured:.2e} s, {limit}: {job}, {entries:?} in {}", row["block"]);
        Some(Judged { job, entries, measured, estimated: estimate.seconds })
    };
    cases.filter(|case| is_distinct(case) && is_wanted(case)).filter_map(one).collect()
}

/// Holds the figures to the targets, and returns them as the cells of a row of docs/estimate.md.
fn summarise(all: &[Judged]) -> String {
    let mut errors: Vec<f64> =
        all.iter().map(|it| (it.estimated / it.measured - 1.0).abs()).collect();
    errors.sort_by(f64::total_cmp);
    let median = errors[errors.len() / 2];
    let near = all.iter().filter(|it| (0.5..=2.0).contains(&(it.estimated / it.measured))).count();
    let pairs = all.iter().flat_map(|a| all.iter().map(move |b| (a, b)));
    let apart = pairs.filter(|(a, b)| a.job == b.job && a.measured >= 1.5 * b.measured);
    let (in_order, pairs) =
        (apart.clone().filter(|(a, b)| a.estimated > b.estimated).count(), apart.count());
    let kernels: BTreeSet<_> = all.iter().flat_map(|it| &it.entries).collect();
    let ratios = || all.iter().map(|it| it.estimated / it.measured);
    let (least, most) = (ratios().fold(f64::MAX, f64::min), ratios().fold(0.0, f64::max));
    let order = if pairs == 0 { "there are none".into() } else { format!("{in_order} of {pairs}") };
    let (launches, kernels, percent) = (all.len(), kernels.len(), 100.0 * median);
    let row = format!(
        "| {launches} | {kernels} | {percent:.0}% | {near} | {least:.2} to {most:.2} | {order} |"
    );
    assert!(median <= 0.25 && 10 * near >= 9 * all.len() && in_order == pairs, "{row}");
    row
}

fn documented_rows() -> impl Iterator<Item = String> {
    include_str!("../../../../../docs/estimate.md").lines().map(|line| line.replace("**", ""))
}

/// `name` is a part of its row's first cell.
#[track_caller]
fn is_as_documented(name: &str, all: &[Judged]) {
    let row = summarise(all);
    let is_it = |line: String| line.contains(name) && line.ends_with(&row);
    assert!(documented_rows().any(is_it), "the row of {name} should end in {row}");
}

#[test]
fn the_readme_gives_the_error_on_unseen_kernels() {
    let row = documented_rows().find(|row| row.starts_with("| [unseen.txt]")).unwrap();
    let median = row.split(" | ").find(|cell| cell.ends_with('%')).unwrap();
    assert!(
        include_str!("../../../../../README.md").contains(&format!("median error of {median}"))
    );
}

#[test]
fn a_small_sample_tells_good_blocks_from_bad() {
    let all =
        judge(|case| case.shape == [2048; 3] && case.overrides.block.is_some(), Some(200_000));
    assert_eq!(all.len(), 6);
    summarise(&all);
}

#[test]
#[ignore = "takes minutes"]
fn of_the_cases_that_the_model_was_fitted_to() {
    is_as_documented("the other cases", &judge(|case| case.set.is_none(), None));
}

#[test]
#[ignore = "takes minutes"]
fn of_the_cases_that_were_held_out() {
    is_as_documented("sets of shapes", &judge(|case| case.set.is_some(), None));
}
