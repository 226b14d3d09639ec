//! Filling a module's constant and global variables.

use std::ffi::CString;

use cust::module::Module;
use cust::stream::Stream;
use cust::sys::CUmodule;

use super::driver::{self, Checked, Status};
use crate::error::{Error, Result};
use crate::plan::Launch;
use crate::variables::{self, Preset};

pub fn fill(module: &Module, launch: &Launch, preset: &Preset, stream: &Stream) -> Result<()> {
    let Preset { variable, ref bytes, .. } = *preset;
    // The driver may have dropped a variable that the kernel does not use.
    if bytes.is_empty() || !variables::is_used(&launch.module, &launch.entry, variable) {
        return Ok(());
    }
    let name = &launch.module.variables[variable].name;
    let lost = || Error::Unsupported(format!("the driver has compiled the variable `{name}` away"));
    let symbol = CString::new(name.as_str()).map_err(|_| lost())?;
    let (mut address, mut room) = (0, 0);
    // SAFETY: the module is alive, the name ends in a zero, and the driver writes two numbers.
    unsafe {
        driver::cuModuleGetGlobal_v2(&mut address, &mut room, handle(module), symbol.as_ptr())
    }
    .or_report("find a variable")
    .map_err(|error| if driver::last_failure() == Status::NOT_FOUND { lost() } else { error })?;
    let (from, length) = (bytes.as_ptr().cast(), bytes.len().min(room));
    // SAFETY: both ranges have that length, and the wait below keeps the bytes alive for the copy.
    unsafe { driver::cuMemcpyHtoDAsync_v2(address, from, length, stream.as_inner()) }
        .or_report("fill a variable")?;
    stream.synchronize().or_report("fill a variable")
}

/// `cust` keeps this to itself, and finds only variables whose size is known when compiling.
fn handle(module: &Module) -> CUmodule {
    const { assert!(size_of::<Module>() == size_of::<CUmodule>()) };
    // SAFETY: in the one version of `cust` that we allow, the handle is the struct's only field.
    unsafe { std::mem::transmute_copy(module) }
}
