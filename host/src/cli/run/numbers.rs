//! Numbers on the command line, as in `u32=4`.

use std::str::FromStr;

use warplab_runtime::raw::Arg;

use crate::error::{Error, Result};
use crate::scalar::{Element, Number, Stored, with_type};

/// What may come before the `=`.
fn element(kind: &str) -> Option<Element> {
    match kind {
        "bool" => Some(Element::U8),
        "usize" => Some(Element::U64),
        "isize" => Some(Element::I64),
        _ => kind.parse().ok(),
    }
}

pub fn is_kind(kind: &str) -> bool {
    element(kind).is_some()
}

/// None unless `kind` is a type.
pub fn parse(kind: &str, text: &str) -> Option<Result<Arg<usize>>> {
    let element = element(kind)?;
    let number = match (kind, text.to_lowercase().as_str()) {
        ("bool", "true" | "1") => Some(Number::Whole(1)),
        ("bool", "false" | "0") => Some(Number::Whole(0)),
        ("bool", _) => return Some(Err(Error::Invalid(format!("`{text}` is not true or false")))),
        (_, text) if element.is_integer() => match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok().map(i128::from),
            None => text.parse().ok(),
        }
        .map(Number::Whole),
        // Straight to f32, because rounding to f64 first can change the last bit.
        _ if element == Element::F32 => real::<f32>(text),
        _ => real::<f64>(text),
    };
    let arg =
        number.and_then(|number| with_type!(element, T => T::from_number(number).map(Arg::of)));
    Some(arg.ok_or_else(|| Error::Invalid(format!("`{text}` is not a number that fits {kind}"))))
}

fn real<T: FromStr + Into<f64>>(text: &str) -> Option<Number> {
    let value: f64 = text.parse::<T>().ok()?.into();
    // The parser rounds what is too large to infinity.
    let overflowed = value.is_infinite() && text.contains(|c: char| c.is_ascii_digit());
    (!overflowed).then_some(Number::Real(value))
}
