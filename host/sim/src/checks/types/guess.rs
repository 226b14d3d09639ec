//! The likely type of an array that the host has given none, for a view to show its values in.

use std::collections::BTreeMap;

use warplab_ptx::Type;

use super::values::{Use, Values};
use crate::kernel::instruction::{Op, Pc, Program};
use crate::report::Action;

/// An instruction has touched an array.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Visit {
    pub array: usize,
    pub pc: Pc,
    pub action: Action,
    pub ty: Type,
}

/// An array has the type of the arithmetic on its values, or else of one that it is copied to or from.
pub fn guess(
    program: &Program,
    visits: &[Visit],
    known: impl Fn(usize) -> Option<Type>,
) -> BTreeMap<usize, Type> {
    let mut types: BTreeMap<usize, Type> =
        visits.iter().filter_map(|visit| Some((visit.array, known(visit.array)?))).collect();
    let (values, mut uses, mut copies) = (Values::new(program), Vec::new(), Vec::new());
    for &Visit { array, pc, action, ty } in visits {
        if action == Action::Write {
            let is_store = matches!(program.code[pc as usize].op, Op::Memory(_));
            let made_as = if is_store { values.made_as(pc) } else { Vec::new() };
            uses.extend(made_as.into_iter().map(|ty| (array, Use::Float(ty))));
            continue;
        }
        for fate in values.fates(pc, action, ty) {
            uses.extend(fate.uses.iter().map(|&(how, _)| (array, how)));
            let is_copy = |to: &&Visit| to.action == Action::Write && fate.stores.contains(&to.pc);
            copies.extend(visits.iter().filter(is_copy).map(|to| [array, to.array]));
        }
    }
    // A float's bits are sometimes taken for an integer, but hardly the other way round.
    uses.sort_by_key(|(_, how)| !matches!(how, Use::Float(_)));
    for (array, how) in uses {
        let ty = match how {
            Use::Float(ty) => ty,
            Use::Integer(1) => Type::U8,
            Use::Integer(2) => Type::S16,
            Use::Integer(4) => Type::S32,
            Use::Integer(_) => Type::S64,
            Use::Bits => continue,
        };
        types.entry(array).or_insert(ty);
    }
    while let Some((array, ty)) = (copies.iter().flat_map(|&[a, b]| [[a, b], [b, a]]))
        .find_map(|[from, to]| Some((to, *types.get(&from).filter(|_| !types.contains_key(&to))?)))
    {
        types.insert(array, ty);
    }
    types
}
