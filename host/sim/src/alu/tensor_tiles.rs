//! A tensor core's whole product, with eight sums side by side in the CPU's vectors.
//!
//! It gives the bits of [`Factors::dot`], and leaves to that whatever an f32 cannot hold exactly.

use std::sync::LazyLock;

use warplab_ptx::Type;

use super::exact::{Rounding, format};
use super::formats::{ROUNDER, encode, single};
use super::fp8::Fp8;
use super::tensor::{Factor, Factors, Line, NO_EXPONENT, Product, kept_bits};
use crate::lanes::up_to;
use crate::rows::{avx2_or, vectorised};

/// Within these largest exponents, no term that counts overflows or underflows an f32.
const MODERATE: std::ops::RangeInclusive<i32> = -90..=100;
/// Stands for the exponent of an infinity or a NaN, and is too high even with that of zero added.
const NOT_FINITE: i16 = 3000;

/// Adds A × B to `sums`, which has the bits of each 8 columns' rows in turn.
pub fn multiply_add(product: Product, [a, b]: [&[Line]; 2], negate: bool, sums: &mut [[u32; 8]]) {
    match product.factors[0].bytes() {
        1 => in_columns::<32, 4>(product, a, b, negate, sums),
        _ => in_columns::<16, 2>(product, a, b, negate, sums),
    }
}

/// The values in some eights of words, and their exponents, by their part of a word. The order in
/// which a line's products are added makes no difference.
struct Decoded<const PARTS: usize, const EIGHTS: usize> {
    values: [[[f32; 8]; EIGHTS]; PARTS],
    exponents: [[[i16; 8]; EIGHTS]; PARTS],
}

/// Up to 16 rows of A, each an eight.
type Rows<const PARTS: usize> = Decoded<PARTS, 16>;
/// Eight columns of B. An eight has one word of each.
type Columns<const PARTS: usize> = Decoded<PARTS, 8>;

/// What is worked out for each sum on the way.
#[derive(Default)]
struct Terms {
    before: [[f32; 8]; 16],
    largest: [[i16; 8]; 16],
    scales: [[f32; 8]; 16],
    products: [[i32; 8]; 16],
    cut_sums: [[i32; 8]; 16],
}

#[inline(always)]
fn exponent(value: f32, least: i32) -> i16 {
    let field = (value.to_bits() >> 23 & 0xff) as i32;
    let exponent = if field == 0xff { NOT_FINITE.into() } else { (field - 127).max(least) };
    (if value == 0.0 { NO_EXPONENT.into() } else { exponent }) as i16
}

impl<const PARTS: usize, const EIGHTS: usize> Decoded<PARTS, EIGHTS> {
    const ZEROS: Self =
        Self { values: [[[0.0; 8]; EIGHTS]; PARTS], exponents: [[[0; 8]; EIGHTS]; PARTS] };

    /// A value of 32 bits is its word's second part.
    #[inline(always)]
    fn fill(&mut self, words: &[u32], factor: Factor, negate: bool) {
        static FP8: LazyLock<[[f32; 256]; 2]> = LazyLock::new(|| {
            [Fp8::E4m3, Fp8::E5m2].map(|ty| std::array::from_fn(|bits| ty.value(bits as u8) as f32))
        });
        for (part, (values, exponents)) in
            self.values.iter_mut().zip(&mut self.exponents).enumerate()
        {
            let values = &mut values.as_flattened_mut()[..words.len()];
            let (all, shift) = (words.iter().zip(values.iter_mut()), part * 32 / PARTS);
            match factor {
                _ if PARTS == 4 => {
                    for (word, value) in all {
                        let byte = (word >> shift) as u8;
                        *value = match factor {
                            Factor::Fp8(ty) => FP8[ty as usize][usize::from(byte)],
                            Factor::Plain(Type::S8) => (byte as i8).into(),
                            _ => byte.into(),
                        }
                    }
                }
                Factor::Plain(Type::F16) => {
                    for (word, value) in all {
                        *value = single(Type::F16, word >> shift & 0xffff)
                    }
                }
                Factor::Tf32 => {
                    for (word, value) in all {
                        *value = f32::from_bits(word & [0, 0xffff_e000][part % 2])
                    }
                }
                _ => {
                    for (word, value) in all {
                        *value = single(Type::Bf16, word >> shift & 0xffff)
                    }
                }
            }
            let (least, sign) = (factor.least_exponent(), u32::from(negate) << 31);
            for (value, own) in values.iter_mut().zip(exponents.as_flattened_mut()) {
                (*own, *value) = (exponent(*value, least), f32::from_bits(value.to_bits() ^ sign));
            }
        }
    }
}

