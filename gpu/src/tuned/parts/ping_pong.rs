//! Ping-pong: has the warpgroups of a block finish a tile one after another.
//!
//! Side by side they would finish together, and the tensor cores would idle while they all ran their
//! epilogues. So each waits, `lead` steps before the end, until the one before it has started
//! its last. One warpgroup alone keeps the tensor cores busy, so that costs nothing.
//!
//! ```text
//! group 0   ==  ==  ====send==  ==
//! group 1     ==  ==    ====send  ==
//! ```

use super::roles::consumers;
use kit::raw::hopper::warpgroup;

#[derive(Clone, Copy)]
pub struct PingPong {
    group: usize,
    /// The step before which this group waits.
    pause: Option<u32>,
    has_follower: bool,
}

impl PingPong {
    /// With no `lead`, or one of zero, nobody waits.
    ///
    /// # Safety
    /// A group that waits still holds a stage, so the pipeline has more than `lead` of them, or one for
    /// every step. If a block takes several tiles, each has at least as many steps as there are
    /// stages: that keeps a group from getting a whole tile ahead, and signalling twice.
    #[inline(always)]
    pub unsafe fn new(group: usize, steps: u32, lead: Option<u32>) -> Self {
        let is_on = lead.unwrap_or(0) > 0;
        let pause = |lead| if is_on && group > 0 { steps.saturating_sub(lead) } else { u32::MAX };
        let has_follower = is_on && (group as u32 + 1) < consumers() as u32;
        Self { group, pause: lead.map(pause), has_follower }
    }

    /// # Safety
    /// The whole warpgroup calls this together, before each step.
    #[inline(always)]
    pub unsafe fn before(self, step: u32) {
        if self.pause == Some(step) {
            warpgroup::wait_at_named_barrier(self.group);
        }
    }

    /// # Safety
    /// The whole warpgroup calls this together, once it has started a tile's last step.
    #[inline(always)]
    pub unsafe fn hand_on(self) {
        if self.has_follower {
            warpgroup::arrive_at_named_barrier(self.group + 1);
        }
    }
}
