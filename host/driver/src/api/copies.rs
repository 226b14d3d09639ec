//! Copies and memsets. Each `Async` function is its namesake with a stream after the other arguments.

use super::modules::symbol;
use super::{Table, check_device};
use crate::state::operations::Claim::{self, Device, Either, Host};
use crate::state::operations::{Fill, Side, Task, Transfer};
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
        let [from, to] = [0, 7].map(|at| {
            let [x, y, kind, host, device, array, pitch] =
                std::array::from_fn(|field| words[at + field]);
            typed(p, kind, [host, device, array], [pitch, 0], [x, y, 0])
        });
        copy(p, Transfer { to: to?, from: from?, extent: [words[14], words[15], 1] }, stream)
    }),
    (
        "cuMemcpy3D cuMemcpy3DAsync cudaMemcpy3D cudaMemcpy3DAsync",
        |p, [description, stream, ..]| {
            described(p, description).and_then(|transfer| copy(p, transfer, stream))
        },
    ),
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

/// The side that a `CUmemorytype` picks.
fn typed(
    p: &mut Process,
    kind: u64,
    [host, device, _array]: [u64; 3],
    [pitch, rows]: [u64; 2],
    at: [u64; 3],
) -> Result<Side> {
    match kind as u32 {
        1 => Ok(side(host, Host, pitch, rows, at)),
        2 => Ok(side(device, Device, pitch, rows, at)),
        3 => Err(p
            .reporter
            .unsupported("the program copies a CUDA array, which the simulated GPU lacks")),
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
        let [from, to] = [0, 11].map(|at| {
            let [x, y, z, _, kind, host, device, array, _, pitch, rows] =
                std::array::from_fn(|field| words[at + field]);
            typed(p, kind, [host, device, array], [pitch, rows], [x, y, z])
        });
        return Ok(Transfer { to: to?, from: from?, extent: [words[22], words[23], words[24]] });
    }
    let words: [u64; 20] = p.program.words(description)?;
    let [to_claim, from_claim] = claims(words[19])?;
    let [from, to] = [(0, from_claim), (8, to_claim)].map(|(at, claim)| {
        let [_array, x, y, z, address, pitch, _, rows] =
            std::array::from_fn(|field| words[at + field]);
        side(address, claim, pitch, rows, [x, y, z])
    });
    Ok(Transfer { to, from, extent: [words[16], words[17], words[18]] })
}

/// A memset of elements of this size.
pub fn rows_of(size: usize, [to, pitch, value, count, height]: [u64; 5]) -> Fill {
    let (pattern, width) =
        (value.to_le_bytes()[..size].to_vec(), count.saturating_mul(size as u64));
    Fill { to: side(to, Device, pitch, 0, [0; 3]), pattern, extent: [width, height, 1] }
}
