//! The backend that needs no GPU. It does each piece of work as it is given it.

use std::mem::MaybeUninit;
use std::sync::Mutex;

use warplab_estimate::Views;
use warplab_sim::{
    self as sim, CheckMemory, Contents, Dimension, Findings, Loan, Settings, Simulator, Watch, h100,
};

use crate::backend::{
    Allocated, Backend, Command, Description, DeviceInfo, Measured, Origin, Queue, ReadyLaunch,
    Start, Variable, lock,
};
use crate::error::{Error, Result};
use crate::host_memory::check_memory;
use crate::tiles::Tiles;
use crate::units::Size;

/// The most that its buffers may hold, if the host has it.
const MEMORY_BYTES: u64 = 8 << 30;

pub fn info() -> DeviceInfo {
    DeviceInfo {
        name: "simulated H100".to_owned(),
        sm: h100::SM,
        sm_count: h100::SM_COUNT,
        max_shared_bytes: h100::MAX_SHARED_BYTES,
        memory_bytes: MEMORY_BYTES,
    }
}

pub struct Simulated {
    /// Whether it runs only some blocks of each launch. It then keeps few records, and has no limit of its own.
    runs_part: bool,
    state: Mutex<State>,
}

struct State {
    simulator: Simulator,
    used_bytes: u64,
    /// That of the latest launch of a kernel that is not built in, to which an unwritten output is put down.
    origin: Origin,
}

impl Simulated {
    pub fn new(settings: Settings) -> Self {
        let runs_part = settings.sample.is_some() || settings.only_blocks.is_some();
        let check_memory: CheckMemory = |bytes| check_memory(bytes).map_err(|it| it.to_string());
        let settings = Settings { check_memory: Some(check_memory), ..settings };
        let (simulator, origin) = (Simulator::new(settings), Origin::default());
        Self { runs_part, state: Mutex::new(State { simulator, used_bytes: 0, origin }) }
    }
}

impl State {
    fn launch(&mut self, launch: &ReadyLaunch) -> Result<Findings> {
        launch.names.iter().for_each(|(address, name)| self.simulator.rename(*address, name));
        let parameters: Vec<_> = launch.each_parameter().map(<[u8]>::to_vec).collect();
        // A kernel that is launched by its signature is spared nothing.
        let was_thorough = self.simulator.settings().is_thorough;
        self.simulator.settings().is_thorough |= !launch.names.is_empty();
        let findings = self.simulator.launch(&launch.valid, &parameters);
        self.simulator.settings().is_thorough = was_thorough;
        if !launch.is_built_in {
            self.origin = Origin::of(launch);
        }
        let mut findings = findings?;
        findings.faults.extend(findings.latent.drain(..).map(|latent| latent.fault));
        Ok(findings)
    }

    fn submit(&mut self, command: &Command) -> Result<Option<Findings>> {
        let simulator = &mut self.simulator;
        match *command {
            Command::Launch(ref launch) => return self.launch(launch).map(Some),
            Command::Fill { address, bytes, value } => simulator.fill(address, bytes, value)?,
            Command::Copy { from, to, bytes } => simulator.copy(from, to, bytes)?,
        }
        Ok(None)
    }
}

impl Backend for Simulated {
    fn allocate(&self, description: Description, start: Start) -> Result<Allocated> {
        let (bytes, mut state) = (description.bytes(), lock(&self.state));
        let free = MEMORY_BYTES.saturating_sub(state.used_bytes);
        if bytes as u64 > free && !self.runs_part {
            let [needed, free, all] = [bytes as u64, free, MEMORY_BYTES].map(Size);
            return Err(Error::OutOfMemory(format!(
                "a buffer of {needed} does not fit in the simulator, which has {free} free of {all}"
            )));
        }
        check_memory(bytes)?;
        state.used_bytes += bytes as u64;
        let Description { name, element, shape, .. } = &description;
        let Some(element) = element else {
            let address = state.simulator.allocate_bytes(name, bytes);
            return Ok(Allocated { address, is_started: false });
        };
        let contents = match start {
            Start::Bytes(bytes) => Contents::Bytes(bytes),
            Start::Input(bytes) => Contents::Input(bytes),
            Start::Zeros => Contents::Zeros,
            // What the blocks that are left out would have written is zero.
            Start::Uninitialised if self.runs_part => Contents::Zeros,
            Start::Uninitialised => Contents::Uninitialised,
        };
        let buffer = sim::Buffer { name, element: element.ptx_type(), shape, contents };
        Ok(Allocated { address: state.simulator.allocate(buffer), is_started: true })
    }

    fn free(&self, address: u64, bytes: usize) {
        let mut state = lock(&self.state);
        state.used_bytes -= bytes as u64;
        state.simulator.free(address).expect("it came from `allocate`");
    }

    fn write(&self, _: Queue, address: u64, bytes: &[u8]) -> Result<()> {
        Ok(lock(&self.state).simulator.write(address, bytes)?)
    }

    fn read(&self, _: Queue, address: u64, bytes: &mut [MaybeUninit<u8>]) -> Result<()> {
        bytes.write_copy_of_slice(lock(&self.state).simulator.read(address, bytes.len())?);
        Ok(())
    }

    fn lend(&self, address: u64, bytes: usize) -> Option<Loan> {
        lock(&self.state).simulator.lend(address, bytes).ok()
    }

    fn unwritten(&self, address: u64, bytes: usize) -> Option<Error> {
        let mut state = lock(&self.state);
        let fault = state.simulator.unwritten(address, bytes)?;
        Some(state.origin.error(vec![fault]))
    }

    fn set_variable(&self, _: Queue, variable: Variable, bytes: &[u8]) -> Result<()> {
        let Variable { module, position, element } = variable;
        let element = element.map(|element| element.ptx_type());
        Ok(lock(&self.state).simulator.set_variable(module, position, element, bytes)?)
    }

    fn encode_map(&self, tiles: Tiles, address: u64, element_bytes: usize) -> Result<Vec<u8>> {
        let dimensions = tiles.axes(element_bytes).map(|axis| Dimension {
            size: axis.side,
            stride: axis.stride_bytes,
            tile: axis.tile,
            step: 1,
        });
        let (element, mut dimensions) =
            (sim::TensorMap::element_of_size(element_bytes), Vec::from_iter(dimensions));
        dimensions[0].stride = 0;
        let encoded =
            sim::TensorMap { address, element, dimensions, swizzle: 3, fills_with_nan: false }
                .encode();
        encoded.ok_or_else(|| Error::Invalid("no tensor map can describe this matrix".into()))
    }

    fn submit(&self, _: Queue, command: &Command) -> Result<Option<Findings>> {
        lock(&self.state).submit(command)
    }

    fn measure(&self, _: Queue, launch: &Command) -> Result<(Option<Findings>, Measured)> {
        let mut state = lock(&self.state);
        let profiler = Some(warplab_estimate::profiler(true));
        state.simulator.watch(Watch { profiler, ..Watch::default() });
        let findings = state.submit(launch);
        let views = state.simulator.watch(Watch::default());
        Ok((findings?, Measured::Watched(Box::new(views.into()))))
    }

    fn take_views(&self) -> Views {
        lock(&self.state).simulator.watch(Watch::default()).into()
    }
}
