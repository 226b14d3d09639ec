//! Gives each register a row in a cluster's file of registers, and each instruction its rows.
//!
//! PTX has a new register for nearly every result, and most are dead a few instructions later. One
//! that is never live where a path can pause is a *temporary*. All warps take turns with the same
//! few rows for those, which so stay in the CPU's cache, and no lane's value there needs sparing.

use std::ops::Range;

use rustc_hash::FxHashMap;
use warplab_ptx::syntax::Space;

use super::instruction::{Collective, Instruction, Op, Pc, Program, Routine, Shuffle, Slot};
use super::undefined::read_by;
use super::{flow, indices, products};
use crate::alu::whole_warp::Entry;
use crate::alu::{Function, Operation};
use crate::home::Home;
use crate::report::Action;
use crate::rows::{NARROW, WIDE};

/// What the machine's loop needs of an instruction.
#[derive(Clone, Copy, Default)]
pub struct Placed {
    /// Of arithmetic: four operands, and the result. Of an access: the address, and its elements.
    pub homes: [Home; 5],
    /// The predicate, and the value that lets it run.
    pub guard: Option<(Home, bool)>,
    pub entry: Option<Entry>,
    /// Of a plain load or store.
    pub access: Option<Access>,
    pub pc: Pc,
    /// Whether lanes can come to the next instruction from more than one place.
    pub precedes_join: bool,
    /// Whether it names a register that may be undefined, or that a `wgmma` may still be working on.
    pub is_doubtful: bool,
    pub shortcut: Shortcut,
}

impl Placed {
    /// Of arithmetic that has a short cut.
    #[inline(always)]
    pub fn entry(&self) -> &Entry {
        self.entry.as_ref().expect("it has a short cut")
    }
}

/// How the machine's loop can run an instruction while nothing has to hear of it.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Shortcut {
    #[default]
    None,
    /// Its entry can run with no more ado.
    Arithmetic,
    /// The same, once the index registers among its operands are written out.
    OnIndices,
    /// Arithmetic into an index register.
    Index,
    Access,
    /// On one whole element, and with a result that nothing reads.
    Atomic,
    Branch {
        target: Pc,
        goes_round: bool,
    },
    /// A special register or a local variable's address, into an index register.
    Special,
    /// Whose second result, a predicate, is never read.
    Shuffle(Shuffle),
    /// `bar.sync` with neither a count nor a vote.
    Barrier,
    WarpBarrier,
}

/// What the fast path would otherwise work out from the instruction each time.
#[derive(Clone, Copy, PartialEq)]
pub struct Access {
    /// The bytes of each lane's access.
    pub size: u8,
    pub reads: bool,
    pub is_local: bool,
    /// Whether each word of a lane's bytes is just what a narrow row of its own holds.
    pub is_in_words: bool,
    /// Whether no lane can load anything only to throw it away.
    pub uses_all: bool,
}

pub struct Layout {
    pub code: Vec<Placed>,
    /// Indexed like the program's routines.
    pub frames: Vec<FrameLayout>,
    /// Where the warps' own rows start.
    pub common: usize,
    /// How many each warp has.
    pub headers: usize,
    /// For each instruction, whether it names a register that may hold a result of `wgmma`.
    pub may_meet_product: Vec<bool>,
}

#[derive(Clone, Default)]
pub struct FrameLayout {
    pub homes: Vec<Home>,
    pub size: usize,
    /// The rows that may be read before they are written, and so must not show who used them last.
    pub cleared: Vec<Home>,
}

impl Layout {
    /// `keeps_all` makes no temporaries, for one who looks at registers between their uses.
    pub fn new(program: &Program, keeps_all: bool) -> Self {
        let [first_temporary, first_header] = Home::after_constants(program.constants.len());
        let mut layout = Self {
            code: vec![Placed::default(); program.code.len()],
            frames: vec![FrameLayout::default(); program.routines.len()],
            common: first_temporary,
            headers: first_header,
            may_meet_product: products::find(program),
        };
        let (mut headers, mut end) = (FxHashMap::default(), program.code.len());
        for (index, routine) in program.routines.iter().enumerate().rev() {
            let Some(start) = routine.start.map(|start| start as usize) else { continue };
            let code = &program.code[start..end];
            let lives = if keeps_all {
                vec![Life::Kept; routine.registers]
            } else {
                lives(code, start, routine)
            };
            let is_entry = index == program.entry;
            let (mut frame, common) = place(code, routine, &lives, first_temporary, is_entry);
            // A header serves one row, and any other function has rows for each of its calls.
            let is_excluded = lives.iter().map(|it| keeps_all || !is_entry && *it == Life::Kept);
            let is_index = indices::find(code, is_excluded.collect());
            for (home, _) in frame.homes.iter_mut().zip(is_index).filter(|it| it.1) {
                let next = first_header + headers.len();
                *home =
                    home.with_header(*headers.entry((home.is_kept(), home.at(0))).or_insert(next));
            }
            frame.cleared = cleared(code, routine, &frame.homes);
            let mut is_read = vec![false; routine.registers];
            code.iter().flat_map(read_by).for_each(|register| is_read[register] = true);
            for (at, instruction) in (start..end).zip(code) {
                layout.code[at] = Placed {
                    pc: at as Pc,
                    precedes_join: program.code.get(at + 1).is_some_and(|it| it.joins),
                    is_doubtful: instruction.may_be_undefined || layout.may_meet_product[at],
                    ..place_operands(program, instruction, &frame.homes, &is_read)
                };
            }
            (layout.frames[index], layout.common, end) = (frame, layout.common.max(common), start);
        }
        Self { headers: first_header + headers.len(), ..layout }
    }
}

