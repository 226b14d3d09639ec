//! Gives a cubin's copy of its PTX back the source lines that were blanked in it.
//!
//! The cubin has two DWARF line tables, from each machine instruction to its line of PTX and to its
//! line of source. Joined, they lead from the one to the other. NVIDIA writes DWARF 2, and a
//! library that reads all versions would take longer to compile than the rest of this crate.

use std::collections::BTreeMap;

use super::{field, text};

#[derive(Clone, Default)]
struct Row {
    address: u64,
    file: Option<String>,
    line: i64,
}

pub fn restore(ptx: &str, to_ptx: &[u8], to_source: &[u8]) -> Option<String> {
    let (mut files, mut positions) = (Vec::new(), BTreeMap::new());
    for (of_ptx, of_source) in functions(to_ptx)?.iter().zip(functions(to_source)?) {
        // What was inlined from a library goes with the user's line before it.
        let is_own =
            |row: &&Row| row.file.as_deref().is_some_and(|file| !warplab_ptx::is_library(file));
        let own: Vec<_> = of_source.iter().filter(is_own).collect();
        for row in of_ptx {
            let Some(source) = own[..own.partition_point(|it| it.address <= row.address)].last()
            else {
                continue;
            };
            let file = source.file.clone()?;
            let number = files.iter().position(|known| *known == file).unwrap_or_else(|| {
                files.push(file);
                files.len() - 1
            });
            positions.entry(row.line).or_insert((number + 1, source.line.max(0)));
        }
    }
    let lines = (1..).zip(ptx.lines()).map(|(number, line)| {
        let is_instruction = line.trim_start().starts_with(|c: char| c.is_alphabetic() || c == '@');
        match positions.get(&number).filter(|_| is_instruction) {
            Some((file, source)) => format!(".loc {file} {source} 0 {line}\n"),
            None => format!("{line}\n"),
        }
    });
    let files = (1..)
        .zip(&files)
        .map(|(number, path)| format!(".file {number} \"{}\"\n", path.replace('"', "")));
    Some(lines.chain(files).collect())
}

/// The rows of each function, by running the table's program.
fn functions(section: &[u8]) -> Option<Vec<Vec<Row>>> {
    let (mut section, mut functions) = (Bytes(section), Vec::new());
    while !section.0.is_empty() {
        let length = section.fixed(4)?;
        let mut code = section.take(length)?;
        (code.fixed(2)? <= 3).then_some(())?;
        let length = code.fixed(4)?;
        let mut header = code.take(length)?;
        let &[step, _, least, range, first_special] = header.take(5)?.0 else { return None };
        let operands = header.take(usize::from(first_special).checked_sub(1)?)?.0;
        let folders: Vec<_> = std::iter::from_fn(|| header.name()).collect();
        let mut files = Vec::new();
        while let Some(name) = header.name() {
            let [folder, ..] = [header.number()?, header.number()?, header.number()?];
            let folder = folders.get((folder.0 as usize).wrapping_sub(1)).map_or("", |it| it);
            files.push(std::path::Path::new(folder).join(name).to_string_lossy().into_owned());
        }
        let start = Row { address: 0, file: files.first().cloned(), line: 1 };
        let (mut row, mut rows) = (start.clone(), Vec::new());
        while let Some(opcode) = code.fixed(1).map(|opcode| opcode as u8) {
            let (mut steps, mut lines) = (0, 0);
            match opcode {
                _ if opcode >= first_special => {
                    let both = opcode - first_special;
                    (steps, lines) = (
                        both.checked_div(range)?.into(),
                        i64::from(least as i8) + i64::from(both % range),
                    );
                }
                0 => {
                    let length = code.number()?.0 as usize;
                    // Each function starts at address 0, so its end is all that matters here.
                    if code.take(length)?.0 == [1] {
                        functions.push(std::mem::take(&mut rows));
                        row = start.clone();
                    }
                }
                2 => steps = code.number()?.0,
                3 => lines = code.number()?.1,
                4 => row.file = files.get((code.number()?.0 as usize).wrapping_sub(1)).cloned(),
                8 => steps = (255 - first_special).checked_div(range)?.into(),
                9 => row.address = row.address.wrapping_add(code.fixed(2)? as u64),
                _ => (0..operands[usize::from(opcode) - 1])
                    .try_for_each(|_| code.number().map(drop))?,
            }
            row.address = row.address.wrapping_add(steps.wrapping_mul(step.into()));
            row.line = row.line.wrapping_add(lines);
            rows.extend((opcode == 1 || opcode >= first_special).then(|| row.clone()));
        }
    }
    Some(functions)
}

struct Bytes<'a>(&'a [u8]);

impl Bytes<'_> {
    fn take(&mut self, length: usize) -> Option<Self> {
        self.0.split_off(..length).map(Self)
    }

    fn fixed(&mut self, size: usize) -> Option<usize> {
        field(self.take(size)?.0, 0, size)
    }

    /// None at the empty one that ends a list.
    fn name(&mut self) -> Option<String> {
        let length = self.0.iter().position(|&byte| byte == 0)?;
        Some(text(self.take(length + 1)?.0)).filter(|name| !name.is_empty())
    }

    /// A LEB128, as unsigned and as signed.
    fn number(&mut self) -> Option<(u64, i64)> {
        let length = 1 + self.0.iter().take(9).position(|byte| byte & 0x80 == 0)?;
        let value = self
            .take(length)?
            .0
            .iter()
            .rev()
            .fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f));
        let spare = 64 - 7 * length;
        Some((value, (value << spare) as i64 >> spare))
    }
}
