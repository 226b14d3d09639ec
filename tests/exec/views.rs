//! `--estimate`, `--counters` and `--schedules`, on a program with two kernels.

use super::support::{builds, exec};
use crate::support::Folder;

/// `strided` scatters its stores. `last` leaves the number of the block that ran last.
const PROGRAM: &str = r#"
const PTX: &std::ffi::CStr = c".version 8.0 .target sm_90 .address_size 64
    .entry strided(.param .u64 out) { .reg .b32 t, b; .reg .b64 at;
        ld.param.u64 at, [out]; mov.u32 t, %tid.x; mov.u32 b, %ctaid.x; mad.lo.u32 t, b, 256, t;
        mad.wide.u32 at, t, 128, at;
        st.global.u32 [at], t; }
    .entry last(.param .u64 out) { .reg .b32 b; .reg .b64 at;
        ld.param.u64 at, [out]; mov.u32 b, %ctaid.x;
        atom.global.exch.b32 b, [at], b; }";
#[link(name = "cuda")]
unsafe extern "C" {
    fn cuInit(_: u32); fn cuCtxCreate_v2(_: &mut u64, _: u32, _: u32); fn cuMemAlloc_v2(_: &mut u64, _: u64);
    fn cuModuleLoadData(_: &mut u64, _: *const i8); fn cuModuleGetFunction(_: &mut u64, _: u64, _: *const i8);
    fn cuLaunchKernel(_: u64, _: u32, _: u32, _: u32, _: u32, _: u32, _: u32, _: u32, _: u64, _: &&u64, _: u64);
    fn cuMemcpyDtoH_v2(_: &mut u32, _: u64, _: u64); fn cuMemFree_v2(_: u64);
}
fn main() { unsafe {
    let (mut module, mut kernel, mut out, mut last) = (0, 0, 0, 0);
    cuInit(0); cuCtxCreate_v2(&mut 0, 0, 0); cuModuleLoadData(&mut module, PTX.as_ptr()); cuMemAlloc_v2(&mut out, 8 << 20);
    for (name, blocks, threads) in [(c"strided", 256, 256), (c"strided", 256, 256), (c"strided", 2, 256), (c"last", 8, 1)] {
        cuModuleGetFunction(&mut kernel, module, name.as_ptr());
        cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, 0, &&out, 0);
    }
    cuMemcpyDtoH_v2(&mut last, out, 4); cuMemFree_v2(out);
    println!("{last}");
    assert!(last == 7 || std::env::args().len() == 1);
} }"#;

fn built(program: &str) -> Folder {
    let folder = Folder::new();
    builds(folder.write("main.rs", program), "rustc --edition 2024 main.rs");
    folder
}

#[test]
fn each_kernel_has_its_own_estimate_counters_and_advice() {
    let outcome = exec(&built(PROGRAM), "--estimate --counters --html run.html -- ./main");
    let (launches, kernels) = (&outcome.report["launches"], &outcome.report["kernels"]);
    let sum =
        |field| (0..3).map(|it| launches[it]["estimate"][field].as_f64().unwrap()).sum::<f64>();
    assert!((sum("share") - 1.0).abs() < 1e-9);
    assert!(
        (sum("seconds") / outcome.report["estimate"]["seconds"].as_f64().unwrap() - 1.0).abs()
            < 1e-9
    );
    assert_eq!(launches[2]["estimate"]["limit"], "launch");
    assert_eq!((&kernels[0]["entry"], &kernels[0]["count"]), (&"strided".into(), &3.into()));
    let count = |kernel: usize, name| kernels[kernel]["counters"][name].as_u64().unwrap();
    assert_eq!([count(0, "global_store_sectors"), count(0, "atomics")], [514 * 256, 0]);
    assert_eq!([count(1, "global_store_sectors"), count(1, "atomics")], [0, 8]);
    let is_scattered =
        |kernel: usize| kernels[kernel]["greatest_waste"].as_str().unwrap().contains("sectors");
    assert_eq!([0, 1].map(is_scattered), [true, false]);
    let row = outcome.stderr.lines().find(|line| line.trim_start().starts_with("last ")).unwrap();
    assert!(row.contains('%') && row.trim_end().ends_with("launch"), "{row}");
}

#[test]
fn the_instances_of_a_template_are_not_added_up() {
    let program = PROGRAM.replace("strided", "_Z3putILi1EEvPj");
    let program = program.replace("entry last", "entry _Z3putILi2EEvPj");
    let program = program.replace(r#"c"last""#, r#"c"_Z3putILi2EEvPj""#);
    let outcome = exec(&built(&program), "--estimate --counters -- ./main");
    let kernels = outcome.report["kernels"].as_array().unwrap();
    let calls = kernels.iter().map(|it| format!("{} {}", it["entry"], it["count"]));
    assert!(calls.eq([r#""put<1>(unsigned int*)" 3"#, r#""put<2>(unsigned int*)" 1"#]));
    assert!(!outcome.stderr.contains("_Z"), "{}", outcome.stderr);
}

#[test]
fn another_order_is_a_warning_unless_the_program_minds() {
    let folder = built(PROGRAM);
    assert_eq!(exec(&folder, "--deny-warnings -- ./main minds").code, 0);
    let outcome = exec(&folder, "--schedules 1 -- ./main");
    assert_eq!((outcome.code, &*outcome.stdout), (0, "7\n"));
    assert_eq!(outcome.report["warnings"][0]["kind"], "order-dependent");
    let outcome = exec(&folder, "--schedules 1 -- ./main minds");
    assert_eq!((outcome.code, &outcome.report["faults"][0]["kind"]), (1, &"wrong-result".into()));
}
