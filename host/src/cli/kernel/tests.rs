//! The command of an operation with more inputs and results than any in the catalogue has.

use std::fs;

use warplab_runtime::raw::Launch;

use super::*;
use crate::array::{Array, Rank};
use crate::catalogue;
use crate::ops::kernel::{Job, Method};
use crate::ops::operation::{HardCases, Layout, Operation, Problem, Verdict};
use crate::scalar::Element;
use crate::work::Work;

/// x + y, and y + z.
struct TwoSums;

fn add() -> &'static Kernel {
    catalogue::find("add-per-thread").unwrap()
}

impl Operation for TwoSums {
    fn usage(&self) -> &'static Usage {
        &Usage {
            name: "two-sums",
            flags: &["x", "y", "z"],
            inputs: &["x", "y", "z"],
            rank: Rank::Vector,
            results: &["first", "second"],
            parameters: "",
            size: ["N", "a length"],
            examples: &[],
        }
    }

    fn shape(&self, sides: &[usize]) -> Option<Vec<usize>> {
        Some(sides.to_vec())
    }

    fn inputs(&self, element: Element, shape: &[usize]) -> Vec<Layout> {
        (0..3).map(|_| Layout::new(element, shape)).collect()
    }

    fn results(&self, element: Element, shape: &[usize]) -> Result<Vec<Layout>> {
        Ok((0..2).map(|_| Layout::new(element, shape)).collect())
    }

    fn pose(&self, inputs: Vec<Array>) -> Result<Problem> {
        Ok(Problem::new(&Self, inputs[0].element, &[inputs[0].len()], inputs))
    }

    fn hard_cases(&self) -> &'static [HardCases] {
        &[]
    }

    fn check(&self, problem: &Problem, results: &[Array], launches: &[Launch]) -> Verdict {
        let second = add().operation.pose(problem.inputs[1..].to_vec()).unwrap();
        second.check(&results[1..], launches)
    }
}

fn both(job: &Job) -> Result<Work> {
    let Method::Launch(add) = add().method else { panic!("it chooses no other") };
    let mut both = Work::default();
    for inputs in job.inputs.windows(2) {
        let Work { launches, results, .. } = add(&Job { inputs, ..*job })?;
        both.launches.extend(launches);
        both.results.extend(results);
    }
    Ok(both)
}

fn two_sums(arguments: &[&str]) -> Result<()> {
    let kernel =
        Kernel { name: "two-sums", operation: &TwoSums, method: Method::Launch(both), ..*add() };
    let kernel = Box::leak(kernel.into());
    let line = ["two-sums", "--backend", "sim"].iter().chain(arguments);
    let command = with_flags(kernel, clap::Command::new(kernel.name));
    run(kernel, &command.get_matches_from(line), &mut Reply::new(true))
}

#[test]
fn every_input_is_read_and_every_result_is_saved() {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["first.csv", "second.csv"].map(|name| folder.path().join(name));
    let [first, second] = paths.each_ref().map(|path| path.to_str().unwrap());
    let inputs = ["--z", "0.5", "--x", "1", "--y", "20"];
    two_sums(&[&inputs[..], &["--out", first, "--out", second]].concat()).unwrap();
    let saved = paths.each_ref().map(|path| fs::read_to_string(path).unwrap().trim().parse());
    assert_eq!(saved, [Ok(21.0), Ok(20.5)]);

    for (arguments, cause) in [
        (&inputs[..4], "`two-sums` takes --x, --y and --z"),
        (&[&inputs[..], &["--a", "1"]].concat(), "`two-sums` takes --x, --y and --z"),
        (&["--out", first, "--out", first], "two results would be saved as"),
        (&["--out", first, "--out", second, "--out", "third.csv"], "has 2 results"),
    ] {
        let error = two_sums(arguments).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
