//! Tests of the simulator through its public interface, mostly on a few lines of PTX each.

mod control;
mod cores;
mod flags;
mod lifetime;
mod memory;
mod misuse;
mod nvcc;
mod ordering;
mod parsing;
mod ptxas;
mod random;
mod schedules;
mod support;
mod views;
