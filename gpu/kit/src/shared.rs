//! Shared memory, whose type changes at each barrier.
//!
//! It is Rust's own rule, applied to a whole block. Between two barriers an array is either being
//! written, and each thread has `&mut` to its own slots, or being read, and all have `&` to all of it.
//!
//! ```text
//!  Shared<.., Writing> --sync--> Shared<.., Reading> --sync--> Shared<.., Writing> ...
//!  set, own, fill                [i], iter, ...
//! ```
//!
//! Arrays are parameters of the kernel, so each exists once. Each has a lifetime of its own that cannot
//! be changed, so code in which two threads take different arrays into one barrier does not compile.
//! A trait object hides that lifetime, so each array has a number too, which the barrier checks.

use core::marker::PhantomData;
use core::ops::{Deref, Index};

use bytemuck::Pod;

use crate::atomic::{Atomic, Block, Value};
use crate::panic::{blame, fail, outside, Owner, HAS_MESSAGES};
use crate::partition::div_ceil;
use crate::thread::{block_idx, block_threads, position_of, Deal};
use crate::vector::{self, assign, LoadVector};
use crate::{raw, Corner};

/// The phase in which each thread may touch only its own slots.
pub enum Writing {}
/// The phase in which every thread may read every slot.
pub enum Reading {}

/// What shared memory can hold: any [`Pod`], or an [`Atomic`], which can be updated while `Reading`.
///
/// # Safety
/// Any bits are a valid one, and the threads of a block may use one `&` to it at the same time.
pub unsafe trait Element {}
// SAFETY: it cannot be changed through `&`.
unsafe impl<T: Pod> Element for T {}
// SAFETY: the scope takes in the whole block.
unsafe impl<T: Value> Element for Atomic<T, Block> {}

pub(crate) type Invariant<'a, Phase> = PhantomData<(*mut &'a (), Phase)>;

/// Keeps a shared array on the 16 bytes that wide loads need.
#[repr(C, align(16))]
pub struct Aligned<T>(core::mem::MaybeUninit<T>);

impl<T> Aligned<T> {
    /// How a kernel declares one.
    pub const UNWRITTEN: Self = Self(core::mem::MaybeUninit::uninit());
}

/// A row of a tile, with its padding.
#[repr(C)]
pub struct Row<T, const C: usize, const PAD: usize>([T; C], [T; PAD]);

/// `N` slots of shared memory. Thread t owns slot t, and every further slot a whole block's threads on.
///
/// While `Reading`, it is an ordinary `[T; N]`.
pub struct Shared<'a, T, const N: usize, Phase = Writing>(Tile<'a, T, 1, N, 0, Phase>);

impl<T, const N: usize> Shared<'_, T, N> {
    /// # Safety
    /// As for [`Tile::new`].
    #[inline(always)]
    pub(crate) unsafe fn new(memory: *mut u8, number: u32) -> Self {
        Self(Tile::new(memory, number))
    }

    /// Panics unless this thread owns the slot.
    #[inline(always)]
    #[track_caller]
    pub fn own(&mut self, slot: usize) -> &mut T {
        if slot >= N {
            fail("index out of bounds: the len is # but the index is #", [N, slot, 0, 0]);
        }
        if !Deal::in_block().gets(slot) {
            if HAS_MESSAGES {
                blame([slot], owner_of(slot), NOT_OWN);
            }
            panic!();
        }
        // SAFETY: it is in range and this thread's, and `self` is borrowed meanwhile.
        unsafe { &mut *self.0.at(0, slot) }
    }

    /// Panics unless this thread owns the slot.
    #[inline(always)]
    #[track_caller]
    pub fn set(&mut self, slot: usize, value: T) {
        // SAFETY: a slot is plain data, or an atomic of at most 8 bytes.
        unsafe { assign(self.own(slot), value) }
    }

    /// Calls `visit` with the index of each slot that this thread owns, and with the slot.
    #[inline(always)]
    pub fn for_each(&mut self, mut visit: impl FnMut(usize, &mut T)) {
        self.0.for_each(|_, index, slot| visit(index, slot));
    }

    /// Sets each slot that this thread owns to `value` of its index. So the block fills all of them.
    #[inline(always)]
    pub fn fill(&mut self, mut value: impl FnMut(usize) -> T) {
        self.0.fill(|_, index| value(index));
    }
}

