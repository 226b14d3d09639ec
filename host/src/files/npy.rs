//! numpy's .npy format. The values are converted as they are read, so no second copy is held.

use std::fs::File;
use std::io::{self, Read, Write};

use ndarray::{ArrayView, ArrayViewMut, IxDyn, ShapeBuilder};
use ndarray_npy::npy::header::{Header, Layout};

use super::{Input, OnDisk, Wanted, cannot_read, long_double};
use crate::array::Array;
use crate::bytes::Bytes;
use crate::error::{Error, Result};
use crate::limits;
use crate::scalar::Element;
use crate::units::shape_text;

/// The same limit as numpy's.
const MAX_HEADER_BYTES: usize = 10_000;
const MAX_DIMENSIONS: usize = 32;
const CHUNK_ELEMENTS: usize = 1 << 15;

/// How a file stores each value.
struct Dtype {
    /// What it is once decoded.
    element: Element,
    /// 16 for `longdouble`, which is decoded to f64.
    bytes: usize,
    big_endian: bool,
    /// Any byte but 0 is then 1.
    is_bool: bool,
}

/// `start` is the file's first 12 bytes, which `reader` also yields.
pub fn read(reader: &mut dyn Read, start: &[u8], on_disk: OnDisk, wanted: Wanted) -> Result<Input> {
    let (header, header_bytes) = read_header(reader, start)?;
    let dtype = dtype(header.type_descriptor.as_string().map_or("", String::as_str))?;
    let shape = wanted.shape(&header.shape)?;
    let count = limits::array_bytes(Element::U8, &shape)?;
    let cut_short = || {
        let (shape, bytes) = (shape_text(&header.shape), count * dtype.bytes);
        invalid(format!("is cut short: its header promises {shape} values, which is {bytes} bytes"))
    };
    if on_disk.is_some_and(|(_, size)| size < (header_bytes + count * dtype.bytes) as u64) {
        return Err(cut_short());
    }
    let mut fill = |bytes: &mut [u8]| -> Result<()> {
        reader.read_exact(bytes).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => cut_short(),
            _ => cannot_read(error),
        })?;
        if dtype.big_endian {
            bytes.chunks_mut(dtype.bytes).for_each(<[u8]>::reverse);
        }
        if dtype.is_bool {
            bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        Ok(())
    };

    let mut array = Array::zeroed(wanted.element(dtype.element), &shape)?;
    let same_type = array.element == dtype.element && dtype.bytes == dtype.element.bytes();
    if let Some((file, _)) = on_disk.filter(|_| same_type && !dtype.big_endian && !dtype.is_bool) {
        read_at(file, header_bytes, array.bytes.as_mut_bytes()).map_err(cannot_read)?;
    } else if same_type {
        fill(array.bytes.as_mut_bytes())?;
    } else {
        let mut chunk = Bytes::zeroed(CHUNK_ELEMENTS * dtype.bytes);
        for start in (0..count).step_by(CHUNK_ELEMENTS) {
            let values = CHUNK_ELEMENTS.min(count - start);
            let bytes = &mut chunk.as_mut_bytes()[..values * dtype.bytes];
            fill(bytes)?;
            if dtype.bytes == 16 {
                narrow_long_doubles(bytemuck::cast_slice_mut(bytes))?;
            }
            array.store(start, dtype.element, &bytes[..values * dtype.element.bytes()])?;
        }
    }
    if header.layout.is_fortran() && shape.len() > 1 && count > 0 {
        array = to_row_major(&array)?;
    }
    Ok(Input { array, stored_as: dtype.element, is_text: false, notes: vec![] })
}

/// On all cores.
#[cfg(unix)]
fn read_at(file: &File, offset: usize, bytes: &mut [u8]) -> io::Result<()> {
    use rayon::prelude::*;
    use std::os::unix::fs::FileExt;

    /// One huge page, so that no two threads wait for the same one.
    const PIECE_BYTES: usize = 2 << 20;
    bytes.par_chunks_mut(PIECE_BYTES).enumerate().try_for_each(|(number, piece)| {
        file.read_exact_at(piece, (offset + number * PIECE_BYTES) as u64)
    })
}

/// On one core, since Windows serves the reads of an open file one at a time.
#[cfg(not(unix))]
fn read_at(mut file: &File, offset: usize, bytes: &mut [u8]) -> io::Result<()> {
    io::Seek::seek(&mut file, io::SeekFrom::Start(offset as u64))?;
    file.read_exact(bytes)
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("this .npy file {cause}"))
}

