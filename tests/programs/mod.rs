//! A whole program from `warplab new`, under plain cargo. A first build takes a minute or two, so
//! each test makes one and then goes through many steps.

use std::fs;

use assert_cmd::Command;

use crate::kit::crates::Mine;
use crate::kit::rust_cuda;
use crate::support::Folder;

/// These programs simulate little, and an optimised simulator is half of their first build.
const UNOPTIMISED: &str = "[profile.dev.package]
    warplab-estimate.opt-level = 0
    warplab-ops.opt-level = 0
    warplab-ptx.opt-level = 0
    warplab-runtime.opt-level = 0
    warplab-sim = { opt-level = 0, codegen-units = 16 }";

const PRODUCT: &str =
    "   90  100  110  120\n  202  228  254  280\n  314  356  398  440\n  426  484  542  600\n";

struct Program(Mine);

impl Program {
    fn new(mine: Mine) -> Self {
        fs::create_dir(mine.0.path(".cargo")).unwrap();
        mine.0.write(".cargo/config.toml", UNOPTIMISED);
        Self(mine)
    }

    fn write(&self, file: &str, text: &str) {
        self.0.0.write(&format!("mine/{file}"), text);
    }

    /// With no `warplab` on PATH.
    fn cargo(&self, arguments: &str) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(self.0.0.path("mine")).env_remove("CARGO_TARGET_DIR");
        cargo.env("CUDA_VISIBLE_DEVICES", "").args(arguments.split(' '));
        cargo
    }

    /// Its stdout and stderr.
    #[track_caller]
    fn passes(&self, arguments: &str) -> [String; 2] {
        let output = self.cargo(arguments).assert().success().get_output().clone();
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    }

    #[track_caller]
    fn fails(&self, arguments: &str, words: &str) -> String {
        let output = self.cargo(arguments).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(!output.status.success() && said.contains(words), "no `{words}` in {said}");
        said
    }

    fn take_every_form_of_kernel(&self) {
        self.write("src/lib.rs", include_str!("kernels.rs"));
        self.write("src/main.rs", "fn main() {}");
        self.write("tests/tiled.rs", include_str!("launches.rs"));
    }
}

#[test]
#[ignore = "needs rust-src"]
fn with_the_stock_rustc_a_new_program_needs_only_cargo() {
    let program = Program::new(Mine::new());
    let [printed, said] = program.passes("run --quiet");
    assert_eq!(printed, PRODUCT);
    assert!(said.starts_with("warplab: simulating") && said.lines().count() == 1, "{said}");
    assert!(program.passes("test --quiet")[0].contains("2 passed"));
    assert_eq!(program.passes("clippy --quiet --all-targets")[1], "");

    only_what_has_changed_is_compiled(&program);
    a_broken_kernel_never_runs(&program);
    a_script_may_generate_code_for_the_kernels(&program);

    program.take_every_form_of_kernel();
    assert_eq!(program.passes("clippy --quiet --all-targets")[1], "");
    program.passes("test");
    program.passes("test --config profile.dev.package.mine.debug-assertions=false");
    wrong_calls_do_not_compile(&program);
    wrong_structs_are_told_their_cure(&program);
    a_launcher_makes_tensor_maps(&program);
}

