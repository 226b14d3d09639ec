//! Holds a product against one made in f64, a block at a time so that no matrix is copied whole.
//!
//! A large product is not redone. For a random vector x, C·x and A·(B·x) differ only by rounding
//! if C is right, and that takes one pass over each matrix. The rows where they differ most are
//! then redone in full, with a sample of the others, so the verdict always rests on an element.

use half::{bf16, f16};
use ndarray::{Array2, linalg::general_mat_mul};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::bound::{Agreement, Bound, DECISIVE_INNER, Float, SMALL_WHOLE};
use crate::array::Array;
use crate::ops::operation::{Mismatch, Verdict};
use crate::scalar::Element;

/// Products with more multiply-adds than this are sampled.
const REDONE_WHOLE: usize = 1 << 30;
/// How many rows are sampled, and how many more the projection picks.
const SAMPLED_ROWS: usize = 16;
/// The side of the blocks that are widened to f64.
const BLOCK: usize = 256;

/// Takes A, B and C of one type.
pub fn check(a: &Array, b: &Array, c: &Array) -> Verdict {
    match c.element {
        Element::F32 => Product::<f32>::new(a, b, c).check(REDONE_WHOLE),
        Element::Bf16 => Product::<bf16>::new(a, b, c).check(REDONE_WHOLE),
        Element::F16 => Product::<f16>::new(a, b, c).check(REDONE_WHOLE),
        other => unreachable!("no kernel multiplies {other}"),
    }
}

/// ‖C − reference‖ / ‖reference‖ over the finite elements of a sample of rows, which depends only on
/// the shape.
pub fn relative_error(a: &Array, b: &Array, c: &Array) -> f64 {
    let rows = sample(c.shape[0]);
    let tally = match c.element {
        Element::F32 => Product::<f32>::new(a, b, c).compare(&rows),
        Element::Bf16 => Product::<bf16>::new(a, b, c).compare(&rows),
        Element::F16 => Product::<f16>::new(a, b, c).compare(&rows),
        other => unreachable!("no kernel multiplies {other}"),
    };
    if tally.squared_error == 0.0 {
        0.0
    } else {
        (tally.squared_error / tally.squared_reference).sqrt()
    }
}

/// The first row, the last, and random ones between.
fn sample(rows: usize) -> Vec<usize> {
    if rows <= SAMPLED_ROWS {
        return (0..rows).collect();
    }
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let between = rand::seq::index::sample(&mut rng, rows - 2, SAMPLED_ROWS - 2);
    between.into_iter().map(|row| row + 1).chain([0, rows - 1]).collect()
}

struct Product<'a, T> {
    a: &'a [T],
    b: &'a [T],
    c: &'a [T],
    rows: usize,
    inner: usize,
    cols: usize,
}

/// What comparing some elements found.
#[derive(Default)]
struct Tally {
    loosest: Agreement,
    /// Whether any element was let pass by the bound, and not for being exactly right.
    was_bounded: bool,
    wrong: usize,
    /// The earliest wrong element's index, and what is wrong with it.
    first_wrong: Option<(usize, String)>,
    squared_error: f64,
    squared_reference: f64,
}

impl Tally {
    fn merge(self, other: Self) -> Self {
        Self {
            loosest: if other.loosest > self.loosest { other.loosest } else { self.loosest },
            was_bounded: self.was_bounded || other.was_bounded,
            wrong: self.wrong + other.wrong,
            first_wrong: self.first_wrong.into_iter().chain(other.first_wrong).min(),
            squared_error: self.squared_error + other.squared_error,
            squared_reference: self.squared_reference + other.squared_reference,
        }
    }
}

impl<'a, T: Float> Product<'a, T> {
    fn new(a: &'a Array, b: &'a Array, c: &'a Array) -> Self {
        let (rows, inner, cols) = (a.shape[0], a.shape[1], b.shape[1]);
        Self { a: a.values(), b: b.values(), c: c.values(), rows, inner, cols }
    }

