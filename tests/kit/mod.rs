//! The kit, under both compilers.

mod barriers;
mod compiling;
mod corners;
pub mod crates;
mod halves;
mod numbers;
mod owners;
mod refusals;
pub mod rust_cuda;
mod tensor_cores;
mod tiles;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::{env, fs};

use serde_json::json;
use warplab::ndarray::{Array1, Array2, Array3, array};
use warplab::{Call, Device, FaultKind, Ptx, Scalar};

use crates::Mine;

const PROBES: &str = include_str!("probes.rs");
/// Apart from those, because ptxas compiles the formatting of floats again for each kernel beside it.
const PRINTING: &str = r#"#![no_std]
    extern crate alloc;
    use kit::prelude::*;
    #[kernel]
    pub fn printing(x: f32) {
        println!("thread {:>2} has {:?}\0and {}", thread_idx().x, Some(x), "é".repeat(200));
    }"#;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Compiler {
    Stock,
    RustCuda,
}

impl Compiler {
    /// Leaves the PTX in mine.ptx too.
    fn build(self, mine: &Mine, name: &str) -> Ptx {
        match self {
            Self::Stock => _ = mine.json("build mine --out mine.ptx", "pass"),
            Self::RustCuda => assert_eq!(rust_cuda::build(mine).err(), None),
        }
        if let Some(kept) = self.kept(name) {
            fs::copy(mine.0.path("mine.ptx"), kept).unwrap();
        }
        Ptx::load(mine.0.path("mine.ptx")).unwrap()
    }

    /// The GPU may be in a machine with no compiler, so `WARPLAB_KIT_PTX` names a folder to take there.
    fn kept(self, name: &str) -> Option<PathBuf> {
        Some(PathBuf::from(env::var_os("WARPLAB_KIT_PTX")?).join(format!("{self:?}-{name}.ptx")))
    }

    fn load_kept(self, name: &str) -> Ptx {
        let missing =
            "WARPLAB_KIT_PTX should name a folder that the tests of `the_kit` have filled";
        Ptx::load(self.kept(name).expect(missing)).expect(missing)
    }
}

#[test]
#[ignore = "needs rust-src"]
fn with_the_stock_rustc_the_kit_works() {
    check_all(Compiler::Stock);
}

#[test]
#[ignore = "needs the GPU toolchain"]
fn a_students_kernel_may_use_the_kit() {
    check_all(Compiler::RustCuda);
}

#[test]
#[ignore = "needs rust-src"]
fn with_the_stock_rustc_the_kit_computes_what_the_cpu_does() {
    check_numbers(Compiler::Stock);
}

#[test]
#[ignore = "needs the GPU toolchain"]
fn a_students_kernel_with_the_kit_computes_what_the_cpu_does() {
    check_numbers(Compiler::RustCuda);
}

#[test]
#[ignore = "needs rust-src"]
fn with_the_stock_rustc_the_kit_has_tensors_and_halves() {
    check_tensors_and_halves(Compiler::Stock);
}

#[test]
#[ignore = "needs the GPU toolchain"]
fn a_students_kernel_with_the_kit_has_tensors_and_halves() {
    check_tensors_and_halves(Compiler::RustCuda);
}

#[test]
#[ignore = "needs rust-src"]
fn with_the_stock_rustc_the_kit_has_pipelines_and_tensor_cores() {
    check_tiles(Compiler::Stock);
}

#[test]
#[ignore = "needs the GPU toolchain"]
fn a_students_kernel_with_the_kit_has_pipelines_and_tensor_cores() {
    check_tiles(Compiler::RustCuda);
}

fn check_tiles(compiler: Compiler) {
    let mine = Mine::new();
    mine.0.write("mine/src/lib.rs", tiles::SOURCE);
    let ptx = compiler.build(&mine, "tiles");
    assert!(mine.0.read("mine.ptx").contains("\n.target sm_90a\n"));
    tiles::check_results(&ptx, &Device::simulator());
    tiles::check_faults(&ptx);
    tiles::check_that_maps_have_to_be_aligned(&mine.0.read("mine.ptx"));
}

fn check_tensors_and_halves(compiler: Compiler) {
    let (mine, simulator) = (Mine::new(), Device::simulator());
    mine.0.write("mine/src/lib.rs", owners::SOURCE);
    let ptx = compiler.build(&mine, "owners");
    owners::check_results(&ptx, &simulator);
    owners::check_faults(&ptx);
    owners::check_instructions(&mine, compiler == Compiler::Stock);
    halves::check(&ptx, &simulator);
}

fn check_numbers(compiler: Compiler) {
    let mine = Mine::new();
    numbers::write_sources(&mine);
    let ptx = compiler.build(&mine, "numbers");
    numbers::check(&ptx, compiler == Compiler::Stock, &Device::simulator());
}

