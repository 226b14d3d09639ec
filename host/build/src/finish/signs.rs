//! In Rust, `-x` and `x.abs()` change one bit, even of a NaN. PTX's `neg` and `abs` may give any NaN.

use std::collections::BTreeSet;

use super::instructions::{Instruction, replace};

/// These may give any NaN in Rust too. Before one of them a GPU changes a sign for free.
const ARITHMETIC: [&str; 12] =
    ["add", "sub", "mul", "fma", "div", "rcp", "sqrt", "min", "max", "cvt", "setp", "testp"];

/// Changes the sign by an operation on bits wherever the bits can be seen.
pub fn keep_nans(ptx: &str) -> String {
    replace(ptx, |lines| {
        let seen: BTreeSet<&str> = lines.iter().flat_map(|line| registers_seen_by(line)).collect();
        let changed = lines.iter().enumerate().filter_map(|(position, line)| {
            let Instruction { opcode, operands } = Instruction::read(line)?;
            let (opcode, mask) = on_bits(opcode)?;
            let text = format!("\t{opcode} \t{}, {mask};", operands.join(", "));
            seen.contains(operands[0]).then_some((position, text))
        });
        changed.collect()
    })
}

fn on_bits(opcode: &str) -> Option<(&'static str, &'static str)> {
    Some(match opcode {
        "neg.f32" => ("xor.b32", "0x80000000"),
        "abs.f32" => ("and.b32", "0x7fffffff"),
        "neg.f64" => ("xor.b64", "0x8000000000000000"),
        "abs.f64" => ("and.b64", "0x7fffffffffffffff"),
        _ => return None,
    })
}

fn registers_seen_by(line: &str) -> Vec<&str> {
    let is_arithmetic = |opcode: &str| {
        let is_on_floats = opcode.ends_with(".f32") || opcode.ends_with(".f64");
        is_on_floats && ARITHMETIC.contains(&opcode.split('.').next().unwrap_or_default())
    };
    match Instruction::read(line) {
        Some(it) if is_arithmetic(it.opcode) => Vec::new(),
        Some(it) if on_bits(it.opcode).is_some() => it.operands[1..].to_vec(),
        _ => line.split(|c: char| !c.is_alphanumeric() && c != '%').collect(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_sign_that_can_be_seen_is_changed_on_bits() {
        let ptx = "neg.f32 %r2, %r1;\nfma.rn.f32 %r3, %r2, %r2, %r1;\n\
                   abs.f64 %rd2, %rd1;\nst.global.v2.b64 [%rd9], {%rd1,%rd2};\n}\n";
        let kept = ptx.replace("abs.f64 %rd2, %rd1", "\tand.b64 \t%rd2, %rd1, 0x7fffffffffffffff");
        assert_eq!(super::keep_nans(ptx), kept);
    }
}
