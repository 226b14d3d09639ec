//! Reads `cases.txt`, and wraps each case in a kernel.

use super::macros;
use super::values::{float, width};

pub struct Case {
    result: String,
    pub operands: Vec<String>,
    code: String,
}

pub fn all() -> Vec<Case> {
    let text = include_str!("cases.txt").replace("\n  ", " ");
    let mut cases = Vec::new();
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (types, template) = line.split_once(" | ").unwrap();
        for case in types.split(' ').flat_map(|ty| choices(&template.replace('T', ty))) {
            let (signature, code) = case.split_once(" | ").unwrap();
            let (result, operands) = signature.split_once(" = ").unwrap();
            cases.push(Case {
                result: result.into(),
                operands: operands.split(' ').map(Into::into).collect(),
                code: code.into(),
            });
        }
    }
    cases
}

fn choices(template: &str) -> Vec<String> {
    let Some((before, rest)) = template.split_once('<') else { return vec![template.to_owned()] };
    let (options, after) = rest.split_once('>').unwrap();
    options.split('|').flat_map(|option| choices(&format!("{before}{option}{after}"))).collect()
}

impl Case {
    pub fn name(&self) -> String {
        format!("{}: {}", self.operands.join(" "), self.code)
    }

    pub fn ptx(&self) -> String {
        let mut loads = String::new();
        for (n, (register, ty)) in ["a", "b", "c", "e"].into_iter().zip(&self.operands).enumerate()
        {
            let (bits, place) = (width(ty).max(16), format!("[from+{}]", 8 * n));
            loads += &match &ty[..] {
                "pred" => format!(
                    ".reg .pred {register}; ld.global.b32 row, {place}; setp.ne.b32 {register}, row, 0;\n"
                ),
                _ => format!(".reg .b{bits} {register}; ld.global.b{bits} {register}, {place};\n"),
            };
        }
        let bits = width(&self.result);
        let (ty, store) = match &self.result[..] {
            "pred" => (
                "pred".to_owned(),
                "selp.b32 row, 1, 0, d; st.global.b32 [global], row;".to_owned(),
            ),
            _ => (format!("b{bits}"), format!("st.global.b{bits} [global], d;")),
        };
        let code = macros::expand(&self.code);
        format!(
            ".version 8.4
            .target sm_90a
            .address_size 64
            .shared .align 1024 .b8 memory[8192];
            .global .align 128 .b8 maps[4096];
            .visible .entry case(.param .u64 operands, .param .u64 results) {{
                .reg .pred p, q; .reg .b32 thread, row, tile, shared, w<32>; .reg .{ty} d;
                .reg .b64 from, global, descriptor, word;
                mov.u32 thread, %tid.x; mov.u32 row, %ctaid.x; mad.lo.u32 row, row, 128, thread;
                ld.param.u64 from, [operands]; mad.wide.u32 from, row, 32, from;
                ld.param.u64 global, [results]; mad.wide.u32 global, row, 8, global;
                mov.u32 tile, memory; mad.lo.u32 shared, thread, 8, tile;
                bfe.u32 row, tile, 4, 14; cvt.u64.u32 descriptor, row;
                {loads}
                {code}
                {store}
            }}"
        )
    }

    /// Results must have the same bits, with the two exceptions that docs/checker.md states.
    pub fn agrees(&self, operands: [u64; 4], simulated: u64, real: u64) -> bool {
        let (ty, code) = (self.result.trim_end_matches("x2"), &self.code);
        let is_approximate = code.contains(".approx") || code.contains(".full");
        let halves = if ty == self.result { &[0][..] } else { &[0, 16] };
        simulated == real
            || halves.iter().all(|shift| {
                let [Some(ours), Some(theirs)] =
                    [simulated, real].map(|bits| float(ty, bits >> shift))
                else {
                    return false;
                };
                let operand = float(ty, operands[0] >> shift).unwrap_or_default();
                let (relative, absolute) = match (code.split('.').next(), ty) {
                    _ if ours.is_nan() || theirs.is_nan() => {
                        return (ty == "f64" || is_approximate) && ours.is_nan() && theirs.is_nan();
                    }
                    _ if !is_approximate => return false,
                    (_, "f16") => (2f64.powi(-9), 2f64.powi(-23)),
                    (_, "bf16") => (2f64.powi(-7), 0.0),
                    (_, "f64") => (2f64.powi(-19), 0.0),
                    (Some("tanh"), _) => (2f64.powi(-11), 0.0),
                    // The hardware first divides the angle by 2π, in f32.
                    (Some("sin" | "cos"), _) => (0.0, 2f64.powi(-20) * operand.abs().max(1.0)),
                    (Some("lg2"), _) => (2f64.powi(-22), 2f64.powi(-22)),
                    _ => (2f64.powi(-21), 2f64.powi(-148)),
                };
                ours == theirs
                    || ours.is_finite() && (ours - theirs).abs() <= relative * ours.abs() + absolute
            })
    }
}
