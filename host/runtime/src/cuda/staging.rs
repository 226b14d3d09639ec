//! Copies between the host and the GPU, by way of pinned memory.
//!
//! A copy engine reaches only memory that the system will not move. The driver would stage other
//! memory itself, on one core. Here several cores fill one slot while the engine empties another.

use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};
use std::collections::VecDeque;
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::slice;
use std::sync::LazyLock;

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use super::driver::{self, Checked};
use super::queues::{self, Event};
use crate::backend::Queue;
use crate::error::Result;

const SLOTS: usize = 12;
const SLOT_BYTES: usize = 2 << 20;
/// What one core copies at a time. Less would not repay waking it.
const PIECE_BYTES: usize = 256 << 10;

const HUGE_PAGE_BYTES: usize = 2 << 20;
const ADVISE_HUGE_PAGES: c_int = 14;

unsafe extern "C" {
    fn madvise(start: *mut c_void, bytes: usize, advice: c_int) -> c_int;
}

/// A ring of slots, each made when it is first needed.
#[derive(Default)]
pub struct Staging {
    slots: Vec<Slot>,
    next: usize,
}

struct Slot {
    /// The address of `SLOT_BYTES` of pinned memory.
    memory: usize,
    /// Follows the engine's latest copy from or to it.
    copied: Event,
}

impl Staging {
    /// Returns once the bytes have been staged.
    pub fn write(&mut self, queue: Queue, address: u64, bytes: &[u8]) -> Result<()> {
        for (to, chunk) in (address..).step_by(SLOT_BYTES).zip(bytes.chunks(SLOT_BYTES)) {
            let place = self.take_turn()?;
            let slot = &mut self.slots[place];
            let staged = slot.once_idle(chunk.len())?;
            in_pieces(chunk, staged, copy_past_the_cache);
            let from = staged.as_ptr().cast();
            // SAFETY: both ranges have that length, and the slot is left alone until the event.
            unsafe { driver::cuMemcpyHtoDAsync_v2(to, from, chunk.len(), queues::raw(queue)) }
                .or_report("copy to the GPU")?;
            slot.copied.record(queue)?;
        }
        Ok(())
    }

    pub fn read(
        &mut self,
        queue: Queue,
        address: u64,
        bytes: &mut [MaybeUninit<u8>],
    ) -> Result<()> {
        advise_huge_pages(bytes);
        let mut on_their_way = VecDeque::<(usize, &mut [_])>::new();
        for (from, chunk) in (address..).step_by(SLOT_BYTES).zip(bytes.chunks_mut(SLOT_BYTES)) {
            if on_their_way.len() == SLOTS {
                let (place, oldest) = on_their_way.pop_front().expect("it is full");
                in_pieces(self.slots[place].once_idle(oldest.len())?, oldest, copy);
            }
            let place = self.take_turn()?;
            let slot = &mut self.slots[place];
            let to = slot.once_idle(chunk.len())?.as_mut_ptr().cast();
            // SAFETY: as in `write`.
            unsafe { driver::cuMemcpyDtoHAsync_v2(to, from, chunk.len(), queues::raw(queue)) }
                .or_report("copy from the GPU")?;
            slot.copied.record(queue)?;
            on_their_way.push_back((place, chunk));
        }
        for (place, chunk) in on_their_way {
            in_pieces(self.slots[place].once_idle(chunk.len())?, chunk, copy);
        }
        Ok(())
    }

    /// The place of the slot that has rested longest.
    fn take_turn(&mut self) -> Result<usize> {
        let place = self.next;
        if place == self.slots.len() {
            self.slots.push(Slot::new()?);
        }
        self.next = (place + 1) % SLOTS;
        Ok(place)
    }
}

impl Slot {
    fn new() -> Result<Self> {
        let (copied, mut memory) = (Event::untimed()?, std::ptr::null_mut());
        // SAFETY: the driver writes one pointer, to that many bytes.
        unsafe { driver::cuMemAllocHost_v2(&mut memory, SLOT_BYTES) }.or_report("pin memory")?;
        Ok(Self { memory: memory.expose_provenance(), copied })
    }

    /// Its first bytes, when the engine is done with them.
    fn once_idle(&mut self, bytes: usize) -> Result<&mut [u8]> {
        queues::wait_for(None, self.copied.handle())?;
        let start = std::ptr::with_exposed_provenance_mut(self.memory);
        // SAFETY: the memory is this slot's, the system has zeroed it, and no copy is under way.
        Ok(&mut unsafe { slice::from_raw_parts_mut(start, SLOT_BYTES) }[..bytes])
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // SAFETY: it came from the driver, and the GPU has finished its work before it is dropped.
        unsafe { driver::cuMemFreeHost(std::ptr::with_exposed_provenance_mut(self.memory)) };
    }
}

fn copy(from: &[u8], to: &mut [MaybeUninit<u8>]) {
    to.write_copy_of_slice(from);
}

/// The engine reads memory several times as fast as it can draw lines out of the cores' caches.
fn copy_past_the_cache(from: &[u8], to: &mut [u8]) {
    let ((from, rest), (to, to_rest)) = (from.as_chunks::<16>(), to.as_chunks_mut::<16>());
    assert!(to.as_ptr().cast::<__m128i>().is_aligned());
    // SAFETY: each access is to one chunk, and those stored to are aligned. The fence ends the stores
    // before anything else can look at them.
    unsafe {
        for (from, to) in from.iter().zip(to) {
            _mm_stream_si128(to.as_mut_ptr().cast(), _mm_loadu_si128(from.as_ptr().cast()));
        }
        _mm_sfence();
    }
    to_rest.copy_from_slice(rest);
}

fn in_pieces<T: Send>(from: &[u8], to: &mut [T], copy: fn(&[u8], &mut [T])) {
    // A pool of its own, since all workers of the global one may be waiting for this device.
    static WORKERS: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        ThreadPoolBuilder::new().num_threads(cores.min(SLOT_BYTES / PIECE_BYTES)).build().ok()
    });
    // One of those would also take other jobs while it waited, which could want the lock that it holds.
    let is_alone = from.len() <= PIECE_BYTES || rayon_core::current_thread_index().is_some();
    let Some(workers) = (!is_alone).then(|| WORKERS.as_ref()).flatten() else {
        return copy(from, to);
    };
    workers.in_place_scope(|scope| {
        let mut pieces = from.chunks(PIECE_BYTES).zip(to.chunks_mut(PIECE_BYTES));
        let own = pieces.next();
        pieces.for_each(|(from, to)| scope.spawn(move |_| copy(from, to)));
        own.into_iter().for_each(|(from, to)| copy(from, to));
    });
}

/// New memory costs a fault for each page that is first written, which takes longer than the copy.
fn advise_huge_pages(bytes: &mut [MaybeUninit<u8>]) {
    let skipped = bytes.as_ptr().align_offset(HUGE_PAGE_BYTES).min(bytes.len());
    let whole = (bytes.len() - skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    if whole > 0 {
        // SAFETY: the range lies in the slice, and the advice changes none of its bytes.
        unsafe { madvise(bytes[skipped..].as_mut_ptr().cast(), whole, ADVISE_HUGE_PAGES) };
    }
}
