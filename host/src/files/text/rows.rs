//! Finds the rows in a text.

use std::borrow::Cow;

use super::Origin;
use super::numbers::is_number;
use crate::array::Rank;
use crate::error::{Error, Result};

/// A spreadsheet's error values start like a comment, and must not pass for one.
const SPREADSHEET_ERRORS: [&str; 7] =
    ["#N/A", "#DIV/0", "#VALUE", "#REF", "#NUM", "#NAME", "#NULL"];

pub struct Rows<'a> {
    original: &'a str,
    /// Byte for byte as long as `original`, with a row on each line.
    text: Cow<'a, str>,
    has_comments: bool,
}

impl<'a> Rows<'a> {
    pub fn new(original: &'a str, origin: Origin, rank: Rank) -> Result<Self> {
        let text = match original.contains('\r') {
            true => original.replace('\r', "\n").into(),
            false => original.into(),
        };
        let has_comments = ['#', '%', '/'].iter().any(|&mark| original.contains(mark));
        let mut rows = Self { original, text, has_comments };
        if let Some(start) = rows.first_bracket() {
            rows.text = rows.without_brackets(start, rank)?.into();
        } else if origin == Origin::Typed {
            rows.text = rows.text.replace(';', "\n").into();
        } else if let Some(line) = rows.matlab_line(rank)? {
            let (start, split) = (rows.offset(line), line.replace(';', "\n"));
            rows.text.to_mut().replace_range(start..start + split.len(), &split);
        }
        Ok(rows)
    }

    /// The rows that are not blank, without their comments.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &str> {
        let lines = self.text.split('\n');
        lines
            .map(|line| if self.has_comments { code(line) } else { line })
            .filter(|row| !is_blank(row))
    }

    /// The lines that hold a comment and nothing else.
    pub fn comments(&self) -> impl Iterator<Item = &str> {
        let text = if self.has_comments { self.original } else { "" };
        text.split(['\n', '\r']).filter(|line| !is_blank(line) && is_blank(code(line)))
    }

    fn offset(&self, part: &str) -> usize {
        part.as_ptr().addr() - self.text.as_ptr().addr()
    }

    /// Counted from 1, as an editor shows it.
    pub fn line_of(&self, row: &str) -> usize {
        self.line_at(self.offset(row))
    }

    fn line_at(&self, offset: usize) -> usize {
        let before = &self.original[..self.original.floor_char_boundary(offset)];
        1 + before.matches(['\n', '\r']).count() - before.matches("\r\n").count()
    }

    pub fn error(&self, row: &str, cause: impl std::fmt::Display) -> Error {
        Error::Invalid(format!("line {}: {cause}", self.line_of(row)))
    }

    /// Where the line that opens the brackets starts: `[1`, `A = [1` or `array([1`, but not `mass [kg]`.
    fn first_bracket(&self) -> Option<usize> {
        let starts_with_number = |text: &str| words(text).next().is_some_and(is_number);
        let opens = |row: &&str| {
            row.split_once(['[', '{']).is_some_and(|(before, after)| {
                (before.trim().is_empty() || before.trim_end().ends_with(['=', '(']))
                    && words(after).next().is_none_or(is_number)
            })
        };
        let first = self.iter().find(|row| opens(row) || starts_with_number(row));
        first.filter(opens).map(|row| self.offset(row))
    }

    fn without_brackets(&self, start: usize, rank: Rank) -> Result<String> {
        let mut bytes = self.text.as_bytes().to_vec();
        for line in self.text[start..].split('\n') {
            let offset = self.offset(line);
            bytes[offset + code(line).len()..offset + line.len()].fill(b' ');
        }
        let refuse = |at, cause| Err(Error::Invalid(format!("line {}: {cause}", self.line_at(at))));
        let (mut depth, mut deepest, mut parentheses) = (0, 0, 0);
        // The last byte that was not white space, and where it was.
        let (mut last, mut last_at) = (b' ', start);
        for at in start..bytes.len() {
            let byte = bytes[at];
            bytes[at] = match byte {
                b'[' | b'{' if depth == 2 => {
                    return refuse(at, "a 3-D array cannot be read from text");
                }
                b'[' | b'{' if depth == 0 && deepest == 2 => {
                    return refuse(at, "a second array starts here");
                }
                b'[' | b'{' => {
                    depth += 1;
                    deepest = deepest.max(depth);
                    b'\n'
                }
                b']' | b'}' if depth == 0 => return refuse(at, "this bracket closes nothing"),
                b']' | b'}' if depth == 2 && b"[{".contains(&last) => {
                    return refuse(at, "a row is empty");
                }
                b']' | b'}' => {
                    depth -= 1;
                    if last == b',' {
                        bytes[last_at] = b' ';
                    }
                    b'\n'
                }
                // numpy wraps a long row. In one pair of brackets, MATLAB starts a new row instead.
                b'\n' if depth == 2 || (depth == 1 && (last == b',' || rank == Rank::Vector)) => {
                    b' '
                }
                b';' | b'\n' => b'\n',
                _ if depth > 0 => byte,
                // Outside the brackets, only `A = array(` and `, dtype=float32)` may stand.
                b'(' | b')' => {
                    parentheses += if byte == b'(' { 1 } else { -1 };
                    b' '
                }
                _ if deepest == 0
                    || parentheses > 0
                    || byte == b','
                    || byte.is_ascii_whitespace() =>
                {
                    b' '
                }
                _ => return refuse(at, "there is more after the closing bracket"),
            };
            if !byte.is_ascii_whitespace() {
                (last, last_at) = (byte, at);
            }
        }
        if depth > 0 {
            return refuse(last_at, "a bracket is never closed, so the text may be cut short");
        }
        Ok(String::from_utf8(bytes).expect("only whole characters were replaced"))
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
        match pieces.split(';').any(has_several) {
            true => Ok(Some(line)),
            false if rank == Rank::Vector => Ok(None),
            false => Err(self.error(
                line,
                "this is ambiguous: the semicolons may end rows, as in MATLAB, or part the cells \
                 of one row; put brackets around MATLAB's form, or part the cells with spaces",
            )),
        }
    }
}

/// What lies between any of the separators and brackets.
pub fn words(row: &str) -> impl Iterator<Item = &str> {
    let parts = row.split(|c: char| c.is_whitespace() || ",;[]{}\"".contains(c));
    parts.filter(|word| !word.is_empty())
}

/// A line of separators is blank, and so is the fence around a table copied from Markdown. But `""`
/// alone is how pandas writes a missing value.
fn is_blank(row: &str) -> bool {
    if row.starts_with("```") && !row.contains(|c: char| c.is_ascii_digit()) {
        return true;
    }
    row.chars().all(|c| c.is_whitespace() || ",;\"\x1a".contains(c)) && row.trim() != "\"\""
}

/// The line up to its comment.
fn code(line: &str) -> &str {
    let indent = line.len() - line.trim_start().len();
    let starts_comment = |&(at, mark): &(usize, &str)| {
        let (before, rest) = line.split_at(at);
        let after_space = before.ends_with(char::is_whitespace);
        match mark {
            "#" => !SPREADSHEET_ERRORS.iter().any(|error| rest.starts_with(error)),
            "/" => rest.starts_with("//") && (after_space || before.is_empty()),
            // Not `50 %`.
            _ => {
                at == indent
                    || (after_space && rest[1..].trim_start().starts_with(char::is_alphabetic))
            }
        }
    };
    line.match_indices(['#', '%', '/']).find(starts_comment).map_or(line, |(at, _)| &line[..at])
}
