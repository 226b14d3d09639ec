//! The adds land in any order, which for integers makes no difference.

#![no_std]
use kit::prelude::*;

#[kernel]
pub fn histogram(marks: &[u8], counts: &[Atomic<u32>]) {
    if let Some(&mark) = marks.get(global_idx().x) {
        counts[usize::from(mark / 10)].fetch_add(1);
    }
}
