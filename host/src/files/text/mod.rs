//! Tables of numbers as people save and type them. One reader takes them all, in four steps:
//!
//! 1. [`rows`]: comments go, and brackets and MATLAB's semicolons become line ends.
//! 2. [`cells`]: the rows of numbers decide on one separator for the whole table.
//! 3. [`layout`]: lines of words above the numbers, and pandas' index column, are skipped with a note.
//! 4. [`numbers`]: every other cell must be a number, and every row as long as the first.

mod cells;
mod layout;
mod numbers;
mod rows;

use std::io::{self, Write};

pub use numbers::is_number;

use super::{Input, Wanted};
use crate::array::Array;
use crate::error::{Error, Result};
use crate::scalar::Element;
use crate::scalar::{Stored, with_type};
use cells::Splitter;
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
        return Err(Error::Invalid(
            "this is not .npy, PNG, JPEG, or text in UTF-8 or in UTF-16 with a byte-order mark"
                .into(),
        ));
    }
    let rows = Rows::new(text, origin, wanted.rank)?;
    let mut splitter = Splitter::for_rows(&rows);
    let layout = Layout::find(&rows, &mut splitter, origin)?;
    let mut table = Table { rows: &rows, splitter, layout: &layout };

    let mut expect_integer =
        |cell: &str| numbers::is_integer(cell).then_some(()).ok_or_else(String::new);
    let whole = layout.width > 0 && table.each_cell(&mut expect_integer).is_ok();
    let stored_as = if whole { Element::I32 } else { Element::F32 };
    // Where any type will do, `1 2 3` has to mean the same as `1.0 2.0 3.0`.
    let element = if wanted.types.is_empty() { Element::F32 } else { wanted.element(stored_as) };

    // A ragged table may claim more cells than its text has room for, and fails before it fills them.
    let height = rows.iter().skip(layout.skipped_rows).count();
    let room = (height * layout.width).min(text.len());
    let mut array = Array::zeroed(element, &[room])?;
    let mut parser = Parser::new(array.element);
    with_type!(array.element, T => {
        let mut places = array.values_mut::<T>().iter_mut();
        table.each_cell(&mut |cell| {
            let number = parser.parse(cell)?;
            let value = T::from_number(number).ok_or_else(|| numbers::misfit(cell, T::ELEMENT))?;
            places.next().into_iter().for_each(|place| *place = value);
            Ok(())
        })?;
    });
    if let Some(cell) = parser.doubtful_comma().filter(|_| !table.splitter.splits_on(b';')) {
        let row = rows.iter().skip(layout.skipped_rows).find(|row| row.contains(cell));
        let cause = format!(
            "`{cell}` is ambiguous: the comma may mark decimals or thousands; save the numbers \
             with decimal points and no thousands marks"
        );
        return Err(rows.error(row.expect("the cell came from a row"), cause));
    }
    array.shape = wanted.shape(&[height, layout.width])?;
    Ok(Input { array, stored_as, is_text: true, notes: layout.notes })
}

struct Table<'a> {
    rows: &'a Rows<'a>,
    splitter: Splitter,
    layout: &'a Layout,
}

impl Table<'_> {
    /// Goes through the cells that should be numbers, and gives `visit`'s complaints their place.
    fn each_cell(
        &mut self,
        visit: &mut dyn FnMut(&str) -> std::result::Result<(), String>,
    ) -> Result<()> {
        let Layout { skipped_rows, left, width, has_index, first_row_cells, .. } = *self.layout;
        let data = || self.rows.iter().skip(skipped_rows);
        let first = || data().next().expect("there is the current row at least");
        let at_cell = |row: &str, column: usize, cause: &str| {
            Error::Invalid(format!(
                "line {}, column {}: {cause}",
                self.rows.line_of(row),
                column + 1
            ))
        };
        for row in data() {
            let mut count = 0;
            for (column, cell) in self.splitter.split(row).enumerate() {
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
                let first = self.rows.line_of(first());
                let cause = format!(
                    "this row is {length}: it has {count} number{s}, and the first row, on line \
                     {first}, has {width}"
                );
                return Err(self.rows.error(row, cause));
            }
        }
        Ok(())
    }
}

fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}

/// Each float has the fewest digits that read back to the same bits. A vector is a column.
pub fn write(array: &Array, separator: char, writer: &mut dyn Write) -> io::Result<()> {
    let width: usize = array.shape[1..].iter().product();
    for index in 0..array.len() {
        let end = if (index + 1) % width == 0 { '\n' } else { separator };
        with_type!(array.element, T => write!(writer, "{:?}{end}", array.values::<T>()[index]))?;
    }
    Ok(())
}
