//! Measured times, each beside the cost model's counts for its candidate.

use std::collections::BTreeSet;

use warplab_ops::matmul::{Candidate, cost};

use super::sweep::Sweep;
use crate::error::{Error, Result};

pub struct Sample {
    pub nanoseconds: f64,
    /// What cuBLAS took on the same shape.
    pub cublas_nanoseconds: f64,
    pub group: usize,
    /// Its place in [`Samples::variants`].
    pub variant: usize,
    pub counts: Vec<f64>,
}

pub struct Samples {
    pub shapes: Vec<Vec<Sample>>,
    /// Of any one candidate, for their names and limits.
    pub terms: Vec<cost::Term>,
    pub variants: Vec<String>,
}

impl Samples {
    pub fn new(sweeps: &[Sweep]) -> Result<Self> {
        let timed: Vec<_> = sweeps.iter().map(Sweep::candidates).collect::<Result<_>>()?;
        let all = || timed.iter().flatten().map(|(candidate, _)| candidate);
        let any = all().next().ok_or(Error::Invalid("there are too few times to fit".into()))?;
        let variants = Vec::from_iter(all().map(Candidate::variant_name).collect::<BTreeSet<_>>());
        let sample = |(candidate, nanoseconds): &(Candidate, f64), sweep: &Sweep| Sample {
            nanoseconds: *nanoseconds,
            cublas_nanoseconds: sweep.cublas as f64,
            group: cost::group(candidate),
            variant: variants.binary_search(&candidate.variant_name()).expect("all are listed"),
            counts: cost::terms(candidate).iter().map(|term| term.count).collect(),
        };
        let shapes = (timed.iter().zip(sweeps))
            .map(|(shape, sweep)| shape.iter().map(|it| sample(it, sweep)).collect())
            .collect();
        Ok(Self { shapes, terms: cost::terms(any), variants })
    }

    pub fn all(&self) -> impl Iterator<Item = &Sample> {
        self.shapes.iter().flatten()
    }
}
