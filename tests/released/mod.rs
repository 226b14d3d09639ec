//! What version 0.1.0 promised, and every later one has to keep.
//!
//! A later version may add commands, flags, fields, kernels and cases, word things better, and
//! choose and launch its tuned kernels otherwise. It may not take anything away, or change a type,
//! an exit code, a kind of fault or a result. So when one of these fails, mend the product.
//!
//! The files beside this one are frozen: `ptx/` and `results/` hold what 0.1.0 built and saved,
//! `template/` its crate to copy, and `dependency.toml` the lines that it told users to add.

mod commands;
mod library;
mod pattern;

use std::fs;
use std::path::PathBuf;

use crate::support::{Folder, checkout};

fn frozen(name: &str) -> PathBuf {
    checkout().join("tests/released").join(name)
}

#[test]
#[ignore = "needs the GPU toolchain"]
fn a_students_kernel_from_the_released_template_compiles_and_verifies() {
    let folder = Folder::new();
    fs::create_dir(folder.path("src")).unwrap();
    for file in ["Cargo.toml", "Cargo.lock", "src/lib.rs"] {
        fs::copy(frozen("template").join(file), folder.path(file)).unwrap();
    }
    for flags in [&[][..], &["--arch", "90a", "--verbose"]] {
        folder.build_ptx("mine.ptx", flags);
        folder.json("verify tiled --ptx mine.ptx", "pass");
        fs::remove_file(folder.path("mine.ptx")).unwrap();
    }
}