fn check_all(compiler: Compiler) {
    let (mine, simulator) = (Mine::new(), Device::simulator());
    let build = |name, source: &str| {
        mine.0.write("mine/src/lib.rs", source);
        compiler.build(&mine, name)
    };
    let text = || mine.0.read("mine.ptx");
    compiler.build(&mine, "starter");
    mine.json("verify tiled --ptx mine.ptx", "pass");
    // Shared memory is addressed as such, and `sync` has no check left in it.
    assert!(text().contains("ld.shared") && !text().contains("bar.red"));

    barriers::check(&build("barriers", &barriers::source()));
    printing(&build("printing", PRINTING), &simulator);

    let ptx = build("corners", corners::SOURCE);
    corners::check_results(&ptx, &simulator);
    corners::check_that_hidden_arrays_cannot_race(&ptx);

    let ptx = build("probes", PROBES);
    check_results(&ptx, &simulator);
    panics(&ptx);
    atomics_name_their_memory(&text());
    tiles(&mine);
}

/// Only then does ptxas make of them what it makes of CUDA C's `atomicAdd`.
fn atomics_name_their_memory(ptx: &str) {
    let atoms = ptx.split_whitespace().filter(|word| word.starts_with("atom."));
    let memories: BTreeSet<_> = atoms.map(|atom| atom.split('.').nth(3).unwrap()).collect();
    assert_eq!(memories, ["global", "shared"].into());
}

#[test]
#[ignore = "needs a GPU"]
fn the_kit_works_on_the_gpu_from_the_stock_rustc() {
    check_on_the_gpu(Compiler::Stock);
}

#[test]
#[ignore = "needs a GPU"]
fn the_kit_works_on_the_gpu_from_rust_cuda() {
    check_on_the_gpu(Compiler::RustCuda);
}

#[test]
#[ignore = "needs an H100"]
fn pipelines_and_tensor_cores_from_both_compilers_work_on_hopper() {
    for compiler in [Compiler::Stock, Compiler::RustCuda] {
        tiles::check_results(&compiler.load_kept("tiles"), &Device::gpu().unwrap());
    }
}

fn check_on_the_gpu(compiler: Compiler) {
    let load = |name| compiler.load_kept(name);
    let gpu = Device::gpu().unwrap();
    numbers::check(&load("numbers"), compiler == Compiler::Stock, &gpu);
    check_results(&load("probes"), &gpu);
    corners::check_results(&load("corners"), &gpu);
    owners::check_results(&load("owners"), &gpu);
    halves::check(&load("owners"), &gpu);
    printing(&load("printing"), &gpu);
}

/// ptxas would make one `fma` of these, whose result is not zero.
#[test]
#[ignore = "needs a GPU"]
fn the_gpu_fuses_nothing_that_the_simulator_does_not() {
    let ptx = Ptx::parse(
        ".version 8.0\n.target sm_75\n.address_size 64
        .visible .entry k(.param .u64 out, .param .f32 a, .param .f32 b) {
            .reg .f32 %f<3>; .reg .b64 %out;
            ld.param.u64 %out, [out]; ld.param.f32 %f0, [a]; ld.param.f32 %f1, [b];
            mul.f32 %f2, %f0, %f0; sub.f32 %f2, %f2, %f1; st.f32 [%out], %f2; ret;
        }",
    );
    let (ptx, a) = (ptx.unwrap(), 0.1_f32);
    assert_ne!(a.mul_add(a, -(a * a)), 0.0);
    for device in [Device::gpu().unwrap(), Device::simulator()] {
        let mut out = array![1.0_f32];
        let call = ptx.kernel("k").output("out", &mut out).value(a).value(a * a);
        assert_eq!(call.launch(&device, [1; 3], [1; 3]).unwrap().faults, []);
        assert_eq!(out, array![0.0]);
    }
}

fn check_results(ptx: &Ptx, device: &Device) {
    let probe = Probe { ptx, device };
    probe.barriers();
    probe.lanes();
    probe.blocks();
    probe.atomics();
    probe.owners();
    probe.values();
    probe.maths();
}

struct Probe<'a> {
    ptx: &'a Ptx,
    device: &'a Device,
}

