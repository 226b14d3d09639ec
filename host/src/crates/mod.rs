//! The user's own kernel crates: making one, and compiling it with the stock rustc.

mod copies;
mod manifest;
mod starter;
mod workspace;

pub use starter::{LONE_KIT, create, kit_files, write_crate};
pub use warplab_build::{ARCHITECTURES, KernelCrate, hash, refusal, too_new};

use crate::error::Error;

pub fn build_error(error: warplab_build::Error) -> Error {
    // It may quote cargo, in colour.
    let cause = anstream::adapter::strip_str(&error.to_string()).to_string();
    match error {
        warplab_build::Error::Invalid(_) => Error::Invalid(cause),
        warplab_build::Error::Unsupported(_) => Error::Unsupported(cause),
    }
}
