//! The host's side of a run: allocate, copy, launch, copy back.
//!
//! It is written once, against the runtime, and so does the same on a GPU, in the simulator under any
//! settings, and in a dry run that only shows what it would do.

use warplab_ptx::Module;
use warplab_runtime::raw::{AnyBuffer, Arg, Description, DeviceInfo, Launch, Start};
use warplab_runtime::{Device, Stream};
use warplab_sim::Loan;

use crate::array::Array;
use crate::bytes::Bytes;
use crate::error::{Error, Result};
use crate::limits;
use crate::outcome::{Outcome, Outline, add_new};
use crate::scalar::Element;
use crate::variables::{self, Preset};
use crate::work::Work;

/// An array that a task's kernels are given.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    pub name: &'a str,
    pub element: Element,
    pub shape: &'a [usize],
    /// All but an `Input` are copied back.
    pub start: Start<'a>,
}

impl<'a> Given<'a> {
    pub fn input(name: &'a str, array: &'a Array) -> Self {
        Self::starting(name, array, |bytes| Start::Input(bytes))
    }

    /// `start` gets the array's bytes, which it may leave aside.
    pub fn starting(name: &'a str, array: &'a Array, start: fn(&[u8]) -> Start) -> Self {
        Self {
            name,
            element: array.element,
            shape: &array.shape,
            start: start(array.bytes.as_slice()),
        }
    }
}

/// Gets a buffer for each given array, and may allocate more.
type Code<'a> = dyn Fn(&Stream, &[AnyBuffer]) -> Result<Work> + Sync + 'a;

pub struct Task<'a> {
    pub arrays: Vec<Given<'a>>,
    code: Box<Code<'a>>,
    /// For the module of the first launch.
    pub presets: Vec<Preset>,
    /// Whether the kernels are a user's. The warnings that cost time are looked for only then.
    pub is_foreign: bool,
    /// Has the simulator count, whatever its settings.
    pub is_counted: bool,
    /// The bytes of given arrays that the simulator may read where they are.
    pub lent: Vec<Loan>,
}

impl<'a> Task<'a> {
    pub fn new(
        arrays: Vec<Given<'a>>,
        code: impl Fn(&Stream, &[AnyBuffer]) -> Result<Work> + Sync + 'a,
    ) -> Self {
        let (presets, is_foreign, is_counted, lent) = Default::default();
        Self { arrays, code: Box::new(code), presets, is_foreign, is_counted, lent }
    }

    /// One launch. Its arguments come apart from it, and know each array by its place.
    pub fn launching(arrays: Vec<Given<'a>>, launch: Launch, args: Vec<Arg<usize>>) -> Self {
        Self::new(arrays, move |_, buffers| {
            let args = args.iter().map(|arg| arg.map(&|&place| buffers[place].clone())).collect();
            Ok(Work::new([Launch { args, ..launch.clone() }], []))
        })
    }

    /// Allocates the given arrays on the device, and copies their values there.
    pub fn upload(&self, stream: &Stream) -> Result<Vec<AnyBuffer>> {
        let upload = |it: &Given| stream.allocate(it.name, it.element, it.shape, it.start);
        self.arrays.iter().map(upload).collect()
    }

    /// Allocates the results, and works the launches out.
    pub fn work(&self, stream: &Stream, given: &[AnyBuffer]) -> Result<Work> {
        (self.code)(stream, given)
    }

    /// Holds it against its PTX and a device's limits, in a dry run.
    pub fn validate(&'a self, device: &DeviceInfo) -> Result<ValidTask<'a>> {
        let dry_run = |stream: &Stream| {
            let given = self.upload(stream)?;
            let work = self.work(stream, &given)?;
            launch_all(stream, &work.launches, &mut Outcome::default())?;
            Ok((self.to_copy_back(&given, &work).map(Device::place_in_dry_run).collect(), work))
        };
        let ((copied_back, work), buffers) = Device::dry_run(device, dry_run)?;
        let outline = Outline { buffers, copied_back, work };
        for Description { element, shape, .. } in &outline.buffers {
            limits::array_bytes(element.expect("a task's arrays hold numbers"), shape)?;
        }
        limits::check_memory(
            outline.copied_back.iter().map(|&it| outline.buffers[it].bytes()).sum(),
        )?;
        Ok(ValidTask { task: self, outline })
    }

    fn to_copy_back<'b>(
        &'b self,
        given: &'b [AnyBuffer],
        work: &'b Work,
    ) -> impl Iterator<Item = &'b AnyBuffer> {
        let written =
            self.arrays.iter().zip(given).filter(|(it, _)| !matches!(it.start, Start::Input(_)));
        written.map(|(_, buffer)| buffer).chain(&work.results)
    }
}

