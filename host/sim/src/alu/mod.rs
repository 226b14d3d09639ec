//! What each arithmetic instruction computes, for one thread.
//!
//! Operands come as 64 bits, and those above a type's width may hold anything. So each operation
//! narrows its own, and one `Add` serves every integer width. [`whole_warp`] compiles these
//! definitions into vector instructions.

mod combining;
mod convert;
mod exact;
mod float;
mod formats;
mod fp8;
pub mod indices;
mod integer;
mod native;
mod tensor;
mod tensor_tiles;
pub mod whole_warp;

pub use exact::{Exact, Rounding};
pub use fp8::Fp8;
pub use tensor::{Factor, Line, Product};
pub use tensor_tiles::multiply_add;

use warplab_ptx::Type;

/// An opcode with the modifiers that change its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation {
    pub function: Function,
    pub ty: Type,
    pub rounding: Rounding,
    /// `.ftz`: subnormal operands and results become zero.
    pub flush: bool,
    pub clamp: Clamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clamp {
    None,
    /// `.sat`: to the type's range for integers, and to [0, 1] for floats.
    Saturate,
    /// `.relu`: to zero from below.
    Positive,
    /// `.satfinite`
    Finite,
}

/// Operands are called a, b, c and d, and those that an instruction lacks are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Move,
    /// `c ? a : b`
    Select,
    Compare(Relation),
    /// From this type. If `whole`, to a whole number.
    Convert {
        from: Type,
        whole: bool,
    },
    /// From f32 to the 19 bits that tensor cores read of one.
    Tf32,
    /// From the operation's type, and to it.
    ToFp8(Fp8),
    FromFp8(Fp8),
    Add,
    Subtract,
    Multiply,
    MultiplyAdd,
    Divide,
    Absolute,
    Negate,
    Minimum {
        nan_wins: bool,
    },
    Maximum {
        nan_wins: bool,
    },

    /// The upper half of a × b, plus c.
    MultiplyHigh,
    /// All of a × b, plus c.
    MultiplyWide,
    Multiply24 {
        high: bool,
    },
    Remainder,
    /// |a − b| + c
    Distance,
    /// Whether a + b + c overflows.
    Carry,
    /// Of b's bytes, from byte `first`, with a's `parts` pieces, plus c.
    Dot {
        parts: u8,
        first: u8,
        b_signed: bool,
    },
    And,
    Or,
    Xor,
    Not,
    /// Any function of three bits, with its truth table in d.
    Logic3,
    ShiftLeft,
    ShiftRight,
    Funnel {
        left: bool,
        wrap: bool,
    },
    CountOnes,
    LeadingZeros,
    HighestBit {
        as_shift: bool,
    },
    /// The c-th set bit of a, counting from bit b.
    NthBit,
    ReverseBits,
    ExtractBits,
    InsertBits,
    BitMask {
        wrap: bool,
    },
    ExtendBits {
        wrap: bool,
    },
    PermuteBytes,
    /// Side by side, each as wide as the type, a lowest.
    Pack,
    /// The atomics that have no ordinary twin. a is the value in memory.
    Increment,
    Decrement,
    Exchange,
    CompareAndSwap,

    /// `div.approx`, which multiplies by a reciprocal that may have flushed to zero.
    DivideRoughly,
    Reciprocal,
    SquareRoot,
    ReciprocalRoot,
    Sine,
    Cosine,
    Log2,
    Exp2,
    Tanh,
    CopySign,
    Test(Class),
}

/// A comparison, as the set of outcomes for which it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relation(pub u8);

impl Relation {
    pub const LESS: u8 = 1;
    pub const EQUAL: u8 = 2;
    pub const GREATER: u8 = 4;
    /// One side is NaN.
    pub const UNORDERED: u8 = 8;