    fn check(&self, redone_whole: usize) -> Verdict {
        let whole = self.c.len().saturating_mul(self.inner) <= redone_whole;
        let mut rows: Vec<usize> = match whole {
            _ if self.c.is_empty() => vec![],
            true => (0..self.rows).collect(),
            false => [sample(self.rows), self.suspect_rows()].concat(),
        };
        rows.sort_unstable();
        rows.dedup();
        let tally = self.compare(&rows);
        let mut agreement = match tally.loosest {
            Agreement::Exact => "equals the f64 reference".to_owned(),
            Agreement::WithinRounding => "matches the f64 reference within rounding".to_owned(),
            Agreement::Overflowed => {
                format!("matches the f64 reference, except where it overflows {}", T::ELEMENT)
            }
        };
        if rows.len() < self.rows && !whole {
            let (count, all) = (rows.len(), self.rows);
            agreement += &format!(
                " (checked on {count} sampled rows of {all}, and by a random projection of all of C)"
            );
        }
        let mismatch = tally.first_wrong.map(|(index, first)| {
            let (wrong, checked) = (tally.wrong, rows.len() * self.cols);
            let message = format!("{first}; {wrong} of the {checked} elements checked are wrong");
            Mismatch { result: "c".to_owned(), index, message }
        });
        let is_loose = self.inner > DECISIVE_INNER && tally.was_bounded;
        Verdict { agreement, mismatch, is_loose }
    }

    fn has_small_whole_inputs(&self) -> bool {
        let is_small_whole = |&value: &T| {
            let value = value.to_f64();
            value.abs() <= SMALL_WHOLE && value == f64::from(value as i32)
        };
        self.a.par_iter().all(is_small_whole) && self.b.par_iter().all(is_small_whole)
    }

    /// The sizes that one element's positive and negative finite products come to.
    fn parts(&self, i: usize, j: usize) -> [f64; 2] {
        let terms = (0..self.inner)
            .map(|r| self.a[i * self.inner + r].to_f64() * self.b[r * self.cols + j].to_f64());
        let add = |[up, down]: [f64; 2], term: f64| [up + term.max(0.0), down - term.min(0.0)];
        terms.filter(|term: &f64| term.is_finite()).fold([0.0; 2], add)
    }

    fn compare(&self, rows: &[usize]) -> Tally {
        let bound = Bound::<T>::new(self.inner, self.has_small_whole_inputs());
        let pieces: Vec<_> = rows
            .chunks(BLOCK)
            .flat_map(|rows| (0..self.cols).step_by(BLOCK).map(move |left| (rows, left)))
            .collect();
        let tallies: Vec<Tally> =
            pieces.par_iter().map(|&(rows, left)| self.compare_block(rows, left, &bound)).collect();
        // Merged in order, so that the sums do not depend on the number of cores.
        tallies.into_iter().fold(Tally::default(), Tally::merge)
    }

    fn compare_block(&self, rows: &[usize], left: usize, bound: &Bound<T>) -> Tally {
        let width = BLOCK.min(self.cols - left);
        let mut sums = Array2::<f64>::zeros((rows.len(), width));
        let mut magnitudes = sums.clone();
        for r in (0..self.inner).step_by(BLOCK) {
            let depth = BLOCK.min(self.inner - r);
            let a = widen(self.a, rows.iter().map(|i| i * self.inner + r), depth);
            let b = widen(self.b, (r..r + depth).map(|r| r * self.cols + left), width);
            general_mat_mul(1.0, &a, &b, 1.0, &mut sums);
            let (a, b) = (a.mapv_into(T::magnitude), b.mapv_into(T::magnitude));
            general_mat_mul(1.0, &a, &b, 1.0, &mut magnitudes);
        }
        let mut tally = Tally::default();
        for (((row, col), &sum), &magnitude) in sums.indexed_iter().zip(&magnitudes) {
            let (i, j) = (rows[row], left + col);
            let stored = self.c[i * self.cols + j];
            let value = stored.to_f64();
            if value.is_finite() && sum.is_finite() {
                tally.squared_error += (value - sum) * (value - sum);
                tally.squared_reference += sum * sum;
            }
            tally.was_bounded |= value != sum && !bound.is_exact(magnitude);
            match bound.judge(value, [sum, magnitude], || self.parts(i, j)) {
                Some(agreement) if agreement > tally.loosest => tally.loosest = agreement,
                Some(_) => {}
                None => {
                    tally.wrong += 1;
                    tally.first_wrong.get_or_insert_with(|| {
                        let mut text = format!("c[{i}][{j}] is {stored:?}, and should be {sum:?}");
                        let allowed = bound.allowed(sum, magnitude);
                        if allowed > 0.0 && allowed.is_finite() {
                            text += &format!(" give or take {allowed:.1e}");
                        }
                        (i * self.cols + j, text)
                    });
                }
            }
        }
        tally
    }

