//! Asynchronous copies: `cp.async`, and tiles moved by the copy engine.
//!
//! The bytes move at once, but in the name of an engine. Until a thread has waited for that engine,
//! it does not know of the engine's accesses, and so touching the same bytes is a race.

use super::access::{Mover, Place, Request};
use super::barrier::NAMED_BARRIERS;
use super::clock::{Clock, Steps};
use super::core::{Core, Next, ZEROS};
use super::memory::{bytes_from, little_endian};
use super::{Step, Stop};
use crate::alu::Row;
use crate::lanes::Lanes;
use crate::ptx::Type;
use crate::ptx::instruction::{AsyncOp, Engine, Instruction};
use crate::{Action, FaultKind, address};

/// A matrix as the copy engine sees it, in tiles whose rows are 128 bytes wide and swizzled.
#[derive(Clone, Copy, Debug)]
pub struct TensorMap {
    pub address: u64,
    pub element_bytes: u64,
    pub rows: u64,
    pub cols: u64,
    pub row_stride_bytes: u64,
    pub tile_rows: u64,
}

/// The driver's own encoding is not published, so the simulator has one of its own.
const SIGNATURE: u64 = u64::from_le_bytes(*b"tile map");

impl TensorMap {
    /// The 128 bytes to pass to a kernel.
    pub fn encode(&self) -> Vec<u8> {
        let Self { address, element_bytes, rows, cols, row_stride_bytes, tile_rows } = *self;
        let mut bytes =
            [SIGNATURE, address, element_bytes, rows, cols, row_stride_bytes, tile_rows]
                .map(u64::to_le_bytes)
                .concat();
        bytes.resize(128, 0);
        bytes
    }

    /// None unless it is one that the driver would have accepted.
    fn decode(bytes: &[u8]) -> Option<Self> {
        let words = bytes.first_chunk::<128>()?;
        let [signature, address, element_bytes, rows, cols, row_stride_bytes, tile_rows] =
            std::array::from_fn(|word| little_endian(&words[8 * word..][..8]));
        let sound = signature == SIGNATURE
            && matches!(element_bytes, 1 | 2 | 4 | 8)
            && (address | row_stride_bytes).is_multiple_of(16)
            && (1..=256).contains(&tile_rows);
        sound.then_some(Self { address, element_bytes, rows, cols, row_stride_bytes, tile_rows })
    }
}

/// Spreads the 16-byte pieces of rows that are `width` bytes wide over the banks.
pub fn swizzle(address: u64, width: u64) -> u64 {
    address ^ (address >> 7 & (width / 16 - 1)) << 4
}

impl Core<'_, '_> {
    pub(super) fn asynchronous(
        &mut self,
        instruction: &Instruction,
        lanes: Lanes,
        op: AsyncOp,
    ) -> Step<Next> {
        match op {
            AsyncOp::Copy { bytes } => self.copy(instruction, lanes, bytes),
            AsyncOp::LoadTile { multicast } => {
                lanes.iter().try_for_each(|lane| self.load_tile(instruction, lane, multicast))?
            }
            AsyncOp::StoreTile => {
                lanes.iter().try_for_each(|lane| self.store_tile(instruction, lane))?
            }
            AsyncOp::WgmmaFence => self.warp.tensor_ready = true,
            AsyncOp::Commit(engine) => {
                let now = self.tick();
                lanes.iter().for_each(|lane| {
                    self.warp.ordering()[lane].engines[engine as usize].pending.push_back(now)
                });
            }
            AsyncOp::Wait(engine, allowed) => {
                return Ok(self.wait_for_groups(lanes, engine, allowed));
            }
        }
        Ok(Next::Following)
    }

    fn wait_for_groups(&mut self, lanes: Lanes, engine: Engine, allowed: usize) -> Next {
        for lane in lanes.iter() {
            let groups = &mut self.warp.ordering()[lane].engines[engine as usize];
            let complete = groups.pending.len().saturating_sub(allowed);
            groups.done = groups.pending.drain(..complete).next_back().unwrap_or(groups.done);
        }
        if engine != Engine::Tensor {
            return Next::Following;
        }
        // A wgmma is the work of four warps, and each of them waits for all of it.
        let agent = self.run.shape.engine_of(self.warp.first_agent(), engine);
        let mut clock = Clock::default();
        clock.near = Steps::over(
            agent..agent + 32,
            self.warp.ordering()[lanes.first()].engines[engine as usize].done,
        );
        let wait =
            self.arrive_at(NAMED_BARRIERS + self.warp_in_block() / 4, Some(4), lanes, &clock);
        self.wait(lanes, wait)
    }

