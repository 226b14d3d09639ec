//! The one way in which reading PTX fails.

/// Malformed PTX, or a launch that does not suit it. The text names the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

impl Invalid {
    pub fn at(line: u32, cause: impl std::fmt::Display) -> Self {
        Self(format!("PTX line {line}: {cause}"))
    }
}

pub type Result<T> = std::result::Result<T, Invalid>;
