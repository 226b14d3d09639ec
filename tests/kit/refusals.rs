//! What safe code must not be able to say. An editor's `cargo check` finds each of these.

use super::crates::Mine;

/// A kernel, and part of the error that it must give.
const REFUSED: &[(&str, &str)] = &[
    // Reading before the barrier, and writing before the next.
    ("fn k(s: Shared<f32, 8>) { let mut s = sync(s); s.set(0, 1.0); }", "E0599"),
    ("fn k(s: Tile<f32, 8, 8>) { let mut s = sync(s); s[(0, 0)] = 1.0; }", "E0594"),
    // A stage that is kept while it is refilled, written, or taken to a barrier.
    (
        "fn k(mut p: Pipe, #[shape(8, 8)] a: Matrix<f32>) { let t = p.load(a.tile_at((0, 0))); p.load(a.tile_at((0, 0))); t[(0, 0)]; }",
        "E0499",
    ),
    (
        "fn k(mut p: Pipe, #[shape(8, 8)] a: Matrix<f32>) { let mut s = p.start(2, |_| a.tile_at((0, 0))); let t = s.next().unwrap(); s.next(); t[(0, 0)]; }",
        "E0499",
    ),
    (
        "fn k(mut p: Pipe, #[shape(8, 8)] a: Matrix<f32>) { p.load(a.tile_at((0, 0))).set((0, 0), 1.0); }",
        "E0599",
    ),
    (
        "fn k(mut p: Pipe, #[shape(8, 8)] a: Matrix<f32>) { let _ = sync(p.load(a.tile_at((0, 0)))); }",
        "`sync` cannot take",
    ),
    (
        "fn k(mut p: Pipe, #[shape(8, 8)] a: Matrix<f32>) { let _ = sync(*p.load(a.tile_at((0, 0)))); }",
        "E0507",
    ),
    // A factor that is given up while `wgmma` reads it, and its accumulator meanwhile.
    ("fn k(s: Square) { let s = sync(s); Acc::zeros().wgmma_while(&s, &s, || sync(s)); }", "E0505"),
    (
        "fn k(s: Square) { let (s, mut c) = (sync(s), Acc::zeros()); c.wgmma_while(&s, &s, || c.map(|x| x)); }",
        "E0502",
    ),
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
    ("fn k(#[per_thread(lane_id())] c: TensorOutput<f32, 1>) {}", "E0015"),
    ("fn k(#[window(lane_id())] c: TensorOutput<f32, 1>) {}", "E0015"),
    ("fn k(mut c: TensorOutput<f32, 1>) { let x = &mut c[0]; c[0] = 1.0; *x = 1.0; }", "E0499"),
    ("fn k(c: Scatter<'static, f32>) {}", "`'static`"),
    (
        "fn k(a: Shared<u8, 8>, b: Shared<u8, 8>) { let a = sync(a); let x = &a[0]; let _ = sync_and_swap(a, b); println!(\"{x}\"); }",
        "E0505",
    ),
    // Memory that every thread could write.
    ("fn k(c: &[core::cell::Cell<f32>]) {}", "cannot take `c`"),
    ("fn k(c: Shared<core::cell::Cell<f32>, 8>) {}", "cannot take `c`"),
    ("fn k(c: &[Atomic<u32, atomic::Block>]) {}", "and only there"),
    ("fn k(c: Shared<Atomic<u32>, 8>) {}", "`Atomic<T, atomic::Block>` in shared memory"),
    ("fn k(c: *mut f32) { *c = 1.0; }", "E0133"),
    // Slips in a signature.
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

/// The usual mistakes, and the cure that each is told in at most `MOST_LINES`.
const CURED: &[(&str, &str)] = &[
    ("fn k(mut s: Shared<f32, 8>) { s[thread_idx().x] = 1.0; }", "`array.set(slot, value)`"),
    ("fn k(s: Tile<f32, 8, 8>) { let x = s[(0, 0)]; }", "after `let array = sync(array);`"),
    ("fn k<'a>(a: Shared<'a, u8, 8>, b: Shared<'a, u8, 8>) {}", "sync_and_swap(read, written)"),
    ("fn k(s: Shared<f32, 8>) { let _ = sync(&s); }", "by value"),
    ("fn k(a: Shared<u8, 8>, b: Shared<u8, 8>) { let _ = sync_and_swap(a, b); }", "through `sync`"),
    (
        "fn k(mut p: Pipe, #[shape(8, 8)] a: Matrix<u32>) { p.start(2, |_| a.tile_at((0, 0))); }",
        "with the same elements",
    ),
    ("fn k(p: Pipeline<SwizzledTile<f32, 16, 64>, 2>) {}", "holds `Bf16` or `F16`"),
    ("fn k(a: TmaTensor<Bf16, 2>) {}", "from 2 to 4 sides"),
    ("fn k(c: RegisterTile<f32, 16, 16>) {}", "make it in the kernel"),
    ("fn k(s: Square) { RegisterTile::<f32, 64, 64>::zeros().mma(&s, &s); }", "after `sync`"),
    ("fn k(s: Square) { let s = sync(s); Acc::zeros().mma(&Acc::zeros(), &s); }", "`convert`"),
    (
        "fn k(s: Square) { let s = sync(s); Acc::zeros().mma(s.part::<16, 32>((0, 0)), &s); }",
        "16 × K and K × 64",
    ),
    (
        "fn k(s: Square) { let s = sync(s); Acc::zeros().wgmma(s.part::<16, 64>((0, 0)), &s); }",
        "`part` of 64 × K",
    ),
    ("fn k(#[raster(8)] c: Output<f32>) {}", "goes on a `MatrixOutput`"),
    ("fn k(#[bottom_up(8)] c: Output<f32>) {}", "goes on a `TensorOutput` of several axes"),
    ("fn k(#[shape(8)] s: Shared<f32, 8>) {}", "leave `#[shape]` out"),
    ("fn k(c: &mut [f32]) {}", "take an `Output<T>`"),
    ("fn k(a: Vec<f32>) {}", "take `&[T]`"),
    ("fn k(a: &[f32; 4]) {}", "take it by value"),
    ("fn k(a: (u32, f32)) {}", "one by one"),
    ("fn k(a: Plain) {} #[derive(Clone, Copy)] pub struct Plain(u32);", "DeviceCopy"),
    ("fn k(a: &[Plain]) {} #[derive(Clone, Copy)] pub struct Plain(u32);", "DeviceCopy"),
    ("fn k(c: Output<bool>) {}", "numbers, arrays"),
    ("fn k(s: Shared<bool, 8>) {}", "numbers, arrays"),
    ("fn k(a: Matrix<f32>) {}", "#[shape(rows, cols)]"),
    ("fn k(#[shape(2, 2, 2)] a: Matrix<f32>) {}", "take a `Tensor`"),
    ("fn k(#[shape(2, 2)] c: Output<f32>) {}", "`TensorOutput`"),
    ("fn k(#[shape(2, 2)] a: Tensor<f32, 3>) {}", "one side for each axis"),
    ("fn k(#[shape(2, 2)] a: Tensor<f32>) {}", "`<f32, 2>`"),
    ("fn k(#[shape(1, 1, 1, 1, 1)] a: Tensor<f32, 5>) {}", "merge two"),
    ("fn k(#[shape(2, 2)] a: Tensor<f32, 2>) { a[(0, 0, 0)]; }", "one `usize` for each axis"),
    ("fn k(#[shape(2, 2)] #[strides(4, 1)] a: Matrix<f32>) {}", "only a `Tensor`"),
    ("fn k(#[shape(2, 2)] #[strides(4)] a: Tensor<f32, 2>) {}", "one stride for each side"),
    ("fn k(#[shape(b.len())] a: &[f32], #[shape(a.len())] b: &[f32]) {}", "a parameter of its own"),
    ("fn k(#[tile(4)] a: &[f32]) {}", "leave it out"),
    ("fn k(#[tile(4, 4)] c: Output<f32>) {}", "one entry for each axis"),
    ("fn k(#[per_warp(1)] c: Output<f32>) {}", "`TensorOutput<T, 1>`"),
    ("fn k() { warp::reduce((1.0_f32, true), |a, _| a); }", "for a `bool`, a `u32`"),
];
const MOST_LINES: usize = 15;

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
        ("let full = sync(column);", "let full = column;", "E0277"),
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
        let head = "#![no_std]\n#![forbid(unsafe_code)]\n#![allow(unused)]\nuse kit::prelude::*;
            type Acc = RegisterTile<f32, 16, 64>;";
        let kernel = kernel
            .replace("Pipe,", "Pipeline<Tile<f32, 8, 8>, 2>,")
            .replace("Square", "SwizzledTile<Bf16, 64, 64>");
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
    let uncured = CURED.iter().filter_map(|(kernel, cure)| {
        let (passed, said) = check("", kernel);
        let errors = said.split("\nerror: could not compile").next().unwrap();
        let errors = errors.split("\nFor more information").next().unwrap().trim_end();
        let is_cured = !passed && errors.contains(cure) && errors.lines().count() <= MOST_LINES;
        (!is_cured).then(|| format!("{kernel}: {said}\n"))
    });
    let missed: String = missed.chain(uncured).collect();
    assert!(missed.is_empty(), "{missed}");
}
