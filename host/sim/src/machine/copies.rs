//! Asynchronous copies: `cp.async`, and tiles moved by TMA.
//!
//! The bytes move at once, but in the name of an engine. Until a thread has waited for that engine,
//! it does not know of the engine's accesses, and so touching the same bytes is a race.

use warplab_ptx::Type;

use super::mbarrier::Mbarriers;
use super::port::{self, Port};
use crate::alu::{Function, Operation};
use crate::checks::taint::Marks;
use crate::checks::{Clock, Steps, bounds};
use crate::error::{Step, Stop};
use crate::h100;
use crate::kernel::instruction::Engine;
use crate::lanes::Lanes;
use crate::memory::moving::Pieces;
use crate::memory::tensor_map::{ALIGNMENT, Piece, TensorMap, swizzle};
use crate::memory::{Mover, Place, RegionId, Request, address};
use crate::report::Action;
use crate::rows::Words;
use crate::threads::{Operands, ZEROS};

pub fn copy(port: &mut Port, operands: &Operands, lanes: Lanes, bytes: usize) {
    let (to, from) = (&operands.input(0), &operands.input(1));
    let read = Request::plain(Action::Read, from, lanes, Type::B32, bytes / 4).by(Mover::Copies);
    let (pieces, mut marks) = load_up_to(port, &read, &operands.words(2));
    let write = Request::plain(Action::Write, to, lanes, Type::B32, bytes / 4).by(Mover::Copies);
    port.store_pieces(&write, &pieces, &mut marks);
}

/// Loads only each lane's first `limits` bytes of a request for 32-bit words.
fn load_up_to(port: &mut Port, request: &Request, limits: &Words) -> (Pieces, Marks) {
    let size = request.bytes() as u32;
    let short = request.lanes.matching(|lane| limits[lane] < size);
    // A misaligned piece is moved whole, which has it reported.
    let short = short
        .filter(|lane| limits[lane] == 0 || request.addresses[lane].is_multiple_of(size.into()));
    let (mut pieces, mut marks) = port.load_pieces(&request.of(request.lanes - short));
    let partial = short.filter(|lane| limits[lane] > 0);
    let unit = partial.iter().fold(4, |all, lane| all | limits[lane]).trailing_zeros();
    let ty = [Type::B8, Type::B16, Type::B32][unit as usize];
    for offset in (0..if partial.any() { size } else { 0 }).step_by(ty.bytes()) {
        let (word, shift) = (offset as usize / 4, 8 * (offset % 4));
        let addresses = request.addresses.map(|address| address.wrapping_add(offset.into()));
        let lanes = partial.matching(|lane| offset < limits[lane]);
        let (mut piece, mut of_piece) = ([ZEROS], Marks::default());
        port.transfer(
            &Request { addresses: &addresses, lanes, ty, count: 1, ..*request },
            &mut piece,
            &mut of_piece,
        );
        lanes
            .iter()
            .for_each(|lane| pieces[lane][word] |= (ty.extend(piece[0][lane]) as u32) << shift);
        if let Some(source) = of_piece[0].source() {
            let mark = &mut marks[word];
            lanes.iter().for_each(|lane| mark.add(lane, of_piece[0].bits(lane) << shift, source));
        }
    }
    (pieces, marks)
}

