//! What the checks know about each region, kept beside memory and apart from it.

use std::ops::Range;
use std::sync::Arc;

use super::byte_set::ByteSet;
use super::flags::Flags;
use super::history::History;
use super::speculation::{self, Finished, SpeculativeCopy};
use super::undefined::stored::Stored;
use super::witnesses::Witnesses;
use crate::memory::{Class, Region, Regions, address};
use crate::report::{Action, Footprint, Memory, Party};

#[derive(Default)]
pub struct Shadow {
    /// The bytes that have never been written, or only with undefined bits.
    pub unset: ByteSet,
    /// Shows where a kernel writes a buffer, should it leave gaps. With the cluster that did.
    pub first_write: Option<(u64, Party)>,
    // The rest lasts for one launch, since all of one happens before all of the next.
    pub stored: Stored,
    pub history: History,
    pub witnesses: Witnesses,
    pub flags: Flags,
    /// Only in a worker's global memory.
    pub copy: Option<Box<SpeculativeCopy>>,
    is_touched: bool,
}

impl Shadow {
    /// Comes before any use of a region's bytes. Says whether the race check must hear of it.
    #[inline(always)]
    pub fn reach(
        &mut self,
        region: &mut Region,
        class: Class,
        ranges: impl Iterator<Item = Range<usize>>,
    ) -> bool {
        let Self { copy, unset, .. } = self;
        copy.as_mut().is_none_or(|copy| copy.reach((region, unset), class, ranges))
    }
}

/// Global memory as a launch found it, for workers to make copies of.
pub struct Original {
    regions: Regions,
    unset: Vec<Arc<ByteSet>>,
    /// The regions that the kernel is known to write after reading them.
    in_place: Vec<usize>,
    pub bytes: usize,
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
    original: Option<Arc<Original>>,
}

impl Storage {
    pub fn add_unwritten(&mut self, region: Region) -> usize {
        let index = self.regions.add(region);
        self.mark_unwritten(index);
        index
    }

    pub fn mark_unwritten(&mut self, index: usize) {
        let (region, shadow) = self.get(index);
        shadow.unset.fill(region.bytes.len());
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

    /// The bytes of a region that have never been written.
    pub fn unset(&self, index: usize) -> &ByteSet {
        self.shadows.get(index).map_or(ByteSet::EMPTY, |shadow| &shadow.unset)
    }

    #[cold]
    fn touch(&mut self, index: usize) {
        self.shadows.resize_with(self.regions.len(), Shadow::default);
        self.shadows[index].is_touched = true;
        self.touched.push(index);
        self.shadows[index].copy = self.original.as_ref().map(|original| {
            let unset = original.unset.get(index).cloned().unwrap_or_default();
            let is_in_place = original.in_place.contains(&index);
            Box::new(SpeculativeCopy::new(index, &self.regions[index], unset, is_in_place))
        });
    }

    /// Lends itself out for as long as `work` takes, which must keep nothing of the loan.
    pub fn lend<T>(&mut self, in_place: &[usize], work: impl FnOnce(Arc<Original>) -> T) -> T {
        let take = |shadow: &mut Shadow| Arc::new(std::mem::take(&mut shadow.unset));
        let unset: Vec<_> = self.shadows.iter_mut().map(take).collect();
        let result = work(Arc::new(Original {
            regions: self.regions.clone(),
            unset: unset.clone(),
            in_place: in_place.to_vec(),
            bytes: (0..self.regions.len()).map(|index| self.regions[index].bytes.len()).sum(),
        }));
        for (shadow, unset) in self.shadows.iter_mut().zip(unset) {
            shadow.unset = Arc::unwrap_or_clone(unset);
        }
        result
    }

    pub fn copied_from(original: Arc<Original>) -> Self {
        Self { regions: original.regions.clone(), original: Some(original), ..Self::default() }
    }

    pub fn copies(&self) -> impl Iterator<Item = &SpeculativeCopy> {
        self.touched.iter().filter_map(|&index| self.shadows[index].copy.as_deref())
    }

    /// Takes in all the copies of one region.
    pub fn merge(&mut self, all: &[Finished]) {
        let (region, shadow) = self.get(all[0].copy.index);
        let first_write = all.iter().filter_map(|it| it.first_write.as_ref()).min_by_key(|it| it.0);
        shadow.first_write = shadow.first_write.take().or(first_write.cloned());
        speculation::merge(all, region, &mut shadow.unset);
        self.leave_footprints(all[0].copy.index, |class| speculation::touched(all, class));
    }

    pub fn into_copies(self) -> Vec<Finished> {
        let finish = |(index, shadow): (usize, Shadow)| {
            Some(shadow.copy?.finish(&self.regions[index], shadow.first_write))
        };
        self.shadows.into_iter().enumerate().filter_map(finish).collect()
    }

    pub fn forget_accesses(&mut self) {
        while let Some(index) = self.touched.pop() {
            let Shadow { stored, history, witnesses, flags, is_touched, .. } =
                &mut self.shadows[index];
            let history = std::mem::take(history);
            (*stored, *witnesses, *flags, *is_touched) = Default::default();
            self.leave_footprints(index, |class| history.touched(class));
        }
    }

    fn leave_footprints(&mut self, index: usize, ranges_of: impl Fn(Class) -> Vec<Range<usize>>) {
        let region = &self.regions[index];
        let is_wanted = !region.is_allocation && region.memory == Memory::Global;
        let Some(footprints) = self.footprints.as_mut().filter(|_| is_wanted) else { return };
        for (action, class) in [
            (Action::Read, Class::Read),
            (Action::Write, Class::Write),
            (Action::Atomic, Class::AtomicWrite),
        ] {
            let (address, name, ranges) =
                (address::of_region(index), &region.name, ranges_of(class));
            if !ranges.is_empty() {
                footprints.push(Footprint { address, name: name.clone(), action, ranges });
            }
        }
        // Which region was touched first depends on the number of cores.
        footprints.sort_by_key(|footprint| footprint.address);
    }
}
