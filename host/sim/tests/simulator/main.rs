//! Tests of the simulator through its public interface, mostly on a few lines of PTX each.

mod control;
mod cores;
mod fast_path;
mod flags;
mod hangs;
mod idioms;
mod lifetime;
mod memory;
mod misuse;
mod numerics;
mod nvcc;
mod ordering;
mod parsing;
mod ptxas;
mod random;
mod schedules;
mod support;
mod undefined;
mod views;
