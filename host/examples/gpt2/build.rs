//! Compiles src/lib.rs for the GPU.

fn main() {
    warplab_build::kernels();
}
