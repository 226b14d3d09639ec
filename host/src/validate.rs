//! Holds a plan against its PTX and the device's limits, before either backend sees it.

use warplab_ptx::launch::Configuration;
use warplab_ptx::{Entry, Parameter, Type, ValidLaunch};

use crate::error::{Error, Result};
use crate::limits;
use crate::plan::{Arg, DeviceInfo, Launch, Plan, Role};
use crate::units::Size;

/// A plan whose launches suit the device, and whose arguments match their kernels' parameters.
pub struct ValidPlan<'a> {
    plan: &'a Plan<'a>,
    launches: Vec<ValidLaunch>,
}

impl<'a> ValidPlan<'a> {
    pub fn new(plan: &'a Plan<'a>, device: &DeviceInfo) -> Result<Self> {
        let mut launches = Vec::new();
        for &Launch { ref module, ref entry, grid, block, dynamic_shared_bytes, ref args } in
            &plan.launches
        {
            let configuration = Configuration { grid, block, dynamic_shared_bytes };
            let launch = ValidLaunch::new(module, entry, configuration, device.max_shared_bytes)?;
            arguments(args, launch.entry())?;
            launches.push(launch);
        }
        let mut read_back = 0;
        for buffer in &plan.buffers {
            let bytes = limits::array_bytes(buffer.element, &buffer.shape)?;
            read_back += if matches!(buffer.role, Role::Output | Role::Zeroed) { bytes } else { 0 };
        }
        limits::check_memory(read_back)?;
        Ok(Self { plan, launches })
    }

    pub fn plan(&self) -> &'a Plan<'a> {
        self.plan
    }

    /// Each with its arguments.
    pub fn launches(&self) -> impl Iterator<Item = (&ValidLaunch, &'a [Arg])> {
        self.launches.iter().zip(self.plan.launches.iter().map(|launch| &launch.args[..]))
    }
}

pub fn device_memory(bytes: usize, device: &DeviceInfo) -> Result<()> {
    if bytes as u64 > device.memory_bytes {
        return Err(Error::Invalid(format!(
            "the buffers need {} of memory, and the {} has {}",
            Size(bytes as u64),
            device.name,
            Size(device.memory_bytes)
        )));
    }
    Ok(())
}

fn arguments(args: &[Arg], entry: &Entry) -> Result<()> {
    let signature = || {
        let types: Vec<_> = entry.parameters.iter().map(Parameter::type_name).collect();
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
                parameter.type_name()
            )));
        }
    }
    Ok(())
}
