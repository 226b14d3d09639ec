//! The PTX of warplab's built-in kernels, and the sizes that they were compiled with. `warplab-ops`
//! launches them.
//!
//! ```
//! assert!(warplab_kernels::TEACHING.contains(".entry tiled("));
//! assert_eq!(warplab_kernels::sizes::MAX_TILE, 64);
//! ```
//!
//! `cargo xtask build-ptx` writes all of this package but its manifest and this file.
#![no_std]

pub mod layout;
#[rustfmt::skip]
pub mod sizes;
#[rustfmt::skip]
pub mod tilings;

macro_rules! files {
    ($($(#[$doc:meta])* $name:ident = $file:literal;)*) => {
        $($(#[$doc])* pub static $name: &str = include_str!(concat!("../", $file));)*

        /// Each of those, under its file's name.
        pub static FILES: &[(&str, &str)] = &[$(($file, $name)),*];
    };
}

files! {
    /// The course's kernels in plain `cuda_std`.
    TEACHING = "teaching.ptx";
    /// The course's products in the safe kit.
    SAFE = "safe.ptx";
    /// Sums, scans, transposes, histograms and softmax.
    STREAMING = "streaming.ptx";
    /// The tuned kernels for sm_75 and later.
    TURING = "turing.ptx";
    /// Those for sm_80 and later.
    AMPERE = "ampere.ptx";
    /// Those for sm_90a.
    HOPPER = "hopper.ptx";
    /// Attention on the CUDA cores.
    ATTENTION = "attention.ptx";
    /// Attention on the tensor cores of sm_90a.
    ATTENTION_HOPPER = "attention-hopper.ptx";
}
