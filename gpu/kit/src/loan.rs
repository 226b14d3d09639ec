//! How a pipeline keeps its tiles from being used after their turn.

use core::marker::PhantomData;
use core::ops::Deref;

/// A tile that a pipeline has lent out until its next step. It is used as a reference to that tile is.
pub struct Loan<'loan, Lent>(pub(crate) Lent, pub(crate) PhantomData<&'loan ()>);

impl<Lent> Deref for Loan<'_, Lent> {
    type Target = Lent;

    #[inline(always)]
    fn deref(&self) -> &Lent {
        &self.0
    }
}
