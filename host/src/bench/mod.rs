//! Timing kernels on a GPU beside a peer. docs/performance.md has the method and the results.

mod cases;
mod cuda_c;

use serde::Serialize;

use crate::array::Array;
use crate::cuda::{Gpu, Work, cublas};
use crate::error::{Error, Result};
use crate::launch::{Backend, BufferId, Bytes, Outcome, Plan, Role};
use crate::ops::run::{Prepared, prepare};
use crate::ops::{Operation, Problem, matmul};
use crate::validate;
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
}

/// Why a case has no figures.
pub struct Failed(pub String);

pub fn measure(
    gpu: &Gpu,
    case: &Case,
    seed: u64,
    cuda_c: Option<&CudaC>,
) -> Result<std::result::Result<Row, Failed>> {
    let Case { kernel, element, ref shape, values, options, peer } = *case;
    let chosen = kernel.choose(gpu.info(), element, shape)?;
    let (input_bytes, result_bytes) = kernel.operation.bytes(element, shape)?;
    validate::device_memory(2 * (input_bytes + result_bytes), gpu.info())?;
    let problem = Problem::random(kernel.operation, element, shape, values, seed)?;
    let Prepared { plan, planned, .. } = prepare(chosen, gpu.info(), &problem, options)?;
    validate::plan(&plan, gpu.info())?;
    let ours = gpu.load(&plan)?;
    let outcome = ours.run()?;
    if let Some(refusal) = planned.refusal.filter(|refusal| refusal.is_raised_in(&outcome)) {
        return Ok(Err(Failed(format!("`{}` refused the input: {}", chosen.name, refusal.reason))));
    }
    let judge = |bytes| error_of(&problem, &plan, bytes);
    let error = match result_of(outcome, planned.result).and_then(judge) {
        Ok(error) => error,
        Err(failed) => return Ok(Err(failed)),
    };

    let time = |peer: &dyn Work| ours.time_against(peer);
    let (peer_result, times) = match peer {
        Peer::Copy => (None, time(&ours.device_copy(input_bytes + result_bytes)?)?),
        Peer::Cublas => {
            let (inputs, sides) = ([BufferId(0), BufferId(1)], [shape[0], shape[1], shape[2]]);
            let product = cublas::Product::new(&ours, inputs, element, sides)?;
            (Some(Ok(product.run()?)), time(&product)?)
        }
        Peer::CudaC => {
            let missing = || Error::Unsupported("the kernels in CUDA C were not compiled".into());
            let mut twin = prepare(chosen, gpu.info(), &problem, options)?.plan;
            for launch in &mut twin.launches {
                launch.ptx = &cuda_c.ok_or_else(missing)?.ptx;
            }
            validate::plan(&twin, gpu.info())?;
            let twin = gpu.load(&twin)?;
            (Some(result_of(twin.run()?, planned.result)), time(&twin)?)
        }
    };
    let peer_error = match peer_result.map_or(Ok(0.0), |result| result.and_then(judge)) {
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
    }))
}

fn result_of(mut outcome: Outcome, result: BufferId) -> std::result::Result<Bytes, Failed> {
    match outcome.faults.first() {
        Some(fault) => Err(Failed(fault.to_string())),
        None => Ok(outcome.buffers.swap_remove(result.0)),
    }
}

/// The error of a result that passes its check.
fn error_of(problem: &Problem, plan: &Plan, bytes: Bytes) -> std::result::Result<f64, Failed> {
    let shape = problem.operation.array_shapes(&problem.shape).1;
    let result = Array { element: problem.element, shape, bytes };
    if let Some(mismatch) = problem.check(&result, &plan.launches).mismatch {
        return Err(Failed(mismatch));
    }
    Ok(match problem.operation {
        Operation::Matmul => {
            matmul::relative_error(&problem.inputs[0], &problem.inputs[1], &result)
        }
        _ => 0.0,
    })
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
        let element = crate::launch::Element::F32;
        let problem = Problem::random(Operation::Matmul, element, &[2, 1, 2], Values::Whole, 0);
        let zeros = Bytes::zeroed(16);
        let Err(Failed(why)) = error_of(&problem.unwrap(), &Plan::default(), zeros) else {
            panic!("zeros passed for a product");
        };
        assert!(why.starts_with("c[0][0] is 0"), "{why}");
    }
}
