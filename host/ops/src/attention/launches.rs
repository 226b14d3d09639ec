//! Each kernel's launches, with the arguments that the kit's front page lists.

use std::f32::consts::LOG2_E;

use warplab_ptx::launch::MAX_GRID;
use warplab_runtime::raw::{AnyBuffer, Arg, Element, Launch, Start, Tiles, blocks};
use warplab_runtime::{Result, Stream};

use super::plan::{self, PACKET_BYTES, Plan};
use super::{Family, Shape, choice};
use crate::launching::{copy_rows, is_aligned};
use crate::ptx::{self, ATTENTION, ATTENTION_HOPPER, BuiltIn, row_of};
use crate::sizes::attention::{ONLINE_QUERIES, PART_ROWS, WGMMA_QUERIES};
use crate::sizes::streaming::THREADS;
use crate::softmax;

impl Family {
    /// The buffers are Q, K, V and the result, and none is empty. `plan` is one of this family's, to take in
    /// place of the quickest.
    pub fn launches(
        self,
        stream: &Stream,
        shape: Shape,
        plan: Option<Plan>,
        [q, k, v, out]: [&AnyBuffer; 4],
    ) -> Result<Vec<Launch>> {
        let shape = if matches!(self, Self::Pipelined | Self::Split) {
            shape.with_groups_joined()
        } else {
            shape
        };
        // More heads than a grid has take several rounds.
        let most_heads = match self {
            Self::Decode => MAX_GRID[0] as usize / shape.queries,
            _ => MAX_GRID[2] as usize,
        };
        let (group, mut all) = (shape.group(), Vec::new());
        let in_a_round = (most_heads / group).max(1);
        for first in (0..shape.kv_heads).step_by(in_a_round) {
            let kv_heads = in_a_round.min(shape.kv_heads - first);
            let Shape { queries, keys, d, .. } = shape;
            let [q, out] = [q, out]
                .map(|it| it.view(first * group * queries * d, &[kv_heads * group, queries, d]));
            let [k, v] = [k, v].map(|it| it.view(first * keys * d, &[kv_heads, keys, d]));
            let shape = Shape { heads: kv_heads * group, kv_heads, ..shape };
            let mut round =
                Round { stream, shape, plan, inputs: [q?, k?, v?], out: out?, launches: &mut all };
            match self {
                Self::Scores => round.scores()?,
                Self::Online => round.online(),
                Self::Wgmma => round.wgmma()?,
                Self::Pipelined => round.pipelined()?,
                Self::Split => round.split()?,
                Self::Decode => round.decode()?,
            }
        }
        // Nothing is known of the kernel before the first.
        all[1..].iter_mut().for_each(|launch| launch.starts_early = true);
        Ok(all)
    }
}

/// The work on as many heads as a grid can have.
struct Round<'a> {
    stream: &'a Stream,
    shape: Shape,
    plan: Option<Plan>,
    inputs: [AnyBuffer; 3],
    out: AnyBuffer,
    launches: &'a mut Vec<Launch>,
}