    #[inline(always)]
    fn holds<T: PartialOrd>(self, a: T, b: T) -> u64 {
        let wants = |outcome| self.0 & outcome != 0;
        let holds = (wants(Self::LESS) & (a < b))
            | (wants(Self::EQUAL) & (a == b))
            | (wants(Self::GREATER) & (a > b))
            | (wants(Self::UNORDERED) & a.partial_cmp(&b).is_none());
        holds.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Finite,
    Infinite,
    Number,
    NotANumber,
    Normal,
    Subnormal,
}

/// How a result that has to be rounded is found.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Exact,
    /// By the CPU, which may be [in doubt](Operation::is_in_doubt).
    Native,
}

impl Operation {
    pub const fn new(function: Function, ty: Type) -> Self {
        Self { function, ty, rounding: Rounding::Nearest, flush: false, clamp: Clamp::None }
    }

    #[inline(never)]
    pub fn apply(self, operands: [u64; 4]) -> u64 {
        self.apply_inline(operands)
    }

    /// Inlined, so that where `self` is a constant only its own arm remains.
    #[inline(always)]
    pub fn apply_inline(self, operands: [u64; 4]) -> u64 {
        let result = self.evaluate(operands, Way::Native);
        if self.is_in_doubt(result) { self.apply_exactly(operands) } else { result }
    }

    #[inline(never)]
    fn apply_exactly(self, operands: [u64; 4]) -> u64 {
        self.evaluate(operands, Way::Exact)
    }

    #[inline(always)]
    fn evaluate(self, operands @ [a, b, c, d]: [u64; 4], way: Way) -> u64 {
        let ty = match self.ty {
            Type::F16x2 => Type::F16,
            Type::Bf16x2 => Type::Bf16,
            single => single,
        };
        match self.function {
            Function::Move => a,
            Function::Exchange => b,
            Function::Select => std::hint::select_unpredictable(c & 1 != 0, a, b),
            Function::Convert { from, whole } => convert::convert(self, from, whole, a),
            Function::ToFp8(_) | Function::FromFp8(_) => convert::convert_fp8(self, a),
            _ if ty != self.ty => {
                let (half, upper) = (Self { ty, ..self }, [a >> 16, b >> 16, c >> 16, d >> 16]);
                float::apply(half, operands, way) & 0xffff | float::apply(half, upper, way) << 16
            }
            _ if ty.is_float() => float::apply(self, operands, way),
            _ if way == Way::Native && self.is_integer_division() => native::divided(self, [a, b]),
            _ => integer::apply(self, operands),
        }
    }

    /// Whether a result of the native way has to be worked out again. That takes in every NaN that
    /// is made and every division by zero, so the checks of those need look at no others.
    #[inline(always)]
    pub fn is_in_doubt(self, result: u64) -> bool {
        use Function::*;
        let rounds = matches!(self.function, Add | Subtract | Multiply | MultiplyAdd | Divide)
            || matches!(self.function, DivideRoughly | Reciprocal | SquareRoot | ReciprocalRoot)
            || matches!(self.function, Sine | Cosine | Log2 | Exp2 | Tanh);
        match self.ty {
            ty if self.is_integer_division() => ty.extend(!result) == 0,
            ty => rounds && ty.is_float() && is_nan(ty, result),
        }
    }

    #[inline(always)]
    pub fn is_integer_division(self) -> bool {
        matches!(self.function, Function::Divide | Function::Remainder) && !self.ty.is_float()
    }

    /// How many bits of an operand it looks at.
    #[inline(always)]
    pub const fn input_bits(self, input: usize) -> u32 {
        use Function::*;
        match (self.function, input) {
            (Select | Carry, 2) => 1,
            (Convert { from, .. }, _) => from.bits(),
            (FromFp8(_), _) => 8,
            (MultiplyWide, 2) => 2 * self.ty.bits(),
            (ShiftLeft | ShiftRight | ExtractBits, 1..) | (InsertBits, 2..) | (Logic3, 3) => 32,
            _ => self.ty.bits(),
        }
    }

    /// Whether its result has more than 32 bits, when it is given this many operands.
    #[inline(always)]
    pub const fn has_wide_result(self, inputs: usize) -> bool {
        use Function::*;
        match self.function {
            Compare(_) | Test(_) | Carry | CountOnes | LeadingZeros | HighestBit { .. } => false,
            MultiplyWide => self.ty.bits() >= 32,
            Pack => inputs as u32 * self.ty.bits() > 32,
            _ => self.ty.bits() > 32,
        }
    }
}

