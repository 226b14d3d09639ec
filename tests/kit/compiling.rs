//! `--crate` runs the source as it is now, wherever that lies, or else says what stops it.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::crates::Mine;
use crate::support::{Folder, binary, checked_json};

pub fn write_with_an_old_date(mine: &Mine, path: &str, text: &str) {
    let file = File::options().write(true).open(mine.0.write(path, text).path(path)).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30)).unwrap();
}

/// `value` is line 4.
fn kernel(items: &str, value: &str) -> String {
    let head = "#[kernel] pub fn k(n: u32, mut out: Output<u32>) {";
    format!("#![no_std] {items}\nuse kit::prelude::*;\n{head}\nout.fill(|_| {value});\n}}")
}

const RUN: &str = "run --crate mine --grid 1 --block 1 u32=1 out=out.npy:u32:1 len";

#[test]
#[ignore = "needs rust-src"]
fn with_the_stock_rustc_no_date_or_namesake_brings_an_old_kernel_back() {
    const SCRIPT: &str = r#"fn main() {
        println!("cargo::rerun-if-changed=digit.txt");
        std::fs::copy("digit.txt", std::env::var("OUT_DIR").unwrap() + "/digit.rs").unwrap();
    }"#;
    const GENERATED: &str = r#"include!(concat!(env!("OUT_DIR"), "/digit.rs"))"#;
    // The result has a digit from the kernel's file, an included one, a dependency and a build script.
    let write = |mine: &Mine, [own, included, common, generated]: [u32; 4]| {
        let sum = format!("{own}000 + 100 * include!(\"digit.rs\") + common::DIGITS");
        let digits = format!("#![no_std] pub const DIGITS: u32 = {common}0 + {GENERATED};");
        write_with_an_old_date(mine, "mine/src/lib.rs", &kernel("", &sum));
        write_with_an_old_date(mine, "mine/src/digit.rs", &included.to_string());
        write_with_an_old_date(mine, "mine/common/src/lib.rs", &digits);
        write_with_an_old_date(mine, "mine/common/digit.txt", &generated.to_string());
    };
    let [first, second] = [[1; 4], [3; 4]].map(|digits| {
        let mine = Mine::new();
        assert!(mine.cargo("new --lib --vcs none common").0 && mine.cargo("add --path common").0);
        write_with_an_old_date(&mine, "mine/common/build.rs", SCRIPT);
        write(&mine, digits);
        mine
    });
    // Both have one target folder.
    let result = |mine: &Mine| mine.json(RUN, "pass")["results"]["out.npy"][0].clone();
    assert_eq!([&first, &second, &first].map(result), [1111, 3333, 1111]);
    for (digits, expected) in
        [([2, 1, 1, 1], 2111), ([2, 2, 1, 1], 2211), ([2, 2, 2, 1], 2221), ([2; 4], 2222)]
    {
        write(&first, digits);
        assert_eq!(result(&first), expected);
    }
}

#[test]
#[ignore = "needs rust-src"]
fn with_the_stock_rustc_a_path_may_have_commas_and_an_unchanged_crate_is_not_compiled_again() {
    let (folder, path) = (Folder::new(), "GPU, Übung 1/mine");
    folder.json(&format!("new '{path}'"), "pass");

    let run = |wrapper: &str| {
        let mut warplab = folder.command(binary());
        warplab.env_remove("CARGO_TARGET_DIR").env("RUSTC_WRAPPER", wrapper);
        checked_json(&warplab.args(["tiled", "--json", "--crate", path]).output().unwrap(), "pass")
    };
    assert_eq!(run("")["result"][3][3], 600);
    folder.write("refuse", "#!/bin/sh\ncase \"$*\" in *emit=asm*) exit 1;; esac\nexec \"$@\"\n");
    folder.command("chmod").args(["+x", "refuse"]).assert().success();
    assert_eq!(run(folder.path("refuse").to_str().unwrap())["result"][3][3], 600);

    // ptxas takes only ASCII, and a report still finds the source.
    folder.write(&format!("{path}/src/lib.rs"), kernel("", "[7][n as usize]"));
    let mut build = folder.command(binary());
    build.env_remove("CARGO_TARGET_DIR").args(["build", path, "--out", "k.ptx"]).assert().success();
    assert!(folder.read("k.ptx").is_ascii());
    let json = folder.json(&RUN.replace("--crate mine", "--ptx k.ptx"), "fail");
    assert_eq!(json["faults"][0]["location"], format!("{path}/src/lib.rs:4"));
}

