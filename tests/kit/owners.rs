//! What the kernels of `owner_kernels.rs` have to give.

use std::array::from_fn;

use warplab::ndarray::{Array1, Array2, Array3, Array5, array, s};
use warplab::{Call, Device, Fault, FaultKind, Ptx};

use super::crates::Mine;

pub const SOURCE: &str = include_str!("owner_kernels.rs");

pub fn check_results(ptx: &Ptx, device: &Device) {
    let launch = |call: Call, grid, block| {
        assert_eq!(call.launch(device, grid, block).unwrap().faults, []);
    };
    let a = Array3::from_shape_fn((3, 4, 4), |(z, i, j)| (z * z + 5 * i + j) as f32);
    let mut out = Array3::<f32>::zeros((3, 4, 4));
    let call = ptx.kernel("batched").slice("a", &a).output("out", &mut out).length();
    launch(call.value(3_usize), [1, 1, 3], [4, 4, 1]);
    assert!(a.outer_iter().zip(out.outer_iter()).all(|(a, out)| a.t().dot(&a) == out));

    let mut cache = Array2::<f32>::zeros((5, 4));
    launch(append(ptx, &mut cache, 3, 3), [1; 3], [4, 1, 1]);
    assert_eq!(cache, Array2::from_shape_fn((5, 4), |(i, _)| f32::from(i == 3)));

    let a = Array2::from_shape_fn((6, 32), |(i, j)| ((j + 5 * i) % 32 + i) as f32);
    let (mut y, mut largest) = (Array1::<f32>::zeros(6), Array1::<u32>::zeros(6));
    let call = ptx.kernel("warp_per_row").slice("a", &a).output("y", &mut y).length();
    launch(call.output("largest", &mut largest).length(), [2, 1, 1], [128, 1, 1]);
    assert_eq!((y, largest), (a.dot(&Array1::ones(32)), array![31, 26, 21, 16, 11, 6]));

    let (a, mut at) = (Array1::from_shape_fn(70, |i| (i % 41) as f64), array![0_u32]);
    launch(ptx.kernel("argmax").slice("a", &a).output("at", &mut at).length(), [1; 3], [70, 1, 1]);
    assert_eq!(at, array![40]);

    let (x, mut y) = (Array1::range(0.0_f32, 131.0, 1.0), Array1::<f32>::zeros(131));
    let call = ptx.kernel("four_each").slice("x", &x).output("y", &mut y).length();
    launch(call.value(0_usize), [2, 1, 1], [32, 1, 1]);
    assert_eq!(y, x + 1.0);

    for cols in [16, 19] {
        let a = Array2::from_shape_fn((9, cols), |(i, j)| (100 * i + j) as u16);
        let mut b = Array2::<u16>::zeros(a.dim());
        let call = ptx.kernel("eight_halves").slice("a", &a).output("b", &mut b).length();
        launch(call.value(9_usize).value(cols), [1, 3, 1], [2, 4, 1]);
        assert_eq!(a, b);
    }

    let a = Array2::from_shape_fn((32, 4), |(i, j)| (4 * i + j) as f32);
    let mut b = Array2::<f32>::zeros((32, 4));
    let call = ptx.kernel("quads").input("a", &a).value(32_usize).output("b", &mut b);
    launch(call.value(32_usize), [1; 3], [32, 1, 1]);
    assert_eq!(b, a.slice(s![..;-1, ..]));

    let (a, mut b) = (array![1_u32, 2, 3, 4, 5, 6], Array1::<u32>::zeros(8));
    launch(strided(ptx, &a, &mut b, [[0, 2], [1, 3]]), [1; 3], [4, 4, 1]);
    assert_eq!(b, array![1, 1, 0, 3, 3, 0, 5, 5]);

    let places = Array1::from_shape_fn(100, |i| (i * 37 % 100) as u32);
    for (entry, bytes) in [("bytes", 1), ("triples", 6), ("words", 4), ("quads", 16)] {
        let values = Array2::from_shape_fn((100, bytes), |(i, n)| (i + 7 * n) as u8);
        let mut out = Array2::<u8>::zeros(values.dim());
        let entry = format!("scatter_{entry}");
        let call = ptx.kernel(&entry).slice("places", &places);
        let call = call.input("values", &values).output("out", &mut out).value(100_usize);
        launch(call, [2, 1, 1], [32, 1, 1]);
        assert!((0..100).all(|i| out.row(places[i] as usize) == values.row(i)), "{entry}");
    }

    let mut out = Array1::<u32>::zeros(8192);
    launch(ptx.kernel("rotate").value(3_u32).output("out", &mut out).length(), [1; 3], [128, 1, 1]);
    assert_eq!(out, Array1::from_iter((300..8492).map(|i| i % 8192)));

    for cut in CUTS {
        let mut out = Array5::<u32>::zeros((3, 4, 7, 11, 3));
        launch(cut.call(ptx, &mut out, [3; 4]), cut.grid, cut.block);
        for (n, found) in out.rows().into_iter().enumerate() {
            let index = [n / 308, n / 77 % 4, n / 11 % 7, n % 11];
            let expected = cut.owner(index).map_or([0; 3], |[block, rank]| [1, block, rank]);
            assert_eq!(found.to_vec(), expected, "{index:?} of {cut:?}");
        }
    }
}

