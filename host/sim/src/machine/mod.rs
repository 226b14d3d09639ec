//! Executes instructions.
//!
//! `launch` gives turns to warps, `turn` picks one of a warp's paths, and `execute` runs one
//! instruction for it. Only those three see the whole state. Every other file is one part of the
//! machine, and is handed just what it may touch.

mod barrier;
mod builtins;
mod calls;
mod collective;
mod copies;
mod execute;
mod launch;
mod local;
mod mbarrier;
mod port;
mod printf;
mod shortcut;
mod state;
mod tensor_cores;
mod tensor_map;
mod turn;

pub use launch::{ShowProgress, run};
pub use tensor_map::TensorMap;
