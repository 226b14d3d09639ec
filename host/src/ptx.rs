//! The built-in kernels, as `cargo xtask build-ptx` compiled them.

pub const TEACHING: &str = include_str!("../../gpu/ptx/teaching.ptx");
/// The tuned kernels, by the oldest generation of GPU that can run them: sm_75, sm_80 and sm_90a.
pub const TURING: &str = include_str!("../../gpu/ptx/turing.ptx");
pub const AMPERE: &str = include_str!("../../gpu/ptx/ampere.ptx");
pub const HOPPER: &str = include_str!("../../gpu/ptx/hopper.ptx");
pub const MISTAKES: &str = include_str!("../../gpu/ptx/mistakes.ptx");
