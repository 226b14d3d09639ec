//! What safe code must not be able to say. An editor's `cargo check` finds each of these.

use super::crates::Mine;

/// A kernel, and part of the error that it must give.
const REFUSED: &[(&str, &str)] = &[
    // Reading before the barrier, and writing before the next.
    ("fn k(mut s: Shared<f32, 8>) { s.fill(|_| 1.0); s[0]; }", "E0608"),
    ("fn k(s: Shared<f32, 8>) { let mut s = sync(s); s.set(0, 1.0); }", "E0599"),
    ("fn k(s: Tile<f32, 8, 8>) { let mut s = sync(s); s[(0, 0)] = 1.0; }", "E0594"),
    // A reference that outlives its phase.
    (
        "fn k(s: Shared<f32, 8>) { let s = sync(s); let x = &s[0]; let _ = sync(s); println!(\"{x}\"); }",
        "E0505",
    ),
    ("fn k(mut s: Shared<f32, 8>) { let x = s.own(0); let _ = sync(s); *x = 1.0; }", "E0505"),
    // Threads that take different arrays into one barrier.
    (
        "fn k(a: Shared<u8, 8>, b: Shared<u8, 8>) { let _ = sync(if lane_id() == 0 { a } else { b }); }",
        "lifetime may not live long enough",
    ),
    ("fn k<'a>(a: Shared<'a, u8, 8>, b: Shared<'a, u8, 8>) {}", "left unnamed"),
    ("fn k(a: Shared<'static, u8, 8>) {}", "borrow lasts for `'static`"),
    // A borrow that a `static` could keep until after the launch.
    ("fn k(a: &'static [f32]) {}", "`'static`"),
    ("fn k(#[shape(1, 1)] a: Matrix<'static, f32>) {}", "`'static`"),
    ("fn k(c: Output<'static, f32>) {}", "`'static`"),
    ("fn k(s: Shared<u8, 8>) { kit::AtBarrier::pass(s); }", "E0133"),
    // Threads that cut an output in different ways.
    ("fn k(#[tile(thread_idx().x + 1)] c: Output<f32>) {}", "E0015"),
    (
        "fn k(#[shape(unsafe { *core::ptr::null() })] c: Output<f32>) {}",
        "usage of an `unsafe` block",
    ),
    // Memory that every thread could write.
    ("fn k(c: &mut [f32]) {}", "a kernel cannot take"),
    ("fn k(c: &[core::cell::Cell<f32>]) {}", "E0277"),
    ("fn k(c: Shared<core::cell::Cell<f32>, 8>) {}", "E0277"),
    ("fn k(c: &[Atomic<u32, atomic::Block>]) {}", "E0277"),
    ("fn k(c: Shared<Atomic<u32>, 8>) {}", "`Atomic<T, atomic::Block>` in shared memory"),
    ("fn k(c: *mut f32) { *c = 1.0; }", "E0133"),
    // Slips in a signature.
    ("fn k(a: Matrix<f32>) {}", "#[shape(rows, cols)]"),
    ("fn k(a: &[f32]) -> f32 { a[0] }", "returns nothing"),
    ("fn k<const N: usize>(a: Shared<f32, N>) {}", "give `N` a value"),
    ("fn k((a, b): (u32, u32)) {}", "`name: Type`"),
    ("async fn k() {}", "cannot be `async`"),
    ("fn k(#[shape(1)] #[shape(2)] a: &[f32]) {}", "`shape`"),
    ("fn free(a: &[f32]) {}", "the name `free` is taken"),
    ("fn größe(a: &[f32]) {}", "only ASCII"),
    // It would leave the outer loop.
    ("fn k() { loop { unrolled!(i in 0..4 => { if i == 2 { break; } }); } }", "E0695"),
];

/// What `#[kernel]` is given, and part of the error.
const REFUSED_OPTIONS: &[(&str, &str)] = &[
    ("block = 0", "from 1 to 1024"),
    ("block = (64, 32)", "from 1 to 1024"),
    ("block = (1, 1, 1, 1)", "one side too many"),
    ("block = 8, most_threads = 8", "has `block` already"),
    ("cluster = 17", "from 1 to 16"),
    ("blocks = 2", "expected `block = N`"),
    ("small(K = 2)", "no generic `K`"),
];

#[test]
#[ignore = "needs rust-src"]
fn with_the_stock_rustc_leaving_out_either_barrier_of_tiled_does_not_compile() {
    let mine = Mine::of_kernels_alone();
    let starter = mine.0.read("mine/src/lib.rs");
    for (barrier, instead, error) in [
        ("let full = sync(column);", "let full = column;", "E0608"),
        ("let full = sync(column);", "", "E0425"),
        ("column = sync(full);", "", "E0382"),
        ("column = sync(full);", "column = full;", "E0308"),
    ] {
        mine.0.write("mine/src/lib.rs", &starter);
        mine.edit("src/lib.rs", barrier, instead);
        let (passed, said) = mine.cargo("check");
        assert!(!passed && said.contains(error), "`{instead}` for `{barrier}`: {said}");
    }
}

#[test]
#[ignore = "needs rust-src"]
fn with_the_stock_rustc_races_do_not_compile() {
    let mine = Mine::of_kernels_alone();
    let check = |options: &str, kernel: &str| {
        let head = "#![no_std]\n#![forbid(unsafe_code)]\n#![allow(unused)]\nuse kit::prelude::*;";
        mine.0.write("mine/src/lib.rs", format!("{head}\n#[kernel({options})]\npub {kernel}"));
        mine.cargo("check")
    };
    assert_eq!(check("", "fn k(s: Shared<f32, 8>) { sync(s)[0]; }"), (true, String::new()));
    let kernels = REFUSED.iter().map(|&(kernel, error)| ("", kernel, error));
    let options = REFUSED_OPTIONS.iter().map(|&(options, error)| (options, "fn k() {}", error));
    let missed = kernels.chain(options).filter_map(|(options, kernel, error)| {
        let (passed, said) = check(options, kernel);
        let is_refused = !passed && said.contains(error) && said.contains("src/lib.rs:");
        (!is_refused).then(|| format!("{options} {kernel}: {said}\n"))
    });
    let missed: String = missed.collect();
    assert!(missed.is_empty(), "{missed}");
}
