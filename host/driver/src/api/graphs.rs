//! Capturing, building, changing and launching graphs.

use super::{Arguments, Table, nodes};
use crate::state::graphs::{FORBIDS_ALL_THREADS, FORBIDS_NOTHING, Graph, Node, edges};
use crate::state::operations::{Operation, Task};
use crate::state::streams::Frontier;
use crate::state::{Handle, Process};
use crate::status::{Result, Status, require};
use crate::work::{capture, graphs, order};

pub const CAPTURE: Table = &[
    ("cuStreamBeginCapture cudaStreamBeginCapture", |p, [stream, mode, ..]| {
        let has_mode = p.call.is_runtime || p.call.revision == 2;
        let stream = order::stream(p, stream)?;
        capture::begin(p, stream, if has_mode { mode as u32 } else { FORBIDS_ALL_THREADS }, None)
    }),
    (
        "cuStreamBeginCaptureToGraph cudaStreamBeginCaptureToGraph",
        |p, [stream, graph, nodes, _, count, mode, ..]| {
            let (stream, nodes) = (order::stream(p, stream)?, p.program.list(nodes, count)?);
            p.graphs.graph(graph)?;
            capture::begin(p, stream, mode as u32, Some(Frontier { graph, nodes }))
        },
    ),
    ("cuStreamEndCapture cudaStreamEndCapture", |p, [stream, out, ..]| {
        let graph = order::stream(p, stream).and_then(|stream| capture::end(p, stream));
        p.program.offer(out, &graph.unwrap_or(0).to_le_bytes()).and(graph.map(drop))
    }),
    ("cuStreamIsCapturing cudaStreamIsCapturing", |p, [stream, out, ..]| {
        tell_capture(p, stream, out).map(drop)
    }),
    (
        "cuStreamGetCaptureInfo cudaStreamGetCaptureInfo",
        |p, [stream, status, id, out, list, sixth, seventh, ..]| {
            let Some(Frontier { graph, nodes }) = tell_capture(p, stream, status)? else {
                return Ok(());
            };
            p.program.offer(id, &graph.to_le_bytes())?;
            let count = match (has_edge_data(p, 3), p.call.revision) {
                (true, _) => seventh,
                (false, 2) => sixth,
                (false, _) => return Ok(()),
            };
            p.program.offer(out, &graph.to_le_bytes())?;
            let kept = p.program.keep_bytes(&crate::wire::bytes(&nodes))?;
            p.program.offer(list, &kept.to_le_bytes())?;
            p.program.offer(count, &nodes.len().to_le_bytes())
        },
    ),
    ("cuThreadExchangeStreamCaptureMode cudaThreadExchangeStreamCaptureMode", |p, [mode, ..]| {
        let new = p.program.int(mode)?;
        require(new <= FORBIDS_NOTHING)?;
        let old = p.graphs.thread_modes.insert(p.call.thread, new);
        p.program.put_int(mode, old.unwrap_or(FORBIDS_ALL_THREADS))
    }),
];

