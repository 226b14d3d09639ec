//! What every command that runs a kernel shares: opening the device, and reporting the outcome.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Map, Value, json};
use warplab_sim::{Counters, Counts, DEFAULT_BUDGET, Fault, Recording, Views};

use super::progress::Progress;
use super::report::{Report, commas, count, short_shape};
use super::sources::Sources;
use super::{args, page, table, trace};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::files::Output;
use crate::launch::{Launch, Plan};
use crate::validate;

const TRACE_ROWS: usize = 512;
const TRACE_ROWS_IN_JSON: usize = 10_000;
const PRINTED_LINES: usize = 1024;

#[derive(Clone, Copy, PartialEq, Default, clap::ValueEnum)]
pub enum Backend {
    #[default]
    Auto,
    Gpu,
    Sim,
}

impl Backend {
    pub fn open(self, options: warplab_sim::Options) -> Result<Device> {
        match self {
            Self::Auto => Ok(Device::gpu().unwrap_or_else(|_| Device::simulator_with(options))),
            Self::Gpu => Device::gpu(),
            Self::Sim => Ok(Device::simulator_with(options)),
        }
    }
}

pub fn backend_name(device: &Device) -> &'static str {
    if device.is_simulated() { "sim" } else { "gpu" }
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Where it runs")]
pub struct DeviceArgs {
    /// auto is the GPU when one answers, else the simulator, which also finds races and other faults
    #[arg(long, value_enum, default_value_t)]
    pub backend: Backend,
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..), help = format!(
        "Simulated warp instructions without a block finishing, before a loop counts as endless \
         [default: {DEFAULT_BUDGET}]"
    ))]
    pub budget: Option<u64>,
    /// Simulate a job however long it takes
    #[arg(long)]
    pub force: bool,
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Views of a simulated run")]
pub struct ViewArgs {
    /// Print each multiply-add, or else each store, with the thread that did it
    #[arg(long)]
    pub trace: bool,
    /// Count memory traffic, bank conflicts and idle lanes, for each source line
    #[arg(long)]
    pub counters: bool,
    /// Write a page that steps through the run, barrier by barrier
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Show only this block in the trace and the page
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = args::position)]
    pub only_block: Option<[u32; 3]>,
}

pub struct Session {
    pub device: Device,
    pub sources: Sources,
    /// Counts the blocks of a simulated launch.
    pub progress: Progress,
    page: Option<Output>,
    only_block: Option<[u32; 3]>,
}

/// A finished run of a plan.
pub struct Ran<'a> {
    pub plan: &'a Plan<'a>,
    pub printed: &'a str,
    pub faults: &'a [Fault],
    pub views: &'a Views,
    /// Completes "the result ...", if it was checked and is right.
    pub agreement: Option<&'a str>,
}

impl Session {
    pub fn open(
        args: &DeviceArgs,
        views: &ViewArgs,
        sources: Sources,
        report: &mut Report,
    ) -> Result<Self> {
        let viewed = views.trace || views.counters || views.html.is_some();
        if viewed && args.backend == Backend::Gpu {
            return Err(Error::Invalid(
                "--trace, --counters and --html are views of a simulated run; leave out --backend gpu".into(),
            ));
        }
        if views.only_block.is_some() && !views.trace && views.html.is_none() {
            return Err(Error::Invalid("--only-block goes with --trace or --html".into()));
        }
        let page = views.html.as_deref().map(Output::new).transpose()?;
        let progress = Progress::new("blocks");
        let (bar, lookup) = (progress.clone(), sources.clone());
        let options = warplab_sim::Options {
            budget: args.budget.unwrap_or(DEFAULT_BUDGET),
            counters: views.counters,
            trace: views.trace.then_some(if report.is_json() {
                TRACE_ROWS_IN_JSON
            } else {
                TRACE_ROWS
            }),
            record: page.is_some().then_some(page::TOUCHES),
            only_block: views.only_block,
            sources: Some(Arc::new(move |name| lookup.read(name))),
            progress: Some(Arc::new(move |done, total| bar.update(done, total))),
        };
        let mut device = if viewed { Backend::Sim } else { args.backend }.open(options)?;
        if args.force {
            device = device.forced();
        }
        report.set("backend", backend_name(&device));
        report.set("device", device.name());
        Ok(Self { device, sources, progress, page, only_block: views.only_block })
    }

    /// Refuses a result that would be saved over the page.
    pub fn check_apart_from_page(&self, output: &Output) -> Result<()> {
        if self.page.as_ref().is_some_and(|page| page.target == output.target) {
            return Err(Error::Invalid(format!(
                "the page and a result would both be saved as {}",
                output.name.display()
            )));
        }
        Ok(())
    }

