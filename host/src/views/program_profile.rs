//! What `exec` says of where a program's time would go: the estimate and the counters, kernel by kernel.

use serde_json::{Map, Value, json};
use warplab_driver::{Launches, Profile};

use super::reply::{BOLD, Reply, count};
use super::sources::Sources;
use super::table::table;
use super::{counters, estimate};
use crate::units::Seconds;

/// A kernel with less of the time than this gets a row, and no advice.
const LEAST_SHARE: f64 = 0.03;

struct Kernel<'a> {
    name: &'a str,
    calls: u64,
    profile: Profile,
}

/// Longest first.
fn kernels(launches: &[Launches]) -> Vec<Kernel<'_>> {
    let mut by_name: Vec<_> = launches.iter().collect();
    by_name.sort_by_key(|it| &it.kernel);
    let mut kernels: Vec<_> = (by_name.chunk_by(|a, b| a.kernel == b.kernel))
        .map(|shapes| Kernel {
            name: &shapes[0].kernel,
            calls: shapes.iter().map(|it| it.count).sum(),
            profile: shapes.iter().map(|it| &it.profile).sum(),
        })
        .collect();
    kernels.sort_by(|a, b| b.profile.seconds().total_cmp(&a.profile.seconds()));
    kernels
}

pub fn print(launches: &[Launches], is_estimating: bool, sources: &Sources, reply: &mut Reply) {
    let kernels = kernels(launches);
    let all: Profile = kernels.iter().map(|it| &it.profile).sum();
    let Some(total) = all.estimate.as_ref().filter(|_| is_estimating || all.counters.is_some())
    else {
        return;
    };
    for Kernel { name, calls, profile } in &kernels {
        let is_notable = profile.seconds() >= LEAST_SHARE * total.seconds;
        let Some(estimate) =
            profile.estimate.as_ref().filter(|_| is_notable || all.counters.is_some())
        else {
            continue;
        };
        reply.paragraph(format!("{BOLD}`{name}`{BOLD:#}, in {}", count(*calls, "call")));
        if is_estimating {
            reply.paragraph(estimate::explanation(estimate, sources));
        }
        match &profile.counters {
            Some(counters) => counters::print(counters, sources, reply),
            None => {
                estimate::print_advice(&estimate.kernels, estimate.waste.as_ref(), sources, reply)
            }
        }
    }
    if is_estimating {
        let rows = kernels.iter().filter_map(|Kernel { name, calls, profile }| {
            let it = profile.estimate.as_ref()?;
            let (time, share) =
                (Seconds(it.seconds), estimate::percent(it.seconds / total.seconds));
            Some([
                name.to_string(),
                calls.to_string(),
                time.to_string(),
                share,
                it.limit.name().into(),
            ])
        });
        let heading = ["kernel", "calls", "time", "share", "limit"].map(String::from);
        reply.paragraph(table([heading].into_iter().chain(rows), 1..4));
        let headline = estimate::headline(total);
        reply.paragraph(format!("{BOLD}Estimate:{BOLD:#} the kernels take {headline}"));
    }
    let fields = |profile| fields(profile, total.seconds, is_estimating, sources);
    fields(&all).into_iter().for_each(|(field, value)| reply.set(&field, value));
    let with = |mut json: Value, profile| {
        fields(profile).into_iter().for_each(|(field, value)| json[field] = value);
        json
    };
    let kernels =
        kernels.iter().map(|it| with(json!({"entry": it.name, "count": it.calls}), &it.profile));
    reply.set("kernels", kernels.collect::<Vec<_>>());
    reply.set(
        "launches",
        launches.iter().map(|it| with(launch_json(it), &it.profile)).collect::<Vec<_>>(),
    );
}

pub fn launch_json(it: &Launches) -> Value {
    json!({"entry": it.kernel, "grid": it.grid, "block": it.block, "count": it.count})
}

/// Those that the run of a single kernel has.
fn fields(
    profile: &Profile,
    all_seconds: f64,
    is_estimating: bool,
    sources: &Sources,
) -> Map<String, Value> {
    let mut reply = Reply::new(true);
    if let Some(counters) = &profile.counters {
        counters::print(counters, sources, &mut reply);
    }
    if let Some(it) = profile.estimate.as_ref().filter(|_| is_estimating) {
        estimate::print_advice(&it.kernels, it.waste.as_ref(), sources, &mut reply);
        let mut json = estimate::json(it, sources);
        json["share"] = (it.seconds / all_seconds).into();
        reply.set("estimate", json);
    }
    reply.into_fields()
}
