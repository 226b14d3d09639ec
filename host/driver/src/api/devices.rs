//! The one device, and its pools of memory, which are all one.

use super::attributes::{NAME, UUID, attribute, properties};
use super::{Table, check_device};
use crate::state::allocations::MEMORY_BYTES;
use crate::status::{Status, require};

const DEFAULT_POOL: u64 = 1;
const RELEASE_THRESHOLD: u32 = 4;

pub const FUNCTIONS: Table = &[
    ("cuDeviceGetCount cudaGetDeviceCount", |p, [out, ..]| p.program.put_int(out, 1)),
    ("cuDeviceGet", |p, [out, device, ..]| {
        check_device(device).and_then(|()| p.program.put_int(out, 0))
    }),
    ("cudaGetDevice cudaChooseDevice", |p, [out, ..]| p.program.put_int(out, 0)),
    ("cuDeviceGetName", |p, [out, room, device, ..]| {
        check_device(device)?;
        p.program.put_text(out, room as u32, NAME)
    }),
    ("cuDeviceGetPCIBusId cudaDeviceGetPCIBusId", |p, [out, room, device, ..]| {
        check_device(device)?;
        p.program.put_text(out, room as u32, "0000:00:00.0")
    }),
    ("cuDeviceGetByPCIBusId cudaDeviceGetByPCIBusId", |p, [out, id, ..]| {
        let is_ours = p.program.text(id)?.trim_matches(['0', ':', '.']).is_empty();
        if is_ours { p.program.put_int(out, 0) } else { Err(Status::INVALID_DEVICE) }
    }),
    ("cuDeviceGetUuid", |p, [out, device, ..]| {
        check_device(device).and_then(|()| p.program.write(out, UUID))
    }),
    ("cuDeviceTotalMem", |p, [out, device, ..]| {
        check_device(device).and_then(|()| p.program.put(out, MEMORY_BYTES))
    }),
    ("cuDeviceGetAttribute cudaDeviceGetAttribute", |p, [out, number, device, ..]| {
        check_device(device)?;
        p.program.put_int(out, attribute(number as u32).ok_or(Status::INVALID_VALUE)?)
    }),
    ("cuDeviceComputeCapability", |p, [major, minor, device, ..]| {
        check_device(device)?;
        p.program.put_int(major, warplab_sim::h100::SM / 10)?;
        p.program.put_int(minor, warplab_sim::h100::SM % 10)
    }),
    ("cudaGetDeviceProperties", |p, [out, device, ..]| {
        check_device(device)?;
        p.program.write(out, &properties(p.call.revision == 2))
    }),
    ("cuDeviceCanAccessPeer cudaDeviceCanAccessPeer", |p, [out, device, peer, ..]| {
        check_device(device | peer)?;
        p.program.put_int(out, 0)
    }),
    ("cuModuleGetLoadingMode", |p, [out, ..]| {
        const LAZY: u32 = 2;
        p.program.put_int(out, LAZY)
    }),
    (
        "cuDeviceGetDefaultMemPool cuDeviceGetMemPool cudaDeviceGetDefaultMemPool cudaDeviceGetMemPool",
        |p, [out, device, ..]| {
            check_device(device)?;
            p.program.put(out, DEFAULT_POOL)
        },
    ),
    ("cuMemPoolCreate cudaMemPoolCreate", |p, [out, properties, ..]| {
        const ON_DEVICE: u32 = 1;
        if p.program.int(properties.wrapping_add(8))? != ON_DEVICE {
            return Err(p.reporter.unsupported(
                "the program makes a pool of host memory, which the simulated GPU lacks",
            ));
        }
        let pool = p.new_handle();
        p.program.put(out, pool)
    }),
    // A pool here keeps nothing back, so there is nothing to trim or to choose.
    ("cuMemPoolDestroy cuMemPoolTrimTo cudaMemPoolDestroy cudaMemPoolTrimTo", |_, [pool, ..]| {
        require(pool != 0)
    }),
    ("cuDeviceSetMemPool cudaDeviceSetMemPool", |_, [device, pool, ..]| {
        check_device(device).and(require(pool != 0))
    }),
    ("cuMemPoolSetAttribute cudaMemPoolSetAttribute", |p, [pool, attribute, value, ..]| {
        let value =
            p.program.read(value, if attribute as u32 >= RELEASE_THRESHOLD { 8 } else { 4 })?;
        p.allocations.pool_attributes.insert((pool, attribute as u32), value);
        Ok(())
    }),
    ("cuMemPoolGetAttribute cudaMemPoolGetAttribute", |p, [pool, attribute, out, ..]| {
        match (attribute as u32, p.allocations.pool_attributes.get(&(pool, attribute as u32))) {
            (..=RELEASE_THRESHOLD, Some(value)) => p.program.write(out, value),
            (..RELEASE_THRESHOLD, None) => p.program.put_int(out, 1),
            (RELEASE_THRESHOLD, None) => p.program.put(out, 0),
            _ => Err(p.reporter.unsupported(
                "the program asks how much a memory pool holds, which is not counted",
            )),
        }
    }),
];
