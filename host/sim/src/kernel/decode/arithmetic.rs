//! Instructions that compute a register from registers.

use super::Decoder;
use super::modifiers::Modifiers;
use super::operands::parts;
use crate::alu::Function::{self, *};
use crate::alu::{Clamp, Class, Fp8, Operation, Relation, Rounding};
use crate::error::Result;
use crate::kernel::instruction::Slot;
use warplab_ptx::Type;
use warplab_ptx::syntax::Operand;

impl Decoder<'_> {
    pub(super) fn arithmetic(&mut self, m: &mut Modifiers, operands: &[Operand]) -> Result<()> {
        match m.name {
            "mov" => self.mov(m, operands),
            "cvt" => self.convert(m, operands),
            "setp" | "set" => self.compare(m, operands),
            "slct" | "cnot" => self.against_zero(m, operands),
            _ => self.simple(m, operands),
        }
    }

    fn simple(&mut self, m: &mut Modifiers, operands: &[Operand]) -> Result<()> {
        let Some((function, arity)) =
            integer_function(m).or_else(|| float_function(m)).or_else(|| common_function(m))
        else {
            return self.invalid(format!("`{}` is not a PTX instruction", m.name));
        };
        let ty = m.ty()?;
        let function = match function {
            Dot { parts, first, .. } => Dot { parts, first, b_signed: m.ty()?.is_signed() },
            other => other,
        };
        let operation = with_float_modifiers(m, function, ty);
        let (carry_in, carry_out) = (matches!(m.name, "addc" | "subc" | "madc"), m.take("cc"));
        m.finish()?;
        if !suits(operation) {
            return m.unsupported();
        }
        if operands.len() != arity + 1 {
            return Err(m.miscounted(arity + 1, operands.len()));
        }
        let output = self.output(&operands[0])?;
        let mut inputs = Vec::new();
        for (index, operand) in operands[1..].iter().enumerate() {
            inputs.push(
                self.input(
                    operand,
                    if (function, index) == (Select, 2) { Type::Pred } else { ty },
                )?,
            );
        }
        if carry_in || carry_out {
            return self.with_carry(m, operation, output, &inputs, [carry_in, carry_out]);
        }
        self.compute(operation, output, &inputs);
        Ok(())
    }

    /// `add.cc`, `addc` and their kin, which pass a carry through a hidden register.
    fn with_carry(
        &mut self,
        m: &Modifiers,
        Operation { function, ty, .. }: Operation,
        output: u32,
        inputs: &[Slot],
        [carry_in, carry_out]: [bool; 2],
    ) -> Result<()> {
        let (a, b) = match (function, inputs) {
            _ if ty.is_float() => return m.unsupported(),
            (Add, &[a, b]) => (a, b),
            // A GPU subtracts as a + !b + 1, so its flag is set when nothing was borrowed.
            (Subtract, &[a, b]) => (a, self.derive(Not, ty, &[b])),
            (MultiplyAdd | MultiplyHigh, &[a, b, c]) => (self.derive(function, ty, &[a, b]), c),
            _ => return m.unsupported(),
        };
        let (flag, first) =
            (self.scopes.hidden("carry", 0, false), u64::from(function == Subtract));
        let carry = if carry_in { Slot::Register(flag) } else { self.constant(first) };
        let partial = self.derive(Add, ty, &[a, b]);
        let result = self.derive(Add, ty, &[partial, carry]);
        if carry_out {
            self.compute(Operation::new(Carry, ty), flag, &[a, b, carry]);
        }
        self.copy_to(output, result);
        Ok(())
    }

    fn mov(&mut self, m: &mut Modifiers, operands: &[Operand]) -> Result<()> {
        let ty = m.ty()?;
        m.finish()?;
        let [to, from] = m.operands(operands, 0)?;
        let pieces = parts(to).len() * parts(from).len();
        let piece = match (pieces, ty.bytes() / pieces.max(1)) {
            (1, _) => ty,
            (2 | 4, 1) => Type::B8,
            (2 | 4, 2) => Type::B16,
            (2, 4) => Type::B32,
            _ => return self.invalid(format!("a .{ty} does not divide into {pieces} parts")),
        };
        match (&self.outputs(to)?[..], &self.inputs(from, piece)?[..]) {
            (&[output], &[input]) => self.compute(Operation::new(Move, ty), output, &[input]),
            (&[output], inputs) => self.compute(Operation::new(Pack, piece), output, inputs),
            (outputs, inputs) => {
                for (index, &output) in outputs.iter().enumerate() {
                    let shift = self.constant(index as u64 * u64::from(piece.bits()));
                    self.compute(
                        Operation::new(ShiftRight, Type::U64),
                        output,
                        &[inputs[0], shift],
                    );
                }
            }
        }
        Ok(())
    }

    fn convert(&mut self, m: &mut Modifiers, operands: &[Operand]) -> Result<()> {
        use Rounding::*;
        if let Some(fp8) = m.choose(&[("e4m3x2", Fp8::E4m3), ("e5m2x2", Fp8::E5m2)]) {
            return self.convert_fp8(m, operands, fp8);
        }
        let to_whole =
            m.choose(&[("rni", Nearest), ("rzi", TowardZero), ("rmi", Down), ("rpi", Up)]);
        let to_tf32 = m.take("tf32");
        let to = if to_tf32 { Type::F32 } else { m.ty()? };
        let from = m.ty()?;
        let ty = match to {
            Type::F16x2 => Type::F16,
            Type::Bf16x2 => Type::Bf16,
            single => single,
        };
        let function = if to_tf32 { Tf32 } else { Convert { from, whole: to_whole.is_some() } };
        let mut operation = with_float_modifiers(m, function, ty);
        operation.rounding = to_whole.unwrap_or(operation.rounding);
        m.finish()?;
        if matches!(from, Type::F16x2 | Type::Bf16x2) {
            return m.unsupported();
        }
        if ty == to {
            let [output, input] = m.operands(operands, 0)?;
            let (output, input) = (self.output(output)?, self.input(input, from)?);
            self.compute(operation, output, &[input]);
        } else {
            let [output, upper, lower] = m.operands(operands, 0)?;
            let halves = [self.input(lower, from)?, self.input(upper, from)?];
            let halves = halves.map(|half| self.derive_with(operation, &[half]));
            let output = self.output(output)?;
            self.compute(Operation::new(Pack, Type::B16), output, &halves);
        }
        Ok(())
    }

    /// Two at a time: from two f32s or a pair of f16s, or to such a pair.
    fn convert_fp8(&mut self, m: &mut Modifiers, operands: &[Operand], fp8: Fp8) -> Result<()> {
        // Narrowing always saturates, and has to say so.
        let (narrows, other) =
            (m.take("satfinite"), m.require(&[("f32", Type::F32), ("f16x2", Type::F16)])?);
        let operation =
            with_float_modifiers(m, if narrows { ToFp8(fp8) } else { FromFp8(fp8) }, other);
        let (halves, output) = if other == Type::F32 {
            let [output, upper, lower] = m.operands(operands, 0)?;
            ([self.input(lower, other)?, self.input(upper, other)?], output)
        } else {
            let [output, pair] = m.operands(operands, 0)?;
            let inputs =
                [self.input(pair, Type::B32)?, self.constant(if narrows { 16 } else { 8 })];
            ([inputs[0], self.derive(ShiftRight, Type::U32, &inputs)], output)
        };
        let (halves, output) =
            (halves.map(|it| self.derive_with(operation, &[it])), self.output(output)?);
        self.compute(
            Operation::new(Pack, if narrows { Type::B8 } else { Type::B16 }),
            output,
            &halves,
        );
        Ok(())
    }

    /// `setp` gives a predicate, and after `|` its opposite. `set` gives a number.
    fn compare(&mut self, m: &mut Modifiers, operands: &[Operand]) -> Result<()> {
        let Some(relation) = m.take_with(relation) else { return m.unsupported() };
        let combine = m.choose(&[("and", And), ("or", Or), ("xor", Xor)]);
        let number = if m.name == "set" { Some(m.ty()?) } else { None };
        let ty = m.ty()?;
        let operation = with_float_modifiers(m, Compare(relation), ty);
        m.finish()?;
        let [to, a, b] = m.operands(operands, combine.is_some().into())?;
        let (outputs, inputs) = (self.outputs(to)?, [self.input(a, ty)?, self.input(b, ty)?]);
        let paired = matches!(ty, Type::F16x2 | Type::Bf16x2);
        if let (None, None, &[output]) = (combine, number, &outputs[..]) {
            self.compute(operation, output, &inputs);
            return Ok(());
        }

        let first = self.derive_with(operation, &inputs);
        let sixteen = self.constant(16);
        let second =
            self.derive(if paired { ShiftRight } else { Not }, Type::U32, &[first, sixteen]);
        let mut results = [first, second];
        if let Some(combine) = combine {
            let [.., other] = m.operands::<4>(operands, 0)?;
            let other = self.input(other, Type::Pred)?;
            results = results.map(|result| self.derive(combine, Type::Pred, &[result, other]));
        }
        if let Some(number) = number {
            let truth = self.constant(match number {
                Type::F32 => 0x3f80_0000,
                Type::F16 | Type::F16x2 => 0x3c00,
                Type::Bf16 | Type::Bf16x2 => 0x3f80,
                _ => u64::MAX,
            });
            let zero = self.constant(0);
            results = results.map(|result| self.derive(Select, Type::B64, &[truth, zero, result]));
            if paired {
                results[0] = self.derive(Pack, Type::B16, &results);
            }
        }
        outputs.into_iter().zip(results).for_each(|(output, result)| self.copy_to(output, result));
        Ok(())
    }

    /// `slct` is `c >= 0 ? a : b`, and `cnot` is `a == 0`.
    fn against_zero(&mut self, m: &mut Modifiers, operands: &[Operand]) -> Result<()> {
        let ty = m.ty()?;
        if m.name == "cnot" {
            let [output, a] = m.operands(operands, 0)?;
            let (output, a) = (self.output(output)?, self.input(a, ty)?);
            self.compute(Operation::new(Compare(Relation(Relation::EQUAL)), ty), output, &[a]);
            return Ok(());
        }
        let tested = m.ty()?;
        let test =
            with_float_modifiers(m, Compare(Relation(Relation::GREATER | Relation::EQUAL)), tested);
        let [output, a, b, c] = m.operands(operands, 0)?;
        let c = self.input(c, tested)?;
        let inputs = [self.input(a, ty)?, self.input(b, ty)?, self.derive_with(test, &[c])];
        let output = self.output(output)?;
        self.compute(Operation::new(Select, ty), output, &inputs);
        Ok(())
    }
}

