//! Timing two pieces of work against each other, on the device's own clock.

use std::iter::once;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use cust::event::{Event, EventFlags};
use cust::memory::{AsyncCopyDestination, DeviceBuffer};
use cust::stream::Stream;

use super::driver::Checked;
use super::fusing::Fusing;
use super::loaded::POISON;
use super::loaded::{LoadedPlan, Pool, Work, allocate, fill};
use super::{Gpu, cublas};
use crate::backend::{Contest, Math, Outcome, Rival};
use crate::error::Result;
use crate::plan::BufferId;
use crate::scalar::Element;
use crate::validate::ValidPlan;

/// Several times the L2 cache of any GPU so far.
const CACHE_FLUSH_BYTES: usize = 256 << 20;
const WARM_UP: Duration = Duration::from_millis(150);
const MEASURING: Duration = Duration::from_millis(400);
const MIN_ROUNDS: usize = 11;
const MAX_ROUNDS: usize = 301;
const WARMING_CALLS: u32 = 1000;

impl Gpu {
    /// Runs each side once, for its result, and then times them unless there was a fault.
    pub fn time(&self, plan: &ValidPlan, rival: Rival) -> Result<Contest> {
        let ours = self.load(plan, POISON, Fusing::Allowed)?;
        let first = ours.run()?;
        if !first.faults.is_empty() {
            return Ok(Contest {
                outcomes: [first, Outcome::default()],
                seconds: Default::default(),
            });
        }
        let (peer, second): (Box<dyn Work>, _) = match rival {
            Rival::Copy(bytes) => (Box::new(ours.device_copy(bytes)?), Outcome::default()),
            Rival::Cublas(element, shape, math) => {
                let product =
                    cublas::Product::new(&ours, [BufferId(0), BufferId(1)], element, shape, math)?;
                let buffers = vec![product.run()?];
                (Box::new(product), Outcome { buffers, ..Outcome::default() })
            }
            Rival::Plan(twin) => {
                let twin = self.load(twin, POISON, Fusing::Allowed)?;
                let outcome = twin.run()?;
                (Box::new(twin), outcome)
            }
        };
        let seconds =
            if second.faults.is_empty() { ours.time_against(&*peer)? } else { Default::default() };
        Ok(Contest { outcomes: [first, second], seconds })
    }

    /// A few rounds of cuBLAS, and then of each plan, all of which multiply the same inputs.
    /// No result is looked at.
    pub fn time_beside_cublas(
        &self,
        plans: &[ValidPlan],
        element: Element,
        shape: [usize; 3],
    ) -> Result<Vec<Vec<f64>>> {
        let mut pool = Pool::default();
        let ours: Vec<_> = plans
            .iter()
            .map(|plan| self.load_into(&mut pool, plan, 0, Fusing::Allowed))
            .collect::<Result<_>>()?;
        let (first, flush) = (&ours[0], cache_flush()?);
        let cublas =
            cublas::Product::new(first, [BufferId(0), BufferId(1)], element, shape, Math::F32)?;
        let turns = once(Turn::new(&cublas)).chain(ours.iter().map(|plan| Turn::new(plan)));
        let turns: Vec<_> = turns.collect::<Result<_>>()?;
        let (start, mut seconds) = (Instant::now(), vec![Vec::new(); turns.len()]);
        loop {
            // There and back, since a card slows as it warms.
            for which in (0..turns.len()).chain((0..turns.len()).rev()) {
                // The first also fills the instruction cache, which takes half a microsecond.
                let rounds = turns[which].repeat(&flush, first, 2..=4, 2e-4)?;
                seconds[which].extend(&rounds[1..]);
            }
            // Large products go on until the card is about as warm as `bench` makes it.
            let of_cublas = Duration::from_secs_f64(seconds[0][0]);
            if start.elapsed() > (of_cublas * WARMING_CALLS).min(MEASURING) {
                return Ok(seconds);
            }
        }
    }

    /// A few rounds of one plan, each from a cold cache. Its scratch buffers start as zeros.
    #[cfg(all(test, feature = "cli"))]
    pub fn time_alone(&self, plan: &ValidPlan) -> Result<Vec<f64>> {
        let ours = self.load(plan, 0, Fusing::Allowed)?;
        let mut rounds = Turn::new(&ours)?.repeat(&cache_flush()?, &ours, 4..=16, 0.01)?;
        // The first also loads the kernel.
        Ok(rounds.split_off(1))
    }
}

