//! The command line of 0.1.0. `commands.txt` has the single commands, and this file the families.

use std::fs;

use serde_json::{Value, json};
use warplab::ndarray::ArrayD;

use super::frozen;
use super::pattern::compare;
use crate::support::{Folder, checkout, on_gpu};

/// A folder with the released PTX and results, and two broken copies of `teaching.ptx`.
fn released() -> Folder {
    let folder = Folder::new();
    for file in ["ptx", "results"].iter().flat_map(|name| fs::read_dir(frozen(name)).unwrap()) {
        let file = file.unwrap();
        fs::copy(file.path(), folder.path("").join(file.file_name())).unwrap();
    }
    let ptx = folder.read("teaching.ptx");
    folder.write("racy.ptx", ptx.replacen("bar.sync", "// bar.sync", 1));
    folder.write("wrong.ptx", ptx.replace("0f00000000", "0f3F800000"));
    folder
}

#[track_caller]
fn holds(folder: &Folder, command: &str, pattern: Value) {
    let json = folder.json(command, pattern["status"].as_str().unwrap());
    assert_eq!(compare(&pattern, &json), Ok(()), "warplab {command}");
}

#[test]
fn commands_give_the_same_json_and_exit_codes() {
    let lines = include_str!("commands.txt").lines().filter(|line| !line.starts_with('#'));
    let (folder, text) = (released(), lines.collect::<Vec<_>>().join("\n"));
    let cases: Vec<_> = text.split("\n$ ").skip(1).collect();
    assert!(!cases.is_empty());
    for case in cases {
        let (command, pattern) = case.split_once('\n').unwrap();
        holds(&folder, command, serde_json::from_str(pattern).expect(command));
    }
}

#[test]
fn the_exit_codes_are_the_same_without_json() {
    let folder = released();
    let commands = ["tiled", "tiled --ptx racy.ptx", "tiled --tile 0", "tiled --backend gpu"];
    assert_eq!(commands.map(|command| folder.run(command).status.code()), [0, 1, 2, 3].map(Some));
    for command in ["-h", "--help", "help", "help tiled", "-V", "--json list"] {
        assert!(!folder.text(command).is_empty(), "{command}");
    }
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        assert!(folder.text(&format!("completions {shell}")).contains("tiled"), "{shell}");
    }
}

/// Name, operation, types, flags, and the entry of `teaching.ptx` that can stand in.
#[rustfmt::skip]
const KERNELS: [[&str; 5]; 18] = [
    ["add-serial",       "vector-add", "f32 i32",  "",               "add_serial_f32"],
    ["add-block-stride", "vector-add", "f32 i32",  "--block",        "add_block_stride_f32"],
    ["add-grid-stride",  "vector-add", "f32 i32",  "--grid --block", "add_grid_stride_f32"],
    ["add-per-thread",   "vector-add", "f32 i32",  "--grid --block", "add_per_thread_f32"],
    ["add-vectorised",   "vector-add", "f32 i32",  "--block",        ""],
    ["vector-add",       "vector-add", "f32 i32",  "",               ""],
    ["image",            "image",      "f32",      "--grid --block", "image"],
    ["index",            "index",      "u32",      "--grid --block", "index"],
    ["naive",            "matmul",     "f32",      "--grid --block", "naive"],
    ["atomic",           "matmul",     "f32",      "--grid --block", "atomic"],
    ["tiled",            "matmul",     "f32",      "--tile",         "tiled"],
    ["shared-tiles",     "matmul",     "f32",      "",               ""],
    ["registers",        "matmul",     "f32 bf16", "",               ""],
    ["pipelined",        "matmul",     "f32",      "",               ""],
    ["mma",              "matmul",     "bf16",     "",               ""],
    ["wgmma",            "matmul",     "bf16",     "",               ""],
    ["split",            "matmul",     "f32",      "",               ""],
    ["matmul",           "matmul",     "f32 bf16", "",               ""],
];

/// Those that a kernel's help hides are among them.
#[test]
fn every_kernel_takes_its_flags_and_gives_the_same_result() {
    let folder = released();
    let list = folder.json("list", "pass");
    for [name, operation, types, flags, entry] in KERNELS {
        let types: Vec<&str> = types.split(' ').collect();
        let own_ptx = (!entry.is_empty()).then_some("--ptx");
        let flags: Vec<&str> = flags.split_whitespace().collect();
        let listed = json!({
            "name": name,
            "operation": operation,
            "types": among(types.iter().copied()),
            "flags": among(flags.iter().copied().chain(own_ptx)),
        });
        assert_eq!(compare(&json!({"kernels": ["<among>", listed]}), &list), Ok(()));

        let (size, result) = match operation {
            "vector-add" => ("2", json!([1, 15])),
            "image" => ("1x1", json!([[-4]])),
            "index" => ("1", json!(["<among>", [0, 0, 0, 0, 0, 0, 0, 1]])),
            _ => ("1", json!([[-6]])),
        };
        let random = format!("{name} --size {size} --seed 1 --values whole");
        let passes = json!({"status": "pass", "kernel": name, "result": result});
        for ty in types {
            // `--type` has no value for the one type of `index`.
            let ty = if ty == "u32" { String::new() } else { format!("--type {ty}") };
            let shape: String = flags.iter().map(|flag| format!(" {flag} 2")).collect();
            holds(&folder, &format!("{random} {ty} {shape}"), passes.clone());
        }
        let device = "--backend sim --budget 100000000 --force";
        let views = format!("--trace --counters --html {name}.html --only-block 0");
        holds(&folder, &format!("{random} {device} {views} --out {name}.npy"), passes.clone());
        assert!(["html", "npy"].iter().all(|end| folder.path(&format!("{name}.{end}")).exists()));
        if own_ptx.is_some() {
            let own = format!("--ptx teaching.ptx --entry {entry} --source .");
            let threads = if name == "add-per-thread" { 2 } else { 1 };
            holds(&folder, &format!("{random} {own} --grid 1 --block {threads}"), passes);
            folder.json(&format!("verify {name} {own}"), "pass");
        }
        folder.json(&format!("show {name}"), "pass");
    }
}

