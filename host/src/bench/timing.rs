//! Timing pieces of work against each other, on the device's own clock.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use warplab_runtime::raw::{AnyBuffer, Launch, Start};
use warplab_runtime::{Event, Stream};

use crate::error::Result;
use crate::on_gpu::catch_printing;
use crate::outcome::Outcome;
use crate::scalar::Element;
use crate::task::launch_all;
use crate::work::Work;

/// Several times the L2 cache of any GPU so far.
const CACHE_FLUSH_BYTES: usize = 256 << 20;
const WARM_UP: Duration = Duration::from_millis(150);
const MEASURING: Duration = Duration::from_millis(400);
const MIN_ROUNDS: usize = 11;
const MAX_ROUNDS: usize = 301;
const WARMING_CALLS: u32 = 1000;
/// Against another process, each side has so many turns after its first, of about so many seconds of work.
const TURNS: usize = 4;
const TURN_SECONDS: f64 = 0.03;
const ROUNDS_IN_A_TURN: RangeInclusive<usize> = 3..=25;

/// Puts some work on the timer's stream, and returns without waiting.
pub type Enqueue<'a> = Box<dyn Fn() -> Result<()> + 'a>;

/// Each time, it allocates the results and the scratch buffers afresh, as a program's call would.
pub fn enqueuing<'a>(stream: &'a Stream, work: impl Fn() -> Result<Work> + 'a) -> Enqueue<'a> {
    Box::new(move || launch_all(stream, &work()?.launches, &mut Outcome::default()))
}

pub struct Timer<'a> {
    stream: &'a Stream,
    flush: AnyBuffer,
}

impl<'a> Timer<'a> {
    pub fn new(stream: &'a Stream) -> Result<Self> {
        let flush =
            stream.allocate("flush", Element::U8, &[CACHE_FLUSH_BYTES], Start::Uninitialised)?;
        Ok(Self { stream, flush })
    }

    /// Returns the seconds that each side took in each round. The two take turns, since a card slows as
    /// it warms. What these `launches` print is dropped, or it would end up among the figures.
    pub fn against(&self, sides: [&Enqueue; 2], launches: &[Launch]) -> Result<[Vec<f64>; 2]> {
        let round = |first: usize| -> Result<[f64; 2]> {
            let turns = [self.turn(sides[first])?, self.turn(sides[1 - first])?];
            self.stream.synchronize()?;
            Ok([seconds(&turns[first])?, seconds(&turns[1 - first])?])
        };
        let round = |first| catch_printing(launches, || round(first))?.0;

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

    /// The same for a peer that times itself, by the same method, for as many rounds as it is told. A GPU is
    /// slow to change processes, so a turn has several rounds. Each side's first turn only warms up.
    pub fn against_a_process(
        &self,
        ours: &Enqueue,
        mut theirs: impl FnMut(usize) -> Result<Vec<f64>>,
    ) -> Result<[Vec<f64>; 2]> {
        let mut time = |side: usize, rounds: usize| match side {
            0 => self.repeat(ours, rounds + 1..=rounds + 1, 0.0),
            _ => Ok(theirs(rounds + 1)?.split_off(1)),
        };
        let (fewest, most) = ROUNDS_IN_A_TURN.into_inner();
        let slower = time(0, 1)?[0].max(time(1, 1)?[0]);
        let rounds = ((TURN_SECONDS / slower) as usize).clamp(fewest, most);
        let mut seconds = [Vec::new(), Vec::new()];
        for turn in 0..=TURNS {
            for side in [turn % 2, 1 - turn % 2] {
                seconds[side].extend(time(side, rounds)?.into_iter().filter(|_| turn > 0));
            }
        }
        Ok(seconds)
    }

    /// A few rounds of each of many. The first sets the pace.
    pub fn sweep(&self, all: &[Enqueue]) -> Result<Vec<Vec<f64>>> {
        let (start, mut seconds) = (Instant::now(), vec![Vec::new(); all.len()]);
        loop {
            // There and back, since a card slows as it warms.
            for which in (0..all.len()).chain((0..all.len()).rev()) {
                seconds[which].extend(self.repeat(&all[which], 2..=4, 2e-4)?);
            }
            // Large products go on until the card is about as warm as `bench` makes it.
            let of_first = Duration::from_secs_f64(seconds[0][0]);
            if start.elapsed() > (of_first * WARMING_CALLS).min(MEASURING) {
                return Ok(seconds);
            }
        }
    }

    /// As often as it takes to fill `enough` seconds. The first round is left out, since it also loads
    /// the kernel and fills the instruction cache.
    pub fn repeat(
        &self,
        work: &Enqueue,
        counts: RangeInclusive<usize>,
        enough: f64,
    ) -> Result<Vec<f64>> {
        let mut rounds: Vec<f64> = Vec::new();
        while rounds.len() < *counts.start()
            || (rounds.len() < *counts.end() && rounds.iter().sum::<f64>() < enough)
        {
            rounds.push(seconds(&self.turn(work)?)?);
        }
        Ok(rounds.split_off(1))
    }

    /// Overwrites the cache first, which also lets the host queue the whole turn before the device starts it.
    fn turn(&self, work: &Enqueue) -> Result<[Event; 2]> {
        self.stream.fill_any(&self.flush, 0)?;
        let start = self.stream.event()?;
        work()?;
        Ok([start, self.stream.event()?])
    }
}

fn seconds([start, end]: &[Event; 2]) -> Result<f64> {
    Ok(end.since(start)?.as_secs_f64())
}
