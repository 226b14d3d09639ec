//! What an exercise can set a budget on.

use std::fmt;

use indicatif::HumanCount;
use warplab_estimate::{Counts, Views};
use warplab_ptx::Location;

use super::objection::Objection;

pub const OVER_BUDGET: &str = "over-budget";

pub struct Cost {
    name: &'static str,
    /// The amount, and the line that is most to blame if there is one.
    of: fn(&Views) -> (u64, Option<Location>),
}

pub const LOAD_SECTORS: Cost =
    Cost { name: "load sectors", of: |views| counted(views, |it| it.global_load_sectors) };
pub const SECTORS: Cost = Cost {
    name: "sectors loaded and stored",
    of: |views| counted(views, |it| it.global_load_sectors + it.global_store_sectors),
};
pub const SHARED_LOADS: Cost = Cost {
    name: "wavefronts of shared loads",
    of: |views| counted(views, |it| it.shared_load_wavefronts),
};
pub const BANK_CONFLICTS: Cost =
    Cost { name: "bank conflicts", of: |views| counted(views, |it| it.bank_conflicts) };
pub const ATOMICS: Cost = Cost { name: "atomics", of: |views| counted(views, |it| it.atomics) };

pub const TIME: Cost = Cost {
    name: "nanoseconds on an H100 by the estimate",
    of: |views| {
        let estimate = views.estimate.as_ref().expect("what is counted is estimated too");
        ((estimate.seconds * 1e9) as u64, estimate.lines.first().map(|line| line.location.clone()))
    },
};

fn counted(views: &Views, count: fn(&Counts) -> u64) -> (u64, Option<Location>) {
    let counters = views.counters.as_ref().expect("a case with a budget is counted");
    let costliest = counters.lines.iter().max_by_key(|(_, counts)| count(counts));
    (count(&counters.total), costliest.map(|(line, _)| line.clone()))
}

/// What a run cost, beside its budget.
#[derive(serde::Serialize)]
pub struct Spent {
    pub cost: &'static str,
    pub spent: u64,
    pub budget: u64,
    #[serde(skip)]
    most_at: Option<Location>,
}

impl Cost {
    pub fn hold_to(&self, budget: usize, views: &Views) -> Spent {
        let (spent, most_at) = (self.of)(views);
        Spent { cost: self.name, spent, budget: budget as u64, most_at }
    }
}

impl Spent {
    /// None if it is within its budget.
    pub fn objection(&self) -> Option<Objection> {
        (self.spent > self.budget).then(|| Objection {
            kind: OVER_BUDGET,
            message: self.to_string(),
            location: self.most_at.clone(),
            label: "this line spends the most",
        })
    }
}

impl fmt::Display for Spent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (spent, budget) = (HumanCount(self.spent), HumanCount(self.budget));
        write!(f, "{spent} {}, of {budget} allowed", self.cost)
    }
}
