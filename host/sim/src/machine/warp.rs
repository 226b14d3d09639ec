//! A warp: 32 threads' registers, and the paths along which they are running.

use std::collections::VecDeque;
use std::rc::Rc;

use super::clock::{Clock, Time};
use super::suspects::Suspect;
use crate::alu::Row;
use crate::lanes::Lanes;
use crate::ptx::Program;
use crate::ptx::instruction::Pc;

#[derive(Default)]
pub struct Warp {
    /// Its position in the cluster.
    pub index: usize,
    /// Its block's position in the cluster.
    pub rank: usize,
    /// All but the one that is running.
    pub paths: Vec<Path>,
    /// Each call's registers lie after its caller's.
    pub registers: Vec<Row>,
    /// Indexed like `registers`, and empty until one is under suspicion.
    pub suspects: Vec<Suspect>,
    /// Each thread's stack. A byte is None until it is written.
    pub locals: [Vec<Option<u8>>; 32],
    /// What happens before each thread's next access, besides its own accesses.
    pub known: [Rc<Clock>; 32],
    /// Most kernels need none of this, so it is made on first use.
    pub ordering: Option<Box<[LaneOrdering; 32]>>,
    /// For each load that may be a spin-wait, a hash of what it saw last time.
    pub polls: Vec<(Pc, u64)>,
    /// How many of its turns ended only because time was up.
    pub long_turns: u32,
    /// Whether it has run a `wgmma.fence`.
    pub tensor_ready: bool,
}

/// One thread's dealings with fences and with the engines that work for it.
#[derive(Clone, Default)]
pub struct LaneOrdering {
    /// What it knew at its last fence that reached this scope, and when that was.
    pub fenced: [Option<(Rc<Clock>, Time)>; 2],
    /// What its relaxed atomics have seen, which its next fence acquires.
    pub seen: Option<Rc<Clock>>,
    pub engines: [Groups; 3],
}

/// One engine's work for one thread.
#[derive(Clone, Default)]
pub struct Groups {
    /// When each group that has not been waited for was committed.
    pub pending: VecDeque<Time>,
    /// The work issued up to this time is complete.
    pub done: Time,
    /// When the latest work was issued, and where.
    pub latest: (Time, Pc),
}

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
    /// Where its registers and its local memory start.
    pub registers: usize,
    pub locals: usize,
    /// The instruction that called it.
    pub call: Pc,
    /// The innermost call on the way here that has a source line.
    pub site: Option<Pc>,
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
    pub fn meets(&self, other: &Self) -> bool {
        let free = |path: &Self| matches!(path.wait, Wait::Ready | Wait::Lanes);
        self.pc == other.pc
            && free(self)
            && free(other)
            && self.frame == other.frame
            && self.callers == other.callers
    }

    /// The ranks of the calls that led here, and then its own. The lowest runs first.
    pub fn ranks<'a>(&'a self, program: &'a Program) -> impl Iterator<Item = u32> + 'a {
        let calls = self.callers.iter().chain([&self.frame]).skip(1).map(|frame| frame.call);
        calls.chain([self.pc]).map(|pc| program.code[pc as usize].rank)
    }

    /// The instruction that stands for this one in reports: in a library function, the call to it.
    pub fn site(&self, program: &Program) -> Pc {
        let has_line = || program.code[self.pc as usize].location.file.is_some();
        self.frame.site.filter(|_| !has_line()).unwrap_or(self.pc)
    }
}

impl Warp {
    /// Readies it for another block. Registers keep what they held, as on a GPU.
    pub fn start(&mut self, lanes: Lanes, program: &Program, nothing_known: &Rc<Clock>) {
        let entry = &program.routines[program.entry];
        let (pc, frame) =
            (entry.start.unwrap_or_default(), Frame { routine: program.entry, ..Frame::default() });
        self.paths.push(Path { lanes, pc, frame, last_choice: pc, ..Path::default() });
        self.reserve_registers(entry.registers);
        self.suspects.clear();
        self.polls.clear();
        self.locals.iter_mut().for_each(Vec::clear);
        self.known.fill(nothing_known.clone());
        (self.ordering, self.tensor_ready) = (None, false);
    }

    pub fn reserve_registers(&mut self, count: usize) {
        if self.registers.len() < count {
            self.registers.resize(count, [0; 32]);
        }
    }

    /// The agent that lane 0 is.
    pub fn first_agent(&self) -> u32 {
        32 * self.index as u32
    }

    pub fn ordering(&mut self) -> &mut [LaneOrdering; 32] {
        self.ordering.get_or_insert_default()
    }

    /// Puts a path with the others, as part of one that it meets if there is any.
    pub fn park(&mut self, path: Path) {
        match self.paths.iter_mut().find(|other| other.meets(&path)) {
            Some(other) => (other.lanes, other.wait) = (other.lanes | path.lanes, Wait::Ready),
            None if path.lanes.any() => self.paths.push(path),
            None => {}
        }
    }
}
