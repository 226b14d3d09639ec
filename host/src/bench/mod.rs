//! Timing kernels on a GPU beside a peer. docs/performance.md has the method and the results.

mod cases;
mod cuda_c;
mod fingerprint;
pub mod library;
mod pytorch;
mod report;
pub mod timing;

use serde::Serialize;
use warplab_runtime::Stream;
use warplab_runtime::raw::{AnyBuffer, Launch, Start};

use crate::array::Array;
use crate::bytes::Bytes;
use crate::cuda::Cublas;
use crate::device::check_device_memory;
use crate::error::{Error, Result};
use crate::on_gpu;
use crate::ops::operation::Problem;
use crate::outcome::Outcome;
use crate::run::{self, StandIn};
use crate::scalar::Element;
pub use cases::{Case, MAIN_LIST, Math, Peer, cases_at, usual_cases};
pub use cuda_c::CudaC;
pub use pytorch::PyTorch;
pub use report::{Report, Summary};
use timing::{Enqueue, Timer, enqueuing};

/// One case's figures. Times are medians, and a spread is the lower and upper quartile.
#[derive(Serialize, Default)]
pub struct Row {
    pub kernel: &'static str,
    pub chosen: &'static str,
    #[serde(rename = "type")]
    pub element: String,
    pub shape: Vec<usize>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub causal: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub set: Option<&'static str>,
    pub inputs: &'static str,
    pub tensor_cores: bool,
    pub block: [u32; 3],
    pub peer: String,
    pub rounds: usize,
    pub seconds: f64,
    pub spread: [f64; 2],
    pub peer_seconds: f64,
    pub peer_spread: [f64; 2],
    /// ‖C − reference‖ / ‖reference‖. The other operations must be exact to pass their check.
    pub error: f64,
    pub peer_error: f64,
    /// Device memory beyond the inputs and the result.
    pub extra_bytes: usize,
    /// Of the instructions of the entries that were launched.
    pub ptx_hash: String,
    /// For a product, or for attention.
    #[serde(skip)]
    pub multiply_adds: Option<f64>,
}

/// Those that take some setting up, if any case needs them.
#[derive(Default)]
pub struct Peers {
    pub cuda_c: Option<CudaC>,
    pub pytorch: Option<PyTorch>,
}

/// Why a case has no figures.
pub struct Failed(pub String);

