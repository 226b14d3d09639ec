//! Halving a long PTX file, which the program carries and has to parse, without touching an instruction.
//!
//! Most of such a file is line tables that follow each instruction through every inlined call. All
//! that warplab makes of those is the kernel's own line, so only that is kept. Comments go too, but for
//! those that warplab reads.

use std::fmt::Write;

use anyhow::Result;
use warplab_build::SIMULATOR_ONLY;
use warplab_ptx::Module;

/// Shorter files stay as the compiler wrote them, for people to read.
pub const LONG_BYTES: usize = 500_000;

pub fn shorten(ptx: &str) -> Result<String> {
    let module = Module::parse(ptx)?;
    let file_number = |path: &str| {
        let mut files = ptx.lines().filter_map(|line| line.trim().strip_prefix(".file"));
        files.find_map(|file| file.trim().strip_suffix(&format!(" \"{path}\"")))
    };
    let numbers: Vec<_> = module.files.iter().map(|path| (path, file_number(path))).collect();
    // This section only has the names of inlined functions.
    let code = ptx.split("\t.section\t.debug_str").next().unwrap_or_default();

    let (mut short, mut current) = (String::new(), None);
    for (number, line) in (1..).zip(code.lines()) {
        let is_read = line.trim_start().starts_with(SIMULATOR_ONLY);
        let kept = if is_read { line } else { line.split("//").next().unwrap_or_default() };
        let words: Vec<&str> = kept.split_whitespace().collect();
        let Some(&first) = words.first().filter(|&&first| first != ".loc") else { continue };
        let source = module.source_of(number).map(|source| (source.file, source.line));
        let is_instruction = first.starts_with(|c: char| c == '@' || c.is_ascii_lowercase())
            && short.trim_end().ends_with([';', ':', '}']);
        if source != current && (source.is_some() || is_instruction) {
            let (path, line) = source.clone().unwrap_or_default();
            let file = numbers.iter().find(|(known, _)| Some(*known) == path.as_ref());
            writeln!(short, ".loc {} {line} 0", file.and_then(|file| file.1).unwrap_or("1"))?;
            current = source;
        }
        if words.contains(&".entry") || words.contains(&".func") {
            current = None;
        }
        writeln!(short, "{}", words.join(" "))?;
    }
    Ok(short)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_instruction_keeps_its_words_and_its_source_line() {
        let listing = |ptx: &str| -> Vec<(String, Option<String>)> {
            let module = Module::parse(ptx).unwrap();
            let lines = (1..).zip(ptx.lines()).filter_map(|(number, line)| {
                let code = line.split("//").next()?.replace(char::is_whitespace, "");
                code.contains(';')
                    .then(|| (code, module.source_of(number).map(|at| at.to_string())))
            });
            lines.collect()
        };
        let long = std::fs::read_to_string(crate::root().join("gpu/ptx/teaching.ptx")).unwrap();
        let short = shorten(&long).unwrap();
        assert!(short.len() < long.len() / 2);
        assert!(listing(&long).iter().any(|(_, source)| source.is_some()));
        assert_eq!(listing(&short), listing(&long));
    }

    #[test]
    fn a_kernel_still_says_what_shared_memory_it_needs() {
        let ptx = ".version 8.4\n.target sm_75\n.address_size 64\n.entry k()\n{\n\
            \t// simulator: .pragma \"needs dynamic shared bytes\", 50000;\n\tret; // done\n}\n";
        let short = shorten(ptx).unwrap();
        assert_eq!(Module::parse(&short).unwrap().entries[0].dynamic_shared_bytes, 50_000);
        assert!(!short.contains("done"));
    }
}
