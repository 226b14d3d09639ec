//! From a kernel and a problem to a checked result.

use std::sync::Arc;

use warplab_estimate::Views;
use warplab_ptx::Module;
use warplab_runtime::raw::Launch;
use warplab_sim::{Fault, FaultKind};

use crate::array::Array;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::ops::kernel::{Kernel, Overrides};
use crate::ops::operation::Problem;
use crate::outcome::{Outcome, Outline};
use crate::scalar::Element;
use crate::task::Task;
use crate::{catalogue, limits};

/// The user's kernel, standing in for a built-in one with the same parameters.
#[derive(Clone, Copy)]
pub struct StandIn<'a> {
    pub module: &'a Arc<Module>,
    /// Without it, the entry named like the built-in one, or else the only one.
    pub entry: Option<&'a str>,
}

pub struct Run {
    /// The kernel that did the work.
    pub chosen: &'static Kernel,
    /// Why the kernel that was chosen first did not.
    pub fallback: Option<String>,
    pub outline: Outline,
    /// After a fault, only as far as the kernel got, and none from a GPU.
    pub results: Vec<Array>,
    /// Whether the kernel ran to its end and wrote all of `results`.
    pub is_complete: bool,
    pub printed: String,
    /// A wrong result is among them, unless another fault explains it.
    pub faults: Vec<Fault>,
    pub warnings: Vec<Fault>,
    /// Completes "the result ...", when that is right.
    pub agreement: Option<String>,
    pub views: Views,
    /// Whether only enough of it ran for an estimate.
    pub is_sample: bool,
    /// That of the order in which it failed, if it passed in the usual one.
    pub seed: Option<u64>,
}

/// Refuses a job that is past a limit, before its inputs are made.
pub fn admit(
    kernel: &'static Kernel,
    device: &Device,
    element: Element,
    shape: &[usize],
    overrides: Overrides,
) -> Result<()> {
    let (input_bytes, result_bytes) = kernel.operation.bytes(element, shape)?;
    let chosen = kernel.choose(device.info(), element, shape)?;
    if device.estimating.is_some() {
        // A sample needs the inputs, and the simulator's copy of them.
        return limits::check_memory(input_bytes.saturating_mul(2));
    }
    device.check_memory(input_bytes + result_bytes)?;
    device.check_simulated_time(chosen.simulated_seconds(shape, overrides))
}

pub fn run(
    kernel: &'static Kernel,
    device: &Device,
    problem: &Problem,
    overrides: Overrides,
    stand_in: Option<StandIn>,
) -> Result<Run> {
    admit(kernel, device, problem.element, &problem.shape, overrides)?;
    let mut chosen = kernel.choose(device.info(), problem.element, &problem.shape)?;
    let judge = |outcome: &Outcome| {
        let verdict =
            outcome.results().map(|it| problem.check(&it, &outcome.outline.work.launches));
        verdict.and_then(|it| it.mismatch).map(Fault::from).into_iter().collect()
    };
    let mut outcome = device.run_judged(&task(kernel, problem, overrides, stand_in), &judge)?;
    outcome.forbid_written_inputs();
    // No operation has a use for an update that may be lost.
    outcome.faults.extend(outcome.warnings.extract_if(.., |it| it.kind == FaultKind::LostUpdate));

    let fallback = fallback(&outcome).map(|(instead, reason)| {
        let first = std::mem::replace(&mut chosen, instead).name;
        format!("`{first}` cannot carry this input: {reason}; `{}` ran instead", instead.name)
    });
    let results = outcome.take_results();
    let (mut faults, mut agreement) = (std::mem::take(&mut outcome.faults), None);
    if let Some(results) = &results {
        let verdict = problem.check(results, &outcome.outline.work.launches);
        // The built-in kernels are known to be right as they launch themselves.
        let is_in_doubt = verdict.is_loose && (stand_in.is_some() || overrides.grid.is_some());
        match verdict.mismatch {
            None if is_in_doubt && faults.is_empty() => {
                if let Some(twin) = problem.operation.exact_twin(problem)? {
                    faults = run(kernel, device, &twin, overrides, stand_in)?.faults;
                    faults.iter_mut().for_each(|it| {
                        it.message.insert_str(0, "on whole numbers of this shape, ")
                    });
                }
                agreement = faults
                    .is_empty()
                    .then(|| verdict.agreement + ", and is exact on whole numbers");
            }
            None => agreement = Some(verdict.agreement),
            Some(mismatch) if faults.is_empty() => faults.push(mismatch.into()),
            Some(_) => {}
        }
    }
    outcome.excuse_nans(|_| agreement.is_some());
    let (printed, warnings, views) = (outcome.printed, outcome.warnings, outcome.views);
    let lets_it_finish = |fault: &Fault| {
        matches!(
            fault.kind,
            FaultKind::Race
                | FaultKind::WrongResult
                | FaultKind::InputWritten
                | FaultKind::LostUpdate
        )
    };
    let is_complete = agreement.is_some() || faults.iter().all(lets_it_finish);
    Ok(Run {
        chosen,
        fallback,
        outline: outcome.outline,
        results: results.unwrap_or_default(),
        is_complete,
        printed,
        faults,
        warnings,
        agreement,
        views,
        is_sample: outcome.is_sample,
        seed: outcome.seed,
    })
}

