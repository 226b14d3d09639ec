//! Device memory, with its type and shape as values.

use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fmt, slice};

use bytemuck::Pod;
use ndarray::{Dimension, IxDyn};
use warplab_sim::Loan;

use crate::context::Context;
use crate::element::Element;
use crate::error::{Error, Result};
use crate::hazards::Use;
use crate::host_memory::check_memory;
use crate::units::Size;

/// It is freed once no buffer, launch or graph has it.
pub struct Allocation {
    pub context: Arc<Context>,
    pub address: u64,
    /// None if it is another library's to free.
    pub owned_bytes: Option<usize>,
    /// How many recordings that write it are under way.
    pub recordings: AtomicUsize,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(bytes) = self.owned_bytes {
            self.context.backend.free(self.address, bytes);
        }
    }
}

/// A row-major array on a device. A clone is the same memory, so nothing keeps an output from being
/// an input too.
#[derive(Clone)]
pub struct AnyBuffer {
    /// Shared, so that passing a buffer to a kernel copies next to nothing.
    pub(crate) region: Arc<Region>,
    /// Whether work that is given it may write it.
    pub(crate) is_writable: bool,
}

/// All of an allocation, or a part of it.
pub struct Region {
    pub allocation: Arc<Allocation>,
    pub address: u64,
    pub element: Option<Element>,
    pub element_bytes: usize,
    pub shape: IxDyn,
}

impl From<Region> for AnyBuffer {
    fn from(region: Region) -> Self {
        Self { region: Arc::new(region), is_writable: true }
    }
}

impl AnyBuffer {
    /// Outermost first.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        self.region.shape.slice()
    }

    /// In elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.region.shape.size()
    }

    /// Whether a side is zero.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Of all its elements.
    pub fn bytes(&self) -> usize {
        self.len() * self.region.element_bytes
    }

    /// None for a type that is no number.
    pub fn element(&self) -> Option<Element> {
        self.region.element
    }

    /// On its device, for another library. The runtime does not know what that does with it.
    #[inline]
    pub fn address(&self) -> u64 {
        self.region.address
    }

    /// Waits for the work that writes it, and copies it to the host, written or not.
    ///
    /// # Errors
    /// If the lengths differ, or if a GPU has met a fault.
    #[allow(unsafe_code)]
    pub fn read(&self, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: a backend writes only initialised bytes.
        self.read_into(unsafe { slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), bytes.len()) })
    }

    /// Waits for the work that writes it, and gives its elements.
    ///
    /// # Errors
    /// As for [`read`](Self::read) and [`check_written`](Self::check_written).
    #[allow(unsafe_code)]
    pub fn to_vec<T: Pod>(&self) -> Result<Vec<T>> {
        check_memory(self.bytes())?;
        // Not zeroed first, which would take as long as the copy.
        let mut values = Vec::<T>::new();
        values.try_reserve_exact(self.len()).map_err(|_| {
            Error::OutOfMemory(format!("the host has no room for {}", Size(self.bytes() as u64)))
        })?;
        // SAFETY: the vector has room for that many, the read writes all of it, and any bits are a `T`.
        unsafe {
            let bytes = self.len() * size_of::<T>();
            self.read_into(slice::from_raw_parts_mut(values.as_mut_ptr().cast(), bytes))?;
            values.set_len(self.len());
        }
        self.check_written().map(|()| values)
    }

    /// What [`read`](Self::read) gives, with no copy. Only the simulator can do that.
    ///
    /// # Errors
    /// If it is used by a graph that is being recorded.
    pub fn lend(&self) -> Result<Option<Loan>> {
        self.check_not_recorded()?;
        Ok(self.region.allocation.context.backend.lend(self.region.address, self.bytes()))
    }

    fn read_into(&self, bytes: &mut [MaybeUninit<u8>]) -> Result<()> {
        self.check_bytes(bytes.len())?;
        self.check_not_recorded()?;
        self.region.allocation.context.read(
            self.region.allocation.address,
            self.region.address,
            bytes,
        )
    }

    /// # Errors
    /// [`Error::Fault`] if the simulator knows that nothing has written some of it.
    pub fn check_written(&self) -> Result<()> {
        self.region
            .allocation
            .context
            .backend
            .unwritten(self.region.address, self.bytes())
            .map_or(Ok(()), Err)
    }

    pub(crate) fn check_bytes(&self, bytes: usize) -> Result<()> {
        if bytes == self.bytes() {
            return Ok(());
        }
        let (ours, theirs) = (self.len(), bytes / self.region.element_bytes.max(1));
        Err(Error::Invalid(format!("the buffer has {ours} elements, and the host's has {theirs}")))
    }

    /// What is being recorded has not run, so anything that runs now would see older values.
    pub(crate) fn check_not_recorded(&self) -> Result<()> {
        match self.region.allocation.recordings.load(Relaxed) {
            0 => Ok(()),
            _ => Err(Error::Invalid(
                "a graph that is being recorded writes this buffer, and has not run yet; inside \
                 `record`, use only the stream that it gives, and download after `replay`"
                    .into(),
            )),
        }
    }

    pub(crate) fn usage(&self) -> Use {
        Use { allocation: self.region.allocation.address, writes: self.is_writable }
    }

    /// The elements from `start` on, in another shape.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless they lie within this.
    pub fn view(&self, start: usize, shape: &[usize]) -> Result<Self> {
        let len = shape.iter().try_fold(1, |len: usize, &side| len.checked_mul(side));
        match len.and_then(|len| len.checked_add(start)).is_some_and(|end| end <= self.len()) {
            true => Ok(self.part(start, IxDyn(shape))),
            false => {
                Err(Error::Invalid(format!("{shape:?} from {start} on lies outside {self:?}")))
            }
        }
    }

    /// The same, for elements that are known to lie within this.
    pub(crate) fn part(&self, start: usize, shape: IxDyn) -> Self {
        let (allocation, is_writable) = (self.region.allocation.clone(), self.is_writable);
        let address = self.region.address + (start * self.region.element_bytes) as u64;
        Self { is_writable, ..Region { allocation, address, shape, ..*self.region }.into() }
    }
}

impl fmt::Debug for AnyBuffer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Region { allocation, address, element, .. } = &*self.region;
        let element = element.map_or("structs".to_owned(), |element| element.to_string());
        let device = &allocation.context.info.name;
        write!(f, "{:?} of {element} at {address:#x} on the {device}", self.shape())
    }
}
