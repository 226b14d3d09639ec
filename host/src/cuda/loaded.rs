//! A plan with its buffers on the GPU and its kernels compiled, ready to run any number of times.

use std::collections::hash_map::{Entry, HashMap};
use std::ffi::c_void;
use std::ptr;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use cust::function::Function;
use cust::memory::{AsyncCopyDestination, CopyDestination, DeviceBuffer};
use cust::module::Module;
use cust::stream::{Stream, StreamFlags};
use cust::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES as MAX_SHARED;
use cust::sys::CUlimit_enum::CU_LIMIT_STACK_SIZE;
use warplab_ptx::launch::DEFAULT_STACK_BYTES;
use warplab_sim::{Fault, FaultKind, Memory, Target};

use super::driver::{self, Checked, LaunchAttribute, LaunchConfig, Status};
use super::fusing::Fusing;
use super::tensor_map::{self, Parameter};
use super::{Gpu, presets, printing};
use crate::backend::Outcome;
use crate::bytes::Bytes;
use crate::error::{Error, Result};
use crate::plan::{Buffer, BufferId, Launch, Plan, Role};
use crate::ptx;
use crate::validate::ValidPlan;

/// Every float whose bits are all set is NaN, so an element that nobody wrote cannot pass for a result.
pub const POISON: u8 = 0xff;

const SIMULATE_IT: &str = "run it with --backend sim, which names the line and the thread";

/// Work that can be put on a stream again and again.
pub trait Work {
    fn enqueue(&self, stream: &Stream) -> Result<()>;
}

pub struct LoadedPlan<'a> {
    pub(super) gpu: &'a Gpu,
    pub(super) stream: Stream,
    plan: &'a Plan<'a>,
    buffers: Vec<Rc<DeviceBuffer<u8>>>,
    launches: Vec<LoadedLaunch>,
}

struct LoadedLaunch {
    module: Arc<Module>,
    /// A large struct takes several pieces, one after the other.
    parameters: Vec<Vec<Parameter>>,
    attributes: Vec<LaunchAttribute>,
    may_print: bool,
}

/// Device memory, by each buffer's place in its plan and its size.
pub(super) type Pool = HashMap<(usize, usize), Rc<DeviceBuffer<u8>>>;

impl Gpu {
    pub(super) fn load<'a>(
        &'a self,
        valid: &ValidPlan<'a>,
        poison: u8,
        fusing: Fusing,
    ) -> Result<LoadedPlan<'a>> {
        self.load_into(&mut Pool::default(), valid, poison, fusing)
    }

    /// Plans with the same inputs can share a pool, if they run one at a time.
    pub(super) fn load_into<'a>(
        &'a self,
        pool: &mut Pool,
        valid: &ValidPlan<'a>,
        poison: u8,
        fusing: Fusing,
    ) -> Result<LoadedPlan<'a>> {
        let plan = valid.plan();
        self.enter()?;
        let stream = Stream::new(StreamFlags::NON_BLOCKING, None).or_report("create a stream")?;
        let mut loaded = LoadedPlan { gpu: self, stream, plan, buffers: vec![], launches: vec![] };
        for (place, buffer) in plan.buffers.iter().enumerate() {
            let memory = match pool.entry((place, buffer.bytes())) {
                Entry::Occupied(shared) => shared.into_mut(),
                Entry::Vacant(new) => new.insert(upload(buffer, poison, &loaded.stream)?.into()),
            };
            loaded.buffers.push(Rc::clone(memory));
        }
        let launches =
            (0..plan.launches.len()).map(|index| loaded.load_launch(valid, index, fusing));
        loaded.launches = launches.collect::<Result<_>>()?;
        loaded.wait()?;
        Ok(loaded)
    }
}

