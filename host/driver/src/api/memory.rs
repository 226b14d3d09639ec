//! Allocating and freeing, and questions about pointers.

use super::Table;
use crate::state::Process;
use crate::state::allocations::{Allocation, Kind, MEMORY_BYTES};
use crate::state::operations::Task;
use crate::state::streams::Return;
use crate::status::{Result, Status, require};
use crate::work::memory::{self, ON_DEVICE, allocate, free, register};
use crate::work::{capture, order, queue};

const PITCH_ALIGNMENT: u64 = 512;

pub const FUNCTIONS: Table = &[
    ("cuMemAlloc cudaMalloc", |p, [out, bytes, ..]| allocate(p, out, Kind::Device, bytes, 0)),
    ("cuMemAllocAsync cudaMallocAsync", |p, [out, bytes, stream, ..]| {
        allocate_on(p, out, bytes, stream)
    }),
    ("cuMemAllocFromPoolAsync cudaMallocFromPoolAsync", |p, [out, bytes, _, stream, ..]| {
        allocate_on(p, out, bytes, stream)
    }),
    ("cuMemAllocManaged cudaMallocManaged", |p, [out, bytes, flags, ..]| {
        require(matches!(flags as u32, 1 | 2))?;
        allocate(p, out, Kind::Managed, bytes, 0)
    }),
    ("cuMemAllocHost cudaMallocHost", |p, [out, bytes, ..]| {
        allocate(p, out, Kind::Pinned, bytes, 0)
    }),
    ("cuMemHostAlloc cudaHostAlloc", |p, [out, bytes, flags, ..]| {
        require((flags as u32) < 8)?;
        allocate(p, out, Kind::Pinned, bytes, flags as u32)
    }),
    ("cuMemAllocPitch", |p, [out, pitch, width, height, element, ..]| {
        require(matches!(element as u32, 4 | 8 | 16) && width > 0 && height > 0)?;
        allocate_rows(p, out, pitch, width, height)
    }),
    ("cudaMallocPitch", |p, [out, pitch, width, height, ..]| {
        allocate_rows(p, out, pitch, width, height)
    }),
    // A struct of more than 16 bytes goes on the stack, which starts at the seventh word.
    ("cudaMalloc3D", |p, [out, _, _, _, _, _, width, height, depth, ..]| {
        allocate_rows(p, out, out.wrapping_add(8), width, height.saturating_mul(depth))?;
        p.program.write(out + 16, &[width, height].map(u64::to_le_bytes).concat())
    }),
    ("cuMemFree cudaFree", |p, [address, ..]| free(p, address, ON_DEVICE)),
    ("cuMemFreeAsync cudaFreeAsync", |p, [address, stream, ..]| {
        let stream = order::stream(p, stream)?;
        if address == 0 {
            return Ok(());
        }
        memory::freeable(p, address, ON_DEVICE)?;
        queue::submit(p, stream, Task::Free(address), Return::AtOnce)
    }),
    ("cuMemFreeHost cudaFreeHost", |p, [address, ..]| free(p, address, &[Kind::Pinned])),
    ("cuMemHostRegister cudaHostRegister", |p, [address, bytes, flags, ..]| {
        register(p, address, bytes, flags as u32)
    }),
    ("cuMemHostUnregister cudaHostUnregister", |p, [address, ..]| {
        p.allocations.holding(address).ok_or(Status::HOST_MEMORY_NOT_REGISTERED)?;
        free(p, address, &[Kind::Registered])
    }),
    ("cuMemHostGetDevicePointer cudaHostGetDevicePointer", |p, [out, address, flags, ..]| {
        require(flags as u32 == 0 && holding(p, address)?.kind.is_on_host())?;
        p.program.put(out, address)
    }),
    ("cuMemHostGetFlags cudaHostGetFlags", |p, [out, address, ..]| {
        const MAPPED: u32 = 2;
        let Allocation { flags, kind, .. } = holding(p, address)?;
        require(kind.is_on_host())?;
        p.program.put_int(out, flags | MAPPED)
    }),
    ("cuMemGetInfo cudaMemGetInfo", |p, [free, total, ..]| {
        p.context()?;
        p.program.offer(free, &(MEMORY_BYTES - p.allocations.bytes_in_use).to_le_bytes())?;
        p.program.offer(total, &MEMORY_BYTES.to_le_bytes())
    }),
    ("cuMemGetAddressRange", |p, [start, bytes, address, ..]| {
        let allocation = holding(p, address).map_err(|_| Status::NOT_FOUND)?;
        p.program.offer(start, &allocation.start.to_le_bytes())?;
        p.program.offer(bytes, &allocation.bytes.to_le_bytes())
    }),
    // Hints about where pages should be, which change no result.
    (
        "cuMemPrefetchAsync cudaMemPrefetchAsync cuMemAdvise cudaMemAdvise",
        |p, [address, bytes, ..]| {
            let Allocation { kind, start, bytes: size, .. } = holding(p, address)?;
            require(kind == Kind::Managed && (1..=start + size - address).contains(&bytes))
        },
    ),
    ("cuStreamAttachMemAsync cudaStreamAttachMemAsync", |p, [stream, address, ..]| {
        order::stream(p, stream)?;
        require(holding(p, address)?.kind == Kind::Managed)
    }),
    ("cuPointerGetAttribute", |p, [out, attribute, address, ..]| {
        let allocation = holding(p, address)?;
        require(attribute as u32 != HOST_POINTER || allocation.kind.is_on_host())?;
        let value = pointer_attribute(Some(&allocation), address, attribute as u32)?;
        p.program.write(out, &value)
    }),
    ("cuPointerGetAttributes", |p, [count, attributes, outs, address, ..]| {
        let allocation = holding(p, address).ok();
        (0..u64::from(count as u32)).try_for_each(|index| {
            let attribute = p.program.int(attributes.wrapping_add(4 * index))?;
            let [out] = p.program.words(outs.wrapping_add(8 * index))?;
            p.program.write(out, &pointer_attribute(allocation.as_ref(), address, attribute)?)
        })
    }),
    ("cudaPointerGetAttributes", |p, [out, address, ..]| {
        const NO_DEVICE: u64 = (-2_i32 as u32 as u64) << 32;
        let fields = match holding(p, address).map(|allocation| allocation.kind) {
            Err(_) => [NO_DEVICE, 0, address],
            Ok(Kind::Pinned | Kind::Registered) => [1, address, address],
            Ok(Kind::Managed) => [3, address, address],
            Ok(_) => [2, address, 0],
        };
        p.program.write(out, &fields.map(u64::to_le_bytes).concat())
    }),
];

