//! The wording of faults: what happened, to whom, on which element, and the usual cure.

use super::access::{Offsets, Request};
use super::core::Core;
use super::memory::Region;
use super::shape::Agent;
use super::warp::{Wait, Warp};
use super::{Cluster, Run, Stop};
use crate::lanes::Lanes;
use crate::observers::{Class, Conflict, Stamp};
use crate::ptx::Type;
use crate::ptx::instruction::{Engine, Op, Pc};
use crate::{Action, Fault, FaultKind, Memory, Party, Target, Thread};

/// What a thread did, the rest of the sentence, the element, and the cure.
type Wording = (String, String, Option<Target>, &'static str);

/// Its location is that of the last party.
pub fn fault(kind: FaultKind, message: String, parties: Vec<Party>, cure: &'static str) -> Fault {
    let location = parties.last().map(|party| party.location.clone());
    Fault { location, parties, cure: Some(cure), ..Fault::new(kind, message) }
}

pub fn verb(action: Action) -> &'static str {
    match action {
        Action::Read => "reads",
        Action::Write => "writes",
        Action::Atomic => "atomically updates",
    }
}

fn target(region: &Region, offset: i64, accessed_as: Type) -> Target {
    let index = offset.div_euclid(region.element_bytes(accessed_as) as i64);
    Target { memory: region.memory, array: region.name.clone(), index }
}

fn subject(agent: Agent, thread: Thread) -> String {
    match agent {
        Agent::Thread => thread.to_string(),
        Agent::Engine(Engine::Copy) => format!("an asynchronous copy by {thread}"),
        Agent::Engine(Engine::Store) => format!("a tile store by {thread}"),
        Agent::Engine(Engine::Tensor) => format!("a wgmma by the warp of {thread}"),
        Agent::TileLoad => {
            format!("a tile load for block {}", crate::report::Position(thread.block))
        }
    }
}

impl Core<'_, '_> {
    pub fn party(&self, lane: usize, what: &str) -> Party {
        let (_, thread) =
            self.run.shape.identify(self.cluster.number, self.warp.first_agent() + lane as u32);
        let location = self.run.program.code[self.site() as usize].location.clone();
        Party { thread, location, label: format!("{thread} {what}") }
    }

    /// Counts a fault of these lanes, and words it if it is the first here. `issuer` gets the blame.
    pub fn report(
        &mut self,
        kind: FaultKind,
        lanes: Lanes,
        issuer: usize,
        word: impl FnOnce(&Self) -> Wording,
    ) {
        self.report_at(self.site(), kind, lanes, issuer, word);
    }

    pub fn report_at(
        &mut self,
        site: Pc,
        kind: FaultKind,
        lanes: Lanes,
        issuer: usize,
        word: impl FnOnce(&Self) -> Wording,
    ) {
        if self.run.state.findings.again((kind, site, site), lanes.len()) {
            return;
        }
        let (what, rest, target, cure) = word(self);
        let party = Party {
            location: self.run.program.code[site as usize].location.clone(),
            ..self.party(issuer, &what)
        };
        let found = Fault { target, ..fault(kind, party.label.clone() + &rest, vec![party], cure) };
        self.run.state.findings.first((kind, site, site), lanes.len(), lanes.first(), found);
    }

