//! A block of K threads builds a K × K tile of C as a sum of outer products.
//!
//! ```text
//!             ROW: K values of B's row r
//!               b b b
//!  COLUMN:   a  + + +
//!  K values  a  + + +      TILE[i][t] += COLUMN[i] * ROW[t]
//!  of A's    a  + + +
//!  column r     ^ thread t owns column t of the tile
//! ```
//!
//! For each r the block loads 2K values and uses them for K² products, where `naive` loads 2K².

use crate::sizes::MAX_TILE;
use core::{mem::MaybeUninit, ptr::addr_of_mut};
use cuda_std::{address_space, kernel, thread};

// Each block gets its own copy of these, with whatever the block before it left there.
#[address_space(shared)]
static mut COLUMN: MaybeUninit<[f32; MAX_TILE]> = MaybeUninit::uninit();
#[address_space(shared)]
static mut ROW: MaybeUninit<[f32; MAX_TILE]> = MaybeUninit::uninit();
#[address_space(shared)]
static mut TILE: MaybeUninit<[f32; MAX_TILE * MAX_TILE]> = MaybeUninit::uninit();

/// # Safety
/// The matrices have these sizes, and blocks are 1-D, of at most `MAX_TILE` threads.
#[kernel]
pub unsafe fn tiled(a: &[f32], b: &[f32], c: *mut f32, rows: usize, inner: usize, cols: usize) {
    // Raw pointers, because a reference would promise that no other thread writes here.
    let column = addr_of_mut!(COLUMN).cast::<f32>();
    let row = addr_of_mut!(ROW).cast::<f32>();
    let tile = addr_of_mut!(TILE).cast::<f32>();
    // The guards keep every index in range. A bounds check would make B's load wait for A's.
    let (a, b) = (a.as_ptr(), b.as_ptr());
    let k = thread::block_dim_x() as usize;
    let t = thread::thread_idx_x() as usize;
    let top = thread::block_idx_y() as usize * k;
    let left = thread::block_idx_x() as usize * k;

    for i in 0..k {
        *tile.add(i * k + t) = 0.0;
    }
    for r in 0..inner {
        // A thread past the edge stays, and loads zero: the others still need it at the barriers.
        *column.add(t) = if top + t < rows { *a.add((top + t) * inner + r) } else { 0.0 };
        *row.add(t) = if left + t < cols { *b.add(r * cols + left + t) } else { 0.0 };
        thread::sync_threads(); // Nobody reads the column until everybody has filled it.
        for i in 0..k {
            *tile.add(i * k + t) += *column.add(i) * *row.add(t);
        }
        thread::sync_threads(); // Nobody refills the column until everybody has read it.
    }
    for i in 0..k {
        if top + i < rows && left + t < cols {
            *c.add((top + i) * cols + left + t) = *tile.add(i * k + t);
        }
    }
}
