//! Tests of the `warplab` binary and library, as their users meet them.

mod any_kernel;
mod architecture;
mod around_a_kernel;
mod before_the_gpu;
mod checker;
mod commands;
mod docs;
mod estimate;
mod exec;
mod files;
mod kernels;
mod kit;
mod learn;
mod library;
mod numpy;
mod own_kernel;
mod page;
mod programs;
mod stored;
mod streaming;
mod support;
mod toolchain;
mod verify;
mod views;
