//! `--estimate`, and the counters' advice that comes from the same model. How near its times are to
//! an H100's is tested beside the benchmark.

use serde_json::{Value, json};
use warplab::ndarray::Array1;
use warplab::{Device, Limit, Ptx, WasteKind};

use crate::support::{Folder, passes, racy_tiled};

const KERNELS: &str = include_str!("kernels.ptx");

/// `arguments` start with the kernel's name.
fn run(folder: &Folder, arguments: &str) -> Value {
    folder.write("kernels.ptx", KERNELS);
    folder.json(&format!("run --ptx kernels.ptx --entry {arguments}"), "pass")
}

fn seconds(json: &Value) -> f64 {
    json["estimate"]["seconds"].as_f64().unwrap()
}

fn waste(json: &Value) -> &str {
    json["greatest_waste"].as_str().unwrap()
}

#[test]
fn a_short_job_gets_an_estimate_beside_its_checked_result() {
    let json = passes("tiled --estimate");
    assert_eq!((&json["result"][3], json.get("checked")), (&json!([426, 484, 542, 600]), None));
    assert_eq!(
        json!([json["estimate"]["limit"], json["estimate"]["sampled"]]),
        json!(["launch", false])
    );
    assert!(Folder::new().text("tiled --estimate").contains("This is an estimate"));
    assert_eq!(passes("tiled --counters").get("estimate"), None);
    Folder::new().refuses("tiled --estimate --backend gpu", "simulated run");
}

#[test]
fn a_long_job_is_sampled_and_has_no_result() {
    let folder = Folder::new();
    let json = folder.json("naive --size 1024 --estimate --out c.npy", "unchecked");
    assert_eq!(json!([json["result"], json["estimate"]["sampled"]]), json!([null, true]));
    assert!(json["checked"] == false && !folder.path("c.npy").exists());
    let text = folder.text("vector-add --size 100000000 --estimate");
    assert!(text.contains("verdict  not checked: ") && !text.contains("pass:"), "{text}");
    let slowest = &json["estimate"]["lines"][0];
    assert_eq!(slowest["location"], "gpu/src/course/08_naive.rs:28");
    assert!(slowest["share"].as_f64().unwrap() > 0.8);
    assert_eq!(json["estimate"]["operations"].as_f64().map(|it| (it / 2e6).round()), Some(1074.0));

    folder.write("kernels.ptx", KERNELS).write("want.txt", "1");
    let long =
        "run --ptx kernels.ptx --entry triangle --grid 1 --block 1 out=c.npy:f32:1 i32=999999";
    folder.json(&format!("{long} --estimate --expect c.npy=want.txt"), "unsupported");
}

#[test]
fn blocks_that_wait_for_each_other_still_move_every_byte() {
    let estimate =
        &Folder::new().json("scan-look-back --size 150000000 --estimate", "unchecked")["estimate"];
    let moved = estimate["dram_bytes"].as_f64().unwrap() / (2.0 * 4.0 * 150e6);
    assert!(estimate["sampled"] == true && (0.9..1.1).contains(&moved), "{estimate}");
}

#[test]
fn the_limit_is_the_one_that_the_launch_shape_makes() {
    for (command, limit) in [
        ("add-serial --size 20000", "latency"),
        ("add-per-thread --size 20000000 --block 32", "block-starts"),
        ("vector-add --size 40000000", "dram"),
        ("naive --size 1024 --block 1,32", "l1"),
        ("shared-tiles --size 1024", "shared-memory"),
        ("histogram-atomic --size 20000000", "atomics"),
        ("pipelined --size 2048", "fp32"),
    ] {
        let output = Folder::new().run(&format!("{command} --estimate --json"));
        let json: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(output.status.success(), "{json}");
        assert_eq!(json["estimate"]["limit"], limit, "{command}");
    }
}

#[test]
fn only_a_fault_that_ends_the_launch_costs_the_estimate() {
    let folder = Folder::new();
    let racy =
        folder.write("racy.ptx", racy_tiled()).json("tiled --ptx racy.ptx --estimate", "fail");
    assert!(racy["faults"][0]["kind"] == "race" && seconds(&racy) > 0.0);
    let trapped = folder.json("mistakes failed-bounds-check --estimate", "fail");
    assert_eq!((trapped.get("estimate"), &trapped["faults"][0]["kind"]), (None, &json!("trap")));
}

