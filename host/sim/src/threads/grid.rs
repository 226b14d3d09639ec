//! All that is fixed for the length of a launch.

use warplab_ptx::ValidLaunch;

use super::shape::Shape;
use crate::error::{Error, Result};
use crate::h100;
use crate::kernel::Kernel;
use crate::kernel::instruction::Program;
use crate::kernel::layout::Layout;
use crate::memory::{address, little_endian};
use crate::rows::{Row, Words};

pub struct Grid<'a> {
    pub kernel: &'a Kernel,
    pub program: &'a Program,
    pub layout: &'a Layout,
    pub shape: Shape,
    pub dynamic_shared_bytes: u32,
    /// What a block occupies. The dynamic bytes count once, however many arrays name them, even none.
    pub all_shared_bytes: usize,
    /// What a thread gets, if its needs cannot be added up beforehand.
    pub stack_bytes: usize,
    pub heap_bytes: usize,
    pub has_images: bool,
    pub is_prior_grid_running: bool,
    /// Where the blocks of a cooperative launch meet. Zero for any other launch.
    pub workspace: u64,
    /// The program's, with this launch's arguments among them.
    pub constants: Vec<Row>,
    /// x, y and z of the threads of each of a block's warps.
    pub thread_positions: Vec<[Words; 3]>,
    /// Whether the run is only for the estimate, so that neither races nor products matter.
    pub is_sampled: bool,
}

impl<'a> Grid<'a> {
    pub fn new(
        kernel: &'a Kernel,
        launch: &ValidLaunch,
        arguments: &[Vec<u8>],
        is_sampled: bool,
    ) -> Result<Self> {
        let (program, shape) = (&kernel.program, Shape::new(launch, kernel.has_engines));
        let mut constants = program.constants.clone();
        for load in &program.argument_loads {
            let bytes = &arguments[load.parameter][load.offset..][..load.ty.bytes()];
            constants[load.constant] = [load.ty.extend(little_endian(bytes)); 32];
        }
        let (mut thread_positions, mut next) = (vec![[[0; 32]; 3]; shape.warps_per_block], [0; 3]);
        for thread in 0..32 * shape.warps_per_block {
            (0..3).for_each(|axis| thread_positions[thread / 32][axis][thread % 32] = next[axis]);
            next = match next {
                [x, y, z] if x + 1 < shape.block[0] => [x + 1, y, z],
                [_, y, z] if y + 1 < shape.block[1] => [0, y + 1, z],
                [_, _, z] => [0, 0, z + 1],
            };
        }
        let dynamic_shared_bytes = launch.configuration().dynamic_shared_bytes;
        let workspace = kernel.workspace.filter(|_| launch.is_cooperative);
        let workspace = workspace.map_or(0, address::of_region);
        let grid = Self {
            kernel,
            program,
            layout: kernel.layout(is_sampled),
            shape,
            dynamic_shared_bytes,
            all_shared_bytes: launch.entry().static_shared_bytes as usize
                + dynamic_shared_bytes as usize,
            stack_bytes: launch.stack_bytes,
            heap_bytes: launch.heap_bytes,
            has_images: launch.has_images,
            is_prior_grid_running: launch.is_prior_grid_running,
            workspace,
            constants,
            thread_positions,
            is_sampled,
        };
        if grid.resident_clusters() == 0 {
            return Err(Error::Invalid("a block of this kernel does not fit on an H100".into()));
        }
        let resident = grid.resident_clusters() * grid.shape.blocks_per_cluster;
        if launch.is_cooperative && grid.shape.blocks() > resident as u64 {
            return Err(Error::Invalid(format!(
                "all blocks of a cooperative launch must run at once, and an H100 holds {resident} of these {}",
                grid.shape.blocks()
            )));
        }
        Ok(grid)
    }

    /// The size of each of a block's shared arrays.
    pub fn shared_bytes(&self) -> impl Iterator<Item = usize> {
        let dynamic = self.dynamic_shared_bytes as usize;
        self.kernel.shared.iter().map(move |array| array.bytes.unwrap_or(dynamic))
    }

    /// How many clusters an H100 would run at once.
    pub fn resident_clusters(&self) -> usize {
        let blocks = h100::resident_blocks(self.shape.warps_per_block, self.all_shared_bytes);
        blocks / self.shape.blocks_per_cluster
    }
}
