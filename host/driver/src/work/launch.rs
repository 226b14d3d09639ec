//! Launches a kernel: its configuration, its arguments, and the host memory that it can reach.

use warplab_ptx::launch::{Configuration, volume};
use warplab_ptx::{Entry, ValidLaunch, names};
use warplab_sim::{Action, FaultKind, Footprint, h100};

use super::order::{self, Use};
use super::{counted, loading, memory, verdicts};
use crate::report::Launched;
use crate::state::allocations::Kind;
use crate::state::contexts::{HEAP_LIMIT, STACK_LIMIT};
use crate::state::{Handle, Process};
use crate::status::{Result, Status};

/// What a block may have, unless its function's attribute has been raised.
pub const DEFAULT_SHARED_BYTES: u32 = 48 << 10;
pub const MAX_DYNAMIC_SHARED_ATTRIBUTE: u32 = 8;

pub struct Launch {
    pub function: Handle,
    pub configuration: Configuration,
    pub is_cooperative: bool,
    pub stream: u64,
    /// The address of a pointer to each argument.
    pub pointers: u64,
    /// Or that of a list, which leads to all of them packed together.
    pub extra: u64,
}

/// `add` for `_Z3addPfi`.
pub fn name_of(entry: &Entry) -> String {
    let path = names::source_path(&entry.name);
    let name = path.split(['(', '<', '[']).next().unwrap_or_default();
    name.rsplit([' ', ':']).find(|name| !name.is_empty()).unwrap_or(&path).to_owned()
}

pub fn max_dynamic_shared(p: &Process, function: Handle, entry: &Entry) -> u32 {
    let set = p.modules.functions[&function].attributes.get(&MAX_DYNAMIC_SHARED_ATTRIBUTE);
    set.copied().unwrap_or(DEFAULT_SHARED_BYTES.saturating_sub(entry.static_shared_bytes as u32))
}

/// Where each parameter lies when they are packed, and where the last one ends.
pub fn layout(entry: &Entry) -> (Vec<usize>, usize) {
    let mut end = 0_usize;
    let offsets = entry.parameters.iter().map(|parameter| {
        end = end.next_multiple_of(parameter.align) + parameter.bytes;
        end - parameter.bytes
    });
    (offsets.collect(), end)
}

pub fn launch(p: &mut Process, launch: &Launch) -> Result {
    let stream = order::stream(p, launch.stream)?;
    let (module, entry) = loading::kernel(p, launch.function)?;
    let (name, Configuration { grid, block, dynamic_shared_bytes, .. }) =
        (name_of(&entry), launch.configuration);
    let refuse = |p: &mut Process, cause: String, cure| {
        let cause = cause.replace(&entry.name, &name);
        let mistake = p.reporter.mistake(
            FaultKind::InvalidCall,
            &format!("cannot start `{name}`"),
            &format!(": {cause}"),
            cure,
        );
        p.reporter.refuse(mistake, Status::INVALID_VALUE)
    };
    let mut valid =
        ValidLaunch::new(&module, &entry.name, launch.configuration, h100::MAX_SHARED_BYTES)
            .map_err(|cause| {
                refuse(
                    p,
                    cause.0,
                    "correct the grid or the block, and check what each launch returns",
                )
            })?;
    valid.is_cooperative = launch.is_cooperative;
    let shared = (entry.static_shared_bytes + u64::from(dynamic_shared_bytes)) as usize;
    let room = h100::resident_blocks(volume(block).div_ceil(32) as usize, shared);
    if launch.is_cooperative && volume(grid) > room as u128 {
        let cause = format!(
            "all blocks of a cooperative launch must run at once, and the GPU holds {room}"
        );
        refuse(p, cause, "size the grid by the occupancy of each SM, times their number");
        return Err(Status::COOPERATIVE_LAUNCH_TOO_LARGE);
    }
    let allowed = max_dynamic_shared(p, launch.function, &entry);
    if dynamic_shared_bytes > allowed {
        let cause = format!(
            "it asks for {dynamic_shared_bytes} bytes of dynamic shared memory, and may have {allowed}"
        );
        return Err(refuse(
            p,
            cause,
            "raise the kernel's attribute MaxDynamicSharedMemorySize first",
        ));
    }
    let Some(mut arguments) = arguments(p, launch, &entry, &name)? else { return Ok(()) };
    let context = p.streams.live[&stream].context;
    if p.contexts.get(context)?.failure.is_some() {
        return Ok(());
    }

    let limits = p.contexts.get(context)?;
    valid.stack_bytes = limits.limit(STACK_LIMIT).unwrap_or(valid.stack_bytes);
    valid.heap_bytes = limits.limit(HEAP_LIMIT).unwrap_or(valid.heap_bytes);
    arguments.iter_mut().for_each(|argument| reach_host_memory(p, argument));
    for (start, mirror) in p.allocations.mirrors.clone() {
        let bytes = p.program.read(start, p.allocations.all[&start].bytes as usize)?;
        p.simulator.write(mirror, &bytes).map_err(|_| Status::UNKNOWN)?;
    }
    p.reporter.log().launched(&name, grid, block);
    let outcome = p.simulator.launch(&valid, &arguments);
    let footprints = p.simulator.take_footprints();
    let findings = outcome.as_ref().map_or(&[][..], |findings| &findings.faults);
    let kernel = verdicts::Kernel { name: &name, module: &module, arguments: &arguments };
    let (positions, failure) = verdicts::judge(p, &kernel, findings);
    if let Some(launches) = &mut p.launches {
        launches.push(Launched {
            kernel: name.clone(),
            module: module.clone(),
            grid,
            findings: positions,
        });
    }
    let findings = outcome.map_err(|cause| {
        p.reporter.unsupported(format!("`{name}` cannot be simulated: {cause}"))
    })?;
    findings.latent.into_iter().for_each(|latent| verdicts::defer(p, &kernel, latent));
    findings
        .warnings
        .into_iter()
        .for_each(|warning| _ = verdicts::add(p, &kernel, warning, vec![], true));
    p.contexts.get(context)?.failure = failure;
    if !findings.printed.is_empty() {
        p.printed.get_or_insert((String::new(), p.reporter.site.clone())).0 += &findings.printed;
    }
    account_for(p, stream, &name, footprints)
}

