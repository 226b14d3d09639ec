//! Which bits of a result are undefined, given those of its operands.
//!
//! It errs towards undefined, but has to be exact where compilers pack fields into a word and take
//! them out again. There it runs the operation itself, so that no meaning is written twice.

use crate::alu::{Clamp, Function, Operation, Relation};
use crate::checks::undefined::mark::{Mark, Source};
use crate::lanes::Lanes;
use crate::threads::Operands;

pub fn propagate(
    operation: Operation,
    operands: &Operands,
    inputs: [&Mark; 4],
    lanes: Lanes,
) -> Mark {
    let mut result = Mark::default();
    let marked = inputs.iter().fold(Lanes::NONE, |all, mark| all | mark.lanes());
    for lane in (marked & lanes).iter() {
        let values = [0, 1, 2, 3].map(|input| operands.lane(input, lane));
        let undefined = [0, 1, 2, 3].map(|it| inputs[it].bits(lane) & read_bits(operation, it));
        // A selection owes nothing to the side that it drops.
        let dropped = (operation.function == Function::Select).then_some(values[2] as usize & 1);
        let causes = (0..4).filter(|&input| undefined[input] != 0 && Some(input) != dropped);
        let Some(source) = Source::worst(causes.map(|input| inputs[input])) else { continue };
        match moved(operation, values, undefined) {
            // A copy moves whole bytes. A shift by one bit is a multiplication.
            Some(bits) if bits.to_le_bytes().iter().all(|byte| [0, u8::MAX].contains(byte)) => {
                result.add(lane, bits, source)
            }
            Some(bits) => result.add(lane, bits, source.computed()),
            None => result.add(lane, computed(operation, values, undefined), source.computed()),
        }
    }
    result
}

pub fn low_bits(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

/// The bits of an operand that the operation looks at.
fn read_bits(operation: Operation, input: usize) -> u64 {
    low_bits(match (operation.function, input) {
        (Function::Move, _) | (Function::Select, 0 | 1) => 64,
        _ => operation.input_bits(input),
    })
}

/// For an operation that only moves bits about, masks them or joins them.
fn moved(operation: Operation, values: [u64; 4], undefined: [u64; 4]) -> Option<u64> {
    use Function::*;
    // How many operands are moved. The rest say where to.
    let data = match operation.function {
        And | Or => return Some(bitwise(operation, values, undefined)),
        Convert { from, .. }
            if !from.is_float() && !operation.ty.is_float() && operation.clamp == Clamp::None =>
        {
            1
        }
        Move | ReverseBits | ShiftLeft | ShiftRight | ExtractBits | ExtendBits { .. } => 1,
        Select | Funnel { .. } | InsertBits | PermuteBytes => 2,
        Pack => 4,
        _ => return None,
    };
    let operands = std::array::from_fn(|it| if it < data { undefined[it] } else { values[it] });
    undefined[data..].iter().all(|&bits| bits == 0).then(|| operation.apply(operands))
}

/// A bit is undefined if it differs among the ways of filling in the operands' undefined bits.
fn bitwise(operation: Operation, values: [u64; 4], undefined: [u64; 4]) -> u64 {
    let filled = |ones: usize| {
        operation.apply(std::array::from_fn(|it| match ones >> it & 1 {
            0 => values[it] & !undefined[it],
            _ => values[it] | undefined[it],
        }))
    };
    let with_zeros = filled(0);
    (1..8).fold(0, |differences, ones| differences | (filled(ones) ^ with_zeros))
}

fn computed(operation: Operation, values: [u64; 4], undefined: [u64; 4]) -> u64 {
    use Function::*;
    let ([a, b, c, _], [of_a, of_b, of_c, _]) = (values, undefined);
    let Operation { function, ty, clamp, .. } = operation;
    // A carry goes only upwards.
    let upwards = |bits: u64| bits | bits.wrapping_neg();
    // Between its least and its greatest value, a sum changes in every bit that a carry can reach.
    let of_sum = |[a, of_a]: [u64; 2], [b, of_b]: [u64; 2]| {
        let (least, greatest) =
            ((a & !of_a).wrapping_add(b & !of_b), (a | of_a).wrapping_add(b | of_b));
        (least ^ greatest) | of_a | of_b
    };
    let of_product = match (of_a, of_b) {
        (_, 0) => upwards(of_a.unbounded_shl(ty.extend(b).trailing_zeros())),
        (0, _) => upwards(of_b.unbounded_shl(ty.extend(a).trailing_zeros())),
        _ => upwards(of_a | of_b),
    };
    let is_equality = |Relation(outcomes)| {
        outcomes == Relation::EQUAL || outcomes == Relation::LESS | Relation::GREATER
    };
    let bits = match function {
        _ if ty.is_float() || clamp != Clamp::None => u64::MAX,
        Xor | Not | Logic3 => bitwise(operation, values, undefined),
        Add => of_sum([a, of_a], [b, of_b]),
        Subtract | Negate => upwards(of_a | of_b),
        Multiply => of_product,
        MultiplyAdd | MultiplyWide => {
            of_sum([ty.extend(a).wrapping_mul(ty.extend(b)), of_product], [c, of_c])
        }
        // One defined bit that differs settles it.
        Compare(it) if is_equality(it) && (a ^ b) & !(of_a | of_b) & low_bits(ty.bits()) != 0 => 0,
        _ => u64::MAX,
    };
    bits & match function {
        MultiplyWide => low_bits(2 * ty.bits()),
        Select => u64::MAX,
        _ => low_bits(ty.bits()),
    }
}

#[cfg(test)]
mod tests {
    use warplab_ptx::Type;

    use super::*;

    /// Whatever stands in the undefined bits of the operands, the result's other bits stay the same.
    #[test]
    fn a_bit_that_is_called_defined_is() {
        use Function::*;
        let equal = Compare(Relation(Relation::EQUAL));
        let mut chance = fastrand::Rng::with_seed(1);
        let functions = [Move, Select, Add, Subtract, Multiply, MultiplyAdd, MultiplyWide, And, Or]
            .into_iter()
            .chain([Xor, Not, ShiftLeft, ShiftRight, ExtractBits, InsertBits, PermuteBytes, equal]);
        for function in functions {
            for ty in [Type::U16, Type::S32, Type::U32].into_iter().cycle().take(3000) {
                let operation = Operation::new(function, ty);
                let mut sparse = || chance.u64(..) >> chance.u32(..64) << chance.u32(..24);
                let values = [(); 4].map(|()| sparse());
                let undefined =
                    [0, 1, 2, 3].map(|it| sparse() & sparse() & read_bits(operation, it));
                let undefined = undefined.map(|bits| if chance.bool() { bits } else { 0 });
                let bits = moved(operation, values, undefined)
                    .unwrap_or_else(|| computed(operation, values, undefined));
                let others = [0, 1, 2, 3].map(|it| values[it] ^ chance.u64(..) & undefined[it]);
                let changed = operation.apply(values) ^ operation.apply(others);
                assert_eq!(
                    changed & !bits & low_bits(ty.bits()),
                    0,
                    "{operation:?} of {values:x?}"
                );
            }
        }
    }
}
