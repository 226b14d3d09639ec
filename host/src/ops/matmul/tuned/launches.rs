//! From a candidate to buffers and launches.

use super::candidates::{Candidate, Family, Gemm};
use super::{PIPELINED, splitting};
use crate::ops::kernel::{Planned, Refusal};
use crate::plan::{Arg, BufferId, Launch, Plan, Role, TensorMap, blocks, launch, number, pointer};
use crate::ptx;
use crate::scalar::Element;
use crate::tilings::persistent::{self, Region, TileSchedule};
use crate::tilings::{COPY_WIDTH, STREAMING_THREADS, SUM_WIDTH};

impl Candidate {
    /// Adds C and all that fills it.
    pub fn add_to(&self, plan: &mut Plan, inputs: [BufferId; 2]) -> Planned {
        let Gemm { m, k, n, element, .. } = self.gemm;
        let c = plan.add_buffer("c", element, &[m, n], Role::Output);
        let partial = (self.slices() > 1).then(|| {
            plan.add_buffer("partial", Element::F32, &[self.slices(), m, n], Role::Scratch)
        });
        let [a, b] = inputs.map(|input| {
            let twin = self.padded_twin(plan, input);
            twin.inspect(|&twin| copy_rows(plan, input, twin)).unwrap_or(input)
        });
        let (mut padded_c, mut refusal) = (None, None);
        let mut refuse = |plan: &mut Plan, words: usize, (fallback, reason)| {
            let flag = plan.add_buffer("refused", Element::U32, &[words], Role::Output);
            refusal = Some(Refusal { flag, fallback, reason });
            pointer(flag, 0)
        };

        let [x, y] = self.grid();
        let mut args = match self.family {
            Family::Wgmma => {
                let maps = self.maps(plan, [a, b]);
                // With split-K, nothing goes through the maps of C.
                let of_c = if partial.is_some() {
                    maps.clone()
                } else {
                    padded_c = self.padded_twin(plan, c);
                    [persistent::box_rows(self.variant.tiling.m), persistent::GRAIN]
                        .map(|rows| tensor_map(plan, padded_c.unwrap_or(c), n, rows))
                };
                [maps, of_c].concat()
            }
            Family::Split => {
                let refused = refuse(plan, 1, splitting::fallback(self.parts));
                let (parts, scales) = splitting::add_to(plan, self, [a, b], refused);
                let maps = parts.map(|part| self.maps(plan, part));
                [maps.concat(), scales].concat()
            }
            Family::FusedSplit => {
                let warps = x * y * self.slices() * self.variant.tiling.threads / 32;
                let reason = "it holds a value that is not finite, or its products are too large";
                vec![pointer(a, 0), pointer(b, 0), refuse(plan, warps, (&PIPELINED, reason))]
            }
            Family::SharedTiles
            | Family::Registers
            | Family::TwoStages { .. }
            | Family::Pipelined
            | Family::Mma
            | Family::Thin
            | Family::Shallow => {
                vec![pointer(a, 0), pointer(b, 0)]
            }
        };
        args.push(pointer(partial.unwrap_or(c), 0));
        let mut numbers = vec![m, k, n];
        if !matches!(
            self.family,
            Family::SharedTiles | Family::Registers | Family::TwoStages { .. } | Family::Shallow
        ) {
            numbers.push(self.steps * self.variant.tiling.k);
        }
        if self.family == Family::Wgmma {
            args.extend([self.reads_once().into(), self.lead()].map(number));
        }
        if self.is_persistent() {
            args.extend([number(self.variant.tiling.stages), argument(self.tile_schedule())]);
        }
        args.extend(numbers.into_iter().map(number));

        let (module, entry) = self.entry();
        let grid = [x, y, self.slices()].map(|side| blocks(side, 1));
        plan.launches.push(Launch {
            cluster: [self.cluster[0] as u32, self.cluster[1] as u32, 1],
            dynamic_shared_bytes: self.shared_bytes as u32,
            tiles: self.shared_tiles(),
            ..launch(module, entry, grid, self.block.map(|side| side as u32), args)
        });
        if let Some(partial) = partial {
            self.sum_slices(plan, partial, c);
        }
        if let Some(padded_c) = padded_c {
            copy_rows(plan, padded_c, c);
        }
        Planned { results: vec![c], refusal }
    }

