//! Which bits are undefined, in registers and in memory. `taint` follows them through a run.

pub mod mark;
pub mod stored;
