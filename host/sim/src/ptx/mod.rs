//! From PTX text to instructions.
//!
//! [`Module::parse`] reads the whole file into the tree in [`syntax`]. A launch then has
//! [`decode`] turn the functions that its kernel can reach into a [`Program`].

mod declaration;
pub mod decode;
mod flow;
pub mod instruction;
mod lexer;
mod lines;
pub mod names;
mod parser;
pub mod syntax;
mod types;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

pub use instruction::Program;
pub use lines::Location;
use rustc_hash::FxHashMap;
use syntax::{Function, Initial, Space, Statement, Variable};
pub use types::Type;

use crate::error::{Error, Result};

/// The largest PTX text that is read.
const MAX_TEXT_BYTES: usize = 64 << 20;

/// Cooperative groups keep scratch space where this register points, so it is treated as an array.
/// They race on it and update it unwritten on purpose, so only its bounds are checked.
pub const RESERVED_SHARED: &str = "%reserved_smem_offset_1";

/// A parsed PTX file.
pub struct Module {
    /// The architecture in `.target`, such as `sm_90a`.
    pub target: String,
    /// The number in `target`.
    pub sm: u32,
    pub entries: Vec<Entry>,
    /// The paths in the `.file` table.
    pub files: Vec<Arc<str>>,
    pub(crate) address_bits: u32,
    pub(crate) functions: Vec<Function>,
    pub(crate) variables: Vec<Variable>,
    pub(crate) symbols: FxHashMap<String, Symbol>,
    /// Tells this module from others, so that its variables keep their values between launches.
    pub(crate) identity: Arc<()>,
    /// For each function, the symbols that it names.
    mentions: Vec<BTreeSet<Symbol>>,
    lines: lines::LineTable,
}

/// A position in a module's functions or variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Symbol {
    Function(usize),
    Variable(usize),
}

/// A kernel.
#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// The static shared arrays that it, or a function that it calls, mentions.
    pub shared: Vec<SharedArray>,
    /// The product of `.maxntid`.
    pub max_threads: Option<u32>,
    /// `.reqntid`
    pub required_block: Option<[u32; 3]>,
    /// `.reqnctapercluster`
    pub cluster: Option<[u32; 3]>,
    /// Where it stands in the PTX, from `.entry` to the closing brace, counted from 1.
    pub lines: RangeInclusive<u32>,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    /// `B8` for a struct passed by value.
    pub ty: Type,
    pub bytes: usize,
}

#[derive(Clone, Debug)]
pub struct SharedArray {
    /// As in the source, where the symbol tells.
    pub name: String,
    pub bytes: usize,
}

impl Module {
    /// Checks the syntax only, so PTX that the simulator cannot run still parses.
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > MAX_TEXT_BYTES {
            return Err(Error::Invalid(format!("the PTX is over {} MiB", MAX_TEXT_BYTES >> 20)));
        }
        let mut parsed = parser::parse(text.trim_end_matches('\0'))?;
        parsed.lines.resolve();

        let mut symbols = FxHashMap::default();
        for &index in &parsed.top_level {
            symbols.insert(parsed.variables[index].name.clone(), Symbol::Variable(index));
        }
        for (index, function) in parsed.functions.iter().enumerate() {
            if function.body.is_some() || !symbols.contains_key(&function.name) {
                symbols.insert(function.name.clone(), Symbol::Function(index));
            }
        }
        let mut module = Self {
            target: parsed.target,
            sm: parsed.sm,
            entries: Vec::new(),
            files: parsed.lines.files(),
            address_bits: parsed.address_bits,
            mentions: parsed.functions.iter().map(|f| mentions(f, &symbols)).collect(),
            functions: parsed.functions,
            variables: parsed.variables,
            symbols,
            identity: Arc::new(()),
            lines: parsed.lines,
        };
        for mut entry in parsed.entries {
            entry.shared = module.shared_arrays(&entry.name);
            module.entries.push(entry);
        }
        Ok(module)
    }

    pub fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.name == name)
    }

    /// The kernel's own source line for the instruction on a line of the PTX, counted from 1.
    pub fn source_of(&self, ptx_line: u32) -> Option<Location> {
        self.lines.source_of(ptx_line)
    }

    /// An entry, and all that it names, directly or through others.
    pub(crate) fn reachable(&self, entry: &str) -> BTreeSet<Symbol> {
        let mut found = BTreeSet::new();
        let mut pending = vec![self.symbols[entry]];
        while let Some(symbol) = pending.pop() {
            match symbol {
                _ if !found.insert(symbol) => {}
                Symbol::Function(index) => pending.extend(&self.mentions[index]),
                Symbol::Variable(index) => {
                    for value in &self.variables[index].initial {
                        if let Initial::Address { symbol, .. } = value {
                            pending.extend(self.symbols.get(symbol));
                        }
                    }
                }
            }
        }
        found
    }

    fn shared_arrays(&self, entry: &str) -> Vec<SharedArray> {
        let variables = self.reachable(entry).into_iter().filter_map(|symbol| match symbol {
            Symbol::Variable(index) => Some(&self.variables[index]),
            Symbol::Function(_) => None,
        });
        variables
            .filter(|variable| variable.space == Space::Shared && variable.bytes > 0)
            .map(|v| SharedArray { name: names::source_name(&v.name), bytes: v.bytes as usize })
            .collect()
    }
}

fn mentions(function: &Function, symbols: &FxHashMap<String, Symbol>) -> BTreeSet<Symbol> {
    let mut found = BTreeSet::new();
    for statement in function.body.iter().flatten() {
        match statement {
            Statement::Static(index) => _ = found.insert(Symbol::Variable(*index)),
            Statement::Instruction(written) => {
                for operand in &written.operands {
                    operand.names(&mut |name| found.extend(symbols.get(name)));
                }
            }
            _ => {}
        }
    }
    found
}
