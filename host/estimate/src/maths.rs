//! Finds the instructions of a library's exponentials, logarithms and sines.
//!
//! Such a function is mostly inlined, so its name is gone. But each brings its argument into a small
//! range first, by multiplying with one of a few numbers, and then works out a long polynomial.

use std::f64::consts::{FRAC_2_PI, LN_2, LOG2_E};

use rustc_hash::FxHashMap;
use warplab_ptx::{Location, Type};
use warplab_sim::profiling::instruction::{Instruction, Op, Pc, Program, Slot};
use warplab_sim::profiling::{Function, Operation, Readers};

/// A function has this many instructions for each such product. The hardware's own have two.
const LEAST_LENGTH: usize = 5;
/// With no lines to go by, it is taken to reach this far on either side of one.
const REACH: usize = 6;

/// What the instructions of one use of a function have in common.
#[derive(PartialEq, Eq, Hash)]
enum Origin<'a> {
    Call(&'a Location),
    /// The start of a function that was not inlined.
    Routine(usize),
}

/// For each instruction.
pub fn are_in_functions(program: &Program, readers: &Readers) -> Vec<bool> {
    let code = &program.code;
    let starts: Vec<_> = program.routines.iter().filter_map(|it| it.start).collect();
    let origin = |pc: usize| match &code[pc].location {
        location if location.file.is_some() => Some(Origin::Call(location)),
        _ => {
            let start = starts.iter().copied().filter(|&start| start as usize <= pc).max();
            let is_kernel = start == program.routines[program.entry].start;
            start.filter(|_| !is_kernel).map(|start| Origin::Routine(start as usize))
        }
    };
    let (mut found, mut counts) = (vec![false; code.len()], FxHashMap::<_, [usize; 2]>::default());
    for pc in 0..code.len() {
        let reduces = reduces_range(program, readers, pc);
        if let Some(origin) = origin(pc) {
            let [length, products] = counts.entry(origin).or_default();
            (*length, *products) = (*length + 1, *products + usize::from(reduces));
        } else if reduces {
            for near in pc.saturating_sub(REACH)..code.len().min(pc + REACH) {
                found[near] = operation(&code[near]).is_some();
            }
        }
    }
    for (pc, found) in found.iter_mut().enumerate() {
        let [length, products] = origin(pc).map_or([0; 2], |origin| counts[&origin]);
        // nvcc gives all of a statement one place, with any loads and stores that it has.
        *found |= products > 0
            && length >= LEAST_LENGTH * products
            && !matches!(code[pc].op, Op::Memory(_));
    }
    found
}

fn reduces_range(program: &Program, readers: &Readers, pc: usize) -> bool {
    let it = &program.code[pc];
    let Some(Operation { function: Function::Multiply | Function::MultiplyAdd, ty, .. }) =
        operation(it)
    else {
        return false;
    };
    let is_factor = |slot: &Slot| {
        let Some(at) = constant(program, readers, pc, *slot) else { return false };
        let bits = program.constants[at as usize][0];
        let value = match ty {
            Type::F32 => f32::from_bits(bits as u32).into(),
            Type::F64 => f64::from_bits(bits),
            _ => return false,
        };
        // It may be only the leading bits of the number.
        [LOG2_E, LN_2, FRAC_2_PI].iter().any(|factor| (value.abs() - factor).abs() < 1e-4)
    };
    // The quick versions scale what goes into the hardware's function, or what comes out of it.
    let is =
        |function, other: &Instruction| operation(other).is_some_and(|it| it.function == function);
    let feeds =
        |from: &Instruction, to: &Instruction| to.inputs.contains(&Slot::Register(from.outputs[0]));
    let (before, after) = program.code.split_at(pc);
    it.inputs[..2].iter().any(is_factor)
        && !after.iter().take(REACH).any(|next| is(Function::Exp2, next) && feeds(it, next))
        && !before.iter().rev().take(REACH).any(|last| is(Function::Log2, last) && feeds(last, it))
}

/// The number of the constant that an operand is, or that was moved into it.
fn constant(program: &Program, readers: &Readers, pc: usize, slot: Slot) -> Option<u32> {
    let register = match slot {
        Slot::Constant(at) => return Some(at),
        Slot::Register(register) => register,
    };
    let &[writer] = readers.writers(pc as Pc, register) else { return None };
    let writer = &program.code[writer as usize];
    match (operation(writer)?.function, &writer.inputs[..]) {
        (Function::Move, &[Slot::Constant(at)]) => Some(at),
        _ => None,
    }
}

fn operation(instruction: &Instruction) -> Option<Operation> {
    if let Op::Compute(operation) = instruction.op { Some(operation) } else { None }
}
