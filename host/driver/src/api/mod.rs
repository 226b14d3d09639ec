//! CUDA's functions. Each file is a table from names to what they do.
//!
//! A row lists the driver's and the runtime's functions that take the same arguments, without their
//! `_v2` and `_ptsz` endings. Every argument arrives as 64 bits, and the upper half of an `int` is
//! noise. A function that is in no table is not supported, and is reported.

mod arrays;
mod attributes;
mod contexts;
mod copies;
mod cublas;
mod devices;
mod graphs;
mod kernels;
mod library;
mod memory;
mod missing;
mod modules;
mod nodes;
mod streams;
mod tensor_maps;
mod textures;
mod virtual_memory;

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::state::Process;
use crate::status::{Result, Status};
use crate::wire;

type Arguments = [u64; wire::ARGUMENTS];
type Function = fn(&mut Process, Arguments) -> Result;
type Table = &'static [(&'static str, Function)];

#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Nothing,
    Initialisation,
    /// A context in which no kernel has died. The runtime makes one if there is none.
    Health,
}

const TABLES: &[(Needs, Table)] = &[
    (Needs::Nothing, library::FUNCTIONS),
    (Needs::Nothing, modules::REGISTRATION),
    (Needs::Nothing, kernels::CONFIGURATION),
    (Needs::Initialisation, devices::FUNCTIONS),
    (Needs::Initialisation, contexts::FUNCTIONS),
    (Needs::Health, contexts::SETTINGS),
    (Needs::Health, memory::FUNCTIONS),
    (Needs::Health, copies::FUNCTIONS),
    (Needs::Health, streams::FUNCTIONS),
    (Needs::Health, modules::FUNCTIONS),
    (Needs::Health, kernels::FUNCTIONS),
    (Needs::Health, graphs::CAPTURE),
    (Needs::Health, graphs::BUILDING),
    (Needs::Health, graphs::LAUNCHING),
    (Needs::Nothing, cublas::WORDS),
    (Needs::Health, cublas::FUNCTIONS),
    (Needs::Nothing, arrays::CHANNELS),
    (Needs::Health, arrays::FUNCTIONS),
    (Needs::Health, textures::FUNCTIONS),
    (Needs::Health, virtual_memory::FUNCTIONS),
    (Needs::Health, tensor_maps::FUNCTIONS),
];

static BY_NAME: LazyLock<HashMap<&str, (Needs, Function)>> = LazyLock::new(|| {
    let rows = TABLES.iter().flat_map(|&(needs, table)| table.iter().map(move |row| (needs, row)));
    rows.flat_map(|(needs, &(names, function))| {
        names.split_whitespace().map(move |name| (name, (needs, function)))
    })
    .collect()
});

/// Returns what the function does, or None if it has to be called again.
pub fn call(p: &mut Process, name: &str, arguments: Arguments) -> Option<u64> {
    p.last_launch.take_if(|_| !p.reporter.site.is_part_of_a_loop());
    let outcome = match BY_NAME.get(name) {
        Some(&(needs, function)) => prepare(p, needs).and_then(|()| function(p, arguments)),
        None => Err(p.reporter.unsupported(missing::message(name))),
    };
    match outcome {
        Err(Status::AGAIN) => return None,
        Ok(()) | Err(Status::NOT_READY) => {}
        Err(status) if name.starts_with("cublas") => return Some(cublas::code(status).into()),
        Err(status) => {
            if p.call.is_runtime {
                p.runtime_thread().last_error = Some(status);
            }
            if !p.reporter.site.is_tidying_up() {
                p.reporter.note_error(status);
            }
        }
    }
    Some(p.call.value.unwrap_or(outcome.err().map_or(0, |status| status.0.into())))
}

fn prepare(p: &mut Process, needs: Needs) -> Result {
    if needs == Needs::Nothing {
        return Ok(());
    } else if p.call.is_runtime || p.contexts.is_forked {
        library::initialise(p)?;
    }
    if !p.contexts.is_initialised {
        return Err(Status::NOT_INITIALIZED);
    } else if needs == Needs::Initialisation {
        return Ok(());
    } else if p.backlog.running_on == Some(p.call.thread) {
        let cure = "let the host function tell another thread, and make the call there";
        return Err(p.reporter.invalid(
            "is called from a host function",
            cure,
            Status::NOT_PERMITTED,
        ));
    } else if p.call.is_runtime {
        p.contexts.bind_for_runtime(p.call.thread)?;
    }
    p.contexts.known_failure(p.call.thread).map_or(Ok(()), Err)
}

/// There is one, and its number is 0.
fn check_device(device: u64) -> Result {
    if device as u32 == 0 { Ok(()) } else { Err(Status::INVALID_DEVICE) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_function_is_in_one_row_and_is_exported() {
        let exported: Vec<_> =
            include_str!("../../shim/src/names.txt").split([' ', ',', '\n']).collect();
        let rows = TABLES.iter().flat_map(|(_, table)| *table);
        let names: Vec<_> = rows.flat_map(|(names, _)| names.split_whitespace()).collect();
        assert_eq!(names.len(), BY_NAME.len());
        // Much of cuBLAS is exported only with `_v2`.
        let is_exported = |name| exported.iter().any(|it| it.trim_end_matches("_v2") == name);
        assert_eq!(names.into_iter().find(|&name| !is_exported(name)), None);
    }
}