fn relation(name: &str) -> Option<Relation> {
    const LT: u8 = Relation::LESS;
    const EQ: u8 = Relation::EQUAL;
    const GT: u8 = Relation::GREATER;
    let (name, unordered) = name.strip_suffix('u').map_or((name, 0), |n| (n, Relation::UNORDERED));
    let ordered = match name {
        "eq" => EQ,
        "ne" => LT | GT,
        "lt" | "lo" => LT,
        "le" | "ls" => LT | EQ,
        "gt" | "hi" => GT,
        "ge" | "hs" => GT | EQ,
        "num" => LT | EQ | GT,
        "nan" => Relation::UNORDERED,
        _ => return None,
    };
    Some(Relation(ordered | unordered))
}

fn with_float_modifiers(m: &mut Modifiers, function: Function, ty: Type) -> Operation {
    let clamps =
        [("sat", Clamp::Saturate), ("relu", Clamp::Positive), ("satfinite", Clamp::Finite)];
    m.ignore(&["approx", "full"]);
    let rounding = m.rounding().unwrap_or(Rounding::Nearest);
    Operation {
        function,
        ty,
        rounding,
        flush: m.take("ftz"),
        clamp: m.choose(&clamps).unwrap_or(Clamp::None),
    }
}

/// Whether the function exists for that type and clamp.
fn suits(Operation { function, ty, clamp, .. }: Operation) -> bool {
    let for_floats = match function {
        Select | Add | Subtract | Multiply | MultiplyAdd | Divide | Absolute | Negate => {
            ty.is_float()
        }
        Minimum { .. } | Maximum { .. } => ty.is_float(),
        DivideRoughly | Reciprocal | SquareRoot | ReciprocalRoot | Sine | Cosine => true,
        Log2 | Exp2 | Tanh | CopySign | Test(_) => true,
        _ => false,
    };
    let saturates = clamp == Clamp::Saturate && ty == Type::S32;
    for_floats == ty.is_float() && (for_floats || clamp == Clamp::None || saturates)
}

