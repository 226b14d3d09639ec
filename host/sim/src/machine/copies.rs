//! Asynchronous copies: `cp.async`, and tiles moved by the copy engine.
//!
//! The bytes move at once, but in the name of an engine. Until a thread has waited for that engine,
//! it does not know of the engine's accesses, and so touching the same bytes is a race.

use warplab_ptx::Type;

use super::mbarrier::Mbarriers;
use super::port::{self, Port};
use super::tensor_map::{TensorMap, swizzle};
use crate::alu::Row;
use crate::checks::{Clock, Steps, bounds};
use crate::error::{Step, Stop};
use crate::h100;
use crate::kernel::instruction::Engine;
use crate::lanes::Lanes;
use crate::memory::{Mover, Place, RegionId, Request, address};
use crate::report::Action;
use crate::threads::{Operands, ZEROS};

pub fn copy(port: &mut Port, operands: &Operands, lanes: Lanes, bytes: usize) {
    let [to, from, limits] = [0, 1, 2].map(|index| operands.input(index));
    let mut rows = [ZEROS; 4];
    let read = Request::plain(Action::Read, from, lanes, Type::B32, bytes / 4).by(Mover::Copies);
    transfer_up_to(port, &read, &limits.map(|limit| (limit as u32).into()), &mut rows);
    let write = Request::plain(Action::Write, to, lanes, Type::B32, bytes / 4).by(Mover::Copies);
    port.transfer(&write, &mut rows);
}

/// Moves only each lane's first `limits` bytes of a request for 32-bit words.
fn transfer_up_to(port: &mut Port, request: &Request, limits: &Row, rows: &mut [Row; 4]) {
    let size = request.bytes() as u64;
    // A misaligned piece is moved whole, which has it reported.
    let whole = request.lanes.matching(|lane| {
        limits[lane] >= size || limits[lane] > 0 && !request.addresses[lane].is_multiple_of(size)
    });
    port.transfer(&request.of(whole), rows);
    let partial = (request.lanes - whole).matching(|lane| limits[lane] > 0);
    let unit = partial.iter().fold(4, |all, lane| all | limits[lane]).trailing_zeros();
    let ty = [Type::B8, Type::B16, Type::B32][unit as usize];
    for offset in (0..if partial.any() { size } else { 0 }).step_by(ty.bytes()) {
        let (word, shift) = (&mut rows[offset as usize / 4], 8 * (offset % 4));
        let addresses = request.addresses.map(|address| address.wrapping_add(offset));
        let lanes = partial.matching(|lane| offset < limits[lane]);
        let mut piece = [word.map(|value| value >> shift)];
        port.transfer(
            &Request { addresses: &addresses, lanes, ty, count: 1, ..*request },
            &mut piece,
        );
        lanes.iter().for_each(|lane| word[lane] |= ty.extend(piece[0][lane]) << shift);
    }
}

pub fn bulk_load(
    port: &mut Port,
    mbarriers: &mut Mbarriers,
    operands: &Operands,
    lane: usize,
    tile: bool,
    multicast: bool,
) -> Step {
    let [shared, mbarrier, ranks] = [0, 4, 5].map(|index| operands.input(index)[lane]);
    // A multicast lands at the same offsets in each block that its mask names.
    let targets = match multicast {
        true => Lanes(ranks as u32 & 0xff)
            .iter()
            .map(|rank| (address::in_block(shared, rank), address::in_block(mbarrier, rank)))
            .collect(),
        false => vec![(shared, mbarrier)],
    };
    for (shared, mbarrier) in targets {
        let key = mbarriers.find(port, Lanes::only(lane), mbarrier)?;
        let agent = mbarriers.agent(key);
        let bytes = move_bulk(
            port,
            operands,
            Mover::Engine { agent, issuer: lane },
            tile,
            shared,
            Action::Write,
        )?;
        let clock = Clock::of(Steps::over(agent..agent + 1, port.order.timeline.tick()));
        mbarriers.advance(key, 0, -bytes, &clock);
    }
    Ok(())
}

