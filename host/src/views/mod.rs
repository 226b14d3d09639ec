//! Turns what a run found into text, JSON and the page. Only `reply` and `progress` print.

pub mod counters;
pub mod estimate;
pub mod faults;
pub mod index;
pub mod listing;
pub mod page;
pub mod program;
pub mod program_profile;
pub mod progress;
pub mod ran;
pub mod reply;
pub mod results;
pub mod sources;
pub mod table;
pub mod trace;
