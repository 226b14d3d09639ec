//! The built-in kernels, as `cargo xtask build-ptx` compiled them. Each file is parsed on first use.

use std::borrow::Cow;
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
pub static STREAMING: BuiltIn = built_in!("streaming.ptx");
/// The tuned kernels, by the oldest generation of GPU that can run them: sm_75, sm_80 and sm_90a.
pub static TURING: BuiltIn = built_in!("turing.ptx");
pub static AMPERE: BuiltIn = built_in!("ampere.ptx");
pub static HOPPER: BuiltIn = built_in!("hopper.ptx");
pub static MISTAKES: BuiltIn = built_in!("mistakes.ptx");

/// What a driver has to compile to run `entry`. A file of tuned kernels has dozens of them, which
/// would take it seconds.
pub fn needed_for<'a>(module: &'a Arc<Module>, entry: &str) -> Cow<'a, str> {
    let mut tuned = [&STREAMING, &TURING, &AMPERE, &HOPPER].into_iter().filter_map(LazyLock::get);
    if !tuned.any(|tuned| Arc::ptr_eq(tuned, module)) {
        return Cow::Borrowed(&module.text);
    }
    let (mut text, mut passed) = (String::new(), 0);
    for other in module.entries.iter().filter(|other| other.name != entry) {
        text += &module.text[passed..other.span.start];
        passed = other.span.end;
    }
    (text + &module.text[passed..]).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tuned_kernel_is_compiled_without_its_neighbours() {
        for module in [&STREAMING, &TURING, &AMPERE, &HOPPER] {
            let entry = &module.entries[1].name;
            let alone = Module::parse(needed_for(module, entry)).unwrap();
            assert_eq!(alone.entry_names(), format!("`{entry}`"));
            assert_eq!(alone.reachable(entry).len(), module.reachable(entry).len());
        }
        assert_eq!(needed_for(&TEACHING, "naive"), TEACHING.text);
    }
}
