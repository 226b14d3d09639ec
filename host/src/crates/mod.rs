//! The user's own kernel crates: making one, and compiling it with the stock rustc.

mod compile;
mod finish;
mod lines;
mod starter;

pub use compile::{ARCHITECTURES, KernelCrate, hash};
pub use starter::{create, kit_files, write_crate};
