//! Follows each value through registers and memory, back to the elements it was computed from.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::viewer::{Access, Event, Viewer, Views};
use crate::alu::{Function, Operation};
use crate::checks::Storage;
use crate::kernel::instruction::{AsyncOp, Collective, Op, Slot};
use crate::memory::{Region, RegionId, little_endian};
use crate::report::{Action, ElementValue, Memory, MultiplyAdd, Store, Trace};
use crate::rows::Row;
use crate::threads::{Grid, WarpIds};

/// Where a value came from. One made of constants and indices alone has no sources.
#[derive(Clone, Copy, Default)]
struct Origin {
    sources: [Option<ElementValue>; 2],
    more: bool,
    /// The row of the product that it is, until something adds it.
    product: Option<u32>,
}

impl Origin {
    /// The element that it is a copy of, perhaps converted or scaled.
    fn element(&self) -> Option<ElementValue> {
        self.sources[0].filter(|_| self.sources[1].is_none() && !self.more)
    }

    fn mixed(inputs: &[Self]) -> Self {
        let mut mixed = Self { more: inputs.iter().any(|input| input.more), ..Self::default() };
        for source in inputs.iter().flat_map(|input| input.sources).flatten() {
            let fits = |slot: &&mut Option<ElementValue>| {
                slot.is_none_or(|known| {
                    (known.buffer, known.index) == (source.buffer, source.index)
                })
            };
            match mixed.sources.iter_mut().find(fits) {
                Some(slot) => *slot = Some(source),
                None => mixed.more = true,
            }
        }
        mixed
    }
}

#[derive(Default)]
struct WarpOrigins {
    /// None where no lane has any.
    registers: Vec<Option<Box<[Origin; 32]>>>,
    /// By lane and byte of its stack.
    locals: FxHashMap<(usize, usize), Origin>,
    /// What a `cp.async` has read and is about to write, by lane and word.
    in_transit: FxHashMap<(usize, usize), Origin>,
    stores: [u32; 32],
}

impl WarpOrigins {
    fn input(&self, event: &Event, input: usize, lane: usize) -> Origin {
        let Some(&Slot::Register(register)) = event.instruction.inputs.get(input) else {
            return Origin::default();
        };
        let row = self
            .registers
            .get(event.at.path.frame.registers + register as usize)
            .and_then(Option::as_ref);
        row.map_or_else(Origin::default, |row| row[lane])
    }

    fn set_output(&mut self, event: &Event, output: usize, lane: usize, origin: Origin) {
        let Some(register) = event
            .instruction
            .outputs
            .get(output)
            .map(|&r| event.at.path.frame.registers + r as usize)
        else {
            return;
        };
        self.registers.resize(self.registers.len().max(register + 1), None);
        if origin.sources[0].is_some() || self.registers[register].is_some() {
            self.registers[register].get_or_insert_default()[lane] = origin;
        }
    }
}

pub struct Tracing {
    only_block: Option<[u32; 3]>,
    rows: Rows,
    /// By block, then warp.
    warps: FxHashMap<[u32; 3], Vec<WarpOrigins>>,
    /// By resident cluster, region and offset.
    shared: FxHashMap<(usize, RegionId, i64), Origin>,
}

struct Rows {
    limit: usize,
    trace: Trace,
}

impl Rows {
    /// Adds a row if both factors are elements, and returns its number if it was kept.
    fn multiply(
        &mut self,
        event: &Event,
        lane: usize,
        factors: [Origin; 2],
        product: f64,
        sum: f64,
    ) -> Option<u32> {
        let (mut a, mut b) = (factors[0].element()?, factors[1].element()?);
        if a.buffer > b.buffer {
            (a, b) = (b, a);
        }
        self.trace.total_multiply_adds += 1;
        let rows = &mut self.trace.multiply_adds;
        (rows.len() < self.limit).then(|| {
            rows.push(MultiplyAdd {
                thread: event.at.thread(lane),
                a,
                b,
                product,
                sum,
                location: event.location.clone(),
            });
            rows.len() as u32 - 1
        })
    }

