//! Finds where the numbers start: below any title and header, and right of any index.

use super::cells::Splitter;
use super::numbers::{is_integer, is_number, stands_for_number};
use super::rows::Rows;
use super::{Origin, plural};
use crate::error::Result;

#[derive(Default)]
pub struct Layout {
    pub skipped_rows: usize,
    /// Cells left of the numbers: an index, or a margin that is empty in every row.
    pub left: usize,
    pub has_index: bool,
    pub width: usize,
    /// Margins included.
    pub first_row_cells: usize,
    pub notes: Vec<String>,
}

impl Layout {
    pub fn find(rows: &Rows, splitter: &mut Splitter, origin: Origin) -> Result<Self> {
        let mut layout = Self::default();
        let comments = rows.comments().count();
        if let Some(first) = rows.comments().next() {
            let (s, first) = (plural(comments), excerpt(first));
            layout.notes.push(format!("skipped {comments} comment line{s}, starting `{first}`"));
        }
        let Some(top) = rows.iter().next() else { return Ok(layout) };
        let spaced = splitter.splits_on(b' ');
        let mut cells = |row: &str| splitter.split(row).map(str::to_owned).collect::<Vec<_>>();
        let last_width = rows.iter().next_back().map_or(0, |row| filled(&cells(row)).count());

        let mut header = Vec::new();
        let mut remaining = rows.iter().peekable();
        let (row, first) = loop {
            let Some(row) = remaining.next() else {
                return Err(
                    rows.error(top, format!("found `{}`, and no row of numbers", excerpt(top)))
                );
            };
            let mut these = cells(row);
            if origin == Origin::Typed || layout.has_index {
                break (row, these);
            }
            let next = remaining.peek().map(|row| cells(row)).unwrap_or_default();
            // Between spaces, the empty corner above an index shows only as an indent.
            if spaced && row.starts_with([' ', '"']) && these.len() + 1 == next.len() {
                let with_corner = [&[String::new()], &these[..]].concat();
                if heads_an_index(&with_corner, &next)
                    && (!is_number(&next[0]) || is_first_label(&next[0]))
                {
                    these = with_corner;
                }
            }
            layout.has_index = heads_an_index(&these, &next);
            if !layout.has_index && is_data(&these, last_width) {
                break (row, these);
            }
            layout.skipped_rows += 1;
            header = these;
        };

        let margin = first.iter().take_while(|cell| cell.is_empty()).count();
        layout.left = if layout.has_index { 1 } else { margin };
        let mut right = first.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        if header.len() == first.len() && filled(&header).count() > 1 {
            // A column with a name is no margin, even if its first cell is empty.
            layout.left = layout.left.min(
                header
                    .iter()
                    .take_while(|cell| cell.is_empty())
                    .count()
                    .max(layout.has_index.into()),
            );
            right = right
                .max(header.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        }
        if right <= layout.left {
            return Err(rows.error(row, "a cell is empty"));
        }
        (layout.width, layout.first_row_cells) = (right - layout.left, first.len());

        let (count, excerpt) = (layout.skipped_rows, excerpt(top));
        if count > 0 {
            let (s, line) = (plural(count), rows.line_of(top));
            layout
                .notes
                .push(format!("skipped {count} header line{s}, from line {line}: `{excerpt}`"));
        }
        if layout.has_index {
            layout.notes.push("skipped the first column as an index".to_owned());
        }
        // pandas names columns 0, 1, 2 unless told otherwise, and that looks like a row.
        if let Some(second) = remaining.next().filter(|_| origin == Origin::File && count == 0)
            && first.len() > 1
            && counts_from_zero(&first)
            && !spaced
        {
            let advice = "may be the header that pandas writes; if so, save with header=False";
            if first.len() > 2 && !cells(second).iter().any(|cell| is_integer(cell)) {
                return Err(rows.error(
                    row,
                    format!(
                        "`{excerpt}` is ambiguous: it {advice}; if it is data, write its 0 as 0.0"
                    ),
                ));
            }
            layout.notes.push(format!("read `{excerpt}` as data, though it {advice}"));
        }
        Ok(layout)
    }
}

fn filled(cells: &[String]) -> impl Iterator<Item = &str> {
    cells.iter().map(String::as_str).filter(|cell| !cell.is_empty())
}

/// A row that is damaged must be reported, not skipped as a title, so this errs towards yes.
fn is_data(cells: &[String], table_width: usize) -> bool {
    filled(cells).next().is_none_or(is_number)
        || (filled(cells).count() == table_width && filled(cells).any(stands_for_number))
}

/// Whether this is pandas' header: a corner above the index, then names or 0, 1, 2.
fn heads_an_index(cells: &[String], next: &[String]) -> bool {
    let ([corner, names @ ..], [label, ..]) = (cells, next) else { return false };
    let names =
        &names[..names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1)];
    let are_words = names.iter().all(|name| !name.is_empty() && !is_number(name));
    // `,0` could as well be a row whose first cell is missing.
    let are_default =
        counts_from_zero(names) && (names.len() > 2 || label == "0" || !is_number(label));
    ["", "index", "Unnamed: 0"].contains(&corner.as_str())
        && !names.is_empty()
        && !label.is_empty()
        && filled(next).count() <= names.len() + 1
        && (are_words || are_default)
}

fn is_first_label(cell: &str) -> bool {
    cell == "0" || cell == "1"
}

fn counts_from_zero(cells: &[String]) -> bool {
    cells.iter().enumerate().all(|(number, cell)| *cell == number.to_string())
}

/// Short, and safe to print on a terminal.
pub fn excerpt(text: &str) -> String {
    let mut chars = text.trim().chars().map(|c| if c.is_control() { ' ' } else { c });
    let start: String = chars.by_ref().take(40).collect();
    if chars.next().is_some() { start + "…" } else { start }
}
