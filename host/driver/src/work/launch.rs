//! Launches a kernel: its configuration, and the host memory that it can reach.

use std::collections::HashMap;
use std::sync::Arc;

use warplab_ptx::launch::{Configuration, MAX_CLUSTER_BLOCKS, MAX_LARGE_CLUSTER_BLOCKS, volume};
use warplab_ptx::{Entry, Module, ValidLaunch};
use warplab_sim::{Action, FaultKind, Footprint, h100};

use super::arguments::{self, Given};
use super::order::{self, Job, Use};
use super::{loading, memory, rehearsals, repeats, verdicts};
use crate::names;
use crate::profile::Profile;
use crate::report::Launched;
use crate::state::allocations::Kind;
use crate::state::contexts::{HEAP_LIMIT, STACK_LIMIT};
use crate::state::modules::Habits;
use crate::state::operations::Launch;
use crate::state::pending::Nature;
use crate::state::{Handle, Process};
use crate::status::{Result, Status};

/// What a block may have, unless its function's attribute has been raised.
const DEFAULT_SHARED_BYTES: u32 = 48 << 10;
pub const MAX_DYNAMIC_SHARED_ATTRIBUTE: u32 = 8;
pub const LARGE_CLUSTERS_ATTRIBUTE: u32 = 14;

/// A launch as the program states it.
pub struct Request {
    pub function: Handle,
    pub configuration: Configuration,
    pub is_cooperative: bool,
    pub starts_early: bool,
    pub arguments: Given,
}

impl Request {
    pub fn new(
        function: Handle,
        [grid, block]: [[u32; 3]; 2],
        shared: u32,
        arguments: Given,
    ) -> Self {
        let configuration =
            Configuration { grid, cluster: [1; 3], block, dynamic_shared_bytes: shared };
        Self { function, configuration, is_cooperative: false, starts_early: false, arguments }
    }
}

pub fn max_dynamic_shared(p: &Process, function: Handle, entry: &Entry) -> u32 {
    let set = p.modules.functions[&function].attributes.get(&MAX_DYNAMIC_SHARED_ATTRIBUTE);
    set.copied().unwrap_or(DEFAULT_SHARED_BYTES.saturating_sub(entry.static_shared_bytes as u32))
}

pub fn max_cluster_blocks(p: &Process, function: Handle) -> usize {
    match p.modules.functions[&function].attributes.get(&LARGE_CLUSTERS_ATTRIBUTE) {
        None | Some(0) => MAX_CLUSTER_BLOCKS,
        Some(_) => MAX_LARGE_CLUSTER_BLOCKS,
    }
}

/// Checks all that a driver does. None if the kernel would only run on rubbish.
pub fn prepare(p: &mut Process, request: &Request, context: Handle) -> Result<Option<Arc<Launch>>> {
    let &Request { function, configuration, is_cooperative, starts_early, .. } = request;
    let (module, entry) = loading::kernel(p, function)?;
    let (name, Configuration { grid, block, cluster, dynamic_shared_bytes }) =
        (names::short(&entry.name), configuration);
    let refuse = |p: &mut Process, cause: &str, cure, status| {
        let why = format!(": {}", cause.replace(&entry.name, &name));
        let deed = format!("cannot start `{name}`");
        let mistake = p.reporter.mistake(FaultKind::InvalidCall, &deed, &why, cure);
        p.reporter.refuse(mistake, status)
    };
    let owner = p.modules.loaded[&p.modules.functions[&function].module].context;
    if owner.is_some_and(|owner| owner != context) {
        let cure = "load the module, and make the stream, while the same context is current";
        let cause = "its module belongs to another context than the stream";
        return Err(refuse(p, cause, cure, Status::INVALID_HANDLE));
    }
    let most = max_cluster_blocks(p, function);
    let is_large = volume(entry.cluster.unwrap_or(cluster)) > most as u128;
    let mut valid =
        ValidLaunch::within(&module, &entry.name, configuration, (h100::MAX_SHARED_BYTES, most))
            .map_err(|cause| {
                let cure = "correct the grid or the block, and check what each launch returns";
                let status =
                    if is_large { Status::INVALID_CLUSTER_SIZE } else { Status::INVALID_VALUE };
                refuse(p, &cause.0, cure, status)
            })?;
    (valid.is_cooperative, valid.has_images) = (is_cooperative, true);
    if is_cooperative {
        let each = resident_blocks(p, function, volume(block) as u32, dynamic_shared_bytes.into())?;
        let room = each * h100::SM_COUNT;
        if volume(grid) > room.into() {
            let cause = format!(
                "all blocks of a cooperative launch must run at once, and the GPU holds {room}"
            );
            let cure = "size the grid by the occupancy of each SM, times their number";
            return Err(refuse(p, &cause, cure, Status::COOPERATIVE_LAUNCH_TOO_LARGE));
        }
    }
    let allowed = max_dynamic_shared(p, function, &entry);
    if dynamic_shared_bytes > allowed {
        let cause = format!(
            "it asks for {dynamic_shared_bytes} bytes of dynamic shared memory, and may have {allowed}"
        );
        let cure = "raise the kernel's attribute MaxDynamicSharedMemorySize first";
        return Err(refuse(p, &cause, cure, Status::INVALID_VALUE));
    }
    let arguments = arguments::read(p, request.arguments, &entry, &name)?;
    Ok(arguments.map(|arguments| Launch { function, name, valid, arguments, starts_early }.into()))
}

