//! Where C has too few tiles to fill the GPU, the grid's z cuts the inner size into slices.
//! Each slice has a C of its own, in f32, and `sum_slices` adds them up.

use cuda_std::thread;
use kit::raw::{Stored, View};

/// The sides of a product, and the values of r in each slice, a whole number of steps.
#[derive(Clone, Copy)]
pub struct Sides {
    pub rows: u32,
    pub inner: u32,
    pub cols: u32,
    pub slice: u32,
}

impl Sides {
    /// The first value of r that this block sums over.
    #[inline(always)]
    pub fn start(self) -> usize {
        (thread::block_idx_z() * self.slice) as usize
    }

    /// How many values of r this block sums over.
    #[inline(always)]
    pub fn length(self) -> u32 {
        self.slice.min(self.inner - self.start() as u32)
    }

    /// This block's slice of A, from row `top` on.
    #[inline(always)]
    pub fn of_a<T: Copy>(self, a: *const T, stride: u32, top: usize) -> View<T> {
        View::new(a.wrapping_add(self.start()), self.rows, self.length())
            .with_stride(stride)
            .from(top, 0)
    }

    /// This block's slice of B, from column `left` on.
    #[inline(always)]
    pub fn of_b<T: Copy>(self, b: *const T, stride: u32, left: usize) -> View<T> {
        let first = b.wrapping_add(self.start() * stride as usize);
        View::new(first, self.length(), self.cols).with_stride(stride).from(0, left)
    }

    /// This block's own C, of those that follow each other from `first`.
    #[inline(always)]
    pub fn of_c(self, first: *mut f32) -> View<f32> {
        let before = thread::block_idx_z() as usize * self.rows as usize * self.cols as usize;
        View::new(first.wrapping_add(before), self.rows, self.cols)
    }

    /// Writes one sum: to C itself, or if there are slices to this one's, in f32.
    ///
    /// # Safety
    /// `c` is as described, and the element is this thread's alone.
    #[inline(always)]
    pub unsafe fn put<T: Stored>(self, c: *mut T, row: usize, col: usize, sum: f32) {
        if are_several() {
            self.of_c(c.cast()).set(row, col, sum);
        } else {
            View::new(c, self.rows, self.cols).set(row, col, T::from_f32(sum));
        }
    }
}

#[inline(always)]
pub fn are_several() -> bool {
    thread::grid_dim_z() > 1
}
