//! Products by a warpgroup, four neighbouring warps, for which the tensor cores read shared memory
//! by themselves.
//!
//! The instruction only starts the product. Until it has ended, neither the accumulator nor the factors
//! may be touched. So each method here waits before it returns, and has them all borrowed until then.

use bytemuck::cast;

use super::{for_fragments, Factor, RegisterTile, Transposed, MAX_FRAGMENTS, SIDE};
use crate::panic::fail;
use crate::raw::hopper::wgmma::{self, Accumulator, Descriptor, Major, Multiply};
use crate::raw::layout::WARPGROUP_THREADS;
use crate::raw::{Half, Number};
use crate::thread::block_threads;

/// The rows that a warpgroup's product has.
const ROWS: usize = 4 * SIDE;

/// The factors of one instruction, which goes 16 along K.
type Step = ([u32; 4], Descriptor);

/// A [`Factor`] that lies in shared memory.
///
/// # Safety
/// With the layout that it names, each descriptor leads only to memory that nobody writes while it is there.
pub unsafe trait SharedFactor<T: Half, const R: usize, const C: usize>: Copy {
    #[doc(hidden)]
    type AsLeft: Major;
    #[doc(hidden)]
    type AsRight: Major;

    /// For the fragments from this corner on. `k_runs_down` is how memory has them.
    #[doc(hidden)]
    #[track_caller]
    fn descriptor(self, corner: [usize; 2], k_runs_down: bool) -> Descriptor;
}

// SAFETY: it is the same memory, read the other way round.
unsafe impl<T: Half, Inner: SharedFactor<T, C, R>, const R: usize, const C: usize>
    SharedFactor<T, R, C> for Transposed<Inner>
{
    type AsLeft = Inner::AsRight;
    type AsRight = Inner::AsLeft;

    #[inline(always)]
    fn descriptor(self, [i, j]: [usize; 2], k_runs_down: bool) -> Descriptor {
        self.0.descriptor([j, i], k_runs_down)
    }
}

/// What `wgmma` takes on the left: all 64 × `K` values in shared memory, or this warp's 16 rows of them
/// in a `&RegisterTile`. `Kind` is inferred.
///
/// # Safety
/// As for [`SharedFactor`].
pub unsafe trait LeftFactor<T: Half, const K: usize, Kind>: Copy {
    /// Does what has to come before the product's fence, such as a check.
    #[doc(hidden)]
    #[track_caller]
    fn prepare(self, kk: usize) -> [u32; 4];

    /// # Safety
    /// As for [`Multiply::start`]. The step's left factor is from `prepare`.
    #[doc(hidden)]
    unsafe fn start<Right: Major>(acc: &mut impl Multiply, step: Step, keep: bool);
}

// SAFETY: so `SharedFactor` promises.
unsafe impl<T: Half, Shared: SharedFactor<T, ROWS, K>, const K: usize> LeftFactor<T, K, ()>
    for Shared
{
    #[inline(always)]
    fn prepare(self, kk: usize) -> [u32; 4] {
        let Descriptor(bits) = self.descriptor([0, kk], Shared::AsLeft::K_RUNS_DOWN);
        [bits as u32, (bits >> 32) as u32, 0, 0]
    }

    #[inline(always)]
    unsafe fn start<Right: Major>(acc: &mut impl Multiply, (left, right): Step, keep: bool) {
        let left = Descriptor(u64::from(left[0]) | u64::from(left[1]) << 32);
        acc.start::<T, Shared::AsLeft, Right>(left, right, keep);
    }
}

// SAFETY: it has no descriptor.
unsafe impl<T: Half, U: Number, const K: usize> LeftFactor<T, K, ((),)>
    for &RegisterTile<U, SIDE, K>
where
    Self: Factor<T, SIDE, K>,
{
    #[inline(always)]
    fn prepare(self, kk: usize) -> [u32; 4] {
        // Or the compiler might put off working it out until after the fence.
        // SAFETY: this factor only picks its own registers.
        wgmma::moved(unsafe { self.as_left([0, kk]) })
    }

    #[inline(always)]
    unsafe fn start<Right: Major>(acc: &mut impl Multiply, (left, right): Step, keep: bool) {
        acc.start_held::<T, Right>(left, right, keep);
    }
}

/// The width is part of the instruction, so each has an accumulator's type of its own.
macro_rules! with_width {
    ($width:ident, $all:ident as $acc:ident => $body:expr) => {
        with_width!($width, $all, $acc, $body, 16 32 48 64 80 96 112 128 144 160 176 192 208 224 240 256)
    };
    ($width:ident, $all:ident, $acc:ident, $body:expr, $($each:literal)*) => {$(
        if $width == $each {
            let $acc = $all.narrowed::<$each>();
            $body;
        }
    )*};
}

impl<const C: usize> RegisterTile<f32, SIDE, C> {
    const SUITS_WGMMA: () = assert!(C <= 256, "`wgmma` makes at most 256 columns");

    /// Adds this warp's 16 rows of `a` × `b`, which are a [`LeftFactor`] and a [`SharedFactor`]. The first
    /// warp of the warpgroup has the first rows. All four warps make the call, with the same `b`. It needs sm_90a.
    ///
    /// Panics unless the block is made of whole warpgroups.
    #[inline(always)]
    #[track_caller]
    pub fn wgmma<T: Half, Kind, A, B, const K: usize>(&mut self, a: A, b: B)
    where
        (A, B): WgmmaFactors<T, Kind, K, C>,
    {
        self.wgmma_while(a, b, || ());
    }

