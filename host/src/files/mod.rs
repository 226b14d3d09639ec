//! Arrays in files: .npy, text and pictures.

mod interruption;
mod long_double;
mod npy;
mod output;
mod picture;
mod text;

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

pub use output::{ArrayOutput, Output, create_all};

use crate::array::{Array, Rank};
use crate::error::{Error, Result};
use crate::limits;
use crate::reading::{cannot_read, decode, open, read_limited};
use crate::scalar::Element;
use crate::units::shape_text;

/// What the caller can use.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub rank: Rank,
    /// With none, any type will do.
    pub types: &'a [Element],
}

pub struct Input {
    pub array: Array,
    /// The type that the values had in the file.
    pub stored_as: Element,
    /// Text has no type of its own, so `stored_as` only follows how its numbers are spelt.
    pub is_text: bool,
    /// What was skipped.
    pub notes: Vec<String>,
}

impl Wanted<'_> {
    /// The type to hold values that a file has as `stored`: that one, or else one like it.
    fn element(&self, stored: Element) -> Element {
        if self.types.contains(&stored) { stored } else { self.like(stored) }
    }

    /// The first integer type for integers if there is one, and otherwise the first float.
    pub fn like(&self, stored: Element) -> Element {
        let alike = self.types.iter().find(|ty| ty.is_integer() == stored.is_integer());
        *alike.or(self.types.first()).unwrap_or(&stored)
    }

    fn shape(&self, shape: &[usize]) -> Result<Vec<usize>> {
        let refuse = |wanted: &str| {
            let (rank, shape) = (shape.len(), shape_text(shape));
            Err(Error::Invalid(format!("this is a {rank}-D array of {shape}, and {wanted}")))
        };
        match (self.rank, shape) {
            (_, []) => Ok(vec![1]),
            (Rank::Vector, [n] | [1, n] | [n, 1] | [n @ 0, 0]) => Ok(vec![*n]),
            (Rank::Vector, _) => refuse("a vector is wanted: one row or one column"),
            (Rank::Matrix, [_, _, _, ..]) => refuse("a matrix is wanted"),
            _ => Ok(shape.to_vec()),
        }
    }
}

/// Reads a file, standard input for `-`, or values typed in place of a name.
pub fn read(argument: &str, wanted: Wanted) -> Result<Input> {
    if argument == "-" {
        return read_from(&mut io::stdin().lock(), None, wanted);
    }
    if is_inline(argument) {
        return text::parse(argument, text::Origin::Typed, wanted);
    }
    let (file, size) = open(Path::new(argument))?;
    read_from(&mut BufReader::new(&file), size.map(|size| (&file, size)), wanted)
}

/// Whether this was meant as values, so that a mistake in it is not reported as a missing file.
pub fn is_inline(argument: &str) -> bool {
    let first = argument.split([' ', ',', ';', '\t', '\n']).find(|word| !word.is_empty());
    let extension = argument.rsplit_once('.').map_or("", |(_, extension)| extension);
    let names_a_file = extension.len() >= 3 && extension.chars().all(char::is_alphabetic);
    !names_a_file
        && !Path::new(argument).exists()
        && first.is_none_or(|word| word.contains(['[', '{']) || text::is_number(word))
}

/// The regular file behind a reader, and its size. A pipe has neither.
type OnDisk<'a> = Option<(&'a File, u64)>;

/// The first bytes tell the format, so a file's name does not matter.
pub fn read_from(reader: &mut dyn Read, on_disk: OnDisk, wanted: Wanted) -> Result<Input> {
    let size = on_disk.map(|(_, size)| size);
    let mut start = Vec::new();
    reader.take(12).read_to_end(&mut start).map_err(cannot_read)?;
    let reader = &mut start.chain(reader);
    match start[..] {
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => npy::read(reader, &start, on_disk, wanted),
        [0x89, b'P', b'N', b'G', ..] | [0xff, 0xd8, 0xff, ..] => {
            picture::read(reader, size, wanted)
        }
        [b'P', b'K', 3, 4, ..] => Err(Error::Invalid(
            "this is a zip archive, such as .npz or .xlsx; save one array as .npy or .csv".into(),
        )),
        _ => text::parse(&decode(reader, size, limits::FILE_BYTES)?, text::Origin::File, wanted),
    }
}

#[cfg(test)]
mod tests;
