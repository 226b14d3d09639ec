//! Where a row lies in a cluster's file of registers.
//!
//! ```text
//! | zeros | scratch | constants | temporaries | warp 0's frames | warp 1's frames | ...
//! ```

use crate::rows::{NARROW, WIDE};

#[derive(Clone, Copy, Default)]
#[repr(C, packed(2))]
pub struct Home {
    row: u32,
    /// Its place among each warp's headers. The first is for all that have none, and stays empty.
    header: u16,
}

impl Home {
    const IN_FRAME: u32 = 1 << 31;
    const IS_WIDE: u32 = 1;

    /// Among the rows that all warps use.
    pub const fn new(offset: usize, is_wide: bool) -> Self {
        Self { row: offset as u32 | is_wide as u32, header: 0 }
    }

    /// Among those of the running call.
    pub fn in_frame(offset: usize, is_wide: bool) -> Self {
        Self { row: Self::new(offset, is_wide).row | Self::IN_FRAME, header: 0 }
    }

    /// There are only so many, and a row can do without.
    pub fn with_header(self, number: usize) -> Self {
        Self { header: number.try_into().unwrap_or(0), ..self }
    }

    /// For an operand that an instruction lacks.
    pub fn zeros(is_wide: bool) -> Self {
        Self::new(0, is_wide).with_header(1)
    }

    /// Where an operand goes that has to change its form.
    pub const fn scratch(input: usize, is_wide: bool) -> Self {
        Self::new((1 + input) * WIDE, is_wide)
    }

    /// Where a result goes that is not yet to be written.
    pub const fn result(is_wide: bool) -> Self {
        Self::scratch(4, is_wide)
    }

    /// Each has a narrow row, and then a wide one.
    pub fn constant(number: usize, is_wide: bool) -> Self {
        let ([offset, header], part) = (Self::after_constants(number), usize::from(is_wide));
        Self::new(offset + part * NARROW, is_wide).with_header(header + part)
    }

    /// The offset and the header that follow those of so many.
    pub fn after_constants(count: usize) -> [usize; 2] {
        [RESULT + WIDE + count * (NARROW + WIDE), 2 + 2 * count]
    }

    /// `frame` is where the rows of the running call start.
    #[inline(always)]
    pub const fn at(self, frame: usize) -> usize {
        // In 32 bits, the compiler can tell that the row's end does not overflow.
        let offset = self.row & !(Self::IN_FRAME | Self::IS_WIDE);
        (offset + (frame as u32 & (self.row as i32 >> 31) as u32)) as usize
    }

    #[inline(always)]
    pub fn header(self) -> usize {
        self.header.into()
    }

    #[inline(always)]
    pub fn is_wide(self) -> bool {
        self.row & Self::IS_WIDE != 0
    }

    /// Whether it has a header, as an index register or a constant has.
    #[inline(always)]
    pub fn is_index(self) -> bool {
        self.header() != 0
    }

    /// Whether lanes that are not running may have values in it.
    #[inline(always)]
    pub fn is_kept(self) -> bool {
        self.row & Self::IN_FRAME != 0
    }
}

pub const RESULT: usize = Home::result(false).at(0);
