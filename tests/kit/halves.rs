//! Arithmetic on 16-bit floats, held to exact results that are rounded once.

use warplab::ndarray::{Array2, Array3};
use warplab::{Device, Ptx, bf16, f16};

/// Zeros, subnormals, the neighbours of 1, the largest, infinities and NaN, of either type.
const EDGES: [u16; 14] = [
    0, 0x8000, 1, 0x83ff, 0x3c00, 0x3c01, 0x3f80, 0xbf81, 0x3fc0, 0x7bff, 0x7c00, 0x7f7f, 0xff80,
    0x7fff,
];

pub fn check(ptx: &Ptx, device: &Device) {
    check_type(ptx, device, "on_f16", 0x7c00, |bits| f16::from_bits(bits).to_f64());
    check_type(ptx, device, "on_bf16", 0x7f80, |bits| bf16::from_bits(bits).to_f64());
}

fn check_type(ptx: &Ptx, device: &Device, entry: &str, infinity: u16, value: fn(u16) -> f64) {
    // 1.5 times the bf16 after 1 is a tie, which a tiny third operand breaks only if all is fused.
    let edges = EDGES.iter().flat_map(|&a| EDGES.map(|b| [[a, b, 1], [a, b, 0x8000]])).flatten();
    let drawn = (1..200_u64).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let drawn = drawn.map(|bits| [16, 32, 48].map(|shift| (bits >> shift) as u16));
    let operands = Array2::from(Vec::from_iter(edges.chain(drawn)));
    let count = operands.nrows();
    let mut out = Array3::<u16>::zeros((count, 10, 3));
    let call = ptx.kernel(entry).input("operands", &operands).value(count);
    let report = call.output("out", &mut out).value(count).launch(device, [1; 3], [64, 1, 1]);
    assert_eq!(report.unwrap().faults, []);

    // The nearest to `x + excess`, where `excess` is what an f64 has lost of it.
    let rounded = |x: f64, excess: f64| {
        let below = (0..15).rev().map(|bit| 1 << bit).fold(0_u16, |bits, bit| {
            if bits | bit < infinity && value(bits | bit) <= x.abs() { bits | bit } else { bits }
        });
        let gap = match below + 1 == infinity {
            true => value(below) - value(below - 1),
            false => value(below + 1) - value(below),
        };
        let past_tie = (x.abs() - (value(below) + gap / 2.0)) + excess * x.signum();
        let is_up = past_tie > 0.0 || past_tie == 0.0 && below % 2 == 1;
        if x.is_finite() { value(below + u16::from(is_up)).copysign(x) } else { x }
    };
    let sum = |a: f64, b: f64| {
        let (large, small) = if a.abs() > b.abs() { (a, b) } else { (b, a) };
        rounded(a + b, small - ((a + b) - large))
    };
    for (operands, found) in operands.rows().into_iter().zip(out.outer_iter()) {
        let [a, b, c] = [0, 1, 2].map(|n| value(operands[n]));
        let [product, quotient] = [a * b, a / b].map(|it| rounded(it, 0.0));
        let expected = [
            sum(a, b),
            sum(a, -b),
            product,
            quotient,
            sum(a * b, c),
            -a,
            a.abs(),
            a.min(b),
            a.max(b),
        ];
        for (n, expected) in expected.into_iter().enumerate() {
            // Of two zeros, `min` and `max` may give either.
            let is_right = |it: f64| {
                it.to_bits() == expected.to_bits()
                    || it.is_nan() && expected.is_nan()
                    || n >= 7 && it == expected
            };
            let found = found.row(n).mapv(value);
            assert!(
                found.iter().copied().all(is_right),
                "{entry} {n} of {a:e}, {b:e}, {c:e}: {found}"
            );
        }
        assert_eq!(found.row(9).mapv(|it| it != 0).to_vec(), [a < b, a == b, a >= b]);
    }
}