impl LoadedPlan<'_> {
    /// Runs the plan once and reads its results back.
    pub fn run(&self) -> Result<Outcome> {
        let (result, printed) =
            self.catch_printing(|| self.enqueue(&self.stream).and_then(|()| self.wait()))?;
        let mut outcome = Outcome { printed, ..Outcome::default() };
        match result {
            Ok(()) => {
                outcome.buffers = self.read_back()?;
                outcome.warnings = self.changed_inputs()?;
            }
            Err(error) => {
                outcome.faults.push(fault_in_kernel(driver::last_failure()).ok_or(error)?)
            }
        }
        Ok(outcome)
    }

    pub(super) fn catch_printing<T>(&self, run: impl FnOnce() -> T) -> Result<(T, String)> {
        let prints = self.launches.iter().any(|launch| launch.may_print);
        if prints { printing::capture(run) } else { Ok((run(), String::new())) }
    }

    pub(super) fn wait(&self) -> Result<()> {
        self.stream.synchronize().or_report("finish its work")
    }

    pub(super) fn memory(&self, buffer: BufferId) -> &DeviceBuffer<u8> {
        &self.buffers[buffer.0]
    }

    fn read_back(&self) -> Result<Vec<Bytes>> {
        let buffers = self.plan.buffers.iter().zip(&self.buffers);
        buffers
            .map(|(buffer, memory)| match buffer.role.is_read_back() {
                true => read(memory),
                false => Ok(Bytes::default()),
            })
            .collect()
    }

    /// A GPU shows a write to an input only if that changed it.
    fn changed_inputs(&self) -> Result<Vec<Fault>> {
        let mut warnings = Vec::new();
        for (buffer, memory) in self.plan.buffers.iter().zip(&self.buffers) {
            if let (Role::Input(before), true) = (&buffer.role, self.plan.is_foreign) {
                warnings.extend(change(buffer, before, read(memory)?.as_slice()));
            }
        }
        Ok(warnings)
    }

    fn load_launch(&self, valid: &ValidPlan, index: usize, fusing: Fusing) -> Result<LoadedLaunch> {
        let launch = &self.plan.launches[index];
        let text = fusing.apply(ptx::needed_for(&launch.module, &launch.entry));
        // A module is kept for later plans, which must not find this one's values in it.
        let module = match self.plan.presets.is_empty() {
            true => self.gpu.module(&text)?,
            false => self.gpu.compile(&text)?,
        };
        for preset in &self.plan.presets {
            presets::fill(&module, launch, preset, &self.stream)?;
        }
        let function = module.get_function(&launch.entry).or_report("find the kernel");
        let function = function.map_err(|error| match driver::last_failure() {
            Status::NOT_FOUND => Error::Invalid(format!("the PTX has no kernel {}", launch.entry)),
            _ => error,
        })?;
        if launch.dynamic_shared_bytes > 0 {
            grant_shared_memory(&function, launch.dynamic_shared_bytes.cast_signed())?;
        }
        let address = |buffer| self.memory(buffer).as_device_ptr().as_raw();
        let parameters = valid.parameters(index, &address, tensor_map::encode)?;
        let parameters = parameters.iter().map(|bytes| Parameter::pieces(bytes)).collect();
        let mut attributes = Vec::new();
        // Such a kernel waits for the one before it by itself, so it may start while that one runs.
        if index > 0 && uses(launch, "griddepcontrol.wait") {
            attributes.push(LaunchAttribute::START_EARLY);
        }
        if launch.cluster != [1; 3] {
            attributes.push(LaunchAttribute::cluster(launch.cluster));
        }
        if valid.launches()[index].is_cooperative {
            attributes.push(LaunchAttribute::COOPERATIVE);
        }
        let may_print = launch.module.symbols.contains_key("vprintf") && uses(launch, "call");
        let stack_bytes = valid.launches()[index].stack_bytes;
        if stack_bytes > DEFAULT_STACK_BYTES {
            // SAFETY: it takes two numbers, and this thread has a context.
            unsafe { driver::cuCtxSetLimit(CU_LIMIT_STACK_SIZE, stack_bytes) }
                .or_report("make room for a kernel's stack")?;
        }
        Ok(LoadedLaunch { module, parameters, attributes, may_print })
    }
}

impl Work for LoadedPlan<'_> {
    /// Puts everything that one run does on the stream, and returns without waiting.
    fn enqueue(&self, stream: &Stream) -> Result<()> {
        for (buffer, memory) in self.plan.buffers.iter().zip(&self.buffers) {
            if matches!(buffer.role, Role::Zeroed) {
                fill(memory, 0, stream)?;
            }
        }
        for (launch, loaded) in self.plan.launches.iter().zip(&self.launches) {
            loaded.enqueue(launch, stream)?;
        }
        Ok(())
    }
}

impl LoadedLaunch {
    fn enqueue(&self, launch: &Launch, stream: &Stream) -> Result<()> {
        let function = self.module.get_function(&launch.entry).or_report("find the kernel")?;
        let mut args: Vec<*mut c_void> =
            self.parameters.iter().map(|pieces| pieces.as_ptr().cast_mut().cast()).collect();
        let Launch { grid, block, dynamic_shared_bytes: shared_bytes, .. } = *launch;
        if !self.attributes.is_empty() {
            let (stream, attributes) = (stream.as_inner(), self.attributes.as_ptr());
            let attribute_count = self.attributes.len() as u32;
            let config =
                LaunchConfig { grid, block, shared_bytes, stream, attributes, attribute_count };
            let (function, args) = (function.to_raw(), args.as_mut_ptr());
            // SAFETY: as below, and `config` points to as many attributes as it counts.
            unsafe { driver::cuLaunchKernelEx(&config, function, args, ptr::null_mut()) }
                .or_report("launch the kernel")
        } else {
            let [grid, block] = [grid, block].map(<(u32, u32, u32)>::from);
            // SAFETY: validation matched the arguments to the kernel's parameters, and the driver
            // copies them before it returns. The kernel is given addresses of device memory only.
            unsafe { stream.launch(&function, grid, block, shared_bytes, &args) }
                .or_report("launch the kernel")
        }
    }
}

