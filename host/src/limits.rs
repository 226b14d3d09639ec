//! The largest inputs that are accepted. docs/files.md lists them for users.

pub use warplab_runtime::raw::check_memory;

use crate::error::{Error, Result};
use crate::scalar::Element;
use crate::units::shape_text;

/// In one array, and along one side: 64 GiB of f32.
pub const ELEMENTS: usize = 1 << 34;
/// Of a text file or a picture. A .npy file is limited only by its elements.
pub const FILE_BYTES: u64 = 2 << 30;
/// 16,384 × 16,384.
pub const PIXELS: u64 = 1 << 28;
pub const PTX_BYTES: u64 = 64 << 20;

/// The size of an array, if it is within the limit.
pub fn array_bytes(element: Element, shape: &[usize]) -> Result<usize> {
    // Zeros are left out, because an empty array can still claim a side too long to loop over.
    let extent = shape.iter().fold(1, |count: usize, &side| count.saturating_mul(side.max(1)));
    if extent > ELEMENTS {
        let shape = shape_text(shape);
        return Err(Error::Invalid(format!(
            "an array of {shape} is too large: the limit is {ELEMENTS} elements"
        )));
    }
    Ok(shape.iter().product::<usize>() * element.bytes())
}