#[inline(always)]
pub fn home_of(slot: Slot, homes: &[Home], is_wide: bool) -> Home {
    match slot {
        Slot::Register(register) => homes[register as usize],
        Slot::Constant(number) => Home::constant(number as usize, is_wide),
    }
}

#[derive(Clone, PartialEq)]
enum Life {
    Unused,
    /// A temporary, from the first instruction that names it to the last.
    Within(Range<usize>),
    Kept,
}

/// Whether a path may stop at an instruction, or just after it, while others run.
fn may_pause(op: &Op) -> bool {
    flow::may_pause(op) || matches!(op, Op::Memory(op) if op.strength.is_strong())
}

/// `code` is one function, which starts at `start` in the program.
fn lives(code: &[Instruction], start: usize, routine: &Routine) -> Vec<Life> {
    let mut is_target = vec![false; code.len()];
    for instruction in code {
        match &instruction.op {
            Op::Branch(target) => is_target[*target as usize - start] = true,
            Op::Switch(targets) => {
                targets.iter().for_each(|&it| is_target[it as usize - start] = true)
            }
            _ => {}
        }
    }
    // Stretches are the parts of the code that a path runs through without a pause.
    let (mut lives, mut stretch) = (vec![Life::Unused; routine.registers], 0);
    let mut written_in = vec![usize::MAX; routine.registers];
    for (at, instruction) in code.iter().enumerate() {
        let is_branch = matches!(instruction.op, Op::Branch(_));
        stretch += usize::from(is_target[at] || may_pause(&instruction.op) && !is_branch);
        let mut name = |register: usize, is_temporary: bool| {
            lives[register] = match &lives[register] {
                Life::Unused if is_temporary => Life::Within(at..at),
                Life::Within(life) if is_temporary => Life::Within(life.start..at),
                _ => Life::Kept,
            }
        };
        read_by(instruction).for_each(|register| name(register, written_in[register] == stretch));
        for output in instruction.outputs.iter().map(|&output| output as usize) {
            let writes_all = instruction.guard.is_none() && !may_pause(&instruction.op);
            name(output, writes_all || written_in[output] == stretch);
            written_in[output] = stretch;
        }
        stretch += usize::from(may_pause(&instruction.op));
    }
    lives
}

/// Also returns where its temporaries end.
fn place(
    code: &[Instruction],
    routine: &Routine,
    lives: &[Life],
    mut end: usize,
    is_entry: bool,
) -> (FrameLayout, usize) {
    // Our addresses of global memory need 64 bits, even where a kernel keeps one in a register of 32.
    let has_short_pointer = code.iter().any(|it| match (&it.op, it.inputs.first()) {
        (Op::Memory(op), Some(&Slot::Register(base))) => {
            !routine.is_wide[base as usize] && !matches!(op.space, Space::Shared | Space::Local)
        }
        _ => false,
    });
    let mut frame = FrameLayout { homes: vec![Home::default(); lives.len()], ..Default::default() };
    let (mut free, mut kept) = ([Vec::new(), Vec::new()], [0; 2]);
    let mut is_placed = vec![false; lives.len()];
    for (at, instruction) in code.iter().enumerate() {
        let named =
            || read_by(instruction).chain(instruction.outputs.iter().map(|&it| it as usize));
        for register in named().filter(|&it| !std::mem::replace(&mut is_placed[it], true)) {
            let is_wide = routine.is_wide[register] || has_short_pointer;
            let take = |end: &mut usize| {
                std::mem::replace(end, *end + if is_wide { WIDE } else { NARROW })
            };
            frame.homes[register] = match lives[register] {
                Life::Kept if is_entry => Home::in_frame(take(&mut frame.size), is_wide),
                // Other lanes may be in another function, whose rows lie in the same place. A lane has
                // its own part of a row only if the two agree on the row's width.
                Life::Kept => {
                    let pair = kept[usize::from(is_wide)] * (NARROW + WIDE);
                    kept[usize::from(is_wide)] += 1;
                    frame.size = frame.size.max(pair + NARROW + WIDE);
                    Home::in_frame(pair + usize::from(is_wide) * NARROW, is_wide)
                }
                _ => free[usize::from(is_wide)]
                    .pop()
                    .unwrap_or_else(|| Home::new(take(&mut end), is_wide)),
            };
        }
        let mut dying: Vec<_> = named()
            .filter(|&it| matches!(&lives[it], Life::Within(life) if life.end == at))
            .collect();
        dying.sort_unstable();
        dying.dedup();
        dying
            .iter()
            .map(|&it| frame.homes[it])
            .for_each(|home| free[usize::from(home.is_wide())].push(home));
    }
    (frame, end)
}

