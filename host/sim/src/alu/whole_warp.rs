//! Compiles operations into vector instructions over a warp's 32 lanes.
//!
//! Each entry of the table means what [`Operation::apply`] means, because it is that definition
//! with a constant `self`. Any operation that is not in it runs a lane at a time.

use seq_macro::seq;
use warplab_ptx::Type::{self, *};

use super::Function::{self, *};
use super::Rounding::{Down, Nearest, NearestAway, TowardZero, Up};
use super::indices::{self, Forecast};
use super::{Clamp, Operation, Relation, Way, integer};
use crate::deltas::{Compressed, Dictionary};
use crate::home::{Home, RESULT};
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
#[derive(Clone, Copy)]
pub struct Entry {
    pub number: u8,
    relation: u8,
    compiled: Compiled,
}

/// Takes the arguments of [`Entry::run`], and a relation.
type Compiled = fn(&mut [u64], &[Home; 5], usize, usize, u8) -> bool;

seq!(N in 0..256 {
    static ENTRIES: [Option<(Operation, usize)>; 256] = [#(entry(N),)*];
    static COMPILERS: [fn() -> Option<Compiled>; 256] = [#(compiled::<N>,)*];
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
        let entry = Self { number: number as u8, relation, compiled: COMPILERS[number]()? };
        (entry.has_wide_result() || !is_wide).then_some(entry)
    }

    fn line(self) -> (Operation, usize) {
        ENTRIES[usize::from(self.number)].expect("it was found there")
    }

    /// How many operands it reads.
    pub fn inputs(self) -> usize {
        self.line().1
    }

    pub fn is_comparison(self) -> bool {
        matches!(self.line().0.function, Compare(_))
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

    /// Works out all 32 lanes, from the first four of `homes`, which have the widths that it reads.
    /// Says whether none is [in doubt](Operation::is_in_doubt), and otherwise writes to [`RESULT`].
    #[inline(always)]
    pub fn run(&self, file: &mut [u64], homes: &[Home; 5], frame: usize, output: usize) -> bool {
        (self.compiled)(file, homes, frame, output, self.relation)
    }

    /// One lane's result. None if it is in doubt.
    pub fn apply(&self, operands: [u64; 4]) -> Option<u64> {
        let (mut operation, _) = self.line();
        if operation.function == ANY_COMPARISON {
            operation.function = compare(self.relation);
        }
        let result = operation.apply(operands);
        let cut = if self.has_wide_result() { result } else { U32.extend(result) };
        (!operation.is_in_doubt(result)).then_some(cut)
    }

    /// How many operands the entry with a number reads, if it has a forecast. Otherwise zero.
    pub const fn forecast_inputs(number: usize) -> usize {
        if operation(number).has_forecast() { inputs(number) } else { 0 }
    }

    /// Lane 0's result, and what is known of the other lanes'. `N` is its own number.
    #[inline(always)]
    pub fn forecast<const N: usize>(
        &self,
        operands @ [a, b, c]: [Compressed; 3],
        dictionary: &Dictionary,
    ) -> (u64, Forecast) {
        let evaluate = |operands| one_lane::<N>(self.relation, operands);
        let forecast = indices::forecast(told::<N>(self.relation), operands, dictionary, evaluate);
        (evaluate([a.base, b.base, c.base]), forecast)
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
    fn compiled<const N: usize>() -> Option<Compiled> {
        if const { is_old_cpu!() || inputs(N) == 0 } {
            None
        } else {
            // A closure has the CPU features of the function that it is in.
            Some(|file, homes, frame, output, relation| {
                each_lane::<N>(file, relation, |input| homes[input].at(frame), output)
            })
        }
    }
);

#[inline(always)]
fn each_lane<const N: usize>(
    file: &mut [u64],
    relation: u8,
    input: impl Fn(usize) -> usize,
    output: usize,
) -> bool {
    let [a, b, c, d] = [
        Operand::new::<N, 0>(file, &input),
        Operand::new::<N, 1>(file, &input),
        Operand::new::<N, 2>(file, &input),
        Operand::new::<N, 3>(file, &input),
    ];
    let (mut words, mut row, mut is_in_doubt) = ([0; 32], [0; 32], false);
    let (mut single_nans, mut double_nans) = (0_u32, 0_u64);
    for lane in 0..32 {
        let operands = [a.of(lane), b.of(lane), c.of(lane), d.of(lane)];
        let result = told::<N>(relation).evaluate(operands, Way::Native);
        // A float in doubt is a NaN, which carries into its sign here. That needs no shuffles.
        match const { operation(N).ty } {
            _ if !const { operation(N) }.is_in_doubt(u64::MAX) => {}
            F32 => single_nans |= (result as u32 & u32::MAX >> 1) + (u32::MAX >> 9),
            F64 => double_nans |= (result & u64::MAX >> 1) + (u64::MAX >> 12),
            _ => is_in_doubt |= const { operation(N) }.is_in_doubt(result),
        }
        (words[lane], row[lane]) = (result as u32, result);
    }
    is_in_doubt |= (single_nans >> 31 != 0) | (double_nans >> 63 != 0);
    // This has to stay a branch, or the next instruction's loads would wait to learn where it stores.
    let to = if is_in_doubt {
        std::hint::cold_path();
        std::hint::black_box(RESULT)
    } else {
        output
    };
    match const { operation(N).has_wide_result(inputs(N)) } {
        true => *rows::wide_mut(file, to) = row,
        false => *rows::narrow_mut(file, to) = words,
    }
    !is_in_doubt
}

/// For one that has a forecast.
#[inline]
fn one_lane<const N: usize>(relation: u8, [a, b, c]: [u64; 3]) -> u64 {
    // The less that is inlined only to be thrown away, the shorter the build.
    let result = if const { matches!(operation(N).function, Move | Select | Convert { .. }) } {
        const { operation(N) }.evaluate([a, b, c, 0], Way::Exact)
    } else {
        integer::apply(told::<N>(relation), [a, b, c, 0])
    };
    if const { operation(N).has_wide_result(inputs(N)) } { result } else { U32.extend(result) }
}

/// An entry's operation, with its relation if it has to be told one.
#[inline(always)]
fn told<const N: usize>(relation: u8) -> Operation {
    match const { matches!(operation(N).function, Compare(Relation(0))) } {
        true => Operation { function: compare(relation), ..const { operation(N) } },
        false => const { operation(N) },
    }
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
    use std::collections::HashMap;

    use super::*;

    /// Often at an edge at which the lanes wrap round, or near another's.
    fn base(chance: &mut fastrand::Rng, other: u64) -> u64 {
        let edge = [0, 1 << chance.u32(..64), 1 << 31, 1 << 32, 1 << 63, other][chance.usize(..6)];
        edge.wrapping_add_signed(chance.i64(-70..70) >> chance.u32(..7))
    }

    fn check_forecasts<const N: usize>(dictionary: &Dictionary) {
        let (known, inputs) = (operation(N), inputs(N));
        let (mut chance, mut decided) = (fastrand::Rng::with_seed(1), HashMap::new());
        for _ in 0..20_000 {
            let function = if known.function == ANY_COMPARISON {
                compare(chance.u8(1..7))
            } else {
                known.function
            };
            let (operation, is_wide) =
                (Operation { function, ..known }, known.has_wide_result(inputs));
            let relation = if let Compare(Relation(outcomes)) = function { outcomes } else { 0 };
            let entry = Entry { number: N as u8, relation, compiled: |_, _, _, _, _| false };
            let cut = |value, is_wide| if is_wide { value } else { U32.extend(value) };
            let (mut operands, mut last) = ([Compressed::uniform(0); 3], 0);
            let is_wide_input = |input| entry.has_wide_input(input) == Some(true);
            for (input, operand) in operands[..inputs].iter_mut().enumerate() {
                last = cut(base(&mut chance, last), is_wide_input(input));
                let deltas = chance.u16(..dictionary.len() as u16) * chance.u16(..2);
                *operand = Compressed { base: last, deltas };
            }
            let rows = operands.map(|it| dictionary[it.deltas].row(it.base));
            let exact = rows::of(|lane| {
                let [a, b, c] = [0, 1, 2].map(|it| cut(rows[it][lane], is_wide_input(it)));
                cut(operation.apply_exactly([a, b, c, 0]), is_wide)
            });
            let (base, forecast) = entry.forecast::<N>(operands, dictionary);
            let found = exact.map(|value| cut(value.wrapping_sub(exact[0]), is_wide));
            let foretold = match forecast {
                Forecast::Deltas(it) => dictionary[it].row(0).map(|it| cut(it, is_wide)),
                Forecast::DecidedBy(key) => {
                    *decided.entry((operands.map(|it| it.deltas), key)).or_insert(found)
                }
                Forecast::Unknown => found,
            };
            assert_eq!((base, foretold), (exact[0], found), "{operation:?} of {operands:x?}");
        }
    }

    #[test]
    fn each_forecast_comes_true() {
        let mut dictionary = Dictionary::default();
        let shapes: [fn(u32) -> u32; 6] = [
            |lane| lane,
            |lane| 4 * lane,
            |lane| lane / 16,
            |lane| lane ^ 5,
            |lane| lane.wrapping_neg(),
            |lane| lane << 27,
        ];
        for shape in shapes {
            dictionary.compress_words(&rows::of(|lane| shape(lane as u32)), 0);
        }
        seq!(N in 0..256 {
            if const { Entry::forecast_inputs(N) > 0 } {
                check_forecasts::<N>(&dictionary);
            }
        });
    }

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
                let mut file: Vec<u64> = (0..RESULT + 32)
                    .map(|_| chance.u64(..) >> chance.u32(..64) << chance.u32(..64))
                    .collect();
                let homes = std::array::from_fn(|input| Home::scratch(input, true));
                entry.run(&mut file, &homes, 0, RESULT);
                let read = |at, is_wide, lane: usize| match is_wide {
                    true => rows::wide(&file, at)[lane],
                    false => rows::narrow(&file, at)[lane].into(),
                };
                for lane in 0..32 {
                    let operands = std::array::from_fn(|it| {
                        entry
                            .has_wide_input(it)
                            .map_or(0, |is_wide| read(homes[it].at(0), is_wide, lane))
                    });
                    let (got, exact) =
                        (read(RESULT, is_wide, lane), operation.apply_exactly(operands));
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