    fn copy(&mut self, instruction: &Instruction, lanes: Lanes, bytes: usize) {
        let [to, from, limits] = [0, 1, 2].map(|index| *self.input(instruction, index));
        let mut rows = [ZEROS; 4];
        let read = Request {
            mover: Mover::Copies,
            ..Request::plain(instruction, Action::Read, &from, lanes, Type::B32, bytes / 4)
        };
        self.transfer_up_to(&read, &limits.map(|limit| (limit as u32).into()), &mut rows);
        let write = Request {
            mover: Mover::Copies,
            ..Request::plain(instruction, Action::Write, &to, lanes, Type::B32, bytes / 4)
        };
        self.transfer(&write, &mut rows);
    }

    /// Moves only each lane's first `limits` bytes of a request for 32-bit words.
    fn transfer_up_to(&mut self, request: &Request, limits: &Row, rows: &mut [Row; 4]) {
        let size = request.bytes() as u64;
        // A misaligned piece is moved whole, which has it reported.
        let whole = request.lanes.matching(|lane| {
            limits[lane] >= size || limits[lane] > 0 && request.addresses[lane] % size != 0
        });
        self.transfer(&Request { lanes: whole, ..*request }, rows);
        let partial = (request.lanes - whole).matching(|lane| limits[lane] > 0);
        let unit = partial.iter().fold(4, |all, lane| all | limits[lane]).trailing_zeros();
        let ty = [Type::B8, Type::B16, Type::B32][unit as usize];
        for offset in (0..if partial.any() { size } else { 0 }).step_by(ty.bytes()) {
            let (word, shift) = (&mut rows[offset as usize / 4], 8 * (offset % 4));
            let addresses = request.addresses.map(|address| address.wrapping_add(offset));
            let lanes = partial.matching(|lane| offset < limits[lane]);
            let mut piece = [word.map(|value| value >> shift)];
            self.transfer(
                &Request { addresses: &addresses, lanes, ty, count: 1, ..*request },
                &mut piece,
            );
            lanes.iter().for_each(|lane| word[lane] |= ty.extend(piece[0][lane]) << shift);
        }
    }

    fn load_tile(&mut self, instruction: &Instruction, lane: usize, multicast: bool) -> Step {
        let [shared, mbarrier, ranks] = [0, 4, 5].map(|index| self.input(instruction, index)[lane]);
        // A multicast lands at the same offsets in each block that its mask names.
        let in_block = |address: u64, rank: usize| {
            address & !(0xf << address::RANK_SHIFT) | (rank as u64 + 1) << address::RANK_SHIFT
        };
        let targets = match multicast {
            true => Lanes(ranks as u32 & 0xff)
                .iter()
                .map(|rank| (in_block(shared, rank), in_block(mbarrier, rank)))
                .collect(),
            false => vec![(shared, mbarrier)],
        };
        for (shared, mbarrier) in targets {
            let key = self.find_mbarrier(instruction, Lanes::only(lane), mbarrier)?;
            let agent = self.cluster.mbarriers[&key].agent;
            let bytes = self.move_tile(
                instruction,
                Mover::Engine { agent, issuer: lane },
                shared,
                Action::Write,
            )?;
            let mut clock = Clock::default();
            clock.near = Steps::over(agent..agent + 1, self.tick());
            self.advance_mbarrier(key, 0, -bytes, &clock);
        }
        Ok(())
    }

    fn store_tile(&mut self, instruction: &Instruction, lane: usize) -> Step {
        let agent = self.run.shape.engine_of(self.warp.first_agent() + lane as u32, Engine::Store);
        let shared = self.input(instruction, 0)[lane];
        self.move_tile(instruction, Mover::Engine { agent, issuer: lane }, shared, Action::Read)?;
        self.warp.ordering()[lane].engines[Engine::Store as usize].latest =
            (self.cluster.now, self.site());
        Ok(())
    }

