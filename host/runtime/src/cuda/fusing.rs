//! Tells the driver to round each instruction, as the simulator does.

use std::borrow::Cow;

use crate::backend::Fusing;

const FUSABLE: [&str; 3] = ["add", "sub", "mul"];
const FLOATS: [&str; 7] = ["f16", "f16x2", "bf16", "bf16x2", "f32", "f32x2", "f64"];
const ROUNDINGS: [&str; 4] = ["rn", "rz", "rm", "rp"];

impl Fusing {
    pub(crate) fn apply(self, ptx: &str) -> Cow<'_, str> {
        let is_in_word = |letter: char| letter.is_ascii_alphanumeric() || "_$%.".contains(letter);
        let rounded = |piece| {
            let word = str::trim_end_matches(piece, |letter| !is_in_word(letter));
            let parts: Vec<&str> = word.split('.').collect();
            let is_fusable = FUSABLE.contains(&parts[0])
                && FLOATS.contains(&parts[parts.len() - 1])
                && !parts.iter().any(|part| ROUNDINGS.contains(part));
            if is_fusable { piece.replacen('.', ".rn.", 1).into() } else { Cow::from(piece) }
        };
        match self {
            Self::Forbidden => {
                let pieces = ptx.split_inclusive(|letter| !is_in_word(letter));
                pieces.map(rounded).collect::<String>().into()
            }
            Self::Allowed => ptx.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_float_arithmetic_that_states_no_rounding_gets_one() {
        let rounded = |ptx| super::Fusing::Forbidden.apply(ptx);
        assert_eq!(
            rounded("@p mul.ftz.f32 a,b,c;\n{add.f16x2\ta,b,c;} L:sub.f64 a,b,c;"),
            "@p mul.rn.ftz.f32 a,b,c;\n{add.rn.f16x2\ta,b,c;} L:sub.rn.f64 a,b,c;"
        );
        let others = "add.rz.f32 a; add.s32 a; atom.add.f32 a; mul.wide.u32 a; fma.rn.f32 add;";
        assert_eq!(rounded(others), others);
    }
}
