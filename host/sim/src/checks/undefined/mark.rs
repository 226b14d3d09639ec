//! Which bits of a register are undefined in each lane, and where they came from.

use crate::kernel::instruction::Pc;
use crate::lanes::Lanes;
use crate::rows::{self, Row, Words};

#[derive(Clone, Copy)]
pub enum Origin {
    /// A load of memory that nothing had written. The log has a provisional finding for it.
    Load { site: Pc },
    /// A shuffle from a lane that takes no part, by these lanes of this warp of the block.
    AbsentLane { site: Pc, warp: u8, lanes: Lanes },
    /// A register that was never written, with the instruction that first read it, once one has.
    Register { site: Option<Pc> },
}

/// How surely undefined bits are a mistake, should they reach a result.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grade {
    /// They lay where a struct's padding could, and have only been moved since.
    Padding,
    Copied,
    Computed,
}

#[derive(Clone, Copy)]
pub struct Source {
    pub origin: Origin,
    pub grade: Grade,
}

impl Source {
    pub fn computed(self) -> Self {
        Self { grade: Grade::Computed, ..self }
    }

    /// Of bits from several, only the one of the highest grade is remembered.
    pub fn worst<'a>(marks: impl IntoIterator<Item = &'a Mark>) -> Option<Self> {
        marks.into_iter().filter_map(Mark::source).max_by_key(|source| source.grade)
    }
}

/// The default says that every bit is defined, and takes no room.
#[derive(Clone, Default)]
pub struct Mark(Option<Box<Undefined>>);

/// For each element of a vector that is on its way to or from memory.
pub type Marks = [Mark; 4];

#[derive(Clone)]
struct Undefined {
    /// Those that have any bits.
    lanes: Lanes,
    bits: Row,
    source: Source,
}

impl Mark {
    pub const NONE: &Self = &Self(None);

    pub fn of(bits: &Words, source: Source) -> Self {
        let mut mark = Self::default();
        (0..32).for_each(|lane| mark.add(lane, bits[lane].into(), source));
        mark
    }

    #[inline]
    pub fn lanes(&self) -> Lanes {
        self.0.as_ref().map_or(Lanes::NONE, |it| it.lanes)
    }

    /// Those in which any of these bits is undefined.
    pub fn lanes_within(&self, bits: u64) -> Lanes {
        self.lanes().filter(|lane| self.bits(lane) & bits != 0)
    }

    #[inline]
    pub fn bits(&self, lane: usize) -> u64 {
        self.0.as_ref().map_or(0, |it| it.bits[lane])
    }

    pub fn words(&self) -> Words {
        rows::of(|lane| self.bits(lane) as u32)
    }

    #[inline]
    pub fn source(&self) -> Option<Source> {
        self.0.as_ref().filter(|it| it.lanes.any()).map(|it| it.source)
    }

    pub fn add(&mut self, lane: usize, bits: u64, source: Source) {
        if bits == 0 {
            return;
        }
        let empty = || Box::new(Undefined { lanes: Lanes::NONE, bits: [0; 32], source });
        let own = self.0.get_or_insert_with(empty);
        if !own.lanes.any() || source.grade >= own.source.grade {
            own.source = source;
        }
        own.lanes |= Lanes::only(lane);
        own.bits[lane] |= bits;
    }

    #[inline]
    pub fn clear(&mut self, lanes: Lanes) {
        if let Some(own) = &mut self.0 {
            (own.lanes & lanes).iter().for_each(|lane| own.bits[lane] = 0);
            own.lanes -= lanes;
        }
    }

    /// Notes the first instruction to read a register that was never written.
    pub fn read_at(mut self, reader: Pc) -> Self {
        if let Some(Origin::Register { site }) = self.0.as_mut().map(|it| &mut it.source.origin) {
            site.get_or_insert(reader);
        }
        self
    }
}
