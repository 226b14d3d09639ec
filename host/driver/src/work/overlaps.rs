//! A copy or a product is many threads' work, so what it writes may not be what it reads.

use warplab_sim::{Action, FaultKind};

use super::order::Use;
use crate::state::Process;

/// CUDA accepts such a call and leaves its result undefined, so here too the program goes on.
pub fn check(p: &mut Process, uses: &[Use], cure: &'static str) {
    if let Some((name, byte)) = first_shared_byte(uses) {
        let deed = format!("has operands that overlap, from byte {byte} of `{name}` on");
        let why = ", and it writes one of them";
        let mistake = p.reporter.mistake(FaultKind::InvalidCall, &deed, why, cure);
        p.reporter.fault(mistake.about(name, byte));
    }
}

/// The rows of two operands may lie in between each other, as for two blocks of one matrix.
fn first_shared_byte(uses: &[Use]) -> Option<(&str, u64)> {
    let mut rows: Vec<_> = (uses.iter())
        .flat_map(|it| it.ranges.iter().map(move |row| (it, row.start as u64, row.end as u64)))
        .collect();
    rows.sort_by_key(|&(it, start, _)| it.start + start);
    let (mut used_to, mut written_to) = (0, 0);
    for (it, start, end) in rows {
        let writes = it.action != Action::Read;
        if start < end && it.start + start < if writes { used_to } else { written_to } {
            return Some((&it.name, start));
        }
        used_to = used_to.max(it.start + end);
        written_to = written_to.max(if writes { it.start + end } else { 0 });
    }
    None
}