#[test]
fn skipped_passes_of_a_loop_are_counted_as_if_they_had_run() {
    let (ptx, mut c) = (Ptx::parse(KERNELS).unwrap(), Array1::<f32>::zeros(100 * 64));
    let call = ptx.kernel("triangle").output("c", &mut c).value(6000_i32);
    let sampled = call.sample([100, 1, 1], [64, 1, 1]).unwrap().estimate.unwrap();
    let call = ptx.kernel("triangle").output("c", &mut c).value(6000_i32).counted();
    let mut one_block = call.launch(&Device::simulator(), [1, 1, 1], [64, 1, 1]).unwrap();
    // The other 99 blocks' part of `c`.
    one_block.faults.retain(|fault| fault.kind != warplab::FaultKind::Unwritten);
    assert_eq!(one_block.faults, []);
    let all = 100.0 * one_block.counters.unwrap().total.warp_instructions as f64;
    assert!(
        sampled.is_sampled && (sampled.warp_instructions / all - 1.0).abs() < 0.05,
        "{sampled:?} {all}"
    );
}

#[test]
fn blocks_that_wait_for_each_other_are_sampled_in_order() {
    let (ptx, mut done) = (Ptx::parse(KERNELS).unwrap(), Array1::<u32>::zeros(1 << 20));
    let report =
        ptx.kernel("chained").zeroed("done", &mut done).sample([1 << 20, 1, 1], [1; 3]).unwrap();
    assert!(report.faults.is_empty() && report.estimate.unwrap().is_sampled);
}

#[test]
fn sums_that_fell_into_local_memory_are_named() {
    let folder = Folder::new();
    folder.write("a.txt", "1 ".repeat(80));
    let rest = "--grid 2 --block 64 --counters --estimate in=a.txt out=c.npy:f32:128 i32=64";
    let good = run(&folder, &format!("sums_in_registers {rest}"));
    let bad = run(&folder, &format!("sums_in_memory {rest} i32=4"));
    assert!(waste(&bad).contains("local memory, most of all at kernels.cu:13"), "{}", waste(&bad));
    assert!(!waste(&good).contains("local memory") && seconds(&bad) > 1.5 * seconds(&good));
    assert_eq!([&good, &bad].map(|it| &it["occupancy"][0]["local_bytes"]), [0, 64]);
    assert_eq!(good["counters"]["local_loads"], 0);
    assert!(bad["counters"]["local_loads"].as_u64().unwrap() >= 4 * 64 * 4);
}

#[test]
fn a_private_histogram_is_quicker_and_equal_input_is_slower() {
    let ptx = Ptx::parse(KERNELS).unwrap();
    let report = |kernel, spread: usize| {
        let a = Array1::from_shape_fn(1 << 18, |i| (i * 37 % spread) as u8);
        let mut bins = Array1::<u32>::zeros(256);
        let call = ptx.kernel(kernel).input("a", &a).zeroed("bins", &mut bins).value(1_i32 << 18);
        let report = call
            .counted()
            .estimated()
            .launch(&Device::simulator(), [64, 1, 1], [256, 1, 1])
            .unwrap();
        assert_eq!(bins.sum(), 1 << 18);
        (report.counters.unwrap(), report.estimate.unwrap())
    };
    let [spread, equal, private] =
        [("histogram", 256), ("histogram", 1), ("histogram_private", 256)]
            .map(|(kernel, spread)| report(kernel, spread));
    assert!(equal.1.seconds > 2.0 * spread.1.seconds && spread.1.seconds > 2.0 * private.1.seconds);
    assert_eq!(equal.1.limit, Limit::Atomics);
    assert_eq!(equal.0.waste.unwrap().kind, WasteKind::ContendedAtomics);
    assert_eq!([spread.0.total.atomic_conflicts, equal.0.total.atomic_conflicts], [0, 31 << 13]);
    assert_eq!(
        [private.0.total.global_atomics, private.0.total.shared_atomics],
        [64 * 256, 1 << 18]
    );
}

#[test]
fn sums_that_are_in_registers_are_not_told_to_go_there() {
    for kernel in ["pipelined --size 192", "registers --size 128", "shared-tiles --size 64"] {
        let json = passes(&format!("{kernel} --counters"));
        assert!(!waste(&json).contains("sums in registers"), "{kernel}: {}", waste(&json));
    }
}

#[test]
fn a_wrappers_counts_go_to_the_lines_that_call_it() {
    let folder = Folder::new();
    folder.write("a.txt", "1 ".repeat(256));
    let json = run(&folder, "wrapped --grid 1 --block 32 --counters in=a.txt out=c.npy:f32:32");
    let lines = json["counters_by_line"].as_array().unwrap().iter();
    let loads = lines.filter(|it| it["global_load_sectors"] != 0);
    let loads: Value = loads.map(|it| json!([it["location"], it["global_load_sectors"]])).collect();
    assert_eq!(loads, json!([["kernels.cu:37", 4], ["kernels.cu:38", 32]]));
}

