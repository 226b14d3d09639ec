//! Streams and events, and which work they put in order.
//!
//! The simulator does each piece of work as soon as it can, so its results are those of the order
//! in which the calls were made. CUDA promises less. One piece comes before another only if a chain
//! of these leads from the first to the second:
//!
//! 1. **One stream** does its work in order.
//! 2. **An event** that is recorded after the first is waited for before the second.
//! 3. **The legacy default stream** waits for every blocking stream of its context, and they for it.
//! 4. **An edge** of a graph leads from the first to the second.
//! 5. **The host** waits for the first, and then asks for the second.
//!
//! As in the simulator's race check, vector clocks keep track: every piece gets a time, and each
//! stream, each event and the host know up to what time they come after each stream. Each chain of
//! nodes in a graph counts as a stream of its own.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use super::Handle;

/// A place in a stream.
#[derive(Clone, Copy, PartialEq)]
pub struct Moment {
    pub stream: Handle,
    pub time: u64,
}

#[derive(Clone, Default)]
pub struct Clock(HashMap<Handle, u64>);

impl Clock {
    fn time_of(&self, stream: Handle) -> u64 {
        self.0.get(&stream).copied().unwrap_or(0)
    }

    fn moments(&self) -> impl Iterator<Item = Moment> {
        self.0.iter().map(|(&stream, &time)| Moment { stream, time })
    }

    pub fn add(&mut self, Moment { stream, time }: Moment) {
        self.0.insert(stream, time.max(self.time_of(stream)));
    }

    pub fn join(&mut self, other: &Self) {
        other.moments().for_each(|moment| self.add(moment));
    }

    pub fn covers(&self, Moment { stream, time }: Moment) -> bool {
        self.time_of(stream) >= time
    }
}

impl From<Moment> for Clock {
    fn from(Moment { stream, time }: Moment) -> Self {
        Self([(stream, time)].into())
    }
}

/// The place that a piece of work has been given.
#[derive(Clone)]
pub struct Turn {
    pub context: Handle,
    pub moment: Moment,
    /// All that comes before it, apart from what the host has waited for.
    pub after: Clock,
}

impl Turn {
    /// For what is to come after it.
    pub fn end(&self) -> Clock {
        let mut clock = self.after.clone();
        clock.add(self.moment);
        clock
    }

    /// The moment of what is just before it in its stream.
    pub fn previous(&self) -> Moment {
        Moment { time: self.after.time_of(self.moment.stream), ..self.moment }
    }
}

/// When a call that puts work on a stream returns.
#[derive(Clone, Copy, PartialEq)]
pub enum Return {
    AtOnce,
    /// Once its work has started, and so all before that is over.
    WhenStarted,
    /// Once it has the program's bytes, which need not wait for anything on a GPU.
    WhenStaged,
    WhenDone,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Legacy,
    Blocking,
    NonBlocking,
}

/// A place in a graph that is being captured: the nodes that the next one is to follow.
#[derive(Clone)]
pub struct Frontier {
    pub graph: Handle,
    pub nodes: Vec<Handle>,
}

pub struct Stream {
    pub context: Handle,
    pub role: Role,
    pub priority: i32,
    /// Such as "the default stream".
    pub name: String,
    pub clock: Clock,
    pub capturing: Option<Frontier>,
    /// They are hints, which only have to read back as they were set.
    pub attributes: HashMap<u32, Vec<u8>>,
}

impl Stream {
    pub fn new(context: Handle, role: Role, name: String) -> Self {
        let (priority, clock, capturing, attributes) = Default::default();
        Self { context, role, priority, name, clock, capturing, attributes }
    }
}

#[derive(Clone)]
pub enum Recording {
    Never,
    At(Clock, Instant),
    /// It then only joins the streams of that capture.
    Captured(Frontier),
}

#[derive(Clone)]
pub struct Event {
    pub context: Handle,
    pub is_timed: bool,
    pub recording: Recording,
}

#[derive(Default)]
pub struct Streams {
    pub live: HashMap<Handle, Stream>,
    /// Each context's legacy stream, and each of its threads' own.
    pub defaults: HashMap<(Handle, Option<u64>), Handle>,
    pub events: HashMap<Handle, Event>,
    pub created: usize,
    /// The streams and events that were "not ready" when they were last asked.
    pub polled: HashSet<Handle>,
    /// All of a process's threads count as one host, since how they wait for each other is not seen.
    host: Clock,
    /// The end of all that each context has been given.
    ends: HashMap<Handle, Clock>,
    /// The latest launch, copy or other real work of each stream.
    worked: Clock,
    now: u64,
}

impl Streams {
    /// All that new work on a live stream would come after.
    pub fn before_next(&self, stream: Handle) -> Clock {
        let Stream { context, role, clock, .. } = &self.live[&stream];
        let mut clock = clock.clone();
        for other in self.live.values().filter(|other| other.context == *context) {
            if let (Role::Legacy, Role::Blocking) | (Role::Blocking, Role::Legacy) =
                (role, other.role)
            {
                clock.join(&other.clock);
            }
        }
        clock
    }

    /// What a wait for a live stream is a wait for. An idle one is not held up by the legacy stream.
    pub fn end_of(&self, stream: Handle) -> Clock {
        match &self.live[&stream] {
            Stream { role: Role::Legacy, .. } => self.before_next(stream),
            Stream { clock, .. } => clock.clone(),
        }
    }

    pub fn end_of_context(&self, context: Handle) -> Clock {
        self.ends.get(&context).cloned().unwrap_or_default()
    }

    /// The next place in a live stream.
    pub fn enqueue(&mut self, stream: Handle) -> Turn {
        let turn = self.turn(self.live[&stream].context, stream, self.before_next(stream));
        self.live.entry(stream).and_modify(|stream| stream.clock = turn.end());
        turn
    }

    /// The next place in any chain of work.
    pub fn turn(&mut self, context: Handle, stream: Handle, mut after: Clock) -> Turn {
        self.now += 1;
        let moment = Moment { stream, time: self.now };
        self.ends.entry(context).or_default().add(moment);
        after.0.retain(|&stream, &mut time| !self.is_done(Moment { stream, time }));
        Turn { context, moment, after }
    }

    pub fn note_work(&mut self, moment: Moment) {
        self.worked.add(moment);
    }

    pub fn make_wait(&mut self, stream: Handle, until: &Clock) {
        self.live.entry(stream).and_modify(|stream| stream.clock.join(until));
    }

    pub fn host_waits(&mut self, until: &Clock) {
        self.host.join(until);
        for end in self.ends.values_mut() {
            end.0.retain(|&stream, &mut time| !until.covers(Moment { stream, time }));
        }
    }

    /// Whether the host has waited for it, so that all work from now on comes after it.
    pub fn is_done(&self, moment: Moment) -> bool {
        self.host.covers(moment)
    }

    pub fn is_all_done(&self, clock: &Clock) -> bool {
        clock.moments().all(|moment| self.is_done(moment))
    }

    /// Whether there is real work among it that the host has not waited for.
    pub fn is_busy(&self, clock: &Clock) -> bool {
        clock.moments().any(|Moment { stream, time }| {
            !self.is_done(Moment { stream, time: time.min(self.worked.time_of(stream)) })
        })
    }
}
