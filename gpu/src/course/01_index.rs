//! Each thread writes down who it is, so that the host can draw the grid.
//!
//! A thread's position counts threads from the grid's corner. Its global index numbers those
//! positions row by row, then layer by layer. (`thread::index` numbers block by block instead.)

use crate::sizes::INDEX_RECORD_WORDS;
use cuda_std::{kernel, thread};

/// Records block x, y, z, thread x, y, z, the global index, and whether the thread's position
/// lies inside data of `width` × `height` × `depth`.
///
/// # Safety
/// `records` holds one record for each thread of the grid.
#[kernel]
pub unsafe fn index(records: *mut [u32; INDEX_RECORD_WORDS], width: u32, height: u32, depth: u32) {
    let (block, t) = (thread::block_idx(), thread::thread_idx());
    let block_size = thread::block_dim();

    let x = block.x * block_size.x + t.x;
    let y = block.y * block_size.y + t.y;
    let z = block.z * block_size.z + t.z;
    let grid_width = thread::grid_dim_x() * block_size.x;
    let grid_height = thread::grid_dim_y() * block_size.y;
    let global = (z * grid_height + y) * grid_width + x;

    let inside = u32::from(x < width && y < height && z < depth);
    *records.add(global as usize) = [block.x, block.y, block.z, t.x, t.y, t.z, global, inside];
}
