//! Reductions and scans over a whole block: each warp by shuffles, and then the warps' totals.

use core::marker::PhantomData;
use core::ops::Add;

use bytemuck::Pod;

use crate::thread::{block_warps, lane_id, warp_id, WARP};
use crate::warp::Plain;
use crate::{raw, warp};

/// The shared memory for combining one value from each thread of a block: a [`Pod`], or a tuple of them.
///
/// Each method holds barriers, so every thread has to call it. Values are combined in the order of
/// their threads, so a sum of floats has the same bits on every run.
pub struct Reducer<'a, T> {
    /// Two slots for each warp that a block can have: its total, and that of all warps up to it.
    slots: *mut [[T; WARP]; 2],
    kernel: PhantomData<&'a ()>,
}

impl<T: Copy> Reducer<'_, T> {
    /// # Safety
    /// This is shared memory with room for it, which no other value reaches.
    #[inline(always)]
    pub(crate) unsafe fn new(memory: *mut u8) -> Self {
        Self { slots: memory.cast(), kernel: PhantomData }
    }

    /// Combines the values of threads 0 up to and including this one. `combine` has to be associative.
    #[inline(always)]
    pub fn scan<Kind>(&mut self, value: T, combine: impl Fn(T, T) -> T) -> T
    where
        T: Plain<Kind>,
    {
        let in_warp = warp::scan(value, &combine);
        self.first_warps(warp_id(), in_warp, &combine)
            .map_or(in_warp, |before| combine(before, in_warp))
    }

    /// Combines the values of all the threads. Every thread gets the same result.
    #[inline(always)]
    pub fn reduce<Kind>(&mut self, value: T, combine: impl Fn(T, T) -> T) -> T
    where
        T: Plain<Kind>,
    {
        self.first_warps(block_warps(), warp::scan(value, &combine), &combine).unwrap_or(value)
    }

    /// The sum over all the threads.
    #[inline(always)]
    pub fn sum(&mut self, value: T) -> T
    where
        T: Pod + Add<Output = T>,
    {
        self.reduce(value, T::add)
    }

    /// Combines the totals of the first `count` warps, given each lane's scan within its warp.
    #[inline(always)]
    fn first_warps<Kind>(
        &mut self,
        count: usize,
        in_warp: T,
        combine: impl Fn(T, T) -> T,
    ) -> Option<T>
    where
        T: Plain<Kind>,
    {
        let (totals, lane) = (self.slots.cast::<T>(), lane_id());
        // SAFETY: a block has at most 32 warps, and each slot has one writer. One barrier lies between
        // its write and its reads, and the other between those and the next call's write.
        unsafe {
            let up_to = totals.add(WARP);
            if lane == warp::last_lane() {
                *totals.add(warp_id()) = in_warp;
            }
            raw::sync_threads();
            if warp_id() == 0 {
                // The spare lanes do as lane 0 does, so `combine` sees no value twice.
                let own = if lane < block_warps() { lane } else { 0 };
                *up_to.add(lane) = warp::scan_from(own, *totals.add(own), combine);
            }
            raw::sync_threads();
            (count > 0).then(|| *up_to.add(count - 1))
        }
    }
}
