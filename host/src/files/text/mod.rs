//! Tables of numbers as people save and type them. One reader takes them all, in four steps:
//!
//! 1. [`rows`]: comments go, and [`brackets`] and MATLAB's semicolons become line ends.
//! 2. [`cells`]: the rows of numbers decide on one separator for the whole table.
//! 3. [`layout`]: lines of words above the numbers, and pandas' index column, are skipped.
//! 4. [`numbers`]: every other cell must be a number, and every row as long as the first.
//!
//! Every character is part of a number, a separator, or something that a note or an error names.

mod brackets;
mod cells;
mod layout;
mod numbers;
mod rows;

pub use numbers::is_number;

use super::{Input, Wanted};
use crate::array::Array;
use crate::error::{Error, Result};
use crate::scalar::{Element, Stored, with_type};
use cells::Separator;
use layout::Layout;
use numbers::Parser;
use rows::Rows;

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    File,
    /// On the command line, where `;` always ends a row and there is no header.
    Typed,
}

pub fn parse(text: &str, origin: Origin, wanted: Wanted) -> Result<Input> {
    if text.contains('\0') {
        let known = ".npy, PNG, JPEG, or text in UTF-8 or in UTF-16 with a byte-order mark";
        return Err(Error::Invalid(format!("this is not {known}")));
    }
    let rows = Rows::new(text, origin, wanted.rank)?;
    let separator = Separator::of(&rows);
    let layout = Layout::find(&rows, separator, origin)?;
    let table = (&rows, separator, &layout);

    let mut expect_integer =
        |cell: &str| numbers::is_integer(cell).then_some(()).ok_or_else(String::new);
    let whole = layout.width > 0 && each_cell(table, &mut expect_integer).is_ok();
    let stored_as = if whole { Element::I32 } else { Element::F32 };
    // Where any type will do, `1 2 3` has to mean the same as `1.0 2.0 3.0`.
    let element = if wanted.types.is_empty() { Element::F32 } else { wanted.like(stored_as) };

    // A ragged table may claim more cells than its text has room for, and fails before it fills them.
    let height = rows.iter().skip(layout.skipped_rows).count();
    let room = (height * layout.width).min(text.len());
    let mut array = Array::zeroed(element, &[room])?;
    let mut parser = Parser::new(element);
    with_type!(array.element, T => {
        let mut places = array.values_mut::<T>().iter_mut();
        each_cell(table, &mut |cell| {
            let number = parser.parse(cell)?;
            let value = T::from_number(number).ok_or_else(|| numbers::misfit(cell, T::ELEMENT))?;
            places.next().into_iter().for_each(|place| *place = value);
            Ok(())
        })?;
    });
    let mut notes = [&rows.notes[..], &layout.notes].concat();
    match (parser.doubtful_mark(), separator.0) {
        // Between semicolons, a comma nearly always marks decimals.
        (Some((',', cell)), ',' | '\t' | ' ') => {
            let cause = "is ambiguous: the comma may mark decimals or thousands; save the numbers \
                         with decimal points and no thousands marks";
            return Err(rows.error(cell, format!("`{cell}` {cause}")));
        }
        (Some((mark, cell)), ';' | '\t') => notes.push(format!(
            "read the `{mark}` of `{cell}` as a decimal mark, though it may mark thousands"
        )),
        _ => {}
    }
    notes.extend(parser.padded.filter(|_| layout.width > 1).map(|cell| {
        format!("read `{}` as a number, though it may follow a thousands mark", excerpt(cell))
    }));
    array.shape = wanted.shape(&[height, layout.width])?;
    Ok(Input { array, stored_as, is_text: true, notes })
}

/// Goes through the cells that should be numbers, and gives `visit`'s complaints their place.
fn each_cell<'a>(
    (rows, separator, layout): (&'a Rows, Separator, &Layout),
    visit: &mut dyn FnMut(&'a str) -> std::result::Result<(), String>,
) -> Result<()> {
    let Layout { skipped_rows, left, width, has_index, first_row_cells, .. } = *layout;
    let data = || rows.iter().skip(skipped_rows);
    let first = || data().next().expect("there is the current row at least");
    let at_cell = |row: &str, column: usize, cause: &str| {
        Error::Invalid(format!("line {}, column {}: {cause}", rows.line_of(row), column + 1))
    };
    for row in data() {
        let mut count = 0;
        for (column, cell) in separator.split(row).enumerate() {
            if column < left || column >= left + width {
                if cell.is_empty() || (has_index && column < left) {
                    continue;
                }
                // So what looked like a margin is a hole in the first row.
                if column < first_row_cells {
                    return Err(at_cell(first(), column, "the cell is empty"));
                }
            }
            count += 1;
            visit(cell).map_err(|cause| at_cell(row, column, &cause))?;
        }
        if count != width {
            let (length, s) = (if count < width { "short" } else { "long" }, plural(count));
            let first = rows.line_of(first());
            let cause = format!(
                "this row is {length}: it has {count} number{s}, and the first row, on line \
                     {first}, has {width}"
            );
            return Err(rows.error(row, cause));
        }
    }
    Ok(())
}

/// Short, and safe to print on a terminal.
fn excerpt(text: &str) -> String {
    let mut chars = text.trim().chars().map(|c| if c.is_control() { ' ' } else { c });
    let start: String = chars.by_ref().take(40).collect();
    if chars.next().is_some() { start + "…" } else { start }
}

fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}
