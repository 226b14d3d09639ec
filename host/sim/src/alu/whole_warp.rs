//! Compiles operations into vector instructions over a warp's 32 lanes.
//!
//! Each entry of the table means what [`Operation::apply`] means, because it is that definition
//! with a constant `self`. Any operation that is not in it runs a lane at a time.

use seq_macro::seq;
use warplab_ptx::Type::{self, *};

use super::Function::{self, *};
use super::Rounding::{Down, Nearest, NearestAway, TowardZero, Up};
use super::{Clamp, Operation, Relation, Way};
use crate::rows::{self, Row, Words, is_old_cpu, vectorised};

const LT: u8 = Relation::LESS;
const EQ: u8 = Relation::EQUAL;
const GT: u8 = Relation::GREATER;
/// One entry for every relation, which it is told when it runs.
const ANY_COMPARISON: Function = compare(0);

const fn compare(outcomes: u8) -> Function {
    Compare(Relation(outcomes))
}

const fn from(from: Type) -> Function {
    Convert { from, whole: false }
}

const fn whole(from: Type) -> Function {
    Convert { from, whole: true }
}

/// Each line has a function, its modifiers, how many operands it reads, and its types.
macro_rules! table {
    ($($function:expr $(, $field:ident: $value:expr)* => $inputs:literal of $($ty:ident)+;)*) => {
        &[$((Operation { $($field: $value,)* ..Operation::new($function, B32) }, $inputs, &[$($ty),+])),*]
    };
}

