//! `--html`: a page that steps through the recording of a simulated run.
//!
//! The run goes into the page as JSON, and the script puts it on screen as text nodes only, so no
//! name or source line is ever read as markup.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use warplab_driver::Report;
use warplab_ptx::Location;
use warplab_sim::{Action, BlockRecord, Fault, Memory, Recording, WarpAccess};

use super::ran::{Ran, describe};
use super::reply::json_number;
use super::sources::Sources;
use crate::plan::{Buffer, Role};
use crate::scalar::{Stored, with_type};

/// The accesses that a page holds, which keeps it to a few megabytes.
pub const TOUCHES: usize = 100_000;
/// A larger input shows only the values that were read.
const WHOLE_INPUT: usize = 1 << 14;

struct Page<'a> {
    recording: Option<&'a Recording>,
    /// Each one's kernel and grid.
    launches: Vec<(&'a str, [u32; 3])>,
    /// The text that locations without a file are in.
    ptx: Option<&'a str>,
    /// The first of the recording's arrays, where the host knows what they held.
    buffers: &'a [Buffer<'a>],
    faults: Vec<&'a Fault>,
    facts: Vec<String>,
}

pub fn render(ran: &Ran, sources: &Sources, verdict: String) -> String {
    let launches = &ran.plan.launches;
    let page = Page {
        recording: ran.views.recording.as_ref(),
        launches: launches.iter().map(|launch| (&*launch.entry, launch.grid)).collect(),
        ptx: launches.first().map(|launch| &*launch.module.text),
        buffers: &ran.plan.buffers,
        faults: ran.faults.iter().collect(),
        facts: launches.first().map(describe).into_iter().chain([verdict]).collect(),
    };
    html(page, sources)
}

/// The same for a program under `exec`.
pub fn render_program(report: &Report, sources: &Sources, verdict: String) -> String {
    let launches = report.recording.as_ref().map_or(&[][..], |(_, launches)| launches);
    let page = Page {
        recording: report.recording.as_ref().map(|(recording, _)| recording),
        launches: launches.iter().map(|launch| (&*launch.kernel, launch.grid)).collect(),
        ptx: launches.first().map(|launch| &*launch.module.text),
        buffers: &[],
        faults: report.findings.iter().filter(|it| !it.is_warning).map(|it| &it.fault).collect(),
        facts: vec![verdict],
    };
    html(page, sources)
}

fn html(
    Page { recording, launches, ptx, buffers, faults, facts }: Page,
    sources: &Sources,
) -> String {
    let empty = Recording::default();
    let recording = recording.unwrap_or(&empty);
    let place = |location: &Location| {
        let file = location.file.as_deref().unwrap_or(sources.ptx_name());
        json!({"file": file, "line": location.line, "isPtx": location.file.is_none()})
    };
    let of_faults = faults.iter().flat_map(|fault| {
        fault.location.iter().chain(fault.parties.iter().map(|party| &party.location))
    });
    let mut texts = BTreeMap::new();
    for Location { file, .. } in recording.locations.iter().chain(of_faults) {
        texts.entry(file.as_deref().unwrap_or(sources.ptx_name())).or_insert_with(|| match file {
            Some(file) => sources.read(file),
            None => ptx.map(str::to_owned),
        });
    }
    let arrays = recording.arrays.iter().enumerate().map(|(number, array)| {
        let buffer = buffers.get(number);
        json!({
            "name": array.name,
            "memory": array.memory.name(),
            "shape": array.shape,
            "values": buffer.and_then(first_values),
            "starts": match buffer.map(|buffer| &buffer.role) {
                Some(Role::Input(_) | Role::Updated(_)) => "input",
                Some(Role::Zeroed) => "zeroed",
                // A program's buffers were filled by copies, which are not recorded.
                None if buffers.is_empty() && array.memory == Memory::Global => "input",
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
        "entries": launches.iter().map(|launch| launch.0).collect::<Vec<_>>(),
        "grids": launches.iter().map(|launch| launch.1).collect::<Vec<_>>(),
        "facts": facts,
        "arrays": arrays.collect::<Vec<_>>(),
        "places": recording.locations.iter().map(place).collect::<Vec<_>>(),
        "sources": texts,
        "blocks": recording.blocks.iter().map(block).collect::<Vec<_>>(),
        "totalBlocks": recording.total_blocks,
        "cut": recording.cut,
        "faults": faults.into_iter().map(fault).collect::<Vec<_>>(),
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
