//! A plain `ld` or `st` on the [fast path](crate::machine::fast_path), straight from and to its registers.
//!
//! These are a quarter of most kernels' instructions, so each has a [`Habit`], and the commonest
//! reads are checked in a few steps. What is not inlined is lent a copy of the spread, `&{ *spread }`, so
//! that the original can stay in the CPU's registers.

use warplab_ptx::Type;
use warplab_ptx::syntax::Space;

use super::habit::Habit;
use super::{InlineCache, Run, Sprint};
use crate::checks::Order;
use crate::home::Home;
use crate::kernel::instruction::MemoryOp;
use crate::kernel::layout::{Access, Placed};
use crate::lanes::Lanes;
use crate::machine::fast_path;
use crate::machine::port::pick;
use crate::machine::warp::Warp;
use crate::memory::{Class, Mover, Region, RegionId, Spread, address, moving};
use crate::report::Action;
use crate::rows::{self, Words, vectorised};
use crate::threads::{At, Grid, Rows};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Any read within its array is sure to be clear, for as long as the attempt is of any use.
    FreeRead,
    Read,
    Write,
    /// The same for one word of a block's own shared memory, or four: what a product's inner loop is made of.
    ReadTileWord,
    ReadTileQuad,
    WriteTileWord,
    Stack,
}

impl Kind {
    /// The one that says least, and so serves any access of its direction.
    #[inline(always)]
    fn general(self) -> Self {
        match self {
            Self::ReadTileWord | Self::ReadTileQuad => Self::Read,
            Self::WriteTileWord => Self::Write,
            _ => self,
        }
    }

    /// The bytes of each lane's access, if it says.
    #[inline(always)]
    fn size(self) -> Option<u8> {
        match self {
            Self::ReadTileWord | Self::WriteTileWord => Some(4),
            Self::ReadTileQuad => Some(16),
            _ => None,
        }
    }

    /// For an access to an array that has a backlog.
    pub fn in_tile(self, access: &Access) -> Self {
        match (self, access.size) {
            _ if !access.is_in_words || !access.uses_all => self,
            (Self::Read, 4) => Self::ReadTileWord,
            (Self::Read, 16) => Self::ReadTileQuad,
            (Self::Write, 4) => Self::WriteTileWord,
            _ => self,
        }
    }
}

/// Until it has a target, it can only give up.
pub fn first_short_cut(placed: &Placed) -> Run {
    short_cut(if placed.access.is_some_and(|it| it.is_local) { Kind::Stack } else { Kind::Read })
}

#[inline(always)]
pub fn op_of<'a>(grid: &Grid<'a>, placed: &Placed) -> &'a MemoryOp {
    grid.program.code[placed.pc as usize].op.as_memory().expect("it is an access")
}

vectorised!(
    /// A closure has the CPU features of the function that it is in.
    pub fn short_cut(kind: Kind) -> Run {
        match kind {
            Kind::FreeRead => |sprint, placed, it| by_habit(sprint, placed, it, Kind::FreeRead),
            Kind::Read => |sprint, placed, it| by_habit(sprint, placed, it, Kind::Read),
            Kind::Write => |sprint, placed, it| by_habit(sprint, placed, it, Kind::Write),
            Kind::ReadTileWord => {
                |sprint, placed, it| by_habit(sprint, placed, it, Kind::ReadTileWord)
            }
            Kind::ReadTileQuad => {
                |sprint, placed, it| by_habit(sprint, placed, it, Kind::ReadTileQuad)
            }
            Kind::WriteTileWord => {
                |sprint, placed, it| by_habit(sprint, placed, it, Kind::WriteTileWord)
            }
            Kind::Stack => |sprint, placed, it| in_some_lanes(sprint, placed, it, Kind::Stack),
        }
    }

    fn in_some_lanes(
        sprint: &mut Sprint,
        placed: &Placed,
        cache: &mut InlineCache,
        kind: Kind,
    ) -> bool {
        let (lanes, uses_all) =
            (sprint.lanes_of(placed), placed.access.is_some_and(|it| it.uses_all));
        let is_made = match kind {
            _ if !lanes.any() => true,
            Kind::Stack => in_stack(sprint, placed, lanes),
            _ => afresh(sprint, placed, &mut cache.habit, lanes, (kind, uses_all)),
        };
        if is_made && lanes != sprint.lanes {
            sprint.count_idle_lanes(placed, lanes);
        }
        is_made
    }

    /// Looks at the addresses, and forms a new habit.
    pub fn afresh(
        sprint: &mut Sprint,
        placed: &Placed,
        habit: &mut Habit,
        lanes: Lanes,
        (kind, uses_all): (Kind, bool),
    ) -> bool {
        let (Some(access), home, mut room) = (&placed.access, placed.homes[0], None) else {
            return false;
        };
        let (compressed, size) = (sprint.rows.compressed(home, Lanes::ALL), access.size.into());
        let addresses = sprint.rows.addresses(home, lanes);
        let first = op_of(sprint.grid, placed).addressing()(addresses.of(lanes.first()));
        let Some(offset) = habit.target.offset(first, size) else { return false };
        let length = habit.target.length as usize;
        let Some(spread) = Spread::new(addresses, lanes, [offset, size], length, &mut room) else {
            return false;
        };
        if let (Some(addresses), Lanes::ALL) = (compressed, lanes) {
            habit.form(addresses, offset, &spread);
        }
        let (id, access) = (habit.target.id, &Access { uses_all, ..*access });
        match kind {
            Kind::FreeRead => make(sprint, (placed, access), id, &spread, Kind::FreeRead),
            Kind::Read => make(sprint, (placed, access), id, &spread, Kind::Read),
            _ => make(sprint, (placed, access), id, &spread, Kind::Write),
        }
    }
);

