//! Moves a warp's bytes between an array and rows, one for each 32 bits of a lane's access.

use super::{Pattern, Spread, little_endian};
use crate::lanes::up_to;
use crate::rows::{self, Words, avx2_or, vectorised};

/// Each lane's 16 bytes, or as many as it has and then zeros.
pub type Pieces = [[u32; 4]; 32];

vectorised!(
    /// Idle lanes get anything.
    pub fn load_pieces(spread: &Spread, bytes: &[u8], pieces: &mut Pieces) {
        if spread.size == 16 {
            return gather::<16>(spread, bytes, bytemuck::cast_mut(pieces));
        }
        let mut words = [[0; 32]; 4];
        load(spread, bytes, &mut words);
        *pieces = rows::of(|lane| [words[0][lane], words[1][lane], 0, 0]);
    }

    pub fn store_pieces(spread: &Spread, bytes: &mut [u8], pieces: &Pieces) {
        match spread.size {
            16 => scatter::<16>(spread, bytes, bytemuck::cast_ref(pieces)),
            _ => {
                store(spread, bytes, &[rows::of(|it| pieces[it][0]), rows::of(|it| pieces[it][1])])
            }
        }
    }

    /// Idle lanes get anything.
    pub fn load(spread: &Spread, bytes: &[u8], words: &mut [Words; 4]) {
        match spread.size {
            1 => load_as::<1>(spread, bytes, words),
            2 => load_as::<2>(spread, bytes, words),
            4 => load_word(spread, bytes, &mut words[0]),
            8 => load_as::<8>(spread, bytes, words),
            _ => load_quads(spread, bytes, words.as_flattened_mut(), [0, 32, 64, 96]),
        }
    }

    /// From the four words of each lane to the rows that start at four places of `file`.
    pub fn load_quads(spread: &Spread, bytes: &[u8], file: &mut [u32], starts: [usize; 4]) {
        let mut gathered = None;
        let pieces = match pieces_of::<16>(spread, bytes, &mut gathered) {
            Ok(pieces) => pieces,
            Err(piece) => {
                for (n, start) in starts.into_iter().enumerate() {
                    file[start..][..32].copy_from_slice(&[word_of(piece, n); 32]);
                }
                return;
            }
        };
        for (octet, pieces) in pieces.as_chunks::<8>().0.iter().enumerate() {
            let rows: [[u32; 8]; 4] = avx2_or!(
                // The compiler takes several times the shuffles.
                {
                    use std::arch::x86_64::*;
                    let piece = |lane: usize| bytemuck::cast(pieces[lane]);
                    let pair = |lane: usize| _mm256_set_m128i(piece(lane + 4), piece(lane));
                    let [a, b, c, d] = [pair(0), pair(1), pair(2), pair(3)];
                    let [w, x] = [_mm256_unpacklo_epi32(a, b), _mm256_unpacklo_epi32(c, d)];
                    let [y, z] = [_mm256_unpackhi_epi32(a, b), _mm256_unpackhi_epi32(c, d)];
                    bytemuck::cast([
                        _mm256_unpacklo_epi64(w, x),
                        _mm256_unpackhi_epi64(w, x),
                        _mm256_unpacklo_epi64(y, z),
                        _mm256_unpackhi_epi64(y, z),
                    ])
                },
                std::array::from_fn(|n| pieces.map(|piece| word_of(&piece, n))),
            );
            for n in 0..4 {
                file[starts[n] + 8 * octet..][..8].copy_from_slice(&rows[n]);
            }
        }
    }

    pub fn store(spread: &Spread, bytes: &mut [u8], words: &[Words]) {
        match spread.size {
            1 => store_as::<1>(spread, bytes, words),
            2 => store_as::<2>(spread, bytes, words),
            4 => store_word(spread, bytes, &words[0]),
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
pub fn store_word(spread: &Spread, bytes: &mut [u8], words: &Words) {
    scatter::<4>(spread, bytes, bytemuck::cast_ref(words))
}

#[inline(always)]
fn word_of<const SIZE: usize>(piece: &[u8; SIZE], word: usize) -> u32 {
    little_endian(&piece[4 * word..][..SIZE.min(4)]) as u32
}

/// Each lane's bytes, or those that all of them have.
#[inline(always)]
fn pieces_of<'a, const SIZE: usize>(
    spread: &Spread,
    bytes: &'a [u8],
    room: &'a mut Option<[[u8; SIZE]; 32]>,
) -> Result<&'a [[u8; SIZE]; 32], &'a [u8; SIZE]> {
    let hull = bytes[spread.hull()].as_chunks().0;
    match (spread.pattern, hull.as_array::<32>()) {
        (Pattern::Same, _) => Err(&hull[0]),
        (Pattern::Packed, Some(all)) => Ok(all),
        _ => {
            let pieces = room.insert([[0; SIZE]; 32]);
            gather(spread, bytes, pieces);
            Ok(pieces)
        }
    }
}

#[inline(always)]
fn load_as<const SIZE: usize>(spread: &Spread, bytes: &[u8], words: &mut [Words; 4]) {
    let words = &mut words[..SIZE.div_ceil(4)];
    match pieces_of::<SIZE>(spread, bytes, &mut None) {
        Ok(pieces) => {
            for lane in up_to::<32>() {
                for (n, words) in words.iter_mut().enumerate() {
                    words[lane] = word_of(&pieces[lane], n);
                }
            }
        }
        Err(piece) => (0..words.len()).for_each(|n| words[n] = [word_of(piece, n); 32]),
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
        (Pattern::Scattered, _) if spread.octets == Pattern::Scattered => {
            gather_scattered(bytes, spread.scattered, pieces)
        }
        (Pattern::Scattered, _) => {
            for (octet, pieces) in pieces.as_chunks_mut::<8>().0.iter_mut().enumerate() {
                let held = bytes[spread.scattered[8 * octet] as usize..].as_chunks::<SIZE>().0;
                *pieces = match spread.octets {
                    Pattern::Same => [held[0]; 8],
                    _ => *held.first_chunk().expect("the access is in bounds"),
                }
            }
        }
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
        Pattern::Scattered if spread.octets == Pattern::Packed => {
            for (octet, pieces) in pieces.as_chunks::<8>().0.iter().enumerate() {
                let first = (spread.scattered[8 * octet] - spread.ends[0]) as usize / SIZE;
                hull[first..][..8].copy_from_slice(pieces);
            }
        }
        Pattern::Scattered => {
            for lane in spread.lanes.iter() {
                hull[(spread.scattered[lane] - spread.ends[0]) as usize / SIZE] = pieces[lane];
            }
        }
    }
}