/// For each thread. Failing a count, it is the 32 that cost no occupancy, or the least that it needs.
pub fn registers(p: &mut Process, function: Handle) -> Result<u32> {
    let (module, entry) = loading::kernel(p, function)?;
    let estimate = || {
        let least = warplab_sim::inspect(&module, &entry).unwrap_or(0).max(32);
        let warps = entry.max_threads.map_or(1, |threads| threads.div_ceil(32).clamp(1, 32));
        least
            .min(entry.max_registers.unwrap_or(u32::MAX))
            .min(h100::registers_per_thread(warps as usize))
    };
    let known = p.modules.functions.get_mut(&function).ok_or(Status::INVALID_HANDLE)?;
    Ok(*known.registers.get_or_insert_with(|| {
        warplab_ptx::ptxas::registers(&module, &entry).unwrap_or_else(estimate)
    }))
}

/// The largest block that a kernel's bounds and its registers allow.
pub fn max_threads(p: &mut Process, function: Handle) -> Result<u32> {
    let ((_, entry), registers) = (loading::kernel(p, function)?, registers(p, function)?);
    let warps = (1..=32).rev().find(|&warps| h100::registers_per_thread(warps) >= registers);
    let required = entry.required_block.map(|sides| sides.into_iter().fold(1, u32::saturating_mul));
    Ok(entry.max_threads.or(required).unwrap_or(32 * warps.unwrap_or(1) as u32).min(1024))
}

/// On one SM.
pub fn resident_blocks(
    p: &mut Process,
    function: Handle,
    threads: u32,
    dynamic_shared: u64,
) -> Result<u32> {
    let (_, entry) = loading::kernel(p, function)?;
    if threads > max_threads(p, function)?
        || dynamic_shared > max_dynamic_shared(p, function, &entry).into()
    {
        return Ok(0);
    }
    let shared = (entry.static_shared_bytes + dynamic_shared).next_multiple_of(128) as usize;
    let warps = threads.div_ceil(32) as usize;
    Ok(h100::blocks_that_fit(warps, shared, registers(p, function)?).0 as u32)
}

