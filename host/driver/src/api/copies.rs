//! Copies and memsets. Each `Async` function is its namesake with a stream after the other arguments.

use super::Table;
use super::modules::symbol;
use crate::state::Process;
use crate::status::{Result, Status, require};
use crate::work::copies::Claim::{self, Device, Either, Host};
use crate::work::copies::{Side, copy, set};

pub const FUNCTIONS: Table = &[
    ("cuMemcpy cuMemcpyAsync", |p, [to, from, bytes, stream, ..]| {
        flat(p, [to, from], [Either, Either], bytes, stream)
    }),
    ("cuMemcpyHtoD cuMemcpyHtoDAsync", |p, [to, from, bytes, stream, ..]| {
        flat(p, [to, from], [Device, Host], bytes, stream)
    }),
    ("cuMemcpyDtoH cuMemcpyDtoHAsync", |p, [to, from, bytes, stream, ..]| {
        flat(p, [to, from], [Host, Device], bytes, stream)
    }),
    ("cuMemcpyDtoD cuMemcpyDtoDAsync", |p, [to, from, bytes, stream, ..]| {
        flat(p, [to, from], [Device, Device], bytes, stream)
    }),
    (
        "cuMemcpyPeer cuMemcpyPeerAsync cudaMemcpyPeer cudaMemcpyPeerAsync",
        |p, [to, _, from, _, bytes, stream, ..]| {
            flat(p, [to, from], [Device, Device], bytes, stream)
        },
    ),
    ("cudaMemcpy cudaMemcpyAsync", |p, [to, from, bytes, direction, stream, ..]| {
        flat(p, [to, from], claims(direction)?, bytes, stream)
    }),
    (
        "cudaMemcpyToSymbol cudaMemcpyToSymbolAsync",
        |p, [to, from, bytes, offset, direction, stream, ..]| {
            let (to, claims) = (symbol(p, to)?.0.wrapping_add(offset), claims(direction)?);
            require(claims[0] != Host).map_err(|_| Status::INVALID_DIRECTION)?;
            flat(p, [to, from], claims, bytes, stream)
        },
    ),
    (
        "cudaMemcpyFromSymbol cudaMemcpyFromSymbolAsync",
        |p, [to, from, bytes, offset, direction, stream, ..]| {
            let (from, claims) = (symbol(p, from)?.0.wrapping_add(offset), claims(direction)?);
            require(claims[1] != Host).map_err(|_| Status::INVALID_DIRECTION)?;
            flat(p, [to, from], claims, bytes, stream)
        },
    ),
    (
        "cudaMemcpy2D cudaMemcpy2DAsync",
        |p, [to, to_pitch, from, from_pitch, width, height, direction, stream, ..]| {
            let [to_claim, from_claim] = claims(direction)?;
            let (to, from) = (
                side(to, to_claim, to_pitch, 0, [0; 3]),
                side(from, from_claim, from_pitch, 0, [0; 3]),
            );
            copy(p, to, from, [width, height, 1], on(p, stream))
        },
    ),
    ("cuMemcpy2D cuMemcpy2DUnaligned cuMemcpy2DAsync", |p, [description, stream, ..]| {
        let words: [u64; 16] = p.program.words(description)?;
        let [from, to] = [0, 7].map(|at| {
            let [x, y, kind, host, device, _array, pitch] =
                std::array::from_fn(|field| words[at + field]);
            typed(p, kind, host, device)
                .map(|(address, claim)| side(address, claim, pitch, 0, [x, y, 0]))
        });
        copy(p, to?, from?, [words[14], words[15], 1], on(p, stream))
    }),
    ("cuMemcpy3D cuMemcpy3DAsync", |p, [description, stream, ..]| {
        let words: [u64; 25] = p.program.words(description)?;
        let [from, to] = [0, 11].map(|at| {
            let [x, y, z, _, kind, host, device, _array, _, pitch, rows] =
                std::array::from_fn(|field| words[at + field]);
            typed(p, kind, host, device)
                .map(|(address, claim)| side(address, claim, pitch, rows, [x, y, z]))
        });
        copy(p, to?, from?, [words[22], words[23], words[24]], on(p, stream))
    }),
    ("cudaMemcpy3D cudaMemcpy3DAsync", |p, [description, stream, ..]| {
        let words: [u64; 20] = p.program.words(description)?;
        let [to_claim, from_claim] = claims(words[19])?;
        let [from, to] = [(0, from_claim), (8, to_claim)].map(|(at, claim)| {
            let [_array, x, y, z, address, pitch, _, rows] =
                std::array::from_fn(|field| words[at + field]);
            side(address, claim, pitch, rows, [x, y, z])
        });
        copy(p, to, from, [words[16], words[17], words[18]], on(p, stream))
    }),
    (
        "cuMemsetD8 cuMemsetD8Async cudaMemset cudaMemsetAsync",
        |p, [to, value, count, stream, ..]| fill(p, 1, [to, 0, value, count, 1, stream]),
    ),
    ("cuMemsetD16 cuMemsetD16Async", |p, [to, value, count, stream, ..]| {
        fill(p, 2, [to, 0, value, count, 1, stream])
    }),
    ("cuMemsetD32 cuMemsetD32Async", |p, [to, value, count, stream, ..]| {
        fill(p, 4, [to, 0, value, count, 1, stream])
    }),
    (
        "cuMemsetD2D8 cuMemsetD2D8Async cudaMemset2D cudaMemset2DAsync",
        |p, [a, b, c, d, e, f, ..]| fill(p, 1, [a, b, c, d, e, f]),
    ),
    ("cuMemsetD2D16 cuMemsetD2D16Async", |p, [a, b, c, d, e, f, ..]| {
        fill(p, 2, [a, b, c, d, e, f])
    }),
    ("cuMemsetD2D32 cuMemsetD2D32Async", |p, [a, b, c, d, e, f, ..]| {
        fill(p, 4, [a, b, c, d, e, f])
    }),
    // Its two structs go on the stack, after the six words of the registers.
    (
        "cudaMemset3D cudaMemset3DAsync",
        |p, [value, stream, .., to, pitch, _, rows, width, height, depth]| {
            set(
                p,
                side(to, Device, pitch, rows, [0; 3]),
                &[value as u8],
                [width, height, depth],
                on(p, stream),
            )
        },
    ),
];

