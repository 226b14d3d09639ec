//! Streams, events and host functions.

use std::time::Instant;

use warplab_sim::FaultKind;

use super::Table;
use super::contexts::PRIORITIES;
use crate::state::operations::{HostFunction, Task};
use crate::state::streams::{Clock, Event, Recording, Return, Role, Stream};
use crate::state::{Handle, Process};
use crate::status::{Result, Status, require};
use crate::work::{capture, order, queue};

const NON_BLOCKING: u32 = 1;
const UNTIMED: u32 = 2;
const INTERPROCESS: u32 = 4;
/// In a capture, this flag makes a node of the record or the wait, in place of an edge.
const EXTERNAL: u32 = 1;
/// The size of `CUlaunchAttributeValue`.
const ATTRIBUTE_BYTES: usize = 64;

pub const FUNCTIONS: Table = &[
    ("cudaStreamCreate", |p, [out, ..]| create(p, out, 0, 0)),
    ("cuStreamCreate cudaStreamCreateWithFlags", |p, [out, flags, ..]| {
        create(p, out, flags as u32, 0)
    }),
    ("cuStreamCreateWithPriority cudaStreamCreateWithPriority", |p, [out, flags, priority, ..]| {
        create(p, out, flags as u32, priority as i32)
    }),
    ("cuStreamDestroy cudaStreamDestroy", |p, [stream, ..]| {
        let Stream { role, clock, context, .. } =
            p.streams.live.remove(&stream).ok_or(Status::INVALID_HANDLE)?;
        // Its work goes on, and the legacy stream still waits for that.
        if role == Role::Blocking {
            let legacy = order::default_stream(p, context, None);
            p.streams.make_wait(legacy, &clock);
        }
        Ok(())
    }),
    ("cuStreamSynchronize cudaStreamSynchronize", |p, [stream, ..]| {
        order::stream(p, stream).and_then(|stream| order::wait_for_stream(p, stream))
    }),
    ("cuStreamQuery cudaStreamQuery", |p, [stream, ..]| {
        let stream = order::stream(p, stream)?;
        capture::check_wait_for_stream(p, stream)?;
        order::poll(p, stream, &p.streams.end_of(stream), p.streams.live[&stream].context)
    }),
    ("cuStreamGetFlags cudaStreamGetFlags", |p, [stream, out, ..]| {
        tell(p, stream, out, 4, |it| (it.role == Role::NonBlocking).into())
    }),
    ("cuStreamGetPriority cudaStreamGetPriority", |p, [stream, out, ..]| {
        tell(p, stream, out, 4, |it| it.priority as u64)
    }),
    ("cuStreamGetCtx", |p, [stream, out, green, ..]| {
        p.program.offer(if p.call.revision == 2 { green } else { 0 }, &[0; 8])?;
        tell(p, stream, out, 8, |it| it.context)
    }),
    ("cuStreamGetDevice cudaStreamGetDevice", |p, [stream, out, ..]| {
        tell(p, stream, out, 4, |_| 0)
    }),
    ("cuStreamGetId cudaStreamGetId", |p, [stream, out, ..]| {
        order::stream(p, stream).and_then(|id| p.program.put(out, id))
    }),
    ("cuStreamSetAttribute cudaStreamSetAttribute", |p, [stream, number, value, ..]| {
        let (stream, value) = (order::stream(p, stream)?, p.program.read(value, ATTRIBUTE_BYTES)?);
        p.streams
            .live
            .entry(stream)
            .and_modify(|it| _ = it.attributes.insert(number as u32, value));
        Ok(())
    }),
    ("cuStreamGetAttribute cudaStreamGetAttribute", |p, [stream, number, out, ..]| {
        let stream = order::stream(p, stream)?;
        let value = p.streams.live[&stream].attributes.get(&(number as u32));
        p.program.write(out, value.map_or(&[0; ATTRIBUTE_BYTES], Vec::as_slice))
    }),
    ("cuStreamWaitEvent cudaStreamWaitEvent", |p, [stream, event, flags, ..]| {
        wait_for_event(p, stream, event, flags as u32)
    }),
    ("cuLaunchHostFunc cudaLaunchHostFunc", |p, [stream, address, data, ..]| {
        call_back(p, stream, HostFunction { address, data, stream: None })
    }),
    ("cuStreamAddCallback cudaStreamAddCallback", |p, [stream, address, data, flags, ..]| {
        require(flags as u32 == 0)?;
        call_back(p, stream, HostFunction { address, data, stream: Some(stream) })
    }),
    ("cudaEventCreate", |p, [out, ..]| create_event(p, out, 0)),
    ("cuEventCreate cudaEventCreateWithFlags", |p, [out, flags, ..]| {
        create_event(p, out, flags as u32)
    }),
    ("cuEventDestroy cudaEventDestroy", |p, [event, ..]| {
        p.streams.events.remove(&event).map(drop).ok_or(Status::INVALID_HANDLE)
    }),
    ("cuEventRecord cudaEventRecord", |p, [event, stream, ..]| record(p, event, stream, 0)),
    ("cuEventRecordWithFlags cudaEventRecordWithFlags", |p, [event, stream, flags, ..]| {
        record(p, event, stream, flags as u32)
    }),
    ("cuEventSynchronize cudaEventSynchronize", |p, [event, ..]| {
        let (clock, _) = recorded(p, event)?;
        order::wait_until(p, &clock, p.streams.events[&event].context)
    }),
    ("cuEventQuery cudaEventQuery", |p, [event, ..]| {
        let (clock, _) = recorded(p, event)?;
        order::poll(p, event, &clock, p.streams.events[&event].context)
    }),
    ("cuEventElapsedTime cudaEventElapsedTime", |p, [out, start, end, ..]| {
        elapsed(p, start, end)
            .and_then(|milliseconds| p.program.put_int(out, milliseconds.to_bits()))
    }),
];

