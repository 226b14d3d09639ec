//! Written by `warplab tune fit --attention`, from docs/bench/h100-attention.jsonl.

// A fitted rate may by chance be near a famous constant.
#![allow(clippy::approx_constant)]

use super::cost::{KernelRates, Rates};

impl Rates {
    #[rustfmt::skip]
    pub const H100: Self = Self {
        kernels: [
            KernelRates { launch: 4.187, block: 3.480, lone_step: 0.801, full_step: 1.507 }, // 128x64x128
            KernelRates { launch: 3.676, block: 2.836, lone_step: 0.784, full_step: 1.052 }, // 64x64x128
            KernelRates { launch: 4.040, block: 3.302, lone_step: 1.148, full_step: 1.500 }, // 64x128x128
            KernelRates { launch: 2.192, block: 5.811, lone_step: 1.708, full_step: 1.500 }, // 192x128x96
            KernelRates { launch: 3.582, block: 3.752, lone_step: 0.789, full_step: 1.335 }, // 128x64x96
            KernelRates { launch: 5.288, block: 2.332, lone_step: 0.963, full_step: 2.117 }, // 128x128x64
            KernelRates { launch: 4.173, block: 2.885, lone_step: 0.654, full_step: 1.131 }, // 128x64x64
            KernelRates { launch: 4.826, block: 1.698, lone_step: 0.502, full_step: 1.404 }, // 64x64x64
            KernelRates { launch: 4.944, block: 1.808, lone_step: 0.605, full_step: 1.471 }, // 128x64x32
            KernelRates { launch: 3.492, block: 2.191, lone_step: 1.465, full_step: 1.893 }, // decode
        ],
        combine: 3.131,
        slice: 0.040,
        megabyte: 0.468,
    };
}