    fn add(&mut self, term: Origin, sum: f64) {
        if let Some(row) = term.product {
            self.trace.multiply_adds[row as usize].sum = sum;
        }
    }

    fn store(
        &mut self,
        event: &Event,
        lane: usize,
        pass: &mut u32,
        target: ElementValue,
        origin: Origin,
    ) {
        self.trace.total_stores += 1;
        if self.trace.stores.len() < self.limit {
            let mut sources: Vec<_> = origin.sources.into_iter().flatten().collect();
            sources.sort_by_key(|source| (source.buffer, source.index));
            let (thread, location) = (event.at.thread(lane), event.location.clone());
            self.trace.stores.push(Store {
                thread,
                pass: *pass,
                target,
                sources,
                more_sources: origin.more,
                location,
            });
        }
        *pass += 1;
    }
}

impl Tracing {
    pub fn new(limit: usize, only_block: Option<[u32; 3]>) -> Self {
        let (warps, shared, trace) = Default::default();
        Self { only_block, rows: Rows { limit, trace }, warps, shared }
    }
}

/// The event's warp, unless its block is not traced.
fn warp_of<'a>(
    warps: &'a mut FxHashMap<[u32; 3], Vec<WarpOrigins>>,
    only_block: Option<[u32; 3]>,
    event: &Event,
) -> Option<&'a mut WarpOrigins> {
    if only_block.is_some_and(|block| block != event.at.ids.block) {
        return None;
    }
    let block = warps.entry(event.at.ids.block).or_default();
    block.resize_with(block.len().max(event.at.ids.warp_in_block + 1), WarpOrigins::default);
    block.get_mut(event.at.ids.warp_in_block)
}

/// The buffer's elements within some of its bytes, with the values that they have now.
fn elements(region: &Region, offset: i64, bytes: usize) -> impl Iterator<Item = ElementValue> {
    region.buffer.iter().flat_map(move |buffer| {
        let size = buffer.element.bytes();
        (offset as usize / size..(offset as usize + bytes).div_ceil(size)).map(move |index| {
            let value = buffer.element.value(little_endian(&region.bytes[index * size..][..size]));
            ElementValue { buffer: buffer.number, index, value }
        })
    })
}

impl Viewer for Tracing {
    fn launching(&mut self, _: &Grid, _: &Storage) {
        (self.warps, self.shared) = Default::default();
    }

    fn instruction(&mut self, event: &Event) {
        let origin = match event.instruction.op {
            Op::Compute(_) | Op::Memory(_) | Op::Collective(Collective::Shuffle(_)) => return,
            // Tensor cores and reductions mix many values.
            Op::Collective(_) => Origin { more: true, ..Origin::default() },
            _ => Origin::default(),
        };
        let Some(warp) = warp_of(&mut self.warps, self.only_block, event) else { return };
        for output in 0..event.instruction.outputs.len() {
            event.lanes.iter().for_each(|lane| warp.set_output(event, output, lane, origin));
        }
    }

    fn computed(
        &mut self,
        event: &Event,
        Operation { function, ty, .. }: Operation,
        inputs: &[Row; 4],
        result: &Row,
    ) {
        let Some(warp) = warp_of(&mut self.warps, self.only_block, event) else { return };
        for lane in event.lanes.iter() {
            let origins @ [a, b, c] = [0, 1, 2].map(|input| warp.input(event, input, lane));
            let (value, product) =
                (ty.value(result[lane]), || ty.value(inputs[0][lane]) * ty.value(inputs[1][lane]));
            let origin = match function {
                _ if origins.iter().all(|origin| origin.sources[0].is_none()) => Origin::default(),
                Function::Move | Function::Convert { .. } => a,
                Function::Select => [b, a][inputs[2][lane] as usize & 1],
                Function::Compare(_) | Function::Test(_) => Origin::default(),
                Function::Multiply => Origin {
                    product: self.rows.multiply(event, lane, [a, b], value, value),
                    ..Origin::mixed(&origins)
                },
                Function::MultiplyAdd => {
                    self.rows.multiply(event, lane, [a, b], product(), value);
                    Origin::mixed(&[a, b, c])
                }
                Function::Add => {
                    // Where both terms are products, the earlier is the sum so far.
                    self.rows.add(if a.product > b.product { a } else { b }, value);
                    Origin::mixed(&origins)
                }
                _ => Origin::mixed(&origins),
            };
            warp.set_output(event, 0, lane, origin);
        }
    }

