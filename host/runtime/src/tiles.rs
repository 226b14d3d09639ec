//! What goes into a tensor map, and the rules that TMA has for it.

use crate::error::{Error, Result};

const MAX_AXES: usize = 4;
/// A tile's rows are this wide, which is the span of the swizzle.
const ROW_BYTES: usize = 128;
/// TMA counts in signed 32 bits, and a tile that hangs over an edge must not overflow them.
const MAX_SIDE: usize = 0x7fff_0000;

/// Tells Hopper's TMA how to move tiles between a tensor's last two axes and shared memory.
///
/// A tile's rows are 128 bytes wide and swizzled. Elements outside the tensor load as zero and
/// are not stored.
#[derive(Clone, Copy, Debug)]
pub struct Tiles {
    axes: usize,
    /// The side and the stride of each axis, the innermost first.
    sides: [[usize; 2]; MAX_AXES],
    tile_rows: u32,
}

/// One axis of a tensor map.
pub(crate) struct MappedAxis {
    pub side: u32,
    pub stride_bytes: u64,
    pub tile: u32,
}

impl Tiles {
    /// The rows of the kit's boxes.
    pub const KIT_ROWS: u32 = 64;

    /// For a tensor of 2 to 4 axes, whose strides count elements.
    pub fn new<const R: usize>(shape: [usize; R], strides: [usize; R], tile_rows: u32) -> Self {
        const { assert!(R >= 2 && R <= MAX_AXES, "TMA reads a tensor of 2 to 4 axes") };
        let mut sides = [[0; 2]; MAX_AXES];
        for axis in 0..R {
            sides[R - 1 - axis] = [shape[axis], strides[axis]];
        }
        Self { axes: R, sides, tile_rows }
    }

    /// For a row-major array, as the kit's `TmaTensor` takes it.
    pub fn for_the_kit(shape: &[usize]) -> Result<Self> {
        if !(2..=MAX_AXES).contains(&shape.len()) {
            return Err(Error::Invalid(format!(
                "TMA needs from 2 to {MAX_AXES} axes, and this array has {}",
                shape.len()
            )));
        }
        let (mut sides, mut stride) = ([[0; 2]; MAX_AXES], 1);
        for (axis, &side) in sides.iter_mut().zip(shape.iter().rev()) {
            (*axis, stride) = ([side, stride], stride * side);
        }
        Ok(Self { axes: shape.len(), sides, tile_rows: Self::KIT_ROWS })
    }

    /// Refuses what no tensor map can describe.
    pub(crate) fn check(&self, address: u64, element_bytes: usize) -> Result<()> {
        let (sides, chunk) = (&self.sides[..self.axes], 16 / element_bytes.clamp(1, 16));
        let is_ragged = |&&[side, stride]: &&[usize; 2]| side > 1 && stride % chunk != 0;
        let cause = if ![2, 4].contains(&element_bytes) {
            format!("elements of 2 or 4 bytes, and these have {element_bytes}")
        } else if let Some([side, _]) = sides.iter().find(|it| !(1..=MAX_SIDE).contains(&it[0])) {
            format!("sides from 1 to {MAX_SIDE}, and this tensor has one of {side}")
        } else if sides[0][0] > 1 && sides[0][1] != 1 {
            format!("a stride of 1 along the last axis, and this is {}", sides[0][1])
        } else if let Some([_, stride]) = sides[1..].iter().find(is_ragged) {
            format!(
                "rows that start on 16 bytes, and these are {stride} elements apart: pad them to a \
                 multiple of {chunk}, or take a `Tensor`, which may have any strides"
            )
        } else if !address.is_multiple_of(16) {
            "a buffer that starts on 16 bytes: copy this view to one of its own".into()
        } else {
            return Ok(());
        };
        Err(Error::Invalid(format!("TMA needs {cause}")))
    }

    /// The innermost first. It has passed [`Self::check`].
    pub(crate) fn axes(&self, element_bytes: usize) -> impl Iterator<Item = MappedAxis> {
        let tiles = [(ROW_BYTES / element_bytes) as u32, self.tile_rows, 1, 1];
        self.sides[..self.axes].iter().zip(tiles).map(move |(&[side, stride], tile)| MappedAxis {
            side: side as u32,
            // An axis of one element has no use for its stride, which may so be any.
            stride_bytes: if side > 1 { (stride * element_bytes) as u64 } else { 16 },
            tile,
        })
    }
}
