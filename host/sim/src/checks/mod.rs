//! The checks, which are always on, and the memory model that the race check implements.
//!
//! # When is it a race?
//!
//! A GPU promises almost nothing about the order in which threads run, not even for the threads of
//! one warp. So it does not matter that the numbers came out right this time. What matters is
//! whether the kernel itself *forces* one access to come before the other.
//!
//! Two accesses **conflict** if they touch the same byte, at least one of them writes, and they are
//! not both atomic with a scope that takes in both threads. They **race** if they conflict and neither **happens before** the other.
//!
//! An access happens before another when a chain of these steps leads from the first to the second:
//!
//! 1. **One thread.** Its accesses happen in the order of its instructions.
//! 2. **A barrier.** All that a thread did before it arrived happens before all that any thread does
//!    after it has waited there. That holds for a block's barriers, a cluster's, an mbarrier, and
//!    `bar.warp.sync` among the lanes of its mask.
//! 3. **A flag.** A thread *releases*: it fences and then writes atomically, or writes with
//!    `.release`. Another *acquires*: it reads that location atomically and then fences, or reads
//!    with `.acquire`. All that the first did before its release happens before all that the second
//!    does after its acquire, if each of those steps has a scope that takes in the other thread.
//!    A barrier may stand between a fence and its atomic, so that one thread can act for a block.
//! 4. **A wait.** An asynchronous copy or a `wgmma` is made by hardware, which counts as a thread of
//!    its own. Its accesses happen before what follows the wait for them.
//! 5. **The end of a launch.** All of one launch happens before all of the next.
//!
//! ```text
//! thread 0:  write x --- barrier --- write y
//!                           |
//! thread 1:              barrier --- read x, read y      x is ordered; y is a race
//! ```
//!
//! Steps chain: a thread passes on what it has learnt from others along with what it did itself.
//!
//! This follows the chapter "Memory Consistency Model" of NVIDIA's PTX ISA, and is more lenient in
//! a few places, which docs/checker.md lists.
//!
//! # How it is checked
//!
//! With vector clocks, much as in FastTrack (Flanagan and Freund, 2009). Each access gets an
//! [`epoch`]: who, and when. Each cell of memory keeps a [`history`] of the epochs that a later
//! access could race with. Each thread has a [`clock`], which says up to what time it knows of every
//! other thread's accesses, and [`ordering`] moves clocks along the steps above. [`races`] then asks
//! of each conflicting epoch in the history: does this thread's clock cover it?
//!
//! Most accesses are spared that: in shared memory by a [`backlog`], in global memory by a [`ledger`].
//!
//! The other checks are [`bounds`], [`spaces`], [`neighbours`], [`uninitialised`], [`taint`],
//! [`in_flight`], [`masks`], [`hangs`] with [`livelock`], [`types`] and [`resources`]. [`inputs`] and [`numerics`] give
//! warnings.

mod backlog;
pub mod bounds;
mod byte_set;
mod clock;
mod epoch;
mod flags;
pub mod hangs;
mod history;
mod in_flight;
pub mod inputs;
pub mod ledger;
pub mod livelock;
mod log;
pub mod masks;
mod neighbours;
pub mod numerics;
mod ordering;
pub mod races;
mod reporter;
pub mod resources;
mod shadow;
pub mod spaces;
pub mod taint;
pub mod types;
pub mod undefined;
pub mod uninitialised;
mod watchdog;
mod witnesses;

pub use byte_set::ByteSet;
pub use clock::{Clock, Steps};
pub use epoch::EpochFormat;
pub use in_flight::InFlight;
pub use log::FaultLog;
pub use neighbours::Neighbours;
pub use ordering::{Knowledge, Order, Timeline};
pub use reporter::{Reporter, Wording};
pub use shadow::{Plan, Shadow, Storage};
pub use taint::Taint;
pub use watchdog::Watchdog;