    fn accessed(&mut self, event: &Event, access: &Access) {
        let Some(warp) = warp_of(&mut self.warps, self.only_block, event) else { return };
        let (region, resident, width) = (access.region, event.at.ids.resident, access.ty.bytes());
        let is_copy = matches!(event.instruction.op, Op::Async(AsyncOp::Copy { .. }));
        let is_plain = matches!(event.instruction.op, Op::Memory(_));
        for (lane, element) in (event.lanes - access.refused)
            .iter()
            .flat_map(|lane| (0..access.count).map(move |n| (lane, n)))
        {
            let offset = access.offsets[lane] + (element * width) as i64;
            if access.action == Action::Read {
                let mut held = elements(region, offset, width);
                let origin = match region.memory {
                    Memory::Shared => {
                        self.shared.get(&(resident, access.id, offset)).copied().unwrap_or_default()
                    }
                    _ => Origin {
                        sources: [held.next(), held.next()],
                        more: held.next().is_some(),
                        product: None,
                    },
                };
                if is_copy {
                    warp.in_transit.insert((lane, element), origin);
                } else if is_plain {
                    warp.set_output(event, element, lane, origin);
                }
                continue;
            }
            let origin = match is_plain {
                true => warp.input(event, 1 + element, lane),
                false => warp.in_transit.remove(&(lane, element)).unwrap_or_default(),
            };
            let left = access.ty.value(access.rows[element][lane]);
            if access.action == Action::Atomic {
                self.rows.add(origin, left);
                warp.set_output(event, element, lane, Origin::default());
            }
            if region.memory == Memory::Shared {
                self.shared.insert((resident, access.id, offset), origin);
            }
            let thread = access.issuer.unwrap_or(lane);
            for target in elements(region, offset, width) {
                // Several lanes may have updated it by now, and this one left its own value.
                let value = if access.action == Action::Atomic { left } else { target.value };
                self.rows.store(
                    event,
                    thread,
                    &mut warp.stores[thread],
                    ElementValue { value, ..target },
                    origin,
                );
            }
        }
    }

    fn local(&mut self, event: &Event, action: Action, element: usize, place: usize) {
        let Some(warp) = warp_of(&mut self.warps, self.only_block, event) else { return };
        let lane = event.lanes.first();
        if action == Action::Read {
            let origin = warp.locals.get(&(lane, place)).copied().unwrap_or_default();
            warp.set_output(event, element, lane, origin);
        } else {
            warp.locals.insert((lane, place), warp.input(event, 1 + element, lane));
        }
    }

    fn passed(&mut self, event: &Event, from: Range<usize>, to: usize) {
        let Some(warp) = warp_of(&mut self.warps, self.only_block, event) else { return };
        for (lane, (from, to)) in
            event.lanes.iter().flat_map(|lane| from.clone().zip(to..).map(move |pair| (lane, pair)))
        {
            match warp.locals.get(&(lane, from)) {
                Some(&origin) => warp.locals.insert((lane, to), origin),
                None => warp.locals.remove(&(lane, to)),
            };
        }
    }

    fn shuffled(&mut self, event: &Event, sources: &[usize; 32]) {
        let Some(warp) = warp_of(&mut self.warps, self.only_block, event) else { return };
        let origins = sources.map(|source| warp.input(event, 1, source));
        event.lanes.iter().for_each(|lane| warp.set_output(event, 0, lane, origins[lane]));
    }

    fn block_finished(&mut self, ids: &WarpIds) {
        self.warps.remove(&ids.block);
    }

    fn finish(self: Box<Self>, _: &Storage, views: &mut Views) {
        views.trace = Some(self.rows.trace);
    }
}
