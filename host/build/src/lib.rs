//! Compiles a crate's GPU kernels to PTX, with the stock rustc and its `rust-src`.
//!
//! This is the whole of a `build.rs`. With it, `#[kernel]` writes a launcher for each kernel of the
//! crate's library:
//!
//! ```no_run
//! fn main() {
//!     warplab_build::kernels();
//! }
//! ```
//!
//! The script runs a second cargo, which compiles the library for the GPU. That one would compile
//! `build.rs` too, unless the manifest has `links = "warplab-NAME"`, which lets it skip the script.
//!
//! | module | job |
//! | --- | --- |
//! | `script` | what a build script tells cargo, and the file that launchers include |
//! | `compile`, `target`, `kept` | the second cargo, its flags, and its last result |
//! | `cargo`, `inputs` | what cargo knows of a crate, and of the files that went into it |
//! | `mend`, `lines`, `finish` | from LLVM's assembly to PTX that a GPU runs as Rust means it |
#![forbid(unsafe_code)]
#![allow(clippy::needless_doctest_main, reason = "a build script is shown whole")]

mod cargo;
mod compile;
mod error;
mod finish;
mod inputs;
mod kept;
mod lines;
mod mend;
mod script;
mod target;

pub use cargo::{Package, Workspace};
pub use compile::KernelCrate;
pub use error::Error;
pub use finish::{SIMULATOR_ONLY, finish, refusal, too_new};
pub use kept::hash;
pub use script::{kernels, kernels_for};
pub use target::ARCHITECTURES;
