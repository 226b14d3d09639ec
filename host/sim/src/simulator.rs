//! The simulated GPU as its caller sees it: memory that lasts, and launches over it.

mod buffers;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use warplab_ptx::{Entry, Module, Type, ValidLaunch};

pub use self::buffers::{Buffer, Contents};
use crate::checks::{Storage, resources};
use crate::error::{Error, Result};
use crate::kernel::LoadedModule;
use crate::machine;
use crate::memory::{Bytes, address};
use crate::report::{Findings, Footprint};
use crate::settings::Settings;
use crate::threads::Grid;
use crate::views::{Viewers, Views, Watch};

/// It can serve any number of launches, and keeps nothing of one but what it left in memory.
pub struct Simulator {
    settings: Settings,
    global: Storage,
    /// By the module's address, which stays its own because each entry keeps its module alive.
    modules: FxHashMap<usize, LoadedModule>,
    viewers: Viewers,
    buffers_made: usize,
}

impl Simulator {
    pub fn new(settings: Settings) -> Self {
        let viewers = Viewers::new(settings.watch);
        let (global, modules) = Default::default();
        Self { settings, global, modules, viewers, buffers_made: 0 }
    }

    /// From now on, each launch leaves its footprints to be taken.
    pub fn with_footprints(mut self) -> Self {
        self.global.footprints = Some(Vec::new());
        self
    }

    pub fn take_footprints(&mut self) -> Vec<Footprint> {
        self.global.footprints.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Runs a kernel to its end. `arguments` are the little-endian bytes of its parameters.
    ///
    /// A module is loaded by its first launch, and its variables last until `unload`.
    pub fn launch(&mut self, launch: &ValidLaunch, arguments: &[Vec<u8>]) -> Result<Findings> {
        let Self { settings, global, modules, viewers, .. } = self;
        check_arguments(launch.entry(), arguments)?;
        let module = load(modules, launch.module());
        let kernel =
            module.kernel(launch.entry(), &mut global.regions, settings.read_source.as_ref())?;
        for (&index, bytes) in kernel.parameters.iter().zip(arguments) {
            global.regions[index].bytes = Bytes::copy_of(bytes);
        }
        let grid = Grid::new(kernel, launch, arguments, settings.sample.is_some())?;
        let is_rough = viewers.are_rough() && !kernel.uses_heap && !grid.is_sampled;
        if !is_rough {
            viewers.each(|viewer| viewer.preparing(&grid, launch));
        } else if viewers.is_new(launch) {
            viewers.each(|viewer| viewer.preparing(&grid, launch));
            let sample = Grid::new(kernel, launch, arguments, true)?;
            machine::sample_first(&sample, global, viewers, settings)?;
        } else {
            viewers.rest();
        }
        let mut findings = machine::run(&grid, global, viewers, settings)?;
        findings.warnings.extend(resources::aliased_arrays(&grid));
        if settings.is_thorough {
            findings.faults.extend(resources::too_many_registers(&grid, launch));
        }
        Ok(findings)
    }

    /// Tries a launch under other settings, on a copy of memory and with nobody watching. `look`
    /// is shown what it left, and then all is as it was.
    pub fn rehearse<T>(
        &mut self,
        (launch, arguments): (&ValidLaunch, &[Vec<u8>]),
        change: impl FnOnce(&mut Settings),
        look: impl FnOnce(Findings, &mut Self) -> T,
    ) -> Result<T> {
        // Its variables are placed now, so that they last.
        let (module, source) =
            (load(&mut self.modules, launch.module()), &self.settings.read_source);
        module.kernel(launch.entry(), &mut self.global.regions, source.as_ref())?;
        let mut copy = Self::new(Settings { watch: Watch::default(), ..self.settings.clone() });
        (copy.global, copy.modules) = (self.global.fork(), std::mem::take(&mut self.modules));
        change(&mut copy.settings);
        let seen = copy.launch(launch, arguments).map(|findings| look(findings, &mut copy));
        self.modules = copy.modules;
        seen
    }

    /// Fills the start of one of a module's constant or global variables, by its position among them.
    /// `element` is the type of the values, if they are all of one.
    pub fn set_variable(
        &mut self,
        module: &Arc<Module>,
        variable: usize,
        element: Option<Type>,
        bytes: &[u8],
    ) -> Result<()> {
        let index = load(&mut self.modules, module).variable(variable, &mut self.global.regions)?;
        self.global.regions[index].declared = element;
        self.write(address::of_region(index), bytes)
    }

    /// The address of one of a module's constant or global variables, by its position among them.
    pub fn variable(&mut self, module: &Arc<Module>, variable: usize) -> Result<u64> {
        let index = load(&mut self.modules, module).variable(variable, &mut self.global.regions)?;
        Ok(address::of_region(index))
    }

    /// Frees a module's variables, and forgets its decoded kernels.
    pub fn unload(&mut self, module: &Arc<Module>) {
        let loaded = self.modules.remove(&Arc::as_ptr(module).addr());
        loaded.iter().flat_map(LoadedModule::regions).for_each(|index| self.global.remove(index));
    }

    /// For the launches to come. Views are changed by [`watch`](Self::watch).
    pub fn settings(&mut self) -> &mut Settings {
        &mut self.settings
    }

    /// Starts to watch afresh, and returns what was watched until now.
    pub fn watch(&mut self, watch: Watch) -> Views {
        std::mem::replace(&mut self.viewers, Viewers::new(watch)).finish(&self.global)
    }

    /// What the profiler has seen since this was last called. The other views go on.
    pub fn take_profile(&mut self) -> Views {
        Views { profiler: self.viewers.replace_profiler(self.settings.watch), ..Views::default() }
    }

    /// What [`Settings::watch`] asked for, over all the launches.
    pub fn into_views(mut self) -> Views {
        self.watch(Watch::default())
    }
}

fn load<'a>(
    modules: &'a mut FxHashMap<usize, LoadedModule>,
    module: &Arc<Module>,
) -> &'a mut LoadedModule {
    modules.entry(Arc::as_ptr(module).addr()).or_insert_with(|| LoadedModule::new(module.clone()))
}

fn check_arguments(entry: &Entry, arguments: &[Vec<u8>]) -> Result<()> {
    let refuse = |cause: String| Err(Error::invalid(*entry.lines.start(), cause));
    let (wanted, given) = (entry.parameters.len(), arguments.len());
    if wanted != given {
        return refuse(format!("`{}` takes {wanted} arguments, not {given}", entry.name));
    }
    for (parameter, bytes) in entry.parameters.iter().zip(arguments) {
        let (wanted, given) = (parameter.bytes, bytes.len());
        if wanted != given {
            return refuse(format!("`{}` takes {wanted} bytes, not {given}", parameter.name));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests;
