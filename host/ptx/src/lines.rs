//! Line tables: from an instruction back to the line that its author wrote.
//!
//! Most instructions come from library code that was inlined. `.loc ... inlined_at` chains lead
//! outwards from there. The outermost file that is no library is the author's, and the innermost
//! line in that file is the one to show.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

/// A place in a kernel's source, or in its PTX when that has no line tables.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    /// As the `.file` table has it. None means the PTX itself.
    pub file: Option<Arc<str>>,
    /// Counted from 1.
    pub line: u32,
    /// Counted from 1, and 0 when unknown.
    pub column: u32,
}

impl Location {
    pub fn same_line(&self, other: &Self) -> bool {
        (&self.file, self.line) == (&other.file, other.line)
    }
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file.as_deref().unwrap_or("PTX"), self.line)
    }
}

/// How many inlined calls are looked through at a label.
const DEEPEST: usize = 256;

/// File number, line and column.
type Position = [u32; 3];

#[derive(Default)]
pub struct LineTable {
    files: BTreeMap<u32, Arc<str>>,
    /// Each `.loc`, with the earlier one that it was inlined at.
    positions: Vec<(Position, Option<usize>)>,
    latest: FxHashMap<Position, usize>,
    current: Option<usize>,
    /// For each label that is still to come, the `.loc` of the first branch to it.
    branches: FxHashMap<String, usize>,
    /// The PTX line of each instruction, and the `.loc` in force there.
    instructions: Vec<(u32, usize)>,
    /// For each `.loc`, the one with the author's own position. Its line is 0 for code that several
    /// lines share.
    own: Vec<Option<usize>>,
    /// For each `.loc` in a wrapper, the line that called it.
    callers: FxHashMap<usize, u32>,
}

impl LineTable {
    pub fn add_file(&mut self, number: u32, path: &str) {
        self.files.insert(number, path.into());
    }

    pub fn start_function(&mut self) {
        self.latest.clear();
        self.branches.clear();
        self.current = None;
    }

    pub fn add_position(&mut self, position: Position, inlined_at: Option<Position>) {
        let caller = inlined_at
            .map(|at| self.latest.get(&at).copied().unwrap_or_else(|| self.push(at, None)));
        self.current = Some(self.push(position, caller));
    }

    fn push(&mut self, position: Position, caller: Option<usize>) -> usize {
        self.latest.insert(position, self.positions.len());
        self.positions.push((position, caller));
        self.positions.len() - 1
    }

    pub fn add_branch(&mut self, label: &str) {
        if let Some(position) = self.current {
            self.branches.entry(label.to_owned()).or_insert(position);
        }
    }

    /// `inlined_at` names only a place, which may itself be inlined at several. For a block that the
    /// compiler has moved, such as a panic's, it means that of the branch that leads here.
    pub fn add_label(&mut self, label: &str) {
        let callers = |&position: &usize| self.positions[position].1;
        let chain = std::iter::successors(self.branches.remove(label), callers).take(DEEPEST);
        self.latest.extend(chain.map(|position| (self.positions[position].0, position)));
    }

    pub fn add_instruction(&mut self, ptx_line: u32) {
        self.instructions.extend(self.current.map(|position| (ptx_line, position)));
    }

    /// Follows the chains. This comes last, because so does the `.file` table.
    pub fn resolve(&mut self) {
        let authors: Vec<u32> =
            self.files.iter().filter(|(_, path)| !is_library(path)).map(|(&n, _)| n).collect();
        for (index, &([file, line, _], caller)) in self.positions.iter().enumerate() {
            self.own.push(match caller.and_then(|caller| self.own[caller]) {
                Some(outer) if self.positions[outer].0[0] != file || line == 0 => Some(outer),
                _ => authors.binary_search(&file).is_ok().then_some(index),
            });
        }
        self.find_wrappers();
    }

