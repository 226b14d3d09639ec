//! An epilogue: a finished tile on its way to a matrix whose rows start anywhere.
//!
//! Threads hold their accumulators scattered over many rows, and memory takes whole chunks of 16 bytes far
//! faster than single values. So the tile is gathered in shared memory, each row shifted as it will
//! be in the matrix. All but the two ends of a row can then move as chunks.

use super::{convert, SharedAddress};
use crate::raw::{layout, Stored, Vec4, View};
use core::mem::size_of;

/// A finished tile, gathered in shared memory so that it leaves in whole chunks.
#[derive(Clone, Copy)]
pub struct EpilogueTile<T, const ROWS: usize, const COLS: usize> {
    /// On 16 bytes, with room for [`layout::epilogue_tile_bytes`].
    pub start: SharedAddress,
    /// From the tile's corner on.
    pub matrix: View<T>,
}

impl<T: Stored, const ROWS: usize, const COLS: usize> EpilogueTile<T, ROWS, COLS> {
    const ROW_BYTES: usize = layout::epilogue_tile_bytes(1, COLS, size_of::<T>());
    const CHUNK: usize = 16 / size_of::<T>();

    /// How many bytes into a chunk a row starts. That repeats every 8 rows.
    #[inline(always)]
    fn shift(self, row: usize) -> usize {
        let first = self.matrix.at(0, 0) as u32;
        first.wrapping_add(
            (row as u32).wrapping_mul(self.matrix.stride % 16 * size_of::<T>() as u32),
        ) as usize
            % 16
    }

    #[inline(always)]
    fn at(self, row: usize, col: usize) -> SharedAddress {
        self.start.plus(row * Self::ROW_BYTES + self.shift(row) + col * size_of::<T>())
    }

    /// Sets the element that lies a constant way `down` and `right` from a thread's first.
    ///
    /// # Safety
    /// Nobody else touches that element.
    #[inline(always)]
    pub unsafe fn set(self, [row, col]: [usize; 2], [down, right]: [usize; 2], sum: f32) {
        let offset = (down - down % 8) * Self::ROW_BYTES + right * size_of::<T>();
        self.at(row + down % 8, col).plus(offset).store(convert::round::<T>(sum));
    }

    /// Does thread `t`'s share of writing the tile to the matrix.
    ///
    /// # Safety
    /// All `THREADS` call this, after a barrier that follows the last [`Self::set`].
    #[inline(always)]
    pub unsafe fn send<const THREADS: usize>(self, t: usize) {
        let (chunk, across) = (Self::CHUNK, COLS / Self::CHUNK);
        let cols = (self.matrix.cols as u32).min(COLS as u32) as usize;
        let before_chunks = |row: usize| (16 - self.shift(row)) % 16 / size_of::<T>();

        let row = t / across;
        let col = before_chunks(row) + t % across * chunk;
        if col + chunk <= cols {
            self.copy_down([row, col], THREADS / across, |from| Vec4(from.load_vec4()));
        }

        let (row, place) = (t / (2 * chunk), t % chunk);
        let head = before_chunks(row).min(cols);
        let (first, end) =
            if t / chunk % 2 == 0 { (0, head) } else { (cols - (cols - head) % chunk, cols) };
        if first + place < end {
            self.copy_down([row, first + place], THREADS / (2 * chunk), |from| from.load::<T>());
        }
    }

    /// Copies what `load` takes from every `gap`-th row, all of which have the same shift.
    #[inline(always)]
    unsafe fn copy_down<P: Copy>(
        self,
        [row, col]: [usize; 2],
        gap: usize,
        load: impl Fn(SharedAddress) -> P,
    ) {
        assert!(gap % Self::CHUNK == 0);
        // `clamp` is inlined too late for the loops below to see a constant.
        #[allow(clippy::manual_clamp)]
        let at_once = (ROWS / gap).max(1).min(4);
        let (mut from, mut to) = (self.at(row, col), self.matrix.from(row, col));
        to.rows = to.rows.min(ROWS as i32 - row as i32);
        while to.rows > 0 {
            let mut pieces = [load(from); 4];
            for k in 1..at_once {
                pieces[k] = load(from.plus(k * gap * Self::ROW_BYTES));
            }
            for k in 0..at_once {
                if ((k * gap) as i32) < to.rows {
                    *to.at(k * gap, 0).cast() = pieces[k];
                }
            }
            (from, to) = (from.plus(at_once * gap * Self::ROW_BYTES), to.from(at_once * gap, 0));
        }
    }
}