/// None if they are wrong in a way that CUDA lets pass. The kernel would only run on rubbish.
fn arguments(
    p: &mut Process,
    launch: &Launch,
    entry: &Entry,
    name: &str,
) -> Result<Option<Vec<Vec<u8>>>> {
    let (wanted, (offsets, size)) = (entry.parameters.len(), layout(entry));
    let mistake = |p: &Process, given: String, takes: String| {
        let types: Vec<_> =
            entry.parameters.iter().map(|parameter| parameter.type_name()).collect();
        let why = format!(", but it takes {takes}: ({})", types.join(", "));
        let cure = "pass the kernel's parameters in its order and of its sizes; a Rust slice is a pointer and a length";
        p.reporter.mistake(
            FaultKind::WrongArguments,
            &format!("gives `{name}` {given}"),
            &why,
            cure,
        )
    };
    if launch.pointers == 0 && launch.extra != 0 {
        let (address, given) = packed(p, launch.extra)?;
        if given != size as u64 {
            let mistake =
                mistake(p, format!("{} of arguments", counted(given, "byte")), size.to_string());
            let status = p.reporter.refuse(mistake, Status::LAUNCH_OUT_OF_RESOURCES);
            return if given > size as u64 { Err(status) } else { Ok(None) };
        }
        let all = p.program.read(address, size)?;
        return Ok(Some(
            offsets
                .iter()
                .zip(&entry.parameters)
                .map(|(&at, it)| all[at..][..it.bytes].to_vec())
                .collect(),
        ));
    }
    let written = p.reporter.site.frames.first().and_then(|frame| p.source.launch_arguments(frame));
    if let Some(given) = written.filter(|&given| given != wanted) {
        let mistake = mistake(p, counted(given, "argument"), wanted.to_string());
        return Err(p.reporter.refuse(mistake, Status::INVALID_VALUE));
    }
    let mut arguments = Vec::new();
    for (index, parameter) in entry.parameters.iter().enumerate() {
        let pointer = p.program.words(launch.pointers.wrapping_add(8 * index as u64));
        let Ok(bytes) = pointer.and_then(|[pointer]| p.program.read(pointer, parameter.bytes))
        else {
            let mistake =
                mistake(p, format!("no pointer to argument {}", index + 1), wanted.to_string());
            return Err(p.reporter.refuse(mistake, Status::INVALID_VALUE));
        };
        arguments.push(bytes);
    }
    Ok(Some(arguments))
}

/// The address and the size that a launch's `extra` gives.
fn packed(p: &mut Process, extra: u64) -> Result<(u64, u64)> {
    let (mut address, mut size) = (0, 0);
    for item in (extra..u64::MAX - 8).step_by(16) {
        match p.program.words(item)? {
            [0] => break,
            [1] => [address] = p.program.words(item + 8)?,
            [2] => [size] = p.program.words(item + 8).and_then(|[at]| p.program.words(at))?,
            _ => return Err(Status::INVALID_VALUE),
        }
    }
    Ok((address, size))
}

/// Registered memory lies where the simulator has no addresses, so pointers to it are exchanged
/// for pointers to its copy.
fn reach_host_memory(p: &mut Process, argument: &mut [u8]) {
    for word in argument.as_chunks_mut().0 {
        let address = u64::from_le_bytes(*word);
        memory::expose(p, address);
        if let Some(it) = p.allocations.holding(address).filter(|it| it.kind == Kind::Registered) {
            *word = (p.allocations.mirrors[&it.start] + (address - it.start)).to_le_bytes();
        }
    }
}

/// Gives the host what the kernel wrote to its memory, and holds the launch against other work.
fn account_for(p: &mut Process, stream: Handle, name: &str, footprints: Vec<Footprint>) -> Result {
    /// Past this many pieces, one write of all that lies between them is quicker.
    const MOST_WRITES: usize = 256;
    let work = order::enqueue(p, stream, &format!("`{name}`"));
    let hosts: std::collections::HashMap<u64, u64> =
        p.allocations.mirrors.iter().map(|(&host, &mirror)| (mirror, host)).collect();
    for Footprint { address, name, action, ranges } in footprints {
        let host = hosts.get(&address).copied();
        if let Some(host) = host.filter(|_| action != Action::Read) {
            let all = ranges[0].start..ranges[ranges.len() - 1].end;
            for range in
                if ranges.len() > MOST_WRITES { std::slice::from_ref(&all) } else { &ranges }
            {
                let bytes = p.simulator.read(address + range.start as u64, range.len());
                p.program.write(host + range.start as u64, bytes.map_err(|_| Status::UNKNOWN)?)?;
            }
        }
        let used = Use { start: host.unwrap_or(address), name: &name, action, ranges };
        order::check(p, &work, &used, false);
        order::remember(p, &work, used);
    }
    Ok(())
}
