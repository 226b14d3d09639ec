//! Jumps over most passes of a long loop, so that a sample of a launch ends soon.
//!
//! ```text
//! passes   | watched |   skipped   | run, and weighed |   skipped   | last few |
//! ```
//!
//! From the watched passes it learns what each pass adds to each counter, and so how many more
//! there are until one of the loop's comparisons turns. The passes in the middle stand for all that
//! are skipped. Sums come out wrong, which is why a sampled run has no result.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::kernel::instruction::{Pc, Program, Slot};
use crate::kernel::loops::{self, Loop};
use crate::lanes::Lanes;
use crate::rows::Row;
use crate::threads::{At, Operands};
use crate::views::Profiler;

/// Left to run at the end, since a comparison may come before or after its counter's step.
const LAST_PASSES: u64 = 2;

pub struct Skipper {
    /// How many passes are watched, and how many are weighed.
    patience: u64,
    ends: Vec<Option<u32>>,
    loops: FxHashMap<Pc, Rc<Loop>>,
    /// By resident cluster and warp, the outermost first.
    nests: FxHashMap<(usize, usize), Vec<Visit>>,
    /// Where there is a barrier, the latest jump that a block chose, by resident cluster, rank and loop, and the
    /// warps that have made it.
    agreed: FxHashMap<(usize, usize, Pc), (u64, Lanes)>,
}

/// A warp's stay in a loop.
struct Visit {
    head: Pc,
    shape: Rc<Loop>,
    /// Of calls.
    depth: usize,
    passes: u64,
    /// The counters at the start of the last few passes.
    seen: Vec<(Lanes, Vec<Row>)>,
    /// While passes are weighed: the one at which that ends, and the jump that follows.
    second_half: Option<(u64, Jump)>,
}

/// What to add to each register that has a steady step.
type Jump = Vec<(u32, Row)>;

impl Skipper {
    pub fn new(program: &Program, patience: u64) -> Self {
        let (loops, nests, agreed) = Default::default();
        Self { patience, ends: loops::ends(program), loops, nests, agreed }
    }

    pub fn start(&mut self, resident: usize) {
        self.nests.retain(|key, _| key.0 != resident);
        self.agreed.retain(|key, _| key.0 != resident);
    }

    /// Comes before each instruction.
    pub fn consider(&mut self, at: At, operands: &mut Operands, profiler: &mut dyn Profiler) {
        let (pc, depth, ids) = (at.path.pc, at.path.callers.len(), at.ids);
        let nest = self.nests.entry((ids.resident, ids.warp)).or_default();
        let has_left = |visit: &mut Visit| {
            visit.depth > depth
                || visit.depth == depth && !visit.shape.ranks.contains(&at.instruction.rank)
        };
        while let Some(left) = nest.pop_if(has_left) {
            left.second_half.inspect(|_| profiler.stop_weighing(ids));
        }
        let Some(end) = self.ends[pc as usize] else { return };
        let Some(visit) = nest.last_mut().filter(|it| (it.head, it.depth) == (pc, depth)) else {
            let shape = self.loops.entry(pc);
            let shape = shape.or_insert_with(|| Loop::at(at.grid.program, pc, end).into()).clone();
            let (seen, second_half) = Default::default();
            return nest.push(Visit { head: pc, shape, depth, passes: 0, seen, second_half });
        };

        visit.passes += 1;
        let lanes = at.path.lanes;
        if let Some((_, jump)) = visit.second_half.take_if(|(end, _)| *end == visit.passes) {
            profiler.stop_weighing(ids);
            return make(&jump, operands, lanes);
        }
        let phase = (visit.passes - 1) % self.patience;
        if visit.second_half.is_some() || phase + 3 < self.patience {
            return;
        }
        let counters = visit.shape.counters.iter().map(|&it| operands.read(Slot::Register(it)));
        visit.seen.push((lanes, counters.collect()));
        if phase + 1 < self.patience {
            return;
        }
        let steps = visit.steps();
        let left = passes_left(&visit.shape, &steps, operands, lanes).unwrap_or(0);
        let mut half = left.saturating_sub(self.patience + LAST_PASSES) / 2;
        if visit.shape.has_barrier {
            let choice =
                self.agreed.entry((ids.resident, ids.rank, pc)).or_insert((half, Lanes::NONE));
            if choice.1.has(ids.warp_in_block) {
                *choice = (half, Lanes::NONE);
            }
            choice.1 |= Lanes::only(ids.warp_in_block);
            half = choice.0;
        }
        if 2 * half >= self.patience {
            let far =
                |(register, step): (u32, Row)| (register, step.map(|it| it.wrapping_mul(half)));
            let jump: Jump = steps.into_iter().map(far).collect();
            make(&jump, operands, lanes);
            profiler.weigh(ids, 1.0 + 2.0 * half as f64 / self.patience as f64);
            visit.second_half = Some((visit.passes + self.patience, jump));
        }
    }
}

impl Visit {
    /// Of the counters that took the same step twice.
    fn steps(&mut self) -> Jump {
        let seen = std::mem::take(&mut self.seen);
        let [(_, first), (_, second), (lanes, third)] = &seen[..] else { return Jump::new() };
        let steady = |(n, &register): (usize, &u32)| {
            let step: Row =
                std::array::from_fn(|lane| third[n][lane].wrapping_sub(second[n][lane]));
            // A counter of 32 bits may have wrapped round.
            let repeats = |lane: usize| {
                second[n][lane].wrapping_sub(first[n][lane]) as u32 == step[lane] as u32
            };
            lanes.iter().all(repeats).then_some((register, step))
        };
        self.shape.counters.iter().enumerate().filter_map(steady).collect()
    }
}

/// Until the two sides of any comparison meet, in any lane.
fn passes_left(shape: &Loop, steps: &Jump, operands: &Operands, lanes: Lanes) -> Option<u64> {
    let step_of = |slot: Slot| steps.iter().find(|(it, _)| Slot::Register(*it) == slot);
    let meetings = shape.tests.iter().flat_map(|&(ty, sides)| {
        let signed =
            move |value: u64| (value << (64 - ty.bits())).cast_signed() >> (64 - ty.bits());
        let ([a, b], steps) = (sides.map(|side| operands.read(side)), sides.map(step_of));
        lanes.iter().filter_map(move |lane| {
            let [of_a, of_b] = steps.map(|step| step.map_or(0, |(_, row)| row[lane]));
            let gap = signed(b[lane].wrapping_sub(a[lane]));
            u64::try_from(gap.checked_div(signed(of_a.wrapping_sub(of_b)))?).ok()
        })
    });
    meetings.min()
}

fn make(jump: &Jump, operands: &mut Operands, lanes: Lanes) {
    for (register, distance) in jump {
        let home = operands.home(Slot::Register(*register));
        let row = operands.rows.row(home);
        operands.rows.write(
            home,
            lanes,
            &std::array::from_fn(|lane| row[lane].wrapping_add(distance[lane])),
        );
    }
}
