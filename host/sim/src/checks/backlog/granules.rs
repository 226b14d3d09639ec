//! A rough set of a shared array's bytes.

use std::ops::Range;

/// In bytes.
const GRANULE: usize = 16;

/// A bit for each granule.
#[derive(Default)]
pub struct Granules(Vec<u64>);

/// The words that some bytes have bits in, and those bits of the first and of the last.
#[inline(always)]
fn words(bytes: Range<usize>) -> ([usize; 2], [u64; 2]) {
    let (first, last) = (bytes.start / GRANULE, (bytes.end - 1) / GRANULE);
    ([first / 64, last / 64], [u64::MAX << (first % 64), u64::MAX >> (63 - last % 64)])
}

impl Granules {
    #[inline(always)]
    pub fn insert(&mut self, bytes: Range<usize>) {
        let ([first, last], [mut bits, of_last]) = words(bytes);
        if self.0.len() <= last {
            self.0.resize(last + 1, 0);
        }
        for word in &mut self.0[first..last] {
            *word |= std::mem::replace(&mut bits, u64::MAX);
        }
        self.0[last] |= bits & of_last;
    }

    #[inline(always)]
    pub fn any_in(&self, bytes: Range<usize>) -> bool {
        let ([mut word, last], [mut bits, of_last]) = words(bytes);
        while let Some(held) = self.0.get(word) {
            if word == last || held & bits != 0 {
                return held & bits & if word == last { of_last } else { u64::MAX } != 0;
            }
            (word, bits) = (word + 1, u64::MAX);
        }
        false
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
