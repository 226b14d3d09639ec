//! What the kernels of `tile_kernels.rs` have to give.

use std::fmt::Debug;

use warplab::ndarray::{Array1, Array2, Array3, Array4, Axis, array, s, stack};
use warplab::{Call, Device, FaultKind, Ptx, Scalar, bf16, f16};

use super::owners::fault;

pub const SOURCE: &str = include_str!("tile_kernels.rs");

pub fn check_results(ptx: &Ptx, device: &Device) {
    copies::<u8>(ptx, device, &["copy_bytes", "copy_odd_bytes"]);
    copies::<u16>(ptx, device, &["copy_halves"]);
    copies::<u32>(ptx, device, &["copy_words", "copy_padded_words"]);
    copies::<u64>(ptx, device, &["copy_doubles"]);
    products(ptx, device, "products_bf16", bf16::from_f32);
    products(ptx, device, "products_f16", f16::from_f32);
    attention(ptx, device);
    restarts(ptx, device);

    let [mut matrix, mut tensor] = [(); 2].map(|()| Array2::<u32>::zeros((10, 7)));
    launch(bands(ptx, &mut matrix, &mut tensor, 0), device, [4, 5, 1], [2, 2, 1]);
    let blocks = [[0, 3, 6, 9], [1, 4, 7, 10], [2, 5, 8, 11], [12, 14, 16, 18], [13, 15, 17, 19]];
    assert_eq!(matrix, Array2::from_shape_fn((10, 7), |(i, j)| blocks[i / 2][j / 2]));
    assert_eq!(matrix, tensor);

    let mut batch = Array2::zeros((5, 3));
    launch(from_the_bottom(ptx, &mut batch, 0), device, [1, 3, 5], [1; 3]);
    assert_eq!(batch, array![[4, 2, 0], [5, 3, 1], [10, 8, 6], [11, 9, 7], [14, 13, 12]]);
}

#[track_caller]
fn launch(call: Call, device: &Device, grid: [u32; 3], block: [u32; 3]) {
    assert_eq!(call.launch(device, grid, block).unwrap().faults, []);
}

/// From matrices that are aligned or not, strided, ragged and empty, by blocks of awkward sizes.
fn copies<T: Scalar + From<u8> + PartialEq + Debug>(ptx: &Ptx, device: &Device, entries: &[&str]) {
    let a = Array1::from_shape_fn(1200, |n| T::from((n % 251 + 1) as u8));
    let matrices: [([usize; 2], [usize; 2], usize); 7] = [
        ([20, 32], [32, 1], 16),
        ([17, 27], [32, 1], 16),
        ([20, 30], [30, 1], 2),
        ([20, 21], [21, 1], 3),
        ([20, 18], [1, 20], 0),
        ([20, 16], [48, 3], usize::MAX),
        ([0, 16], [16, 1], 0),
    ];
    for (n, ([rows, cols], strides, left)) in matrices.into_iter().enumerate() {
        let a = a.slice(s![..if rows == 0 { 0 } else { a.len() }]);
        let expected = Array4::from_shape_fn((2, 5, 8, 16), |(_, step, i, j)| {
            let (i, j) = (3 * step + i, left.saturating_add(j));
            if i < rows && j < cols { a[i * strides[0] + j * strides[1]] } else { T::from(0) }
        });
        for (entry, block) in
            entries.iter().flat_map(|entry| [(entry, 32), (entry, [1, 13, 200][n % 3])])
        {
            let mut out = Array4::from_elem(expected.dim(), T::from(0));
            let call = ptx.kernel(entry).slice("a", &a).output("out", &mut out).length();
            launch(
                call.value(rows).value(cols).structure(&strides).value(left),
                device,
                [1; 3],
                [block, 1, 1],
            );
            assert_eq!(out, expected, "{entry} of matrix {n} by {block} threads");
        }
    }
}

fn products<T: Scalar>(ptx: &Ptx, device: &Device, entry: &str, convert: fn(f32) -> T) {
    let [a, b] =
        [7, 11].map(|n| Array2::from_shape_fn((64, 64), |(i, j)| ((i * i + 3 * j) % n) as f32));
    let factors = stack![Axis(0), a, b, a.t(), b.t()].mapv(convert);
    let mut out = Array3::<f32>::zeros((6, 64, 48));
    let call = ptx.kernel(entry).slice("factors", &factors).output("out", &mut out).length();
    launch(call, device, [1; 3], [128, 1, 1]);
    for (way, found) in out.outer_iter().enumerate() {
        assert_eq!(found, a.dot(&b.slice(s![.., ..48])), "way {way} of {entry}");
    }
}

