//! Turns a cell into a number.

use super::excerpt;
use crate::scalar::{Element, Number};

/// What programs write in place of a number that they lack.
const MISSING: [&str; 6] = ["na", "n/a", "null", "none", "-", "?"];

/// What lies between any of the separators and brackets.
pub fn words(row: &str) -> impl Iterator<Item = &str> {
    let parts = row.split(|c: char| c.is_whitespace() || ",;[]{}\"".contains(c));
    parts.filter(|word| !word.is_empty())
}

/// Remembers the table's decimal mark, which has to be the same throughout.
pub struct Parser<'a> {
    element: Element,
    /// The decimal mark, and the first cell with it.
    marked: Option<(char, &'a str)>,
    /// Whether the mark has stood where it could not have marked thousands.
    is_settled: bool,
    /// The first cell such as `000`, which may be the end of `1 000`.
    pub padded: Option<&'a str>,
}

impl<'a> Parser<'a> {
    pub fn new(element: Element) -> Self {
        Self { element, marked: None, is_settled: false, padded: None }
    }

    pub fn parse(&mut self, cell: &'a str) -> Result<Number, String> {
        let knows_point = self.is_settled && matches!(self.marked, Some(('.', _)));
        let (number, mark) = match self.plain(cell) {
            Some(number) => (number, (!knows_point && cell.contains('.')).then_some('.')),
            None => {
                let (respelt, mark) = respell(cell);
                (self.plain(&respelt).ok_or_else(|| complaint(cell))?, mark)
            }
        };
        if let Some(mark) = mark {
            let &mut (known, first) = self.marked.get_or_insert((mark, cell));
            if mark != known {
                let [first, cell] = [first, cell].map(excerpt);
                return Err(format!("the decimal mark is ambiguous: `{first}` but `{cell}`"));
            }
            self.is_settled |= !is_grouped(cell, mark);
        }
        if let [b'0', b'0'..=b'9', b'0'..=b'9', ..] = cell.as_bytes() {
            self.padded.get_or_insert(cell);
        }
        // The parser rounds what is too large to infinity.
        if number.to_f64().is_infinite() && cell.contains(|c: char| c.is_ascii_digit()) {
            return Err(misfit(cell, self.element));
        }
        Ok(number)
    }

    fn plain(&self, text: &str) -> Option<Number> {
        match self.element {
            // Straight to f32, because rounding to f64 first can change the last bit.
            Element::F32 => text.parse::<f32>().ok().map(|value| Number::Real(value.into())),
            element if element.is_integer() => {
                text.parse().map(Number::Whole).or_else(|_| text.parse().map(Number::Real)).ok()
            }
            _ => text.parse().ok().map(Number::Real),
        }
    }

    /// A cell such as `1,234` and its mark, if no other settles what that means.
    pub fn doubtful_mark(&self) -> Option<(char, &'a str)> {
        self.marked.filter(|_| !self.is_settled)
    }
}

/// The number as Rust spells it, and the decimal mark that it had.
fn respell(cell: &str) -> (String, Option<char>) {
    let mut text = cell.to_lowercase().replace('−', "-");
    if text == "true" || text == "false" {
        return (u8::from(text == "true").to_string(), None);
    }
    for space in ['\u{a0}', '\u{202f}'] {
        if is_grouped(text.split([',', '.']).next().unwrap_or_default(), space) {
            text = text.replace(space, "");
        }
    }
    let mark = text.chars().rfind(|c| [',', '.'].contains(c));
    if let Some((whole, fraction)) = mark.and_then(|mark| text.rsplit_once(mark)) {
        let other = if mark == Some(',') { '.' } else { ',' };
        let whole = if is_grouped(whole, other) { whole.replace(other, "") } else { whole.into() };
        text = format!("{whole}.{fraction}");
    }
    // Fortran's exponent.
    (text.replace("d+", "e+").replace("d-", "e-"), mark)
}

/// Whether this is a number with `mark` between its thousands.
pub fn is_grouped(text: &str, mark: char) -> bool {
    let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let (whole, fraction) = text.split_once('.').filter(|_| mark != '.').unwrap_or((text, ""));
    whole.trim_start_matches(['-', '+', '−']).split_once(mark).is_some_and(|(first, rest)| {
        (1..=3).contains(&first.len())
            && digits(first)
            && digits(fraction)
            && !first.starts_with('0')
            && rest.split(mark).all(|group| group.len() == 3 && digits(group))
    })
}

pub fn is_number(cell: &str) -> bool {
    cell.parse::<f64>().is_ok() || respell(cell).0.parse::<f64>().is_ok()
}

pub fn is_integer(cell: &str) -> bool {
    let digits = cell.strip_prefix(['-', '+', '−']).unwrap_or(cell);
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
        || ["true", "false"].iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// A number, a mistyped one, or the mark of a missing one: anything but a name.
pub fn stands_for_number(cell: &str) -> bool {
    let bare = cell.trim_start_matches(['-', '+', '$', '(']);
    is_number(cell)
        || bare.starts_with(|c: char| c.is_numeric() || ".#".contains(c))
        || MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

fn complaint(cell: &str) -> String {
    let cause = if cell.is_empty() {
        return "the cell is empty".to_owned();
    } else if cell.contains("...") || cell.contains('…') {
        "stands for values that were elided in printing; use numpy.save or numpy.savetxt"
    } else if cell.split_whitespace().all(is_number) {
        "is not one number; use one separator throughout, and none within a number"
    } else {
        "is not a number"
    };
    format!("`{}` {cause}", excerpt(cell))
}

pub fn misfit(cell: &str, element: Element) -> String {
    format!("{} does not fit {element}", excerpt(cell))
}
