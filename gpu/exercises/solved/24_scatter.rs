//! Across blocks the counts would need a scan too, which is why a radix sort takes several launches.

#![no_std]
use kit::prelude::*;

#[kernel(block = 64)]
pub fn split(a: &[f32], b: Scatter<f32>, mut block: Reducer<u32>) {
    let (t, first) = (thread_idx().x, block_idx().x * 64);
    let value = a.get(first + t).copied();
    let flag = u32::from(value.is_some_and(|value| value < 0.0));
    let negative_before = (block.scan(flag, |a, b| a + b) - flag) as usize;
    let all_negative = block.sum(flag) as usize;
    if let Some(value) = value {
        let place = if flag == 1 { negative_before } else { all_negative + t - negative_before };
        b.store(first + place, value);
    }
}
