//! From a warp's registers to global memory.

use core::mem::size_of;

use bytemuck::cast;

use super::{for_fragments, RegisterTile};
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
            let at = |[i, j]: [usize; 2]| corner.add(i * down).add(j);
            for_fragments!(n in Self::FRAGMENTS => {
                if size_of::<T>() == 4 {
                    crate::unrolled!(@each square, 4, {
                        if is_inside(Self::place(n, square)) {
                            let pair: [T; 2] = cast(self.fragments[n][square]);
                            vector::store_aligned(at(Self::place(n, square)), pair);
                        }
                    }, 0 1 2 3);
                } else {
                    let (place, values) = self.gather(n);
                    if is_inside(place) {
                        vector::store_aligned(at(place), values);
                    }
                }
            });
            return;
        }
        // Or the compiler would merge the two ways, and keep the narrow.
        raw::compiler_fence();
        for_fragments!(n in Self::FRAGMENTS => {
            crate::unrolled!(@each element, 8, {
                let (square, second) = (element / 2, element % 2);
                let ([i, j], pair): (_, [T; 2]) = (Self::place(n, square), cast(self.fragments[n][square]));
                if is_inside([i, j + second]) {
                    *corner.add(i * down).add((j + second) * across) = pair[second];
                }
            }, 0 1 2 3 4 5 6 7);
        });
        raw::compiler_fence();
    }

    /// Deals a fragment out again, so that each lane has 8 neighbours, which one instruction can
    /// store. Returns them with their row and column.
    #[inline(always)]
    fn gather(&self, n: usize) -> ([usize; 2], [T; 8]) {
        // Four lanes transpose their four pairs, so that lane q gets their row of square q.
        let exchange = |low, high, bit: usize| {
            let is_upper = lane_id() & bit != 0;
            let got = warp::shuffle_xor(if is_upper { low } else { high }, bit);
            if is_upper {
                (got, high)
            } else {
                (low, got)
            }
        };
        let [a, b, c, d] = self.fragments[n];
        let ((a, b), (c, d)) = (exchange(a, b, 1), exchange(c, d, 1));
        let ((a, c), (b, d)) = (exchange(a, c, 2), exchange(b, d, 2));
        let ([top, left], square) = (Self::corner(n), lane_id() % 4);
        let [[a, b], [c, d], [e, f], [g, h]]: [[T; 2]; 4] = [cast(a), cast(b), cast(c), cast(d)];
        ([lane_id() / 4 + square % 2 * 8 + top, square / 2 * 8 + left], [a, b, c, d, e, f, g, h])
    }
}
