//! Buffers, and kernel launches over them.
//!
//! A [`Plan`] is plain data, so the GPU, the simulator and the benchmark all run the same one.

use std::sync::Arc;

use warplab_ptx::Module;

use crate::error::Result;
use crate::scalar::Element;

/// What choosing a kernel and checking a launch need to know about a device.
#[derive(Clone, Debug)]
pub struct DeviceInfo {
    pub name: String,
    /// Compute capability as in `sm_90`: major × 10 + minor.
    pub sm: u32,
    pub multiprocessors: u32,
    pub max_shared_bytes: u32,
    pub memory_bytes: u64,
}

#[derive(Default)]
pub struct Plan<'a> {
    pub buffers: Vec<Buffer<'a>>,
    pub launches: Vec<Launch>,
}

impl<'a> Plan<'a> {
    pub fn add_buffer(
        &mut self,
        name: &str,
        element: Element,
        shape: &[usize],
        role: Role<'a>,
    ) -> BufferId {
        self.buffers.push(Buffer { name: name.to_owned(), element, shape: shape.to_vec(), role });
        BufferId(self.buffers.len() - 1)
    }

    /// The bytes of a parameter, given each buffer's address. `encode_map` also gets the address
    /// of the map's buffer and the size of its elements.
    pub fn encode(
        &self,
        arg: &Arg,
        address: impl Fn(BufferId) -> u64,
        encode_map: impl Fn(&TensorMap, u64, usize) -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let element_bytes = |buffer: BufferId| self.buffers[buffer.0].element.bytes();
        Ok(match *arg {
            Arg::U32(value) => value.to_le_bytes().into(),
            Arg::I32(value) => value.to_le_bytes().into(),
            Arg::U64(value) => value.to_le_bytes().into(),
            Arg::I64(value) => value.to_le_bytes().into(),
            Arg::F32(value) => value.to_le_bytes().into(),
            Arg::F64(value) => value.to_le_bytes().into(),
            Arg::Pointer { buffer, offset } => {
                (address(buffer) + (offset * element_bytes(buffer)) as u64).to_le_bytes().into()
            }
            Arg::TensorMap(ref map) => {
                encode_map(map, address(map.buffer), element_bytes(map.buffer))?
            }
        })
    }
}

/// A buffer's position in [`Plan::buffers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferId(pub usize);

/// A row-major array in global memory.
pub struct Buffer<'a> {
    pub name: String,
    pub element: Element,
    pub shape: Vec<usize>,
    pub role: Role<'a>,
}

impl Buffer<'_> {
    /// Saturates, so that an absurd shape is refused as too large instead of wrapping.
    pub fn bytes(&self) -> usize {
        self.shape.iter().fold(self.element.bytes(), |bytes, &side| bytes.saturating_mul(side))
    }
}

/// How a buffer starts, and whether it is read back.
pub enum Role<'a> {
    /// Starts as a copy of these bytes.
    Input(&'a [u8]),
    /// Starts uninitialised (all bits set on a GPU, which is NaN), must be written whole, and is read back.
    Output,
    /// Starts as zeros and is read back.
    Zeroed,
    /// Starts uninitialised, and only passes data between launches.
    Scratch,
}

#[derive(Clone)]
pub struct Launch {
    pub module: Arc<Module>,
    pub entry: String,
    /// In blocks. A kernel that works in clusters says so in its PTX (`.reqnctapercluster`).
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    pub args: Vec<Arg>,
}

/// One PTX parameter. A Rust slice is two: a pointer, then its length as a `U64`.
#[derive(Clone, Debug)]
pub enum Arg {
    U32(u32),
    I32(i32),
    U64(u64),
    I64(i64),
    F32(f32),
    F64(f64),
    /// The address of the element at `offset` in a buffer.
    Pointer {
        buffer: BufferId,
        offset: usize,
    },
    /// Passed by value, as 128 bytes that each backend encodes in its own way.
    TensorMap(TensorMap),
}

/// Tells Hopper's copy engine how to move tiles between a matrix and shared memory.
///
/// A tile's rows are 128 bytes wide and swizzled. Elements outside the matrix load as zero and
/// are not stored.
#[derive(Clone, Debug)]
pub struct TensorMap {
    pub buffer: BufferId,
    pub rows: usize,
    pub cols: usize,
    /// Elements from one row to the next. Must come to a multiple of 16 bytes.
    pub row_stride: usize,
    pub tile_rows: u32,
}

/// A launch with no dynamic shared memory.
pub fn launch(
    module: &Arc<Module>,
    entry: impl Into<String>,
    grid: [u32; 3],
    block: [u32; 3],
    args: Vec<Arg>,
) -> Launch {
    Launch {
        module: module.clone(),
        entry: entry.into(),
        grid,
        block,
        dynamic_shared_bytes: 0,
        args,
    }
}

/// How many blocks cover `count` items. Saturates, and is then refused as too large a grid.
pub fn blocks(count: usize, per_block: u32) -> u32 {
    count.div_ceil(per_block as usize).try_into().unwrap_or(u32::MAX)
}

pub fn pointer(buffer: BufferId, offset: usize) -> Arg {
    Arg::Pointer { buffer, offset }
}

pub fn usize_arg(value: usize) -> Arg {
    Arg::U64(value as u64)
}

/// The two parameters of `&buffer[offset..]`.
pub fn slice(plan: &Plan, buffer: BufferId, offset: usize) -> [Arg; 2] {
    let len: usize = plan.buffers[buffer.0].shape.iter().product();
    [pointer(buffer, offset), usize_arg(len - offset)]
}

/// A grid's size in threads.
pub fn threads_across(grid: [u32; 3], block: [u32; 3]) -> [usize; 3] {
    std::array::from_fn(|axis| grid[axis] as usize * block[axis] as usize)
}
