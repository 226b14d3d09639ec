//! Warp specialisation: in a block of the Hopper kernels, one warpgroup loads and the others multiply.

use cuda_std::thread;
use kit::raw::ampere::warp_max;
use kit::raw::hopper::{elect, warpgroup};
use kit::raw::layout::WARPGROUP_THREADS;

const PRODUCER_REGISTERS: usize = 40;

/// What each consumer can have once the producers have given theirs up, in a kernel for at most
/// `threads` threads. Each thread starts with an equal share of 65,536, and all come in eights.
pub const fn consumer_registers(threads: usize) -> usize {
    let (groups, share) = (threads / WARPGROUP_THREADS, 65_536 / threads / 8 * 8);
    (groups * share - PRODUCER_REGISTERS) / (groups - 1) / 8 * 8
}

/// The consumer warpgroups come first in a block.
#[inline(always)]
pub fn consumers() -> usize {
    (thread::block_dim_x() / WARPGROUP_THREADS as u32 - 1) as usize
}

pub enum Role {
    /// Of the warpgroup with this number.
    Consumer(usize),
    /// Number 0 loads A, and each of the others B for one consumer. A small tile's step is over
    /// sooner than one thread could ask for all of it.
    Producer(usize),
    Idle,
}

impl Role {
    /// With `lend_registers`, the producers' warpgroup gives most of its own to the consumers.
    ///
    /// # Safety
    /// Every thread calls this once.
    #[inline(always)]
    pub unsafe fn take<const CONSUMER_REGISTERS: usize>(lend_registers: bool) -> Self {
        let warp = warp_max(thread::thread_idx_x() / 32);
        let first_producer = thread::block_dim_x() / 32 - 4;
        if warp < first_producer {
            if lend_registers {
                warpgroup::take_registers::<CONSUMER_REGISTERS>();
            }
            return Self::Consumer(warp as usize / 4);
        }
        if lend_registers {
            warpgroup::give_up_registers::<PRODUCER_REGISTERS>();
        }
        let number = (warp - first_producer) as usize;
        if number <= consumers() && elect() {
            Self::Producer(number)
        } else {
            Self::Idle
        }
    }
}
