//! A kernel's `#[shape]` beside its buffers' own, and the words for where they differ.

use std::fmt;

use bytemuck::Pod;
use ndarray::Dimension;

use crate::buffer::BufferRef;
use crate::error::{Error, Result};
use crate::units::shape_text;

/// A buffer's shape, under its parameter's name.
#[derive(Clone, Copy)]
pub struct Shaped<'a> {
    name: &'static str,
    shape: &'a [usize],
}

/// What one side of a `#[shape]` counts.
#[derive(Clone, Copy)]
pub enum Axis {
    /// All elements, however many axes the buffer has.
    Length,
    /// Of a matrix.
    Rows,
    /// Of a matrix.
    Columns,
    /// Of a tensor, from 0.
    Nth(usize),
}

/// A side in a `#[shape]` or another attribute.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    /// As the kernel has it.
    pub text: &'static str,
    /// None if its arithmetic overflows or divides by zero.
    pub value: Option<usize>,
    /// The buffers whose shapes it follows from.
    pub sources: &'a [Shaped<'a>],
}

impl<'a> Shaped<'a> {
    /// Of this buffer.
    #[inline]
    pub fn of<T: Pod, D: Dimension>(name: &'static str, buffer: &'a BufferRef<T, D>) -> Self {
        Self { name, shape: buffer.shape() }
    }

    /// Its side.
    #[inline]
    pub fn along(self, axis: Axis) -> usize {
        match axis {
            Axis::Length => self.shape.iter().product(),
            Axis::Rows => self.shape[0],
            Axis::Columns => self.shape[1],
            Axis::Nth(axis) => self.shape[axis],
        }
    }

    #[cold]
    pub(super) fn mismatch(self, kernel: &str, axis: Axis, side: Side, value: usize) -> Error {
        let Side { text, .. } = side;
        let named = if *text == value.to_string() { String::new() } else { format!("`{text}` = ") };
        let units = axis.to_string();
        let units = if value == 1 { units.replacen('s', "", 1) } else { units };
        let (name, reason) = (self.name, side.reason());
        Error::Invalid(format!(
            "{self}, but `{kernel}` needs `{name}` to have {named}{value} {units}{reason}"
        ))
    }
}

impl Side<'_> {
    #[inline]
    pub(super) fn value(self, kernel: &str) -> Result<usize> {
        self.value.ok_or_else(|| {
            let (text, reason) = (self.text, self.reason());
            Error::Invalid(format!(
                "`{text}` in the signature of `{kernel}` overflows or divides by zero{reason}"
            ))
        })
    }

    pub(super) fn reason(self) -> String {
        let mut shapes: Vec<String> = self.sources.iter().map(Shaped::to_string).collect();
        shapes.dedup();
        if shapes.is_empty() { String::new() } else { format!(", since {}", shapes.join(" and ")) }
    }
}

impl fmt::Display for Shaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.shape {
            [] | [1] => write!(f, "`{}` has 1 element", self.name),
            [len] => write!(f, "`{}` has {len} elements", self.name),
            shape => write!(f, "`{}` is {}", self.name, shape_text(shape)),
        }
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Length => "elements",
            Self::Rows => "rows",
            Self::Columns => "columns",
            Self::Nth(axis) => return write!(f, "elements along axis {axis}"),
        })
    }
}