vectorised!(
    fn in_columns<const N: usize, const PARTS: usize>(
        product: Product,
        a: &[Line],
        b: &[Line],
        negate: bool,
        sums: &mut [[u32; 8]],
    ) {
        // `as` has to saturate, which an x86 does for one value at a time.
        let truncate = avx2_or!(
            |row: [f32; 8]| bytemuck::cast(std::arch::x86_64::_mm256_cvttps_epi32(bytemuck::cast(
                row
            ))),
            |row: [f32; 8]| row.map(|value| value as i32),
        );
        let (mut rows, mut columns) = (Rows::<PARTS>::ZEROS, Columns::<PARTS>::ZEROS);
        let (mut words, mut terms) = ([[0; 8]; 16], Terms::default());
        bytemuck::cast_slice_mut(&mut words[..a.len()]).copy_from_slice(a);
        rows.fill(words[..a.len()].as_flattened(), product.factors[0], negate);
        for (b, sums) in b.as_chunks::<8>().0.iter().zip(sums.chunks_mut(a.len())) {
            for (column, &line) in b.iter().enumerate() {
                for (words, word) in words.iter_mut().zip(bytemuck::cast::<Line, [u32; 8]>(line)) {
                    words[column] = word;
                }
            }
            columns.fill(words[..8].as_flattened(), product.factors[1], false);
            if product.sum == Type::S32 {
                add_integers(&rows, &columns, sums, product.saturates);
            } else if !try_add_floats(&rows, &columns, sums, product.sum, &mut terms, truncate) {
                for (line, sums) in a.iter().zip(sums) {
                    *sums = one_by_one::<N>(product, line, b, negate, sums);
                }
            }
        }
    }
);

#[inline(always)]
fn add_integers<const PARTS: usize>(
    rows: &Rows<PARTS>,
    columns: &Columns<PARTS>,
    sums: &mut [[u32; 8]],
    saturates: bool,
) {
    for (row, sums) in (0..16).zip(sums) {
        for column in up_to::<8>() {
            let mut total = 0.0;
            for k in 0..8 * PARTS {
                total += rows.values[k / 8][row][k % 8] * columns.values[k / 8][k % 8][column];
            }
            let (sum, total) = (sums[column] as i32, (f64::from(total) + ROUNDER).to_bits() as i32);
            sums[column] =
                if saturates { sum.saturating_add(total) } else { sum.wrapping_add(total) } as u32;
        }
    }
}

