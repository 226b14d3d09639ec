//! Finds where the numbers start: below any title and header, and right of any index.

use super::cells::Separator;
use super::numbers::{is_grouped, is_integer, is_number, stands_for_number};
use super::rows::Rows;
use super::{Origin, excerpt, plural};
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
    pub fn find(rows: &Rows, separator: Separator, origin: Origin) -> Result<Self> {
        let mut layout = Self::default();
        let Some(top) = rows.iter().next() else { return Ok(layout) };
        let header =
            if origin == Origin::File { layout.skip_header(rows, separator) } else { None };
        let Some(row) = rows.iter().nth(layout.skipped_rows) else {
            return Err(rows.error(top, format!("found `{}`, and no row of numbers", excerpt(top))));
        };
        let first = Cells::new(separator, row);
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

        let has_margin = layout.width + usize::from(layout.has_index) < first.count();
        let notes = [
            rows.skipping("header line", rows.iter().take(layout.skipped_rows)),
            layout.has_index.then(|| "skipped the first column as an index".into()),
            has_margin.then(|| "skipped the empty cells at the edge of each row".into()),
            doubt_about_header(rows, separator, layout.skipped_rows)?,
            doubt_about_thousands(rows, layout.skipped_rows).filter(|_| layout.width > 1),
            (rows.is_table && layout.width == 1).then(|| doubt_about_gaps(rows, row)).flatten(),
        ];
        Ok(Self { notes: notes.into_iter().flatten().collect(), ..layout })
    }

    /// Counts the rows above the numbers, and returns the last of them.
    fn skip_header(&mut self, rows: &Rows, separator: Separator) -> Option<Cells> {
        let last_width = Cells::new(separator, rows.iter().next_back()?).filled().count();
        let mut header = None;
        let mut remaining = rows.iter().peekable();
        while let Some(row) = remaining.next().filter(|_| !self.has_index) {
            let mut cells = Cells::new(separator, row);
            if let Some(next) = remaining.peek().map(|next| Cells::new(separator, next)) {
                // Between spaces, the empty corner above an index shows only as an indent, or as
                // R's quoted names being one short.
                let lacks_corner = separator.0 == ' '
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
    fn new(separator: Separator, row: &str) -> Self {
        Self(separator.split(row).flat_map(|cell| [cell, "\n"]).collect())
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
    // `#ID,X,Y` is a header, and `#NV,#NV` is not.
    let is_damaged = cells.filled().any(|cell| stands_for_number(cell) && !cell.starts_with('#'))
        || cells.filled().all(stands_for_number);
    cells.filled().next().is_none_or(is_number)
        || cells.filled().count() == table_width && is_damaged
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
/// it is too likely to be a header to go on, except between spaces, which is how people type.
fn doubt_about_header(rows: &Rows, separator: Separator, skipped: usize) -> Result<Option<String>> {
    let Some((top, second)) = rows.iter().zip(rows.iter().skip(1)).next() else { return Ok(None) };
    if !rows.is_table || skipped > 0 || !counts_from_zero(separator.split(top)) {
        return Ok(None);
    }
    let shown = excerpt(top);
    let doubt = "may be the header that pandas writes; if so, save with header=False";
    let is_above_fractions = !separator.split(second).any(is_integer);
    if separator.0 != ' ' && separator.split(top).count() > 2 && is_above_fractions {
        let cure = "if it is data, write its 0 as 0.0";
        return Err(rows.error(top, format!("`{shown}` is ambiguous: it {doubt}; {cure}")));
    }
    Ok(Some(format!("read `{shown}` as data, though it {doubt}")))
}

/// A column such as `1,500` above `2,250` looks just like two.
fn doubt_about_thousands(rows: &Rows, skipped: usize) -> Option<String> {
    let marks = if rows.is_table { ",\u{a0}\u{202f}\u{2009} " } else { "," };
    let is_one = |part: &&str| marks.chars().any(|mark| is_grouped(part.trim(), mark));
    let mut found = rows.iter().skip(skipped).map(|row| row.split(", ").find(is_one));
    let first = excerpt(found.next()??);
    let note = format!("read `{first}` as several numbers, though it may be one with thousands");
    found.all(|part| part.is_some()).then_some(note)
}

/// In a single column, a spreadsheet saves an empty cell as an empty line.
fn doubt_about_gaps(rows: &Rows, first: &str) -> Option<String> {
    let lines = rows.line_of(rows.iter().next_back()?) - rows.line_of(first);
    let gaps = lines - rows.iter().filter(|row| row.as_ptr() > first.as_ptr()).count();
    let note = format!("skipped {gaps} line{} with no number, inside the column", plural(gaps));
    (gaps > 0).then_some(note)
}

fn counts_from_zero<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    cells.enumerate().all(|(number, cell)| cell == number.to_string())
}
