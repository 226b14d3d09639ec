//! From a warp's registers to global memory.

use core::mem::size_of;

use bytemuck::{cast, Pod, Zeroable};

use super::{for_fragments, RegisterTile, MAX_FRAGMENTS, SIDE};
use crate::raw::{self, Number};
use crate::thread::lane_id;
use crate::{vector, warp};

impl<T: Number, const R: usize, const C: usize> RegisterTile<T, R, C> {
    /// Stores the first `rows` and `cols`, each element by one lane. The strides count elements.
    ///
    /// The usual way is short and in one piece, since a small kernel waits for each jump to new code.
    ///
    /// # Safety
    /// The whole warp calls this together, with the same arguments, and nobody else uses those elements.
    #[inline(always)]
    pub(crate) unsafe fn store(
        &self,
        corner: *mut T,
        [down, across]: [usize; 2],
        [rows, cols]: [usize; 2],
    ) {
        let is_inside =
            |[i, j]: [usize; 2]| ((i as u32) < rows as u32) & ((j as u32) < cols as u32);
        // A pair of f32 is enough, as four lanes then fill a sector.
        let run = if size_of::<T>() == 4 { 2 } else { 8 };
        let is_aligned = corner as usize % (run * size_of::<T>()) == 0 && (down | cols) % run == 0;
        if across == 1 && is_aligned {
            if size_of::<T>() == 4 {
                let at = |[i, j]: [usize; 2]| corner.add(i * down).add(j);
                for_fragments!(n in Self::FRAGMENTS => {
                    crate::unrolled!(@each square, 4, {
                        if is_inside(Self::place(n, square)) {
                            let pair: [T; 2] = cast(self.fragments[n][square]);
                            vector::store_aligned(at(Self::place(n, square)), pair);
                        }
                    }, 0 1 2 3);
                });
            } else {
                self.store_halves(corner, down, is_inside);
            }
            return;
        }
        // Or the compiler would merge the two ways, and keep the narrow.
        raw::compiler_fence();
        // These loops go through a lane's places in a fragment. Written out, they would take many registers.
        let [mut i, first_j] = Self::place(0, 0);
        while i < rows.min(SIDE) {
            let mut j = first_j;
            while j < cols.min(SIDE) {
                for_fragments!(n in Self::FRAGMENTS => {
                    let ([top, left], [a, b, c, d]) = (Self::corner(n), self.fragments[n]);
                    let (upper, lower) = if j < 8 { (a, b) } else { (c, d) };
                    let [even, odd]: [T; 2] = cast(if i < 8 { upper } else { lower });
                    if is_inside([top + i, left + j]) {
                        *corner.add((top + i) * down).add((left + j) * across) = if j % 2 == 0 { even } else { odd };
                    }
                });
                j += if j % 2 == 0 { 1 } else { 7 };
            }
            i += 8;
        }
        raw::compiler_fence();
    }

    /// The four lanes of a row take 32 columns at a time, 8 each, so that an instruction stores 64 bytes of it.
    ///
    /// # Safety
    /// As for [`Self::store`]. Values have 16 bits, and each row is a multiple of 8, aligned to 16 bytes.
    #[inline(always)]
    unsafe fn store_halves(
        &self,
        corner: *mut T,
        down: usize,
        is_inside: impl Fn([usize; 2]) -> bool,
    ) {
        // A lone fragment at the end of a row fills only half of a run.
        let runs_across = (Self::ACROSS + 1) / 2;
        let place = |run: usize| [run / runs_across * SIDE, run % runs_across * 2 * SIDE];
        let runs = R / SIDE * runs_across;
        // With no store between them, the shuffles of all runs overlap.
        let mut gathered = [[[T::Pair::zeroed(); 4]; 2]; MAX_FRAGMENTS];
        for_fragments!(run in runs => {
            let (i, j) = (run / runs_across, run % runs_across * 2);
            let ([a, b, c, d], [e, f, g, h]) = (self.fragment(i, j), self.fragment(i, (j + 1).min(Self::ACROSS - 1)));
            gathered[run] = [gather([a, c, e, g]), gather([b, d, f, h])];
        });
        let [i, j] = [lane_id() / 4, lane_id() % 4 * 8];
        let own = corner.wrapping_add(i * down + j);
        for_fragments!(run in runs => {
            let [top, left] = place(run);
            crate::unrolled!(@each half, 2, {
                if is_inside([top + 8 * half + i, left + j]) {
                    vector::store_aligned(own.add((top + 8 * half) * down + left).cast(), gathered[run][half]);
                }
            }, 0 1);
        });
    }
}

/// Four lanes transpose their four pairs, so that lane q gets the q-th of each. Those are 8 neighbours.
#[inline(always)]
fn gather<Pair: Pod>([a, b, c, d]: [Pair; 4]) -> [Pair; 4] {
    let exchange = |low, high, bit: usize| {
        let is_upper = lane_id() & bit != 0;
        let got = warp::shuffle_xor(if is_upper { low } else { high }, bit);
        if is_upper {
            (got, high)
        } else {
            (low, got)
        }
    };
    let ((a, b), (c, d)) = (exchange(a, b, 1), exchange(c, d, 1));
    let ((a, c), (b, d)) = (exchange(a, c, 2), exchange(b, d, 2));
    [a, b, c, d]
}
