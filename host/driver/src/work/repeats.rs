//! A timing loop makes one launch hundreds of times, and it is simulated only until it settles.
//!
//! The simulator is deterministic. So if a launch has left memory exactly as it found it, and
//! nothing else has happened since, the same launch would do just the same again.

use std::ops::Range;
use std::sync::Arc;

use warplab_ptx::launch::Configuration;
use warplab_sim::{Action, Findings, Footprint, Simulator};

use crate::profile::Profile;
use crate::state::Process;
use crate::state::operations::{LastLaunch, Launch};

/// The bytes of each range that a launch has written, and the parts of them that are undefined.
pub type Results = Vec<(Vec<u8>, Vec<Range<usize>>)>;

/// The launch before this one, if it was the same. It is forgotten either way.
pub fn take_twin(p: &mut Process, launch: &Launch) -> Option<LastLaunch> {
    p.last_launch.take().filter(|last| {
        let [last, new] = [&*last.launch, launch].map(|it| {
            let Configuration { grid, cluster, block, dynamic_shared_bytes } =
                it.valid.configuration();
            let shape = ([grid, cluster, block], dynamic_shared_bytes, it.valid.is_cooperative);
            (it.function, shape, &it.arguments)
        });
        last == new
    })
}

pub fn results(memory: &mut Simulator, footprints: &[Footprint]) -> Results {
    let written = footprints.iter().filter(|it| it.action != Action::Read);
    let ranges = written.flat_map(|it| it.ranges.iter().map(|range| (it.address, range)));
    let contents = |(address, range): (u64, &Range<usize>)| {
        let (start, length) = (address + range.start as u64, range.len());
        (memory.read(start, length).unwrap_or_default().to_vec(), memory.gaps(start, length))
    };
    ranges.map(contents).collect()
}

/// Keeps a launch that had nothing to say, and that touched nothing which the host can change.
/// `before` is what its twin left, and what that touched.
pub fn remember(
    p: &mut Process,
    launch: &Arc<Launch>,
    (findings, footprints, profile): (&Findings, &[Footprint], Profile),
    before: Option<(Results, Vec<Footprint>)>,
) {
    let Findings { faults, warnings, latent, printed, .. } = findings;
    let is_silent =
        faults.is_empty() && warnings.is_empty() && latent.is_empty() && printed.is_empty();
    let is_on_host = |&mirror: &u64| footprints.iter().any(|it| it.address == mirror);
    if is_silent && !p.allocations.mirrors.values().any(is_on_host) {
        let is_settled = before.is_some_and(|(left, touched)| {
            touched == footprints && left == results(&mut p.simulator, footprints)
        });
        let (launch, footprints) = (launch.clone(), footprints.to_vec());
        p.last_launch = Some(LastLaunch { launch, footprints, profile, is_settled });
    }
}
