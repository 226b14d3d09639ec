//! A 3-D index into 2-D matrices, with each thread also looping.
//!
//! A 3-D grid gives each of the 27 products a thread, and z takes the place of the loop. This
//! kernel keeps the loop, which makes 81 products, and treats z as a third side of matrices that
//! have only two.

use cuda_std::{kernel, thread};

#[kernel]
pub unsafe fn three_d_index(
    a: *const f32,
    b: *const f32,
    c: *mut f32,
    rows: usize,
    inner: usize,
    cols: usize,
) {
    let (x, y) = (thread::thread_idx_x() as usize, thread::thread_idx_y() as usize);
    let z = thread::thread_idx_z() as usize;
    let mut sum = 0.0;
    for r in 0..inner {
        // The mistake: there is only one A and one B, not one for each z.
        sum += *a.add((z * rows + y) * inner + r) * *b.add((z * inner + r) * cols + x);
    }
    *c.add((z * rows + y) * cols + x) = sum;
}
