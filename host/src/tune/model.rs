//! The cost model with its rates as variables: its predictions, their derivatives, and its source.

use std::fmt::Write;

use warplab_ops::matmul::cost::{self, GROUPS, LIMITS, SCALED_LIMITS, Term, rates};

use super::samples::{Sample, Samples};

pub struct Model {
    /// Each group's rates, then each group's overlap, then each variant's factors.
    pub parameters: Vec<f64>,
    terms: Vec<Term>,
    variants: Vec<String>,
}

pub struct Prediction {
    pub nanoseconds: f64,
    /// The time of each limit, and that of the overlapping ones together.
    times: [f64; LIMITS],
    blended: f64,
}

impl Model {
    /// Each term starts as a tenth of the time of a sample in which it is large.
    pub fn first_guess(samples: &Samples) -> Self {
        let (terms, variants) = (samples.terms.clone(), samples.variants.clone());
        let mut parameters = Vec::new();
        for group in 0..GROUPS.len() {
            let own: Vec<_> = samples.all().filter(|sample| sample.group == group).collect();
            for term in 0..terms.len() {
                let shares = own.iter().map(|sample| sample.counts[term] / sample.nanoseconds);
                let mut shares: Vec<f64> = shares.filter(|&share| share > 0.0).collect();
                shares.sort_by(f64::total_cmp);
                parameters.push(match shares.get(shares.len() * 9 / 10) {
                    Some(large) => 0.1 / large,
                    // Kernels that the measured GPU cannot run keep today's rates.
                    None if own.is_empty() => rates::RATES.get(term).map_or(0.0, |it| it.1[group]),
                    None => 0.0,
                });
            }
        }
        let is_measured = |group| samples.all().any(|sample| sample.group == group);
        let overlap = |group| if is_measured(group) { 2.0 } else { rates::OVERLAP[group] };
        parameters.extend((0..GROUPS.len()).map(overlap));
        parameters.extend(vec![1.0; variants.len() * SCALED_LIMITS.len()]);
        Self { parameters, terms, variants }
    }

    fn rate(&self, group: usize, term: usize) -> usize {
        group * self.terms.len() + term
    }

    fn overlap(&self, group: usize) -> usize {
        self.rate(GROUPS.len(), group)
    }

    fn factor(&self, variant: usize, which: usize) -> usize {
        self.overlap(GROUPS.len()) + variant * SCALED_LIMITS.len() + which
    }

    /// By how much the logarithm of a parameter may move in a step. Rates start far off.
    pub fn stride(&self, parameter: usize) -> f64 {
        if parameter < self.overlap(0) { 0.08 } else { 0.012 }
    }

    /// Its variant's factor on each limit.
    fn scales(&self, sample: &Sample) -> [f64; LIMITS] {
        let mut scales = [1.0; LIMITS];
        for (which, limit) in SCALED_LIMITS.into_iter().enumerate() {
            scales[limit as usize] = self.parameters[self.factor(sample.variant, which)];
        }
        scales
    }

    /// Each term's limit, and the time that it adds to it.
    fn term_times(&self, sample: &Sample) -> impl Iterator<Item = (usize, f64)> {
        let (scales, rates) = (self.scales(sample), &self.parameters[self.rate(sample.group, 0)..]);
        (self.terms.iter().zip(&sample.counts).zip(rates)).map(move |((term, count), rate)| {
            (term.limit as usize, count * rate * scales[term.limit as usize])
        })
    }

    /// As [`cost::nanoseconds`] would, with these rates.
    pub fn predict(&self, sample: &Sample) -> Prediction {
        // Not quite zero, so that each has a logarithm.
        let mut times = [1e-6; LIMITS];
        self.term_times(sample).for_each(|(limit, time)| times[limit] += time);
        let blended = cost::blend(&times[1..], self.parameters[self.overlap(sample.group)]);
        Prediction { nanoseconds: times[0] + blended, times, blended }
    }

    pub fn predicted_and_measured(&self, samples: &[Sample]) -> Vec<[f64; 2]> {
        samples.iter().map(|it| [self.predict(it).nanoseconds, it.nanoseconds]).collect()
    }

    /// The text of `cost/rates.rs`.
    pub fn source(&self) -> String {
        let row = |places: &mut dyn Iterator<Item = usize>| {
            places.map(|at| format!("{:.3e}", self.parameters[at])).collect::<Vec<_>>().join(", ")
        };
        let (groups, columns) = (0..GROUPS.len(), GROUPS.len());
        let mut text = format!(
            "//! Written by `warplab tune fit`. The columns are\n//! {}.\n\n\
             /// Nanoseconds for one of each count.\n\
             pub const RATES: &[(&str, [f64; {columns}])] = &[\n",
            GROUPS.join(", ")
        );
        for (term, Term { name, .. }) in self.terms.iter().enumerate() {
            let rates = row(&mut groups.clone().map(|group| self.rate(group, term)));
            writeln!(text, "    ({:32}[{rates}]),", format!("{name:?},"))
                .expect("a String has room");
        }
        text += &format!(
            "];\n\n/// The power at which the limits add up.\n\
             pub const OVERLAP: [f64; {columns}] = [{}];\n\n\
             /// Each variant's own factors on its serial time and on its instructions.\n\
             pub const FACTORS: &[(&str, [f64; {}])] = &[\n",
            row(&mut groups.map(|group| self.overlap(group))),
            SCALED_LIMITS.len()
        );
        for (variant, name) in self.variants.iter().enumerate() {
            let factors = row(&mut (0..SCALED_LIMITS.len()).map(|it| self.factor(variant, it)));
            writeln!(text, "    ({:32}[{factors}]),", format!("{name:?},"))
                .expect("a String has room");
        }
        text + "];\n"
    }
}

/// The slope of the loss by the logarithm of each parameter.
pub struct Gradient(pub Vec<f64>);

impl Gradient {
    pub fn zero(model: &Model) -> Self {
        Self(vec![0.0; model.parameters.len()])
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0.iter().zip(other.0).map(|(ours, theirs)| ours + theirs).collect())
    }

    /// The chain rule, given the `slope` by the logarithm of one prediction.
    pub fn add(&mut self, model: &Model, sample: &Sample, prediction: &Prediction, slope: f64) {
        let Prediction { nanoseconds, times, blended } = *prediction;
        let overlap = model.overlap(sample.group);
        // By each limit's time.
        let mut slopes = [slope / nanoseconds; LIMITS];
        for (slope, time) in slopes.iter_mut().zip(times).skip(1) {
            let log_share = (time / blended).ln();
            *slope *= (log_share * (model.parameters[overlap] - 1.0)).exp();
            self.0[overlap] += *slope * time * log_share;
        }
        for (term, (limit, time)) in model.term_times(sample).enumerate() {
            self.0[model.rate(sample.group, term)] += slopes[limit] * time;
        }
        for (which, limit) in SCALED_LIMITS.into_iter().enumerate() {
            self.0[model.factor(sample.variant, which)] +=
                slopes[limit as usize] * times[limit as usize];
        }
    }
}
