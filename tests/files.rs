//! Inputs and outputs through the command line. The readers' own tests are beside them.

use std::fs;

use image::{DynamicImage, ImageBuffer, LumaA, Rgb, Rgba};
use ndarray_npy::{read_npy, write_npy};
use serde_json::json;
use warplab::ndarray::{Array2, array};

use crate::support::{Folder, TEACHING_PTX, binary, checked_json};

#[test]
fn npy_goes_in_and_out_and_narrowing_is_mentioned_once() {
    let folder = Folder::new();
    let a = array![[1.0_f64, 2.0, 3.0], [4.0, 5.0, 6.0]];
    write_npy(folder.path("a.npy"), &a).unwrap();
    write_npy(folder.path("B.NPY"), &a.t()).unwrap();
    let output = folder.run("tiled --a a.npy --b B.NPY --out C.NPY");
    assert_eq!(String::from_utf8(output.stderr).unwrap(), "note: f64 input is narrowed to f32\n");
    let c: Array2<f32> = read_npy(folder.path("C.NPY")).unwrap();
    assert_eq!(c, array![[14.0, 32.0], [32.0, 77.0]]);
}

#[test]
fn a_1d_array_is_a_row_on_the_left_and_a_column_on_the_right() {
    let folder = Folder::new();
    write_npy(folder.path("v.npy"), &array![1_i64, 2]).unwrap();
    assert_eq!(folder.json("naive --a '1 2; 3 4' --b v.npy", "pass")["result"], json!([[5], [11]]));
    assert_eq!(folder.json("naive --a v.npy --b '1 2; 3 4'", "pass")["result"], json!([[7, 10]]));
}

#[test]
fn the_type_follows_the_input() {
    let ty = |arguments: &str| {
        Folder::new().json(&format!("vector-add {arguments}"), "pass")["type"].clone()
    };
    assert_eq!(ty("--a '1 2' --b '3; 4'"), "i32");
    assert_eq!(ty("--a '1 2' --b '3 4.5'"), "f32");
    assert_eq!(ty("--a '1.5 2' --b '3 4000000000'"), "f32");
    assert_eq!(ty("--a '3 4000000000' --b '1.5 2'"), "f32");
    Folder::new().refuses("vector-add --a 4000000000 --b 1", "--a: 4000000000 does not fit i32");
    assert_eq!(ty("--a '1 2' --b '3 4' --type f32"), "f32");
    Folder::new().refuses("vector-add --a '1.5' --b 1 --type i32", "1.5 does not fit i32");
}

#[test]
fn standard_input_takes_text_and_skipping_is_mentioned() {
    let folder = Folder::new();
    let mut naive = folder.command(binary());
    naive.args(["naive", "--a", "-", "--b", "3; 4", "--json"]).write_stdin("x,y\n1,2\n");
    let json = checked_json(&naive.output().unwrap(), "pass");
    assert_eq!(json["result"], json!([[11]]));
    assert!(
        json["notes"][0].as_str().unwrap().starts_with("standard input: skipped 1 header line")
    );
}

#[test]
fn a_failure_leaves_the_old_output_as_it_was() {
    let folder = Folder::new();
    folder.write("c.csv", "old").write("short.csv", "1,2\n3\n");
    folder.refuses("naive --a '1 2' --b '1 2' --out c.csv", "cannot multiply");
    folder.refuses("naive --a missing.csv --b 1 --out c.csv", "missing.csv: cannot be read");
    folder.refuses("naive --a . --b 1 --out c.csv", "cannot be read");
    folder.refuses("naive --a short.csv --b 1 --out c.csv", "short.csv: line 2");
    folder.refuses("naive --size 1000000 --out c.csv", "limit");
    folder.json("naive --size 40 --grid 1 --out c.csv", "fail");
    assert_eq!(folder.read("c.csv"), "old");
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 2);
}

#[test]
#[cfg(unix)]
fn a_full_disk_leaves_the_old_output_as_it_was() {
    let folder = Folder::new();
    // A limit on the size of files stands in for it.
    let line = "ulimit -f 1; warplab naive --size 40 --out c.csv --json";
    checked_json(&folder.write("c.csv", "old").shell(line), "invalid");
    assert_eq!(folder.read("c.csv"), "old");
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 1);
}

