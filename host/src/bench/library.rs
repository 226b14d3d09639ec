//! The rows of `bench` that go through the library, as a program's calls do.

use std::cell::RefCell;
use std::process::Command;
use std::time::Instant;

use ndarray::{ArrayView, ArrayView2, Ix1, IxDyn};
use serde::Serialize;
use warplab_ops as ops;
use warplab_runtime::{Buffer, BufferRef, Stream, bf16, f16};

use super::median_and_quartiles;
use super::timing::{Enqueue, Timer, enqueuing};
use crate::array::Array;
use crate::catalogue;
use crate::cuda::BareLaunch;
use crate::error::{Error, Result};
use crate::ops::kernel::{Kernel, Overrides};
use crate::ops::operation::Problem;
use crate::ops::random::Values;
use crate::scalar::Scalar;

const LENGTHS: [usize; 2] = [5000, 50_000_000];
const MATRICES: [[usize; 2]; 2] = [[100, 300], [5000, 10_000]];
const CUBES: [usize; 3] = [200, 1000, 4096];
const ATTENTIONS: [[usize; 6]; 2] = [[1, 8, 2, 1, 500, 64], [2, 10, 10, 3000, 3000, 128]];
const HOST_SIDES: [usize; 3] = [64, 1024, 4096];
/// On the host's clock, each side gets this many rounds to warm up, and then as many again.
const ROUNDS: usize = 15;
/// Few enough for the driver's queue, which would otherwise hold the host to the GPU's pace.
const LAUNCHES_IN_A_ROUND: usize = 200;

/// Times are medians.
#[derive(Serialize)]
pub struct Row {
    pub what: &'static str,
    #[serde(rename = "type")]
    pub element: String,
    pub shape: Vec<usize>,
    pub peer: &'static str,
    pub seconds: f64,
    pub peer_seconds: f64,
}

/// Each function on device buffers, small and large, beside the kernels that the command of its name launches.
pub fn operations(gpu: &Stream, seed: u64) -> Result<Vec<Row>> {
    let mut bench = Operations { gpu, seed, rows: Vec::new() };
    for side in CUBES {
        bench.matmul::<f32>(side)?;
        bench.matmul::<bf16>(side)?;
        bench.matmul::<f16>(side)?;
    }
    for n in LENGTHS {
        bench.time::<f32, _>("vector-add", &[n], |x, c| {
            ops::add(gpu, &x[0], &x[1], &mut c.reshape_mut(IxDyn(&[n]))?)
        })?;
        bench.time("sum", &[n], |x, total| ops::sum(gpu, &x[0], total))?;
        bench.time("scan", &[n], |x, sums| ops::scan(gpu, &x[0].reshape(n)?, sums))?;
        bench.time("histogram", &[n], |x, counts| ops::histogram(gpu, &x[0], counts))?;
    }
    for sides @ [rows, cols] in MATRICES {
        bench.time("softmax", &sides, |x, b| {
            ops::softmax(gpu, &x[0].reshape(sides)?, &mut b.reshape_mut(sides)?)
        })?;
        bench.time("transpose", &sides, |x, b| {
            ops::transpose(gpu, &x[0].reshape(sides)?, &mut b.reshape_mut([cols, rows])?)
        })?;
        bench.time("image", &[cols, rows], |x, b| {
            ops::brighten(gpu, &x[0].reshape(sides)?, &mut b.reshape_mut(sides)?)
        })?;
    }
    for shape in ATTENTIONS {
        bench.attention::<f32>(shape)?;
        bench.attention::<bf16>(shape)?;
    }
    Ok(bench.rows)
}

struct Operations<'a> {
    gpu: &'a Stream,
    seed: u64,
    rows: Vec<Row>,
}

impl Operations<'_> {
    fn matmul<T: Scalar + ops::Factor>(&mut self, side: usize) -> Result<()> {
        let (gpu, square) = (self.gpu, [side; 2]);
        self.time::<T, T>("matmul", &[side; 3], |x, c| {
            ops::matmul(
                gpu,
                &x[0].reshape(square)?,
                &x[1].reshape(square)?,
                &mut c.reshape_mut(square)?,
            )
        })
    }

    fn attention<T: Scalar + ops::Factor>(&mut self, shape: [usize; 6]) -> Result<()> {
        let (gpu, [batch, heads, kv_heads, queries, keys, d]) = (self.gpu, shape);
        let (of_q, of_k) = ([batch, heads, queries, d], [batch, kv_heads, keys, d]);
        self.time::<T, T>("attention", &shape, |x, out| {
            let (q, k, v) = (x[0].reshape(of_q)?, x[1].reshape(of_k)?, x[2].reshape(of_k)?);
            ops::attention(gpu, &q, &k, &v, ops::Mask::None, &mut out.reshape_mut(of_q)?)
        })
    }

    /// `call` gets the inputs, and the result as one long vector.
    fn time<T: Scalar, U: Scalar>(
        &mut self,
        name: &'static str,
        shape: &[usize],
        call: impl Fn(&[Buffer<T, IxDyn>], &mut BufferRef<U, Ix1>) -> Result<()>,
    ) -> Result<()> {
        let (gpu, (kernel, problem)) = (self.gpu, random::<T>(name, shape, self.seed)?);
        let upload = |it: &Array| {
            gpu.upload(ArrayView::from_shape(&it.shape[..], it.values()).expect("its own shape"))
        };
        let inputs: Vec<_> = problem.inputs.iter().map(upload).collect::<Result<_>>()?;
        let result =
            RefCell::new(gpu.zeros(problem.results()?[0].shape.iter().product::<usize>())?);
        let ours: Enqueue = Box::new(|| call(&inputs, &mut result.borrow_mut()));
        let untyped: Vec<_> = inputs.iter().map(|input| input.as_any()).collect();
        let theirs = enqueuing(gpu, || kernel.work(gpu, &problem, &untyped, Overrides::default()));
        let times = Timer::new(gpu)?.against([&ours, &theirs], &[])?;
        check(&problem, result.borrow().to_vec()?)?;
        self.rows.push(Row::new::<T>(
            name,
            shape,
            "its kernels",
            times.map(|it| median_and_quartiles(it).0),
        ));
        Ok(())
    }
}

