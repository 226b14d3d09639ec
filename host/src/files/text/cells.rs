//! Cuts a row into cells.

use super::numbers::is_number;
use super::rows::{Rows, words};

/// How many rows of numbers have a say in the separator.
const SAMPLED_ROWS: usize = 20;

pub struct Splitter {
    /// A space stands for any run of white space.
    separator: u8,
    /// Made at the first quote, because making it takes longer than reading a small table.
    quoted: Option<csv_core::Reader>,
    unquoted: Vec<u8>,
    ends: Vec<usize>,
}

impl Splitter {
    /// Takes the first of semicolon, tab and comma that the rows of numbers have, or else spaces.
    /// Semicolons and tabs come first because commas beside them are decimal commas.
    pub fn for_rows(rows: &Rows) -> Self {
        let mostly_numbers = |row: &&str| {
            words(row).take(64).map(|word| if is_number(word) { 1 } else { -1 }).sum::<i32>() > 0
        };
        let last = rows.iter().next_back();
        let is_data =
            |row: &&str| mostly_numbers(row) && words(row).skip(1).take(64).all(is_number);
        let starts_with_number = |row: &&str| words(row).next().is_some_and(is_number);
        let mut sample: Vec<&str> = rows
            .iter()
            .rev()
            .filter(is_data)
            .filter(starts_with_number)
            .take(SAMPLED_ROWS)
            .collect();
        if sample.is_empty() {
            sample.extend(rows.iter().rev().find(mostly_numbers).or(last));
        }
        let has = |test: &dyn Fn(&str) -> bool| sample.iter().any(|row| test(row));
        let separator = if has(&|row| row.trim().trim_end_matches(';').contains(';')) {
            b';'
        } else if has(&|row| row.trim().contains('\t') && !row.contains(",\t")) {
            b'\t'
        } else if has(&|row| row.contains(',')) {
            b','
        } else {
            b' '
        };
        Self { separator, quoted: None, unquoted: vec![], ends: vec![] }
    }

    pub fn splits_on(&self, separator: u8) -> bool {
        self.separator == separator
    }

    /// The cells, without quotes or white space around them.
    pub fn split<'a>(&'a mut self, row: &'a str) -> Box<dyn Iterator<Item = &'a str> + 'a> {
        let row = match self.separator {
            b';' => row,
            // MATLAB ends a row with one.
            _ => row.trim_end_matches(' ').trim_end_matches(';'),
        };
        match self.separator {
            b' ' if row.is_ascii() => Box::new(row.split_ascii_whitespace().map(bare)),
            b' ' => Box::new(row.split_whitespace().map(bare)),
            separator if !row.contains('"') => Box::new(row.split(char::from(separator)).map(bare)),
            _ => Box::new(self.split_quoted(row).map(bare)),
        }
    }

    fn split_quoted(&mut self, row: &str) -> impl Iterator<Item = &str> {
        self.unquoted.resize(row.len() + 1, 0);
        self.ends.resize(row.len() + 2, 0);
        let build = || csv_core::ReaderBuilder::new().delimiter(self.separator).build();
        let reader = self.quoted.get_or_insert_with(build);
        reader.reset();
        let (_, _, bytes, cells) =
            reader.read_record(row.as_bytes(), &mut self.unquoted, &mut self.ends);
        // The row has no line end, so its last cell is still open.
        self.ends[cells] = bytes;
        let text = str::from_utf8(&self.unquoted[..bytes]).expect("only quotes were removed");
        self.ends[..=cells]
            .iter()
            .scan(0, |start, &end| Some(&text[std::mem::replace(start, end)..end]))
    }
}

fn bare(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || c == '"' || c == '\'')
}
