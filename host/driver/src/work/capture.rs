//! While a stream is capturing, its operations become nodes of a graph and are not done. So
//! nothing may wait for them, and a call that would spoils the capture.

use crate::state::graphs::{Capture, FORBIDS_ALL_THREADS, FORBIDS_NOTHING, Graph, edges};
use crate::state::operations::Operation;
use crate::state::streams::{Frontier, Role};
use crate::state::{Handle, Process};
use crate::status::{Result, Status, require};

const MOVE_IT: &str = "move this call to before the capture begins, or to after it ends";

pub fn begin(p: &mut Process, stream: Handle, mode: u32, into: Option<Frontier>) -> Result {
    require(mode <= FORBIDS_NOTHING)?;
    if p.streams.live[&stream].role == Role::Legacy {
        let (deed, cure) =
            ("cannot capture the default stream", "create a stream, and capture that");
        return Err(p.reporter.invalid(deed, cure, Status::CAPTURE_UNSUPPORTED));
    } else if p.streams.live[&stream].capturing.is_some() {
        return Err(Status::ILLEGAL_STATE);
    }
    let frontier = into.unwrap_or_else(|| Frontier { graph: p.new_handle(), nodes: Vec::new() });
    p.graphs.all.entry(frontier.graph).or_default();
    let capture = Capture { origin: stream, thread: p.call.thread, mode, is_invalidated: false };
    p.graphs.captures.insert(frontier.graph, capture);
    p.streams.live.entry(stream).and_modify(|stream| stream.capturing = Some(frontier));
    Ok(())
}

/// Returns the graph.
pub fn end(p: &mut Process, stream: Handle) -> Result<Handle> {
    let frontier = p.streams.live[&stream].capturing.clone().ok_or(Status::ILLEGAL_STATE)?;
    let graph = frontier.graph;
    let Capture { origin, thread, mode, is_invalidated } = p.graphs.captures[&graph];
    if origin != stream {
        let (deed, cure) = ("ends a capture that another stream began", "end it on that stream");
        return Err(spoil(p, graph, deed, cure, Status::CAPTURE_UNMATCHED));
    }
    p.graphs.captures.remove(&graph);
    let ends =
        p.streams.live.values_mut().filter_map(|it| it.capturing.take_if(|it| it.graph == graph));
    let ends: Vec<_> = ends.flat_map(|frontier| frontier.nodes).collect();
    let status = if thread != p.call.thread && mode != FORBIDS_NOTHING {
        let (deed, cure) = ("ends a capture that another thread began", "end it on that thread");
        p.reporter.invalid(deed, cure, Status::CAPTURE_WRONG_THREAD)
    } else if is_invalidated {
        Status::CAPTURE_INVALIDATED
    } else if !is_joined(p.graphs.graph(graph)?, &ends, &frontier.nodes) {
        let cure = "record an event on each stream that was forked, and make the first wait for it";
        let deed = "ends a capture with work on a stream that has not been joined";
        p.reporter.invalid(deed, cure, Status::CAPTURE_UNJOINED)
    } else {
        return Ok(graph);
    };
    p.graphs.remove(graph).and(Err(status))
}

fn is_joined(graph: &Graph, ends: &[Handle], of_origin: &[Handle]) -> bool {
    ends.iter().all(|end| of_origin.contains(end) || edges(graph).any(|(from, _)| from == *end))
}

/// Where the next operation of a live stream goes, if that is into a graph.
pub fn frontier(p: &mut Process, stream: Handle) -> Result<Option<Frontier>> {
    check_legacy(p, stream)?;
    match p.streams.live[&stream].capturing.clone() {
        Some(it) if p.graphs.captures[&it.graph].is_invalidated => Err(Status::CAPTURE_INVALIDATED),
        frontier => Ok(frontier),
    }
}

