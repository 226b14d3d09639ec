//! Attention in f64, and how far from that a right result can be.
//!
//! Rounding moves a query's score with key j by at most δⱼ = (d + 16) × 2⁻²⁴ × ‖q‖ ‖kⱼ‖ / √d. Against the best
//! key b, the weight wⱼ = exp(sⱼ − s_b) is then off by at most eⱼ = wⱼ × (exp(δⱼ + δ_b) − 1). The result
//! is a weighted mean, so that moves it by at most Σ eⱼ (|vⱼ| + |out|) over the least sum of the weights.
//! The rest of the bound is the rounding of the weights, of their sums and of the result.

use ndarray::{Array1, Array2, ArrayView1, s};
use rayon::prelude::*;
use warplab_ops::attention::Shape;

use super::flat_shape;
use crate::array::Array;
use crate::ops::operation::{Mismatch, Problem, Verdict, same};
use crate::ops::rounded::ROUNDING;
use crate::scalar::{Element, Number};

/// A problem with more multiply-adds in its scores has only a sample of its queries worked out.
const MOST_IN_FULL: usize = 1 << 30;
const IN_A_SAMPLE: usize = 1 << 27;
/// A score's exponentials count as so many.
const OF_A_SCORE: usize = 64;
/// So many queries are worked out together, by matrix products.
const TOGETHER: usize = 32;

/// What came of holding some queries' results against the reference.
#[derive(Clone, Copy, Default)]
pub struct Comparison {
    worked_out: usize,
    /// Those of the other queries are only seen to be finite.
    passed_over: usize,
    wrong: usize,
    /// Its index, and what it should be.
    first_wrong: Option<(usize, f64)>,
    is_inexact: bool,
    has_overflowed: bool,
    /// Of the errors, and of the reference.
    squares: [f64; 2],
}

pub fn compare(problem: &Problem, result: &Array) -> Comparison {
    let shape @ Shape { heads, kv_heads, queries, keys, d, .. } =
        flat_shape(&problem.shape, problem.is_causal);
    let work = (heads * queries).saturating_mul(keys).saturating_mul(d + OF_A_SCORE);
    // Odd, so that the sample comes to every row of a tile.
    let every = if work <= MOST_IN_FULL { 1 } else { (work / IN_A_SAMPLE) | 1 };
    let is_picked = |&row: &usize| {
        let is_sampled = row.is_multiple_of(every) || row + 1 == heads * queries;
        is_sampled || (row * d..(row + 1) * d).any(|index| !real(result, index).is_finite())
    };
    let of_kv_head = |kv_head: usize| {
        let own_keys = Vec::from_iter(kv_head * keys..(kv_head + 1) * keys);
        let [k, v] = [1, 2].map(|input| rows(&problem.inputs[input], &own_keys, d));
        let (head, group) = (Head::new(k, v, problem.element), heads / kv_heads * queries);
        let picked: Vec<_> =
            (kv_head * group..(kv_head + 1) * group).into_par_iter().filter(is_picked).collect();
        let of_rows = |picked: &[usize]| {
            let seen = Vec::from_iter(picked.iter().map(|row| shape.seen_by(row % queries)));
            let expected = head.expected(&rows(&problem.inputs[0], picked, d), &seen);
            let compared =
                expected.iter().zip(picked).map(|(it, row)| head.compare(it, result, row * d));
            compared.fold(Comparison::default(), Comparison::and)
        };
        // In a product, such a value would spoil the queries that do not see it too.
        let together = if head.has_special_values { 1 } else { TOGETHER };
        let all =
            picked.par_chunks(together).map(of_rows).reduce(Comparison::default, Comparison::and);
        Comparison { passed_over: group - picked.len(), ..all }
    };
    let kv_heads = if result.len() == 0 { 0 } else { kv_heads };
    (0..kv_heads).into_par_iter().map(of_kv_head).reduce(Comparison::default, Comparison::and)
}

pub fn real(array: &Array, index: usize) -> f64 {
    match array.get(index) {
        Number::Real(value) => value,
        Number::Whole(value) => value as f64,
    }
}

