//! Executes PTX on the CPU and finds the faults in it.
//!
//! A [`Simulator`] holds memory and runs launches over it, a warp at a time. Each launch returns
//! its [`Findings`].
//!
//! ```
//! use warplab_ptx::{Module, ValidLaunch, launch::Configuration};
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
//! let mut simulator = Simulator::new(Settings::default());
//! let out = simulator.allocate_bytes("out", 4);
//! assert!(simulator.launch(&launch, &[out.to_le_bytes().into()])?.faults.is_empty());
//! assert_eq!(simulator.read(out, 4)?, [7, 0, 0, 0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Each module below uses only those above it:
//!
//! | module | job |
//! | --- | --- |
//! | `lanes`, `rows`, `deltas`, `home` | sets of a warp's lanes; a value for each lane; the same, compressed; where that lies |
//! | `report`, `alu` | what comes out of a run; what each arithmetic instruction computes |
//! | `memory` | addresses, and the bytes that they lead to |
//! | `kernel` | decodes a kernel, once for all its launches |
//! | `threads` | a launch's geometry, and each warp's registers, stack and place in the code |
//! | `checks` | always run, and find the faults |
//! | `views` | only watch: the trace, the recording, and a [profiler](profiling) from another crate |
//! | `settings`, `scheduler` | how to run; which cluster starts, and which warp runs next |
//! | `machine` | executes instructions |
#![forbid(unsafe_code)]

mod alu;
mod checks;
mod deltas;
mod error;
pub mod h100;
mod home;
mod kernel;
mod lanes;
mod machine;
mod memory;
pub mod profiling;
mod report;
mod rows;
mod scheduler;
mod settings;
mod simulator;
mod threads;
mod views;

pub use error::Error;
pub use kernel::{ReadSource, inspect};
pub use memory::address::ALIAS_SLOT;
pub use memory::tensor_map::{Dimension, TensorMap};
pub use memory::texture;
pub use memory::{Bytes, Loan, Source};
pub use report::*;
pub use settings::{CheckMemory, Settings, ShowProgress};
pub use simulator::{Buffer, Contents, Simulator};
pub use views::{Views, Watch};
