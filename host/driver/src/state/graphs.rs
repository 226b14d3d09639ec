//! Graphs: operations that are kept for later, with the order between them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Handle;
use super::operations::Operation;
use super::streams::Clock;
use crate::status::{Result, Status};

#[derive(Clone)]
pub struct Node {
    pub operation: Operation,
    pub dependencies: Vec<Handle>,
    pub is_enabled: bool,
    /// In a clone, the node that it is a copy of.
    pub original: Option<Handle>,
}

/// Handles only grow, so the nodes are in the order in which they were made.
pub type Graph = BTreeMap<Handle, Node>;

/// A copy of a graph that can be launched.
pub struct Executable {
    /// Its nodes keep their handles, by which the program updates them.
    pub graph: Graph,
    pub flags: u64,
    /// The stream that stands for each chain of nodes, by the first of them.
    pub chains: HashMap<Handle, Handle>,
    /// The end of its last launch, which the next one waits for.
    pub last_launch: Clock,
}

impl Executable {
    pub fn node(&mut self, node: Handle) -> Result<&mut Node> {
        self.graph.get_mut(&node).ok_or(Status::INVALID_VALUE)
    }
}

/// `CUstreamCaptureMode`: whose calls a capture forbids, of those that might wait for the device.
pub const FORBIDS_ALL_THREADS: u32 = 0;
pub const FORBIDS_NOTHING: u32 = 2;

pub struct Capture {
    pub origin: Handle,
    pub thread: u64,
    pub mode: u32,
    pub is_invalidated: bool,
}

#[derive(Default)]
pub struct Graphs {
    pub all: HashMap<Handle, Graph>,
    /// The graph of each node.
    pub owners: HashMap<Handle, Handle>,
    pub executables: HashMap<Handle, Executable>,
    /// By the graph that each is filling.
    pub captures: HashMap<Handle, Capture>,
    /// A thread can exempt itself from what captures forbid.
    pub thread_modes: HashMap<u64, u32>,
}

impl Graphs {
    pub fn graph(&mut self, graph: Handle) -> Result<&mut Graph> {
        self.all.get_mut(&graph).ok_or(Status::INVALID_VALUE)
    }

    pub fn node(&mut self, node: Handle) -> Result<&mut Node> {
        let graph = self.owners.get(&node).and_then(|graph| self.all.get_mut(graph));
        graph.and_then(|graph| graph.get_mut(&node)).ok_or(Status::INVALID_VALUE)
    }

    pub fn executable(&mut self, executable: Handle) -> Result<&mut Executable> {
        self.executables.get_mut(&executable).ok_or(Status::INVALID_VALUE)
    }

    pub fn add_node(
        &mut self,
        graph: Handle,
        handle: Handle,
        operation: Operation,
        dependencies: Vec<Handle>,
    ) -> Result {
        let nodes = self.graph(graph)?;
        if !dependencies.iter().all(|it| nodes.contains_key(it)) {
            return Err(Status::INVALID_VALUE);
        }
        nodes.insert(handle, Node { operation, dependencies, is_enabled: true, original: None });
        self.owners.insert(handle, graph);
        Ok(())
    }

    pub fn remove(&mut self, graph: Handle) -> Result {
        let nodes = self.all.remove(&graph).ok_or(Status::INVALID_VALUE)?;
        nodes.keys().for_each(|node| _ = self.owners.remove(node));
        Ok(())
    }
}

/// Each as the earlier node and the later.
pub fn edges(graph: &Graph) -> impl Iterator<Item = (Handle, Handle)> {
    graph.iter().flat_map(|(&to, node)| node.dependencies.iter().map(move |&from| (from, to)))
}

/// The nodes, each after those that it depends on. None if they form a cycle.
pub fn sorted(graph: &Graph) -> Option<Vec<Handle>> {
    let mut dependents = HashMap::<Handle, Vec<Handle>>::new();
    edges(graph).for_each(|(from, to)| dependents.entry(from).or_default().push(to));
    let mut unmet: HashMap<_, _> =
        graph.iter().map(|(&handle, node)| (handle, node.dependencies.len())).collect();
    let mut ready: BTreeSet<_> = graph.keys().copied().filter(|it| unmet[it] == 0).collect();
    let mut order = Vec::new();
    while let Some(node) = ready.pop_first() {
        order.push(node);
        for dependent in dependents.remove(&node).unwrap_or_default() {
            unmet.entry(dependent).and_modify(|count| *count -= 1);
            ready.extend((unmet[&dependent] == 0).then_some(dependent));
        }
    }
    (order.len() == graph.len()).then_some(order)
}
