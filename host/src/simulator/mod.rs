//! The backend that needs no GPU: it hands a plan to the simulator.

pub mod estimate;
pub mod patience;
pub mod rehearsal;
pub mod schedules;
#[cfg(test)]
mod tests;

use warplab_ptx::Type;
use warplab_sim::{self as sim, Contents, Dimension, Settings, Simulator, h100 as hardware};

use crate::backend::{Backend, Outcome, add_new};
use crate::bytes::Bytes;
use crate::error::{Error, Result};
use crate::plan::{Buffer, DeviceInfo, Role, TensorMap};
use crate::scalar::Element;
use crate::validate::ValidPlan;
use crate::variables::Preset;

/// The most that a plan's buffers may hold. The checks need several times as much again.
const MEMORY_BYTES: u64 = 1 << 30;

/// Gives each plan a simulator of its own, so that several can run at once.
pub struct SimBackend {
    info: DeviceInfo,
    settings: Settings,
}

impl SimBackend {
    pub fn new(settings: Settings) -> Self {
        let info = DeviceInfo {
            name: "simulated H100".to_owned(),
            sm: hardware::SM,
            sm_count: hardware::SM_COUNT,
            max_shared_bytes: hardware::MAX_SHARED_BYTES,
            memory_bytes: MEMORY_BYTES,
        };
        Self { info, settings }
    }
}

impl Backend for SimBackend {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn run(&self, valid: &ValidPlan) -> Result<Outcome> {
        let (plan, mut settings) = (valid.plan(), self.settings.clone());
        settings.is_thorough |= plan.is_foreign;
        if plan.is_counted {
            settings.watch.profiler = Some(warplab_estimate::profiler(true));
        }
        let mut simulator = Simulator::new(settings);
        let addresses: Vec<u64> =
            plan.buffers.iter().map(|buffer| simulator.allocate(describe(buffer))).collect();
        let mut outcome = launch_all(&mut simulator, valid, &addresses, false)?;

        // After any other fault, gaps in the output are no news.
        let is_clean = outcome.faults.is_empty();
        for (buffer, address) in plan.buffers.iter().zip(addresses) {
            let mut bytes = Bytes::default();
            if buffer.role.is_read_back() {
                bytes = Bytes::zeroed(buffer.bytes());
                bytes.as_mut_bytes().copy_from_slice(simulator.read(address, buffer.bytes())?);
                outcome.faults.extend(
                    is_clean.then(|| simulator.unwritten(address, buffer.bytes())).flatten(),
                );
            }
            outcome.buffers.push(bytes);
        }
        Ok(Outcome { views: simulator.into_views().into(), ..outcome })
    }
}

/// Until one has a fault, or in a sample one that ends it. `addresses` are those of the buffers.
fn launch_all(
    simulator: &mut Simulator,
    valid: &ValidPlan,
    addresses: &[u64],
    is_sample: bool,
) -> Result<Outcome> {
    let plan = valid.plan();
    for Preset { variable, element, bytes } in &plan.presets {
        let module = &plan.launches[0].module;
        simulator.set_variable(module, *variable, element.map(ptx_type), bytes)?;
    }
    let mut outcome = Outcome { is_sample, ..Outcome::default() };
    for (number, launch) in valid.launches().iter().enumerate() {
        let parameters = valid.parameters(number, &|buffer| addresses[buffer.0], encode_map)?;
        let findings = simulator.launch(launch, &parameters)?;
        outcome.printed += &findings.printed;
        add_new(&mut outcome.warnings, findings.warnings);
        outcome.may_depend_on_order |= findings.may_depend_on_order;
        outcome.faults.extend(findings.faults);
        outcome.is_cut_short = !findings.has_finished;
        if outcome.is_cut_short || !is_sample && !outcome.faults.is_empty() {
            break;
        }
    }
    Ok(outcome)
}

fn ptx_type(element: Element) -> Type {
    match element {
        Element::U8 => Type::U8,
        Element::I8 => Type::S8,
        Element::U16 => Type::U16,
        Element::I16 => Type::S16,
        Element::U32 => Type::U32,
        Element::I32 => Type::S32,
        Element::U64 => Type::U64,
        Element::I64 => Type::S64,
        Element::F16 => Type::F16,
        Element::Bf16 => Type::Bf16,
        Element::F32 => Type::F32,
        Element::F64 => Type::F64,
    }
}

fn describe<'a>(buffer: &'a Buffer) -> sim::Buffer<'a> {
    let element = ptx_type(buffer.element);
    let contents = match buffer.role {
        Role::Input(bytes) => Contents::Input(bytes),
        Role::Updated(bytes) => Contents::Bytes(bytes),
        Role::Zeroed => Contents::Zeros,
        Role::Output | Role::Scratch => Contents::Uninitialised,
    };
    sim::Buffer { name: &buffer.name, element, shape: &buffer.shape, contents }
}

fn encode_map(map: &TensorMap, address: u64, element_bytes: usize) -> Result<Vec<u8>> {
    let dimension = |size: usize, stride: usize, tile| {
        Some(Dimension { size: size.try_into().ok()?, stride: stride as u64, tile, step: 1 })
    };
    let cols = dimension(map.cols, 0, 128 / element_bytes as u32);
    let rows = dimension(map.rows, map.row_stride * element_bytes, map.tile_rows);
    let encoded = cols.zip(rows).and_then(|sides| {
        let (element, dimensions) =
            (sim::TensorMap::element_of_size(element_bytes), <[_; 2]>::from(sides).into());
        sim::TensorMap { address, element, dimensions, swizzle: 3, fills_with_nan: false }.encode()
    });
    encoded.ok_or_else(|| Error::Invalid("no tensor map can describe this matrix".into()))
}

impl From<sim::Error> for Error {
    fn from(error: sim::Error) -> Self {
        match error {
            sim::Error::Invalid(cause) => Self::Invalid(cause),
            sim::Error::Unsupported(cause) => Self::Unsupported(cause),
            sim::Error::Stopped => Self::Unsupported(error.to_string()),
        }
    }
}