pub fn perform(p: &mut Process, job: &mut Job, launch: &Arc<Launch>) -> Result {
    let Launch { function, name, valid, .. } = &**launch;
    let (mut valid, module, context) = (valid.clone(), valid.module(), job.turn.context);
    let Some(function) = p.modules.functions.get_mut(function) else {
        return Err(order::dead_handle(p, "kernel"));
    };
    let habits = *function.habits.get_or_insert_with(|| habits(module, valid.entry()));
    let limits = p.contexts.get(context)?;
    limits.has_used_heap |= habits.uses_heap;
    valid.stack_bytes = limits.limit(STACK_LIMIT).unwrap_or(valid.stack_bytes);
    valid.heap_bytes = limits.limit(HEAP_LIMIT).unwrap_or(valid.heap_bytes);
    let mut arguments = launch.arguments.clone();
    arguments.iter_mut().for_each(|argument| point_to_mirrors(p, argument));
    let Configuration { grid, block, .. } = valid.configuration();
    let place = p.reporter.log().launched(&valid.entry().name, grid, block);
    let add_profile = |p: &Process, profile: &Profile| {
        if let Some(launches) = p.reporter.log().report.launches.get_mut(place) {
            launches.profile.add(profile);
        }
    };
    let before = match repeats::take_twin(p, launch) {
        Some(twin) if twin.is_settled && !launch.starts_early => {
            add_profile(p, &twin.profile);
            let footprints = p.last_launch.insert(twin).footprints.clone();
            return account_for(p, job, (name, habits), [Vec::new(), footprints]);
        }
        twin => twin.map(|it| (repeats::results(&mut p.simulator, &it.footprints), it.footprints)),
    };
    let has_prologue = valid.entry().waits_for_prior_grid && launch.starts_early;
    let is_overlapping = has_prologue && !p.streams.is_done(job.turn.previous());
    let prologue = is_overlapping.then(|| rehearsals::before_waiting(p, (&valid, &arguments)));
    if p.schedules > 0 {
        rehearsals::in_other_orders(p, launch, (&valid, &arguments), p.schedules);
    }
    let outcome = p.simulator.launch(&valid, &arguments);
    let footprints = p.simulator.take_footprints();
    p.program.fetcher.finish()?;
    let warplab_estimate::Views { estimate, counters, .. } = p.simulator.take_profile().into();
    let profile = Profile::of_launch(estimate, counters);
    add_profile(p, &profile);
    let faults = outcome.as_ref().map_or(&[][..], |findings| &findings.faults);
    let (positions, failure) = verdicts::judge(p, launch, faults);
    let is_refused = faults.iter().any(|fault| fault.kind == FaultKind::TooManyRegisters);
    if let Some(launches) = &mut p.launches {
        launches.push(Launched {
            kernel: name.clone(),
            module: module.clone(),
            grid,
            findings: positions,
        });
    }
    let findings = outcome.map_err(|cause| verdicts::cannot_simulate(p, launch, cause))?;
    // No footprint shows the heap or the clock, and a recording is to show every launch.
    if !habits.uses_heap && !habits.reads_clock && p.launches.is_none() {
        repeats::remember(p, launch, (&findings, &footprints, profile), before);
    }
    findings.latent.into_iter().for_each(|latent| verdicts::defer(p, launch, latent));
    for warning in findings.warnings {
        verdicts::add(p, launch, warning, vec![], true);
    }
    p.contexts.get(context)?.failure = failure;
    if !findings.printed.is_empty() {
        p.printed.get_or_insert((String::new(), p.reporter.site.clone())).0 += &findings.printed;
    }
    let early = match launch.starts_early && !has_prologue {
        true => footprints.clone(),
        false => prologue.unwrap_or_default(),
    };
    account_for(p, job, (name, habits), [early, footprints])?;
    if is_refused { Err(Status::LAUNCH_OUT_OF_RESOURCES) } else { Ok(()) }
}

fn habits(module: &Module, entry: &Entry) -> Habits {
    let own = &module.text[entry.span.clone()];
    let text = if own.contains("call") { &module.text } else { own };
    Habits {
        fences_system: text.contains("membar.sys"),
        may_set_flags: [".sys", "st.volatile.global"].iter().any(|it| text.contains(it)),
        uses_heap: module.first_mention(&entry.name, "malloc").is_some(),
        reads_clock: ["%clock", "%globaltimer"].iter().any(|it| text.contains(it)),
    }
}

/// Registered memory has neighbours. Its mirror has none, so through that an overrun is named.
fn point_to_mirrors(p: &Process, argument: &mut [u8]) {
    for word in argument.as_chunks_mut().0 {
        let address = u64::from_le_bytes(*word);
        if let Some(it) = p.allocations.holding(address).filter(|it| it.kind == Kind::Registered) {
            *word = (p.allocations.mirrors[&it.start] + (address - it.start)).to_le_bytes();
        }
    }
}

/// Gives the host what the kernel wrote to its memory, and holds the launch against other work.
/// `early` is what it may do while the kernel before it still runs.
fn account_for(
    p: &mut Process,
    job: &mut Job,
    (name, habits): (&str, Habits),
    [early, footprints]: [Vec<Footprint>; 2],
) -> Result {
    let hosts: HashMap<u64, u64> =
        p.allocations.mirrors.iter().map(|(&host, &mirror)| (mirror, host)).collect();
    let is_flag = |it: &Footprint| it.action == Action::Atomic && hosts.contains_key(&it.address);
    let talks_to_host =
        habits.fences_system || habits.may_set_flags && footprints.iter().any(is_flag);
    let work = job.work(p, &format!("`{name}`"), Nature::Kernel { talks_to_host });
    let mut uses = Vec::new();
    for Footprint { address, name, action, ranges } in footprints {
        let host = hosts.get(&address).copied();
        if let Some(host) = host.filter(|_| action != Action::Read) {
            memory::write_back(p, (address, host), &ranges)?;
        }
        uses.push(Use { start: host.unwrap_or(address), name, action, ranges });
    }
    for Footprint { address, name, action, ranges } in early {
        let start = hosts.get(&address).copied().unwrap_or(address);
        order::check_early_start(p, job, &work, &Use { start, name, action, ranges });
    }
    order::account_for(p, job, &work, uses);
    Ok(())
}