impl<T, const N: usize> Deref for Shared<'_, T, N, Reading> {
    type Target = [T; N];

    #[inline(always)]
    fn deref(&self) -> &[T; N] {
        self.0.row(0)
    }
}

/// `R` rows of `C` slots of shared memory, owned as if they were one long row of a [`Shared`].
///
/// `PAD` unused slots follow each row. With `PAD = 1`, a column of 32 floats lies in 32 different banks.
pub struct Tile<'a, T, const R: usize, const C: usize, const PAD: usize = 0, Phase = Writing> {
    first: *mut T,
    /// Among the kernel's arrays.
    number: u32,
    phase: Invariant<'a, Phase>,
}

impl<T, const R: usize, const C: usize, const PAD: usize, Phase> Tile<'_, T, R, C, PAD, Phase> {
    #[inline(always)]
    fn at(&self, i: usize, j: usize) -> *mut T {
        // In one step, a constant row would be merged into the column, and cost a register.
        self.first.wrapping_add(j).wrapping_add(i * (C + PAD))
    }

    /// # Safety
    /// This is shared memory on 16 bytes with room for it, which no other value reaches. Each thread makes it
    /// once, before any barrier, and no other array has its number.
    #[inline(always)]
    pub(crate) unsafe fn new(memory: *mut u8, number: u32) -> Self {
        Self { first: memory.cast(), number, phase: PhantomData }
    }
}

impl<T, const R: usize, const C: usize, const PAD: usize> Tile<'_, T, R, C, PAD> {
    /// Row i, column j. Panics unless this thread owns the slot.
    #[inline(always)]
    #[track_caller]
    pub fn own(&mut self, (i, j): (usize, usize)) -> &mut T {
        if i >= R || j >= C {
            outside([i, j, R, C]);
        }
        if !Deal::in_block().gets(i * C + j) {
            if HAS_MESSAGES {
                blame([i, j], owner_of(i * C + j), NOT_OWN);
            }
            panic!();
        }
        // SAFETY: it is in range and this thread's, and `self` is borrowed meanwhile.
        unsafe { &mut *self.at(i, j) }
    }

    /// Panics unless this thread owns the slot.
    #[inline(always)]
    #[track_caller]
    pub fn set(&mut self, slot: (usize, usize), value: T) {
        // SAFETY: a slot is plain data, or an atomic of at most 8 bytes.
        unsafe { assign(self.own(slot), value) }
    }

    /// Calls `visit` with the row and column of each slot that this thread owns, and with the slot.
    #[inline(always)]
    pub fn for_each(&mut self, mut visit: impl FnMut(usize, usize, &mut T)) {
        let slot = |n: usize| self.first.wrapping_add(n + n / C * PAD);
        // SAFETY: each is in range and this thread's, and `self` is borrowed meanwhile.
        Deal::in_block().each(R * C, |n| visit(n / C, n % C, unsafe { &mut *slot(n) }));
    }

    /// Sets each slot that this thread owns to `value` of its row and column. So the block fills all
    /// of them, with neighbouring threads on neighbouring columns.
    #[inline(always)]
    pub fn fill(&mut self, mut value: impl FnMut(usize, usize) -> T) {
        // SAFETY: a slot is plain data, or an atomic of at most 8 bytes.
        self.for_each(|i, j, slot| unsafe { assign(slot, value(i, j)) });
    }

    /// As [`fill`](Self::fill), with `convert` of each element of an input's `tile_at`. That tests the
    /// edges once for the tile, where `get` does for each element.
    #[inline(always)]
    pub fn fill_from<U: Pod>(&mut self, from: Corner<U>, mut convert: impl FnMut(U) -> T) {
        let ((is_usual, row_bytes), Deal { hand, hands }) =
            (from.row_bytes_if_usual([R, C]), Deal::in_block());
        if is_usual && C > 0 && hands % C == 0 && R * C % hands == 0 {
            // A thread's slots then lie in one column, the same number of rows apart.
            let ((row, col), gap) = ((hand / C, hand % C), hands / C);
            let down = |first: *const U, rows: usize| -> *const U {
                first.cast::<u8>().wrapping_add((rows as u32 * row_bytes) as usize).cast()
            };
            let own = down(from.at(0, 0), row).wrapping_add(col);
            for below in (0..R / gap).map(|pass| pass * gap) {
                // SAFETY: the whole tile is inside the matrix, and the slot is this thread's.
                unsafe {
                    assign(
                        &mut *self.at(row, col).add(below * (C + PAD)),
                        convert(*down(own, below)),
                    )
                }
            }
            return;
        }
        let [rows, cols] = from.inside([R, C]);
        // Unrolled, this would keep its addresses in registers all through the kernel.
        raw::rolled(div_ceil(R * C, hands) as u32, |pass| {
            let n = pass * hands as u32 + hand as u32;
            if n < (R * C) as u32 {
                let (i, j) = (n / C as u32, n % C as u32);
                // SAFETY: the element is inside the matrix, and the slot is in range and this thread's.
                unsafe {
                    let value = if i < rows && j < cols {
                        *from.at(i as usize, j as usize)
                    } else {
                        U::zeroed()
                    };
                    assign(&mut *self.at(i as usize, j as usize), convert(value));
                }
            }
        });
    }
}