fn holding(p: &Process, address: u64) -> Result<Allocation> {
    p.allocations.holding(address).cloned().ok_or(Status::INVALID_VALUE)
}

fn allocate_on(p: &mut Process, out: u64, bytes: u64, stream: u64) -> Result {
    let stream = order::stream(p, stream)?;
    p.program.put(out, 0)?;
    let kind = if capture::frontier(p, stream)?.is_some() { Kind::OfGraph } else { Kind::Pooled };
    let start = memory::create(p, p.streams.live[&stream].context, kind, bytes, 0)?;
    p.program.put(out, start)?;
    queue::submit(p, stream, Task::Allocate(start), Return::AtOnce)
}

fn allocate_rows(p: &mut Process, out: u64, pitch_out: u64, width: u64, rows: u64) -> Result {
    let pitch = width.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or(Status::OUT_OF_MEMORY)?;
    p.program.put(pitch_out, pitch)?;
    allocate(p, out, Kind::Device, pitch.saturating_mul(rows), 0)
}

const HOST_POINTER: u32 = 4;

/// By its number in `CUpointer_attribute`. Each is zero for memory that CUDA does not know.
fn pointer_attribute(
    allocation: Option<&Allocation>,
    address: u64,
    attribute: u32,
) -> Result<Vec<u8>> {
    let of = |bytes: usize, value: &dyn Fn(&Allocation) -> u64| {
        Ok(allocation.map_or(0, value).to_le_bytes()[..bytes].to_vec())
    };
    match attribute {
        1 => of(8, &|it| it.context.unwrap_or(0)),
        2 => of(4, &|it| if matches!(it.kind, Kind::Pinned | Kind::Registered) { 1 } else { 2 }),
        3 => of(8, &|_| address),
        HOST_POINTER => of(8, &|it| if it.kind.is_on_host() { address } else { 0 }),
        7 => of(8, &|it| it.number),
        8 => of(4, &|it| (it.kind == Kind::Managed).into()),
        9 => of(4, &|_| 0),
        11 => of(8, &|it| it.start),
        12 => of(8, &|it| it.bytes),
        13 => of(4, &|_| 1),
        17 => of(8, &|_| 0),
        _ => Err(Status::INVALID_VALUE),
    }
}
