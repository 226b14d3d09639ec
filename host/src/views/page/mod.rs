//! `--html`: a page that steps through the recording of a simulated run.
//!
//! The run goes into the page as JSON, and the script puts it on screen as text nodes only, so no
//! name or source line is ever read as markup.

mod arrays;
mod data;
mod declarations;

use std::sync::LazyLock;

use warplab_driver::Report;
use warplab_ptx::Location;
use warplab_sim::Recording;

use super::ran::{Ran, describe};
use super::reply::{Reply, Status};
use super::sources::Sources;
use crate::files::Output;
use crate::learn::Objection;
use data::{Launched, Page};

/// About how many bytes of a page the accesses may take.
pub const ROOM: usize = 6 << 20;

/// Each part uses those before it as it loads, and any part later.
const SCRIPT: &str = concat!(
    include_str!("script/dom.js"),
    include_str!("script/recording.js"),
    include_str!("script/memory.js"),
    include_str!("script/numbers.js"),
    include_str!("script/layout.js"),
    include_str!("script/grid.js"),
    include_str!("script/gestures.js"),
    include_str!("script/stage.js"),
    include_str!("script/inspector.js"),
    include_str!("script/warps.js"),
    include_str!("script/time.js"),
    include_str!("script/source.js"),
    include_str!("script/words.js"),
    include_str!("script/address.js"),
    include_str!("script/page.js"),
);

pub fn render(
    ran: &Ran,
    sources: &Sources,
    verdict: (Status, String),
    only_block: Option<[u32; 3]>,
) -> String {
    html(&Page { only_block, ..of_run(ran, sources, verdict) })
}

/// The same for a case that an exercise has failed.
pub fn render_exercise(
    ran: &Ran,
    sources: &Sources,
    why: String,
    objections: &[Objection],
    start: Location,
) -> String {
    let page = of_run(ran, sources, (Status::Fail, why));
    html(&Page { objections, takes_flags: false, known_start: Some(start), ..page })
}

fn of_run<'a>(ran: &'a Ran, sources: &'a Sources, verdict: (Status, String)) -> Page<'a> {
    static NOTHING: LazyLock<Recording> = LazyLock::new(Recording::default);
    let launches = &ran.outline.work.launches;
    let launched = launches.iter().map(|it| Launched {
        entry: &it.entry,
        grid: it.grid,
        module: &it.module,
        tiles: ran.outline.work.tiles_of(&it.entry),
    });
    let only_launch = launches.first().filter(|_| launches.len() == 1);
    Page {
        recording: ran.views.recording.as_ref().unwrap_or(&NOTHING),
        is_sample: ran.is_sample,
        estimate: ran.views.estimate.as_ref().filter(|_| ran.faults.is_empty()),
        launches: launched.collect(),
        buffers: &ran.outline.buffers,
        faults: ran.faults.iter().collect(),
        warnings: ran.warnings.iter().collect(),
        objections: &[],
        shape: only_launch.map(describe),
        verdict,
        takes_flags: true,
        known_start: None,
        only_block: None,
        sources,
    }
}

/// The same for a program under `exec`.
pub fn render_program(
    report: &Report,
    sources: &Sources,
    verdict: (Status, String),
    only_block: Option<[u32; 3]>,
) -> String {
    let empty = Default::default();
    let (recording, launches) = report.recording.as_ref().unwrap_or(&empty);
    let launched = launches.iter().map(|it| Launched {
        entry: &it.kernel,
        grid: it.grid,
        module: &it.module,
        tiles: &[],
    });
    let findings = |warnings| report.findings.iter().filter(move |it| it.is_warning == warnings);
    let all: warplab_driver::Profile = report.launches.iter().map(|it| &it.profile).sum();
    html(&Page {
        recording,
        is_sample: false,
        estimate: all.estimate.as_ref().filter(|_| findings(false).next().is_none()),
        launches: launched.collect(),
        buffers: &[],
        faults: findings(false).map(|it| &it.fault).collect(),
        warnings: findings(true).map(|it| &it.fault).collect(),
        objections: &[],
        shape: None,
        verdict,
        takes_flags: true,
        known_start: None,
        only_block,
        sources,
    })
}

/// A page only shows a run, so failing to save it changes nothing else of the reply.
pub fn save(file: &Output, html: &str, reply: &mut Reply) {
    match file.write(|writer| writer.write_all(html.as_bytes())) {
        Ok(()) => {
            reply.set("page", file.name.to_string_lossy());
            reply.fact("page", file.name.display());
        }
        Err(error) => reply.note(format!("the page was not saved: {error}")),
    }
}

fn html(page: &Page) -> String {
    // Only `<` can end a script element, and JSON can spell it another way.
    let run = page.json().to_string().replace('<', "\\u003c");
    format!(include_str!("page.html"), style = include_str!("page.css"), script = SCRIPT, run = run)
}