impl Probe<'_> {
    /// Returns what it printed.
    #[track_caller]
    fn launch(&self, call: Call, grid: [u32; 3], block: [u32; 3]) -> String {
        let report = call.launch(self.device, grid, block).unwrap();
        assert_eq!(report.faults, []);
        report.printed
    }

    /// One block, with a last parameter of `rows` arrays of `cols` values.
    #[track_caller]
    fn rows<T: Scalar + Default>(
        &self,
        call: impl Fn(&Ptx) -> Call,
        threads: u32,
        [rows, cols]: [usize; 2],
    ) -> Array2<T> {
        let mut out = Array2::default((rows, cols));
        self.launch(call(self.ptx).output("out", &mut out).value(rows), [1; 3], [threads, 1, 1]);
        out
    }

    fn barriers(&self) {
        let mirrored =
            self.rows::<u32>(|ptx| ptx.kernel("barrier_between_equal_tests"), 64, [3, 1]);
        assert_eq!(mirrored, array![[2], [1], [0]]);
        assert_eq!(
            self.rows::<u32>(|ptx| ptx.kernel("barrier_after_a_branch"), 64, [2, 1]),
            array![[7], [7]]
        );
    }

    /// The second warp has only 8 lanes.
    fn lanes(&self) {
        for (t, found) in
            (0_u64..).zip(self.rows::<u64>(|ptx| ptx.kernel("lanes"), 40, [40, 10]).rows())
        {
            let (warp, wide) = (t / 32 * 32..(t / 32 * 32 + 32).min(40), |t: u64| t << 40 | 5);
            let expected = [
                wide(t ^ 1),
                if t % 32 < 3 { t } else { t - 3 },
                warp.start + 1,
                warp.clone().filter(|t| t % 3 == 0).map(|t| 1 << (t % 32)).sum(),
                t / 32,
                t / 32,
                (warp.start..=t).map(wide).sum(),
                warp.clone().sum(),
                warp.start,
                t % 32,
            ];
            assert_eq!(found.to_vec(), expected, "thread {t}");
        }
    }

    fn blocks(&self) {
        for [x, y] in [[1, 1], [32, 1], [33, 1], [7, 13], [32, 32]] {
            let mut out = Array2::<u32>::zeros(((x * y) as usize, 3));
            self.launch(self.ptx.kernel("blocks").output("out", &mut out), [1; 3], [x, y, 1]);
            let upto = |last: u32| (0..=last).fold(0_u32, |x, t| x.wrapping_mul(3).wrapping_add(t));
            for (t, found) in (0..).zip(out.rows()) {
                assert_eq!(
                    found.to_vec(),
                    [upto(t), upto(x * y - 1), (0..x * y).sum()],
                    "{t} of {x}x{y}"
                );
            }
        }
    }

    fn atomics(&self) {
        let (bytes, mut counts) =
            (Array1::from_iter((0..1000_u32).map(|n| (n * n) as u8)), Array1::<u32>::zeros(256));
        self.launch(
            self.ptx
                .kernel("histogram")
                .slice("bytes", &bytes)
                .zeroed("counts", &mut counts)
                .value(256_usize),
            [3, 1, 1],
            [64, 1, 1],
        );
        assert!((0..=255).all(|value| counts[usize::from(value)] as usize
            == bytes.iter().filter(|&&byte| byte == value).count()));

        let (mut whole, mut single, mut double) =
            (Array1::<i64>::zeros(8), Array1::<f32>::zeros(2), Array1::<f64>::zeros(1));
        let call = self.ptx.kernel("atomics").zeroed("whole", &mut whole).value(8_usize);
        let call = call
            .zeroed("single", &mut single)
            .value(2_usize)
            .zeroed("double", &mut double)
            .value(1_usize);
        self.launch(call, [2, 1, 1], [50, 1, 1]);
        let squares = (0..100).fold(0, |all, n| all ^ (n * n));
        assert_eq!(whole, array![-99, 94, (1 << 40) - 1, squares, 9, 1099, 1, 2]);
        assert_eq!((single, double), (array![50.0, 99.0], array![25.0]));
    }

    /// Whatever the launch, an element has one owner at most, and it is the one that the docs draw.
    fn owners(&self) {
        for (grid, block, tile) in
            [([3, 4, 1], [2, 2, 1], 2), ([2, 2, 2], [4, 3, 2], 3), ([1, 1, 1], [2, 3, 1], 9)]
        {
            let (mut vector, mut matrix) =
                (Array2::<u32>::zeros((23, 2)), Array3::<u32>::zeros((7, 11, 2)));
            let call = self.ptx.kernel("owners").zeroed("vector", &mut vector).value(23_usize);
            self.launch(call.zeroed("matrix", &mut matrix).value(u64::from(tile)), grid, block);
            for (i, found) in (0..).zip(vector.rows()) {
                assert_eq!(found.to_vec(), [1, i / tile % grid[0] * 100 + i % tile % block[0]]);
            }
            for (n, found) in (0..).zip(matrix.rows()) {
                let (i, j) = (n / 11, n % 11);
                let (down, across) = (i / tile, j / (2 * tile));
                let owner = 100 * (down * 10 + across)
                    + i % tile % block[1] * 10
                    + j % (2 * tile) % block[0];
                assert_eq!(
                    found.to_vec(),
                    if down < grid[1] && across < grid[0] { [1, owner] } else { [0, 0] }
                );
            }
        }
    }

    fn values(&self) {
        let text = array![1_u8, 2, 0];
        let call = |ptx| {
            Ptx::kernel(ptx, "values")
                .structure(&[7_u32, 1 << 31])
                .value(-3_i8)
                .value(true)
                .slice("text", &text)
        };
        let mut out = Array2::<i64>::zeros((1, 5));
        self.launch(call(self.ptx).output("out", &mut out).value(5_usize), [1; 3], [2, 1, 1]);
        assert_eq!(out, array![[7, 1 << 31, -3, 1, 1]]);
    }

    fn maths(&self) {
        let x = array![0.01_f32, 0.5, 1.0, 2.75, 30.0];
        for (&x, found) in x
            .iter()
            .zip(self.rows::<f32>(|ptx| ptx.kernel("maths").slice("x", &x), 2, [5, 14]).rows())
        {
            let expected = [
                x.sqrt(),
                x.exp(),
                x.ln(),
                x.sin(),
                x.tanh(),
                x.powf(1.5),
                x.powi(-3),
                x.floor(),
                x * x + 1.0,
                x.atan2(2.0),
                x.cos(),
                x.sqrt(),
                x.exp(),
                1.0 / x.sqrt(),
            ];
            let is_close =
                |(found, expected): (&f32, f32)| (found - expected).abs() <= 4e-6 * expected.abs();
            assert!(found.iter().zip(expected).all(is_close), "{found} for {x}");
        }
    }
}

