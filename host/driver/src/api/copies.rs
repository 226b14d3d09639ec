//! Copies and memsets. Each `Async` function is its namesake with a stream after the other arguments.

use warplab_sim::FaultKind;

use super::modules::symbol;
use super::{Table, arrays, check_device};
use crate::state::operations::Claim::{self, Device, Either, Host};
use crate::state::operations::{Extent, Fill, Side, Task, Transfer};
use crate::state::{Handle, Process};
use crate::status::{Result, Status, require};
use crate::work::copies::{check_copy, check_fill};
use crate::work::{order, queue};

pub const FUNCTIONS: Table = &[
    ("cuMemcpy cuMemcpyAsync", |p, [to, from, bytes, stream, ..]| {
        copy(p, flat([to, from], [Either, Either], bytes), stream)
    }),
    ("cuMemcpyHtoD cuMemcpyHtoDAsync", |p, [to, from, bytes, stream, ..]| {
        copy(p, flat([to, from], [Device, Host], bytes), stream)
    }),
    ("cuMemcpyDtoH cuMemcpyDtoHAsync", |p, [to, from, bytes, stream, ..]| {
        copy(p, flat([to, from], [Host, Device], bytes), stream)
    }),
    ("cuMemcpyDtoD cuMemcpyDtoDAsync", |p, [to, from, bytes, stream, ..]| {
        copy(p, flat([to, from], [Device, Device], bytes), stream)
    }),
    (
        "cuMemcpyPeer cuMemcpyPeerAsync cudaMemcpyPeer cudaMemcpyPeerAsync",
        |p, [to, to_device, from, from_device, bytes, stream, ..]| {
            // The driver names contexts there.
            check_device(if p.call.is_runtime { to_device | from_device } else { 0 })?;
            copy(p, flat([to, from], [Device, Device], bytes), stream)
        },
    ),
    ("cudaMemcpy cudaMemcpyAsync", |p, [to, from, bytes, direction, stream, ..]| {
        copy(p, flat([to, from], claims(direction)?, bytes), stream)
    }),
    ("cudaMemcpyToSymbol cudaMemcpyToSymbolAsync", |p, [a, b, c, d, e, stream, ..]| {
        to_symbol(p, [a, b, c, d, e]).and_then(|transfer| copy(p, transfer, stream))
    }),
    ("cudaMemcpyFromSymbol cudaMemcpyFromSymbolAsync", |p, [a, b, c, d, e, stream, ..]| {
        from_symbol(p, [a, b, c, d, e]).and_then(|transfer| copy(p, transfer, stream))
    }),
    (
        "cudaMemcpy2D cudaMemcpy2DAsync",
        |p, [to, to_pitch, from, from_pitch, width, height, direction, stream, ..]| {
            let [to_claim, from_claim] = claims(direction)?;
            let to = side(to, to_claim, to_pitch, 0, [0; 3]);
            let from = side(from, from_claim, from_pitch, 0, [0; 3]);
            copy(p, Transfer { to, from, extent: [width, height, 1] }, stream)
        },
    ),
    ("cuMemcpy2D cuMemcpy2DUnaligned cuMemcpy2DAsync", |p, [description, stream, ..]| {
        let words: [u64; 16] = p.program.words(description)?;
        let extent = [words[14], words[15], 1];
        let [from, to] = [0, 7].map(|at| {
            let [x, y, kind, host, device, array, pitch] =
                std::array::from_fn(|field| words[at + field]);
            typed(p, kind, [host, device, array], [pitch, 0], [x, y, 0], extent)
        });
        copy(p, Transfer { to: to?, from: from?, extent }, stream)
    }),
    (
        "cuMemcpy3D cuMemcpy3DAsync cudaMemcpy3D cudaMemcpy3DAsync",
        |p, [description, stream, ..]| {
            described(p, description).and_then(|transfer| copy(p, transfer, stream))
        },
    ),
    (
        "cudaMemcpy2DToArray cudaMemcpy2DToArrayAsync",
        |p, [array, x, y, from, pitch, width, height, direction, stream, ..]| {
            let (extent, from) =
                ([width, height, 1], side(from, claims(direction)?[1], pitch, 0, [0; 3]));
            in_array(p, array, [x, y, 0], extent)
                .and_then(|to| copy(p, Transfer { to, from, extent }, stream))
        },
    ),
    (
        "cudaMemcpy2DFromArray cudaMemcpy2DFromArrayAsync",
        |p, [to, pitch, array, x, y, width, height, direction, stream, ..]| {
            let (extent, to) =
                ([width, height, 1], side(to, claims(direction)?[0], pitch, 0, [0; 3]));
            in_array(p, array, [x, y, 0], extent)
                .and_then(|from| copy(p, Transfer { to, from, extent }, stream))
        },
    ),
    ("cudaMemcpy2DArrayToArray", |p, [to, to_x, to_y, from, x, y, width, height, ..]| {
        let extent = [width, height, 1];
        let (to, from) =
            (in_array(p, to, [to_x, to_y, 0], extent)?, in_array(p, from, [x, y, 0], extent)?);
        copy(p, Transfer { to, from, extent }, 0)
    }),
    // These run on from one row into the next.
    (
        "cudaMemcpyToArray cudaMemcpyToArrayAsync",
        |p, [array, x, y, from, bytes, direction, stream, ..]| {
            let to = in_array(p, array, [x, y, 0], [0; 3])?.address;
            copy(p, flat([to, from], [Device, claims(direction)?[1]], bytes), stream)
        },
    ),
    (
        "cudaMemcpyFromArray cudaMemcpyFromArrayAsync",
        |p, [to, array, x, y, bytes, direction, stream, ..]| {
            let from = in_array(p, array, [x, y, 0], [0; 3])?.address;
            copy(p, flat([to, from], [claims(direction)?[0], Device], bytes), stream)
        },
    ),
    ("cuMemcpyHtoA cuMemcpyHtoAAsync cuMemcpyDtoA", |p, [array, x, from, bytes, stream, ..]| {
        let to = in_array(p, array, [x, 0, 0], [bytes, 1, 1])?.address;
        copy(p, flat([to, from], [Device, Either], bytes), stream)
    }),
    ("cuMemcpyAtoH cuMemcpyAtoHAsync cuMemcpyAtoD", |p, [to, array, x, bytes, stream, ..]| {
        let from = in_array(p, array, [x, 0, 0], [bytes, 1, 1])?.address;
        copy(p, flat([to, from], [Either, Device], bytes), stream)
    }),
    (
        "cuMemsetD8 cuMemsetD8Async cudaMemset cudaMemsetAsync",
        |p, [to, value, count, stream, ..]| set(p, rows_of(1, [to, 0, value, count, 1]), stream),
    ),
    ("cuMemsetD16 cuMemsetD16Async", |p, [to, value, count, stream, ..]| {
        set(p, rows_of(2, [to, 0, value, count, 1]), stream)
    }),
    ("cuMemsetD32 cuMemsetD32Async", |p, [to, value, count, stream, ..]| {
        set(p, rows_of(4, [to, 0, value, count, 1]), stream)
    }),
    (
        "cuMemsetD2D8 cuMemsetD2D8Async cudaMemset2D cudaMemset2DAsync",
        |p, [a, b, c, d, e, stream, ..]| set(p, rows_of(1, [a, b, c, d, e]), stream),
    ),
    ("cuMemsetD2D16 cuMemsetD2D16Async", |p, [a, b, c, d, e, stream, ..]| {
        set(p, rows_of(2, [a, b, c, d, e]), stream)
    }),
    ("cuMemsetD2D32 cuMemsetD2D32Async", |p, [a, b, c, d, e, stream, ..]| {
        set(p, rows_of(4, [a, b, c, d, e]), stream)
    }),
    // Its two structs go on the stack, after the six words of the registers.
    (
        "cudaMemset3D cudaMemset3DAsync",
        |p, [value, stream, _, _, _, _, to, pitch, _, rows, width, height, depth, ..]| {
            let (to, pattern) = (side(to, Device, pitch, rows, [0; 3]), vec![value as u8]);
            set(p, Fill { to, pattern, extent: [width, height, depth] }, stream)
        },
    ),
];