fn a_launcher_makes_tensor_maps(program: &Program) {
    let rung = include_str!("../../gpu/src/course/19_safe_wgmma.rs");
    program.write("src/lib.rs", &format!("#![no_std]\n{rung}"));
    program.write(
        "src/main.rs",
        "use warplab_runtime::{Device, Error, f16, ndarray::Array2};
        fn main() -> Result<(), Error> {
            let device = Device::open()?;
            for k in [24, 20] {
                let [a, b] = [(3, k), (k, 8)].map(|shape| device.upload(&Array2::from_elem(shape, f16::ONE)));
                let mut c = device.uninit([3, 8])?;
                mine::safe_wgmma_f16(&device, &a?, &b?, &mut c)?;
                println!(\"all are {}\", c.download()?[(2, 7)]);
            }
            Ok(())
        }",
    );
    assert!(program.fails("run", "20 elements apart: pad them").contains("all are 24"));
}

fn only_what_has_changed_is_compiled(program: &Program) {
    let runs_script = |arguments| program.passes(arguments)[1].contains("build-script-build`");
    program.passes("build");
    program.0.edit("src/main.rs", "block(2)", "block(3)");
    assert!(!runs_script("build --verbose"));

    // A file, a variable and a feature that only the GPU's build reads.
    let starter = program.0.0.read("mine/src/lib.rs");
    let extra = "#[cfg(target_os = \"cuda\")] const EXTRA: f32 = include!(\"extra.rs\")
        + if option_env!(\"MORE\").is_some() { 10.0 } else { 0.0 }
        + if cfg!(feature = \"most\") { 100.0 } else { 0.0 };
        #[cfg(not(target_os = \"cuda\"))] const EXTRA: f32 = 0.0;";
    program.write("src/lib.rs", &(starter.replace("= sums[i];", "= sums[i] + EXTRA;") + extra));
    program.0.edit("Cargo.toml", "[workspace]", "[features]\nmost = []\n\n[workspace]");
    let corner = |cargo: &mut Command| {
        let printed = cargo.assert().success().get_output().stdout.clone();
        String::from_utf8(printed).unwrap().split_whitespace().last().unwrap().to_owned()
    };
    for (extra, expected) in [("1.0", "601"), ("2.0", "602")] {
        program.write("src/extra.rs", extra);
        assert_eq!(corner(&mut program.cargo("run")), expected);
    }
    assert_eq!(corner(program.cargo("run").env("MORE", "1")), "612");
    assert_eq!(corner(&mut program.cargo("run --features most")), "702");
    program.write("src/lib.rs", &starter);
}

fn a_broken_kernel_never_runs(program: &Program) {
    let starter = program.0.0.read("mine/src/lib.rs");
    for (from, to, words) in [
        (" && j < cols {", " {", "c[(top + i, j)] = sums[i];"),
        ("let from_b", "let from_c", "a local variable with a similar name exists"),
        ("const MAX_TILE", "extern crate std; const MAX_TILE", "can't find crate for `std`"),
        ("#[kernel]", "#[cfg(not(target_os = \"cuda\"))] #[kernel]", "not in the crate's PTX"),
    ] {
        program.write("src/lib.rs", &starter.replace(from, to));
        assert!(!program.fails("run --quiet", words).contains("426"));
    }
    program.write("src/lib.rs", &starter);
    assert_eq!(program.passes("run")[0], PRODUCT);
}

fn a_script_may_generate_code_for_the_kernels(program: &Program) {
    let saved = ["Cargo.toml", "build.rs"].map(|it| (it, program.0.0.read(&format!("mine/{it}"))));
    let generate = r#"println!("cargo::rerun-if-changed=start.txt");
        std::fs::copy("start.txt", std::env::var("OUT_DIR").unwrap() + "/start.rs").unwrap();"#;
    program.0.edit("Cargo.toml", "\nlinks =", "\n# links =");
    program.0.edit("build.rs", "fn main() {", &format!("fn main() {{ {generate}"));
    program.0.edit("src/lib.rs", "[0.0;", r#"[include!(concat!(env!("OUT_DIR"), "/start.rs"));"#);
    for (start, corner) in [("1.0", "601\n"), ("2.0", "602\n")] {
        program.write("start.txt", start);
        assert!(program.passes("run")[0].ends_with(corner));
    }
    assert!(!program.passes("build")[1].contains("Compiling"));
    saved.iter().for_each(|(file, text)| program.write(file, text));
}

fn wrong_calls_do_not_compile(program: &Program) {
    let main = |line: &str| {
        let buffers = "let device = warplab_runtime::Device::simulator();
            let [x, mut y] = [(); 2].map(|()| device.zeros::<f32, _>(4).unwrap());
            let (doubles, mut matrix) = (device.zeros::<f64, _>(4).unwrap(), device.zeros([2, 2]).unwrap());";
        let head = "#![forbid(unsafe_code)] use mine::*; fn main() {";
        program.write(
            "src/main.rs",
            &format!("{head} {buffers} axpy(&device, 1.0, &x, &mut matrix); {line}; }}"),
        );
    };
    main("axpy(&device, 1.0, &x, &mut y)");
    program.passes("check");
    for (line, error) in [
        ("axpy(&device, 1.0, &doubles, &mut y)", "found `&Buffer<f64"),
        ("axpy(&device, 1, &x, &mut y)", "expected `f32`, found integer"),
        ("axpy(&device, 1.0, &x, &mut y, 4)", "takes 4 arguments but 5"),
        ("axpy(&device, 1.0, &x, &y)", "differ in mutability"),
        ("axpy(&device, 1.0, &y, &mut y)", "E0502"),
        ("axpy(&device, 1.0, &y.rows(..2), &mut y.rows_mut(1..3))", "E0502"),
        ("transpose(&device, &x, &mut matrix)", "Dim<[usize; 1]>"),
        ("#[kit::kernel] fn axpy() {}", "move this kernel to src/lib.rs"),
    ] {
        main(line);
        program.fails("check", error);
    }
    program.write(
        "src/lib.rs",
        "#![no_std] #[kit::kernel] pub unsafe fn axpy(_a: f32, _x: *const f32, _y: *mut f32) {}",
    );
    main("");
    program.fails("check", "call to unsafe function `mine::axpy`");

    // It would be given two arguments as the kit's `Output`, and takes one.
    let namesake = "#[derive(Clone, Copy)] pub struct Output<T>(T);
        unsafe impl kit::bytemuck::Zeroable for Output<u32> {}
        unsafe impl kit::bytemuck::Pod for Output<u32> {}
        #[kit::kernel] pub fn k(_out: Output<u32>) {}";
    program.write("src/lib.rs", &format!("#![no_std] {namesake}"));
    program.fails("check --lib", "mismatched types");
    program.0.edit("src/lib.rs", "kernel]", "kernel(no_launcher)]");
    program.passes("check --lib");
}

fn wrong_structs_are_told_their_cure(program: &Program) {
    for (item, cure) in [
        ("struct S { a: u32 }", "put `#[repr(C)]` on `S`"),
        ("#[repr(C)] struct S { a: u8, b: u32 }", "`S` has padding"),
        ("#[repr(C, align(16))] struct S(u32);", "`S` has padding"),
        ("#[repr(C)] struct S { a: [bool; 4] }", "for a `bool`, a `char` or an enum use a `u32`"),
        ("#[repr(C)] struct S<T>(T);", "cannot be generic"),
        ("#[repr(u32)] enum S { A }", "only a struct"),
    ] {
        program.write(
            "src/lib.rs",
            &format!("#![no_std] #[derive(Clone, Copy, kit::DeviceCopy)] {item}"),
        );
        program.fails("check --lib", cure);
    }
}

#[test]
#[ignore = "needs the GPU toolchain"]
fn a_students_kernel_from_rust_cuda_is_launched_from_a_member_of_a_workspace() {
    let mine = Mine(Folder::new());
    fs::copy(crate::support::checkout().join("Cargo.lock"), mine.0.path("Cargo.lock")).unwrap();
    for (members, new) in [("'other'", "new other"), ("'other', 'mine'", "new mine")] {
        mine.0.write("Cargo.toml", format!("[workspace]\nmembers = [{members}]\nresolver = '3'\n"));
        mine.json(new, "pass");
    }
    let program = Program::new(mine);
    program.take_every_form_of_kernel();
    rust_cuda::build(&program.0).unwrap();
    program.cargo("test --test tiled").env("WARPLAB_PTX", "../mine.ptx").assert().success();

    program.write("src/lib.rs", include_str!("kernels.rs"));
    let built = program.cargo("build").env("WARPLAB_PTX", "../mine.ptx").output().unwrap();
    assert!(String::from_utf8_lossy(&built.stderr).contains("mine.ptx is older than src/lib.rs"));
}
