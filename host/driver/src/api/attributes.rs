//! What the device says of itself, which is what an H100 says. A program that asks for a feature
//! and then uses it is told if that is missing here.

use crate::state::allocations::MEMORY_BYTES;

pub const NAME: &str = "simulated H100";
pub const UUID: &[u8; 16] = b"warplab sim H100";

/// By its number in `CUdevice_attribute`.
pub fn attribute(number: u32) -> Option<u32> {
    let row = include_str!("attributes.txt").lines().nth(number as usize)?;
    row.rsplit(' ').next()?.parse::<i32>().ok().map(i32::cast_unsigned)
}

/// The attributes that `cudaDeviceProp` holds, in order, after the name and the size of memory.
const FIELDS: &[u32] = &[
    8, 12, 10, 11, 1, 2, 3, 4, 5, 6, 7, 13, 9, 75, 76, 14, 51, 15, 16, 17, 18, 19, 20, 21, 77, 69,
    22, 23, 73, 74, 70, 71, 72, 45, 46, 24, 25, 26, 47, 48, 49, 52, 42, 43, 27, 28, 29, 53, 54, 55,
    56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 30, 31, 32, 33, 34, 50, 35, 40, 41, 36, 37,
    38, 108, 39, 78, 79, 80, 81, 82, 83, 84, 85, 86, 87, 88, 89, 90, 91, 95, 96, 97, 100, 101, 106,
    109, 111, 99, 112, 113, 114, 115, 116, 117, 118, 119, 121, 125, 120, 129, 130, 131, 133, 134,
    139, 140, 143,
];
/// Those that are a `size_t`, and not an `int`.
const SIZES: &[u32] = &[8, 9, 11, 14, 30, 51, 81, 97, 111];
const ONLY_IN_CUDA_12: &[u32] = &[13, 15, 17, 20, 36, 69, 87, 96];

/// A `cudaDeviceProp`.
pub fn properties(is_cuda_12: bool) -> Vec<u8> {
    let mut bytes = NAME.as_bytes().to_vec();
    bytes.resize(256, 0);
    bytes.extend(UUID);
    bytes.resize(288, 0);
    bytes.extend(MEMORY_BYTES.to_le_bytes());
    for number in FIELDS.iter().filter(|it| is_cuda_12 || !ONLY_IN_CUDA_12.contains(it)) {
        let size = if SIZES.contains(number) { 8 } else { 4 };
        bytes.resize(bytes.len().next_multiple_of(size), 0);
        bytes.extend(&u64::from(attribute(*number).unwrap_or(0)).to_le_bytes()[..size]);
    }
    bytes.resize(if is_cuda_12 { 1032 } else { 1008 }, 0);
    bytes
}