/// The first 32 entries are the commonest, which are compiled into the machine's own loop.
const TABLE: &[(Operation, usize, &[Type])] = table! {
    Move => 1 of U32 U64;
    Select => 3 of U32;
    And => 2 of U32;
    Or => 2 of U32;
    Xor => 2 of U32;
    Add => 2 of U32 U64 F32;
    Subtract => 2 of U32 F32;
    Multiply => 2 of U32 F32;
    MultiplyAdd => 3 of U32 F32;
    MultiplyWide => 2 of U32 S32;
    ShiftLeft => 2 of U32 U64;
    ShiftRight => 2 of U32 S32;
    from(U32) => 1 of U64;
    from(S32) => 1 of U64;
    from(U64) => 1 of U32;
    compare(EQ) => 2 of U32;
    compare(LT | GT) => 2 of U32;
    compare(LT) => 2 of U32 S32;
    compare(GT) => 2 of U32 S32;
    compare(GT | EQ) => 2 of U32 S32;

    Select => 3 of U64;
    And => 2 of U64;
    Or => 2 of U64;
    Xor => 2 of U64;
    Not => 1 of U32 U64;
    Logic3 => 4 of U32;
    Add => 2 of F64 F16 F16x2 Bf16x2;
    Subtract => 2 of U64 F64 F16 F16x2;
    Multiply => 2 of U64 F64 F16 F16x2 Bf16x2;
    MultiplyAdd => 3 of U64 F64 F16 F16x2 Bf16 Bf16x2;
    MultiplyWide => 3 of U16 S16 U32 S32;
    MultiplyHigh => 3 of U32 S32 U64;
    Multiply24 { high: false } => 3 of U32 S32;
    Carry => 3 of U32 U64;
    Dot { parts: 4, first: 0, b_signed: true } => 3 of S32;
    Dot { parts: 4, first: 0, b_signed: false } => 3 of U32;
    Divide => 2 of U32 S32 U64 S64 F32 F64;
    Remainder => 2 of U32 S32 U64 S64;
    Negate => 1 of U32 U64 F32 F64;
    Absolute => 1 of S32 F32 F64;
    CopySign => 2 of F32 F64;
    Minimum { nan_wins: false } => 2 of U16 U32 S32 U64 S64 F32 F64;
    Maximum { nan_wins: false } => 2 of U16 U32 S32 U64 S64 F32 F64 F16x2;
    compare(EQ) => 2 of U64;
    compare(LT | GT) => 2 of U64;
    compare(LT) => 2 of U64 S64 F32;
    compare(GT) => 2 of U64 F32;
    compare(GT | EQ) => 2 of U64 S64;
    compare(LT | EQ) => 2 of U32 S32;
    ANY_COMPARISON => 2 of U16 S16 U64 S64 F16 F32 F64;
    ShiftRight => 2 of U16 S16 U64 S64;
    Funnel { left: true, wrap: true } => 3 of U32;
    Funnel { left: false, wrap: true } => 3 of U32;
    CountOnes => 1 of U32 U64;
    LeadingZeros => 1 of U32;
    ReverseBits => 1 of U32;
    HighestBit { as_shift: true } => 1 of U32;
    ExtractBits => 3 of U32 S32;
    InsertBits => 4 of U32;
    PermuteBytes => 3 of U32;
    Pack => 2 of U16 U32;
    Reciprocal => 1 of F32 F64;
    SquareRoot => 1 of F32 F64;
    ReciprocalRoot => 1 of F32 F64;
    DivideRoughly => 2 of F32;
    Sine => 1 of F32;
    Cosine => 1 of F32;
    Log2 => 1 of F32;
    Exp2 => 1 of F32;
    Tanh => 1 of F32;

    // CUDA's own exp, log and round need these.
    MultiplyAdd, rounding: Down => 3 of F32;
    Add, rounding: TowardZero => 2 of F32;
    from(F32), clamp: Clamp::Saturate => 1 of F32;
    Reciprocal, flush: true => 1 of F32 F64;
    Exp2, flush: true => 1 of F32;

    // And nvcc's --use_fast_math these.
    Add, flush: true => 2 of F32;
    Subtract, flush: true => 2 of F32;
    Multiply, flush: true => 2 of F32;
    MultiplyAdd, flush: true => 3 of F32;
    Divide, flush: true => 2 of F32;
    DivideRoughly, flush: true => 2 of F32;
    Negate, flush: true => 1 of F32;
    Absolute, flush: true => 1 of F32;
    Minimum { nan_wins: false }, flush: true => 2 of F32;
    Maximum { nan_wins: false }, flush: true => 2 of F32;
    ANY_COMPARISON, flush: true => 2 of F32;
    SquareRoot, flush: true => 1 of F32;
    ReciprocalRoot, flush: true => 1 of F32;
    Sine, flush: true => 1 of F32;
    Cosine, flush: true => 1 of F32;
    Log2, flush: true => 1 of F32;
    from(F32), flush: true => 1 of F64;
    whole(F32), flush: true, rounding: TowardZero => 1 of S32;

    from(U8) => 1 of U32 U64;
    from(S8) => 1 of U32;
    from(U16) => 1 of U32 U64 F32;
    from(S16) => 1 of U32 F32;
    from(U32) => 1 of F32 F64;
    from(S32) => 1 of F32 F64;
    from(U64) => 1 of F32 F64;
    from(S64) => 1 of F32 F64;
    from(F16) => 1 of F32;
    from(Bf16) => 1 of F32;
    from(F32) => 1 of F16 Bf16 F64;
    from(F64) => 1 of F32;
    Tf32, rounding: NearestAway => 1 of F32;
    whole(F32), rounding: Nearest => 1 of S32 F32;
    whole(F32), rounding: TowardZero => 1 of U32 S32 U64 F32;
    whole(F32), rounding: Down => 1 of S32 F32;
    whole(F32), rounding: Up => 1 of F32;
    whole(F64), rounding: Nearest => 1 of S32 F64;
    whole(F64), rounding: TowardZero => 1 of S32 S64 F64;
    whole(F64), rounding: Down => 1 of F64;
};

/// The table, with a line for each type, and how many operands that reads.
const fn entry(mut number: usize) -> Option<(Operation, usize)> {
    let mut line = 0;
    while line < TABLE.len() {
        let (operation, inputs, types) = TABLE[line];
        if number < types.len() {
            return Some((Operation { ty: types[number], ..operation }, inputs));
        }
        (line, number) = (line + 1, number - types.len());
    }
    None
}

const fn operation(number: usize) -> Operation {
    if let Some((operation, _)) = entry(number) { operation } else { Operation::new(Move, U32) }
}

const fn inputs(number: usize) -> usize {
    if let Some((_, inputs)) = entry(number) { inputs } else { 0 }
}

/// An entry of the table, chosen for one instruction.
#[derive(Clone, Copy, Default)]
pub struct Entry {
    number: u8,
    relation: u8,
}

