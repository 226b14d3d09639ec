//! What every operation does: holding shapes against each other, and putting launches on a stream.

use warplab_runtime::raw::Launch;
use warplab_runtime::units::shape_text;
use warplab_runtime::{Error, Result, Stream};

/// `because` completes "the output should be ..., since".
pub fn check_output(
    operation: &str,
    given: &[usize],
    wanted: &[usize],
    because: impl FnOnce() -> String,
) -> Result<()> {
    if given == wanted {
        return Ok(());
    }
    let ([given, wanted], because) = ([given, wanted].map(shape_text), because());
    Err(Error::Invalid(format!(
        "the output of `{operation}` is {given}, and should be {wanted}, since {because}"
    )))
}

/// For an output whose shape is the input's.
pub fn check_alike(operation: &str, output: &[usize], input: &[usize]) -> Result<()> {
    check_output(operation, output, input, || "that is the input's shape".into())
}

#[allow(unsafe_code)]
pub fn launch_all(stream: &Stream, launches: impl IntoIterator<Item = Launch>) -> Result<()> {
    // SAFETY: this crate makes each launch to cover its buffers, after checking their shapes, and the
    // output is borrowed mutably. The simulator holds each kernel to that in `warplab verify`.
    launches.into_iter().try_for_each(|launch| unsafe { stream.launch(launch) })
}
