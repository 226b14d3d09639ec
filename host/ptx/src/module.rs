//! A parsed PTX file.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;

use crate::entry::{Entry, SharedArray};
use crate::error::{Invalid, Result};
use crate::lines::{LineTable, Location};
use crate::syntax::{Function, Initial, Space, Statement, Variable};
use crate::{names, parser};

/// The largest PTX text that is read.
const MAX_TEXT_BYTES: usize = 64 << 20;

/// Where cooperative groups look for the address of the grid's barrier.
const GRID_WORKSPACE: &str = "%envreg1";

/// What the driver gives any kernel, and how the names of CUDA's runtime for kernels begin.
const DRIVERS_FUNCTIONS: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];
const DEVICE_RUNTIME: [&str; 3] = ["cuda", "__cuda", "cnp"];

pub struct Module {
    /// As it was given, for a driver to compile and for reports to quote.
    pub text: String,
    /// Of the PTX ISA, times 10.
    pub version: u32,
    /// The architecture in `.target`, such as `sm_90a`.
    pub target: String,
    /// The number in `target`.
    pub sm: u32,
    pub entries: Vec<Entry>,
    /// The paths in the `.file` table.
    pub files: Vec<Arc<str>>,
    pub address_bits: u32,
    pub functions: Vec<Function>,
    pub variables: Vec<Variable>,
    pub symbols: FxHashMap<String, Symbol>,
    /// One that a kernel needs, and that neither the module nor the driver has.
    pub undefined_function: Option<String>,
    /// Whether any of its functions makes a call whose target is not in the text.
    pub calls_through_pointers: bool,
    /// For each function, the symbols that it names.
    mentions: Vec<BTreeSet<Symbol>>,
    lines: LineTable,
    /// Why no kernel of it can be launched, worked out at the first attempt.
    pub(crate) refusal: OnceLock<Option<String>>,
    /// What ptxas has said of each entry that it has been asked about.
    pub(crate) register_counts: Mutex<FxHashMap<String, Option<u32>>>,
}

/// A position in a module's functions or variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Symbol {
    Function(usize),
    Variable(usize),
}

impl Module {
    /// Checks the syntax only, so PTX with an unknown instruction still parses.
    pub fn parse(text: impl Into<String>) -> Result<Arc<Self>> {
        Self::parse_string(text.into())
    }

    /// Not generic, so that it is compiled here, where it is optimised.
    fn parse_string(text: String) -> Result<Arc<Self>> {
        if text.len() > MAX_TEXT_BYTES {
            return Err(Invalid(format!("the PTX is over {} MiB", MAX_TEXT_BYTES >> 20)));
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
            calls_through_pointers: text.contains(".callprototype"),
            text,
            version: parsed.version,
            target: parsed.target,
            sm: parsed.sm,
            entries: Vec::new(),
            files: parsed.lines.files(),
            // Before PTX 2.3 could state it, it was the host's.
            address_bits: if parsed.version < 23 { 64 } else { parsed.address_bits },
            mentions: parsed.functions.iter().map(|f| mentions(f, &symbols)).collect(),
            functions: parsed.functions,
            variables: parsed.variables,
            symbols,
            undefined_function: None,
            lines: parsed.lines,
            refusal: OnceLock::new(),
            register_counts: Mutex::default(),
        };
        module.follow_pointers(&parsed.entries);
        let may_sync_grid = module.text.contains(GRID_WORKSPACE);
        for mut entry in parsed.entries {
            entry.syncs_grid =
                may_sync_grid && module.first_mention(&entry.name, GRID_WORKSPACE).is_some();
            entry.waits_for_prior_grid =
                module.text[entry.span.clone()].contains("griddepcontrol.wait");
            module.measure_shared(&mut entry);
            module.entries.push(entry);
        }
        module.undefined_function = module.find_undefined_function();
        Ok(Arc::new(module))
    }

    pub fn entry(&self, name: &str) -> Result<&Entry> {
        self.position(name).map(|position| &self.entries[position])
    }

    pub(crate) fn position(&self, name: &str) -> Result<usize> {
        self.entries.iter().position(|entry| entry.name == name).ok_or_else(|| {
            Invalid(format!("the PTX has no kernel `{name}`; it has {}", self.entry_names()))
        })
    }

    /// For a message.
    pub fn entry_names(&self) -> String {
        let names: Vec<_> = self.entries.iter().map(|entry| format!("`{}`", entry.name)).collect();
        if names.is_empty() { "no kernels".to_owned() } else { names.join(", ") }
    }

    /// The kernel's own source line for the instruction on a line of the PTX, counted from 1.
    pub fn source_of(&self, ptx_line: u32) -> Option<Location> {
        self.lines.source_of(ptx_line)
    }

