//! The course of `warplab learn`. The learner's folder holds only kernels: their inputs, launches,
//! right answers and budgets are all in here.

mod budget;
mod case;
mod course;
mod exercises;
mod grade;
mod progress;

pub use budget::Spent;
pub use course::Course;
pub use exercises::{EXERCISES, Exercise};
pub use grade::{Failure, Verdict};
pub use progress::{Progress, Standing};