    pub fn entry(&self) -> (&'static ptx::BuiltIn, String) {
        let (name, element) = (self.variant.name, self.gemm.element);
        match self.family {
            Family::SharedTiles => (&ptx::TURING, "shared_tiles".into()),
            Family::Registers => (&ptx::TURING, format!("registers_{element}")),
            Family::Thin => (&ptx::TURING, format!("thin_{name}_{element}")),
            Family::Shallow => (&ptx::AMPERE, format!("shallow_{element}")),
            Family::TwoStages { entry, .. } => (&ptx::AMPERE, entry.into()),
            Family::Pipelined => (&ptx::AMPERE, format!("pipelined_{name}")),
            Family::Mma => (&ptx::AMPERE, format!("mma_{name}_{element}")),
            Family::Wgmma => (&ptx::HOPPER, format!("wgmma_{}_{element}", self.variant.tiling.m)),
            Family::Split => (&ptx::HOPPER, "split".into()),
            Family::FusedSplit => (&ptx::HOPPER, format!("fused_split_{name}")),
        }
    }

    /// Of A and B. The blocks that share a tile each load a strip of it.
    fn maps(&self, plan: &Plan, [a, b]: [BufferId; 2]) -> [Arg; 2] {
        let (bk, [down, across]) = (self.variant.tiling.k, self.cluster);
        [
            tensor_map(plan, a, self.gemm.k, self.loaded_rows() / across),
            tensor_map(plan, b, self.gemm.n, bk / down),
        ]
    }

    fn padded_twin(&self, plan: &mut Plan, matrix: BufferId) -> Option<BufferId> {
        let [rows, cols] = sides(plan, matrix);
        let (shape, name) =
            ([rows, self.padded_cols(cols)?], format!("{}_padded", plan.buffers[matrix.0].name));
        Some(plan.add_buffer(&name, self.gemm.element, &shape, Role::Scratch))
    }

    fn sum_slices(&self, plan: &mut Plan, partial: BufferId, c: BufferId) {
        let Gemm { m, n, element, sm, sm_count, .. } = self.gemm;
        let (len, slices) = (m * n, self.slices());
        // Threads share an element until each has one round of loads, or the device is full.
        let wanted = (sm_count * 1024 * SUM_WIDTH / len).clamp(1, slices.div_ceil(4));
        let along = wanted.next_power_of_two().min(32);
        let across = STREAMING_THREADS / along;
        let args = vec![pointer(partial, 0), pointer(c, 0), number(len), number(slices)];
        // Hopper's copy can start before the GEMM has ended.
        let module = if sm == 90 { &ptx::HOPPER } else { &ptx::TURING };
        let (grid, block) =
            ([blocks(len, (across * SUM_WIDTH) as u32), 1, 1], [across as u32, along as u32, 1]);
        plan.launches.push(Launch {
            dynamic_shared_bytes: (STREAMING_THREADS * SUM_WIDTH * size_of::<f32>()) as u32,
            ..launch(module, format!("sum_slices_{element}"), grid, block, args)
        });
    }
}

fn argument(TileSchedule { left, right, raster_height, loaded }: TileSchedule) -> Arg {
    let numbers = |Region { down, across, height, taller }| [down, across, height, taller];
    let all = [&numbers(left)[..], &numbers(right), &[raster_height, loaded]].concat();
    Arg::Struct(all.into_iter().map(Arg::U32).collect())
}

/// A map of the first `cols` columns of a buffer.
fn tensor_map(plan: &Plan, buffer: BufferId, cols: usize, tile_rows: usize) -> Arg {
    let [rows, row_stride] = sides(plan, buffer);
    Arg::TensorMap(TensorMap { buffer, rows, cols, row_stride, tile_rows: tile_rows as u32 })
}

fn copy_rows(plan: &mut Plan, from: BufferId, to: BufferId) {
    let ([rows, from_cols], [_, to_cols]) = (sides(plan, from), sides(plan, to));
    let mut args = vec![pointer(from, 0), pointer(to, 0)];
    args.extend([rows, from_cols, to_cols].map(number));
    let grid = [blocks(rows * to_cols, (COPY_WIDTH * STREAMING_THREADS) as u32), 1, 1];
    let block = [STREAMING_THREADS as u32, 1, 1];
    plan.launches.push(launch(&ptx::TURING, "copy_rows", grid, block, args));
}

fn sides(plan: &Plan, matrix: BufferId) -> [usize; 2] {
    let shape = &plan.buffers[matrix.0].shape;
    [shape[0], shape[1]]
}
