//! Streams and events. All work is done by the time that anyone asks, so a query always succeeds,
//! and counts as waiting.

use std::time::Instant;

use super::Table;
use super::contexts::PRIORITIES;
use crate::state::Process;
use crate::state::streams::{Clock, Event, Role, Stream};
use crate::status::{Result, Status, require};
use crate::work::order;

const NON_BLOCKING: u32 = 1;
const UNTIMED: u32 = 2;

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
    (
        "cuStreamSynchronize cuStreamQuery cudaStreamSynchronize cudaStreamQuery",
        |p, [stream, ..]| wait(p, stream),
    ),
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
    // The device is number 0, and nothing is ever being captured.
    (
        "cuStreamGetDevice cudaStreamGetDevice cuStreamIsCapturing cudaStreamIsCapturing cuStreamGetCaptureInfo cudaStreamGetCaptureInfo",
        |p, [stream, out, ..]| tell(p, stream, out, 4, |_| 0),
    ),
    ("cuStreamGetId cudaStreamGetId", |p, [stream, out, ..]| {
        order::stream(p, stream).and_then(|id| p.program.put(out, id))
    }),
    ("cuStreamWaitEvent cudaStreamWaitEvent", |p, [stream, event, ..]| {
        let stream = order::stream(p, stream)?;
        let (clock, _) = recording(p, event)?;
        p.streams.make_wait(stream, &clock);
        Ok(())
    }),
    // A callback may use what the stream has made, so the host is taken to have waited.
    ("cuLaunchHostFunc cudaLaunchHostFunc", |p, [stream, function, data, ..]| {
        require(function != 0)?;
        wait(p, stream).map(|()| p.call.callback = Some([function, data, 0, 0]))
    }),
    ("cuStreamAddCallback cudaStreamAddCallback", |p, [stream, function, data, flags, ..]| {
        require(function != 0 && flags as u32 == 0)?;
        let live = order::stream(p, stream)?;
        let status = order::wait_for_stream(p, live).err().map_or(0, |status| status.0);
        p.call.callback = Some([function, stream, status.into(), data]);
        Ok(())
    }),
    ("cudaEventCreate", |p, [out, ..]| create_event(p, out, 0)),
    ("cuEventCreate cudaEventCreateWithFlags", |p, [out, flags, ..]| {
        create_event(p, out, flags as u32)
    }),
    ("cuEventDestroy cudaEventDestroy", |p, [event, ..]| {
        p.streams.events.remove(&event).map(drop).ok_or(Status::INVALID_HANDLE)
    }),
    (
        "cuEventRecord cuEventRecordWithFlags cudaEventRecord cudaEventRecordWithFlags",
        |p, [event, stream, ..]| {
            recording(p, event)?;
            let stream = order::stream(p, stream)?;
            let recorded = Some((p.streams.mark(stream), Instant::now()));
            p.streams.events.entry(event).and_modify(|event| event.recorded = recorded);
            Ok(())
        },
    ),
    ("cuEventSynchronize cuEventQuery cudaEventSynchronize cudaEventQuery", |p, [event, ..]| {
        let (clock, _) = recording(p, event)?;
        order::wait_until(p, &clock, p.streams.events[&event].context)
    }),
    // This is the time that simulating took. It says nothing of a GPU.
    ("cuEventElapsedTime cudaEventElapsedTime", |p, [out, start, end, ..]| {
        let (Some(start), Some(end)) = (recording(p, start)?.1, recording(p, end)?.1) else {
            return Err(Status::INVALID_HANDLE);
        };
        let seconds = (end - start).as_secs_f32() - (start - end).as_secs_f32();
        p.program.put_int(out, (1000.0 * seconds).to_bits())
    }),
];

fn create(p: &mut Process, out: u64, flags: u32, priority: i32) -> Result {
    let (context, handle) = (p.context()?, p.new_handle());
    require(flags <= NON_BLOCKING)?;
    p.program.put(out, handle)?;
    p.streams.created += 1;
    let stream = Stream {
        context,
        role: if flags == NON_BLOCKING { Role::NonBlocking } else { Role::Blocking },
        priority: priority.clamp(*PRIORITIES.start(), *PRIORITIES.end()),
        name: format!("stream {}", p.streams.created),
        clock: Clock::default(),
    };
    p.streams.live.insert(handle, stream);
    Ok(())
}

fn wait(p: &mut Process, stream: u64) -> Result {
    let stream = order::stream(p, stream)?;
    order::wait_for_stream(p, stream)
}

fn tell(p: &mut Process, stream: u64, out: u64, bytes: usize, fact: fn(&Stream) -> u64) -> Result {
    let stream = order::stream(p, stream)?;
    p.program.write(out, &fact(&p.streams.live[&stream]).to_le_bytes()[..bytes])
}

fn create_event(p: &mut Process, out: u64, flags: u32) -> Result {
    let (context, handle) = (p.context()?, p.new_handle());
    require(flags < 8)?;
    p.program.put(out, handle)?;
    p.streams
        .events
        .insert(handle, Event { context, is_timed: flags & UNTIMED == 0, recorded: None });
    Ok(())
}

/// What an event comes after, and its time if it has one. One that was never recorded has neither.
fn recording(p: &mut Process, event: u64) -> Result<(Clock, Option<Instant>)> {
    let Some(Event { recorded, is_timed, .. }) = p.streams.events.get(&event) else {
        return Err(order::dead_handle(p, "event"));
    };
    let (clock, time) = recorded.clone().unzip();
    Ok((clock.unwrap_or_default(), time.filter(|_| *is_timed)))
}
