//! Reports work that nothing puts in order, and lets the host wait.

use std::ops::Range;
use std::sync::Arc;

use warplab_sim::{Action, FaultKind};

use super::{capture, guards};
use crate::state::pending::{Access, Nature, Work, span};
use crate::state::reporter::Mistake;
use crate::state::streams::{Clock, Moment, Role, Stream, Turn};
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
    let handle = p.new_handle();
    p.streams.live.insert(handle, Stream::new(context, role, name.into()));
    p.streams.defaults.insert((context, thread), handle);
    handle
}

pub fn dead_handle(p: &mut Process, noun: &str) -> Status {
    let (deed, why) = (format!("is given no live {noun}"), ": it was destroyed, or never made");
    let cure = "create it before this call, and keep it and its context until after";
    let mistake = p.reporter.mistake(FaultKind::InvalidCall, &deed, why, cure);
    p.reporter.refuse(mistake, Status::INVALID_HANDLE)
}

/// An operation whose turn has come.
pub struct Job {
    pub turn: Turn,
    /// Such as "on stream 2".
    pub place: String,
    /// Whether its call returns only when it is over.
    pub is_awaited: bool,
    /// The allocations that it has touched.
    pub used: Vec<u64>,
}

impl Job {
    pub fn work(&self, p: &Process, what: &str, nature: Nature) -> Arc<Work> {
        let (name, site) = (format!("{what} {}", self.place), p.reporter.site.clone());
        Arc::new(Work { moment: self.turn.moment, name, nature, site })
    }

    /// For work that goes by the name of its call.
    pub fn plain_work(&self, p: &Process) -> Arc<Work> {
        self.work(p, &p.reporter.site.function, Nature::Other)
    }
}

/// What one piece of work does to one allocation.
pub struct Use {
    pub start: u64,
    pub name: String,
    pub action: Action,
    pub ranges: Vec<Range<usize>>,
}

/// Holds each use against earlier work, and keeps it until the host has waited for it.
pub fn account_for(p: &mut Process, job: &mut Job, work: &Arc<Work>, uses: Vec<Use>) {
    for used in &uses {
        check(p, job, work, used);
        check_mapped(p, job, used);
        job.used.push(used.start);
    }
    for Use { start, action, ranges, .. } in uses.into_iter().filter(|_| !job.is_awaited) {
        let bytes = span(&ranges);
        p.pending.add(start, Access { work: work.clone(), action, ranges });
        guards::update(p, start, bytes);
    }
}

fn check_mapped(p: &mut Process, job: &Job, Use { start, name, action, ranges }: &Use) {
    let Some(byte) = p.allocations.first_forbidden(*start, ranges, *action) else { return };
    let deed = format!("{} byte {byte} of `{name}`", action.verb());
    let cure = "map memory there with cuMemMap, and then allow the access with cuMemSetAccess";
    let mistake =
        p.reporter.mistake(FaultKind::OutOfBounds, &deed, ", which is only reserved", cure);
    let failure = p.reporter.refuse(mistake.about(name, byte), Status::ILLEGAL_ADDRESS);
    p.contexts.live.entry(job.turn.context).and_modify(|it| it.failure = Some(failure));
}

