//! What nvcc 12 and 13 make of `kernels.cu` gives the same results as the same sums in Rust.

use warplab_sim::{FaultKind, Settings};

use crate::support::run;

pub const PTX: &str = include_str!("kernels.ptx");
const NVCC_12_PTX: &str = include_str!("kernels-12.ptx");
pub const ENTRIES: &[&str] =
    &["maths", "halves", "integers", "groups", "calls", "copies", "fragments"];

#[track_caller]
fn results(entry: &str) -> impl Iterator<Item = (u32, u32)> {
    let runs = [NVCC_12_PTX, PTX].map(|ptx| run(ptx, entry, 2, 64, Settings::default()).unwrap());
    runs.into_iter().flat_map(|ran| {
        assert_eq!(ran.findings.faults, []);
        (0..128).zip(ran.data)
    })
}

#[test]
fn maths() {
    for (t, bits) in results("maths") {
        let x = f64::from(t) * 0.25 + 0.5;
        let expected =
            (-x).exp() + x.ln() + (x * 1e6).sin() + x.sqrt() / (x + 1.0) + (x / 8.0).exp();
        assert!((f64::from(f32::from_bits(bits)) - expected).abs() < 1e-5, "{t}");
    }
}

#[test]
fn halves() {
    results("halves").for_each(|(t, bits)| assert_eq!(f32::from_bits(bits), 3.5 * t as f32));
}

#[test]
fn integers() {
    for (t, result) in results("integers") {
        let wide = u64::from(t).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let unsigned = wide / u64::from(t + 3) % 1000
            + u64::from(wide.count_ones())
            + ((u128::from(wide) * 77) >> 64) as u64;
        assert_eq!(
            result as i32,
            unsigned as i32 + i32::from(wide as i16) / 7 + i32::from(wide as i8)
        );
    }
}

#[test]
fn groups() {
    results("groups").for_each(|(t, sum)| {
        assert_eq!(sum, (0..64).map(|n| t / 64 * 64 + n).sum::<u32>() + 32 + 64)
    });
}

#[test]
fn calls() {
    for (t, result) in results("calls") {
        let fibonacci = [0, 1, 1, 2, 3, 5, 8, 13, 21, 34][t as usize % 10];
        let stepped = if t % 2 == 1 { t + 1 } else { t * 2 };
        assert_eq!(result, stepped + fibonacci + [2, 3, 5, 7][t as usize % 4] + (t % 9).pow(2) + t);
    }
    let report = run(PTX, "calls", 3, 64, Settings::default()).unwrap().findings;
    assert_eq!(report.printed, "thread 3, 0.38, 1099511627776\n");
    assert_eq!(
        (report.faults[0].kind, &report.faults[0].message[..]),
        (FaultKind::Trap, "thread 0 of block 2 failed the assertion `T < 128`")
    );
}

#[test]
fn copies() {
    results("copies").for_each(|(t, result)| assert_eq!(result, t ^ 63));
}

#[test]
fn fragments() {
    for (t, bits) in results("fragments") {
        let (row, column) = ((2 * t + 1) / 16, (2 * t + 1) % 16);
        let expected =
            (0..16).map(|k| (16 * k + row) % 7 * ((16 * k + column) % 7)).sum::<u32>() + 1;
        assert_eq!(f32::from_bits(bits), expected as f32);
    }
}
