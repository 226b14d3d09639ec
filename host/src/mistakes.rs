//! The deliberately broken kernels of `gpu/src/mistakes/`, each with the launch that shows its fault.

use std::sync::{Arc, LazyLock};

use warplab_runtime::raw::{Arg, Launch, Module, Start};
use warplab_sim::FaultKind::{self, *};

use crate::scalar::Element;
use crate::task::{Given, Task};

static PTX: LazyLock<Arc<Module>> = LazyLock::new(|| {
    Module::parse(include_str!("../../gpu/ptx/mistakes.ptx")).expect("it is our own PTX")
});

pub struct Mistake {
    pub name: &'static str,
    /// The kernel's name, and its file's.
    pub entry: &'static str,
    pub fault: FaultKind,
    work: Work,
    grid: [u32; 3],
    block: [u32; 3],
}

/// What the kernel sets out to do, which decides its buffers and its parameters.
#[derive(Clone, Copy)]
enum Work {
    /// Of this many elements.
    Add(usize),
    /// Width and height.
    Picture([usize; 2]),
    /// Rows, inner size and columns.
    Product([usize; 3]),
    /// The same, added to a C of zeros.
    Accumulate([usize; 3]),
}

use Work::*;

const fn mistake(
    name: &'static str,
    entry: &'static str,
    fault: FaultKind,
    work: Work,
    grid: [u32; 3],
    block: [u32; 3],
) -> Mistake {
    Mistake { name, entry, fault, work, grid, block }
}

#[rustfmt::skip]
pub static MISTAKES: &[Mistake] = &[
    mistake("no-barrier-after-fill", "no_barrier_after_fill", Race, Product([4, 4, 4]), [2, 2, 1], [2, 1, 1]),
    mistake("no-barrier-before-refill", "no_barrier_before_refill", Race, Product([3, 3, 3]), [2, 2, 1], [2, 1, 1]),
    mistake("early-return", "early_return", Uninitialised, Product([4, 8, 5]), [2, 1, 1], [4, 4, 1]),
    mistake("barrier-in-branch", "barrier_in_branch", Barrier, Add(64), [1, 1, 1], [64, 1, 1]),
    mistake("no-bounds-check", "no_bounds_check", OutOfBounds, Add(10), [3, 1, 1], [4, 1, 1]),
    mistake("or-guard", "or_guard", OutOfBounds, Picture([5, 3]), [2, 1, 1], [4, 4, 1]),
    mistake("wrong-row-length-tall", "wrong_row_length", OutOfBounds, Picture([3, 5]), [1, 2, 1], [4, 4, 1]),
    mistake("wrong-row-length-wide", "wrong_row_length", Race, Picture([5, 3]), [2, 1, 1], [4, 4, 1]),
    mistake("wrong-stride", "wrong_stride", OutOfBounds, Product([1, 3, 2]), [1, 1, 1], [4, 4, 1]),
    mistake("swapped-axes", "swapped_axes", Unwritten, Product([2, 3, 40]), [3, 1, 1], [16, 16, 1]),
    mistake("grid-rounded-down", "grid_rounded_down", Unwritten, Add(10), [2, 1, 1], [4, 1, 1]),
    mistake("flat-launch", "flat_launch", Unwritten, Picture([4, 4]), [1, 1, 1], [16, 1, 1]),
    mistake("plain-add", "plain_add", Race, Accumulate([3, 3, 3]), [1, 1, 1], [3, 3, 3]),
    mistake("never-zeroed", "never_zeroed", Uninitialised, Product([3, 3, 3]), [1, 1, 1], [3, 3, 3]),
    mistake("three-d-index", "three_d_index", OutOfBounds, Product([3, 3, 3]), [1, 1, 1], [3, 3, 3]),
    mistake("shared-overrun", "shared_overrun", OutOfBounds, Add(32), [1, 1, 1], [32, 1, 1]),
    mistake("misaligned-load", "misaligned_load", Misaligned, Product([3, 5, 4]), [1, 1, 1], [4, 4, 1]),
    mistake("failed-bounds-check", "failed_bounds_check", Trap, Add(10), [3, 1, 1], [4, 1, 1]),
    mistake("zero-stride", "zero_stride", Timeout, Add(10), [2, 1, 1], [4, 1, 1]),
];

/// 1, 2, 3 and so on, for the inputs.
static COUNTING: [f32; 128] = {
    let mut values = [0.0; 128];
    let mut index = 0;
    while index < values.len() {
        values[index] = (index + 1) as f32;
        index += 1;
    }
    values
};

impl Mistake {
    /// As the PTX names it.
    pub fn file(&self) -> String {
        format!("gpu/src/mistakes/{}.rs", self.entry)
    }

    /// Each with its name and shape. The last is the result.
    pub fn arrays(&self) -> Vec<(&'static str, Vec<usize>)> {
        match self.work {
            Add(n) => vec![("a", vec![n]), ("b", vec![n]), ("c", vec![n])],
            Picture([width, height]) => {
                vec![("input", vec![height, width]), ("output", vec![height, width])]
            }
            Product([rows, inner, cols]) | Accumulate([rows, inner, cols]) => {
                vec![("a", vec![rows, inner]), ("b", vec![inner, cols]), ("c", vec![rows, cols])]
            }
        }
    }

    /// On its own [`arrays`](Self::arrays).
    pub fn task<'a>(&self, arrays: &'a [(&str, Vec<usize>)]) -> Task<'a> {
        let given = (1..).zip(arrays).map(|(position, (name, shape))| {
            let start = match self.work {
                _ if position < arrays.len() => {
                    Start::Input(bytemuck::cast_slice(&COUNTING[..shape.iter().product()]))
                }
                Accumulate(_) => Start::Zeros,
                _ => Start::Uninitialised,
            };
            Given { name, element: Element::F32, shape, start }
        });
        let sizes = match &self.work {
            Add(n) => std::slice::from_ref(n),
            Picture(sides) => sides,
            Product(sides) | Accumulate(sides) => sides,
        };
        let pointers = (0..arrays.len()).map(|place| Arg::Pointer(place, 0));
        let args = pointers.chain(sizes.iter().copied().map(Arg::size)).collect();
        Task::launching(
            given.collect(),
            Launch::new(&PTX, self.entry, self.grid, self.block, vec![]),
            args,
        )
    }
}
