//! Moves a warp's bytes between an array and rows, one for each 32 bits of a lane's access.

use super::{Pattern, Spread, little_endian};
use crate::lanes::up_to;
use crate::rows::{Words, vectorised};

vectorised!(
    /// Idle lanes get anything.
    pub fn load(spread: &Spread, bytes: &[u8], words: &mut [Words; 4]) {
        match spread.size {
            1 => load_as::<1>(spread, bytes, words),
            2 => load_as::<2>(spread, bytes, words),
            4 => load_word(spread, bytes, &mut words[0]),
            8 => load_as::<8>(spread, bytes, words),
            _ => load_as::<16>(spread, bytes, words),
        }
    }

    pub fn store(spread: &Spread, bytes: &mut [u8], words: &[Words]) {
        match spread.size {
            1 => store_as::<1>(spread, bytes, words),
            2 => store_as::<2>(spread, bytes, words),
            4 => scatter::<4>(spread, bytes, bytemuck::cast_ref(&words[0])),
            8 => store_as::<8>(spread, bytes, words),
            _ => store_as::<16>(spread, bytes, words),
        }
    }
);

#[inline(always)]
pub fn load_word(spread: &Spread, bytes: &[u8], words: &mut Words) {
    gather::<4>(spread, bytes, bytemuck::cast_mut(words))
}

#[inline(always)]
fn load_as<const SIZE: usize>(spread: &Spread, bytes: &[u8], words: &mut [Words; 4]) {
    let word =
        |piece: &[u8; SIZE], word: usize| little_endian(&piece[4 * word..][..SIZE.min(4)]) as u32;
    let (hull, words, mut gathered) =
        (bytes[spread.hull()].as_chunks().0, &mut words[..SIZE.div_ceil(4)], None);
    let pieces = match (spread.pattern, hull.as_array::<32>()) {
        (Pattern::Same, _) => {
            return (0..words.len()).for_each(|n| words[n] = [word(&hull[0], n); 32]);
        }
        (Pattern::Packed, Some(all)) => all,
        _ => {
            let pieces = gathered.insert([[0; SIZE]; 32]);
            gather(spread, bytes, pieces);
            pieces
        }
    };
    for lane in up_to::<32>() {
        for (n, words) in words.iter_mut().enumerate() {
            words[lane] = word(&pieces[lane], n);
        }
    }
}

#[inline(always)]
fn store_as<const SIZE: usize>(spread: &Spread, bytes: &mut [u8], words: &[Words]) {
    let (mut pieces, words) = ([[0; SIZE]; 32], &words[..SIZE.div_ceil(4)]);
    for lane in up_to::<32>() {
        for (n, words) in words.iter().enumerate() {
            pieces[lane][4 * n..][..SIZE.min(4)]
                .copy_from_slice(&words[lane].to_le_bytes()[..SIZE.min(4)]);
        }
    }
    scatter(spread, bytes, &pieces)
}

#[inline(always)]
fn gather<const SIZE: usize>(spread: &Spread, bytes: &[u8], pieces: &mut [[u8; SIZE]; 32]) {
    let hull = bytes[spread.hull()].as_chunks::<SIZE>().0;
    match (spread.pattern, hull.as_array()) {
        (Pattern::Same, _) => *pieces = [hull[0]; 32],
        (Pattern::Packed, Some(all)) => *pieces = *all,
        (Pattern::Packed, None) => {
            pieces[spread.lanes.first()..][..hull.len()].copy_from_slice(hull)
        }
        (Pattern::Scattered, _) => gather_scattered(bytes, spread.scattered, pieces),
    }
}

#[inline(never)]
fn gather_scattered<const SIZE: usize>(
    bytes: &[u8],
    offsets: &Words,
    pieces: &mut [[u8; SIZE]; 32],
) {
    // With its length known, the loop needs one test for each lane.
    let last = bytes.len().checked_sub(SIZE).expect("the access is in bounds");
    for lane in 0..32 {
        let offset = offsets[lane] as usize;
        assert!(offset <= last);
        pieces[lane].copy_from_slice(&bytes[offset..offset + SIZE]);
    }
}

/// Of lanes on one element, the last has its way.
#[inline(always)]
fn scatter<const SIZE: usize>(spread: &Spread, bytes: &mut [u8], pieces: &[[u8; SIZE]; 32]) {
    let hull = bytes[spread.hull()].as_chunks_mut::<SIZE>().0;
    match spread.pattern {
        Pattern::Same => hull[0] = pieces[spread.lanes.last()],
        Pattern::Packed if hull.len() == 32 => hull.copy_from_slice(pieces),
        Pattern::Packed => hull.copy_from_slice(&pieces[spread.lanes.first()..][..hull.len()]),
        Pattern::Scattered => {
            for lane in spread.lanes.iter() {
                hull[(spread.scattered[lane] - spread.ends[0]) as usize / SIZE] = pieces[lane];
            }
        }
    }
}
