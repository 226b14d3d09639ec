//! Adds up what the profiler saw of several launches.

use std::collections::BTreeMap;

use warplab_estimate::h100::{CLOCK, FIRST_LAUNCH, LATER_LAUNCH};
use warplab_estimate::{Counters, Estimate, Limit};

/// Each launch is estimated from a cold cache.
#[derive(Clone, Default)]
pub struct Profile {
    pub estimate: Option<Estimate>,
    pub counters: Option<Counters>,
}

impl Profile {
    /// Of one launch among many, which does not have to wake the GPU.
    pub fn of_launch(mut estimate: Option<Estimate>, counters: Option<Counters>) -> Self {
        // For counters, only the first launch of a kernel in each shape is sampled.
        estimate.take_if(|it| it.warp_instructions == 0.0);
        if let Some(estimate) = &mut estimate {
            let (saved, before) = ((FIRST_LAUNCH - LATER_LAUNCH) / CLOCK, estimate.seconds);
            estimate.seconds -= saved;
            estimate.lines.iter_mut().for_each(|line| line.share *= before / estimate.seconds);
            estimate
                .limits
                .iter_mut()
                .filter(|it| it.0 == Limit::Launch)
                .for_each(|it| it.1 -= saved);
            rank(estimate);
        }
        Self { estimate, counters }
    }

    pub fn seconds(&self) -> f64 {
        self.estimate.as_ref().map_or(0.0, |estimate| estimate.seconds)
    }

    /// The profiler knows a kernel by its symbol.
    pub(crate) fn rename(&mut self, name: &str) {
        let estimated = self.estimate.iter_mut().flat_map(|it| &mut it.kernels);
        let counted = self.counters.iter_mut().flat_map(|it| &mut it.kernels);
        estimated.chain(counted).for_each(|it| it.kernel = name.to_owned());
    }

    pub fn add(&mut self, more: &Self) {
        if let Some(more) = &more.estimate {
            add_estimate(self.estimate.get_or_insert_default(), more);
        } else if let (Some(own), [Some(before), Some(more)]) =
            (&mut self.estimate, [&self.counters, &more.counters])
        {
            let [before, more] = [before, more].map(|it| it.total.warp_instructions as f64);
            own.seconds *= 1.0 + more / before.max(1.0);
        }
        if let Some(more) = &more.counters {
            let counters = self.counters.get_or_insert_default();
            counters.total += more.total;
            for (line, counts) in &more.lines {
                match counters.lines.binary_search_by_key(&line, |(line, _)| line) {
                    Ok(known) => counters.lines[known].1 += *counts,
                    Err(place) => counters.lines.insert(place, (line.clone(), *counts)),
                }
            }
            if let Some(estimate) = &self.estimate {
                (counters.kernels, counters.waste) =
                    (estimate.kernels.clone(), estimate.waste.clone());
            }
        }
    }
}

impl<'a> std::iter::Sum<&'a Self> for Profile {
    /// The longest first, whose advice then stands for all.
    fn sum<I: Iterator<Item = &'a Self>>(profiles: I) -> Self {
        let (mut profiles, mut sum) = (profiles.collect::<Vec<_>>(), Self::default());
        profiles.sort_by(|a, b| b.seconds().total_cmp(&a.seconds()));
        profiles.into_iter().for_each(|profile| sum.add(profile));
        sum
    }
}

fn rank(estimate: &mut Estimate) {
    estimate.limits.sort_by(|a, b| b.1.total_cmp(&a.1));
    estimate.limit = estimate.limits.first().map_or(Limit::Launch, |it| it.0);
    estimate.lines.sort_by(|a, b| b.share.total_cmp(&a.share));
}

fn add_estimate(all: &mut Estimate, more: &Estimate) {
    let old = all.clone();
    all.seconds += more.seconds;
    all.dram_bytes += more.dram_bytes;
    all.operations += more.operations;
    all.warp_instructions += more.warp_instructions;
    if more.seconds > old.seconds {
        (all.waste, all.peak_operations) = (more.waste.clone(), more.peak_operations);
    }
    for new in &more.kernels {
        let is_new = !all
            .kernels
            .iter()
            .any(|it| (&it.kernel, it.threads_per_block) == (&new.kernel, new.threads_per_block));
        all.kernels.extend(is_new.then(|| new.clone()));
    }
    let mut limits = BTreeMap::<Limit, f64>::new();
    old.limits
        .iter()
        .chain(&more.limits)
        .for_each(|&(it, seconds)| *limits.entry(it).or_default() += seconds);
    all.limits = limits.into_iter().collect();
    rank(all);

    let on_limit = |it: &Estimate| if it.limit == all.limit { it.seconds } else { 0.0 };
    let (mut lines, all_on_limit) = (BTreeMap::new(), on_limit(&old) + on_limit(more));
    for (part, line) in
        [&old, more].into_iter().flat_map(|it| it.lines.iter().map(move |line| (it, line)))
    {
        let sum = lines.entry(&line.location).or_insert_with(|| {
            let mut empty = line.clone();
            (empty.share, empty.share_of_limit) = (0.0, 0.0);
            empty
        });
        sum.share += line.share * part.seconds / all.seconds;
        sum.share_of_limit +=
            line.share_of_limit * on_limit(part) / all_on_limit.max(f64::MIN_POSITIVE);
    }
    all.lines = lines.into_values().collect();
    rank(all);
}
