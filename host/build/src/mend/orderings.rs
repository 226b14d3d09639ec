//! LLVM drops the ordering of an atomic `swap` or `fetch_add`, so a lock made of one would order
//! nothing. The line table still knows it, since `core` has a line for each:
//!
//! ```text
//! Acquire => intrinsics::atomic_xchg::<T, { AO::Acquire }>(dst, val),
//! ```

use super::generated;
use crate::finish::instructions::replace;

const STATED: [&str; 4] = [".relaxed", ".acquire", ".release", ".acq_rel"];

/// `atomics` is the text of `core`'s `sync/atomic.rs`.
pub fn restore(assembly: &str, atomics: &str) -> String {
    replace(assembly, |lines| {
        let (mut place, mut changes) = ("", Vec::new());
        for (position, line) in generated(lines) {
            let line = line.trim_start();
            if line.starts_with(".loc\t") {
                place = line;
            }
            let Some(rest) = line.strip_prefix("atom") else { continue };
            let start = match ordering_at(place, atomics) {
                _ if STATED.iter().any(|stated| rest.starts_with(stated)) => continue,
                Some("Relaxed") => continue,
                Some("Acquire") => "atom.acquire.sys",
                Some("Release") => "atom.release.sys",
                Some("AcqRel") => "atom.acq_rel.sys",
                // `SeqCst`, which also serves where the line is lost.
                _ => "fence.sc.sys;\n\tatom.acq_rel.sys",
            };
            changes.push((position, format!("\t{start}{rest}")));
        }
        changes
    })
}

fn ordering_at<'a>(place: &str, atomics: &'a str) -> Option<&'a str> {
    let innermost = place.split("@[").next()?.replace('\\', "/");
    let line: usize = innermost.split_once("sync/atomic.rs:")?.1.split(':').next()?.parse().ok()?;
    Some(atomics.lines().nth(line.checked_sub(1)?)?.split_once("=>")?.0.trim())
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_update_gets_the_ordering_of_its_line_or_else_the_strongest() {
        let restored = |line| {
            let text =
                format!("\t.loc\t2 {line} 9 // src/sync/atomic.rs:{line}:9 @[ me/lib.rs:1 ]");
            let atomics = "Relaxed => add(),\nRelease => add(),";
            super::restore(&format!("{text}\n\tatom.add.u32 a;"), atomics).replace(&text, "")
        };
        assert_eq!(restored(1), "\n\tatom.add.u32 a;\n");
        assert_eq!(restored(2), "\n\tatom.release.sys.add.u32 a;\n");
        assert_eq!(restored(0), "\n\tfence.sc.sys;\n\tatom.acq_rel.sys.add.u32 a;\n");
    }
}
