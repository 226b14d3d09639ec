//! Makes the rates of `attention`'s cost model: times every plan on random shapes, and fits the rates to that.

use std::collections::BTreeMap;
use std::fmt::Write;

use rand::Rng;
use serde::{Deserialize, Serialize};
use warplab_ops::attention::cost::{KernelRates, Load, Rates};
use warplab_ops::attention::plan::{self, Plan, TILES};
use warplab_ops::attention::{Family, Shape};
use warplab_runtime::Stream;
use warplab_runtime::raw::{DeviceInfo, Start};

use super::{Choices, HELD_OUT, choices, sweep};
use crate::array::Array;
use crate::bench::timing::enqueuing;
use crate::error::{Error, Result};
pub use crate::ops::attention::sets::MAX_VALUES;
use crate::ops::attention::{flat_shape, sets};
use crate::scalar::Element;
use crate::work::Work;

/// Against the error beside the shape's other plans, which is all that the choice depends on.
const WEIGHT_OF_OWN_ERROR: f64 = 0.1;
/// The fit moves one rate at a time by such a share, which it halves when nothing gains.
const STRIDES: [f64; 7] = [0.32, 0.16, 0.08, 0.04, 0.02, 0.01, 0.005];
const LEAST_GAIN: f64 = 1e-5;

/// One line of a file of measurements.
#[derive(Serialize, Deserialize)]
pub struct Sweep {
    sm_count: u32,
    #[serde(rename = "type")]
    element: String,
    /// As for `--size`.
    shape: [usize; 6],
    causal: bool,
    /// In nanoseconds, by each plan's label.
    times: BTreeMap<String, u64>,
}

fn plans(device: &DeviceInfo, element: Element, shape: Shape) -> Vec<(Family, Plan)> {
    let families = [Family::Pipelined, Family::Decode].into_iter().filter(|family| {
        family.types().contains(&element) && (*family != Family::Decode || shape.queries == 1)
    });
    let of_family = |family: Family| {
        family.plans(device, element, shape).into_iter().map(move |it| (family, it))
    };
    families.flat_map(of_family).collect()
}

/// Times the `number`-th shape. It takes random numbers, enough for any input: those for a single query, and
/// those for more, which have plans only in 16 bits.
pub fn measure(
    gpu: &Stream,
    [for_one, for_more]: [&Array; 2],
    number: usize,
    rng: &mut impl Rng,
) -> Result<Sweep> {
    let (sides, causal) = sets::draw(number, rng);
    let shape @ Shape { heads, kv_heads, queries, keys, d, .. } = flat_shape(&sides, causal);
    let values = if queries == 1 { for_one } else { for_more };
    let element = values.element;
    let upload = |name, sides: [usize; 3]| sweep::upload(gpu, name, values, &sides);
    let (q, k) = (&upload("q", [heads, queries, d])?, &upload("k", [kv_heads, keys, d])?);
    let (v, plans) = (&upload("v", [kv_heads, keys, d])?, plans(gpu.info(), element, shape));
    let work = |&(family, plan): &(Family, Plan)| {
        enqueuing(gpu, move || {
            let out = gpu.allocate("out", element, q.shape(), Start::Uninitialised)?;
            Ok(Work::new(family.launches(gpu, shape, Some(plan), [q, k, v, &out])?, [out]))
        })
    };
    let times = sweep::nanoseconds(gpu, &Vec::from_iter(plans.iter().map(work)))?;
    Ok(Sweep {
        sm_count: gpu.info().sm_count,
        element: element.to_string(),
        shape: sides.try_into().expect("a drawn shape has all six sides"),
        causal,
        times: plans.iter().map(|(_, plan)| plan.label(shape)).zip(times).collect(),
    })
}

impl Sweep {
    /// Of each plan, with its microseconds.
    fn loads(&self) -> Result<Vec<(Load, f64)>> {
        let Self { sm_count, shape: [batch, heads, kv_heads, queries, keys, d], .. } = *self;
        let stale = || {
            let shape = self.shape;
            Error::Invalid(format!(
                "the plans for {shape:?} are not those that were timed: measure again"
            ))
        };
        if sm_count == 0 || self.shape.iter().any(|side| !(1..=sets::MAX_SIDE).contains(side)) {
            return Err(stale());
        }
        let device = DeviceInfo { sm_count, ..crate::Device::simulator().info().clone() };
        let (element, kv) =
            (self.element.parse().map_err(Error::Invalid)?, [batch, kv_heads, keys, d]);
        let shape = Shape::of([batch, heads, queries, d], kv, kv, self.causal)?;
        let load = |(_, plan): (Family, Plan)| {
            let nanoseconds = self.times.get(&plan.label(shape)).filter(|&&time| time > 0);
            Some((Load::of(&device, element, shape, plan), *nanoseconds? as f64 / 1e3))
        };
        let loads: Option<Vec<_>> = plans(&device, element, shape).into_iter().map(load).collect();
        loads.filter(|loads| !loads.is_empty()).ok_or_else(stale)
    }
}

