//! The names that a function's nested `{ }` scopes declare.

use rustc_hash::FxHashMap;

use warplab_ptx::syntax::{Statement, Variable};
use warplab_ptx::{Symbol, Type};

#[derive(Clone, Copy)]
pub enum Binding<'a> {
    Register(u32, Type),
    Local {
        parameters: bool,
        start: usize,
        end: usize,
    },
    /// One of the kernel's parameters.
    Argument(usize),
    Symbol(Symbol),
    /// Labels are numbered in the order in which they stand.
    Label(u32),
    Targets(&'a [String]),
}

/// The scope of the registers that the decoder makes for itself.
const HIDDEN: usize = usize::MAX;

/// What each name means in each scope that declares it.
type Names<'a, T> = FxHashMap<&'a str, FxHashMap<usize, T>>;

fn lookup<T: Copy>(names: &Names<T>, scope: usize, name: &str) -> Option<T> {
    names.get(name)?.get(&scope).copied()
}

pub struct Scopes<'a> {
    /// Scopes are numbered in the order in which they open.
    open: Vec<usize>,
    opened: usize,
    bindings: Names<'a, Binding<'a>>,
    declared: Names<'a, &'a Variable>,
    /// Only the registers that are used get a row.
    rows: FxHashMap<(usize, &'a str, u32), u32>,
    /// For each row, how many of the hardware's 32-bit registers its value takes.
    pub words: Vec<u32>,
    pub is_wide: Vec<bool>,
}

impl<'a> Scopes<'a> {
    /// Binds the labels at once, because a branch may come before its label.
    pub fn new(body: &'a [Statement]) -> Self {
        let (bindings, declared, rows, words, is_wide) = Default::default();
        let mut scopes =
            Self { open: vec![0], opened: 0, bindings, declared, rows, words, is_wide };
        let mut labels = 0;
        for statement in body {
            match statement {
                Statement::Open => scopes.open(),
                Statement::Close => scopes.close(),
                Statement::Label(name) => {
                    scopes.bind(name, Binding::Label(labels));
                    labels += 1;
                }
                _ => {}
            }
        }
        Self { opened: 0, ..scopes }
    }

    pub fn open(&mut self) {
        self.opened += 1;
        self.open.push(self.opened);
    }

    pub fn close(&mut self) {
        self.open.pop();
    }

    fn innermost(&self) -> usize {
        self.open[self.open.len() - 1]
    }

    pub fn bind(&mut self, name: &'a str, binding: Binding<'a>) {
        let scope = self.innermost();
        self.bindings.entry(name).or_default().insert(scope, binding);
    }

    pub fn declare_registers(&mut self, registers: &'a Variable) {
        let scope = self.innermost();
        self.declared.entry(&registers.name).or_default().insert(scope, registers);
    }

    pub fn find(&mut self, name: &str) -> Option<Binding<'a>> {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let number = name[stem.len()..].parse::<u32>().ok();
        for depth in (0..self.open.len()).rev() {
            let scope = self.open[depth];
            if let Some(binding) = lookup(&self.bindings, scope, name) {
                return Some(binding);
            }
            let single = lookup(&self.declared, scope, name).filter(|r| r.numbered.is_none());
            let family = lookup(&self.declared, scope, stem)
                .filter(|r| number.is_some() && number < r.numbered);
            if let Some(registers) = single.or(family) {
                let key = (scope, &*registers.name, number.unwrap_or(u32::MAX));
                let row = self.row(key, registers.ty.bits() / 32, registers.ty.bits() > 32);
                return Some(Binding::Register(row, registers.ty));
            }
        }
        None
    }

    /// A register of the decoder's own.
    pub fn hidden(&mut self, purpose: &'static str, number: u32, is_wide: bool) -> u32 {
        self.row((HIDDEN, purpose, 2 * number + u32::from(is_wide)), 0, is_wide)
    }

    fn row(&mut self, key: (usize, &'a str, u32), words: u32, is_wide: bool) -> u32 {
        *self.rows.entry(key).or_insert_with(|| {
            self.words.push(words);
            self.is_wide.push(is_wide);
            self.words.len() as u32 - 1
        })
    }
}