fn append<'a>(ptx: &'a Ptx, cache: &'a mut Array2<f32>, position: usize, row: usize) -> Call<'a> {
    ptx.kernel("append").zeroed("cache", cache).length().value(5_usize).value(position).value(row)
}

fn strided<'a>(
    ptx: &'a Ptx,
    a: &'a Array1<u32>,
    b: &'a mut Array1<u32>,
    [from, to]: [[usize; 2]; 2],
) -> Call<'a> {
    ptx.kernel("strided").slice("a", a).zeroed("b", b).length().structure(&from).structure(&to)
}

/// A launch of `by_threads` or `by_warps`. No side divides another, and the last warp is short.
#[derive(Clone, Copy, Debug)]
struct Cut {
    corner: [usize; 4],
    tile: [usize; 4],
    piece: Option<[usize; 4]>,
    run: [usize; 4],
    grid: [u32; 3],
    block: [u32; 3],
}

const CUTS: [Cut; 4] = [
    Cut {
        corner: [0; 4],
        tile: [2, 3, 4, 5],
        piece: None,
        run: [1, 1, 1, 2],
        grid: [2, 2, 4],
        block: [2, 3, 2],
    },
    Cut {
        corner: [2, 1, 1, 3],
        tile: [1, 2, 5, 7],
        piece: None,
        run: [2, 2, 2, 3],
        grid: [3, 2, 3],
        block: [2, 1, 1],
    },
    Cut {
        corner: [0; 4],
        tile: [3, 3, 6, 9],
        piece: Some([2, 2, 5, 7]),
        run: [1, 1, 2, 2],
        grid: [1, 1, 2],
        block: [20, 2, 1],
    },
    Cut {
        corner: [1, 0, 2, 1],
        tile: [1, 4, 3, 4],
        piece: Some([1, 1, 1, 3]),
        run: [1; 4],
        grid: [2, 2, 3],
        block: [96, 1, 1],
    },
];

impl Cut {
    fn call<'a>(self, ptx: &'a Ptx, out: &'a mut Array5<u32>, intruded: [usize; 4]) -> Call<'a> {
        let call = ptx.kernel(if self.piece.is_some() { "by_warps" } else { "by_threads" });
        let sides = [self.corner, self.tile, self.piece.unwrap_or_default(), self.run];
        call.zeroed("out", out).value(3 * 4 * 7 * 11_usize).structure(&sides).structure(&intruded)
    }

    /// The numbers of its block and its thread, as `TensorOutput`'s page defines them.
    fn owner(self, index: [usize; 4]) -> Option<[u32; 2]> {
        let Self { corner, tile, run, .. } = self;
        if index[2] > 5 || (0..4).any(|a| index[a] < corner[a]) {
            return None;
        }
        let [grid, [bx, by, bz]] = [self.grid, self.block].map(|it| it.map(|side| side as usize));
        let [w, z, y, x] = from_fn(|a| (index[a] - corner[a]) / tile[a]);
        let z = w * (4 - corner[1]).div_ceil(tile[1]) + z;
        let at: [usize; 4] = from_fn(|a| (index[a] - corner[a]) % tile[a]);
        let number = |at: [usize; 4], whole: [usize; 4], part: [usize; 4]| {
            (0..4).fold(0, |n, a| n * whole[a].div_ceil(part[a]) + at[a] / part[a])
        };
        let rank = match self.piece {
            None => (at[1] / run[1] % bz * by + at[2] / run[2] % by) * bx + at[3] / run[3] % bx,
            Some(piece) => {
                let first = 32 * (number(at, tile, piece) % (bx * by * bz).div_ceil(32));
                let lanes = (bx * by * bz - first).min(32);
                first + number(from_fn(|a| at[a] % piece[a]), piece, run) % lanes
            }
        };
        Some([(z * grid[1] + y) * grid[0] + x % grid[0], rank].map(|it| it as u32))
    }
}

#[track_caller]
pub fn fault(call: Call, grid: [u32; 3], block: [u32; 3], kind: FaultKind, words: &str) -> Fault {
    let faults = call.launch(&Device::simulator(), grid, block).unwrap().faults;
    let found = faults.iter().find(|it| it.kind == kind && it.message.contains(words));
    found.unwrap_or_else(|| panic!("no `{words}` in {faults:?}")).clone()
}

