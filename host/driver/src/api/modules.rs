//! Modules, libraries and linking, and what nvcc's code registers before `main`.

use super::Table;
use crate::images::link;
use crate::state::Process;
use crate::state::modules::Code;
use crate::status::{Result, Status, require};
use crate::work::loading::{self, image_at, image_in_file};

pub const FUNCTIONS: Table = &[
    ("cuModuleLoad", |p, [out, path, ..]| {
        image_in_file(p, path).and_then(|image| load(p, out, &image, [0; 3]))
    }),
    ("cuModuleLoadData cuModuleLoadFatBinary", |p, [out, image, ..]| {
        image_at(p, image).and_then(|image| load(p, out, &image, [0; 3]))
    }),
    ("cuModuleLoadDataEx", |p, [out, image, count, keys, values, ..]| {
        image_at(p, image).and_then(|image| load(p, out, &image, [count, keys, values]))
    }),
    ("cuLibraryLoadData cudaLibraryLoadData", |p, [out, image, keys, values, count, ..]| {
        image_at(p, image).and_then(|image| load(p, out, &image, [count, keys, values]))
    }),
    ("cuLibraryLoadFromFile cudaLibraryLoadFromFile", |p, [out, path, keys, values, count, ..]| {
        image_in_file(p, path).and_then(|image| load(p, out, &image, [count, keys, values]))
    }),
    ("cuModuleUnload cuLibraryUnload cudaLibraryUnload", |p, [module, ..]| {
        loading::unload(p, module)
    }),
    (
        "cuModuleGetFunction cuLibraryGetKernel cudaLibraryGetKernel",
        |p, [out, module, name, ..]| {
            let name = p.program.text(name)?;
            loading::function(p, module, name).and_then(|function| p.program.put(out, function))
        },
    ),
    ("cuLibraryGetModule", |p, [out, library, ..]| {
        loading::module(p, library).and_then(|_| p.program.put(out, library))
    }),
    ("cuModuleGetFunctionCount cuLibraryGetKernelCount", |p, [out, module, ..]| {
        loading::module(p, module)
            .and_then(|module| p.program.put_int(out, module.entries.len() as u32))
    }),
    ("cuModuleEnumerateFunctions cuLibraryEnumerateKernels", |p, [out, room, module, ..]| {
        let mut handles = Vec::new();
        for entry in loading::module(p, module)?.entries.iter().take(room as u32 as usize) {
            handles.extend(loading::function(p, module, entry.name.clone())?.to_le_bytes());
        }
        p.program.write(out, &handles)
    }),
    (
        "cuModuleGetGlobal cuLibraryGetGlobal cudaLibraryGetGlobal",
        |p, [address, bytes, module, name, ..]| {
            let name = p.program.text(name)?;
            let (start, size) = loading::variable(p, module, &name)?;
            p.program.offer(address, &start.to_le_bytes())?;
            p.program.offer(bytes, &size.to_le_bytes())
        },
    ),
    ("cudaGetSymbolAddress", |p, [out, namesake, ..]| {
        symbol(p, namesake).and_then(|(start, _)| p.program.put(out, start))
    }),
    ("cudaGetSymbolSize", |p, [out, namesake, ..]| {
        symbol(p, namesake).and_then(|(_, bytes)| p.program.put(out, bytes))
    }),
    ("cuLinkCreate", |p, [count, keys, values, out, ..]| {
        p.context()?;
        open_logs(p, [count, keys, values])?;
        let link = p.new_handle();
        p.modules.links.insert(link, Vec::new());
        p.program.put(out, link)
    }),
    ("cuLinkAddData", |p, [link, kind, data, bytes, ..]| {
        require(bytes <= loading::MAX_IMAGE_BYTES as u64)?;
        p.program.read(data, bytes as usize).and_then(|image| add_to_link(p, link, kind, &image))
    }),
    ("cuLinkAddFile", |p, [link, kind, path, ..]| {
        image_in_file(p, path).and_then(|image| add_to_link(p, link, kind, &image))
    }),
    // The "cubin" is PTX still, which is just as good to load.
    ("cuLinkComplete", |p, [link, image, bytes, ..]| {
        let text = link::join(p.modules.links.get(&link).ok_or(Status::INVALID_HANDLE)?);
        let address = p.program.keep(&text)?;
        p.program.offer(image, &address.to_le_bytes())?;
        p.program.offer(bytes, &(text.len() + 1).to_le_bytes())
    }),
    ("cuLinkDestroy", |p, [link, ..]| {
        p.modules.links.remove(&link).map(drop).ok_or(Status::INVALID_HANDLE)
    }),
];

