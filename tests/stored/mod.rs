//! What users stored with a released warplab has to open in every later one.
//!
//! Each archive beside this file is named after the commit whose binary wrote its contents, and never
//! changes. `tar -tf` lists them: a course with two exercises passed and one begun, a crate from `new`
//! and one in plain `cuda_std`, PTX from each compiler, and a result in each format.

use std::fs::{self, File};

use serde_json::json;

use crate::support::{Folder, checkout};

fn stored() -> Folder {
    let (folder, path) = (Folder::new(), checkout().join("tests/stored/3f0713d.tar.gz"));
    let unzipped = flate2::read::GzDecoder::new(File::open(path).unwrap());
    tar::Archive::new(unzipped).unpack(folder.path("")).unwrap();
    folder
}

fn progress(folder: &Folder) -> [serde_json::Value; 4] {
    let list = folder.json("learn --dir course", "pass");
    [0, 1, 2, 3].map(|index| list["exercises"][index]["progress"].clone())
}

#[test]
fn a_course_keeps_its_progress() {
    assert_eq!(progress(&stored()), ["passed", "passed", "started", "new"]);
}

#[test]
#[ignore = "needs rust-src"]
fn with_the_stock_rustc_a_course_can_be_gone_on_with() {
    let folder = stored();
    folder.json("learn check blocks --dir course", "pass");
    folder.json("learn check guard --dir course", "fail");
    folder.write("course/exercises/03_guard.rs", folder.text("learn solution guard"));
    folder.json("learn check guard --dir course", "pass");
    assert_eq!(progress(&folder), ["passed", "passed", "passed", "new"]);

    // Its kit is too old for the later exercises, so those come with a new one.
    let said = folder.json("learn check scatter --dir course", "invalid").to_string();
    assert!(said.contains("`warplab learn new .` there adds it"), "{said}");
    folder.json("learn new course", "pass");
    assert!(folder.path("course/warplab-kit.old1/src/lib.rs").exists());
    folder.write("course/exercises/24_scatter.rs", folder.text("learn solution scatter"));
    for name in ["scatter", "guard"] {
        folder.json(&format!("learn check {name} --dir course"), "pass");
    }
    assert_eq!(progress(&folder), ["passed", "passed", "passed", "new"]);
}

#[test]
#[ignore = "needs rust-src"]
fn with_the_stock_rustc_a_crate_compiles_and_verifies() {
    stored().json("verify tiled --crate mine", "pass");
}

#[test]
#[ignore = "needs the GPU toolchain"]
fn a_students_kernel_in_a_plain_crate_compiles_and_verifies() {
    let (stored, folder) = (stored(), Folder::new());
    fs::create_dir(folder.path("src")).unwrap();
    for file in ["Cargo.toml", "Cargo.lock", "src/lib.rs"] {
        folder.write(file, stored.read(&format!("plain/{file}")));
    }
    for flags in [&[][..], &["--arch", "90a", "--verbose"]] {
        folder.build_ptx("mine.ptx", flags);
        folder.json("verify tiled --ptx mine.ptx", "pass");
        fs::remove_file(folder.path("mine.ptx")).unwrap();
    }
}

#[test]
fn ptx_verifies() {
    let folder = stored();
    for file in ["stock.ptx", "teaching.ptx"] {
        folder.json(&format!("verify tiled --ptx {file}"), "pass");
    }
}

#[test]
fn results_are_read_with_their_values() {
    let folder = stored();
    let transposed =
        |file: &str| folder.json(&format!("transpose --a {file}"), "pass")["result"].take();
    let product = folder.json("naive --a '0.1; 2; 1e20; inf' --b '1 -3'", "pass")["result"].take();
    for extension in ["npy", "csv", "tsv", "txt"] {
        assert_eq!(transposed(&format!("product.{extension}")), product, "{extension}");
    }
    assert_eq!(transposed("picture.png"), json!([[0, 60], [20, 200], [40, 255]]));
}
