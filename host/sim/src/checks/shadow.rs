//! What the checks know about each region, kept beside memory and apart from it.

use rustc_hash::FxHashMap;

use super::clock::Tree;
use super::history::History;
use crate::memory::{Class, Region, Regions, address};
use crate::report::{Action, Footprint, Party};

#[derive(Default)]
pub struct Shadow {
    pub unset: Unset,
    /// Shows where a kernel writes a buffer, should it leave gaps.
    pub first_write: Option<Party>,
    // The rest lasts for one launch, since all of one happens before all of the next.
    pub history: History,
    /// What each atomic passes on to those who read it, by its offset. A release that reaches
    /// only one cluster names that cluster too.
    pub released: FxHashMap<(i64, Option<u64>), Tree>,
    is_touched: bool,
}

/// Some regions, and the shadow of each.
#[derive(Default)]
pub struct Storage {
    pub regions: Regions,
    /// Made on demand. A new shadow says that all of its region has been written.
    shadows: Vec<Shadow>,
    /// Those that have been handed out since `forget_accesses`, so that it need not visit the rest.
    touched: Vec<usize>,
    /// What is left of the accesses that have been forgotten, if anyone wants it.
    pub footprints: Option<Vec<Footprint>>,
}

impl Storage {
    pub fn add_unwritten(&mut self, region: Region) -> usize {
        let index = self.regions.add(region);
        self.mark_unwritten(index);
        index
    }

    pub fn mark_unwritten(&mut self, index: usize) {
        let (region, shadow) = self.get(index);
        shadow.unset.0.clear();
        shadow.unset.0.resize(region.bytes.len().div_ceil(64), u64::MAX);
    }

    pub fn remove(&mut self, index: usize) {
        self.regions.remove(index);
        *self.get(index).1 = Shadow { is_touched: true, ..Shadow::default() };
    }

    #[inline(always)]
    pub fn get(&mut self, index: usize) -> (&mut Region, &mut Shadow) {
        if !self.shadows.get(index).is_some_and(|shadow| shadow.is_touched) {
            self.touch(index);
        }
        (&mut self.regions[index], &mut self.shadows[index])
    }

    #[cold]
    fn touch(&mut self, index: usize) {
        self.shadows.resize_with(self.regions.len(), Shadow::default);
        self.shadows[index].is_touched = true;
        self.touched.push(index);
    }

    pub fn forget_accesses(&mut self) {
        for index in self.touched.drain(..) {
            let (region, shadow) = (&self.regions[index], &mut self.shadows[index]);
            if let Some(footprints) = self.footprints.as_mut().filter(|_| !region.is_allocation) {
                let ways = [
                    (Action::Read, Class::Read),
                    (Action::Write, Class::Write),
                    (Action::Atomic, Class::AtomicWrite),
                ];
                footprints.extend(ways.into_iter().filter_map(|(action, class)| {
                    let ranges = Some(shadow.history.touched(class)).filter(|it| !it.is_empty())?;
                    Some(Footprint {
                        address: address::of_region(index),
                        name: region.name.clone(),
                        action,
                        ranges,
                    })
                }));
            }
            (shadow.history, shadow.released, shadow.is_touched) = Default::default();
        }
    }
}

/// A bit for each byte that has never been written. Empty if there were none to begin with.
///
/// A thread's access is aligned and at most 16 bytes, so its bits lie in one word.
#[derive(Default)]
pub struct Unset(Vec<u64>);

impl Unset {
    pub fn is_possible(&self) -> bool {
        !self.0.is_empty()
    }

    #[inline]
    pub fn any_of(&self, offset: usize, size: usize) -> bool {
        self.0.get(offset / 64).is_some_and(|word| word & bits(offset, size) != 0)
    }

    #[inline]
    pub fn clear(&mut self, offset: usize, size: usize) {
        if let Some(word) = self.0.get_mut(offset / 64) {
            *word &= !bits(offset, size);
        }
    }

    pub fn set(&mut self, offset: usize, size: usize) {
        self.0[offset / 64] |= bits(offset, size);
    }

    /// For a range of any length.
    #[inline]
    pub fn any_in_range(&self, bytes: std::ops::Range<usize>) -> bool {
        self.is_possible() && words(bytes).any(|(offset, size)| self.any_of(offset, size))
    }

    pub fn clear_range(&mut self, bytes: std::ops::Range<usize>) {
        words(bytes).for_each(|(offset, size)| self.clear(offset, size));
    }
}

/// Within its word, the bits of 1 to 64 bytes.
#[inline(always)]
fn bits(offset: usize, size: usize) -> u64 {
    u64::MAX >> (64 - size) << (offset % 64)
}

/// Cuts a range into the offset and size of its part in each word.
#[inline(always)]
fn words(mut bytes: std::ops::Range<usize>) -> impl Iterator<Item = (usize, usize)> {
    std::iter::from_fn(move || {
        let (offset, size) = (bytes.start, bytes.len().min(64 - bytes.start % 64));
        bytes.start += size;
        (size > 0).then_some((offset, size))
    })
}