/// Returns the text of `rates.rs`, and how those rates do on the shapes that were held out.
pub fn fit(sweeps: &[Sweep]) -> Result<(String, Vec<Choices>)> {
    let all = sweeps.iter().map(Sweep::loads).collect::<Result<Vec<_>>>()?;
    if all.len() < HELD_OUT {
        return Err(Error::Invalid(format!("a fit takes at least {HELD_OUT} shapes")));
    }
    let loss = |rates: &Rates| -> f64 {
        let fitted = all.chunks(HELD_OUT).flat_map(|shapes| &shapes[1..]);
        fitted.map(|shape| loss(shape, rates)).sum()
    };
    let guess = KernelRates { launch: 5.0, block: 2.0, lone_step: 1.0, full_step: 1.5 };
    let mut rates = Rates { kernels: [guess; _], combine: 2.0, slice: 0.05, megabyte: 0.4 };
    let (mut least, count) = (loss(&rates), each_rate(&mut rates).count());
    for stride in STRIDES {
        let mut before = f64::INFINITY;
        while least < before * (1.0 - LEAST_GAIN) {
            before = least;
            for attempt in 0..2 * count {
                let mut moved = rates;
                let rate = each_rate(&mut moved).nth(attempt / 2).expect("they were counted");
                *rate *= if attempt % 2 == 0 { 1.0 + stride } else { 1.0 / (1.0 + stride) };
                let moved_loss = loss(&moved);
                if moved_loss < least {
                    (rates, least) = (moved, moved_loss);
                }
            }
        }
    }
    Ok((source(&rates), judge(sweeps, &rates)?))
}

/// How well these rates choose on the shapes that a fit holds out.
pub fn judge(sweeps: &[Sweep], rates: &Rates) -> Result<Vec<Choices>> {
    let times = |sweep: &Sweep| -> Result<Vec<[f64; 2]>> {
        Ok(sweep.loads()?.iter().map(|(load, time)| [load.microseconds(rates), *time]).collect())
    };
    let held_out = sweeps.iter().step_by(HELD_OUT).map(|it| Ok((it.element.as_str(), times(it)?)));
    Ok(choices(held_out.collect::<Result<Vec<_>>>()?.into_iter()))
}

fn each_rate(rates: &mut Rates) -> impl Iterator<Item = &mut f64> {
    let Rates { kernels, combine, slice, megabyte } = rates;
    let of_kernels =
        kernels.iter_mut().flat_map(|KernelRates { launch, block, lone_step, full_step }| {
            [launch, block, lone_step, full_step]
        });
    of_kernels.chain([combine, slice, megabyte])
}

/// On the logarithms of one shape's times.
fn loss(plans: &[(Load, f64)], rates: &Rates) -> f64 {
    let best = plans.iter().map(|plan| plan.1).fold(f64::INFINITY, f64::min);
    let (mut weights, mut errors, mut squares) = (0.0, 0.0, 0.0);
    for (load, time) in plans {
        // A plan that is far behind only has to be seen to be so.
        let weight = (best / time).powi(4);
        let error = (load.microseconds(rates) / time).ln();
        (weights, errors, squares) =
            (weights + weight, errors + weight * error, squares + weight * error * error);
    }
    (1.0 + WEIGHT_OF_OWN_ERROR) * squares - errors * errors / weights
}

fn source(rates: &Rates) -> String {
    let mut kernels = String::new();
    for (tile, kernel) in TILES.map(Some).into_iter().chain([None]).zip(rates.kernels) {
        _ = writeln!(kernels, "            {kernel:.3?}, // {}", plan::name(tile));
    }
    let Rates { combine, slice, megabyte, .. } = rates;
    format!(
        "//! Written by `warplab tune fit --attention`, from docs/bench/h100-attention.jsonl.

// A fitted rate may by chance be near a famous constant.
#![allow(clippy::approx_constant)]

use super::cost::{{KernelRates, Rates}};

impl Rates {{
    #[rustfmt::skip]
    pub const H100: Self = Self {{
        kernels: [
{kernels}        ],
        combine: {combine:.3},
        slice: {slice:.3},
        megabyte: {megabyte:.3},
    }};
}}
"
    )
}
