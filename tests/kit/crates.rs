//! `new`, `build` and `--crate`, as a newcomer meets them.

use std::fs;

use serde_json::Value;

use crate::support::{Folder, binary, checked_json};

/// A crate from `warplab new`, called `mine`, in a folder of its own.
pub struct Mine(pub Folder);

impl Mine {
    pub fn new() -> Self {
        let folder = Folder::new();
        folder.json("new mine", "pass");
        Self(folder)
    }

    /// Without its host, so that `cargo check` compiles only the kit.
    pub fn of_kernels_alone() -> Self {
        let mine = Self::new();
        let manifest = mine.0.read("mine/Cargo.toml");
        let (kernels, _host) = manifest.split_once("[target.").unwrap();
        mine.0
            .write("mine/Cargo.toml", kernels.replace("\nlinks =", "\n# links =") + "[workspace]");
        for file in ["mine/build.rs", "mine/src/main.rs"] {
            fs::remove_file(mine.0.path(file)).unwrap();
        }
        mine
    }

    pub fn with_glam() -> Self {
        let mine = Self::new();
        assert!(mine.cargo("add bytemuck --features derive").0);
        assert!(mine.cargo("add glam@0.30 --no-default-features --features libm,bytemuck").0);
        mine.0.write("mine/src/lib.rs", WITH_GLAM);
        mine
    }

    pub fn edit(&self, file: &str, from: &str, to: &str) {
        let (path, text) = (format!("mine/{file}"), self.0.read(&format!("mine/{file}")));
        assert!(text.contains(from), "{file} has no `{from}`");
        self.0.write(&path, text.replacen(from, to, 1));
    }

    /// The crates share a target folder for this, so that `core` is compiled once.
    #[track_caller]
    pub fn json(&self, arguments: &str, status: &str) -> Value {
        let mut warplab = self.0.command(binary());
        warplab.env("CARGO_TARGET_DIR", env!("CARGO_TARGET_TMPDIR"));
        let output = warplab.args(shlex::split(arguments).unwrap()).arg("--json").output().unwrap();
        eprint!("{}", String::from_utf8_lossy(&output.stderr));
        checked_json(&output, status)
    }

    /// Whether it passed, and what it said.
    pub fn cargo(&self, command: &str) -> (bool, String) {
        let mut cargo = self.0.command(env!("CARGO"));
        cargo.current_dir(self.0.path("mine")).env_remove("CARGO_TARGET_DIR");
        let output = cargo.args(command.split(' ')).arg("--quiet").output().unwrap();
        (output.status.success(), String::from_utf8_lossy(&output.stderr).into_owned())
    }
}

#[test]
fn new_names_the_crate_after_its_folder_and_replaces_nothing() {
    let folder = Folder::new();
    for (path, name) in [
        ("mine", "mine"),
        ("'a/My Kernels!'", "my-kernels"),
        ("3d", "kernels-3d"),
        ("kit", "kernels-kit"),
        ("loop", "kernels-loop"),
    ] {
        assert_eq!(folder.json(&format!("new {path}"), "pass")["name"], name);
    }
    assert!(folder.read("a/My Kernels!/src/main.rs").contains("my_kernels::tiled("));
    assert!(folder.read("mine/warplab-crates/gpu/kit/src/raw/mod.rs").contains("fn sync_threads"));
    fs::create_dir_all(folder.path("old/src")).unwrap();
    folder.write("old/src/lib.rs", "// my work").refuses("new old", "is there already");
    assert_eq!(folder.read("old/src/lib.rs"), "// my work");
    assert!(!folder.path("old/Cargo.toml").exists());
}

#[test]
fn a_folder_that_is_no_crate_is_refused() {
    for command in
        ["build", "build nowhere", "tiled --crate .", "verify tiled --crate .", "show --crate ."]
    {
        Folder::new().refuses(command, "no Cargo.toml");
    }
    Folder::new().json("tiled --crate a --ptx b", "invalid");
    Folder::new().json("build --arch 60", "invalid");
}