/// The host's side of running a kernel on a problem.
pub fn task<'a>(
    kernel: &'static Kernel,
    problem: &'a Problem,
    overrides: Overrides,
    stand_in: Option<StandIn<'a>>,
) -> Task<'a> {
    let mut task = Task::new(problem.given(), move |stream, inputs| {
        let mut work = kernel.work(stream, problem, inputs, overrides)?;
        stand_in.map(|stand_in| stand_in.replace(&mut work.launches)).transpose()?;
        Ok(work)
    });
    task.is_foreign = stand_in.is_some();
    task
}

/// The kernel that did the work in place of the chosen one, if any, and why.
pub fn fallback(outcome: &Outcome) -> Option<(&'static Kernel, &'static str)> {
    let taken = outcome.outline.work.fallback.as_ref().filter(|_| outcome.has_fallen_back)?;
    Some((catalogue::find(taken.kernel)?, taken.reason))
}

impl StandIn<'_> {
    /// The types to verify. PTX does not say what a pointer points to, so the entry's name is the
    /// only clue: one that ends in `i32` is for i32, and any other is for the kernel's first type.
    pub fn likely_types(self, kernel: &Kernel) -> Vec<Element> {
        let names: Vec<&str> = match self.entry {
            Some(name) => vec![name],
            None => self.module.entries.iter().map(|entry| entry.name.as_str()).collect(),
        };
        let is_named = |ty: &Element| names.iter().any(|name| name.ends_with(&ty.to_string()));
        let named: Vec<Element> = kernel.types.iter().copied().filter(is_named).collect();
        if named.is_empty() { kernel.types[..1].to_vec() } else { named }
    }

    /// The entry that launches it in place of `kernel`, and how. The block is that of `.reqntid`, if
    /// the user gave none.
    pub fn fit(
        self,
        kernel: &'static Kernel,
        overrides: Overrides,
    ) -> (&'static Kernel, Overrides) {
        let (entries, name) = (&self.module.entries, kernel.name.replace('-', "_"));
        // Without `--entry`, a built-in kernel's name may stand for one entry for each type or size.
        let candidates = entries.iter().filter(|entry| match self.entry {
            Some(chosen) => entry.name == chosen,
            None => entries.len() == 1 || entry.name.starts_with(&name),
        });
        let blocks: Vec<_> = candidates.map(|entry| entry.required_block).collect();
        let agreed = blocks.first().filter(|&first| blocks.iter().all(|block| block == first));
        let block = overrides.block.or(agreed.copied().flatten());
        (kernel.for_stand_in(), Overrides { block, ..overrides })
    }

    pub fn replace(self, launches: &mut [Launch]) -> Result<()> {
        let module = self.module;
        // An empty input has no launch that would notice a wrong name.
        self.entry.map(|name| module.entry(name)).transpose()?;
        for launch in launches {
            (launch.module, launch.is_built_in) = (module.clone(), false);
            launch.entry = match (self.entry, &module.entries[..]) {
                (Some(name), _) => name.to_owned().into(),
                (None, [only]) => only.name.clone().into(),
                _ if module.entry(&launch.entry).is_ok() => continue,
                _ => {
                    return Err(Error::Invalid(format!(
                        "the PTX has no kernel `{}`; choose one with --entry: it has {}",
                        launch.entry,
                        module.entry_names()
                    )));
                }
            };
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use warplab_runtime::raw::{Arg, Start};

    use super::*;
    use crate::array::Rank;
    use crate::ops::kernel::{Job, Method};
    use crate::ops::operation::{Layout, Operation, Usage, Verdict};
    use crate::ops::random::Values;
    use crate::work::Work;

    /// Bytes in, and two results of other types out: a byte as a word, and as a float.
    struct Widen;

    impl Operation for Widen {
        fn usage(&self) -> &'static Usage {
            &Usage {
                name: "widen",
                flags: &["a"],
                inputs: &["a"],
                rank: Rank::Vector,
                results: &["word", "float"],
                parameters: "",
                size: [""; 2],
                examples: &[],
            }
        }

        fn shape(&self, sides: &[usize]) -> Option<Vec<usize>> {
            Some(sides.to_vec())
        }

        fn inputs(&self, element: Element, shape: &[usize]) -> Vec<Layout> {
            vec![Layout::new(element, shape)]
        }

        fn results(&self, _: Element, shape: &[usize]) -> Result<Vec<Layout>> {
            Ok([Element::U32, Element::F32].map(|element| Layout::new(element, shape)).into())
        }

        fn pose(&self, inputs: Vec<Array>) -> Result<Problem> {
            Ok(Problem::new(&Self, Element::U8, &[inputs[0].len()], inputs))
        }

        fn check(&self, problem: &Problem, results: &[Array], _: &[Launch]) -> Verdict {
            let shown =
                |i| [&problem.inputs[0], &results[0], &results[1]].map(|array| array.show(i));
            Verdict::exact("float", &results[1], |i| {
                shown(i).into_iter().find(|each| *each != shown(i)[2])
            })
        }
    }

    fn widen(job: &Job) -> Result<Work> {
        let ptx = ".version 8.4 .target sm_75 .address_size 64
            .entry widen(.param .u64 a, .param .u64 word, .param .u64 float) {
            .reg .b64 at; .reg .b32 x; ld.param.u64 at, [a]; ld.u8 x, [at];
            ld.param.u64 at, [word]; st.u32 [at], x;
            ld.param.u64 at, [float]; cvt.rn.f32.u32 x, x; st.f32 [at], x; }";
        let allocate = |ty| job.stream.allocate("result", ty, job.shape, Start::Uninitialised);
        let results = [allocate(Element::U32)?, allocate(Element::F32)?];
        let args = [&job.inputs[0], &results[0], &results[1]].map(Arg::pointer);
        let launch = Launch::new(&Module::parse(ptx)?, "widen", [1; 3], [1; 3], args.into());
        Ok(Work::new([launch], results))
    }

    #[test]
    fn an_operation_may_have_several_results_of_other_types_than_its_input() {
        let kernel = Kernel {
            operation: &Widen,
            types: &[Element::U8],
            method: Method::Launch(widen),
            ..*crate::catalogue::KERNELS[0]
        };
        let kernel = Box::leak(Box::new(kernel));
        for length in [0, 1] {
            let problem =
                Problem::random(&Widen, Element::U8, &[length], Values::Whole, 0).unwrap();
            let run =
                run(kernel, &Device::simulator(), &problem, Overrides::default(), None).unwrap();
            assert!(run.faults.is_empty() && run.agreement.is_some());
            let results: Vec<_> =
                run.results.iter().map(|result| (result.element, result.len())).collect();
            assert_eq!(results, [(Element::U32, length), (Element::F32, length)]);
        }
    }
}
