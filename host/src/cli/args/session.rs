//! What every command that runs a kernel shares: opening the device, and reporting the outcome.

use std::path::PathBuf;
use std::sync::Arc;

use warplab_sim::{Settings, Watch};

use super::values;
use crate::array::Array;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::files::{ArrayOutput, Output};
use crate::simulator::patience;
use crate::simulator::schedules::Schedules;
use crate::views::page;
use crate::views::progress::Progress;
use crate::views::ran::Ran;
use crate::views::reply::{Reply, commas, count, short_shape};
use crate::views::sources::Sources;

const TRACE_ROWS: usize = 512;
const TRACE_ROWS_IN_JSON: usize = 10_000;
/// With nothing asked for but an estimate, a job that takes the simulator longer is only sampled.
const ESTIMATE_SECONDS: f64 = 4.0;

#[derive(Clone, Copy, PartialEq, Default, clap::ValueEnum)]
pub enum BackendChoice {
    #[default]
    Auto,
    Gpu,
    Sim,
}

impl BackendChoice {
    pub fn open(self, settings: Settings, reply: &mut Reply) -> Result<Device> {
        match self {
            Self::Auto => {
                let (device, passed_over) = Device::gpu_or_simulator(settings);
                if let Some(why) = passed_over {
                    reply.note(format!("using the simulator, because {why}"));
                }
                Ok(device)
            }
            Self::Gpu => Device::gpu_with(settings),
            Self::Sim => Ok(Device::simulator_with(settings)),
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
    pub backend: BackendChoice,
    /// Fail once this many simulated warp instructions run with no block finishing [default: only in an endless loop]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub budget: Option<u64>,
    /// Simulate a job however long it takes
    #[arg(long)]
    pub force: bool,
    /// Fail on a warning too
    #[arg(long)]
    pub deny_warnings: bool,
    /// Simulate N other orders of blocks, warps and lanes too. A wrong result in any fails, and another result is a warning
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1000))]
    pub schedules: Option<u64>,
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Views of a simulated run")]
pub struct ViewArgs {
    /// Print each multiply-add, or else each store, with the thread that did it
    #[arg(long)]
    pub trace: bool,
    /// Count instructions, memory traffic, bank conflicts and idle lanes, for each source line
    #[arg(long)]
    pub counters: bool,
    /// Predict the time on an H100, and say what limits it. A long job is only sampled
    #[arg(long)]
    pub estimate: bool,
    /// Write a page that steps through the run, barrier by barrier
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Show only this block in the trace and the page
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = values::position)]
    pub only_block: Option<[u32; 3]>,
}

pub struct Session {
    pub device: Device,
    pub sources: Sources,
    /// Counts the blocks of a simulated launch.
    pub progress: Progress,
    pub denies_warnings: bool,
    page: Option<Output>,
    only_block: Option<[u32; 3]>,
}

impl Session {
    pub fn open(
        args: &DeviceArgs,
        views: &ViewArgs,
        sources: Sources,
        reply: &mut Reply,
    ) -> Result<Self> {
        let viewed = views.trace || views.counters || views.html.is_some();
        if viewed && args.backend == BackendChoice::Gpu {
            return Err(Error::Invalid(
                "--trace, --counters and --html are views of a simulated run; leave out --backend gpu".into(),
            ));
        }
        if views.estimate && args.backend == BackendChoice::Gpu {
            return Err(Error::Invalid(
                "--estimate comes from a simulated run; leave out --backend gpu, or measure with `bench`".into(),
            ));
        }
        if args.schedules.is_some() && args.backend == BackendChoice::Gpu {
            return Err(Error::Invalid(
                "only the simulator can choose the order for --schedules; leave out --backend gpu"
                    .into(),
            ));
        }
        if views.only_block.is_some() && !views.trace && views.html.is_none() {
            return Err(Error::Invalid("--only-block goes with --trace or --html".into()));
        }
        let page = views.html.as_deref().map(Output::for_page).transpose()?;
        let progress = Progress::new("blocks");
        let (bar, lookup) = (progress.clone(), sources.clone());
        let trace_rows = if reply.is_json() { TRACE_ROWS_IN_JSON } else { TRACE_ROWS };
        let settings = Settings {
            budget: args.budget,
            is_thorough: args.deny_warnings,
            watch: Watch {
                profiler: match page {
                    Some(_) => Some(warplab_estimate::profiler(views.counters)),
                    None => views.counters.then(warplab_estimate::counter),
                },
                trace: views.trace.then_some(trace_rows),
                record: page.is_some().then_some(page::ROOM),
                only_block: views.only_block,
            },
            read_source: Some(Arc::new(move |name| lookup.read(name))),
            show_progress: Some(Arc::new(move |done, total| bar.update(done, total))),
            ..Settings::default()
        };
        let schedules = args.schedules.map_or(Schedules::InOrder, Schedules::Asked);
        let needs_whole_run = viewed || args.schedules.is_some();
        let whole_seconds =
            if needs_whole_run { patience::LIMIT.as_secs_f64() } else { ESTIMATE_SECONDS };
        let estimating = views.estimate.then_some(whole_seconds);
        let backend =
            if needs_whole_run || views.estimate { BackendChoice::Sim } else { args.backend };
        let mut device = backend.open(settings, reply)?;
        (device.schedules, device.estimating) = (schedules, estimating);
        if args.force {
            device = device.forced();
        }
        reply.set("backend", backend_name(&device));
        reply.set("device", device.name());
        let (denies_warnings, only_block) = (args.deny_warnings, views.only_block);
        let session = Self { device, sources, progress, denies_warnings, page, only_block };
        session.check_page_spares([session.sources.ptx_name()])?;
        Ok(session)
    }