    /// `explain` gives the end of the sentence and the cure.
    fn report_access(
        &mut self,
        kind: FaultKind,
        region: usize,
        offsets: &Offsets,
        request: &Request,
        explain: impl FnOnce(&Region, i64) -> (String, &'static str),
    ) {
        let lane = request.lanes.first();
        self.report(kind, request.lanes, request.issuer(lane), |core| {
            let region = &core.run.state.regions[region];
            let target = target(region, offsets[lane], request.ty);
            let (rest, cure) = explain(region, offsets[lane]);
            let elements = request.bytes() / region.element_bytes(request.ty);
            let several =
                if elements > 1 { format!("{elements} elements from ") } else { String::new() };
            (format!("{} {several}{target}", verb(request.action)), rest, Some(target), cure)
        });
    }

    pub fn report_out_of_bounds(&mut self, region: usize, offsets: &Offsets, request: &Request) {
        self.report_access(FaultKind::OutOfBounds, region, offsets, request, |region, _| {
            let elements = region.bytes.len() / region.element_bytes(request.ty);
            let shape = match region.buffer.as_ref().map(|buffer| &buffer.shape[..]) {
                Some([rows, cols]) => format!(" ({rows} × {cols})"),
                _ => String::new(),
            };
            let cure = match region.memory {
                Memory::Shared => "make the array as large as the block needs, or correct the index",
                _ => "guard the access against each side of the array, and check that the index is row * width + column",
            };
            let plural = if elements == 1 { "" } else { "s" };
            (format!(", but `{}` has {elements} element{plural}{shape}", region.name), cure)
        });
    }

    pub fn report_misaligned(
        &mut self,
        region: usize,
        offsets: &Offsets,
        request: &Request,
        alignment: usize,
    ) {
        self.report_access(FaultKind::Misaligned, region, offsets, request, |region, offset| {
            let past = (offset + i64::from(region.start)).rem_euclid(alignment as i64);
            let cure = "use wide accesses only where the array's start and each row's length are multiples of their size";
            (format!(", whose address must be a multiple of {alignment} and is {past} bytes past one"), cure)
        });
    }

    pub fn report_unset(&mut self, region: usize, offsets: &Offsets, request: &Request) {
        self.report_access(FaultKind::Uninitialised, region, offsets, request, |region, _| {
            let cure = match (region.memory, request.action) {
                (_, Action::Atomic) => "set it to zero before adding into it",
                (Memory::Shared, _) => "have every thread fill its share, with zero past the edge, and none return before that",
                _ => "write it first, or start from a zeroed buffer",
            };
            (", which nothing has written".to_owned(), cure)
        });
    }

    /// A write to constant memory, or an access to the shared memory of a block that has exited.
    pub fn report_forbidden(&mut self, region: usize, offsets: &Offsets, request: &Request) {
        self.report_access(FaultKind::OutOfBounds, region, offsets, request, |region, _| {
            match region.memory {
                Memory::Shared => (
                    " in a block of its cluster that has exited".to_owned(),
                    "end the kernel with a cluster barrier",
                ),
                _ => (", which is read-only".to_owned(), "copy it into a variable first"),
            }
        });
    }

    pub fn note_first_write(&mut self, index: usize, offsets: &Offsets, request: &Request) {
        let (region, lane) = (&self.run.state.regions[index], request.lanes.first());
        if region.buffer.as_ref().is_some_and(|buffer| buffer.first_write.is_none()) {
            let what = format!("writes {} here", target(region, offsets[lane], request.ty));
            let party = self.party(request.issuer(lane), &what);
            if let Some(buffer) = &mut self.run.state.regions[index].buffer {
                buffer.first_write = Some(party);
            }
        }
    }

    pub fn report_wild(&mut self, request: &Request) {
        let lane = request.lanes.first();
        self.report(FaultKind::OutOfBounds, request.lanes, request.issuer(lane), |_| {
            let what = format!("{} address {:#x}", verb(request.action), request.addresses[lane]);
            let cure = "check that the arguments are in the kernel's order, and that no index has wrapped around";
            (what, ", which is in no array".to_owned(), None, cure)
        });
    }

    pub fn report_race(
        &mut self,
        region: usize,
        request: &Request,
        conflict: &Conflict,
        later: Stamp,
        lacks_proxy_fence: bool,
    ) {
        let key = (
            FaultKind::Race,
            conflict.earlier.site.min(later.site),
            conflict.earlier.site.max(later.site),
        );
        if self.run.state.findings.again(key, 1) {
            return;
        }
        let target = target(&self.run.state.regions[region], conflict.offset as i64, request.ty);
        let sides =
            [(conflict.earlier, conflict.class), (later, request.class)].map(|(stamp, class)| {
                let (agent, thread) = self.run.shape.identify(stamp.cluster, stamp.agent);
                let instruction = &self.run.program.code[stamp.site as usize];
                let verb = match (&instruction.op, class) {
                    (Op::Memory(op), _) => verb(op.action),
                    (_, Class::Read | Class::AtomicRead) => "reads",
                    _ => "writes",
                };
                let subject = subject(agent, thread);
                (
                    agent,
                    verb,
                    Party {
                        thread,
                        location: instruction.location.clone(),
                        label: format!("{subject} {verb} {target}"),
                    },
                    subject,
                )
            });
        let [(first_agent, _, first, _), (_, verb, second, subject)] = sides;
        let cure = match (first_agent, target.memory) {
            _ if lacks_proxy_fence => "run fence.proxy.async after the write, before the barrier",
            (Agent::TileLoad, _) => "wait on the mbarrier that the load completes on",
            (Agent::Engine(_), _) => {
                "wait for its group, and then synchronise with the thread that waited"
            }
            _ if first.thread.block != second.thread.block && target.memory == Memory::Global => {
                "give each element to one thread, or update it atomically; no barrier orders different blocks"
            }
            (_, Memory::Shared)
                if (conflict.class == Class::Read) != (request.class == Class::Read) =>
            {
                "put a barrier between the two; even the threads of one warp do not run in step"
            }
            _ => {
                "give each element to one thread, update it atomically, or put a barrier between the two"
            }
        };
        let gap =
            if lacks_proxy_fence { "no proxy fence between them" } else { "nothing to order them" };
        let message = format!("{} and {subject} {verb} it, with {gap}", first.label);
        let found = Fault {
            target: Some(target),
            ..fault(FaultKind::Race, message, vec![first, second], cure)
        };
        self.run.state.findings.first(key, 1, conflict.lane, found);
    }

    /// Compilers share one trap, or one call that panics, among many checks, and it has no line.
    /// Then the branch that led there stands for it.
    pub fn site_of_trap(&self) -> Pc {
        let has_line = |pc: &Pc| self.run.program.code[*pc as usize].location.file.is_some();
        [Some(self.path.pc), self.path.frame.site, Some(self.path.last_choice)]
            .into_iter()
            .flatten()
            .find(has_line)
            .unwrap_or(self.path.pc)
    }

    pub(super) fn report_trap(&mut self, lane: usize, what: &str) -> Stop {
        let cure = "look on this line for an index past the end of a slice, a division by zero or a failed assertion";
        self.report_at(self.site_of_trap(), FaultKind::Trap, Lanes::only(lane), lane, |_| {
            (what.to_owned(), String::new(), None, cure)
        });
        Stop::Fault
    }
}

impl Run<'_> {
    /// No thread of the cluster can run. Names one for each place where any is waiting.
    pub fn report_deadlock(&mut self, cluster: &Cluster, warps: &[Warp]) -> Stop {
        let mut parties: Vec<Party> = Vec::new();
        for (warp, path) in
            warps.iter().flat_map(|warp| warp.paths.iter().map(move |path| (warp, path)))
        {
            let location = self.program.code[path.site(self.program) as usize].location.clone();
            let awaited = match (path.wait, &self.program.code[path.pc as usize].op) {
                (Wait::Lanes, _) => "other lanes of its warp",
                (_, Op::Mbarrier(_)) => "an mbarrier's phase to complete",
                (_, Op::Async(_)) => "the other warps of its warpgroup",
                _ => "other threads to reach the barrier",
            };
            let (_, thread) =
                self.shape.identify(cluster.number, warp.first_agent() + path.lanes.first() as u32);
            if parties.len() < 4 && parties.iter().all(|party| party.location != location) {
                parties.push(Party {
                    thread,
                    location,
                    label: format!("{thread} waits for {awaited}"),
                });
            }
        }
        let message =
            format!("{}, and no thread is left running to end the wait", parties[0].label);
        let cure =
            "make every thread that a wait counts on reach it, and check the counts and masks";
        let location = Some(parties[0].location.clone());
        self.state
            .findings
            .add(Fault { location, ..fault(FaultKind::Barrier, message, parties, cure) });
        Stop::Fault
    }
}
