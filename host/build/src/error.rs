//! Why a crate gave no PTX.

use std::fmt;

/// Why a crate gave no PTX. The text names the cause.
#[derive(Debug)]
pub enum Error {
    /// The crate or a setting is at fault.
    Invalid(String),
    /// This machine lacks something, such as `rust-src`.
    Unsupported(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (Self::Invalid(cause) | Self::Unsupported(cause)) = self;
        out.write_str(cause)
    }
}

impl std::error::Error for Error {}