#[test]
#[cfg(unix)]
fn a_page_that_cannot_be_saved_changes_neither_the_verdict_nor_the_result() {
    let folder = Folder::new();
    folder.write("run.html", "old");
    for (command, status) in [("naive --out c.csv", "pass"), ("mistakes plain-add", "fail")] {
        let line = format!("ulimit -f 8; warplab {command} --html run.html --json");
        let json = checked_json(&folder.shell(&line), status);
        assert!(json["notes"].to_string().contains("the page was not saved"), "{json}");
        assert_eq!(json["faults"].as_array().unwrap().is_empty(), status == "pass");
    }
    assert_eq!((folder.read("c.csv").lines().count(), &*folder.read("run.html")), (3, "old"));
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 2);
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn under_exec_a_file_that_cannot_be_saved_loses_neither_the_other_nor_a_failure() {
    let folder = Folder::new();
    // The program takes the folder `gone` away.
    let exec = |flags: &str, code: u8| {
        fs::create_dir(folder.path("gone")).unwrap();
        folder.run(&format!("exec {flags} -- sh -c 'rmdir gone; exit {code}'")).status.code()
    };
    for code in [0, 7] {
        assert_eq!(exec("--html gone/run.html --report report.json", code), Some(code.into()));
        assert!(folder.read("report.json").contains(&format!("\"exit_code\":{code}")));
    }
    assert_eq!(exec("--html run.html --report gone/report.json", 7), Some(7));
    assert_eq!(exec("--html run.html --report gone/report.json", 0), Some(2));
    assert!(folder.path("run.html").exists());
}

#[test]
fn an_output_that_cannot_work_is_refused_before_computing() {
    let folder = Folder::new();
    fs::create_dir(folder.path("folder.npy")).unwrap();
    // Were the job looked at first, it would be unsupported: it is too long to simulate.
    for flags in [
        "--out nowhere/c.npy",
        "--out folder.npy",
        &format!("--out 'new.npy{}'", std::path::MAIN_SEPARATOR),
        "--out c.xlsx",
        "--out c",
        "--html nowhere/a.html",
    ] {
        folder.refuses(&format!("tiled --size 4096 {flags}"), "cannot write");
    }
}

#[test]
#[cfg(windows)]
fn an_output_that_another_program_holds_open_is_refused_before_computing() {
    use std::os::windows::fs::OpenOptionsExt;

    const OTHERS_MAY_ONLY_READ: u32 = 1;
    let folder = Folder::new();
    let path = folder.write("c.csv", "old").path("c.csv");
    let _held = fs::File::options().read(true).share_mode(OTHERS_MAY_ONLY_READ).open(path).unwrap();
    folder.refuses("tiled --size 4096 --out c.csv", "cannot write c.csv");
}

/// On Windows they start with a drive letter, whose colon is also what `run` splits at.
#[test]
fn absolute_paths_are_taken_and_named_as_they_were_given() {
    let folder = Folder::new();
    folder.write("k.ptx", TEACHING_PTX).write("a.csv", "1,2").write("c.csv", "old");
    let [ptx, a, c] =
        ["k.ptx", "a.csv", "c.csv"].map(|name| folder.path(name).display().to_string());
    let run = format!("run --ptx '{ptx}' --entry add_serial_f32 --grid 1 --block 1");
    let json =
        folder.json(&format!("{run} 'in={a}' len 'in={a}:f32' len 'out={c}:f32:1x2'"), "pass");
    assert_eq!((&json["results"][&c], &*folder.read("c.csv")), (&json!([[2, 4]]), "2.0,4.0\n"));
    let new = folder.path("new.csv").display().to_string();
    folder.refuses(&format!("tiled --out '{new}' --html new.csv"), &format!("saved as {new}"));
}

#[test]
#[cfg(unix)]
fn a_new_file_has_the_usual_permissions() {
    let folder = Folder::new();
    folder.write("usual.csv", "").text("tiled --out new.csv");
    let permissions = |name| fs::metadata(folder.path(name)).unwrap().permissions();
    assert_eq!(permissions("new.csv"), permissions("usual.csv"));
}

