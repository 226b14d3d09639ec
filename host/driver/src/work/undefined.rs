//! Follows undefined bytes from one piece of work to the next, so that a report names their origin.

use std::ops::Range;

use crate::report::{Finding, Mention};
use crate::state::Process;
use crate::state::undefined::Spoilt;

/// The work that spoilt the buffer of this name, if it is spoilt still.
pub fn origin(p: &mut Process, name: &str) -> Option<Mention> {
    p.undefined.all().find_map(|Spoilt { bytes, origin, .. }| {
        p.allocations.holding(bytes.start).filter(|it| it.name == name)?;
        let gaps = p.simulator.gaps(bytes.start, (bytes.end - bytes.start) as usize);
        (!gaps.is_empty()).then(|| origin.clone())
    })
}

/// The work in hand has stored undefined bytes. In device memory they do no harm until they are
/// read back, but the host can read its own memory at any time.
pub fn stored(p: &mut Process, finding: Finding, origin: Option<Mention>, bytes: Range<u64>) {
    match p.allocations.holding(bytes.start).filter(|it| !it.kind.is_on_host()) {
        Some(allocation) => {
            let label = format!("the undefined bytes start here: {}", finding.fault.message);
            let origin = origin.unwrap_or_else(|| p.reporter.site.mention(label));
            p.undefined.add(allocation.start, Spoilt { bytes, finding, origin });
        }
        None => drop(p.reporter.log().add(finding)),
    }
}
