//! What a stage of a pipeline can hold, and what can fill one.

use core::marker::PhantomData;
use core::mem::size_of;

use bytemuck::Pod;

use crate::loan::Loan;
use crate::place::Place;
use crate::raw::hopper::mbarrier::Mbarrier;
use crate::raw::Half;
use crate::shared::{Aligned, Row};
use crate::swizzled::Boxes;
use crate::{Reading, SwizzledTile, Tile};

/// A tile, or a tuple of tiles.
///
/// # Safety
/// `Landed` only reads, only its own `Memory`, and only during the loan.
pub unsafe trait Stage {
    #[doc(hidden)]
    type Memory;
    /// A [`Loan`] of each tile, in the phase [`Reading`].
    type Landed<'loan>;
    /// Whether `wgmma` can read any of it.
    #[doc(hidden)]
    const IS_SWIZZLED: bool;

    /// # Safety
    /// Its memory is there, and is not written while the result is in use.
    #[doc(hidden)]
    unsafe fn landed<'loan>(place: Place) -> Self::Landed<'loan>;
}

/// What fills a stage `S`: the `tile_at` of an input, or a tuple with one for each tile.
///
/// # Safety
/// `fetch` writes only the stage, and each part of it by a thread that does not depend on `self`.
#[cfg_attr(
    any(stock_rustc, not(target_os = "cuda")),
    diagnostic::on_unimplemented(
        message = "this source cannot fill the pipeline's stages",
        label = "give `input.tile_at((row, col))` for each tile of a stage, with the same elements",
        note = "a `TmaTensor` fills only a `SwizzledTile`, and a stage takes those alone or none"
    )
)]
pub unsafe trait Source<S: Stage>: Copy {
    /// The hardware that copies it.
    type Engine: Engine;

    /// Starts the copy. TMA counts its bytes at `full`.
    ///
    /// # Safety
    /// Nobody uses the stage until the copy has been waited for. One thread calls this for TMA, and
    /// otherwise the whole block.
    #[doc(hidden)]
    unsafe fn fetch(self, to: Place, full: Mbarrier);
}

/// The closure that a pipeline was started with.
pub trait Sources<S: Stage> {
    /// What it returns.
    type Source: Source<S>;

    /// Calls it.
    fn of(&mut self, step: usize) -> Self::Source;
}

impl<S: Stage, From: Source<S>, F: FnMut(usize) -> From> Sources<S> for F {
    type Source = From;

    #[inline(always)]
    fn of(&mut self, step: usize) -> From {
        self(step)
    }
}

/// [`CpAsync`](super::CpAsync) or [`Tma`](super::Tma).
pub trait Engine {
    #[doc(hidden)]
    const IS_TMA: bool;
}

// SAFETY: a tile that is `Reading` only reads its rows.
unsafe impl<'a, T: Pod, const R: usize, const C: usize, const PAD: usize> Stage
    for Tile<'a, T, R, C, PAD>
{
    type Memory = Aligned<[Row<T, C, PAD>; R]>;
    type Landed<'loan> = Loan<'loan, Tile<'a, T, R, C, PAD, Reading>>;
    const IS_SWIZZLED: bool = false;

    #[inline(always)]
    unsafe fn landed<'loan>(place: Place) -> Self::Landed<'loan> {
        // It is only lent, so it cannot come to a barrier, and needs no number.
        Loan(Tile::new(place.pointer, 0), PhantomData)
    }
}

// SAFETY: as for a `Tile`.
unsafe impl<'a, T: Half, const R: usize, const C: usize> Stage for SwizzledTile<'a, T, R, C> {
    type Memory = Boxes<T, R, C>;
    type Landed<'loan> = Loan<'loan, SwizzledTile<'a, T, R, C, Reading>>;
    const IS_SWIZZLED: bool = true;

    #[inline(always)]
    unsafe fn landed<'loan>(place: Place) -> Self::Landed<'loan> {
        Loan(SwizzledTile::new(place, 0), PhantomData)
    }
}

#[repr(C)]
pub struct Fields<A, B, C = (), D = ()>(A, B, C, D);

macro_rules! tuples {
    ($(($($field:tt $stage:ident $source:ident),*))*) => {$(
        // SAFETY: each has a field of its own.
        unsafe impl<A: Stage, $($stage: Stage),*> Stage for (A, $($stage),*) {
            type Memory = Fields<A::Memory, $($stage::Memory),*>;
            type Landed<'loan> = (A::Landed<'loan>, $($stage::Landed<'loan>),*);
            const IS_SWIZZLED: bool = A::IS_SWIZZLED $(|| $stage::IS_SWIZZLED)*;

            #[inline(always)]
            unsafe fn landed<'loan>(place: Place) -> Self::Landed<'loan> {
                let end = &mut size_of::<A::Memory>();
                (A::landed(place), $($stage::landed(place.field::<$stage::Memory>(end))),*)
            }
        }

        #[cfg_attr(any(stock_rustc, not(target_os = "cuda")), diagnostic::do_not_recommend)]
        // SAFETY: each fills its own field.
        unsafe impl<A: Stage, W: Source<A>, $($stage: Stage, $source),*> Source<(A, $($stage),*)>
            for (W, $($source),*)
        where
            $($source: Source<$stage, Engine = W::Engine>),*
        {
            type Engine = W::Engine;

            #[inline(always)]
            unsafe fn fetch(self, to: Place, full: Mbarrier) {
                let end = &mut size_of::<A::Memory>();
                self.0.fetch(to, full);
                $(self.$field.fetch(to.field::<$stage::Memory>(end), full);)*
            }
        }
    )*};
}
tuples!((1 B X) (1 B X, 2 C Y) (1 B X, 2 C Y, 3 D Z));