impl LoadedPlan<'_> {
    /// Returns the seconds that this plan and `peer` took in each round.
    /// The two take turns, since a card slows as it warms.
    fn time_against(&self, peer: &dyn Work) -> Result<[Vec<f64>; 2]> {
        self.gpu.enter()?;
        let (flush, sides) = (cache_flush()?, [Turn::new(self)?, Turn::new(peer)?]);
        let round = |first: usize| -> Result<[f64; 2]> {
            sides[first].enqueue(&flush, &self.stream)?;
            sides[1 - first].enqueue(&flush, &self.stream)?;
            self.wait()?;
            Ok([sides[0].seconds()?, sides[1].seconds()?])
        };

        // What a kernel prints is dropped, or it would end up among the figures.
        let round = |first| self.catch_printing(|| round(first))?.0;

        round(0)?;
        let start = Instant::now();
        while start.elapsed() < WARM_UP {
            round(0)?;
        }
        let (start, mut rounds) = (Instant::now(), Vec::new());
        while rounds.len() < MIN_ROUNDS
            || (start.elapsed() < MEASURING && rounds.len() < MAX_ROUNDS)
        {
            rounds.push(round(rounds.len() % 2)?);
        }
        Ok([0, 1].map(|side| rounds.iter().map(|seconds| seconds[side]).collect()))
    }

    /// A copy that reads and writes `bytes_moved` in all.
    fn device_copy(&self, bytes_moved: usize) -> Result<DeviceCopy> {
        let [from, to] = [(); 2].map(|()| allocate(bytes_moved / 2, "a buffer to copy"));
        let copy = DeviceCopy { from: from?, to: to?.into() };
        fill(&copy.from, 0x5a, &self.stream)?;
        Ok(copy)
    }
}

fn cache_flush() -> Result<DeviceBuffer<u8>> {
    allocate(CACHE_FLUSH_BYTES, "the buffer that empties the cache")
}

/// Some work, between two readings of the device's clock.
struct Turn<'a> {
    work: &'a dyn Work,
    start: Event,
    end: Event,
}

impl<'a> Turn<'a> {
    fn new(work: &'a dyn Work) -> Result<Self> {
        let event = || Event::new(EventFlags::DEFAULT).or_report("create an event");
        Ok(Self { work, start: event()?, end: event()? })
    }

    /// Overwrites the cache first, which also lets the host queue the whole turn before the device starts it.
    fn enqueue(&self, flush: &DeviceBuffer<u8>, stream: &Stream) -> Result<()> {
        fill(flush, 0, stream)?;
        self.start.record(stream).or_report("record an event")?;
        self.work.enqueue(stream)?;
        self.end.record(stream).or_report("record an event")
    }

    /// On the plan's stream, as often as it takes to fill `enough` seconds.
    fn repeat(
        &self,
        flush: &DeviceBuffer<u8>,
        plan: &LoadedPlan,
        counts: RangeInclusive<usize>,
        enough: f64,
    ) -> Result<Vec<f64>> {
        let mut rounds: Vec<f64> = Vec::new();
        while rounds.len() < *counts.start()
            || (rounds.len() < *counts.end() && rounds.iter().sum::<f64>() < enough)
        {
            self.enqueue(flush, &plan.stream)?;
            plan.wait()?;
            rounds.push(self.seconds()?);
        }
        Ok(rounds)
    }

    fn seconds(&self) -> Result<f64> {
        Ok(f64::from(self.end.elapsed_time_f32(&self.start).or_report("read a timer")?) / 1e3)
    }
}

/// The driver's own copy from device memory to device memory.
struct DeviceCopy {
    from: DeviceBuffer<u8>,
    to: std::cell::RefCell<DeviceBuffer<u8>>,
}

impl Work for DeviceCopy {
    fn enqueue(&self, stream: &Stream) -> Result<()> {
        // SAFETY: nothing else uses either buffer, and freeing them waits for the stream.
        unsafe { self.to.borrow_mut().async_copy_from(self.from.as_slice(), stream) }
            .or_report("copy device memory")
    }
}
