//! Builds `shim/` into the shared library that this crate carries.
//!
//! Cargo cannot make one package's library a file for another to embed, and rustc cannot give a
//! shared library named versions. So rustc makes a static library, and the C linker finishes it.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=shim");
    println!("cargo::rustc-check-cfg=cfg(has_shim)");
    let target = env::var("TARGET").expect("cargo sets it");
    if !(target.starts_with("x86_64-") && target.ends_with("-linux-gnu")) {
        return;
    }
    println!("cargo::rustc-cfg=has_shim");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let archive = out.join("libshim.a");
    run(Command::new(env::var_os("RUSTC").expect("cargo sets it"))
        .args(["shim/src/lib.rs", "--crate-name=shim", "--crate-type=staticlib", "--edition=2024"])
        .args(["-Cpanic=abort", "-Cforce-unwind-tables", "-Ccodegen-units=1", "--target", &target])
        .arg("-o")
        .arg(&archive));
    run(Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()))
        .args(["-shared", "-s", "-Wl,-soname,libcuda.so.1,--version-script,shim/versions.map"])
        // Never unloaded, since it leaves handlers for signals and for the program's exit.
        .arg("-Wl,--undefined,cuInit,--gc-sections,-Bsymbolic,-z,nodelete")
        // A handler must not call the loader, whose memory may be closed.
        .arg("-Wl,-z,now")
        .arg(&archive)
        .args(["-lgcc_s", "-lpthread", "-ldl", "-o"])
        .arg(out.join("libcuda.so.1")));
}

fn run(command: &mut Command) {
    let status = command.status();
    assert!(status.as_ref().is_ok_and(|status| status.success()), "{command:?}: {status:?}");
}