#[test]
#[cfg(unix)]
fn replacing_a_file_keeps_its_link_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = Folder::new();
    folder.write("real.csv", "old");
    fs::set_permissions(folder.path("real.csv"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real.csv", folder.path("link.csv")).unwrap();
    folder.text("naive --a '1; 2' --b '0.5 3' --out link.csv");
    assert_eq!(folder.read("real.csv"), "0.5,3.0\n1.0,6.0\n");
    assert_eq!(fs::metadata(folder.path("real.csv")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
#[cfg(unix)]
fn a_link_to_nothing_yet_is_followed() {
    use std::os::unix::fs::symlink;

    let folder = Folder::new();
    fs::create_dir(folder.path("links")).unwrap();
    for (to, from) in
        [("next", "links/c.csv"), ("../real.csv", "links/next"), ("ring.csv", "ring.csv")]
    {
        symlink(to, folder.path(from)).unwrap();
    }
    folder.text("naive --a 2 --b 3 --out links/c.csv");
    assert_eq!(folder.read("real.csv"), "6.0\n");
    assert!(folder.path("links/c.csv").is_symlink() && folder.path("links/next").is_symlink());
    folder.refuses("naive --out ring.csv", "cannot write");
}

#[test]
fn a_page_replaces_only_a_page() {
    let folder = Folder::new();
    folder.write("a.csv", "2").write("a.html", "2").write("k.rs", "fn k() {}");
    folder.write("k.ptx", TEACHING_PTX).write("k.html", TEACHING_PTX);
    for name in ["a.csv", "k.ptx", "k.rs"] {
        folder.refuses(&format!("naive --a a.csv --b 3 --ptx k.ptx --html {name}"), "not a page");
    }
    let run = "run --ptx k.ptx --entry add_serial_f32 --grid 1 --block 1 in=1 len";
    for command in [
        "naive --a 3 --b a.html --html ./a.html",
        "naive --ptx k.html --html k.html",
        &format!("{run} in=a.html len out=c.npy:f32:1 --html a.html"),
        &format!("{run} in=1 len out=c.npy:f32:1 --expect c=a.html --html a.html"),
    ] {
        folder.refuses(command, "is read, and the page would replace it");
    }
    assert_eq!([folder.read("a.csv"), folder.read("a.html")], ["2", "2"]);
    for name in ["a.html", "page", "page"] {
        folder.text(&format!("naive --html {name}"));
        assert!(folder.read(name).starts_with("<!doctype html>"));
    }
}

#[test]
#[cfg(unix)]
fn a_signal_during_a_write_leaves_the_old_output_and_nothing_else() {
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Command, Stdio};

    for signal in [2, 15] {
        let folder = Folder::new();
        folder.write("c.csv", "old").write(
            "k.ptx",
            ".version 8.4 .target sm_75 .address_size 64 .entry k(.param .u64 c) { ret; }",
        );
        let files = || fs::read_dir(folder.path("")).unwrap().count();
        let mut writer = Command::new(binary());
        writer.args(
            "run --backend sim --ptx k.ptx --grid 1 --block 1 zeros=c.csv:u8:60000000".split(' '),
        );
        let mut writer = writer.current_dir(folder.path("")).stdout(Stdio::null()).spawn().unwrap();
        let is_begun =
            |entry: fs::DirEntry| entry.file_name().to_string_lossy().starts_with(".warplab-");
        while !fs::read_dir(folder.path("")).unwrap().flatten().any(is_begun) {
            assert_eq!(writer.try_wait().unwrap(), None);
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        folder.shell(&format!("kill -{signal} {}", writer.id()));
        assert_eq!(writer.wait().unwrap().signal(), Some(signal));
        assert_eq!((files(), &*folder.read("c.csv")), (2, "old"));
    }
}

fn doubled(picture: DynamicImage, from: &str, to: &str) -> DynamicImage {
    let folder = Folder::new();
    picture.save(folder.path(from)).unwrap();
    folder.text(&format!("image --a {from} --out {to}"));
    image::open(folder.path(to)).unwrap()
}

#[test]
fn a_picture_keeps_its_alpha_and_depth_and_clamps() {
    let colour = |pixel: [u8; 4]| DynamicImage::from(ImageBuffer::from_pixel(5, 3, Rgba(pixel)));
    assert_eq!(doubled(colour([1, 100, 200, 77]), "a.png", "b.png"), colour([2, 200, 255, 77]));
    let grey = |pixel: [u16; 2]| DynamicImage::from(ImageBuffer::from_pixel(3, 5, LumaA(pixel)));
    assert_eq!(doubled(grey([20_001, 999]), "a.png", "b.png"), grey([40_002, 999]));
}

#[test]
fn jpeg_goes_in_and_out_but_cannot_take_alpha() {
    let picture = ImageBuffer::from_pixel(20, 9, Rgb([30_u8, 60, 90]));
    let pixel = *doubled(picture.into(), "a.jpg", "b.jpeg").into_rgb8().get_pixel(19, 8);
    assert!(
        pixel.0.iter().zip([60, 120, 180]).all(|(&got, wanted)| got.abs_diff(wanted) <= 6),
        "{pixel:?}"
    );

    let folder = Folder::new();
    ImageBuffer::from_pixel(2, 2, Rgba([1_u8; 4])).save(folder.path("a.png")).unwrap();
    folder.refuses("image --a a.png --out b.jpg", "alpha");
}

#[test]
fn a_thin_product_is_refused_for_the_padding_that_it_would_simulate() {
    let tuned = ["shared-tiles", "registers", "pipelined", "mma", "wgmma", "split", "shallow"];
    let thin = tuned.map(|kernel| format!("{kernel} --size 1x200000000x1"));
    let others = [
        "split --size 9000000x1x1",
        "tiled --size 900 --tile 1",
        "tiled --size 1x9000000x1 --tile 64",
    ];
    for command in thin.iter().map(String::as_str).chain(others) {
        let refusal = Folder::new().json(command, "unsupported");
        assert!(refusal["message"].as_str().unwrap().contains("--force"), "{command}");
    }
}
