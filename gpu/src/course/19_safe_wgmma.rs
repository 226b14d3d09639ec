//! Rung 7: let the hardware do the fetching. On Hopper, warps only give orders.
//!
//! ```text
//! global --TMA--> stages in shared memory --wgmma--> accumulators
//!
//! warpgroup 0    multiply     wait         multiply     wait
//! warpgroup 1    wait         multiply     wait         multiply      the tensor cores never rest
//! ```
//!
//! With `mma`, every thread works out addresses, copies its share and loads fragments into registers.
//! Here one thread asks TMA, the tensor memory accelerator, for whole tiles. The tensor cores read them
//! from shared memory by themselves, for a *warpgroup* of four warps at a time.

use kit::prelude::*;

/// A block makes `BM` × `BN` elements of C, and goes `BK` along K at each step.
pub const BM: usize = 128;
pub const BN: usize = 256;
pub const BK: usize = 64;
/// Each of 2 warpgroups makes 64 rows of them, and each warp 16.
const GROUP_ROWS: usize = 64;
const WARP_ROWS: usize = 16;
/// As many as shared memory has room for.
pub const STAGES: usize = 4;

#[kernel(block = 256, safe_wgmma_bf16(T = Bf16), safe_wgmma_f16(T = F16))]
pub fn safe_wgmma<T: Half>(
    #[shape(m, k)] a: TmaTensor<T, 2>,
    #[shape(k, n)] b: TmaTensor<T, 2>,
    #[shape(m, n)]
    #[tile(BM, BN)]
    #[per_warp(WARP_ROWS, BN)]
    #[raster(8)]
    mut c: TensorOutput<T, 2>,
    m: usize,
    k: usize,
    n: usize,
    mut pipeline: Pipeline<(SwizzledTile<T, BM, BK>, SwizzledTile<T, BK, BN>), STAGES>,
) {
    let [top, left] = c.corner();
    let group = warp_id() / 4;

    let mut acc = RegisterTile::<f32, WARP_ROWS, BN>::zeros();
    let tiles = |step| (a.tile_at((top, step * BK)), b.tile_at((step * BK, left)));
    let mut stages = pipeline.start(k.div_ceil(BK), tiles);
    while let Some((a_tile, b_tile)) = stages.next() {
        acc.wgmma(a_tile.part::<GROUP_ROWS, BK>((group * GROUP_ROWS, 0)), &b_tile);
    }
    c.store_tile((top + warp_id() * WARP_ROWS, left), &acc.convert());
}
