//! Who owns each element of a [`TensorOutput`](crate::TensorOutput), whose page draws it.
//!
//! A window is cut into tiles for blocks, a tile into pieces for warps, and a piece into runs for
//! threads. Each level is a division of the index, so an element has one owner whatever the sides.

use crate::layout::for_axes;
use crate::panic::{blame, fail, Owner};
use crate::raster::{BottomUp, Raster};
use crate::thread::{
    block_dim, block_threads, block_warps, grid_dim, lane_id, position_of, thread_idx, warp_id,
    Deal, Dim3, WARP,
};
use crate::warp::last_lane;

/// Along w, z, y and x. A tensor of fewer axes has the last ones, and the compiler drops the rest.
type Axes = [usize; 4];

/// What a signature says of an output, by the attributes of these names. A launcher makes one too.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Cut<const R: usize> {
    /// The first index along each axis, and then one past the last.
    pub window: Option<[[usize; R]; 2]>,
    pub tile: Option<[usize; R]>,
    pub per_warp: Option<[usize; R]>,
    pub per_thread: Option<[usize; R]>,
}

impl<const R: usize> Cut<R> {
    pub(crate) const DEFAULT: Self =
        Self { window: None, tile: None, per_warp: None, per_thread: None };

    /// The grid that has a block for each tile.
    pub fn grid(self, shape: [usize; R], [x, y, z]: [usize; 3]) -> [usize; 3] {
        let [w, z, y, x] = self.of(shape, Dim3 { x, y, z }).tiles();
        [x, y, z.saturating_mul(w)]
    }

    /// Panics if the window leaves the shape, or a side is out of range.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn of(self, shape: [usize; R], block: Dim3) -> Partition {
        let [start, end] = self.window.unwrap_or([[0; R], shape]);
        for_axes!(axis in R => {
            if start[axis] > end[axis] || end[axis] > shape[axis] {
                let numbers = [start[axis], end[axis], axis, shape[axis]];
                fail("the window #..# is not within axis #, which has a side of #", numbers);
            }
        });
        let run = checked(self.per_thread.unwrap_or([1; R]));
        let (piece, owners) = match self.per_warp {
            Some(piece) => {
                let warps = div_ceil(block.x * block.y * block.z, WARP);
                (checked(piece), if R == 1 { [1, 1, 1, warps] } else { [1, 1, warps, 1] })
            }
            None => (run, [1, block.z, block.y, block.x]),
        };
        let tile = match self.tile {
            Some(tile) => checked(tile),
            None => padded(last::<R>(along(|a| (piece[a] * owners[a]).min(MAX_SIDE))), 1),
        };
        let (start, end, by_warps) = (padded(start, 0), padded(end, 1), self.per_warp.is_some());
        let (window, piece) = (along(|a| end[a] - start[a]), if by_warps { piece } else { tile });
        let (raster, bottom_up) = (Raster::ROW_BY_ROW, BottomUp::OFF);
        Partition { start, window, tile, piece, run, by_warps, raster, bottom_up }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Partition {
    /// The window's corner. The others are sides.
    start: Axes,
    window: Axes,
    tile: Axes,
    /// The whole tile, unless it is dealt `by_warps`.
    piece: Axes,
    run: Axes,
    by_warps: bool,
    pub raster: Raster,
    pub bottom_up: BottomUp,
}

/// Where an element lies in its tile.
struct Place {
    /// The number of its piece, row by row.
    piece: usize,
    /// Which run of that piece it is in.
    run: Axes,
    /// How many elements that run has along x, from this one on.
    rest: usize,
}

impl Partition {
    /// The first index of this block's first tile.
    #[inline(always)]
    pub fn corner<const R: usize>(self) -> [usize; R] {
        let own = self.first_tile();
        last(along(|a| self.start[a] + own[a] * self.tile[a]))
    }

    /// Calls `visit` with the index of every `step`-th element along each row of this thread's runs,
    /// and with how many elements the row has from there on.
    #[inline(always)]
    pub fn for_each<const R: usize>(self, step: usize, mut visit: impl FnMut([usize; R], usize)) {
        let own = self.first_tile();
        let mut tile = along(|a| own[a] * self.tile[a]);
        while tile[3] < self.window[3] {
            let tile_end = along(|a| self.window[a].min(tile[a] + self.tile[a]));
            self.warps().each(volume(self.pieces()), |number| {
                let at = unravel(number, self.pieces());
                let piece = along(|a| tile[a] + at[a] * self.piece[a]);
                let piece_end = along(|a| tile_end[a].min(piece[a] + self.piece[a]));
                let (deals, counts) = self.threads();
                each_of(deals, counts, |at| {
                    let at = if self.by_warps { unravel(at[3], self.runs()) } else { at };
                    let run = along(|a| piece[a] + at[a] * self.run[a]);
                    let [w, z, y, x] = self.run;
                    each_of([Deal::ALL; 4], [w, z, y, div_ceil(x, step)], |[w, z, y, x]| {
                        let index = [run[0] + w, run[1] + z, run[2] + y, run[3] + x * step];
                        if all(|a| index[a] < piece_end[a]) {
                            let rest = (self.run[3] - x * step).min(piece_end[3] - index[3]);
                            visit(last(along(|a| self.start[a] + index[a])), rest);
                        }
                    });
                });
            });
            tile[3] += grid_dim().x * self.tile[3];
        }
    }

