//! Puts a race into words.

use super::Access;
use crate::checks::history::Conflict;
use crate::checks::reporter::{Reporter, fault};
use crate::kernel::instruction::{Engine, Op};
use crate::memory::Class;
use crate::report::{Action, Fault, FaultKind, Memory, Party, Position, Thread};
use crate::threads::Agent;

/// What is missing between two accesses.
#[derive(Clone, Copy, PartialEq)]
pub enum Gap {
    Ordering,
    /// The writer has fenced and raised a flag, and the reader has only seen the flag.
    ReadersFence,
    ProxyFence,
    Scope,
    Coherence,
    /// Nothing, for the ISA. But volatile only keeps a write whole, and either may come last.
    Volatile,
    /// Nothing either. But one of two atomic writes is a store of what its thread loaded before.
    LostUpdate,
    /// A flag hands atomic data over, and a fence beside it does not reach the other thread.
    FenceScope,
    /// Nothing would do: an element of a `Scatter` is stored only once.
    Scatter,
}

pub fn report(Reporter { at, log }: &mut Reporter, access: Access, conflict: &Conflict, gap: Gap) {
    let (Access { region, request, .. }, earlier) = (access, conflict.earlier);
    let later = access.epoch(conflict.lane);
    let kind = match gap {
        Gap::ReadersFence | Gap::FenceScope => FaultKind::MissingFence,
        Gap::LostUpdate => FaultKind::LostUpdate,
        // CUDA C's `memcpy_async` makes such copies unasked, and they work.
        Gap::ProxyFence if region.memory == Memory::Global => FaultKind::MissingFence,
        Gap::Volatile => FaultKind::VolatileRace,
        _ => FaultKind::Race,
    };
    let key = (kind, earlier.site.min(later.site), earlier.site.max(later.site));
    if log.again(key, 1) {
        return;
    }
    let target = region.element_at(conflict.offset as i64, request.ty);
    let sides = [(earlier, conflict.class), (later, request.class)].map(|(epoch, class)| {
        let (agent, thread) = at.grid.shape.identify(epoch.cluster, epoch.agent);
        let instruction = &at.grid.program.code[epoch.site as usize];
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
    let one_reads = (conflict.class == Class::Read) != (request.class == Class::Read);
    let how_to_order = match (first_agent, target.memory) {
        (Agent::TileLoad, _) => "wait on the mbarrier that the load completes on",
        (Agent::Engine(Engine::Delivery), _) => {
            "wait for its group without .read, and then synchronise with the thread that waited"
        }
        (Agent::Engine(_), _) => {
            "wait for its group, and then synchronise with the thread that waited"
        }
        (_, Memory::Global) if first.thread.block != second.thread.block => {
            match at.grid.kernel.has_flags && at.grid.kernel.fine_ordering {
                true => {
                    "a flag orders two blocks only with a fence of device scope on each side: before its write, and after its read"
                }
                false => {
                    "give each element to one thread, or update it atomically; no barrier orders different blocks"
                }
            }
        }
        (_, Memory::Shared) if one_reads => {
            "put a barrier between the two; even the threads of one warp do not run in step"
        }
        _ => {
            "give each element to one thread, update it atomically, or put a barrier between the two"
        }
    };
    let (how, cure) = match gap {
        Gap::Ordering | Gap::Volatile => ("with nothing to order them", how_to_order),
        Gap::Scatter => (
            "though a scatter stores each element once",
            "give each value a place of its own, as a scan of the counts or a fetch_add does",
        ),
        Gap::ReadersFence => (
            "with no fence after reading the flag that orders them",
            "fence after reading the flag, or read it with acquire; else a stale value may come from the cache",
        ),
        Gap::LostUpdate => (
            "so an update that falls between a thread's load and its store is lost",
            "a load and a store are two steps: use one that does both, such as fetch_add, fetch_max or compare_exchange",
        ),
        Gap::FenceScope => (
            "with a flag between them, but no fence on each side that takes in both threads",
            "between blocks, use a fence of device scope, such as __threadfence(); a block's fence orders nothing outside it",
        ),
        Gap::ProxyFence => (
            "with no proxy fence between them",
            "run fence.proxy.async after the write, before the barrier",
        ),
        Gap::Scope => (
            "in a scope that does not take in both",
            "give both atomics a scope that holds every thread that uses the location, such as the device",
        ),
        Gap::Coherence => (
            "through the read-only cache, which may not have the new value",
            "use ld.global.nc, __ldg and const __restrict__ only for what the launch never writes",
        ),
    };
    let message = format!("{} and {deed} it, {how}", first.label);
    let found = fault(kind, message, vec![first, second], cure);
    log.first(key, 1, conflict.lane, Fault { target: Some(target), ..found });
}

fn subject(agent: Agent, thread: Thread) -> String {
    match agent {
        Agent::Thread => thread.to_string(),
        Agent::Engine(Engine::Copy) => format!("an asynchronous copy by {thread}"),
        Agent::Engine(Engine::Store | Engine::Delivery) => format!("a tile store by {thread}"),
        Agent::Engine(Engine::Tensor) => format!("a wgmma by the warp of {thread}"),
        Agent::TileLoad => format!("a tile load for block {}", Position(thread.block)),
    }
}
