//! The threads of a launch: how many there are, what each holds, and where it is in the code.

mod at;
mod file;
mod grid;
mod path;
mod registers;
mod shape;
mod stacks;

pub use at::{Alive, At, WarpIds};
pub use file::Rows;
pub use grid::Grid;
pub use path::{Frame, Path, Paths, Wait, park};
pub use registers::{Operands, Registers, ZEROS};
pub use shape::{Agent, Shape};
pub use stacks::{Byte, Stacks};
