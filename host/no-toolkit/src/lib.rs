//! The build scripts of `cust` and `cust_raw` call this crate to link `libcuda`. Linking nothing
//! lets warplab build with no toolkit and start with no driver; `host/src/cuda/driver.rs`
//! supplies the symbols instead.

/// Links nothing.
pub fn include_cuda() {}
