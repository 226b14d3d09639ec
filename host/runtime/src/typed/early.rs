//! Makes a copy of a kernel that may start while the one before it still runs.
//!
//! On every path, the copy waits for that kernel before it does anything but arithmetic, reading its
//! parameters, or prefetching. It does not even end before then, so whoever waits for it has waited for
//! all earlier kernels too. The wait comes as late as that allows, since all before it is overlapped.

use warplab_ptx::syntax::Space;
use warplab_ptx::{Entry, Module, only_entry};

/// The first architecture that has `griddepcontrol`.
pub const OLDEST_SM: u32 = 90;

/// The statements that no other kernel could notice or affect.
const PRIVATE: [&str; 25] = [
    ".reg", ".local", ".shared", "ld.param", "prefetch", "isspacep", "mov", "cvt", "cvta", "selp",
    "setp", "add", "sub", "mul", "mad", "div", "rem", "min", "max", "and", "or", "xor", "not",
    "shl", "shr",
];

/// How the names start that the two compilers give to constants.
const CONSTANTS: [&str; 3] = ["anon_$", "switch_$", "private$"];

/// A module with only that copy, line for line as the original. None if the kernel uses a `static`,
/// since another module would have its own.
pub fn waiting_copy(module: &Module, entry: &Entry) -> Option<String> {
    let is_constant = |name: &str| CONSTANTS.iter().any(|start| name.starts_with(start));
    let reached = module.reachable(&entry.name);
    let has_static = (module.variables_among(&reached))
        .any(|(_, it)| it.space != Space::Shared && !is_constant(&it.name));
    if has_static {
        return None;
    }
    let (head, body) = module.text[entry.span.clone()].split_once('{')?;
    let (before, after) = (&module.text[..entry.span.start], &module.text[entry.span.end..]);
    let text = only_entry(&format!("{before}{head}{{{}{after}", with_waits(body)), &entry.name);
    let target = format!(".target {}", module.target);
    let raised = format!(".target sm_{OLDEST_SM}");
    let text = if module.sm < OLDEST_SM { text.replacen(&target, &raised, 1) } else { text };
    // These loads promise that nothing writes the memory while the kernel runs, and may pass the wait.
    Some(text.replace(".nc.", "."))
}

/// One wait follows the private lines at the start, and one precedes each branch out of them.
fn with_waits(body: &str) -> String {
    let wait = |guard: &str| {
        format!("{guard} griddepcontrol.wait; {guard} griddepcontrol.launch_dependents;")
    };
    let start: Vec<_> = body.split_inclusive('\n').map_while(Private::read).collect();
    let has_label = |target| start.iter().any(|(_, kind)| *kind == Private::Label(target));
    let (mut out, mut rest) = (String::new(), body);
    for &(line, kind) in &start {
        if let Private::Branch { guard, target } = kind
            && !has_label(target)
        {
            out += &wait(guard);
        }
        out += line;
        rest = &rest[line.len()..];
    }
    out + &wait("") + rest
}

/// A line that may come before the wait.
#[derive(Clone, Copy, PartialEq)]
enum Private<'a> {
    Label(&'a str),
    Branch { guard: &'a str, target: &'a str },
    Other,
}

impl<'a> Private<'a> {
    /// Gives the line back too. Labels and branches are understood only as a compiler lays them out.
    fn read(line: &'a str) -> Option<(&'a str, Self)> {
        let code = line.split("//").next()?.trim();
        let kind = match code.split_whitespace().collect::<Vec<_>>()[..] {
            [] | [".loc", ..] => Self::Other,
            [label] if label.starts_with("$L__") => Self::Label(label.strip_suffix(':')?),
            ["bra" | "bra.uni", to] => Self::Branch { guard: "", target: to.strip_suffix(';')? },
            [guard, "bra" | "bra.uni", to] if guard.starts_with('@') => {
                Self::Branch { guard, target: to.strip_suffix(';')? }
            }
            _ => {
                let statements = code.trim_matches(['{', '}', ' ']).strip_suffix(';')?;
                statements.split(';').all(is_private).then_some(Self::Other)?
            }
        };
        Some((line, kind))
    }
}

fn is_private(statement: &str) -> bool {
    let opcode = statement.split_whitespace().next().unwrap_or_default();
    let is_it =
        |name| opcode.strip_prefix(name).is_some_and(|it| it.is_empty() || it.starts_with('.'));
    PRIVATE.into_iter().any(is_it)
}

#[cfg(test)]
mod tests {
    use super::*;

    const WAIT: &str = " griddepcontrol.wait;  griddepcontrol.launch_dependents;";

    /// The copy of a kernel with this body, and with `WAIT` for each wait that has no guard.
    fn copy(body: &str) -> Option<String> {
        let head = ".version 8.4\n.target sm_75\n.address_size 64\n.global .u32 anon_$_0, COUNT;";
        let module = Module::parse(format!("{head}\n.visible .entry k()\n{{\n{body}\n}}")).unwrap();
        Some(waiting_copy(&module, &module.entries[0])?.replace(WAIT, "WAIT "))
    }

    #[test]
    fn the_wait_comes_before_all_that_is_not_known_to_be_private() {
        let private = "ld.param.u64 a, [p];\n{ .reg .b32 t; add.u32 t, a, 1; }\nprefetch.L2 [a];";
        for next in [
            "ld.u32 x, [a];",
            "mov.u32 x, 1; st.global.u32 [a], x;",
            "atom.add.u32 x, [a], 1;",
            "call f;",
            "mov.u32 x,\n1;",
            "mov.u32 x, 1; bra $L__end;",
            "own_label:",
            "ret;",
        ] {
            let copy = copy(&format!("{private}\n{next}\n$L__end:\nret;")).unwrap();
            assert!(copy.contains(&format!("{private}\nWAIT {next}")), "{copy}");
            assert!(copy.matches("WAIT").count() == 1 && copy.contains(".target sm_90\n"));
        }
    }

    #[test]
    fn only_a_branch_that_leads_past_the_wait_gets_its_own() {
        let copy =
            copy("$L__0:\n@p bra $L__0;\n@!q bra $L__1;\nbra.uni $L__1;\nret;\n$L__1:\nret;");
        let expected = "$L__0:\n@p bra $L__0;\n\
            @!q griddepcontrol.wait; @!q griddepcontrol.launch_dependents;@!q bra $L__1;\n\
            WAIT bra.uni $L__1;\nWAIT ret;\n$L__1:\nret;";
        assert!(copy.unwrap().contains(expected));
    }

    #[test]
    fn every_load_is_coherent_and_no_static_is_copied() {
        assert!(copy("ld.global.nc.u32 x, [anon_$_0];").unwrap().contains("WAIT ld.global.u32"));
        assert_eq!(copy("ld.global.u32 x, [COUNT];"), None);
    }
}