pub const BUILDING: Table =
    &[
        ("cuGraphCreate cudaGraphCreate", |p, [out, flags, ..]| {
            require(flags as u32 == 0)?;
            let graph = p.new_handle();
            p.graphs.all.insert(graph, Default::default());
            p.program.put(out, graph)
        }),
        ("cuGraphDestroy cudaGraphDestroy", |p, [graph, ..]| {
            require(!p.graphs.captures.contains_key(&graph)).and_then(|()| p.graphs.remove(graph))
        }),
        ("cuGraphClone cudaGraphClone", |p, [out, graph, ..]| {
            graphs::clone(p, graph).and_then(|clone| p.program.put(out, clone))
        }),
        ("cuGraphNodeFindInClone cudaGraphNodeFindInClone", |p, [out, original, clone, ..]| {
            let twin = p.graphs.graph(clone)?.iter().find(|it| it.1.original == Some(original));
            p.program.put(out, *twin.ok_or(Status::INVALID_VALUE)?.0)
        }),
        (
            "cuGraphAddKernelNode cuGraphAddMemcpyNode cuGraphAddMemsetNode cuGraphAddHostNode \
         cuGraphAddChildGraphNode cuGraphAddEmptyNode cuGraphAddEventRecordNode \
         cuGraphAddEventWaitNode cuGraphAddMemAllocNode cuGraphAddMemFreeNode \
         cudaGraphAddKernelNode cudaGraphAddMemcpyNode cudaGraphAddMemcpyNode1D \
         cudaGraphAddMemcpyNodeToSymbol cudaGraphAddMemcpyNodeFromSymbol cudaGraphAddMemsetNode \
         cudaGraphAddHostNode cudaGraphAddChildGraphNode cudaGraphAddEmptyNode \
         cudaGraphAddEventRecordNode cudaGraphAddEventWaitNode cudaGraphAddMemAllocNode \
         cudaGraphAddMemFreeNode",
            |p, [out, graph, dependencies, count, description @ ..]| {
                nodes::task(p, &description)
                    .and_then(|task| add(p, [out, graph, dependencies, count], task))
            },
        ),
        ("cuGraphAddNode cudaGraphAddNode", |p, [out, graph, dependencies, a, b, c, ..]| {
            let [count, description] = if has_edge_data(p, 2) { [b, c] } else { [a, b] };
            let task = nodes::any_task(p, description)?;
            add(p, [out, graph, dependencies, count], task)
        }),
        ("cuGraphDebugDotPrint cudaGraphDebugDotPrint", |p, [graph, path, ..]| {
            let (text, path) = (dot(p.graphs.graph(graph)?), p.program.text(path)?);
            std::fs::write(p.folder().join(path), text).map_err(|_| Status::OPERATING_SYSTEM)
        }),
        (
            "cuGraphKernelNodeSetParams cuGraphMemcpyNodeSetParams cuGraphMemsetNodeSetParams \
         cuGraphHostNodeSetParams cudaGraphKernelNodeSetParams cudaGraphMemcpyNodeSetParams \
         cudaGraphMemcpyNodeSetParams1D cudaGraphMemsetNodeSetParams cudaGraphHostNodeSetParams",
            |p, [node, description @ ..]| {
                let new = operation(p, &description)?;
                replace(&mut p.graphs.node(node)?.operation, new)
            },
        ),
        ("cuGraphKernelNodeGetParams cudaGraphKernelNodeGetParams", |p, [node, out, ..]| {
            match p.graphs.node(node)?.operation.task.clone() {
                Task::Launch(launch) => nodes::describe_launch(p, &launch, out),
                _ => Err(Status::INVALID_VALUE),
            }
        }),
        ("cuGraphChildGraphNodeGetGraph cudaGraphChildGraphNodeGetGraph", |p, [node, out, ..]| {
            match p.graphs.node(node)?.operation.task {
                Task::ChildGraph(child) => p.program.put(out, child),
                _ => Err(Status::INVALID_VALUE),
            }
        }),
        ("cuGraphNodeGetType cudaGraphNodeGetType", |p, [node, out, ..]| {
            p.program.put_int(out, p.graphs.node(node)?.operation.task.node_type())
        }),
        ("cuGraphDestroyNode cudaGraphDestroyNode", |p, [node, ..]| {
            let owner = p.graphs.owners.remove(&node).ok_or(Status::INVALID_VALUE)?;
            let graph = p.graphs.graph(owner)?;
            graph.remove(&node);
            graph.values_mut().for_each(|it| it.dependencies.retain(|&from| from != node));
            Ok(())
        }),
        ("cuGraphAddDependencies cudaGraphAddDependencies", |p, arguments| {
            change_edges(p, arguments, |dependencies, from| {
                require(!dependencies.contains(&from)).map(|()| dependencies.push(from))
            })
        }),
        ("cuGraphRemoveDependencies cudaGraphRemoveDependencies", |p, arguments| {
            change_edges(p, arguments, |dependencies, from| {
                require(dependencies.contains(&from))
                    .map(|()| dependencies.retain(|&it| it != from))
            })
        }),
        ("cuGraphGetNodes cudaGraphGetNodes", |p, [graph, out, count, ..]| {
            let nodes = p.graphs.graph(graph)?.keys().copied().collect();
            tell_lists(p, [(out, nodes)], count)
        }),
        ("cuGraphGetRootNodes cudaGraphGetRootNodes", |p, [graph, out, count, ..]| {
            let roots = p.graphs.graph(graph)?.iter().filter(|it| it.1.dependencies.is_empty());
            let roots = roots.map(|it| *it.0).collect();
            tell_lists(p, [(out, roots)], count)
        }),
        ("cuGraphGetEdges cudaGraphGetEdges", |p, [graph, from, to, fourth, fifth, ..]| {
            let (sources, targets) = edges(p.graphs.graph(graph)?).unzip();
            let (data, count) = if has_edge_data(p, 2) { (fourth, fifth) } else { (0, fourth) };
            tell_lists(p, [(from, sources), (to, targets), (data, Vec::new())], count)
        }),
        ("cuGraphNodeGetDependencies cudaGraphNodeGetDependencies", |p, arguments| {
            tell_neighbours(p, arguments, |edge| edge)
        }),
        ("cuGraphNodeGetDependentNodes cudaGraphNodeGetDependentNodes", |p, arguments| {
            tell_neighbours(p, arguments, |(from, to)| (to, from))
        }),
    ];

