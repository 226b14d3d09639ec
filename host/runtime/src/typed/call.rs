//! One call of a launcher, from its block to its launch.

use std::any::type_name;
use std::array;
use std::sync::Arc;

use bytemuck::{NoUninit, Pod};
use ndarray::Dimension;
use warplab_ptx::launch::check_block;
use warplab_ptx::{Entry, Module};

use super::early;
use super::kernel::Kernel;
use super::launching::{Grid, Launching};
use super::shapes::{Axis, Shaped, Side};
use crate::buffer::BufferRef;
use crate::error::{Error, Result};
use crate::launch::{Arg, Launch};
use crate::tiles::Tiles;

/// Enough warps to hide latency, and few enough threads for any kernel's registers.
const DEFAULT_THREADS: usize = 256;
const DEFAULT_WIDTH: usize = 16;

/// The block of a launch for which neither the kernel nor its caller names one.
#[derive(Clone, Copy)]
pub enum DefaultBlock {
    /// Along x.
    Row,
    /// Along x and y, for a kernel that writes a matrix.
    Square,
    /// The kernel's signature uses `block_dim`, so any guess would change what it means.
    None,
}

/// What a launcher can pass by value.
#[diagnostic::on_unimplemented(
    message = "a launcher cannot pass `{Self}` by value",
    note = "a struct needs `#[derive(Clone, Copy, DeviceCopy)]` and `#[repr(C)]`",
    note = "for an alias of shared memory put `#[shared]` in front of the parameter, and write the kit's other types out"
)]
pub trait Value: Sized {
    /// None if it takes no room, and so has no parameter in the PTX.
    fn into_arg(self) -> Option<Arg>;
}

#[diagnostic::do_not_recommend]
impl<T: NoUninit> Value for T {
    #[inline]
    fn into_arg(self) -> Option<Arg> {
        (size_of::<T>() > 0).then(|| Arg::of(self))
    }
}

/// A launch in the making.
pub struct Call<'a> {
    kernel: &'static Kernel,
    module: &'static Arc<Module>,
    entry: &'static Entry,
    on: Launching<'a>,
    block: [usize; 3],
    /// How many blocks the outputs so far need. None until there is one.
    tiles: Option<[usize; 3]>,
    args: Vec<Arg>,
}

impl<'a> Call<'a> {
    /// Settles the block.
    pub fn new(kernel: &'static Kernel, on: Launching<'a>, default: DefaultBlock) -> Result<Self> {
        let (module, entry) = kernel.entry()?;
        let required = entry.required_block.map(|sides| sides.map(|side| side as usize));
        let threads =
            entry.max_threads.map_or(DEFAULT_THREADS, |most| DEFAULT_THREADS.min(most as usize));
        let block = match (on.block.or(required), default) {
            (Some(block), _) => block,
            (None, DefaultBlock::Row) => [threads, 1, 1],
            (None, DefaultBlock::Square) => {
                [DEFAULT_WIDTH.min(threads), (threads / DEFAULT_WIDTH).max(1), 1]
            }
            (None, DefaultBlock::None) => {
                return Err(Error::Invalid(format!(
                    "the signature of `{0}` uses `block_dim`, so it needs a block: `{0}(device.block(32), ...)`",
                    kernel.name
                )));
            }
        };
        check_block(narrowed(block))
            .map_err(|cause| Error::from(cause).about(format!("`{}`", kernel.name)))?;
        let args = Vec::with_capacity(entry.parameters.len());
        Ok(Self { kernel, module, entry, on, block, tiles: None, args })
    }

    /// In threads.
    pub fn block(&self) -> [usize; 3] {
        self.block
    }

    /// The value of the parameter `name`, which is a side of this buffer.
    #[inline]
    pub fn size<N: TryFrom<usize>>(&self, name: &str, buffer: Shaped, axis: Axis) -> Result<N> {
        N::try_from(buffer.along(axis)).map_err(|_| {
            let (kernel, ty) = (self.kernel.name, type_name::<N>());
            Error::Invalid(format!(
                "{buffer}, but `{kernel}` counts its {axis} in `{name}: {ty}`, which is too small"
            ))
        })
    }

    /// Holds a buffer to a side of its `#[shape]`.
    #[inline]
    pub fn require(&self, buffer: Shaped, axis: Axis, side: Side) -> Result<()> {
        match side.value(self.kernel.name)? {
            value if value == buffer.along(axis) => Ok(()),
            value => Err(buffer.mismatch(self.kernel.name, axis, side, value)),
        }
    }

    /// Those of an attribute.
    #[inline]
    pub fn values<const R: usize>(&self, sides: [Side; R]) -> Result<[usize; R]> {
        let mut values = [0; R];
        for (value, side) in values.iter_mut().zip(sides) {
            *value = side.value(self.kernel.name)?;
        }
        Ok(values)
    }

    /// The same for a `#[tile]`, or a part of one.
    #[inline]
    pub fn tile_sides<const R: usize>(&self, sides: [Side; R]) -> Result<[usize; R]> {
        let values = self.values(sides)?;
        match sides.iter().zip(values).find(|&(_, it)| it == 0 || u32::try_from(it).is_err()) {
            None => Ok(values),
            Some((side, value)) => Err(Error::Invalid(format!(
                "a tile of `{}` cannot have a side of `{}` = {value}{}",
                self.kernel.name,
                side.text,
                side.reason()
            ))),
        }
    }