pub const REGISTRATION: Table = &[
    ("__cudaRegisterFatBinary", |p, [image, ..]| {
        p.call.value = Some(loading::add(p, Code::Unread(image), None));
        Ok(())
    }),
    ("__cudaRegisterFunction", |p, [module, stub, _, name, ..]| {
        p.program.text(name).map(|name| loading::add_function(p, module, name, stub))
    }),
    ("__cudaRegisterVar", |p, [module, namesake, _, name, ..]| {
        p.program.text(name).map(|name| _ = p.modules.symbols.insert(namesake, (module, name)))
    }),
    ("__cudaRegisterManagedVar", |p, [module, pointer, _, name, ..]| {
        let name = p.program.text(name)?;
        loading::manage(p, module, &name).and_then(|address| p.program.put(pointer, address))
    }),
    // It returns whether it could.
    ("__cudaInitModule", |p, _| {
        p.call.value = Some(1);
        Ok(())
    }),
    ("__cudaRegisterFatBinaryEnd", |_, _| Ok(())),
    // A stub's address is its kernel's handle.
    ("__cudaGetKernel cudaGetKernel cudaGetFuncBySymbol", |p, [out, stub, ..]| {
        p.program.put(out, stub)
    }),
];

/// The address and the size of the variable that a namesake in the program stands for.
pub fn symbol(p: &mut Process, namesake: u64) -> Result<(u64, u64)> {
    let managed =
        p.allocations.holding(namesake).filter(|it| it.context.is_none() && it.kind.is_mapped());
    if let Some(variable) = managed {
        return Ok((variable.start, variable.bytes));
    }
    let Some((module, name)) = p.modules.symbols.get(&namesake).cloned() else {
        let cure =
            "pass the __device__ or __constant__ variable itself, and not its address or its name";
        let mistake = p.reporter.mistake(
            warplab_sim::FaultKind::InvalidCall,
            "is given no device variable",
            "",
            cure,
        );
        return Err(p.reporter.refuse(mistake, Status::INVALID_SYMBOL));
    };
    loading::variable(p, module, &name)
}

fn load(p: &mut Process, out: u64, image: &[u8], options: [u64; 3]) -> Result {
    let is_library = p.reporter.site.function.contains("Library");
    let context = if is_library { None } else { Some(p.context()?) };
    let log = open_logs(p, options)?;
    let module = loading::parse(p, image, log, true)?;
    let handle = loading::add(p, Code::Read(module), context);
    p.program.put(out, handle)
}

/// Empties the logs among a compiler's options, and returns the address and size of that for errors.
fn open_logs(p: &mut Process, [count, keys, values]: [u64; 3]) -> Result<Option<(u64, u32)>> {
    const INFO_LOG: u32 = 3;
    const ERROR_LOG: u32 = 5;
    let mut options = std::collections::HashMap::new();
    for index in 0..u64::from(count as u32) {
        let [value] = p.program.words(values.wrapping_add(8 * index))?;
        options.insert(p.program.int(keys.wrapping_add(4 * index))?, value);
    }
    // Each log's size is the option after it.
    let [info, errors] = [INFO_LOG, ERROR_LOG]
        .map(|log| Some((*options.get(&log)?, *options.get(&(log + 1))? as u32)));
    [info, errors]
        .into_iter()
        .flatten()
        .for_each(|(address, room)| _ = p.program.put_text(address, room, ""));
    Ok(errors)
}

fn add_to_link(p: &mut Process, link: u64, kind: u64, image: &[u8]) -> Result {
    const FATBIN: u32 = 2;
    if kind as u32 > FATBIN {
        return Err(p.reporter.unsupported(
            "the program links an object, a library or NVVM, and only PTX can be simulated",
        ));
    }
    let text = loading::parse(p, image, None, false)?.text.clone();
    p.modules.links.get_mut(&link).ok_or(Status::INVALID_HANDLE)?.push(text);
    Ok(())
}
