//! A bit for each byte of a region.

use std::ops::Range;

/// In bytes of the region.
const PAGE: usize = 1 << 16;
const WORDS: usize = PAGE / 64;

/// It costs nothing for a page that holds no byte or every byte, as most do.
#[derive(Clone, Default)]
pub struct ByteSet {
    pages: Vec<Page>,
    /// How many bytes it holds.
    count: usize,
    /// Some bytes that it is known not to hold: the part of a tile that is in use, for one.
    gap: Range<usize>,
}

#[derive(Clone, Default)]
struct Page {
    count: usize,
    /// Empty if the count is zero or a whole page. They end with the last word that was needed.
    words: Vec<u64>,
}

impl Page {
    #[inline(always)]
    fn word(&self, number: usize) -> u64 {
        self.words.get(number).copied().unwrap_or(if self.count == PAGE { u64::MAX } else { 0 })
    }

    #[cold]
    fn spell_out(&mut self, word: usize) {
        match self.count {
            PAGE => self.words = vec![u64::MAX; WORDS],
            _ => self.words.resize((word + 1).next_power_of_two(), 0),
        }
    }
}

impl ByteSet {
    pub const EMPTY: &Self = &Self { pages: Vec::new(), count: 0, gap: 0..0 };

    /// Makes it hold the bytes up to this one, and no others.
    pub fn fill(&mut self, length: usize) {
        self.pages.clear();
        self.pages.resize(length / PAGE, Page { count: PAGE, words: Vec::new() });
        let mut words = vec![u64::MAX; length % PAGE / 64];
        words.extend((!length.is_multiple_of(64)).then(|| bits(0, length % 64)));
        self.pages.push(Page { count: length % PAGE, words });
        (self.count, self.gap) = (length, 0..0);
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// For bytes that share a word of 64 bits, as those of one thread's access do.
    #[inline(always)]
    pub fn any_of(&self, offset: usize, size: usize) -> bool {
        let page = self.pages.get(offset / PAGE);
        page.is_some_and(|page| page.word(offset % PAGE / 64) & bits(offset, size) != 0)
    }

    #[inline(always)]
    pub fn any_in(&self, bytes: Range<usize>) -> bool {
        !self.is_empty() && words(bytes).any(|(offset, size)| self.any_of(offset, size))
    }

    /// A quick look, which may say yes where a close one says no.
    #[inline(always)]
    pub fn may_have_any(&self, bytes: Range<usize>) -> bool {
        if self.is_empty() || self.gap.start <= bytes.start && bytes.end <= self.gap.end {
            return false;
        }
        let (first, last) = (bytes.start / 64, (bytes.end - 1) / 64);
        let (head, tail) =
            (u64::MAX << (bytes.start % 64), u64::MAX >> (63 - (bytes.end - 1) % 64));
        match self.pages.get(first / WORDS) {
            _ if first / WORDS != last / WORDS => true,
            Some(page) if page.count > 0 => match page.words.get(first % WORDS..=last % WORDS) {
                Some([only]) => only & head & tail != 0,
                Some([first, last]) => first & head | last & tail != 0,
                Some([first, between @ .., last]) if between.len() < 8 => {
                    between.iter().fold(first & head | last & tail, |all, word| all | word) != 0
                }
                _ => true,
            },
            _ => false,
        }
    }

    /// Whether it has any of `size` bytes at any of these offsets, which all lie in `hull`.
    #[inline(always)]
    pub fn any_at(&self, offsets: &[u32], size: usize, hull: Range<usize>) -> bool {
        let page = self
            .pages
            .get(hull.start / PAGE)
            .filter(|_| hull.start / PAGE == (hull.end - 1) / PAGE);
        let Some(Page { words, count: 0..PAGE }) = page else {
            return offsets.iter().any(|&offset| self.any_of(offset as usize, size));
        };
        let from =
            |offset: usize| words.get(offset % PAGE / 64).map_or(0, |word| word >> (offset % 64));
        offsets.iter().fold(0, |all, &offset| all | from(offset as usize)) & bits(0, size) != 0
    }

    /// Whether it is plain to see that it holds all of them.
    #[inline]
    pub fn surely_has_all(&self, bytes: Range<usize>) -> bool {
        let page = self
            .pages
            .get(bytes.start / PAGE)
            .filter(|_| bytes.start / PAGE == (bytes.end - 1) / PAGE);
        let Some(page) = page.filter(|page| page.count < PAGE) else { return page.is_some() };
        let (first, last) = (bytes.start % PAGE / 64, (bytes.end - 1) % PAGE / 64);
        let [before, after] =
            [!(u64::MAX << (bytes.start % 64)), !(u64::MAX >> (63 - (bytes.end - 1) % 64))];
        match page.words.get(first..=last) {
            Some([only]) => only | before | after == u64::MAX,
            Some([first, between @ .., last]) if between.len() <= 64 => {
                (first | before) & (last | after) == u64::MAX
                    && between.iter().all(|&it| it == u64::MAX)
            }
            _ => false,
        }
    }

    /// Says whether it held any of them already.
    #[inline(always)]
    pub fn insert(&mut self, bytes: Range<usize>) -> bool {
        self.gap = 0..0;
        self.put_range(bytes, true)
    }

    #[inline(always)]
    pub fn remove(&mut self, bytes: Range<usize>) {
        if self.is_empty() {
            return;
        }
        let Range { start, end } = self.gap;
        if bytes.start <= end && start <= bytes.end {
            self.gap = start.min(bytes.start)..end.max(bytes.end);
        } else if start == end {
            self.gap = bytes.clone();
        }
        self.put_range(bytes, false);
    }

    #[inline(always)]
    fn put_range(&mut self, bytes: Range<usize>, is_set: bool) -> bool {
        if (1..=64 - bytes.start % 64).contains(&bytes.len()) {
            return self.put(bytes.start / 64, bits(bytes.start, bytes.len()), is_set);
        }
        let (start, first) = (bytes.start, bytes.start % PAGE / 64);
        let last = (start % PAGE + bytes.len()).div_ceil(64);
        let page = self.pages.get_mut(start / PAGE).filter(|page| last <= page.words.len());
        let Some(page) = page else { return self.put_word_by_word(bytes, is_set) };
        let mut held = 0;
        for (word, (offset, size)) in page.words[first..last].iter_mut().zip(words(bytes.clone())) {
            let bits = bits(offset, size);
            held += (*word & bits).count_ones() as usize;
            *word = if is_set { *word | bits } else { *word & !bits };
        }
        let wanted = if is_set { bytes.len() } else { 0 };
        (page.count, self.count) = (page.count + wanted - held, self.count + wanted - held);
        if page.count.is_multiple_of(PAGE) {
            page.words = Vec::new();
        }
        held != 0
    }

    #[inline(never)]
    fn put_word_by_word(&mut self, bytes: Range<usize>, is_set: bool) -> bool {
        words(bytes).fold(false, |any, (offset, size)| {
            any | self.put(offset / 64, bits(offset, size), is_set)
        })
    }

    /// The same, a page at a time.
    pub fn remove_long(&mut self, bytes: Range<usize>) {
        let whole = bytes.start.next_multiple_of(PAGE).min(bytes.end)..bytes.end - bytes.end % PAGE;
        for page in self.pages.iter_mut().take(whole.end / PAGE).skip(whole.start.div_ceil(PAGE)) {
            self.count -= std::mem::take(page).count;
        }
        self.remove(bytes.start..whole.start);
        self.remove(whole.end.max(whole.start)..bytes.end);
    }

    /// Sets or clears some bits of one word, and says whether any of them was set.
    #[inline(always)]
    fn put(&mut self, word: usize, bits: u64, is_set: bool) -> bool {
        if word / WORDS >= self.pages.len() {
            self.pages.resize(word / WORDS + 1, Page::default());
        }
        let (page, word) = (&mut self.pages[word / WORDS], word % WORDS);
        let held = page.word(word) & bits;
        let flipped = if is_set { bits & !held } else { held };
        if flipped != 0 {
            if word >= page.words.len() {
                page.spell_out(word);
            }
            page.words[word] ^= flipped;
            let change = if is_set { 1 } else { -1 } * flipped.count_ones() as isize;
            page.count = page.count.wrapping_add_signed(change);
            self.count = self.count.wrapping_add_signed(change);
            if page.count.is_multiple_of(PAGE) {
                page.words = Vec::new();
            }
        }
        held != 0
    }

    /// Adds another's bytes, or takes them away.
    pub fn put_all(&mut self, other: &Self, is_set: bool) {
        self.gap = 0..0;
        for (number, theirs) in other.pages.iter().enumerate().filter(|(_, it)| it.count > 0) {
            if theirs.count == PAGE {
                self.pages.resize(self.pages.len().max(number + 1), Page::default());
                let whole = Page { count: if is_set { PAGE } else { 0 }, words: Vec::new() };
                self.count = self.count + whole.count - self.pages[number].count;
                self.pages[number] = whole;
            }
            for (word, &bits) in (number * WORDS..).zip(&theirs.words).filter(|it| *it.1 != 0) {
                self.put(word, bits, is_set);
            }
        }
    }

    pub fn meets(&self, other: &Self) -> bool {
        let mut both =
            self.pages.iter().zip(&other.pages).filter(|(a, b)| a.count > 0 && b.count > 0);
        both.any(|(a, b)| (0..WORDS).any(|word| a.word(word) & b.word(word) != 0))
    }

    /// Its unbroken runs of bytes, in order.
    pub fn runs(&self) -> Vec<Range<usize>> {
        self.runs_in(0..self.pages.len() * PAGE)
    }

    pub fn runs_in(&self, bytes: Range<usize>) -> Vec<Range<usize>> {
        let mut runs = Vec::<Range<usize>>::new();
        let mut add = |start: usize, length: usize| match runs.last_mut() {
            Some(run) if run.end == start => run.end += length,
            _ => runs.push(start..start + length),
        };
        let pages = self.pages.iter().enumerate().take(bytes.end.div_ceil(PAGE));
        for (number, page) in pages.skip(bytes.start / PAGE).filter(|(_, page)| page.count > 0) {
            let part = bytes.start.max(number * PAGE)..bytes.end.min((number + 1) * PAGE);
            if page.count == PAGE {
                add(part.start, part.len());
                continue;
            }
            for (offset, size) in words(part) {
                let mut word = page.word(offset % PAGE / 64) & bits(offset, size);
                while word != 0 {
                    let start = word.trailing_zeros() as usize;
                    let length = (word >> start).trailing_ones() as usize;
                    word &= !bits(start, length);
                    add(offset - offset % 64 + start, length);
                }
            }
        }
        runs.retain(|run| !run.is_empty());
        runs
    }
}

/// Within its word, the bits of 1 to 64 bytes.
#[inline(always)]
fn bits(offset: usize, size: usize) -> u64 {
    u64::MAX >> (64 - size) << (offset % 64)
}

/// Cuts a range into the offset and size of its part in each word.
#[inline(always)]
fn words(mut bytes: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
    std::iter::from_fn(move || {
        let (offset, size) = (bytes.start, bytes.len().min(64 - bytes.start % 64));
        bytes.start += size;
        (size > 0).then_some((offset, size))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_what_a_list_of_flags_would() {
        let (mut chance, length) = (fastrand::Rng::with_seed(1), 3 * PAGE + 100);
        let (mut set, mut flags) = (ByteSet::default(), vec![true; length]);
        set.fill(length);
        for _ in 0..200 {
            let (start, is_set) = (chance.usize(..length) >> (chance.u32(..2) * 17), chance.bool());
            let bytes = start..length.min(start + 1 + (chance.usize(..length) >> chance.u32(..18)));
            let (mut other, had_any) = (ByteSet::default(), flags[bytes.clone()].contains(&true));
            assert!(!other.insert(bytes.clone()));
            assert_eq!([set.any_in(bytes.clone()), set.meets(&other)], [had_any; 2]);
            assert!(set.may_have_any(bytes.clone()) || !had_any);
            match (chance.bool(), is_set) {
                (true, _) => set.put_all(&other, is_set),
                (false, true) => assert_eq!(set.insert(bytes.clone()), had_any),
                (false, false) if chance.bool() => set.remove_long(bytes.clone()),
                (false, false) => set.remove(bytes.clone()),
            }
            flags[bytes].fill(is_set);
            let mut listed = vec![false; length];
            set.runs().into_iter().for_each(|run| listed[run].fill(true));
            assert!(listed == flags && set.count == flags.iter().filter(|&&it| it).count());
        }
    }
}