pub fn bulk_store(port: &mut Port, operands: &Operands, lane: usize, tile: bool) -> Step {
    let at = port.order.at;
    let agent = at.grid.shape.engine_of(at.seat.agent(lane), Engine::Store);
    let shared = operands.input(0)[lane];
    move_bulk(port, operands, Mover::Engine { agent, issuer: lane }, tile, shared, Action::Read)?;
    port.order.begin_store(lane);
    Ok(())
}

/// `in_shared` is what happens to shared memory. Returns the size of the copy in bytes.
fn move_bulk(
    port: &mut Port,
    operands: &Operands,
    mover: Mover,
    tile: bool,
    shared: u64,
    in_shared: Action,
) -> Step<i64> {
    let addresses = [shared; 32];
    let start = Request::plain(in_shared, &addresses, Lanes::only(0), Type::B32, 4).by(mover);
    let issuer = start.issuer(0);
    let [global, x, y] = [1, 2, 3].map(|index| operands.input(index)[issuer]);
    if !tile {
        let bytes = u64::from(x as u32);
        if !bytes.is_multiple_of(16) || bytes > h100::MAX_SHARED_BYTES.into() {
            return Err(port.reporter.trap(issuer, "asked for a bulk copy that is no multiple of 16 bytes, or larger than shared memory"));
        }
        move_pieces(port, &start, bytes / 16, |n| {
            (shared.wrapping_add(16 * n), global.wrapping_add(16 * n), 16)
        });
        return Ok(bytes as i64);
    }

    let in_global = matches!(port.resolve(global), Place::Region(RegionId::Global(_), _));
    let Some(map) = in_global.then(|| port.peek(global, 128)).flatten().and_then(TensorMap::decode)
    else {
        return Err(port
            .reporter
            .trap(issuer, "gave the copy engine an address that holds no valid tensor map"));
    };
    let (left, top) = (i64::from(x as i32) * map.element_bytes as i64, i64::from(y as i32));
    if left % 16 != 0 {
        return Err(port
            .reporter
            .trap(issuer, "asked for a tile that does not start on a multiple of 16 bytes"));
    }
    if let (false, Place::Region(id, origin)) = (shared.is_multiple_of(128), port.resolve(shared)) {
        let (region, _) = port::pick(port.global, port.shared, id);
        let offsets = [shared.wrapping_sub(origin) as i64; 32];
        bounds::report_misaligned(&mut port.reporter, region, &offsets, &start, 128);
        return Err(Stop::Fault);
    }
    move_pieces(port, &start, 8 * map.tile_rows, |n| {
        let (row, column) =
            ((n / 8).wrapping_add_signed(top), (n % 8 * 16).wrapping_add_signed(left));
        let in_matrix =
            map.address.wrapping_add(row.wrapping_mul(map.row_stride_bytes)).wrapping_add(column);
        let row_bytes = if row < map.rows { map.cols.saturating_mul(map.element_bytes) } else { 0 };
        (swizzle(shared.wrapping_add(16 * n), 128), in_matrix, row_bytes.saturating_sub(column))
    });
    Ok(128 * map.tile_rows as i64)
}

/// Moves pieces of 16 bytes, one for each lane at a time. `piece` gives each one's shared
/// address, its global address, and how many bytes global memory has there.
fn move_pieces(
    port: &mut Port,
    in_shared: &Request,
    count: u64,
    piece: impl Fn(u64) -> (u64, u64, u64),
) {
    for first in (0..count).step_by(32) {
        let pieces: [_; 32] = std::array::from_fn(|lane| piece(first + lane as u64));
        let (near, far, limits) = (pieces.map(|p| p.0), pieces.map(|p| p.1), pieces.map(|p| p.2));
        let lanes = Lanes::below((count - first) as usize);
        let near = Request { addresses: &near, lanes, ..*in_shared };
        let far = |action| Request::plain(action, &far, lanes, near.ty, near.count).by(near.mover);
        let mut rows = [ZEROS; 4];
        if near.action == Action::Write {
            transfer_up_to(port, &far(Action::Read), &limits, &mut rows);
            port.transfer(&near, &mut rows);
        } else {
            // What lies outside the matrix is never stored, so it need not have been written.
            port.transfer(
                &Request { lanes: lanes.matching(|lane| limits[lane] > 0), ..near },
                &mut rows,
            );
            transfer_up_to(port, &far(Action::Write), &limits, &mut rows);
        }
    }
}
