//! The simulated GPU as its caller sees it: memory that lasts, and launches over it.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use warplab_ptx::{Entry, Module, Type, ValidLaunch};

use crate::checks::{Storage, resources, uninitialised};
use crate::error::{Error, Result};
use crate::kernel::LoadedModule;
use crate::machine;
use crate::memory::{BufferInfo, Region, Source, address};
use crate::report::{Fault, Findings, Footprint, Memory};
use crate::settings::Settings;
use crate::threads::Grid;
use crate::views::{Viewers, Views, Watch};

/// A row-major array in global memory.
pub struct Buffer<'a> {
    pub name: &'a str,
    pub element: Type,
    pub shape: &'a [usize],
    pub contents: Contents<'a>,
}

#[derive(Clone, Copy)]
pub enum Contents<'a> {
    Bytes(&'a [u8]),
    /// The same, and a kernel that writes to them gets a warning.
    Input(&'a [u8]),
    Zeros,
    Uninitialised,
}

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

    /// Returns the buffer's address.
    pub fn allocate(&mut self, Buffer { name, element, shape, contents }: Buffer) -> u64 {
        let bytes = element.bytes() * shape.iter().product::<usize>();
        let mut region = match contents {
            Contents::Bytes(given) | Contents::Input(given) => {
                Region::holding(name, Memory::Global, given.to_vec())
            }
            Contents::Zeros => Region::holding(name, Memory::Global, vec![0; bytes]),
            Contents::Uninitialised => Region::poisoned(name, Memory::Global, bytes),
        };
        let (number, is_input) = (self.buffers_made, matches!(contents, Contents::Input(_)));
        region.buffer = Some(BufferInfo { number, element, shape: shape.into(), is_input });
        region.declared = Some(element);
        self.buffers_made += 1;
        address::of_region(match contents {
            Contents::Uninitialised => self.global.add_unwritten(region),
            _ => self.global.regions.add(region),
        })
    }

    /// The same for uninitialised memory whose type nobody has said.
    pub fn allocate_bytes(&mut self, name: &str, bytes: usize) -> u64 {
        let buffer = Some(BufferInfo::untyped(bytes));
        let region = Region { buffer, ..Region::poisoned(name, Memory::Global, bytes) };
        address::of_region(self.global.add_unwritten(region))
    }

    /// The same for a [mirror](Self::mirror), which takes room only where it is used.
    pub fn allocate_mirror(&mut self, name: &str, bytes: usize, source: Source) -> u64 {
        let region = Region {
            source: Some(source),
            ..Region::holding(name, Memory::Global, vec![0; bytes])
        };
        address::of_region(
            self.global.regions.add(Region { buffer: Some(BufferInfo::untyped(bytes)), ..region }),
        )
    }

    /// Makes a buffer or a variable stand for memory that lies elsewhere. Each launch fetches the
    /// pages that it touches, and only what its footprints name may be read afterwards.
    pub fn mirror(&mut self, address: u64, source: Source) {
        if let Ok((index, 0)) = self.find(address, 0) {
            self.global.regions[index].source = Some(source);
        }
    }

    /// Lets kernels reach a buffer or a variable at an address of the host's too, until it is freed.
    /// No two may share an [`ALIAS_SLOT`](crate::ALIAS_SLOT).
    pub fn alias(&mut self, address: u64, on_host: u64) {
        if let Ok((index, 0)) = self.find(address, 0) {
            self.global.regions.alias(index, on_host);
        }
    }

    /// Takes back a buffer, by the address that `allocate` gave.
    pub fn free(&mut self, address: u64) -> Result<()> {
        match self.find(address, 0)? {
            (index, 0) if self.global.regions[index].buffer.is_some() => self.global.remove(index),
            _ => return Err(Error::Invalid(format!("no buffer starts at {address:#x}"))),
        }
        Ok(())
    }

    pub fn read(&self, address: u64, length: usize) -> Result<&[u8]> {
        let (index, offset) = self.find(address, length)?;
        Ok(&self.global.regions[index].bytes[offset..][..length])
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        self.overwrite(address, bytes.len()).map(|room| room.copy_from_slice(bytes))
    }

    /// Also moves which of the bytes have never been written. The two places may overlap.
    pub fn copy(&mut self, from: u64, to: u64, length: usize) -> Result<()> {
        /// Keeps the copy in between small.
        const PIECE: usize = 1 << 20;
        self.find(from, length).and(self.find(to, length))?;
        let gaps = self.gaps(from, length);
        let mut starts: Vec<_> = (0..length).step_by(PIECE).collect();
        starts.sort_by_key(|&start| if to > from { !start } else { start });
        for start in starts {
            let piece = self.read(from + start as u64, PIECE.min(length - start))?.to_vec();
            self.write(to + start as u64, &piece)?;
        }
        gaps.into_iter().for_each(|gap| self.mark_unwritten(to + gap.start as u64, gap.len()));
        Ok(())
    }

    pub fn fill(&mut self, address: u64, length: usize, value: u8) -> Result<()> {
        self.overwrite(address, length).map(|bytes| bytes.fill(value))
    }

    /// The caller has to write all of these bytes.
    fn overwrite(&mut self, address: u64, length: usize) -> Result<&mut [u8]> {
        let (index, offset) = self.find(address, length)?;
        let (region, shadow) = self.global.get(index);
        shadow.unset.remove_long(offset..offset + length);
        Ok(&mut region.bytes_mut()[offset..][..length])
    }

    /// The parts of these bytes that have never been written, counted from `address`.
    pub fn gaps(&mut self, address: u64, length: usize) -> Vec<Range<usize>> {
        let Ok((index, offset)) = self.find(address, length) else { return Vec::new() };
        let gaps = self.global.unset(index).runs_in(offset..offset + length);
        gaps.into_iter().map(|gap| gap.start - offset..gap.end - offset).collect()
    }

    /// Makes such a gap.
    pub fn mark_unwritten(&mut self, address: u64, length: usize) {
        let Ok((index, offset)) = self.find(address, length) else { return };
        self.global.get(index).1.unset.insert(offset..offset + length);
    }

    /// From now on, each launch leaves its footprints to be taken.
    pub fn with_footprints(mut self) -> Self {
        self.global.footprints = Some(Vec::new());
        self
    }

    pub fn take_footprints(&mut self) -> Vec<Footprint> {
        self.global.footprints.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// The region that holds all of these bytes, and their offset in it.
    fn find(&self, address: u64, length: usize) -> Result<(usize, usize)> {
        let inside = self.global.regions.locate(address).and_then(|(index, offset)| {
            let offset = usize::try_from(offset).ok()?;
            let end = offset.checked_add(length)?;
            (end <= self.global.regions[index].bytes.len()).then_some((index, offset))
        });
        inside
            .ok_or_else(|| Error::Invalid(format!("no buffer has {length} bytes at {address:#x}")))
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
            global.regions[index].bytes = bytes.clone().into();
        }
        let grid = Grid::new(kernel, launch, arguments, settings.sample.is_some())?;
        viewers.each(|viewer| viewer.preparing(&grid, launch));
        if viewers.are_rough() && !kernel.uses_heap && !grid.is_sampled {
            machine::sample_first(
                &Grid::new(kernel, launch, arguments, true)?,
                global,
                viewers,
                settings,
            )?;
        }
        let mut findings = machine::run(&grid, global, viewers, settings)?;
        findings.warnings.extend(resources::aliased_arrays(&grid));
        if settings.is_thorough {
            findings.faults.extend(resources::too_many_registers(&grid, launch));
        }
        Ok(findings)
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

    /// A fault if any element among these bytes of a buffer has never been written.
    pub fn unwritten(&mut self, address: u64, length: usize) -> Option<Fault> {
        let (index, offset) = self.find(address, length).ok()?;
        let (region, shadow) = self.global.get(index);
        uninitialised::unwritten(region, shadow, offset..offset + length)
    }

    /// From now on, reports call the buffer at this address by this name.
    pub fn rename(&mut self, address: u64, name: &str) {
        if let Ok((index, _)) = self.find(address, 0) {
            name.clone_into(&mut self.global.regions[index].name);
        }
    }

    /// For the launches to come. Views are changed by [`watch`](Self::watch).
    pub fn settings(&mut self) -> &mut Settings {
        &mut self.settings
    }

    /// Starts to watch afresh, and returns what was watched until now.
    pub fn watch(&mut self, watch: Watch) -> Views {
        std::mem::replace(&mut self.viewers, Viewers::new(watch)).finish(&self.global)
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
mod tests {
    use warplab_ptx::launch::Configuration;

    use super::*;

    /// A launch's work is bounded by the regions that it touches and by these tables, so if they
    /// stop growing, so does its cost.
    #[test]
    fn a_long_life_leaves_nothing_behind() {
        let text = ".version 8.4 .target sm_90 .address_size 64 .global .u32 launches;
            .entry count(.param .u64 out) { .reg .b32 n; .reg .b64 at; .shared .b32 S[64];
            ld.param.u64 at, [out]; atom.global.add.u32 n, [launches], 1;
            st.shared.u32 [S], n; st.global.u32 [at], n; }";
        let module = Module::parse(text).unwrap();
        let one =
            Configuration { grid: [1; 3], cluster: [1; 3], block: [1; 3], dynamic_shared_bytes: 0 };
        let launch = ValidLaunch::new(&module, "count", one, 1024).unwrap();
        let mut simulator = Simulator::new(Settings::default());
        let mut sizes = Vec::new();
        for number in 0..100_000_u32 {
            let contents = Contents::Uninitialised;
            let out = simulator.allocate(Buffer {
                name: "out",
                element: Type::U32,
                shape: &[1],
                contents,
            });
            assert_eq!(simulator.launch(&launch, &[out.to_le_bytes().into()]).unwrap().faults, []);
            assert_eq!(simulator.read(out, 4).unwrap(), number.to_le_bytes());
            simulator.free(out).unwrap();
            let decoded = simulator.modules.values().flat_map(LoadedModule::regions).count();
            sizes.push((simulator.global.regions.len(), decoded));
        }
        assert_eq!(sizes[2000], sizes[99_999]);
    }
}
