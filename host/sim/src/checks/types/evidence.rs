//! What speaks for and against one buffer's having the wrong type.

use std::collections::BTreeSet;

use warplab_ptx::Type;

use super::routes::{Holder, Route};
use super::values::Use;
use crate::kernel::instruction::{Op, Pc, Program};
use crate::memory::Region;

/// What part of a buffer's elements a register gets.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// A whole one, several, or the low end of one.
    Start,
    /// Now this part and now that, of this many bytes, as when an index is scaled for a smaller type.
    Any(usize),
    /// Always a later part, as when a compiler loads only the bits that are wanted.
    Rest,
}

/// A sign that the kernel takes a buffer for another type.
pub struct Clue<'a> {
    pub route: &'a Route,
    /// Follows "the kernel".
    pub deed: String,
    /// Where it does that.
    pub pc: Pc,
    pub doubts: Doubts,
}

/// What would explain a clue away. Those with fewer doubts sort first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Doubts {
    /// That the values arrive in a buffer of their own type, and so may be only passing through.
    pub copy: bool,
    /// That some of them are taken for bits, of which anything can be made.
    pub bits: bool,
}

/// What is known about one buffer.
#[derive(Default)]
pub struct Evidence<'a> {
    clues: Vec<Clue<'a>>,
    is_used_as_it_is: bool,
    is_used_as_bits: bool,
    pub is_copied_as_it_is: bool,
    /// The other arrays that its values are stored in, and those of them that are still to follow.
    pub stages: BTreeSet<(Holder, Part)>,
    pub pending: Vec<(Holder, Source<'a>)>,
}

/// How a value left the buffer.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub region: &'a Region,
    pub element: Type,
    pub route: &'a Route,
    pub part: Part,
    /// Whether it has been through another array since.
    pub is_staged: bool,
}

impl Source<'_> {
    /// Other values may pass through the same array, and the use may be of one of those.
    pub fn doubts(&self) -> Doubts {
        Doubts { copy: self.is_staged, bits: self.is_staged && self.part == Part::Start }
    }
}

impl<'a> Evidence<'a> {
    pub fn suspect(&mut self, route: &'a Route, deed: String, pc: Pc, doubts: Doubts) {
        self.clues.push(Clue { route, deed, pc, doubts });
    }

    pub fn weigh_uses(&mut self, source: Source<'a>, uses: &[(Use, Pc)], program: &Program) {
        let (Source { region, element, route, part, is_staged }, doubts) =
            (source, source.doubts());
        // Of one value's uses, the one that says most.
        let telling = uses.iter().min_by_key(|&&(how, _)| match how {
            // Maths libraries look at half of an f64 as an f32.
            Use::Float(Type::F64) => 0,
            Use::Float(ty) => 1 + u8::from(ty != element),
            Use::Bits if part == Part::Start => 3,
            Use::Integer(_) => 4,
            Use::Bits => 5,
        });
        let Some(&(how, pc)) = telling else { return };
        let integers = |bytes: usize| format!("uses it as {}-bit integers", 8 * bytes);
        match (how, part) {
            (Use::Integer(4), Part::Rest) if holds_small_integers(region) => {
                self.suspect(route, integers(4), pc, doubts)
            }
            (_, Part::Rest) => {}
            (Use::Float(ty), _) if can_hold(element, ty) => self.is_used_as_it_is = true,
            // A word that is loaded whole can have a float packed in it, such as beside a flag.
            (Use::Float(Type::F32), _) if element == Type::U64 && route.ty.bytes() == 8 => {}
            (Use::Float(ty), _) => {
                // What goes to the tensor cores, or was indexed as this type, is not passing through.
                let is_product = matches!(program.code[pc as usize].op, Op::Collective(_));
                let copy = is_staged && !is_product && part != Part::Any(ty.bytes());
                self.suspect(route, format!("uses it as {ty}"), pc, Doubts { copy, ..doubts })
            }
            // Pieces are masked and shifted to put a value together again.
            (Use::Bits, Part::Any(bytes)) if bytes == 1 || is_staged => {}
            (Use::Integer(wanted), Part::Any(bytes)) if wanted > bytes => {}
            (_, Part::Any(bytes)) => self.suspect(route, integers(bytes), pc, doubts),
            (Use::Bits, _) if element.is_float() => self.is_used_as_bits = true,
            (Use::Integer(bytes), _) if element.is_float() => {
                self.suspect(route, integers(bytes), pc, Doubts { bits: true, ..doubts })
            }
            (Use::Integer(bytes), _) if bytes > element.bytes() && !is_staged => {
                self.suspect(route, integers(bytes), pc, doubts)
            }
            // The low end of a small integer looks the same in any width.
            _ if route.ty.bytes() < element.bytes() && !is_staged => {}
            _ => self.is_used_as_it_is = true,
        }
    }

    /// The best of the clues that nothing speaks against.
    pub fn verdict(&self) -> Option<&Clue<'a>> {
        let is_answered = |Doubts { copy, bits }| {
            self.is_used_as_it_is || bits && self.is_used_as_bits || copy && self.is_copied_as_it_is
        };
        self.clues.iter().filter(|clue| !is_answered(clue.doubts)).min_by_key(|clue| clue.doubts)
    }
}

/// numpy has no bf16, and Rust no stable f16, so their bits are often kept as unsigned integers.
pub fn can_hold(element: Type, float: Type) -> bool {
    element == float || matches!(element, Type::U16 | Type::U32) && float.bytes() == 2
}

/// Whether these are 64-bit integers whose upper halves say nothing, so that nobody would want them.
fn holds_small_integers(region: &Region) -> bool {
    let mut values = region.bytes.as_chunks().0.iter().map(|&bytes| i64::from_le_bytes(bytes));
    region.declared == Some(Type::S64) && values.all(|value| i32::try_from(value).is_ok())
}
