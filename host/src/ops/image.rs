//! Doubles every sample of a picture, on a 2-D grid.
//!
//! The kernel sees rows of samples and knows nothing of colour, so a row of 100 RGB pixels is 300
//! wide. Alpha is taken out beforehand and put back afterwards.

use super::{Job, Operation, Options, Planned, Problem, Verdict};
use super::{blocks, launch, pointer, same, slabs, slice, usize_arg};
use crate::array::{Array, shape_text};
use crate::catalogue::{Flag, Kernel, Method, Needs, Shapes};
use crate::error::{Error, Result};
use crate::launch::{Element, Plan, Role};
use crate::ptx;

pub static IMAGE: Kernel = Kernel {
    name: "image",
    summary: "Doubles a picture's brightness, on a 2-D grid of 16x16 blocks",
    operation: Operation::Image,
    types: &[Element::F32],
    tensor_cores: false,
    needs: Needs::AtLeast(75),
    flags: &[Flag::Grid, Flag::Block, Flag::Ptx],
    example,
    shapes: SHAPES,
    simulated_rate: 7e6,
    method: Method::Plan(plan),
};

#[rustfmt::skip]
const SHAPES: Shapes = Shapes {
    everywhere: &[
        &[0, 3], &[1, 1], &[2, 1], &[1, 2], &[2, 2], &[3, 2], &[2, 3], &[5, 3], &[3, 5], &[17, 1],
        &[1, 17], &[16, 16], &[17, 15], &[15, 17], &[33, 18], &[18, 33], &[76, 62],
    ],
    on_gpu: &[&[1921, 1081], &[1, 1_100_000]],
    extra: &[],
    extra_on_gpu: &[],
};

/// Rings around the centre, dark enough that doubling them clips nothing.
fn example() -> Result<(Problem, Options)> {
    let (width, height) = (76, 62);
    let brightness = |index: usize| {
        let (x, y) = ((index % width) as f32 - 38.0, (index / width) as f32 - 31.0);
        (64.0 + 63.0 * (x.hypot(y) / 3.0).cos()).round()
    };
    let picture = Array::from_values(&[height, width], (0..width * height).map(brightness))?;
    Ok((problem(picture)?.0, Options::default()))
}

fn plan(job: &Job, plan: &mut Plan) -> Result<Planned> {
    let [width, height] = job.sides();
    let output = plan.add_buffer("output", Element::F32, &[height, width], Role::Output);
    let block = job.options.block.unwrap_or([16, 16, 1]);
    for rows in slabs(job, height, block[1]) {
        let covering = [blocks(width, block[0]), blocks(rows.len(), block[1]), 1];
        let start = rows.start * width;
        let mut args = slice(plan, job.inputs[0], start).to_vec();
        args.extend([pointer(output, start), usize_arg(width), usize_arg(rows.len())]);
        let grid = job.options.grid.unwrap_or(covering);
        plan.launches.push(launch(ptx::TEACHING, "image", grid, block, args));
    }
    Ok(output.into())
}

/// What it takes to turn rows of samples back into a picture.
pub struct Channels {
    pub shape: Vec<usize>,
    alpha: Option<Vec<f32>>,
}

/// Takes f32 as `[height, width]`, or `[height, width, channels]` with alpha as the 2nd or 4th.
pub fn problem(mut picture: Array) -> Result<(Problem, Channels)> {
    let shape = picture.shape.clone();
    let (height, width, channels) = match shape[..] {
        [width] => (1, width, 1),
        [height, width] => (height, width, 1),
        [height, width, channels @ 1..=4] => (height, width, channels),
        _ => {
            return Err(Error::Invalid(format!(
                "a {}-D array of {} is not a picture, which is height x width with up to 4 channels",
                shape.len(),
                shape_text(&shape)
            )));
        }
    };
    let has_alpha = channels % 2 == 0;
    let colours = channels - usize::from(has_alpha);
    let pixels = || picture.values::<f32>().chunks(channels);
    let alpha = has_alpha.then(|| pixels().map(|pixel| pixel[colours]).collect());
    let rows = [height, width * colours];
    if has_alpha {
        picture = Array::from_values(&rows, pixels().flat_map(|pixel| &pixel[..colours]).copied())?;
    }
    picture.shape = rows.to_vec();
    let problem = Problem {
        operation: Operation::Image,
        element: Element::F32,
        shape: vec![rows[1], height],
        inputs: vec![picture],
    };
    Ok((problem, Channels { shape, alpha }))
}

impl Channels {
    pub fn restore(&self, samples: Array) -> Result<Array> {
        let Some(alpha) = &self.alpha else {
            return Ok(Array { shape: self.shape.clone(), ..samples });
        };
        let pixels = samples.values::<f32>().chunks(self.shape[2] - 1).zip(alpha);
        let values = pixels.flat_map(|(colours, alpha)| colours.iter().chain([alpha]));
        Array::from_values(&self.shape, values.copied())
    }
}

pub fn check(problem: &Problem, result: &Array) -> Verdict {
    let (input, output) = (problem.inputs[0].values::<f32>(), result.values::<f32>());
    Verdict::exact("output", result, |i| {
        let doubled = (2.0 * f64::from(input[i])) as f32;
        (!same(output[i].into(), doubled.into())).then(|| doubled.to_string())
    })
}
