//! The operands that instructions are tried on: edge values, their neighbours, and random bits.
//!
//! The recording holds only results, so a change here needs a new one.

use half::{bf16, f16};

pub fn width(ty: &str) -> u32 {
    match ty {
        "u8" | "s8" => 8,
        "u16" | "s16" | "b16" | "f16" | "bf16" => 16,
        "u64" | "s64" | "b64" | "f64" | "f16x4" | "bf16x4" => 64,
        "tf32x2" | "e4m3x8" | "e5m2x8" | "f64x1" | "noise" => 64,
        _ => 32,
    }
}

/// None unless the type is a float.
pub fn float(ty: &str, bits: u64) -> Option<f64> {
    match ty {
        "f16" => Some(f16::from_bits(bits as u16).to_f64()),
        "bf16" => Some(bf16::from_bits(bits as u16).to_f64()),
        "f32" => Some(f32::from_bits(bits as u32).into()),
        "f64" => Some(f64::from_bits(bits)),
        _ => None,
    }
}

fn encode(ty: &str, value: f64) -> u64 {
    match ty {
        "f16" => f16::from_f32(value as f32).to_bits().into(),
        "bf16" => bf16::from_f32(value as f32).to_bits().into(),
        "f32" => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

/// SplitMix64, written out because the recording must outlive any version of a crate.
fn scramble(seed: u64) -> u64 {
    let x = seed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

/// The first eight matter most: the first 64 threads try every pair of them.
fn edges(ty: &str) -> Vec<u64> {
    let sign = 1u64 << (width(ty) - 1);
    if float(ty, 0).is_none() {
        let others = [
            0x7f,
            0x80,
            0xff,
            0x100,
            0x7fff,
            0x8000,
            0xffff,
            0x80_0000,
            0x100_0001,
            0x8000_0000,
            0xffff_ffff,
            (1 << 53) + 1,
        ];
        return [0, 1, u64::MAX, sign, sign - 1, 2, !6, 0x5a5a_5a5a_5a5a_5a5b]
            .into_iter()
            .chain(others)
            .collect();
    }
    let infinity = encode(ty, f64::INFINITY);
    let smallest_normal = 1 << infinity.trailing_zeros();
    let others = [
        0.5,
        -0.5,
        1.5,
        2.5,
        -2.5,
        0.1,
        3.0,
        100.0,
        127.5,
        -128.5,
        255.5,
        65520.0,
        6e-8,
        1e-40,
        2147483648.0,
        -2147483904.0,
        4294967296.0,
        9.3e18,
        2e19,
        2e38,
    ];
    [
        0,
        sign,
        encode(ty, 1.0),
        encode(ty, -1.0 / 3.0),
        sign | 3,
        infinity - 1,
        infinity,
        infinity | smallest_normal >> 1,
    ]
    .into_iter()
    .chain([
        sign | infinity,
        infinity + 1,
        smallest_normal,
        smallest_normal - 1,
        encode(ty, 1.0) - 1,
    ])
    .chain(others.map(|value| encode(ty, value)))
    .collect()
}

/// A tensor core's operand. Blocks take turns at values of like size, of any size, and with edges.
fn factor(ty: &str, thread: usize, random: u64) -> u64 {
    let spread = [8, 2, 28, 8][thread / 128 % 4];
    if thread / 128 % 4 == 3 && random.is_multiple_of(61) {
        return edges(ty)[(random >> 8) as usize % 13];
    }
    encode(ty, f64::from((random >> 32) as i32) * 2f64.powi(-26 - (random % spread) as i32))
}

fn value(ty: &str, thread: usize, position: usize, random: u64) -> u64 {
    let packed = |count: u64, part: &dyn Fn(u64) -> u64| {
        (0..count).map(|n| part(scramble(random ^ n)) << (16 * n)).sum()
    };
    match ty {
        // Whole warps agree, too.
        "pred" => [random & 1, 1, 0, random & 1][thread / 32 % 4],
        "lane" => random % 36,
        "bits" if random.is_multiple_of(8) => {
            [255, 256, 257, 0xffff_ffff][(random >> 8) as usize % 4]
        }
        "bits" => [0, 1, 7, 15, 16, 31, 32, 33, 63, 64, 65, (random >> 16) % 64]
            [(random >> 8) as usize % 12],
        "sum" => factor("f32", thread, random),
        "f16x2" | "bf16x2" => {
            packed(2, &|random| value(&ty[..ty.len() - 2], thread, position, random))
        }
        "f16x4" | "bf16x4" => packed(4, &|random| factor(&ty[..ty.len() - 2], thread, random)),
        "tf32x2" => factor("f32", thread, random) | factor("f32", thread, scramble(random)) << 32,
        "f64x1" => factor("f64", thread, random) ^ scramble(random) >> 40,
        // One block in four has every value. In the others, the exponent's second bit is clear.
        "e4m3x8" | "e5m2x8" if thread / 128 % 4 != 3 => random & !0x2020_2020_2020_2020,
        "e4m3x8" | "e5m2x8" | "noise" => random,
        _ => {
            let edges = edges(ty);
            let edge = edges[(random >> 8) as usize % edges.len()];
            let bits = match (thread, position, random % 8) {
                (..64, 0, _) => edges[thread % 8],
                (..64, 1, _) => edges[thread / 8],
                (.., 0..4) => edge,
                (.., 4) => edge.wrapping_add((random >> 32) % 5).wrapping_sub(2),
                (.., 5 | 6) if float(ty, 0).is_some() => {
                    encode(ty, f64::from((random >> 32) as i32) / 1e8)
                }
                _ => scramble(random),
            };
            bits & u64::MAX >> (64 - width(ty))
        }
    }
}

pub fn operands(types: &[String], threads: usize) -> Vec<[u64; 4]> {
    let operand = |thread: usize, position: usize| {
        types
            .get(position)
            .map_or(0, |ty| value(ty, thread, position, scramble((4 * thread + position) as u64)))
    };
    (0..threads).map(|thread| [0, 1, 2, 3].map(|position| operand(thread, position))).collect()
}
