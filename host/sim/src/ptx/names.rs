//! From a variable's symbol back to its name in the source.

/// The last part of a Rust or C++ symbol: `TILE` for `_ZN3gpu5tiled4TILE17h0123456789abcdefE`,
/// and `tile` for `_ZZ6matmulPfE4tile`.
pub fn source_name(symbol: &str) -> String {
    let Some(mut rest) = symbol.find("_Z").map(|start| &symbol[start..]) else {
        return symbol.to_owned();
    };
    // Both languages write each part of a path as its length and then its letters.
    let mut name = symbol;
    while let Some(start) = rest.find(|c: char| c.is_ascii_digit()) {
        let letters = rest[start..].trim_start_matches(|c: char| c.is_ascii_digit());
        let length = rest[start..rest.len() - letters.len()].parse().unwrap_or(0);
        let (part, after) = letters.split_at_checked(length).unwrap_or(("", letters));
        let is_hash = length == 17 && part.starts_with('h');
        if !part.is_empty() && !part.starts_with('E')
            || after.is_empty()
            || after.starts_with("17h")
        {
            if !is_hash && !part.is_empty() {
                name = part;
            }
            rest = after;
        } else {
            // A number among template arguments, as in `Li16EE`, is no length.
            rest = letters;
        }
    }
    name.to_owned()
}

/// The line in a name such as `SHARED_line_12`, which `shared_array!` gives its arrays.
pub fn declaring_line(name: &str) -> Option<usize> {
    name.split_once("SHARED_line_")?.1.split('_').next()?.parse().ok()
}

/// The name bound by the `let` on a line of the source, or just above it.
pub fn bound_at(source: &str, line: usize) -> Option<String> {
    let lines: Vec<&str> = source.lines().take(line).collect();
    lines.last().filter(|text| lines.len() == line && text.contains("shared_array"))?;
    let binding = lines.iter().rev().take(2).find_map(|text| text.split_once("let "))?.1;
    let name = binding.trim_start_matches("mut ").split([' ', ':', '=']).next()?;
    name.chars().all(|c| c.is_alphanumeric() || c == '_').then(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_give_their_last_part() {
        for (symbol, name) in [
            ("_ZN3gpu6matmul5tiled4TILE17h0123456789abcdefE", "TILE"),
            ("_ZN3gpu4EDGE17h0123456789abcdefE", "EDGE"),
            ("_ZZ6matmulPKfS0_PfiE4tile", "tile"),
            ("_ZZ6matmulILi16EEvPfS0_iiiiiiiiiiiiiiE2As", "As"),
            ("plain", "plain"),
        ] {
            assert_eq!(source_name(symbol), name);
        }
    }

    #[test]
    fn the_source_names_a_shared_array() {
        let source = "fn f() {\n    let mut row: *mut f32 = shared_array![f32; 8];\n}";
        assert_eq!(declaring_line("SHARED_line_2"), Some(2));
        assert_eq!(bound_at(source, 2).as_deref(), Some("row"));
        assert_eq!(bound_at(source, 3), None);
    }
}
