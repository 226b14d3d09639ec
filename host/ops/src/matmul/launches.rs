//! From a candidate to buffers and launches.

use warplab_runtime::raw::{AnyBuffer, Arg, Element, Launch, Start, Tiles, blocks};
use warplab_runtime::{Result, Stream};

use super::candidates::{Candidate, Family, Gemm};
use super::splitting::Splitting;
use crate::launching::copy_rows;
use crate::ptx::{self, launch, number};
use crate::tilings::persistent::{self, Region, TileSchedule};
use crate::tilings::{STREAMING_THREADS, SUM_WIDTH};

pub const FALLBACK_ENTRY: &str = "split_fallback";

pub struct Launches {
    /// In order. They keep their scratch buffers alive.
    pub all: Vec<Launch>,
    /// For `split`. Afterwards, neither of its first two words is zero if the fallback did the work.
    pub out_of_range: Option<AnyBuffer>,
}

impl Candidate {
    /// All that fills C. The scratch buffers are allocated on the stream, and zeroed there if need be.
    pub fn launches(&self, stream: &Stream, [a, b, c]: [&AnyBuffer; 3]) -> Result<Launches> {
        let (Gemm { m, n, .. }, mut all) = (self.gemm, Vec::new());
        let of_slices = || {
            stream.allocate("partial", Element::F32, &[self.slices(), m, n], Start::Uninitialised)
        };
        let partial = (self.slices() > 1).then(of_slices).transpose()?;
        let mut padded = |name, input: &AnyBuffer| -> Result<_> {
            let twin = self.padded_twin(stream, name, input)?;
            all.extend(twin.as_ref().map(|twin| copy_rows(input, twin)));
            Ok(twin.unwrap_or_else(|| input.clone()))
        };
        let (a, b) = (&padded("a_padded", a)?, &padded("b_padded", b)?);
        let (sums, mut padded_c, mut out_of_range) = (partial.as_ref().unwrap_or(c), None, None);

        let inputs = match self.family {
            Family::Wgmma => {
                let maps = self.maps([a, b]);
                // With split-K, nothing goes through the maps of C.
                let of_c = if partial.is_some() {
                    maps.clone()
                } else {
                    padded_c = self.padded_twin(stream, "c_padded", c)?;
                    [persistent::box_rows(self.variant.tiling.m), persistent::GRAIN]
                        .map(|rows| tensor_map(padded_c.as_ref().unwrap_or(c), n, rows))
                };
                [maps, of_c].concat()
            }
            Family::Split => {
                let splitting = Splitting::new(stream, self, [a, b])?;
                all.extend(splitting.choice_of_scales());
                let fallback = self.fallback_launch([a, b, &splitting.survey], sums);
                all.extend([fallback, splitting.parting()]);
                let maps = splitting.parts.iter().flat_map(|[a, b]| self.maps([a, b]));
                out_of_range = Some(splitting.survey.clone());
                maps.chain(splitting.scales()).collect()
            }
            Family::Safe(rung) => {
                all.extend(rung.launches(self.gemm.element, self.gemm.sides(), [a, b, c]));
                return Ok(Launches { all, out_of_range });
            }
            Family::Pipelined
            | Family::Mma
            | Family::FusedSplit
            | Family::Thin
            | Family::Shallow => vec![Arg::pointer(a), Arg::pointer(b)],
        };
        all.push(self.launch(self.entry(), inputs, sums));
        all.extend(partial.map(|partial| self.sum_slices(&partial, c)));
        all.extend(padded_c.map(|padded_c| copy_rows(&padded_c, c)));
        // Nothing is known of the kernel before the first.
        all[1..].iter_mut().for_each(|launch| launch.starts_early = true);
        Ok(Launches { all, out_of_range })
    }

    /// Of the GEMM itself, given the arguments that come before C.
    fn launch(
        &self,
        (file, entry): (&ptx::BuiltIn, String),
        mut args: Vec<Arg>,
        c: &AnyBuffer,
    ) -> Launch {
        args.push(Arg::pointer(c));
        if self.family == Family::Wgmma {
            args.extend([self.reads_once().into(), self.lead()].map(number));
        }
        if self.is_persistent() {
            args.extend([number(self.variant.tiling.stages), argument(self.tile_schedule())]);
        }
        args.extend(self.gemm.sides().map(number));
        if self.family != Family::Shallow {
            args.push(number(self.steps * self.variant.tiling.k));
        }
        let [x, y] = self.grid();
        let grid = [x, y, self.slices()].map(|side| blocks(side, 1));
        Launch {
            cluster: [self.cluster[0] as u32, self.cluster[1] as u32, 1],
            dynamic_shared_bytes: self.shared_bytes as u32,
            ..launch(file, entry, grid, self.block.map(|side| side as u32), args)
        }
    }

