//! Puts work on streams, waits for it, and reports work that nothing puts in order.

use std::ops::Range;
use std::sync::Arc;

use warplab_sim::{Action, FaultKind};

use super::guards;
use crate::state::pending::{Access, Work};
use crate::state::streams::{Clock, Role, Stream};
use crate::state::{Handle, Process};
use crate::status::{Result, Status};
use crate::wire;

const LEGACY: u64 = 1;
const PER_THREAD: u64 = 2;

/// The live stream that an argument stands for.
pub fn stream(p: &mut Process, argument: u64) -> Result<Handle> {
    let thread = match argument {
        0 => p.call.has_thread_stream.then_some(p.call.thread),
        LEGACY => None,
        PER_THREAD => Some(p.call.thread),
        _ if p.streams.live.contains_key(&argument) => return Ok(argument),
        _ => return Err(dead_handle(p, "stream")),
    };
    Ok(default_stream(p, p.context()?, thread))
}

/// A context's legacy stream, or a thread's own.
pub fn default_stream(p: &mut Process, context: Handle, thread: Option<u64>) -> Handle {
    if let Some(&stream) = p.streams.defaults.get(&(context, thread)) {
        return stream;
    }
    let (role, name) = match thread {
        None => (Role::Legacy, "the default stream"),
        Some(_) => (Role::Blocking, "a thread's default stream"),
    };
    let (handle, clock) = (p.new_handle(), Clock::default());
    p.streams.live.insert(handle, Stream { context, role, priority: 0, name: name.into(), clock });
    p.streams.defaults.insert((context, thread), handle);
    handle
}

pub fn dead_handle(p: &mut Process, noun: &str) -> Status {
    let (deed, why) = (format!("is given no live {noun}"), ": it was destroyed, or never made");
    let cure = "create it before this call, and keep it and its context until after";
    let mistake = p.reporter.mistake(FaultKind::InvalidCall, &deed, why, cure);
    p.reporter.refuse(mistake, Status::INVALID_HANDLE)
}

/// The call in hand puts `what` on a live stream.
pub fn enqueue(p: &mut Process, stream: Handle, what: &str) -> Arc<Work> {
    let name = format!("{what} on {}", p.streams.live[&stream].name);
    Arc::new(Work { moment: p.streams.enqueue(stream), name, site: p.reporter.site.clone() })
}

/// What one piece of work does to one allocation.
pub struct Use<'a> {
    pub start: u64,
    pub name: &'a str,
    pub action: Action,
    pub ranges: Vec<Range<usize>>,
}

/// Reports earlier work that it could overtake. `is_read_back` says that it brings a result to the
/// host, which is then the likelier mistake.
pub fn check(p: &mut Process, work: &Work, used: &Use, is_read_back: bool) {
    let stream = work.moment.stream;
    let unordered =
        p.pending.of(used.start).filter(|it| !p.streams.is_before(it.work.moment, stream));
    let Some((earlier, byte)) =
        { unordered }.find_map(|it| Some((it, it.clash(used.action, &used.ranges)?)))
    else {
        return;
    };
    let (kind, cure) = match is_read_back {
        true => (FaultKind::Unsynchronised, "synchronise that stream first, or copy on it"),
        false => (
            FaultKind::StreamRace,
            "use one stream for both, or record an event after the first and make the second wait for it",
        ),
    };
    let (deed, verb) =
        (format!("{} byte {byte} of `{}`", used.action.verb(), used.name), earlier.action.verb());
    let mut mistake = p.reporter.mistake(kind, &deed, "", cure);
    mistake.fault.message =
        format!("{} {deed} without waiting for {}, which {verb} it", work.name, earlier.work.name);
    let label = format!("{verb} it, and may not have finished");
    p.reporter.fault(mistake.about(used.name, byte as u64).and(&earlier.work.site, label));
    // One wait would cure what follows from this, too.
    p.streams.make_wait(stream, &earlier.work.moment.into());
}

/// Keeps a use until the host has waited for it.
pub fn remember(p: &mut Process, work: &Arc<Work>, Use { start, action, ranges, .. }: Use) {
    p.pending.add(start, Access { work: work.clone(), action, ranges });
    guards::update(p, start);
}

pub fn wait_for_stream(p: &mut Process, stream: Handle) -> Result {
    let clock = p.streams.mark(stream);
    wait_until(p, &clock, p.streams.live[&stream].context)
}

pub fn wait_until(p: &mut Process, clock: &Clock, context: Handle) -> Result {
    p.streams.host_waits(clock);
    after_waiting(p, context)
}

pub fn wait_for_all(p: &mut Process, context: Handle) -> Result {
    p.streams.host_waits_for_all();
    after_waiting(p, context)
}

/// It is now that the program sees what its kernels printed, and whether one died.
fn after_waiting(p: &mut Process, context: Handle) -> Result {
    guards::reopen(p);
    print(p);
    let context = p.contexts.get(context)?;
    context.is_failure_known = context.failure.is_some();
    context.failure.map_or(Ok(()), Err)
}

pub fn print(p: &mut Process) {
    if let Some((text, _)) = p.printed.take() {
        let _ = p.program.ask(wire::PRINT, &[], text.as_bytes());
    }
}
