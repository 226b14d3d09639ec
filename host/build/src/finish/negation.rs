//! ptxas negates 16 bits in a register of 32 and does not wrap the result, so on a GPU
//! `i16::MIN.wrapping_neg()` would be 32,768. Said in 32 bits, it comes out right.

use super::instructions::{Instruction, replace};

pub fn widen(ptx: &str) -> String {
    let widened = |line: &str| {
        let Instruction { opcode, operands } = Instruction::read(line)?;
        let (name, result, value) = match (opcode, &operands[..]) {
            ("neg.s16", &[result, value]) | ("sub.s16", &[result, "0", value]) => {
                ("neg", result, value)
            }
            ("abs.s16", &[result, value]) => ("abs", result, value),
            _ => return None,
        };
        Some(format!(
            "\t{{ .reg .b32 wide; cvt.s32.s16 wide, {value}; {name}.s32 wide, wide; \
             cvt.u16.u32 {result}, wide; }}"
        ))
    };
    replace(ptx, |lines| {
        (0..).zip(lines).filter_map(|(at, line)| Some((at, widened(line)?))).collect()
    })
}

#[cfg(test)]
mod tests {
    /// The simulator wraps either form, so only a GPU would show that one was missed.
    #[test]
    fn no_negation_of_16_bits_is_left() {
        let widened =
            super::widen("neg.s16 %rs2, %rs1;\nabs.s16 %rs3, %rs1;\nsub.s16 %rs4, 0, %rs1;");
        assert_eq!(widened.matches("neg.s32 wide, wide;").count(), 2);
        assert_eq!(widened.matches("abs.s32 wide, wide; cvt.u16.u32 %rs3, wide;").count(), 1);
        assert_eq!(super::widen("sub.s16 %rs4, %rs1, 0;\n"), "sub.s16 %rs4, %rs1, 0;\n");
    }
}
