//! The data says where each value goes.
//!
//! In a sort or a filter, no signature can say which thread writes which element. Such an output is
//! a `Scatter`: any thread may `store` to any element, as long as no element is stored twice. The
//! compiler cannot check that, so the simulator does.
//!
//! A scan hands out such places. If each thread brings 1 or 0, `block.scan(flag, |a, b| a + b)` counts
//! the ones up to and including its own, and `block.sum(flag)` counts all of them. Splitting by one
//! bit in this way is a step of a radix sort.
//!
//! Task: within each run of 64 values, put the negative ones first and then the others, both in their
//! old order.
//! Launch: a block of 64 threads for each run.

#![no_std]
use kit::prelude::*;

#[kernel(block = 64)]
pub fn split(a: &[f32], b: Scatter<f32>, mut block: Reducer<u32>) {
    let (t, first) = (thread_idx().x, block_idx().x * 64);
    let value = a.get(first + t).copied();
    let flag = u32::from(value.is_some_and(|value| value < 0.0));
    let negative_before = (block.scan(flag, |a, b| a + b) - flag) as usize;
    if let Some(value) = value {
        let place = if flag == 1 { negative_before } else { t - negative_before };
        b.store(first + place, value);
    }
}
