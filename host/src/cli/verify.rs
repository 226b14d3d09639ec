//! `verify`: every kernel on many awkward shapes.

use std::path::PathBuf;

use serde_json::json;

use super::args::ptx::{PtxArgs, UserPtx};
use super::args::session::{DeviceArgs, Session, ViewArgs};
use super::args::shape::ShapeArgs;
use super::args::values::{element, kernel_name};
use crate::catalogue::KERNELS;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::ops::kernel::Kernel;
use crate::scalar::Element;
use crate::units::shape_text;
use crate::verify::{self, Case, Trial};
use crate::views::faults;
use crate::views::progress::Progress;
use crate::views::reply::{BAD, BOLD, DIM, GOOD, Reply, Status, commas, count, dimensions};

#[derive(clap::Args)]
pub struct Args {
    /// The kernels to verify [default: all that can run here]
    #[arg(value_name = "KERNEL", value_parser = kernel_name(), hide_possible_values = true)]
    kernels: Vec<&'static Kernel>,
    /// Only this type [default: all that the kernel has]
    #[arg(long = "type", value_name = "TYPE", value_parser = element())]
    element: Option<Element>,
    #[command(flatten)]
    shape: ShapeArgs,
    #[command(flatten)]
    device: DeviceArgs,
    #[command(flatten)]
    ptx: PtxArgs,
}

pub fn run(args: &Args, reply: &mut Reply) -> Result<()> {
    reply.found_nothing_yet();
    if let [only] = args.kernels[..] {
        reply.set("kernel", only.name);
    } else if args.ptx.is_given() {
        return Err(Error::Invalid(
            "name the one kernel that yours stands in for, as in `warplab verify tiled --ptx mine.ptx`".into(),
        ));
    }
    let (ptx, sources) = args.ptx.load(reply)?;
    let session = Session::open(&args.device, &ViewArgs::default(), sources, reply)?;
    session.progress.clear();
    let (device, stand_in) = (&session.device, ptx.as_ref().map(UserPtx::stand_in));
    let work = work(args, ptx.as_ref(), device)?;

    let progress = Progress::new("cases");
    let total: usize = work.iter().map(|(_, cases)| cases.len()).sum();
    let width = work.iter().map(|(kernel, _)| kernel.name.len()).max().unwrap_or(0);
    let (mut done, mut rows, mut all_faults, mut failed) = (0, Vec::new(), Vec::new(), 0);
    let (mut all_warnings, mut any_unchecked) = (Vec::new(), None);
    for (kernel, cases) in work {
        let name = kernel.name;
        if cases.is_empty() {
            reply.line(format!("{name:<width$}  {DIM}skipped{DIM:#}: needs {}", kernel.needs));
            rows.push(json!({"name": name, "status": Status::Unsupported, "cases": 0}));
            continue;
        }
        let Trial { failed: failure, seed, unchecked, faults, warnings, module } =
            verify::try_cases(
                kernel,
                device,
                &cases,
                stand_in,
                session.denies_warnings,
                |passed| {
                    progress.update((done + passed) as u64, total as u64);
                },
            )?;
        done += cases.len();
        all_warnings.extend(faults::json(&warnings, &session.sources));
        let Some(case) = failure else {
            faults::print(&warnings, &[], &session.sources, module.as_deref(), reply);
            let (status, word) = match unchecked {
                None => (Status::Pass, format!("{GOOD}pass{GOOD:#}")),
                Some(_) => (Status::Unchecked, format!("{BOLD}not checked{BOLD:#}")),
            };
            reply.line(format!("{name:<width$}  {word}: {}", count(cases.len(), "case")));
            rows.push(json!({"name": name, "status": status, "cases": cases.len()}));
            any_unchecked = any_unchecked.or(unchecked);
            continue;
        };
        let (shape, command) = (shape_text(&case.shape), command(kernel, &case, args, seed));
        reply.paragraph(format!(
            "{name:<width$}  {BAD}fail{BAD:#}: the smallest shape that fails is {shape}"
        ));
        faults::print(&warnings, &faults, &session.sources, module.as_deref(), reply);
        reply.line(format!("To see it again:\n  {BOLD}{command}{BOLD:#}"));
        let faults = faults::json(&faults, &session.sources);
        rows.push(json!({"name": name, "status": Status::Fail, "shape": case.shape, "command": command, "faults": faults}));
        if failed == 0 {
            reply.set("shape", &case.shape);
            reply.set("command", command);
        }
        all_faults.extend(faults);
        failed += 1;
    }
    progress.clear();

    reply.set("kernels", rows);
    reply.set("faults", all_faults);
    reply.line("");
    session.print_backend(reply);
    if ptx.is_some() && !device.is_simulated() {
        reply.fact("checks", "the simulator's, for races and other faults, before the GPU ran");
    }
    let verdict = if failed == 0 { count(total, "case") } else { count(failed, "kernel") };
    let verdict = session.with_warnings(verdict, all_warnings.len());
    match any_unchecked.filter(|_| failed == 0) {
        Some(why) => reply.no_verdict(why),
        None => reply.verdict(failed == 0, verdict),
    }
    reply.set("warnings", all_warnings);
    Ok(())
}

