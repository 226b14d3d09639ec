//! Puts right what LLVM's PTX backend gets wrong. rustc has no way to change the code before that, so
//! these work on its assembly, while that still has LLVM's comments.

mod orderings;
mod remainder;

/// `atomics` is the text of `core`'s `sync/atomic.rs`.
pub fn mend(assembly: &str, atomics: &str) -> String {
    remainder::make_exact(&orderings::restore(assembly, atomics))
}

/// The lines that LLVM chose itself, and not those of an `asm!`, each with its position.
fn generated<'a>(lines: &[&'a str]) -> impl Iterator<Item = (usize, &'a str)> {
    let mut is_inline_asm = false;
    lines.iter().copied().enumerate().filter(move |(_, line)| {
        match line.trim() {
            "// begin inline asm" => is_inline_asm = true,
            "// end inline asm" => is_inline_asm = false,
            _ => {}
        }
        !is_inline_asm
    })
}
