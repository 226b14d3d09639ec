//! The ways in which a launch ends without a verdict on the kernel.

/// Why PTX could not be run. A fault in a kernel is not an error: it is a result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Malformed PTX, or a launch that does not suit it.
    #[error("{0}")]
    Invalid(String),
    /// Sound PTX that needs something the simulator lacks.
    #[error("{0}")]
    Unsupported(String),
    /// The host has too little memory left.
    #[error("{0}")]
    OutOfMemory(String),
    /// Its [`Pace`](crate::Pace) said so.
    #[error("the run was stopped")]
    Stopped,
}

impl Error {
    pub(crate) fn invalid(line: u32, cause: impl std::fmt::Display) -> Self {
        warplab_ptx::Invalid::at(line, cause).into()
    }

    pub(crate) fn unsupported(line: u32, what: impl std::fmt::Display) -> Self {
        Self::Unsupported(format!("PTX line {line}: the simulator does not support {what}"))
    }
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl From<warplab_ptx::Invalid> for Error {
    fn from(invalid: warplab_ptx::Invalid) -> Self {
        Self::Invalid(invalid.0)
    }
}

/// Why a launch ends early.
pub(crate) enum Stop {
    /// One that leaves nothing sensible to run. It is in the log.
    Fault,
    Error(Error),
}

pub(crate) type Step<T = ()> = std::result::Result<T, Stop>;
