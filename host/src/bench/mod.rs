//! Timing kernels on a GPU beside a peer. docs/performance.md has the method and the results.

mod cases;
mod cuda_c;

use serde::Serialize;

use crate::array::Array;
use crate::backend::{Backend, Contest, Outcome, Rival};
use crate::cuda::Gpu;
use crate::error::{Error, Result};
use crate::ops::kernel::Prepared;
use crate::ops::operation::Problem;
use crate::plan::{BufferId, Plan, Role};
use crate::run::take_results;
use crate::validate::{self, ValidPlan};
pub use cases::{Case, Peer, cases_for};
pub use cuda_c::CudaC;

/// One case's figures. Times are medians, and a spread is the lower and upper quartile.
#[derive(Serialize)]
pub struct Row {
    pub kernel: &'static str,
    pub chosen: &'static str,
    #[serde(rename = "type")]
    pub element: String,
    pub shape: Vec<usize>,
    pub inputs: &'static str,
    pub tensor_cores: bool,
    pub block: [u32; 3],
    pub peer: &'static str,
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
    /// For a product.
    #[serde(skip)]
    pub multiply_adds: Option<f64>,
}

/// Why a case has no figures.
pub struct Failed(pub String);

pub fn measure(
    gpu: &Gpu,
    case: &Case,
    seed: u64,
    cuda_c: Option<&CudaC>,
) -> Result<std::result::Result<Row, Failed>> {
    let Case { kernel, element, ref shape, values, overrides, peer } = *case;
    let chosen = kernel.choose(gpu.info(), element, shape)?;
    let (input_bytes, result_bytes) = kernel.operation.bytes(element, shape)?;
    validate::device_memory(2 * (input_bytes + result_bytes), gpu.info())?;
    let problem = Problem::random(kernel.operation, element, shape, values, seed)?;
    let Prepared { plan, planned, .. } = chosen.prepare(gpu.info(), &problem, overrides)?;
    let (mut twin, valid_twin);
    let rival = match peer {
        Peer::Copy => Rival::Copy(input_bytes + result_bytes),
        Peer::Cublas(sides) => Rival::Cublas(element, sides),
        Peer::CudaC => {
            let missing = || Error::Unsupported("the kernels in CUDA C were not compiled".into());
            twin = chosen.prepare(gpu.info(), &problem, overrides)?.plan;
            for launch in &mut twin.launches {
                launch.module = cuda_c.ok_or_else(missing)?.module.clone();
            }
            valid_twin = ValidPlan::new(&twin, gpu.info())?;
            Rival::Plan(&valid_twin)
        }
    };
    let Contest { outcomes: [ours, mut theirs], seconds: times } =
        gpu.time(&ValidPlan::new(&plan, gpu.info())?, rival)?;

    if let Some(refusal) = planned.refusal.filter(|refusal| ours.has_raised(refusal.flag)) {
        return Ok(Err(Failed(format!("`{}` refused the input: {}", chosen.name, refusal.reason))));
    }
    let judge = |results: Vec<Array>| error_of(&problem, &plan, &results);
    let error = match results_of(&plan, &planned.results, ours).and_then(judge) {
        Ok(error) => error,
        Err(failed) => return Ok(Err(failed)),
    };
    let peer_error = match peer {
        Peer::Copy => Ok(0.0),
        Peer::Cublas([rows, _, cols]) => {
            judge(vec![Array { element, shape: vec![rows, cols], bytes: theirs.buffers.remove(0) }])
        }
        Peer::CudaC => results_of(&plan, &planned.results, theirs).and_then(judge),
    };
    let peer_error = match peer_error {
        Ok(error) => error,
        Err(Failed(why)) => return Ok(Err(Failed(format!("{} failed: {why}", peer.name())))),
    };

    let rounds = times[0].len();
    let [(seconds, spread), (peer_seconds, peer_spread)] = times.map(median_and_quartiles);
    let held = plan.buffers.iter().filter(|buffer| !matches!(buffer.role, Role::Input(_)));
    Ok(Ok(Row {
        kernel: kernel.name,
        chosen: chosen.name,
        element: element.to_string(),
        shape: shape.clone(),
        inputs: values.name(),
        tensor_cores: chosen.tensor_cores,
        block: plan.launches[0].block,
        peer: peer.name(),
        rounds,
        seconds,
        spread,
        peer_seconds,
        peer_spread,
        error,
        peer_error,
        extra_bytes: held.map(|buffer| buffer.bytes()).sum::<usize>() - result_bytes,
        multiply_adds: kernel
            .operation
            .as_product(shape)
            .map(|sides| sides.map(|side| side as f64).iter().product()),
    }))
}

fn results_of(
    plan: &Plan,
    results: &[BufferId],
    mut outcome: Outcome,
) -> std::result::Result<Vec<Array>, Failed> {
    let faults = outcome.faults.iter().map(ToString::to_string).collect();
    take_results(plan, results, &mut outcome).ok_or(Failed(faults))
}

/// The error of results that pass their check.
fn error_of(problem: &Problem, plan: &Plan, results: &[Array]) -> std::result::Result<f64, Failed> {
    match problem.check(results, &plan.launches).mismatch {
        Some(mismatch) => Err(Failed(mismatch)),
        None => Ok(problem.operation.error(problem, results)),
    }
}

fn median_and_quartiles(mut times: Vec<f64>) -> (f64, [f64; 2]) {
    times.sort_by(f64::total_cmp);
    // Events count whole nanoseconds, so further digits are only noise from floating point.
    let quartile = |which: usize| (times[(times.len() - 1) * which / 4] * 1e9).round() / 1e9;
    (quartile(2), [quartile(1), quartile(3)])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::random::Values;

    #[test]
    fn an_outlier_moves_neither_the_median_nor_the_quartiles() {
        let times = vec![900.0, 2.0, 4.0, 1.0, 3.0];
        assert_eq!(median_and_quartiles(times), (3.0, [2.0, 4.0]));
    }

    #[test]
    fn a_wrong_result_gets_no_figure() {
        let element = crate::scalar::Element::F32;
        let problem = Problem::random(
            crate::ops::matmul::FASTEST.operation,
            element,
            &[2, 1, 2],
            Values::Whole,
            0,
        );
        let zeros = [Array::zeroed(element, &[2, 2]).unwrap()];
        let Err(Failed(why)) = error_of(&problem.unwrap(), &Plan::default(), &zeros) else {
            panic!("zeros passed for a product");
        };
        assert!(why.starts_with("c[0][0] is 0"), "{why}");
    }
}
