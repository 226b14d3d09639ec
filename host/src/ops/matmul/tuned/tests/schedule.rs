//! How `wgmma` shares C out: lower tiles, two regions, low bands and ping-pong.

use rayon::prelude::*;
use warplab_ops::tilings::persistent::{self, GRAIN};

use super::{Candidate, Family, Gemm, check_exactly, choose, device};
use crate::Device;
use crate::scalar::Element::Bf16;

fn tall(sm_count: u32, shape: [usize; 3]) -> impl Iterator<Item = Candidate> {
    let all = Family::Wgmma.candidates(Gemm::new(&device(90, sm_count), Bf16, &shape));
    all.into_iter().filter(|candidate| persistent::is_tall(candidate.variant.tiling.m))
}

fn check_all(candidates: &[Candidate]) {
    let simulator = Device::simulator();
    candidates.par_iter().for_each(|candidate| drop(check_exactly(candidate, &simulator)));
}

/// With two tiles to a column, one that stored all its variant's rows would spoil the other's.
#[test]
fn each_height_stores_its_own_rows_alone() {
    let mut cases = Vec::new();
    for &[rows, _] in persistent::WGMMA.iter().filter(|[rows, _]| persistent::is_tall(*rows)) {
        for height in (0..4).map(|less| rows - less * GRAIN) {
            // One block takes both tiles; and then four take one each, of two slices.
            for (sm_count, slices) in [(1, 1), (4, 2)] {
                let is_it = |it: &Candidate| {
                    (it.variant.tiling.m, it.slices(), it.cluster) == (rows, slices, [1, 1])
                };
                let case = tall(sm_count, [2 * height - 3, 72, 8]).find(is_it).unwrap();
                assert_eq!(case.tile_schedule().left.height as usize, height);
                cases.push(case);
            }
        }
    }
    check_all(&cases);
}

#[test]
fn two_regions_cover_c_in_every_shape_of_cluster() {
    let cases = [[1, 1], [2, 1], [1, 2], [2, 2]].map(|cluster| {
        let shape = [220 * cluster[0], 8, 64 * 7 * cluster[1] - 8];
        let mut all = (3..24).flat_map(|sm_count| tall(sm_count, shape));
        all.find(|it| it.cluster == cluster && it.tile_schedule().right.across > 0).unwrap()
    });
    check_all(&cases);
}

#[test]
fn blocks_in_low_bands_cover_c_in_whole_and_short_bands() {
    let all = Family::Wgmma.candidates(Gemm::new(&device(90, 40), Bf16, &[91, 72, 136]));
    let with_low_raster: Vec<_> = all.into_iter().filter(|it| it.has_low_raster).collect();
    assert!(with_low_raster.iter().any(|it| it.tiles() == [6, 3] && it.slices() == 2));
    check_all(&with_low_raster);
}

/// The simulator reports a deadlock, and a barrier that gets two signals before its wait.
#[test]
fn ping_pong_ends_on_short_and_long_sums() {
    let mut cases = Vec::new();
    for (sm_count, steps) in [(2, 1), (2, 2), (2, 3), (2, 5), (1, 8), (1, 10)] {
        let widest = tall(sm_count, [200, 64 * steps, 136])
            .filter(|it| it.lead() > 0 && it.slices() == 1 && it.variant.tiling.n == 192);
        let before = cases.len();
        cases.extend(widest);
        assert!(cases.len() > before, "{steps} steps");
    }
    check_all(&cases);
}

#[test]
fn large_cubes_keep_every_sm_of_an_h100_evenly_busy() {
    // In tiles of 256 × 128, the busiest would have 1,024 and 4,096 rows.
    for (side, rows_of_busiest) in [(4096, 1000.0), (8192, 3976.0)] {
        let gemm = Gemm::new(&device(90, 132), Bf16, &[side; 3]);
        let chosen = choose(gemm, Some(Family::Wgmma)).unwrap();
        assert_eq!(chosen.grid().iter().product::<usize>(), 132);
        assert_eq!(chosen.mean_rows() * chosen.waves() as f64, rows_of_busiest);
    }
}
