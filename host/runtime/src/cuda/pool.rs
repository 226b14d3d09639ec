//! Keeps freed device memory for the next buffer of its size.
//!
//! The driver takes tens of microseconds to allocate, and to free it waits for the whole GPU. A kept
//! block needs no wait, since the runtime orders all work on one address.

use cust::memory::DeviceBuffer;
use rustc_hash::FxHashMap;

use super::driver::{self, Checked, Status};
use super::queues;
use crate::backend::DeviceInfo;
use crate::error::{Error, Result};
use crate::units::Size;

/// The driver's own unit for large blocks, and the least alignment that it gives.
const PAGE_BYTES: usize = 2 << 20;
const LEAST_BYTES: usize = 512;
/// Of the GPU's memory, at most one part in this many lies unused.
const IDLE_SHARE: u64 = 8;

pub struct Pool {
    /// By address.
    blocks: FxHashMap<u64, DeviceBuffer<u8>>,
    /// The addresses of those that nobody has, by size.
    idle: FxHashMap<usize, Vec<u64>>,
    idle_bytes: usize,
    most_idle_bytes: usize,
    own: Option<u64>,
}

fn block_size(bytes: usize) -> usize {
    match bytes {
        ..PAGE_BYTES => bytes.next_power_of_two().max(LEAST_BYTES),
        _ => bytes.next_multiple_of(PAGE_BYTES),
    }
}

impl Pool {
    pub fn new(device: &DeviceInfo) -> Self {
        let ((blocks, idle), most) = (Default::default(), device.memory_bytes / IDLE_SHARE);
        Self { blocks, idle, idle_bytes: 0, most_idle_bytes: most as usize, own: None }
    }

    pub fn take(&mut self, bytes: usize) -> Result<u64> {
        let size = block_size(bytes);
        if let Some(address) = self.idle.get_mut(&size).and_then(Vec::pop) {
            self.idle_bytes -= size;
            return Ok(address);
        }
        let block = match allocate(size) {
            Err(Error::OutOfMemory(_)) if self.idle_bytes > 0 => {
                self.release().and_then(|()| allocate(size))
            }
            block => block,
        }?;
        Ok(self.keep(block))
    }

    /// Always the same block, which no buffer ever gets.
    pub fn for_own_use(&mut self, bytes: usize) -> Result<u64> {
        let address = self.own.map_or_else(|| allocate(bytes).map(|it| self.keep(it)), Ok)?;
        Ok(*self.own.insert(address))
    }

    fn keep(&mut self, block: DeviceBuffer<u8>) -> u64 {
        let address = block.as_device_ptr().as_raw();
        self.blocks.insert(address, block);
        address
    }

    pub fn give_back(&mut self, address: u64, bytes: usize) -> Result<()> {
        self.idle.entry(block_size(bytes)).or_default().push(address);
        self.idle_bytes += block_size(bytes);
        if self.idle_bytes > self.most_idle_bytes { self.release() } else { Ok(()) }
    }

    /// Returns every idle block to the driver, once no kernel can be using it.
    fn release(&mut self) -> Result<()> {
        queues::synchronize_all()?;
        for address in self.idle.drain().flat_map(|(_, addresses)| addresses) {
            self.blocks.remove(&address);
        }
        self.idle_bytes = 0;
        Ok(())
    }
}

fn allocate(bytes: usize) -> Result<DeviceBuffer<u8>> {
    // SAFETY: any bits are valid bytes.
    let block = unsafe { DeviceBuffer::uninitialized(bytes) }.or_report("allocate memory");
    block.map_err(|error| match driver::last_failure() {
        Status::OUT_OF_MEMORY => Error::OutOfMemory(format!(
            "a buffer of {} does not fit in the GPU's free memory",
            Size(bytes as u64)
        )),
        _ => error,
    })
}
