//! `show`: a kernel's source, with the PTX that each line became.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::{Value, json};
use warplab_sim::{Entry, Module};

use super::args::{element, kernel_name};
use super::report::{ACCENT, BOLD, DIM, Report};
use super::sources::{PtxArgs, Sources};
use super::table::{indent, table};
use crate::catalogue::Kernel;
use crate::device::Device;
use crate::error::Result;
use crate::launch::{Element, Launch};
use crate::{ops, validate};

#[derive(clap::Args)]
pub struct Args {
    /// A built-in kernel
    #[arg(value_parser = kernel_name(), hide_possible_values = true, required_unless_present = "ptx")]
    kernel: Option<&'static Kernel>,
    /// The type, where the kernel has several
    #[arg(long = "type", value_name = "TYPE", value_parser = element())]
    element: Option<Element>,
    /// Keep the instructions in the order of the PTX, and repeat source lines instead
    #[arg(long)]
    ptx_order: bool,
    #[command(flatten)]
    ptx: PtxArgs,
}

/// A line of the PTX, after its number.
type PtxLine<'a> = (u32, &'a str);

/// The instructions of each line of a source file.
type ByLine<'a> = BTreeMap<u32, Vec<PtxLine<'a>>>;

/// Instructions that come from one source line, or from none.
struct Run<'a> {
    source: Option<(Arc<str>, u32)>,
    instructions: Vec<PtxLine<'a>>,
}

pub fn run(args: &Args, report: &mut Report) -> Result<()> {
    let (own, sources) = args.ptx.load()?;
    let mut shown = Vec::new();
    if let Some(kernel) = args.kernel {
        report.set("kernel", kernel.name);
        // The example's plan says which entries the kernel launches.
        let (example, options) = (kernel.example)()?;
        let element =
            args.element.or(kernel.types.iter().copied().find(|&ty| ty == example.element));
        let example = example.retyped(element.unwrap_or(kernel.types[0]))?;
        let mut prepared =
            ops::run::prepare(kernel, Device::simulator().info(), &example, options)?;
        if let Some(own) = &own {
            own.stand_in().replace(&mut prepared.plan.launches)?;
        }
        report.paragraph(format!(
            "{BOLD}{}{BOLD:#}: {}",
            prepared.kernel.name, prepared.kernel.summary
        ));
        // The kernel itself comes before those that only prepare its input or finish its output.
        let is_itself = |entry: &str| entry.starts_with(prepared.kernel.name);
        prepared
            .plan
            .launches
            .sort_by_key(|Launch { entry, .. }| (!is_itself(entry), entry.clone()));
        prepared.plan.launches.dedup_by(|one, other| one.entry == other.entry);
        for launch in &prepared.plan.launches {
            let module = Module::parse(launch.ptx)?;
            let entry = validate::entry(&module, &launch.entry)?;
            let listing = Listing { ptx: launch.ptx, module: &module, entry, sources: &sources };
            shown.push(listing.print(launch.dynamic_shared_bytes, args.ptx_order, report));
        }
    } else if let Some(own) = &own {
        let listing =
            Listing { ptx: &own.text, module: &own.module, entry: own.entry()?, sources: &sources };
        shown.push(listing.print(0, args.ptx_order, report));
    }
    report.set("entries", shown);
    Ok(())
}

struct Listing<'a> {
    ptx: &'a str,
    module: &'a Module,
    entry: &'a Entry,
    sources: &'a Sources,
}

