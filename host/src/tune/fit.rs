//! Fits the cost model's rates to measured times, by gradient descent with Adam.
//!
//! What counts is the choice, so the loss has three parts. Each is on the logarithm of the time:
//! how wrong a prediction is beside the others for its shape, how wrong it is by itself, and how
//! much slower than the best the predicted winner is, which is called the regret.

use rayon::prelude::*;

use super::model::{Gradient, Model};
use super::samples::{Sample, Samples};

const STEPS: usize = 1500;
/// The regret is flat while predictions are far off, so it joins only after this many steps.
const STEPS_WITHOUT_REGRET: usize = 600;
/// Against the error beside the other candidates.
const WEIGHT_OF_OWN_ERROR: f64 = 0.25;
const WEIGHT_OF_REGRET: f64 = 0.15;
/// Errors count by their square up to these, and then in proportion, as in Huber's loss.
const OUTLIER_BESIDE_OTHERS: f64 = 0.05;
const OUTLIER_BY_ITSELF: f64 = 0.1;
/// Predictions this close to the least share the win, so that the regret has a slope.
const SOFTNESS: f64 = 0.02;
/// Shapes that are further ahead of cuBLAS than this all count the same.
const SAFE_LEAD: f64 = 1.5;

pub fn fit(samples: &Samples) -> Model {
    let mut model = Model::first_guess(samples);
    let mut adam = Adam::new(&model);
    for step in 0..STEPS {
        let of_some = |shapes: &[Vec<_>]| {
            let mut gradient = Gradient::zero(&model);
            for shape in shapes {
                let predictions: Vec<_> = shape.iter().map(|it| model.predict(it)).collect();
                let predicted: Vec<_> = predictions.iter().map(|it| it.nanoseconds.ln()).collect();
                let measured: Vec<_> = shape.iter().map(|it| it.nanoseconds.ln()).collect();
                let slopes = slopes(&predicted, &measured, step >= STEPS_WITHOUT_REGRET);
                let weight = weight(shape);
                for ((sample, prediction), slope) in shape.iter().zip(&predictions).zip(slopes) {
                    gradient.add(&model, sample, prediction, weight * slope);
                }
            }
            gradient
        };
        // Summed in a fixed order, so that the rates do not depend on the number of cores.
        let parts: Vec<_> = samples.shapes.par_chunks(256).map(of_some).collect();
        let gradient = parts.into_iter().fold(Gradient::zero(&model), Gradient::plus);
        let pace = (2.0 * (1.0 - step as f64 / STEPS as f64)).min(1.0).powi(2);
        adam.step(&mut model, &gradient, pace);
    }
    model
}

/// A shape counts for more the smaller its lead over cuBLAS, since a poor choice there loses it.
fn weight(shape: &[Sample]) -> f64 {
    let leads = shape.iter().map(|it| it.cublas_nanoseconds / it.nanoseconds);
    leads.fold(1.0, f64::max).min(SAFE_LEAD).powi(-4)
}

/// Of the loss on one shape, by the logarithm of each candidate's predicted time.
fn slopes(predicted: &[f64], measured: &[f64], with_regret: bool) -> Vec<f64> {
    let least = |values: &[f64]| values.iter().copied().fold(f64::INFINITY, f64::min);
    let mean = |values: &[f64], weights: &[f64]| {
        values.iter().zip(weights).map(|(value, weight)| value * weight).sum::<f64>()
            / weights.iter().sum::<f64>()
    };
    let (best, winner) = (least(measured), least(predicted));
    let errors: Vec<f64> = predicted.iter().zip(measured).map(|(ours, real)| ours - real).collect();
    let regrets: Vec<f64> = measured.iter().map(|time| time - best).collect();
    // A candidate that is far behind only has to be seen to be so.
    let weights: Vec<f64> = regrets.iter().map(|it| 0.02 + 1.0 / (1.0 + 16.0 * it * it)).collect();
    // One bad choice is worse than several poor ones.
    let losses: Vec<f64> =
        regrets.iter().map(|it| it.min(0.5)).map(|it| it + 5.0 * it * it).collect();
    let odds: Vec<f64> = predicted.iter().map(|time| ((winner - time) / SOFTNESS).exp()).collect();
    let (common_error, expected_loss) = (mean(&errors, &weights), mean(&losses, &odds));
    let [all_weights, all_odds] = [&weights, &odds].map(|values| values.iter().sum::<f64>());
    let slope = |which: usize| {
        let beside =
            (errors[which] - common_error).clamp(-OUTLIER_BESIDE_OTHERS, OUTLIER_BESIDE_OTHERS);
        let own = errors[which].clamp(-OUTLIER_BY_ITSELF, OUTLIER_BY_ITSELF);
        let of_regret = odds[which] / all_odds * (expected_loss - losses[which]) / SOFTNESS;
        (beside + WEIGHT_OF_OWN_ERROR * own) * weights[which] / all_weights
            + WEIGHT_OF_REGRET * of_regret * f64::from(with_regret)
    };
    (0..predicted.len()).map(slope).collect()
}

/// Moves each parameter by its mean slope over the root of its mean squared slope.
struct Adam {
    means: Vec<[f64; 2]>,
    steps: i32,
}

impl Adam {
    const MEMORY: [f64; 2] = [0.9, 0.99];

    fn new(model: &Model) -> Self {
        Self { means: vec![[0.0; 2]; model.parameters.len()], steps: 0 }
    }

    fn step(&mut self, model: &mut Model, gradient: &Gradient, pace: f64) {
        self.steps += 1;
        for (which, (means, slope)) in self.means.iter_mut().zip(&gradient.0).enumerate() {
            let [mean, square] = [0, 1].map(|moment| {
                let memory = Self::MEMORY[moment];
                means[moment] += (1.0 - memory) * (slope.powi(moment as i32 + 1) - means[moment]);
                means[moment] / (1.0 - memory.powi(self.steps))
            });
            let stride = pace * model.stride(which);
            model.parameters[which] *= (-stride * mean / (square.sqrt() + 1e-9)).exp();
        }
    }
}
