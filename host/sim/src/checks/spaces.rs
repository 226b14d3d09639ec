//! An instruction that names a state space may be given only addresses in that space.

use warplab_ptx::syntax::Space;

use super::reporter::{Reporter, Wording};
use crate::kernel::instruction::{MemoryOp, Scope};
use crate::lanes::Lanes;
use crate::memory::{Request, address};
use crate::report::{Action, FaultKind};

/// Reports the lanes whose addresses are elsewhere, and returns the others.
#[inline(always)]
pub fn admit(reporter: &mut Reporter, op: &MemoryOp, request: &Request) -> Lanes {
    let own_rank = reporter.at.ids.rank;
    let is_in = |window| move |address: u64| address >> address::WINDOW_BITS == window;
    let (is_shared, is_local) = (is_in(address::SHARED_WINDOW), is_in(address::LOCAL_WINDOW));
    let is_elsewhere = |address| address::rank_in(address).is_some_and(|rank| rank != own_rank);
    let all = |test: &dyn Fn(u64) -> bool| request.lanes.matching(|it| test(request.addresses[it]));
    let any_bits = request.addresses.iter().fold(0, |any, address| any | address);
    let common_bits = request.addresses.iter().fold(u64::MAX, |all, address| all & address);
    let may_be_near = common_bits >> address::WINDOW_BITS < address::FIRST_REGION_WINDOW;
    // So libcu++ writes its atomics and barriers for one thread, which work on an H100.
    let is_of_one_thread = op.ordering.is_stated && op.ordering.scope == Scope::Block;
    let (strays, what, cure) = match op.space {
        Space::Global | Space::Constant if may_be_near => (
            all(&|address| is_shared(address) || is_local(address)),
            "shared or local memory with an instruction for another space",
            "pass this code only pointers to the space that it was compiled for, or use generic addresses",
        ),
        Space::Shared if !op.spans_cluster && any_bits & address::RANK_FIELD != 0 => {
            let blocks = reporter.at.grid.shape.blocks_per_cluster;
            (
                all(&|it| is_elsewhere(it) && address::rank_in(it) < Some(blocks)),
                "another block's shared memory with an instruction for its own block's",
                "use .shared::cluster, or a generic address",
            )
        }
        Space::Generic if op.action == Action::Atomic && may_be_near && !is_of_one_thread => (
            all(&is_local),
            "a local variable, and PTX has atomics only for global and shared memory",
            "use an ordinary update, since no other thread can see the variable",
        ),
        _ => return request.lanes,
    };
    if strays.any() {
        let what = || format!("{} {what}", op.action.verb());
        reporter.report(FaultKind::WrongSpace, strays, || Wording::plain(&what(), cure));
    }
    request.lanes - strays
}