/// The live stream of the call in hand, and whether it was given one.
fn stream_of(p: &mut Process, argument: u64) -> Result<(Handle, bool)> {
    let is_async = p.reporter.site.function.ends_with("Async");
    Ok((order::stream(p, if is_async { argument } else { 0 })?, is_async))
}

pub fn copy(p: &mut Process, transfer: Transfer, stream: u64) -> Result {
    let (stream, is_async) = stream_of(p, stream)?;
    if transfer.extent.contains(&0) {
        return Ok(());
    }
    let returns = check_copy(p, &transfer, is_async)?;
    queue::submit(p, stream, Task::Copy(transfer), returns)
}

fn set(p: &mut Process, fill: Fill, stream: u64) -> Result {
    let (stream, is_async) = stream_of(p, stream)?;
    if fill.extent.contains(&0) {
        return Ok(());
    }
    let returns = check_fill(p, &fill, is_async)?;
    queue::submit(p, stream, Task::Set(fill), returns)
}

/// Where a `cudaMemcpyKind` says that the destination and the source are.
pub fn claims(direction: u64) -> Result<[Claim; 2]> {
    let all = [[Host, Host], [Device, Host], [Host, Device], [Device, Device], [Either, Either]];
    all.get(direction as u32 as usize).copied().ok_or(Status::INVALID_DIRECTION)
}

