//! Impls that can never apply. Each is there so that a usual mistake gets one short error with its cure,
//! where rustc would list what else there is.

use core::ops::{Index, IndexMut};

use crate::raw::Half;
use crate::{AtBarrier, Factor, RegisterTile, Shared, Swap, Tile};

macro_rules! cures {
    ($($name:ident $(: $message:literal, $label:literal)?;)*) => {$(
        /// Nothing is one.
        $(#[cfg_attr(
            any(stock_rustc, not(target_os = "cuda")),
            diagnostic::on_unimplemented(message = $message, label = $label)
        )])?
        pub trait $name {
            fn never() -> !;
        }
    )*};
}

cures! {
    IndexWhileWriting:
        "a shared array cannot be indexed while it is being written",
        "write with `array.set(slot, value)` or `fill`, and read after `let array = sync(array);`";
    Never;
}

macro_rules! arrays {
    ($([$($side:ident),*] $array:ty),*) => {$(
        impl<T, I: IndexWhileWriting, $(const $side: usize),*> Index<I> for $array {
            type Output = T;

            fn index(&self, _: I) -> &T {
                I::never()
            }
        }

        impl<T, I: IndexWhileWriting, $(const $side: usize),*> IndexMut<I> for $array {
            fn index_mut(&mut self, _: I) -> &mut T {
                I::never()
            }
        }

        #[cfg_attr(any(stock_rustc, not(target_os = "cuda")), diagnostic::do_not_recommend)]
        impl<T, Written: Never, $(const $side: usize),*> Swap<Written> for $array {
            unsafe fn swap_with(&mut self, _: &mut Written) {}
        }
    )*};
}
arrays!([N] Shared<'_, T, N>, [R, C, PAD] Tile<'_, T, R, C, PAD>);

macro_rules! references {
    ($($reference:ty),*) => {$(
        #[cfg_attr(any(stock_rustc, not(target_os = "cuda")), diagnostic::do_not_recommend)]
        impl<Array: Never> AtBarrier for $reference {
            type After = ();

            unsafe fn pass(self) {}
        }
    )*};
}
references!(&Array, &mut Array);

/// With this, a tile that has not been converted does not make the other factor wrong too.
impl<T: Half + Never, const R: usize, const C: usize> Factor<T, R, C> for &RegisterTile<f32, R, C> {
    unsafe fn as_left(self, _: [usize; 2]) -> [u32; 4] {
        T::never()
    }

    unsafe fn as_right(self, _: [usize; 2]) -> [u32; 4] {
        T::never()
    }
}
