//! The file of registers, as one call of one warp sees it.
//!
//! An index register's row has a header, in which some or all of its lanes may be
//! [compressed](crate::deltas). They are written out only for an instruction that needs each lane.

use crate::deltas::{Compressed, Dictionary, UNIFORM};
use crate::home::Home;
use crate::lanes::Lanes;
use crate::memory::Addresses;
use crate::rows::{self, Row, Words, avx2_or, vectorised};

#[derive(Clone, Copy, Default)]
pub struct Header {
    base: u64,
    /// Those whose values it gives.
    lanes: Lanes,
    deltas: u16,
    /// Whether the row itself lacks them.
    is_stale: bool,
}

impl Header {
    /// For a row that holds these values already.
    pub fn beside(Compressed { base, deltas }: Compressed) -> Self {
        Self { base, lanes: Lanes::ALL, deltas, is_stale: false }
    }
}

/// Any row can be read or written at either width.
pub struct Rows<'a> {
    pub file: &'a mut [u64],
    /// The warp's own.
    pub headers: &'a mut [Header],
    pub dictionary: &'a mut Dictionary,
    pub frame: usize,
}

impl Rows<'_> {
    #[inline(always)]
    pub fn in_frame(&mut self, frame: usize) -> Rows<'_> {
        Rows { file: self.file, headers: self.headers, dictionary: self.dictionary, frame }
    }

    #[inline(always)]
    fn header(&self, home: Home) -> &Header {
        &self.headers[home.header()]
    }

    #[inline(always)]
    fn header_mut(&mut self, home: Home) -> &mut Header {
        &mut self.headers[home.header()]
    }

    #[inline(always)]
    fn is_stale(&self, home: Home) -> bool {
        home.is_index() && self.header(home).is_stale
    }

    /// A value, and the lanes for which that holds.
    #[inline(always)]
    pub fn compressed_part(&self, home: Home) -> (Compressed, Lanes) {
        let Header { base, lanes, deltas, .. } = *self.header(home);
        (Compressed { base, deltas }, lanes)
    }

    /// None unless it is for all these lanes.
    #[inline(always)]
    pub fn compressed(&self, home: Home, lanes: Lanes) -> Option<Compressed> {
        let (value, held) = self.compressed_part(home);
        if (lanes - held).any() { None } else { Some(value) }
    }

    /// None unless it is plain that all these lanes have one value.
    #[inline(always)]
    pub fn uniform(&self, home: Home, lanes: Lanes) -> Option<u64> {
        let Some(Compressed { base, deltas: UNIFORM }) = self.compressed(home, lanes) else {
            return None;
        };
        Some(base)
    }

    #[inline(always)]
    pub fn row(&self, home: Home) -> Row {
        if self.is_stale(home) { expanded_row(self, home) } else { self.stored_row(home) }
    }

    #[inline(always)]
    fn stored_row(&self, home: Home) -> Row {
        if home.is_wide() {
            return *rows::wide(self.file, home.at(self.frame));
        }
        let words = rows::narrow(self.file, home.at(self.frame));
        rows::of(|lane| words[lane].into())
    }

    #[inline(always)]
    pub fn words(&self, home: Home) -> Words {
        if home.is_wide() || self.is_stale(home) {
            expanded_words(self, home)
        } else {
            *rows::narrow(self.file, home.at(self.frame))
        }
    }

    #[inline(always)]
    pub fn lane(&self, home: Home, lane: usize) -> u64 {
        let value = match self.compressed(home, Lanes::only(lane)) {
            Some(it) => {
                it.base.wrapping_add_signed(self.dictionary[it.deltas].of_lanes[lane].into())
            }
            None => return self.stored(home).of(lane),
        };
        if home.is_wide() { value } else { (value as u32).into() }
    }

    #[inline(always)]
    fn stored(&self, home: Home) -> Addresses<'_> {
        match home.is_wide() {
            true => Addresses::Wide(rows::wide(self.file, home.at(self.frame))),
            false => Addresses::Narrow(rows::narrow(self.file, home.at(self.frame))),
        }
    }

    #[inline(always)]
    pub fn addresses(&mut self, home: Home, lanes: Lanes) -> Addresses<'_> {
        if let Some(Compressed { base, deltas }) = self.compressed(home, lanes) {
            let deltas = &self.dictionary[deltas];
            let ends = [deltas.least, deltas.most].map(|it| base.wrapping_add_signed(it.into()));
            // One that wraps round is rare enough to be written out.
            if home.is_wide() || (ends[0] | ends[1]) >> 32 == 0 {
                return Addresses::Compressed(base, &self.dictionary[self.header(home).deltas]);
            }
        }
        self.expand(home);
        self.stored(home)
    }

    /// Those of these lanes in which a predicate has this value.
    #[inline(always)]
    pub fn lanes_where(&self, home: Home, wanted: bool, lanes: Lanes) -> Lanes {
        let set = match self.uniform(home, lanes) {
            Some(value) => Lanes((value as u32 & 1).wrapping_neg()),
            None => lanes_set(self, home),
        };
        if wanted { lanes & set } else { lanes - set }
    }

    /// Makes the row itself hold every lane's value.
    #[inline(always)]
    pub fn expand(&mut self, home: Home) {
        if self.is_stale(home) {
            expand(self.file, self.headers, self.dictionary, home, self.frame)
        }
    }

    /// For lanes that are about to be written in the row itself.
    #[inline(always)]
    pub fn decompress(&mut self, home: Home, lanes: Lanes) {
        if home.is_index() {
            let header = self.header_mut(home);
            header.lanes -= lanes;
            header.is_stale &= header.lanes.any();
        }
    }

    /// To an index register, by an instruction with no guard. The base has no more bits than the row.
    #[inline(always)]
    pub fn write_compressed(&mut self, home: Home, lanes: Lanes, value: Compressed) {
        match lanes == Lanes::ALL || !home.is_kept() {
            true => *self.header_mut(home) = Header { is_stale: true, ..Header::beside(value) },
            false => self.write_compressed_part(home, lanes, value.base, value.deltas),
        }
    }

    #[inline(never)]
    fn write_compressed_part(&mut self, home: Home, mut lanes: Lanes, base: u64, deltas: u16) {
        match self.compressed_part(home) {
            (old, held) if old == (Compressed { base, deltas }) => lanes |= held,
            (_, held) if (held - lanes).any() => self.expand(home),
            _ => {}
        }
        *self.header_mut(home) = Header { base, lanes, deltas, is_stale: true };
    }

    /// To any register.
    #[inline(always)]
    pub fn write_uniform(&mut self, home: Home, lanes: Lanes, value: u64) {
        let value = if home.is_wide() { value } else { (value as u32).into() };
        match home.is_index() {
            true => self.write_compressed_part(home, lanes, value, UNIFORM),
            false => self.write(home, lanes, &[value; 32]),
        }
    }

    #[inline(always)]
    pub fn write(&mut self, home: Home, lanes: Lanes, values: &Row) {
        self.decompress(home, lanes);
        match home.is_wide() {
            true => rows::blend(rows::wide_mut(self.file, home.at(self.frame)), values, lanes),
            false => self.write_narrow(home, lanes, &rows::of(|lane| values[lane] as u32)),
        }
    }

    #[inline(always)]
    pub fn write_words(&mut self, home: Home, lanes: Lanes, values: &Words) {
        self.decompress(home, lanes);
        match home.is_wide() {
            true => self.write_widened(home, lanes, values),
            false => self.write_narrow(home, lanes, values),
        }
    }

    #[inline(never)]
    fn write_widened(&mut self, home: Home, lanes: Lanes, values: &Words) {
        self.write(home, lanes, &rows::of(|lane| values[lane].into()))
    }

    #[inline(always)]
    pub fn copy(&mut self, from: Home, to: Home, lanes: Lanes) {
        match to.is_wide() {
            true => self.write(to, lanes, &self.row(from)),
            false => self.write_words(to, lanes, &self.words(from)),
        }
    }

    #[inline(always)]
    fn write_narrow(&mut self, home: Home, lanes: Lanes, values: &Words) {
        rows::blend(rows::narrow_mut(self.file, home.at(self.frame)), values, lanes)
    }
}