    /// `in_shared` is what happens to shared memory. Returns the size of the tile in bytes.
    fn move_tile(
        &mut self,
        instruction: &Instruction,
        mover: Mover,
        shared: u64,
        in_shared: Action,
    ) -> Step<i64> {
        let addresses = [shared; 32];
        let tile = Request {
            mover,
            ..Request::plain(instruction, in_shared, &addresses, Lanes::ALL, Type::B32, 4)
        };
        let [map, x, y] = [1, 2, 3].map(|index| self.input(instruction, index)[tile.issuer(0)]);
        let Some(map) = bytes_from(&self.run.state.regions, map).and_then(TensorMap::decode) else {
            return Err(self.report_trap(
                tile.issuer(0),
                "gave the copy engine an address that holds no valid tensor map",
            ));
        };
        let (left, top) = (i64::from(x as i32) * map.element_bytes as i64, i64::from(y as i32));
        if left % 16 != 0 {
            return Err(self.report_trap(
                tile.issuer(0),
                "asked for a tile that does not start on a multiple of 16 bytes",
            ));
        }
        if let (false, Place::Region(region, start)) =
            (shared.is_multiple_of(128), self.resolve(shared).0)
        {
            let offsets = [shared.wrapping_sub(start) as i64; 32];
            self.report_misaligned(
                region,
                &offsets,
                &Request { lanes: Lanes::only(0), ..tile },
                128,
            );
            return Err(Stop::Fault);
        }

        // Each lane takes a piece of 16 bytes, so a warp's worth is four rows.
        for first_row in (0..map.tile_rows).step_by(4) {
            let (mut near, mut far, mut limits) = (ZEROS, ZEROS, ZEROS);
            for piece in 0..32 {
                let (row, column) = (first_row + piece as u64 / 8, piece as u64 % 8 * 16);
                near[piece] = swizzle(shared.wrapping_add(128 * row + column), 128);
                let (row, column) = ((top + row as i64) as u64, (left + column as i64) as u64);
                far[piece] = map
                    .address
                    .wrapping_add(row.wrapping_mul(map.row_stride_bytes))
                    .wrapping_add(column);
                if row < map.rows {
                    limits[piece] =
                        map.cols.saturating_mul(map.element_bytes).saturating_sub(column);
                }
            }
            let lanes = Lanes::below(8 * (map.tile_rows - first_row) as usize);
            let side = |action, addresses| Request {
                mover,
                ..Request::plain(instruction, action, addresses, lanes, Type::B32, 4)
            };
            let mut rows = [ZEROS; 4];
            if in_shared == Action::Write {
                self.transfer_up_to(&side(Action::Read, &far), &limits, &mut rows);
                self.transfer(&side(Action::Write, &near), &mut rows);
            } else {
                // What lies outside the matrix is never stored, so it need not have been written.
                self.transfer(
                    &Request {
                        lanes: lanes.matching(|piece| limits[piece] > 0),
                        ..side(Action::Read, &near)
                    },
                    &mut rows,
                );
                self.transfer_up_to(&side(Action::Write, &far), &limits, &mut rows);
            }
        }
        Ok(128 * map.tile_rows as i64)
    }

    /// A block's shared memory goes to the next block when it exits, even if a store still reads it.
    pub fn check_stores_finished(&mut self, lanes: Lanes) {
        let Some(ordering) = &self.warp.ordering else { return };
        let stores = |lane: usize| &ordering[lane].engines[Engine::Store as usize];
        let unfinished = lanes.matching(|lane| stores(lane).latest.0 > stores(lane).done);
        if unfinished.any() {
            let site = stores(unfinished.first()).latest.1;
            let what = "exits while this tile store may still be reading shared memory".to_owned();
            let cure = "commit the store, and wait for its group before the kernel ends";
            self.report_at(site, FaultKind::Race, unfinished, unfinished.first(), |_| {
                (what, String::new(), None, cure)
            });
        }
    }
}