#[test]
fn a_new_crate_leaves_the_workspace_around_it_working() {
    let folder = Folder::new();
    let manifest =
        "[workspace]\nmembers = ['crates/*']\nexclude = ['crates/apart']\nresolver = '3'\n";
    folder.write("Cargo.toml", manifest);
    let packages = |path: &str| {
        let mut cargo = folder.command(env!("CARGO"));
        cargo.current_dir(folder.path(path)).args(["metadata", "--no-deps", "--format-version=1"]);
        let json: serde_json::Value =
            serde_json::from_slice(&cargo.assert().success().get_output().stdout).unwrap();
        let names = json["packages"].as_array().unwrap().iter().map(|it| it["name"].to_string());
        let mut names: Vec<_> = names.map(|name| name.replace('"', "")).collect();
        assert!(names.contains(&"warplab-kit".into()));
        names.retain(|name| !name.starts_with("warplab-") || name == "warplab-course");
        names.sort();
        names.join(" ")
    };
    for new in ["new crates/a", "new crates/b", "learn new crates/c", "new crates/apart", "new far"]
    {
        folder.json(new, "pass");
    }
    assert_eq!(packages(""), "a b warplab-course");
    assert_eq!(packages("crates/b"), packages(""));
    assert_eq!([packages("crates/apart"), packages("far")], ["apart", "far"]);

    folder.refuses("new crates/A!", "a crate called `a` already");
    assert_eq!(packages(""), "a b warplab-course");
    assert_eq!(folder.read("Cargo.toml"), manifest);

    // The kit of a course serves a program too, which brings the host's crates itself.
    let folder = Folder::new();
    folder.write("Cargo.toml", manifest).json("learn new crates/c", "pass");
    folder.json("new crates/a", "pass");
    assert!(folder.read("crates/a/Cargo.toml").contains("path = \"../c/warplab-kit\""));
    folder.command(env!("CARGO")).args(["metadata", "--no-deps"]).assert().success();
}

#[test]
#[ignore = "needs rust-src"]
fn with_the_stock_rustc_a_member_of_a_workspace_is_blamed_at_its_line() {
    let mine = Mine(Folder::new());
    mine.0.write("Cargo.toml", "[workspace]\nmembers = ['*']\nresolver = '3'\n");
    for name in ["other", "mine"] {
        mine.json(&format!("new {name}"), "pass");
    }
    mine.0.write("mine/src/lib.rs", kernel("", "[7][n as usize]"));
    assert_eq!(mine.json(RUN, "fail")["faults"][0]["location"], "mine/src/lib.rs:4");
}

#[test]
#[ignore = "needs rust-src"]
fn with_the_stock_rustc_what_cannot_compile_is_refused_by_name() {
    let mine = Mine::new();
    let declared =
        r#"unsafe extern "C" { safe fn absent(n: u32) -> u32; safe static ABSENT: u32; }"#;
    let wide =
        "#![feature(f128)] #[inline(never)] fn third(n: u32) -> u32 { (n as f128 / 3.0) as u32 }";
    let atomic = "use core::{hint::black_box, sync::atomic::{AtomicU32, Ordering::SeqCst}};";
    for (items, value, words) in [
        (declared, "absent(n)", "mine/src/lib.rs:4: `k` uses the function `absent`, which nothing"),
        (declared, "ABSENT", "mine/src/lib.rs:4: `k` uses the variable `ABSENT`, which nothing"),
        (wide, "third(n)", "LLVM fails on `mine::third`"),
        (
            atomic,
            "black_box(AtomicU32::new(n)).compare_exchange(1, 2, SeqCst, SeqCst).unwrap_or(3)",
            "lib.rs:4: `k` uses an atomic",
        ),
        ("", "1.5", "warplab is tested with Rust 1.95"),
    ] {
        mine.0.write("mine/src/lib.rs", kernel(items, value));
        let json = mine.json("build mine", "invalid");
        assert!(json["message"].as_str().unwrap().contains(words), "{json}");
        assert!(fs::metadata(mine.0.path("mine/mine.ptx")).is_err());
    }
}

#[test]
#[ignore = "needs rust-src"]
fn with_the_stock_rustc_the_atomics_of_core_keep_their_orderings() {
    let mine = Mine::new();
    let items = "use core::sync::atomic::{AtomicU32, Ordering::*};
        static LOCK: AtomicU32 = AtomicU32::new(0);
        static mut COUNT: u32 = 0;";
    let count = |take, give| {
        let locked = format!(
            "{{ while LOCK.swap(n, {take}) == n {{}}
            let count = unsafe {{ COUNT += 1; COUNT }};
            LOCK.fetch_sub(n, {give}); count }}"
        );
        mine.0.write("mine/src/lib.rs", kernel(items, &locked));
        "run --crate mine --grid 2 --block 1 u32=1 out=out.npy:u32:2 len"
    };
    for (take, give) in [("Acquire", "Release"), ("AcqRel", "SeqCst")] {
        let json = mine.json(&format!("{} --deny-warnings", count(take, give)), "pass");
        assert_eq!(json["results"]["out.npy"], json!([1, 2]));
    }
    assert_eq!(mine.json(count("Relaxed", "Relaxed"), "fail")["faults"][0]["kind"], "race");
}
