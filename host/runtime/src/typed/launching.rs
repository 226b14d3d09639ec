//! Where a launch goes, and what its caller says of its shape.

use crate::stream::Stream;

/// The first argument of a launcher: a stream, and what goes between `<<<` and `>>>` in CUDA C.
///
/// `&device` or `&stream` is one that leaves the shape to the kernel. The block is then the kernel's
/// `block = ...`, or else 256 threads, as 16 × 16 if it writes a matrix. The grid has a block for each
/// tile of its outputs. A launch of no blocks does nothing.
///
/// ```
/// # let device = warplab_runtime::Device::simulator();
/// let on = device.block([32, 8]).grid([4, 4]);
/// let one_thread_for_each_value = device.threads(1000);
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "it is the first argument of a launcher"]
pub struct Launching<'a> {
    pub(super) stream: &'a Stream,
    pub(super) block: Option<[usize; 3]>,
    pub(super) grid: Option<Grid>,
    pub(super) dynamic_shared_bytes: u32,
    pub(super) is_early: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Grid {
    Blocks([usize; 3]),
    Threads([usize; 3]),
}

/// Along x, y and z: `8`, `[8, 4]` or `[8, 4, 2]`. Those that are left out are 1.
pub trait Sides {
    /// All three.
    fn xyz(self) -> [usize; 3];
}

impl Sides for usize {
    fn xyz(self) -> [usize; 3] {
        [self, 1, 1]
    }
}

impl Sides for [usize; 2] {
    fn xyz(self) -> [usize; 3] {
        [self[0], self[1], 1]
    }
}

impl Sides for [usize; 3] {
    fn xyz(self) -> [usize; 3] {
        self
    }
}

impl<'a, S: AsRef<Stream> + ?Sized> From<&'a S> for Launching<'a> {
    fn from(stream: &'a S) -> Self {
        let stream = stream.as_ref();
        Self { stream, block: None, grid: None, dynamic_shared_bytes: 0, is_early: false }
    }
}

impl Launching<'_> {
    /// Blocks of this many threads.
    pub fn block(self, threads: impl Sides) -> Self {
        Self { block: Some(threads.xyz()), ..self }
    }

    /// A grid of this many blocks.
    pub fn grid(self, blocks: impl Sides) -> Self {
        Self { grid: Some(Grid::Blocks(blocks.xyz())), ..self }
    }

    /// The smallest grid with at least this many threads.
    pub fn threads(self, threads: impl Sides) -> Self {
        Self { grid: Some(Grid::Threads(threads.xyz())), ..self }
    }

    /// This much dynamic shared memory for each block, for `unsafe` code. What a kernel's safe arrays
    /// need is passed anyway.
    pub fn dynamic_shared_bytes(self, bytes: u32) -> Self {
        Self { dynamic_shared_bytes: bytes, ..self }
    }

    /// From sm_90 on, lets the kernel start while the one before it runs. It waits for that one before
    /// it first touches memory, so no result changes.
    ///
    /// This suits a chain of kernels that take a few microseconds each. A long one may take longer, since
    /// its blocks go to whichever SMs have room first. One that uses a `static` starts as usual.
    pub fn early(self) -> Self {
        Self { is_early: true, ..self }
    }
}

impl Stream {
    /// For a launcher: this stream, and blocks of this many threads.
    pub fn block(&self, threads: impl Sides) -> Launching<'_> {
        Launching::from(self).block(threads)
    }

    /// For a launcher: this stream, and a grid of this many blocks.
    pub fn grid(&self, blocks: impl Sides) -> Launching<'_> {
        Launching::from(self).grid(blocks)
    }

    /// For a launcher: this stream, and the smallest grid with at least this many threads.
    pub fn threads(&self, threads: impl Sides) -> Launching<'_> {
        Launching::from(self).threads(threads)
    }

    /// For a launcher: this stream, and an [early start](Launching::early).
    pub fn early(&self) -> Launching<'_> {
        Launching::from(self).early()
    }
}
