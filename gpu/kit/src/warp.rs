//! What the lanes of a warp do together, through their registers. All of them have to make each call.
//!
//! The last warp of a block may have fewer than 32 lanes. The reductions, scans and votes allow for
//! that. A shuffle from a lane that does not exist gives an arbitrary value.

use core::mem::size_of;
use core::ops::Add;

use bytemuck::Pod;

use crate::raw::{self, Shuffle, EVERY_LANE};
use crate::thread::{block_threads, lane_id, warp_id, WARP};

/// What reductions and scans take: a [`Pod`], or a tuple of up to four, such as a value and its index.
///
/// `Kind` is inferred. It keeps the two apart, since Rust allows for a tuple becoming `Pod` one day.
///
/// # Safety
/// Any bits are a valid one.
#[cfg_attr(
    any(stock_rustc, not(target_os = "cuda")),
    diagnostic::on_unimplemented(
        message = "threads cannot exchange a `{Self}`",
        label = "use numbers, arrays, `DeviceCopy` structs, or a tuple of those; for a `bool`, a `u32`"
    )
)]
pub unsafe trait Plain<Kind>: Copy {
    #[doc(hidden)]
    fn shuffled(self, way: Shuffle, operand: usize) -> Self;
}

#[cfg_attr(any(stock_rustc, not(target_os = "cuda")), diagnostic::do_not_recommend)]
// SAFETY: so `Pod` promises.
unsafe impl<T: Pod> Plain<()> for T {
    #[inline(always)]
    fn shuffled(self, way: Shuffle, operand: usize) -> Self {
        by_words(self, way, operand)
    }
}

macro_rules! tuples {
    ($(($($field:tt $type:ident),*))*) => {$(
        #[cfg_attr(any(stock_rustc, not(target_os = "cuda")), diagnostic::do_not_recommend)]
        // SAFETY: so `Pod` promises of each field.
        unsafe impl<$($type: Pod),*> Plain<((),)> for ($($type,)*) {
            #[inline(always)]
            fn shuffled(self, way: Shuffle, operand: usize) -> Self {
                ($(by_words(self.$field, way, operand),)*)
            }
        }
    )*};
}
tuples!((0 A, 1 B) (0 A, 1 B, 2 C) (0 A, 1 B, 2 C, 3 D));

/// The `value` of another lane, numbered modulo 32.
#[inline(always)]
pub fn shuffle<T: Pod>(value: T, lane: usize) -> T {
    by_words(value, Shuffle::From, lane)
}

/// The `value` of the lane `distance` below this one, or this lane's own if there is none.
#[inline(always)]
pub fn shuffle_up<T: Pod>(value: T, distance: usize) -> T {
    by_words(value, Shuffle::Up, within_warp(distance))
}

/// The `value` of the lane `distance` above this one, or this lane's own if that is past 31.
#[inline(always)]
pub fn shuffle_down<T: Pod>(value: T, distance: usize) -> T {
    by_words(value, Shuffle::Down, within_warp(distance))
}

/// The `value` of the lane whose number differs from this one's in these bits, or this lane's own if
/// that is past 31.
#[inline(always)]
pub fn shuffle_xor<T: Pod>(value: T, bits: usize) -> T {
    by_words(value, Shuffle::Xor, within_warp(bits))
}

/// The hardware reads only 5 bits of a distance. A greater one leaves the warp from any lane, and
/// so has the effect of none.
#[inline(always)]
fn within_warp(distance: usize) -> usize {
    if distance < WARP {
        distance
    } else {
        0
    }
}

/// The hardware moves 4 bytes at a time.
#[inline(always)]
fn by_words<T: Pod>(mut value: T, way: Shuffle, operand: usize) -> T {
    let bytes = bytemuck::bytes_of_mut(&mut value);
    for number in 0..(size_of::<T>() + 3) / 4 {
        let (start, mut word) = (4 * number, [0; 4]);
        let size = (size_of::<T>() - start).min(4);
        word[..size].copy_from_slice(&bytes[start..start + size]);
        // SAFETY: the kit assumes that every lane makes this call.
        word = unsafe { raw::shuffle(way, EVERY_LANE, u32::from_ne_bytes(word), operand as u32) }
            .to_ne_bytes();
        bytes[start..start + size].copy_from_slice(&word[..size]);
    }
    value
}

/// Bit n is lane n's answer.
#[inline(always)]
pub fn ballot(answer: bool) -> u32 {
    // SAFETY: the kit assumes that every lane makes this call.
    unsafe { raw::ballot(EVERY_LANE, answer) }
}

/// Whether any lane says yes.
#[inline(always)]
pub fn any(answer: bool) -> bool {
    ballot(answer) != 0
}

/// Whether every lane says yes.
#[inline(always)]
pub fn all(answer: bool) -> bool {
    !any(!answer)
}

/// Combines the values of lanes 0 up to and including this one, in that order. `combine` has to be
/// associative.
#[inline(always)]
pub fn scan<T: Plain<Kind>, Kind>(value: T, combine: impl Fn(T, T) -> T) -> T {
    scan_from(lane_id(), value, combine)
}

/// Takes in the values of the `lanes_below` this one. With none, a lane combines nothing.
#[inline(always)]
pub(crate) fn scan_from<T: Plain<Kind>, Kind>(
    lanes_below: usize,
    mut value: T,
    combine: impl Fn(T, T) -> T,
) -> T {
    // After each step a lane holds twice as many values as before.
    for step in 0..5 {
        let below = value.shuffled(Shuffle::Up, within_warp(1 << step));
        if lanes_below >= 1 << step {
            value = combine(below, value);
        }
    }
    value
}

/// Combines the values of all the lanes, as [`scan`] does. Every lane gets the same result.
#[inline(always)]
pub fn reduce<T: Plain<Kind>, Kind>(value: T, combine: impl Fn(T, T) -> T) -> T {
    scan(value, combine).shuffled(Shuffle::From, last_lane())
}

/// The sum over all the lanes.
#[inline(always)]
pub fn sum<T: Pod + Add<Output = T>>(value: T) -> T {
    reduce(value, T::add)
}

#[inline(always)]
pub(crate) fn last_lane() -> usize {
    let is_full = block_threads() % WARP == 0 || warp_id() < block_threads() / WARP;
    (if is_full { WARP } else { block_threads() % WARP }) - 1
}