    /// The product by itself. That is quicker than adding it to [`zeros`](Self::zeros), which have to be written.
    #[inline(always)]
    #[track_caller]
    pub fn from_wgmma<T: Half, Kind, A, B, const K: usize>(a: A, b: B) -> Self
    where
        (A, B): WgmmaFactors<T, Kind, K, C>,
    {
        Self::from_wgmma_while(a, b, || ()).0
    }

    /// The same, with the result of `meanwhile`, which the threads do while the tensor cores work.
    #[inline(always)]
    #[track_caller]
    pub fn from_wgmma_while<T: Half, Kind, A, B, Result, const K: usize>(
        a: A,
        b: B,
        meanwhile: impl FnOnce() -> Result,
    ) -> (Self, Result)
    where
        (A, B): WgmmaFactors<T, Kind, K, C>,
    {
        let mut product = Self::zeros();
        let result = product.multiply((a, b), false, meanwhile);
        (product, result)
    }

    /// As [`wgmma`](Self::wgmma), and while the tensor cores work the threads do `meanwhile`, whose result this returns.
    #[inline(always)]
    #[track_caller]
    pub fn wgmma_while<T: Half, Kind, A, B, Result, const K: usize>(
        &mut self,
        a: A,
        b: B,
        meanwhile: impl FnOnce() -> Result,
    ) -> Result
    where
        (A, B): WgmmaFactors<T, Kind, K, C>,
    {
        self.multiply((a, b), true, meanwhile)
    }

    /// Without `keep`, the product replaces the tile.
    #[inline(always)]
    #[track_caller]
    fn multiply<T: Half, Kind, Result, const K: usize>(
        &mut self,
        factors: impl WgmmaFactors<T, Kind, K, C>,
        keep: bool,
        meanwhile: impl FnOnce() -> Result,
    ) -> Result {
        let () = Self::SUITS_WGMMA;
        if block_threads() % WARPGROUP_THREADS != 0 {
            fail(
                "`wgmma` needs a multiple of 128 threads, and the block has #",
                [block_threads(), 0, 0, 0],
            );
        }
        // A copy, which is in registers even where `self` is not.
        let mut all = Accumulator::<256>::ZERO;
        for_fragments!(n in Self::FRAGMENTS => { *all.fragment(n) = cast(self.fragments[n]) });
        // SAFETY: the kit assumes that the warpgroup makes this call. Only this function can reach `all`,
        // and the factors stay borrowed until after the wait.
        let result = unsafe {
            factors.start(&mut all, keep);
            let result = meanwhile();
            with_width!(C, all as acc => acc.wait::<0>());
            result
        };
        for_fragments!(n in Self::FRAGMENTS => { self.fragments[n] = cast(*all.fragment(n)) });
        result
    }
}

/// Two factors that fit. A mistake in either is so told once, with both in view.
///
/// # Safety
/// As for [`SharedFactor`].
#[cfg_attr(
    any(stock_rustc, not(target_os = "cuda")),
    diagnostic::on_unimplemented(
        message = "`wgmma` cannot make {C} columns of `{Self}`",
        label = "give a `part` of 64 × K or a `&RegisterTile` of 16 × K, and a shared tile of K × {C} after `sync`, both `Bf16` or both `F16`"
    )
)]
pub unsafe trait WgmmaFactors<T: Half, Kind, const K: usize, const C: usize> {
    /// # Safety
    /// The whole warpgroup calls this together, and leaves all three alone until it has waited.
    #[doc(hidden)]
    #[track_caller]
    unsafe fn start(self, all: &mut Accumulator<256>, keep: bool);
}

#[cfg_attr(any(stock_rustc, not(target_os = "cuda")), diagnostic::do_not_recommend)]
// SAFETY: so both promise.
unsafe impl<T: Half, Kind, A, B, const K: usize, const C: usize> WgmmaFactors<T, Kind, K, C>
    for (A, B)
where
    A: LeftFactor<T, K, Kind>,
    B: SharedFactor<T, K, C>,
{
    #[inline(always)]
    unsafe fn start(self, all: &mut Accumulator<256>, keep: bool) {
        let ((a, b), mut steps) = (self, [([0; 4], Descriptor(0)); MAX_FRAGMENTS]);
        for_fragments!(n in RegisterTile::<T, SIDE, K>::FRAGMENTS => {
            steps[n] = (a.prepare(n * SIDE), b.descriptor([n * SIDE, 0], B::AsRight::K_RUNS_DOWN));
        });
        with_width!(C, all as acc => acc.begin());
        for_fragments!(n in K / SIDE => { step::<T, Kind, A, B::AsRight, K, C>(all, steps[n], keep || n > 0) });
        wgmma::commit();
    }
}

#[inline(always)]
unsafe fn step<
    T: Half,
    Kind,
    A: LeftFactor<T, K, Kind>,
    Right: Major,
    const K: usize,
    const C: usize,
>(
    all: &mut Accumulator<256>,
    step: Step,
    keep: bool,
) {
    with_width!(C, all as acc => A::start::<Right>(acc, step, keep));
}
