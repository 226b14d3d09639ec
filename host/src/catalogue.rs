//! Every built-in kernel. This list drives the subcommands, `list`, `verify`, `bench` and the tests.

use std::sync::LazyLock;

use crate::ops;
use crate::ops::kernel::{Kernel, Method};

/// The kernels of each operation. A new operation is a folder in `ops/`, and a line here.
#[rustfmt::skip]
pub static OPERATIONS: &[&[&Kernel]] = &[
    ops::add::KERNELS,
    ops::image::KERNELS,
    ops::index::KERNELS,
    ops::matmul::KERNELS,
    ops::sum::KERNELS,
    ops::scan::KERNELS,
    ops::transpose::KERNELS,
    ops::histogram::KERNELS,
    ops::softmax::KERNELS,
    ops::attention::KERNELS,
];

/// In the order in which a learner should meet them: plain ones, tuned ones, and those that choose.
pub static KERNELS: LazyLock<Vec<&Kernel>> = LazyLock::new(|| {
    let mut kernels = OPERATIONS.concat();
    kernels.sort_by_key(|kernel| (matches!(kernel.method, Method::Choose(_)), kernel.is_tuned));
    kernels
});

pub fn find(name: &str) -> Option<&'static Kernel> {
    KERNELS.iter().copied().find(|kernel| kernel.name == name)
}
