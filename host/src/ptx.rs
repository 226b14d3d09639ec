//! The built-in kernels, as `cargo xtask build-ptx` compiled them. Each file is parsed on first use.

use std::sync::{Arc, LazyLock};

use warplab_ptx::Module;

pub type BuiltIn = LazyLock<Arc<Module>>;

macro_rules! built_in {
    ($file:literal) => {
        LazyLock::new(|| {
            Module::parse(include_str!(concat!("../../gpu/ptx/", $file)))
                .expect("it is our own PTX")
        })
    };
}

pub static TEACHING: BuiltIn = built_in!("teaching.ptx");
pub static SAFE: BuiltIn = built_in!("safe.ptx");
/// The tuned kernels, by the oldest generation of GPU that can run them: sm_75, sm_80 and sm_90a.
pub static TURING: BuiltIn = built_in!("turing.ptx");
pub static AMPERE: BuiltIn = built_in!("ampere.ptx");
pub static HOPPER: BuiltIn = built_in!("hopper.ptx");
pub static MISTAKES: BuiltIn = built_in!("mistakes.ptx");