fn create(p: &mut Process, out: u64, flags: u32, priority: i32) -> Result {
    let (context, handle) = (p.context()?, p.new_handle());
    require(flags <= NON_BLOCKING)?;
    p.program.put(out, handle)?;
    p.streams.created += 1;
    let role = if flags == NON_BLOCKING { Role::NonBlocking } else { Role::Blocking };
    let stream = Stream::new(context, role, format!("stream {}", p.streams.created));
    let priority = priority.clamp(*PRIORITIES.start(), *PRIORITIES.end());
    p.streams.live.insert(handle, Stream { priority, ..stream });
    Ok(())
}

fn tell(p: &mut Process, stream: u64, out: u64, bytes: usize, fact: fn(&Stream) -> u64) -> Result {
    let stream = order::stream(p, stream)?;
    p.program.write(out, &fact(&p.streams.live[&stream]).to_le_bytes()[..bytes])
}

fn call_back(p: &mut Process, stream: u64, function: HostFunction) -> Result {
    require(function.address != 0)?;
    let stream = order::stream(p, stream)?;
    queue::submit(p, stream, Task::HostFunction(function), Return::AtOnce)
}

fn create_event(p: &mut Process, out: u64, flags: u32) -> Result {
    let (context, handle, is_timed) = (p.context()?, p.new_handle(), flags & UNTIMED == 0);
    require(flags < 8 && !(is_timed && flags & INTERPROCESS != 0))?;
    p.program.put(out, handle)?;
    p.streams.events.insert(handle, Event { context, is_timed, recording: Recording::Never });
    Ok(())
}

fn live_event(p: &mut Process, event: Handle) -> Result<Event> {
    p.streams.events.get(&event).cloned().ok_or_else(|| order::dead_handle(p, "event"))
}

fn record(p: &mut Process, event: Handle, stream: u64, flags: u32) -> Result {
    let (Event { context, .. }, stream) = (live_event(p, event)?, order::stream(p, stream)?);
    if context != p.streams.live[&stream].context {
        let deed = "records an event on a stream of another context";
        let cure = "make the event and the stream while the same context is current";
        return Err(p.reporter.invalid(deed, cure, Status::INVALID_HANDLE));
    }
    let recording = match capture::frontier(p, stream)? {
        Some(_) if flags == EXTERNAL => {
            return queue::submit(p, stream, Task::Record(event), Return::AtOnce);
        }
        Some(frontier) => Recording::Captured(frontier),
        None => Recording::At(p.streams.enqueue(stream).end(), Instant::now()),
    };
    p.streams.events.entry(event).and_modify(|event| event.recording = recording);
    Ok(())
}

fn wait_for_event(p: &mut Process, stream: u64, event: Handle, flags: u32) -> Result {
    let stream = order::stream(p, stream)?;
    match (live_event(p, event)?.recording, capture::frontier(p, stream)?) {
        (_, Some(_)) if flags == EXTERNAL => {
            queue::submit(p, stream, Task::Wait(event), Return::AtOnce)
        }
        (Recording::Never, _) => Ok(()),
        (Recording::Captured(frontier), _) => capture::join(p, stream, frontier),
        (Recording::At(..), Some(frontier)) => {
            let deed = "makes a capture wait for an event from outside it";
            let cure = "wait for it before the capture begins, or record it within the capture";
            Err(capture::spoil(p, frontier.graph, deed, cure, Status::CAPTURE_ISOLATION))
        }
        (Recording::At(clock, _), None) => {
            p.streams.make_wait(stream, &clock);
            p.streams.enqueue(stream);
            Ok(())
        }
    }
}

/// What an event comes after, and its time if it has one. One that was never recorded has neither.
fn recorded(p: &mut Process, event: Handle) -> Result<(Clock, Option<Instant>)> {
    let Event { recording, is_timed, .. } = live_event(p, event)?;
    let deed = "asks about an event that was recorded in a capture";
    let cure = "record it outside the capture, or within it with the flag cudaEventRecordExternal";
    match recording {
        Recording::Never => Ok((Clock::default(), None)),
        Recording::At(clock, time) => Ok((clock, is_timed.then_some(time))),
        Recording::Captured(it) if p.graphs.captures.contains_key(&it.graph) => {
            Err(capture::spoil(p, it.graph, deed, cure, Status::CAPTURED_EVENT))
        }
        Recording::Captured(_) => Err(p.reporter.invalid(deed, cure, Status::INVALID_VALUE)),
    }
}

/// This is the time that simulating took. It says nothing of a GPU.
fn elapsed(p: &mut Process, first: Handle, second: Handle) -> Result<f32> {
    let ((mut clock, Some(start)), (later, Some(end))) =
        (recorded(p, first)?, recorded(p, second)?)
    else {
        return Err(Status::INVALID_HANDLE);
    };
    let context = p.streams.events[&first].context;
    if context != p.streams.events[&second].context {
        return Err(Status::INVALID_HANDLE);
    }
    clock.join(&later);
    if !p.streams.is_all_done(&clock) {
        let why = ", so a GPU may say \"not ready\" and give no time";
        let cure = "call cudaEventSynchronize on the later event first";
        let deed = "is given an event that has not been waited for";
        let mistake = p.reporter.mistake(FaultKind::Unsynchronised, deed, why, cure);
        p.reporter.fault(mistake);
        // A program that tries until it has a time gets one.
        order::poll(p, second, &clock, context)?;
    }
    Ok(1000.0 * ((end - start).as_secs_f32() - (start - end).as_secs_f32()))
}
