//! What the patches in `xtask/toolchain/patches/` put right, checked on the PTX that they made.

use warplab::ndarray::{Array1, array};
use warplab::{Call, Device, Ptx};

use crate::support::TEACHING_PTX;

const PROBES_PTX: &str = include_str!("../gpu/ptx/probes.ptx");
const HOPPER_PTX: &str = include_str!("../gpu/ptx/hopper.ptx");

fn text_of<'a>(ptx: &'a str, entry: &str) -> &'a str {
    let rest = ptx.split_once(&format!(".entry {entry}(")).unwrap().1;
    rest.split_once("\n}").unwrap().0
}

fn probes() -> Ptx {
    Ptx::parse(PROBES_PTX).unwrap()
}

#[track_caller]
fn launch(call: Call, threads: u32) {
    assert_eq!(call.launch(&Device::simulator(), [1; 3], [threads, 1, 1]).unwrap().faults, []);
}

#[test]
fn a_barrier_is_not_copied_into_the_arms_of_a_branch() {
    for entry in ["barrier_between_equal_tests", "barrier_after_a_branch"] {
        assert_eq!(text_of(PROBES_PTX, entry).matches("bar.sync").count(), 1, "{entry}");
    }
    let (ptx, mut out) = (probes(), Array1::<u32>::zeros(3));
    launch(ptx.kernel("barrier_between_equal_tests").output("out", &mut out).value(3_u32), 64);
    assert_eq!(out, array![2, 1, 0]);
}

#[test]
fn dynamic_shared_memory_has_no_size_and_overlaps_nothing() {
    assert!(PROBES_PTX.contains("_Zcuda_std_dyn_shared[];"));
    let (ptx, mut out) = (probes(), Array1::<u32>::zeros(8));
    launch(ptx.kernel("dynamic_beside_static").output("out", &mut out).shared_bytes(32), 8);
    assert_eq!(out, array![707, 606, 505, 404, 303, 202, 101, 0]);
}

#[test]
fn signed_arithmetic_saturates_at_the_right_end() {
    let (ptx, edges) = (probes(), [i32::MIN, i32::MIN + 1, -1, 0, 1, i32::MAX]);
    for (a, b) in edges.into_iter().flat_map(|a| edges.map(|b| (a, b))) {
        let mut out = Array1::<i32>::zeros(2);
        launch(ptx.kernel("saturating").output("out", &mut out).value(a).value(b), 1);
        assert_eq!(out, array![a.saturating_add(b), a.saturating_sub(b)], "{a} and {b}");
    }
}

#[test]
fn bytes_overflow_where_they_do_on_the_host() {
    let (ptx, edges) = (probes(), [-128_i32, -127, -16, -1, 0, 1, 8, 15, 16, 127]);
    for (a, b) in edges.into_iter().flat_map(|a| edges.map(|b| (a, b))) {
        let mut out = Array1::<u32>::zeros(6);
        launch(ptx.kernel("byte_overflow").output("out", &mut out).value(a).value(b), 1);
        let signed = [i8::checked_add, i8::checked_sub, i8::checked_mul];
        let unsigned = [u8::checked_add, u8::checked_sub, u8::checked_mul];
        let expected = [
            signed.map(|operation| u32::from(operation(a as i8, b as i8).is_none())),
            unsigned.map(|operation| u32::from(operation(a as u8, b as u8).is_none())),
        ];
        assert_eq!(out.to_vec(), expected.concat(), "{a} and {b}");
    }
}

#[test]
fn a_tensor_map_stays_aligned_in_parameter_memory() {
    let wgmma = text_of(HOPPER_PTX, "wgmma_256_bf16");
    assert!(wgmma.contains(".param .align 64 .b8 wgmma_256_bf16_param_0[128]"));
    assert!(wgmma.contains("cvta.param") && !wgmma.contains(".local"));
}

#[test]
fn launch_bounds_reach_the_ptx_and_floats_stay_in_float_registers() {
    let wgmma = text_of(HOPPER_PTX, "wgmma_256_bf16");
    for text in [".maxntid 384", ".minnctapersm 1", "bf16.bf16 {%f"] {
        assert!(wgmma.contains(text), "{text}");
    }
}

#[test]
fn a_shared_array_carries_the_line_that_declares_it() {
    let mut source = include_str!("../gpu/src/probes.rs").lines();
    let line = 1 + source.position(|line| line.contains("let slots = shared_array!")).unwrap();
    assert!(PROBES_PTX.contains(&format!("_line_{line}[256];")));
}

/// Four copies of the body, and one for what is left over.
#[test]
fn libnvvm_unrolls_loops_as_it_does_for_cuda_c() {
    assert_eq!(text_of(TEACHING_PTX, "naive").matches("fma.rn.f32").count(), 5);
}
