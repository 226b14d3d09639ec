//! Writes a fault or a warning out as a compiler does: what happened, the lines, and the usual cure.

use std::ops::Range;

pub use annotate_snippets::Level;
use annotate_snippets::{AnnotationKind, Origin, Renderer, Snippet};
use warplab_ptx::Location;
use warplab_sim::{Fault, FaultKind};

use crate::units::{elide, thousands};

/// Wide enough that a line of source is not cut for the sake of the words under it.
const WIDTH: usize = 200;

/// What a report quotes, and how.
pub struct Texts<'a> {
    /// The module that locations without a file are in.
    pub ptx: &'a str,
    pub ptx_name: &'a str,
    /// The text of a file, by the name that the PTX gives it.
    pub read: &'a dyn Fn(&str) -> Option<String>,
    /// What to say where a file cannot be read.
    pub without_source: Option<&'static str>,
    pub is_coloured: bool,
}

/// `file:line`, where the file is the PTX if that has no line tables.
pub fn place(location: &Location, ptx_name: &str) -> String {
    format!("{}:{}", location.file.as_deref().unwrap_or(ptx_name), location.line)
}

/// A line of source, and the words to put under it.
pub struct Mark<'a> {
    pub location: &'a Location,
    pub label: &'a str,
}

/// Marks each thread's line, and any `others`.
pub fn render(
    level: Level,
    fault: &Fault,
    others: Vec<Mark>,
    note: Option<String>,
    texts: &Texts,
) -> String {
    let mut group =
        level.primary_title(&fault.message).id(fault.kind.name()).elements(None::<Origin>);

    // The file with the fault's own line comes first.
    let of_threads =
        fault.parties.iter().map(|it| Mark { location: &it.location, label: &it.label });
    let mut parties: Vec<Mark> = of_threads.chain(others).collect();
    let home = fault.location.as_ref().map(|location| &location.file);
    parties.sort_by_key(|party| (Some(&party.location.file) != home, &party.location.file));
    for in_file in parties.chunk_by(|a, b| a.location.file == b.location.file) {
        let file = in_file[0].location.file.as_deref();
        let text = file.map_or(Some(texts.ptx.to_owned()), texts.read).unwrap_or_default();
        let path = file.unwrap_or(texts.ptx_name);
        let spans: Option<Vec<_>> =
            in_file.iter().map(|party| span(&text, party.location)).collect();
        let Some(spans) = spans else {
            for party in in_file {
                group = group.element(Origin::path(path).line(party.location.line as usize));
                group = group.element(Level::NOTE.message(party.label));
            }
            group = group.elements(texts.without_source.map(|advice| Level::NOTE.message(advice)));
            continue;
        };
        let annotations = in_file.iter().zip(spans).map(|(party, span)| {
            let is_home = Some(party.location) == fault.location.as_ref();
            let kind = if is_home { AnnotationKind::Primary } else { AnnotationKind::Context };
            kind.span(span).label(party.label)
        });
        group = group.element(Snippet::source(text).path(path).annotations(annotations));
    }

    let mut notes = Vec::new();
    // The message of an unwritten output has its count already.
    if fault.count > 1 && fault.kind != FaultKind::Unwritten {
        notes.push(format!("this happened {} times", thousands(fault.count)));
    }
    if !fault.also_at.is_empty() {
        let places: Vec<_> =
            fault.also_at.iter().map(|location| place(location, texts.ptx_name)).collect();
        let shown = elide(places.len(), 6).into_iter().map(|at| at.map_or("...", |at| &places[at]));
        notes.push(format!("also at {}", shown.collect::<Vec<_>>().join(", ")));
    }
    notes.extend(note);
    if !notes.is_empty() {
        group = group.element(Level::NOTE.message(notes.join(", ")));
    }
    group = group.elements(fault.cure.map(|cure| Level::HELP.message(cure)));
    let renderer = if texts.is_coloured { Renderer::styled() } else { Renderer::plain() };
    renderer.term_width(WIDTH).render(&[group])
}

/// Line tables give only where an expression starts. This takes it on to the first space, comma or
/// closing bracket that is not inside brackets of its own. Without a column it is the whole line.
fn span(text: &str, location: &Location) -> Option<Range<usize>> {
    let lines_before = (location.line as usize).checked_sub(1)?;
    let line_start: usize = text.split_inclusive('\n').take(lines_before).map(str::len).sum();
    let line = text[line_start..].lines().next()?.trim_end();
    let column = (location.column as usize)
        .checked_sub(1)
        .and_then(|column| line.char_indices().nth(column));
    let Some((start, first)) = column else {
        return Some(line_start + line.len() - line.trim_start().len()..line_start + line.len());
    };
    let mut depth = 0;
    let end = line[start..].find(|character| {
        depth +=
            i32::from(matches!(character, '(' | '[')) - i32::from(matches!(character, ')' | ']'));
        depth < 0 || depth == 0 && matches!(character, ' ' | ',' | ';')
    });
    let length = end.unwrap_or(line.len() - start).max(first.len_utf8());
    Some(line_start + start..line_start + start + length)
}
