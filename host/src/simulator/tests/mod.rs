//! Holds the simulator against an H100, instruction by instruction.
//!
//! `cases.txt` lists the instructions, and `recorded.txt` what an H100 made of them, a line for each.

mod cases;
mod macros;
mod values;

use std::collections::HashMap;

use cases::Case;
use rayon::prelude::*;
use warplab_ptx::Module;
use warplab_runtime::raw::{Arg, Launch, Start};

use crate::device::Device;
use crate::scalar::Element;
use crate::task::{Given, Task};

const BLOCK: usize = 128;
/// The recording keeps the first block's results. With a GPU at hand, many more are compared.
const THREADS_ON_GPU: usize = 32 * BLOCK;

#[test]
fn instructions_give_what_an_h100_gave() {
    let text = include_str!("recorded.txt");
    let recorded: HashMap<&str, &str> =
        text.lines().filter_map(|line| line.split_once(" => ")).collect();
    check(|case| {
        let results = recorded
            .get(&*case.name())
            .unwrap_or_else(|| panic!("{} is not recorded", case.name()));
        results.split(' ').map(|word| u64::from_str_radix(word, 16).unwrap()).collect()
    });
}

/// With `WARPLAB_RECORDING` set to a path, it also records there. See docs/checker.md.
#[test]
#[ignore = "needs a GPU"]
fn instructions_give_what_this_h100_gives() {
    let gpu = Device::gpu().unwrap();
    assert_eq!(gpu.info().sm, 90, "the simulator models an H100");
    let results: HashMap<_, _> = cases::all()
        .par_iter()
        .map(|case| (case.name(), run(&gpu, case, THREADS_ON_GPU)))
        .collect();
    if let Ok(path) = std::env::var("WARPLAB_RECORDING") {
        let line = |case: &Case| {
            let words: Vec<_> =
                results[&case.name()][..BLOCK].iter().map(|word| format!("{word:x}")).collect();
            format!("{} => {}\n", case.name(), words.join(" "))
        };
        std::fs::write(path, cases::all().iter().map(line).collect::<String>()).unwrap();
    }
    check(|case| results[&case.name()].clone());
}

fn check(on_h100: impl Fn(&Case) -> Vec<u64>) {
    let simulator = Device::simulator();
    let mut differences = String::new();
    for case in cases::all() {
        let expected = on_h100(&case);
        let simulated = run(&simulator, &case, expected.len());
        let operands = values::operands(&case.operands, expected.len());
        let wrong: Vec<_> = (0..expected.len())
            .filter(|&n| !case.agrees(operands[n], simulated[n], expected[n]))
            .collect();
        if !wrong.is_empty() {
            differences += &format!("{} differs for {} operands\n", case.name(), wrong.len());
        }
        for &n in wrong.iter().take(4) {
            let operands = &operands[n][..case.operands.len()];
            differences += &format!(
                "    {operands:x?} gives {:x}, and {:x} on the H100\n",
                simulated[n], expected[n]
            );
        }
    }
    assert!(differences.is_empty(), "\n{differences}");
}

fn run(device: &Device, case: &Case, threads: usize) -> Vec<u64> {
    let (ptx, operands) = (case.ptx(), values::operands(&case.operands, threads));
    let (element, start) = (Element::U64, Start::Input(bytemuck::cast_slice(&operands)));
    let input = Given { name: "operands", element, shape: &[threads, 4], start };
    let output = Given { name: "results", element, shape: &[threads], start: Start::Zeros };
    let (grid, block) = ([(threads / BLOCK) as u32, 1, 1], [BLOCK as u32, 1, 1]);
    let launch = Launch::new(&Module::parse(ptx).unwrap(), "case", grid, block, vec![]);
    let task =
        Task::launching(vec![input, output], launch, vec![Arg::Pointer(0, 0), Arg::Pointer(1, 0)]);
    let outcome = device.run(&task).unwrap_or_else(|error| panic!("{}: {error}", case.name()));
    assert_eq!(outcome.faults, [], "{}", case.name());
    outcome.buffers[1].as_slice().to_vec()
}
