//! From a variable's symbol back to its name in the source.

/// The last part of a Rust or C++ symbol: `TILE` for `_ZN3gpu5tiled4TILE17h0123456789abcdefE`,
/// and `tile` for `_ZZ6matmulPfE4tile`.
pub fn source_name(symbol: &str) -> String {
    source_path(symbol).rsplit("::").next().unwrap_or_default().to_owned()
}

/// The whole of it, such as `gpu::tiled::TILE`.
pub fn source_path(symbol: &str) -> String {
    let (mangled, line) =
        symbol.split_at(symbol.rfind("E_line_").map_or(symbol.len(), |end| end + 1));
    // Compilers put prefixes of their own before some symbols.
    let mangled = &mangled[mangled.find("_Z").unwrap_or(0)..];
    let rust = rustc_demangle::try_demangle(mangled).map(|path| format!("{path:#}")).ok();
    let cpp = || cpp_demangle::Symbol::new(mangled).ok()?.demangle().ok();
    // C++ would read a plain name such as `f` as a type.
    match rust.or_else(|| mangled.starts_with("_Z").then(cpp)?) {
        Some(path) => format!("{path}{line}"),
        None => symbol.to_owned(),
    }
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
            ("_ZN4mine2k16SHARED17hb2f5c878642b4a72E_line_11", "SHARED_line_11"),
            ("_ZZ6reduceE4sums_0", "sums"),
            ("_ZN5tools5tableE", "table"),
            ("plain1x", "plain1x"),
            ("f", "f"),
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