#[test]
#[ignore = "needs rust-src"]
fn with_the_stock_rustc_a_new_crate_passes_and_its_faults_name_its_lines() {
    let mine = Mine::new();
    assert_eq!(mine.json("build mine", "pass")["entries"], serde_json::json!(["tiled"]));
    assert_eq!(mine.json("tiled --ptx mine/mine.ptx", "pass")["result"][3][3], 600);
    assert_eq!(mine.json("show --crate mine", "pass")["entries"][0]["shared"][0]["name"], "column");
    assert_eq!(mine.json("build mine --arch sm_90a --out h.ptx", "pass")["target"], "sm_90a");

    mine.edit("src/lib.rs", " && j < cols {", " {");
    let json = mine.json("verify tiled --crate mine", "fail");
    let line = 1 + mine
        .0
        .read("mine/src/lib.rs")
        .lines()
        .position(|line| line.contains("= sums[i];"))
        .unwrap();
    assert_eq!(json["faults"][0]["location"], format!("mine/src/lib.rs:{line}"));
    assert!(
        json["faults"][0]["message"].as_str().unwrap().ends_with("(0, 1) but the shape is 1 × 1")
    );
    mine.json(json["command"].as_str().unwrap().strip_prefix("warplab ").unwrap(), "fail");

    // A crate that does not compile is not run from an older build, and replaces no PTX.
    let ptx = mine.0.read("mine/mine.ptx");
    mine.edit("src/lib.rs", "let from_b", "let from_c");
    mine.json("tiled --crate mine", "invalid");
    mine.json("build mine", "invalid");
    assert_eq!(mine.0.read("mine/mine.ptx"), ptx);
}

#[test]
#[ignore = "needs rust-src"]
fn with_the_stock_rustc_a_missing_rust_src_gets_the_command_that_installs_it() {
    let mine = Mine::new();
    let build = |name: &str, value: &str| {
        let mut command = mine.0.command(binary());
        command
            .env_remove("RUST_SRC_PATH")
            .env(name, value)
            .args(["build", "mine", "--json"])
            .output()
            .unwrap()
    };
    // This compiler's sysroot has nothing in it.
    mine.0
        .write("rustc", "#!/bin/sh\n[ \"$2\" = sysroot ] && echo /nowhere || exec rustc \"$@\"\n");
    mine.0.command("chmod").args(["+x", "rustc"]).assert().success();
    let missing =
        checked_json(&build("RUSTC", mine.0.path("rustc").to_str().unwrap()), "unsupported");
    assert!(missing["message"].as_str().unwrap().contains("`rustup component add rust-src`"));
    let wrong = checked_json(&build("RUST_SRC_PATH", "."), "invalid");
    assert!(wrong["message"].as_str().unwrap().contains("`library` folder"));
}

const WITH_GLAM: &str = "#![no_std]
use bytemuck::{Pod, Zeroable};
use glam::Vec3;
use kit::prelude::*;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Step { seconds: f32, count: u32 }

#[kernel]
pub fn lengths(step: Step, points: &[Vec3], mut out: Output<f32>) {
    out.fill(|i| {
        let Some(point) = points.get(i) else { return 0.0 };
        point.cross(Vec3::Z).length() * step.seconds + step.count as f32
    });
}";

/// Runs what `WITH_GLAM` compiled to.
pub fn check_lengths(mine: &Mine, ptx: &str) {
    mine.0.write("points.txt", "3 4 9\n6 8 1");
    let step = u64::from(0.5_f32.to_bits()) | 100 << 32;
    let arguments =
        format!("--grid 1 --block 4 u64={step} in=points.txt u64=2 out=o.npy:f32:3 len");
    let json = mine.json(&format!("run {ptx} {arguments}"), "pass");
    assert_eq!(json["results"]["o.npy"], serde_json::json!([102.5, 105, 0]));
}

#[test]
#[ignore = "needs rust-src"]
fn with_the_stock_rustc_crates_come_from_crates_io() {
    check_lengths(&Mine::with_glam(), "--crate mine");
}
