//! The paths along which a warp's lanes are running, and how they part and meet.

use std::cmp::Ordering;
use std::ops::Range;

use crate::kernel::instruction::{Pc, Program};
use crate::lanes::Lanes;
use crate::memory::address;

/// Lanes that are at the same instruction, by way of the same calls.
#[derive(Clone, Default)]
pub struct Path {
    pub lanes: Lanes,
    pub pc: Pc,
    pub frame: Frame,
    /// The frames of the callers, the kernel's first.
    pub callers: Vec<Frame>,
    pub wait: Wait,
    /// The last branch that had a choice, which is the reason for a trap that has no line.
    pub last_choice: Pc,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Frame {
    pub routine: usize,
    /// The number of its first register, and where their rows and its local memory start.
    pub registers: usize,
    pub rows: usize,
    pub locals: usize,
    /// The instruction that called it.
    pub call: Pc,
    /// The innermost call on the way here that has a source line.
    pub site: Option<Pc>,
    /// How much of a GPU's stack it takes, with its callers.
    pub stack_bytes: usize,
    /// Whether any call on the way here went through a pointer.
    pub is_indirect: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Wait {
    #[default]
    Ready,
    /// It seems to be spinning, so everything else gets a turn first.
    Yielded,
    /// For other lanes of the warp to come to the same kind of instruction.
    Lanes,
    /// For one of the block's barriers to pass this generation.
    Barrier { number: usize, generation: u64 },
    /// It tries its instruction again once the cluster has had more events than this.
    Event(u64),
}

impl Path {
    /// Whether the two can run as one.
    fn meets(&self, other: &Self) -> bool {
        let free = |path: &Self| matches!(path.wait, Wait::Ready | Wait::Lanes);
        self.pc == other.pc
            && free(self)
            && free(other)
            && self.frame == other.frame
            && self.callers.iter().eq(&other.callers)
    }

    /// The lesser runs first.
    #[inline(always)]
    pub fn cmp_ranks(&self, other: &Self, program: &Program) -> Ordering {
        match self.callers.is_empty() && other.callers.is_empty() {
            true => program.code[self.pc as usize].rank.cmp(&program.code[other.pc as usize].rank),
            false => self.ranks(program).cmp(other.ranks(program)),
        }
    }

    /// Those of the calls that led here, and then its own.
    fn ranks<'a>(&'a self, program: &'a Program) -> impl Iterator<Item = u32> + 'a {
        let calls = self.callers.iter().chain([&self.frame]).skip(1).map(|frame| frame.call);
        calls.chain([self.pc]).map(|pc| program.code[pc as usize].rank)
    }

    /// The instruction that stands for this one in reports: in a library function, the call to it.
    #[inline(always)]
    pub fn site(&self, program: &Program) -> Pc {
        match self.frame.site {
            Some(call) if program.code[self.pc as usize].location.file.is_none() => call,
            _ => self.pc,
        }
    }

    /// Compilers share one trap, or one call that panics, among many checks, and it has no line.
    /// Then the branch that led there stands for it.
    pub fn site_of_trap(&self, program: &Program) -> Pc {
        let has_line = |pc: &Pc| program.code[*pc as usize].location.file.is_some();
        let candidates = [Some(self.pc), self.frame.site, Some(self.last_choice)];
        candidates.into_iter().flatten().find(has_line).unwrap_or(self.pc)
    }

    /// Of a variable of the running call, or a parameter.
    #[inline(always)]
    pub fn local_address(&self, parameters: bool, offset: u64) -> u64 {
        address::of_local_area(self.callers.len(), parameters).wrapping_add(offset)
    }

    /// The area of the stack that a local address was made from, and the offset in it.
    #[inline(always)]
    pub fn locate_local(&self, program: &Program, address: u64) -> Option<(Range<usize>, i64)> {
        let area = (address as u32 >> address::LOCAL_AREA_BITS) as usize;
        let (depth, parameters) = (area / 2, area % 2 == 1);
        let frame =
            if depth == self.callers.len() { &self.frame } else { self.callers.get(depth)? };
        let offset = address.wrapping_sub(address::of_local_area(depth, parameters)) as i64;
        Some((frame.area(program, parameters), offset))
    }
}

impl Frame {
    /// Where one of its two areas of local memory lies in the stack.
    pub fn area(&self, program: &Program, parameters: bool) -> Range<usize> {
        let [variables, passed] = program.routines[self.routine].areas;
        let middle = self.locals + variables;
        if parameters { middle..middle + passed } else { self.locals..middle }
    }
}

#[derive(Default)]
pub struct Paths {
    /// Between the warp's turns it has no lanes, unless it is the only one.
    pub running: Path,
    pub parked: Vec<Path>,
    /// For each load that may be a spin-wait, a hash of what it saw last time.
    polls: Vec<(Pc, u64)>,
}

impl Paths {
    /// Puts these lanes at the kernel's first instruction.
    pub fn start(&mut self, lanes: Lanes, program: &Program) {
        let pc = program.routines[program.entry].start.unwrap_or_default();
        let stack_bytes = program.routines[program.entry].frame_bytes;
        let frame = Frame { routine: program.entry, stack_bytes, ..Frame::default() };
        self.running = Path { lanes, pc, frame, last_choice: pc, ..Path::default() };
        self.polls.clear();
    }

    #[inline(always)]
    pub fn any(&self) -> bool {
        self.running.lanes.any() || !self.parked.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Path> + Clone {
        self.parked.iter().chain(self.running.lanes.any().then_some(&self.running))
    }

    /// Sends all but these lanes on to the next instruction, as a path of their own.
    #[inline(always)]
    pub fn keep_only(&mut self, lanes: Lanes) {
        if lanes != self.running.lanes {
            self.leave_others_at(self.running.pc + 1, lanes);
        }
    }

    /// Sends these lanes ahead, as a path of their own.
    pub fn send_ahead(&mut self, lanes: Lanes, pc: Pc) {
        self.leave_others_at(pc, self.running.lanes - lanes);
    }

    /// Takes in the path that the running one has caught up with, if there is one.
    #[inline(always)]
    pub fn rejoin(&mut self) {
        if let Some(index) = self.parked.iter().position(|other| other.meets(&self.running)) {
            self.running.lanes |= self.parked[index].lanes;
            self.running.last_choice = self.parked[index].last_choice;
            self.parked.remove(index);
        }
    }

    /// Keeps one group of `lanes`. The rest of them try the instruction again later.
    pub fn keep_group(&mut self, lanes: Lanes, group: Lanes) {
        self.keep_only(lanes);
        self.leave_others_at(self.running.pc, group);
    }

    fn leave_others_at(&mut self, pc: Pc, kept: Lanes) {
        if kept != self.running.lanes {
            let lanes = self.running.lanes - kept;
            park(&mut self.parked, Path { lanes, pc, ..self.running.clone() });
            self.running.lanes = kept;
        }
    }

    /// Has these lanes try the instruction again in the warp's next turn.
    pub fn hold_back(&mut self, lanes: Lanes) {
        if lanes.any() {
            self.parked.push(Path { lanes, wait: Wait::Yielded, ..self.running.clone() });
            self.running.lanes -= lanes;
        }
    }

    /// The only one stays where it is.
    #[inline(always)]
    pub fn park_running(&mut self) {
        if !self.parked.is_empty() {
            park(&mut self.parked, std::mem::take(&mut self.running));
        }
    }

    /// Makes one of those that are parked the running one.
    pub fn resume(&mut self, index: usize) {
        self.running = self.parked.remove(index);
    }

    /// Whether the running path is still the one that is furthest behind. `ends` says if a wait is over.
    #[inline(always)]
    pub fn stays_first(&self, program: &Program, ends: impl Fn(Wait) -> bool) -> bool {
        self.parked.iter().all(|other| match other.wait {
            Wait::Ready => self.running.cmp_ranks(other, program).is_lt(),
            wait => other.pc != self.running.pc && !ends(wait),
        })
    }

    /// Notes what the running load saw, and says whether it saw the same the last time.
    pub fn sees_again(&mut self, seen: u64) -> bool {
        let pc = self.running.pc;
        match self.polls.iter_mut().find(|(at, _)| *at == pc) {
            Some((_, last)) => return std::mem::replace(last, seen) == seen,
            None => self.polls.push((pc, seen)),
        }
        false
    }

    /// Has the paths that wait in this way look again.
    #[inline(always)]
    pub fn wake(&mut self, wait: Wait) {
        for path in self.parked.iter_mut().filter(|path| path.wait == wait) {
            path.wait = Wait::Ready;
        }
        if self.running.wait == wait {
            self.running.wait = Wait::Ready;
        }
    }
}

/// Puts a path with the others, as part of one that it meets if there is any.
#[inline(always)]
pub fn park(parked: &mut Vec<Path>, path: Path) {
    match parked.iter_mut().find(|other| other.meets(&path)) {
        Some(other) => (other.lanes, other.wait) = (other.lanes | path.lanes, Wait::Ready),
        None if path.lanes.any() => parked.push(path),
        None => {}
    }
}
