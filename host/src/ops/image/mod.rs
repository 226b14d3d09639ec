//! Doubles every sample of a picture, on a 2-D grid.
//!
//! The kernel sees rows of samples and knows nothing of colour, so a row of 100 RGB pixels is 300
//! wide. Alpha is taken out beforehand and put back afterwards.

use warplab_ops::image::{BLOCK, of_rows};
use warplab_runtime::raw::Launch;

use super::kernel::{Benchmark, Flag, Job, Kernel, Method, Needs, Overrides, Shapes};
use super::operation::{HardCases, Layout, Operation, Packaging, Problem, Usage, Verdict, same};
use super::random::Values;
use crate::array::{Array, Rank};
use crate::error::{Error, Result};
use crate::scalar::Element;
use crate::units::shape_text;
use crate::work::Work;

pub const KERNELS: &[&Kernel] = &[&IMAGE];

struct Image;

impl Operation for Image {
    fn usage(&self) -> &'static Usage {
        &Usage {
            name: "image",
            flags: &["a"],
            inputs: &["input"],
            rank: Rank::Any,
            results: &["output"],
            parameters: "(input: &[f32], output: *mut f32, width: usize, height: usize)",
            size: ["WIDTHxHEIGHT"; 2],
            examples: &["--a photo.jpg --out brighter.png"],
        }
    }

    fn shape(&self, sides: &[usize]) -> Option<Vec<usize>> {
        match *sides {
            [side] => Some(vec![side; 2]),
            [width, height] => Some(vec![width, height]),
            _ => None,
        }
    }

    fn inputs(&self, element: Element, shape: &[usize]) -> Vec<Layout> {
        vec![Layout::new(element, &[shape[1], shape[0]])]
    }

    fn results(&self, element: Element, shape: &[usize]) -> Result<Vec<Layout>> {
        Ok(self.inputs(element, shape))
    }

    /// Takes `[height, width]`, or `[height, width, channels]` with alpha as the 2nd or 4th.
    fn pose(&self, mut inputs: Vec<Array>) -> Result<Problem> {
        let mut picture = inputs.remove(0);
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
        let alpha: Option<Vec<f32>> =
            has_alpha.then(|| pixels().map(|pixel| pixel[colours]).collect());
        let rows = [height, width * colours];
        if has_alpha {
            picture =
                Array::from_values(&rows, pixels().flat_map(|pixel| &pixel[..colours]).copied())?;
        }
        picture.shape = rows.to_vec();
        let whole = shape.clone();
        let restore = Box::new(move |samples: Array| {
            let Some(alpha) = &alpha else { return Ok(Array { shape: whole.clone(), ..samples }) };
            let pixels = samples.values::<f32>().chunks(colours).zip(alpha);
            Array::from_values(
                &whole,
                pixels.flat_map(|(pixel, alpha)| pixel.iter().chain([alpha])).copied(),
            )
        });
        let problem = Problem::new(&Self, Element::F32, &[rows[1], height], vec![picture]);
        Ok(Problem { packaging: Some(Packaging { shape, restore }), ..problem })
    }

    fn hard_cases(&self) -> &'static [HardCases] {
        // Clamping to a picture's range, rounding to its whole numbers, and flushing to zero.
        &[HardCases { values: Values::RANGE, shapes: &[&[3, 2], &[33, 18]] }]
    }

    fn check(&self, problem: &Problem, results: &[Array], _: &[Launch]) -> Verdict {
        let (input, output) = (problem.inputs[0].values::<f32>(), results[0].values::<f32>());
        Verdict::exact("output", &results[0], |i| {
            let doubled = (2.0 * f64::from(input[i])) as f32;
            (!same(output[i].into(), doubled.into())).then(|| doubled.to_string())
        })
    }
}

static IMAGE: Kernel = Kernel {
    name: "image",
    summary: "Doubles a picture's brightness, on a 2-D grid of 16x16 blocks",
    operation: &Image,
    types: &[Element::F32],
    is_tuned: false,
    tensor_cores: false,
    any_tile: None,
    needs: Needs::AtLeast(75),
    flags: &[Flag::Grid, Flag::Block, Flag::Ptx],
    example,
    shapes: SHAPES,
    benchmarks: &[Benchmark::at(&[8192, 8192])],
    simulated_rate: 2e7,
    simulated_least: &[],
    method: Method::Launch(brighten),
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
fn example(overrides: Overrides) -> Result<(Problem, Overrides)> {
    let (width, height) = (76, 62);
    let brightness = |index: usize| {
        let (x, y) = ((index % width) as f32 - 38.0, (index / width) as f32 - 31.0);
        (64.0 + 63.0 * (x.hypot(y) / 3.0).cos()).round()
    };
    let picture = Array::from_values(&[height, width], (0..width * height).map(brightness))?;
    Ok((Image.pose(vec![picture])?, overrides))
}

fn brighten(job: &Job) -> Result<Work> {
    let ([width, height], block) = (job.sides(), job.overrides.block.unwrap_or(BLOCK));
    let output = job.output("output", &[height, width])?;
    let launch = |rows| job.regrid(of_rows(&job.inputs[0], &output, rows, block));
    Ok(Work::new(Vec::from_iter(job.slabs(height, block[1]).into_iter().map(launch)), [output]))
}
