//! How long a [`Plan`] takes, by a model of the busiest SM. `warplab tune` fits its rates.

use warplab_runtime::raw::{DeviceInfo, Element};

use super::Shape;
use super::plan::{Plan, TILES, decode_teams};
use crate::sizes::attention::{DECODE_BLOCKS_AT_ONCE, DECODE_KEYS};

/// A warpgroup's queries.
const GROUP_QUERIES: usize = 64;

/// In microseconds.
#[derive(Clone, Copy, Debug)]
pub struct Rates {
    /// For each of [`TILES`], and last for `attention_decode`.
    pub kernels: [KernelRates; TILES.len() + 1],
    /// `attention_combine` takes this, and `slice` more for each slice.
    pub combine: f64,
    pub slice: f64,
    /// To read or write one.
    pub megabyte: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct KernelRates {
    pub launch: f64,
    /// For a block to get its first tiles and to store its results.
    pub block: f64,
    /// For a step of a block that has an SM to itself.
    pub lone_step: f64,
    /// For a step of all the blocks on a full SM.
    pub full_step: f64,
}

/// What a plan asks of a GPU.
pub struct Load {
    /// Its place in [`Rates::kernels`].
    kernel: usize,
    blocks_for_an_sm: f64,
    at_once: f64,
    /// Of a block. A step counts for less if some warpgroups sit it out.
    mean_steps: f64,
    most_steps: f64,
    slices: usize,
    megabytes: f64,
    is_causal: bool,
}

impl Load {
    pub fn of(device: &DeviceInfo, element: Element, shape: Shape, plan: Plan) -> Self {
        let Shape { heads, kv_heads, queries, keys, d, is_causal } = shape.with_groups_joined();
        let (slices, own_keys) = (plan.slices(shape), plan.slice_keys.min(keys));
        let (tiles, at_once, mean_steps, most_steps);
        if let Some(tile) = plan.tile {
            let steps = |keys: usize| keys.min(own_keys).div_ceil(tile.keys) as f64;
            let fewest = if is_causal { shape.seen_by(GROUP_QUERIES - 1) } else { keys };
            (tiles, at_once) = (queries.div_ceil(tile.queries), tile.at_once);
            let busy =
                queries.next_multiple_of(GROUP_QUERIES) as f64 / (tiles * tile.queries) as f64;
            (mean_steps, most_steps) = (busy * (steps(fewest) + steps(keys)) / 2.0, steps(keys));
        } else {
            // A last step that is part empty does all the arithmetic, and only some of the loads.
            let steps = own_keys as f64 / (decode_teams(element, d) * DECODE_KEYS) as f64;
            let steps = (steps + steps.ceil()) / 2.0;
            (tiles, at_once, mean_steps, most_steps) =
                (queries, DECODE_BLOCKS_AT_ONCE, steps, steps);
        }
        let rows = heads as f64 * queries as f64 + kv_heads as f64 * keys as f64;
        Self {
            kernel: TILES.iter().position(|&tile| Some(tile) == plan.tile).unwrap_or(TILES.len()),
            blocks_for_an_sm: heads as f64 * (tiles * slices) as f64 / f64::from(device.sm_count),
            at_once: at_once as f64,
            mean_steps,
            most_steps,
            slices,
            megabytes: 2.0 * rows * (d * element.bytes()) as f64 / 1e6,
            is_causal,
        }
    }

    pub fn microseconds(&self, rates: &Rates) -> f64 {
        let KernelRates { launch, block, lone_step, full_step } = rates.kernels[self.kernel];
        let Self { blocks_for_an_sm, at_once, mean_steps, most_steps, .. } = *self;
        // Of so many blocks that share an SM.
        let wave = |blocks: f64, steps: f64| {
            let crowding = (blocks - 1.0) / (at_once - 1.0).max(1.0);
            block + steps * (lone_step + crowding * (full_step - lone_step))
        };
        let busiest = blocks_for_an_sm.ceil();
        let working = if self.is_causal {
            // Blocks of unlike lengths even out, as the longest start first, unless those outlast the rest.
            let evenly = blocks_for_an_sm / at_once * wave(at_once, mean_steps);
            let longest = wave((1.0 + busiest.min(at_once)) / 2.0, most_steps);
            (evenly.powi(3) + longest.powi(3)).cbrt()
        } else {
            let (full, left) = ((busiest / at_once).floor(), busiest % at_once);
            let last = if left > 0.0 { wave(left, mean_steps) } else { 0.0 };
            (full * wave(at_once, mean_steps) + last).max(wave(1.0, most_steps))
        };
        let combining =
            if self.slices > 1 { rates.combine + self.slices as f64 * rates.slice } else { 0.0 };
        // Work and memory overlap, but less well the more alike their times are.
        launch + working.hypot(self.megabytes * rates.megabyte) + combining
    }
}
