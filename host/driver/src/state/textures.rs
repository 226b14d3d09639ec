//! CUDA arrays, and the texture and surface objects that kernels reach them by.

use std::collections::HashMap;

use warplab_sim::texture::{Format, Texture};

/// Its rows lie packed in device memory, and its handle is their address.
#[derive(Clone, Copy)]
pub struct Array {
    pub format: Format,
    /// In texels, with 0 for a dimension that it lacks.
    pub extent: [u64; 3],
    pub flags: u32,
}

impl Array {
    /// The bytes in a row, the rows in a slice, and the slices.
    pub fn shape(&self) -> [u64; 3] {
        let [width, height, depth] = self.extent.map(|side| side.max(1));
        [width * self.format.texel_bytes(), height, depth]
    }

    pub fn as_texture(&self, address: u64) -> Texture {
        let size = self.extent.map(|side| side.max(1) as u32);
        Texture { address, size, pitch: self.shape()[0], format: self.format, ..Texture::default() }
    }
}

#[derive(Default)]
pub struct Textures {
    pub arrays: HashMap<u64, Array>,
    /// By the address of each object's description: the resource, as the program stated it.
    pub objects: HashMap<u64, Vec<u8>>,
}
