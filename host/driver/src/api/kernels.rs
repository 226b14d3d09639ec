//! Launches, a kernel's attributes, and occupancy.

use warplab_ptx::launch::{check_block, check_grid};
use warplab_ptx::syntax::Space;
use warplab_sim::h100;

use super::{Arguments, Table};
use crate::state::operations::Task;
use crate::state::reporter::Site;
use crate::state::streams::Return;
use crate::state::{Handle, Process};
use crate::status::{Result, Status, require};
use crate::wire;
use crate::work::arguments::{self, Given};
use crate::work::launch::{
    self, LARGE_CLUSTERS_ATTRIBUTE, MAX_DYNAMIC_SHARED_ATTRIBUTE, Request, max_threads,
    resident_blocks,
};
use crate::work::loading::kernel;
use crate::work::{order, queue};

pub const FUNCTIONS: Table = &[
    ("cuLaunchKernel", |p, arguments| launch_by_driver(p, arguments, arguments[10], false)),
    ("cuLaunchCooperativeKernel", |p, arguments| launch_by_driver(p, arguments, 0, true)),
    ("cuLaunchKernelEx", |p, [described, function, pointers, extra, ..]| {
        launch_described(p, described, function, Given { pointers, extra })
    }),
    ("cudaLaunchKernelExC", |p, [described, function, pointers, ..]| {
        launch_described(p, described, function, Given { pointers, extra: 0 })
    }),
    (
        "cudaLaunchKernel cudaLaunchCooperativeKernel __cudaLaunchKernel",
        |p, [function, gxy, gz, bxy, bz, pointers, shared, stream, ..]| {
            // With `<<<>>>`, this call comes from a stub of nvcc's.
            let site = p.runtime_thread().launch_site.take();
            // Only CUDA 12's stubs call the public function, and only it has a code for a bad shape.
            let is_cuda_12 = site.is_some() && p.reporter.site.function == "cudaLaunchKernel";
            p.reporter.site = site.unwrap_or(p.reporter.site.clone());
            let (grid, block) = (dim3(gxy, gz), dim3(bxy, bz));
            let shared = shared.try_into().unwrap_or(u32::MAX);
            let request =
                Request::new(function, [grid, block], shared, Given { pointers, extra: 0 });
            let is_misshapen = is_cuda_12 && check_grid(grid).and(check_block(block)).is_err();
            let is_cooperative = p.reporter.site.function == "cudaLaunchCooperativeKernel";
            launch(p, &Request { is_cooperative, ..request }, stream)
                .map_err(|status| if is_misshapen { Status::INVALID_CONFIGURATION } else { status })
        },
    ),
    ("cuFuncGetAttribute cuKernelGetAttribute", |p, [out, number, function, ..]| {
        attribute(p, function, number as u32).and_then(|value| p.program.put_int(out, value))
    }),
    ("cudaFuncGetAttributes", |p, [out, function, ..]| {
        let mut fields = Vec::new();
        for (number, bytes) in [1, 2, 3]
            .map(|n| (n, 8))
            .into_iter()
            .chain([0, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 15, 14].map(|n| (n, 4)))
        {
            fields.extend(&u64::from(attribute(p, function, number)?).to_le_bytes()[..bytes]);
        }
        p.program.write(out, &fields)
    }),
    ("cuFuncSetAttribute cudaFuncSetAttribute", |p, [function, number, value, ..]| {
        set_attribute(p, function, number as u32, value as u32)
    }),
    ("cuKernelSetAttribute", |p, [number, value, function, ..]| {
        set_attribute(p, function, number as u32, value as u32)
    }),
    // Preferences about caches change no result, and a function is always loaded.
    (
        "cuFuncSetCacheConfig cuKernelSetCacheConfig cuFuncSetSharedMemConfig cudaFuncSetCacheConfig cudaFuncSetSharedMemConfig cuFuncLoad",
        |p, [function, ..]| kernel(p, function).map(drop),
    ),
    ("cuKernelGetFunction", |p, [out, function, ..]| {
        kernel(p, function).and_then(|_| p.program.put(out, function))
    }),
    ("cuFuncGetModule cuKernelGetLibrary", |p, [out, function, ..]| {
        kernel(p, function)?;
        p.program.put(out, p.modules.functions[&function].module)
    }),
    ("cuFuncGetName cuKernelGetName cudaFuncGetName", |p, [out, function, ..]| {
        let (_, entry) = kernel(p, function)?;
        p.program.keep(&entry.name).and_then(|name| p.program.put(out, name))
    }),
    (
        "cuFuncGetParamInfo cuKernelGetParamInfo cudaFuncGetParamInfo",
        |p, [function, index, offset, bytes, ..]| {
            let (_, entry) = kernel(p, function)?;
            let parameter = entry.parameters.get(index as usize).ok_or(Status::INVALID_VALUE)?;
            p.program.offer(offset, &arguments::layout(&entry).0[index as usize].to_le_bytes())?;
            p.program.offer(bytes, &parameter.bytes.to_le_bytes())
        },
    ),
    (
        "cuOccupancyMaxActiveBlocksPerMultiprocessor cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags \
      cudaOccupancyMaxActiveBlocksPerMultiprocessor cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
        |p, [out, function, threads, shared, ..]| {
            require(threads as i32 > 0)?;
            resident_blocks(p, function, threads as u32, shared)
                .and_then(|it| p.program.put_int(out, it))
        },
    ),
    (
        "cuOccupancyMaxPotentialBlockSize cuOccupancyMaxPotentialBlockSizeWithFlags",
        |p, [grid, block, function, shared_for, shared, limit, ..]| {
            let most = max_threads(p, function)?.min(if limit as i32 > 0 {
                limit as u32
            } else {
                u32::MAX
            });
            let mut best = (0, 0);
            for threads in (1..=most.div_ceil(32)).rev().map(|warps| most.min(32 * warps)) {
                let shared = match shared_for {
                    0 => shared,
                    _ => {
                        p.program.ask(wire::EVALUATE, &[shared_for, threads.into()], &[])?.words[0]
                    }
                };
                let blocks = resident_blocks(p, function, threads, shared)?;
                best = if blocks * threads > best.0 * best.1 { (blocks, threads) } else { best };
            }
            p.program.put_int(grid, best.0 * h100::SM_COUNT)?;
            p.program.put_int(block, best.1)
        },
    ),
    (
        "cuOccupancyAvailableDynamicSMemPerBlock cudaOccupancyAvailableDynamicSMemPerBlock",
        |p, [out, function, blocks, threads, ..]| {
            let ((_, entry), blocks) = (kernel(p, function)?, blocks as u32);
            require(
                blocks > 0
                    && threads as i32 > 0
                    && resident_blocks(p, function, threads as u32, 0)? >= blocks,
            )?;
            let each = (h100::MAX_SHARED_BYTES + h100::RESERVED_SHARED_BYTES) / blocks / 128 * 128;
            let left = each - h100::RESERVED_SHARED_BYTES - entry.static_shared_bytes as u32;
            p.program.put(out, left.min(launch::max_dynamic_shared(p, function, &entry)).into())
        },
    ),
    (
        "cuOccupancyMaxPotentialClusterSize cudaOccupancyMaxPotentialClusterSize",
        |p, [out, function, ..]| {
            kernel(p, function)?;
            p.program.put_int(out, launch::max_cluster_blocks(p, function) as u32)
        },
    ),
];

