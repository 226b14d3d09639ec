//! An array on the host whose element type is known only at run time.

use ndarray::{ArrayRef, Dimension};

use crate::bytes::Bytes;
use crate::error::{Error, Result};
use crate::limits;
use crate::scalar::Element;
use crate::scalar::{Number, Stored, with_type};
use crate::units::shape_text;

/// How many values are converted at a time.
const CHUNK: usize = 512;

/// How many dimensions an input may have.
#[derive(Clone, Copy, PartialEq)]
pub enum Rank {
    /// A row or a column, which comes back 1-D.
    Vector,
    /// 1-D or 2-D.
    Matrix,
    Any,
}

/// Row-major.
#[derive(Clone)]
pub struct Array {
    pub element: Element,
    pub shape: Vec<usize>,
    pub bytes: Bytes,
}

impl Array {
    /// Refuses a shape that is past the limits or that memory cannot hold.
    pub fn zeroed(element: Element, shape: &[usize]) -> Result<Self> {
        let bytes = limits::array_bytes(element, shape)?;
        limits::check_memory(bytes)?;
        Ok(Self { element, shape: shape.to_vec(), bytes: Bytes::zeroed(bytes) })
    }

    pub fn from_values<T: Stored>(
        shape: &[usize],
        values: impl IntoIterator<Item = T>,
    ) -> Result<Self> {
        let mut array = Self::zeroed(T::ELEMENT, shape)?;
        array.values_mut().iter_mut().zip(values).for_each(|(place, value)| *place = value);
        Ok(array)
    }

    /// Row-major, however the array lies in memory.
    pub fn copy_of<T: Stored, D: Dimension>(array: &ArrayRef<T, D>) -> Result<Self> {
        Self::from_values(array.shape(), array.iter().copied())
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn values<T: Stored>(&self) -> &[T] {
        assert_eq!(self.element, T::ELEMENT);
        self.bytes.as_slice()
    }

    pub fn values_mut<T: Stored>(&mut self) -> &mut [T] {
        assert_eq!(self.element, T::ELEMENT);
        bytemuck::cast_slice_mut(self.bytes.as_mut_bytes())
    }

    pub fn get(&self, index: usize) -> Number {
        with_type!(self.element, T => self.values::<T>()[index].to_number())
    }

    /// An element as people write it: `90`, `0.25`, `1e-9`.
    pub fn show(&self, index: usize) -> String {
        let text = with_type!(self.element, T => format!("{:?}", self.values::<T>()[index]));
        text.strip_suffix(".0").unwrap_or(&text).to_owned()
    }

    /// The same values in another type, rounded if that is a float.
    pub fn convert(self, element: Element) -> Result<Self> {
        if self.element == element {
            return Ok(self);
        }
        let mut converted = Self::zeroed(element, &self.shape)?;
        converted.store(0, self.element, self.bytes.as_slice())?;
        Ok(converted)
    }

    /// Converts `values`, which are of type `from` and aligned for it, into the elements from `start` on.
    pub fn store(&mut self, start: usize, from: Element, values: &[u8]) -> Result<()> {
        let element = self.element;
        let misfit = |value: Number| Error::Invalid(format!("{value} does not fit {element}"));
        // numpy's default type is so common that it gets a loop which vectorises.
        if (from, element) == (Element::F64, Element::F32) {
            let wide: &[f64] = bytemuck::cast_slice(values);
            let mut any_infinite = false;
            for (place, &value) in self.values_mut::<f32>()[start..].iter_mut().zip(wide) {
                *place = value as f32;
                any_infinite |= place.is_infinite();
            }
            if !any_infinite {
                return Ok(());
            }
        }
        let mut numbers = Vec::new();
        for (chunk, bytes) in values.chunks(CHUNK * from.bytes()).enumerate() {
            numbers.clear();
            with_type!(from, T => {
                numbers.extend(bytemuck::cast_slice::<u8, T>(bytes).iter().map(|value| value.to_number()));
            });
            with_type!(element, T => {
                let places = &mut self.values_mut::<T>()[start + chunk * CHUNK..];
                for (place, &number) in places.iter_mut().zip(&numbers) {
                    *place = T::from_number(number).ok_or_else(|| misfit(number))?;
                }
            });
        }
        Ok(())
    }
}

impl std::fmt::Debug for Array {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {} ", shape_text(&self.shape), self.element)?;
        f.debug_list().entries((0..self.len()).map(|index| self.show(index))).finish()
    }
}

/// The place of an element as Rust would index it: `[1][2]`.
pub fn subscripts(shape: &[usize], mut index: usize) -> String {
    let mut text = String::new();
    for &side in shape.iter().rev() {
        text.insert_str(0, &format!("[{}]", index % side));
        index /= side;
    }
    text
}
