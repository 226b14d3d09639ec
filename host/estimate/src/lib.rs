//! Counts what a simulated run asks of an H100, and predicts how long it takes there.
//!
//! A GPU is many units that work side by side: pipes for arithmetic, caches, memory. The
//! `profiler` watches a run, and adds up the cycles that each instruction asks of each unit. The
//! time is then a little more than that of the busiest one.
//!
//! | file | job |
//! | --- | --- |
//! | `units` | the units, and how their loads combine into a time |
//! | `prices` | what an instruction costs, where the code alone tells |
//! | `caches` | how far an access to global or local memory has to go |
//! | `atomics` | what atomics cost, and which address is the busiest |
//! | `clocks` | how long a block would take with the GPU to itself |
//! | `launch` | how a launch lies on the GPU: its occupancy, and its waves of blocks |
//! | `tally` | what one instruction has asked of each unit |
//! | `counting` | the exact counts of each source line |
//! | `profiler` | hands each event of the run to those |
//! | `bill` | adds the launches up, line by line |
//! | `waste` | tries changes on the loads, to find the one that saves most |
//!
//! Every figure about the hardware is in [`h100`].
#![forbid(unsafe_code)]

mod atomics;
mod bill;
mod caches;
mod clocks;
mod counting;
pub mod h100;
mod launch;
mod prices;
mod profiler;
mod report;
mod tally;
mod units;
mod views;
mod waste;

pub use report::*;
pub use views::{Views, profiler};
