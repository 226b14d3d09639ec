//! Tables and arrays as text.

use comfy_table::{CellAlignment, Row, Table, presets};
use serde_json::Value;

use super::reply::json_number;
use crate::array::Array;
use crate::scalar::Number;
pub use crate::units::elide;
use crate::units::shape_text;

const MOST_ROWS: usize = 16;
const MOST_COLUMNS: usize = 16;
const LINE_WIDTH: usize = 100;
/// A larger result is left out of the JSON: `--out` is for that.
pub const MOST_IN_JSON: usize = 1 << 16;

/// Columns two spaces apart, with no lines. Those in `right` are aligned to the right.
pub fn table(
    rows: impl IntoIterator<Item = impl Into<Row>>,
    right: impl std::ops::RangeBounds<usize>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    for (number, column) in table.column_iter_mut().enumerate() {
        column.set_padding((if number == 0 { 0 } else { 2 }, 0));
        if right.contains(&number) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

pub fn indent(text: &str) -> String {
    text.lines().map(|line| format!("  {line}\n")).collect()
}

/// The array under its name, shape and type. A large one shows its corners.
pub fn array(name: &str, array: &Array) -> String {
    let heading = format!("{name} ({}, {})", shape_text(&array.shape), array.element);
    if array.len() == 0 {
        return format!("{heading} is empty");
    }
    let rows = match array.shape[..] {
        [] | [_] => 1,
        // A batch of matrices, one below the other.
        [batch, heads, rows, _] => batch * heads * rows,
        [rows, ..] => rows,
    };
    let columns = array.len() / rows;
    let shown_rows = elide(rows, if rows > MOST_ROWS { 6 } else { MOST_ROWS });
    let render = |most_columns: usize| {
        let row = |i: &Option<usize>| -> Vec<String> {
            let cell = |j: Option<usize>| {
                i.zip(j).map_or("...".to_owned(), |(i, j)| array.show(i * columns + j))
            };
            elide(columns, most_columns).into_iter().map(cell).collect()
        };
        indent(&table(shown_rows.iter().map(row), ..))
    };
    let whole = (columns <= MOST_COLUMNS).then(|| render(MOST_COLUMNS));
    let fitting = whole.filter(|text| text.lines().all(|line| line.len() <= LINE_WIDTH));
    format!("{heading}\n{}", fitting.unwrap_or_else(|| render(6)))
}

/// Nested lists, or null for a large array.
pub fn array_json(array: &Array) -> Value {
    fn nest(array: &Array, shape: &[usize], start: usize) -> Value {
        let [side, inner @ ..] = shape else {
            return match array.get(start) {
                Number::Whole(value) => serde_json::to_value(value).expect("at most 64 bits"),
                Number::Real(value) => json_number(value),
            };
        };
        let step: usize = inner.iter().product();
        (0..*side).map(|index| nest(array, inner, start + index * step)).collect()
    }
    let extent: usize = array.shape.iter().map(|&side| side.max(1)).product();
    if extent > MOST_IN_JSON { Value::Null } else { nest(array, &array.shape, 0) }
}