/// As reports write the position of this number.
fn position(number: u32, [x, y, _]: [u32; 3]) -> String {
    match [number % x, number / x % y, number / x / y] {
        [x, 0, 0] => x.to_string(),
        [x, y, 0] => format!("({x}, {y})"),
        [x, y, z] => format!("({x}, {y}, {z})"),
    }
}

pub fn check_faults(ptx: &Ptx) {
    use FaultKind::{Race, Trap};
    for cut in CUTS {
        let mut out = Array5::<u32>::zeros((3, 4, 7, 11, 3));
        let [block, rank] = cut.owner([2, 3, 5, 10]).unwrap();
        let (thread, block) = (position(rank, cut.block), position(block, cut.grid));
        let words =
            format!("(2, 3, 5, 10) of this output belongs to thread {thread} of block {block};");
        let found =
            fault(cut.call(ptx, &mut out, [2, 3, 5, 10]), cut.grid, cut.block, Trap, &words);
        assert!(found.message.ends_with("or take a `Scatter`"), "{found}");
        let line = found.location.unwrap().line as usize;
        assert!(SOURCE.lines().nth(line - 1).unwrap().contains("out[intruded]"));
    }

    let mut out = Array2::<f32>::zeros((8, 4));
    let call = ptx.kernel("batch_in_a_matrix").output("out", &mut out);
    let words = "of block (0, 1); for a batch along z, take a `TensorOutput<T, 3>`";
    fault(call, [1, 1, 2], [4, 4, 1], Trap, words);

    for (position, row, words) in [
        (3, 2, "element (2, 0) of this output belongs to no thread; widen its #[window]"),
        (3, 5, "axis 0 has a side of 5 but the index is 5"),
        (5, 5, "the window 5..6 is not within axis 0"),
    ] {
        fault(
            append(ptx, &mut Array2::zeros((5, 4)), position, row),
            [1; 3],
            [4, 1, 1],
            Trap,
            words,
        );
    }

    let (x, mut y) = (Array1::<f32>::zeros(128), Array1::<f32>::zeros(128));
    let call = ptx.kernel("four_each").slice("x", &x).output("y", &mut y).length().value(1_usize);
    fault(
        call,
        [1; 3],
        [32, 1, 1],
        Trap,
        "a vector of 4 starts where this thread's run has 3 left",
    );

    for (strides, words) in [
        ([[3, 2], [3, 1]], "reaches past the 6 elements"),
        ([[usize::MAX, 1], [3, 1]], "reaches past the 6 elements"),
        ([[3, 1], [6, 1]], "reaches past the 8 elements"),
        ([[3, 1], [2, 1]], "overlap"),
        ([[3, 1], [0, 1]], "overlap"),
    ] {
        let (a, mut b) = (Array1::zeros(6), Array1::zeros(8));
        fault(strided(ptx, &a, &mut b, strides), [1; 3], [4, 4, 1], Trap, words);
    }

    // Equal values, from the same thread, its neighbour, and another block.
    for (second, place, kind) in [(1, 0, Race), (2, 0, Race), (99, 0, Race), (1, 100, Trap)] {
        let places = Array1::from_shape_fn(100, |i| if i == second { place } else { i as u32 });
        let (values, mut out) = (Array1::<u32>::ones(100), Array1::<u32>::zeros(100));
        let call = ptx.kernel("scatter_words").slice("places", &places).input("values", &values);
        let words = if kind == Race { "stores each element once" } else { "the len is 100" };
        fault(call.zeroed("out", &mut out).length(), [2, 1, 1], [32, 1, 1], kind, words);
    }
}

pub fn check_instructions(mine: &Mine, is_stock: bool) {
    let text = mine.0.read("mine.ptx");
    let of = |entry: &str| text.split(".entry ").find(|it| it.starts_with(entry)).unwrap();
    for entry in ["four_each", "eight_halves", "quads"] {
        for access in ["ld.global", "st.global"] {
            let wide = [".v4.b32", ".v4.u32", ".v4.f32", ".v2.b64", ".v2.u64"];
            let is_wide =
                |it: &str| it.starts_with(access) && wide.iter().any(|end| it.ends_with(end));
            assert!(of(entry).split_whitespace().any(is_wide), "{access} in {}", of(entry));
        }
    }
    // Swapped arrays are known to be the same in all threads. Only the stock rustc still knows that
    // they are shared.
    assert!(!text.contains("bar.red"));
    assert!(!is_stock || of("rotate").contains("ld.shared"), "{}", of("rotate"));

    // A host that does not read the kernel's comment has to ask for the memory itself.
    let run = "--entry rotate --grid 1 --block 128 u32=0 out=o.npy:u32:8192 len";
    mine.json(&format!("run --ptx mine.ptx {run}"), "pass");
    mine.0.write("mute.ptx", text.replace("needs dynamic", ""));
    let said = mine.json(&format!("run --ptx mute.ptx {run}"), "fail")["faults"][0].to_string();
    assert!(said.contains("needs 65536 bytes of dynamic shared memory, and got 0"), "{said}");
}
