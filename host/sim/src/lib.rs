//! Executes PTX on the CPU and finds the faults in it.
