//! A row holds one value for each of a warp's 32 lanes, so a CPU's vector unit can work on all.

use std::ops::{BitAnd, BitOrAssign, BitXor, Not};
use std::sync::LazyLock;

use crate::lanes::{Lanes, up_to};

/// A row of 64-bit values. Any row can be read as one.
pub type Row = [u64; 32];
/// A row of values of up to 32 bits, which takes half the time.
pub type Words = [u32; 32];

/// What each takes of a file of registers, which is counted in `u64`.
pub const WIDE: usize = 32;
pub const NARROW: usize = 16;

/// Compiles a function a second time, with all that is inlined in it, for CPUs that have AVX2.
macro_rules! vectorised {
    ($($function:item)+) => {$(
        #[multiversion::multiversion(targets("x86_64+avx+avx2+bmi1+bmi2+fma+lzcnt+popcnt"))]
        $function
    )+};
}
pub(crate) use vectorised;

/// In a [`vectorised`] function: whether this is the copy for an x86 that lacks AVX2.
macro_rules! is_old_cpu {
    () => {
        multiversion::target::target_cfg_f!(all(
            target_arch = "x86_64",
            not(target_feature = "avx2")
        ))
    };
}
pub(crate) use is_old_cpu;

/// In a [`vectorised`] function: code that calls AVX2's intrinsics, and code for any CPU.
///
/// They are safe only in the copy that names the feature. A build with `-C target-cpu=native` has it
/// in both copies, which can then not be told apart, and so goes without.
macro_rules! avx2_or {
    ($with_avx2:expr, $portable:expr $(,)?) => {
        cfg_select! {
            target_feature = "avx2" => $portable,
            _ => multiversion::target::match_target! { "x86_64+avx2" => $with_avx2, _ => $portable, },
        }
    };
}
pub(crate) use avx2_or;

#[inline(always)]
pub fn wide(file: &[u64], at: usize) -> &Row {
    file[at..at + WIDE].as_array().expect("it has that length")
}

#[inline(always)]
pub fn wide_mut(file: &mut [u64], at: usize) -> &mut Row {
    file[at..at + WIDE].as_mut_array().expect("it has that length")
}

#[inline(always)]
pub fn narrow(file: &[u64], at: usize) -> &Words {
    bytemuck::cast_slice(&file[at..at + NARROW]).as_array().expect("it has that length")
}

#[inline(always)]
pub fn narrow_mut(file: &mut [u64], at: usize) -> &mut Words {
    bytemuck::cast_slice_mut(&mut file[at..at + NARROW]).as_mut_array().expect("it has that length")
}

/// As `std::array::from_fn`, but sure to be inlined, and so to be [`vectorised`] with its caller.
#[inline(always)]
pub fn of<T: Copy + Default>(mut value: impl FnMut(usize) -> T) -> [T; 32] {
    let mut row = [T::default(); 32];
    for (lane, own) in row.iter_mut().enumerate() {
        *own = value(lane);
    }
    row
}

/// Whether a value is zero in all these lanes.
#[inline(always)]
pub fn are_zero<T: Default + PartialEq + BitOrAssign>(
    lanes: Lanes,
    value: impl Fn(usize) -> T,
) -> bool {
    if lanes != Lanes::ALL {
        return !lanes.matching(|lane| value(lane) != T::default()).any();
    }
    let mut all = T::default();
    for lane in up_to::<32>() {
        all |= value(lane);
    }
    all == T::default()
}

/// Writes only these lanes.
#[inline(always)]
pub fn blend<T>(row: &mut [T; 32], values: &[T; 32], lanes: Lanes)
where
    T: Copy + Default + Not<Output = T> + BitAnd<Output = T> + BitXor<Output = T>,
{
    if lanes == Lanes::ALL {
        *row = *values;
    } else {
        // If the compiler saw a selection it would make a masked store, which is slow on AMD.
        let (none, all) = (T::default(), std::hint::black_box(!T::default()));
        *row = of(
            #[inline(always)]
            |lane| {
                row[lane] ^ (row[lane] ^ values[lane]) & if lanes.has(lane) { all } else { none }
            },
        );
    }
}

/// Of these lanes of two rows. It is NH, the hash of UMAC, whose products a vector unit can make.
#[inline(always)]
pub fn hash(first: &Row, second: &Row, lanes: Lanes) -> u64 {
    static KEYS: LazyLock<[Row; 2]> = LazyLock::new(|| {
        let mut chance = fastrand::Rng::with_seed(1);
        [(); 2].map(|()| of(|_| chance.u64(..)))
    });
    let term = |word: u64, key: u64| {
        let [low, high] = [0, 32].map(|it| ((word >> it) as u32).wrapping_add((key >> it) as u32));
        u64::from(low) * u64::from(high)
    };
    let ([of_first, of_second], mut sum) = (&*KEYS, 0_u64);
    for lane in up_to::<32>() {
        let own =
            term(first[lane], of_first[lane]).wrapping_add(term(second[lane], of_second[lane]));
        sum = sum.wrapping_add(if lanes.has(lane) { own } else { 0 });
    }
    sum
}
