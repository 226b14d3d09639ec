//! Faults and warnings, as text and as JSON.

use serde_json::{Value, json};
use warplab_ptx::Module;
use warplab_runtime::report::{self, Level, Mark, Texts};
use warplab_sim::Fault;

use super::reply::Reply;
use super::sources::Sources;

/// `module` is the one that locations without a file are in.
pub fn print(
    warnings: &[Fault],
    faults: &[Fault],
    sources: &Sources,
    module: Option<&Module>,
    reply: &mut Reply,
) {
    let ptx = module.map_or("", |module| &module.text);
    for (level, list) in [(Level::WARNING, warnings), (Level::ERROR, faults)] {
        list.iter()
            .for_each(|it| reply.paragraph(render(level.clone(), it, vec![], None, sources, ptx)));
    }
}

pub fn json(faults: &[Fault], sources: &Sources) -> Vec<Value> {
    let fault_json = |fault: &Fault| {
        let accesses = fault.parties.iter().map(|party| {
            json!({
                "block": party.thread.block,
                "thread": party.thread.thread,
                "location": sources.place(&party.location),
                "message": party.label,
            })
        });
        json!({
            "kind": fault.kind.name(),
            "location": fault.location.as_ref().map(|location| sources.place(location)),
            "message": fault.message,
            "count": fault.count,
            "array": fault.target.as_ref().map(|target| &target.array),
            "index": fault.target.as_ref().map(|target| target.index),
            "accesses": accesses.collect::<Vec<_>>(),
            "cure": fault.cure,
        })
    };
    faults.iter().map(fault_json).collect()
}

/// Marks each thread's line, and any `others`.
pub fn render(
    level: Level,
    fault: &Fault,
    others: Vec<Mark>,
    note: Option<String>,
    sources: &Sources,
    ptx: &str,
) -> String {
    let (ptx_name, read) = (sources.ptx_name(), &|file: &str| sources.read(file));
    let without_source = Some("to see the source here, give its folder with --source");
    report::render(
        level,
        fault,
        others,
        note,
        &Texts { ptx, ptx_name, read, without_source, is_coloured: true },
    )
}
