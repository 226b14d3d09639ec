//! A cluster's registers, in the rows that the kernel's [layout] gives them.

use std::ops::Range;

use super::at::At;
use super::grid::Grid;
use super::path::Frame;
use crate::kernel::instruction::{Instruction, Slot};
use crate::kernel::layout::{self, Home, Layout};
use crate::lanes::Lanes;
use crate::memory::Addresses;
use crate::rows::{self, Row, Words};

pub static ZEROS: Row = [0; 32];

/// In `u64`. Rows start on these, so that no vector of the CPU's lies in two.
const CACHE_LINE: usize = 8;

pub struct Registers {
    storage: Vec<u64>,
    /// Where the file starts in it.
    start: usize,
    /// The size of the rows that all warps use, and of each warp's own.
    common: usize,
    room: usize,
    warps: usize,
}

impl Registers {
    pub fn new(grid: &Grid, warps: usize) -> Self {
        let room = grid.layout.frames[grid.program.entry].size;
        let mut registers = Self::empty(grid.layout.common, room, warps);
        for (number, row) in grid.constants.iter().enumerate() {
            let (file, at) = (registers.file(), layout::constant(number));
            *rows::narrow_mut(file, at) = rows::of(|lane| row[lane] as u32);
            *rows::wide_mut(file, at + rows::NARROW) = *row;
        }
        registers
    }

    fn empty(common: usize, room: usize, warps: usize) -> Self {
        let storage = vec![0; common + room * warps + CACHE_LINE];
        let start = storage.as_ptr().align_offset(8 * CACHE_LINE) % CACHE_LINE;
        Self { storage, start, common, room, warps }
    }

    #[inline(always)]
    pub fn file(&mut self) -> &mut [u64] {
        &mut self.storage[self.start..]
    }

    /// Where the rows of one of a warp's calls start.
    #[inline(always)]
    pub fn start_of(&self, warp: usize, frame: &Frame) -> usize {
        self.common + warp * self.room + frame.rows
    }

    /// These lanes start a call.
    pub fn enter(&mut self, layout: &Layout, warp: usize, frame: &Frame, lanes: Lanes) {
        let own = &layout.frames[frame.routine];
        if frame.rows + own.size > self.room {
            let mut larger =
                Self::empty(self.common, (frame.rows + own.size).max(2 * self.room), self.warps);
            larger.file()[..self.common]
                .copy_from_slice(&self.storage[self.start..][..self.common]);
            for warp in 0..self.warps {
                let [from, to] = [&*self, &larger].map(|it| it.start_of(warp, &Frame::default()));
                larger.file()[to..][..self.room]
                    .copy_from_slice(&self.storage[self.start + from..][..self.room]);
            }
            *self = larger;
        }
        let frame = self.start_of(warp, frame);
        let mut rows = Rows { file: self.file(), frame };
        own.cleared.iter().for_each(|&home| rows.write_words(home, lanes, &[0; 32]));
    }

    #[inline(always)]
    pub fn operands<'a>(&'a mut self, at: At<'a>) -> Operands<'a> {
        self.operands_in(at.grid.layout, at.ids.warp, &at.path.frame, at.instruction)
    }

    #[inline(always)]
    pub fn operands_in<'a>(
        &'a mut self,
        layout: &'a Layout,
        warp: usize,
        frame: &Frame,
        instruction: &'a Instruction,
    ) -> Operands<'a> {
        let (start, homes) = (self.start_of(warp, frame), &layout.frames[frame.routine].homes);
        let (rows, first_row) = (Rows { file: self.file(), frame: start }, start - frame.rows);
        Operands { instruction, rows, homes, base: frame.registers, layout, first_row }
    }
}

/// The file, as one call of one warp sees it. Any row can be read or written at either width.
pub struct Rows<'a> {
    pub file: &'a mut [u64],
    pub frame: usize,
}

