//! From what is wrong or slow in PTX back to the line of Rust behind it.

use warplab_ptx::Module;

/// What patch 10 leaves in place of each of `core`'s atomics.
const CORE_ATOMIC: &str = "core_atomic;";
/// `println!` and `panic!` put their arguments on the stack, and the kernel never reads them back.
const ARGUMENT_BYTES: u32 = 128;

/// Rewords ptxas's first complaint, which reads `ptxas FILE, line 12; error   : REASON`.
pub fn refusal(ptx: &str, complaint: &str) -> Option<String> {
    let (line, rest) = complaint.split_once(", line ")?.1.split_once(';')?;
    let reason = rest.lines().next()?.split_once(": ")?.1;
    let line: usize = line.parse().ok()?;
    let instruction = ptx.lines().nth(line.checked_sub(1)?)?.trim();
    // The line may not even parse, and any instruction in its place has the same source.
    let mended = (1..).zip(ptx.lines()).map(|(n, text)| if n == line { "ret;" } else { text });
    let module = Module::parse(mended.collect::<Vec<_>>().join("\n")).ok();
    let source = module.and_then(|module| module.source_of(line as u32));
    let place = source.map_or("in a library's code".into(), |source| source.to_string());
    Some(if instruction == CORE_ATOMIC {
        format!(
            "{place}: rust-cuda cannot compile the atomics of `core`. Use `kit::Atomic`, or \
             `cuda_std::atomic`"
        )
    } else {
        format!(
            "{place}: ptxas refuses `{instruction}`: {reason}. Mend the `asm!`, or name a newer GPU \
             with `--arch`"
        )
    })
}

/// A warning for each function of the user's that keeps values on the stack.
pub fn stack_frames(ptx: &str) -> Vec<String> {
    let Ok(module) = Module::parse(ptx) else { return Vec::new() };
    let lines: Vec<(u32, &str)> = (1..).zip(ptx.lines().map(str::trim_start)).collect();
    let frame = |function: &[(u32, &str)]| {
        let frame = function.iter().find_map(|(_, text)| text.strip_prefix(".local "))?;
        let bytes: u32 = frame.split(['[', ']']).nth(1)?.parse().ok()?;
        let first = |opcode| {
            let mut uses = function.iter().filter(|(_, text)| text.starts_with(opcode));
            uses.find_map(|&(line, _)| module.source_of(line))
        };
        let place = first("ld.local").or(first("st.local").filter(|_| bytes > ARGUMENT_BYTES))?;
        Some(format!(
            "{place} uses a stack frame of {bytes} bytes, in slow local memory. An array stays in \
             registers only if every index is a constant once the loops are unrolled"
        ))
    };
    lines
        .split(|(_, text)| text.contains(".entry ") || text.contains(".func "))
        .filter_map(frame)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Line 8 is `instruction`.
    fn kernel(frame: u32, instruction: &str) -> String {
        format!(
            ".version 8.4\n.target sm_75\n.address_size 64\n.visible .entry k()\n{{\n\
             .local .align 4 .b8 depot[{frame}]; .reg .b32 %r;\n.loc 1 21 5\n{instruction}\nret;\n}}\n\
             .file 1 \"mine/src/lib.rs\"\n"
        )
    }

    #[test]
    fn a_refusal_names_the_line_of_rust() {
        let complaint = "ptxas a.ptx, line 8; error   : Not a name of any known instruction\nmore";
        let explained = |instruction| refusal(&kernel(4, instruction), complaint).unwrap();
        assert!(explained(CORE_ATOMIC).starts_with("mine/src/lib.rs:21: rust-cuda cannot"));
        assert!(explained("mov {").starts_with("mine/src/lib.rs:21: ptxas refuses `mov {`: Not a"));
        assert_eq!(refusal("", "ptxas fatal : out of memory"), None);
    }

    #[test]
    fn arguments_that_are_only_stored_are_no_frame_to_warn_of() {
        let (load, store) = ("ld.local.u32 %r, [depot];", "st.local.u32 [depot], %r;");
        assert!(
            stack_frames(&kernel(16, load))[0]
                .starts_with("mine/src/lib.rs:21 uses a stack frame of 16")
        );
        assert_eq!(stack_frames(&kernel(64, store)).len(), 0);
        assert_eq!(stack_frames(&kernel(512, store)).len(), 1);
    }
}
