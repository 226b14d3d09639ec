//! Executes instructions.
//!
//! `launch` starts clusters in order, `workers` side by side, or `sampling` only some. `turn` picks
//! a warp and one of its paths, and `execute` runs one instruction for it. Only those see the whole
//! state. Every other file is one part of the machine, and `parts` hands it just what it may touch.
//! `sprint` runs the commonest instructions by their `shortcuts`.

mod access;
mod aiming;
mod barrier;
mod builtins;
mod calls;
mod collective;
mod compute;
mod copies;
mod execute;
mod fast_path;
mod launch;
mod local;
mod mbarrier;
mod parts;
mod port;
mod printf;
mod sampling;
mod shortcuts;
mod skipping;
mod sprint;
mod state;
mod subword;
mod tensor_cores;
mod textures;
mod turn;
mod warp;
mod workers;

pub use launch::{run, sample_first};