/// For a float type. Of a pair, whether either is.
#[inline(always)]
pub fn is_nan(ty: Type, bits: u64) -> bool {
    let is_pair = matches!(ty, Type::F16x2 | Type::Bf16x2);
    formats::value(ty, bits).is_nan() | (is_pair & formats::value(ty, bits >> 16).is_nan())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Often near another, or sparse, so that sums cancel and products fall half way.
    fn operand(chance: &mut fastrand::Rng, ty: Type, other: u64) -> u64 {
        let (any, kind) = (chance.u64(..), chance.u8(..6));
        let moderate = (chance.f64() - 0.5) * 2f64.powi(chance.i32(-12..12));
        match kind {
            0 => any,
            1 => any >> chance.u32(..64) << chance.u32(..64),
            2 => other ^ (any & 3) ^ (any & 1 << (ty.bits() - 1)),
            _ if !ty.is_float() => any >> chance.u32(..64),
            3 => {
                formats::encode(moderate, ty, Rounding::Nearest)
                    & u64::MAX << chance.u32(..ty.bits())
            }
            _ => formats::encode(moderate, ty, Rounding::Nearest),
        }
    }

    #[test]
    fn the_native_way_gives_the_exact_bits_and_is_seldom_in_doubt() {
        use Function::*;
        use Rounding::*;
        let mut chance = fastrand::Rng::with_seed(1);
        let mut operations = Vec::new();
        let arithmetic = [Add, Subtract, Multiply, MultiplyAdd, Divide, Reciprocal, SquareRoot];
        let special = [DivideRoughly, ReciprocalRoot, Sine, Cosine, Log2, Exp2, Tanh];
        for (&function, flush) in
            arithmetic.iter().chain(&special).flat_map(|it| [(it, false), (it, true)])
        {
            let with = |ty, rounding| Operation { rounding, flush, ..Operation::new(function, ty) };
            operations.extend([Type::F16, Type::Bf16, Type::F32].map(|ty| with(ty, Nearest)));
            operations.extend(arithmetic.contains(&function).then(|| with(Type::F64, Nearest)));
            if arithmetic[..4].contains(&function) {
                operations.extend([TowardZero, Down, Up].map(|rounding| with(Type::F32, rounding)));
            }
        }
        for ty in [Type::S16, Type::U32, Type::S32, Type::U64, Type::S64] {
            operations.extend([Divide, Remainder].map(|function| Operation::new(function, ty)));
        }
        for operation @ Operation { ty, .. } in operations {
            let mut doubts = 0;
            for _ in 0..20_000 {
                let a = operand(&mut chance, ty, 0);
                let operands = [a, operand(&mut chance, ty, a), operand(&mut chance, ty, a), 0];
                let (native, exact) =
                    (operation.apply(operands), operation.apply_exactly(operands));
                assert_eq!(ty.extend(native), ty.extend(exact), "{operation:?} of {operands:x?}");
                doubts +=
                    usize::from(operation.is_in_doubt(operation.evaluate(operands, Way::Native)));
            }
            // Many of these operands have no root and no logarithm, or are too large to divide.
            assert!(doubts < 15_000, "{operation:?} is in doubt {doubts} times");
        }
    }

    #[test]
    fn a_multiply_add_is_rounded_once() {
        // The product is half way between two results, and a far smaller term tips it.
        for (ty, half_way) in [(Type::F32, [2f64.powi(-12); 2]), (Type::Bf16, [2f64.powi(-4); 2])] {
            let bits = |value| formats::encode(value, ty, Rounding::Nearest);
            let with = |c: f64| {
                let operands = [1.0 + half_way[0], 1.0 + half_way[1], c, 0.0].map(bits);
                Operation::new(Function::MultiplyAdd, ty).apply(operands)
            };
            assert_eq!(with(2f64.powi(-100)), with(-(2f64.powi(-100))) + 1);
        }
    }
}
