//! Threads that share a sum, and how they add their shares up, always in the same order.
//!
//! In such a block, x runs along a row of C, y along K, and z down a column. Each side
//! of the block is a power of two, and it has whole warps.

use cuda_std::thread;
use kit::warp;

/// Adds up each of the `COUNT` sums over the block's y. `finish` is called once for each, with its
/// number and its total, by one of the threads that had a share.
///
/// # Safety
/// The whole block calls this once, and `shares` is shared memory with `COUNT` floats a thread.
#[inline(always)]
pub unsafe fn reduce_over_y<const COUNT: usize>(
    mut sums: [f32; COUNT],
    shares: *mut f32,
    finish: impl Fn(usize, f32),
) {
    let (across, along) = (thread::block_dim_x(), thread::block_dim_y());
    // First within each warp, in halves. The lanes that share a sum all end with its total.
    let (mut gap, mut added) = (across, 1);
    while gap < 32 && added < along {
        for sum in &mut sums {
            *sum += warp::shuffle_xor(*sum, gap as usize);
        }
        (gap, added) = (gap * 2, added * 2);
    }
    let (y, threads) = (thread::thread_idx_y(), across * along * thread::block_dim_z());
    let first =
        shares.add((thread::thread_idx_z() * along * across + thread::thread_idx_x()) as usize);
    for e in 0..COUNT {
        *first.add((e as u32 * threads + y * across) as usize) = sums[e];
    }
    thread::sync_threads();
    let mut e = y;
    while e < COUNT as u32 {
        // Each total is read from another lane's place, and so from another bank.
        let (mut total, mut other) = (0.0, e & (added - 1));
        while other < along {
            let mut four = [0.0; 4];
            for share in &mut four {
                if other < along {
                    *share = *first.add((e * threads + other * across) as usize);
                }
                other += added;
            }
            total += (four[0] + four[1]) + (four[2] + four[3]);
        }
        finish(e as usize, total);
        e += along;
    }
}
