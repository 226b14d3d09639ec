//! Each exercise's inputs, launch, right answer and budget. Its lesson is in `gpu/exercises/start`.

use half::bf16;
use ndarray::{Array1, Array2, Array3, Axis, s};

use super::budget::{ATOMICS, BANK_CONFLICTS, LOAD_SECTORS, SECTORS, SHARED_LOADS, TIME};
use super::case::Case;
use super::shortcuts::Shortcut;
use crate::expected::Tolerance;
use crate::ops::random::Values;

pub struct Exercise {
    /// Such as `04_grid_2d`.
    stem: &'static str,
    pub start: &'static str,
    pub solution: &'static str,
    pub hint: &'static str,
    /// What it refuses, beside `unsafe`.
    pub shortcuts: &'static [Shortcut],
    /// The sizes that make a case, each with the length at which the kernel meets an edge.
    pub sides: &'static [(&'static str, usize)],
    /// Gets those sizes, and then ones.
    pub pose: fn(&mut Case, [usize; 3]),
}

impl Exercise {
    /// Such as `grid-2d`.
    pub fn name(&self) -> String {
        self.stem["01_".len()..].replace('_', "-")
    }

    /// From 1.
    pub fn number(&self) -> usize {
        self.stem[.."01".len()].parse().expect("a stem starts with its number")
    }

    /// Takes a name, a number or a file.
    pub fn find(word: &str) -> Option<&'static Self> {
        let word = word.rsplit(['/', '\\']).next()?.trim_end_matches(".rs").replace('_', "-");
        let is_meant = |it: &&Self| {
            word.parse() == Ok(it.number())
                || word == it.name()
                || word == it.stem.replace('_', "-")
        };
        EXERCISES.iter().find(is_meant)
    }

    /// Within a course.
    pub fn file(&self) -> String {
        format!("exercises/{}.rs", self.stem)
    }

    /// The first line of its lesson.
    pub fn title(&self) -> &'static str {
        let first = self.start.lines().next().unwrap_or_default();
        first.trim_start_matches("//! ").trim_end_matches('.')
    }
}

const THE_KITS_TREE: Shortcut = Shortcut {
    kind: "shortcut",
    paths: &["warp::sum", "warp::reduce", "warp::scan"],
    why: "that is the tree of shuffles which you are to write",
};

macro_rules! exercises {
    ($($stem:literal [$($side:ident: $edge:literal),*] $(without $shortcut:ident)? $hint:literal $pose:expr;)*) => {
        pub const EXERCISES: &[Exercise] = &[$(Exercise {
            stem: $stem,
            start: include_str!(concat!("../../../gpu/exercises/start/", $stem, ".rs")),
            solution: include_str!(concat!("../../../gpu/exercises/solved/", $stem, ".rs")),
            hint: $hint,
            shortcuts: &[$($shortcut)?],
            sides: &[$((stringify!($side), $edge)),*],
            pose: $pose,
        }),*];
    };
}