    /// A wrapper is a function of one line, inlined into another of its own file.
    fn find_wrappers(&mut self) {
        let inlined = self.positions.iter().enumerate().filter_map(|(index, &(at, caller))| {
            let call = self.positions[caller?].0;
            (self.own[index] == Some(index) && call[0] == at[0])
                .then_some((index, at[1], caller?, call))
        });
        // The lines that each call brings in, and those that call each line: the first, and if that is all.
        let (mut brought, mut calling) = (FxHashMap::default(), FxHashMap::default());
        let note = |seen: &mut (u32, bool), line| seen.1 &= seen.0 == line;
        for (_, line, _, call) in inlined.clone() {
            note(brought.entry(call).or_insert((line, true)), line);
            note(calling.entry((call[0], line)).or_insert((call[1], true)), call[1]);
        }
        for (index, line, caller, call) in inlined {
            // A macro's entry calls the kernel that stands below it, and that is no wrapper.
            if brought[&call].1 && (line < call[1] || !calling[&(call[0], line)].1) {
                self.callers.insert(index, *self.callers.get(&caller).unwrap_or(&call[1]));
            }
        }
    }

    fn own_at(&self, ptx_line: u32) -> Option<usize> {
        let found = self.instructions.binary_search_by_key(&ptx_line, |&(line, _)| line).ok()?;
        self.own[self.instructions[found].1]
    }

    pub fn caller_of(&self, ptx_line: u32) -> u32 {
        self.own_at(ptx_line).and_then(|own| self.callers.get(&own).copied()).unwrap_or(0)
    }

    pub fn files(&self) -> Vec<Arc<str>> {
        self.files.values().cloned().collect()
    }

    pub fn source_of(&self, ptx_line: u32) -> Option<Location> {
        let [file, line, column] = self.positions[self.own_at(ptx_line)?].0;
        (line != 0).then(|| Location { file: self.files.get(&file).cloned(), line, column })
    }
}

/// Whether a source file is a compiler's or a package's, and so not the author's own.
pub fn is_library(path: &str) -> bool {
    const FOLDERS: &[&str] = &[
        "/compiler_builtins/",
        "/library/core/",
        "/library/alloc/",
        "/rustc/",
        "/registry/src/",
        "/site-packages/",
        "/dist-packages/",
        "/gpu/kit/",
        "/warplab-kit/",
        "/cuda_std/",
        "/cuda_std-",
        "/include/crt/",
        "/include/cuda/",
        "/include/cooperative_groups",
        "/include/c++/",
        "/targets/x86_64-linux/",
    ];
    // A path from Windows has backslashes, which PTX doubles.
    let path = format!("/{path}").replace(r"\\", "/").replace('\\', "/");
    FOLDERS.iter().any(|folder| path.contains(folder))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_block_that_was_moved_keeps_the_line_that_called_it() {
        let inside = |line| format!(".loc 2 {line} 1, function_name $f, inlined_at 2 50 1");
        let call =
            |line| format!(".loc 1 {line} 1\n.loc 2 50 1, function_name $f, inlined_at 1 {line} 1");
        let text = format!(
            ".version 8.0\n.target sm_75\n.address_size 64\n.entry k() {{ .reg .pred p;
            {}\n{}\n@p bra FIRST;\n{}\n{}\n@p bra SECOND;\nret;
            FIRST:\n{}\ntrap;\nSECOND:\n{}\ntrap;\n}}
            .file 1 \"mine/src/lib.rs\"\n.file 2 \"mine/warplab-kit/src/output.rs\"",
            call(10),
            inside(60),
            call(20),
            inside(60),
            inside(61),
            inside(61)
        );
        let module = crate::Module::parse(&text).unwrap();
        let traps = (1..).zip(text.lines()).filter(|(_, line)| *line == "trap;");
        let lines: Vec<u32> = traps.map(|(at, _)| module.source_of(at).unwrap().line).collect();
        assert_eq!(lines, [10, 20]);
    }
}
