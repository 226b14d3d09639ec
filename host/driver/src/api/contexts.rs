//! Making, choosing and ending contexts, and their settings.

use warplab_ptx::launch::{DEFAULT_HEAP_BYTES, DEFAULT_STACK_BYTES};

use super::{Table, check_device};
use crate::state::Process;
use crate::state::contexts::{HEAP_LIMIT, PRIMARY, STACK_LIMIT, Setting};
use crate::status::{Result, Status, require};
use crate::work::{capture, lifetime, memory, order};

const MAX_STACK_BYTES: u64 = 512 << 10;
const MIN_HEAP_BYTES: u64 = 4 << 20;
const HEAP_STEP_BYTES: u64 = 64 << 10;
const ALL_FLAGS: u32 = 0xff;
pub const PRIORITIES: std::ops::RangeInclusive<i32> = -5..=0;

pub const FUNCTIONS: Table = &[
    ("cuCtxCreate", |p, arguments| {
        let first = match p.call.revision {
            3 => 3,
            4 => 2,
            _ => 1,
        };
        let (out, flags, device) = (arguments[0], arguments[first] as u32, arguments[first + 1]);
        check_device(device).and(require(flags <= ALL_FLAGS))?;
        let context = p.new_handle();
        p.program.put(out, context)?;
        p.contexts.create(context)?.settings.insert(Setting::Flags, flags.into());
        p.contexts.stack(p.call.thread).push(context);
        Ok(())
    }),
    ("cuCtxDestroy", |p, [context, ..]| {
        require(context != 0)?;
        if context == PRIMARY {
            return Err(Status::INVALID_CONTEXT);
        }
        lifetime::destroy_context(p, context)?;
        p.contexts.stack(p.call.thread).pop_if(|top| *top == context);
        Ok(())
    }),
    ("cuCtxPushCurrent", |p, [context, ..]| {
        require(context != 0).and(check_context(p, context))?;
        p.contexts.stack(p.call.thread).push(context);
        Ok(())
    }),
    ("cuCtxPopCurrent", |p, [out, ..]| {
        let context = p.contexts.stack(p.call.thread).pop().ok_or(Status::INVALID_CONTEXT)?;
        p.program.offer(out, &context.to_le_bytes())
    }),
    ("cuCtxSetCurrent", |p, [context, ..]| {
        check_context(p, context)?;
        let stack = p.contexts.stack(p.call.thread);
        stack.pop();
        stack.extend((context != 0).then_some(context));
        Ok(())
    }),
    ("cuCtxGetCurrent", |p, [out, ..]| {
        p.program.put(out, p.contexts.top(p.call.thread).unwrap_or(0))
    }),
    ("cuCtxGetDevice", |p, [out, context, ..]| {
        given_or_current(p, if p.call.revision == 2 { context } else { 0 })?;
        p.program.put_int(out, 0)
    }),
    ("cuCtxGetApiVersion", |p, [context, out, ..]| {
        given_or_current(p, context).and_then(|_| p.program.put_int(out, 3020))
    }),
    ("cuCtxGetId", |p, [context, out, ..]| {
        given_or_current(p, context).and_then(|id| p.program.put(out, id))
    }),
    ("cuDevicePrimaryCtxRetain", |p, [out, device, ..]| {
        check_device(device)?;
        p.program.put(out, PRIMARY)?;
        p.contexts.create(PRIMARY)?;
        p.contexts.primary_holders += 1;
        Ok(())
    }),
    ("cuDevicePrimaryCtxRelease", |p, [device, ..]| {
        check_device(device)?;
        let holders = p.contexts.primary_holders.checked_sub(1).ok_or(Status::INVALID_CONTEXT)?;
        if holders == 0 {
            reset(p)?;
        }
        p.contexts.primary_holders = holders;
        Ok(())
    }),
    ("cuDevicePrimaryCtxReset", |p, [device, ..]| check_device(device).and_then(|()| reset(p))),
    ("cudaDeviceReset cudaThreadExit", |p, _| reset(p)),
    ("cuDevicePrimaryCtxSetFlags", |p, [device, flags, ..]| {
        check_device(device).and_then(|()| set_primary_flags(p, flags))
    }),
    ("cudaSetDeviceFlags", |p, [flags, ..]| set_primary_flags(p, flags)),
    ("cudaGetDeviceFlags", |p, [out, ..]| p.program.put_int(out, p.contexts.primary_flags)),
    ("cuDevicePrimaryCtxGetState", |p, [device, flags, is_active, ..]| {
        check_device(device)?;
        p.program.put_int(flags, p.contexts.primary_flags)?;
        p.program.put_int(is_active, p.contexts.live.contains_key(&PRIMARY).into())
    }),
    ("cudaSetDevice cudaInitDevice", |p, [device, ..]| {
        check_device(device)?;
        p.contexts.stack(p.call.thread).pop();
        p.contexts.stack(p.call.thread).push(PRIMARY);
        p.contexts.bind_for_runtime(p.call.thread)
    }),
    // A peer is another GPU.
    ("cuCtxEnablePeerAccess", |_, _| Err(Status::PEER_ACCESS_UNSUPPORTED)),
    ("cuCtxDisablePeerAccess", |_, _| Err(Status::PEER_ACCESS_NOT_ENABLED)),
    ("cudaDeviceEnablePeerAccess", |_, [peer, ..]| {
        check_device(peer).and(Err(Status::PEER_ACCESS_UNSUPPORTED))
    }),
    ("cudaDeviceDisablePeerAccess", |_, [peer, ..]| {
        check_device(peer).and(Err(Status::PEER_ACCESS_NOT_ENABLED))
    }),
    ("cuDeviceGetP2PAttribute cudaDeviceGetP2PAttribute", |_, _| Err(Status::INVALID_DEVICE)),
];