    /// The rows where C·x is furthest from A·(B·x), measured against the row's own size.
    fn suspect_rows(&self) -> Vec<usize> {
        // An infinity or NaN in B spoils its whole column of C, and would spoil every row's
        // projection. Such columns are left out, and only have to be spoilt.
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        let mut x: Vec<f64> = (0..self.cols)
            .map(|_| rng.random_range(1.0..2.0) * if rng.random() { 1.0 } else { -1.0 })
            .collect();
        let mut peaks = vec![0.0_f64; self.cols];
        for row in self.b.chunks(self.cols) {
            for (peak, &value) in peaks.iter_mut().zip(row) {
                let value = value.to_f64();
                *peak = if value.is_nan() { f64::INFINITY } else { peak.max(value.abs()) };
            }
        }
        // Dividing by its peak keeps a column of small numbers from hiding behind the large ones.
        for (x, &peak) in x.iter_mut().zip(&peaks) {
            *x /= if peak > 0.0 { peak } else { f32::MIN_POSITIVE.into() };
        }
        let project = |row: &[T]| -> f64 {
            let terms = row.iter().zip(&x).filter(|(_, x)| **x != 0.0);
            terms.map(|(&value, x)| value.to_f64() * x).sum()
        };
        let bx: Vec<f64> = self.b.par_chunks(self.cols).map(project).collect();
        let spoilt_cols: Vec<usize> = (0..self.cols).filter(|&j| x[j] == 0.0).collect();
        let is_finite = |&value: &T| value.to_f64().is_finite();
        let suspicion = |(a_row, c_row): (&[T], &[T])| {
            let expected: f64 = a_row.iter().zip(&bx).map(|(&a, bx)| a.to_f64() * bx).sum();
            let size: f64 = a_row.iter().map(|&a| a.to_f64().abs()).sum();
            if !size.is_finite() {
                return if c_row.iter().any(is_finite) { f64::INFINITY } else { 0.0 };
            }
            let difference = (project(c_row) - expected).abs();
            if difference.is_nan() || spoilt_cols.iter().any(|&j| is_finite(&c_row[j])) {
                return f64::INFINITY;
            }
            difference / size.max(f64::MIN_POSITIVE)
        };
        let rows = self.a.par_chunks(self.inner).zip(self.c.par_chunks(self.cols));
        let suspicions: Vec<f64> = rows.map(suspicion).collect();
        let mut ranked: Vec<usize> = (0..self.rows).collect();
        ranked.sort_by(|&i, &j| suspicions[j].total_cmp(&suspicions[i]));
        ranked.truncate(SAMPLED_ROWS);
        ranked
    }
}

/// A block in f64 whose rows are the `width` values from each of `starts`.
fn widen<T: Float>(
    values: &[T],
    starts: impl ExactSizeIterator<Item = usize>,
    width: usize,
) -> Array2<f64> {
    let shape = (starts.len(), width);
    let mut wide = Vec::with_capacity(shape.0 * width);
    for start in starts {
        wide.extend(values[start..start + width].iter().map(|&value| value.to_f64()));
    }
    Array2::from_shape_vec(shape, wide).expect("as many values as the shape has")
}

#[cfg(test)]
mod tests {
    use ndarray::ArrayView2;

    use super::*;
    use crate::ops::matmul::operation::Matmul;
    use crate::ops::operation::Problem;
    use crate::ops::random::Values;
    use crate::ops::testing::passes_verify;

    const SHAPE: [usize; 3] = [300, 270, 260];

    /// A, B and their product in f32, after `spoil` has had its way with B.
    fn product(spoil: impl Fn(&mut [f32])) -> [Array; 3] {
        let [rows, inner, cols] = SHAPE;
        let problem = Problem::random(&Matmul, Element::F32, &SHAPE, Values::Normal, 1);
        let [a, mut b] = problem.unwrap().inputs.try_into().ok().unwrap();
        spoil(b.values_mut());
        let left = ArrayView2::from_shape((rows, inner), a.values::<f32>()).unwrap();
        let right = ArrayView2::from_shape((inner, cols), b.values::<f32>()).unwrap();
        let c = Array::from_values(&[rows, cols], left.dot(&right)).unwrap();
        [a, b, c]
    }

