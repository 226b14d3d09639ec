//! Where a history keeps the cells of each byte of an array.

use rustc_hash::FxHashMap;

/// In bytes of the array. No thread's access lies in two.
pub const PAGE: usize = 128;

/// Shared memory is small, and has cells for all its bytes. A buffer has them only for the pages
/// that are touched, side by side in the order of their first use. A byte's *place* is its offset
/// among those.
#[derive(Default)]
pub struct Cells {
    /// Log 2 of a cell's bytes. None before the first access.
    pub shift: Option<u32>,
    /// The size of an array that has cells for all its bytes.
    pub whole: Option<usize>,
    places: FxHashMap<usize, usize>,
    pages: Vec<usize>,
    /// The page that was asked for last, and its place.
    latest: Option<(usize, usize)>,
}

impl Cells {
    /// How many there are.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.whole.map_or(self.pages.len() * PAGE, |bytes| bytes + 16) >> self.shift.unwrap_or(0)
    }

    /// Makes cells for its page if there are none.
    #[inline(always)]
    pub fn place(&mut self, offset: usize) -> usize {
        match self.latest {
            _ if self.whole.is_some() => offset,
            Some((page, place)) if page == offset / PAGE => place + offset % PAGE,
            _ => self.turn_to(offset / PAGE) + offset % PAGE,
        }
    }

    fn turn_to(&mut self, page: usize) -> usize {
        let place = *self.places.entry(page).or_insert_with(|| {
            self.pages.push(page);
            (self.pages.len() - 1) * PAGE
        });
        self.latest = Some((page, place));
        place
    }

    /// The cell of a byte, if it has one.
    pub fn find(&self, offset: usize) -> Option<usize> {
        let place = match self.whole {
            Some(_) => offset,
            None => self.places.get(&(offset / PAGE))? + offset % PAGE,
        };
        Some(place >> self.shift?)
    }

    /// The offset in a buffer of each page that has cells, in the order of those.
    pub fn pages(&self) -> impl Iterator<Item = usize> {
        self.pages.iter().map(|page| page * PAGE)
    }

    pub fn forget_pages(&mut self) {
        self.places.clear();
        self.pages.clear();
        self.latest = None;
    }
}