/// The header and its length. It is looked over first, because the parser trusts its length and
/// backtracks on nested brackets.
fn read_header(reader: &mut dyn Read, start: &[u8]) -> Result<(Header, usize)> {
    let length = match *start {
        [.., 1, _, low, high, _, _] if start.len() == 12 => {
            10 + usize::from(u16::from_le_bytes([low, high]))
        }
        [.., 2 | 3, _, a, b, c, d] if start.len() == 12 => {
            12 + u32::from_le_bytes([a, b, c, d]) as usize
        }
        _ => return Err(invalid("is damaged, or not of format version 1, 2 or 3")),
    };
    if length > MAX_HEADER_BYTES {
        return Err(invalid(format!("has a header over the limit of {MAX_HEADER_BYTES} bytes")));
    }
    let mut bytes = vec![0; length];
    reader.read_exact(&mut bytes).map_err(|_| invalid("is cut short in its header"))?;
    let dictionary = bytes.get(start.len()..).unwrap_or_default();
    if dictionary.iter().filter(|byte| b"([{".contains(byte)).count() > 2 {
        return Err(invalid("holds a structured array; save one of its fields as plain numbers"));
    }
    let header =
        Header::from_reader(&mut &bytes[..]).map_err(|_| invalid("has a damaged header"))?;
    if header.shape.len() > MAX_DIMENSIONS {
        return Err(invalid(format!("has more than {MAX_DIMENSIONS} dimensions")));
    }
    Ok((header, length))
}

#[rustfmt::skip]
const CODES: [(&str, Element); 13] = [
    ("u1", Element::U8), ("i1", Element::I8), ("u2", Element::U16), ("i2", Element::I16),
    ("u4", Element::U32), ("i4", Element::I32), ("u8", Element::U64), ("i8", Element::I64),
    ("f2", Element::F16), ("f4", Element::F32), ("f8", Element::F64), ("f16", Element::F64),
    ("b1", Element::U8),
];

fn dtype(descriptor: &str) -> Result<Dtype> {
    let code = descriptor.trim_start_matches(['<', '>', '|', '=']);
    if let Some(&(_, element)) = CODES.iter().find(|(known, _)| *known == code) {
        let bytes = if code == "f16" { 16 } else { element.bytes() };
        let (big_endian, is_bool) = (descriptor.starts_with('>'), code == "b1");
        return Ok(Dtype { element, bytes, big_endian, is_bool });
    }
    let kind = match code.chars().next() {
        Some('c') => "complex numbers",
        Some('O') => "Python objects",
        Some('U' | 'S') => "strings",
        Some('M' | 'm') => "dates or times",
        Some('V') => "raw bytes, as numpy saves bfloat16 (save float32 and pass --type bf16)",
        _ => "values of an unknown type",
    };
    Err(invalid(format!("holds {kind}, of dtype {descriptor:?}; only real numbers can be read")))
}

/// Turns values of two words each into f64s packed at the front.
fn narrow_long_doubles(words: &mut [u64]) -> Result<()> {
    for index in 0..words.len() / 2 {
        let value = long_double::to_f64([words[2 * index], words[2 * index + 1]]);
        let value = value.ok_or_else(|| invalid("holds a number that does not fit f64"))?;
        words[index] = value.to_bits();
    }
    Ok(())
}

/// Takes an array whose values lie column by column.
fn to_row_major(columns: &Array) -> Result<Array> {
    fn reorder<T: bytemuck::Pod>(shape: &[usize], from: &[T], to: &mut [u8]) {
        let from = ArrayView::from_shape(IxDyn(shape).f(), from).expect("a value for each place");
        let to = ArrayViewMut::from_shape(shape, bytemuck::cast_slice_mut::<u8, T>(to));
        to.expect("a place for each value").assign(&from);
    }
    let Array { element, shape, bytes } = columns;
    let mut rows = Array::zeroed(*element, shape)?;
    let to = rows.bytes.as_mut_bytes();
    match element.bytes() {
        1 => reorder::<u8>(shape, bytes.as_slice(), to),
        2 => reorder::<u16>(shape, bytes.as_slice(), to),
        4 => reorder::<u32>(shape, bytes.as_slice(), to),
        _ => reorder::<u64>(shape, bytes.as_slice(), to),
    }
    Ok(rows)
}

/// numpy has no bf16, so that is widened to f32, which loses nothing.
pub fn write(array: &Array, writer: &mut dyn Write) -> io::Result<()> {
    let element = if array.element == Element::Bf16 { Element::F32 } else { array.element };
    let (code, _) = CODES.iter().find(|(_, known)| *known == element).expect("all have a code");
    let header = Header {
        type_descriptor: format!("'<{code}'").parse().expect("a Python string"),
        layout: Layout::Standard,
        shape: array.shape.clone(),
    };
    writer.write_all(&header.to_bytes().map_err(io::Error::other)?)?;
    if array.element == Element::Bf16 {
        let mut values = array.values::<half::bf16>().iter();
        return values.try_for_each(|value| writer.write_all(&value.to_f32().to_le_bytes()));
    }
    writer.write_all(array.bytes.as_slice())
}
