//! Makes the rates of the cost models: times candidates on a GPU, and fits the rates to them.
//!
//! `attention` is for that operation's model, and the other files for `matmul`'s. Both time and read by `sweep`.

pub mod attention;
mod fit;
mod model;
mod samples;
pub mod shapes;
pub mod sweep;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::Serialize;

use crate::error::Result;
use samples::Samples;
use sweep::Sweep;

/// One shape in this many is kept out of the fit, to judge it by.
const HELD_OUT: usize = 5;

/// How well a model chooses in one type. A regret is the chosen candidate's time over the best's.
#[derive(Serialize)]
pub struct Choices {
    #[serde(rename = "type")]
    pub element: String,
    pub shapes: usize,
    /// The geometric mean.
    pub mean_regret: f64,
    pub worst_regret: f64,
}

/// Returns the text of `cost/rates.rs`, and how those rates do on the shapes that were held out.
pub fn fit(sweeps: &[Sweep]) -> Result<(String, Vec<Choices>)> {
    let mut samples = Samples::new(sweeps)?;
    let mut places = 0..;
    let is_held_out = |_: &mut _| places.next().is_some_and(|place| place % HELD_OUT == 0);
    let held_out: Vec<_> = samples.shapes.extract_if(.., is_held_out).collect();
    let model = fit::fit(&samples);
    let times = held_out.iter().map(|shape| model.predicted_and_measured(shape));
    Ok((
        model.source(),
        choices(sweeps.iter().step_by(HELD_OUT).map(|it| it.element.as_str()).zip(times)),
    ))
}

/// Takes each sweep's type, and the predicted and the measured time of each of its candidates.
fn choices<'a>(sweeps: impl Iterator<Item = (&'a str, Vec<[f64; 2]>)>) -> Vec<Choices> {
    let mut by_type: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
    for (element, times) in sweeps {
        let first_by = |which: usize| times.iter().min_by(|x, y| x[which].total_cmp(&y[which]));
        if let (Some([_, chosen]), Some([_, best])) = (first_by(0), first_by(1)) {
            by_type.entry(element).or_default().push(chosen / best);
        }
    }
    let summary = |(element, regrets): (&str, Vec<f64>)| Choices {
        element: element.to_owned(),
        shapes: regrets.len(),
        mean_regret: (regrets.iter().map(|it| it.ln()).sum::<f64>() / regrets.len() as f64).exp(),
        worst_regret: regrets.into_iter().fold(1.0, f64::max),
    };
    by_type.into_iter().map(summary).collect()
}
