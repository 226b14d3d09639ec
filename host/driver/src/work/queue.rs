//! Gives each operation its turn. It is done at once, unless a host function comes before it.

use std::sync::Arc;

use super::order::{self, Job};
use super::{capture, copies, guards, launch, memory, products};
use crate::state::backlog::Held;
use crate::state::operations::{HostFunction, Operation, Task};
use crate::state::reporter::Site;
use crate::state::streams::{Return, Turn};
use crate::state::{Handle, Process};
use crate::status::Result;

/// The call in hand puts a task on a live stream.
pub fn submit(p: &mut Process, stream: Handle, task: Task, returns: Return) -> Result {
    let operation = Operation { task, site: p.reporter.site.clone() };
    if let Some(frontier) = capture::frontier(p, stream)? {
        return capture::add(p, stream, frontier, operation);
    }
    // The program has got over any error.
    p.reporter.log().last_error = None;
    if returns != Return::AtOnce {
        order::outwait_backlog(p, &p.streams.before_next(stream))?;
    }
    let turn = p.streams.enqueue(stream);
    let (context, before, end) = (turn.context, turn.after.clone(), turn.end());
    let place = format!("on {}", p.streams.live[&stream].name);
    let held = Held { operation, turn, place };
    match returns {
        Return::AtOnce | Return::WhenStaged => start(p, held),
        Return::WhenStarted => perform(p, held, false).and(order::wait_until(p, &before, context)),
        Return::WhenDone => perform(p, held, true).and(order::wait_until(p, &end, context)),
    }
}

/// Does an operation that has been given its turn, or else holds it back.
pub fn start(p: &mut Process, held: Held) -> Result {
    p.streams.note_work(held.turn.moment);
    if matches!(held.operation.task, Task::HostFunction(_)) || p.backlog.holds_up(&held.turn.after)
    {
        p.backlog.held.push_back(held);
        return Ok(());
    }
    perform(p, held, false)
}

fn perform(p: &mut Process, Held { operation, turn, place }: Held, is_awaited: bool) -> Result {
    // The program learns of a dead kernel when it next waits, and nothing runs until then.
    if p.contexts.get(turn.context)?.failure.is_some() {
        return Ok(());
    }
    p.streams.note_work(turn.moment);
    guards::check_edges(p);
    p.last_launch.take_if(|_| !matches!(operation.task, Task::Launch(_)));
    let caller = std::mem::replace(&mut p.reporter.site, operation.site);
    let job = &mut Job { turn, place, is_awaited, used: Vec::new() };
    let outcome = match &operation.task {
        Task::Launch(it) => launch::perform(p, job, it),
        Task::Product(it) => products::multiply(p, job, it),
        Task::Copy(it) => copies::copy(p, job, it),
        Task::Set(it) => copies::set(p, job, it),
        Task::Allocate(start) => memory::allocated_in_turn(p, job, *start),
        Task::Free(start) => memory::free_in_turn(p, job, *start),
        // They only put others in order.
        Task::HostFunction(_)
        | Task::Nothing
        | Task::Record(_)
        | Task::Wait(_)
        | Task::ChildGraph(_) => Ok(()),
    };
    p.reporter.site = caller;
    std::mem::take(&mut job.used).into_iter().for_each(|start| guards::copy_edges(p, start));
    outcome
}

/// The shim's thread for host functions is free. Returns the next, and its arguments, if one is due.
pub fn next_callback(p: &mut Process, is_program_in_a_call: bool) -> Option<[u64; 4]> {
    if p.backlog.running_on.take().is_some() {
        let returned = p.backlog.held.pop_front()?;
        p.streams.host_waits(&returned.turn.end());
        release_backlog(p);
    }
    if is_program_in_a_call {
        p.backlog.note_call();
    }
    let Held { operation, turn, .. } = p.backlog.held.front()?;
    let Task::HostFunction(HostFunction { address, data, stream }) = operation.task else {
        unreachable!("all else at the front has been released");
    };
    let Turn { context, after, .. } = turn.clone();
    if !p.backlog.is_due() {
        return None;
    }
    (p.backlog.running_on, p.backlog.calls) = (Some(p.call.thread), 0);
    p.streams.host_waits(&after);
    guards::reopen(p);
    order::print(p);
    let failure = p.contexts.get(context).ok().and_then(|context| context.failure);
    match (stream, failure) {
        (Some(stream), _) => Some([address, stream, failure.map_or(0, |it| it.0.into()), data]),
        (None, None) => Some([address, data, 0, 0]),
        (None, Some(_)) => next_callback(p, is_program_in_a_call),
    }
}

/// Does all that no host function holds up any more. Each operation reports its own errors.
fn release_backlog(p: &mut Process) {
    for held in std::mem::take(&mut p.backlog.held) {
        let _ = start(p, held);
    }
}

/// The call that gave the first host function which has not returned, if work is waiting for it.
pub fn unfinished(p: &Process) -> Option<Arc<Site>> {
    let is_work = |held: &Held| !matches!(held.operation.task, Task::HostFunction(_));
    let first = p.backlog.held.front().filter(|_| p.backlog.held.iter().any(is_work))?;
    Some(first.operation.site.clone())
}
