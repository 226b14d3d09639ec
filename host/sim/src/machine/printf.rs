//! C's `printf`, over a kernel's memory. Its arguments lie in one block, each aligned to its size.

/// Widths and precisions are cut to this.
const MAX_FIELD: usize = 4096;

/// None if it had to read an address that `peek` has no byte for.
pub fn format(
    template: u64,
    mut arguments: u64,
    peek: impl Fn(u64) -> Option<u8>,
) -> Option<String> {
    let mut next = |size: u64| {
        let start = arguments.checked_next_multiple_of(size)?;
        arguments = start.checked_add(size)?;
        (start..arguments)
            .rev()
            .try_fold(0, |value, address| Some(value << 8 | u64::from(peek(address)?)))
    };
    let template = String::from_utf8_lossy(&string(template, &peek)?).into_owned();
    let (mut text, mut rest) = (String::new(), &template[..]);
    while let Some((before, after)) = rest.split_once('%') {
        text.push_str(before);
        rest = after;
        let mut flags = take(&mut rest, "-+ #0").to_owned();
        let mut number = |rest: &mut &str| match take(rest, "*") {
            "" => Some(take(rest, "0123456789").parse().unwrap_or(0)),
            _ => next(4).map(|value| value as i32),
        };
        let width = number(&mut rest)?;
        let precision = if take(&mut rest, ".").is_empty() { -1 } else { number(&mut rest)? };
        let precision = usize::try_from(precision).ok().map(|digits| digits.min(MAX_FIELD));
        let length = take(&mut rest, "hlzjtL");
        let mut characters = rest.chars();
        let conversion = characters.next().unwrap_or('%');
        rest = characters.as_str();

        let sign = |negative| {
            if negative {
                "-"
            } else {
                ["+", " "].into_iter().find(|s| flags.contains(s)).unwrap_or("")
            }
        };
        let (prefix, body, pads_with_zeros) = match conversion {
            'd' | 'i' | 'u' | 'x' | 'X' | 'o' => {
                let bits = match length {
                    "hh" => 8,
                    "h" => 16,
                    "" => 32,
                    _ => 64,
                };
                let raised = next(if bits == 64 { 8 } else { 4 })? << (64 - bits);
                let (signed, unsigned) = (raised as i64 >> (64 - bits), raised >> (64 - bits));
                let marked = |mark| if flags.contains('#') && unsigned != 0 { mark } else { "" };
                let (prefix, digits) = match conversion {
                    'u' => ("", unsigned.to_string()),
                    'x' => (marked("0x"), format!("{unsigned:x}")),
                    'X' => (marked("0X"), format!("{unsigned:X}")),
                    'o' => (marked("0"), format!("{unsigned:o}")),
                    _ => (sign(signed < 0), signed.unsigned_abs().to_string()),
                };
                (prefix, format!("{digits:0>0$}", precision.unwrap_or(0)), precision.is_none())
            }
            'f' | 'F' | 'e' | 'E' | 'g' | 'G' => {
                let value = f64::from_bits(next(8)?);
                let digits =
                    float(value.abs(), conversion.to_ascii_lowercase(), precision.unwrap_or(6));
                let digits =
                    if conversion.is_ascii_uppercase() { digits.to_uppercase() } else { digits };
                (sign(value.is_sign_negative()), digits, value.is_finite())
            }
            'c' => ("", char::from(next(4)? as u8).to_string(), false),
            'p' => ("0x", format!("{:x}", next(8)?), false),
            's' => {
                let start = next(8)?;
                let within = |address: u64| {
                    if precision.is_some_and(|most| address - start >= most as u64) {
                        Some(0)
                    } else {
                        peek(address)
                    }
                };
                ("", String::from_utf8_lossy(&string(start, &within)?).into_owned(), false)
            }
            '%' => ("", "%".to_owned(), false),
            other => ("%", other.to_string(), false),
        };
        if width < 0 {
            flags.push('-');
        }
        let resident = (width.unsigned_abs() as usize)
            .min(MAX_FIELD)
            .saturating_sub(prefix.len() + body.len());
        let (spaces, zeros) = (" ".repeat(resident), "0".repeat(resident));
        text.extend(match (flags.contains('-'), pads_with_zeros && flags.contains('0')) {
            (true, _) => [prefix, &body, &spaces],
            (_, true) => [prefix, &zeros, &body],
            _ => [&spaces, prefix, &body],
        });
    }
    Some(text + rest)
}

/// The bytes up to the first zero.
pub fn string(start: u64, peek: &impl Fn(u64) -> Option<u8>) -> Option<Vec<u8>> {
    (start..=u64::MAX).map(peek).take_while(|&byte| byte != Some(0)).collect()
}

fn take<'a>(rest: &mut &'a str, wanted: &str) -> &'a str {
    let taken;
    (taken, *rest) = rest.split_at(rest.find(|c| !wanted.contains(c)).unwrap_or(rest.len()));
    taken
}

fn float(value: f64, conversion: char, precision: usize) -> String {
    if !value.is_finite() {
        return value.to_string().to_lowercase();
    }
    let digits = if conversion == 'g' { precision.max(1) - 1 } else { precision };
    let scientific = format!("{value:.digits$e}");
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
    let exponent: i32 = exponent.parse().unwrap_or(0);
    let trim = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }
            .to_owned()
    };
    match conversion {
        'f' => format!("{value:.precision$}"),
        'e' => format!("{mantissa}e{exponent:+03}"),
        _ if (-4..=digits as i32).contains(&exponent) => {
            trim(&format!("{value:.0$}", (digits as i32 - exponent) as usize))
        }
        _ => format!("{}e{exponent:+03}", trim(mantissa)),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn prints_as_c_does() {
        let mut memory = b"%5d|%-4u|%#x|%+.2f|%e|%g|%g|%08.3f|%lld|%.2s|%c|%%\0".to_vec();
        memory.resize(64, 0);
        memory.extend([-42i32, 7, 255, 0].map(i32::to_le_bytes).concat());
        memory.extend([1.005, 12345.678, 0.0001, 1e10, -2.5].map(f64::to_le_bytes).concat());
        memory.extend([-1i64 << 40, 1, 65].map(i64::to_le_bytes).concat());
        assert_eq!(
            super::format(0, 64, |address| memory.get(address as usize).copied()).unwrap(),
            "  -42|7   |0xff|+1.00|1.234568e+04|0.0001|1e+10|-002.500|-1099511627776|5d|A|%"
        );
    }
}
