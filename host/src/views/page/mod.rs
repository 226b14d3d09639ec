//! `--html`: a page that steps through the recording of a simulated run.
//!
//! The run goes into the page as JSON, and the script puts it on screen as text nodes only, so no
//! name or source line is ever read as markup.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use warplab_ptx::Location;
use warplab_sim::{Action, BlockRecord, Fault, Recording, WarpAccess};

use super::ran::{Ran, describe};
use super::reply::json_number;
use super::sources::Sources;
use crate::plan::{Buffer, Role};
use crate::scalar::{Stored, with_type};

/// The accesses that a page holds, which keeps it to a few megabytes.
pub const TOUCHES: usize = 100_000;
/// A larger input shows only the values that were read.
const WHOLE_INPUT: usize = 1 << 14;

pub fn render(ran: &Ran, sources: &Sources, verdict: String) -> String {
    let (launches, empty) = (&ran.plan.launches, Recording::default());
    let recording = ran.views.recording.as_ref().unwrap_or(&empty);
    let facts: Vec<String> = launches.first().map(describe).into_iter().chain([verdict]).collect();
    let place = |location: &Location| {
        let file = location.file.as_deref().unwrap_or(sources.ptx_name());
        json!({"file": file, "line": location.line, "isPtx": location.file.is_none()})
    };
    let of_faults = ran.faults.iter().flat_map(|fault| {
        fault.location.iter().chain(fault.parties.iter().map(|party| &party.location))
    });
    let mut texts = BTreeMap::new();
    for Location { file, .. } in recording.locations.iter().chain(of_faults) {
        texts.entry(file.as_deref().unwrap_or(sources.ptx_name())).or_insert_with(|| match file {
            Some(file) => sources.read(file),
            None => launches.first().map(|launch| launch.module.text.clone()),
        });
    }
    let arrays = recording.arrays.iter().enumerate().map(|(number, array)| {
        let buffer = ran.plan.buffers.get(number);
        json!({
            "name": array.name,
            "memory": array.memory.name(),
            "shape": array.shape,
            "values": buffer.and_then(first_values),
            "starts": match buffer.map(|buffer| &buffer.role) {
                Some(Role::Input(_) | Role::Updated(_)) => "input",
                Some(Role::Zeroed) => "zeroed",
                _ => "uninitialised",
            },
        })
    });
    let fault = |fault: &Fault| {
        let parties = fault
            .parties
            .iter()
            .map(|party| json!({"label": party.label, "place": place(&party.location)}));
        json!({
            "kind": fault.kind.name(),
            "message": fault.message,
            "cure": fault.cure,
            "place": fault.location.as_ref().map(place),
            "block": fault.parties.last().map(|party| party.thread.block),
            "parties": parties.collect::<Vec<_>>(),
            "target": fault.target.as_ref().map(|target| {
                json!({"array": target.array, "memory": target.memory.name(), "index": target.index})
            }),
        })
    };
    let run = json!({
        "entries": launches.iter().map(|launch| &launch.entry).collect::<Vec<_>>(),
        "grids": launches.iter().map(|launch| launch.grid).collect::<Vec<_>>(),
        "facts": facts,
        "arrays": arrays.collect::<Vec<_>>(),
        "places": recording.locations.iter().map(place).collect::<Vec<_>>(),
        "sources": texts,
        "blocks": recording.blocks.iter().map(block).collect::<Vec<_>>(),
        "totalBlocks": recording.total_blocks,
        "cut": recording.cut,
        "faults": ran.faults.iter().map(fault).collect::<Vec<_>>(),
    });
    // Only `<` can end a script element, and JSON can spell it another way.
    let run = run.to_string().replace('<', "\\u003c");
    let script =
        concat!(include_str!("model.js"), include_str!("arrays.js"), include_str!("page.js"));
    format!(include_str!("page.html"), style = include_str!("page.css"), script = script, run = run)
}

fn first_values(buffer: &Buffer) -> Option<Vec<Value>> {
    let (Role::Input(bytes) | Role::Updated(bytes)) = buffer.role else { return None };
    (bytes.len() / buffer.element.bytes() <= WHOLE_INPUT).then(|| {
        with_type!(buffer.element, T => {
            let values = bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>);
            values.map(|value| json_number(value.to_number().to_f64())).collect()
        })
    })
}

fn block(record: &BlockRecord) -> Value {
    let intervals = record.intervals.iter().map(|interval| {
        json!({"barrier": interval.barrier, "requests": interval.requests.iter().map(request).collect::<Vec<_>>()})
    });
    json!({
        "launch": record.launch,
        "position": record.block,
        "size": record.size,
        "intervals": intervals.collect::<Vec<_>>(),
    })
}

fn request(request: &WarpAccess) -> Value {
    let touches = request.touches.iter().map(|touch| {
        json!([touch.thread, touch.index, touch.value.map(json_number), touch.unit, touch.fault])
    });
    json!({
        "warp": request.warp,
        "place": request.location,
        "array": request.array,
        "action": match request.action {
            Action::Read => "read",
            Action::Write => "write",
            Action::Atomic => "atomic",
        },
        "cost": request.cost,
        "least": request.least_cost,
        "touches": touches.collect::<Vec<_>>(),
    })
}
