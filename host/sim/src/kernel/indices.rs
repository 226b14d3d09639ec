//! Finds the index registers: those that integer arithmetic makes from a thread's place and from
//! constants, and that owe nothing to memory. Only they are [compressed](crate::deltas).

use super::instruction::{Instruction, Op, Slot, Special};
use super::undefined::spread_marks;

/// `code` is one function. `is_excluded` says for each register whether it is known to be none.
pub fn find(code: &[Instruction], mut is_excluded: Vec<bool>) -> Vec<bool> {
    for instruction in code {
        let may_make_one = match instruction.op {
            Op::Compute(operation) => operation.is_on_integers(),
            Op::Special(special) => special != Special::Clock,
            ref op => matches!(op, Op::LocalAddress { .. }),
        };
        for &output in instruction.outputs.iter().filter(|_| !may_make_one) {
            is_excluded[output as usize] = true;
        }
        // A float would only have to be written out again.
        if matches!(instruction.op, Op::Compute(it) if it.takes_floats()) {
            for &slot in &instruction.inputs {
                if let Slot::Register(register) = slot {
                    is_excluded[register as usize] = true;
                }
            }
        }
    }
    spread_marks(code, &mut is_excluded);
    is_excluded.into_iter().map(|it| !it).collect()
}
