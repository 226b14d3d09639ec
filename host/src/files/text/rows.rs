//! Finds the rows in a text.

use std::borrow::Cow;
use std::fmt::Display;

use super::numbers::{is_number, words};
use super::{Origin, brackets, excerpt, plural};
use crate::array::Rank;
use crate::error::{Error, Result};

pub struct Rows<'a> {
    original: &'a str,
    /// Byte for byte as long as `original`, with a row on each line.
    text: Cow<'a, str>,
    has_comments: bool,
    /// Whether it is a file of lines, as a spreadsheet or pandas would write it.
    pub is_table: bool,
    pub notes: Vec<String>,
}

impl<'a> Rows<'a> {
    pub fn new(original: &'a str, origin: Origin, rank: Rank) -> Result<Self> {
        let has_returns = original.contains('\r');
        let text = if has_returns { original.replace('\r', "\n").into() } else { original.into() };
        let has_comments = ['#', '%', '/', '`'].iter().any(|&mark| original.contains(mark));
        let mut rows = Self { original, text, has_comments, is_table: false, notes: vec![] };
        let comments =
            || rows.lines().map(|line| &line[rows.code(line).len()..]).filter(|it| !it.is_empty());
        // Their comments are all that says that a row is a place and a value.
        let is_sparse = |it: &&str| it.contains("%MatrixMarket") || it.contains("type: sparse");
        if let Some(comment) = comments().find(is_sparse) {
            let cause = "MatrixMarket and sparse formats are not read; save a dense .npy or .csv";
            return Err(rows.error(comment, cause));
        }
        let empty = rows.lines().filter(|line| !line.is_empty() && is_blank(line));
        let skipped = [rows.skipping("comment", comments()), rows.skipping("empty row", empty)];
        rows.notes.extend(skipped.into_iter().flatten());

        let starts_with_number = |row: &str| words(row).next().is_some_and(is_number);
        let first = rows.iter().find(|row| brackets::opens(row) || starts_with_number(row));
        if let Some(start) = first.filter(|row| brackets::opens(row)).map(|row| rows.offset(row)) {
            let blanked = |line: &str| {
                rows.code(line).to_owned() + &" ".repeat(line.len() - rows.code(line).len())
            };
            let text = rows.lines().map(blanked).collect::<Vec<_>>().join("\n");
            let refuse =
                |(at, cause)| Error::Invalid(format!("line {}: {cause}", rows.line_at(at)));
            let (text, note) = brackets::remove(&text, start, rank).map_err(refuse)?;
            rows.text = text.into();
            rows.notes.extend(note);
        } else if origin == Origin::Typed {
            rows.text = rows.text.replace(';', "\n").into();
        } else if let Some(line) = rows.matlab_line(rank)? {
            let (start, split) = (rows.offset(line), line.replace(';', "\n"));
            rows.text.to_mut().replace_range(start..start + split.len(), &split);
        } else {
            rows.is_table = true;
        }
        Ok(rows)
    }

    fn lines(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.text.split('\n')
    }

    /// The rows that are not blank, without their comments.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.lines().map(|line| self.code(line)).filter(|row| !is_blank(row))
    }

    /// The line up to its comment. The fence around a table copied from Markdown is one.
    fn code<'l>(&self, line: &'l str) -> &'l str {
        let starts_comment = |&(at, mark): &(usize, &str)| {
            let (before, rest) = (&line[..at], &line[at + 1..]);
            let is_first = before.chars().rev().all(char::is_whitespace);
            (is_first || before.ends_with(char::is_whitespace) || line[at..].starts_with("# "))
                && match mark {
                    "#" => !is_error_value(rest),
                    "/" => rest.starts_with('/'),
                    "`" => rest.starts_with("``") && !rest.contains(|c: char| c.is_ascii_digit()),
                    // Not `50 %`.
                    _ => is_first || rest.trim_start().starts_with(char::is_alphabetic),
                }
        };
        let searched = if self.has_comments { line } else { "" };
        let comment = searched.match_indices(['#', '%', '/', '`']).find(starts_comment);
        comment.map_or(line, |(at, _)| &line[..at])
    }

    fn offset(&self, part: &str) -> usize {
        part.as_ptr().addr() - self.text.as_ptr().addr()
    }

    /// Counted from 1, as an editor shows it.
    pub fn line_of(&self, part: &str) -> usize {
        self.line_at(self.offset(part))
    }

    fn line_at(&self, offset: usize) -> usize {
        let before = &self.original[..self.original.floor_char_boundary(offset)];
        1 + before.matches(['\n', '\r']).count() - before.matches("\r\n").count()
    }

    pub fn error(&self, part: &str, cause: impl Display) -> Error {
        Error::Invalid(format!("line {}: {cause}", self.line_of(part)))
    }

    /// A note that names these parts of the text, if there are any.
    pub fn skipping<'p>(
        &self,
        what: &str,
        mut parts: impl Iterator<Item = &'p str>,
    ) -> Option<String> {
        let (first, count) = (parts.next()?, 1 + parts.count());
        let (s, line, first) = (plural(count), self.line_of(first), excerpt(first));
        Some(format!("skipped {count} {what}{s}, from line {line}: `{first}`"))
    }

    /// The last row, if it is the only one with numbers and its semicolons end rows: `1 2; 3 4`.
    fn matlab_line(&self, rank: Rank) -> Result<Option<&str>> {
        let mut rows = self.iter().rev();
        let (Some(line), above) = (rows.next(), rows.next()) else { return Ok(None) };
        let pieces = line.trim().trim_end_matches(';');
        let is_table = |row: &str| row.contains(';') || words(row).all(is_number);
        if !pieces.contains(';') || above.is_some_and(is_table) || !words(line).all(is_number) {
            return Ok(None);
        }
        let has_several = |piece: &str| {
            piece.trim().contains(char::is_whitespace)
                || (piece.contains(',') && piece.matches([',', '.']).count() > 1)
        };
        let is_matlab = pieces.split(';').any(has_several);
        let cause = "this is ambiguous: the semicolons may end rows, as in MATLAB, or part the \
                     cells of one row; put brackets around MATLAB's form, or part the cells with spaces";
        if !is_matlab && rank != Rank::Vector {
            return Err(self.error(line, cause));
        }
        Ok(is_matlab.then_some(line))
    }
}

/// A line of separators is blank. But `""` alone is how pandas writes a missing value.
fn is_blank(row: &str) -> bool {
    row.chars().all(|c| c.is_whitespace() || ",;\"\x1a".contains(c)) && row.trim() != "\"\""
}

/// Whether this, after a `#`, is what a spreadsheet shows in place of a number. In any language
/// that is a word in capitals, one that ends in `!` or `?`, or more `#` up to the next cell.
fn is_error_value(rest: &str) -> bool {
    let word = rest.split([' ', '\t', ',', ';']).next().unwrap_or_default();
    let is_capitals =
        word.matches(char::is_alphabetic).count() > 1 && !word.contains(char::is_lowercase);
    let has_numbers_beside = rest[word.len()..].starts_with(['\t', ',', ';'])
        && words(&rest[word.len()..]).next().is_some_and(is_number);
    !is_number(word)
        && (is_capitals || word.ends_with(['!', '?']) || has_numbers_beside && !word.is_empty())
}