#[inline(always)]
fn by_habit(sprint: &mut Sprint, placed: &Placed, cache: &mut InlineCache, kind: Kind) -> bool {
    let (habit, rows, mut room) = (&cache.habit, &sprint.rows, None);
    if let (Lanes::ALL, None, Some(mut access)) = (sprint.lanes, placed.guard, placed.access)
        && let Some(addresses) = rows.compressed(placed.homes[0], Lanes::ALL)
    {
        // What the kind says is a constant here, which leaves out the code for anything else.
        if let Some(size) = kind.size() {
            access = Access { size, is_in_words: true, uses_all: true, ..access };
        }
        if let Some(spread) =
            habit.spread(addresses, access.size.into(), rows.dictionary, &mut room)
        {
            return make(sprint, (placed, &access), habit.target.id, &spread, kind);
        }
    }
    in_some_lanes(sprint, placed, cache, kind.general())
}

/// Checks it and moves its bytes.
#[inline(always)]
fn make(
    sprint: &mut Sprint,
    (placed, access): (&Placed, &Access),
    id: RegionId,
    spread: &Spread,
    kind: Kind,
) -> bool {
    if !matches!(kind, Kind::FreeRead) || sprint.viewers.meter.is_some() {
        sprint.go_to(placed);
    }
    let Sprint { rows, grid, warp, global, shared, timeline, viewers, results, writable, .. } =
        sprint;
    let Warp { ids, paths, knowledge, .. } = &mut **warp;
    let (reads, is_tile) = (!matches!(kind.general(), Kind::Write), kind.size().is_some());
    let region = match (kind, id) {
        (Kind::FreeRead, RegionId::Global(index)) => &mut global.regions[index],
        (Kind::FreeRead, _) => return false,
        (_, RegionId::Global(_)) if is_tile => return false,
        _ => {
            let (region, shadow) = pick(global, shared, id);
            let order = &mut Order { at: At::new(grid, ids, &paths.running), knowledge, timeline };
            let how = (if reads { Class::Read } else { Class::Write }, Mover::Threads);
            let known = (!reads || access.uses_all, is_tile);
            if !fast_path::clear(order, (region, shadow), spread, how, known) {
                return false;
            }
            region
        }
    };
    if let Some(meter) = &mut viewers.meter {
        let action = if reads { Action::Read } else { Action::Write };
        meter.spread(At::new(grid, ids, &paths.running), region.memory, action, spread, false);
    }
    let (home, is_one_word) = (placed.homes[1], access.is_in_words && access.size == 4);
    let spares_none =
        spread.lanes == Lanes::ALL || placed.guard.is_none() && *writable == Lanes::ALL;
    if !reads {
        results.count_store(placed.pc, spread.lanes);
    }
    match (reads, is_one_word) {
        (true, true) if spares_none || placed.guard.is_none() && !home.is_kept() => {
            moving::load_word(
                spread,
                &region.bytes,
                rows::narrow_mut(rows.file, home.at(rows.frame)),
            )
        }
        (true, true) => load_word(&{ *spread }, &region.bytes, rows, home),
        (true, false) if spares_none && access.is_in_words && access.size == 16 => {
            let start = |element: usize| 2 * placed.homes[element].at(rows.frame);
            let starts = [start(1), start(2), start(3), start(4)];
            moving::load_quads(
                &{ *spread },
                &region.bytes,
                bytemuck::cast_slice_mut(rows.file),
                starts,
            )
        }
        (true, false) => {
            load(&{ *spread }, region, access.is_in_words, rows, (op_of(grid, placed), placed))
        }
        (false, true) => {
            rows.expand(home);
            moving::store_word(
                spread,
                region.bytes_mut(),
                rows::narrow(rows.file, home.at(rows.frame)),
            )
        }
        (false, false) => {
            let op = op_of(grid, placed);
            let words = pack(op.ty, rows, &placed.homes[1..=op.count]);
            moving::store(&{ *spread }, region.bytes_mut(), &words)
        }
    }
    true
}

