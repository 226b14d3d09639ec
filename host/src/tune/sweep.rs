//! The times of many candidates on one GEMM: how they are taken, and how they are stored.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;

use rand::{Rng, RngExt};
use rand_distr::StandardNormal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use warplab_ops::matmul::{Candidate, Gemm, candidates, cost};
use warplab_runtime::Stream;
use warplab_runtime::raw::{AnyBuffer, DeviceInfo, Start};

use crate::array::Array;
use crate::bench::timing::{Enqueue, Timer, enqueuing};
use crate::bench::{Math, cublas, median_and_quartiles};
use crate::error::{Error, Result};
use crate::ops::matmul::tuned::work_of;
use crate::reading;

const MAX_FILE_BYTES: u64 = 256 << 20;
/// How many of the most promising candidates are timed.
const SHORTLIST: usize = 20;
/// Promise is judged with this much noise on the logarithm of the predicted time, so that
/// candidates which today's rates misjudge get timed too.
const DOUBT: f64 = 0.1;
/// Each kernel can also be asked for by name, so two of its candidates are timed however far
/// behind they are, unless they take longer than this.
const SLOWEST_OUTSIDER_NS: f64 = 3e5;

/// One line of a file of measurements. Times are in nanoseconds.
#[derive(Serialize, Deserialize)]
pub struct Sweep {
    pub sm: u32,
    pub sm_count: u32,
    pub max_shared_bytes: u32,
    #[serde(rename = "type")]
    pub element: String,
    /// M, K and N.
    pub shape: [usize; 3],
    pub cublas: u64,
    /// By each candidate's label.
    pub times: BTreeMap<String, u64>,
}

impl Sweep {
    /// Each timed candidate, with its time.
    pub fn candidates(&self) -> Result<Vec<(Candidate, f64)>> {
        let Self { sm, sm_count, max_shared_bytes, shape, .. } = *self;
        let device =
            DeviceInfo { name: String::new(), sm, sm_count, max_shared_bytes, memory_bytes: 0 };
        let element = self.element.parse().map_err(Error::Invalid)?;
        let all = candidates(Gemm::new(&device, element, &shape));
        let all: BTreeMap<_, _> = all.into_iter().map(|each| (each.label(), each)).collect();
        let find = |(label, &time): (&String, &u64)| match all.get(label) {
            Some(&candidate) => Ok((candidate, time as f64)),
            None => Err(Error::Invalid(format!(
                "`{label}` is no candidate for {element} {shape:?}: measure again with today's kernels"
            ))),
        };
        self.times.iter().map(find).collect()
    }
}

/// Each line of a file of measurements.
pub fn read<Line: DeserializeOwned>(path: &Path) -> Result<Vec<Line>> {
    let in_file = |error: &dyn Display| Error::Invalid(format!("{}: {error}", path.display()));
    let text = reading::read_text(path, MAX_FILE_BYTES).map_err(|error| in_file(&error))?;
    let sweeps = serde_json::Deserializer::from_str(&text).into_iter();
    sweeps.map(|sweep| sweep.map_err(|error| in_file(&error))).collect()
}

/// `values` are random numbers of the type to time, enough for either input.
pub fn measure(
    gpu: &Stream,
    values: &Array,
    shape: [usize; 3],
    rng: &mut impl Rng,
) -> Result<Sweep> {
    let (device, element) = (gpu.info(), values.element);
    let chosen = shortlist(candidates(Gemm::new(device, element, &shape)), rng);
    let inputs = &[upload(gpu, "a", values, &shape[..2])?, upload(gpu, "b", values, &shape[1..])?];
    let mut all = vec![cublas(gpu, inputs, Math::F32)?.0];
    all.extend(chosen.values().map(|&it| enqueuing(gpu, move || work_of(&it, gpu, inputs))));
    let mut times = nanoseconds(gpu, &all)?.into_iter();
    Ok(Sweep {
        sm: device.sm,
        sm_count: device.sm_count,
        max_shared_bytes: device.max_shared_bytes,
        element: element.to_string(),
        shape,
        cublas: times.next().expect("cuBLAS is always timed"),
        times: chosen.into_keys().zip(times).collect(),
    })
}

/// An input of this shape, from the first of the values.
pub fn upload(gpu: &Stream, name: &str, values: &Array, shape: &[usize]) -> Result<AnyBuffer> {
    let bytes = shape.iter().product::<usize>() * values.element.bytes();
    gpu.allocate(name, values.element, shape, Start::Input(&values.bytes.as_slice()[..bytes]))
}

/// The median time of each.
pub fn nanoseconds(gpu: &Stream, all: &[Enqueue]) -> Result<Vec<u64>> {
    let rounds = Timer::new(gpu)?.sweep(all)?;
    Ok(rounds.into_iter().map(|it| (median_and_quartiles(it).0 * 1e9).round() as u64).collect())
}

/// The candidates that are worth timing, by label.
fn shortlist(all: Vec<Candidate>, rng: &mut impl Rng) -> BTreeMap<String, Candidate> {
    let mut ranked = |doubt: f64| {
        let mut promise = |candidate| {
            cost::nanoseconds(candidate).ln() + doubt * rng.sample::<f64, _>(StandardNormal)
        };
        let mut ranked: Vec<_> = all.iter().map(|each| (promise(each), *each)).collect();
        ranked.sort_by(|x, y| x.0.total_cmp(&y.0));
        ranked.into_iter().map(|(_, candidate)| candidate)
    };
    let mut chosen: Vec<_> = ranked(0.0).take(2).chain(ranked(DOUBT).take(SHORTLIST)).collect();
    for doubt in [0.0, 3.0 * DOUBT] {
        let mut families = Vec::new();
        for candidate in ranked(doubt).filter(|it| cost::nanoseconds(it) < SLOWEST_OUTSIDER_NS) {
            if !families.contains(&candidate.family) {
                families.push(candidate.family);
                chosen.push(candidate);
            }
        }
    }
    chosen.into_iter().map(|candidate| (candidate.label(), candidate)).collect()
}
