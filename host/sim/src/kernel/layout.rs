//! Gives each register a row in a cluster's file of registers, and each instruction its rows.
//!
//! ```text
//! | zeros | scratch | constants | temporaries | warp 0's frames | warp 1's frames | ...
//! ```
//!
//! PTX has a new register for nearly every result, and most are dead a few instructions later. One
//! that is never live where a path can pause is a *temporary*. All warps take turns with the same
//! few rows for those, which so stay in the CPU's cache, and no lane's value there needs sparing.

use std::ops::Range;

use warplab_ptx::syntax::Space;

use super::flow;
use super::instruction::{Collective, Instruction, Op, Program, Routine, Slot};
use super::undefined::read_by;
use crate::alu::whole_warp::Entry;
use crate::alu::{Function, Operation};
use crate::rows::{NARROW, WIDE};

/// Where a row lies.
#[derive(Clone, Copy, Default)]
pub struct Home(u32);

impl Home {
    const IN_FRAME: u32 = 1 << 31;
    const IS_WIDE: u32 = 1;

    fn new(offset: usize, is_wide: bool) -> Self {
        Self(offset as u32 | u32::from(is_wide))
    }

    /// Where an operand goes that has to change its width.
    pub fn scratch(input: usize, is_wide: bool) -> Self {
        Self::new(scratch(input), is_wide)
    }

    /// Where a result goes that is not yet to be written.
    pub fn result(is_wide: bool) -> Self {
        Self::new(RESULT, is_wide)
    }

    /// `frame` is where the rows of the running call start.
    #[inline(always)]
    pub fn at(self, frame: usize) -> usize {
        let offset = (self.0 & !(Self::IN_FRAME | Self::IS_WIDE)) as usize;
        offset + (frame & (self.0 as i32 >> 31) as usize)
    }

    #[inline(always)]
    pub fn is_wide(self) -> bool {
        self.0 & Self::IS_WIDE != 0
    }

    /// Whether lanes that are not running may have values in it.
    #[inline(always)]
    pub fn is_kept(self) -> bool {
        self.0 & Self::IN_FRAME != 0
    }
}

const fn scratch(row: usize) -> usize {
    (1 + row) * WIDE
}
pub const RESULT: usize = scratch(4);

/// Each has a narrow row, and then a wide one.
pub const fn constant(number: usize) -> usize {
    scratch(5) + number * (NARROW + WIDE)
}

/// What the machine's loop needs of an instruction.
#[derive(Clone, Copy, Default)]
pub struct Placed {
    /// Of arithmetic: four operands, and the result. Of an access: the address, and its elements.
    pub homes: [Home; 5],
    /// The predicate, and the value that lets it run.
    pub guard: Option<(Home, bool)>,
    pub entry: Option<Entry>,
    pub shortcut: Shortcut,
}

/// How the machine's loop can run an instruction while nothing has to hear of it.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Shortcut {
    #[default]
    None,
    /// So many from here on are arithmetic whose entry can run with no more ado.
    Straight(u16),
    /// A plain load or store.
    Access,
    Branch,
}

pub struct Layout {
    pub code: Vec<Placed>,
    /// Indexed like the program's routines.
    pub frames: Vec<FrameLayout>,
    /// Where the warps' own rows start.
    pub common: usize,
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
        let mut layout = Self {
            code: vec![Placed::default(); program.code.len()],
            frames: vec![FrameLayout::default(); program.routines.len()],
            common: constant(program.constants.len()),
        };
        let (first_temporary, mut end) = (layout.common, program.code.len());
        for (index, routine) in program.routines.iter().enumerate().rev() {
            let Some(start) = routine.start.map(|start| start as usize) else { continue };
            let code = &program.code[start..end];
            let lives = if keeps_all {
                vec![Life::Kept; routine.registers]
            } else {
                lives(code, start, routine)
            };
            let (frame, common) =
                place(code, routine, &lives, first_temporary, index == program.entry);
            for (at, instruction) in (start..end).zip(code).rev() {
                let following = layout.code.get(at + 1).filter(|_| !program.code[at + 1].joins);
                let straight =
                    if let Some(Placed { shortcut: Shortcut::Straight(count), .. }) = following {
                        *count
                    } else {
                        0
                    };
                layout.code[at] = place_operands(instruction, &frame.homes, straight);
            }
            (layout.frames[index], layout.common, end) = (frame, layout.common.max(common), start);
        }
        layout
    }
}

#[inline(always)]
pub fn home_of(slot: Slot, homes: &[Home], is_wide: bool) -> Home {
    match slot {
        Slot::Register(register) => homes[register as usize],
        Slot::Constant(number) => {
            Home::new(constant(number as usize) + usize::from(is_wide) * NARROW, is_wide)
        }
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
                let home = Home::new(*end, is_wide);
                *end += if is_wide { WIDE } else { NARROW };
                home
            };
            frame.homes[register] = match lives[register] {
                Life::Kept if is_entry => Home(take(&mut frame.size).0 | Home::IN_FRAME),
                // Other lanes may be in another function, whose rows lie in the same place. A lane has
                // its own part of a row only if the two agree on the row's width.
                Life::Kept => {
                    let pair = kept[usize::from(is_wide)] * (NARROW + WIDE);
                    kept[usize::from(is_wide)] += 1;
                    frame.size = frame.size.max(pair + NARROW + WIDE);
                    Home(
                        Home::new(pair + usize::from(is_wide) * NARROW, is_wide).0 | Home::IN_FRAME,
                    )
                }
                _ => free[usize::from(is_wide)].pop().unwrap_or_else(|| take(&mut end)),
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
    // A `wgmma` may add to its outputs.
    let sums = code.iter().filter(|it| matches!(it.op, Op::Collective(Collective::Wgmma(_))));
    frame.cleared = match &routine.undefined {
        Some(undefined) => {
            let registers = undefined.iter().chain(sums.flat_map(|it| &it.outputs));
            registers.map(|&it| frame.homes[it as usize]).collect()
        }
        None => frame.homes.clone(),
    };
    (frame, end)
}

/// `straight` is how much of the code that follows is.
fn place_operands(instruction: &Instruction, homes: &[Home], straight: u16) -> Placed {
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
                *home = inputs
                    .get(input)
                    .map_or(Home::new(0, wanted), |&it| home_of(it, homes, wanted));
                fits &= is_wide.is_none_or(|is_wide| is_wide == home.is_wide());
            }
            placed.homes[4] = result;
            if fits && guard.is_none() {
                placed.shortcut = Shortcut::Straight(straight.saturating_add(1));
            }
        }
        Op::Memory(op) if !op.strength.is_strong() => {
            placed.shortcut = Shortcut::Access;
            placed.homes[0] =
                home_of(inputs[0], homes, !matches!(op.space, Space::Shared | Space::Local));
            let stored = inputs[1..].iter().map(|&it| home_of(it, homes, op.ty.bytes() == 8));
            let elements = stored.chain(outputs.iter().map(|&it| homes[it as usize]));
            placed.homes[1..].iter_mut().zip(elements).for_each(|(home, element)| *home = element);
        }
        Op::Branch(_) => placed.shortcut = Shortcut::Branch,
        _ => {}
    }
    if instruction.may_be_undefined {
        Placed { shortcut: Shortcut::None, ..placed }
    } else {
        placed
    }
}