impl Listing<'_> {
    /// Returns the same as JSON.
    fn print(&self, dynamic_shared_bytes: u32, ptx_order: bool, report: &mut Report) -> Value {
        let Entry { name, parameters, shared, .. } = self.entry;
        let parameters: Vec<_> =
            parameters.iter().map(|p| [p.name.clone(), validate::parameter_type(p)]).collect();
        let mut shared: Vec<_> =
            shared.iter().map(|array| (array.name.as_str(), array.bytes)).collect();
        shared.extend(
            (dynamic_shared_bytes > 0).then_some(("dynamic", dynamic_shared_bytes as usize)),
        );
        report.paragraph(format!("{BOLD}.entry {name}{BOLD:#}, for {}", self.module.target));
        report.paragraph(format!(
            "Parameters (a slice is two: a pointer, then a length)\n{}",
            indent(&table(parameters.clone(), 0..0))
        ));
        let rows = shared.iter().map(|(name, bytes)| [name.to_string(), format!("{bytes} bytes")]);
        let rows = if shared.is_empty() { "none".to_owned() } else { table(rows, 1..) };
        report.paragraph(format!("Shared memory\n{}", indent(&rows)));
        let runs = self.runs();
        if ptx_order {
            self.in_ptx_order(&runs, report);
        } else {
            self.in_source_order(&runs, report);
        }
        let run_json = |run: &Run| {
            json!({
                "location": run.source.as_ref().map(|(file, line)| format!("{file}:{line}")),
                "ptx": run.instructions.iter().map(|(_, text)| text).collect::<Vec<_>>(),
            })
        };
        json!({
            "entry": name,
            "target": self.module.target,
            "parameters": parameters.iter().map(|[name, ty]| json!({"name": name, "type": ty})).collect::<Vec<_>>(),
            "shared": shared.iter().map(|(name, bytes)| json!({"name": name, "bytes": bytes})).collect::<Vec<_>>(),
            "lines": runs.iter().map(run_json).collect::<Vec<_>>(),
        })
    }

    /// The entry's body, without declarations and line tables. A label goes with what follows it.
    fn runs(&self) -> Vec<Run<'_>> {
        let lines = (1..).zip(self.ptx.lines().map(str::trim));
        let entry = lines.filter(|(number, _)| self.entry.lines.contains(number));
        let body: Vec<PtxLine> =
            entry.skip_while(|(_, text)| !text.contains('{')).skip(1).collect();
        let last_operands: HashSet<&str> = body
            .iter()
            .filter_map(|(_, text)| text.strip_suffix(';')?.split_whitespace().last())
            .collect();
        let (mut runs, mut labels) = (Vec::<Run>::new(), Vec::new());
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
            if runs.last().is_none_or(|run| source.is_some() && run.source != source) {
                runs.push(Run { source, instructions: vec![] });
            }
            let run = runs.last_mut().expect("one was just pushed");
            run.instructions.extend(labels.drain(..).chain([(number, code)]));
        }
        runs
    }

    /// Each file whole, so that it reads as it was written.
    fn in_source_order(&self, runs: &[Run], report: &mut Report) {
        let mut files: Vec<(Option<&str>, ByLine)> = Vec::new();
        for run in runs {
            let (file, line) =
                run.source.as_ref().map_or((None, 0), |(file, line)| (Some(&**file), *line));
            let place = files.iter().position(|(known, _)| *known == file).unwrap_or_else(|| {
                files.push((file, BTreeMap::new()));
                files.len() - 1
            });
            files[place].1.entry(line).or_default().extend(&run.instructions);
        }
        for (file, mut lines) in files {
            report.line(format!("{BOLD}{}{BOLD:#}", file.unwrap_or("With no source line")));
            let text = file.and_then(|file| self.sources.read(file));
            if let (Some(file), None) = (file, &text) {
                report.note(format!("{file} was not found; --source DIR says where it is"));
            }
            for (number, source) in (1..).zip(text.unwrap_or_default().lines()) {
                print_source(number, source, report);
                print_instructions(&lines.remove(&number).unwrap_or_default(), report);
            }
            for (number, instructions) in lines {
                if number > 0 {
                    print_source(number, "", report);
                }
                print_instructions(&instructions, report);
            }
            report.line("");
        }
    }

    fn in_ptx_order(&self, runs: &[Run], report: &mut Report) {
        let (mut current, mut text) = (None, String::new());
        for Run { source, instructions } in runs {
            if let Some((file, line)) = source {
                if current.replace(file) != Some(file) {
                    report.line(format!("{BOLD}{file}{BOLD:#}"));
                    text = self.sources.read(file).unwrap_or_default();
                }
                let source = line.checked_sub(1).and_then(|line| text.lines().nth(line as usize));
                print_source(*line, source.unwrap_or_default(), report);
            }
            print_instructions(instructions, report);
        }
    }
}

fn print_source(number: u32, text: &str, report: &mut Report) {
    report.line(format!("{DIM}{number:>4} │{DIM:#} {text}").trim_end());
}

/// Each after its line number in the PTX.
fn print_instructions(instructions: &[PtxLine], report: &mut Report) {
    for (number, text) in instructions {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let indent = if text.ends_with(':') { "" } else { "  " };
        report.line(format!("     {DIM}│ {number:>14}{DIM:#}  {indent}{ACCENT}{text}{ACCENT:#}"));
    }
}
