//! Threads that are a fixed stride apart, and wrap round their array, sweep over it again and again.
//! How soon they come back to a line is a matter of arithmetic, which no sample is long enough to see.

use warplab_sim::profiling::Offsets;

const LINE_BYTES: u64 = 128;
/// The search gives up here.
const MOST_SWEEPS: u64 = 1 << 12;

/// Of one array's reads or writes, by the first instruction that makes any.
#[derive(Clone, Copy, Default)]
pub enum Stride {
    #[default]
    Unseen,
    /// Thread n of the grid is at `origin + n * bytes`, modulo the array's size.
    Fixed {
        tally: u32,
        origin: u64,
        bytes: u64,
        has_wrapped: bool,
    },
    Irregular,
}

impl Stride {
    /// For a whole warp, whose lane 0 is this thread of the grid.
    pub fn note(&mut self, tally: u32, thread: u64, offsets: &Offsets, size: u64) {
        let step = |pair: &[i64]| (pair[1] - pair[0]).rem_euclid(size as i64) as u64;
        let bytes = step(offsets);
        let reach = u128::from(thread) * u128::from(bytes);
        let origin = (offsets[0] as u64 + size - (reach % u128::from(size)) as u64) % size;
        let had_wrapped = match *self {
            Self::Unseen => false,
            Self::Fixed { tally: first, .. } if first != tally => return,
            Self::Fixed { origin: known, bytes: stride, has_wrapped, .. }
                if (known, stride) == (origin, bytes) =>
            {
                has_wrapped
            }
            _ => return *self = Self::Irregular,
        };
        *self = match bytes >= LINE_BYTES && offsets.windows(2).all(|pair| step(pair) == bytes) {
            true => Self::Fixed {
                tally,
                origin,
                bytes,
                has_wrapped: had_wrapped || reach >= size.into(),
            },
            false => Self::Irregular,
        };
    }

    /// How many sweeps pass until a line is used again. One, unless that is known to be more.
    pub fn sweeps_between_uses(self, size: u64) -> f64 {
        let Self::Fixed { bytes, has_wrapped: true, .. } = self else { return 1.0 };
        // Each sweep starts `size` further along the stride than the one before.
        let is_back = |sweeps: &u64| {
            let shift = sweeps * (size % bytes) % bytes;
            shift.min(bytes - shift) < LINE_BYTES
        };
        (1..MOST_SWEEPS).find(is_back).unwrap_or(MOST_SWEEPS) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of floats in an array of 2²⁶.
    fn sweeps(index: impl Fn(i64) -> i64) -> f64 {
        let (size, mut stride) = (4 << 26, Stride::default());
        for thread in [0, 32, 1 << 20, 3 << 22] {
            let offsets = std::array::from_fn(|lane| 4 * index(thread + lane as i64) % size);
            stride.note(0, thread as u64, &offsets, size as u64);
        }
        stride.sweeps_between_uses(size as u64)
    }

    #[test]
    fn a_stride_comes_back_when_a_walk_along_it_does() {
        for stride in [33, 1025, 4097, 40503] {
            let is_near_start = |reach: &i64| (reach + 31) % (1 << 26) < 63;
            let reach = (1..).map(|thread| thread * stride).find(is_near_start).unwrap();
            assert_eq!(sweeps(|thread| thread * stride), ((reach + 31) >> 26) as f64, "{stride}");
        }
    }

    #[test]
    fn nothing_is_known_of_other_accesses() {
        assert_eq!(sweeps(|thread| thread * 1025 + (thread >> 20)), 1.0);
        assert_eq!(sweeps(|thread| thread * thread), 1.0);
    }
}
