//! From a kernel and a problem to a checked result.

use warplab_sim::{Fault, FaultKind, Module, Views};

use super::{Job, Options, Planned, Problem};
use crate::array::Array;
use crate::catalogue::{Kernel, Method};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::launch::{DeviceInfo, Element, Launch, Plan, Role};
use crate::validate;

/// The user's kernel, standing in for a built-in one with the same parameters.
#[derive(Clone, Copy)]
pub struct StandIn<'a> {
    pub ptx: &'a str,
    /// Without it, the entry named like the built-in one, or else the only one.
    pub entry: Option<&'a str>,
}

/// A plan, and the entry of the catalogue that made it.
pub struct Prepared<'a> {
    pub kernel: &'static Kernel,
    pub plan: Plan<'a>,
    pub planned: Planned,
}

pub struct Run<'a> {
    /// The kernel that did the work.
    pub chosen: &'static Kernel,
    /// Why the kernel that was chosen first did not.
    pub fallback: Option<String>,
    pub plan: Plan<'a>,
    /// After a fault, only as far as the kernel got.
    pub result: Array,
    /// Whether the kernel ran to its end and wrote all of `result`.
    pub is_complete: bool,
    pub printed: String,
    /// A wrong result is among them, unless another fault explains it.
    pub faults: Vec<Fault>,
    /// Completes "the result ...", when that is right.
    pub agreement: Option<String>,
    pub views: Views,
}

/// Refuses a job that is past a limit, before its inputs are made.
pub fn admit(
    kernel: &'static Kernel,
    device: &Device,
    element: Element,
    shape: &[usize],
) -> Result<()> {
    let (input_bytes, result_bytes) = kernel.operation.bytes(element, shape)?;
    let chosen = kernel.choose(device.info(), element, shape)?;
    let work: f64 = shape.iter().map(|&side| side as f64).product();
    device.check_memory(input_bytes + result_bytes)?;
    device.check_simulated_time(work / chosen.simulated_rate)
}

pub fn prepare<'a>(
    kernel: &'static Kernel,
    device: &DeviceInfo,
    problem: &'a Problem,
    options: Options,
) -> Result<Prepared<'a>> {
    let Problem { operation, element, ref shape, .. } = *problem;
    let kernel = kernel.choose(device, element, shape)?;
    let mut plan = Plan::default();
    let inputs: Vec<_> = (operation.input_names().iter().zip(&problem.inputs))
        .map(|(name, input)| {
            plan.add_buffer(name, element, &input.shape, Role::Input(input.bytes.as_slice()))
        })
        .collect();
    let planned = match kernel.method {
        // A grid of no blocks cannot be launched, and a sum of no products is zero.
        _ if shape.contains(&0) => {
            plan.add_buffer("c", element, &operation.array_shapes(shape).1, Role::Zeroed).into()
        }
        Method::Plan(add) => {
            add(&Job { device, element, shape, inputs: &inputs, options }, &mut plan)?
        }
        Method::Choose(_) => unreachable!("`choose` ends at a kernel with a plan"),
    };
    Ok(Prepared { kernel, plan, planned })
}

pub fn run<'a>(
    kernel: &'static Kernel,
    device: &Device,
    problem: &'a Problem,
    options: Options,
    stand_in: Option<StandIn<'a>>,
) -> Result<Run<'a>> {
    admit(kernel, device, problem.element, &problem.shape)?;
    let Prepared { kernel, mut plan, planned } = prepare(kernel, device.info(), problem, options)?;
    if let Some(stand_in) = stand_in {
        stand_in.replace(&mut plan.launches)?;
    }
    let mut outcome = device.run(&plan)?;

    if let Some(refusal) = planned.refusal
        && refusal.is_raised_in(&outcome)
    {
        drop(outcome);
        let mut second = run(refusal.fallback, device, problem, options, None)?;
        second.fallback = Some(format!(
            "`{}` cannot carry this input: {}; `{}` ran instead",
            kernel.name, refusal.reason, second.chosen.name
        ));
        return Ok(second);
    }

    let buffer = &plan.buffers[planned.result.0];
    let bytes = outcome.buffers.get_mut(planned.result.0).map(std::mem::take).unwrap_or_default();
    let mut result = Array { element: buffer.element, shape: buffer.shape.clone(), bytes };
    let (mut faults, mut agreement) = (outcome.faults, None);
    if result.bytes.as_slice::<u8>().len() != buffer.bytes() {
        // After a fault, a GPU gives nothing back.
        result = Array::zeroed(buffer.element, &vec![0; buffer.shape.len()])?;
        assert!(!faults.is_empty(), "a backend lost a result");
    } else {
        let verdict = problem.check(&result, &plan.launches);
        match verdict.mismatch {
            None => agreement = Some(verdict.agreement),
            Some(text) if faults.is_empty() => {
                faults.push(Fault::new(FaultKind::WrongResult, text))
            }
            Some(_) => {}
        }
    }
    let (printed, views) = (outcome.printed, outcome.views);
    let lets_it_finish =
        |fault: &Fault| matches!(fault.kind, FaultKind::Race | FaultKind::WrongResult);
    let is_complete = agreement.is_some() || faults.iter().all(lets_it_finish);
    Ok(Run {
        chosen: kernel,
        fallback: None,
        plan,
        result,
        is_complete,
        printed,
        faults,
        agreement,
        views,
    })
}

impl<'a> StandIn<'a> {
    /// The types to verify. PTX does not say what a pointer points to, so the entry's name is the
    /// only clue: one that ends in `i32` is for i32, and any other is for the kernel's first type.
    pub fn likely_types(self, module: &Module, kernel: &Kernel) -> Vec<Element> {
        let names: Vec<&str> = match self.entry {
            Some(name) => vec![name],
            None => module.entries.iter().map(|entry| entry.name.as_str()).collect(),
        };
        let is_named = |ty: &Element| names.iter().any(|name| name.ends_with(&ty.to_string()));
        let named: Vec<Element> = kernel.types.iter().copied().filter(is_named).collect();
        if named.is_empty() { kernel.types[..1].to_vec() } else { named }
    }

    pub fn replace(self, launches: &mut [Launch<'a>]) -> Result<()> {
        let module = Module::parse(self.ptx)?;
        for launch in launches {
            launch.ptx = self.ptx;
            launch.entry = match (self.entry, &module.entries[..]) {
                (Some(name), _) => name.into(),
                (None, [only]) => only.name.clone().into(),
                _ if module.entry(&launch.entry).is_some() => continue,
                _ => {
                    return Err(Error::Invalid(format!(
                        "the PTX has no kernel `{}`; choose one with --entry: it has {}",
                        launch.entry,
                        validate::entry_names(&module)
                    )));
                }
            };
        }
        Ok(())
    }
}