#[test]
fn occupancy_names_what_limits_it() {
    for (command, blocks, limit) in [
        ("add-per-thread --size 64 --block 32", 32, "blocks"),
        ("add-per-thread --size 64 --block 1024", 2, "threads"),
        ("tiled", 13, "shared memory"),
    ] {
        let kernel = &passes(&format!("{command} --counters"))["occupancy"][0];
        assert_eq!(
            json!([kernel["blocks"], kernel["limited_by"]]),
            json!([blocks, limit]),
            "{command}"
        );
    }
}

/// Runs a kernel with no parameters. `head` stands before its body.
fn run_bare(head: &str, body: &str, flags: &str) -> Value {
    let folder = Folder::new();
    let start = ".version 8.4\n.target sm_75\n.address_size 64";
    folder.write("k.ptx", format!("{start}\n{head} {{\n{body}\nret;\n}}"));
    folder.json(&format!("run --ptx k.ptx {flags}"), "pass")
}

#[test]
fn barriers_alone_can_be_the_limit() {
    let json =
        run_bare(".entry k()", &"bar.sync 0;".repeat(400), "--grid 4096 --block 256 --estimate");
    assert_eq!(json["estimate"]["limit"], "barriers");
}

#[test]
fn a_kernel_gets_the_blocks_at_once_that_it_asks_for() {
    assert_eq!(passes("registers --size 128 --counters")["occupancy"][0]["blocks"], 2);
}

#[test]
fn dynamic_shared_memory_counts_once_however_many_arrays_name_it() {
    for names in [&[][..], &["a"], &["a", "b"]] {
        let declare = |name| format!(".extern .shared .b8 {name}[];\n");
        let arrays: String = names.iter().map(declare).collect();
        let stores: String = names.iter().map(|it| format!("st.shared.u8 [{it}], 1;\n")).collect();
        let flags = "--grid 1 --block 1 --shared 100000 --counters";
        let kernel = &run_bare(&format!("{arrays}.entry k()"), &stores, flags)["occupancy"][0];
        assert_eq!(
            json!([kernel["blocks"], kernel["limited_by"]]),
            json!([2, "shared memory"]),
            "{names:?}"
        );
    }
}

#[test]
fn occupancy_counts_the_gaps_between_aligned_arrays() {
    let head = ".shared .align 1024 .b8 a[1];\n.shared .align 1024 .b8 b[1];\n.entry k()";
    let flags = "--grid 1 --block 1 --shared 115000 --counters";
    let json = run_bare(head, "st.shared.u8 [a], 1;\nst.shared.u8 [b], 1;", flags);
    assert_eq!(json["occupancy"][0]["blocks"], 1);
}

#[test]
fn slow_maths_is_named_and_the_hardwares_is_not() {
    let rest = "--grid 2 --block 256 --counters zeros=x.npy:f32:512";
    let [slow, quick] =
        ["decay", "decay_quickly"].map(|it| run(&Folder::new(), &format!("{it} {rest}")));
    assert!(
        waste(&slow).contains("`fast::exp`") && waste(&slow).contains("kernels.cu:62"),
        "{}",
        waste(&slow)
    );
    assert!(!waste(&quick).contains("`fast::exp`"), "{}", waste(&quick));
}

#[test]
fn stores_far_apart_go_to_dram_once_l2_cannot_hold_a_line_for_each() {
    let (ptx, mut x) = (Ptx::parse(KERNELS).unwrap(), Array1::<f32>::zeros(1 << 25));
    let mut limit = |kernel, blocks, sides: &[i32]| {
        let call =
            sides.iter().fold(ptx.kernel(kernel).zeroed("x", &mut x), |call, &it| call.value(it));
        call.sample([blocks, 1, 1], [256, 1, 1]).unwrap().estimate.unwrap().limit
    };
    assert_eq!(limit("mark_columns", 1 << 17, &[4096, 8192]), Limit::L2);
    assert_eq!(limit("mark_columns", 1 << 17, &[1 << 19, 64]), Limit::Dram);
    assert_eq!(limit("mark_rows", 128, &[1024]), Limit::L2);
    assert_eq!(limit("mark_rows", 2048, &[64]), Limit::Dram);
}
