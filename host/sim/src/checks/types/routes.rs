//! Which arrays each instruction has touched. This is all that the check keeps while a kernel runs.

use std::collections::BTreeMap;

use warplab_ptx::Type;

use crate::kernel::instruction::Pc;
use crate::memory::{Mover, Region, RegionId, Request};
use crate::report::{Action, Party};
use crate::threads::At;

/// Somewhere that values can be kept.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    Global(usize),
    /// An array of the kernel's, whichever block's copy it is.
    Shared(usize),
    /// All variables and call parameters of all threads.
    Local,
}

/// Between one instruction and one array.
pub struct Route {
    pub action: Action,
    pub ty: Type,
    /// Whether an access has started where one of the array's elements does, and whether inside one.
    pub at_start: bool,
    pub inside: bool,
    /// The first thread that took it, and where in the array.
    pub party: Party,
    cluster: u64,
    pub address: u64,
}

#[derive(Default)]
pub struct Routes {
    /// For each instruction, the array that it last read and the one that it last wrote, once there
    /// is nothing more to learn about them. Empty while the check is off.
    settled: Vec<[Option<RegionId>; 2]>,
    /// The same once there is nothing to learn from accesses to whole elements.
    started: Vec<[Option<RegionId>; 2]>,
    /// For each instruction, whether it has touched local memory.
    has_local: Vec<bool>,
    pub all: BTreeMap<(Holder, Pc), Route>,
}

impl Routes {
    pub fn for_instructions(count: usize) -> Self {
        let none = vec![[None; 2]; count];
        Self {
            settled: none.clone(),
            started: none,
            has_local: vec![false; count],
            all: BTreeMap::new(),
        }
    }

    /// Whether `note` may have something to learn from this access.
    #[inline(always)]
    pub fn is_new(&self, at: At, id: RegionId, action: Action) -> bool {
        let settled = self.settled.get(at.path.pc as usize);
        settled.is_some_and(|settled| settled[usize::from(action == Action::Read)] != Some(id))
    }

    /// The same for an aligned access of this size.
    #[inline(always)]
    pub fn may_learn(
        &self,
        at: At,
        id: RegionId,
        region: &Region,
        action: Action,
        size: usize,
    ) -> bool {
        self.is_new(at, id, action)
            && (self.started[at.path.pc as usize][usize::from(action == Action::Read)] != Some(id)
                || size < region.declared.map_or(1, Type::bytes))
    }

    #[cold]
    pub fn note(&mut self, at: At, id: RegionId, region: &Region, request: &Request) {
        let holder = match id {
            RegionId::Global(index) => Holder::Global(index),
            RegionId::Shared(index) => Holder::Shared(index % at.grid.kernel.shared.len()),
        };
        let route = self.route(at, holder, request);
        let element = region.declared.map_or(1, Type::bytes);
        for lane in request.lanes.iter() {
            let is_inside = !request.addresses[lane].is_multiple_of(element as u64);
            *(if is_inside { &mut route.inside } else { &mut route.at_start }) = true;
        }
        // The pieces of a copy differ in size, so no one of them speaks for the rest.
        let has_start = route.at_start;
        if request.bytes() >= element && request.mover == Mover::Threads
            || route.at_start && route.inside
        {
            self.settled[at.path.pc as usize][usize::from(request.action == Action::Read)] =
                Some(id);
        } else if has_start {
            self.started[at.path.pc as usize][usize::from(request.action == Action::Read)] =
                Some(id);
        }
    }

    #[inline(always)]
    pub fn is_new_to_local(&self, at: At) -> bool {
        self.has_local.get(at.path.pc as usize) == Some(&false)
    }

    pub fn note_local(&mut self, at: At, request: &Request) {
        if self.is_new_to_local(at) {
            self.has_local[at.path.pc as usize] = true;
            self.route(at, Holder::Local, request);
        }
    }

    /// Adds those that a worker has noted.
    pub fn merge(&mut self, other: Self) {
        for (key, mut route) in other.all {
            if let Some(known) = self.all.remove(&key) {
                let (at_start, inside) =
                    (known.at_start | route.at_start, known.inside | route.inside);
                route = Route {
                    at_start,
                    inside,
                    ..std::cmp::min_by_key(known, route, |it| it.cluster)
                };
            }
            self.all.insert(key, route);
        }
    }

    fn route(&mut self, at: At, holder: Holder, request: &Request) -> &mut Route {
        let (&Request { action, ty, .. }, lane) = (request, request.lanes.first());
        self.all.entry((holder, at.path.pc)).or_insert_with(|| {
            let party = at.party(request.issuer(lane), at.site(), action.verb());
            let address = request.addresses[lane];
            Route {
                action,
                ty,
                at_start: false,
                inside: false,
                party,
                cluster: at.ids.cluster,
                address,
            }
        })
    }
}
