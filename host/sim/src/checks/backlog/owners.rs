//! For each cell of a shared array, the one thread that has had it since the last barrier.
//!
//! That shows a sort or a sum in place to be free of races, for a word of 32 bits a cell.

use crate::memory::{Class, Pattern, Spread};
use crate::rows::vectorised;

/// A word has the owner's number in its block, then this bit, and then its generation.
const IS_WRITTEN: u32 = 1 << 11;
const GENERATION: u32 = 1 << 12;
/// The owner of a cell that several threads have read.
const MANY: u32 = IS_WRITTEN - 1;

#[derive(Default)]
pub struct Owners {
    cells: Vec<u32>,
    /// Log 2 of a cell's bytes.
    shift: u32,
    /// A word below this is from before the last reset, and stands for nobody.
    generation: u32,
}

impl Owners {
    pub fn reset(&mut self, bytes: usize, shift: u32) {
        self.generation = self.generation.wrapping_add(GENERATION);
        if self.generation == 0 || self.shift != shift || self.cells.is_empty() {
            *self = Self { cells: vec![0; bytes >> shift], shift, generation: GENERATION };
        }
    }

    /// Says whether no other thread has written these cells, nor read one that is now written.
    /// `agent` is lane 0's. After a no, only a reset makes it of use again.
    #[inline(always)]
    pub fn claim(&mut self, spread: &Spread, class: Class, agent: u32, shift: u32) -> bool {
        match class {
            _ if shift != self.shift => false,
            Class::Read => claim::<false>(self, spread, agent),
            Class::Write => claim::<true>(self, spread, agent),
            _ => false,
        }
    }
}

vectorised!(
    fn claim<const WRITES: bool>(owners: &mut Owners, spread: &Spread, agent: u32) -> bool {
        let Owners { ref mut cells, shift, generation } = *owners;
        let (first, parts, mut is_clear) = (generation + agent, spread.size.ilog2() - shift, true);
        let mut claim = |cell: &mut u32, own: u32| {
            let held = if *cell < generation { own } else { *cell };
            let is_own = held & !IS_WRITTEN == own;
            is_clear &= is_own | (!WRITES & (held & IS_WRITTEN == 0));
            *cell = if WRITES {
                own | IS_WRITTEN
            } else if is_own {
                held
            } else {
                generation | MANY
            };
        };
        let hull = &mut cells[spread.hull().start >> shift..spread.hull().end >> shift];
        match spread.pattern {
            Pattern::Same => {
                for lane in spread.lanes.ends().iter() {
                    hull.iter_mut().for_each(|cell| claim(cell, first + lane as u32));
                }
            }
            Pattern::Packed => {
                let first = first + spread.lanes.first() as u32;
                for (cell, index) in hull.iter_mut().zip(0u32..) {
                    claim(cell, first + (index >> parts));
                }
            }
            Pattern::Scattered => {
                for part in 0..1 << parts {
                    for lane in spread.lanes.iter() {
                        claim(
                            &mut cells[(spread.scattered[lane] >> shift) as usize + part],
                            first + lane as u32,
                        );
                    }
                }
            }
        }
        is_clear
    }
);