    /// The same, or else that line of the PTX.
    pub fn locate(&self, ptx_line: u32) -> Location {
        self.source_of(ptx_line).unwrap_or(Location { file: None, line: ptx_line, column: 0 })
    }

    /// For an instruction in a wrapper of one line, the line that called that. Otherwise zero.
    pub fn caller_of(&self, ptx_line: u32) -> u32 {
        self.lines.caller_of(ptx_line)
    }

    /// The line of an instruction that has a name among its operands, in an entry or what it calls.
    pub fn first_mention(&self, entry: &str, name: &str) -> Option<u32> {
        let bodies = self.reachable(entry).into_iter().filter_map(|symbol| match symbol {
            Symbol::Function(index) => self.functions[index].body.as_ref(),
            Symbol::Variable(_) => None,
        });
        bodies.flatten().find_map(|statement| {
            let Statement::Instruction(written) = statement else { return None };
            let mut found = false;
            written.operands.iter().for_each(|it| it.names(&mut |other| found |= other == name));
            found.then_some(written.line)
        })
    }

    /// An entry, and all that it names, directly or through others.
    pub fn reachable(&self, entry: &str) -> BTreeSet<Symbol> {
        self.reachable_from(self.symbols[entry])
    }

    pub fn reachable_from(&self, symbol: Symbol) -> BTreeSet<Symbol> {
        let mut found = BTreeSet::new();
        let mut pending = vec![symbol];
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

    /// The variables among some symbols, each with its position.
    pub fn variables_among<'a>(
        &'a self,
        symbols: &'a BTreeSet<Symbol>,
    ) -> impl Iterator<Item = (usize, &'a Variable)> {
        symbols.iter().filter_map(|&symbol| match symbol {
            Symbol::Variable(index) => Some((index, &self.variables[index])),
            Symbol::Function(_) => None,
        })
    }

    /// A call through a pointer may reach any function whose address is taken, by whichever kernel.
    fn follow_pointers(&mut self, entries: &[Entry]) {
        let function = |name: &str| {
            self.symbols.get(name).copied().filter(|it| matches!(it, Symbol::Function(_)))
        };
        let (mut taken, mut callers) = (BTreeSet::new(), Vec::new());
        for (index, caller) in
            self.functions.iter().enumerate().filter(|_| self.calls_through_pointers)
        {
            for statement in caller.body.iter().flatten() {
                let Statement::Instruction(written) = statement else { continue };
                let mut named = Vec::new();
                written
                    .operands
                    .iter()
                    .for_each(|it| it.names(&mut |name| named.extend(function(name))));
                match written.opcode.starts_with("call") {
                    true => callers.extend(named.is_empty().then_some(index)),
                    false => taken.extend(named),
                }
            }
        }
        for value in self.variables.iter().flat_map(|variable| &variable.initial) {
            if let Initial::Address { symbol, .. } = value {
                taken.extend(function(symbol));
            }
        }
        // A kernel's address is taken to launch it, and a function with no body cannot be meant.
        let is_callable = |&index: &usize| {
            self.functions[index].body.is_some()
                && entries.iter().all(|it| it.name != self.functions[index].name)
        };
        taken.retain(|it| matches!(it, Symbol::Function(index) if is_callable(index)));
        callers.into_iter().for_each(|caller| self.mentions[caller].extend(&taken));
    }

    fn find_undefined_function(&self) -> Option<String> {
        let is_undefined = |&(index, function): &(usize, &Function)| {
            let (name, symbol) = (&*function.name, Symbol::Function(index));
            function.body.is_none()
                && self.symbols[name] == symbol
                && !DRIVERS_FUNCTIONS.contains(&name)
                && !DEVICE_RUNTIME.iter().any(|prefix| name.starts_with(prefix))
                && self.entries.iter().any(|entry| self.reachable(&entry.name).contains(&symbol))
        };
        let (_, function) = self.functions.iter().enumerate().find(is_undefined)?;
        Some(function.name.clone())
    }

    fn measure_shared(&self, entry: &mut Entry) {
        for (_, variable) in self.variables_among(&self.reachable(&entry.name)) {
            if variable.space == Space::Shared && variable.bytes > 0 {
                let start = entry.static_shared_bytes.next_multiple_of(variable.align);
                entry.static_shared_bytes = start + variable.bytes;
                let name = names::source_name(&variable.name);
                entry.shared.push(SharedArray { name, bytes: variable.bytes as usize });
            }
        }
    }
}

/// The text with blank lines in place of all other entries. It has to be laid out as LLVM does it.
pub fn only_entry(text: &str, entry: &str) -> String {
    let (mut kept, mut is_other) = (String::new(), false);
    for line in text.lines() {
        if let Some(name) = line.strip_prefix(".visible .entry ") {
            is_other = name.split('(').next() != Some(entry);
        }
        kept.extend([if is_other { "" } else { line }, "\n"]);
        is_other &= line != "}";
    }
    kept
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
