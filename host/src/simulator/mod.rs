//! The backend that needs no GPU: it hands a plan to the simulator.

#[cfg(test)]
mod h100;
#[cfg(test)]
mod mutations;

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use warplab_sim::{self as sim, Contents, Device, Module, Options, Type};

use crate::error::{Error, Result};
use crate::launch::{Backend, Buffer, Bytes, DeviceInfo, Element, Outcome, Plan, Role, TensorMap};

/// The most that a plan's buffers may hold. The checks need several times as much again.
const MEMORY_BYTES: u64 = 1 << 30;

pub struct Simulator {
    info: DeviceInfo,
    options: Options,
}

impl Simulator {
    pub fn new(options: Options) -> Self {
        let info = DeviceInfo {
            name: "simulated H100".to_owned(),
            sm: sim::SM,
            multiprocessors: sim::MULTIPROCESSORS,
            max_shared_bytes: sim::MAX_SHARED_BYTES,
            memory_bytes: MEMORY_BYTES,
        };
        Self { info, options }
    }
}

impl Backend for Simulator {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn run(&self, plan: &Plan) -> Result<Outcome> {
        let mut device = Device::new(self.options.clone());
        let addresses: Vec<u64> =
            plan.buffers.iter().map(|buffer| device.add_buffer(describe(buffer))).collect();

        let mut modules = HashMap::new();
        for launch in &plan.launches {
            let module = match modules.entry(launch.ptx) {
                Entry::Occupied(parsed) => parsed.into_mut(),
                Entry::Vacant(slot) => slot.insert(Module::parse(launch.ptx)?),
            };
            let encode = |arg| plan.encode(arg, |buffer| addresses[buffer.0], encode_map);
            let arguments = launch.args.iter().map(encode).collect::<Result<Vec<_>>>()?;
            device.launch(&sim::Launch {
                module,
                entry: &launch.entry,
                grid: launch.grid,
                block: launch.block,
                dynamic_shared_bytes: launch.dynamic_shared_bytes,
                arguments: &arguments,
            })?;
        }

        let read_back = |(buffer, &address): (&Buffer, &u64)| match buffer.role {
            Role::Input(_) | Role::Scratch => Bytes::default(),
            Role::Output | Role::Zeroed => {
                let mut bytes = Bytes::zeroed(buffer.bytes());
                bytes.as_mut_bytes().copy_from_slice(device.read(address));
                bytes
            }
        };
        let buffers = plan.buffers.iter().zip(&addresses).map(read_back).collect();
        let sim::Report { printed, faults, views } = device.finish();
        Ok(Outcome { buffers, printed, faults, views })
    }
}

fn describe<'a>(buffer: &'a Buffer) -> sim::Buffer<'a> {
    let element = match buffer.element {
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
    };
    let contents = match buffer.role {
        Role::Input(bytes) => Contents::Bytes(bytes),
        Role::Output => Contents::Output,
        Role::Zeroed => Contents::Zeros,
        Role::Scratch => Contents::Uninitialised,
    };
    sim::Buffer { name: &buffer.name, element, shape: &buffer.shape, contents }
}

fn encode_map(map: &TensorMap, address: u64, element_bytes: usize) -> Result<Vec<u8>> {
    let map = sim::TensorMap {
        address,
        element_bytes: element_bytes as u64,
        rows: map.rows as u64,
        cols: map.cols as u64,
        row_stride_bytes: (map.row_stride * element_bytes) as u64,
        tile_rows: map.tile_rows.into(),
    };
    Ok(map.encode())
}

impl From<sim::Error> for Error {
    fn from(error: sim::Error) -> Self {
        match error {
            sim::Error::Invalid(cause) => Self::Invalid(cause),
            sim::Error::Unsupported(cause) => Self::Unsupported(cause),
        }
    }
}
