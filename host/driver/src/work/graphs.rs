//! Copies graphs, and launches them. Only its edges put a graph's nodes in order, so two that touch
//! the same bytes with no path between them race, as two streams would.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use super::{capture, order, queue};
use crate::state::backlog::Held;
use crate::state::graphs::{Executable, Graph, Node, sorted};
use crate::state::operations::{Operation, Task};
use crate::state::streams::{Clock, Recording};
use crate::state::{Handle, Process};
use crate::status::{Result, Status, require};

/// Returns a new graph, whose nodes know their originals.
pub fn clone(p: &mut Process, original: Handle) -> Result<Handle> {
    let (nodes, handle) = (p.graphs.graph(original)?.clone(), p.new_handle());
    let twins: HashMap<_, _> = nodes.keys().map(|&node| (node, p.new_handle())).collect();
    let mut graph = Graph::new();
    for (original, node) in with_own_children(p, nodes)? {
        let dependencies = node.dependencies.iter().map(|it| twins[it]).collect();
        graph.insert(twins[&original], Node { dependencies, original: Some(original), ..node });
        p.graphs.owners.insert(twins[&original], handle);
    }
    p.graphs.all.insert(handle, graph);
    Ok(handle)
}

fn with_own_children(p: &mut Process, mut graph: Graph) -> Result<Graph> {
    for node in graph.values_mut() {
        if let Task::ChildGraph(child) = &mut node.operation.task {
            *child = clone(p, *child)?;
        }
    }
    Ok(graph)
}

pub fn instantiate(p: &mut Process, graph: Handle, flags: u64) -> Result<Handle> {
    const FREES_ON_LAUNCH: u64 = 1;
    const LAUNCHED_BY_KERNELS: u64 = 4;
    require(flags < 16 && !flags & (FREES_ON_LAUNCH | LAUNCHED_BY_KERNELS) != 0)?;
    let graph = p.graphs.graph(graph)?.clone();
    if sorted(&graph).is_none() {
        let (deed, cure) = ("is given a graph with a cycle", "check the direction of each edge");
        return Err(p.reporter.invalid(deed, cure, Status::INVALID_VALUE));
    }
    let (graph, handle) = (with_own_children(p, graph)?, p.new_handle());
    let (chains, last_launch) = Default::default();
    p.graphs.executables.insert(handle, Executable { graph, flags, chains, last_launch });
    Ok(handle)
}

/// Gives an executable the operations of a graph of the same shape. Says whether it has that shape.
pub fn update(p: &mut Process, executable: Handle, graph: Handle) -> Result<bool> {
    let new = p.graphs.graph(graph)?.clone();
    let new = with_own_children(p, new)?;
    let old = &mut p.graphs.executable(executable)?.graph;
    let twins: HashMap<_, _> = new.keys().copied().zip(old.keys().copied()).collect();
    let is_alike = |(new, old): (&Node, &Node)| {
        new.operation.task.node_type() == old.operation.task.node_type()
            && new.dependencies.iter().map(|it| &twins[it]).eq(&old.dependencies)
    };
    let is_same_shape = new.len() == old.len() && new.values().zip(old.values()).all(is_alike);
    if is_same_shape {
        old.values_mut()
            .zip(new.into_values())
            .for_each(|(old, new)| old.operation = new.operation);
    }
    Ok(is_same_shape)
}

pub fn launch(p: &mut Process, handle: Handle, stream: Handle) -> Result {
    if let Some(frontier) = capture::frontier(p, stream)? {
        let (deed, cure) = ("launches a graph into a capture", "add it as a child node instead");
        return Err(capture::spoil(p, frontier.graph, deed, cure, Status::CAPTURE_UNSUPPORTED));
    }
    let Some(mut executable) = p.graphs.executables.remove(&handle) else {
        return Err(order::dead_handle(p, "graph"));
    };
    let turn = p.streams.enqueue(stream);
    executable.last_launch.join(&turn.end());
    let Executable { graph, chains, last_launch, .. } = &mut executable;
    *last_launch = run(p, graph, turn.context, chains, last_launch);
    p.streams.make_wait(stream, last_launch);
    p.graphs.executables.insert(handle, executable);
    Ok(())
}

/// Gives each node a turn after `start`, and returns the end of all.
fn run(
    p: &mut Process,
    graph: &Graph,
    context: Handle,
    chains: &mut HashMap<Handle, Handle>,
    start: &Clock,
) -> Clock {
    // Of each node so far, its stream and its end. It passes that stream on to one dependent.
    let (mut ends, mut continued) = (HashMap::<Handle, (Handle, Clock)>::new(), HashSet::new());
    let mut all = start.clone();
    for handle in sorted(graph).unwrap_or_default() {
        let Node { operation, dependencies, is_enabled, .. } = &graph[&handle];
        let mut after = start.clone();
        dependencies.iter().for_each(|it| after.join(&ends[it].1));
        let stream = match dependencies.iter().find(|&&it| continued.insert(it)) {
            Some(previous) => ends[previous].0,
            None => *chains.entry(handle).or_insert_with(|| p.new_handle()),
        };
        let turn = p.streams.turn(context, stream, after);
        let mut end = turn.end();
        match operation.task {
            _ if !is_enabled => {}
            Task::Nothing => {}
            Task::Record(event) => {
                let recording = Recording::At(end.clone(), Instant::now());
                p.streams.events.entry(event).and_modify(|event| event.recording = recording);
            }
            Task::Wait(event) => {
                if let Some(Recording::At(clock, _)) =
                    p.streams.events.get(&event).map(|it| &it.recording)
                {
                    end.join(clock);
                }
            }
            Task::ChildGraph(child) => {
                let child = p.graphs.all.get(&child).cloned().unwrap_or_default();
                end = run(p, &child, context, chains, &end);
            }
            _ => {
                let operation = Operation::clone(operation);
                // It reports its own errors, and on a GPU they would come too late for this call.
                let _ = queue::start(p, Held { operation, turn, place: "in a graph".into() });
            }
        }
        all.join(&end);
        ends.insert(handle, (stream, end));
    }
    all
}
