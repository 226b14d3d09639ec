//! Split-K: where C has too few tiles to fill the GPU, the grid's z cuts K into slices.
//! Each slice has a C of its own, in f32, and `sum_slices` adds them up.

use cuda_std::thread;
use kit::raw::{Stored, View};

/// The sides of a GEMM, and the length of each slice of K, a whole number of steps.
#[derive(Clone, Copy)]
pub struct GemmShape {
    pub m: u32,
    pub k: u32,
    pub n: u32,
    pub slice_k: u32,
}

impl GemmShape {
    /// The first index of K that this block sums over.
    #[inline(always)]
    pub fn start(self) -> usize {
        (thread::block_idx_z() * self.slice_k) as usize
    }

    /// How far along K this block sums.
    #[inline(always)]
    pub fn length(self) -> u32 {
        self.slice_k.min(self.k - self.start() as u32)
    }

    /// This block's slice of A, from row `top` on.
    #[inline(always)]
    pub fn of_a<T: Copy>(self, a: *const T, stride: u32, top: usize) -> View<T> {
        View::new(a.wrapping_add(self.start()), self.m, self.length())
            .with_stride(stride)
            .from(top, 0)
    }

    /// This block's slice of B, from column `left` on.
    #[inline(always)]
    pub fn of_b<T: Copy>(self, b: *const T, stride: u32, left: usize) -> View<T> {
        let first = b.wrapping_add(self.start() * stride as usize);
        View::new(first, self.length(), self.n).with_stride(stride).from(0, left)
    }

    /// This block's own C, of those that follow each other from `first`.
    #[inline(always)]
    pub fn of_c(self, first: *mut f32) -> View<f32> {
        let before = thread::block_idx_z() as usize * self.m as usize * self.n as usize;
        View::new(first.wrapping_add(before), self.m, self.n)
    }

    /// Writes one element: to C itself, or with split-K to this slice's, in f32.
    ///
    /// # Safety
    /// `c` is as described, and the element is this thread's alone.
    #[inline(always)]
    pub unsafe fn put<T: Stored>(self, c: *mut T, row: usize, col: usize, sum: f32) {
        if is_split_k() {
            self.of_c(c.cast()).set(row, col, sum);
        } else {
            View::new(c, self.m, self.n).set(row, col, T::from_f32(sum));
        }
    }
}

#[inline(always)]
pub fn is_split_k() -> bool {
    thread::grid_dim_z() > 1
}
