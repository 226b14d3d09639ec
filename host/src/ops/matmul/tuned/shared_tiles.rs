//! What each tuned kernel keeps in shared memory, for the page to draw.

use warplab_ops::layout::{CHUNK_VALUES, WARPGROUP_N, epilogue_tile_bytes};
use warplab_ops::matmul::{Candidate, Family, Rung};
use warplab_ops::sizes::{TRANSPOSED_PADDING, Tiling};
use warplab_ops::tilings::splitting::MAX_PARTS;
use warplab_ops::tilings::{fused, persistent, shallow};

use crate::scalar::Element::{self, Bf16, F32};
use crate::work::SharedTile;

pub fn shared_tiles(candidate: &Candidate) -> Vec<SharedTile> {
    let Tiling { m: bm, n: bn, k: bk, threads, stages } = candidate.variant.tiling;
    let (element, is_aligned) = (candidate.gemm.element, candidate.variant.aligned);
    let a = |element, shape, note| tile("a_tile", element, shape, note);
    let b = |element, shape, note| tile("b_tile", element, shape, note);
    let epilogue = |element: Element| {
        let shape = [bm, epilogue_tile_bytes(1, bn, element.bytes()) / element.bytes()];
        let plain = tile("c_tile", element, shape, "each row shifted as in C");
        SharedTile { offset: Some(0), takes_over: true, ..plain }
    };
    match candidate.family {
        Family::Safe(Rung::SharedTiles | Rung::Registers) => {
            vec![a(F32, [bm, bk], ""), b(F32, [bk, bn], "")]
        }
        Family::Shallow => vec![
            a(F32, [bk, bm + shallow::PADDING], "transposed and padded"),
            b(F32, [bk, bn], "each lane's columns together"),
        ],
        Family::Thin => {
            let shape = [candidate.shared_bytes / F32.bytes() / threads, threads];
            staged(0, 1, [tile("shares", F32, shape, "")])
        }
        Family::Safe(Rung::SafeMma | Rung::SafeWgmma) => {
            staged(0, stages, [a(element, [bm, bk], ""), b(element, [bk, bn], "")].map(swizzled))
        }
        Family::Safe(Rung::DoubleBuffered) => {
            staged(0, stages, [a(F32, [bm, bk], ""), b(F32, [bk, bn], "")])
        }
        Family::Safe(Rung::VectorLoads | Rung::WarpTiles) | Family::Pipelined => {
            let a = a(F32, [bk, bm + TRANSPOSED_PADDING], "transposed and padded");
            let mut tiles = staged(0, stages, [a, b(F32, [bk, bn], "")]);
            tiles.extend(
                (candidate.family == Family::Pipelined && !is_aligned).then(|| epilogue(F32)),
            );
            tiles
        }
        Family::Mma => {
            let (spare, note) = (if is_aligned { 0 } else { CHUNK_VALUES }, "each row shifted");
            let both = [a(element, [bm, bk + spare], note), b(element, [bk, bn + spare], note)];
            let mut tiles = staged(0, stages, if is_aligned { both.map(swizzled) } else { both });
            tiles.push(epilogue(if candidate.slices() > 1 { F32 } else { element }));
            tiles
        }
        Family::Wgmma => {
            let b = SharedTile {
                note: "swizzled; the last of C leaves through it",
                ..swizzled(b(element, [bk, bn], ""))
            };
            let mut tiles = staged(0, stages, [swizzled(a(element, [bm, bk], "")), b]);
            let (end, groups) = (stages * tiles[0].stage_bytes, bn / WARPGROUP_N);
            if candidate.shared_bytes >= end + groups * persistent::epilogue_bytes(bm) {
                let buffer = tile("epilogue", element, [persistent::box_rows(bm), WARPGROUP_N], "");
                tiles.extend(staged(
                    end,
                    groups * persistent::EPILOGUE_BUFFERS,
                    [swizzled(buffer)],
                ));
            }
            tiles
        }
        Family::Split => {
            let both = [a(Bf16, [bm, bk], ""), b(Bf16, [bk, bn], "")];
            staged(0, stages, both.map(|it| SharedTile { is_either_half: true, ..swizzled(it) }))
        }
        Family::FusedSplit => {
            let part = swizzled(tile("parts_of_a", Bf16, [bm, 2 * bk], ""));
            let (end, spare) = (MAX_PARTS * part.bytes(), fused::PADDING);
            let both = [a(F32, [bm, bk + spare], "padded"), b(F32, [bk, bn + spare], "padded")];
            [staged(0, MAX_PARTS, [part]), staged(end, stages, both)].concat()
        }
    }
}

fn tile(name: &'static str, element: Element, shape: [usize; 2], note: &'static str) -> SharedTile {
    let (is_either_half, is_swizzled, takes_over, offset) = Default::default();
    let (stages, stage_bytes) = (1, 0);
    SharedTile {
        name,
        element,
        is_either_half,
        shape,
        is_swizzled,
        offset,
        stages,
        stage_bytes,
        takes_over,
        note,
    }
}

fn swizzled(tile: SharedTile) -> SharedTile {
    SharedTile { is_swizzled: true, note: "swizzled", ..tile }
}

/// Lays stage after stage, each with one of every tile.
fn staged<const N: usize>(
    mut offset: usize,
    stages: usize,
    tiles: [SharedTile; N],
) -> Vec<SharedTile> {
    let stage_bytes = tiles.iter().map(SharedTile::bytes).sum();
    let place = |tile: SharedTile| {
        offset += tile.bytes();
        SharedTile { offset: Some(offset - tile.bytes()), stages, stage_bytes, ..tile }
    };
    tiles.map(place).into()
}
