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
        if let Some(first) = rows.comments().next() {
            let (count, first) = (rows.comments().count(), excerpt(first));
            let s = plural(count);
            layout.notes.push(format!("skipped {count} comment line{s}, starting `{first}`"));
        }
        let Some(top) = rows.iter().next() else { return Ok(layout) };
        let header = match origin {
            Origin::File => layout.skip_header(rows, splitter),
            Origin::Typed => None,
        };
        let Some(row) = rows.iter().nth(layout.skipped_rows) else {
            return Err(rows.error(top, format!("found `{}`, and no row of numbers", excerpt(top))));
        };
        let first = Cells::new(splitter, row);
        let (mut left, mut right) = first.span();
        // A column with a name is no margin, even if its first cell is empty.
        let names_columns =
            |header: &Cells| header.count() == first.count() && header.filled().count() > 1;
        if let Some((start, end)) = header.filter(names_columns).as_ref().map(Cells::span) {
            (left, right) = (left.min(start), right.max(end));
        }
        layout.left = if layout.has_index { 1 } else { left };
        if right <= layout.left {
            return Err(rows.error(row, "a cell is empty"));
        }
        (layout.width, layout.first_row_cells) = (right - layout.left, first.count());

        if layout.skipped_rows > 0 {
            let (count, line, top) = (layout.skipped_rows, rows.line_of(top), excerpt(top));
            let s = plural(count);
            layout.notes.push(format!("skipped {count} header line{s}, from line {line}: `{top}`"));
        } else if origin == Origin::File && !splitter.splits_on(b' ') {
            layout.notes.extend(doubt_about_first_row(rows, splitter, &first)?);
        }
        layout
            .notes
            .extend(layout.has_index.then(|| "skipped the first column as an index".into()));
        Ok(layout)
    }

    /// Counts the rows above the numbers, and returns the last of them.
    fn skip_header(&mut self, rows: &Rows, splitter: &mut Splitter) -> Option<Cells> {
        let last_width = Cells::new(splitter, rows.iter().next_back()?).filled().count();
        let mut header = None;
        let mut remaining = rows.iter().peekable();
        while let Some(row) = remaining.next().filter(|_| !self.has_index) {
            let mut cells = Cells::new(splitter, row);
            if let Some(next) = remaining.peek().map(|next| Cells::new(splitter, next)) {
                // Between spaces, the empty corner above an index shows only as an indent, or as
                // R's quoted names being one short.
                let lacks_corner = splitter.splits_on(b' ')
                    && row.starts_with([' ', '"'])
                    && cells.count() + 1 == next.count()
                    && (["0", "1"].contains(&next.first()) || !is_number(next.first()));
                if lacks_corner {
                    cells.0.insert(0, '\n');
                }
                self.has_index = heads_an_index(&cells, &next);
            }
            if !self.has_index && is_data(&cells, last_width) {
                break;
            }
            self.skipped_rows += 1;
            header = Some(cells);
        }
        header
    }
}

/// The cells of a row, one to a line. A row can have millions, so they share one string.
struct Cells(String);

impl Cells {
    fn new(splitter: &mut Splitter, row: &str) -> Self {
        Self(splitter.split(row).flat_map(|cell| [cell, "\n"]).collect())
    }

    fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.split_terminator('\n')
    }

    fn filled(&self) -> impl Iterator<Item = &str> {
        self.iter().filter(|cell| !cell.is_empty())
    }

    fn first(&self) -> &str {
        self.iter().next().unwrap_or_default()
    }

    fn count(&self) -> usize {
        self.iter().count()
    }

    /// From the first cell that is not empty to just past the last.
    fn span(&self) -> (usize, usize) {
        let start = self.iter().take_while(|cell| cell.is_empty()).count();
        (start, self.0.trim_end_matches('\n').split_terminator('\n').count())
    }
}

/// A row that is damaged must be reported, not skipped as a title, so this errs towards yes.
fn is_data(cells: &Cells, table_width: usize) -> bool {
    cells.filled().next().is_none_or(is_number)
        || (cells.filled().count() == table_width && cells.filled().any(stands_for_number))
}

/// Whether this is pandas' header: a corner above the index, then names or 0, 1, 2.
fn heads_an_index(cells: &Cells, next: &Cells) -> bool {
    let label = next.first();
    if !["", "index", "Unnamed: 0"].contains(&cells.first()) || label.is_empty() {
        return false;
    }
    let width = cells.span().1;
    let names = cells.iter().take(width).skip(1);
    let are_words = names.clone().all(|name| !name.is_empty() && !is_number(name));
    // `,0` could as well be a row whose first cell is missing.
    let are_default = counts_from_zero(names) && (width > 3 || label == "0" || !is_number(label));
    width > 1 && next.filled().count() <= width && (are_words || are_default)
}

/// pandas names columns 0, 1, 2 unless told otherwise, and that looks like a row. Above fractions
/// it is too likely to be a header to go on. Otherwise it gets a note.
fn doubt_about_first_row(
    rows: &Rows,
    splitter: &mut Splitter,
    first: &Cells,
) -> Result<Option<String>> {
    let mut remaining = rows.iter();
    let (Some(top), Some(second)) = (remaining.next(), remaining.next()) else { return Ok(None) };
    if first.count() < 2 || !counts_from_zero(first.iter()) {
        return Ok(None);
    }
    let (shown, doubt) =
        (excerpt(top), "may be the header that pandas writes; if so, save with header=False");
    if first.count() > 2 && !splitter.split(second).any(is_integer) {
        let cause =
            format!("`{shown}` is ambiguous: it {doubt}; if it is data, write its 0 as 0.0");
        return Err(rows.error(top, cause));
    }
    Ok(Some(format!("read `{shown}` as data, though it {doubt}")))
}

fn counts_from_zero<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    cells.enumerate().all(|(number, cell)| cell == number.to_string())
}

/// Short, and safe to print on a terminal.
pub fn excerpt(text: &str) -> String {
    let mut chars = text.trim().chars().map(|c| if c.is_control() { ' ' } else { c });
    let start: String = chars.by_ref().take(40).collect();
    if chars.next().is_some() { start + "…" } else { start }
}
