//! Links PTX by making one text of several. The parser already takes a function that is declared
//! and later defined, so what is left is to keep each part's private names and file numbers apart.

use std::collections::HashSet;

/// Far more files than one part's line table names.
const FILES: usize = 10_000;

pub fn join(parts: &[String]) -> String {
    if let [only] = parts {
        return only.clone();
    }
    let lines = || parts.iter().flat_map(|part| part.lines()).map(str::trim_start);
    let defined: HashSet<&str> =
        lines().filter(|line| line.starts_with(".visible")).filter_map(declared_name).collect();
    let mut joined = String::new();
    for header in [".version", ".target", ".address_size"] {
        joined.extend(
            lines().filter(|line| line.starts_with(header)).max().map(|it| format!("{it}\n")),
        );
    }
    for (number, part) in parts.iter().enumerate() {
        let is_private = |line: &&str| {
            [".global", ".const", ".shared", ".func"].iter().any(|start| line.starts_with(start))
        };
        let private: HashSet<&str> =
            part.lines().filter(is_private).filter_map(declared_name).collect();
        for line in part.lines() {
            match line.split_whitespace().next().unwrap_or_default() {
                ".version" | ".target" | ".address_size" => {}
                ".extern"
                    if !line.contains(".func")
                        && declared_name(line).is_some_and(|name| defined.contains(name)) => {}
                ".file" | ".loc" => joined += &with_files_from(line, number * FILES),
                _ if number == 0 => joined += line,
                _ => {
                    for piece in line.split_inclusive(|c| !is_in_name(c)) {
                        let (word, rest) =
                            piece.split_at(piece.trim_end_matches(|c| !is_in_name(c)).len());
                        let suffix = if private.contains(word) {
                            format!("_{number}")
                        } else {
                            String::new()
                        };
                        joined.extend([word, &suffix, rest]);
                    }
                }
            }
            joined.push('\n');
        }
    }
    joined
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || "_$%.".contains(character)
}

/// The first word that is no directive or number, past a function's result.
fn declared_name(line: &str) -> Option<&str> {
    let result = line.split_once(".func").filter(|(_, rest)| rest.trim_start().starts_with('('));
    let line = result.map_or(Some(line), |(_, rest)| Some(rest.split_once(')')?.1))?;
    line.split(|c| !is_in_name(c))
        .find(|word| word.starts_with(|c: char| c.is_alphabetic() || "_$".contains(c)))
}

fn with_files_from(line: &str, first: usize) -> String {
    let mut is_file = false;
    let words = line.split_inclusive(char::is_whitespace).map(|word| {
        let file = word.trim().parse::<usize>().ok().filter(|_| is_file);
        is_file = [".file", ".loc", "inlined_at"].contains(&word.trim())
            || is_file && word.trim().is_empty();
        file.map_or(word.to_owned(), |file| format!("{} ", file.saturating_add(first)))
    });
    words.collect()
}

#[cfg(test)]
mod tests {
    use warplab_ptx::Module;

    use super::*;

    #[test]
    fn parts_share_what_is_visible_and_keep_the_rest() {
        let part = |body: &str, file: &str| {
            format!(
                ".version 8.0\n.target sm_75\n.address_size 64\n.global .u32 own;\n{body}\n.file 1 \"{file}\""
            )
        };
        let first = part(
            ".visible .global .u32 common;\n.visible .func f() {\n.loc 1 7 1\nret;\n}",
            "f.cu",
        );
        let second = ".extern .global .u32 common;\n.extern .func f();\n.visible .entry k() {\n.loc 1 9 1\nst.global.u32 [own], 1;\ncall f, ();\n}";
        let module = Module::parse(join(&[first, part(second, "k.cu")])).unwrap();
        let names: Vec<_> = module.variables.iter().map(|variable| &variable.name).collect();
        assert_eq!(names, ["own", "common", "own_1"]);
        let store = module.text.lines().position(|line| line.contains("[own_1]")).unwrap();
        assert_eq!(module.source_of(store as u32 + 1).unwrap().to_string(), "k.cu:9");
    }
}
