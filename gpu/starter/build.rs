//! Compiles src/lib.rs for the GPU. `kernels_for("90a")` names another architecture.

#![forbid(unsafe_code)]

fn main() {
    warplab_build::kernels();
}
