//! The epilogue: how a warpgroup's finished tile gets to C without holding up the tensor cores.
//!
//! It is rounded to 16 bits and set aside in registers. During the first steps of the next tile it
//! leaves, a box of rows at a time, through shared memory and TMA.

use super::tile_scheduler::Tile;
use crate::tilings::persistent::{epilogue_bytes, is_tall, BK, EPILOGUE_BUFFERS, GRAIN};
use cuda_std::thread;
use kit::raw::ampere::{SharedAddress, Swizzled};
use kit::raw::hopper::tma::{self, TensorMap};
use kit::raw::hopper::warpgroup;
use kit::raw::hopper::wgmma::Rounded;
use kit::raw::layout::{WARPGROUP_N, WARPGROUP_THREADS};

/// Two maps of C. The tiles of the first are boxes, and those of the second a grain of rows.
pub type Maps<'a> = [&'a TensorMap; 2];

/// `BOX` is the rows of a box.
pub struct Epilogue<'a, const BM: usize, const BOX: usize> {
    c: Maps<'a>,
    group: usize,
    first_box: SharedAddress,
    /// How many boxes have left in all, and how many of the tile that is held.
    sent: u32,
    sent_of_tile: u32,
    tile: Rounded<BM>,
    place: Tile,
}

impl<'a, const BM: usize, const BOX: usize> Epilogue<'a, BM, BOX> {
    const BOXES: u32 = (BM / BOX) as u32;

    /// `space` is where the first warpgroup's boxes start.
    #[inline(always)]
    pub fn new(space: SharedAddress, group: usize, c: Maps<'a>) -> Self {
        let first_box = space.plus(group * epilogue_bytes(BM));
        Self {
            c,
            group,
            first_box,
            sent: 0,
            sent_of_tile: Self::BOXES,
            tile: Rounded::ZERO,
            place: Tile { top: 0, left: 0, rows: BM as u32 },
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.sent_of_tile == Self::BOXES
    }

    #[inline(always)]
    pub fn hold(&mut self, tile: Rounded<BM>, place: Tile) {
        (self.tile, self.place, self.sent_of_tile) = (tile, place, 0);
    }

    /// # Safety
    /// The whole warpgroup calls this, while it holds a tile.
    #[inline(always)]
    pub unsafe fn send_box(&mut self) {
        let t = thread::thread_idx_x() as usize % WARPGROUP_THREADS;
        let offset = self.sent as usize % EPILOGUE_BUFFERS * Swizzled::<BOX, WARPGROUP_N>::BYTES;
        let outgoing = Swizzled::<BOX, WARPGROUP_N>(self.first_box.plus(offset));
        // Registers cannot be indexed, so each box has code of its own.
        kit::unrolled!(which in 0..BM / BOX => {
            if self.sent_of_tile == which as u32 {
                self.tile.store(which * BOX, outgoing, t);
            }
        });
        tma::fence_proxy_async();
        // The barrier also tells everybody that the next box is free again.
        tma::wait_for_stores::<{ EPILOGUE_BUFFERS - 2 }>();
        warpgroup::sync(self.group);
        if t == 0 {
            self.start_store(self.sent_of_tile as usize * BOX, outgoing);
        }
        (self.sent, self.sent_of_tile) = (self.sent + 1, self.sent_of_tile + 1);
    }

    /// Sends what it holds now, and so frees the registers.
    ///
    /// # Safety
    /// As for [`Self::send_box`].
    #[inline(always)]
    pub unsafe fn send_all(&mut self) {
        while !self.is_empty() {
            self.send_box();
        }
        self.tile = Rounded::ZERO;
    }

    /// Sends a block's last tile with no wait for a free box. With no more steps to hide behind, that
    /// is quicker, and there is room: the warpgroup's own tiles of B, which `spare` gives by number.
    ///
    /// # Safety
    /// As for [`Self::send_box`]. Nothing is on its way to those tiles, and they
    /// have `BM` rows in all.
    #[inline(always)]
    pub unsafe fn send_last(self, spare: impl Fn(usize) -> Swizzled<BK, WARPGROUP_N>) {
        let t = thread::thread_idx_x() as usize % WARPGROUP_THREADS;
        kit::unrolled!(which in 0..BM / BOX => {
            let row = which * BOX;
            let outgoing = Swizzled::<BOX, WARPGROUP_N>(spare(row / BK).from(row % BK, 0).0);
            self.tile.store(row, outgoing, t);
            tma::fence_proxy_async();
            warpgroup::sync(self.group);
            // The warps take turns, since starting a store takes a while.
            if t == which * 32 % WARPGROUP_THREADS {
                self.start_store(row, outgoing);
            }
        });
        // Shared memory must outlast the stores that read it.
        tma::wait_for_stores::<0>();
    }

    /// Of the box that starts at this row of the tile. A tile that is lower than `BM` ends within its
    /// last box, and the rows after that are another block's.
    #[inline(always)]
    unsafe fn start_store(&self, row: usize, from: Swizzled<BOX, WARPGROUP_N>) {
        let ([top, left], rows) = (self.place.origin(), self.place.rows as usize);
        let [boxes, grains] = self.c;
        if !is_tall(BM) || row + BOX < BM || rows == BM {
            boxes.store([top + row, left], from.0);
        } else {
            for within in (0..BOX - GRAIN).step_by(GRAIN).filter(|within| row + within < rows) {
                grains.store([top + row + within, left], from.from(within, 0).0);
            }
        }
        tma::commit_stores();
    }
}
