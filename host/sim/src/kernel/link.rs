//! Gives a kernel's variables and parameters their addresses, and decodes it against them.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use warplab_ptx::syntax::{Initial, Space, Variable};
use warplab_ptx::{Entry, Location, Module, Symbol, names};

use super::decode::{Placement, decode};
use super::instruction::{Collective, MemoryOp, Op, Program, Scope, Special, Strength};
use super::layout::Layout;
use super::{guards, stack, usage};
use crate::alu::Function;
use crate::error::{Error, Result};
use crate::h100;
use crate::memory::{Bytes, Region, Regions, address, tensor_map};
use crate::report::{Action, Memory};

const MAX_VARIABLE_BYTES: u64 = 256 << 20;

/// Gives the text of a file named in the PTX's `.file` table.
pub type ReadSource = Arc<dyn Fn(&str) -> Option<String> + Send + Sync>;

/// All that stays the same from one launch of a kernel to the next.
pub struct Kernel {
    pub program: Program,
    /// For whole runs, and for samples.
    layouts: [OnceLock<Layout>; 2],
    pub shared: Vec<SharedLayout>,
    /// The first two names that the one dynamic array goes by, each with where it is first used.
    pub dynamic_arrays: Vec<(String, Location)>,
    /// A region for each, since a kernel may take a parameter's address.
    pub parameters: Vec<usize>,
    /// Those of them that are declared with less alignment than a tensor map needs.
    pub unfit_for_tma: Vec<usize>,
    /// The region that its blocks meet through in a cooperative launch.
    pub workspace: Option<usize>,
    /// Whether it uses asynchronous copies, mbarriers or `wgmma`.
    pub has_engines: bool,
    /// Whether its threads can synchronise in any way but all of a block at once.
    pub fine_ordering: bool,
    /// Whether any of that, or a thread's place in a queue, goes through relaxed operations.
    pub has_flags: bool,
    /// Whether any strong access is only a volatile store, or has a scope of less than the device.
    pub has_weak_atomics: bool,
    pub has_volatile_stores: bool,
    /// Whether it has both an atomic load and an atomic store that ignores what was there.
    pub has_overwrites: bool,
    /// Whether any fence has a scope of less than the device.
    pub has_narrow_fences: bool,
    /// Whether it goes by the result of a compare-and-swap.
    pub takes_locks: bool,
    pub fences_global_proxy: bool,
    pub has_recursion: bool,
    /// Whether its atomics can give other results in another order, apart from rounding.
    pub may_depend_on_order: bool,
    /// Whether it reads the clock, and so can tell which clusters ran before.
    pub needs_order: bool,
    pub uses_heap: bool,
}

impl Kernel {
    pub fn layout(&self, is_sampled: bool) -> &Layout {
        self.layouts[usize::from(is_sampled)].get_or_init(|| Layout::new(&self.program, is_sampled))
    }
}

/// One of the arrays that each block gets a copy of.
pub struct SharedLayout {
    pub name: String,
    pub start: u32,
    /// None for the dynamic array, whose size the launch gives.
    pub bytes: Option<usize>,
}

/// Kernels and variables are made when a launch first reaches them, and then kept.
pub struct LoadedModule {
    module: Arc<Module>,
    /// The region of each global or constant variable.
    variables: Vec<Option<usize>>,
    kernels: FxHashMap<String, Kernel>,
}

impl LoadedModule {
    pub fn new(module: Arc<Module>) -> Self {
        Self { variables: vec![None; module.variables.len()], kernels: Default::default(), module }
    }

    /// Those of global memory that are its own.
    pub fn regions(&self) -> impl Iterator<Item = usize> {
        let of_kernels =
            self.kernels.values().flat_map(|it| it.parameters.iter().chain(&it.workspace));
        self.variables.iter().flatten().chain(of_kernels).copied()
    }

    pub fn kernel(
        &mut self,
        entry: &Entry,
        memory: &mut Regions,
        read_source: Option<&ReadSource>,
    ) -> Result<&Kernel> {
        if !self.kernels.contains_key(&entry.name) {
            let kernel = self.link(entry, memory, read_source)?;
            self.kernels.insert(entry.name.clone(), kernel);
        }
        Ok(&self.kernels[&entry.name])
    }

    /// The region of a constant or global variable.
    pub fn variable(&mut self, index: usize, memory: &mut Regions) -> Result<usize> {
        self.place_variables(&self.module.reachable_from(Symbol::Variable(index)), memory)?;
        self.variables[index]
            .ok_or_else(|| Error::Invalid("only a kernel can fill shared memory".into()))
    }

