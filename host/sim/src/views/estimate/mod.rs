//! Predicts how long a run takes on an H100.
//!
//! A GPU is many units that work side by side: pipes for arithmetic, caches, memory. The
//! [`profiler`] watches a run, and adds up the cycles that each instruction asks of each unit. The
//! time is then a little more than that of the busiest one.
//!
//! | file | job |
//! | --- | --- |
//! | [`units`] | the units, and how their loads combine into a time |
//! | [`prices`] | what an instruction costs, where the code alone tells |
//! | [`caches`] | how far an access to global or local memory has to go |
//! | [`atomics`] | what atomics cost, and which address is the busiest |
//! | [`clocks`] | how long a block would take with the GPU to itself |
//! | [`profiler`] | hands each event of the run to those |
//! | [`bill`] | adds the launches up, line by line |
//! | [`waste`] | tries changes on the loads, to find the one that saves most |
//!
//! Every figure about the hardware is in [`h100`](crate::h100).

mod atomics;
mod bill;
mod caches;
mod clocks;
mod prices;
mod profiler;
mod units;
mod waste;

pub use profiler::Profiler;
