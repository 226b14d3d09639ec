//! Counts what a simulated run asks of an H100, and predicts how long it takes there.
//!
//! A GPU is many units that work side by side: pipes for arithmetic, caches, memory. The
//! `profiler` watches a run, and adds up the cycles that each instruction asks of each unit. The
//! time is then a little more than that of the busiest one.
//!
//! ```
//! use warplab_ptx::{Module, ValidLaunch, launch::Configuration};
//! use warplab_estimate::{Views, profiler};
//! use warplab_sim::{Settings, Simulator};
//!
//! let module = Module::parse(
//!     ".version 8.4 .target sm_75 .address_size 64
//!     .entry seven(.param .u64 out) {
//!         .reg .u64 %address;
//!         ld.param.u64 %address, [out];
//!         st.global.u32 [%address], 7;
//!     }",
//! )?;
//! let shape = Configuration { grid: [1; 3], cluster: [1; 3], block: [1, 1, 1], dynamic_shared_bytes: 0 };
//! let launch = ValidLaunch::new(&module, "seven", shape, 0)?;
//! let mut settings = Settings::default();
//! settings.watch.profiler = Some(profiler(true));
//! let mut simulator = Simulator::new(settings);
//! let out = simulator.allocate_bytes("out", 4);
//! simulator.launch(&launch, &[out.to_le_bytes().into()])?;
//!
//! let views = Views::from(simulator.into_views());
//! assert_eq!(views.counters.unwrap().total.global_store_sectors, 1);
//! assert!(views.estimate.unwrap().seconds < 1e-5);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | file | job |
//! | --- | --- |
//! | `units` | the units, and how their loads combine into a time |
//! | `maths` | which instructions belong to a function such as `exp` |
//! | `prices` | what an instruction costs, where the code alone tells |
//! | `strides` | how soon threads that wrap round an array come back to a line |
//! | `caches` | how far an access to global or local memory has to go |
//! | `walks` | what threads that walk along rows of their own ask of L2 |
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
mod maths;
mod prices;
mod profiler;
mod report;
mod strides;
mod tally;
mod units;
mod views;
mod walks;
mod waste;

pub use report::*;
pub use views::{Views, counter, profiler};
