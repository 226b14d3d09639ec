//! What can go wrong.

use std::fmt;

use warplab_sim::Fault;

/// Why a request was not carried out. `{:?}` prints the same words as `{}`, so `main` can return it.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Bad usage or input. The text names the cause.
    #[error("{0}")]
    Invalid(String),
    /// The request is sound but cannot run here: no GPU, or an instruction that the simulator lacks.
    #[error("{0}")]
    Unsupported(String),
    /// The device or the host has too little memory left. The device can still be used.
    #[error("{0}")]
    OutOfMemory(String),
    /// A kernel went wrong. The simulator says so at the launch. A GPU says so at some later call,
    /// and can then do nothing more in this process.
    #[error("{report}")]
    Fault {
        /// At least one.
        faults: Vec<Fault>,
        /// All of them, each with its lines of source.
        report: String,
    },
    /// The CUDA driver refused a call.
    #[error("the CUDA driver failed to {action}: {cause}")]
    Driver {
        /// What was asked of the driver.
        action: &'static str,
        /// The driver's own words.
        cause: String,
    },
    /// A built-in kernel's result failed its check. That is a bug in warplab, or a failing GPU.
    #[error("a built-in kernel failed: {0}")]
    BuiltInKernel(Box<Fault>),
}

/// With this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Those of an [`Error::Fault`], and none of any other.
    pub fn faults(&self) -> &[Fault] {
        if let Self::Fault { faults, .. } = self { faults } else { &[] }
    }

    /// Puts the name of what is to blame, such as a file, before the cause.
    #[must_use]
    pub fn about(self, subject: impl fmt::Display) -> Self {
        match self {
            Self::Invalid(cause) => Self::Invalid(format!("{subject}: {cause}")),
            Self::Unsupported(cause) => Self::Unsupported(format!("{subject}: {cause}")),
            Self::OutOfMemory(cause) => Self::OutOfMemory(format!("{subject}: {cause}")),
            other => other,
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Fault { report, .. } => write!(f, "a kernel failed\n{report}"),
            other => write!(f, "{other}"),
        }
    }
}

impl From<warplab_ptx::Invalid> for Error {
    fn from(invalid: warplab_ptx::Invalid) -> Self {
        Self::Invalid(invalid.0)
    }
}

impl From<warplab_sim::Error> for Error {
    fn from(error: warplab_sim::Error) -> Self {
        match error {
            warplab_sim::Error::Invalid(cause) => Self::Invalid(cause),
            warplab_sim::Error::Unsupported(cause) => Self::Unsupported(cause),
            warplab_sim::Error::OutOfMemory(cause) => Self::OutOfMemory(cause),
            warplab_sim::Error::Stopped => Self::Unsupported(error.to_string()),
        }
    }
}
