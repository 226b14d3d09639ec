//! Sets of a warp's 32 lanes.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub, SubAssign};

/// Bit n stands for lane n. Iterates from the lowest lane up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Lanes(pub u32);

impl Lanes {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u32::MAX);

    pub fn only(lane: usize) -> Self {
        Self(1 << lane)
    }

    pub fn below(count: usize) -> Self {
        Self(!u32::MAX.unbounded_shl(count as u32))
    }

    /// Asks about all 32 without branching, which is faster than asking about some.
    #[inline(always)]
    pub fn matching(self, test: impl Fn(usize) -> bool) -> Self {
        self & Self((0..32).fold(0, |bits, lane| bits | u32::from(test(lane)) << lane))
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

    pub fn any(self) -> bool {
        self.0 != 0
    }

    pub fn has(self, lane: usize) -> bool {
        self.0 >> lane & 1 != 0
    }

    #[expect(clippy::len_without_is_empty, reason = "`any` is its opposite")]
    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// The lowest lane, or 0 if there is none.
    pub fn first(self) -> usize {
        self.0.trailing_zeros() as usize % 32
    }

    /// The lowest and the highest.
    pub fn ends(self) -> Self {
        self & Self(1 << self.first() | (1u32 << 31).unbounded_shr(self.0.leading_zeros()))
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
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Lanes {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for Lanes {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl BitOrAssign for Lanes {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl SubAssign for Lanes {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}
