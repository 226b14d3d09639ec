//! The forms in which a result can be put before the user.

use crate::array::Array;

pub enum Shown<'a> {
    /// Under this name.
    Table(&'static str, &'a Array),
    /// This many, each made on demand, since most of a long list is left out.
    Lines(usize, Box<dyn Fn(usize) -> String + 'a>),
    /// A drawing of the grid, from what each thread says of itself.
    Threads(usize, Box<dyn Fn(usize) -> ThreadRecord + 'a>),
}

#[derive(Clone, Copy)]
pub struct ThreadRecord {
    pub block: [u32; 3],
    pub thread: [u32; 3],
    pub global: u32,
    pub inside: bool,
}

/// A grid's size in threads.
pub fn threads_across(grid: [u32; 3], block: [u32; 3]) -> [usize; 3] {
    std::array::from_fn(|axis| grid[axis] as usize * block[axis] as usize)
}
