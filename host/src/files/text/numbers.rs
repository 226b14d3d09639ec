//! Turns a cell into a number.

use super::layout::excerpt;
use crate::scalar::Element;
use crate::scalar::Number;

/// What programs write in place of a number that they lack.
const MISSING: [&str; 6] = ["na", "n/a", "null", "none", "-", "?"];

/// Remembers the table's decimal mark, which has to be the same throughout.
pub struct Parser {
    element: Element,
    saw_point: bool,
    /// The first cell with a decimal comma.
    first_comma: Option<String>,
    /// Whether some comma could not have marked thousands.
    comma_is_decimal: bool,
}

impl Parser {
    pub fn new(element: Element) -> Self {
        Self { element, saw_point: false, first_comma: None, comma_is_decimal: false }
    }

    pub fn parse(&mut self, cell: &str) -> Result<Number, String> {
        let (number, mark) = match self.plain(cell) {
            Some(number) => (number, (!self.saw_point && cell.contains('.')).then_some('.')),
            None => {
                let (respelt, mark) = respell(cell);
                (self.plain(&respelt).ok_or_else(|| complaint(cell))?, mark)
            }
        };
        self.saw_point |= mark == Some('.');
        if mark == Some(',') {
            self.first_comma.get_or_insert_with(|| cell.to_owned());
            self.comma_is_decimal |= !is_grouped(cell, ',');
        }
        if let Some(comma) = self.first_comma.as_ref().filter(|_| self.saw_point) {
            return Err(format!(
                "this is ambiguous: some numbers have a decimal point, and `{}` has a comma",
                excerpt(comma)
            ));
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

    /// A cell such as `1,234`, if no other settles what its comma means.
    pub fn doubtful_comma(&self) -> Option<&str> {
        self.first_comma.as_deref().filter(|_| !self.comma_is_decimal)
    }
}

/// The number as Rust spells it, and the decimal mark that it had.
fn respell(cell: &str) -> (String, Option<char>) {
    let mut text = cell.to_lowercase().replace('−', "-");
    match text.as_str() {
        "true" => return ("1".to_owned(), None),
        "false" => return ("0".to_owned(), None),
        _ => {}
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

/// Whether this is a whole number with `mark` between its thousands.
fn is_grouped(text: &str, mark: char) -> bool {
    let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    text.trim_start_matches(['-', '+']).split_once(mark).is_some_and(|(first, rest)| {
        (1..=3).contains(&first.len())
            && digits(first)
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
    is_number(cell)
        || cell
            .trim_start_matches(['-', '+', '$', '('])
            .starts_with(|c: char| c.is_ascii_digit() || ".#".contains(c))
        || MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

fn complaint(cell: &str) -> String {
    let shown = excerpt(cell);
    if cell.is_empty() {
        "the cell is empty".to_owned()
    } else if cell.contains("...") || cell.contains('…') {
        "`...` stands for values that were elided in printing; save the whole array with \
         numpy.save or numpy.savetxt"
            .to_owned()
    } else if cell.split_whitespace().all(is_number) {
        format!(
            "`{shown}` is not one number; use one separator throughout, and none within a number"
        )
    } else {
        format!("`{shown}` is not a number")
    }
}

pub fn misfit(cell: &str, element: Element) -> String {
    format!("{} does not fit {element}", excerpt(cell))
}
