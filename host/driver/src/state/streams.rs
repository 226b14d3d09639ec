//! Streams and events, and which work they put in order.
//!
//! The simulator does each piece of work at once, so its results are those of the order in which
//! the calls were made. A GPU promises less. One piece comes before another only if a chain of these
//! leads from the first to the second:
//!
//! 1. **One stream** does its work in order.
//! 2. **An event** that is recorded after the first is waited for before the second.
//! 3. **The legacy default stream** waits for every blocking stream of its context, and they for it.
//! 4. **The host** waits for the first, and then asks for the second.
//!
//! As in the simulator's race check, vector clocks keep track: every piece gets a time, and each
//! stream, each event and the host know up to what time they come after each stream.

use std::collections::HashMap;
use std::time::Instant;

use super::Handle;

#[derive(Clone, Default)]
pub struct Clock(HashMap<Handle, u64>);

impl Clock {
    pub fn join(&mut self, other: &Self) {
        for (&stream, &time) in &other.0 {
            let known = self.0.entry(stream).or_default();
            *known = time.max(*known);
        }
    }

    fn covers(&self, Moment { stream, time }: Moment) -> bool {
        self.0.get(&stream).is_some_and(|&known| known >= time)
    }
}

/// A place in a stream.
#[derive(Clone, Copy)]
pub struct Moment {
    pub stream: Handle,
    time: u64,
}

impl From<Moment> for Clock {
    fn from(Moment { stream, time }: Moment) -> Self {
        Self([(stream, time)].into())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Legacy,
    Blocking,
    NonBlocking,
}

pub struct Stream {
    pub context: Handle,
    pub role: Role,
    pub priority: i32,
    /// Such as "the default stream".
    pub name: String,
    pub clock: Clock,
}

pub struct Event {
    pub context: Handle,
    pub is_timed: bool,
    pub recorded: Option<(Clock, Instant)>,
}

#[derive(Default)]
pub struct Streams {
    pub live: HashMap<Handle, Stream>,
    /// Each context's legacy stream, and each of its threads' own.
    pub defaults: HashMap<(Handle, Option<u64>), Handle>,
    pub events: HashMap<Handle, Event>,
    pub created: usize,
    /// All of a process's threads count as one host, since how they wait for each other is not seen.
    host: Clock,
    /// The host has waited for everything up to this time.
    all_done: u64,
    now: u64,
}

impl Streams {
    /// Puts a piece of work at the end of a live stream.
    pub fn enqueue(&mut self, stream: Handle) -> Moment {
        let Stream { context, role, .. } = self.live[&stream];
        let mut clock = Clock::default();
        for other in self.live.values().filter(|other| other.context == context) {
            if let (Role::Legacy, Role::Blocking) | (Role::Blocking, Role::Legacy) =
                (role, other.role)
            {
                clock.join(&other.clock);
            }
        }
        self.now += 1;
        clock.0.insert(stream, self.now);
        self.make_wait(stream, &clock);
        Moment { stream, time: self.now }
    }

    /// All that comes before the end of a live stream.
    pub fn mark(&mut self, stream: Handle) -> Clock {
        self.enqueue(stream);
        self.live[&stream].clock.clone()
    }

    pub fn make_wait(&mut self, stream: Handle, until: &Clock) {
        self.live.entry(stream).and_modify(|stream| stream.clock.join(until));
    }

    pub fn host_waits(&mut self, until: &Clock) {
        self.host.join(until);
    }

    pub fn host_waits_for_all(&mut self) {
        (self.all_done, self.host) = (self.now, Clock::default());
    }

    /// Whether the host has waited for it, so that all work from now on comes after it.
    pub fn is_done(&self, moment: Moment) -> bool {
        moment.time <= self.all_done || self.host.covers(moment)
    }

    /// Whether it comes before the latest work of a live stream.
    pub fn is_before(&self, moment: Moment, stream: Handle) -> bool {
        self.is_done(moment) || self.live[&stream].clock.covers(moment)
    }
}
