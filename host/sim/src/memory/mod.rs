//! Addresses, the bytes that they lead to, and what a warp asks of them. Nothing here checks.

pub mod address;
mod region;
mod request;
pub mod tensor_map;

pub use region::{BufferInfo, Region, Regions, little_endian};
pub use request::{Class, Mover, Offsets, Place, RegionId, Request};