impl<T, const R: usize, const C: usize, const PAD: usize> Tile<'_, T, R, C, PAD, Reading> {
    /// Panics if there is no such row.
    #[inline(always)]
    #[track_caller]
    pub fn row(&self, i: usize) -> &[T; C] {
        if i >= R {
            fail("there is no row # in a matrix of # × #", [i, R, C, 0]);
        }
        // SAFETY: it is in range, and nobody writes until a barrier, which takes `self` away.
        unsafe { &*self.at(i, 0).cast() }
    }

    /// `N` values from this one on, each so many rows and columns after the last. Panics unless all are there.
    #[inline(always)]
    #[track_caller]
    pub fn load_strided<const N: usize>(
        &self,
        (i, j): (usize, usize),
        (down, right): (usize, usize),
    ) -> [T; N]
    where
        T: Pod,
    {
        let last = |first: usize, step: usize| {
            first.saturating_add(step.saturating_mul(N.saturating_sub(1)))
        };
        if last(i, down) >= R || last(j, right) >= C {
            outside([last(i, down), last(j, right), R, C]);
        }
        let mut values = [T::zeroed(); N];
        for (n, value) in values.iter_mut().enumerate() {
            // SAFETY: the last is in range, and so are all before it.
            *value = unsafe { *self.at(i, j).add(n * down * (C + PAD) + n * right) };
        }
        values
    }

    /// `N` neighbours in row i, as [`LoadVector`] loads them. Panics if there is no such row.
    #[inline(always)]
    #[track_caller]
    pub fn load_vector<const N: usize>(&self, (i, j): (usize, usize)) -> [T; N]
    where
        T: Pod,
    {
        let row = self.row(i);
        // The compiler can settle this test, where it could not one of the address.
        if N > 0 && N <= C && j <= C - N && j % N == 0 && (C + PAD) % N == 0 {
            // SAFETY: it is in range, and a whole number of such vectors from the tile's start.
            return unsafe { vector::load_aligned(self.at(i, j)) };
        }
        row.load_vector(j)
    }
}

impl<T, const R: usize, const C: usize, const PAD: usize> Index<(usize, usize)>
    for Tile<'_, T, R, C, PAD, Reading>
{
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, (i, j): (usize, usize)) -> &T {
        if i >= R || j >= C {
            outside([i, j, R, C]);
        }
        // SAFETY: as in `row`.
        unsafe { &*self.at(i, j) }
    }
}

