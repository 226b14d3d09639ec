//! What `#[kernel]` turns into: an entry that takes what the host passes, makes each parameter of it,
//! and calls the function.

use core::marker::PhantomData;
use core::slice::from_raw_parts as slice;

use bytemuck::{CheckedBitPattern, Pod};

use crate::atomic::{Atomic, Device, System, Value};
use crate::panic::fail;
use crate::thread::block_dim;
use crate::{raw, Element, Matrix, MatrixOutput, Output, Reducer, Shared, Tile};

/// A type that a kernel can take. `Shape` is `[usize; N]` if it has a `#[shape]`, [`Address`] for any
/// other reference or pointer, and otherwise `()`.
///
/// # Safety
/// Safe code can do no harm with what `new` returns.
#[cfg_attr(
    any(stock_rustc, not(target_os = "cuda")),
    diagnostic::on_unimplemented(
        message = "a kernel cannot take `{Self}` in this way",
        note = "numbers and `Pod` structs are passed by value, inputs as `&[T]`, and what is written as `Output<T>`",
        note = "`Matrix` and `MatrixOutput` need `#[shape(rows, cols)]`, and an atomic is `Atomic<T, atomic::Block>` in shared memory and only there"
    )
)]
pub unsafe trait Parameter<Shape> {
    /// What the host passes. Either may be `()`, which takes no room.
    type First;
    type Second;
    /// What it takes of shared memory.
    type Memory;
    /// Holds the lifetime that tells one shared array from another.
    type Brand;

    /// # Safety
    /// Every thread makes it once, of the same arguments, which are as the kit's front page assumes.
    unsafe fn new(passed: Passed<Self::First, Self::Second, Shape, Self::Brand>) -> Self;
}

pub struct Passed<First, Second, Shape, Brand> {
    pub first: First,
    pub second: Second,
    pub shape: Shape,
    pub memory: *mut u8,
    pub brand: Brand,
}

#[derive(Default)]
pub struct Address;

/// Ties a lifetime to a variable of the entry, so that no signature can make it `'static`.
pub trait Brand<'a> {
    fn of(variable: &'a ()) -> Self;
}

impl Brand<'_> for () {
    fn of(_: &()) {}
}

impl<'a> Brand<'a> for PhantomData<&'a ()> {
    fn of(_: &'a ()) -> Self {
        PhantomData
    }
}

/// What every thread of the grid may hold a `&` to.
///
/// # Safety
/// As for [`Element`], but for threads of different blocks too.
pub unsafe trait Global {}
// SAFETY: it cannot be changed through `&`.
unsafe impl<T: Pod> Global for T {}
// SAFETY: the scope takes in the whole grid.
unsafe impl<T: Value> Global for Atomic<T, Device> {}
// SAFETY: so does this one.
unsafe impl<T: Value> Global for Atomic<T, System> {}

macro_rules! parameters {
    ($(
        [$($generics:tt)*] $type:ty, $shape:ty: ($first:ty, $second:ty) $(in $memory:ty, $brand:lifetime)? => |$passed:ident| $new:expr;
    )*) => {$(
        // SAFETY: inputs are only read, and outputs and shared memory keep threads apart themselves.
        unsafe impl<$($generics)*> Parameter<$shape> for $type {
            type First = $first;
            type Second = $second;
            type Memory = parameters!(@or_nothing $($memory)?);
            type Brand = parameters!(@or_nothing $(PhantomData<&$brand ()>)?);

            #[inline(always)]
            #[track_caller]
            unsafe fn new($passed: Passed<$first, $second, $shape, Self::Brand>) -> Self {
                $new
            }
        }
    )*};
    (@or_nothing) => { () };
    (@or_nothing $type:ty) => { $type };
}

/// A row of a tile, with its padding.
#[repr(C)]
pub struct Row<T, const C: usize, const PAD: usize>([T; C], [T; PAD]);

