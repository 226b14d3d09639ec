//! One launch of an exercise's kernel: its arguments, the right result, and what it may cost.

use std::sync::Arc;

use ndarray::{ArrayRef, Dimension, IntoDimension};
use warplab_estimate::Views;
use warplab_ptx::Module;
use warplab_runtime::raw::{Arg, Launch, Start};
use warplab_sim::Fault;

use super::budget::{Cost, Spent};
use crate::array::Array;
use crate::expected::{Expected, Tolerance};
use crate::ops::random::{self, Values};
use crate::outcome::Outcome;
use crate::scalar::Stored;
use crate::task::{Given, Task};

const SMALL: &str = "an exercise's arrays are small";

pub struct Buffer {
    pub name: &'static str,
    pub array: Array,
    start: fn(&[u8]) -> Start,
}

impl Buffer {
    /// Whether the kernel is given its values.
    pub fn is_given(&self) -> bool {
        matches!((self.start)(&[]), Start::Input(_) | Start::Bytes(_))
    }
}

/// An exercise fills it in, in the order of the kernel's parameters. The last buffer is the result.
#[derive(Default)]
pub struct Case {
    /// Such as `rows = 1, cols = 33`.
    pub name: String,
    pub shape: Vec<usize>,
    pub buffers: Vec<Buffer>,
    pub expected: Option<Expected>,
    /// Whether only the sum of the result's elements has to be right.
    pub is_added_up: bool,
    /// Whether its costs count. A small case is mostly edges.
    pub is_large: bool,
    /// Which of the drawn cases it is, from 1. The others have 0.
    draw: usize,
    seed: u64,
    args: Vec<Arg<usize>>,
    grid: [u32; 3],
    block: [u32; 3],
    budgets: Vec<(Cost, usize)>,
}

impl Case {
    pub fn new(name: String, shape: &[usize], is_large: bool, draw: usize, seed: u64) -> Self {
        Self { name, shape: shape.into(), is_large, draw, seed, ..Self::default() }
    }

    /// Small whole numbers, so that a sum is exact in any order and needs no tolerance.
    pub fn input<S: IntoDimension>(
        &mut self,
        name: &'static str,
        shape: S,
    ) -> ndarray::Array<f32, S::Dim> {
        self.input_of(name, shape, if self.draw == 1 { Values::Sparse } else { Values::Whole })
    }

    /// For a vector that is only compared and copied, so that the drawn cases can have any values.
    pub fn compared_input(&mut self, name: &'static str, length: usize) -> ndarray::Array1<f32> {
        let kinds = [Values::Whole, Values::Sparse, Values::Normal, Values::Large];
        self.input_of(name, length, kinds[self.draw % kinds.len()])
    }

    pub fn input_of<T: Stored, S: IntoDimension>(
        &mut self,
        name: &'static str,
        shape: S,
        values: Values,
    ) -> ndarray::Array<T, S::Dim> {
        let (shape, stream) = (shape.into_dimension(), self.buffers.len() as u64);
        let array =
            random::array(T::ELEMENT, shape.slice(), values, self.seed, stream).expect(SMALL);
        let values = array.values().to_vec();
        self.pass(Buffer { name, array, start: |bytes| Start::Input(bytes) }, true);
        ndarray::Array::from_shape_vec(shape, values).expect("they were drawn in this shape")
    }

    /// An output of any kind, all of which has to be written.
    pub fn output<D: Dimension>(&mut self, name: &'static str, right: &ArrayRef<f32, D>) {
        self.result(name, right, |_| Start::Uninitialised);
    }

    /// An `Output` whose elements have to add up to this.
    pub fn parts(&mut self, name: &'static str, count: usize, sum: f32) {
        self.output(name, &ndarray::Array1::zeros(count));
        self.expect(&ndarray::array![sum]);
        self.is_added_up = true;
    }

    /// A vector that starts as zeros.
    pub fn zeroed<T: Stored>(&mut self, name: &'static str, right: &ndarray::ArrayRef1<T>) {
        self.result(name, right, |_| Start::Zeros);
    }

