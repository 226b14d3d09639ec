//! Host functions that have not returned, and the work that has to wait for them.
//!
//! They are all that keeps the simulator from doing work at once. A host function may fill the
//! buffer that the next copy reads, and may need a lock that the caller still holds.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::operations::Operation;
use super::streams::{Clock, Turn};

pub struct Held {
    pub operation: Operation,
    pub turn: Turn,
    /// Such as "on stream 2".
    pub place: String,
}

#[derive(Default)]
pub struct Backlog {
    /// In the order of the calls. The first is a host function.
    pub held: VecDeque<Held>,
    /// Whether the shim has a thread for them, and its id while it is in one.
    pub has_thread: bool,
    pub running_on: Option<u64>,
    /// The program is waiting for all of these.
    pub awaited: Clock,
    /// When the program was last seen in a call, and how many it has made since the last host function.
    pub last_call: Option<Instant>,
    pub calls: u32,
    /// How often it has had to go quiet before one was started.
    pub silences: u32,
}

impl Backlog {
    pub fn holds_up(&self, clock: &Clock) -> bool {
        self.held.iter().any(|held| clock.covers(held.turn.moment))
    }

    pub fn note_call(&mut self) {
        self.last_call = Some(Instant::now());
    }

    /// Whether the first should start now.
    ///
    /// A host function can tell the program that its stream has got so far, and that cannot be seen.
    /// So its start has to count as a wait, and is put off: until the program waits for it through
    /// CUDA, or stops making calls, as it does when it waits in some other way.
    pub fn is_due(&mut self) -> bool {
        const MOST_CALLS: u32 = 1000;
        /// Halved each time, since a program that does so once will go on doing so.
        const FIRST_SILENCE: Duration = Duration::from_millis(256);
        if self.holds_up(&self.awaited) || self.calls > MOST_CALLS {
            return true;
        }
        let silence = FIRST_SILENCE / (1 << self.silences.min(9));
        let is_silent = self.last_call.is_none_or(|last| last.elapsed() > silence);
        self.silences += u32::from(is_silent);
        is_silent
    }
}