/// Only ever raises the kernel's limit: another thread may be about to launch it with more.
fn grant_shared_memory(function: &Function, bytes: i32) -> Result<()> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let (_turn, mut granted) = (ONE_AT_A_TIME.lock(), 0);
    // SAFETY: the function belongs to a module that is alive, and the driver writes one int.
    unsafe { driver::cuFuncGetAttribute(&mut granted, MAX_SHARED, function.to_raw()) }
        .or_report("describe the kernel")?;
    if bytes > granted {
        // SAFETY: as above.
        unsafe { driver::cuFuncSetAttribute(function.to_raw(), MAX_SHARED, bytes) }
            .or_report("grant a kernel its shared memory")?;
    }
    Ok(())
}

/// Whether the kernel's own PTX holds this instruction.
fn uses(launch: &Launch, instruction: &str) -> bool {
    let lines = launch.ptx().lines().filter(|line| line.contains(instruction));
    let mut words = lines.flat_map(|line| line.split("//").take(1)).flat_map(str::split_whitespace);
    words.any(|word| word.starts_with(instruction))
}

/// Memory that will start as the buffer's role says, once the stream has done its work.
fn upload(buffer: &Buffer, poison: u8, stream: &Stream) -> Result<DeviceBuffer<u8>> {
    let mut memory = allocate(buffer.bytes(), &buffer.name)?;
    match buffer.role {
        Role::Input(bytes) | Role::Updated(bytes) => {
            // SAFETY: the plan, and with it these bytes, outlives the stream's work.
            unsafe { memory.async_copy_from(bytes, stream) }
                .or_report("copy an input to the GPU")?
        }
        _ => fill(&memory, poison, stream)?,
    }
    Ok(memory)
}

pub(super) fn allocate(bytes: usize, name: &str) -> Result<DeviceBuffer<u8>> {
    // SAFETY: any bits are valid bytes, and each buffer is written before the host reads it.
    let memory = unsafe { DeviceBuffer::uninitialized(bytes) }.or_report("allocate memory");
    memory.map_err(|error| match driver::last_failure() {
        Status::OUT_OF_MEMORY => {
            Error::Invalid(format!("{name} ({bytes} bytes) does not fit in the GPU's free memory"))
        }
        _ => error,
    })
}

pub(super) fn fill(memory: &DeviceBuffer<u8>, byte: u8, stream: &Stream) -> Result<()> {
    if memory.is_empty() {
        return Ok(());
    }
    let address = memory.as_device_ptr().as_raw();
    // SAFETY: the range is exactly one allocation, and freeing that waits for the stream.
    unsafe { driver::cuMemsetD8Async(address, byte, memory.len(), stream.as_inner()) }
        .or_report("fill a buffer")
}

pub(super) fn read(memory: &DeviceBuffer<u8>) -> Result<Bytes> {
    let mut bytes = Bytes::zeroed(memory.len());
    memory.copy_to(bytes.as_mut_bytes()).or_report("copy a result from the GPU")?;
    Ok(bytes)
}

fn change(input: &Buffer, before: &[u8], after: &[u8]) -> Option<Fault> {
    // Comparing the whole is far quicker than searching.
    if before == after {
        return None;
    }
    let byte = before.iter().zip(after).position(|(before, after)| before != after)?;
    let (name, index) = (&input.name, (byte / input.element.bytes()) as i64);
    let target = Target { memory: Memory::Global, array: name.clone(), index };
    let message = format!("the kernel changed {target}, but `{name}` is an input");
    let mut warning = Fault::new(FaultKind::InputWritten, message);
    (warning.target, warning.cure) = (Some(target), Some(SIMULATE_IT));
    Some(warning)
}

/// Tells the failures that are the kernel's doing from those that are not.
fn fault_in_kernel(status: Status) -> Option<Fault> {
    if status == Status::OUT_OF_RESOURCES {
        let message =
            "the GPU refused the launch: the kernel needs too many registers for this block";
        let mut fault = Fault::new(FaultKind::TooManyRegisters, message.to_owned());
        fault.cure = Some("launch fewer threads in a block, or give the kernel launch bounds");
        return Some(fault);
    }
    let kind = match status {
        Status::ILLEGAL_ADDRESS | Status::INVALID_ADDRESS_SPACE => FaultKind::OutOfBounds,
        Status::MISALIGNED_ADDRESS => FaultKind::Misaligned,
        Status::LAUNCH_TIMEOUT => FaultKind::Timeout,
        Status::ASSERT
        | Status::STACK_ERROR
        | Status::ILLEGAL_INSTRUCTION
        | Status::LAUNCH_FAILED => FaultKind::Trap,
        _ => return None,
    };
    let mut fault = Fault::new(kind, format!("the GPU stopped the kernel: {status}"));
    fault.cure = Some(SIMULATE_IT);
    Some(fault)
}
