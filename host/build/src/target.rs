//! How the stock rustc is told to write PTX.
//!
//! rustc has a PTX target but ships no `core` for it, so cargo builds that from `rust-src`. With
//! whole-program optimisation, the assembly of the last crate is the whole module, and nothing is linked.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::cargo::{cargo, output, rustc};
use crate::error::{Error, Result};

/// Those that kernels can be compiled for, oldest first. `75` is sm_75, or Turing.
pub const ARCHITECTURES: [&str; 6] = ["75", "80", "86", "89", "90", "90a"];

/// The target is unstable, so another release may need other flags.
const TESTED_WITH: &str = "Rust 1.95 and 1.96";

pub const TRIPLE: &str = "nvptx64-nvidia-cuda";

/// On top of the crate's own release profile.
const PROFILE: [&str; 7] = [
    "inherits='release'",
    "lto='fat'",
    "codegen-units=1",
    "incremental=false",
    "panic='abort'",
    "strip=false",
    // Anything more gives PTX that ptxas refuses.
    "debug='line-directives-only'",
];

const FLAGS: [&str; 12] = [
    "--cfg=stock_rustc",
    // LLVM has no library for a GPU to convert 128-bit integers with. It can write some of the
    // conversions out, and `RENAMED` has the rest.
    "-Cllvm-args=-expand-fp-convert-bits=64",
    "-Cpasses=rewrite-symbols",
    // Makes `ld.shared` of the loads that the kit says are shared.
    "-Cpasses=function(require<domtree>,infer-address-spaces)",
    // In LLVM 22 this pass gets an index such as `i - usize::from(!flag)` wrong, and with it `sort`.
    "-Cllvm-args=-disable-separate-const-offset-from-gep",
    // Unrolls about as far as nvcc does, which keeps small arrays in registers.
    "-Cllvm-args=-unroll-threshold=1500",
    // rustc tells LLVM neither that a function may hold a barrier, nor that `asm!` may be one. So the
    // passes that copy code into both arms of a branch may not copy anything.
    "-Zmir-enable-passes=-JumpThreading",
    "-Cllvm-args=-jump-threading-threshold=0",
    "-Cllvm-args=-callsite-splitting-duplication-threshold=0",
    "-Cllvm-args=-simplifycfg-max-small-block-size=0",
    "-Cllvm-args=-disable-early-taildup",
    "-Cllvm-args=-disable-tail-duplicate",
];

/// For the pass `rewrite-symbols`. It gives the kit one of LLVM's intrinsics, which only `core` may
/// declare, and turns the casts that LLVM cannot compile into calls of the kit's `runtime.rs`.
const RENAMED: &str = "\
function: { source: __kit_is_shared, target: llvm.nvvm.isspacep.shared }
function: { source: llvm.fptoui.sat.i128.f32, target: __kit_f32_as_u128 }
function: { source: llvm.fptoui.sat.i128.f64, target: __kit_f64_as_u128 }
function: { source: llvm.fptosi.sat.i128.f32, target: __kit_f32_as_i128 }
function: { source: llvm.fptosi.sat.i128.f64, target: __kit_f64_as_i128 }
";

/// The PTX target of one crate's toolchain.
pub struct Target<'a> {
    folder: &'a Path,
    target_folder: &'a Path,
    /// The `library` folder of rust-src.
    pub rust_src: PathBuf,
    specification: PathBuf,
}

impl<'a> Target<'a> {
    /// For the crate in `folder`. Its files go in `scratch`.
    pub fn prepare(folder: &'a Path, target_folder: &'a Path, scratch: &Path) -> Result<Self> {
        let rust_src = rust_src(folder)?;
        let mut print = rustc(folder);
        print.env("RUSTC_BOOTSTRAP", "1").args(["--target", TRIPLE, "-Zunstable-options"]);
        let json = output(print.arg("--print=target-spec-json"))?;
        let mut json: serde_json::Map<_, _> =
            json.and_then(|json| serde_json::from_str(&json).ok()).ok_or_else(|| {
                Error::Unsupported(format!("rustc has no PTX target {}", versions(folder)))
            })?;
        // rustc would split this flag at a space in the path, but not in a target's specification.
        let (renamed, specification) =
            (scratch.join("renamed.yaml"), scratch.join(format!("{TRIPLE}.json")));
        json.insert(
            "llvm-args".into(),
            [format!("-rewrite-map-file={}", renamed.display())].into(),
        );
        let json = serde_json::Value::from(json).to_string();
        for (path, text) in [(&renamed, RENAMED), (&specification, &json)] {
            fs::write(path, text).map_err(|error| cannot_write(path, error))?;
        }
        Ok(Self { folder, target_folder, rust_src, specification })
    }

    /// One of cargo's commands, for this target.
    pub fn cargo(&self, command: &str, arch: &str) -> Command {
        let flags = [&FLAGS[..], &[&format!("-Ctarget-cpu=sm_{arch}")]].concat().join("\x1f");
        let mut cargo = cargo(self.folder);
        cargo
            .env("RUSTC_BOOTSTRAP", "1")
            // A crash of the compiler leaves no file in the user's folder.
            .env("RUSTC_ICE", "0")
            .env("__CARGO_TESTS_ONLY_SRC_ROOT", &self.rust_src)
            .env("CARGO_ENCODED_RUSTFLAGS", flags)
            // Not as a flag, which a cargo that does not need it would refuse.
            .env("CARGO_UNSTABLE_JSON_TARGET_SPEC", "true")
            .args([command, "--quiet", "--profile=ptx", "-Zbuild-std=core,alloc"])
            // By dates, cargo would miss an older file that is moved into place.
            .args(["-Zchecksum-freshness", "--target"])
            .arg(&self.specification)
            .arg("--target-dir")
            .arg(self.target_folder)
            .args(PROFILE.map(|setting| format!("--config=profile.ptx.{setting}")));
        cargo
    }

    /// Where that command leaves what it builds.
    pub fn built(&self) -> PathBuf {
        self.target_folder.join(TRIPLE).join("ptx")
    }
}

/// For the end of a message about a failure.
pub fn versions(folder: &Path) -> String {
    let found = output(rustc(folder).arg("--version")).ok().flatten().unwrap_or_default();
    let found = found.split_whitespace().nth(1).unwrap_or("unknown");
    format!("(your Rust is {found}, and warplab is tested with {TESTED_WITH})")
}

pub fn cannot_write(path: &Path, error: std::io::Error) -> Error {
    Error::Invalid(format!("cannot write {}: {error}", path.display()))
}

fn rust_src(folder: &Path) -> Result<PathBuf> {
    let has_core = |library: &PathBuf| library.join("core/src/lib.rs").is_file();
    if let Some(given) = env::var_os("RUST_SRC_PATH").filter(|path| !path.is_empty()) {
        return std::path::absolute(&given).ok().filter(has_core).ok_or_else(|| {
            Error::Invalid(format!(
                "RUST_SRC_PATH should be the `library` folder of rust-src, and {} is not",
                given.display()
            ))
        });
    }
    let sysroot = output(rustc(folder).args(["--print", "sysroot"]))?;
    let library =
        sysroot.map(|root| Path::new(root.trim_end()).join("lib/rustlib/src/rust/library"));
    library.filter(has_core).ok_or_else(|| {
        let cure =
            "run `rustup component add rust-src`, or set RUST_SRC_PATH to its `library` folder";
        Error::Unsupported(format!("compiling a kernel needs the source of Rust's `core`: {cure}"))
    })
}
