//! Cuts a row into cells.

use super::numbers::{is_number, words};
use super::rows::Rows;

/// How many rows of numbers have a say in the separator.
const SAMPLED_ROWS: usize = 20;

/// A space stands for any run of white space.
#[derive(Clone, Copy, PartialEq)]
pub struct Separator(pub char);

impl Separator {
    /// Takes the first of semicolon, tab and comma that the rows of numbers have, or else spaces.
    /// Semicolons and tabs come first because commas beside them are decimal commas.
    pub fn of(rows: &Rows) -> Self {
        let mostly_numbers = |row: &&str| {
            words(row).take(64).map(|word| if is_number(word) { 1 } else { -1 }).sum::<i32>() > 0
        };
        let is_data = |row: &&str| words(row).take(64).all(is_number);
        let mut sample: Vec<&str> = rows.iter().rev().filter(is_data).take(SAMPLED_ROWS).collect();
        if sample.is_empty() {
            sample.extend(rows.iter().rev().find(mostly_numbers).or(rows.iter().next_back()));
        }
        let has = |test: &dyn Fn(&str) -> bool| sample.iter().any(|row| test(row));
        Self(match () {
            () if has(&|row| row.trim().trim_end_matches(';').contains(';')) => ';',
            () if has(&|row| row.trim().contains('\t') && !row.contains(",\t")) => '\t',
            () if has(&|row| row.contains(',')) => ',',
            () => ' ',
        })
    }

    /// The cells, without quotes or white space around them.
    pub fn split(self, row: &str) -> Box<dyn Iterator<Item = &str> + '_> {
        // MATLAB ends a row with a semicolon.
        let row = if self.0 == ';' { row } else { row.trim_end_matches(' ').trim_end_matches(';') };
        let mut is_quoted = false;
        let ends_cell = move |c: char| {
            is_quoted ^= c == '"';
            c == self.0 && !is_quoted
        };
        match self.0 {
            ' ' if bare(row).is_empty() => Box::new([""].into_iter()),
            ' ' if row.is_ascii() => Box::new(bare(row).split_ascii_whitespace().map(bare)),
            ' ' => Box::new(bare(row).split_whitespace().map(bare)),
            separator if !row.contains('"') => Box::new(row.split(separator).map(bare)),
            _ => Box::new(row.split(ends_cell).map(bare)),
        }
    }
}

/// Only a pair of quotes goes. One alone may stand for feet, or for MATLAB's transpose.
fn bare(cell: &str) -> &str {
    let cell = cell.trim();
    let inside =
        |quote| cell.strip_prefix(quote)?.strip_suffix(quote).filter(|it| !it.contains(quote));
    inside('"').or_else(|| inside('\'')).map_or(cell, str::trim)
}
