//! What the entry that `#[kernel]` writes is made of: how each type of parameter comes from what the
//! host passes, the launch bounds, and how each compiler spells a kernel.

use core::marker::PhantomData;
use core::mem::{align_of, size_of};
use core::ptr::NonNull;

use bytemuck::{CheckedBitPattern, Pod};

use crate::atomic::{Atomic, Device, System, Value};
pub use crate::layout::{Layout, Shape};
use crate::panic::fail;
use crate::partition::tile_side;
pub use crate::partition::Cut;
use crate::pipeline::{self, Progress, Stage};
use crate::place::Place;
use crate::raster::{BottomUp, Raster};
use crate::raw::hopper::tma::TensorMap;
pub use crate::shared::Aligned;
use crate::shared::Row;
use crate::swizzled::Boxes;
use crate::thread::block_dim;
use crate::{
    raw, Element, Half, Matrix, MatrixOutput, Output, Pipeline, Reducer, Scatter, Shared,
    SwizzledTile, Tensor, TensorOutput, Tile, TmaTensor,
};

/// A type that a kernel can take. `Form` is a [`Layout`] if it has `#[strides]`, `[usize; N]` for just a
/// `#[shape]`, [`Mapped`] for a `TmaTensor`, [`Address`] for any other reference or pointer, and otherwise `()`.
///
/// # Safety
/// Safe code can do no harm with what `new` returns.
pub unsafe trait Parameter<Form, const IS_VALID: bool = true> {
    /// What the host passes. Either may be `()`, which takes no room.
    type First;
    type Second;
    /// What it takes of shared memory.
    type Memory;
    /// Holds its lifetime, which ends with the launch and tells one shared array from another.
    type Brand;

    /// # Safety
    /// Every thread makes it once, of the same arguments, which are as the kit's front page assumes.
    unsafe fn new(passed: Passed<Self::First, Self::Second, Form, Self::Brand>) -> Self;
}

/// `Probe::<T, Form>::IS_VALID` tells whether a type is a [`Parameter`], since an inherent constant
/// comes before a trait's. So a wrong type gets one error, and not one for each use that the entry makes.
pub struct Probe<T, Form>(PhantomData<(T, Form)>);

impl<T: Parameter<Form>, Form> Probe<T, Form> {
    pub const IS_VALID: bool = true;
}

pub trait Otherwise {
    const IS_VALID: bool = false;
}

impl<T, Form> Otherwise for Probe<T, Form> {}

// SAFETY: it makes nothing.
unsafe impl<T, Form> Parameter<Form, false> for T {
    type First = ();
    type Second = ();
    type Memory = ();
    type Brand = ();

    unsafe fn new(_: Passed<(), (), Form, ()>) -> Self {
        raw::trap()
    }
}

pub struct Passed<'entry, First, Second, Form, Brand> {
    pub first: First,
    pub second: Second,
    pub shape: Form,
    pub memory: *mut u8,
    /// How many shared arrays the entry has made so far.
    pub arrays: &'entry mut u32,
    pub brand: Brand,
}

#[derive(Default)]
pub struct Address;

/// The `#[shape]` of a `TmaTensor`, and where its parameter lies.
pub struct Mapped<const R: usize> {
    pub shape: [usize; R],
    pub map: *const TensorMap,
}

/// How that parameter is declared. The build aligns it further, which the stock rustc cannot.
#[repr(C, align(16))]
pub struct EncodedMap([u8; size_of::<TensorMap>()]);

/// How many parameters of the PTX a type takes.
pub const fn count<First, Second>() -> usize {
    (size_of::<First>() > 0) as usize + (size_of::<Second>() > 0) as usize
}

/// How an entry declares what the host passes.
pub trait Argument<const PACKED: bool> {
    type Declared;

    fn unpack(declared: Self::Declared) -> Self;
}

/// The stock rustc crashes on a parameter that is aligned to more than 16 bytes.
pub const fn needs_packing<T>() -> bool {
    cfg!(stock_rustc) && align_of::<T>() > 16
}

#[repr(C, packed(16))]
pub struct Packed<T>(T);

impl<T> Argument<false> for T {
    type Declared = T;

