//! The cases that `verify` puts a kernel through.

use super::random::Values;
use super::run::{self, StandIn};
use super::{Options, Problem};
use crate::catalogue::{Flag, Kernel};
use crate::device::Device;
use crate::error::Result;
use crate::launch::Element;
use warplab_sim::Fault;

#[derive(Clone, Copy)]
pub struct Case {
    pub shape: &'static [usize],
    pub element: Element,
    pub values: Values,
    pub options: Options,
}

/// Rounding is tried on every shape with this much work or more, and on 1 in 4 of the others.
const ALWAYS_ROUNDED: usize = 1 << 24;

/// From the smallest up, so that the first to fail is the one to look at.
///
/// Whole numbers come first for each shape: their sums are exact, so any wrong index shows.
pub fn cases(kernel: &Kernel, types: &[Element], on_gpu: bool, options: Options) -> Vec<Case> {
    let lists = kernel.shapes;
    let mut shapes = [lists.everywhere, lists.extra].concat();
    if on_gpu {
        shapes.extend([lists.on_gpu, lists.extra_on_gpu].concat());
    }
    let work = |shape: &[usize]| shape.iter().product::<usize>();
    shapes.sort_by_key(|shape| (work(shape), shape.iter().sum::<usize>()));

    let mut cases = Vec::new();
    for (number, shape) in shapes.into_iter().enumerate() {
        let has_inputs = !kernel.operation.input_names().is_empty();
        let rounded = has_inputs && (number % 4 == 3 || work(shape) >= ALWAYS_ROUNDED);
        for &element in types {
            let variants = variants(kernel, work(shape), options);
            let case = |values, options| Case { shape, element, values, options };
            cases.extend(variants.iter().map(|&options| case(Values::Whole, options)));
            cases.extend(rounded.then(|| case(Values::Normal, variants[0])));
        }
    }
    cases
}

/// A tile's size is tried at 1, within a warp, across warps and at the limit, unless the user chose it.
fn variants(kernel: &Kernel, work: usize, options: Options) -> Vec<Options> {
    if !kernel.takes(Flag::Tile) || options.tile.is_some() || options.block.is_some() {
        return vec![options];
    }
    let tiles: &[u32] = match work {
        ..=27 => &[2, 1, 3],
        28..=1000 => &[2, 3, 4, 16],
        _ => &[16, 5, 33, 64],
    };
    tiles.iter().map(|&tile| Options { tile: Some(tile), ..options }).collect()
}

pub struct Failure {
    pub case: Case,
    pub faults: Vec<Fault>,
    /// What the faults' locations refer to, where they have no source file.
    pub ptx: String,
}

/// Tells `progress` how many cases have passed so far.
pub fn first_failure(
    kernel: &'static Kernel,
    device: &Device,
    cases: &[Case],
    stand_in: Option<StandIn>,
    progress: impl Fn(usize),
) -> Result<Option<Failure>> {
    for (passed, &case) in cases.iter().enumerate() {
        progress(passed);
        let problem = Problem::random(kernel.operation, case.element, case.shape, case.values, 0)?;
        let run = run::run(kernel, device, &problem, case.options, stand_in)?;
        if !run.faults.is_empty() {
            let ptx = run.plan.launches.first().map_or("", |launch| launch.ptx).to_owned();
            return Ok(Some(Failure { case, faults: run.faults, ptx }));
        }
    }
    Ok(None)
}
