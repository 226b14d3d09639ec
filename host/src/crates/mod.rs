//! The user's own kernel crates: making one, and compiling it with the stock rustc.

mod compile;
mod finish;
mod lines;
mod starter;

pub use compile::{ARCHITECTURES, KernelCrate};
pub use starter::create;
