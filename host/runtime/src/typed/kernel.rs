//! A crate's PTX as its build script left it, and one kernel in that.

use std::sync::{Arc, Mutex, OnceLock};

use warplab_ptx::{Entry, Module};

use super::early::waiting_copy;
use crate::backend::{Sources, lock};
use crate::error::Result;

/// What `warplab_build` made of a crate's library.
#[derive(Clone, Copy)]
pub struct Program {
    /// A hash of the rest. Each launcher has a copy of the program, and by this they share one module.
    pub id: &'static str,
    /// Its text.
    pub ptx: &'static str,
    /// The names of its kernels.
    pub entries: &'static [&'static str],
    /// The name and the text of each file that reports may quote.
    pub sources: Sources,
}

impl Program {
    /// Parsed once, and kept for as long as the text is.
    fn module(&self) -> Result<&'static Arc<Module>> {
        static PARSED: Mutex<Vec<(&str, &Arc<Module>)>> = Mutex::new(Vec::new());
        let mut parsed = lock(&PARSED);
        if let Some(&(_, module)) = parsed.iter().find(|(id, _)| *id == self.id) {
            return Ok(module);
        }
        let module = Box::leak(Box::new(Module::parse(self.ptx)?));
        parsed.push((self.id, module));
        Ok(module)
    }
}

/// Each launcher has one in a `static`.
pub struct Kernel {
    pub(super) program: Program,
    pub(super) name: &'static str,
    pub(super) buffer_names: &'static [&'static str],
    found: OnceLock<(&'static Arc<Module>, &'static Entry)>,
    waiting: OnceLock<Option<Arc<Module>>>,
}

impl Kernel {
    /// # Panics
    /// If the program has no such kernel. In a `static`, that is a compiler's error.
    #[track_caller]
    pub const fn new(
        program: Program,
        name: &'static str,
        buffer_names: &'static [&'static str],
    ) -> Self {
        assert!(
            contains(program.entries, name),
            "this kernel is not in the crate's PTX: either a `cfg` such as `test` hides it from the \
             GPU's build, or WARPLAB_PTX names a file of another source"
        );
        Self { program, name, buffer_names, found: OnceLock::new(), waiting: OnceLock::new() }
    }

    pub(super) fn entry(&self) -> Result<(&'static Arc<Module>, &'static Entry)> {
        if let Some(&found) = self.found.get() {
            return Ok(found);
        }
        let module = self.program.module()?;
        let entry = module.entry(self.name)?;
        Ok(*self.found.get_or_init(|| (module, entry)))
    }

    /// The module of a copy that can start early, if there can be one.
    pub(super) fn waiting(&self) -> Result<Option<&Arc<Module>>> {
        if let Some(waiting) = self.waiting.get() {
            return Ok(waiting.as_ref());
        }
        let (module, entry) = self.entry()?;
        let copy = waiting_copy(module, entry).map(Module::parse).transpose()?;
        Ok(self.waiting.get_or_init(|| copy).as_ref())
    }
}

/// A constant can use neither iterators nor `==` on text.
const fn contains(names: &[&str], wanted: &str) -> bool {
    let mut rest = names;
    while let [name, others @ ..] = rest {
        let (mut name, mut wanted) = (name.as_bytes(), wanted.as_bytes());
        while let ([a, name_rest @ ..], [b, wanted_rest @ ..]) = (name, wanted)
            && *a == *b
        {
            (name, wanted) = (name_rest, wanted_rest);
        }
        if name.is_empty() && wanted.is_empty() {
            return true;
        }
        rest = others;
    }
    false
}