// Each of these three gives an opcode's function and its number of inputs.

fn common_function(m: &mut Modifiers) -> Option<(Function, usize)> {
    let product = |m: &mut Modifiers, low| {
        m.choose(&[("lo", low), ("hi", MultiplyHigh), ("wide", MultiplyWide)]).unwrap_or(low)
    };
    Some(match m.name {
        "add" | "addc" => (Add, 2),
        "sub" | "subc" => (Subtract, 2),
        "mul" => (product(m, Multiply), 2),
        "mad" | "madc" | "fma" => (product(m, MultiplyAdd), 3),
        "div" => (if m.take("approx") { DivideRoughly } else { Divide }, 2),
        "abs" => (Absolute, 1),
        "neg" => (Negate, 1),
        "min" => (Minimum { nan_wins: m.take("NaN") }, 2),
        "max" => (Maximum { nan_wins: m.take("NaN") }, 2),
        "selp" => (Select, 3),
        _ => return None,
    })
}

fn integer_function(m: &mut Modifiers) -> Option<(Function, usize)> {
    let name = m.name;
    let mut either = |yes, no| m.choose(&[(yes, true), (no, false)]).unwrap_or(false);
    Some(match name {
        "mul24" => (Multiply24 { high: either("hi", "lo") }, 2),
        "mad24" => (Multiply24 { high: either("hi", "lo") }, 3),
        "rem" => (Remainder, 2),
        "sad" => (Distance, 3),
        "dp4a" => (Dot { parts: 4, first: 0, b_signed: false }, 3),
        "dp2a" => (Dot { parts: 2, first: 2 * u8::from(either("hi", "lo")), b_signed: false }, 3),
        "and" => (And, 2),
        "or" => (Or, 2),
        "xor" => (Xor, 2),
        "not" => (Not, 1),
        "lop3" => (Logic3, 4),
        "shl" => (ShiftLeft, 2),
        "shr" => (ShiftRight, 2),
        "shf" => (Funnel { left: either("l", "r"), wrap: either("wrap", "clamp") }, 3),
        "popc" => (CountOnes, 1),
        "clz" => (LeadingZeros, 1),
        "bfind" => (HighestBit { as_shift: m.take("shiftamt") }, 1),
        "fns" => (NthBit, 3),
        "brev" => (ReverseBits, 1),
        "bfe" => (ExtractBits, 3),
        "bfi" => (InsertBits, 4),
        "bmsk" => (BitMask { wrap: either("wrap", "clamp") }, 2),
        "szext" => (ExtendBits { wrap: either("wrap", "clamp") }, 2),
        "prmt" => (PermuteBytes, 3),
        _ => return None,
    })
}

fn float_function(m: &mut Modifiers) -> Option<(Function, usize)> {
    use Class::*;
    Some(match m.name {
        "rcp" => (Reciprocal, 1),
        "sqrt" => (SquareRoot, 1),
        "rsqrt" => (ReciprocalRoot, 1),
        "sin" => (Sine, 1),
        "cos" => (Cosine, 1),
        "lg2" => (Log2, 1),
        "ex2" => (Exp2, 1),
        "tanh" => (Tanh, 1),
        "copysign" => (CopySign, 2),
        "testp" => {
            let class = m.choose(&[
                ("finite", Finite),
                ("infinite", Infinite),
                ("number", Number),
                ("notanumber", NotANumber),
                ("normal", Normal),
                ("subnormal", Subnormal),
            ]);
            (Test(class?), 1)
        }
        _ => return None,
    })
}