fn attention(ptx: &Ptx, device: &Device) {
    let shape @ (heads, len, dim) = (2, 200, 72);
    let [q, k, v] = [5, 7, 11].map(|n| {
        Array3::from_shape_fn(shape, |(h, i, j)| {
            ((h + i * i + n * j + i * j) % (n + 12)) as f32 / 16.0 - 0.5
        })
    });
    let inputs = [&q, &k, &v].map(|it| it.mapv(bf16::from_f32));
    for (entry, by_tma) in [("attention_by_warps", false), ("attention_by_warpgroups", true)] {
        let (mut out, mut peaks) =
            (Array3::from_elem(shape, bf16::ZERO), Array2::<f32>::zeros((heads, len)));
        let mut call = ptx.kernel(entry);
        for input in &inputs {
            call =
                if by_tma { call.tensor_map("input", input) } else { call.slice("input", input) };
        }
        let call = call.output("out", &mut out).length().output("peaks", &mut peaks).length();
        launch(call.value(heads).value(len).value(dim), device, [1, 2, 2], [256, 1, 1]);
        for ((h, i), &peak) in peaks.indexed_iter() {
            let scores = k.slice(s![h, ..=i, ..]).dot(&q.slice(s![h, i, ..]));
            assert_eq!(peak, scores.fold(f32::MIN, |max, &score| max.max(score)));
            let weights = scores.mapv(|score| (score - peak).exp());
            let expected = weights.dot(&v.slice(s![h, ..=i, ..])) / weights.sum();
            let errors = out.slice(s![h, i, ..]).mapv(bf16::to_f32) - expected;
            // The weights and the result are each rounded to 8 bits.
            assert!(errors.iter().all(|error| error.abs() < 0.008), "{entry}, query {i}: {errors}");
        }
    }
}

fn restarts(ptx: &Ptx, device: &Device) {
    let a = Array2::from_shape_fn((68, 64), |(i, j)| f16::from_f32((20 * i + j + 1) as f32));
    let mut out = Array2::from_elem((3, 64), f16::ZERO);
    let call =
        ptx.kernel("restarts").value(68_usize).slice("by_threads", &a).tensor_map("by_tma", &a);
    launch(call.output("out", &mut out), device, [1; 3], [96, 1, 1]);
    let expected = |(way, j)| a.get((4 + way + j, j)).copied().unwrap_or(f16::ZERO);
    assert_eq!(out, Array2::from_shape_fn((3, 64), expected));
}

fn bands<'a>(
    ptx: &'a Ptx,
    matrix: &'a mut Array2<u32>,
    tensor: &'a mut Array2<u32>,
    intrudes: u32,
) -> Call<'a> {
    ptx.kernel("bands").output("matrix", matrix).output("tensor", tensor).length().value(intrudes)
}

fn from_the_bottom<'a>(ptx: &'a Ptx, batch: &'a mut Array2<u32>, intrudes: u32) -> Call<'a> {
    ptx.kernel("from_the_bottom").output("tensor", batch).length().value(intrudes)
}

pub fn check_faults(ptx: &Ptx) {
    let mut batch = Array2::zeros((5, 3));
    let call = from_the_bottom(ptx, &mut batch, 1);
    fault(call, [1, 3, 5], [1; 3], FaultKind::Trap, "belongs to thread 0 of block (0, 2, 3);");
    for intrudes in [1, 2] {
        let [mut matrix, mut tensor] = [(); 2].map(|()| Array2::zeros((10, 7)));
        let call = bands(ptx, &mut matrix, &mut tensor, intrudes);
        fault(call, [4, 5, 1], [2, 2, 1], FaultKind::Trap, "belongs to thread 0 of block (3, 3);");
    }

    let mut out = Array2::<f32>::zeros((32, 32));
    let call = ptx.kernel("mistakes").value(0_u32).output("out", &mut out).length();
    launch(call, &Device::simulator(), [1; 3], [128, 1, 1]);
    assert_eq!(out, Array2::from_elem((32, 32), 16.0));
    for (mistake, threads, words) in [
        (0_u32, 100, "a `RegisterTile` needs whole warps, and the block has 100 threads"),
        (0, 96, "`wgmma` needs a multiple of 128 threads"),
        (1, 128, "a part starts at a multiple of 16 rows and columns, not at (0, 8)"),
        (2, 128, "a part of 16 × 16 from (0, 128) does not lie inside its tile"),
        (3, 128, "start at a multiple of 64 columns, not at 16"),
        (4, 128, "element (0, 0) of this output belongs to the warp of thread 0 of block 0"),
        (5, 128, "a tile of 16 × 16 reaches out of this warp's piece"),
        (6, 128, "the lanes of a warp gave `store_tile` different places"),
        (7, 128, "a pipeline copies only from global memory"),
    ] {
        let call = ptx.kernel("mistakes").value(mistake).output("out", &mut out).length();
        let found = fault(call, [1; 3], [threads, 1, 1], FaultKind::Trap, words);
        assert!(
            found.location.is_some_and(|at| at.to_string().contains("mine/src/lib.rs")),
            "{words}"
        );
    }

    let ragged = Array2::from_elem((64, 12), f16::ZERO);
    let mut out = Array2::from_elem((3, 64), f16::ZERO);
    let call = ptx.kernel("restarts").value(64_usize).slice("a", &ragged).tensor_map("a", &ragged);
    let refusal = call.output("out", &mut out).launch(&Device::simulator(), [1; 3], [96, 1, 1]);
    assert!(
        refusal.unwrap_err().to_string().contains("12 elements apart: pad them to a multiple of 8")
    );
}

/// An H100 stops with a misaligned address.
pub fn check_that_maps_have_to_be_aligned(text: &str) {
    let ptx = Ptx::parse(text.replace(".param .align 64", ".param .align 16")).unwrap();
    let (a, mut out) =
        (Array2::from_elem((64, 64), f16::ONE), Array2::from_elem((3, 64), f16::ZERO));
    let call = ptx.kernel("restarts").value(64_usize).slice("a", &a).tensor_map("a", &a);
    fault(
        call.output("out", &mut out),
        [1; 3],
        [96, 1, 1],
        FaultKind::Trap,
        "not aligned to 64 bytes",
    );
}