fn cleared(code: &[Instruction], routine: &Routine, homes: &[Home]) -> Vec<Home> {
    // A `wgmma` may add to its outputs.
    let sums = code.iter().filter(|it| matches!(it.op, Op::Collective(Collective::Wgmma(_))));
    match &routine.undefined {
        Some(undefined) => {
            let registers = undefined.iter().chain(sums.flat_map(|it| &it.outputs));
            registers.map(|&it| homes[it as usize]).collect()
        }
        None => homes.to_vec(),
    }
}

/// `is_read` is for each register.
fn place_operands(
    program: &Program,
    instruction: &Instruction,
    homes: &[Home],
    is_read: &[bool],
) -> Placed {
    let Instruction { op, inputs, outputs, guard, .. } = instruction;
    let guard = guard.map(|(slot, wanted)| (home_of(slot, homes, false), wanted));
    let mut placed = Placed { guard, ..Placed::default() };
    match *op {
        Op::Compute(mut operation) => {
            let result = homes[outputs[0] as usize];
            // The parts of a register are taken with shifts of 64 bits, whatever its width.
            if operation == Operation::new(Function::ShiftRight, warplab_ptx::Type::U64)
                && matches!(inputs[0], Slot::Register(it) if !homes[it as usize].is_wide())
            {
                operation.ty = warplab_ptx::Type::U32;
            }
            placed.entry = Entry::find(operation, inputs.len(), result.is_wide());
            let mut fits = placed.entry.is_some_and(|it| it.has_wide_result() == result.is_wide());
            for (input, home) in placed.homes.iter_mut().enumerate() {
                let is_wide = placed.entry.and_then(|it| it.has_wide_input(input));
                let wanted = is_wide.unwrap_or(true);
                *home =
                    inputs.get(input).map_or(Home::zeros(wanted), |&it| home_of(it, homes, wanted));
                fits &= is_wide.is_none_or(|is_wide| is_wide == home.is_wide());
            }
            placed.homes[4] = result;
            if fits && guard.is_none() {
                placed.shortcut = match read_by(instruction).any(|it| homes[it].is_index()) {
                    _ if result.is_index() => Shortcut::Index,
                    true => Shortcut::OnIndices,
                    false => Shortcut::Arithmetic,
                };
            }
        }
        Op::Memory(op) if !op.strength.is_strong() => {
            placed.homes[0] =
                home_of(inputs[0], homes, !matches!(op.space, Space::Shared | Space::Local));
            let stored = inputs[1..].iter().map(|&it| home_of(it, homes, op.ty.bytes() == 8));
            let elements = stored.chain(outputs.iter().map(|&it| homes[it as usize]));
            placed.homes[1..].iter_mut().zip(elements).for_each(|(home, element)| *home = element);
            let is_narrow = placed.homes[1..=op.count].iter().all(|it| !it.is_wide());
            let is_one_small = op.count == 1 && op.ty.bytes() < 4 && !op.ty.is_signed();
            placed.shortcut = Shortcut::Access;
            placed.access = Some(Access {
                size: (op.count * op.ty.bytes()) as u8,
                reads: op.action == Action::Read,
                is_local: op.space == Space::Local,
                is_in_words: is_narrow && (op.ty.bytes() == 4 || is_one_small),
                uses_all: op.usage.takes_all() && instruction.used_only_if.is_empty(),
            });
        }
        Op::Memory(op) if op.only_updates() => {
            placed.homes[0] = home_of(inputs[0], homes, op.space != Space::Shared);
            placed.homes[1] = home_of(inputs[1], homes, true);
            placed.shortcut = Shortcut::Atomic;
        }
        Op::Branch(target) => {
            let goes_round = program.code[target as usize].rank <= instruction.rank;
            placed.shortcut = Shortcut::Branch { target, goes_round }
        }
        _ if guard.is_some() => {}
        Op::Special(_) | Op::LocalAddress { .. } if homes[outputs[0] as usize].is_index() => {
            (placed.homes[4], placed.shortcut) = (homes[outputs[0] as usize], Shortcut::Special)
        }
        Op::Collective(Collective::Shuffle(way)) => {
            for (home, &input) in placed.homes.iter_mut().zip(inputs) {
                *home = home_of(input, homes, false);
            }
            let is_read = |output: &u32| is_read[*output as usize];
            if !outputs[1..].iter().any(is_read) {
                (placed.homes[4], placed.shortcut) =
                    (homes[outputs[0] as usize], Shortcut::Shuffle(way))
            }
        }
        Op::Collective(Collective::Sync) => {
            (placed.homes[0], placed.shortcut) =
                (home_of(inputs[0], homes, false), Shortcut::WarpBarrier)
        }
        Op::Barrier(op) if op.waits && !op.counted && op.vote.is_none() => {
            (placed.homes[0], placed.shortcut) =
                (home_of(inputs[0], homes, false), Shortcut::Barrier)
        }
        _ => {}
    }
    placed
}
