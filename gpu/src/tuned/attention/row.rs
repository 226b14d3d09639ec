//! One query's attention, in f32 on the CUDA cores.
//!
//! A *team* of neighbouring lanes shares each key, with a packet of `WIDTH` columns to a lane. Several teams take the
//! keys in turn, and each keeps an online softmax of its own.

use core::mem::size_of;
use core::ops::Range;

use kit::prelude::*;
use kit::Vec4;

use super::scores::Scale;

/// 16 bytes of a row, which one instruction loads.
pub type Packet = Vec4<u32>;

/// One of the values in a packet of `T`s.
#[inline(always)]
fn column<T: Number>(Vec4(words): Packet, c: usize) -> f32 {
    let in_a_word = 4 / size_of::<T>();
    T::from_bits(words[c / in_a_word] >> (c % in_a_word * 16)).to_f32()
}

/// A thread's place among the teams.
#[derive(Clone, Copy)]
pub struct Team {
    pub number: usize,
    pub count: usize,
    /// A power of two, up to a warp.
    pub lanes: usize,
}

impl Team {
    pub const WHOLE_WARP: Self = Self { number: 0, count: 1, lanes: 32 };

    /// This lane's place in its team.
    #[inline(always)]
    pub fn member(self) -> usize {
        lane_id() & (self.lanes - 1)
    }
}

/// The state of an online softmax. The result is `acc / sum`.
pub struct Row<const WIDTH: usize> {
    /// The greatest product q · k.
    pub max: f32,
    pub sum: f32,
    pub acc: [f32; WIDTH],
}

/// `load` gives this lane's packet of a key and of its value. A team asks for `AT_ONCE` of them before it
/// waits for the first.
#[inline(always)]
pub fn attend<T: Number, const WIDTH: usize, const AT_ONCE: usize>(
    query: Packet,
    load: impl Fn(usize) -> [Packet; 2],
    keys: Range<usize>,
    scale: Scale,
    team: Team,
) -> Row<WIDTH> {
    let mut row = Row { max: f32::MIN, sum: 0.0, acc: [0.0; WIDTH] };
    let mut first = keys.start;
    while first < keys.end {
        let key_of = |n: usize| first + n * team.count + team.number;
        let mut loaded = [[Packet::default(); 2]; AT_ONCE];
        // The last key stands in for any past it, whose values might be NaN.
        unrolled!(n in 0..AT_ONCE => { loaded[n] = load(key_of(n).min(keys.end - 1)) });
        let mut products = [0.0; AT_ONCE];
        unrolled!(n in 0..AT_ONCE => {
            unrolled!(c in 0..WIDTH => {
                products[n] = column::<T>(query, c).mul_add(column::<T>(loaded[n][0], c), products[n]);
            });
        });
        let mut distance = team.lanes as u32 / 2;
        while distance > 0 {
            unrolled!(n in 0..AT_ONCE => { products[n] += warp::shuffle_xor(products[n], distance as usize) });
            distance /= 2;
        }
        let mut max = row.max;
        unrolled!(n in 0..AT_ONCE => {
            products[n] = if key_of(n) < keys.end { products[n] } else { f32::NEG_INFINITY };
            max = max.max(products[n]);
        });
        let fade = scale.weight(row.max, max);
        row = Row { max, sum: row.sum * fade, ..row };
        unrolled!(c in 0..WIDTH => { row.acc[c] *= fade });
        unrolled!(n in 0..AT_ONCE => {
            let weight = scale.weight(products[n], max);
            row.sum += weight;
            unrolled!(c in 0..WIDTH => { row.acc[c] = weight.mul_add(column::<T>(loaded[n][1], c), row.acc[c]) });
        });
        first += AT_ONCE * team.count;
    }
    row
}