pub const SETTINGS: Table = &[
    ("cuCtxSynchronize cudaDeviceSynchronize cudaThreadSynchronize", |p, [context, ..]| {
        let context = given_or_current(p, if p.call.revision == 2 { context } else { 0 })?;
        capture::check_wait_for_context(p, context).and_then(|()| order::wait_for_all(p, context))
    }),
    ("cuCtxGetFlags", |p, [out, ..]| {
        get(p, Setting::Flags, p.contexts.primary_flags.into(), out, 4)
    }),
    ("cuCtxSetFlags", |p, [flags, ..]| set(p, Setting::Flags, flags & u64::from(ALL_FLAGS))),
    ("cuCtxGetCacheConfig cudaDeviceGetCacheConfig", |p, [out, ..]| {
        get(p, Setting::Cache, 0, out, 4)
    }),
    ("cuCtxSetCacheConfig cudaDeviceSetCacheConfig", |p, [choice, ..]| {
        set(p, Setting::Cache, choice)
    }),
    ("cuCtxGetSharedMemConfig cudaDeviceGetSharedMemConfig", |p, [out, ..]| {
        get(p, Setting::SharedBanks, 1, out, 4)
    }),
    ("cuCtxSetSharedMemConfig cudaDeviceSetSharedMemConfig", |p, [choice, ..]| {
        set(p, Setting::SharedBanks, choice)
    }),
    ("cuCtxGetLimit cudaDeviceGetLimit", |p, [out, limit, ..]| {
        get(p, Setting::Limit(limit as u32), default_limit(limit)?, out, 8)
    }),
    ("cuCtxSetLimit cudaDeviceSetLimit", |p, [limit, value, ..]| {
        default_limit(limit)?;
        let value = match limit as u32 {
            STACK_LIMIT => {
                require(value <= MAX_STACK_BYTES).map(|()| value.next_multiple_of(16))?
            }
            HEAP_LIMIT if p.contexts.get(p.context()?)?.has_used_heap => {
                let deed = "sets the size of the heap after a kernel has used it";
                return Err(p.reporter.invalid(
                    deed,
                    "set it before the first launch",
                    Status::INVALID_VALUE,
                ));
            }
            HEAP_LIMIT => {
                memory::check_room(p, value, p.allocations.bytes_in_use)?;
                value.max(MIN_HEAP_BYTES).next_multiple_of(HEAP_STEP_BYTES)
            }
            _ => value,
        };
        set(p, Setting::Limit(limit as u32), value)
    }),
    // A hint about a cache.
    ("cuCtxResetPersistingL2Cache cudaCtxResetPersistingL2Cache", |_, _| Ok(())),
    ("cuCtxGetStreamPriorityRange cudaDeviceGetStreamPriorityRange", |p, [least, greatest, ..]| {
        p.program.offer(least, &PRIORITIES.end().to_le_bytes())?;
        p.program.offer(greatest, &PRIORITIES.start().to_le_bytes())
    }),
];

fn check_context(p: &mut Process, context: u64) -> Result {
    if [0, PRIMARY].contains(&context) { Ok(()) } else { p.contexts.get(context).map(drop) }
}

fn given_or_current(p: &mut Process, context: u64) -> Result<u64> {
    if context == 0 { p.context() } else { p.contexts.get(context).map(|_| context) }
}

fn reset(p: &mut Process) -> Result {
    if p.contexts.live.contains_key(&PRIMARY) {
        lifetime::destroy_context(p, PRIMARY)
    } else {
        Ok(())
    }
}

fn set_primary_flags(p: &mut Process, flags: u64) -> Result {
    require(flags as u32 <= ALL_FLAGS).map(|()| p.contexts.primary_flags = flags as u32)
}

/// The stack, the buffer of `printf`, the heap, and four that concern nothing that is simulated.
fn default_limit(limit: u64) -> Result<u64> {
    let limits = [DEFAULT_STACK_BYTES as u64, 8_650_752, DEFAULT_HEAP_BYTES as u64, 2, 2048, 64, 0];
    limits.get(limit as u32 as usize).copied().ok_or(Status::INVALID_VALUE)
}

fn get(p: &mut Process, setting: Setting, default: u64, out: u64, bytes: usize) -> Result {
    let value = p.contexts.get(p.context()?)?.settings.get(&setting).copied().unwrap_or(default);
    p.program.write(out, &value.to_le_bytes()[..bytes])
}

fn set(p: &mut Process, setting: Setting, value: u64) -> Result {
    p.contexts.get(p.context()?)?.settings.insert(setting, value);
    Ok(())
}