impl Round<'_> {
    fn scores(&mut self) -> Result<()> {
        let (Shape { heads, queries, keys, d, .. }, element) = (self.shape, self.element());
        let scores = self.scratch("scores", Element::F32, &[heads, queries, keys])?;
        let weights = self.scratch("weights", Element::F32, scores.shape())?;
        let ([q, k, v], grid) =
            (&self.inputs.clone(), |cols: usize| [cols.div_ceil(32), queries.div_ceil(8), heads]);
        self.add(
            &ATTENTION,
            format!("attention_scores_{element}"),
            grid(keys),
            [slices([q, k, &scores]), self.sides()],
        );
        self.launches.push(softmax::in_three_passes(
            &scores,
            &weights,
            row_of(THREADS.min(keys.next_multiple_of(32))),
        ));
        self.add(
            &ATTENTION,
            format!("attention_mix_{element}"),
            grid(d),
            [slices([&weights, v, &self.out]), self.sides()],
        );
        Ok(())
    }

    fn online(&mut self) {
        let entry = format!("attention_online_{}", self.element());
        let args = [slices(&self.inputs), slices([&self.out]), self.sides()];
        self.add(&ATTENTION, entry, self.grid(ONLINE_QUERIES), args);
    }

    fn wgmma(&mut self) -> Result<()> {
        let entry = format!("attention_wgmma_{}_{}", plan::padded(self.shape.d), self.element());
        let args = [self.tensor_maps()?, slices([&self.out]), self.sides()];
        self.add(&ATTENTION_HOPPER, entry, self.grid(WGMMA_QUERIES), args);
        Ok(())
    }

    fn pipelined(&mut self) -> Result<()> {
        let Shape { heads, kv_heads, queries, keys, d, .. } = self.shape;
        let plan @ Plan { tile, slice_keys } = self.plan(Family::Pipelined);
        let (rows, count) =
            (tile.expect("these plans have tiles").queries, plan.slices(self.shape));
        let partial = (count > 1).then(|| self.partial(count)).transpose()?;
        let (kind, outputs) = match &partial {
            Some(partial) => ("sliced", slices(partial)),
            None => ("pipelined", [slices([&self.out]), no_slice()].concat()),
        };
        let numbers = vec![
            // The grid has as many along z, so they fit.
            Arg::of((count * heads) as u16),
            Arg::size(choice::band(self.shape, 2)),
            Arg::size(slice_keys),
            Arg::size(self.shape.group()),
            self.scale(),
            Arg::size(heads),
            Arg::size(kv_heads),
            ptx::number(queries),
            Arg::size(keys),
            Arg::of(d as u16),
            Arg::of(self.shape.diagonal() as i64),
        ];
        let entry = format!("attention_{kind}_{}_{}", plan::name(tile), self.element());
        let (args, [x, y, z]) = ([self.tensor_maps()?, outputs, numbers], self.grid(rows));
        self.add(&ATTENTION_HOPPER, entry, [x, y, z * count], args);
        partial.iter().for_each(|partial| self.combine(partial));
        Ok(())
    }

    fn split(&mut self) -> Result<()> {
        let Shape { heads, kv_heads, queries, keys, d, .. } = self.shape;
        let (width, rows) =
            (plan::padded(d), choice::split_queries(self.stream.info(), self.shape));
        let tiles = heads * queries.div_ceil(PART_ROWS) + 2 * kv_heads * keys.div_ceil(PART_ROWS);
        let parts = self.scratch("parts", Element::F16, &[tiles * 2 * PART_ROWS, width])?;
        let scales = self.scratch("scales", Element::F32, &[tiles])?;
        let sides = [heads, kv_heads, queries, keys, d].map(Arg::size).into();
        let args = [slices(&self.inputs), slices([&parts, &scales]), sides];
        self.add(&ATTENTION_HOPPER, format!("attention_parts_{width}"), [tiles, 1, 1], args);

        let map = vec![Arg::TensorMap(parts.clone(), Tiles::for_the_kit(parts.shape())?.into())];
        let band = vec![Arg::size(choice::band(self.shape, 4))];
        let args =
            [map, slices([&scales]), slices(&self.inputs), slices([&self.out]), band, self.sides()];
        self.add(
            &ATTENTION_HOPPER,
            format!("attention_split_{width}x{rows}"),
            self.grid(rows),
            args,
        );
        Ok(())
    }

    fn decode(&mut self) -> Result<()> {
        let Shape { heads, kv_heads, queries, keys, d, .. } = self.shape;
        let plan = self.plan(Family::Decode);
        let (count, width) = (plan.slices(self.shape), PACKET_BYTES / self.element().bytes());
        let partial = (count > 1).then(|| self.partial(count)).transpose()?;
        let outputs = match &partial {
            Some(partial) => [no_slice(), slices(partial)].concat(),
            None => [slices([&self.out]), no_slice(), no_slice()].concat(),
        };
        let in_packets = |input: &AnyBuffer| [Arg::pointer(input), Arg::size(input.len() / width)];
        let args = [
            self.padded_inputs()?.iter().flat_map(in_packets).collect(),
            outputs,
            vec![Arg::size(plan.slice_keys)],
            [heads, kv_heads, queries, keys].map(ptx::number).into(),
            [d.div_ceil(width), d].map(|side| Arg::of(side as u8)).into(),
            vec![self.scale(), Arg::of(self.shape.diagonal() as i64)],
        ];
        let entry = format!("attention_decode_{}", self.element());
        self.add(self.newest_file(), entry, [heads * queries, count, 1], args);
        partial.iter().for_each(|partial| self.combine(partial));
        Ok(())
    }

    fn plan(&self, family: Family) -> Plan {
        let (device, element, shape) = (self.stream.info(), self.element(), self.shape);
        let plans = self.plan.map_or_else(|| family.plans(device, element, shape), |it| vec![it]);
        choice::quickest(device, element, shape, plans)
    }

    /// What so many slices of the keys leave: each query's accumulators, and its maximum and sum as one value.
    fn partial(&self, count: usize) -> Result<[AnyBuffer; 2]> {
        let rows = self.shape.heads * self.shape.queries;
        let partial = self.scratch("partial", Element::F32, &[count, rows, self.shape.d])?;
        Ok([partial, self.scratch("totals", Element::U64, &[count, rows])?])
    }

    fn combine(&mut self, partial: &[AnyBuffer; 2]) {
        let &[count, rows, d] = partial[0].shape() else { unreachable!("`partial` made it") };
        let numbers =
            vec![Arg::of(count as u16), ptx::number(rows), Arg::of(d as u8), self.scale()];
        let args = [slices(partial), vec![Arg::pointer(&self.out)], numbers];
        let entry = format!("attention_combine_{}", self.element());
        self.add(self.newest_file(), entry, [rows, 1, 1], args);
    }

    /// For a kernel that both files have. Hopper's can start while the kernel before it runs.
    fn newest_file(&self) -> &'static BuiltIn {
        let is_hopper = Family::Pipelined.needs().met_by(self.stream.info().sm);
        if is_hopper { &ATTENTION_HOPPER } else { &ATTENTION }
    }

    /// The inputs in rows of whole packets. One that is not so is copied.
    fn padded_inputs(&mut self) -> Result<[AnyBuffer; 3]> {
        let (mut inputs, d) = (self.inputs.clone(), self.shape.d);
        let pitch = d.next_multiple_of(PACKET_BYTES / self.element().bytes());
        for (name, input) in ["q_padded", "k_padded", "v_padded"].into_iter().zip(&mut inputs) {
            if pitch != d || !is_aligned(input) {
                let (heads, rows) = (input.shape()[0], input.shape()[1]);
                let copy = self.scratch(name, self.element(), &[heads * rows, pitch])?;
                self.launches.push(copy_rows(&input.view(0, &[heads * rows, d])?, &copy));
                *input = copy.view(0, &[heads, rows, pitch])?;
            }
        }
        Ok(inputs)
    }

    /// Of the inputs.
    fn tensor_maps(&mut self) -> Result<Vec<Arg>> {
        let d = self.shape.d;
        let map = |input: AnyBuffer| {
            let &[heads, rows, pitch] = input.shape() else { unreachable!("it has three axes") };
            let tiles = Tiles::new([heads, rows, d], [rows * pitch, pitch, 1], Tiles::KIT_ROWS);
            Arg::TensorMap(input, tiles.into())
        };
        Ok(self.padded_inputs()?.map(map).into())
    }

    /// What makes a product q · k an exponent of 2.
    fn scale(&self) -> Arg {
        Arg::of(LOG2_E / (self.shape.d as f32).sqrt())
    }

    fn element(&self) -> Element {
        self.out.element().expect("attention takes numbers")
    }

    fn scratch(&self, name: &str, element: Element, shape: &[usize]) -> Result<AnyBuffer> {
        self.stream.allocate(name, element, shape, Start::Uninitialised)
    }

    /// The last parameters of most of the kernels.
    fn sides(&self) -> Vec<Arg> {
        let Shape { heads, kv_heads, queries, keys, d, .. } = self.shape;
        let sides = [heads, kv_heads, queries, keys, d].map(Arg::size);
        sides.into_iter().chain([Arg::of(self.shape.diagonal() as i64)]).collect()
    }

    /// For blocks that each take so many queries of one head.
    fn grid(&self, queries: usize) -> [usize; 3] {
        [1, self.shape.queries.div_ceil(queries), self.shape.heads]
    }

    fn add<const N: usize>(
        &mut self,
        module: &BuiltIn,
        entry: String,
        grid: [usize; 3],
        args: [Vec<Arg>; N],
    ) {
        let (block, grid) = (ptx::required_block(module, &entry), grid.map(|side| blocks(side, 1)));
        self.launches.push(ptx::launch(module, entry, grid, block, args.concat()));
    }
}

/// For an output that a launch has no use for.
fn no_slice() -> Vec<Arg> {
    vec![Arg::size(0); 2]
}

/// A pointer and a length for each.
fn slices<'a>(buffers: impl IntoIterator<Item = &'a AnyBuffer>) -> Vec<Arg> {
    buffers.into_iter().flat_map(|buffer| Arg::slice(buffer, 0)).collect()
}