pub fn bulk_load(
    port: &mut Port,
    mbarriers: &mut Mbarriers,
    operands: &Operands,
    lane: usize,
    tile: bool,
    multicast: bool,
) -> Step {
    let [shared, mbarrier, ranks] = [0, 1, 2].map(|index| operands.lane(index, lane));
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
    let agent = at.grid.shape.engine_of(at.ids.agent(lane), Engine::Store);
    let shared = operands.lane(0, lane);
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
    let global = operands.lane(3, issuer);
    if !tile {
        let bytes = u64::from(operands.lane(4, issuer) as u32);
        if !bytes.is_multiple_of(16) || bytes > h100::MAX_SHARED_BYTES.into() {
            return Err(port.reporter.trap(issuer, "asked for a bulk copy that is no multiple of 16 bytes, or larger than shared memory"));
        }
        let piece =
            |n| Piece { offset: 16 * n, address: global.wrapping_add(16 * n), available: 16 };
        move_pieces(port, &start, None, (0..bytes / 16).map(piece));
        return Ok(bytes as i64);
    }

    let in_global = matches!(port.resolve(global), Place::Region(RegionId::Global(_), _));
    let Some(map) = in_global.then(|| port.peek(global, 128)).flatten().and_then(TensorMap::decode)
    else {
        return Err(port
            .reporter
            .trap(issuer, "gave TMA an address that holds no valid tensor map"));
    };
    let unfit = &port.order.at.grid.kernel.unfit_for_tma;
    if !global.is_multiple_of(ALIGNMENT as u64)
        || matches!(port.resolve(global), Place::Region(RegionId::Global(it), _) if unfit.contains(&it))
    {
        return Err(port
            .reporter
            .trap(issuer, "gave TMA a tensor map that is not aligned to 64 bytes"));
    }
    let coordinates = 4..operands.instruction.inputs.len();
    let corner: Vec<_> = coordinates.map(|n| i64::from(operands.lane(n, issuer) as i32)).collect();
    let flaw = match 16 * map.pieces() {
        _ if corner.len() != map.dimensions.len() => "has another rank than its tensor map",
        _ if corner[0] * map.element_bytes() as i64 % 16 != 0 => {
            "does not start on a multiple of 16 bytes"
        }
        _ if in_shared == Action::Read && corner.iter().any(|&at| at < 0) => {
            "would be stored from before the array's start"
        }
        bytes if bytes > h100::MAX_SHARED_BYTES.into() => "is larger than shared memory",
        _ => "",
    };
    if !flaw.is_empty() {
        return Err(port.reporter.trap(issuer, &format!("asked for a tile that {flaw}")));
    }
    if let (false, Place::Region(id, origin)) = (shared.is_multiple_of(128), port.resolve(shared)) {
        let (region, _) = port::pick(port.global, port.shared, id);
        let offsets = [shared.wrapping_sub(origin) as i64; 32];
        bounds::report_misaligned(&mut port.reporter, region, &offsets, &start, 128);
        return Err(Stop::Fault);
    }
    move_pieces(port, &start, Some(&map), map.pieces_at(&corner));
    Ok(16 * map.pieces() as i64)
}

/// Moves pieces of 16 bytes, one for each lane at a time.
fn move_pieces(
    port: &mut Port,
    in_shared: &Request,
    map: Option<&TensorMap>,
    mut pieces: impl Iterator<Item = Piece>,
) {
    let (start, width) = (in_shared.addresses[0], map.map_or(16, TensorMap::swizzle_bytes));
    let (mut near, mut far, mut limits) = (ZEROS, ZEROS, [0; 32]);
    loop {
        let mut lanes = Lanes::NONE;
        for (lane, Piece { offset, address, available }) in (0..32).zip(&mut pieces) {
            near[lane] = swizzle(start.wrapping_add(offset), width);
            (far[lane], limits[lane]) = (address, available.min(16) as u32);
            lanes |= Lanes::only(lane);
        }
        if !lanes.any() {
            return;
        }
        let near = Request { addresses: &near, lanes, ..*in_shared };
        let far = |action| Request::plain(action, &far, lanes, near.ty, near.count).by(near.mover);
        if near.action == Action::Write {
            let (mut loaded, mut marks) = load_up_to(port, &far(Action::Read), &limits);
            map.inspect(|map| convert_loaded(map, &limits, &mut loaded));
            port.store_pieces(&near, &loaded, &mut marks);
        } else {
            // What lies outside the array is not stored, except the rest of a piece that starts in it.
            let lanes = lanes.matching(|lane| limits[lane] > 0);
            let (loaded, mut marks) = port.load_pieces(&near.of(lanes));
            let (at, issuer) = (port.order.at, near.issuer(0));
            let agent = at.grid.shape.engine_of(at.ids.agent(issuer), Engine::Delivery);
            port.store_pieces(
                &far(Action::Write).of(lanes).by(Mover::Engine { agent, issuer }),
                &loaded,
                &mut marks,
            );
        }
    }
}

fn convert_loaded(map: &TensorMap, limits: &Words, pieces: &mut Pieces) {
    /// Repeated, it is a NaN of every type.
    const NAN: u32 = 0x7ff7;
    if map.is_tf32() {
        let round = Operation::new(Function::Tf32, Type::F32);
        pieces
            .as_flattened_mut()
            .iter_mut()
            .for_each(|word| *word = round.apply([(*word).into(), 0, 0, 0]) as u32);
    }
    for lane in (0..32).filter(|_| map.fills_with_nan) {
        for half in limits[lane] as usize / 2..8 {
            pieces[lane][half / 2] |= NAN << (half % 2 * 16);
        }
    }
}
