//! Instructions of sm_80 and later.

pub mod async_copy;
pub mod convert;
pub mod mma;
pub mod shared;