pub const LAUNCHING: Table = &[
    (
        "cuGraphInstantiateWithFlags cudaGraphInstantiateWithFlags cudaGraphInstantiate",
        |p, [out, graph, flags, ..]| {
            graphs::instantiate(p, graph, flags)
                .and_then(|executable| p.program.put(out, executable))
        },
    ),
    ("cuGraphInstantiate", |p, [out, graph, ..]| {
        graphs::instantiate(p, graph, 0).and_then(|executable| p.program.put(out, executable))
    }),
    (
        "cuGraphInstantiateWithParams cudaGraphInstantiateWithParams",
        |p, [out, graph, parameters, ..]| {
            let [flags] = p.program.words(parameters)?;
            let executable = graphs::instantiate(p, graph, flags);
            p.program.put_int(parameters + 24, executable.is_err().into())?;
            p.program.put(out, executable?)
        },
    ),
    ("cuGraphExecGetFlags cudaGraphExecGetFlags", |p, [executable, out, ..]| {
        p.program.put(out, p.graphs.executable(executable)?.flags)
    }),
    ("cuGraphExecDestroy cudaGraphExecDestroy", |p, [executable, ..]| {
        p.graphs.executables.remove(&executable).map(drop).ok_or(Status::INVALID_VALUE)
    }),
    ("cuGraphLaunch cudaGraphLaunch", |p, [executable, stream, ..]| {
        order::stream(p, stream).and_then(|stream| graphs::launch(p, executable, stream))
    }),
    // A hint, to make the first launch quicker.
    ("cuGraphUpload cudaGraphUpload", |p, [executable, stream, ..]| {
        order::stream(p, stream).and(p.graphs.executable(executable).map(drop))
    }),
    (
        "cuGraphExecKernelNodeSetParams cuGraphExecMemcpyNodeSetParams cuGraphExecMemsetNodeSetParams \
         cuGraphExecHostNodeSetParams cudaGraphExecKernelNodeSetParams cudaGraphExecMemcpyNodeSetParams \
         cudaGraphExecMemcpyNodeSetParams1D cudaGraphExecMemsetNodeSetParams cudaGraphExecHostNodeSetParams",
        |p, [executable, node, description @ ..]| {
            let new = operation(p, &description)?;
            replace(&mut p.graphs.executable(executable)?.node(node)?.operation, new)
        },
    ),
    ("cuGraphNodeSetEnabled cudaGraphNodeSetEnabled", |p, [executable, node, is_enabled, ..]| {
        p.graphs.executable(executable)?.node(node).map(|it| it.is_enabled = is_enabled as u32 != 0)
    }),
    ("cuGraphNodeGetEnabled cudaGraphNodeGetEnabled", |p, [executable, node, out, ..]| {
        p.program.put_int(out, p.graphs.executable(executable)?.node(node)?.is_enabled.into())
    }),
    ("cuGraphExecUpdate cudaGraphExecUpdate", |p, [executable, graph, third, fourth, ..]| {
        const TOPOLOGY_CHANGED: u64 = 2;
        let result = if graphs::update(p, executable, graph)? { 0 } else { TOPOLOGY_CHANGED };
        match p.call.is_runtime || p.call.revision == 2 {
            true => p.program.put_list(third, &[result, 0, 0])?,
            false => {
                p.program.offer(third, &[0; 8]).and(p.program.put_int(fourth, result as u32))?
            }
        }
        if result == 0 { Ok(()) } else { Err(Status::GRAPH_UPDATE_FAILURE) }
    }),
];

