//! Reads a shared array's type and shape off the line of Rust or CUDA C that declares it.
//!
//! This is no compiler. A shape is believed only if it comes to the size that the PTX has.

use crate::scalar::Element;

#[derive(Debug, PartialEq)]
pub struct Declared {
    pub element: Element,
    /// Empty unless it has several sides, and they could be worked out.
    pub shape: Vec<usize>,
}

/// Kernels reuse names, so the search starts upwards from a line that uses this one.
pub fn find(source: &str, used_at: usize, name: &str, bytes: usize) -> Option<Declared> {
    let lines: Vec<&str> = source.lines().filter_map(|line| line.split("//").next()).collect();
    let (above, below) = lines.split_at(used_at.min(lines.len()));
    let mut nearest_first = above.iter().rev().chain(below);
    let (element, sides) = nearest_first.find_map(|line| declaration(line, name))?;
    let shape = solve(&sides, &lines, bytes / element.bytes()).unwrap_or_default();
    bytes.is_multiple_of(element.bytes()).then_some(Declared { element, shape })
}

/// The type, and each side as it is written, the outermost first.
fn declaration(line: &str, name: &str) -> Option<(Element, Vec<String>)> {
    let word = words(line).find(|word| *word == name)?;
    let (before, after) = line.split_at(word.as_ptr().addr() - line.as_ptr().addr());
    let after = after[name.len()..].trim_start();
    if before.contains("__shared__") {
        let sides = after.split_inclusive(']').map_while(|it| it.trim().strip_prefix('['));
        return Some((c_type(before)?, sides.map(|side| side.replace(']', "")).collect()));
    }
    let generics = ["Tile<", "Shared<"].iter().find_map(|kind| {
        let (path, rest) = after.strip_prefix(':')?.split_once(kind)?;
        rest.split('>').next().filter(|_| !path.contains(','))
    });
    if let Some(generics) = generics {
        let parts: Vec<_> =
            generics.split(',').map(str::trim).filter(|it| !it.starts_with('\'')).collect();
        let sides = match parts[..] {
            [_, rows, cols] => vec![rows.into(), cols.into()],
            [_, rows, cols, padding, ..] => vec![rows.into(), format!("{cols} + {padding}")],
            _ => Vec::new(),
        };
        return Some((parts.first()?.parse().ok()?, sides));
    }
    let is_array = words(before).any(|word| word == "static") || after.contains("shared_array!");
    let nest = after.split_once('[').filter(|_| is_array)?.1;
    let mut parts = nest.split(';').map(|part| part.trim_matches(['[', ' ']));
    let element = parts.next()?.trim_start_matches("MaybeUninit<").trim_end_matches('>');
    let mut sides: Vec<String> =
        parts.filter_map(|it| Some(it.split_once(']')?.0.into())).collect();
    sides.reverse();
    Some((element.parse().ok()?, sides))
}

fn c_type(text: &str) -> Option<Element> {
    use Element::*;
    let has = |wanted: &[&str]| words(text).any(|word| wanted.contains(&word));
    let signed = |signed, unsigned| if has(&["unsigned"]) { unsigned } else { signed };
    let sized = words(text).find_map(|word| {
        word.strip_suffix("_t")?.replace("uint", "u").replace("int", "i").parse().ok()
    });
    Some(match () {
        () if text.contains('*') && !text.contains('[') => U64,
        () if has(&["float"]) => F32,
        () if has(&["double"]) => F64,
        () if has(&["half", "__half"]) => F16,
        () if has(&["__nv_bfloat16", "nv_bfloat16"]) => Bf16,
        () if has(&["short"]) => signed(I16, U16),
        () if has(&["long"]) => signed(I64, U64),
        () if has(&["int"]) || has(&["unsigned"]) && !has(&["char"]) => signed(I32, U32),
        // `char` is how a kernel asks for bytes to put anything in.
        () => sized?,
    })
}

/// The sides may have one name whose value is not written out, such as a template's parameter.
fn solve(sides: &[String], lines: &[&str], elements: usize) -> Option<Vec<usize>> {
    let mut names: Vec<&str> = sides.iter().flat_map(|side| words(side)).collect();
    names.sort_unstable();
    names.dedup();
    let known: Vec<_> =
        names.iter().map(|name| name.parse().ok().or_else(|| constant(name, lines))).collect();
    if sides.len() < 2 || known.iter().filter(|value| value.is_none()).count() > 1 {
        return None;
    }
    (1..=elements).find_map(|unknown| {
        let factor =
            |text: &str| Some(known[names.binary_search(&text.trim()).ok()?].unwrap_or(unknown));
        let term =
            |text: &str| text.split('*').try_fold(1_usize, |all, it| all.checked_mul(factor(it)?));
        let side =
            |text: &str| text.split('+').try_fold(0_usize, |all, it| all.checked_add(term(it)?));
        let shape: Vec<_> =
            sides.iter().map(|it| side(it.trim_matches(['{', '}', ' ']))).collect::<Option<_>>()?;
        (shape.iter().try_fold(1_usize, |all, &side| all.checked_mul(side))? == elements)
            .then_some(shape)
    })
}

/// Its value, if it is defined once and as a plain number.
fn constant(name: &str, lines: &[&str]) -> Option<usize> {
    let mut definitions =
        lines.iter().filter_map(|line| match line.trim().strip_prefix("#define") {
            Some(rest) => {
                rest.trim_start().strip_prefix(name).filter(|it| it.starts_with([' ', '\t']))
            }
            None => {
                let (left, value) = line.split_once('=')?;
                (left.contains("const") && words(left).any(|word| word == name)).then_some(value)
            }
        });
    let only = definitions.next().filter(|_| definitions.next().is_none())?;
    only.trim().trim_end_matches(';').parse().ok()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use Element::*;

    #[test]
    fn a_declaration_gives_the_shape_that_fits_the_size() {
        for (source, bytes, element, shape) in [
            ("mut t: Tile<f32, SIDE, SIDE>,", 4096, F32, &[32, 32][..]),
            ("fn k(a: &[f32], t: Tile<'_, i32, 8, 16, 1>) {", 544, I32, &[8, 17]),
            ("const R: usize = 8;\nt: Tile<f32, R, C>,", 4096, F32, &[8, 128]),
            ("t: Tile<f32, R, C>,", 4096, F32, &[]),
            ("t: Shared<u64, N>,", 64, U64, &[]),
            ("static mut t: MaybeUninit<[[f64; 3]; 2]> = MaybeUninit::uninit();", 48, F64, &[2, 3]),
            ("let t = shared_array![[u32; K + 1]; K];", 80, U32, &[4, 5]),
            ("#define N 16\n__shared__ float s[4], t[N][2 * N + 1];", 2112, F32, &[16, 33]),
            ("__shared__ __align__(16) unsigned short t[B][B];", 128, U16, &[8, 8]),
            ("__shared__ uint8_t t[3][3];", 10, U8, &[]),
            ("extern __shared__ __half t[];", 10, F16, &[]),
        ] {
            let declared = Declared { element, shape: shape.into() };
            assert_eq!(find(source, 0, "t", bytes), Some(declared), "{source}");
        }
        for source in
            ["__shared__ T t[4];", "let t = x[i];", "t: Tile<'a>", "// t: Tile<f32, 2, 2>"]
        {
            assert_eq!(find(source, 0, "t", 16), None, "{source}");
        }
        let two = "__shared__ int t[4];\nt[0] = 1;\n__shared__ float t[4];\nt[0] = 1;";
        assert_eq!([2, 4].map(|line| find(two, line, "t", 16).unwrap().element), [I32, F32]);
    }
}
