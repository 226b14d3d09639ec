//! Many made-up kernels, in which an optimiser would gain by copying a barrier into both arms of a
//! branch. The simulator reports that as a fault, since a block's threads then wait at different ones.

use std::fmt::Write;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use warplab::ndarray::Array1;
use warplab::{Device, Ptx};

const KERNELS: usize = 120;

/// In each of these, `yes` and `maybe` differ from thread to thread, and `x` is worth computing.
const BEFORE: [&str; 6] = [
    "let yes = t < n; let maybe = yes.then(|| x + 1);",
    "let maybe = a.get(t).copied(); let yes = maybe.is_some();",
    "let (yes, maybe) = if t % 3 == 0 { x += a[0]; (true, Some(5)) } else { (false, None) };",
    "let maybe = (t as u32).checked_sub(n as u32); let yes = maybe.is_none();",
    "let maybe = match t % 4 { 0 => Some(1), 1 => { x ^= a[1]; Some(2) } _ => None }; let yes = maybe == Some(2);",
    "let maybe = a.iter().take(t).find(|&&value| value > 2).copied(); let yes = t == 0 || maybe.is_some();",
];
const BARRIERS: [&str; 6] = [
    "sync(());",
    "meet();",
    "x = meet_with(x, maybe);",
    "x = never_inlined(x, yes);",
    "for _ in 0..n % 3 { sync(()); }",
    "in_assembly();",
];
const AFTER: [&str; 5] = [
    "if yes { x = x * 3 + a[2]; }",
    "if let Some(value) = maybe { out[t] = x + value; }",
    "x += match maybe { Some(1) => a[3], Some(value) => value, None => 9 };",
    "if !yes { out[t] = x; } else { x += a[1]; }",
    "x += maybe.map_or(0, |value| a[value as usize % 4]);",
];

const HELPERS: &str = r#"#![no_std]
#![cfg_attr(target_os = "cuda", feature(asm_experimental_arch))]
#![allow(unused)]
use kit::prelude::*;
fn meet() { sync(()) }
fn meet_with(x: u32, maybe: Option<u32>) -> u32 { sync(()); maybe.map_or(x, |value| x + value) }
#[inline(never)]
fn never_inlined(x: u32, yes: bool) -> u32 { sync(()); if yes { x + 1 } else { x } }
#[kit::gpu_only]
fn in_assembly() { unsafe { core::arch::asm!("bar.sync 0;") } }
"#;

pub fn source() -> String {
    let (mut text, mut rng) =
        (HELPERS.to_owned(), TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let mut pick = |choices: &[&'static str]| choices[rng.next_u32() as usize % choices.len()];
    for number in 0..KERNELS {
        let stages: String = (0..1 + number % 3)
            .flat_map(|_| [pick(&BEFORE), pick(&BARRIERS), pick(&AFTER)])
            .collect();
        let body = if number % 4 == 3 { format!("for _ in 0..n {{ {stages} }}") } else { stages };
        let head = format!("#[kernel] pub fn k{number}(a: &[u32], mut out: Output<u32>, n: usize)");
        writeln!(
            text,
            "{head} {{ let t = thread_idx().x; let mut x = t as u32; {body} out[t] = x; }}"
        )
        .unwrap();
    }
    text
}

pub fn check(ptx: &Ptx) {
    let (a, mut out) = (Array1::from_iter(0..40_u32), Array1::<u32>::zeros(64));
    let faulty = (0..KERNELS).filter_map(|number| {
        let name = format!("k{number}");
        let call =
            ptx.kernel(&name).slice("a", &a).output("out", &mut out).value(64_usize).value(5_usize);
        let fault = call.launch(&Device::simulator(), [1; 3], [64, 1, 1]).unwrap().faults.pop()?;
        Some(format!("{name}: {fault}\n"))
    });
    assert_eq!(faulty.collect::<String>(), "");
}
