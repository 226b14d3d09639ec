//! Making buffers, and moving values into them.

use std::sync::Arc;

use bytemuck::Pod;
use ndarray::{AsArray, Dimension, IntoDimension, IxDyn};

use super::Stream;
use crate::backend::{Allocated, Command, Description, Start};
use crate::buffer::{Buffer, BufferRef};
use crate::element::Element;
use crate::error::{Error, Result};
use crate::memory::{Allocation, AnyBuffer, Region};
use crate::units::shape_text;

/// What reports call a buffer until a kernel has been given it.
const UNNAMED: &str = "buffer";

impl Stream {
    /// A new buffer with a copy of a slice, or of an ndarray array in any layout.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`].
    pub fn upload<'a, T: Pod, D: Dimension>(
        &self,
        values: impl AsArray<'a, T, D>,
    ) -> Result<Buffer<T, D>> {
        let values = values.into();
        let in_rows = values.as_standard_layout();
        let bytes = bytemuck::cast_slice(in_rows.as_slice().expect("it is in standard layout"));
        self.typed(values.shape(), Start::Bytes(bytes))
    }

    /// A new buffer of zeros. A shape is a length, or sides such as `[rows, cols]`.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`].
    pub fn zeros<T: Pod, S: IntoDimension>(&self, shape: S) -> Result<Buffer<T, S::Dim>> {
        self.typed(shape.into_dimension().slice(), Start::Zeros)
    }

    /// A new buffer for a kernel to fill. On a GPU it holds whatever was there, and any bits are a `T`.
    /// The simulator reports an element that is read or downloaded before it is written.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`].
    pub fn uninit<T: Pod, S: IntoDimension>(&self, shape: S) -> Result<Buffer<T, S::Dim>> {
        self.typed(shape.into_dimension().slice(), Start::Uninitialised)
    }

    /// Copies from the host into a buffer of the same shape, or from a slice into one of the same length.
    ///
    /// # Errors
    /// If the shapes differ.
    pub fn write<'a, T: Pod, D: Dimension, E: Dimension>(
        &self,
        from: impl AsArray<'a, T, E>,
        to: &mut BufferRef<T, D>,
    ) -> Result<()> {
        let from = from.into();
        if from.shape() != [to.len()] {
            check_shapes(from.shape(), to.shape())?;
        }
        let to = to.as_any_mut();
        if self.recording.is_some() {
            // Each replay needs the values, and the host's may be gone by then.
            return self.copy_any(&self.upload(from)?.as_any(), &to);
        }
        self.check_device(&to.region.allocation.context, "buffer")?;
        to.check_not_recorded()?;
        let in_rows = from.as_standard_layout();
        self.write_now(bytemuck::cast_slice(in_rows.as_slice().expect("it is in rows")), &to)
    }

    /// Copies one buffer into another of the same shape.
    ///
    /// # Errors
    /// If the shapes differ.
    pub fn copy<T: Pod, D: Dimension>(
        &self,
        from: &BufferRef<T, D>,
        to: &mut BufferRef<T, D>,
    ) -> Result<()> {
        check_shapes(from.shape(), to.shape())?;
        self.copy_any(&from.as_any(), &to.as_any_mut())
    }

    /// Sets every byte of a buffer to zero.
    ///
    /// # Errors
    /// If it belongs to another device.
    pub fn clear<T: Pod, D: Dimension>(&self, buffer: &mut BufferRef<T, D>) -> Result<()> {
        self.fill_any(&buffer.as_any_mut(), 0)
    }

    /// A new buffer of numbers whose type is known only now. Reports call it by this name.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`], and [`Error::Invalid`] for too few or too many bytes to start from.
    pub fn allocate(
        &self,
        name: &str,
        element: Element,
        shape: &[usize],
        start: Start,
    ) -> Result<AnyBuffer> {
        self.described(name, (Some(element), element.bytes()), shape, start)
    }

    /// As [`copy`](Self::copy), for as many bytes in any shape.
    ///
    /// # Errors
    /// If the sizes differ.
    pub fn copy_any(&self, from: &AnyBuffer, to: &AnyBuffer) -> Result<()> {
        to.check_bytes(from.bytes())?;
        let command =
            Command::Copy { from: from.region.address, to: to.region.address, bytes: to.bytes() };
        self.submit(&[command], &[from, &written(to)])
    }

    /// Sets every byte of a buffer to `value`.
    ///
    /// # Errors
    /// If it belongs to another device.
    pub fn fill_any(&self, buffer: &AnyBuffer, value: u8) -> Result<()> {
        let command =
            Command::Fill { address: buffer.region.address, bytes: buffer.bytes(), value };
        self.submit(&[command], &[&written(buffer)])
    }

    /// The same queue, on which a GPU fills each uninitialised buffer with this byte. So an element that
    /// nothing writes cannot pass for a result that was there before.
    #[must_use]
    pub fn poisoning(&self, byte: u8) -> Self {
        let mut stream = self.alias();
        stream.poison = Some(byte).filter(|_| !self.is_simulated());
        stream
    }

    fn typed<T: Pod, D>(&self, shape: &[usize], start: Start) -> Result<Buffer<T, D>> {
        self.described(UNNAMED, (Element::of::<T>(), size_of::<T>()), shape, start).map(Buffer::new)
    }

    fn described(
        &self,
        name: &str,
        (element, element_bytes): (Option<Element>, usize),
        shape: &[usize],
        start: Start,
    ) -> Result<AnyBuffer> {
        // Zeros are left out, so that no part of an empty buffer's shape overflows either.
        let extent =
            shape.iter().fold(element_bytes.max(1), |all, &it| all.saturating_mul(it.max(1)));
        if extent > isize::MAX as usize {
            let shape = shape_text(shape);
            return Err(Error::OutOfMemory(format!("no device has room for a buffer of {shape}")));
        }
        let (name, is_input) = (name.to_owned(), matches!(start, Start::Input(_)));
        let description =
            Description { name, element, element_bytes, shape: shape.into(), is_input };
        let owned_bytes = Some(description.bytes());
        let Allocated { address, is_started } =
            self.context.backend.allocate(description, start)?;
        let (context, recordings) = (self.context.clone(), 0.into());
        let allocation = Arc::new(Allocation { context, address, owned_bytes, recordings });
        let buffer = AnyBuffer::from(Region {
            allocation,
            address,
            element,
            element_bytes,
            shape: IxDyn(shape),
        });
        if !is_started {
            self.start_now(&buffer, start)?;
        }
        if let (Start::Zeros, Some(_)) = (start, &self.recording) {
            self.fill_any(&buffer, 0)?;
        }
        Ok(AnyBuffer { is_writable: !is_input, ..buffer })
    }

    /// Even while recording.
    fn start_now(&self, buffer: &AnyBuffer, start: Start) -> Result<()> {
        let value = match (start, self.poison) {
            (Start::Bytes(bytes) | Start::Input(bytes), _) => return self.write_now(bytes, buffer),
            (Start::Zeros, _) => Some(0),
            (Start::Uninitialised, poison) => poison,
        };
        // Its memory may have been another buffer's, which some kernel still writes.
        let _order = self.context.make_way(self.queue, [buffer.usage()].into_iter())?;
        let fill =
            |value| Command::Fill { address: buffer.region.address, bytes: buffer.bytes(), value };
        value.map(|value| self.context.backend.submit(self.queue, &fill(value))).transpose()?;
        Ok(())
    }

    fn write_now(&self, bytes: &[u8], to: &AnyBuffer) -> Result<()> {
        to.check_bytes(bytes.len())?;
        let _order = self.context.make_way(self.queue, [to.usage()].into_iter())?;
        self.context.backend.write(self.queue, to.region.address, bytes)
    }
}

fn written(buffer: &AnyBuffer) -> AnyBuffer {
    AnyBuffer { is_writable: true, ..buffer.clone() }
}

fn check_shapes(from: &[usize], to: &[usize]) -> Result<()> {
    if from == to {
        return Ok(());
    }
    let [from, to] = [from, to].map(shape_text);
    Err(Error::Invalid(format!("an array of {from} cannot be copied into a buffer of {to}")))
}
