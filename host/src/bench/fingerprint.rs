//! A hash of the instructions that were timed, by which a kept run is known to be out of date.

use std::collections::HashMap;

use warplab_runtime::raw::Launch;

/// FNV-1a, which unlike the standard library's hash is the same in every release.
pub fn of(launches: &[Launch]) -> String {
    let text: String = launches.iter().map(|launch| instructions(launch.ptx())).collect();
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", text.bytes().fold(0xcbf2_9ce4_8422_2325, step))
}

/// Without line tables, comments and spacing. Labels and symbols are numbered as they appear,
/// because their names change with what else is in the file, and with where the source lies.
fn instructions(ptx: &str) -> String {
    let is_in_word = |letter: char| letter.is_ascii_alphanumeric() || "_$%.:".contains(letter);
    let code = ptx
        .lines()
        .flat_map(|line| line.split("//").take(1))
        .filter(|line| line.split_whitespace().next() != Some(".loc"));
    let (mut text, mut names) = (String::new(), HashMap::new());
    for piece in code.flat_map(|line| line.split_inclusive(|letter| !is_in_word(letter))) {
        let word = piece.trim_end_matches(|letter| !is_in_word(letter) || letter == ':');
        let is_name = !word.contains(['.', '%'])
            && !word.starts_with(|letter: char| letter.is_ascii_digit())
            && word.contains(|letter: char| !letter.is_ascii_alphabetic());
        let count = names.len();
        match is_name {
            true => text += &format!("#{}", names.entry(word).or_insert(count)),
            false => text += word,
        }
        text += piece[word.len()..].trim();
    }
    text
}

#[cfg(test)]
mod tests {
    use warplab_ptx::Module;

    use super::*;

    const PTX: &str = ".version 8.4\n.target sm_75\n.address_size 64\n.global .u32 _ZN4size17h01E;
        .entry step() {
        .reg .b32 %r<3>;
        .loc 1 10 5
        $L__BB0_1: ld.global.u32 %r1, [_ZN4size17h01E]; // the size
        $L__BB0_2: add.s32 %r2, %r1, 16;
        bra $L__BB0_1;
        }
        .file 1 \"src/step.rs\"";

    fn is_noticed(from: &str, to: &str) -> bool {
        assert!(PTX.contains(from));
        let [before, after] = [PTX.to_owned(), PTX.replace(from, to)].map(|text| {
            of(&[Launch::new(&Module::parse(text).unwrap(), "step", [1; 3], [1; 3], vec![])])
        });
        before != after
    }

    #[test]
    fn only_the_instructions_count() {
        for (from, to) in [
            (".loc 1 10 5", ".loc 1 99 1"),
            ("src/step.rs", "kit/step.rs"),
            ("the size", "another comment"),
            ("17h01E", "17hf2E"),
            ("BB0", "BB7"),
            (", ", ",\t"),
            (".entry step", ".entry other() { ret; }\n.entry step"),
        ] {
            assert!(!is_noticed(from, to), "{from}");
        }
        for (from, to) in [
            ("add.", "sub."),
            ("16", "32"),
            ("%r1, 16", "%r2, 16"),
            ("bra $L__BB0_1", "bra $L__BB0_2"),
        ] {
            assert!(is_noticed(from, to), "{from}");
        }
    }
}