    /// How many elements this thread's run has along the last axis, from this one on, and whether
    /// the window's edge is what ends it. Panics unless the thread owns the element.
    #[inline(always)]
    #[track_caller]
    pub fn require<const R: usize>(self, index: [usize; R]) -> (usize, bool) {
        let in_window = along(|a| padded(index, 0)[a].wrapping_sub(self.start[a]));
        if !all(|a| in_window[a] < self.window[a]) {
            blame(index, Owner::NOBODY, OUTSIDE_WINDOW);
        }
        let in_tile = self.in_own_tile(in_window);
        let (Place { piece, run, rest }, (deals, _)) = (self.place(in_tile), self.threads());
        let run = if self.by_warps { [0, 0, 0, ravel(run, self.runs())] } else { run };
        let is_in_tile = all(|a| in_tile[a] < self.tile[a]);
        if !(is_in_tile && self.warps().gets(piece) && all(|a| deals[a].gets(run[a]))) {
            let words = "this output belongs to @; write this thread's own, as `fill` does, or change the owners with \
                #[tile], #[per_warp], #[per_thread] or #[window], or take a `Scatter`";
            blame(index, self.owner(in_window), words);
        }
        let to_edge = self.window[3] - in_window[3];
        (rest.min(to_edge), to_edge <= rest)
    }

    /// How many of these rows and columns, from this element on, lie before the window's end. Panics
    /// unless those are all in one of this warp's pieces.
    #[inline(always)]
    #[track_caller]
    pub fn require_piece<const R: usize>(
        self,
        index: [usize; R],
        [rows, cols]: [usize; 2],
    ) -> [usize; 2] {
        if !self.by_warps {
            fail(
                "`store_tile` needs an output that has `per_warp` pieces, such as # × #",
                [rows, cols, 0, 0],
            );
        }
        if !all(|a| padded(index, 0)[a] < self.start[a] + self.window[a]) {
            return [0; 2];
        }
        let in_window = along(|a| padded(index, 0)[a].wrapping_sub(self.start[a]));
        if !all(|a| in_window[a] < self.window[a]) {
            blame(index, Owner::NOBODY, OUTSIDE_WINDOW);
        }
        let in_tile = self.in_own_tile(in_window);
        if !(all(|a| in_tile[a] < self.tile[a]) && self.warps().gets(self.place(in_tile).piece)) {
            let words =
                "this output belongs to the warp of @; store a tile in this warp's own piece: \
                those of #[per_warp] go to the warps row by row";
            blame(index, self.owner(in_window), words);
        }
        let sides = along(|a| [1, 1, rows, cols][a].min(self.window[a] - in_window[a]));
        let in_piece = along(|a| (in_tile[a] as u32 % self.piece[a] as u32) as usize);
        if !all(|a| {
            in_piece[a] + sides[a] <= self.piece[a] && in_tile[a] + sides[a] <= self.tile[a]
        }) {
            let message = "a tile of # × # reaches out of this warp's piece, which is # × #";
            fail(message, [rows, cols, self.piece[2], self.piece[3]]);
        }
        [sides[2], sides[3]]
    }

    /// Where an element lies in its tile, if that is this block's. Otherwise, somewhere outside a tile.
    #[inline(always)]
    fn in_own_tile(self, in_window: Axes) -> Axes {
        let own = self.first_tile();
        let mut in_tile = along(|a| in_window[a].wrapping_sub(own[a] * self.tile[a]));
        // The block's first tile is the usual one, and takes no division to find.
        if in_tile[3] >= self.tile[3] && (in_window[3] / self.tile[3]) % grid_dim().x == own[3] {
            in_tile[3] = in_window[3] % self.tile[3];
        }
        in_tile
    }

    #[inline(always)]
    fn owner(self, in_window: Axes) -> Owner {
        let [w, z, y, x] = along(|a| in_window[a] / self.tile[a]);
        let block = Dim3 { x: x % grid_dim().x, y, z: w * self.tiles()[1] + z };
        let Place { piece, run, .. } = self.place(along(|a| in_window[a] % self.tile[a]));
        let thread = if self.by_warps {
            let warp = piece % block_warps();
            let lanes = WARP.min(block_threads() - warp * WARP);
            position_of(warp * WARP + ravel(run, self.runs()) % lanes)
        } else {
            let size = block_dim();
            Dim3 { x: run[3] % size.x, y: run[2] % size.y, z: run[1] % size.z }
        };
        Owner::new(thread, self.raster.block_of(self.bottom_up.block_of(block)))
    }

