//! Writes down the accesses of the first blocks, barrier by barrier.

use rustc_hash::FxHashMap;

use warplab_ptx::{Location, Type};

use super::traffic;
use super::viewer::{Access, Event, Viewer};
use crate::memory::{Region, little_endian};
use crate::report::{
    Action, BlockRecord, Interval, Memory, RecordedArray, Recording, Touch, Views, WarpAccess,
};
use crate::threads::Shape;

pub struct Recorder {
    /// How many more touches fit.
    room: usize,
    only_block: Option<[u32; 3]>,
    launches: usize,
    recording: Recording,
    /// Where each of this launch's blocks is in the recording.
    blocks: FxHashMap<[u32; 3], usize>,
    locations: FxHashMap<Location, usize>,
    buffer_types: Vec<Type>,
    /// The arrays other than buffers, by name and size, so that all blocks' copies are one.
    others: Vec<(RecordedArray, Type)>,
}

impl Recorder {
    pub fn new(room: usize, only_block: Option<[u32; 3]>) -> Self {
        let (recording, blocks, locations, buffer_types, others) = Default::default();
        Self { room, only_block, launches: 0, recording, blocks, locations, buffer_types, others }
    }

    fn location(&mut self, location: &Location) -> usize {
        *self.locations.entry(location.clone()).or_insert_with(|| {
            self.recording.locations.push(location.clone());
            self.recording.locations.len() - 1
        })
    }

    /// The array's number, and the type of its elements.
    fn array(&mut self, access: &Access) -> (usize, Type) {
        let region = access.region;
        if let (Some(buffer), Some(_)) = (&region.buffer, region.declared) {
            return (buffer.number, buffer.element);
        }
        let is_it = |(array, ty): &(RecordedArray, Type)| {
            array.name == region.name && array.shape == [region.bytes.len() / ty.bytes()]
        };
        let known = self.others.iter().position(is_it).unwrap_or_else(|| {
            // Compilers move floats as plain bits, so those are taken to be what the buffers hold.
            let is_bits = matches!(
                access.ty,
                Type::B16 | Type::B32 | Type::B64 | Type::U16 | Type::U32 | Type::U64
            );
            let like_buffers = self
                .buffer_types
                .iter()
                .copied()
                .find(|ty| is_bits && ty.bytes() == access.ty.bytes());
            let ty = like_buffers.unwrap_or(access.ty);
            let shape = vec![region.bytes.len() / ty.bytes()];
            self.others.push((
                RecordedArray {
                    name: region.name.clone(),
                    memory: region.memory,
                    shape,
                    element_bytes: ty.bytes(),
                },
                ty,
            ));
            self.others.len() - 1
        });
        (OTHERS + known, self.others[known].1)
    }

    fn interval(&mut self, event: &Event) -> &mut Interval {
        let blocks = &mut self.recording.blocks;
        let position = *self.blocks.entry(event.at.seat.block).or_insert_with(|| {
            let intervals = vec![Interval::default()];
            blocks.push(BlockRecord {
                launch: self.launches - 1,
                block: event.at.seat.block,
                size: event.at.grid.shape.block,
                intervals,
            });
            blocks.len() - 1
        });
        let intervals = &mut blocks[position].intervals;
        let last = intervals.len() - 1;
        &mut intervals[last]
    }

    fn follows(&self, block: [u32; 3]) -> bool {
        !self.recording.cut && self.only_block.is_none_or(|only| only == block)
    }

    /// Says whether there was room.
    fn spend(&mut self, touches: usize) -> bool {
        self.recording.cut |= touches > self.room;
        self.room = self.room.saturating_sub(touches);
        !self.recording.cut
    }
}

/// Until it is known how many buffers there are, the other arrays are numbered from here.
const OTHERS: usize = usize::MAX / 2;

