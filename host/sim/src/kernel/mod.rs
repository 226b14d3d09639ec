//! From a parsed module to kernels that are ready to run, each decoded by its first launch.

mod decode;
mod flow;
mod guards;
mod indices;
pub mod instruction;
pub mod layout;
mod link;
pub mod loops;
pub mod pressure;
mod products;
mod readers;
mod stack;
mod undefined;
mod usage;

pub use decode::MAX_LOCAL_BYTES;
pub use link::{Kernel, LoadedModule, ReadSource, inspect};
pub use readers::Readers;
