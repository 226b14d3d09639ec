//! A cluster's registers, in the rows that the kernel's [layout] gives them.

use std::ops::Range;

use super::at::At;
use super::file::{Header, Rows};
use super::grid::Grid;
use super::path::Frame;
use crate::deltas::{Compressed, Dictionary, UNIFORM};
use crate::home::Home;
use crate::kernel::instruction::{Instruction, Slot};
use crate::kernel::layout::{self, Layout};
use crate::lanes::Lanes;
use crate::rows::{self, Row, Words};

pub static ZEROS: Row = [0; 32];

/// In `u64`. Rows start on these, so that no vector of the CPU's lies in two.
const CACHE_LINE: usize = 8;

pub struct Registers {
    storage: Vec<u64>,
    /// Where the file starts in it.
    start: usize,
    /// For each warp.
    headers: Vec<Vec<Header>>,
    /// The size of the rows that all warps use, and of each warp's own.
    common: usize,
    room: usize,
}

impl Registers {
    pub fn new(dictionary: &mut Dictionary, grid: &Grid, warps: usize) -> Self {
        let (storage, headers) = (Vec::new(), vec![Vec::new(); warps]);
        let mut registers =
            Self { storage, start: 0, headers, common: grid.layout.common, room: 0 };
        registers.make_room(grid.layout.frames[grid.program.entry].size);
        let file = &mut registers.storage[registers.start..];
        let mut headers = vec![Header::default(); grid.layout.headers];
        headers[Home::zeros(false).header()] = Header::beside(Compressed::uniform(0));
        for (number, row) in grid.constants.iter().enumerate() {
            let (words, homes) = (
                rows::of(|lane| row[lane] as u32),
                [false, true].map(|it| Home::constant(number, it)),
            );
            *rows::narrow_mut(file, homes[0].at(0)) = words;
            *rows::wide_mut(file, homes[1].at(0)) = *row;
            let values =
                [dictionary.compress_words(&words, UNIFORM), dictionary.compress_row(row, UNIFORM)];
            for (home, value) in homes.into_iter().zip(values).filter(|it| it.0.is_index()) {
                headers[home.header()] = value.map_or_else(Header::default, Header::beside);
            }
        }
        registers.headers.fill(headers);
        registers
    }

    /// Gives each warp this much, and keeps what is there.
    fn make_room(&mut self, room: usize) {
        let warps = self.headers.len();
        let mut storage = vec![0; self.common + room * warps + CACHE_LINE];
        let start = storage.as_ptr().align_offset(8 * CACHE_LINE) % CACHE_LINE;
        if let Some((common, own)) = self.storage[self.start..].split_at_checked(self.common) {
            storage[start..][..self.common].copy_from_slice(common);
            for warp in 0..warps {
                storage[start + self.common + warp * room..][..self.room]
                    .copy_from_slice(&own[warp * self.room..][..self.room]);
            }
        }
        (self.storage, self.start, self.room) = (storage, start, room);
    }

    /// `frame` is where the rows of one of the warp's calls start.
    #[inline(always)]
    pub fn rows<'a>(
        &'a mut self,
        dictionary: &'a mut Dictionary,
        warp: usize,
        frame: usize,
    ) -> Rows<'a> {
        let (file, headers) = (&mut self.storage[self.start..], &mut self.headers[warp]);
        Rows { file, headers, dictionary, frame }
    }

    /// Where the rows of one of a warp's calls start.
    #[inline(always)]
    pub fn start_of(&self, warp: usize, frame: &Frame) -> usize {
        self.common + warp * self.room + frame.rows
    }

    /// These lanes start a call.
    pub fn enter(
        &mut self,
        dictionary: &mut Dictionary,
        layout: &Layout,
        warp: usize,
        frame: &Frame,
        lanes: Lanes,
    ) {
        let own = &layout.frames[frame.routine];
        if frame.rows + own.size > self.room {
            self.make_room((frame.rows + own.size).max(2 * self.room));
        }
        let mut rows = self.rows(dictionary, warp, self.start_of(warp, frame));
        own.cleared.iter().for_each(|&home| rows.write_words(home, lanes, &[0; 32]));
    }

    #[inline(always)]
    pub fn operands<'a>(&'a mut self, dictionary: &'a mut Dictionary, at: At<'a>) -> Operands<'a> {
        self.operands_in(dictionary, at.grid.layout, at.ids.warp, &at.path.frame, at.instruction)
    }

    #[inline(always)]
    pub fn operands_in<'a>(
        &'a mut self,
        dictionary: &'a mut Dictionary,
        layout: &'a Layout,
        warp: usize,
        frame: &Frame,
        instruction: &'a Instruction,
    ) -> Operands<'a> {
        let (start, homes) = (self.start_of(warp, frame), &layout.frames[frame.routine].homes);
        let (rows, first_row) = (self.rows(dictionary, warp, start), start - frame.rows);
        Operands { instruction, rows, homes, base: frame.registers, layout, first_row }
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
        let rows = self.rows.in_frame(first_row + frame.rows);
        let homes = &layout.frames[frame.routine].homes;
        Operands { instruction, rows, homes, base: frame.registers, layout, first_row }
    }

    #[inline(always)]
    pub fn home(&self, slot: Slot) -> Home {
        layout::home_of(slot, self.homes, true)
    }

    #[inline]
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
        self.rows.words(self.home_of_words(index))
    }

    #[inline(always)]
    pub fn home_of_words(&self, index: usize) -> Home {
        let slot = self.instruction.inputs.get(index);
        slot.map_or(Home::default(), |&it| layout::home_of(it, self.homes, false))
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