fn requests(blocks: &mut [BlockRecord]) -> impl Iterator<Item = &mut WarpAccess> {
    let intervals = blocks.iter_mut().flat_map(|block| &mut block.intervals);
    intervals.flat_map(|interval| &mut interval.requests)
}

impl Viewer for Recorder {
    fn allocated(&mut self, region: &Region) {
        let Some(buffer) = &region.buffer else { return };
        let (name, shape) = (region.name.clone(), buffer.shape.clone());
        let element_bytes = buffer.element.bytes();
        self.recording.arrays.push(RecordedArray {
            name,
            memory: region.memory,
            shape,
            element_bytes,
        });
        self.buffer_types.push(buffer.element);
    }

    fn launching(&mut self, shape: &Shape) {
        self.launches += 1;
        self.recording.total_blocks += shape.blocks();
        self.blocks.clear();
    }

    fn accessed(&mut self, event: &Event, access: &Access) {
        let region = access.region;
        if !self.follows(event.at.seat.block) || region.memory == Memory::Constant {
            return;
        }
        let (array, ty) = self.array(access);
        let size = ty.bytes() as i64;
        let mut touches = Vec::new();
        for lane in event.lanes.iter() {
            for offset in (access.offsets[lane]..).take(access.bytes()).step_by(ty.bytes()) {
                let index = offset.div_euclid(size);
                let bits = match access.action {
                    _ if (access.refused | access.unset).has(lane) => None,
                    Action::Atomic if access.count == 1 && access.ty.bytes() == ty.bytes() => {
                        Some(access.rows[0][lane])
                    }
                    _ => region
                        .bytes
                        .get((index * size) as usize..)
                        .and_then(|bytes| bytes.get(..ty.bytes()))
                        .map(little_endian),
                };
                let unit = match region.memory {
                    Memory::Shared => traffic::bank(offset + i64::from(region.start)),
                    _ => offset.div_euclid(traffic::SECTOR_BYTES),
                };
                let thread =
                    (32 * event.at.seat.warp_in_block + access.issuer.unwrap_or(lane)) as u32;
                // This is the finding's number for now, and becomes the fault's at the end.
                let finding = access
                    .findings
                    .iter()
                    .find(|found| found.0 == lane && offset == access.offsets[lane]);
                touches.push(Touch {
                    thread,
                    index,
                    value: bits.map(|bits| ty.value(bits)),
                    unit,
                    fault: finding.map(|found| found.1),
                });
            }
        }
        if self.spend(touches.len()) {
            let (cost, least_cost) = traffic::cost(event, access);
            let (warp, location) =
                (event.at.seat.warp_in_block as u32, self.location(event.location));
            self.interval(event).requests.push(WarpAccess {
                warp,
                location,
                array,
                action: access.action,
                cost,
                least_cost,
                touches,
            });
        }
    }

    fn barrier_passed(&mut self, block: [u32; 3], location: &Location) {
        if let Some(&position) = self.blocks.get(&block)
            && self.spend(1)
        {
            let barrier = Some(self.location(location));
            let intervals = &mut self.recording.blocks[position].intervals;
            intervals.last_mut().into_iter().for_each(|ended| ended.barrier = barrier);
            intervals.push(Interval::default());
        }
    }

    fn launched(&mut self, reports: &[Option<usize>]) {
        let first = self.recording.blocks.len() - self.blocks.len();
        for touch in requests(&mut self.recording.blocks[first..]).flat_map(|r| &mut r.touches) {
            touch.fault = touch.fault.and_then(|finding| reports[finding]);
        }
    }

    fn finish(self: Box<Self>, views: &mut Views) {
        let Self { mut recording, others, .. } = *self;
        let first_other = recording.arrays.len();
        recording.arrays.extend(others.into_iter().map(|(array, _)| array));
        for request in requests(&mut recording.blocks) {
            let other = request.array.checked_sub(OTHERS);
            request.array = other.map_or(request.array, |other| first_other + other);
        }
        views.recording = Some(recording);
    }
}
