//! A kernel's source, with the PTX that each line became.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::{Value, json};
use warplab_ptx::{Entry, Module};

use super::reply::{ACCENT, BOLD, DIM, Reply};
use super::sources::Sources;
use super::table::{indent, table};

/// A line of the PTX, after its number.
type PtxLine<'a> = (u32, &'a str);

/// The instructions of each line of a source file.
type ByLine<'a> = BTreeMap<u32, Vec<PtxLine<'a>>>;

/// Instructions that come from one source line, or from none.
struct Stretch<'a> {
    source: Option<(Arc<str>, u32)>,
    instructions: Vec<PtxLine<'a>>,
}

pub struct Listing<'a> {
    pub module: &'a Module,
    pub entry: &'a Entry,
    pub sources: &'a Sources,
}

impl Listing<'_> {
    /// Returns the same as JSON.
    pub fn print(&self, dynamic_shared_bytes: u32, ptx_order: bool, reply: &mut Reply) -> Value {
        let Entry { name, parameters, shared, .. } = self.entry;
        let parameters: Vec<_> =
            parameters.iter().map(|p| [p.name.clone(), p.type_name()]).collect();
        let mut shared: Vec<_> =
            shared.iter().map(|array| (array.name.as_str(), array.bytes)).collect();
        shared.extend(
            (dynamic_shared_bytes > 0).then_some(("dynamic", dynamic_shared_bytes as usize)),
        );
        reply.paragraph(format!("{BOLD}.entry {name}{BOLD:#}, for {}", self.module.target));
        reply.paragraph(format!(
            "Parameters (a slice is two: a pointer, then a length)\n{}",
            indent(&table(parameters.clone(), 0..0))
        ));
        let rows = shared.iter().map(|(name, bytes)| [name.to_string(), format!("{bytes} bytes")]);
        let rows = if shared.is_empty() { "none".to_owned() } else { table(rows, 1..) };
        reply.paragraph(format!("Shared memory\n{}", indent(&rows)));
        let stretches = self.stretches();
        if ptx_order {
            self.in_ptx_order(&stretches, reply);
        } else {
            self.in_source_order(&stretches, reply);
        }
        let stretch_json = |stretch: &Stretch| {
            json!({
                "location": stretch.source.as_ref().map(|(file, line)| format!("{file}:{line}")),
                "ptx": stretch.instructions.iter().map(|(_, text)| text).collect::<Vec<_>>(),
            })
        };
        json!({
            "entry": name,
            "target": self.module.target,
            "parameters": parameters.iter().map(|[name, ty]| json!({"name": name, "type": ty})).collect::<Vec<_>>(),
            "shared": shared.iter().map(|(name, bytes)| json!({"name": name, "bytes": bytes})).collect::<Vec<_>>(),
            "lines": stretches.iter().map(stretch_json).collect::<Vec<_>>(),
        })
    }

    /// The entry's body, without declarations and line tables. A label goes with what follows it.
    fn stretches(&self) -> Vec<Stretch<'_>> {
        let lines = (1..).zip(self.module.text.lines().map(str::trim));
        let entry = lines.filter(|(number, _)| self.entry.lines.contains(number));
        let body: Vec<PtxLine> =
            entry.skip_while(|(_, text)| !text.contains('{')).skip(1).collect();
        let last_operands: HashSet<&str> = body
            .iter()
            .filter_map(|(_, text)| text.strip_suffix(';')?.split_whitespace().last())
            .collect();
        let (mut stretches, mut labels) = (Vec::<Stretch>::new(), Vec::new());
        for &(number, text) in &body {
            if let Some(label) = text.strip_suffix(':') {
                labels.extend(last_operands.contains(label).then_some((number, text)));
                continue;
            }
            let code = text.split("//").next().unwrap_or_default().trim();
            if code.starts_with('.') || ["", "{", "}"].contains(&code) {
                continue;
            }
            let source = self.module.source_of(number).and_then(|at| Some((at.file?, at.line)));
            // The later lines of a call have no place of their own.
            if stretches.last().is_none_or(|stretch| source.is_some() && stretch.source != source) {
                stretches.push(Stretch { source, instructions: vec![] });
            }
            let stretch = stretches.last_mut().expect("one was just pushed");
            stretch.instructions.extend(labels.drain(..).chain([(number, code)]));
        }
        stretches
    }

    /// Each file whole, so that it reads as it was written.
    fn in_source_order(&self, stretches: &[Stretch], reply: &mut Reply) {
        let mut files: Vec<(Option<&str>, ByLine)> = Vec::new();
        for stretch in stretches {
            let (file, line) =
                stretch.source.as_ref().map_or((None, 0), |(file, line)| (Some(&**file), *line));
            let place = files.iter().position(|(known, _)| *known == file).unwrap_or_else(|| {
                files.push((file, BTreeMap::new()));
                files.len() - 1
            });
            files[place].1.entry(line).or_default().extend(&stretch.instructions);
        }
        for (file, mut lines) in files {
            reply.line(format!("{BOLD}{}{BOLD:#}", file.unwrap_or("With no source line")));
            let text = file.and_then(|file| self.sources.read(file));
            if let (Some(file), None) = (file, &text) {
                reply.note(format!("{file} was not found; --source DIR says where it is"));
            }
            for (number, source) in (1..).zip(text.unwrap_or_default().lines()) {
                print_source(number, source, reply);
                print_instructions(&lines.remove(&number).unwrap_or_default(), reply);
            }
            for (number, instructions) in lines {
                if number > 0 {
                    print_source(number, "", reply);
                }
                print_instructions(&instructions, reply);
            }
            reply.line("");
        }
    }

    fn in_ptx_order(&self, stretches: &[Stretch], reply: &mut Reply) {
        let (mut current, mut text) = (None, String::new());
        for Stretch { source, instructions } in stretches {
            if let Some((file, line)) = source {
                if current.replace(file) != Some(file) {
                    reply.line(format!("{BOLD}{file}{BOLD:#}"));
                    text = self.sources.read(file).unwrap_or_default();
                }
                let source = line.checked_sub(1).and_then(|line| text.lines().nth(line as usize));
                print_source(*line, source.unwrap_or_default(), reply);
            }
            print_instructions(instructions, reply);
        }
    }
}

fn print_source(number: u32, text: &str, reply: &mut Reply) {
    reply.line(format!("{DIM}{number:>4} │{DIM:#} {text}").trim_end());
}

/// Each after its line number in the PTX.
fn print_instructions(instructions: &[PtxLine], reply: &mut Reply) {
    for (number, text) in instructions {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let indent = if text.ends_with(':') { "" } else { "  " };
        reply.line(format!("     {DIM}│ {number:>14}{DIM:#}  {indent}{ACCENT}{text}{ACCENT:#}"));
    }
}
