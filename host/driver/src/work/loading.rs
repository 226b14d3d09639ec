//! Loads modules, and finds their kernels and variables.

use std::collections::HashMap;
use std::sync::Arc;

use warplab_ptx::syntax::Space;
use warplab_ptx::{Entry, Module, Symbol, launch, names, ptxas};
use warplab_sim::{Error, FaultKind, h100};

use super::{memory, order};
use crate::images;
use crate::state::allocations::Kind;
use crate::state::modules::{Code, Function, Loaded};
use crate::state::{Handle, Process};
use crate::status::{Result, Status, require};

pub const MAX_IMAGE_BYTES: usize = 1 << 30;

const NO_PTX: &str = "a module has machine code and no PTX, which is what the simulator runs. \
    With nvcc, use -arch=sm_90, or add -gencode arch=compute_90,code=compute_90; with -rdc, add -lineinfo. \
    With NVRTC, ask for PTX or pass -lineinfo. With Numba, use lineinfo=True. \
    With Triton, unset TRITON_DISABLE_LINE_INFO";

/// The bytes of PTX, a cubin or a fatbin in the program's memory.
pub fn image_at(p: &mut Process, address: u64) -> Result<Vec<u8>> {
    let address = match p.program.read(address, 4)? == images::WRAPPER {
        true => p.program.words::<2>(address)?[1],
        false => address,
    };
    match images::size(|length| p.program.read(address, length))? {
        Some(size) if size > MAX_IMAGE_BYTES => Err(Status::INVALID_IMAGE),
        Some(size) => p.program.read(address, size),
        None => p.program.text(address).map(String::into_bytes),
    }
}

/// The same from a file, whose path is relative to the program's own folder.
pub fn image_in_file(p: &mut Process, path: u64) -> Result<Vec<u8>> {
    let folder = p.folder();
    let path = folder.join(p.program.text(path)?);
    p.reporter.detail = format!(": {}", path.strip_prefix(&folder).unwrap_or(&path).display());
    let is_plausible =
        path.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_IMAGE_BYTES as u64);
    is_plausible.then(|| std::fs::read(path).ok()).flatten().ok_or(Status::FILE_NOT_FOUND)
}

pub fn ptx_of(p: &mut Process, image: &[u8]) -> Result<String> {
    let Some(text) = images::ptx(image) else {
        p.reporter.unsupported(NO_PTX);
        return Err(Status::NO_BINARY_FOR_GPU);
    };
    // The kernel's files are then named as the host's are.
    let here = std::env::current_dir().unwrap_or_default();
    Ok(text.replace(&format!("\"{}/", here.display()), "\""))
}

/// `log` is where the program wants to be told what is wrong, and how much room there is. A
/// module is whole unless it is still to be linked.
pub fn parse(
    p: &mut Process,
    image: &[u8],
    log: Option<(u64, u32)>,
    is_whole: bool,
) -> Result<Arc<Module>> {
    let text = ptx_of(p, image)?;
    let status =
        if text.contains(".version") { Status::INVALID_PTX } else { Status::INVALID_IMAGE };
    let whole = "check that it is the whole of a PTX file, and ends with a NUL";
    let (cause, cure, status) = match Module::parse(text) {
        Ok(module) => match refusal(&module, is_whole).filter(|_| !images::has_machine_code(image))
        {
            Some(refusal) => refusal,
            None => return Ok(with_registers(module, image)),
        },
        Err(cause) => (cause.0, whole, status),
    };
    if let Some((address, room)) = log {
        let _ = p.program.put_text(address, room, &cause);
    }
    let why = format!(": {cause}");
    let mistake = p.reporter.mistake(FaultKind::InvalidCall, "cannot load its module", &why, cure);
    p.reporter.warn(mistake);
    Err(status)
}

/// An H100 would run the image's own machine code, so that has the last word on registers.
fn with_registers(module: Arc<Module>, image: &[u8]) -> Arc<Module> {
    for (entry, count) in images::registers(image).unwrap_or_default() {
        ptxas::note_registers(&module, entry, count);
    }
    module
}

/// Why an H100's driver would not compile it, with the cure and the error.
fn refusal(module: &Arc<Module>, is_whole: bool) -> Option<(String, &'static str, Status)> {
    /// That of CUDA 13.5, since a user's driver would be as new as their toolkit.
    const NEWEST_PTX: u32 = 95;
    let Module { version, target, sm, .. } = &**module;
    if *version > NEWEST_PTX && ptxas::accepts(module) != Some(true) {
        let cause = format!(
            "its PTX has version {}.{}, and this driver reads up to 9.5",
            version / 10,
            version % 10
        );
        Some((cause, "build it with an older toolkit", Status::UNSUPPORTED_PTX_VERSION))
    } else if *sm > h100::SM {
        let cause = format!("its PTX is for {target}, and the GPU is an H100");
        Some((cause, "build it for sm_90 or older", Status::INVALID_PTX))
    } else {
        is_whole.then_some(())?;
        let is_invalid = |entry| match warplab_sim::inspect(module, entry) {
            Err(Error::Invalid(cause)) => Some(cause),
            _ => None,
        };
        let cause = launch::check_module(module).err().map(|cause| cause.0);
        let cause = cause.or_else(|| module.entries.iter().find_map(is_invalid))?;
        // The assembler has the last word, if it is there to ask.
        (ptxas::accepts(module) != Some(true)).then_some(())?;
        Some((
            cause,
            "correct the PTX; `ptxas -arch=sm_90` says what a driver would",
            Status::INVALID_PTX,
        ))
    }
}