/// The two halves of `<<<>>>`. They only pass words on, so they work whatever has gone wrong.
pub const CONFIGURATION: Table = &[
    ("__cudaPushCallConfiguration", |p, [a, b, c, d, e, f, ..]| {
        let site = Site {
            function: "the launch".into(),
            frames: p.reporter.site.frames.clone(),
            ..*p.reporter.site
        };
        p.runtime_thread().configurations.push(([a, b, c, d, e, f], site.into()));
        Ok(())
    }),
    ("__cudaPopCallConfiguration", |p, [grid, block, shared, stream, ..]| {
        let (words, site) =
            p.runtime_thread().configurations.pop().ok_or(Status::MISSING_CONFIGURATION)?;
        p.runtime_thread().launch_site = Some(site);
        let bytes = words.map(u64::to_le_bytes).concat();
        let packed = [&bytes[..12], &bytes[16..28], &bytes[32..]].concat();
        p.program.scatter(&[grid, 12, block, 12, shared, 8, stream, 8], &packed)
    }),
];

/// A `dim3` is passed in two words.
fn dim3(xy: u64, z: u64) -> [u32; 3] {
    [xy as u32, (xy >> 32) as u32, z as u32]
}

fn launch_by_driver(
    p: &mut Process,
    arguments: Arguments,
    extra: u64,
    is_cooperative: bool,
) -> Result {
    let [function, gx, gy, gz, bx, by, bz, shared, stream, pointers, ..] = arguments;
    let [grid, block] = [[gx, gy, gz], [bx, by, bz]].map(|sides| sides.map(|side| side as u32));
    let request = Request::new(function, [grid, block], shared as u32, Given { pointers, extra });
    launch(p, &Request { is_cooperative, ..request }, stream)
}

