//! What the device says of itself: an H100's figures, and zero for each feature that is missing here.

use warplab_sim::h100;

use crate::state::allocations::MEMORY_BYTES;
use crate::work::launch::DEFAULT_SHARED_BYTES;

pub const NAME: &str = "simulated H100";
pub const UUID: &[u8; 16] = b"warplab sim H100";

/// By its number in `CUdevice_attribute`.
pub fn attribute(number: u32) -> Option<u32> {
    Some(match number {
        1..=3 => 1024,             // threads in a block, and along its x and y
        4 => 64,                   // and its z
        5 | 11 => i32::MAX as u32, // a grid's x; a pitch
        6 | 7 => 65_535,           // a grid's y and z
        8 => DEFAULT_SHARED_BYTES,
        9 | 12 | 82 => 65_536, // constant memory; a block's and an SM's registers
        10 | 51 | 106 => 32,   // a warp; a texture's pitch; blocks on an SM
        13 => 1_980_000,       // the clock, in kHz
        14 | 30 => 512,        // alignments
        16 => h100::SM_COUNT,
        36 => 2_619_000, // the memory's clock
        37 => 5120,      // and its bus
        38 => 50 << 20,  // L2
        39 => 2048,      // threads on an SM
        40 => 3,         // copy engines
        75 => h100::SM / 10,
        76 => h100::SM % 10,
        81 => h100::MAX_SHARED_BYTES + h100::RESERVED_SHARED_BYTES,
        87 => 2, // f32's speed over f64's
        97 => h100::MAX_SHARED_BYTES,
        111 => h100::RESERVED_SHARED_BYTES,
        // Overlapping work, unified addresses, priorities, L1, pre-emption and clusters.
        15 | 31 | 41 | 78..=80 | 90 | 120 => 1,
        // Mapped, managed, registered and pooled memory.
        19 | 83 | 89 | 91 | 99 | 115 => 1,
        17..=147 => 0,
        _ => return None,
    })
}

/// Rows of `int` fields in `cudaDeviceProp`: their offsets in CUDA 12 and in CUDA 13, and the
/// attributes that they hold. A `size_t` is an `int` and then zeros.
const FIELDS: &[(usize, Option<usize>, &[u32])] = &[
    (296, Some(296), &[8, 0, 12, 10, 11, 0, 1, 2, 3, 4, 5, 6, 7]),
    (348, None, &[13]),
    (352, Some(352), &[9, 0, 75, 76, 14, 0, 51]),
    (384, None, &[15]),
    (388, Some(384), &[16]),
    (400, Some(392), &[19]),
    (568, Some(552), &[30, 0, 31, 32, 33, 34, 50, 35, 40, 41]),
    (608, None, &[36]),
    (612, Some(592), &[37, 38, 108, 39, 78, 79, 80]),
    (640, Some(624), &[81, 0, 82, 83]),
    (668, None, &[87]),
    (676, Some(656), &[89, 90, 91, 95]),
    (696, Some(672), &[97, 0, 100, 101, 106, 109, 111, 0, 99, 112, 113, 114, 115]),
    (772, Some(748), &[120]),
];

/// A `cudaDeviceProp`.
pub fn properties(is_cuda_12: bool) -> Vec<u8> {
    let mut bytes = vec![0; if is_cuda_12 { 1032 } else { 1008 }];
    let mut put =
        |offset: usize, field: &[u8]| bytes[offset..][..field.len()].copy_from_slice(field);
    put(0, NAME.as_bytes());
    put(256, UUID);
    put(288, &MEMORY_BYTES.to_le_bytes());
    for &(in_12, in_13, attributes) in FIELDS {
        let Some(start) = (if is_cuda_12 { Some(in_12) } else { in_13 }) else { continue };
        for (offset, &number) in (start..).step_by(4).zip(attributes) {
            put(offset, &attribute(number).unwrap_or(0).to_le_bytes());
        }
    }
    bytes
}
