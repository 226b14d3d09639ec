//! Addresses, the bytes that they lead to, and what a warp asks of them. Nothing here checks.

pub mod address;
mod bytes;
pub mod filtering;
pub mod moving;
mod region;
mod request;
mod spread;
pub mod tensor_map;
pub mod texture;

pub use bytes::{Bytes, HUGE_PAGE, Loan, PAGE};
pub use region::{BufferInfo, Region, Regions, Source, little_endian};
pub use request::{Class, Mover, Offsets, Place, RegionId, Request};
pub use spread::{Addresses, Pattern, Run, Spread};
