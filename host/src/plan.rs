//! Buffers, and kernel launches over them.
//!
//! A [`Plan`] is plain data, so the GPU, the simulator and the benchmark all run the same one.

use std::alloc::Layout;
use std::sync::Arc;

use warplab_ptx::Module;

use crate::error::Result;
use crate::scalar::{Element, Stored};
use crate::variables::Preset;

/// What choosing a kernel and checking a launch need to know about a device.
#[derive(Clone, Debug)]
pub struct DeviceInfo {
    pub name: String,
    /// Compute capability as in `sm_90`: major × 10 + minor.
    pub sm: u32,
    pub sm_count: u32,
    pub max_shared_bytes: u32,
    pub memory_bytes: u64,
}

/// Also gets the address of the map's buffer and the size of its elements.
pub type EncodeMap = fn(&TensorMap, u64, usize) -> Result<Vec<u8>>;

#[derive(Default)]
pub struct Plan<'a> {
    pub buffers: Vec<Buffer<'a>>,
    pub launches: Vec<Launch>,
    /// For the module of the first launch.
    pub presets: Vec<Preset>,
    /// Whether the kernels are a user's. The warnings that cost time are looked for only then.
    pub is_foreign: bool,
    /// Has the simulator count, whatever its settings.
    pub is_counted: bool,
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

    /// The bytes of a parameter, given each buffer's address.
    pub fn encode(
        &self,
        arg: &Arg,
        address: &dyn Fn(BufferId) -> u64,
        encode_map: EncodeMap,
    ) -> Result<Vec<u8>> {
        let element_bytes = |buffer: BufferId| self.buffers[buffer.0].element.bytes();
        Ok(match *arg {
            Arg::U32(value) => value.to_le_bytes().into(),
            Arg::U64(value) => value.to_le_bytes().into(),
            Arg::F32(value) => value.to_le_bytes().into(),
            Arg::Number(element, bytes) => bytes[..element.bytes()].into(),
            Arg::Bytes { ref bytes, .. } => bytes.clone(),
            Arg::Struct(ref fields) => {
                let mut bytes = Vec::new();
                for field in fields {
                    bytes.resize(bytes.len().next_multiple_of(field.layout().align()), 0);
                    bytes.extend(self.encode(field, address, encode_map)?);
                }
                bytes.resize(arg.layout().size(), 0);
                bytes
            }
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
    /// The same, but it may be written, and is read back.
    Updated(&'a [u8]),
    /// Starts uninitialised (all bits set on a GPU, which is NaN), must be written whole, and is read back.
    Output,
    /// Starts as zeros and is read back.
    Zeroed,
    /// Starts uninitialised, and only passes data between launches.
    Scratch,
}

impl Role<'_> {
    pub fn is_read_back(&self) -> bool {
        matches!(self, Self::Updated(_) | Self::Output | Self::Zeroed)
    }
}

#[derive(Clone)]
pub struct Launch {
    pub module: Arc<Module>,
    pub entry: String,
    /// In blocks.
    pub grid: [u32; 3],
    /// In blocks too, unless the kernel fixes it in its PTX (`.reqnctapercluster`).
    pub cluster: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    pub args: Vec<Arg>,
    /// What it keeps in shared memory, where neither the PTX nor a line of the source tells.
    pub tiles: Vec<SharedTile>,
}

impl Launch {
    /// The kernel's own PTX, without the functions that it calls.
    pub fn ptx(&self) -> &str {
        self.module.entry(&self.entry).map_or("", |entry| &self.module.text[entry.span.clone()])
    }
}

/// How to read a part of a block's shared memory.
#[derive(Clone)]
pub struct SharedTile {
    pub name: &'static str,
    pub element: Element,
    /// Whether the kernel chooses between f16 and bf16 as it runs.
    pub is_either_half: bool,
    /// Rows and columns, with any padding.
    pub shape: [usize; 2],
    pub is_swizzled: bool,
    /// In dynamic shared memory, from the first place where all the tiles may start. None if it is
    /// an array of its own.
    pub offset: Option<usize>,
    /// How many there are, and the bytes from one to the next.
    pub stages: usize,
    pub stage_bytes: usize,
    /// Whether it has the place of the others, from the threads' first store on.
    pub takes_over: bool,
    pub note: &'static str,
}

impl SharedTile {
    /// Of one stage.
    pub fn bytes(&self) -> usize {
        self.shape[0] * self.shape[1] * self.element.bytes()
    }
}

/// One PTX parameter. A Rust slice is two: a pointer, then its length as a `U64`.
#[derive(Clone, Debug)]
pub enum Arg {
    U32(u32),
    U64(u64),
    F32(f32),
    /// Its bytes, and then zeros.
    Number(Element, [u8; 8]),
    /// Laid out as `#[repr(C)]` and C lay it out.
    Struct(Vec<Arg>),
    /// A struct that Rust has laid out.
    Bytes {
        bytes: Vec<u8>,
        layout: Layout,
    },
    /// The address of the element at `offset` in a buffer.
    Pointer {
        buffer: BufferId,
        offset: usize,
    },
    /// Passed by value, as 128 bytes that each backend encodes in its own way.
    TensorMap(TensorMap),
}

impl Arg {
    pub fn of<T: Stored>(number: T) -> Self {
        let mut bytes = [0; 8];
        bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&number));
        Self::Number(T::ELEMENT, bytes)
    }

    pub fn layout(&self) -> Layout {
        let layout =
            |size, align| Layout::from_size_align(size, align).expect("a small power of two");
        match self {
            Self::U32(_) | Self::F32(_) => layout(4, 4),
            Self::U64(_) => layout(8, 8),
            Self::Number(element, _) => layout(element.bytes(), element.bytes()),
            Self::Struct(fields) => {
                let add =
                    |all: Layout, field: &Self| all.extend(field.layout()).expect("it is small").0;
                fields.iter().fold(layout(0, 1), add).pad_to_align()
            }
            Self::Bytes { layout, .. } => *layout,
            Self::Pointer { .. } => layout(8, 8),
            Self::TensorMap(_) => layout(128, 64),
        }
    }
}

/// Tells Hopper's TMA how to move tiles between a matrix and shared memory.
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

/// A launch with no clusters and no dynamic shared memory.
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
        cluster: [1; 3],
        block,
        dynamic_shared_bytes: 0,
        args,
        tiles: Vec::new(),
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

/// A `u32` argument, for a value that is known to fit.
pub fn number(value: usize) -> Arg {
    Arg::U32(value as u32)
}
