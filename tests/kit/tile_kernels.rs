//! Pipelines and tensor cores, in every form that the kit offers.

#![no_std]
#![forbid(unsafe_code)]

use kit::bytemuck::Pod;
use kit::math::fast;
use kit::prelude::*;

/// Step n's tile starts at row 3 × n and column `left`. The pipeline is first started and left.
#[kernel(
    copy_bytes(T = u8, PAD = 0, N = 1),
    copy_odd_bytes(T = u8, PAD = 1, N = 2),
    copy_halves(T = u16, PAD = 8, N = 3),
    copy_words(T = u32, PAD = 0, N = 2),
    copy_padded_words(T = u32, PAD = 1, N = 4),
    copy_doubles(T = u64, PAD = 0, N = 2)
)]
pub fn copy<T: Pod, const PAD: usize, const N: usize>(
    #[shape(rows, cols)]
    #[strides(strides[0], strides[1])]
    a: Tensor<T, 2>,
    #[shape(2, 5, 8, 16)]
    #[tile(2, 5, 8, 16)]
    mut out: TensorOutput<T, 4>,
    rows: usize,
    cols: usize,
    strides: [usize; 2],
    left: usize,
    mut pipeline: Pipeline<(Tile<T, 8, 16, PAD>, Tile<T, 16, 8, PAD>), N>,
) {
    let corner = |step: usize| a.tile_at((3 * step, left));
    pipeline.start(9, |_| (corner(1), corner(2).transposed())).next();
    let mut stages = pipeline.start(5, |step| (corner(step), corner(step).transposed()));
    let mut step = 0;
    while let Some((plain, turned)) = stages.next() {
        out.for_each(|[way, n, i, j], element| match (n == step, way) {
            (true, 0) => *element = plain[(i, j)],
            (true, _) => *element = turned[(j, i)],
            _ => {}
        });
        step += 1;
    }
}

const WAYS: usize = 6;

/// Each way to the tensor cores makes A × B, given both and their transposes.
#[kernel(block = 128, products_bf16(T = Bf16), products_f16(T = F16))]
pub fn products<T: Half>(
    #[shape(4, 64, 64)] factors: Tensor<T, 3>,
    #[shape(WAYS, 64, 48)]
    #[tile(WAYS, 64, 48)]
    #[per_warp(WAYS, 16, 48)]
    mut out: TensorOutput<f32, 3>,
    mut a: SwizzledTile<T, 64, 64>,
    mut pipeline: Pipeline<
        (SwizzledTile<T, 64, 64>, SwizzledTile<T, 64, 64>, SwizzledTile<T, 64, 64>),
        1,
    >,
) {
    a.fill(|i, j| factors[(0, i, j)]);
    let a = sync(a);
    let whole = |n| factors.tile_at((n, 0, 0));
    let (b, a_turned, b_turned) = pipeline.load((whole(1), whole(2), whole(3)));
    let (b, b_turned) = (b.part::<64, 48>((0, 0)), b_turned.part::<48, 64>((0, 0)));

    let y = 16 * warp_id();
    let own = RegisterTile::<T, 16, 64>::from_fn(|i, j| a[(y + i, j)]);
    let own_turned = a_turned.part::<64, 16>((0, y));
    assert!(own.fragment(0, 3) == RegisterTile::load(a.part::<16, 16>((y, 48))).fragment(0, 0));
    let mut ways = [RegisterTile::<f32, 16, 48>::zeros(); WAYS];
    ways[0].mma(own_turned.transposed(), b_turned.transposed());
    ways[1].mma(&own, &RegisterTile::load(b));
    ways[2].mma(
        RegisterTile::load(own_turned).transposed(),
        RegisterTile::load(b_turned).transposed(),
    );
    ways[3].wgmma(&a, b);
    ways[4].wgmma(a_turned.transposed(), b_turned.transposed());
    ways[5] = RegisterTile::from_wgmma(&own, b);
    let peaks = ways[5].reduce_rows(f32::max);
    let ninth = peaks.get(9);
    assert!(peaks.any(|peak| peak == ninth) && !peaks.any(|peak| peak < 0.0));
    unrolled!(way in 0..WAYS => { out.store_tile((way, y, 0), &ways[way]) });
}

