//! What memory keeps of undefined bits.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::mark::{Grade, Mark, Origin, Source};

/// The widest alignment whose padding is recognised.
const WIDEST_ALIGNMENT: usize = 16;

/// The bytes of an array or of a stack in which undefined bits have been stored, by their offsets.
/// It is asked only about bytes that are known not to be defined, so nothing has to leave it.
#[derive(Clone, Default)]
pub struct Stored(FxHashMap<usize, (u8, Source)>);

impl Stored {
    /// Notes the bytes of one element. `mark_unset` is told of each that has undefined bits.
    pub fn store(
        &mut self,
        bytes: Range<usize>,
        (mark, lane): (&Mark, usize),
        mut mark_unset: impl FnMut(usize),
    ) {
        let Some(source) = mark.source() else { return };
        for (offset, bits) in
            bytes.zip(mark.bits(lane).to_le_bytes()).filter(|&(_, bits)| bits != 0)
        {
            self.0.insert(offset, (bits, source));
            mark_unset(offset);
        }
    }

    pub fn copy_within(&mut self, from: Range<usize>, to: usize) {
        if self.0.is_empty() {
            return;
        }
        for (from, to) in from.zip(to..) {
            match self.0.get(&from).copied() {
                Some(byte) => self.0.insert(to, byte),
                None => self.0.remove(&to),
            };
        }
    }

    pub fn forget_from(&mut self, offset: usize) {
        self.0.retain(|&kept, _| kept < offset);
    }

    /// Marks one lane's element, and says whether any of it has never been written at all.
    /// `base` is an offset that has the alignment of the structs there.
    pub fn load(
        &self,
        (base, bytes): (usize, Range<usize>),
        is_unset: impl Fn(usize) -> bool,
        fresh: Origin,
        mut mark: impl FnMut(u64, Source),
    ) -> bool {
        let bits_of = |offset| self.0.get(&offset).map_or(u8::MAX, |&(bits, _)| bits);
        let is_blank = |offset: usize| is_unset(base + offset);
        let mut is_fresh = false;
        for (position, offset) in bytes.enumerate().filter(|&(_, offset)| is_unset(offset)) {
            let stored = self.0.get(&offset).map(|&(_, source)| source);
            let grade = match stored {
                Some(Source { grade: Grade::Computed, .. }) => Grade::Computed,
                _ if field_before(offset - base, is_blank).is_some() => Grade::Padding,
                _ => Grade::Copied,
            };
            let origin = stored.map_or(fresh, |source| source.origin);
            mark(u64::from(bits_of(offset)) << (8 * position), Source { origin, grade });
            is_fresh |= stored.is_none();
        }
        is_fresh
    }
}

/// Padding fills the rest of some aligned stretch that starts with a field. If this byte lies so,
/// where that field starts.
pub fn field_before(offset: usize, is_blank: impl Fn(usize) -> bool) -> Option<usize> {
    (0..=WIDEST_ALIGNMENT.ilog2()).map(|power| 1 << power).find_map(|alignment| {
        let start = offset - offset % alignment;
        (!is_blank(start) && (offset + 1..start + alignment).all(&is_blank)).then_some(start)
    })
}
