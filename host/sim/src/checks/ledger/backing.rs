//! Where an attempt's writes to a region go, so that they can be undone. Both ways cost only the
//! pages that are touched.

use std::ops::Range;

use crate::checks::byte_set::ByteSet;
use crate::memory::{Bytes, HUGE_PAGE, PAGE, Region};

/// By the time that a copy has one in so many of its small pages, huge ones cost little more for all of it.
const DENSE_SHARE: usize = 16;

pub enum Backing {
    /// Into the region, for good.
    Final,
    /// Into the region, with a copy of what each page held, unless its lender still has that.
    InPlace { has_page: Pages, saved: Vec<Saved>, saved_bytes: usize, lent: Option<Bytes> },
    /// Into a worker's own bytes. It shares the original for as long as it only reads.
    Copy { original: Bytes, has_page: Pages },
}

#[derive(Default)]
pub struct Pages {
    bits: Vec<u64>,
    count: usize,
}

pub struct Saved {
    bytes: Range<usize>,
    /// Just one value if all were the same, as in a new buffer. None if the region is lent.
    values: Vec<u8>,
    unset: Vec<Range<usize>>,
}

impl Pages {
    /// Fetches those of a mirror's that have these bytes, once.
    pub fn fetch(&mut self, region: &mut Region, bytes: Range<usize>) {
        for page in (bytes.start / PAGE..bytes.end.div_ceil(PAGE)).filter(|&it| self.insert(it)) {
            region.fetch(page * PAGE..region.bytes.len().min((page + 1) * PAGE));
        }
    }

    #[inline(always)]
    fn has(&self, page: usize) -> bool {
        self.bits.get(page / 64).is_some_and(|bits| bits >> (page % 64) & 1 != 0)
    }

    /// Says whether it is new.
    #[inline(always)]
    fn insert(&mut self, page: usize) -> bool {
        if self.has(page) {
            return false;
        }
        self.bits.resize(self.bits.len().max(page / 64 + 1), 0);
        self.bits[page / 64] |= 1 << (page % 64);
        self.count += 1;
        true
    }
}

impl Backing {
    pub fn in_place(region: &mut Region) -> Self {
        let lent = (!region.bytes.try_take_back()).then(|| region.bytes.clone());
        Self::InPlace { has_page: Pages::default(), saved: Vec::new(), saved_bytes: 0, lent }
    }

    pub fn copy_of(region: &Region) -> Self {
        Self::Copy { original: region.bytes.clone(), has_page: Pages::default() }
    }

    /// Before an access. `needs_bytes` says whether anything will look at what is there.
    #[inline(always)]
    pub fn prepare(
        &mut self,
        (region, unset): (&mut Region, &ByteSet),
        bytes: Range<usize>,
        writes: bool,
        needs_bytes: bool,
    ) {
        for page in bytes.start / PAGE..bytes.end.div_ceil(PAGE) {
            let is_new = match self {
                Self::InPlace { has_page, .. } if writes => has_page.insert(page),
                Self::Copy { has_page, .. }
                    if writes || has_page.count > 0 || region.source.is_some() =>
                {
                    has_page.insert(page)
                }
                _ => false,
            };
            if is_new {
                self.take_page(region, unset, page * PAGE, needs_bytes);
            }
        }
    }

    #[cold]
    fn take_page(&mut self, region: &mut Region, unset: &ByteSet, start: usize, needs_bytes: bool) {
        let bytes = start..region.bytes.len().min(start + PAGE);
        match self {
            Self::Final => {}
            Self::InPlace { saved, saved_bytes, lent, .. } => {
                let values = match &region.bytes[bytes.clone()] {
                    _ if lent.is_some() => Vec::new(),
                    held if held[1..] == held[..held.len() - 1] => vec![held[0]],
                    held => held.to_vec(),
                };
                *saved_bytes += values.len();
                saved.push(Saved { values, unset: unset.runs_in(bytes.clone()), bytes });
            }
            Self::Copy { original, .. } => {
                if region.bytes.as_ptr() == original.as_ptr() {
                    region.bytes = Bytes::zeros(original.len());
                }
                if needs_bytes && !region.fetch(bytes.clone()) {
                    region.bytes_mut()[bytes.clone()].copy_from_slice(&original[bytes]);
                }
            }
        }
    }

    /// For a worker's copy that is much written, if `room` has as many bytes left. Says whether it did.
    pub fn try_move_to_huge_pages(&self, region: &mut Region, room: &mut usize) -> bool {
        let (Self::Copy { has_page, .. }, length) = (self, region.bytes.len()) else {
            return false;
        };
        if !(HUGE_PAGE..=*room).contains(&length) || has_page.count * PAGE < length / DENSE_SHARE {
            return false;
        }
        let old = std::mem::replace(&mut region.bytes, Bytes::to_be_filled(length));
        let pages = old.chunks(PAGE).zip(region.bytes_mut().chunks_mut(PAGE)).enumerate();
        pages.filter(|it| has_page.has(it.0)).for_each(|(_, (old, new))| new.copy_from_slice(old));
        *room -= length;
        true
    }

    pub fn undo(self, region: &mut Region, unset: &mut ByteSet) {
        let Self::InPlace { saved, lent, .. } = self else { return };
        if let Some(lent) = lent {
            region.bytes = lent;
        }
        for Saved { bytes, values, unset: gaps } in saved {
            match values[..] {
                [] => {}
                [value] => region.bytes_mut()[bytes.clone()].fill(value),
                _ => region.bytes_mut()[bytes.clone()].copy_from_slice(&values),
            }
            unset.remove(bytes);
            gaps.into_iter().for_each(|gap| _ = unset.insert(gap));
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Final => 0,
            Self::InPlace { saved_bytes, .. } => *saved_bytes,
            Self::Copy { has_page, .. } => has_page.count * PAGE,
        }
    }
}