impl Rows<'_> {
    #[inline(always)]
    pub fn row(&self, home: Home) -> Row {
        if home.is_wide() {
            return *rows::wide(self.file, home.at(self.frame));
        }
        let words = rows::narrow(self.file, home.at(self.frame));
        rows::of(|lane| words[lane].into())
    }

    #[inline(always)]
    pub fn words(&self, home: Home) -> Words {
        if home.is_wide() {
            self.narrowed(home)
        } else {
            *rows::narrow(self.file, home.at(self.frame))
        }
    }

    #[inline(never)]
    fn narrowed(&self, home: Home) -> Words {
        let row = rows::wide(self.file, home.at(self.frame));
        rows::of(|lane| row[lane] as u32)
    }

    #[inline(always)]
    pub fn lane(&self, home: Home, lane: usize) -> u64 {
        match home.is_wide() {
            true => rows::wide(self.file, home.at(self.frame))[lane],
            false => rows::narrow(self.file, home.at(self.frame))[lane].into(),
        }
    }

    #[inline(always)]
    pub fn addresses(&self, home: Home) -> Addresses<'_> {
        match home.is_wide() {
            true => Addresses::Wide(rows::wide(self.file, home.at(self.frame))),
            false => Addresses::Narrow(rows::narrow(self.file, home.at(self.frame))),
        }
    }

    /// The lanes in which a predicate has this value.
    #[inline(always)]
    pub fn lanes_where(&self, home: Home, wanted: bool) -> Lanes {
        let set = match self.addresses(home) {
            Addresses::Narrow(words) => Lanes::ALL.matching(|lane| words[lane] & 1 != 0),
            Addresses::Wide(row) => Lanes::ALL.filter(|lane| row[lane] & 1 != 0),
        };
        if wanted { set } else { Lanes::ALL - set }
    }

    #[inline(always)]
    pub fn write(&mut self, home: Home, lanes: Lanes, values: &Row) {
        match home.is_wide() {
            true => rows::blend(rows::wide_mut(self.file, home.at(self.frame)), values, lanes),
            false => self.write_narrow(home, lanes, &rows::of(|lane| values[lane] as u32)),
        }
    }

    #[inline(always)]
    pub fn write_words(&mut self, home: Home, lanes: Lanes, values: &Words) {
        match home.is_wide() {
            true => self.write_widened(home, lanes, values),
            false => self.write_narrow(home, lanes, values),
        }
    }

    #[inline(never)]
    fn write_widened(&mut self, home: Home, lanes: Lanes, values: &Words) {
        self.write(home, lanes, &rows::of(|lane| values[lane].into()))
    }

    #[inline(always)]
    pub fn copy(&mut self, from: Home, to: Home, lanes: Lanes) {
        match to.is_wide() {
            true => {
                let row = self.row(from);
                rows::blend(rows::wide_mut(self.file, to.at(self.frame)), &row, lanes)
            }
            false => self.write_narrow(to, lanes, &self.words(from)),
        }
    }

    #[inline(always)]
    fn write_narrow(&mut self, home: Home, lanes: Lanes, values: &Words) {
        rows::blend(rows::narrow_mut(self.file, home.at(self.frame)), values, lanes)
    }
}

/// A warp's registers, as one instruction sees them.
pub struct Operands<'a> {
    pub instruction: &'a Instruction,
    pub rows: Rows<'a>,
    homes: &'a [Home],
    /// The number of its call's first register. Each call's are numbered after its caller's.
    pub base: usize,
    layout: &'a Layout,
    first_row: usize,
}

impl Operands<'_> {
    /// The same registers, for an instruction that other lanes are at.
    pub fn of<'a>(&'a mut self, instruction: &'a Instruction, frame: &Frame) -> Operands<'a> {
        let Self { layout, first_row, .. } = *self;
        let rows = Rows { file: self.rows.file, frame: first_row + frame.rows };
        let homes = &layout.frames[frame.routine].homes;
        Operands { instruction, rows, homes, base: frame.registers, layout, first_row }
    }

    #[inline(always)]
    pub fn home(&self, slot: Slot) -> Home {
        layout::home_of(slot, self.homes, true)
    }

    pub fn read(&self, slot: Slot) -> Row {
        self.rows.row(self.home(slot))
    }

    /// Zeros for an input that the instruction lacks.
    pub fn input(&self, index: usize) -> Row {
        self.instruction.inputs.get(index).map_or(ZEROS, |&slot| self.read(slot))
    }

    /// The same, for the lower 32 bits.
    #[inline(always)]
    pub fn words(&self, index: usize) -> Words {
        let slot = self.instruction.inputs.get(index);
        self.rows.words(slot.map_or(Home::default(), |&it| layout::home_of(it, self.homes, false)))
    }

    /// The same, for one lane.
    #[inline]
    pub fn lane(&self, index: usize, lane: usize) -> u64 {
        self.instruction.inputs.get(index).map_or(0, |&it| self.rows.lane(self.home(it), lane))
    }

    /// The number of an output among the warp's registers.
    #[inline(always)]
    pub fn output(&self, index: usize) -> usize {
        self.base + self.instruction.outputs[index] as usize
    }

    #[inline(always)]
    pub fn home_of_output(&self, index: usize) -> Home {
        self.homes[self.instruction.outputs[index] as usize]
    }

    pub fn outputs(&self) -> Range<usize> {
        0..self.instruction.outputs.len()
    }

    pub fn write(&mut self, output: usize, lanes: Lanes, values: &Row) {
        self.rows.write(self.home_of_output(output), lanes, values);
    }

    #[inline(always)]
    pub fn write_words(&mut self, output: usize, lanes: Lanes, values: &Words) {
        self.rows.write_words(self.home_of_output(output), lanes, values);
    }
}