    /// Has the kernel turn the last input into this.
    pub fn in_place(&mut self, right: &ndarray::ArrayRef1<f32>) {
        self.buffers.last_mut().expect("an input comes first").start = |bytes| Start::Bytes(bytes);
        self.expect(right);
    }

    /// For a result that is rounded.
    pub fn within(&mut self, tolerance: Tolerance) {
        self.expected.as_mut().expect("the result comes first").tolerance = tolerance;
    }

    fn result<T: Stored, D: Dimension>(
        &mut self,
        name: &'static str,
        right: &ArrayRef<T, D>,
        start: fn(&[u8]) -> Start,
    ) {
        let array = Array::zeroed(T::ELEMENT, right.shape()).expect(SMALL);
        // Only a `MatrixOutput` comes without its length.
        self.pass(Buffer { name, array, start }, right.ndim() != 2);
        self.expect(right);
    }

    fn expect<T: Stored, D: Dimension>(&mut self, right: &ArrayRef<T, D>) {
        let values = Array::copy_of(right).expect(SMALL);
        self.expected = Some(Expected { values, tolerance: Tolerance::EXACT });
    }

    fn pass(&mut self, buffer: Buffer, with_length: bool) {
        self.args.push(Arg::Pointer(self.buffers.len(), 0));
        self.args.extend(with_length.then(|| Arg::size(buffer.array.len())));
        self.buffers.push(buffer);
    }

    pub fn sizes(&mut self, sizes: &[usize]) {
        self.args.extend(sizes.iter().copied().map(Arg::size));
    }

    pub fn number(&mut self, number: f32) {
        self.args.push(Arg::of(number));
    }

    pub fn launch(&mut self, blocks: usize, threads: usize) {
        (self.grid, self.block) = ([blocks as u32, 1, 1], [threads as u32, 1, 1]);
    }

    /// A block for each tile of a matrix, which is returned as a count. All three are rows, then columns.
    pub fn cover(&mut self, matrix: [usize; 2], tile: [usize; 2], block: [u32; 2]) -> usize {
        let [down, across] = [0, 1].map(|axis| matrix[axis].div_ceil(tile[axis]));
        (self.grid, self.block) = ([across as u32, down as u32, 1], [block[1], block[0], 1]);
        down * across
    }

    /// Repeats the grid along z.
    pub fn layers(&mut self, count: usize) {
        self.grid[2] = count as u32;
    }

    pub fn allow(&mut self, cost: Cost, most: usize) {
        self.budgets.extend(self.is_large.then_some((cost, most)));
    }

    /// For the module's one kernel.
    pub fn task(&self, module: &Arc<Module>) -> Task<'_> {
        let given = self.buffers.iter().map(|it| Given::starting(it.name, &it.array, it.start));
        let entry = module.entries[0].name.clone();
        let launch = Launch::new(module, entry, self.grid, self.block, Vec::new());
        let mut task = Task::launching(given.collect(), launch, self.args.clone());
        task.is_counted = !self.budgets.is_empty();
        task
    }

    /// What the kernel made and what it should have made, under the name that they go by.
    pub fn results(&self, outcome: &Outcome) -> (String, Array, &Expected) {
        let (Buffer { name, array, .. }, bytes) =
            self.buffers.last().zip(outcome.buffers.last()).expect("a case has a result");
        let (made, expected) = (Array { bytes: bytes.clone(), ..array.clone() }, &self.expected);
        let expected = expected.as_ref().expect("a case has a result");
        if !self.is_added_up {
            return ((*name).into(), made, expected);
        }
        let sum = Array::from_values(&[1], [made.values::<f32>().iter().sum::<f32>()]);
        (format!("sum_of_{name}"), sum.expect(SMALL), expected)
    }

    pub fn wrong_result(&self, outcome: &Outcome) -> Option<Fault> {
        let (name, made, expected) = self.results(outcome);
        expected.compare(&name, &made)
    }

    pub fn spending(&self, views: &Views) -> Vec<Spent> {
        self.budgets.iter().map(|(cost, most)| cost.hold_to(*most, views)).collect()
    }
}