    fn link(
        &mut self,
        entry: &Entry,
        memory: &mut Regions,
        read_source: Option<&ReadSource>,
    ) -> Result<Kernel> {
        let module = self.module.clone();
        if module.sm > h100::SM {
            let (target, sm) = (&module.target, h100::SM);
            let cause = format!("the PTX is for {target}, and the simulator is an H100 (sm_{sm})");
            return Err(Error::Unsupported(cause));
        }
        if module.address_bits != 64 {
            return Err(Error::Unsupported(
                "the simulator needs PTX with `.address_size 64`".into(),
            ));
        }
        let reachable = module.reachable(&entry.name);
        let mut addresses = self.place_variables(&reachable, memory)?;
        let shared = place_shared(&module, &reachable, read_source, &mut addresses)?;
        let parameters: Vec<usize> = (entry.parameters.iter())
            .map(|parameter| {
                memory.add(Region::holding(&parameter.name, Memory::Constant, Bytes::default()))
            })
            .collect();
        let places = parameters.iter().zip(&entry.parameters);
        let unfit = places.clone().filter(|(_, parameter)| parameter.align < tensor_map::ALIGNMENT);
        let unfit_for_tma = unfit.map(|(&index, _)| index).collect();
        let placement = Placement {
            reachable: &reachable,
            variables: &addresses,
            parameters: places.map(|(&index, p)| (address::of_region(index), p.bytes)).collect(),
        };
        let mut program = decode(&module, &entry.name, &placement)
            .inspect_err(|_| parameters.iter().for_each(|&index| memory.remove(index)))?;

        let has_engines = program.has(|op| {
            matches!(op, Op::Async(_) | Op::Mbarrier(_) | Op::Collective(Collective::Wgmma(_)))
        });
        let fine_ordering = has_engines
            || program.has(|op| match op {
                Op::Barrier(barrier) => barrier.counted,
                Op::Memory(op) => op.ordering.release,
                _ => {
                    matches!(op, Op::Fence(..) | Op::ClusterWait | Op::Collective(Collective::Sync))
                }
            });
        usage::mark(&mut program);
        guards::mark(&mut program);
        let has_access = |wanted: &dyn Fn(&MemoryOp) -> bool| {
            program.has(|op| matches!(op, Op::Memory(op) if op.strength.is_strong() && wanted(op)))
        };
        let workspace = Region::holding("the grid's barrier", Memory::Global, Bytes::zeros(8));
        Ok(Kernel {
            layouts: Default::default(),
            shared,
            dynamic_arrays: dynamic_arrays(&module, &entry.name, &reachable),
            parameters,
            unfit_for_tma,
            workspace: entry.syncs_grid.then(|| memory.add(workspace)),
            has_engines,
            fine_ordering,
            has_flags: has_access(&|op| fine_ordering || op.usage.observes)
                || program.has(|op| matches!(op, Op::ClusterArrive { relaxed: true })),
            has_weak_atomics: has_access(&|op| {
                op.ordering.scope != Scope::Device
                    || (op.action, op.strength) == (Action::Write, Strength::Volatile)
            }),
            has_volatile_stores: has_access(&|op| {
                (op.action, op.strength) == (Action::Write, Strength::Volatile)
            }),
            has_overwrites: has_access(&|op| op.usage.only_reads)
                && has_access(&|op| op.overwrites() && op.usage.is_blind),
            has_narrow_fences: program.has(
                |op| matches!(op, Op::Fence(ordering, None) if ordering.scope != Scope::Device),
            ),
            takes_locks: has_access(&|op| {
                op.usage.observes
                    && op.update.is_some_and(|it| it.function == Function::CompareAndSwap)
            }),
            fences_global_proxy: program
                .has(|op| matches!(op, Op::ProxyFence { global: true, .. })),
            may_depend_on_order: may_depend_on_order(&program),
            has_recursion: stack::has_recursion(&program),
            needs_order: program.has(|op| matches!(op, Op::Special(Special::Clock))),
            uses_heap: program.routines.iter().any(|it| matches!(&*it.name, "malloc" | "free")),
            program,
        })
    }

    /// Returns the address of each of the module's variables, or zero where it has none.
    fn place_variables(
        &mut self,
        reachable: &BTreeSet<Symbol>,
        memory: &mut Regions,
    ) -> Result<Vec<u64>> {
        let new: Vec<_> = (self.module.variables_among(reachable))
            .filter(|(index, v)| v.space != Space::Shared && self.variables[*index].is_none())
            .collect();
        if new.iter().map(|(_, variable)| variable.bytes).sum::<u64>() > MAX_VARIABLE_BYTES {
            let limit = MAX_VARIABLE_BYTES >> 20;
            return Err(Error::Unsupported(format!(
                "the kernel's variables take over {limit} MiB"
            )));
        }
        // Addresses first, because one variable's value may be the address of another.
        let (mut placed, mut added) = (self.variables.clone(), Vec::new());
        for &(index, variable) in &new {
            let kind =
                if variable.space == Space::Global { Memory::Global } else { Memory::Constant };
            let region = memory.add(Region::holding(
                &names::source_name(&variable.name),
                kind,
                Bytes::default(),
            ));
            placed[index] = Some(region);
            added.push((region, variable));
        }
        let addresses: Vec<_> = placed.iter().map(|at| at.map_or(0, address::of_region)).collect();
        for &(region, variable) in &added {
            let bytes = initial_bytes(&self.module, variable, &addresses)
                .inspect_err(|_| added.iter().for_each(|&(region, _)| memory.remove(region)))?;
            memory[region].bytes = Bytes::Shared(bytes.into(), None);
        }
        self.variables = placed;
        Ok(addresses)
    }
}