/// What a warp keeps of 16 queries, from one tile of keys to the next.
struct Softmax {
    max: PerRow<16>,
    sum: PerRow<16>,
    acc: RegisterTile<f32, 16, 128>,
}

impl Softmax {
    #[inline(always)]
    fn new() -> Self {
        Self { max: PerRow::splat(f32::MIN), sum: PerRow::splat(0.0), acc: RegisterTile::zeros() }
    }

    /// The weights of these scores, which start at `[top, left]` of a causal attention.
    #[inline(always)]
    fn weigh(
        &mut self,
        scores: &RegisterTile<f32, 16, 64>,
        [top, left]: [usize; 2],
    ) -> RegisterTile<f32, 16, 64> {
        let seen =
            scores.map_indexed(|i, j, score| if left + j <= top + i { score } else { f32::MIN });
        let max = self.max.zip(&seen.reduce_rows(f32::max), f32::max);
        let fade = self.max.zip(&max, |old, new| fast::exp(old - new));
        self.acc = self.acc.zip_rows(&fade, |value, fade| value * fade);
        (self.max, self.sum) = (max, self.sum.zip(&fade, |sum, fade| sum * fade));
        seen.zip_rows(&max, |score, max| fast::exp(score - max))
    }

    #[inline(always)]
    fn finish(
        &self,
        [head, top]: [usize; 2],
        mut out: TensorOutput<Bf16, 3>,
        mut peaks: TensorOutput<f32, 3>,
    ) {
        out.store_tile(
            (head, top, 0),
            &self.acc.zip_rows(&self.sum, |value, sum| value / sum).convert(),
        );
        let peak = self.max.get(lane_id() % 16);
        peaks.fill(|_| peak);
    }
}

macro_rules! attention {
    ($name:ident, $input:ident, |$acc:ident, $weights:ident, $v:ident| $product:ident, $add_up:expr) => {
        #[kernel(block = 256)]
        pub fn $name(
            #[shape(heads, len, dim)] q: $input<Bf16, 3>,
            #[shape(heads, len, dim)] k: $input<Bf16, 3>,
            #[shape(heads, len, dim)] v: $input<Bf16, 3>,
            #[shape(heads, len, dim)]
            #[tile(1, 128, 128)]
            #[per_warp(1, 16, 128)]
            out: TensorOutput<Bf16, 3>,
            #[shape(heads, len, 1)]
            #[tile(1, 128, 1)]
            #[per_warp(1, 16, 1)]
            peaks: TensorOutput<f32, 3>,
            heads: usize,
            len: usize,
            dim: usize,
            mut queries: Pipeline<SwizzledTile<Bf16, 128, 128>, 1>,
            mut pipeline: Pipeline<(SwizzledTile<Bf16, 64, 128>, SwizzledTile<Bf16, 64, 128>), 2>,
        ) {
            let ([head, top, _], y) = (out.corner(), 16 * warp_id());
            let tiles = |step| (k.tile_at((head, 64 * step, 0)), v.tile_at((head, 64 * step, 0)));
            let mut stages = pipeline.start(len.min(top + 128).div_ceil(64), tiles);
            let q = queries.load(q.tile_at((head, top, 0)));
            let q = RegisterTile::<Bf16, 16, 128>::load(q.part::<16, 128>((y, 0)));
            let (mut softmax, mut left) = (Softmax::new(), 0);
            while let Some((k, $v)) = stages.next() {
                let mut scores = RegisterTile::zeros();
                scores.$product(&q, k.transposed());
                let $weights = softmax.weigh(&scores, [top + y, left]);
                let $acc = &mut softmax.acc;
                let added = $add_up;
                (softmax.sum, left) = (softmax.sum.zip(&added, |a, b| a + b), left + 64);
            }
            softmax.finish([head, top + y], out, peaks);
        }
    };
}

