//! `show`: a kernel's source, with the PTX that each line became.

use warplab_runtime::raw::Launch;

use super::args::ptx::PtxArgs;
use super::args::values::{element, kernel_name};
use crate::device::Device;
use crate::error::Result;
use crate::ops::kernel::{Kernel, Overrides};
use crate::run;
use crate::scalar::Element;
use crate::views::listing::Listing;
use crate::views::reply::{BOLD, Reply};

#[derive(clap::Args)]
pub struct Args {
    /// A built-in kernel
    #[arg(value_parser = kernel_name(), hide_possible_values = true, required_unless_present = "own")]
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

pub fn run(args: &Args, reply: &mut Reply) -> Result<()> {
    let (own, sources) = args.ptx.load(reply)?;
    let mut shown = Vec::new();
    if let Some(kernel) = args.kernel {
        reply.set("kernel", kernel.name);
        // A dry run of the example says which entries the kernel launches.
        let (example, overrides) = (kernel.example)(Overrides::default())?;
        let element =
            args.element.or(kernel.types.iter().copied().find(|&ty| ty == example.element));
        let example = example.retyped(element.unwrap_or(kernel.types[0]))?;
        let (h100, stand_in) = (Device::simulator(), own.as_ref().map(|own| own.stand_in()));
        let task = run::task(kernel, &example, overrides, stand_in);
        let dry_run = |stream: &_| task.work(stream, &task.upload(stream)?);
        let mut launches = warplab_runtime::Device::dry_run(h100.info(), dry_run)?.0.launches;
        let chosen = kernel.choose(h100.info(), example.element, &example.shape)?;
        reply.paragraph(format!("{BOLD}{}{BOLD:#}: {}", chosen.name, chosen.summary));
        // The kernel itself comes before those that only prepare its input or finish its output.
        let is_itself = |entry: &str| entry.starts_with(&chosen.name.replace('-', "_"));
        launches.sort_by_key(|Launch { entry, .. }| (!is_itself(entry), entry.clone()));
        launches.dedup_by(|one, other| one.entry == other.entry);
        for launch in &launches {
            let entry = launch.module.entry(&launch.entry)?;
            let listing = Listing { module: &launch.module, entry, sources: &sources };
            shown.push(listing.print(launch.dynamic_shared_bytes, args.ptx_order, reply));
        }
    } else if let Some(own) = &own {
        let listing = Listing { module: &own.module, entry: own.entry()?, sources: &sources };
        shown.push(listing.print(0, args.ptx_order, reply));
    }
    reply.set("entries", shown);
    Ok(())
}