fn printing(ptx: &Ptx, device: &Device) {
    let printed =
        Probe { ptx, device }.launch(ptx.kernel("printing").value(0.1_f32), [1; 3], [1; 3]);
    assert_eq!(printed, format!("thread  0 has Some(0.1)?and {}\n", "é".repeat(200)));
}

fn panics(ptx: &Ptx) {
    let expected = [
        (
            "slice",
            "thread 3 of block 0 panicked: index out of bounds: the len is 3 but the index is 3",
        ),
        (
            "matrix",
            "thread 2 of block 0 panicked: index out of bounds: the index is (2, 1) but the shape is 2 × 3",
        ),
        ("output", "element 3 of this output belongs to thread 3 of block 0; write"),
        (
            "slot",
            "thread 1 of block 0 panicked: element 0 of this shared array belongs to thread 0 of block 0",
        ),
        ("assertion", "panicked: thread 2 of 4"),
        ("option", "panicked: no such row"),
        ("pairs", "cannot pair 3 values with 2"),
    ];
    let (a, mut out) = (Array1::<f32>::zeros(6), Array1::<f32>::zeros(4));
    for (which, (mark, words)) in (0_u32..).zip(expected) {
        let call =
            ptx.kernel("panics").value(which).slice("a", &a).output("out", &mut out).value(4_usize);
        let fault = call.launch(&Device::simulator(), [1; 3], [4, 1, 1]).unwrap().faults.remove(0);
        let line =
            1 + PROBES.lines().position(|line| line.ends_with(&format!("// {mark}"))).unwrap();
        assert!(fault.kind == FaultKind::Trap && fault.message.contains(words), "{fault}");
        assert_eq!(fault.location.as_ref().unwrap().line as usize, line, "{fault}");
    }
    let call = ptx
        .kernel("panics")
        .value(0_u32)
        .input("a", &a)
        .value(5_usize)
        .output("out", &mut out)
        .value(4_usize);
    let fault = call.launch(&Device::simulator(), [1; 3], [4, 1, 1]).unwrap().faults.remove(0);
    assert!(fault.message.ends_with("a matrix of 2 × 3 was given 5 elements"), "{fault}");
}

/// A generic kernel's tile keeps its name, and padding rids it of bank conflicts.
fn tiles(mine: &Mine) {
    let rows =
        (0..40).map(|i| (0..40).map(|j| format!("{}.0 ", 100 * i + j)).collect::<String>() + "\n");
    mine.0.write("a.txt", rows.collect::<String>());
    let conflicts = ["padded", "unpadded"].map(|entry| {
        let shown = mine.json(&format!("show --ptx mine.ptx --entry {entry}"), "pass");
        assert_eq!(shown["entries"][0]["shared"][0]["name"], "staged");
        let run = format!(
            "run --ptx mine.ptx --entry {entry} --grid 2,2 in=a.txt len out=b.npy:f32:40x40 u64=40"
        );
        mine.json(&format!("{run} --block 32"), "invalid");
        let json = mine.json(&format!("{run} --block 32,8 --counters"), "pass");
        let expected: Vec<Vec<_>> =
            (0..40).map(|i| (0..40).map(|j| 100 * j + i).collect()).collect();
        assert_eq!(json["results"]["b.npy"], json!(expected));
        json["counters"]["bank_conflicts"].as_u64().unwrap()
    });
    assert!(conflicts[0] == 0 && conflicts[1] > 1000, "{conflicts:?}");
}
