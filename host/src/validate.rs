//! Holds a plan against its PTX and the device's limits, before either backend sees it.

use std::collections::HashMap;
use std::collections::hash_map;

use indicatif::HumanBytes;
use warplab_sim::{Entry, Module, Parameter, Type};

use crate::array::shape_text;
use crate::error::{Error, Result};
use crate::launch::{Arg, DeviceInfo, Launch, Plan, Role};
use crate::limits;

const MAX_BLOCK_THREADS: u32 = 1024;
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];

pub fn plan(plan: &Plan, device: &DeviceInfo) -> Result<()> {
    let mut modules = HashMap::new();
    for launch in &plan.launches {
        let module = match modules.entry(launch.ptx) {
            hash_map::Entry::Occupied(parsed) => parsed.into_mut(),
            hash_map::Entry::Vacant(slot) => slot.insert(Module::parse(launch.ptx)?),
        };
        let entry = entry(module, &launch.entry)?;
        block(launch.block)?;
        grid(launch.grid)?;
        shape_for_entry(launch, entry, device)?;
        arguments(&launch.args, entry)?;
    }
    let mut read_back = 0;
    for buffer in &plan.buffers {
        let bytes = limits::array_bytes(buffer.element, &buffer.shape)?;
        read_back += if matches!(buffer.role, Role::Output | Role::Zeroed) { bytes } else { 0 };
    }
    limits::check_memory(read_back)
}

pub fn entry<'a>(module: &'a Module, name: &str) -> Result<&'a Entry> {
    module.entry(name).ok_or_else(|| {
        Error::Invalid(format!("the PTX has no kernel `{name}`; it has {}", entry_names(module)))
    })
}

pub fn entry_names(module: &Module) -> String {
    let names: Vec<_> = module.entries.iter().map(|entry| format!("`{}`", entry.name)).collect();
    if names.is_empty() { "no kernels".to_owned() } else { names.join(", ") }
}

pub fn device_memory(bytes: usize, device: &DeviceInfo) -> Result<()> {
    if bytes as u64 > device.memory_bytes {
        return Err(Error::Invalid(format!(
            "the buffers need {} of memory, and the {} has {}",
            HumanBytes(bytes as u64),
            device.name,
            HumanBytes(device.memory_bytes)
        )));
    }
    Ok(())
}

pub fn block(block: [u32; 3]) -> Result<()> {
    let threads = volume(block);
    if threads > MAX_BLOCK_THREADS.into() {
        return Err(Error::Invalid(format!(
            "a block of {} has {threads} threads, and the limit is {MAX_BLOCK_THREADS}",
            shape_text(&block)
        )));
    }
    sides("block", "threads", block, MAX_BLOCK)
}

pub fn grid(grid: [u32; 3]) -> Result<()> {
    sides("grid", "blocks", grid, MAX_GRID)
}

pub fn volume(sides: [u32; 3]) -> u128 {
    sides.into_iter().map(u128::from).product()
}

fn sides(what: &str, units: &str, sides: [u32; 3], limits: [u32; 3]) -> Result<()> {
    for ((side, limit), axis) in sides.into_iter().zip(limits).zip(['x', 'y', 'z']) {
        if !(1..=limit).contains(&side) {
            return Err(Error::Invalid(format!(
                "a {what} cannot have {side} {units} in {axis}: the limit is from 1 to {limit}"
            )));
        }
    }
    Ok(())
}

/// What the kernel itself declares about its launches.
fn shape_for_entry(launch: &Launch, entry: &Entry, device: &DeviceInfo) -> Result<()> {
    let refuse = |cause: String| Err(Error::Invalid(format!("`{}` {cause}", entry.name)));
    let threads = volume(launch.block);
    if let Some(most) = entry.max_threads.filter(|&most| threads > most.into()) {
        return refuse(format!("has a limit of {most} threads a block, and got {threads}"));
    }
    if let Some(required) = entry.required_block.filter(|&required| required != launch.block) {
        return refuse(format!("requires blocks of {}", shape_text(&required)));
    }
    let divides =
        |cluster: &[u32; 3]| (0..3).all(|axis| launch.grid[axis].is_multiple_of(cluster[axis]));
    if let Some(cluster) = entry.cluster.filter(|cluster| !divides(cluster)) {
        return refuse(format!("requires a grid of whole clusters of {}", shape_text(&cluster)));
    }
    let arrays = entry.shared.iter().map(|array| array.bytes);
    let shared = arrays.fold(launch.dynamic_shared_bytes as usize, usize::saturating_add);
    if shared > device.max_shared_bytes as usize {
        let limit = device.max_shared_bytes;
        return refuse(format!(
            "asks for {shared} bytes of shared memory, and the limit is {limit}"
        ));
    }
    Ok(())
}

fn arguments(args: &[Arg], entry: &Entry) -> Result<()> {
    let signature = || {
        let types: Vec<_> = entry.parameters.iter().map(parameter_type).collect();
        format!("`{}`({}) at PTX line {}", entry.name, types.join(", "), entry.lines.start())
    };
    if args.len() != entry.parameters.len() {
        return Err(Error::Invalid(format!(
            "{} takes {} arguments and got {}; a Rust slice is two, a pointer and a length",
            signature(),
            entry.parameters.len(),
            args.len()
        )));
    }
    for (number, (arg, parameter)) in (1..).zip(args.iter().zip(&entry.parameters)) {
        let (given, bytes) = match arg {
            Arg::U32(_) => ("u32", 4),
            Arg::I32(_) => ("i32", 4),
            Arg::U64(_) => ("u64", 8),
            Arg::I64(_) => ("i64", 8),
            Arg::F32(_) => ("f32", 4),
            Arg::F64(_) => ("f64", 8),
            Arg::Pointer { .. } => ("a pointer", 8),
            Arg::TensorMap(_) => ("a tensor map", 128),
        };
        let untyped = matches!(parameter.ty, Type::B8 | Type::B16 | Type::B32 | Type::B64);
        let same_kind = parameter.ty.is_float() == matches!(arg, Arg::F32(_) | Arg::F64(_));
        if parameter.bytes != bytes || !(untyped || same_kind) {
            return Err(Error::Invalid(format!(
                "argument {number} of {} should be {}, and is {given}",
                signature(),
                parameter_type(parameter)
            )));
        }
    }
    Ok(())
}

/// As the PTX has it: `u64`, or `b8[16]` for a struct.
pub fn parameter_type(parameter: &Parameter) -> String {
    let name = format!("{:?}", parameter.ty).to_lowercase();
    match parameter.bytes / parameter.ty.bytes().max(1) {
        1 => name,
        count => format!("{name}[{count}]"),
    }
}
