//! Who did something, and in which memory.

/// A thread of a launch, by its block's position in the grid and its own in the block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Thread {
    pub block: [u32; 3],
    pub thread: [u32; 3],
}

impl std::fmt::Display for Thread {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "thread {} of block {}", Position(self.thread), Position(self.block))
    }
}

/// Prints as `3`, `(3, 1)` or `(3, 1, 2)`, leaving out the zeros at the end.
pub(crate) struct Position(pub [u32; 3]);

impl std::fmt::Display for Position {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0 {
            [x, 0, 0] => write!(f, "{x}"),
            [x, y, 0] => write!(f, "({x}, {y})"),
            [x, y, z] => write!(f, "({x}, {y}, {z})"),
        }
    }
}

/// Where an array lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    Global,
    Shared,
    Local,
    /// Constant memory and kernel parameters.
    Constant,
}

impl Memory {
    pub fn name(self) -> &'static str {
        match self {
            Self::Global => "global",
            Self::Shared => "shared",
            Self::Local => "local",
            Self::Constant => "constant",
        }
    }
}