    /// Only the device knows whether it is needed, so it is always launched, and mostly ends at once.
    fn fallback_launch(&self, inputs: [&AnyBuffer; 3], c: &AnyBuffer) -> Launch {
        let fused = self.fallback();
        let at_once = (self.gemm.sm_count / fused.slices()).clamp(1, fused.tile_count());
        let grid = [at_once, 1, fused.slices()].map(|side| blocks(side, 1));
        let entry = (&ptx::HOPPER, FALLBACK_ENTRY.into());
        Launch { grid, ..fused.launch(entry, inputs.map(Arg::pointer).into(), c) }
    }

    pub fn entry(&self) -> (&'static ptx::BuiltIn, String) {
        let (name, element) = (self.variant.name, self.gemm.element);
        match self.family {
            Family::Safe(rung) => rung.entry(element),
            Family::Thin => (&ptx::TURING, format!("thin_{name}_{element}")),
            Family::Shallow => (&ptx::AMPERE, format!("shallow_{element}")),
            Family::Pipelined => (&ptx::AMPERE, format!("pipelined_{name}")),
            Family::Mma => (&ptx::AMPERE, format!("mma_{name}_{element}")),
            Family::Wgmma => (&ptx::HOPPER, format!("wgmma_{}_{element}", self.variant.tiling.m)),
            Family::Split => (&ptx::HOPPER, "split".into()),
            Family::FusedSplit => (&ptx::HOPPER, format!("fused_split_{name}")),
        }
    }

    /// Of A and B. The blocks that share a tile each load a strip of it.
    fn maps(&self, [a, b]: [&AnyBuffer; 2]) -> [Arg; 2] {
        let (bk, [down, across]) = (self.variant.tiling.k, self.cluster);
        [
            tensor_map(a, self.gemm.k, self.loaded_rows() / across),
            tensor_map(b, self.gemm.n, bk / down),
        ]
    }

    fn padded_twin(
        &self,
        stream: &Stream,
        name: &str,
        matrix: &AnyBuffer,
    ) -> Result<Option<AnyBuffer>> {
        let [rows, cols] = sides(matrix);
        let twin =
            |cols| stream.allocate(name, self.gemm.element, &[rows, cols], Start::Uninitialised);
        self.padded_cols(cols).map(twin).transpose()
    }

    fn sum_slices(&self, partial: &AnyBuffer, c: &AnyBuffer) -> Launch {
        let Gemm { m, n, element, sm, sm_count, .. } = self.gemm;
        let (len, slices) = (m * n, self.slices());
        // Threads share an element until each has one round of loads, or the device is full.
        let wanted = (sm_count * 1024 * SUM_WIDTH / len).clamp(1, slices.div_ceil(4));
        let along = wanted.next_power_of_two().min(32);
        let across = STREAMING_THREADS / along;
        let args = vec![Arg::pointer(partial), Arg::pointer(c), number(len), number(slices)];
        // Hopper's copy can start before the GEMM has ended.
        let module = if sm == 90 { &ptx::HOPPER } else { &ptx::TURING };
        let (grid, block) =
            ([blocks(len, (across * SUM_WIDTH) as u32), 1, 1], [across as u32, along as u32, 1]);
        Launch {
            dynamic_shared_bytes: (STREAMING_THREADS * SUM_WIDTH * size_of::<f32>()) as u32,
            ..launch(module, format!("sum_slices_{element}"), grid, block, args)
        }
    }
}

fn argument(TileSchedule { left, right, raster_height, loaded }: TileSchedule) -> Arg {
    let numbers = |Region { down, across, height, taller }| [down, across, height, taller];
    let all = [&numbers(left)[..], &numbers(right), &[raster_height, loaded]].concat();
    Arg::Struct(all.into_iter().map(Arg::of).collect())
}

/// A map of the first `cols` columns of a buffer.
fn tensor_map(buffer: &AnyBuffer, cols: usize, tile_rows: usize) -> Arg {
    let [rows, row_stride] = sides(buffer);
    Arg::TensorMap(
        buffer.clone(),
        Tiles::new([rows, cols], [row_stride, 1], tile_rows as u32).into(),
    )
}

fn sides(matrix: &AnyBuffer) -> [usize; 2] {
    [matrix.shape()[0], matrix.shape()[1]]
}