parameters! {
    [T: CheckedBitPattern] T, (): (T::Bits, ()) => |p| checked(p.first);
    [T] *const T, Address: (Self, ()) => |p| p.first;
    [T] *mut T, Address: (Self, ()) => |p| p.first;
    [T: Global] &[T], Address: (*const T, usize) => |p| slice(p.first, p.second);
    [T: Global] &[T], [usize; 1]: (*const T, ()) => |p| slice(p.first, p.shape[0]);
    [T: Pod] Matrix<'_, T>, [usize; 2]: (*const T, usize) => |p| Matrix::new(slice(p.first, p.second), p.shape[0], p.shape[1]);
    [T: Pod] Output<'_, T>, (): (*mut T, usize) => |p| Output::new(p.first, p.second);
    [T: Pod] Output<'_, T>, [usize; 1]: (*mut T, ()) => |p| Output::new(p.first, p.shape[0]);
    [T: Pod] MatrixOutput<'_, T>, [usize; 2]: (*mut T, ()) => |p| MatrixOutput::new(p.first, p.shape);
    ['a, T: Pod] Reducer<'a, T>, (): ((), ()) in [[T; 32]; 2], 'a => |p| Reducer::new(raw::adopt_shared(p.memory));
    ['a, T: Element, const N: usize] Shared<'a, T, N>, (): ((), ()) in [T; N], 'a => |p| Shared::new(raw::adopt_shared(p.memory));
    ['a, T: Element, const R: usize, const C: usize, const PAD: usize] Tile<'a, T, R, C, PAD>, ():
        ((), ()) in [Row<T, C, PAD>; R], 'a => |p| Tile::new(raw::adopt_shared(p.memory));
}

#[inline(always)]
#[track_caller]
fn checked<T: CheckedBitPattern>(bits: T::Bits) -> T {
    assert!(T::is_valid_bit_pattern(&bits), "an argument is not a valid value of its type");
    // SAFETY: `T` and its bits have one layout, and these are valid.
    unsafe { core::mem::transmute_copy(&bits) }
}

/// An output that can have a `#[tile]`.
pub trait Tiled<Sides> {
    /// # Safety
    /// Every thread gives the same sides, before it uses the output.
    unsafe fn cut_into(self, sides: Sides) -> Self;
}

impl<T> Tiled<[usize; 1]> for Output<'_, T> {
    #[inline(always)]
    #[track_caller]
    unsafe fn cut_into(mut self, [tile]: [usize; 1]) -> Self {
        self.tile = tile_side(tile);
        self
    }
}

impl<T> Tiled<[usize; 2]> for MatrixOutput<'_, T> {
    #[inline(always)]
    #[track_caller]
    unsafe fn cut_into(mut self, [rows, cols]: [usize; 2]) -> Self {
        self.tile = [tile_side(rows), tile_side(cols)];
        self
    }
}

/// Within this limit, a block's number times a side cannot overflow.
#[inline(always)]
#[track_caller]
fn tile_side(side: usize) -> usize {
    if side == 0 || side > u32::MAX as usize {
        fail("a tile cannot have a side of #", [side, 0, 0, 0]);
    }
    side
}

// The options of `#[kernel]`.

#[inline(always)]
#[track_caller]
pub fn block<const X: usize, const Y: usize, const Z: usize>() {
    raw::require_block::<X, Y, Z>();
    let size = block_dim();
    if size.x != X || size.y != Y || size.z != Z {
        fail("this kernel needs blocks of # × # × # threads", [X, Y, Z, 0]);
    }
}

#[inline(always)]
pub fn most_threads<const X: usize, const Y: usize, const Z: usize>() {
    raw::fit_threads::<X, Y, Z>();
}

#[inline(always)]
pub fn blocks_at_once<const N: usize, const Y: usize, const Z: usize>() {
    raw::fit_blocks::<N>();
}

#[inline(always)]
pub fn cluster<const X: usize, const Y: usize, const Z: usize>() {
    raw::require_cluster::<X, Y, Z>();
}

#[doc(hidden)]
#[macro_export]
macro_rules! __entry {
    (
        $name:literal [$($function:tt)*] [$($option:ident [$($value:tt)*])*]
        [$(($argument:ident $passed:ident $also_passed:ident $_symbol:literal [$way:ty] [$declared:ty]))*]
        [$(($parameter:ident $first:ident $second:ident $symbol:literal [$shape:ty] [$type:ty] $($sides:tt)?))*]
        [$($output:ident $tile:tt)*]
    ) => {
        $crate::__export! {
            $name
            ($(
                $passed: <$declared as $crate::entry::Parameter<$way>>::First,
                $also_passed: <$declared as $crate::entry::Parameter<$way>>::Second,
            )*)
            {
                $($crate::entry::$option::<$($value),*>();)*
                $(
                    let variable = ();
                    let passed = $crate::entry::Passed {
                        first: $first,
                        second: $second,
                        shape: $crate::__entry!(@sides $($sides)?),
                        memory: $crate::__shared!($parameter, $symbol, <$type as $crate::entry::Parameter<$shape>>::Memory),
                        brand: $crate::entry::Brand::of(&variable),
                    };
                    // SAFETY: this is the only place that makes it, and the sides are the same for all.
                    let $parameter = unsafe { <$type as $crate::entry::Parameter<$shape>>::new(passed) };
                )*
                $(
                    let sides = $crate::__entry!(@sides $tile);
                    // SAFETY: the sides are the same for all.
                    let $output = unsafe { $crate::entry::Tiled::cut_into($output, sides) };
                )*
                // SAFETY: if the function is unsafe, whoever launches it keeps its contract.
                unsafe { $($function)*($($argument),*) }
            }
        }
    };
    (@sides) => { ::core::default::Default::default() };
    // A `const fn` cannot ask which thread it is in, so every thread gets the same sides.
    (@sides { $block_dim:ident $count:literal [$($input:ident: $type:ty,)*] [$($side:expr,)*] }) => {{
        #[inline(always)]
        const fn sides($block_dim: $crate::thread::Dim3, $($input: $type),*) -> [usize; $count] {
            [$($side),*]
        }
        sides($crate::thread::block_dim(), $($input),*)
    }};
}

/// Keeps a shared array on the 16 bytes that wide loads need.
#[repr(C, align(16))]
pub struct Aligned<T>(core::mem::MaybeUninit<T>);

impl<T> Aligned<T> {
    pub const UNWRITTEN: Self = Self(core::mem::MaybeUninit::uninit());
}

/// How each compiler spells a kernel and a shared array.
macro_rules! spelling {
    ($($when:meta => { $($item:item)* })*) => {$($(
        #[cfg($when)]
        #[doc(hidden)]
        #[macro_export]
        $item
    )*)*};
}

spelling! {
    all(target_os = "cuda", stock_rustc) => {
        #[allow_internal_unstable(abi_ptx)]
        macro_rules! __export {
            ($name:literal $parameters:tt $body:block) => {
                #[export_name = $name]
                #[allow(warnings)]
                extern "ptx-kernel" fn __entry $parameters $body
            };
        }

        #[allow_internal_unstable(asm_experimental_arch)]
        macro_rules! __shared {
            ($name:ident, $symbol:literal, $type:ty) => {{
                let mut memory = ::core::ptr::null_mut::<u8>();
                if ::core::mem::size_of::<$type>() > 0 {
                    // SAFETY: declares an array, and takes its address.
                    unsafe {
                        ::core::arch::asm!(
                            ::core::concat!("{{ .shared .align {} .b8 ", $symbol, "[{}]; cvta.shared.u64 {}, ", $symbol, "; }}"),
                            const ::core::mem::align_of::<$crate::entry::Aligned<$type>>(),
                            const ::core::mem::size_of::<$type>(),
                            out(reg64) memory,
                        );
                    }
                }
                memory
            }};
        }
    }

    all(target_os = "cuda", not(stock_rustc)) => {
        macro_rules! __export {
            ($name:literal $parameters:tt $body:block) => {
                #[export_name = $name]
                #[nvvm_internal(kernel)]
                #[allow(warnings)]
                extern "C" fn __entry $parameters $body
            };
        }

        macro_rules! __shared {
            ($name:ident, $symbol:literal, $type:ty) => {{
                #[nvvm_internal(addrspace(3))]
                static mut $name: $crate::entry::Aligned<$type> = $crate::entry::Aligned::UNWRITTEN;
                // SAFETY: only takes its address.
                unsafe { ::core::ptr::addr_of_mut!($name).cast::<u8>() }
            }};
        }
    }

    // Here it is only checked.
    not(target_os = "cuda") => {
        macro_rules! __export {
            ($name:literal $parameters:tt $body:block) => {
                #[allow(warnings, clippy::all)]
                fn __entry $parameters $body
            };
        }

        macro_rules! __shared {
            ($($unused:tt)*) => { ::core::ptr::null_mut() };
        }
    }
}