pub fn measure(
    gpu: &Stream,
    case: &Case,
    seed: u64,
    peers: &mut Peers,
    stand_in: Option<StandIn>,
) -> Result<std::result::Result<Row, Failed>> {
    let Case {
        kernel, element, ref shape, is_causal, set, values, pattern, overrides, peer, ..
    } = *case;
    let chosen = kernel.choose(gpu.info(), element, shape)?;
    let (input_bytes, result_bytes) = kernel.operation.bytes(element, shape)?;
    check_device_memory(2 * (input_bytes + result_bytes), gpu.info())?;
    let mut problem = Problem::random(kernel.operation, element, shape, values, seed)?;
    problem.is_causal = is_causal;
    if let Some(pattern) = pattern {
        pattern.impose_on(&mut problem.inputs[0]);
    }
    let task = run::task(kernel, &problem, overrides, stand_in);
    let valid = task.validate(gpu.info())?;
    let (ours, inputs) = on_gpu::run(gpu, &valid)?;
    let chosen = run::fallback(&ours).map_or(chosen, |(instead, _)| instead);
    let launches = &valid.outline.work.launches;
    let judge = |results: Vec<Array>| error_of(&problem, launches, &results);
    let error = match results_of(ours).and_then(judge) {
        Ok(error) => error,
        Err(failed) => return Ok(Err(failed)),
    };

    let (timer, ours) = (Timer::new(gpu)?, enqueuing(gpu, || task.work(gpu, &inputs)));
    let race = |rival: Enqueue, peer_error| -> Result<_> {
        match peer_error {
            Ok(error) => {
                Ok(Ok((timer.against([&ours, &rival], launches)?, peer.name().into(), error)))
            }
            Err(Failed(why)) => Ok(Err(Failed(format!("{} failed: {why}", peer.name())))),
        }
    };
    let missing = || Error::Unsupported(format!("{} is not there to compare with", peer.name()));
    let raced = match peer {
        Peer::Copy => race(device_copy(gpu, input_bytes + result_bytes)?, Ok(0.0))?,
        Peer::Cublas(math) => {
            let (multiply, c) = cublas(gpu, &inputs, math)?;
            multiply()?;
            let c = vec![Array { element, shape: c.shape().into(), bytes: Bytes::read(&c)? }];
            // TF32 makes no claim to the bound, and its error is what the row is there to show.
            let is_judged = math == Math::F32;
            race(
                multiply,
                if is_judged { judge(c) } else { Ok(kernel.operation.error(&problem, &c)) },
            )?
        }
        Peer::CudaC => {
            let module = &peers.cuda_c.as_ref().ok_or_else(missing)?.module;
            let twin =
                run::task(kernel, &problem, overrides, Some(StandIn { module, entry: None }));
            let (theirs, _) = on_gpu::run(gpu, &twin.validate(gpu.info())?)?;
            race(enqueuing(gpu, || twin.work(gpu, &inputs)), results_of(theirs).and_then(judge))?
        }
        Peer::PyTorch(backends) => {
            let pytorch = peers.pytorch.as_mut().ok_or_else(missing)?;
            let sides = kernel.operation.as_attention(shape).ok_or_else(missing)?;
            let theirs = pytorch.prepare(element, sides, is_causal, backends)?;
            let times = timer.against_a_process(&ours, |rounds| pytorch.time(rounds))?;
            Ok((times, theirs.name, theirs.error))
        }
    };
    let (times, peer_name, peer_error) = match raced {
        Ok(raced) => raced,
        Err(failed) => return Ok(Err(failed)),
    };
    let rounds = times[0].len();
    let [(seconds, spread), (peer_seconds, peer_spread)] = times.map(median_and_quartiles);
    Ok(Ok(Row {
        kernel: kernel.name,
        chosen: chosen.name,
        element: element.to_string(),
        shape: shape.clone(),
        causal: is_causal,
        set,
        inputs: pattern.map_or(values.name(), |pattern| pattern.name()),
        tensor_cores: chosen.tensor_cores,
        block: launches[0].block,
        peer: peer_name,
        rounds,
        seconds,
        spread,
        peer_seconds,
        peer_spread,
        error,
        peer_error,
        extra_bytes: valid.outline.bytes() - input_bytes - result_bytes,
        ptx_hash: fingerprint::of(launches),
        multiply_adds: multiply_adds(case),
    }))
}

/// A causal mask counts as half of attention's work.
fn multiply_adds(Case { kernel, shape, is_causal, .. }: &Case) -> Option<f64> {
    let work: f64 = kernel.operation.sides_of_work(shape).iter().map(|&side| side as f64).product();
    let of_attention =
        kernel.operation.as_attention(shape).map(|_| work * if *is_causal { 1.0 } else { 2.0 });
    kernel.operation.as_product(shape).map(|_| work).or(of_attention)
}

/// cuBLAS's product of two inputs, and the buffer that it goes into.
pub fn cublas<'a>(
    gpu: &'a Stream,
    inputs: &[AnyBuffer],
    math: Math,
) -> Result<(Enqueue<'a>, AnyBuffer)> {
    let (a, b) = (&inputs[0], &inputs[1]);
    let (element, shape) = (a.element().expect("it holds numbers"), [a.shape()[0], b.shape()[1]]);
    let c = gpu.allocate("c", element, &shape, Start::Zeros)?;
    let product = Cublas::new(gpu, [a, b, &c], math == Math::Tf32)?;
    Ok((Box::new(move || product.multiply()), c))
}

/// The driver's own copy, which reads and writes this many bytes in all.
fn device_copy(gpu: &Stream, bytes_moved: usize) -> Result<Enqueue<'_>> {
    let allocate = || gpu.allocate("copied", Element::U8, &[bytes_moved / 2], Start::Uninitialised);
    let (from, to) = (allocate()?, allocate()?);
    gpu.fill_any(&from, 0x5a)?;
    Ok(Box::new(move || gpu.copy_any(&from, &to)))
}