    #[inline(always)]
    fn unpack(declared: T) -> T {
        declared
    }
}

impl<T> Argument<true> for T {
    type Declared = Packed<T>;

    #[inline(always)]
    fn unpack(declared: Packed<T>) -> T {
        declared.0
    }
}

/// Ties a lifetime to a variable of the entry, so that no signature can make it `'static`.
pub trait Brand<'a> {
    type Variable: Default;

    fn of(variable: &'a Self::Variable) -> Self;
}

impl Brand<'_> for () {
    type Variable = ();

    fn of(_: &()) {}
}

impl<'a, Variable: Default> Brand<'a> for &'a Variable {
    type Variable = Variable;

    #[inline(always)]
    fn of(variable: &'a Variable) -> Self {
        variable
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
        [$($brand:lifetime)?] [$($generics:tt)*] $type:ty, $shape:ty: ($first:ty, $second:ty) $(in $memory:ty)? $(, with $variable:ty)? => |$passed:ident| $new:expr;
    )*) => {$(
        // SAFETY: inputs are only read, and outputs and shared memory keep threads apart themselves.
        unsafe impl<$($brand,)? $($generics)*> Parameter<$shape> for $type {
            type First = $first;
            type Second = $second;
            type Memory = parameters!(@or_nothing $($memory)?);
            type Brand = parameters!(@brand [$($brand)?] $($variable)?);

            #[inline(always)]
            #[track_caller]
            unsafe fn new($passed: Passed<$first, $second, $shape, Self::Brand>) -> Self {
                $new
            }
        }
    )*};
    (@brand []) => { () };
    (@brand [$brand:lifetime] $($variable:ty)?) => { &$brand parameters!(@or_nothing $($variable)?) };
    (@or_nothing) => { () };
    (@or_nothing $type:ty) => { $type };
}

