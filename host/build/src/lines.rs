//! Makes the stock compiler's line tables name the user's own lines.
//!
//! LLVM gives an inlined instruction the line of the library that it came from, and says only in a
//! comment where that was inlined:
//!
//! ```text
//! .loc 4 83 5    // src/thread.rs:83:5 @[ mine/src/lib.rs:31:14 @[ mine/src/lib.rs:19:1 ] ]
//! ```

use std::fmt::Write;

use crate::finish::{DIRECTIVE, SIMULATOR_ONLY};

/// The user's files are those under `prefix`. `label` is given the rest of such a path, and names the
/// file for reports. Also drops the rest of LLVM's commentary.
pub fn attribute(ptx: &str, prefix: &str, label: impl Fn(&str) -> String) -> String {
    let (mut out, mut files, mut last) = (String::new(), Vec::new(), None);
    for line in ptx.lines() {
        let is_ours = line.contains(DIRECTIVE) || line.contains(SIMULATOR_ONLY);
        let (code, comment) = line.split_once("//").filter(|_| !is_ours).unwrap_or((line, ""));
        let (code, text) = (code.trim_end(), code.trim());
        if text.starts_with(".loc\t") {
            let Some(here @ (file, line, column)) = own_frame(comment, prefix) else { continue };
            if !files.contains(&file) {
                files.push(file);
            }
            let number = files.iter().take_while(|known| **known != file).count() + 1;
            if last.replace(here) != Some(here) {
                writeln!(out, "\t.loc\t{number} {line} {column}").expect("a String has room");
            }
        } else if !(text.is_empty() || text.starts_with(".file") || is_debug_label(text)) {
            last = last.filter(|_| code != "}");
            out.extend([code, if code == "}" { "\n\n" } else { "\n" }]);
        }
    }
    for (number, file) in (1..).zip(files) {
        writeln!(out, "\t.file\t{number} \"{}\"", label(file)).expect("a String has room");
    }
    out
}

fn is_debug_label(text: &str) -> bool {
    text.starts_with("$L__tmp") || text.starts_with("$L__func_")
}

/// The innermost line in the outermost of the user's files, as the simulator chooses for other PTX.
fn own_frame<'a>(comment: &'a str, prefix: &str) -> Option<(&'a str, u32, u32)> {
    let frames = comment.split("@[").filter_map(|frame| {
        let frame =
            frame.trim_matches([' ', ']']).strip_prefix(prefix)?.strip_prefix(['/', '\\'])?;
        let (file, place) = frame.split_once(':')?;
        let (line, column) = place.split_once(':').unwrap_or((place, "0"));
        Some((file, line.parse().ok()?, column.parse().ok()?))
    });
    let frames: Vec<_> = frames.collect();
    let outermost = *frames.last()?;
    frames.into_iter().find(|&(file, ..)| file == outermost.0)
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_inlined_instruction_gets_the_innermost_line_of_the_kernels_file() {
        let ptx = "\t.loc\t4 83 5 // src/lib.rs:83:5 @[ me/src/util.rs:2:1 @[ me/src/lib.rs:31:14 @[ me/src/lib.rs:19 ] ] ]\n\
                   $L__tmp3:\n\tret; // done\n\t.loc\t2 7 1 // src/fmt.rs:7:1\n\t.file\t4 \"/rustc/src/lib.rs\"\n";
        let attributed = super::attribute(ptx, "me", |file| format!("../me/{file}"));
        assert_eq!(attributed, "\t.loc\t1 31 14\n\tret;\n\t.file\t1 \"../me/src/lib.rs\"\n");
    }
}