/// Changes nothing unless all the exponents are moderate.
#[inline(always)]
fn try_add_floats<const PARTS: usize>(
    rows: &Rows<PARTS>,
    columns: &Columns<PARTS>,
    sums: &mut [[u32; 8]],
    ty: Type,
    Terms { before, largest, scales, products, cut_sums }: &mut Terms,
    truncate: impl Fn([f32; 8]) -> [i32; 8],
) -> bool {
    let (count, sums) = (sums.len().min(16), sums.as_flattened_mut());
    let least = format(ty).1;
    for ((&sum, before), largest) in
        sums.iter().zip(before.as_flattened_mut()).zip(largest.as_flattened_mut())
    {
        *before = if ty == Type::F16 { single(Type::F16, sum) } else { f32::from_bits(sum) };
        *largest = exponent(*before, least);
    }
    for (row, largest) in largest[..count].iter_mut().enumerate() {
        for column in up_to::<8>() {
            let mut own = largest[column];
            for k in 0..8 * PARTS {
                own = own.max(
                    rows.exponents[k / 8][row][k % 8] + columns.exponents[k / 8][k % 8][column],
                );
            }
            largest[column] = own;
        }
    }
    let mut is_moderate = true;
    for (&largest, scale) in largest[..count].as_flattened().iter().zip(scales.as_flattened_mut()) {
        // Where every term is zero, any scale will do.
        let largest = if largest < NO_EXPONENT / 2 { 0 } else { i32::from(largest) };
        is_moderate &= (*MODERATE.start() <= largest) & (largest <= *MODERATE.end());
        *scale = f32::from_bits(((127 + kept_bits(8 * PARTS) - largest) as u32) << 23);
    }
    if !is_moderate {
        return false;
    }

    // Each cut product is below 2^27, so that their sum fits in an i32.
    for row in 0..count {
        let (scales, mut totals) = (scales[row], [0; 8]);
        for k in 0..8 * PARTS {
            let cut = truncate(std::array::from_fn(|it| {
                rows.values[k / 8][row][k % 8] * columns.values[k / 8][k % 8][it] * scales[it]
            }));
            totals = std::array::from_fn(|it| totals[it] + cut[it]);
        }
        (products[row], cut_sums[row]) =
            (totals, truncate(std::array::from_fn(|it| before[row][it] * scales[it])));
    }
    let terms =
        products.as_flattened().iter().zip(cut_sums.as_flattened()).zip(scales.as_flattened());
    for (sum, ((&products, &cut_sum), scale)) in sums.iter_mut().zip(terms) {
        let unit = f32::from_bits((254 << 23) - scale.to_bits());
        let total = f64::from(products) + f64::from(cut_sum);
        let cut = f64::from_bits(total.to_bits() & u64::MAX << (52 - kept_bits(8 * PARTS).min(23)));
        *sum = match ty {
            Type::F16 => encode(total * f64::from(unit), Type::F16, Rounding::Nearest) as u32,
            _ => (cut as f32 * unit).to_bits(),
        };
    }
    true
}

#[cold]
#[inline(never)]
fn one_by_one<const N: usize>(
    product: Product,
    row: &Line,
    columns: &[Line],
    negate: bool,
    sums: &[u32; 8],
) -> [u32; 8] {
    let row = Factors::<N>::new(row, product.factors[0], negate);
    std::array::from_fn(|column| {
        let factors = Factors::new(&columns[column], product.factors[1], false);
        row.dot(&factors, sums[column].into(), product) as u32
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tile_has_the_bits_of_its_dot_products() {
        use Factor::*;
        let mut chance = fastrand::Rng::with_seed(1);
        let floats = [
            Plain(Type::F16),
            Plain(Type::Bf16),
            Tf32,
            Fp8(super::Fp8::E4m3),
            Fp8(super::Fp8::E5m2),
        ];
        let kinds = floats.into_iter().flat_map(|it| [(it, Type::F32), (it, Type::F16)]);
        for (factor, sum) in
            kinds.chain([(Plain(Type::S8), Type::S32), (Plain(Type::U8), Type::S32)])
        {
            for _ in 0..400 {
                // Some bits are common to all values, so that their exponents are near each other.
                let (common, own) = (
                    chance.u32(..),
                    [0x81ff_81ff, 0x87ff_87ff, 0x8003_8003, u32::MAX][chance.usize(..4)],
                );
                let density = chance.f32() * 1.5;
                let mut word = || {
                    if chance.f32() < density { common & !own | chance.u32(..) & own } else { 0 }
                };
                let lines: [Line; 10] =
                    std::array::from_fn(|_| bytemuck::cast([(); 8].map(|()| word())));
                let before: [[u32; 8]; 2] = std::array::from_fn(|_| [(); 8].map(|()| word()));
                let (saturates, negate) = (chance.bool(), chance.bool() && sum != Type::S32);
                let product =
                    Product { factors: [factor; 2], sum, saturates, rounding: Rounding::Nearest };
                let ((a, b), mut after) = (lines.split_at(2), before);
                multiply_add(product, [a, b], negate, &mut after);
                let exact = if factor.bytes() == 1 { one_by_one::<32> } else { one_by_one::<16> };
                let exact = [0, 1].map(|row| exact(product, &a[row], b, negate, &before[row]));
                assert_eq!(after, exact, "{product:?} of {lines:x?} and {before:x?}");
            }
        }
    }
}