    fn sampled([a, b, c]: &[Array; 3]) -> Verdict {
        Product::<f32>::new(a, b, c).check(0)
    }

    #[test]
    fn a_right_product_passes_whole_and_sampled() {
        let arrays = product(|_| {});
        let [a, b, c] = &arrays;
        assert_eq!(check(a, b, c).mismatch, None);
        assert_eq!(sampled(&arrays).mismatch, None);
        assert!(sampled(&arrays).agreement.contains("random projection"));
        assert!((1e-8..1e-6).contains(&relative_error(a, b, c)));
    }

    #[test]
    fn the_projection_finds_one_wrong_element_in_a_row_that_is_not_sampled() {
        let row = (0..).find(|row| !sample(SHAPE[0]).contains(row)).unwrap();
        for error in [0.02, f32::NAN, f32::INFINITY] {
            for b_element in [1.0, f32::NAN, 1e30] {
                let mut arrays = product(|b| b[5] = b_element);
                assert_eq!(sampled(&arrays).mismatch, None);
                arrays[2].values_mut::<f32>()[row * SHAPE[2] + 257] += error;
                let mismatch = sampled(&arrays).mismatch.unwrap().message;
                assert!(mismatch.starts_with(&format!("c[{row}][257] is ")), "{mismatch}");
            }
        }
    }

    /// `dot` gets a row of A and a column of B, and its sum is rounded to the nearest `T`.
    fn passes<T: Float>(dot: impl Fn(&[(f32, f32)]) -> f32) -> bool {
        passes_verify(&crate::ops::matmul::FASTEST, T::ELEMENT, |problem| {
            let ([rows, inner, cols], [a, b]) = (
                [0, 1, 2].map(|axis| problem.shape[axis]),
                [0, 1].map(|n| problem.inputs[n].values::<T>()),
            );
            let sums = (0..rows * cols).map(|n| {
                let pair =
                    |r: usize| (a[n / cols * inner + r].into(), b[r * cols + n % cols].into());
                T::nearest(dot(&(0..inner).map(pair).collect::<Vec<_>>()).into())
            });
            Array::from_values(&[rows, cols], sums).unwrap().convert(T::ELEMENT).unwrap()
        })
    }

    fn tells_wrong_products_from_right_ones<T: Float>() {
        type Pairs<'a> = &'a [(f32, f32)];
        type Dot<'a> = &'a dyn Fn(Pairs) -> f32;
        let round = |x: f32| T::nearest(x.into()) as f32;
        let flush = |x: f32| if f64::from(x.abs()) < T::LEAST_FACTOR { 0.0 } else { x };
        let dot = |pairs: Pairs| pairs.iter().fold(0.0, |sum, (x, y)| x.mul_add(*y, sum));
        assert!(passes::<T>(dot));
        assert!(passes::<T>(|pairs| pairs.chunks(16).rev().map(dot).sum()));

        let towards_zero = |sum: f32| match round(sum) {
            rounded if rounded.abs() > sum.abs() => sum * (1.0 - T::ROUNDING as f32),
            rounded => rounded,
        };
        let wrong: [(&str, Dot); 7] = [
            ("narrow sums", &|pairs| pairs.iter().fold(0.0, |sum, (x, y)| round(sum + x * y))),
            ("narrow products", &|pairs| pairs.iter().map(|(x, y)| round(x * y)).sum()),
            ("narrow split-K", &|pairs| pairs.chunks(128).map(|part| round(dot(part))).sum()),
            ("truncated result", &|pairs| towards_zero(dot(pairs))),
            ("flushed inputs", &|pairs| pairs.iter().map(|&(x, y)| flush(x) * y).sum()),
            ("skipped zeros", &|pairs| {
                pairs.iter().filter(|it| it.0 != 0.0).map(|(x, y)| x * y).sum()
            }),
            ("the range of f16", &|pairs| dot(pairs).clamp(-65_504.0, 65_504.0)),
        ];
        for (mistake, dot) in wrong {
            assert!(!passes::<T>(dot), "{mistake} in {}", T::ELEMENT);
        }
    }

    #[test]
    fn verify_tells_plausible_wrong_products_of_16_bit_types_from_right_ones() {
        tells_wrong_products_from_right_ones::<bf16>();
        tells_wrong_products_from_right_ones::<f16>();
    }
}