vectorised!(
    pub fn in_stack(sprint: &mut Sprint, placed: &Placed, lanes: Lanes) -> bool {
        sprint.go_to(placed);
        let Sprint { rows, grid, warp, viewers, routes, results, .. } = sprint;
        let (Warp { ids, paths, stacks, .. }, op, homes) =
            (&mut **warp, op_of(grid, placed), &placed.homes);
        let (at, size, mut room) =
            (At::new(grid, ids, &paths.running), op.count * op.ty.bytes(), None);
        let addresses = rows.addresses(homes[0], lanes);
        let first = op.addressing()(addresses.of(lanes.first()));
        let Some((area, offset @ 0..)) = at.path.locate_local(grid.program, first) else {
            return false;
        };
        let is_plain = first >> address::WINDOW_BITS == address::LOCAL_WINDOW
            && !matches!(op.space, Space::Global | Space::Constant)
            && area.start.is_multiple_of(4)
            && offset as usize & (size - 1) == 0
            && !viewers.any()
            && !routes.is_new_to_local(at);
        let spread =
            Spread::new(addresses, lanes, [offset as u32, size as u32], area.len(), &mut room);
        let (Some(spread), true) = (spread, is_plain) else { return false };
        let (elements, mut loaded) = (&homes[1..=op.count], [0; 32]);
        match (op.action, elements) {
            (Action::Write, &[home]) if size <= 4 => {
                stacks.store(area.start, &spread, &[rows.words(home)])
            }
            (Action::Write, _) => stacks.store(area.start, &spread, &pack(op.ty, rows, elements)),
            (_, &[home]) if size == 4 && !home.is_wide() => {
                if !stacks.load(area.start, &spread, std::slice::from_mut(&mut loaded)) {
                    return false;
                }
                rows.write_words(home, lanes, &loaded)
            }
            _ => {
                let mut words = [[0; 32]; 4];
                if !stacks.load(area.start, &spread, &mut words) {
                    return false;
                }
                unpack(&words, op.ty, rows, elements, lanes)
            }
        }
        if op.action == Action::Write {
            results.count_store(placed.pc, lanes);
        }
        if let Some(meter) = &mut viewers.meter {
            meter.reached_stack(at.path);
        }
        true
    }

    fn load_word(spread: &Spread, bytes: &[u8], rows: &mut Rows, home: Home) {
        let mut words = [0; 32];
        moving::load_word(spread, bytes, &mut words);
        rows::blend(rows::narrow_mut(rows.file, home.at(rows.frame)), &words, spread.lanes)
    }

    fn load(
        spread: &Spread,
        region: &Region,
        is_in_words: bool,
        rows: &mut Rows,
        (op, placed): (&MemoryOp, &Placed),
    ) {
        let (mut words, elements) = ([[0; 32]; 4], &placed.homes[1..=op.count]);
        moving::load(spread, &region.bytes, &mut words);
        if !is_in_words {
            return unpack(&words, op.ty, rows, elements, spread.lanes);
        }
        for (&home, words) in elements.iter().zip(&words) {
            rows::blend(rows::narrow_mut(rows.file, home.at(rows.frame)), words, spread.lanes)
        }
    }

    /// From the words of a lane's bytes to the registers of its elements.
    fn unpack(words: &[Words; 4], ty: Type, rows: &mut Rows, elements: &[Home], lanes: Lanes) {
        if let (&[home], true) = (elements, !ty.is_signed() && ty.bytes() <= 4) {
            let kept = u32::MAX >> (32 - 8 * ty.bytes());
            return rows.write_words(home, lanes, &rows::of(|lane| words[0][lane] & kept));
        }
        for (element, &home) in elements.iter().enumerate() {
            let (word, spare) =
                (element * ty.bytes() / 4, 32u32.saturating_sub(8 * ty.bytes() as u32));
            let on_top =
                |lane: usize| words[word][lane] << (spare - (element * ty.bytes() % 4 * 8) as u32);
            let values = match ty.is_signed() {
                true => rows::of(|lane| (on_top(lane) as i32 >> spare) as u32),
                false => rows::of(|lane| on_top(lane) >> spare),
            };
            if !home.is_wide() {
                rows.write_words(home, lanes, &values);
                continue;
            }
            let upper = match ty.is_signed() {
                _ if ty.bytes() == 8 => words[word + 1],
                true => rows::of(|lane| (values[lane] as i32 >> 31) as u32),
                false => [0; 32],
            };
            let row = rows::of(|lane| u64::from(values[lane]) | u64::from(upper[lane]) << 32);
            rows::blend(rows::wide_mut(rows.file, home.at(rows.frame)), &row, lanes);
        }
    }

    /// The reverse.
    fn pack(ty: Type, rows: &Rows, elements: &[Home]) -> [Words; 4] {
        let mut words = [[0; 32]; 4];
        for (element, &home) in elements.iter().enumerate() {
            let (word, shift) = (element * ty.bytes() / 4, element * ty.bytes() % 4 * 8);
            if ty.bytes() == 8 {
                let row = rows.row(home);
                words[word] = rows::of(|lane| row[lane] as u32);
                words[word + 1] = rows::of(|lane| (row[lane] >> 32) as u32);
            } else {
                let (values, kept) = (rows.words(home), u32::MAX >> (32 - 8 * ty.bytes()));
                words[word] = rows::of(|lane| words[word][lane] | (values[lane] & kept) << shift);
            }
        }
        words
    }
);