/// What a launch costs the host, through the types and through cust's `launch!`.
pub fn typed_launch(gpu: &Stream) -> Result<Row> {
    const LENGTH: usize = 256;
    let (a, c) = (gpu.zeros::<f32, _>(LENGTH)?, RefCell::new(gpu.zeros(LENGTH)?));
    let buffers = [a.as_any(), a.as_any(), c.borrow_mut().as_any_mut()];
    let bare = BareLaunch::new(ops::add::vectorised(buffers.clone(), ops::add::BLOCK), buffers)?;
    let each = |launch: &dyn Fn() -> Result<()>| {
        let start = Instant::now();
        (0..LAUNCHES_IN_A_ROUND).try_for_each(|_| launch())?;
        Ok(start.elapsed().as_secs_f64() / LAUNCHES_IN_A_ROUND as f64)
    };
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..2 * ROUNDS {
        times[0].push(each(&|| ops::add(gpu, &a, &a, &mut c.borrow_mut()))?);
        gpu.synchronize()?;
        times[1].push(bare.with(each)?);
    }
    Ok(Row::new::<f32>("a typed launch", &[LENGTH], "cust", times.map(once_warm)))
}

/// An f32 product from host arrays to a new host array, beside PyTorch's. Also gives that one's version.
pub fn host_arrays(gpu: &Stream, seed: u64) -> Result<(String, Vec<Row>)> {
    let (version, theirs) = pytorch()?;
    let row = |(side, peer_seconds): (usize, f64)| {
        let (_, problem) = random::<f32>("matmul", &[side; 3], seed)?;
        let [a, b] = [0, 1].map(|which| {
            ArrayView2::<f32>::from_shape([side; 2], problem.inputs[which].values())
                .expect("it is square")
                .to_owned()
        });
        let multiply = || {
            let (a, b, mut c) = (gpu.upload(&a)?, gpu.upload(&b)?, gpu.uninit([side; 2])?);
            ops::matmul(gpu, &a, &b, &mut c)?;
            c.to_vec()
        };
        let timed = |_| {
            let start = Instant::now();
            multiply().map(|_c| start.elapsed().as_secs_f64())
        };
        let seconds = once_warm((0..2 * ROUNDS).map(timed).collect::<Result<_>>()?);
        check(&problem, multiply()?)?;
        Ok(Row::new::<f32>("host arrays", &[side; 3], "PyTorch", [seconds, peer_seconds]))
    };
    Ok((version, HOST_SIDES.into_iter().zip(theirs).map(row).collect::<Result<_>>()?))
}

fn pytorch() -> Result<(String, Vec<f64>)> {
    let mut python = Command::new("python3");
    python.args(["-c", include_str!("host_arrays.py"), &ROUNDS.to_string()]);
    let output = python.args(HOST_SIDES.map(|side| side.to_string())).output();
    let output =
        output.map_err(|error| Error::Unsupported(format!("cannot run python3: {error}")))?;
    serde_json::from_slice(&output.stdout).map_err(|_| {
        let said = String::from_utf8_lossy(&output.stderr);
        Error::Unsupported(said.lines().last().unwrap_or("python3 failed").to_owned())
    })
}

impl Row {
    fn new<T: Scalar>(
        what: &'static str,
        shape: &[usize],
        peer: &'static str,
        [seconds, peer_seconds]: [f64; 2],
    ) -> Self {
        Self {
            what,
            element: T::ELEMENT.to_string(),
            shape: shape.into(),
            peer,
            seconds,
            peer_seconds,
        }
    }
}

fn once_warm(mut seconds: Vec<f64>) -> f64 {
    median_and_quartiles(seconds.split_off(ROUNDS)).0
}

fn random<T: Scalar>(name: &str, shape: &[usize], seed: u64) -> Result<(&'static Kernel, Problem)> {
    let kernel = catalogue::find(name).expect("it is in the catalogue");
    Ok((kernel, Problem::random(kernel.operation, T::ELEMENT, shape, Values::Normal, seed)?))
}

/// A wrong result gets no figure.
fn check<T: Scalar>(problem: &Problem, values: Vec<T>) -> Result<()> {
    let result = Array::from_values(&problem.results()?[0].shape, values)?;
    problem
        .check(&[result], &[])
        .mismatch
        .map_or(Ok(()), |wrong| Err(Error::BuiltInKernel(Box::new(wrong.into()))))
}