fn among<'a>(words: impl Iterator<Item = &'a str>) -> Value {
    std::iter::once("<among>").chain(words).collect()
}

#[test]
fn every_mistake_is_the_same_kind_of_fault() {
    for (kind, names) in [
        ("race", "no-barrier-after-fill no-barrier-before-refill wrong-row-length-wide plain-add"),
        ("out-of-bounds", "no-bounds-check or-guard wrong-row-length-tall wrong-stride"),
        ("out-of-bounds", "three-d-index shared-overrun"),
        ("uninitialised", "early-return never-zeroed"),
        ("misaligned", "misaligned-load"),
        ("barrier", "barrier-in-branch"),
        ("unwritten", "swapped-axes grid-rounded-down flat-launch"),
        ("trap", "failed-bounds-check"),
        ("timeout", "zero-stride"),
    ] {
        for name in names.split(' ') {
            let fails = json!({"status": "fail", "faults": [{"kind": kind}]});
            holds(&Folder::new(), &format!("mistakes {name}"), fails);
        }
    }
}

#[test]
fn run_takes_buffers_of_every_type() {
    let folder = released();
    let add = "run --ptx teaching.ptx --entry add_serial_i32 --grid 1 --block 1";
    for ty in "u8 i8 u16 i16 u32 i32 u64 i64 f16 bf16 f32 f64".split(' ') {
        let command = format!("{add} in=1:{ty} u64=0 in=1:{ty} u64=0 zeros=c.npy:{ty}:2");
        holds(&folder, &command, json!({"status": "pass", "results": {"c.npy": [0, 0]}}));
    }
}

#[test]
fn results_are_saved_and_read_as_they_were() {
    let folder = released();
    let bytes = |name: &str| fs::read(folder.path(name)).unwrap();
    for (end, old_end) in
        [("npy", "npy"), ("csv", "csv"), ("tsv", "tsv"), ("txt", "txt"), ("dat", "txt")]
    {
        let (new, old) = (format!("new.{end}"), format!("product.{old_end}"));
        folder.text(&format!("naive --a '1; -3' --b '0.1 2 1e20 inf' --out {new}"));
        assert_eq!(bytes(&new), bytes(&old), "{new}");
        let doubled = json!([[0.2_f32, 4, 2e20_f32, "inf"], [-0.6_f32, -12, -6e20_f32, "-inf"]]);
        holds(&folder, &format!("image --a {old}"), json!({"status": "pass", "result": doubled}));
    }
    folder.text("vector-add --a '1 2 2147483647' --b '10 -20 1' --out new.npy");
    assert_eq!(bytes("new.npy"), bytes("sum.npy"));
    folder.text("image --a '0 10 20; 30 100 200' --out new.png");
    let pixels = |name| image::open(folder.path(name)).unwrap();
    assert_eq!(pixels("new.png"), pixels("picture.png"));
}

/// Both go through the platform's own `exp`, `ln` or `cos`, whose last bits may differ.
#[test]
fn a_million_normal_values_and_the_example_picture_have_the_same_bits() {
    let folder = Folder::new();
    for (command, sum_of_bits) in
        [("vector-add --size 1000000", 2_134_348_593_434_728), ("image", 5_263_692_398_592)]
    {
        folder.text(&format!("{command} --out saved.npy"));
        let saved: ArrayD<f32> = ndarray_npy::read_npy(folder.path("saved.npy")).unwrap();
        let bits = saved.iter().map(|value| u64::from(value.to_bits()));
        assert_eq!(bits.sum::<u64>(), sum_of_bits, "{command}");
    }
}

fn bench_with(lists: &[&str]) -> Value {
    let row = json!({
        "kernel": "<text>", "chosen": "<text>", "type": "<text>", "shape": ["<each>", "<count>"],
        "inputs": "<text>", "tensor_cores": "<bool>", "block": "<xyz>", "peer": "<text>",
        "rounds": "<count>", "seconds": "<number>", "spread": ["<number>", "<number>"],
        "peer_seconds": "<number>", "peer_spread": ["<number>", "<number>"],
        "error": "<number>", "peer_error": "<number>", "extra_bytes": "<count>",
    });
    let mut pattern = json!({
        "status": "pass", "backend": "gpu", "device": "<text>", "verdict": "<text>",
        "versions": {"driver": "<text>"},
    });
    lists.iter().for_each(|list| pattern[list] = json!(["<each>", row]));
    pattern
}

/// Without a GPU, the nearest thing to a run of `bench` is the last one that was kept.
#[test]
fn the_kept_bench_has_the_same_fields() {
    let kept = fs::read(checkout().join("docs/bench/h100.json")).unwrap();
    let mut pattern = bench_with(&["rows", "block_rows", "cuda_c_rows"]);
    pattern["versions"] = json!({"driver": "<text>", "cuBLAS": "<text>", "nvcc": "<text>"});
    assert_eq!(compare(&pattern, &serde_json::from_slice(&kept).unwrap()), Ok(()));
}

#[test]
#[ignore = "needs a GPU"]
fn bench_on_the_gpu_has_the_same_fields() {
    let json = on_gpu("bench vector-add --size 1000000", "pass");
    assert_eq!(compare(&bench_with(&["rows"]), &json), Ok(()));
}
