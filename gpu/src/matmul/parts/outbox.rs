//! How a warpgroup's finished tile gets to C without holding up the tensor cores.
//!
//! It is rounded to 16 bits and set aside in registers. During the first steps of the next tile it
//! leaves, a box of rows at a time, through shared memory and the copy engine.

use crate::tilings::ring::{outbox_bytes, DEPTH, OUTBOXES};
use cuda_std::thread;
use kit::raw::ampere::{SharedAddress, Swizzled};
use kit::raw::hopper::tma::{self, TensorMap};
use kit::raw::hopper::warpgroup;
use kit::raw::hopper::wgmma::Rounded;
use kit::raw::layout::{GROUP_COLS, GROUP_THREADS};

/// `BOX` is the rows of a box.
pub struct Outbox<const ROWS: usize, const BOX: usize> {
    group: usize,
    first_box: SharedAddress,
    /// How many boxes have left in all, and how many of the tile that is held.
    sent: u32,
    sent_of_tile: u32,
    tile: Rounded<ROWS>,
    corner: [usize; 2],
}

impl<const ROWS: usize, const BOX: usize> Outbox<ROWS, BOX> {
    const BOXES: u32 = (ROWS / BOX) as u32;

    /// `space` is where the first warpgroup's boxes start.
    #[inline(always)]
    pub fn new(space: SharedAddress, group: usize) -> Self {
        let first_box = space.plus(group * outbox_bytes(ROWS));
        Self {
            group,
            first_box,
            sent: 0,
            sent_of_tile: Self::BOXES,
            tile: Rounded::ZERO,
            corner: [0; 2],
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.sent_of_tile == Self::BOXES
    }

    #[inline(always)]
    pub fn hold(&mut self, tile: Rounded<ROWS>, corner: [usize; 2]) {
        (self.tile, self.corner, self.sent_of_tile) = (tile, corner, 0);
    }

    /// # Safety
    /// The whole warpgroup calls this, while it holds a tile. `c` has tiles of `BOX` rows.
    #[inline(always)]
    pub unsafe fn send_box(&mut self, c: &TensorMap) {
        let t = thread::thread_idx_x() as usize % GROUP_THREADS;
        let offset = self.sent as usize % OUTBOXES * Swizzled::<BOX, GROUP_COLS>::BYTES;
        let outgoing = Swizzled::<BOX, GROUP_COLS>(self.first_box.plus(offset));
        // Registers cannot be indexed, so each box has code of its own.
        kit::unrolled!(which in 0..ROWS / BOX => {
            if self.sent_of_tile == which as u32 {
                self.tile.store(which * BOX, outgoing, t);
            }
        });
        tma::publish_writes();
        // The barrier also tells everybody that the next box is free again.
        tma::wait_for_stores::<{ OUTBOXES - 2 }>();
        warpgroup::sync(self.group);
        if t == 0 {
            let [top, left] = self.corner;
            c.store([top + self.sent_of_tile as usize * BOX, left], outgoing.0);
        }
        (self.sent, self.sent_of_tile) = (self.sent + 1, self.sent_of_tile + 1);
    }

    /// Sends what it holds now, and so frees the registers.
    ///
    /// # Safety
    /// As for [`Self::send_box`].
    #[inline(always)]
    pub unsafe fn send_all(&mut self, c: &TensorMap) {
        while !self.is_empty() {
            self.send_box(c);
        }
        self.tile = Rounded::ZERO;
    }

    /// Sends a block's last tile with no wait for a free box. With no more steps to hide behind, that
    /// is quicker, and there is room: the warpgroup's own tiles of B, which `spare` gives by number.
    ///
    /// # Safety
    /// As for [`Self::send_box`]. Nothing is on its way to those tiles, and they
    /// have `ROWS` rows in all.
    #[inline(always)]
    pub unsafe fn send_last(
        self,
        c: &TensorMap,
        spare: impl Fn(usize) -> Swizzled<DEPTH, GROUP_COLS>,
    ) {
        let t = thread::thread_idx_x() as usize % GROUP_THREADS;
        kit::unrolled!(which in 0..ROWS / BOX => {
            let (row, [top, left]) = (which * BOX, self.corner);
            let outgoing = Swizzled::<BOX, GROUP_COLS>(spare(row / DEPTH).from(row % DEPTH, 0).0);
            self.tile.store(row, outgoing, t);
            tma::publish_writes();
            warpgroup::sync(self.group);
            // The warps take turns, since starting a store takes a while.
            if t == which * 32 % GROUP_THREADS {
                c.store([top + row, left], outgoing.0);
            }
        });
        // Shared memory must outlast the stores that read it.
        tma::wait_for_stores::<0>();
    }
}
