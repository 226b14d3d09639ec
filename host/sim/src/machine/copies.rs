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
            AsyncOp::BulkLoad { tile, multicast } => lanes
                .iter()
                .try_for_each(|lane| self.bulk_load(instruction, lane, tile, multicast))?,
            AsyncOp::BulkStore { tile } => {
                lanes.iter().try_for_each(|lane| self.bulk_store(instruction, lane, tile))?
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
            limits[lane] >= size
                || limits[lane] > 0 && !request.addresses[lane].is_multiple_of(size)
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

    fn bulk_load(
        &mut self,
        instruction: &Instruction,
        lane: usize,
        tile: bool,
        multicast: bool,
    ) -> Step {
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
            let bytes = self.move_bulk(
                instruction,
                Mover::Engine { agent, issuer: lane },
                tile,
                shared,
                Action::Write,
            )?;
            let mut clock = Clock::default();
            clock.near = Steps::over(agent..agent + 1, self.tick());
            self.advance_mbarrier(key, 0, -bytes, &clock);
        }
        Ok(())
    }

    fn bulk_store(&mut self, instruction: &Instruction, lane: usize, tile: bool) -> Step {
        let agent = self.run.shape.engine_of(self.warp.first_agent() + lane as u32, Engine::Store);
        let shared = self.input(instruction, 0)[lane];
        self.move_bulk(
            instruction,
            Mover::Engine { agent, issuer: lane },
            tile,
            shared,
            Action::Read,
        )?;
        self.warp.ordering()[lane].engines[Engine::Store as usize].latest =
            (self.cluster.now, self.site());
        Ok(())
    }

    /// `in_shared` is what happens to shared memory. Returns the size of the copy in bytes.
    fn move_bulk(
        &mut self,
        instruction: &Instruction,
        mover: Mover,
        tile: bool,
        shared: u64,
        in_shared: Action,
    ) -> Step<i64> {
        let addresses = [shared; 32];
        let start = Request {
            mover,
            ..Request::plain(instruction, in_shared, &addresses, Lanes::only(0), Type::B32, 4)
        };
        let issuer = start.issuer(0);
        let [global, x, y] = [1, 2, 3].map(|index| self.input(instruction, index)[issuer]);
        if !tile {
            let bytes = u64::from(x as u32);
            if !bytes.is_multiple_of(16) || bytes > crate::MAX_SHARED_BYTES.into() {
                return Err(self.report_trap(issuer, "asked for a bulk copy that is no multiple of 16 bytes, or larger than shared memory"));
            }
            self.move_pieces(&start, bytes / 16, |n| {
                (shared.wrapping_add(16 * n), global.wrapping_add(16 * n), 16)
            });
            return Ok(bytes as i64);
        }

        let Some(map) = bytes_from(&self.run.state.regions, global).and_then(TensorMap::decode)
        else {
            return Err(self.report_trap(
                issuer,
                "gave the copy engine an address that holds no valid tensor map",
            ));
        };
        let (left, top) = (i64::from(x as i32) * map.element_bytes as i64, i64::from(y as i32));
        if left % 16 != 0 {
            return Err(self.report_trap(
                issuer,
                "asked for a tile that does not start on a multiple of 16 bytes",
            ));
        }
        if let (false, Place::Region(region, origin)) =
            (shared.is_multiple_of(128), self.resolve(shared).0)
        {
            self.report_misaligned(region, &[shared.wrapping_sub(origin) as i64; 32], &start, 128);
            return Err(Stop::Fault);
        }
        self.move_pieces(&start, 8 * map.tile_rows, |n| {
            let (row, column) =
                ((n / 8).wrapping_add_signed(top), (n % 8 * 16).wrapping_add_signed(left));
            let in_matrix = map
                .address
                .wrapping_add(row.wrapping_mul(map.row_stride_bytes))
                .wrapping_add(column);
            let row_bytes =
                if row < map.rows { map.cols.saturating_mul(map.element_bytes) } else { 0 };
            (swizzle(shared.wrapping_add(16 * n), 128), in_matrix, row_bytes.saturating_sub(column))
        });
        Ok(128 * map.tile_rows as i64)
    }

    /// Moves pieces of 16 bytes, one for each lane at a time. `piece` gives each one's shared
    /// address, its global address, and how many bytes global memory has there.
    fn move_pieces(
        &mut self,
        in_shared: &Request,
        count: u64,
        piece: impl Fn(u64) -> (u64, u64, u64),
    ) {
        for first in (0..count).step_by(32) {
            let pieces: [_; 32] = std::array::from_fn(|lane| piece(first + lane as u64));
            let (near, far, limits) =
                (pieces.map(|p| p.0), pieces.map(|p| p.1), pieces.map(|p| p.2));
            let lanes = Lanes::below((count - first) as usize);
            let near = Request { addresses: &near, lanes, ..*in_shared };
            let far = |action| Request {
                mover: near.mover,
                ..Request::plain(near.instruction, action, &far, lanes, near.ty, near.count)
            };
            let mut rows = [ZEROS; 4];
            if near.action == Action::Write {
                self.transfer_up_to(&far(Action::Read), &limits, &mut rows);
                self.transfer(&near, &mut rows);
            } else {
                // What lies outside the matrix is never stored, so it need not have been written.
                self.transfer(
                    &Request { lanes: lanes.matching(|lane| limits[lane] > 0), ..near },
                    &mut rows,
                );
                self.transfer_up_to(&far(Action::Write), &limits, &mut rows);
            }
        }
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