/// A grid and a block, as six `int`s in three words.
pub fn shape([gxy, gz_bx, byz]: [u64; 3]) -> [[u32; 3]; 2] {
    [dim3(gxy, gz_bx), [(gz_bx >> 32) as u32, byz as u32, (byz >> 32) as u32]]
}

/// From a `CUlaunchConfig`. Most of its attributes change nothing that is computed.
fn launch_described(p: &mut Process, described: u64, function: Handle, arguments: Given) -> Result {
    const ATTRIBUTE_BYTES: u64 = 72;
    const COOPERATIVE: u32 = 2;
    const CLUSTER: u32 = 4;
    const STARTS_EARLY: u32 = 6;
    let [gxy, gz_bx, byz, shared, stream, attributes, count] = p.program.words(described)?;
    let mut request = Request::new(function, shape([gxy, gz_bx, byz]), shared as u32, arguments);
    for index in 0..u64::from(count as u32) {
        let [id, xy, z] = p.program.words(attributes.wrapping_add(ATTRIBUTE_BYTES * index))?;
        match id as u32 {
            COOPERATIVE => request.is_cooperative = xy as u32 != 0,
            CLUSTER => request.configuration.cluster = dim3(xy, z),
            STARTS_EARLY => request.starts_early = xy as u32 != 0,
            _ => {}
        }
    }
    launch(p, &request, stream)
}

fn launch(p: &mut Process, request: &Request, stream: u64) -> Result {
    let stream = order::stream(p, stream)?;
    let launch = launch::prepare(p, request, p.streams.live[&stream].context)?;
    launch.map_or(Ok(()), |launch| queue::submit(p, stream, Task::Launch(launch), Return::AtOnce))
}

/// By its number in `CUfunction_attribute`.
fn attribute(p: &mut Process, function: Handle, number: u32) -> Result<u32> {
    let (module, entry) = kernel(p, function)?;
    let set = p.modules.functions[&function].attributes.get(&number).copied();
    let constants = module.variables.iter().filter(|variable| variable.space == Space::Constant);
    Ok(match number {
        0 => max_threads(p, function)?,
        1 => entry.static_shared_bytes as u32,
        2 => constants.map(|variable| variable.bytes).sum::<u64>() as u32,
        4 => launch::registers(p, function)?,
        5 => module.sm,
        6 => h100::SM,
        MAX_DYNAMIC_SHARED_ATTRIBUTE => launch::max_dynamic_shared(p, function, &entry),
        9 => set.unwrap_or(u32::MAX),
        11..=13 => entry.cluster.map_or(0, |sides| sides[number as usize - 11]),
        3 | 7 | 10 | 14 | 15 => set.unwrap_or(0),
        _ => return Err(Status::INVALID_VALUE),
    })
}

fn set_attribute(p: &mut Process, function: Handle, number: u32, value: u32) -> Result {
    let (_, entry) = kernel(p, function)?;
    match number {
        MAX_DYNAMIC_SHARED_ATTRIBUTE => require(entry.static_shared_bytes + u64::from(value) <= h100::MAX_SHARED_BYTES.into())?,
        11..=13 => return Err(p.reporter.unsupported("the program sets a kernel's size of cluster; give it in the kernel, with __cluster_dims__")),
        // The share of L1 that it would like as shared memory, in percent.
        9 => require((-1..=100).contains(&value.cast_signed()))?,
        _ => require(matches!(number, LARGE_CLUSTERS_ATTRIBUTE | 15))?,
    }
    p.modules.functions.entry(function).and_modify(|it| _ = it.attributes.insert(number, value));
    Ok(())
}
