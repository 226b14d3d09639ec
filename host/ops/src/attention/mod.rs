//! out = softmax(Q Kᵀ / √d) V.
//!
//! `plan` lists the ways to launch the tuned kernels, and `cost` predicts their times from `rates`. `choice`
//! takes the kernel and the plan that suit a shape, and `launches` makes its launches.

mod choice;
pub mod cost;
mod launches;
pub mod plan;
mod rates;

pub use choice::Family;
use warplab_runtime::ndarray::Ix4;
use warplab_runtime::raw::Element;
use warplab_runtime::units::shape_text;
use warplab_runtime::{BufferRef, Error, Result, Stream};

use crate::launching::{check_output, launch_all};
use crate::matmul::Factor;
use crate::sizes::attention::MAX_D;

/// More would not fit in the grid of every kernel.
const MAX_QUERIES: usize = 1_000_000;

/// Which keys a query sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mask {
    /// All of them.
    None,
    /// The last query sees them all, and each one before it sees one fewer. One that sees none gets zeros.
    Causal,
}

/// out = softmax(Q Kᵀ / √d) V, by the fastest kernel for this device, type and shape.
///
/// The arrays are batch × heads × length × d, with a d of at most 128. K and V may have another length than
/// Q, and fewer heads, each of which then serves that many neighbouring heads of Q. Scores and sums are in
/// f32. While it runs it may take memory in proportion to its inputs, and never to the scores.
///
/// ```
/// use warplab_ops::{Mask, attention};
/// use warplab_runtime::{Device, ndarray::array};
///
/// let device = Device::open()?;
/// let (alike, v) = (device.zeros([1, 1, 2, 1])?, device.upload(&array![[[[1.0_f32], [3.0]]]])?);
/// let mut out = device.uninit([1, 1, 2, 1])?;
/// attention(&device, &alike, &alike, &v, Mask::Causal, &mut out)?;
/// assert_eq!(out.to_vec()?, [1.0, 2.0]);
/// # Ok::<(), warplab_runtime::Error>(())
/// ```
pub fn attention<T: Factor>(
    stream: &Stream,
    q: &BufferRef<T, Ix4>,
    k: &BufferRef<T, Ix4>,
    v: &BufferRef<T, Ix4>,
    mask: Mask,
    out: &mut BufferRef<T, Ix4>,
) -> Result<()> {
    let shape = Shape::of(q.dim().into(), k.dim().into(), v.dim().into(), mask == Mask::Causal)?;
    check_output("attention", out.shape(), q.shape(), || "that is the shape of Q".into())?;
    if q.is_empty() || k.is_empty() {
        return stream.clear(out);
    }
    let element = Element::of::<T>().expect("a factor is a number");
    let buffers = [q.as_any(), k.as_any(), v.as_any(), out.as_any_mut()];
    let family = Family::fastest(stream.info(), element, shape);
    launch_all(stream, family.launches(stream, shape, None, buffers.each_ref())?)
}

/// A problem as the kernels take it, with the heads of a whole batch along one axis.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub heads: usize,
    pub kv_heads: usize,
    pub queries: usize,
    pub keys: usize,
    pub d: usize,
    pub is_causal: bool,
}

impl Shape {
    /// Or why these arrays do not go together.
    pub fn of(q: [usize; 4], k: [usize; 4], v: [usize; 4], is_causal: bool) -> Result<Self> {
        let ([batch, heads, queries, d], [kv_batch, kv_heads, keys, kv_d]) = (q, k);
        let cause = if k != v {
            "K and V need one shape".into()
        } else if batch != kv_batch {
            "their batches differ".into()
        } else if d != kv_d {
            "their head sizes, the last sides, differ".into()
        } else if !heads.is_multiple_of(kv_heads) {
            format!("{heads} heads of Q cannot share {kv_heads} of K and V evenly")
        } else if d > MAX_D {
            format!("a head's size, the last side, can be at most {MAX_D}")
        } else if queries > MAX_QUERIES {
            format!("a head can have at most {MAX_QUERIES} queries")
        } else {
            let [heads, kv_heads] = [heads, kv_heads].map(|count| count.saturating_mul(batch));
            return Ok(Self { heads, kv_heads, queries, keys, d, is_causal });
        };
        let [q, k, v] = [q, k, v].map(|shape| shape_text(&shape));
        Err(Error::Invalid(format!(
            "as batch × heads × length × d, Q is {q}, K is {k} and V is {v}, but {cause}"
        )))
    }

    /// Query i sees key j if j ≤ i + this.
    fn diagonal(self) -> isize {
        self.keys as isize - if self.is_causal { self.queries as isize } else { 0 }
    }

    /// How many keys a query sees.
    pub fn seen_by(self, query: usize) -> usize {
        self.keys.min((query + 1).saturating_add_signed(self.diagonal()))
    }

    fn is_empty(self) -> bool {
        [self.heads, self.queries, self.keys, self.d].contains(&0)
    }

    /// The heads of Q that share one of K and V.
    fn group(self) -> usize {
        self.heads / self.kv_heads.max(1)
    }

    /// Where every query sees every key, a group's heads can be one long head, which fills tiles better.
    fn with_groups_joined(self) -> Self {
        let queries = self.queries.saturating_mul(self.group());
        match self.is_causal && self.queries > 1 || queries > MAX_QUERIES {
            true => self,
            false => Self { heads: self.kv_heads, queries, is_causal: false, ..self },
        }
    }
}