    #[inline(always)]
    fn place(self, in_tile: Axes) -> Place {
        // Sides fit in 32 bits, in which a GPU divides much faster.
        let divided = |n: Axes, by: Axes| along(|a| (n[a] as u32 / by[a] as u32) as usize);
        let piece = if self.by_warps { divided(in_tile, self.piece) } else { [0; 4] };
        let in_piece = along(|a| in_tile[a] - piece[a] * self.piece[a]);
        let run = divided(in_piece, self.run);
        let end = self.piece[3].min((run[3] + 1) * self.run[3]);
        let rest = end.wrapping_sub(in_piece[3]).min(self.tile[3].wrapping_sub(in_tile[3]));
        Place { piece: ravel(piece, self.pieces()), run, rest }
    }

    /// This block's, in tiles. The grid's z counts through both w and z.
    #[inline(always)]
    fn first_tile(self) -> Axes {
        let Dim3 { x, y, z } = self.bottom_up.tile(self.raster.tile());
        let along_z = self.tiles()[1].max(1);
        if self.window[0] <= 1 {
            [0, z, y, x]
        } else {
            [z / along_z, z % along_z, y, x]
        }
    }

    /// How a tile's pieces are dealt.
    #[inline(always)]
    fn warps(self) -> Deal {
        if self.by_warps {
            Deal { hand: warp_id(), hands: block_warps() }
        } else {
            Deal::ALL
        }
    }

    /// How a piece's runs are dealt along each axis, and how many there are. To a warp's lanes they
    /// are one long row.
    #[inline(always)]
    fn threads(self) -> ([Deal; 4], Axes) {
        if self.by_warps {
            let lanes = Deal { hand: lane_id(), hands: last_lane() + 1 };
            return ([Deal::ALL, Deal::ALL, Deal::ALL, lanes], [1, 1, 1, volume(self.runs())]);
        }
        let (at, size) = (thread_idx(), block_dim());
        let deal = |hand, hands| Deal { hand, hands };
        ([Deal::ALL, deal(at.z, size.z), deal(at.y, size.y), deal(at.x, size.x)], self.runs())
    }

    #[inline(always)]
    fn tiles(self) -> Axes {
        along(|a| div_ceil(self.window[a], self.tile[a]))
    }

    #[inline(always)]
    fn pieces(self) -> Axes {
        along(|a| if self.by_warps { div_ceil(self.tile[a], self.piece[a]) } else { 1 })
    }

    #[inline(always)]
    fn runs(self) -> Axes {
        along(|a| div_ceil(self.piece[a], self.run[a]))
    }
}

const OUTSIDE_WINDOW: &str =
    "this output belongs to no thread; widen its #[window], or take a `Scatter`";

/// Within this limit, a block's number times a side cannot overflow.
const MAX_SIDE: usize = u32::MAX as usize;

#[inline(always)]
#[track_caller]
pub(crate) fn tile_side(side: usize) -> usize {
    if side == 0 || side > MAX_SIDE {
        fail("a tile cannot have a side of #", [side, 0, 0, 0]);
    }
    side
}

#[inline(always)]
#[track_caller]
fn checked<const R: usize>(sides: [usize; R]) -> Axes {
    let [w, z, y, x] = padded(sides, 1);
    [tile_side(w), tile_side(z), tile_side(y), tile_side(x)]
}

#[inline(always)]
fn along(value: impl Fn(usize) -> usize) -> Axes {
    [value(0), value(1), value(2), value(3)]
}

#[inline(always)]
fn all(holds: impl Fn(usize) -> bool) -> bool {
    holds(0) & holds(1) & holds(2) & holds(3)
}

#[inline(always)]
fn padded<const R: usize>(values: [usize; R], padding: usize) -> Axes {
    along(|a| if a + R < 4 { padding } else { values[a + R - 4] })
}

#[inline(always)]
fn last<const R: usize>(values: Axes) -> [usize; R] {
    let mut last = [0; R];
    for_axes!(axis in R => { last[axis] = values[axis + 4 - R] });
    last
}

#[inline(always)]
pub(crate) fn div_ceil(n: usize, by: usize) -> usize {
    n / by + usize::from(n % by != 0)
}

#[inline(always)]
fn volume([w, z, y, x]: Axes) -> usize {
    w.wrapping_mul(z).wrapping_mul(y).wrapping_mul(x)
}

/// The number of a cell, row by row.
#[inline(always)]
fn ravel(cell: Axes, counts: Axes) -> usize {
    (0..4).fold(0, |number, a| number.wrapping_mul(counts[a]).wrapping_add(cell[a]))
}

/// The cell of a number. An axis of one cell costs no division.
#[inline(always)]
#[allow(unused_assignments)]
fn unravel(mut number: usize, counts: Axes) -> Axes {
    let mut cell = [0; 4];
    for_axes!(step in 4 => {
        let a = 3 - step;
        let is_outermost = all(|outer| outer >= a || counts[outer] == 1);
        (cell[a], number) =
            if is_outermost { (number, 0) } else { (number % counts[a], number / counts[a]) };
    });
    cell
}

/// Calls `visit` with each cell that these deals give to this thread.
#[inline(always)]
fn each_of(deals: [Deal; 4], counts: Axes, mut visit: impl FnMut(Axes)) {
    deals[0].each(counts[0], |w| {
        deals[1].each(counts[1], |z| {
            deals[2].each(counts[2], |y| deals[3].each(counts[3], |x| visit([w, z, y, x])));
        });
    });
}