fn rows(array: &Array, rows: &[usize], d: usize) -> Array2<f64> {
    Array2::from_shape_fn((rows.len(), d), |(i, j)| real(array, rows[i] * d + j))
}

/// The keys and the values of one head.
struct Head {
    k: Array2<f64>,
    v: Array2<f64>,
    /// |V|
    v_sizes: Array2<f64>,
    /// ‖kⱼ‖
    key_norms: Vec<f64>,
    /// The greatest size in each row of V.
    greatest_sizes: Vec<f64>,
    /// A kernel may multiply a value that it does not see by a weight of zero, which for these gives NaN.
    has_special_values: bool,
    /// Of a weight and of the result, as a share of it.
    rounding: f64,
    /// A weight or a result that is smaller may be lost.
    least: f64,
    /// Of a weight before the division by their sum.
    greatest_weight: f64,
}

impl Head {
    fn new(k: Array2<f64>, v: Array2<f64>, element: Element) -> Self {
        let (rounding, least) = match element {
            Element::F16 => (2f64.powi(-11), 2f64.powi(-25)),
            Element::Bf16 => (2f64.powi(-8), f32::MIN_POSITIVE.into()),
            _ => (ROUNDING, f32::MIN_POSITIVE.into()),
        };
        Self {
            key_norms: k.rows().into_iter().map(|key| key.dot(&key).sqrt()).collect(),
            v_sizes: v.abs(),
            greatest_sizes: v.rows().into_iter().map(greatest_size).collect(),
            has_special_values: v.iter().any(|value| !value.is_finite()),
            k,
            v,
            rounding,
            least,
            // In 16 bits a kernel may let its maximum lag, to save fading the sums.
            greatest_weight: if element == Element::F32 { 1.0 } else { 256.0 },
        }
    }

    /// For a query whose result starts at the index `first`.
    fn compare(&self, expected: &Expected, result: &Array, first: usize) -> Comparison {
        let Expected { ref values, ref slack, may_overflow } = *expected;
        let mut all = Comparison { worked_out: 1, ..Comparison::default() };
        for (col, &value) in values.iter().enumerate() {
            let found = real(result, first + col);
            all.is_inexact |= !same(found, value);
            let is_special_too =
                !found.is_finite() && (!value.is_finite() || self.has_special_values);
            if value.is_finite() && (found - value).abs() <= slack[col] {
                all.squares =
                    [all.squares[0] + (found - value).powi(2), all.squares[1] + value.powi(2)];
            } else if !is_special_too && may_overflow {
                all.has_overflowed = true;
            } else if !is_special_too {
                all.first_wrong.get_or_insert((first + col, value));
                all.wrong += 1;
            }
        }
        all
    }

    /// For queries that each see so many of the first keys.
    fn expected(&self, queries: &Array2<f64>, seen: &[usize]) -> Vec<Expected> {
        let keys = s![..seen.iter().copied().max().unwrap_or(0), ..];
        let products = queries.dot(&self.k.slice(keys).t());
        let mut weights = Array2::zeros(products.dim());
        let weigh = |i: usize| {
            let own = Vec::from_iter(products.row(i).iter().copied().take(seen[i]));
            let row = weights.row_mut(i).into_slice().expect("it is a whole row");
            self.weigh(queries.row(i), &own, row)
        };
        let softmaxes = Vec::from_iter((0..seen.len()).map(weigh));
        let [mixed, sizes] = [&self.v, &self.v_sizes].map(|v| weights.dot(&v.slice(keys)));

        let of_query = |(i, softmax): (usize, Softmax)| {
            // With no key the sums are zeros, and stay so.
            let total = if seen[i] == 0 { 1.0 } else { softmax.total };
            let [values, mean_sizes] = [&mixed, &sizes].map(|sums| &sums.row(i) / total);
            let spread = softmax.sized_errors + softmax.errors * greatest_size(values.view());
            // Any weights at all give a mean of the values.
            let of_scores =
                (spread / (total - softmax.errors).max(1.0)).min(2.0 * softmax.greatest_size);
            let of_sums = (seen[i] as f64 + 128.0) * ROUNDING * softmax.sized_weights / total;
            let of_underflow = self.least * (softmax.sizes + seen[i] as f64);
            let slack =
                (mean_sizes + values.abs()) * self.rounding + of_scores + of_sums + of_underflow;
            Expected { values, slack, may_overflow: softmax.may_overflow }
        };
        softmaxes.into_iter().enumerate().map(of_query).collect()
    }

