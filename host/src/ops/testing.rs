//! Puts a function on the CPU through `verify`, where no user's kernel can stand in.

use super::kernel::{Kernel, Overrides};
use super::operation::Problem;
use crate::array::Array;
use crate::scalar::Element;
use crate::verify;

/// Whether what `compute` gives is right in each of the kernel's cases.
pub fn passes_verify(
    kernel: &Kernel,
    element: Element,
    compute: impl Fn(&Problem) -> Array,
) -> bool {
    verify::cases(kernel, &[element], false, Overrides::default()).iter().all(|case| {
        let problem = case.problem(kernel).unwrap();
        problem.check(&[compute(&problem)], &[]).mismatch.is_none()
    })
}
