use std::path::Path;

use super::model::{Gradient, Model};
use super::*;
use warplab_ops::matmul::cost::{self, rates};

fn measurements() -> Vec<Sweep> {
    let kept = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/bench/h100-matmul.jsonl");
    sweep::read(Path::new(kept)).unwrap()
}

/// Also shows that today's kernels still have the candidates that were timed.
#[test]
fn todays_rates_choose_well_on_the_shapes_that_were_held_out() {
    let sweeps = measurements();
    let judged = sweeps.iter().step_by(HELD_OUT).map(|sweep| {
        let timed = sweep.candidates().unwrap().into_iter();
        let times = timed.map(|(candidate, time)| [cost::nanoseconds(&candidate), time]);
        (sweep.element.as_str(), times.collect())
    });
    assert_in_the_docs(&choices(judged));
}

fn assert_in_the_docs(choices: &[Choices]) {
    let found: Vec<_> = (choices.iter())
        .map(|it| {
            format!(
                "| {} | {} | {:.3} | {:.2} |",
                it.element, it.shapes, it.mean_regret, it.worst_regret
            )
        })
        .collect();
    let table = found.join("\n");
    assert!(
        include_str!("../../../docs/performance.md").contains(&table),
        "not in the docs:\n{table}"
    );
}

#[test]
fn the_rates_are_those_of_todays_terms() {
    let (candidate, _) = measurements()[0].candidates().unwrap()[0];
    let names: Vec<_> = cost::terms(&candidate).iter().map(|term| term.name).collect();
    assert_eq!(names, rates::RATES.iter().map(|(name, _)| *name).collect::<Vec<_>>());
}

#[test]
fn the_gradient_agrees_with_finite_differences() {
    let samples = Samples::new(&measurements()[..4]).unwrap();
    let mut model = Model::first_guess(&samples);
    for sample in samples.all().step_by(7) {
        let (before, mut gradient) = (model.predict(sample), Gradient::zero(&model));
        gradient.add(&model, sample, &before, 1.0);
        for (which, slope) in gradient.0.into_iter().enumerate() {
            let (value, step) = (model.parameters[which], 1e-6_f64);
            model.parameters[which] *= step.exp();
            let rise = (model.predict(sample).nanoseconds / before.nanoseconds).ln();
            model.parameters[which] = value;
            assert!((rise / step - slope).abs() < 1e-5, "parameter {which}");
        }
    }
}

#[test]
fn a_fit_learns_which_candidate_is_quickest() {
    let (sweeps, samples) = (&measurements()[..6], Samples::new(&measurements()[..6]).unwrap());
    let worst_regret = |model: &Model| {
        let times = samples.shapes.iter().map(|shape| model.predicted_and_measured(shape));
        choices(sweeps.iter().map(|it| it.element.as_str()).zip(times))
            .iter()
            .map(|it| it.worst_regret)
            .fold(1.0, f64::max)
    };
    assert!(worst_regret(&Model::first_guess(&samples)) > 1.05);
    let fitted = worst_regret(&fit::fit(&samples));
    assert!(fitted < 1.01, "{fitted}");
}

#[test]
fn a_time_of_a_candidate_that_is_gone_is_refused() {
    let mut sweep = measurements().swap_remove(0);
    sweep.times.insert("wgmma_7 n64".into(), 1000);
    let error = fit(&[sweep]).err().unwrap().to_string();
    assert!(error.starts_with("`wgmma_7 n64` is no candidate"), "{error}");
}

fn measurements_of_attention() -> Vec<attention::Sweep> {
    let kept = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/bench/h100-attention.jsonl");
    sweep::read(Path::new(kept)).unwrap()
}

#[test]
fn attentions_rates_choose_well_on_the_shapes_that_were_held_out() {
    let rates = warplab_ops::attention::cost::Rates::H100;
    assert_in_the_docs(&attention::judge(&measurements_of_attention(), &rates).unwrap());
}

#[test]
fn a_fit_for_attention_learns_to_choose_for_other_shapes() {
    let (_, choices) = attention::fit(&measurements_of_attention()).unwrap();
    assert!(choices.iter().all(|it| it.mean_regret < 1.02) && !choices.is_empty());
}

#[test]
fn times_of_other_plans_than_todays_are_refused() {
    for (shape, cause) in [
        ("[1,4,4,1,999,64]", "measure again"),
        ("[1,4,4,0,999,64]", "measure again"),
        ("[1,4,4,9,999,200]", "at most 128"),
    ] {
        let line = format!(
            r#"{{"sm_count":132,"type":"bf16","shape":{shape},"causal":false,"times":{{"7x7x7/1":9}}}}"#
        );
        let error = attention::fit(&[serde_json::from_str(&line).unwrap()]).err().unwrap();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