parameters! {
    [] [T: CheckedBitPattern] T, (): (T::Bits, ()) => |p| checked(p.first);
    [] [T] *const T, Address: (Self, ()) => |p| p.first;
    [] [T] *mut T, Address: (Self, ()) => |p| p.first;
    ['a] [T: Global] &'a [T], Address: (*const T, usize) => |p| slice(p.first, p.second);
    ['a] [T: Global] &'a [T], [usize; 1]: (*const T, ()) => |p| slice(p.first, p.shape[0]);
    ['a] [T: Pod] Matrix<'a, T>, [usize; 2]: (*const T, usize) => |p| Matrix::new(slice(p.first, p.second), p.shape[0], p.shape[1]);
    ['a] [T: Pod] Output<'a, T>, (): (*mut T, usize) => |p| Output::new(elements(p.first), p.second);
    ['a] [T: Pod] Output<'a, T>, [usize; 1]: (*mut T, ()) => |p| Output::new(elements(p.first), p.shape[0]);
    ['a] [T: Pod] MatrixOutput<'a, T>, [usize; 2]: (*mut T, ()) => |p| MatrixOutput::new(elements(p.first), p.shape);
    ['a] [T: Pod, const R: usize] Tensor<'a, T, R>, [usize; R]: (*const T, usize) => |p| Tensor::new(slice(p.first, p.second), p.shape);
    ['a] [T: Pod, const R: usize] Tensor<'a, T, R>, Layout<R>: (*const T, usize) => |p| Tensor::strided(slice(p.first, p.second), p.shape.shape, p.shape.strides);
    ['a] [T: Pod] TensorOutput<'a, T, 1>, (): (*mut T, usize) => |p| TensorOutput::new(elements(p.first), Layout::filling([p.second], p.second));
    ['a] [T: Pod, const R: usize] TensorOutput<'a, T, R>, [usize; R]: (*mut T, usize) => |p| TensorOutput::new(elements(p.first), Layout::filling(p.shape, p.second));
    ['a] [T: Pod, const R: usize] TensorOutput<'a, T, R>, Layout<R>: (*mut T, usize) => |p| TensorOutput::new(elements(p.first), one_to_one(p.shape.within(p.second)));
    ['a] [T: Pod] Scatter<'a, T>, (): (*mut T, usize) => |p| Scatter::new(elements(p.first), p.second);
    ['a] [T: Pod] Scatter<'a, T>, [usize; 1]: (*mut T, ()) => |p| Scatter::new(elements(p.first), p.shape[0]);
    ['a] [T: Copy] Reducer<'a, T>, (): ((), ()) in [[T; 32]; 2] => |p| Reducer::new(adopt::<Self::Memory>(p.memory));
    ['a] [T: Element, const N: usize] Shared<'a, T, N>, (): ((), ()) in [T; N] => |p| Shared::new(adopt::<Self::Memory>(p.memory), next(p.arrays));
    ['a] [T: Element, const R: usize, const C: usize, const PAD: usize] Tile<'a, T, R, C, PAD>, ():
        ((), ()) in [Row<T, C, PAD>; R] => |p| Tile::new(adopt::<Self::Memory>(p.memory), next(p.arrays));
    ['a] [T: Half, const R: usize, const C: usize] SwizzledTile<'a, T, R, C>, ():
        ((), ()) in Boxes<T, R, C> => |p| SwizzledTile::new(Place::of(adopt::<Self::Memory>(p.memory)), next(p.arrays));
    ['a] [S: Stage, const N: usize] Pipeline<'a, S, N>, ():
        ((), ()) in pipeline::Memory<S::Memory, N>, with Progress => |p| Pipeline::new(adopt::<Self::Memory>(p.memory), next(p.arrays), p.brand);
    ['a] [T: Half, const R: usize] TmaTensor<'a, T, R>, Mapped<R>: (EncodedMap, ()) => |p| TmaTensor::new(&*p.shape.map, p.shape.shape);
}

/// A host passes null for a buffer of no bytes, and a reference is never null.
///
/// # Safety
/// Unless they take no room, there are `len` elements at `first`, which nobody writes.
#[inline(always)]
unsafe fn slice<'a, T>(first: *const T, len: usize) -> &'a [T] {
    // By an offset, since the compiler would not take a choice of two pointers to be in global memory.
    let offset = if len == 0 { align_of::<T>().wrapping_sub(first as usize) } else { 0 };
    let first = first.cast::<u8>().wrapping_add(offset);
    core::slice::from_raw_parts(elements(first as *mut T), len)
}

/// The same, for elements that take no room.
#[inline(always)]
fn elements<T>(first: *mut T) -> *mut T {
    if size_of::<T>() == 0 {
        NonNull::dangling().as_ptr()
    } else {
        first
    }
}

#[inline(always)]
#[track_caller]
fn one_to_one<const R: usize>(layout: Layout<R>) -> Layout<R> {
    if !layout.is_one_to_one() {
        fail("the strides of an output let its elements overlap", [0; 4]);
    }
    layout
}

/// An array that takes no room has no address in shared memory.
#[inline(always)]
fn adopt<Array>(memory: *mut u8) -> *mut u8 {
    if size_of::<Array>() == 0 {
        NonNull::<Array>::dangling().as_ptr().cast()
    } else {
        raw::adopt_shared(memory)
    }
}

#[inline(always)]
fn next(counter: &mut u32) -> u32 {
    core::mem::replace(counter, *counter + 1)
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

impl<T, const R: usize> Tiled<[usize; R]> for TensorOutput<'_, T, R> {
    #[inline(always)]
    #[track_caller]
    unsafe fn cut_into(self, tile: [usize; R]) -> Self {
        self.cut(Cut { tile: Some(tile), ..Cut::DEFAULT })
    }
}

impl<T, const R: usize> Tiled<Cut<R>> for TensorOutput<'_, T, R> {
    #[inline(always)]
    #[track_caller]
    unsafe fn cut_into(self, cut: Cut<R>) -> Self {
        self.cut(cut)
    }
}

/// An output that can have a `#[raster]`.
pub trait Rasterised {
    /// # Safety
    /// Every thread gives the same height, before it uses the output.
    unsafe fn in_bands(self, height: [usize; 1]) -> Self;
}

impl<T> Rasterised for MatrixOutput<'_, T> {
    #[inline(always)]
    unsafe fn in_bands(mut self, [height]: [usize; 1]) -> Self {
        self.raster = Raster::new(height);
        self
    }
}

impl<T, const R: usize> Rasterised for TensorOutput<'_, T, R> {
    #[inline(always)]
    unsafe fn in_bands(mut self, [height]: [usize; 1]) -> Self {
        self.partition.raster = Raster::new(height);
        self
    }
}

/// For `#[bottom_up]`.
///
/// # Safety
/// Every thread gives the same number, before it uses the output.
#[inline(always)]
pub unsafe fn bottom_up<T, const R: usize>(
    mut output: TensorOutput<'_, T, R>,
    [matrices]: [usize; 1],
) -> TensorOutput<'_, T, R> {
    output.partition.bottom_up = BottomUp::new(matrices);
    output
}

/// The most that a kernel can declare. If its arrays take more, they all lie in dynamic shared memory.
pub const MAX_STATIC_SHARED_BYTES: usize = 48 << 10;

/// A kernel's arrays, one after another, each on at least 16 bytes.
#[derive(Clone, Copy)]
pub struct Arrays {
    end: usize,
    align: usize,
}

impl Arrays {
    pub const NONE: Self = Self { end: 0, align: 16 };

    pub const fn and<Array>(self) -> Self {
        let align = align_of::<Aligned<Array>>();
        let end = self.start_of_next::<Array>() + size_of::<Aligned<Array>>();
        Self { end, align: if align > self.align { align } else { self.align } }
    }

    pub const fn start_of_next<Array>(self) -> usize {
        let align = align_of::<Aligned<Array>>();
        (self.end + align - 1) / align * align
    }

    /// With room to align the first, since dynamic shared memory starts only on 16 bytes.
    pub const fn bytes(self) -> usize {
        self.end + self.align - 16
    }

    /// The place of the array at this offset. Panics unless the launch has brought `BYTES`.
    #[inline(always)]
    #[track_caller]
    pub fn in_dynamic_shared<const BYTES: usize>(self, offset: usize) -> *mut u8 {
        let given = raw::dynamic_shared_bytes::<BYTES>();
        if given < BYTES {
            fail(
                "this kernel needs # bytes of dynamic shared memory, and got #",
                [BYTES, given, 0, 0],
            );
        }
        let first = raw::dynamic_shared::<u8>();
        let gap = if self.align > 16 { (first as usize).wrapping_neg() % self.align } else { 0 };
        first.wrapping_add(gap).wrapping_add(offset)
    }
}

/// What a field of a `DeviceCopy` struct can be.
#[cfg_attr(
    any(stock_rustc, not(target_os = "cuda")),
    diagnostic::on_unimplemented(
        message = "a `DeviceCopy` struct cannot have a field of type `{Self}`",
        note = "any bits have to be a valid value: use numbers, arrays and other `DeviceCopy` structs",
        note = "for a `bool`, a `char` or an enum use a `u32`, and for a reference an index"
    )
)]
pub trait Field {}
#[cfg_attr(any(stock_rustc, not(target_os = "cuda")), diagnostic::do_not_recommend)]
impl<T: Pod> Field for T {}

pub const fn require_field<T: Field>() {}

// The options of `#[kernel]`. The checks run when it is compiled.

pub const fn check_block(x: usize, y: usize, z: usize) {
    let fits = x <= 1024 && y <= 1024 && z <= 64 && x * y * z <= 1024;
    assert!(fits && x * y * z > 0, "this has to be from 1 to 1024, with at most 64 along z");
}

pub const fn check_cluster(x: usize, y: usize, z: usize) {
    let fits = x <= 16 && y <= 16 && z <= 16 && x * y * z <= 16;
    assert!(fits && x * y * z > 0, "a cluster has from 1 to 16 blocks");
}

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
            ($name:ident, $symbol:ident, $type:ty) => {{
                let mut memory = ::core::ptr::null_mut::<u8>();
                if ::core::mem::size_of::<$type>() > 0 {
                    // SAFETY: declares an array, and takes its address.
                    unsafe {
                        ::core::arch::asm!(
                            ::core::concat!("{{ .shared .align {} .b8 ", ::core::stringify!($symbol), "[{}];"),
                            ::core::concat!("cvta.shared.u64 {}, ", ::core::stringify!($symbol), "; }}"),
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
            ($name:ident, $symbol:ident, $type:ty) => {{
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
