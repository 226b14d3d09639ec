//! Vectorised loads and stores: neighbouring elements, moved up to 16 bytes at a time.

use core::mem::{align_of, size_of};
use core::ptr::{read_unaligned, write_unaligned};

use bytemuck::{Pod, Zeroable};

use crate::half::{Bf16x2, F16x2};
use crate::raw::{self, Vec4};

macro_rules! words {
    ($($word:ty),*) => {$(
        // SAFETY: four of these fill its 16 bytes, and each is `Pod`.
        unsafe impl Zeroable for Vec4<$word> {}
        // SAFETY: as above.
        unsafe impl Pod for Vec4<$word> {}
    )*};
}
words!(f32, i32, u32, F16x2, Bf16x2);

/// Vectorised loads from a slice, which a shared array or a tile's row is too.
pub trait LoadVector<T> {
    /// The `N` elements from `first` on, with zeros for those past the end.
    ///
    /// Each 16 bytes take one instruction if they are aligned to that, as they are from a multiple of
    /// `N` in a whole buffer. So do vectors of 8 or 4 bytes. Any others are loaded one by one.
    fn load_vector<const N: usize>(&self, first: usize) -> [T; N];
}

impl<T: Pod> LoadVector<T> for [T] {
    #[inline(always)]
    fn load_vector<const N: usize>(&self, first: usize) -> [T; N] {
        // SAFETY: that many are in range.
        unsafe { load(self.as_ptr().wrapping_add(first), 1, self.len().saturating_sub(first)) }
    }
}

/// # Safety
/// `count` elements can be read from `first` on, each `step` after the last.
#[inline(always)]
pub(crate) unsafe fn load<T: Pod, const N: usize>(
    first: *const T,
    step: usize,
    count: usize,
) -> [T; N] {
    let mut values = [T::zeroed(); N];
    if is_vector::<T, N>(first, step, count) {
        by_words::<[T; N]>(first.cast(), &mut values, Aligned::Source);
    } else {
        one_by_one::<N>(count, |n| values[n] = *first.add(n * step));
    }
    values
}

/// Stores no more than `count` of the values.
///
/// # Safety
/// As for [`load`], but they can be written.
#[inline(always)]
pub(crate) unsafe fn store<T: Pod, const N: usize>(
    first: *mut T,
    step: usize,
    count: usize,
    values: [T; N],
) {
    if is_vector::<T, N>(first, step, count) {
        by_words::<[T; N]>(&values, first.cast(), Aligned::Target);
    } else {
        one_by_one::<N>(count, |n| *first.add(n * step) = values[n]);
    }
}

/// As [`load`], with no test.
///
/// # Safety
/// There are `N` elements, a multiple of `N` from some address that is aligned to 16 bytes.
#[inline(always)]
pub(crate) unsafe fn load_aligned<T: Pod, const N: usize>(first: *const T) -> [T; N] {
    if word_bytes::<[T; N]>() < 4 {
        return first.cast::<[T; N]>().read();
    }
    let mut values = [T::zeroed(); N];
    by_words::<[T; N]>(first.cast(), &mut values, Aligned::Source);
    values
}

/// # Safety
/// There is room for these 8 or 16 bytes, aligned to that.
#[inline(always)]
pub(crate) unsafe fn store_aligned<T: Pod, const N: usize>(first: *mut T, values: [T; N]) {
    by_words::<[T; N]>(&values, first.cast(), Aligned::Target);
}

/// `*place = value`. The stock rustc would copy a [`Vec4`] from memory to memory 8 bytes at a time.
///
/// # Safety
/// A `T` that is aligned to 16 bytes is plain data, as any element of an output or a shared array is.
#[inline(always)]
pub(crate) unsafe fn assign<T>(place: &mut T, value: T) {
    if cfg!(stock_rustc) && align_of::<T>() >= 16 {
        by_words(&value, place, Aligned::Target);
    } else {
        *place = value;
    }
}

/// The most bytes that one instruction can move, of those that divide a `Vector`.
const fn word_bytes<Vector>() -> usize {
    1 << (size_of::<Vector>() | 16).trailing_zeros()
}

#[inline(always)]
fn is_vector<T, const N: usize>(first: *const T, step: usize, count: usize) -> bool {
    let word = word_bytes::<[T; N]>();
    N > 0 && word >= 4 && step == 1 && count >= N && first as usize % word == 0
}

/// Which side of a copy is in memory, and aligned to a word. The other is in registers.
enum Aligned {
    Source,
    Target,
}

/// # Safety
/// Both lead to a `Vector`, which is plain data.
#[inline(always)]
unsafe fn by_words<Vector>(source: *const Vector, target: *mut Vector, aligned: Aligned) {
    macro_rules! copy {
        ($word:ty, $read:expr, $write:expr) => {
            for n in 0..size_of::<Vector>() / size_of::<$word>() {
                let (from, to) = (source.cast::<$word>().add(n), target.cast::<$word>().add(n));
                match aligned {
                    Aligned::Source => $write(to, from.read()),
                    Aligned::Target => to.write($read(from)),
                }
            }
        };
    }
    match word_bytes::<Vector>() {
        16 => copy!(Quarters, read_unaligned, write_unaligned),
        8 => copy!(u64, read_unaligned, write_unaligned),
        _ => copy!(u32, read_unaligned, write_unaligned),
    }
}

/// 16 bytes that are moved whole. Each compiler splits the other's spelling.
#[cfg(any(stock_rustc, not(target_os = "cuda")))]
type Quarters = u128;
#[cfg(all(target_os = "cuda", not(stock_rustc)))]
#[repr(simd)]
struct Quarters(u32, u32, u32, u32);

/// Between two fences, or the compiler would merge this way with the wide one, and keep the narrow.
#[inline(always)]
fn one_by_one<const N: usize>(count: usize, mut copy: impl FnMut(usize)) {
    raw::compiler_fence();
    for n in 0..N {
        if n < count {
            copy(n);
        }
    }
    raw::compiler_fence();
}