pub fn add(p: &mut Process, code: Code, context: Option<Handle>) -> Handle {
    let handle = p.new_handle();
    p.modules.loaded.insert(
        handle,
        Loaded { context, code, functions: HashMap::new(), variables: vec![], managed: vec![] },
    );
    handle
}

pub fn module(p: &mut Process, handle: Handle) -> Result<Arc<Module>> {
    let address = match &p.modules.loaded.get(&handle).ok_or(Status::INVALID_HANDLE)?.code {
        Code::Read(module) => return Ok(module.clone()),
        Code::Unread(address) => *address,
    };
    let image = image_at(p, address)?;
    // nvcc wrote this, so it is sound.
    let module =
        Module::parse(ptx_of(p, &image)?).map_err(|cause| p.reporter.unsupported(cause.0))?;
    let module = with_registers(module, &image);
    p.modules.loaded.entry(handle).and_modify(|loaded| loaded.code = Code::Read(module.clone()));
    Ok(module)
}

pub fn unload(p: &mut Process, handle: Handle) -> Result {
    reset(p, handle)?;
    let functions =
        p.modules.loaded.remove(&handle).into_iter().flat_map(|it| it.functions.into_values());
    functions.for_each(|function| _ = p.modules.functions.remove(&function));
    Ok(())
}

/// Gives a module's variables their first values again, at new addresses.
pub fn reset(p: &mut Process, handle: Handle) -> Result {
    let loaded = p.modules.loaded.get_mut(&handle).ok_or(Status::INVALID_HANDLE)?;
    if let Code::Read(module) = &loaded.code {
        p.simulator.unload(module);
    }
    let managed = loaded.managed.clone();
    std::mem::take(&mut loaded.variables).into_iter().for_each(|start| memory::release(p, start));
    managed.iter().try_for_each(|(name, start)| mirror(p, handle, name, *start))
}

pub fn add_function(p: &mut Process, module: Handle, name: String, handle: Handle) {
    p.modules.loaded.entry(module).and_modify(|it| _ = it.functions.insert(name.clone(), handle));
    p.modules.functions.insert(
        handle,
        Function { module, name, attributes: HashMap::new(), habits: None, registers: None },
    );
}

pub fn function(p: &mut Process, module: Handle, name: String) -> Result<Handle> {
    if let Err(cause) = self::module(p, module)?.entry(&name) {
        p.reporter.detail = format!(": {cause}");
        return Err(Status::NOT_FOUND);
    }
    if let Some(&known) = p.modules.loaded[&module].functions.get(&name) {
        return Ok(known);
    }
    let handle = p.new_handle();
    add_function(p, module, name, handle);
    Ok(handle)
}

pub fn kernel(p: &mut Process, function: Handle) -> Result<(Arc<Module>, Entry)> {
    let Some(Function { module, name, .. }) = p.modules.functions.get(&function) else {
        return Err(order::dead_handle(p, "kernel"));
    };
    let (module, name) = (*module, name.clone());
    let module = self::module(p, module)?;
    let entry = module.entry(&name).map_err(|_| Status::INVALID_FUNCTION)?.clone();
    Ok((module, entry))
}

/// The address and the size of a constant or global variable.
pub fn variable(p: &mut Process, handle: Handle, name: &str) -> Result<(u64, u64)> {
    let module = module(p, handle)?;
    let Some(&Symbol::Variable(index)) = module.symbols.get(name) else {
        return Err(Status::NOT_FOUND);
    };
    let (bytes, space) = (module.variables[index].bytes, module.variables[index].space);
    require(space != Space::Shared)?;
    let start = p
        .simulator
        .variable(&module, index)
        .map_err(|cause| p.reporter.unsupported(cause.to_string()))?;
    if !p.modules.loaded[&handle].variables.contains(&start) {
        let allocation =
            memory::describe(p, start, bytes, Kind::Variable, names::source_name(name));
        p.allocations.all.insert(start, allocation);
        p.modules.loaded.entry(handle).and_modify(|loaded| loaded.variables.push(start));
    }
    Ok((start, bytes))
}

/// Gives a `__managed__` variable a place on the host too, and returns its address there.
pub fn manage(p: &mut Process, module: Handle, name: &str) -> Result<u64> {
    let (_, bytes) = variable(p, module, name)?;
    let start = memory::map(p, bytes)?;
    let allocation = memory::describe(p, start, bytes, Kind::Managed, names::source_name(name));
    p.allocations.all.insert(start, allocation);
    p.modules.loaded.entry(module).and_modify(|loaded| loaded.managed.push((name.into(), start)));
    mirror(p, module, name, start).map(|()| start)
}

fn mirror(p: &mut Process, module: Handle, name: &str, on_host: u64) -> Result {
    let (mirror, bytes) = variable(p, module, name)?;
    p.simulator.alias(mirror, on_host);
    p.simulator.mirror(mirror, p.program.source(on_host));
    p.allocations.mirrors.insert(on_host, mirror);
    p.program.write(on_host, p.simulator.read(mirror, bytes as usize).map_err(|_| Status::UNKNOWN)?)
}
