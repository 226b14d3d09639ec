//! One launch of an exercise's kernel: its arguments, the right result, and what it may cost.

use std::sync::Arc;

use ndarray::{ArrayRef, Dimension, IntoDimension};
use warplab_estimate::Views;
use warplab_ptx::Module;
use warplab_sim::Fault;

use super::budget::{Cost, Spent};
use crate::array::Array;
use crate::backend::Outcome;
use crate::expected::{Expected, Tolerance};
use crate::ops::random::{self, Values};
use crate::plan::{Arg, BufferId, Plan, Role, launch, pointer, usize_arg};
use crate::scalar::Stored;

const SMALL: &str = "an exercise's arrays are small";

pub struct Buffer {
    pub name: &'static str,
    pub array: Array,
    role: fn(&[u8]) -> Role,
}

impl Buffer {
    /// Whether the kernel is given its values.
    pub fn is_given(&self) -> bool {
        matches!((self.role)(&[]), Role::Input(_) | Role::Updated(_))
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
    args: Vec<Arg>,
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
        self.pass(Buffer { name, array, role: |bytes| Role::Input(bytes) }, true);
        ndarray::Array::from_shape_vec(shape, values).expect("they were drawn in this shape")
    }

    /// An `Output` or a `MatrixOutput`, all of which has to be written.
    pub fn output<D: Dimension>(&mut self, name: &'static str, right: &ArrayRef<f32, D>) {
        self.result(name, right, |_| Role::Output);
    }

    /// An `Output` whose elements have to add up to this.
    pub fn parts(&mut self, name: &'static str, count: usize, sum: f32) {
        self.output(name, &ndarray::Array1::zeros(count));
        self.expect(&ndarray::array![sum]);
        self.is_added_up = true;
    }

    /// A vector that starts as zeros.
    pub fn zeroed<T: Stored>(&mut self, name: &'static str, right: &ndarray::ArrayRef1<T>) {
        self.result(name, right, |_| Role::Zeroed);
    }

    /// Has the kernel turn the last input into this.
    pub fn in_place(&mut self, right: &ndarray::ArrayRef1<f32>) {
        self.buffers.last_mut().expect("an input comes first").role = |bytes| Role::Updated(bytes);
        self.expect(right);
    }

    fn result<T: Stored, D: Dimension>(
        &mut self,
        name: &'static str,
        right: &ArrayRef<T, D>,
        role: fn(&[u8]) -> Role,
    ) {
        let array = Array::zeroed(T::ELEMENT, right.shape()).expect(SMALL);
        self.pass(Buffer { name, array, role }, right.ndim() == 1);
        self.expect(right);
    }

    fn expect<T: Stored, D: Dimension>(&mut self, right: &ArrayRef<T, D>) {
        let values = Array::copy_of(right).expect(SMALL);
        self.expected = Some(Expected { values, tolerance: Tolerance::EXACT });
    }

    fn pass(&mut self, buffer: Buffer, with_length: bool) {
        self.args.push(pointer(BufferId(self.buffers.len()), 0));
        self.args.extend(with_length.then(|| usize_arg(buffer.array.len())));
        self.buffers.push(buffer);
    }

    pub fn sizes(&mut self, sizes: &[usize]) {
        self.args.extend(sizes.iter().copied().map(usize_arg));
    }

    pub fn number(&mut self, number: f32) {
        self.args.push(Arg::F32(number));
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

    pub fn allow(&mut self, cost: Cost, most: usize) {
        self.budgets.extend(self.is_large.then_some((cost, most)));
    }

    /// For the module's one kernel.
    pub fn plan(&self, module: &Arc<Module>) -> Plan<'_> {
        let mut plan = Plan { is_counted: !self.budgets.is_empty(), ..Plan::default() };
        for Buffer { name, array, role } in &self.buffers {
            plan.add_buffer(name, array.element, &array.shape, role(array.bytes.as_slice()));
        }
        let entry = &module.entries[0].name;
        plan.launches.push(launch(module, entry, self.grid, self.block, self.args.clone()));
        plan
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
