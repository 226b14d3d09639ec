//! What the kit needs done to its PTX, under either compiler.

mod architecture;
mod indirect;
pub mod instructions;
mod negation;
mod refusal;
mod signs;
mod tensor_cores;

use std::collections::BTreeSet;

pub use architecture::too_new;
pub use refusal::refusal;

pub const DIRECTIVE: &str = "// directive: ";
/// A GPU's driver takes the rest of such a line for a comment, and the simulator takes it for code.
pub const SIMULATOR_ONLY: &str = "// simulator: ";

/// A kernel or a function, with all the text since the one before it.
struct Function<'a> {
    head: &'a str,
    name: &'a str,
    body: &'a str,
    is_kernel: bool,
}

/// Rewrites what a GPU would run otherwise than Rust means it, moves the directives that the kit leaves as
/// comments to the head of their kernel, and hides from the GPU the functions that only the simulator calls,
/// which would cost every kernel registers.
pub fn finish(ptx: &str) -> String {
    let ptx = indirect::obscure_targets(&negation::widen(&signs::keep_nans(ptx)));
    let ptx = architecture::raise_target(&tensor_cores::drop_idle_fences(&ptx));
    let (mut functions, mut rest) = (Vec::new(), &*ptx);
    while let Some((head, (body, after))) =
        rest.split_once("\n{\n").and_then(|(head, rest)| Some((head, rest.split_once("\n}")?)))
    {
        let signature =
            head.lines().rfind(|line| line.contains(".entry ") || line.contains(".func "));
        let signature = signature.unwrap_or_default().split("//").next().unwrap_or_default();
        let name = words(signature).last().unwrap_or_default();
        functions.push(Function { head, name, body, is_kernel: signature.contains(".entry ") });
        rest = after;
    }

    let (called, mut out) = (called_on_a_gpu(&functions), String::new());
    for &Function { head, name, body, .. } in &functions {
        let body = tensor_cores::trap_at_panics(body, &functions);
        let [head, body] = tensor_cores::place_tensor_maps(name, head, &body);
        out += &head;
        let directive = |line: &&str| line.trim_start().starts_with(DIRECTIVE);
        let (directives, code): (Vec<&str>, Vec<&str>) = body.lines().partition(directive);
        out.extend(
            directives.iter().flat_map(|line| ["\n", &line.trim_start()[DIRECTIVE.len()..]]),
        );
        let is_hidden = called.as_ref().is_some_and(|called| !called.contains(name));
        let mark = if is_hidden { SIMULATOR_ONLY } else { "" };
        out += "\n{";
        out.extend(code.iter().flat_map(|line| ["\n", mark, line]));
        out += if is_hidden { "\n\ttrap;\n}" } else { "\n}" };
    }
    in_ascii(&(out + rest))
}

/// ptxas takes nothing else, not even in a path or a comment. This is how nvcc spells such bytes.
fn in_ascii(ptx: &str) -> String {
    let mut out = String::with_capacity(ptx.len());
    for byte in ptx.bytes() {
        if byte.is_ascii() {
            out.push(byte.into());
        } else {
            out += &format!("\\{byte:o}");
        }
    }
    out
}

/// The kernels and all that they call. None if they call through a pointer, which may lead anywhere.
fn called_on_a_gpu<'a>(functions: &[Function<'a>]) -> Option<BTreeSet<&'a str>> {
    let mut pending: Vec<&Function> =
        functions.iter().filter(|function| function.is_kernel).collect();
    let mut called = BTreeSet::new();
    while let Some(function) = pending.pop() {
        if function.body.contains(".callprototype") {
            return None;
        }
        if called.insert(function.name) {
            let calls =
                function.body.split("\tcall").skip(1).filter_map(|call| call.split(';').next());
            let callees: BTreeSet<&str> = calls.flat_map(words).collect();
            pending.extend(functions.iter().filter(|other| callees.contains(other.name)));
        }
    }
    Some(called)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "(),".contains(c)).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    const PTX: &str = ".func (.param .b32 r) used(\n)\n{\n\tret;\n}\n.func unused()\n{\n\tret;\n}\n\
        .entry k(\n)\n{\n\t// directive: .reqntid 32, 1, 1\n\tcall.uni (r),\n\tused,\n\t();\n}\n";

    #[test]
    fn directives_move_up_and_only_what_no_kernel_can_call_is_hidden() {
        let finished = super::finish(PTX);
        assert!(finished.contains(".entry k(\n)\n.reqntid 32, 1, 1\n{\n\tcall"));
        assert!(finished.contains("unused()\n{\n// simulator: \tret;\n\ttrap;\n}"));
        assert_eq!(finished.matches("simulator").count(), 1);
        let through_a_pointer = PTX.replacen("ret;", "p: .callprototype ()_ (); call f, p;", 1);
        assert!(!super::finish(&through_a_pointer).contains("simulator"));
    }
}