pub fn side(base: u64, claim: Claim, pitch: u64, rows: u64, [x, y, z]: [u64; 3]) -> Side {
    let offset = z.wrapping_mul(rows).wrapping_add(y).wrapping_mul(pitch).wrapping_add(x);
    Side { address: base.wrapping_add(offset), claim, pitch, rows }
}

/// A box within an array. Its x is in bytes.
fn in_array(p: &mut Process, handle: u64, at: [u64; 3], extent: Extent) -> Result<Side> {
    let shape @ [pitch, rows, _] = arrays::array(p, handle)?.shape();
    if let Some(axis) = (0..3).find(|&axis| at[axis].saturating_add(extent[axis]) > shape[axis]) {
        let (end, units) =
            (at[axis].saturating_add(extent[axis]), ["bytes in a row", "rows", "slices"][axis]);
        let deed = format!("needs an array of {end} {units}, and it has {}", shape[axis]);
        let cure =
            "check the extent: a 2D copy counts its width in bytes, and cudaMemcpy3D in texels";
        let mistake = p.reporter.mistake(FaultKind::OutOfBounds, &deed, "", cure);
        return Err(p.reporter.refuse(mistake, Status::INVALID_VALUE));
    }
    Ok(side(handle, Device, pitch, rows, at))
}

/// The side that a `CUmemorytype` picks.
fn typed(
    p: &mut Process,
    kind: u64,
    [host, device, array]: [u64; 3],
    [pitch, rows]: [u64; 2],
    at: [u64; 3],
    extent: Extent,
) -> Result<Side> {
    match kind as u32 {
        1 => Ok(side(host, Host, pitch, rows, at)),
        2 => Ok(side(device, Device, pitch, rows, at)),
        3 => in_array(p, array, at, extent),
        4 => Ok(side(device, Either, pitch, rows, at)),
        _ => Err(Status::INVALID_VALUE),
    }
}

pub fn flat(addresses: [u64; 2], claims: [Claim; 2], bytes: u64) -> Transfer {
    let [to, from] = [0, 1].map(|end| side(addresses[end], claims[end], 0, 0, [0; 3]));
    Transfer { to, from, extent: [bytes, 1, 1] }
}

pub fn to_symbol(
    p: &mut Process,
    [to, from, bytes, offset, direction]: [u64; 5],
) -> Result<Transfer> {
    let (to, claims) = (symbol(p, to)?.0.wrapping_add(offset), claims(direction)?);
    require(claims[0] != Host).map_err(|_| Status::INVALID_DIRECTION)?;
    Ok(flat([to, from], claims, bytes))
}

pub fn from_symbol(
    p: &mut Process,
    [to, from, bytes, offset, direction]: [u64; 5],
) -> Result<Transfer> {
    let (from, claims) = (symbol(p, from)?.0.wrapping_add(offset), claims(direction)?);
    require(claims[1] != Host).map_err(|_| Status::INVALID_DIRECTION)?;
    Ok(flat([to, from], claims, bytes))
}

/// From the driver's `CUDA_MEMCPY3D`, or the runtime's `cudaMemcpy3DParms`.
pub fn described(p: &mut Process, description: u64) -> Result<Transfer> {
    if !p.call.is_runtime {
        let words: [u64; 25] = p.program.words(description)?;
        let extent = [words[22], words[23], words[24]];
        let [from, to] = [0, 11].map(|at| {
            let [x, y, z, _, kind, host, device, array, _, pitch, rows] =
                std::array::from_fn(|field| words[at + field]);
            typed(p, kind, [host, device, array], [pitch, rows], [x, y, z], extent)
        });
        return Ok(Transfer { to: to?, from: from?, extent });
    }
    let words: [u64; 20] = p.program.words(description)?;
    let [to_claim, from_claim] = claims(words[19])?;
    // With an array on either side, the width is in its texels.
    let array = [words[0], words[8]].into_iter().find(|&array| array != 0);
    let unit = array.map_or(Ok(1), |it| arrays::array(p, it).map(|it| it.format.texel_bytes()))?;
    let extent = [words[16].saturating_mul(unit), words[17], words[18]];
    let [from, to] =
        [(0, from_claim), (8, to_claim)].map(|(at, claim)| {
            match std::array::from_fn(|field| words[at + field]) {
                [0, x, y, z, address, pitch, _, rows] => {
                    Ok(side(address, claim, pitch, rows, [x, y, z]))
                }
                [array, x, y, z, ..] => in_array(p, array, [x.saturating_mul(unit), y, z], extent),
            }
        });
    Ok(Transfer { to: to?, from: from?, extent })
}

/// A memset of elements of this size.
pub fn rows_of(size: usize, [to, pitch, value, count, height]: [u64; 5]) -> Fill {
    let (pattern, width) =
        (value.to_le_bytes()[..size].to_vec(), count.saturating_mul(size as u64));
    Fill { to: side(to, Device, pitch, 0, [0; 3]), pattern, extent: [width, height, 1] }
}
