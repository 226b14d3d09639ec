//! An epoch, as FastTrack calls it: who made an access, and when. With its instruction, that is one word.
//!
//! Memory keeps up to seven epochs for each cell, so they have to be small:
//!
//! ```text
//! | cluster | agent | time | site |      each as wide as this launch needs; time gets the rest
//! '----- who -------'
//! ```
//!
//! With "who" on top, words sort by thread, and a lane's word is its neighbour's plus a constant.
//! Time starts at 1, so no word is zero, and zero can stand for "nobody".

use super::clock::Time;
use crate::error::{Error, Result};
use crate::kernel::instruction::Pc;
use crate::threads::Grid;

/// A launch that leaves fewer bits than this for the time is refused.
const LEAST_TIME_BITS: u32 = 8;

#[derive(Clone, Copy)]
pub struct Epoch {
    pub cluster: u64,
    pub agent: u32,
    pub time: Time,
    pub site: Pc,
}

/// Where the fields lie in one launch's words.
#[derive(Clone, Copy)]
pub struct EpochFormat {
    time_shift: u32,
    agent_shift: u32,
    agent_bits: u32,
}

impl EpochFormat {
    pub fn new(Grid { shape, program, .. }: &Grid) -> Result<Self> {
        let time_shift = program.code.len().next_power_of_two().ilog2();
        let who_bits = shape.clusters.next_power_of_two().ilog2() + shape.agent_bits;
        if time_shift + who_bits > u64::BITS - LEAST_TIME_BITS {
            return Err(Error::Unsupported("the grid has too many threads to simulate".into()));
        }
        Ok(Self { time_shift, agent_shift: u64::BITS - who_bits, agent_bits: shape.agent_bits })
    }

    pub fn latest_time(self) -> Time {
        (1 << (self.agent_shift - self.time_shift)) - 1
    }

    /// What to add to a word for the next agent's.
    pub fn agent_unit(self) -> u64 {
        1 << self.agent_shift
    }

    /// Whether two words are of one agent. They then differ only in the bits below "who".
    #[inline(always)]
    pub fn same_agent(self, one: u64, other: u64) -> bool {
        one ^ other < self.agent_unit()
    }

    #[inline(always)]
    pub fn pack(self, Epoch { cluster, agent, time, site }: Epoch) -> u64 {
        let who = cluster << self.agent_bits | u64::from(agent);
        who << self.agent_shift | time.min(self.latest_time()) << self.time_shift | u64::from(site)
    }

    #[inline(always)]
    pub fn unpack(self, word: u64) -> Epoch {
        let who = word >> self.agent_shift;
        Epoch {
            cluster: who >> self.agent_bits,
            agent: (who & ((1 << self.agent_bits) - 1)) as u32,
            time: word >> self.time_shift & self.latest_time(),
            site: (word & ((1 << self.time_shift) - 1)) as Pc,
        }
    }

    /// The accesses of `agents` from `first`'s on, that are no later than it.
    #[inline(always)]
    pub fn covering(self, first: Epoch, agents: u32) -> Cover {
        // With the greatest site, comparing all the bits below "who" compares just the times.
        let first = self.pack(Epoch { site: (1 << self.time_shift) - 1, ..first });
        let when = self.agent_unit() - 1;
        let span = u64::from(agents - 1) << self.agent_shift | when;
        Cover { lowest: first & !when, span, when, latest: first & when }
    }
}

/// A set of epochs that is tested with no unpacking, which matters for every lane of every access.
#[derive(Clone, Copy)]
pub struct Cover {
    lowest: u64,
    span: u64,
    when: u64,
    latest: u64,
}

impl Cover {
    #[inline(always)]
    pub fn has(self, word: u64) -> bool {
        // A word below the lowest wraps round to a huge one, so one comparison tests both ends.
        (word.wrapping_sub(self.lowest) <= self.span)
            & ((word & self.when) as i64 <= self.latest as i64)
    }
}