fn results_of(mut outcome: Outcome) -> std::result::Result<Vec<Array>, Failed> {
    outcome.forbid_written_inputs();
    let faults: String = outcome.faults.iter().map(ToString::to_string).collect();
    outcome.take_results().filter(|_| faults.is_empty()).ok_or(Failed(faults))
}

/// The error of results that pass their check.
fn error_of(
    problem: &Problem,
    launches: &[Launch],
    results: &[Array],
) -> std::result::Result<f64, Failed> {
    let (verdict, error) = rayon::join(
        || problem.check(results, launches),
        || problem.operation.error(problem, results),
    );
    verdict.mismatch.map_or(Ok(error), |mismatch| Err(Failed(mismatch.message)))
}

pub(crate) fn median_and_quartiles(mut times: Vec<f64>) -> (f64, [f64; 2]) {
    times.sort_by(f64::total_cmp);
    // Events count whole nanoseconds, so further digits are only noise from floating point.
    let quartile = |which: usize| (times[(times.len() - 1) * which / 4] * 1e9).round() / 1e9;
    (quartile(2), [quartile(1), quartile(3)])
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::ops::random::Values;

    #[test]
    fn an_outlier_moves_neither_the_median_nor_the_quartiles() {
        let times = vec![900.0, 2.0, 4.0, 1.0, 3.0];
        assert_eq!(median_and_quartiles(times), (3.0, [2.0, 4.0]));
    }

    /// Makes the launches of each case of the kept run again, for the same kind of GPU.
    #[test]
    fn the_kept_run_timed_the_instructions_of_today() {
        let kept = include_str!("../../../docs/bench/h100.json");
        let kept: serde_json::Value = serde_json::from_str(kept).unwrap();
        let (h100, mut compared, mut changed) = (crate::Device::simulator(), 0, BTreeSet::new());
        let seed = kept["seed"].as_u64().unwrap();
        for case in crate::catalogue::KERNELS.iter().flat_map(|kernel| usual_cases(kernel, seed)) {
            let Case { kernel, element, ref shape, is_causal, values, pattern, .. } = case;
            let inputs = pattern.map_or(values.name(), |pattern| pattern.name());
            let Some(row) = kept[case.list].as_array().into_iter().flatten().find(|row| {
                (row["kernel"] == kernel.name && row["type"] == element.to_string())
                    && (row["shape"] == serde_json::json!(shape) && row["inputs"] == inputs)
                    && (row["causal"] == true) == is_causal
            }) else {
                continue;
            };
            // A dry run needs the shapes of its inputs, and not their values.
            let hollow = (kernel.operation.inputs(element, shape).into_iter()).map(|input| Array {
                element: input.element,
                shape: input.shape,
                bytes: Default::default(),
            });
            let problem = Problem {
                is_causal,
                ..Problem::new(kernel.operation, element, shape, hollow.collect())
            };
            let task = run::task(kernel, &problem, case.overrides, None);
            let dry_run = |stream: &_| task.work(stream, &task.upload(stream)?);
            let (work, _) = warplab_runtime::Device::dry_run(h100.info(), dry_run).unwrap();
            if row["ptx_hash"] != fingerprint::of(&work.launches) {
                changed.insert(kernel.name);
            }
            compared += 1;
        }
        let lists = kept.as_object().unwrap().iter().filter(|(name, _)| name.ends_with("rows"));
        assert_eq!(compared, lists.map(|(_, rows)| rows.as_array().unwrap().len()).sum::<usize>());
        assert!(changed.is_empty(), "time {changed:?} again: see docs/performance.md");
    }

    #[test]
    fn a_wrong_result_gets_no_figure() {
        let element = Element::F32;
        let problem = Problem::random(
            crate::ops::matmul::FASTEST.operation,
            element,
            &[2, 1, 2],
            Values::Whole,
            0,
        );
        let zeros = [Array::zeroed(element, &[2, 2]).unwrap()];
        let Err(Failed(why)) = error_of(&problem.unwrap(), &[], &zeros) else {
            panic!("zeros passed for a product");
        };
        assert!(why.starts_with("c[0][0] is 0"), "{why}");
    }
}
