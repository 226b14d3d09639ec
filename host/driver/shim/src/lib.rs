//! The `libcuda.so.1` and `libcudart.so` that a program loads under `warplab exec`.
//!
//! It knows next to nothing of CUDA. Every function sends its name and its arguments, as plain
//! integers, to the `exec` process. That one knows what they mean, and asks back for the memory
//! that they point to. So the simulator and its findings outlive a crash of the program.
#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]
#![allow(unsafe_code)]

mod caller;
mod connection;
mod exports;
mod intercepts;
mod loader;
mod nvrtc;
mod python;
mod requests;
mod signals;
mod stepping;
mod wire;

/// The loader calls each function in this section.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOADING: extern "C" fn() = {
    extern "C" fn read_environment() {
        let _ = connection::SOCKET_PATH.set(std::env::var_os(wire::SOCKET));
    }
    read_environment
};
