//! The ways in which a request ends without a verdict on the kernel.

/// Why a kernel was not run to a verdict. A fault in a kernel is not an error: it is a result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Bad usage or input. The text names the cause.
    #[error("{0}")]
    Invalid(String),
    /// The request is sound but cannot run here: no GPU, or an instruction that the simulator lacks.
    #[error("{0}")]
    Unsupported(String),
    /// The CUDA driver refused a call.
    #[error("the CUDA driver failed to {action}: {cause}")]
    Driver {
        /// What was asked of the driver.
        action: &'static str,
        /// The driver's own words.
        cause: String,
    },
    /// A built-in kernel went wrong behind [`multiply`](crate::Device::multiply) or
    /// [`add`](crate::Device::add). That is a bug in warplab, or a failing GPU.
    #[error("a built-in kernel failed: {0}")]
    BuiltInKernel(Box<warplab_sim::Fault>),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Puts the name of what is at fault, such as a file, before the cause.
    pub(crate) fn about(self, subject: impl std::fmt::Display) -> Self {
        match self {
            Self::Invalid(cause) => Self::Invalid(format!("{subject}: {cause}")),
            Self::Unsupported(cause) => Self::Unsupported(format!("{subject}: {cause}")),
            other => other,
        }
    }
}

impl From<warplab_ptx::Invalid> for Error {
    fn from(invalid: warplab_ptx::Invalid) -> Self {
        Self::Invalid(invalid.0)
    }
}