/// Updates of one kind whose results nobody reads, such as the adds of a histogram, commute.
fn may_depend_on_order(program: &Program) -> bool {
    let mut functions = program.code.iter().filter_map(|instruction| match instruction.op {
        Op::Memory(op) if op.strength.is_strong() => {
            Some(op.update.filter(|_| op.usage.is_blind).map(|update| update.function))
        }
        _ => None,
    });
    match functions.next() {
        None => false,
        Some(None | Some(Function::Exchange | Function::CompareAndSwap)) => true,
        Some(first) => functions.any(|other| other != first),
    }
}

fn dynamic_arrays(
    module: &Module,
    entry: &str,
    reachable: &BTreeSet<Symbol>,
) -> Vec<(String, Location)> {
    let is_dynamic = |(_, it): &(usize, &Variable)| it.space == Space::Shared && it.bytes == 0;
    let describe = |(_, array): (usize, &Variable)| {
        let line = module.first_mention(entry, &array.name)?;
        Some((names::source_name(&array.name), module.locate(line)))
    };
    module.variables_among(reachable).filter(is_dynamic).take(2).filter_map(describe).collect()
}

fn initial_bytes(module: &Module, variable: &Variable, addresses: &[u64]) -> Result<Vec<u8>> {
    let mut bytes = vec![0; variable.bytes as usize];
    for (element, value) in bytes.chunks_exact_mut(variable.ty.bytes()).zip(&variable.initial) {
        let bits = match value {
            Initial::Number(literal) => literal.bits(variable.ty),
            Initial::Address { symbol, offset, shift } => {
                let address = match module.symbols.get(symbol) {
                    Some(&Symbol::Variable(index)) => addresses[index],
                    Some(&Symbol::Function(index)) => address::of_function(index),
                    None => {
                        return Err(Error::invalid(
                            variable.line,
                            format!("`{symbol}` is not declared"),
                        ));
                    }
                };
                address.wrapping_add(*offset) >> shift
            }
        };
        element.copy_from_slice(&bits.to_le_bytes()[..element.len()]);
    }
    Ok(bytes)
}

fn place_shared(
    module: &Module,
    reachable: &BTreeSet<Symbol>,
    read_source: Option<&ReadSource>,
    addresses: &mut [u64],
) -> Result<Vec<SharedLayout>> {
    let (dynamic, fixed): (Vec<_>, Vec<_>) = module
        .variables_among(reachable)
        .filter(|(_, variable)| variable.space == Space::Shared)
        .partition(|(_, variable)| variable.bytes == 0);
    // All arrays without a size are names for the one dynamic array, which comes last.
    let arrays: Vec<_> =
        fixed.chunks(1).chain((!dynamic.is_empty()).then_some(&dynamic[..])).collect();
    if arrays.len() > address::MAX_SHARED_ARRAYS {
        let limit = address::MAX_SHARED_ARRAYS;
        return Err(Error::Unsupported(format!("the kernel has over {limit} shared arrays")));
    }
    let mut layout = Vec::new();
    let mut end = u64::from(h100::RESERVED_SHARED_BYTES);
    for aliases in &arrays {
        let variable = aliases[0].1;
        let bytes = (variable.bytes > 0).then_some(variable.bytes as usize);
        let least = if bytes.is_some() { 1 } else { 16 };
        let start =
            end.next_multiple_of(aliases.iter().fold(least, |align, (_, v)| v.align.max(align)));
        end = start + variable.bytes;
        if end >> address::SHARED_BITS != 0 {
            return Err(Error::invalid(
                variable.line,
                "its alignment puts it outside shared memory",
            ));
        }
        for (index, _) in *aliases {
            addresses[*index] = address::of_shared_array(layout.len(), arrays.len(), start as u32);
        }
        let name = shared_name(variable, module, read_source);
        layout.push(SharedLayout { name, start: start as u32, bytes });
    }
    Ok(layout)
}

fn shared_name(variable: &Variable, module: &Module, read_source: Option<&ReadSource>) -> String {
    let name = names::source_name(&variable.name);
    let from_source = || {
        let (line, read) = (names::declaring_line(&name)?, read_source?);
        // Several files may call the macro on that line, so first try those that the symbol names.
        let mut files = module.files.clone();
        let named = |file: &str| {
            std::path::Path::new(file)
                .file_stem()
                .is_some_and(|stem| variable.name.contains(&*stem.to_string_lossy()))
        };
        files.sort_by_key(|file| !named(file));
        files.iter().find_map(|file| names::bound_at(&read(file)?, line))
    };
    from_source().unwrap_or(name)
}

/// Decodes a kernel, only to see that its PTX is sound. Returns the fewest registers that it needs.
pub fn inspect(module: &Module, entry: &Entry) -> Result<u32> {
    let placement = Placement {
        reachable: &module.reachable(&entry.name),
        variables: &vec![0; module.variables.len()],
        parameters: entry.parameters.iter().map(|parameter| (0, parameter.bytes)).collect(),
    };
    decode(module, &entry.name, &placement).map(|program| program.routines[program.entry].pressure)
}