const NOT_OWN: &str = "this shared array belongs to @ until the next barrier; write this thread's \
    own, as `fill` does, and after `sync` read any; for a run, make the slots arrays";

#[inline(always)]
fn owner_of(slot: usize) -> Owner {
    Owner::new(position_of((slot as u32 % block_threads() as u32) as usize), block_idx())
}

/// The block's barrier. It takes an array, or a tuple of them, and gives each back in its other phase.
/// It panics unless all threads bring the same ones.
///
/// Without the barrier after filling, there is nothing to read from:
///
/// ```compile_fail,E0277
/// # use kit::prelude::*;
/// fn step(mut column: Shared<f32, 32>) -> f32 {
///     column.fill(|i| i as f32);
///     column[0]
/// }
/// ```
///
/// And without the one after reading, there is nothing to fill:
///
/// ```compile_fail,E0382
/// # use kit::prelude::*;
/// fn steps(mut column: Shared<f32, 32>, mut sum: f32) {
///     for r in 0..9 {
///         column.fill(|i| (r + i) as f32);
///         let full = sync(column);
///         sum += full[0];
///     }
/// }
/// ```
#[inline(always)]
#[track_caller]
#[must_use = "the arrays can be used only through what `sync` gives back"]
pub fn sync<Arrays: AtBarrier<After = After>, After>(arrays: Arrays) -> After {
    // SAFETY: the kit assumes that the whole block comes to this call.
    unsafe {
        raw::sync_threads();
        arrays.pass()
    }
}

/// What [`sync`] takes.
#[cfg_attr(
    any(stock_rustc, not(target_os = "cuda")),
    diagnostic::on_unimplemented(
        message = "`sync` cannot take `{Self}`",
        label = "give it a shared array by value, or a tuple of them: `let array = sync(array);`"
    )
)]
pub trait AtBarrier {
    /// What it gives back.
    type After;

    /// # Safety
    /// Every thread of the block has just come to one barrier, and makes this call.
    #[track_caller]
    unsafe fn pass(self) -> Self::After;
}

/// The block's barrier, at which two arrays of one type swap roles: what was written can then be read,
/// and what was read can be written. So a step of a loop takes one barrier, where one array takes two.
/// It takes tuples of arrays too.
///
/// ```
/// # use kit::prelude::*;
/// fn smooth(cells: Shared<f32, 64>, mut next: Shared<f32, 64>, steps: usize) -> f32 {
///     let mut cells = sync(cells);
///     for _ in 0..steps {
///         next.fill(|i| (cells[i] + cells[(i + 1) % 64]) / 2.0);
///         (cells, next) = sync_and_swap(cells, next);
///     }
///     cells[0]
/// }
/// ```
#[inline(always)]
#[track_caller]
#[must_use = "the arrays can be used only through what `sync_and_swap` gives back"]
pub fn sync_and_swap<Read: Swap<Written>, Written>(
    mut read: Read,
    mut written: Written,
) -> (Read, Written) {
    // SAFETY: the kit assumes that the whole block comes to this call.
    unsafe {
        raw::sync_threads();
        read.swap_with(&mut written);
    }
    (read, written)
}

/// What [`sync_and_swap`] takes.
#[cfg_attr(
    any(stock_rustc, not(target_os = "cuda")),
    diagnostic::on_unimplemented(
        message = "`{Self}` cannot swap roles with `{Written}`",
        label = "give two arrays of one size: first the one that is read, which has been through `sync`"
    )
)]
pub trait Swap<Written> {
    /// # Safety
    /// As for [`AtBarrier::pass`].
    #[track_caller]
    unsafe fn swap_with(&mut self, written: &mut Written);
}

