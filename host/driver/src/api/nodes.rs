//! How a program describes each kind of node of a graph.

use super::copies;
use crate::state::Process;
use crate::state::allocations::Kind;
use crate::state::operations::{HostFunction, Launch, Task};
use crate::status::{Result, Status, require};
use crate::work::arguments::Given;
use crate::work::launch::{self, Request};
use crate::work::{self, graphs, memory};

/// The name of the call in hand says which kind it is. `description` is its last arguments.
pub fn task(p: &mut Process, description: &[u64]) -> Result<Task> {
    named(p, &p.reporter.site.function.clone(), description)
}

/// From a `CUgraphNodeParams`, which says itself which kind it is.
pub fn any_task(p: &mut Process, description: u64) -> Result<Task> {
    let (kind, at) = (p.program.int(description)?, description + 16);
    let [handle] = p.program.words(at)?;
    let (name, first) = match kind {
        0 => ("Kernel", at),
        1 => ("Memcpy", at + 16),
        2 => ("Memset", at),
        3 => ("Host", at),
        4 => ("Child", handle),
        5 => ("Empty", 0),
        6 => ("EventWait", handle),
        7 => ("EventRecord", handle),
        10 => ("MemAlloc", at),
        11 => ("MemFree", handle),
        _ => {
            return Err(p.reporter.unsupported(format!(
                "the program makes a graph's node of type {kind}, which the simulated GPU lacks"
            )));
        }
    };
    named(p, name, &[first, 0, 0, 0, 0])
}

fn named(p: &mut Process, name: &str, description: &[u64]) -> Result<Task> {
    let (is, first) = (|kind: &str| name.contains(kind), description[0]);
    Ok(if is("Kernel") {
        kernel(p, first)?
    } else if is("Memcpy") {
        let [a, b, c, d, e] = std::array::from_fn(|index| description[index]);
        let transfer = match name.rsplit("Node").next().unwrap_or_default() {
            "1D" | "SetParams1D" => copies::flat([a, b], copies::claims(d)?, c),
            "ToSymbol" => copies::to_symbol(p, [a, b, c, d, e])?,
            "FromSymbol" => copies::from_symbol(p, [a, b, c, d, e])?,
            _ => copies::described(p, first)?,
        };
        require(!transfer.extent.contains(&0))?;
        work::copies::check_copy(p, &transfer, true).map(|_| Task::Copy(transfer))?
    } else if is("Memset") {
        let [to, pitch, value_and_size, count, height] = p.program.words(first)?;
        let (size, pitch) = ((value_and_size >> 32) as usize, if height > 1 { pitch } else { 0 });
        require(matches!(size, 1 | 2 | 4) && count > 0 && height > 0)?;
        let fill = copies::rows_of(size, [to, pitch, value_and_size, count, height]);
        work::copies::check_fill(p, &fill, true).map(|_| Task::Set(fill))?
    } else if is("Host") {
        let [address, data] = p.program.words(first)?;
        require(address != 0)
            .map(|()| Task::HostFunction(HostFunction { address, data, stream: None }))?
    } else if is("Child") {
        Task::ChildGraph(graphs::clone(p, first)?)
    } else if is("Event") {
        require(p.streams.events.contains_key(&first))?;
        if is("Record") { Task::Record(first) } else { Task::Wait(first) }
    } else if is("MemAlloc") {
        // The size, and then room for the address, follow a pool's properties and a list.
        let size_at = first.wrapping_add(104);
        let [bytes] = p.program.words(size_at)?;
        let start = memory::create(p, p.context()?, Kind::OfGraph, bytes, 0)?;
        p.program.put(size_at + 8, start).map(|()| Task::Allocate(start))?
    } else if is("MemFree") {
        memory::freeable(p, first, &[Kind::OfGraph]).map(|_| Task::Free(first))?
    } else {
        Task::Nothing
    })
}

/// From a `CUDA_KERNEL_NODE_PARAMS`.
fn kernel(p: &mut Process, description: u64) -> Result<Task> {
    let [function, gxy, gz_bx, byz, shared, pointers, extra] = p.program.words(description)?;
    let [function] = match function {
        0 if p.call.revision == 2 && !p.call.is_runtime => p.program.words(description + 56)?,
        _ => [function],
    };
    let shape = super::kernels::shape([gxy, gz_bx, byz]);
    let request = Request::new(function, shape, shared as u32, Given { pointers, extra });
    launch::prepare(p, &request, p.context()?)?.map(Task::Launch).ok_or(Status::INVALID_VALUE)
}

/// And back.
pub fn describe_launch(p: &mut Process, launch: &Launch, out: u64) -> Result {
    let pointers = launch.arguments.iter().map(|argument| p.program.keep_bytes(argument));
    let pointers = crate::wire::bytes(&pointers.collect::<Result<Vec<_>>>()?);
    let shape = launch.valid.configuration();
    let numbers = [&shape.grid[..], &shape.block, &[shape.dynamic_shared_bytes, 0]].concat();
    let mut fields = launch.function.to_le_bytes().to_vec();
    fields.extend(numbers.into_iter().flat_map(u32::to_le_bytes));
    fields.extend(crate::wire::bytes(&[p.program.keep_bytes(&pointers)?, 0]));
    p.program.write(out, &fields)
}