/// Where an entry's rows lie in the registers. Each has the width that the entry reads or writes.
pub struct Places<I> {
    pub input: I,
    pub output: usize,
    /// Where the result goes instead if any lane's is in doubt.
    pub aside: usize,
}

seq!(N in 0..256 {
    static ENTRIES: [Option<(Operation, usize)>; 256] = [#(entry(N),)*];
    type Compiled = fn(&mut [u64], u8, &[usize; 4], [usize; 2]) -> bool;
    #[allow(clippy::if_same_then_else, reason = "they are the same only for the first")]
    static COMPILED: [Compiled; 256] = [#(if entry(N).is_some() { apart::<N> } else { apart::<0> },)*];
});
const _: () = assert!(entry(256).is_none(), "an entry's number is a byte");

impl Entry {
    /// For an instruction whose result goes to a row of this width.
    pub fn find(operation: Operation, inputs: usize, is_wide: bool) -> Option<Self> {
        let wanted = plainest(operation, is_wide);
        let position = |wanted| {
            ENTRIES
                .iter()
                .position(|it| it.is_some_and(|(known, most)| known == wanted && inputs <= most))
        };
        let (number, relation) = match (position(wanted), wanted.function) {
            (None, Compare(Relation(outcomes))) => {
                (position(Operation { function: ANY_COMPARISON, ..wanted })?, outcomes)
            }
            (found, _) => (found?, 0),
        };
        let entry = Self { number: number as u8, relation };
        (has_table() && (entry.has_wide_result() || !is_wide)).then_some(entry)
    }

    fn line(self) -> (Operation, usize) {
        ENTRIES[usize::from(self.number)].expect("it was found there")
    }

    /// None for an operand that it does not read.
    pub fn has_wide_input(self, input: usize) -> Option<bool> {
        let (operation, inputs) = self.line();
        (input < inputs).then(|| operation.input_bits(input) > 32)
    }

    pub fn has_wide_result(self) -> bool {
        let (operation, inputs) = self.line();
        operation.has_wide_result(inputs)
    }

    /// Works out all 32 lanes. Says whether none is [in doubt](Operation::is_in_doubt).
    pub fn run(self, file: &mut [u64], places: Places<impl Fn(usize) -> usize>) -> bool {
        let Places { input, output, aside } = places;
        let inputs = [input(0), input(1), input(2), input(3)];
        COMPILED[usize::from(self.number)](file, self.relation, &inputs, [output, aside])
    }

    /// The same, with no call for the commonest.
    #[inline(always)]
    pub fn run_inline(self, file: &mut [u64], places: Places<impl Fn(usize) -> usize>) -> bool {
        seq!(N in 0..32 {
            match self.number {
                #(N => each_lane::<N>(file, self.relation, places),)*
                _ => self.run(file, places),
            }
        })
    }
}

/// Many operations are the same for every width, or for either sign.
fn plainest(
    operation @ Operation { function, ty, clamp, .. }: Operation,
    is_wide: bool,
) -> Operation {
    let of_row = if is_wide { U64 } else { U32 };
    let unsigned = [U8, U16, U32, U64][ty.bytes().ilog2() as usize];
    let (function, ty) = match function {
        Move | Select => (function, of_row),
        Convert { from: source, .. }
            if !source.is_float() && !ty.is_float() && clamp == Clamp::None =>
        {
            // Only the narrower of the two types has any effect.
            let narrower = if source.bits() < ty.bits() { source } else { ty };
            match (narrower.bits(), is_wide) {
                (32, false) if source.bits() == 64 => (from(U64), U32),
                (64, _) | (32, false) => (Move, of_row),
                _ if source.is_signed()
                    && !ty.is_signed()
                    && ty.bits() < of_row.bits()
                    && narrower != ty =>
                {
                    return operation;
                }
                _ => (from(narrower), of_row),
            }
        }
        _ if ty.is_float() || clamp != Clamp::None => return operation,
        And | Or | Xor | Not | Add | Subtract | Multiply | MultiplyAdd | Negate => {
            (function, of_row)
        }
        ShiftLeft if ty.bits() == 16 => (function, U32),
        Compare(Relation(outcomes)) if outcomes == EQ || outcomes == LT | GT => {
            (function, unsigned)
        }
        _ if ty.is_signed() || ty == Pred => return operation,
        _ => (function, unsigned),
    };
    Operation { function, ty, ..operation }
}

vectorised!(
    /// A second copy of the table would add much to the first build, so an old CPU goes without.
    fn has_table() -> bool {
        !is_old_cpu!()
    }

    fn apart<const N: usize>(
        file: &mut [u64],
        relation: u8,
        inputs: &[usize; 4],
        outputs: [usize; 2],
    ) -> bool {
        let [output, aside] = outputs;
        let places = Places { input: |input: usize| inputs[input], output, aside };
        if const { is_old_cpu!() } { false } else { each_lane::<N>(file, relation, places) }
    }
);

#[inline(always)]
fn each_lane<const N: usize>(
    file: &mut [u64],
    relation: u8,
    Places { input, output, aside }: Places<impl Fn(usize) -> usize>,
) -> bool {
    let [a, b, c, d] = [
        Operand::new::<N, 0>(file, &input),
        Operand::new::<N, 1>(file, &input),
        Operand::new::<N, 2>(file, &input),
        Operand::new::<N, 3>(file, &input),
    ];
    let (mut words, mut row, mut is_in_doubt) = ([0; 32], [0; 32], false);
    for lane in 0..32 {
        let operands = [a.of(lane), b.of(lane), c.of(lane), d.of(lane)];
        let result = match const { matches!(operation(N).function, Compare(Relation(0))) } {
            true => Operation { function: compare(relation), ..const { operation(N) } }
                .evaluate(operands, Way::Native),
            false => const { operation(N) }.evaluate(operands, Way::Native),
        };
        is_in_doubt |= const { operation(N) }.is_in_doubt(result);
        (words[lane], row[lane]) = (result as u32, result);
    }
    let to = if is_in_doubt { aside } else { output };
    match const { operation(N).has_wide_result(inputs(N)) } {
        true => *rows::wide_mut(file, to) = row,
        false => *rows::narrow_mut(file, to) = words,
    }
    !is_in_doubt
}

enum Operand<'a> {
    Absent,
    Narrow(&'a Words),
    Wide(&'a Row),
}

impl<'a> Operand<'a> {
    #[inline(always)]
    fn new<const N: usize, const INDEX: usize>(
        file: &'a [u64],
        place: impl Fn(usize) -> usize,
    ) -> Self {
        if const { INDEX >= inputs(N) } {
            Self::Absent
        } else if const { operation(N).input_bits(INDEX) > 32 } {
            Self::Wide(rows::wide(file, place(INDEX)))
        } else {
            Self::Narrow(rows::narrow(file, place(INDEX)))
        }
    }

    #[inline(always)]
    fn of(&self, lane: usize) -> u64 {
        match self {
            Self::Absent => 0,
            Self::Narrow(words) => words[lane].into(),
            Self::Wide(row) => row[lane],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_entry_is_found_and_agrees_with_its_definition() {
        let mut chance = fastrand::Rng::with_seed(1);
        for (known, inputs) in ENTRIES.into_iter().flatten() {
            let is_any = known.function == ANY_COMPARISON;
            let operation = Operation {
                function: if is_any { compare(LT | EQ) } else { known.function },
                ..known
            };
            let is_wide = operation.has_wide_result(inputs);
            let entry =
                Entry::find(operation, inputs, is_wide).unwrap_or_else(|| panic!("{known:?}"));
            for _ in 0..20 {
                let mut file: Vec<u64> = (0..160)
                    .map(|_| chance.u64(..) >> chance.u32(..64) << chance.u32(..64))
                    .collect();
                entry.run(&mut file, Places { input: |input| 32 * input, output: 128, aside: 128 });
                let read = |at, is_wide, lane: usize| match is_wide {
                    true => rows::wide(&file, at)[lane],
                    false => rows::narrow(&file, at)[lane].into(),
                };
                for lane in 0..32 {
                    let operands = std::array::from_fn(|it| {
                        entry.has_wide_input(it).map_or(0, |is_wide| read(32 * it, is_wide, lane))
                    });
                    let (got, exact) =
                        (read(128, is_wide, lane), operation.apply_exactly(operands));
                    let exact = if is_wide { exact } else { U32.extend(exact) };
                    assert!(
                        got == exact || operation.is_in_doubt(got),
                        "{operation:?} of {operands:x?}"
                    );
                }
            }
        }
    }
}
