//! Sets of a warp's 32 lanes.

use std::ops::{BitAnd, BitOr, BitOrAssign, Range, Sub, SubAssign};

/// For a loop over a power of two, such as the lanes. The compiler is kept from seeing how long it
/// is, since it would unroll it, and then seldom find its vector instructions.
#[inline(always)]
pub fn up_to<const END: usize>() -> Range<usize> {
    0..std::hint::black_box(END) & END
}

/// Bit n stands for lane n. Iterates from the lowest lane up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Lanes(pub u32);

impl Lanes {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u32::MAX);

    #[inline(always)]
    pub fn only(lane: usize) -> Self {
        Self(1 << lane)
    }

    #[inline(always)]
    pub fn below(count: usize) -> Self {
        Self(!u32::MAX.unbounded_shl(count as u32))
    }

    /// Asks about all 32 without branching, which is faster than asking about some.
    #[inline(always)]
    pub fn matching(self, test: impl Fn(usize) -> bool) -> Self {
        let mut bits = 0;
        for lane in up_to::<32>() {
            bits |= u32::from(test(lane)) << lane;
        }
        self & Self(bits)
    }

    /// Asks about only these lanes.
    pub fn filter(self, mut test: impl FnMut(usize) -> bool) -> Self {
        Self(self.iter().fold(0, |bits, lane| bits | u32::from(test(lane)) << lane))
    }

    /// Splits the lanes into groups that agree on a key.
    #[inline(always)]
    pub fn grouped_by<K: PartialEq>(
        mut self,
        key: impl Fn(usize) -> K,
    ) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let wanted = key(self.any().then(|| self.first())?);
            let group = self.matching(|lane| key(lane) == wanted);
            self -= group;
            Some(group)
        })
    }

    #[inline(always)]
    pub fn any(self) -> bool {
        self.0 != 0
    }

    #[inline(always)]
    pub fn has(self, lane: usize) -> bool {
        self.0 & 1 << lane != 0
    }

    #[expect(clippy::len_without_is_empty, reason = "`any` is its opposite")]
    #[inline(always)]
    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// The lowest lane, or 0 if there is none.
    #[inline(always)]
    pub fn first(self) -> usize {
        self.0.trailing_zeros() as usize % 32
    }

    /// The highest lane, or 0 if there is none.
    #[inline(always)]
    pub fn last(self) -> usize {
        (self.0 | 1).ilog2() as usize
    }

    /// Whether there is no gap between them.
    #[inline(always)]
    pub fn are_neighbours(self) -> bool {
        (self.0 >> self.first()).trailing_ones() == self.0.count_ones()
    }

    /// A lane, and those of these that come after it with no gap.
    #[inline(always)]
    pub fn run_from(self, lane: usize) -> Self {
        Self(Self::below(1 + (self.0 >> lane >> 1).trailing_ones() as usize).0 << lane)
    }

    /// The lowest and the highest.
    #[inline(always)]
    pub fn ends(self) -> Self {
        self & Self(1 << self.first() | 1 << self.last())
    }

    #[inline(always)]
    pub fn iter(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let lane = self.any().then(|| self.first());
            self.0 &= self.0.wrapping_sub(1);
            lane
        })
    }
}

impl BitAnd for Lanes {
    type Output = Self;
    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Lanes {
    type Output = Self;
    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for Lanes {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl BitOrAssign for Lanes {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl SubAssign for Lanes {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}
