//! Tests of the simulator through its public interface, mostly on a few lines of PTX each.

mod control;
mod cores;
mod lifetime;
mod memory;
mod nvcc;
mod ordering;
mod parsing;
mod random;
mod schedules;
mod support;
mod views;