pub fn add(p: &mut Process, stream: Handle, at: Frontier, operation: Operation) -> Result {
    let node = p.new_handle();
    p.graphs.add_node(at.graph, node, operation, at.nodes)?;
    let next = Frontier { graph: at.graph, nodes: vec![node] };
    p.streams.live.entry(stream).and_modify(|stream| stream.capturing = Some(next));
    Ok(())
}

/// A stream waits for an event that was recorded in a capture, and so becomes part of that.
pub fn join(p: &mut Process, stream: Handle, mut other: Frontier) -> Result {
    require(p.graphs.captures.contains_key(&other.graph))?;
    if p.streams.live[&stream].role == Role::Legacy {
        let (deed, cure) = ("draws the default stream into a capture", "use a stream of your own");
        return Err(spoil(p, other.graph, deed, cure, Status::CAPTURE_IMPLICIT));
    }
    if let Some(own) = frontier(p, stream)? {
        if own.graph != other.graph {
            let (deed, cure) = ("joins two captures", "begin one, and fork from it with events");
            return Err(spoil(p, own.graph, deed, cure, Status::CAPTURE_MERGE));
        }
        other.nodes.retain(|node| !own.nodes.contains(node));
        other.nodes.splice(..0, own.nodes);
    }
    p.streams.live.entry(stream).and_modify(|stream| stream.capturing = Some(other));
    Ok(())
}

/// Reports the call in hand, and invalidates a capture.
pub fn spoil(
    p: &mut Process,
    graph: Handle,
    deed: &str,
    cure: &'static str,
    status: Status,
) -> Status {
    p.graphs.captures.entry(graph).and_modify(|capture| capture.is_invalidated = true);
    p.reporter.invalid(deed, cure, status)
}

fn find(p: &Process, is_wanted: impl Fn(&Capture) -> bool) -> Option<Handle> {
    p.graphs.captures.iter().find(|(_, capture)| is_wanted(capture)).map(|(&graph, _)| graph)
}

/// Whatever uses the legacy stream would wait for each blocking stream.
fn check_legacy(p: &mut Process, stream: Handle) -> Result {
    let legacy = &p.streams.live[&stream];
    let is_blocking = |capture: &Capture| {
        let origin = p.streams.live.get(&capture.origin);
        origin.is_some_and(|it| it.role == Role::Blocking && it.context == legacy.context)
    };
    find(p, |capture| legacy.role == Role::Legacy && is_blocking(capture)).map_or(Ok(()), |graph| {
        let cure = "give the call the capturing stream; a copy or a memset needs its `Async` form";
        let deed = "uses the default stream, while a stream that it waits for is capturing";
        Err(spoil(p, graph, deed, cure, Status::CAPTURE_IMPLICIT))
    })
}

/// For the calls that a replay would leave out, such as an allocation or a wait.
pub fn check_unsafe_call(p: &mut Process) -> Result {
    let (thread, modes) = (p.call.thread, &p.graphs.thread_modes);
    let own = modes.get(&thread).copied().unwrap_or(FORBIDS_ALL_THREADS);
    let forbids = |it: &Capture| match it.thread == thread {
        true => it.mode != FORBIDS_NOTHING && own != FORBIDS_NOTHING,
        false => it.mode == FORBIDS_ALL_THREADS && own == FORBIDS_ALL_THREADS,
    };
    refuse(p, find(p, forbids))
}

pub fn check_wait_for_stream(p: &mut Process, stream: Handle) -> Result {
    let own = frontier(p, stream)?;
    refuse(p, own.map(|it| it.graph)).and_then(|()| check_unsafe_call(p))
}

pub fn check_wait_for_context(p: &mut Process, context: Handle) -> Result {
    let streams = &p.streams.live;
    refuse(p, find(p, |it| streams.get(&it.origin).is_some_and(|it| it.context == context)))
}

fn refuse(p: &mut Process, graph: Option<Handle>) -> Result {
    graph.map_or(Ok(()), |graph| {
        let deed = "is not allowed while a stream is capturing";
        Err(spoil(p, graph, deed, MOVE_IT, Status::CAPTURE_UNSUPPORTED))
    })
}
