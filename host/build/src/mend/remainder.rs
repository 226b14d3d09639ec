//! Rust's `x % y` on floats is exact. LLVM rounds the quotient, and so makes 1 % 0.1 negative:
//!
//! ```text
//! div.rn.f32          q, x, y;        or a multiplication, if y is a power of two
//! cvt.rzi.f32.f32     t, q;
//! neg.f32             n, t;           left out if the sign can go into y
//! fma.rn.f32          r, n, y, x;
//! testp.infinite.f32  p, y;           or `abs` and `setp`, and only if y is no constant
//! selp.f32            s, x, r, p;
//! ```
//!
//! Nothing else gives these, since LLVM fuses nothing, and the kit's `trunc` and `mul_add` are `asm!`.

use std::collections::HashMap;

use super::generated;
use crate::finish::instructions::{Instruction, replace};

/// Long division in base 2²³. Rounded towards zero, so small a quotient has the right whole part,
/// and then what `fma` leaves needs no rounding. It starts from the greatest multiple of y that it
/// needs, so most remainders take one step.
const EXACT: &str = "\t{
\t.reg .TYPE rest, least, step, next, digit;
\t.reg .pred go;
\tabs.TYPE rest, DIVIDEND;
\tabs.TYPE least, DIVISOR;
\tsetp.lt.TYPE go, rest, least;
\t@go bra $DONE;
\tmov.TYPE next, least;
$WIDEN:
\tmov.TYPE step, next;
\tmul.rn.TYPE next, step, 8388608.0;
\tsetp.lt.TYPE go, next, rest;
\tsetp.gt.and.TYPE go, next, step, go;
\t@go bra $WIDEN;
$DIVIDE:
\tdiv.rz.TYPE digit, rest, step;
\tcvt.rzi.TYPE.TYPE digit, digit;
\tneg.TYPE digit, digit;
\tfma.rn.TYPE rest, digit, step, rest;
\tsetp.gt.TYPE go, step, least;
\tmul.rn.TYPE step, step, 1.1920928955078125e-7;
\t@go bra $DIVIDE;
$DONE:
\tcopysign.TYPE RESULT, DIVIDEND, rest;
\t}";

const INFINITIES: [&str; 2] = ["0f7F800000", "0d7FF0000000000000"];

pub fn make_exact(assembly: &str) -> String {
    replace(assembly, |lines| {
        let code: Vec<_> = (generated(lines))
            .filter_map(|(position, line)| Some((position, Instruction::read(line)?)))
            .collect();
        let makers = Makers(code.iter().map(|(_, it)| (it.operands[0], it)).collect());
        let changed = code.iter().filter_map(|&(position, ref it)| {
            let text = makers.exact(it).or_else(|| makers.without_test_for_infinity(it))?;
            Some((position, text))
        });
        changed.collect()
    })
}

/// The instruction that gives each register its value. LLVM uses a new register for each.
struct Makers<'a>(HashMap<&'a str, &'a Instruction<'a>>);

impl<'a> Makers<'a> {
    /// The inputs of the instruction that made a register, if its opcode starts so.
    fn inputs(&self, register: &str, opcode: &str) -> Option<&'a [&'a str]> {
        self.0.get(register).filter(|it| it.opcode.starts_with(opcode)).map(|it| &it.operands[1..])
    }

    fn without_sign(&self, operand: &'a str) -> &'a str {
        let signed = self.inputs(operand, "neg.f").or(self.inputs(operand, "abs.f"));
        signed.map_or(operand, |inputs| self.without_sign(inputs[0]))
    }

    /// The dividend and the divisor, if this is the `fma` of a remainder.
    fn remainder(&self, it: &Instruction<'a>) -> Option<[&'a str; 2]> {
        let (Some(ty), &[_, a, b, dividend]) =
            (it.opcode.strip_prefix("fma.rn."), &it.operands[..])
        else {
            return None;
        };
        let is_quotient = |factor| {
            let whole = self.inputs(self.without_sign(factor), &format!("cvt.rzi.{ty}.{ty}"))?;
            let by = |opcode| self.inputs(self.without_sign(whole[0]), opcode);
            let divided = by("div.rn").or(by("mul.rn")).or(by("add.rn"));
            let is_of_dividend =
                |inputs: &[&'a str]| self.without_sign(inputs[0]) == self.without_sign(dividend);
            Some(match dividend.starts_with('%') {
                true => divided.is_some_and(is_of_dividend),
                false => by("div.rn").or(by("rcp.rn")).is_some(),
            })
        };
        let mut orders = [[a, b], [b, a]].into_iter();
        orders.find(|[factor, _]| is_quotient(factor) == Some(true)).map(|[_, y]| [dividend, y])
    }

    fn exact(&self, it: &Instruction<'a>) -> Option<String> {
        let ([dividend, divisor], ty) = (self.remainder(it)?, it.opcode.rsplit('.').next()?);
        let text = EXACT.replace("TYPE", ty).replace("RESULT", it.operands[0]);
        Some(text.replace("DIVIDEND", dividend).replace("DIVISOR", divisor))
    }

    /// The exact remainder needs no such test, and ∞ % ∞ is not ∞ but NaN.
    fn without_test_for_infinity(&self, it: &Instruction<'a>) -> Option<String> {
        let (Some(ty), &[chosen, x, result, test]) =
            (it.opcode.strip_prefix("selp."), &it.operands[..])
        else {
            return None;
        };
        let [_, divisor] = self.remainder(self.0.get(result)?)?;
        let is_the_test = |test| {
            let compared = self.inputs(test, "setp.eq.f").filter(|it| INFINITIES.contains(&it[1]));
            let tested = self.inputs(test, "testp.infinite").or(compared);
            tested.is_some_and(|it| self.without_sign(it[0]) == self.without_sign(divisor))
        };
        if is_the_test(test) {
            return Some(format!("\tmov.{ty} \t{chosen}, {result};"));
        }
        // LLVM may have merged it with a test of the user's own.
        let other = match *self.inputs(test, "or.pred")? {
            [other, test] | [test, other] if is_the_test(test) => other,
            _ => return None,
        };
        Some(format!("\tselp.{ty} \t{chosen}, {x}, {result}, {other};"))
    }
}