    /// Writes a query's weights, from its products with the keys that it sees.
    fn weigh(&self, query: ArrayView1<f64>, products: &[f64], weights: &mut [f64]) -> Softmax {
        let (d, norm, mut all) = (query.len() as f64, query.dot(&query).sqrt(), Softmax::default());
        let greater = |a: usize, b: usize| if products[b] > products[a] { b } else { a };
        let Some(best) = (0..products.len()).reduce(greater) else { return all };
        let overflows = |size: f64| size.is_finite() && size > f64::from(f32::MAX);
        let (scale, share) = (d.sqrt().recip(), (d + 16.0) * ROUNDING);
        for (j, &product) in products.iter().enumerate() {
            let (exponent, size) = ((product - products[best]) * scale, self.greatest_sizes[j]);
            let moved = norm * (self.key_norms[j] + self.key_norms[best]) * share * scale;
            let weight = exponent.exp();
            // A score of -∞ has no weight, whatever its key's norm.
            let error = if j != best && product.is_finite() {
                (exponent + moved).exp() - weight
            } else {
                0.0
            };
            weights[j] = weight;
            all.total += weight;
            all.errors += error;
            all.sizes += size;
            all.sized_weights += weight * size;
            all.sized_errors += error * size;
            all.greatest_size = all.greatest_size.max(size);
            all.may_overflow |= overflows(norm * self.key_norms[j]);
        }
        all.may_overflow |= overflows(all.sizes * self.greatest_weight)
            || products.iter().all(|&it| it == f64::NEG_INFINITY);
        all
    }
}

/// Sums over the keys that a query sees. A key's size is the greatest in its row of V.
#[derive(Default)]
struct Softmax {
    /// Σ wⱼ
    total: f64,
    /// Σ eⱼ
    errors: f64,
    sizes: f64,
    sized_weights: f64,
    sized_errors: f64,
    greatest_size: f64,
    may_overflow: bool,
}

/// One query's result.
struct Expected {
    values: Array1<f64>,
    slack: Array1<f64>,
    /// Whether a product or a sum can pass the range of f32, which leaves no bound.
    may_overflow: bool,
}

/// Of those that are finite. The others spoil only their own columns.
fn greatest_size(values: ArrayView1<f64>) -> f64 {
    values.iter().filter(|value| value.is_finite()).fold(0.0, |most, value| value.abs().max(most))
}

impl Comparison {
    fn and(self, later: Self) -> Self {
        Self {
            worked_out: self.worked_out + later.worked_out,
            passed_over: self.passed_over + later.passed_over,
            wrong: self.wrong + later.wrong,
            first_wrong: self.first_wrong.or(later.first_wrong),
            is_inexact: self.is_inexact || later.is_inexact,
            has_overflowed: self.has_overflowed || later.has_overflowed,
            squares: [0, 1].map(|which| self.squares[which] + later.squares[which]),
        }
    }

    /// ‖result − reference‖ / ‖reference‖
    pub fn error(self) -> f64 {
        (self.squares[0] / self.squares[1].max(f64::MIN_POSITIVE)).sqrt()
    }

    pub fn verdict(self, result: &Array) -> Verdict {
        let mismatch = (self.first_wrong)
            .map(|(index, value)| Mismatch::new("out", result, index, value as f32, self.wrong));
        let mut agreement = match self.is_inexact {
            false => "equals the f64 reference",
            true if self.has_overflowed => {
                "matches the f64 reference, except where it overflows f32"
            }
            true => "matches the f64 reference within rounding",
        }
        .to_owned();
        if self.passed_over > 0 {
            agreement += &format!(" on a sample of {} queries", self.worked_out);
        }
        Verdict { agreement, mismatch, is_loose: false }
    }
}