fn on(p: &Process, stream: u64) -> Option<u64> {
    p.reporter.site.function.ends_with("Async").then_some(stream)
}

/// Where a `cudaMemcpyKind` says that the destination and the source are.
fn claims(direction: u64) -> Result<[Claim; 2]> {
    let all = [[Host, Host], [Device, Host], [Host, Device], [Device, Device], [Either, Either]];
    all.get(direction as u32 as usize).copied().ok_or(Status::INVALID_DIRECTION)
}

/// The address that a `CUmemorytype` picks.
fn typed(p: &mut Process, kind: u64, host: u64, device: u64) -> Result<(u64, Claim)> {
    match kind as u32 {
        1 => Ok((host, Host)),
        2 => Ok((device, Device)),
        3 => Err(p
            .reporter
            .unsupported("the program copies a CUDA array, which the simulated GPU lacks")),
        4 => Ok((device, Either)),
        _ => Err(Status::INVALID_VALUE),
    }
}

fn side(base: u64, claim: Claim, pitch: u64, rows: u64, [x, y, z]: [u64; 3]) -> Side {
    let offset = z.wrapping_mul(rows).wrapping_add(y).wrapping_mul(pitch).wrapping_add(x);
    Side { address: base.wrapping_add(offset), claim, pitch, rows }
}

fn flat(
    p: &mut Process,
    addresses: [u64; 2],
    claims: [Claim; 2],
    bytes: u64,
    stream: u64,
) -> Result {
    let [to, from] = [0, 1].map(|end| side(addresses[end], claims[end], 0, 0, [0; 3]));
    copy(p, to, from, [bytes, 1, 1], on(p, stream))
}

fn fill(
    p: &mut Process,
    size: usize,
    [to, pitch, value, count, height, stream]: [u64; 6],
) -> Result {
    let extent = [count.saturating_mul(size as u64), height, 1];
    set(p, side(to, Device, pitch, 0, [0; 3]), &value.to_le_bytes()[..size], extent, on(p, stream))
}
