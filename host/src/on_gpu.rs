//! Runs a task on a GPU, and finds what can be found there: gaps in an output, and a changed input.

use warplab_runtime::Stream;
use warplab_runtime::raw::{AnyBuffer, Launch, Start};
use warplab_sim::{Fault, FaultKind, Memory, Target};

use crate::bytes::Bytes;
use crate::cuda;
use crate::error::Result;
use crate::outcome::Outcome;
use crate::task::{Given, Left, ValidTask};

/// Every float whose bits are all set is NaN, so an element that nobody wrote cannot pass for a result.
const POISON: u8 = 0xff;
const OTHER_POISON: u8 = 0x5a;

const SIMULATE_IT: &str = "run it with --backend sim, which names the line and the thread";

/// Also gives the task's given arrays, which are still on the GPU.
pub fn run(gpu: &Stream, valid: &ValidTask) -> Result<(Outcome, Vec<AnyBuffer>)> {
    let (mut outcome, Left { given, .. }) = run_once(gpu, valid, POISON)?;
    if !valid.task.is_foreign || !outcome.faults.is_empty() {
        return Ok((outcome, given));
    }
    // A GPU shows a write to an input only if that changed it.
    for (array, buffer) in valid.task.arrays.iter().zip(&given) {
        if let Start::Input(before) = array.start {
            outcome.warnings.extend(change(array, before, Bytes::read(buffer)?.as_slice()));
        }
    }
    outcome.faults = gaps(gpu, valid, &outcome)?;
    Ok((outcome, given))
}

fn run_once(gpu: &Stream, valid: &ValidTask, poison: u8) -> Result<(Outcome, Left)> {
    let run = || valid.run(&gpu.poisoning(poison), false);
    let (ran, printed) = catch_printing(&valid.outline.work.launches, run)?;
    let (mut outcome, left) = ran?;
    let stopped = outcome.faults.iter_mut().filter(|it| it.kind != FaultKind::TooManyRegisters);
    stopped.for_each(|fault| fault.cure = Some(SIMULATE_IT));
    Ok((Outcome { printed, ..outcome }, left))
}

/// Also returns what the GPU printed while `launch_and_wait` made these launches.
pub fn catch_printing<T>(
    launches: &[Launch],
    launch_and_wait: impl FnOnce() -> T,
) -> Result<(T, String)> {
    let may_print =
        |it: &Launch| it.module.symbols.contains_key("vprintf") && it.ptx().contains("call");
    match launches.iter().any(may_print) {
        true => cuda::capture_printing(launch_and_wait),
        false => Ok((launch_and_wait(), String::new())),
    }
}

/// A kernel may write the poison's own bits, as -1. So the task is run again over other bits, and a
/// gap is what keeps them both times.
fn gaps(gpu: &Stream, valid: &ValidTask, first: &Outcome) -> Result<Vec<Fault>> {
    let buffers = &valid.outline.buffers;
    let poisoned = |outcome: &Outcome, number: usize, poison: u8| -> Vec<bool> {
        let bytes = outcome.buffers.get(number).map_or(&[][..], |bytes| bytes.as_slice::<u8>());
        let elements = bytes.chunks(buffers[number].element_bytes);
        elements.map(|element| element.iter().all(|&byte| byte == poison)).collect()
    };
    let mut outputs: Vec<_> = (valid.outline.copied_back.iter())
        .map(|&number| (number, poisoned(first, number, POISON)))
        .collect();
    outputs.retain(|(_, poisoned)| poisoned.contains(&true));
    if outputs.is_empty() {
        return Ok(Vec::new());
    }
    let second = run_once(gpu, valid, OTHER_POISON)?.0;
    let fault = |(number, before): (usize, Vec<bool>)| {
        let (name, again) = (&buffers[number].name, poisoned(&second, number, OTHER_POISON));
        let mut gaps = (0..again.len()).filter(|&index| before[index] && again[index]);
        let (index, count) = (gaps.next()?, 1 + gaps.count());
        let message = format!(
            "no thread wrote {count} of the {} elements of `{name}`: the first is {name}[{index}]",
            again.len()
        );
        let mut fault = Fault::new(FaultKind::Unwritten, message);
        fault.count = count as u64;
        fault.target =
            Some(Target { memory: Memory::Global, array: name.clone(), index: index as i64 });
        fault.cure = Some("round the grid up; --backend sim names the line that writes the rest");
        Some(fault)
    };
    Ok(outputs.into_iter().filter_map(fault).collect())
}

fn change(input: &Given, before: &[u8], after: &[u8]) -> Option<Fault> {
    // Comparing the whole is far quicker than searching.
    if before == after {
        return None;
    }
    let byte = before.iter().zip(after).position(|(before, after)| before != after)?;
    let (name, index) = (input.name, (byte / input.element.bytes()) as i64);
    let target = Target { memory: Memory::Global, array: name.into(), index };
    let message = format!("the kernel changed {target}, but `{name}` is an input");
    let mut warning = Fault::new(FaultKind::InputWritten, message);
    (warning.target, warning.cure) = (Some(target), Some(SIMULATE_IT));
    Some(warning)
}
