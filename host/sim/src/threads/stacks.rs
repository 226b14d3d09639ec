//! The local memory of a warp's threads: variables and call parameters.
//!
//! As on a GPU, the lanes' stacks are interleaved a word at a time, so that one variable of all of
//! them is a row. They grow only as far as they are used.

use std::ops::Range;

use crate::lanes::Lanes;
use crate::memory::{Pattern, Spread};
use crate::rows::{self, Words, vectorised};

#[derive(Default)]
pub struct Stacks(Vec<StackRow>);

#[derive(Clone, Copy, Default)]
struct StackRow {
    words: Words,
    /// For each byte of the word, the lanes that have written it, and with no undefined bit.
    defined: [Lanes; 4],
}

#[derive(Clone, Copy, Default)]
pub struct Byte {
    pub value: u8,
    pub is_defined: bool,
}

impl StackRow {
    /// For the bytes of an access at this offset in the word, and likewise below.
    #[inline(always)]
    fn are_defined(&self, lanes: Lanes, offset: usize, size: usize) -> bool {
        let [a, b, c, d] = self.defined;
        let defined = if size >= 4 {
            a & b & c & d
        } else {
            self.defined[offset] & self.defined[offset + size - 1]
        };
        !(lanes - defined).any()
    }

    /// Returns the bits of those bytes.
    #[inline(always)]
    fn define(&mut self, lanes: Lanes, offset: usize, size: usize) -> u32 {
        if size >= 4 {
            self.defined.iter_mut().for_each(|defined| *defined |= lanes);
            return u32::MAX;
        }
        self.defined[offset] |= lanes;
        self.defined[offset + size - 1] |= lanes;
        !(u32::MAX << (8 * size)) << (8 * offset)
    }

    #[inline(always)]
    fn take(&mut self, other: &Self, lanes: Lanes) {
        rows::blend(&mut self.words, &other.words, lanes);
        for (own, theirs) in self.defined.iter_mut().zip(other.defined) {
            *own = (*own - lanes) | theirs & lanes;
        }
    }
}

/// If lanes are on various words of a short array that they have all filled: those words.
#[inline(always)]
fn defined_words<'a>(
    rows: &'a mut [StackRow],
    start: usize,
    spread: &Spread,
) -> Option<&'a mut [StackRow]> {
    let hull = spread.hull();
    if spread.pattern == Pattern::Same || spread.size != 4 || hull.len() > 4 * 64 {
        return None;
    }
    let rows = &mut rows[(start + hull.start) / 4..(start + hull.end) / 4];
    rows.iter().all(|row| row.are_defined(spread.lanes, 0, 4)).then_some(rows)
}

vectorised!(
    fn copy_rows(rows: &mut [StackRow], lanes: Lanes, from: Range<usize>, to: usize) {
        for (from, to) in from.zip(to..) {
            let source = rows[from];
            rows[to].take(&source, lanes);
        }
    }
);

impl Stacks {
    /// All of them, with at least this many bytes for each lane.
    #[inline(always)]
    fn rows(&mut self, bytes: usize) -> &mut [StackRow] {
        if 4 * self.0.len() < bytes {
            self.0.resize(bytes.div_ceil(4), StackRow::default());
        }
        &mut self.0
    }

    #[inline]
    pub fn peek(&self, lane: usize, byte: usize) -> Byte {
        self.0.get(byte / 4).map_or_else(Byte::default, |row| Byte {
            value: row.words[lane].to_le_bytes()[byte % 4],
            is_defined: row.defined[byte % 4].has(lane),
        })
    }

    #[inline]
    pub fn poke(&mut self, lane: usize, byte: usize, Byte { value, is_defined }: Byte) {
        let (row, shift) = (&mut self.rows(byte + 1)[byte / 4], byte % 4 * 8);
        row.words[lane] = row.words[lane] & !(0xff << shift) | u32::from(value) << shift;
        row.defined[byte % 4] -= Lanes::only(lane);
        row.defined[byte % 4] |= Lanes(u32::from(is_defined) << lane);
    }