/// A task whose launches suit the device, and whose arguments match their kernels' parameters.
pub struct ValidTask<'a> {
    pub task: &'a Task<'a>,
    pub outline: Outline,
}

/// What is left on the device after a task.
pub struct Left {
    pub given: Vec<AnyBuffer>,
    _work: Work,
}

impl ValidTask<'_> {
    /// Stops at the first launch with a fault. A sample goes on unless that ended it, and copies nothing back.
    pub fn run(&self, stream: &Stream, is_sample: bool) -> Result<(Outcome, Left)> {
        let mut outcome =
            Outcome { is_sample, outline: self.outline.clone(), ..Outcome::default() };
        // Allocate and copy.
        let given = self.task.upload(stream)?;
        let mut work = self.task.work(stream, &given)?;
        self.fill_variables(stream, &mut work.launches)?;
        // Launch, and copy back.
        match launch_all(stream, &work.launches, &mut outcome).and_then(|()| stream.synchronize()) {
            // From a GPU, which can then copy nothing.
            Err(Error::Fault { faults, .. }) => outcome.faults = faults,
            Ok(()) if !is_sample => self.copy_back(&given, &work, &mut outcome)?,
            other => other?,
        }
        Ok((outcome, Left { given, _work: work }))
    }

    fn copy_back(&self, given: &[AnyBuffer], work: &Work, outcome: &mut Outcome) -> Result<()> {
        // After any other fault, gaps in the output are no news.
        let is_clean = outcome.faults.is_empty();
        outcome.buffers.resize_with(self.outline.buffers.len(), Bytes::default);
        for (buffer, &place) in self.task.to_copy_back(given, work).zip(&self.outline.copied_back) {
            outcome.buffers[place] = Bytes::read(buffer)?;
            if let (true, Err(Error::Fault { faults, .. })) = (is_clean, buffer.check_written()) {
                outcome.faults.extend(faults);
            }
        }
        if let Some(fallback) = work.fallback.as_ref().filter(|_| is_clean) {
            outcome.has_fallen_back = fallback.was_taken()?;
        }
        Ok(())
    }

    #[allow(unsafe_code)]
    fn fill_variables(&self, stream: &Stream, launches: &mut [Launch]) -> Result<()> {
        let Some(launch) = launches.first_mut().filter(|_| !self.task.presets.is_empty()) else {
            return Ok(());
        };
        // A GPU keeps a module for later tasks, which must not find this one's values in it.
        launch.module = Module::parse(launch.module.text.clone())?;
        for Preset { variable, element, bytes } in &self.task.presets {
            // The driver may have dropped one that the kernel does not use.
            if !bytes.is_empty() && variables::is_used(&launch.module, &launch.entry, *variable) {
                // SAFETY: nobody else has this module, and a preset is no longer than its variable.
                unsafe { stream.set_variable(&launch.module, *variable, *element, bytes) }?;
            }
        }
        Ok(())
    }
}

#[allow(unsafe_code)]
pub fn launch_all(stream: &Stream, launches: &[Launch], outcome: &mut Outcome) -> Result<()> {
    for launch in launches {
        // SAFETY: the kernel may well be wrong, and finding that out is the purpose. It is given only
        // device memory, from which the host takes nothing but numbers.
        let Some(findings) = unsafe { stream.launch_for_findings(launch) }? else { continue };
        outcome.printed += &findings.printed;
        add_new(&mut outcome.warnings, findings.warnings);
        outcome.may_depend_on_order |= findings.may_depend_on_order;
        outcome.faults.extend(findings.faults);
        outcome.is_cut_short = !findings.has_finished;
        if outcome.is_cut_short || !outcome.is_sample && !outcome.faults.is_empty() {
            break;
        }
    }
    Ok(())
}
