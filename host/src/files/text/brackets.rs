//! Rows in brackets, as numpy, JSON and MATLAB have them.

use super::excerpt;
use super::numbers::{is_number, words};
use crate::array::Rank;

/// The functions that leave their argument's values as they are.
const CONSTRUCTORS: &[&str] =
    &["", "array", "asarray", "matrix", "tensor", "constant", "dataframe", "series", "float32"];

/// Whether a line opens the brackets: `[1`, `A = [1` or `array([1`, but not `mass [kg]`.
pub fn opens(row: &str) -> bool {
    row.split_once(['[', '{']).is_some_and(|(before, after)| {
        (before.trim().is_empty() || before.trim_end().ends_with(['=', '(']))
            && words(after).next().is_none_or(is_number)
    })
}

/// Turns the brackets from `start` on into line ends, and says what stood around them. An error
/// has its offset.
pub fn remove(
    text: &str,
    start: usize,
    rank: Rank,
) -> Result<(String, Option<String>), (usize, String)> {
    let first = start + text[start..].find(['[', '{']).expect("the line opens them");
    let end = 1 + text.rfind(['[', '{', ']', '}']).expect("there is one");
    let mut bytes = text.as_bytes().to_vec();
    let (mut depth, mut deepest) = (0, 0);
    // The last byte that was not white space, and where it was.
    let (mut last, mut last_at) = (b' ', start);
    for (at, byte) in (first..end).zip(text[first..].bytes()) {
        let refuse = |cause: &str| Err((at, cause.to_owned()));
        bytes[at] = match (byte, depth) {
            (b'[' | b'{', 2) => return refuse("a 3-D array cannot be read from text"),
            (b'[' | b'{', 0) if deepest == 2 => return refuse("a second array starts here"),
            (b'[' | b'{', _) => {
                depth += 1;
                deepest = deepest.max(depth);
                b'\n'
            }
            (b']' | b'}', 0) => return refuse("this bracket closes nothing"),
            (b']' | b'}', 2) if b"[{".contains(&last) => return refuse("a row is empty"),
            (b']' | b'}', _) => {
                depth -= 1;
                bytes[last_at] = if last == b',' { b' ' } else { bytes[last_at] };
                b'\n'
            }
            // numpy wraps a long row. In one pair of brackets, MATLAB starts a new row instead.
            (b'\n', 1..) if depth == 2 || last == b',' || rank == Rank::Vector => b' ',
            (b';' | b'\n', _) => b'\n',
            (_, 1..) => byte,
            (b',' | b' ' | b'\t', _) => b' ',
            _ => return refuse("there is more after the closing bracket"),
        };
        if !byte.is_ascii_whitespace() {
            (last, last_at) = (byte, at);
        }
    }
    if depth > 0 {
        return Err((last_at, "a bracket is never closed, so the text may be cut short".into()));
    }
    let (before, after) = (text[start..first].trim(), text[end..].trim());
    let around =
        format!("the words around the brackets in `{}[…]{}`", excerpt(before), excerpt(after));
    let after = after.trim_end_matches([';', ',']);
    if !only_wrap(before, after) {
        return Err((start, around + " may change the values, and are not worked out"));
    }
    bytes[start..first].fill(b' ');
    bytes[end..].fill(b' ');
    let text = String::from_utf8(bytes).expect("only whole characters were replaced");
    Ok((text, (before.len() + after.len() > 0).then(|| format!("skipped {around}"))))
}

/// Such as `A =`, or `a = np.array(` with `, dtype=float32)`.
fn only_wrap(before: &str, after: &str) -> bool {
    let (variable, call) = before.split_once('=').unwrap_or(("", before));
    let function = call.trim_end_matches('(').trim().to_lowercase();
    let is_name = |name: &str, also: &str| {
        !name.starts_with(char::is_numeric)
            && name.chars().all(|c| c.is_alphanumeric() || also.contains(c))
    };
    let are_arguments = |it: &str| it.is_empty() || it.starts_with(',') && !it.contains(')');
    is_name(variable, "_. :>")
        && is_name(&function, "_.")
        && CONSTRUCTORS.contains(&function.rsplit('.').next().unwrap_or_default())
        && (after.is_empty() || after.strip_suffix(')').is_some_and(are_arguments))
}
