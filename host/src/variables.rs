//! A module's constant and global variables, which the host can fill before a launch.

use std::collections::BTreeSet;

use warplab_ptx::names::{source_name, source_path};
use warplab_ptx::syntax::{Space, Variable};
use warplab_ptx::{Module, Symbol};

use crate::error::{Error, Result};
use crate::scalar::Element;

/// What the start of a variable is filled with.
#[derive(Clone)]
pub struct Preset {
    /// A position in the module's variables.
    pub variable: usize,
    /// None for a struct.
    pub element: Option<Element>,
    pub bytes: Vec<u8>,
}

impl Preset {
    pub fn new(
        module: &Module,
        variable: usize,
        element: Option<Element>,
        bytes: Vec<u8>,
    ) -> Result<Self> {
        let Variable { name, bytes: room, .. } = &module.variables[variable];
        if bytes.len() as u64 > *room {
            let given = match element {
                Some(element) => format!("{} of {element}", bytes.len() / element.bytes()),
                None => "the fields".to_owned(),
            };
            let (name, length) = (source_name(name), bytes.len());
            return Err(Error::Invalid(format!(
                "`{name}` has {room} bytes, and {given} take {length}"
            )));
        }
        Ok(Self { variable, element, bytes })
    }
}

/// By its symbol, by its name in Rust or C, or by any end of its path, such as `filters::EDGE`.
pub fn find(module: &Module, entry: &str, name: &str) -> Result<usize> {
    let everything: BTreeSet<Symbol> = module.symbols.values().copied().collect();
    let mut all: Vec<_> = module.variables_among(&everything).collect();
    all.retain(|(_, variable)| variable.space != Space::Shared);
    if let Some((exact, _)) = all.iter().find(|(_, variable)| variable.name == name) {
        return Ok(*exact);
    }
    let (mut named, ending) = (all.clone(), format!("::{name}"));
    named.retain(|(_, it)| format!("::{}", source_path(&it.name)).ends_with(&ending));
    if named.len() > 1 && named.iter().any(|&(index, _)| is_used(module, entry, index)) {
        named.retain(|&(index, _)| is_used(module, entry, index));
    }
    let list = |variables: &[(usize, &Variable)], spell: fn(&str) -> String| {
        let names = variables.iter().map(|(_, variable)| spell(&variable.name));
        // The rest are the compiler's own, for strings and the like.
        let own = ["$", "__", "alloc", "anon", "_$"];
        let names = names.filter(|name| !own.iter().any(|start| name.starts_with(start)));
        names.map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
    };
    Err(Error::Invalid(match (&named[..], list(&all, source_path)) {
        ([(only, _)], _) => return Ok(*only),
        ([], known) => format!(
            "the PTX has no variable `{name}`; it has {}. A compiler drops one that it takes never \
             to change, so in Rust make it a `#[unsafe(no_mangle)] pub static mut`",
            if known.is_empty() { "none" } else { &known }
        ),
        _ => format!("`{name}` could be any of {}", list(&named, source_path)),
    }))
}

pub fn is_used(module: &Module, entry: &str, variable: usize) -> bool {
    module.reachable(entry).contains(&Symbol::Variable(variable))
}