/// Edges got data of their own in this revision of a function, which CUDA 13's runtime calls by
/// the plain name. Here every edge orders its nodes in full, as one with no data does.
fn has_edge_data(p: &mut Process, revision: u8) -> bool {
    p.call.revision == revision || p.call.is_runtime && p.call.revision == 1 && !p.is_on_cuda_12()
}

/// Stores a `CUstreamCaptureStatus`.
fn tell_capture(p: &mut Process, stream: u64, out: u64) -> Result<Option<Frontier>> {
    let stream = order::stream(p, stream)?;
    let frontier = p.streams.live[&stream].capturing.clone();
    let capture = frontier.as_ref().and_then(|it| p.graphs.captures.get(&it.graph));
    p.program.put_int(out, capture.map_or(0, |it| 1 + u32::from(it.is_invalidated)))?;
    Ok(frontier)
}

fn operation(p: &mut Process, description: &[u64]) -> Result<Operation> {
    Ok(Operation { task: nodes::task(p, description)?, site: p.reporter.site.clone() })
}

fn add(p: &mut Process, [out, graph, dependencies, count]: [u64; 4], task: Task) -> Result {
    let (dependencies, node) = (p.program.list(dependencies, count)?, p.new_handle());
    p.graphs.add_node(
        graph,
        node,
        Operation { task, site: p.reporter.site.clone() },
        dependencies,
    )?;
    p.program.put(out, node)
}

/// For Graphviz. A node is labelled with its kernel, or else with the call that made it.
fn dot(graph: &Graph) -> String {
    let nodes = graph.iter().map(|(handle, Node { operation, .. })| {
        let label = match &operation.task {
            Task::Launch(launch) => &launch.name,
            _ => &operation.site.function,
        };
        format!("  {handle} [label={label:?}];\n")
    });
    let edges = edges(graph).map(|(from, to)| format!("  {from} -> {to};\n"));
    format!("digraph dot {{\n{}}}\n", nodes.chain(edges).collect::<String>())
}

fn replace(old: &mut Operation, new: Operation) -> Result {
    require(old.task.node_type() == new.task.node_type()).map(|()| *old = new)
}

fn change_edges(
    p: &mut Process,
    [graph, from, to, fourth, fifth, ..]: Arguments,
    change: fn(&mut Vec<Handle>, Handle) -> Result,
) -> Result {
    let count = if has_edge_data(p, 2) { fifth } else { fourth };
    let edges = p.program.list(from, count)?.into_iter().zip(p.program.list(to, count)?);
    let graph = p.graphs.graph(graph)?;
    for (from, to) in edges {
        require(from != to && graph.contains_key(&from))?;
        change(&mut graph.get_mut(&to).ok_or(Status::INVALID_VALUE)?.dependencies, from)?;
    }
    Ok(())
}

/// `turn` gives an edge as the neighbour, and then the node that is asked about.
fn tell_neighbours(
    p: &mut Process,
    [node, out, third, fourth, ..]: Arguments,
    turn: fn((Handle, Handle)) -> (Handle, Handle),
) -> Result {
    let owner = *p.graphs.owners.get(&node).ok_or(Status::INVALID_VALUE)?;
    let edges = edges(p.graphs.graph(owner)?).map(turn).filter(|edge| edge.1 == node);
    let neighbours = edges.map(|edge| edge.0).collect();
    let (data, count) = if has_edge_data(p, 2) { (third, fourth) } else { (0, third) };
    tell_lists(p, [(out, neighbours), (data, Vec::new())], count)
}

/// Fills each array as far as `count` says that it has room, with zeros after its list, and stores
/// how many were given. With no array, it stores how many there are.
fn tell_lists<const N: usize>(p: &mut Process, lists: [(u64, Vec<u64>); N], count: u64) -> Result {
    let (first, length) = (lists[0].0, lists[0].1.len() as u64);
    if first == 0 {
        return p.program.put(count, length);
    }
    let [room] = p.program.words(count)?;
    require(room <= crate::program::MAX_LIST_LENGTH)?;
    for (out, mut list) in lists.into_iter().filter(|it| it.0 != 0) {
        list.resize(room as usize, 0);
        p.program.put_list(out, &list)?;
    }
    p.program.put(count, length.min(room))
}