/// Reports earlier work that it could overtake.
pub fn check(p: &mut Process, job: &mut Job, work: &Work, used: &Use) {
    let is_past = |moment| job.turn.after.covers(moment) || moment == work.moment;
    let Some((earlier, byte)) = first_clash(p.pending.since(used.start, is_past), used) else {
        return;
    };
    let is_plain_call = |name| {
        earlier.work.site.function.contains(name) && !earlier.work.site.function.contains("Async")
    };
    let (kind, cure) = if job.is_awaited && used.action == Action::Read {
        (FaultKind::Unsynchronised, "synchronise that stream first, or copy on it")
    } else if job.place == "in a graph" && earlier.work.name.ends_with("in a graph") {
        (FaultKind::StreamRace, "make the second node depend on the first")
    } else if is_plain_call("Memset") || is_plain_call("Memcpy") {
        (
            FaultKind::StreamRace,
            "that call may return before its work is done, and a non-blocking stream does not wait for it: use its `Async` form on this stream, or synchronise after it, or make the stream a blocking one",
        )
    } else {
        (
            FaultKind::StreamRace,
            "use one stream for both, or record an event after the first and make the second wait for it",
        )
    };
    let moment = earlier.work.moment;
    let mistake = race(p, (kind, cure), work, used, earlier, byte);
    p.reporter.fault(mistake);
    // One wait would cure what follows from this, too.
    job.turn.after.add(moment);
    p.streams.make_wait(job.turn.moment.stream, &job.turn.after);
}

/// For what a dependent launch does before it waits for the kernel before it.
pub fn check_early_start(p: &mut Process, job: &Job, work: &Work, used: &Use) {
    let previous = job.turn.previous();
    let is_past = |it: Moment| it.stream != previous.stream || it.time < previous.time;
    let rivals = p.pending.since(used.start, is_past);
    let rivals = rivals.filter(|it| matches!(it.work.nature, Nature::Kernel { .. }));
    if let Some((earlier, byte)) = first_clash(rivals, used) {
        let cure = "this launch may start early, so call cudaGridDependencySynchronize() before the access";
        let mistake = race(p, (FaultKind::StreamRace, cure), work, used, earlier, byte);
        p.reporter.fault(mistake);
    }
}

fn first_clash<'a>(
    mut rivals: impl Iterator<Item = &'a Access>,
    used: &Use,
) -> Option<(&'a Access, usize)> {
    rivals.find_map(|it| Some((it, it.clash(used.action, &used.ranges)?)))
}

fn race(
    p: &Process,
    (kind, cure): (FaultKind, &'static str),
    work: &Work,
    used: &Use,
    earlier: &Access,
    byte: usize,
) -> Mistake {
    let (deed, verb) =
        (format!("{} byte {byte} of `{}`", used.action.verb(), used.name), earlier.verb());
    let mut mistake = p.reporter.mistake(kind, &deed, "", cure);
    mistake.fault.message =
        format!("{} {deed} without waiting for {}, which {verb} it", work.name, earlier.work.name);
    let label = format!("{verb} it, and may not have finished");
    mistake.about(&used.name, byte as u64).and(&earlier.work.site, label)
}

/// If a host function comes before this, hurries that along and has the call made again. So a call
/// must come here before it changes anything.
pub fn outwait_backlog(p: &mut Process, clock: &Clock) -> Result {
    if !p.backlog.holds_up(clock) {
        return Ok(());
    }
    p.backlog.awaited.join(clock);
    Err(Status::AGAIN)
}

pub fn wait_for_stream(p: &mut Process, stream: Handle) -> Result {
    capture::check_wait_for_stream(p, stream)?;
    wait_until(p, &p.streams.end_of(stream), p.streams.live[&stream].context)
}

pub fn wait_for_all(p: &mut Process, context: Handle) -> Result {
    wait_until(p, &p.streams.end_of_context(context), context)
}

/// A query. Work that the host has not waited for may always be unfinished, so it is said to be,
/// once. A program that asks again is told that it is over, and has then waited for it.
pub fn poll(p: &mut Process, asked: Handle, clock: &Clock, context: Handle) -> Result {
    let is_first = p.streams.is_busy(clock) && p.streams.polled.insert(asked);
    if outwait_backlog(p, clock).is_err() || is_first {
        return Err(Status::NOT_READY);
    }
    p.streams.polled.remove(&asked);
    wait_until(p, clock, context)
}

/// It is now that the program sees what its kernels printed, and whether one died.
pub fn wait_until(p: &mut Process, clock: &Clock, context: Handle) -> Result {
    outwait_backlog(p, clock)?;
    p.streams.host_waits(clock);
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