    pub fn passes(&self, ran: &Ran) -> bool {
        ran.faults.is_empty() && (ran.warnings.is_empty() || !self.denies_warnings)
    }

    /// A verdict, and the number of warnings if there are any.
    pub fn with_warnings(&self, verdict: String, warnings: usize) -> String {
        match (warnings, self.denies_warnings) {
            (0, _) => verdict,
            (_, false) => format!("{verdict}; {}", count(warnings, "warning")),
            (_, true) => format!("{} under --deny-warnings; {verdict}", count(warnings, "warning")),
        }
    }

    /// Refuses a page that would be saved over one of these inputs.
    pub fn check_page_spares<'a>(&self, inputs: impl IntoIterator<Item = &'a str>) -> Result<()> {
        match &self.page {
            Some(page) if inputs.into_iter().any(|input| page.replaces(input)) => {
                Err(Error::Invalid(format!(
                    "{} is read, and the page would replace it",
                    page.name.display()
                )))
            }
            _ => Ok(()),
        }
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
    pub fn print_course(&self, ran: &Ran, reply: &mut Reply) -> Result<()> {
        self.progress.clear();
        let launches = &ran.outline.work.launches;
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
        ran.print_course(self.only_block.is_some(), reply);
        Ok(())
    }

    pub fn print_findings(&self, ran: &Ran, reply: &mut Reply) {
        let estimating = self.device.estimating;
        if estimating.is_some() && ran.views.estimate.is_none() {
            reply.note("there is no estimate, because a fault ended the sample");
        } else if ran.is_sample && estimating.is_some_and(|it| it > ESTIMATE_SECONDS) {
            reply.note("the other views need a whole run; use a smaller size, or --force");
        }
        ran.print_findings(estimating.is_some(), &self.sources, reply);
    }

    /// The launch shape, the backend and the verdict. Also writes the page.
    pub fn print_summary(&self, ran: &Ran, reply: &mut Reply) -> Result<()> {
        ran.print_launches(reply);
        self.print_backend(reply);
        let verdict =
            self.with_warnings(ran.verdict(self.device.is_simulated()), ran.warnings.len());
        match self.passes(ran) {
            true if ran.is_sample => reply.no_verdict(&verdict),
            passes => reply.verdict(passes, &verdict),
        }
        if let Some(file) = &self.page {
            let html = page::render(ran, &self.sources, (reply.status, verdict), self.only_block);
            page::save(file, &html, reply);
        }
        Ok(())
    }

    pub fn print_backend(&self, reply: &mut Reply) {
        reply.fact("backend", format!("{} ({})", backend_name(&self.device), self.device.name()));
    }
}

/// A result that cannot be trusted does not replace a file.
pub fn save(
    out: &ArrayOutput,
    ran: &Ran,
    trusted: Option<&Array>,
    sixteen_bits: bool,
    reply: &mut Reply,
) -> Result<()> {
    let name = out.file.name.display();
    if ran.is_sample {
        reply.note(format!("{name} was not written, because the job was only sampled"));
    } else if let Some(array) = trusted {
        out.save(array, sixteen_bits)?;
        reply.fact("saved", name);
    } else {
        reply.note(format!("{name} was not written, because the run failed"));
    }
    Ok(())
}
