//! How long a warp would take with an SM to itself.
//!
//! A warp starts its instructions in order, and stalls at the first whose operands are not ready.
//! But the compiler has moved loads and independent work up, as far as the last branch or barrier.
//! So each result is timed from its operands alone, and the warp's clock only follows.

use std::collections::VecDeque;

use warplab_sim::profiling::instruction::{Engine, Slot};

/// When something is ready, and the tally of the slow instruction that it has to wait for.
#[derive(Clone, Copy, Default)]
pub struct Moment {
    pub at: f64,
    pub cause: Option<u32>,
}

impl Moment {
    pub fn or_later(self, other: Self) -> Self {
        if other.at > self.at { other } else { self }
    }
}

#[derive(Default)]
pub struct Clock {
    /// When the latest instruction started.
    pub now: f64,
    /// Nothing can be moved to before this.
    floor: f64,
    registers: Vec<Moment>,
    /// The latest store to global memory, and to any other. A load may need what it wrote.
    pub stores: [Moment; 2],
    /// For each engine, its work that is in no group yet, and its groups.
    engines: [(Moment, VecDeque<Moment>); Engine::ALL.len()],
}

impl Clock {
    /// `base` is where the running call's registers start.
    pub fn operands_ready(&self, base: usize, slots: impl Iterator<Item = Slot>) -> Moment {
        let ready = slots.filter_map(|slot| match slot {
            Slot::Register(register) => self.registers.get(base + register as usize).copied(),
            Slot::Constant(_) => None,
        });
        ready.fold(Moment { at: self.floor, cause: None }, Moment::or_later)
    }

    pub fn set_ready(&mut self, base: usize, outputs: &[u32], moment: Moment) {
        for register in outputs.iter().map(|&register| base + register as usize) {
            if register >= self.registers.len() {
                self.registers.resize(register + 1, Moment::default());
            }
            self.registers[register] = moment;
        }
    }

    pub fn raise_floor(&mut self) {
        self.floor = self.now;
    }

    /// When all that an engine has been given is done.
    pub fn engine(&mut self, engine: Engine) -> &mut Moment {
        &mut self.engines[engine as usize].0
    }

    pub fn commit(&mut self, engine: Engine) {
        let (done, groups) = &mut self.engines[engine as usize];
        groups.push_back(*done);
    }

    pub fn groups_done(&mut self, engine: Engine, may_remain: usize) -> Moment {
        let groups = &mut self.engines[engine as usize].1;
        let due = groups.len().saturating_sub(may_remain);
        groups.drain(..due).fold(Moment::default(), Moment::or_later)
    }
}
