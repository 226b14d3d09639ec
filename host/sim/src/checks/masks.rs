//! The lanes of a warp's instruction have to agree on who takes part in it.

use super::reporter::Reporter;
use crate::error::Step;
use crate::lanes::Lanes;
use crate::report::FaultKind::WarpMask;
use crate::rows::Words;

/// Whether the lanes that have come to it together name just each other, as they mostly do.
#[inline(always)]
pub fn name_each_other(masks: &Words, lanes: Lanes, alive: Lanes) -> bool {
    !lanes.matching(|lane| Lanes(masks[lane]) & alive != lanes).any()
}

/// For the lanes that have come to it together. Nobody waits for those that are not `alive`.
pub fn check(reporter: &mut Reporter, masks: &Words, lanes: Lanes, alive: Lanes) -> Step {
    let mask = |lane: usize| Lanes(masks[lane]);
    let outsiders = lanes.matching(|lane| !mask(lane).has(lane));
    if outsiders.any() {
        let lane = outsiders.first();
        let what = format!("is lane {lane}, which its own mask {:#010x} leaves out", mask(lane).0);
        let cure = "give each lane a mask that names itself and those that come here with it";
        return Err(reporter.fatal(WarpMask, outsiders, &what, cure));
    }
    for team in lanes.grouped_by(|lane| mask(lane) & alive) {
        let dissenters = (mask(team.first()) & lanes) - team;
        if dissenters.any() {
            let other = dissenters.first();
            let [own, theirs] = [team.first(), other].map(|lane| mask(lane).0);
            let what = format!(
                "names lane {other} in its mask {own:#010x}, and that lane's mask is {theirs:#010x}"
            );
            let cure = "give all the lanes that a mask names that same mask";
            return Err(reporter.fatal(WarpMask, team, &what, cure));
        }
    }
    Ok(())
}

/// For an instruction of the tensor cores, once every lane that still can has come to it.
pub fn check_whole_warp(reporter: &mut Reporter, lanes: Lanes) -> Step {
    if lanes == Lanes::ALL {
        return Ok(());
    }
    let what =
        format!("runs a matrix instruction with only {} of its warp's 32 lanes", lanes.len());
    let cure =
        "make the block a multiple of 32 threads, and let no lane return before its warp is done";
    Err(reporter.fatal(WarpMask, lanes, &what, cure))
}
