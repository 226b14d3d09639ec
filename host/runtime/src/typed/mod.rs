//! What the launchers that `#[kernel]` writes are made of. A program needs only [`Launching`] of it.
//!
//! For `fn scale(#[shape(n)] x: &[f32], #[shape(n)] y: Output<f32>, n: usize)`, a launcher does this:
//!
//! ```text
//! let mut call = Call::new(&KERNEL, on, DefaultBlock::Row)?;    settles the block
//! let n = call.size("n", x, Length)?;                           reads a size off a buffer
//! call.require(y, Length, n)?;                                  holds every side to its value
//! call.cover(cut.grid([n], call.block()));                      makes the grid large enough
//! call.input(x); call.output(y); call.value(n);
//! unsafe { call.launch() }
//! ```

mod call;
mod checked;
mod early;
mod kernel;
mod launching;
mod shapes;

pub use call::{Call, DefaultBlock, Value};
pub use checked::{Checked, CheckedInteger};
pub use kernel::{Kernel, Program};
pub use launching::{Launching, Sides};
pub use shapes::{Axis, Shaped, Side};
