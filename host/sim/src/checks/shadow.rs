//! What the checks know about each region, kept beside memory and apart from it.

use std::sync::Arc;

use super::backlog::Backlog;
use super::byte_set::ByteSet;
use super::flags::Flags;
use super::history::History;
use super::ledger::{self, Backing, Detail, Finished, Ledger, Setback};
use super::undefined::stored::Stored;
use super::witnesses::Witnesses;
use crate::memory::{Class, Region, Regions, Run, address};
use crate::report::{Action, Footprint, Party};
use crate::threads::At;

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
    /// Shared memory has the one, and global memory the other.
    pub backlog: Backlog,
    pub ledger: Option<Box<Ledger>>,
    is_touched: bool,
    was_written: bool,
    has_huge_pages: bool,
}

impl Shadow {
    /// [`Ledger::reach`], for any region. Says whether the race check must hear of it.
    #[inline(always)]
    pub fn reach(
        &mut self,
        at: At,
        region: &mut Region,
        class: Class,
        runs: impl Iterator<Item = Run>,
    ) -> bool {
        let Self { ledger, unset, .. } = self;
        ledger.as_mut().is_none_or(|ledger| ledger.reach(at, (region, unset), class, runs))
    }
}

const MOST_SETBACKS: usize = 8;

/// How the attempt in hand treats global memory.
#[derive(Clone, Default)]
pub struct Plan {
    /// What it keeps of each region, but for those that are known to need more.
    pub detail: Detail,
    pub needs: Vec<(usize, Detail)>,
    pub may_be_undone: bool,
}

impl Plan {
    /// After many setbacks all regions get more, since each costs an attempt.
    pub fn raise(&mut self, region: usize, detail: Detail) {
        self.needs.push((region, detail));
        if self.needs.len() > MOST_SETBACKS {
            self.detail = self.detail.max(detail);
        }
    }
}

/// Some regions, and the shadow of each.
#[derive(Default)]
pub struct Storage {
    pub regions: Regions,
    /// Made on demand. A new shadow says that all of its region has been written.
    shadows: Vec<Option<Box<Shadow>>>,
    /// Those that have been handed out since `forget_accesses`, so that it need not visit the rest.
    touched: Vec<usize>,
    /// What is left of the accesses that have been forgotten, if anyone wants it.
    pub footprints: Option<Vec<Footprint>>,
    /// None for shared memory, and between launches.
    plan: Option<Plan>,
    /// Of a worker's storage: global memory as the launch found it.
    original: Option<Arc<Storage>>,
}

impl Storage {
    pub fn add_unwritten(&mut self, region: Region) -> usize {
        let index = self.regions.add(region);
        self.mark_unwritten(index);
        index
    }

    /// Between launches. The two share their bytes until either writes.
    pub fn fork(&mut self) -> Self {
        self.regions.share();
        let copy = |it: &Shadow| Shadow { unset: it.unset.clone(), ..Shadow::default() }.into();
        let shadows = self.shadows.iter().map(|shadow| shadow.as_deref().map(copy)).collect();
        Self {
            regions: self.regions.clone(),
            shadows,
            footprints: Some(Vec::new()),
            ..Self::default()
        }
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
        if !matches!(self.shadows.get(index), Some(Some(shadow)) if shadow.is_touched) {
            self.touch(index);
        }
        let shadow = self.shadows[index].as_deref_mut().expect("it has been touched");
        (&mut self.regions[index], shadow)
    }

    /// The bytes of a region that have never been written.
    pub fn unset(&self, index: usize) -> &ByteSet {
        self.shadows.get(index).and_then(Option::as_ref).map_or(ByteSet::EMPTY, |it| &it.unset)
    }

    #[cold]
    fn touch(&mut self, index: usize) {
        self.shadows.resize_with(self.regions.len(), Option::default);
        self.touched.push(index);
        let shadow = self.shadows[index].get_or_insert_default();
        (shadow.is_touched, shadow.was_written) = (true, shadow.first_write.is_some());
        let Some(plan) = &self.plan else { return };
        let backing = match &self.original {
            Some(original) => {
                shadow.unset = original.unset(index).clone();
                self.regions.take_copy(index);
                Backing::copy_of(&self.regions[index])
            }
            None if plan.may_be_undone => Backing::in_place(&mut self.regions[index]),
            None => Backing::Final,
        };
        let detail = plan
            .needs
            .iter()
            .rfind(|it| it.0 == index)
            .map_or(plan.detail, |it| plan.detail.max(it.1));
        let is_mirror = self.regions[index].source.is_some();
        if is_mirror {
            shadow.unset = ByteSet::default();
        }
        let marks_reads = self.footprints.is_some() || is_mirror;
        shadow.ledger = Some(Box::new(Ledger::new(index, detail, backing, marks_reads)));
    }

    fn touched(&self) -> impl Iterator<Item = &Shadow> {
        self.touched.iter().filter_map(|&index| self.shadows[index].as_deref())
    }

    /// Starts an attempt at a launch.
    pub fn begin(&mut self, plan: &Plan) {
        self.forget_accesses();
        self.plan = Some(plan.clone());
    }