    /// What the kernel printed, and its trace. These come before the result.
    pub fn report_course(&self, ran: &Ran, report: &mut Report) -> Result<()> {
        self.progress.clear();
        let launches = &ran.plan.launches;
        let is_launched = |block: &[u32; 3]| {
            launches.iter().any(|launch| (0..3).all(|axis| block[axis] < launch.grid[axis]))
        };
        if let Some(block) = self.only_block.filter(|block| !is_launched(block)) {
            let grid =
                launches.first().map_or("empty".to_owned(), |launch| short_shape(launch.grid));
            return Err(Error::Invalid(format!(
                "there is no block {}: the grid is {grid}",
                commas(&block)
            )));
        }
        report.set("printed", ran.printed);
        let lines: Vec<&str> = ran.printed.lines().collect();
        if !lines.is_empty() {
            let gap = format!("... {} lines in all; --json has every one", lines.len());
            let shown = table::elide(lines.len(), PRINTED_LINES).into_iter();
            let shown: Vec<&str> =
                shown.map(|line| line.map_or(&*gap, |line| lines[line])).collect();
            report.paragraph(shown.join("\n"));
        }
        if let Some(trace) = &ran.views.trace {
            trace::report(trace, ran.plan, self.only_block.is_some(), report);
        }
        Ok(())
    }

    /// The counters and the faults. These come after the result.
    pub fn report_findings(&self, ran: &Ran, report: &mut Report) {
        if let Some(counters) = &ran.views.counters {
            self.report_counters(counters, report);
        }
        self.print_faults(
            ran.faults,
            ran.plan.launches.first().map_or("", |launch| launch.ptx),
            report,
        );
        report.set("faults", self.faults_json(ran.faults));
    }

    /// The launch shape, the backend and the verdict.
    pub fn report_summary(&self, ran: &Ran, report: &mut Report) -> Result<()> {
        let launches = &ran.plan.launches;
        report.set("launches", launches.iter().map(launch_json).collect::<Vec<_>>());
        let named =
            |number: usize| format!("{}: {}", launches[number].entry, describe(&launches[number]));
        for launch in table::elide(launches.len(), 6) {
            report.fact("launch", launch.map_or("...".to_owned(), named));
        }
        if launches.is_empty() {
            report.fact("launch", "none, because an input is empty");
        }
        self.print_backend(report);
        let verdict = match (ran.faults.len(), ran.agreement, self.device.is_simulated()) {
            (0, Some(agreement), true) => format!("the result {agreement}, and no fault was found"),
            (0, Some(agreement), false) => format!("the result {agreement}"),
            (0, None, true) => {
                "no fault was found; there is no reference for the result".to_owned()
            }
            (0, None, false) => "it ran to its end; `--backend sim` looks for races too".to_owned(),
            (n, Some(_), _) => {
                format!("{}, although the result came out right this time", count(n, "fault"))
            }
            (n, None, _) => count(n, "fault"),
        };
        report.verdict(ran.faults.is_empty(), &verdict);

        if let Some(file) = &self.page {
            let facts: Vec<String> =
                launches.first().map(describe).into_iter().chain([verdict]).collect();
            let empty = Recording::default();
            let html = page::render(
                ran,
                ran.views.recording.as_ref().unwrap_or(&empty),
                &self.sources,
                &facts,
            );
            file.write(|writer| writer.write_all(html.as_bytes()))?;
            report.fact("page", file.name.display());
        }
        Ok(())
    }

    fn report_counters(&self, counters: &Counters, report: &mut Report) {
        let named = |counts: &Counts| -> Map<String, Value> {
            counts.named().into_iter().map(|(name, count)| (name.into(), count.into())).collect()
        };
        let lines = counters.lines.iter().map(|(location, counts)| {
            let mut line = named(counts);
            line.insert("location".into(), self.sources.place(location).into());
            line
        });
        report.set("counters", named(&counters.total));
        report.set("counters_by_line", lines.collect::<Vec<_>>());
        super::counters::print(counters, &self.sources, report);
    }

    pub fn print_backend(&self, report: &mut Report) {
        report.fact("backend", format!("{} ({})", backend_name(&self.device), self.device.name()));
    }

    pub fn print_faults(&self, faults: &[Fault], ptx: &str, report: &mut Report) {
        for fault in faults {
            report.paragraph(super::faults::render(fault, &self.sources, ptx));
        }
    }

    pub fn faults_json(&self, faults: &[Fault]) -> Vec<Value> {
        let fault_json = |fault: &Fault| {
            let accesses = fault.parties.iter().map(|party| {
                json!({
                    "block": party.thread.block,
                    "thread": party.thread.thread,
                    "location": self.sources.place(&party.location),
                    "message": party.label,
                })
            });
            json!({
                "kind": fault.kind.name(),
                "location": fault.location.as_ref().map(|location| self.sources.place(location)),
                "message": fault.message,
                "count": fault.count,
                "array": fault.target.as_ref().map(|target| &target.array),
                "index": fault.target.as_ref().map(|target| target.index),
                "accesses": accesses.collect::<Vec<_>>(),
                "cure": fault.cure,
            })
        };
        faults.iter().map(fault_json).collect()
    }
}

fn launch_json(launch: &Launch) -> Value {
    json!({"entry": launch.entry, "grid": launch.grid, "block": launch.block})
}

/// Such as `4 blocks (2x2) of 2 threads`.
fn describe(launch: &Launch) -> String {
    let amount = |sides: [u32; 3], noun: &str| match sides {
        [_, 1, 1] => count(sides[0], noun),
        _ => format!("{} ({})", count(validate::volume(sides), noun), short_shape(sides)),
    };
    format!("{} of {}", amount(launch.grid, "block"), amount(launch.block, "thread"))
}