#[cfg_attr(any(stock_rustc, not(target_os = "cuda")), diagnostic::do_not_recommend)]
impl<'b, T, const R: usize, const C: usize, const PAD: usize> Swap<Tile<'b, T, R, C, PAD>>
    for Tile<'_, T, R, C, PAD, Reading>
{
    /// Only the memory moves. A number stays with its role, so the compiler still knows it.
    #[inline(always)]
    unsafe fn swap_with(&mut self, written: &mut Tile<'b, T, R, C, PAD>) {
        require_same_array(self.number);
        require_same_array(written.number);
        (self.first, written.first) = (written.first, self.first);
    }
}

#[cfg_attr(any(stock_rustc, not(target_os = "cuda")), diagnostic::do_not_recommend)]
impl<'b, T, const N: usize> Swap<Shared<'b, T, N>> for Shared<'_, T, N, Reading> {
    #[inline(always)]
    unsafe fn swap_with(&mut self, written: &mut Shared<'b, T, N>) {
        self.0.swap_with(&mut written.0);
    }
}

/// # Safety
/// Every thread of the block makes this call.
#[inline(always)]
#[track_caller]
pub(crate) unsafe fn require_same_array(number: u32) {
    // Nearly always the compiler knows which array this is, and then the check is free.
    if !raw::is_constant(number) && !is_unanimous(number) {
        fail("the threads of a block brought different arrays to this barrier", [0; 4]);
    }
}

/// Whether all threads have the same number. They vote on each bit, and all get the same answer.
///
/// # Safety
/// Every thread of the block makes this call.
#[inline(never)]
unsafe fn is_unanimous(mut number: u32) -> bool {
    while raw::sync_threads_or(number != 0) {
        let bit = number % 2 == 1;
        if raw::sync_threads_or(bit) && raw::sync_threads_or(!bit) {
            return false;
        }
        number /= 2;
    }
    true
}

macro_rules! phases {
    ($($before:ident to $after:ident),*) => {$(
        #[cfg_attr(any(stock_rustc, not(target_os = "cuda")), diagnostic::do_not_recommend)]
        impl<'a, T, const R: usize, const C: usize, const PAD: usize> AtBarrier for Tile<'a, T, R, C, PAD, $before> {
            type After = Tile<'a, T, R, C, PAD, $after>;

            #[inline(always)]
            unsafe fn pass(self) -> Self::After {
                require_same_array(self.number);
                Tile { first: self.first, number: self.number, phase: PhantomData }
            }
        }

        #[cfg_attr(any(stock_rustc, not(target_os = "cuda")), diagnostic::do_not_recommend)]
        impl<'a, T, const N: usize> AtBarrier for Shared<'a, T, N, $before> {
            type After = Shared<'a, T, N, $after>;

            #[inline(always)]
            unsafe fn pass(self) -> Self::After {
                Shared(self.0.pass())
            }
        }
    )*};
}
phases!(Writing to Reading, Reading to Writing);

macro_rules! tuples {
    ($(($($field:tt $array:ident $other:ident),*))*) => {$(
        #[cfg_attr(any(stock_rustc, not(target_os = "cuda")), diagnostic::do_not_recommend)]
        impl<$($array: AtBarrier),*> AtBarrier for ($($array,)*) {
            type After = ($($array::After,)*);

            #[inline(always)]
            #[allow(clippy::unused_unit)]
            unsafe fn pass(self) -> Self::After {
                ($(self.$field.pass(),)*)
            }
        }

        #[cfg_attr(any(stock_rustc, not(target_os = "cuda")), diagnostic::do_not_recommend)]
        impl<$($array: Swap<$other>, $other),*> Swap<($($other,)*)> for ($($array,)*) {
            #[inline(always)]
            unsafe fn swap_with(&mut self, _written: &mut ($($other,)*)) {
                $(self.$field.swap_with(&mut _written.$field);)*
            }
        }
    )*};
}
tuples!(() (0 A W, 1 B X) (0 A W, 1 B X, 2 C Y) (0 A W, 1 B X, 2 C Y, 3 D Z));