    pub fn setback(&self) -> Option<Setback> {
        self.touched().find_map(|shadow| shadow.ledger.as_ref()?.setback)
    }

    /// What the attempt takes of the host's memory, roughly, and the size of the regions that it writes.
    pub fn bytes(&self) -> [usize; 2] {
        self.touched().fold([0; 2], |[own, written], shadow| {
            let Some(ledger) = &shadow.ledger else { return [own, written] };
            let size = if ledger.bytes() > 0 { self.regions[ledger.index].bytes.len() } else { 0 };
            [own + ledger.bytes() + shadow.history.bytes(), written + size]
        })
    }

    /// For a worker's copies that are much written, as long as they come to no more than `room`.
    pub fn prefer_huge_pages(&mut self, room: &mut usize) {
        for &index in &self.touched {
            if let Some(Shadow { ledger: Some(ledger), has_huge_pages, .. }) =
                self.shadows[index].as_deref_mut()
                && !*has_huge_pages
            {
                *has_huge_pages =
                    ledger.backing.try_move_to_huge_pages(&mut self.regions[index], room);
            }
        }
    }

    /// When no cluster is running.
    pub fn retire_clusters(&mut self) {
        for &index in &self.touched {
            if let Some(Shadow { ledger: Some(ledger), history, witnesses, .. }) =
                self.shadows[index].as_deref_mut()
                && ledger.retire(history)
            {
                *witnesses = Witnesses::default();
            }
        }
    }

    /// Ends an attempt, and leaves no trace of it.
    pub fn undo(&mut self) {
        for &index in &self.touched {
            let Some(shadow) = &mut self.shadows[index] else { continue };
            let Some(ledger) = shadow.ledger.take() else { continue };
            ledger.backing.undo(&mut self.regions[index], &mut shadow.unset);
            shadow.first_write.take_if(|_| !shadow.was_written);
        }
        self.forget_accesses();
    }

    /// Lends itself out for as long as `work` takes, which must keep nothing of the loan.
    pub fn lend<T>(&mut self, work: impl FnOnce(&Arc<Self>) -> T) -> T {
        let mut lent = std::mem::take(self);
        lent.regions.share();
        lent.regions = Regions::over(Arc::new(lent.regions));
        let lent = Arc::new(lent);
        let result = work(&lent);
        *self = Arc::into_inner(lent).expect("the workers have ended");
        self.regions.take_back();
        result
    }

    /// For a worker.
    pub fn over(original: &Arc<Self>, plan: &Plan) -> Self {
        let (regions, footprints) =
            (original.regions.clone(), original.footprints.as_ref().map(|_| Vec::new()));
        Self {
            regions,
            footprints,
            plan: Some(plan.clone()),
            original: Some(original.clone()),
            ..Self::default()
        }
    }

    pub fn into_copies(mut self) -> Vec<Finished> {
        let finish = |&index: &usize| {
            let shadow = self.shadows[index].take()?;
            Some(shadow.ledger?.finish(&mut self.regions[index], shadow.first_write))
        };
        self.touched.iter().filter_map(finish).collect()
    }

    /// Takes in all the copies of one region.
    pub fn merge(&mut self, all: &mut [Finished]) {
        let (region, shadow) = self.get(all[0].ledger.index);
        let first_write = all.iter().filter_map(|it| it.first_write.as_ref()).min_by_key(|it| it.0);
        shadow.first_write = shadow.first_write.take().or(first_write.cloned());
        ledger::merge(all, region, &mut shadow.unset);
        if self.footprints.is_some() {
            let mut marks = <[ByteSet; 4]>::default();
            for Finished { ledger, .. } in &*all {
                marks.iter_mut().zip(&ledger.marks).for_each(|(all, own)| all.put_all(own, true));
            }
            self.leave_footprints(all[0].ledger.index, marks);
        }
    }

    /// Ends an attempt, and keeps what it did.
    pub fn forget_accesses(&mut self) {
        self.plan = None;
        while let Some(index) = self.touched.pop() {
            let Some(shadow) = self.shadows[index].as_deref_mut() else { continue };
            let Shadow { unset, first_write, ledger, mut history, .. } = std::mem::take(shadow);
            (shadow.unset, shadow.first_write) = (unset, first_write);
            if let Some(mut ledger) = ledger.filter(|_| self.footprints.is_some()) {
                ledger.complete_marks();
                history.retire(&mut ledger.marks);
                self.leave_footprints(index, ledger.marks);
            }
        }
    }

    fn leave_footprints(
        &mut self,
        index: usize,
        [mut reads, _, mut updates, writes]: [ByteSet; 4],
    ) {
        let region = &self.regions[index];
        let Some(footprints) = self.footprints.as_mut().filter(|_| !region.is_allocation) else {
            return;
        };
        reads.put_all(&writes, false);
        updates.put_all(&writes, false);
        for (action, bytes) in
            [(Action::Read, reads), (Action::Write, writes), (Action::Atomic, updates)]
        {
            if !bytes.is_empty() {
                let (address, name) = (address::of_region(index), region.name.clone());
                footprints.push(Footprint { address, name, action, ranges: bytes.runs() });
            }
        }
        // Which region was touched first depends on the number of cores.
        footprints.sort_by_key(|footprint| footprint.address);
    }
}
