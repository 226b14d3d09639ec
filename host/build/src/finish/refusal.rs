//! What a compiler writes without complaint, though no GPU can load it.

use warplab_ptx::syntax::{Space, Statement};
use warplab_ptx::{Module, Symbol, names};

const FROM_THE_DRIVER: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];

/// The first such thing in a kernel, at the user's line.
pub fn refusal(module: &Module) -> Option<String> {
    module.entries.iter().find_map(|entry| {
        let (line, what) = module.reachable(&entry.name).into_iter().find_map(|symbol| {
            undefined(module, &entry.name, symbol).or_else(|| local_atomic(module, symbol))
        })?;
        let place = line.and_then(|line| module.source_of(line)).map(|at| format!("{at}: "));
        Some(format!("{}`{}` uses {what}", place.unwrap_or_default(), entry.name))
    })
}

/// A line of the PTX, and what is used there.
type Use = (Option<u32>, String);

/// Nothing is linked to a kernel's PTX, so what it only declares has to come from the driver.
fn undefined(module: &Module, entry: &str, symbol: Symbol) -> Option<Use> {
    let is_external = |line: u32| {
        module.text.lines().nth(line as usize - 1).is_some_and(|it| it.starts_with(".extern"))
    };
    let (kind, name) = match symbol {
        Symbol::Function(index) => Some(&module.functions[index])
            .filter(|it| it.body.is_none() && !FROM_THE_DRIVER.contains(&&*it.name))
            .map(|it| ("function", &it.name)),
        Symbol::Variable(index) => Some(&module.variables[index])
            .filter(|it| it.space != Space::Shared && it.initial.is_empty() && is_external(it.line))
            .map(|it| ("variable", &it.name)),
    }?;
    let what = format!("the {kind} `{}`, which nothing defines", names::source_path(name));
    Some((module.first_mention(entry, name), what))
}

fn local_atomic(module: &Module, symbol: Symbol) -> Option<Use> {
    let Symbol::Function(index) = symbol else { return None };
    module.functions[index].body.iter().flatten().find_map(|statement| {
        let Statement::Instruction(it) = statement else { return None };
        let what = "an atomic on its own stack, where a GPU has none; a `Cell` does there";
        (it.opcode.starts_with("atom.") && it.opcode.contains(".local."))
            .then(|| (Some(it.line), what.into()))
    })
}