/// The cases of each kernel. One that was not asked for by name and cannot run here has none.
fn work(
    args: &Args,
    ptx: Option<&UserPtx>,
    device: &Device,
) -> Result<Vec<(&'static Kernel, Vec<Case>)>> {
    let named = !args.kernels.is_empty();
    let mut work = Vec::new();
    for &kernel in if named { &args.kernels[..] } else { &KERNELS } {
        let overrides = args.shape.overrides(kernel, ptx.is_some())?;
        let (kernel, overrides) =
            ptx.map_or((kernel, overrides), |ptx| ptx.stand_in().fit(kernel, overrides));
        let types = match (args.element, ptx) {
            (Some(element), _) if named || kernel.types.contains(&element) => vec![element],
            (Some(_), _) => continue,
            (None, Some(ptx)) => ptx.stand_in().likely_types(kernel),
            (None, None) => kernel.types.to_vec(),
        };
        let runs = named || kernel.needs.met_by(device.info().sm);
        let types = if runs { &types[..] } else { &[] };
        work.push((kernel, verify::cases_on(device, kernel, types, overrides, ptx.is_some())));
    }
    Ok(work)
}

/// The command that runs this case alone, quoted for a shell. `seed` is that of an order in which it fails.
fn command(kernel: &Kernel, case: &Case, args: &Args, seed: Option<u64>) -> String {
    let shape = |sides: [u32; 3]| commas(&sides[..dimensions(&sides)]);
    let tile = |sides: [u32; 2]| shape_text(&sides[usize::from(sides[0] == sides[1])..]);
    let path = |path: &PathBuf| path.display().to_string();
    let flags = [
        ("--size", Some(shape_text(&case.shape))),
        (
            "--values",
            (!kernel.operation.usage().inputs.is_empty()).then(|| case.values.name().to_owned()),
        ),
        ("--type", (kernel.types.len() > 1).then(|| case.element.to_string())),
        ("--tile", case.overrides.tile.map(tile)),
        ("--grid", case.overrides.grid.map(shape)),
        ("--block", case.overrides.block.map(shape)),
        ("--crate", args.ptx.folder.as_ref().map(path)),
        ("--arch", args.ptx.arch.map(str::to_owned)),
        ("--ptx", args.ptx.ptx.as_ref().map(path)),
        ("--entry", args.ptx.entry.clone()),
        ("--source", args.ptx.source.as_ref().map(path)),
        ("--budget", args.device.budget.map(|budget| budget.to_string())),
        ("--schedules", args.device.schedules.or(seed).map(|count| count.to_string())),
        ("--backend", Some(if case.on_gpu { "gpu" } else { "sim" }.to_owned())),
    ];
    let flag = |(flag, value): (&str, Option<String>)| {
        let value = value?;
        let joint = if value.starts_with('-') { '=' } else { ' ' };
        Some(format!(" {flag}{joint}{}", quote(&value)))
    };
    let flags: String = flags.into_iter().filter_map(flag).collect();
    let denial = if args.device.deny_warnings { " --deny-warnings" } else { "" };
    let mask = if case.is_causal { " --causal" } else { "" };
    format!("warplab {}{mask}{flags}{denial}", kernel.name)
}

fn quote(word: &str) -> String {
    if word.chars().all(|c| c.is_ascii_alphanumeric() || "_-./,".contains(c)) {
        word.to_owned()
    } else if !cfg!(windows) {
        format!("'{}'", word.replace('\'', r"'\''"))
    } else if word.contains(['$', '`']) {
        // PowerShell would expand these between double quotes, and cmd has no single ones.
        format!("'{}'", word.replace('\'', "''"))
    } else if let Some(folder) = word.strip_suffix('\\') {
        // A backslash would escape the closing quote.
        format!("\"{folder}/\"")
    } else {
        format!("\"{word}\"")
    }
}