vectorised!(
    fn expand(
        file: &mut [u64],
        headers: &mut [Header],
        dictionary: &Dictionary,
        home: Home,
        frame: usize,
    ) {
        let at = home.at(frame);
        let header = &mut headers[home.header()];
        let (Header { base, lanes, .. }, deltas) = (*header, &dictionary[header.deltas]);
        header.is_stale = false;
        match home.is_wide() {
            true => rows::blend(rows::wide_mut(file, at), &deltas.row(base), lanes),
            false => rows::blend(rows::narrow_mut(file, at), &deltas.words(base as u32), lanes),
        }
    }

    fn lanes_set(rows: &Rows, predicate: Home) -> Lanes {
        let words = rows.words(predicate);
        avx2_or!(
            {
                use std::arch::x86_64::*;
                let signs = |octet: [u32; 8]| {
                    let moved = _mm256_slli_epi32::<31>(bytemuck::cast(octet));
                    _mm256_movemask_ps(bytemuck::cast(moved)) as u8
                };
                let [a, b, c, d] = bytemuck::cast(words);
                Lanes(u32::from_le_bytes([signs(a), signs(b), signs(c), signs(d)]))
            },
            Lanes::ALL.matching(|lane| words[lane] & 1 != 0),
        )
    }

    fn expanded_row(rows: &Rows, home: Home) -> Row {
        if !home.is_wide() {
            let words = expanded_words(rows, home);
            return rows::of(|lane| words[lane].into());
        }
        let (mut row, (value, lanes)) = (rows.stored_row(home), rows.compressed_part(home));
        rows::blend(&mut row, &rows.dictionary[value.deltas].row(value.base), lanes);
        row
    }

    /// The lower 32 bits.
    fn expanded_words(rows: &Rows, home: Home) -> Words {
        let mut words = match rows.stored(home) {
            Addresses::Narrow(words) => *words,
            wide => rows::of(|lane| wide.of(lane) as u32),
        };
        if rows.is_stale(home) {
            let (Compressed { base, deltas }, lanes) = rows.compressed_part(home);
            rows::blend(&mut words, &rows.dictionary[deltas].words(base as u32), lanes);
        }
        words
    }
);