attention!(attention_by_warps, Tensor, |acc, weights, v| mma, {
    acc.mma(&weights.convert(), &v);
    weights.reduce_rows(|a, b| a + b)
});
attention!(attention_by_warpgroups, TmaTensor, |acc, weights, v| wgmma, {
    acc.wgmma_while(&weights.convert(), &v, || weights.reduce_rows(|a, b| a + b))
});

/// One pipeline is fed by each engine in turn, and always left with copies under way. The map comes
/// after parameters that take none, one and two of the PTX's.
#[kernel(block = 96)]
pub fn restarts(
    mut pipeline: Pipeline<SwizzledTile<F16, 64, 64>, 3>,
    rows: usize,
    #[shape(rows, 64)] by_threads: Matrix<F16>,
    #[shape(rows, 64)] by_tma: TmaTensor<F16, 2>,
    #[shape(3, 64)]
    #[tile(3, 64)]
    mut out: MatrixOutput<F16>,
) {
    let mut keep = |way: usize, tile: &SwizzledTile<F16, 64, 64, Reading>| {
        out.for_each(|i, j, element| {
            if i == way {
                *element = tile[(j, j)];
            }
        });
    };
    for way in 0..2 {
        let mut stages = pipeline.start(9, |step| by_tma.tile_at((step + way, 0)));
        (0..4).for_each(|_| _ = stages.next());
        keep(way, &stages.next().unwrap());
    }
    keep(2, &pipeline.start(9, |step| by_threads.tile_at((step + 6, 0))).next().unwrap());
    core::mem::forget(pipeline.start(9, |step| by_tma.tile_at((step, 0))));
    core::mem::forget(pipeline);
}

/// Each element is the number of its block, in both kinds of output.
#[kernel(block = (2, 2))]
pub fn bands(
    #[shape(10, 7)]
    #[raster(3)]
    mut matrix: MatrixOutput<u32>,
    #[shape(10, 7)]
    #[raster(3)]
    mut tensor: TensorOutput<u32, 2>,
    intrudes: u32,
) {
    assert!(matrix.corner() == tensor.corner());
    let number = (block_idx().y * grid_dim().x + block_idx().x) as u32;
    matrix.fill(|_, _| number);
    tensor.fill(|_| number);
    match intrudes {
        1 => matrix[(8, 2)] = 0,
        2 => tensor[(8, 2)] = 0,
        _ => {}
    }
}

/// Each element is the number of its block.
#[kernel(block = 1)]
pub fn from_the_bottom(
    #[shape(5, 3, 1)]
    #[bottom_up(2)]
    mut tensor: TensorOutput<u32, 3>,
    intrudes: u32,
) {
    kit::prefetch(&intrudes);
    tensor.fill(|_| (block_idx().z * grid_dim().y + block_idx().y) as u32);
    if intrudes == 1 {
        tensor[(3, 0, 0)] = 0;
    }
}

/// Number 0 is right.
#[kernel]
pub fn mistakes(
    mistake: u32,
    #[shape(32, 32)]
    #[tile(32, 32)]
    #[per_warp(16, 16)]
    mut out: TensorOutput<f32, 2>,
    mut tile: SwizzledTile<F16, 64, 128>,
    mut pipeline: Pipeline<Tile<u32, 2, 2>, 1>,
) {
    tile.fill(|_, _| F16::from_f32(1.0));
    let tile = sync(tile);
    let mut acc = RegisterTile::<f32, 16, 16>::zeros();
    let mut own = (warp_id() / 2 * 16, warp_id() % 2 * 16);
    let left = [0, 8, 128, 16].get(mistake as usize).copied().unwrap_or(0);
    acc.wgmma(tile.part::<64, 16>((0, 0)), tile.part::<16, 16>((0, left)));
    match mistake {
        4 => own = (0, 0),
        5 => own.1 += 8 * (1 - warp_id() % 2),
        6 => own.0 += 32 * (lane_id() % 2),
        7 => _ = pipeline.load(Matrix::new(&[mistake; 4], 2, 2).tile_at((0, 0))),
        _ => {}
    }
    out.store_tile(own, &acc);
}
