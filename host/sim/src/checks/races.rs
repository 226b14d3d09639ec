//! The race check: holds an access against its cells' history, and words what it finds.

use super::history::{Conflict, History, Visit};
use super::ordering::Order;
use super::reporter::{Reporter, Wording, fault};
use super::stamp::Stamp;
use crate::kernel::instruction::{Engine, Op};
use crate::lanes::Lanes;
use crate::memory::{Class, Mover, Offsets, Region, Request};
use crate::report::{Action, Fault, FaultKind, Memory, Party, Position, Thread};
use crate::threads::Agent;

/// `request` has only lanes that are in bounds and aligned.
pub fn check(
    reporter: &mut Reporter,
    order: &Order,
    region: &Region,
    history: &mut History,
    offsets: &Offsets,
    request: &Request,
) {
    let (grid, first, format) = (order.at.grid, order.at.seat.agent(0), order.timeline.stamps);
    // The agent that lane 0 is, and the step to the next lane's.
    let (agent, step) = match request.mover {
        Mover::Threads => (first, 1),
        Mover::Copies => (grid.shape.engine_of(first, Engine::Copy), 1),
        Mover::Engine { agent, .. } => (agent, 0),
    };
    let stamp = order.stamp(agent);
    let visit = Visit {
        offsets,
        lanes: request.lanes,
        size: request.bytes(),
        region_bytes: region.bytes.len(),
        class: request.class,
        stamp: format.pack(stamp),
        step: u64::from(step) * format.agent_unit(),
        format,
        by_threads: request.mover == Mover::Threads,
        room: match region.memory {
            _ if !grid.kernel.fine_ordering => 0,
            Memory::Shared => 1 << 20,
            _ => (1 << 16) + region.bytes.len() / 16,
        },
    };
    let conflicts = if grid.kernel.fine_ordering {
        history
            .visit(&visit, |lane, word| order.knows(request.issuer(lane) % 32, format.unpack(word)))
    } else {
        let before_barrier = order.before_barrier(request.lanes.first());
        history.visit(&visit, |_, word| before_barrier(word))
    };
    for conflict in &conflicts {
        let later = Stamp { agent: agent + step * conflict.lane as u32, ..stamp };
        report(reporter, region, request, conflict, later, false);
    }

    // An engine sees a thread's store only after a proxy fence, by the writer or by the issuer.
    let engine_reads_shared =
        step == 0 && request.action == Action::Read && region.memory == Memory::Shared;
    if engine_reads_shared && conflicts.is_empty() {
        let by_issuer = order.timeline.last_proxy_fence(order.at.seat.agent(request.issuer(0)));
        let unfenced = history.last_writes(&visit).find(|write| {
            let Stamp { agent, time, .. } = write.earlier;
            agent < grid.shape.lanes_per_cluster()
                && time > order.timeline.last_proxy_fence(agent).max(by_issuer)
        });
        if let Some(write) = unfenced {
            report(reporter, region, request, &write, stamp, true);
        }
    }
}

/// A block's shared memory goes to the next block when it exits, even if a store still reads it.
pub fn check_exit(reporter: &mut Reporter, order: &Order, lanes: Lanes) {
    if let Some((unfinished, site)) = order.knowledge.unfinished_stores(lanes) {
        reporter.report_at(site, FaultKind::Race, unfinished, unfinished.first(), || {
            Wording::plain(
                "exits while this tile store may still be reading shared memory",
                "commit the store, and wait for its group before the kernel ends",
            )
        });
    }
}

fn report(
    Reporter { at, log }: &mut Reporter,
    region: &Region,
    request: &Request,
    conflict: &Conflict,
    later: Stamp,
    lacks_proxy_fence: bool,
) {
    let earlier = conflict.earlier;
    let key = (FaultKind::Race, earlier.site.min(later.site), earlier.site.max(later.site));
    if log.again(key, 1) {
        return;
    }
    let target = region.element_at(conflict.offset as i64, request.ty);
    let sides = [(earlier, conflict.class), (later, request.class)].map(|(stamp, class)| {
        let (agent, thread) = at.grid.shape.identify(stamp.cluster, stamp.agent);
        let instruction = &at.grid.program.code[stamp.site as usize];
        let action = match (&instruction.op, class) {
            (Op::Memory(op), _) => op.action,
            (_, Class::Read | Class::AtomicRead) => Action::Read,
            _ => Action::Write,
        };
        let deed = format!("{} {}", subject(agent, thread), action.verb());
        let location = instruction.location.clone();
        (agent, Party { thread, location, label: format!("{deed} {target}") }, deed)
    });
    let [(first_agent, first, _), (_, second, deed)] = sides;
    let cure = match (first_agent, target.memory) {
        _ if lacks_proxy_fence => "run fence.proxy.async after the write, before the barrier",
        (Agent::TileLoad, _) => "wait on the mbarrier that the load completes on",
        (Agent::Engine(_), _) => {
            "wait for its group, and then synchronise with the thread that waited"
        }
        (_, Memory::Global) if first.thread.block != second.thread.block => {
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
    let message = format!("{} and {deed} it, with {gap}", first.label);
    let found = fault(FaultKind::Race, message, vec![first, second], cure);
    log.first(key, 1, conflict.lane, Fault { target: Some(target), ..found });
}

fn subject(agent: Agent, thread: Thread) -> String {
    match agent {
        Agent::Thread => thread.to_string(),
        Agent::Engine(Engine::Copy) => format!("an asynchronous copy by {thread}"),
        Agent::Engine(Engine::Store) => format!("a tile store by {thread}"),
        Agent::Engine(Engine::Tensor) => format!("a wgmma by the warp of {thread}"),
        Agent::TileLoad => format!("a tile load for block {}", Position(thread.block)),
    }
}