exercises! {
    "01_threads" [n: 4]
    "thread t reads a[t] and writes b[t]. It takes one line, and no loop"
    |case, [n, ..]| {
        let a = case.input("a", n);
        case.output("b", &(&a * &a));
        case.launch(1, n);
    };

    "02_blocks" [blocks: 4, threads: 32]
    "how many threads are there in all the blocks before this one?"
    |case, [blocks, threads, _]| {
        let (a, b) = (case.input("a", blocks * threads), case.input("b", blocks * threads));
        case.output("c", &(a - b));
        case.launch(blocks, threads);
    };

    "03_guard" [n: 32]
    "a thread whose index is not below x.len() should do nothing"
    |case, [n, ..]| {
        let factor = (n % 5 + 2) as f32;
        let (x, y) = (case.input("x", n), case.input("y", n));
        case.in_place(&(y + x * factor));
        case.number(factor);
        case.launch(n.div_ceil(32), 32);
    };

    "04_grid_2d" [rows: 4, cols: 8]
    "the row is global_idx().y and the column global_idx().x. Guard both. The last column is cols - 1"
    |case, [rows, cols, _]| {
        let a = case.input("a", [rows, cols]);
        case.output("b", &a.slice(s![.., ..;-1]));
        case.sizes(&[rows, cols]);
        case.cover([rows, cols], [4, 8], [4, 8]);
    };

    "05_row_stride" [rows: 4, cols: 8, spare: 2]
    "to come to row i, skip i whole rows of `a`, with their spare columns"
    |case, [rows, cols, spare]| {
        let a = case.input("a", [rows, cols + spare]);
        case.output("b", &a.slice(s![.., ..cols]));
        case.sizes(&[rows, cols, cols + spare]);
        case.cover([rows, cols], [4, 8], [4, 8]);
    };

    "06_grid_stride" [n: 256, blocks: 1]
    "turn the `if` into a loop that steps by grid_dim().x * block_dim().x"
    |case, [n, blocks, _]| {
        let a = case.compared_input("a", n);
        case.output("b", &a.mapv(|value| value.max(0.0)));
        case.launch(blocks, 32);
    };

    "07_coalescing" [n: 256]
    "share the elements out as the grid-stride loop does. A thread with none still writes its 0"
    |case, [n, ..]| {
        let a = case.input("a", n);
        case.parts("parts", 64, a.sum());
        case.launch(2, 32);
        case.allow(LOAD_SECTORS, 2 * sectors(n));
    };

    "08_shared_memory" [n: 64]
    "every thread fills its slot, even past the end of `a`. Which value is smaller than no other?"
    |case, [n, ..]| {
        let a = case.compared_input("a", n);
        let rank = |i: usize| a.iter().skip(i - i % 64).take(64).filter(|&&it| it < a[i]).count();
        case.output("smaller", &Array1::from_shape_fn(n, |i| rank(i) as f32));
        case.launch(n.div_ceil(64), 64);
        case.allow(LOAD_SECTORS, 3 * sectors(n));
    };

    "09_barriers" [n: 32, rounds: 3]
    "`sync` took `ring` away. What gives it back for the next round, once everybody has read it?"
    |case, [n, rounds, _]| {
        let round = |ring: Array1<f32>, _| Array1::from_shape_fn(n, |i| ring[i] + ring[(i + 1) % n]);
        let a = case.input("a", n);
        case.output("b", &(0..rounds).fold(a, round));
        case.sizes(&[rounds]);
        case.launch(1, n);
        case.allow(LOAD_SECTORS, 3 * sectors(n));
    };

    "10_early_return" [rows: 32, cols: 32]
    "let every thread stage its value and come to the barriers. Guard only the uses of `a` and `y`"
    |case, [rows, cols, _]| {
        let (a, x) = (case.input("a", [rows, cols]), case.input("x", cols));
        case.output("y", &a.dot(&x));
        case.sizes(&[rows, cols]);
        case.launch(rows.div_ceil(32), 32);
        case.allow(LOAD_SECTORS, rows * cols + rows.div_ceil(32) * 2 * sectors(cols));
    };

    "11_transpose" [rows: 32, cols: 32]
    "the square of `a` has its corner at row `left` and column `top`. Fill the tile, sync, then fill `b`"
    |case, [rows, cols, _]| {
        let a = case.input("a", [rows, cols]);
        case.output("b", &a.t());
        case.sizes(&[rows, cols]);
        case.cover([cols, rows], [32, 32], [8, 32]);
        case.allow(SECTORS, 4 * sectors(rows * cols));
    };

    "12_banks" [rows: 32, cols: 32]
    "a fourth argument to `Tile` puts that many unused slots after each row. Where is a column then?"
    |case, [rows, cols, _]| {
        row_sums(case, [rows, cols]);
        case.launch(rows.div_ceil(32), 32);
        case.allow(BANK_CONFLICTS, 0);
    };

    "13_reduction" [n: 256]
    "in each step: set your slot, sync, add slot t + half only if t < half, and sync again"
    |case, [n, ..]| {
        let a = case.input("a", n);
        case.output("sums", &a.axis_chunks_iter(Axis(0), 256).map(|run| run.sum()).collect::<Array1<_>>());
        in_runs(case, n, 40);
    };

    "14_shuffle" [rows: 2, cols: 64] without THE_KITS_TREE
    "add the sum of the lane 16 above, then 8, 4, 2 and 1. Every lane does so, outside the `if`"
    |case, [rows, cols, _]| {
        row_sums(case, [rows, cols]);
        case.launch(rows, 32);
        case.allow(SHARED_LOADS, 0);
        case.allow(ATOMICS, 0);
    };

    "15_atomics" [n: 32]
    "put `counts: &[Atomic<u32>]` in the place of the last two parameters, and use fetch_add(1)"
    |case, [n, ..]| {
        let mut counts = Array1::<u32>::zeros(10);
        for mark in case.input_of::<u8, _>("marks", n, Values::Uniform) {
            counts[usize::from(mark / 10)] += 1;
        }
        case.zeroed("counts", &counts);
        case.launch(n.div_ceil(32), 32);
        case.allow(LOAD_SECTORS, n);
    };

    "16_contention" [n: 512]
    "sum in a variable, pass that to block.sum after the loop, and let one thread do the fetch_add"
    |case, [n, ..]| {
        let (a, b) = (case.input("a", n), case.input("b", n));
        let total = case.input("total", 1);
        case.in_place(&(total + a.dot(&b)));
        case.launch(4, 128);
        case.allow(ATOMICS, 4);
        case.allow(LOAD_SECTORS, 4 * sectors(n));
    };

    "17_scan" [n: 256]
    "for d = 1, 2, 4 and so on: set your slot, sync, add slot t - d if there is one, and sync again"
    |case, [n, ..]| {
        let mut totals = case.input("a", n);
        (0..n).filter(|i| i % 256 > 0).for_each(|i| totals[i] += totals[i - 1]);
        case.output("totals", &totals);
        in_runs(case, n, 160);
    };

    "18_stencil" [n: 128]
    "slot s holds the element s - REACH after the block's first, or 0. Thread t sums 9 slots from slot t"
    |case, [n, ..]| {
        let a = case.input("a", n);
        let window = |i: usize| a.slice(s![i.saturating_sub(4)..n.min(i + 5)]).sum();
        case.output("b", &Array1::from_shape_fn(n, window));
        case.launch(n.div_ceil(128), 128);
        case.allow(LOAD_SECTORS, 2 * sectors(n));
    };

    "19_product" [rows: 16, inner: 4, cols: 16]
    "find and guard i and j as in grid-2d. Sum over r in a variable, and store it once"
    |case, shape| {
        product(case, shape, 16, [16, 16]);
    };

    "20_outer_product" [rows: 32, inner: 4, cols: 32]
    "for each r: stage a(top + t, r), load b(r, left + t), sync, add to all K sums, sync. Store at the end"
    |case, shape| {
        let blocks = product(case, shape, 32, [1, 32]);
        case.allow(LOAD_SECTORS, 48 * blocks * shape[1]);
    };

    "21_square_tiles" [rows: 16, inner: 16, cols: 16]
    "step r by SIDE. Fill both tiles, with zeros past the edges, sync both, add SIDE products, sync both"
    |case, shape| {
        let steps = product(case, shape, 16, [16, 16]) * shape[1].div_ceil(16);
        case.allow(LOAD_SECTORS, 112 * steps);
    };

    "22_register_tiles" [rows: 64, inner: 16, cols: 64]
    "for each r, copy a_full[(y + k * SPREAD, r)] and b_full[(r, x + k * SPREAD)] into two arrays of 4"
    |case, shape| {
        let steps = product(case, shape, 64, [16, 16]) * shape[1].div_ceil(16);
        case.allow(LOAD_SECTORS, 512 * steps);
        case.allow(SHARED_LOADS, 1536 * steps);
        case.allow(TIME, 6000 + 3000 * shape[1].div_ceil(16));
    };

    "23_batch" [batch: 2, rows: 4, cols: 8]
    "a block works on matrix block_idx().z, of all three tensors"
    |case, [batch, rows, cols]| {
        let (a, b) = (case.input("a", [batch, rows, cols]), case.input("b", [batch, cols, cols]));
        let element = |(z, i, j): (usize, usize, usize)| a.slice(s![z, i, ..]).dot(&b.slice(s![z, .., j]));
        case.output("c", &Array3::from_shape_fn(a.dim(), element));
        case.sizes(&[batch, rows, cols]);
        case.cover([rows, cols], [4, 8], [4, 8]);
        case.layers(batch);
    };

    "24_scatter" [n: 64]
    "the others start where the negative ones end. Every thread has to come to block.sum"
    |case, [n, ..]| {
        let mut values = case.compared_input("a", n).to_vec();
        values.chunks_mut(64).for_each(|run| run.sort_by_key(|&value| value >= 0.0));
        case.output("b", &Array1::from(values));
        case.launch(n.div_ceil(64), 64);
        case.allow(LOAD_SECTORS, 2 * sectors(n));
    };

    "25_online_softmax" [rows: 2, cols: 64]
    "write a function that merges two pairs. Fold your own values with it from (f32::MIN, 0.0), then reduce"
    |case, [rows, cols, _]| {
        // So large that `exp` overflows, or gives 0, unless the maximum is taken off.
        let scale = 16.0;
        let mut b = case.input("a", [rows, cols]) * scale;
        for mut row in b.rows_mut() {
            let max = row.fold(f32::MIN, |max, &x| max.max(x));
            row.mapv_inplace(|x| (x - max).exp());
            row /= row.sum();
        }
        case.output("b", &b);
        case.within(Tolerance { relative: 1e-4, absolute: 1e-30 });
        case.sizes(&[rows, cols]);
        case.number(scale);
        case.cover([rows, cols], [1, cols], [1, 64]);
        // A warp's 32 floats touch one sector more than they fill, unless their row starts on one.
        let extra = |i: usize| if (i * cols).is_multiple_of(8) { 0 } else { cols.div_ceil(32) };
        case.allow(LOAD_SECTORS, 2 * (0..rows).map(|i| sectors(cols) + extra(i)).sum::<usize>());
    };

    "26_tensor_cores" [rows: 64, inner: 64, cols: 64]
    "take a step for each SIDE of inner. This warp needs HALF rows of a_tile from y, and HALF columns of b_tile from x"
    |case, [rows, inner, cols]| {
        let a = case.input_of::<bf16, _>("a", [rows, inner], Values::Whole).mapv(f32::from);
        let b = case.input_of::<bf16, _>("b", [inner, cols], Values::Whole).mapv(f32::from);
        case.output("c", &a.dot(&b));
        // A `TensorOutput` comes with its length.
        case.sizes(&[rows * cols, rows, inner, cols]);
        let steps = case.cover([rows, cols], [64, 64], [1, 128]) * inner.div_ceil(64);
        case.allow(SHARED_LOADS, 256 * steps);
        // Rows that do not start on 4 bytes are loaded value by value.
        case.allow(LOAD_SECTORS, 6000 * steps);
    };
}

/// How many these floats fill.
fn sectors(floats: usize) -> usize {
    floats.div_ceil(8)
}

fn row_sums(case: &mut Case, [rows, cols]: [usize; 2]) {
    let a: Array2<f32> = case.input("a", [rows, cols]);
    case.output("sums", &a.sum_axis(Axis(1)));
    case.sizes(&[rows, cols]);
    case.allow(LOAD_SECTORS, 2 * sectors(rows * cols));
}

/// A block for each run of 256 values, with this many wavefronts to spend.
fn in_runs(case: &mut Case, n: usize, wavefronts: usize) {
    case.launch(n.div_ceil(256), 256);
    case.allow(SHARED_LOADS, wavefronts * n.div_ceil(256));
    case.allow(ATOMICS, 0);
    case.allow(LOAD_SECTORS, 2 * sectors(n));
}

/// Returns the number of blocks.
fn product(
    case: &mut Case,
    [rows, inner, cols]: [usize; 3],
    tile: usize,
    block: [u32; 2],
) -> usize {
    let (a, b) = (case.input("a", [rows, inner]), case.input("b", [inner, cols]));
    case.output("c", &a.dot(&b));
    case.sizes(&[rows, inner, cols]);
    case.cover([rows, cols], [tile, tile], block)
}