    /// Holds a buffer to a shape with `#[strides]`, which reaches over `span` elements. An input's
    /// elements may overlap, so `may_be_used` tells whether it is one, or else whether they do not.
    #[inline]
    pub fn require_strides<const R: usize>(
        &self,
        buffer: Shaped,
        [shape, strides]: [[usize; R]; 2],
        span: Option<usize>,
        may_be_used: impl FnOnce() -> bool,
    ) -> Result<()> {
        let cause = match span {
            None => "which overflows".into(),
            Some(span) if span > buffer.along(Axis::Length) => {
                format!("which takes {span} elements")
            }
            Some(_) if may_be_used() => return Ok(()),
            Some(_) => {
                "and in an output each stride has to step over all that the smaller ones reach"
                    .into()
            }
        };
        let kernel = self.kernel.name;
        Err(Error::Invalid(format!(
            "{buffer}, but `{kernel}` gives it the shape {shape:?} and the strides {strides:?}, {cause}"
        )))
    }

    /// Holds the corners of an output's `#[window]` to its shape.
    #[inline]
    pub fn require_window<const R: usize>(
        &self,
        name: &str,
        shape: [usize; R],
        window: Option<[[usize; R]; 2]>,
    ) -> Result<()> {
        let Some([start, end]) = window else { return Ok(()) };
        match (0..R).find(|&axis| start[axis] > end[axis] || end[axis] > shape[axis]) {
            None => Ok(()),
            Some(axis) => Err(Error::Invalid(format!(
                "`{}` writes the window {}..{} along axis {axis} of `{name}`, whose shape is {shape:?}",
                self.kernel.name, start[axis], end[axis]
            ))),
        }
    }

    /// Makes the grid large enough for an output that has this many tiles.
    #[inline]
    pub fn cover(&mut self, tiles: [usize; 3]) {
        let so_far = self.tiles.unwrap_or_default();
        self.tiles = Some(array::from_fn(|axis| so_far[axis].max(tiles[axis])));
    }

    /// Adds the address of a buffer that is only read.
    #[inline]
    pub fn input<T: Pod, D: Dimension>(&mut self, buffer: &BufferRef<T, D>) {
        self.args.push(Arg::Pointer(buffer.as_any(), 0));
    }

    /// Adds a tensor map of one, for the kit's `TmaTensor`.
    pub fn tensor_map<T: Pod, D: Dimension, const R: usize>(
        &mut self,
        buffer: &BufferRef<T, D>,
        [shape, strides]: [[usize; R]; 2],
    ) {
        self.args.push(Arg::TensorMap(
            buffer.as_any(),
            Tiles::new(shape, strides, Tiles::KIT_ROWS).into(),
        ));
    }

    /// Adds the address of one that may be written.
    #[inline]
    pub fn output<T: Pod, D: Dimension>(&mut self, buffer: &mut BufferRef<T, D>) {
        self.args.push(Arg::Pointer(buffer.as_any_mut(), 0));
    }

    /// Adds a number or a struct.
    #[inline]
    pub fn value<T: Value>(&mut self, value: T) {
        self.args.extend(value.into_arg());
    }

    /// Puts it on its stream, unless its grid is empty.
    ///
    /// # Safety
    /// As for [`Stream::launch`](crate::Stream::launch).
    #[allow(unsafe_code)]
    pub unsafe fn launch(self) -> Result<()> {
        let grid = self.grid()?;
        if grid.contains(&0) {
            return Ok(());
        }
        let Kernel { name, program, buffer_names, .. } = self.kernel;
        let Launching { stream, is_early, .. } = self.on;
        let is_early = is_early && !stream.is_simulated() && stream.info().sm >= early::OLDEST_SM;
        let waiting = if is_early { self.kernel.waiting()? } else { None };
        let module = waiting.unwrap_or(self.module);
        let mut launch =
            Launch::new(module, *name, narrowed(grid), narrowed(self.block), self.args);
        launch.starts_early = waiting.is_some();
        (launch.sources, launch.names) = (program.sources, *buffer_names);
        launch.dynamic_shared_bytes = self.on.dynamic_shared_bytes;
        // SAFETY: the caller's. A copy that starts early touches no memory until it has waited.
        unsafe { stream.launch(launch) }
    }

    fn grid(&self) -> Result<[usize; 3]> {
        let needed = match (self.on.grid, self.tiles) {
            (Some(Grid::Blocks(blocks)), _) => return Ok(blocks),
            (Some(Grid::Threads(threads)), _) => {
                array::from_fn(|axis| threads[axis].div_ceil(self.block[axis]))
            }
            (None, Some(tiles)) => tiles,
            (None, None) => {
                return Err(Error::Invalid(format!(
                    "`{0}` has no `Output` for its grid to follow from, so it needs one: \
                     `{0}(device.threads(n), ...)` or `{0}(device.grid(blocks), ...)`",
                    self.kernel.name
                )));
            }
        };
        let Some(cluster) = self.entry.cluster else { return Ok(needed) };
        Ok(array::from_fn(|axis| {
            needed[axis].checked_next_multiple_of(cluster[axis] as usize).unwrap_or(usize::MAX)
        }))
    }
}

/// Saturates, and is then refused as too large.
fn narrowed(sides: [usize; 3]) -> [u32; 3] {
    sides.map(|side| side.try_into().unwrap_or(u32::MAX))
}
