//! The rungs of the course's ladder. They are safe kernels, each with one tiling and a block for each tile.

use warplab_ptx::launch::MAX_GRID;
use warplab_runtime::raw::Element::{self, Bf16, F16, F32};
use warplab_runtime::raw::{AnyBuffer, Arg, Launch, Tiles, blocks};

use crate::ptx::{self, Needs, launch};
use crate::sizes::{self, Tiling};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rung {
    SharedTiles,
    Registers,
    DoubleBuffered,
    VectorLoads,
    WarpTiles,
    SafeMma,
    SafeWgmma,
}

impl Rung {
    pub const fn needs(self) -> Needs {
        match self {
            Self::SharedTiles | Self::Registers => Needs::AtLeast(75),
            Self::SafeWgmma => Needs::Exactly(90),
            _ => Needs::AtLeast(80),
        }
    }

    pub const fn types(self) -> &'static [Element] {
        match self {
            Self::Registers => &[F32, Bf16, F16],
            Self::SafeMma | Self::SafeWgmma => &[Bf16, F16],
            _ => &[F32],
        }
    }

    pub fn tiling(self) -> Tiling {
        match self {
            Self::SharedTiles => sizes::SHARED_TILES,
            Self::Registers => sizes::REGISTERS,
            Self::DoubleBuffered | Self::VectorLoads | Self::WarpTiles => sizes::TWO_STAGES,
            Self::SafeMma => sizes::SAFE_MMA,
            Self::SafeWgmma => sizes::SAFE_WGMMA,
        }
    }

    pub fn entry(self, element: Element) -> (&'static ptx::BuiltIn, String) {
        match self {
            Self::SharedTiles => (&ptx::TURING, "shared_tiles".into()),
            Self::Registers => (&ptx::TURING, format!("registers_{element}")),
            Self::DoubleBuffered => (&ptx::AMPERE, "double_buffered".into()),
            Self::VectorLoads => (&ptx::AMPERE, "vector_loads".into()),
            Self::WarpTiles => (&ptx::AMPERE, "warp_tiles".into()),
            Self::SafeMma => (&ptx::AMPERE, format!("safe_mma_{element}")),
            Self::SafeWgmma => (&ptx::HOPPER, format!("safe_wgmma_{element}")),
        }
    }

    /// More rows than a grid has take several launches, but a tensor map starts only where its buffer does.
    pub fn covers(self, m: usize) -> bool {
        self != Self::SafeWgmma || m.div_ceil(self.tiling().m) <= MAX_GRID[1] as usize
    }

    /// With the arguments that the kit's front page lists. Under TMA, the rows of A and B may be padded.
    pub fn launches(
        self,
        element: Element,
        [m, k, n]: [usize; 3],
        [a, b, c]: [&AnyBuffer; 3],
    ) -> Vec<Launch> {
        let ((module, entry), tiling) = (self.entry(element), self.tiling());
        let block = ptx::required_block(module, &entry);
        let input = |buffer: &AnyBuffer, first_row: usize, [rows, cols]: [usize; 2]| match self {
            Self::SafeWgmma => {
                let tiles = Tiles::new([rows, cols], [buffer.shape()[1], 1], Tiles::KIT_ROWS);
                vec![Arg::TensorMap(buffer.clone(), tiles.into())]
            }
            _ => vec![Arg::Pointer(buffer.clone(), first_row * cols), Arg::size(rows * cols)],
        };
        let is_a_tensor_output =
            matches!(self, Self::VectorLoads | Self::SafeMma | Self::SafeWgmma);
        let of_slab = |slab: std::ops::Range<usize>| {
            let mut args = [input(a, slab.start, [slab.len(), k]), input(b, 0, [k, n])].concat();
            args.push(Arg::Pointer(c.clone(), slab.start * n));
            args.extend(is_a_tensor_output.then(|| Arg::size(slab.len() * n)));
            args.extend([slab.len(), k, n].map(Arg::size));
            let grid = [blocks(n, tiling.n as u32), blocks(slab.len(), tiling.m as u32), 1];
            launch(module, entry.clone(), grid, block, args)
        };
        ptx::slabs(m, tiling.m as u32).map(of_slab).collect()
    }
}