    /// A row for each 32 bits of an access to the area that begins at `start`. Says whether all is defined.
    #[inline(always)]
    pub fn load(&mut self, start: usize, spread: &Spread, words: &mut [Words]) -> bool {
        let (rows, size) = (self.rows(start + spread.hull().end), spread.size as usize);
        if let Some(rows) = defined_words(rows, start, spread) {
            let offsets = spread.offsets();
            for lane in 0..32 {
                words[0][lane] = rows[(offsets[lane] - spread.ends[0]) as usize / 4].words[lane];
            }
            return true;
        }
        let mut is_defined = true;
        for (word, loaded) in words.iter_mut().enumerate().take(size.div_ceil(4)) {
            if spread.pattern == Pattern::Same {
                let (row, byte) =
                    (&rows[(start + spread.hull().start) / 4 + word], spread.hull().start % 4);
                is_defined &= row.are_defined(spread.lanes, byte, size);
                *loaded = rows::of(|lane| row.words[lane] >> (8 * byte));
                continue;
            }
            let offsets = spread.offsets();
            for lane in spread.lanes.iter() {
                let offset = start + offsets[lane] as usize;
                let row = &rows[offset / 4 + word];
                is_defined &= row.are_defined(Lanes::only(lane), offset % 4, size);
                loaded[lane] = row.words[lane] >> (offset % 4 * 8);
            }
        }
        is_defined
    }

    #[inline(always)]
    pub fn store(&mut self, start: usize, spread: &Spread, words: &[Words]) {
        let (rows, size) = (self.rows(start + spread.hull().end), spread.size as usize);
        if let Some(rows) = defined_words(rows, start, spread) {
            let offsets = spread.offsets();
            for lane in spread.lanes.iter() {
                rows[(offsets[lane] - spread.ends[0]) as usize / 4].words[lane] = words[0][lane];
            }
            return;
        }
        for (word, stored) in words.iter().enumerate().take(size.div_ceil(4)) {
            if spread.pattern == Pattern::Same {
                let (row, byte) =
                    (&mut rows[(start + spread.hull().start) / 4 + word], spread.hull().start % 4);
                let bits = row.define(spread.lanes, byte, size);
                let new =
                    rows::of(|lane| row.words[lane] & !bits | stored[lane] << (8 * byte) & bits);
                rows::blend(&mut row.words, &new, spread.lanes);
                continue;
            }
            let offsets = spread.offsets();
            for lane in spread.lanes.iter() {
                let offset = start + offsets[lane] as usize;
                let row = &mut rows[offset / 4 + word];
                let bits = row.define(Lanes::only(lane), offset % 4, size);
                row.words[lane] = row.words[lane] & !bits | stored[lane] << (offset % 4 * 8) & bits;
            }
        }
    }

    /// Between two places that do not overlap.
    pub fn copy(&mut self, lanes: Lanes, from: usize, to: usize, length: usize) {
        if (from | to | length).is_multiple_of(4) {
            return copy_rows(
                self.rows(from.max(to) + length),
                lanes,
                from / 4..(from + length) / 4,
                to / 4,
            );
        }
        for byte in 0..length {
            lanes.iter().for_each(|lane| self.poke(lane, to + byte, self.peek(lane, from + byte)));
        }
    }

    /// Forgets what these lanes have written from this byte on.
    pub fn forget_from(&mut self, lanes: Lanes, start: usize) {
        for byte in start..start.next_multiple_of(4) {
            lanes.iter().for_each(|lane| self.poke(lane, byte, Byte::default()));
        }
        let kept = start.div_ceil(4);
        match lanes {
            Lanes::ALL => self.0.truncate(kept),
            _ => self.0.iter_mut().skip(kept).for_each(|row| row.take(&StackRow::default(), lanes)),
        }
    }
}
