//! Gives a launch's variables and arguments their addresses, and decodes the kernel against them.

use std::collections::BTreeSet;

use super::memory::Region;
use crate::device::State;
use crate::error::{Error, Result};
use crate::ptx::decode::{Placement, decode};
use crate::ptx::syntax::{Initial, Space, Variable};
use crate::ptx::{Program, Symbol, names};
use crate::{Entry, Launch, MAX_SHARED_BYTES, Memory, Module, Options, address};

/// An H100 keeps the start of a block's shared memory for itself.
const RESERVED_SHARED_BYTES: u64 = 1024;
const MAX_VARIABLE_BYTES: u64 = 256 << 20;

/// One of the arrays that each block gets a copy of.
pub struct SharedLayout {
    pub name: String,
    pub start: u32,
    pub bytes: usize,
}

pub fn link(
    launch: &Launch,
    entry: &Entry,
    state: &mut State,
) -> Result<(Program, Vec<SharedLayout>)> {
    let module = launch.module;
    if module.address_bits != 64 {
        return Err(Error::Unsupported("the simulator needs PTX with `.address_size 64`".into()));
    }
    let arguments = place_arguments(launch, entry, &mut state.regions)?;
    let reachable = module.reachable(&entry.name);
    let mut addresses = place_variables(module, &reachable, state)?;
    let shared = place_shared(launch, &reachable, &state.options, &mut addresses)?;
    let placement = Placement { reachable: &reachable, variables: &addresses, arguments };
    Ok((decode(module, &entry.name, &placement)?, shared))
}

fn place_arguments<'a>(
    launch: &Launch<'a>,
    entry: &Entry,
    regions: &mut Vec<Region>,
) -> Result<Vec<(u64, &'a [u8])>> {
    let (name, wanted, given) = (&entry.name, entry.parameters.len(), launch.arguments.len());
    if wanted != given {
        let cause = format!("`{name}` takes {wanted} arguments, not {given}");
        return Err(Error::invalid(*entry.lines.start(), cause));
    }
    let mut placed = Vec::new();
    for (parameter, bytes) in entry.parameters.iter().zip(launch.arguments) {
        if parameter.bytes != bytes.len() {
            let cause = format!(
                "`{}` takes {} bytes, not {}",
                parameter.name,
                parameter.bytes,
                bytes.len()
            );
            return Err(Error::invalid(*entry.lines.start(), cause));
        }
        placed.push((address::of_region(regions.len()), &bytes[..]));
        regions.push(Region::holding(&parameter.name, Memory::Constant, bytes.clone()));
    }
    Ok(placed)
}

fn variables_of<'a>(
    module: &'a Module,
    reachable: &'a BTreeSet<Symbol>,
) -> impl Iterator<Item = (usize, &'a Variable)> {
    module
        .variables
        .iter()
        .enumerate()
        .filter(|(index, _)| reachable.contains(&Symbol::Variable(*index)))
}

/// Global and constant variables are made when a launch first reaches them, and then kept.
fn place_variables(
    module: &Module,
    reachable: &BTreeSet<Symbol>,
    state: &mut State,
) -> Result<Vec<u64>> {
    let known = state
        .modules
        .iter()
        .position(|(identity, _)| std::sync::Arc::ptr_eq(identity, &module.identity));
    let known = known.unwrap_or_else(|| {
        state.modules.push((module.identity.clone(), vec![0; module.variables.len()]));
        state.modules.len() - 1
    });
    let addresses = &mut state.modules[known].1;
    let new: Vec<_> = variables_of(module, reachable)
        .filter(|(index, variable)| variable.space != Space::Shared && addresses[*index] == 0)
        .collect();
    if new.iter().map(|(_, variable)| variable.bytes).sum::<u64>() > MAX_VARIABLE_BYTES {
        let limit = MAX_VARIABLE_BYTES >> 20;
        return Err(Error::Unsupported(format!("the kernel's variables take over {limit} MiB")));
    }
    // Addresses first, because one variable's value may be the address of another.
    for (n, (index, _)) in new.iter().enumerate() {
        addresses[*index] = address::of_region(state.regions.len() + n);
    }
    for (_, variable) in new {
        let memory =
            if variable.space == Space::Global { Memory::Global } else { Memory::Constant };
        let bytes = initial_bytes(module, variable, addresses)?;
        state.regions.push(Region::holding(&names::source_name(&variable.name), memory, bytes));
    }
    Ok(addresses.clone())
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
    launch: &Launch,
    reachable: &BTreeSet<Symbol>,
    options: &Options,
    addresses: &mut [u64],
) -> Result<Vec<SharedLayout>> {
    let (dynamic, fixed): (Vec<_>, Vec<_>) = variables_of(launch.module, reachable)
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
    let mut end = RESERVED_SHARED_BYTES;
    for aliases in &arrays {
        let variable = aliases[0].1;
        let (bytes, align) = match variable.bytes {
            0 => (
                launch.dynamic_shared_bytes.into(),
                aliases.iter().fold(16, |align, (_, v)| v.align.max(align)),
            ),
            bytes => (bytes, variable.align),
        };
        let start = end.next_multiple_of(align);
        end = start + bytes;
        if end - RESERVED_SHARED_BYTES > MAX_SHARED_BYTES.into() {
            let cause = format!("a block has at most {MAX_SHARED_BYTES} bytes of shared memory");
            return Err(Error::invalid(variable.line, cause));
        }
        for (index, _) in *aliases {
            addresses[*index] = address::of_shared_array(layout.len(), arrays.len(), start as u32);
        }
        let name = shared_name(variable, launch.module, options);
        layout.push(SharedLayout { name, start: start as u32, bytes: bytes as usize });
    }
    Ok(layout)
}

fn shared_name(variable: &Variable, module: &Module, options: &Options) -> String {
    let name = names::source_name(&variable.name);
    let from_source = || {
        let (line, read) = (names::declaring_line(&name)?, options.sources.as_ref()?);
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
