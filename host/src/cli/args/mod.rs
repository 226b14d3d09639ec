//! The flags that several commands take, and what each group of them comes to.

pub mod inputs;
pub mod ptx;
pub mod session;
pub mod shape;
pub mod values;
