//! Writing to a buffer that the host only meant to be read.

use super::reporter::Reporter;
use crate::memory::{Offsets, Region, Request};
use crate::report::FaultKind;

pub fn report_write(
    reporter: &mut Reporter,
    region: &Region,
    offsets: &Offsets,
    request: &Request,
) {
    reporter.report_access(FaultKind::InputWritten, region, offsets, request, |_| {
        let cure = "write to an output, or pass the buffer as one that is updated in place";
        (format!(", but `{}` is an input", region.name), cure)
    });
}
