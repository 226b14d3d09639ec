//! A GPU cannot tell what type a kernel takes a buffer for, so the simulator runs the start of it.

use warplab_runtime::Device;
use warplab_runtime::raw::{Launch, Start};
use warplab_sim::{Fault, FaultKind, Settings};

use crate::outcome::Outcome;
use crate::task::{Given, Task, ValidTask};

/// These keep it to some tens of milliseconds. What it reads past a buffer's start is zero.
const INSTRUCTIONS: u64 = 50_000;
const ELEMENTS: usize = 1 << 16;

/// Finds those in the first block of the first launch, and none if the simulator cannot run that.
pub fn type_mismatches(ValidTask { task, outline }: &ValidTask) -> Outcome {
    let Some(first) = outline.work.launches.first() else { return Outcome::default() };
    let lengths = outline.buffers.iter().map(|it| [ELEMENTS.min(it.shape.iter().product())]);
    let lengths: Vec<_> = lengths.collect();
    let shortened =
        outline.buffers.iter().zip(&lengths).enumerate().map(|(place, (buffer, shape))| {
            let start = match task.arrays.get(place).map(|given| given.start) {
                Some(Start::Input(bytes) | Start::Bytes(bytes)) => {
                    Start::Bytes(&bytes[..shape[0] * buffer.element_bytes])
                }
                _ => Start::Zeros,
            };
            let element = buffer.element.expect("a task's arrays hold numbers");
            Given { name: &buffer.name, element, shape, start }
        });
    let cluster = first.module.entry(&first.entry).ok().and_then(|entry| entry.cluster);
    let launch = Launch { grid: cluster.unwrap_or([1; 3]), ..first.clone() };
    let args = first.args.iter().map(|arg| arg.map(&Device::place_in_dry_run)).collect();
    let mut start = Task::launching(shortened.collect(), launch, args);
    (start.presets, start.is_foreign) = (task.presets.clone(), true);

    let settings = Settings { budget: Some(INSTRUCTIONS), ..Settings::default() };
    let outcome =
        start.validate(Device::simulator().info()).and_then(|it| super::run(&it, &settings));
    let Outcome { faults, warnings, .. } = outcome.unwrap_or_default();
    let of_types =
        |all: Vec<Fault>| all.into_iter().filter(|it| it.kind == FaultKind::TypeMismatch).collect();
    Outcome { faults: of_types(faults), warnings: of_types(warnings), ..Outcome::default() }
}

#[cfg(test)]
mod tests {
    use warplab_ops::ptx;
    use warplab_runtime::raw::Arg;

    use super::*;
    use crate::scalar::Element;

    #[test]
    fn the_start_of_a_long_launch_is_enough() {
        let (bytes, length) = (vec![0; 8 << 20], 1 << 20);
        let messages = |element: Element| {
            let (shape, start) = (&[length], Start::Input(&bytes[..length * element.bytes()]));
            let a = Given { name: "a", element, shape, start };
            let c = Given { name: "c", element: Element::F32, shape, start: Start::Uninitialised };
            let slice = [Arg::Pointer(0, 0), Arg::size(length)];
            let args = [&slice[..], &slice, &[Arg::Pointer(1, 0)]].concat();
            let launch = ptx::launch(&ptx::TEACHING, "add_serial_f32", [9, 1, 1], [1; 3], vec![]);
            let task = Task::launching(vec![a, c], launch, args);
            let valid = task.validate(Device::simulator().info()).unwrap();
            type_mismatches(&valid)
                .faults
                .into_iter()
                .map(|fault| fault.message)
                .collect::<Vec<_>>()
        };
        assert_eq!(messages(Element::F64), ["`a` holds f64, but the kernel uses it as f32"]);
        assert_eq!(messages(Element::F32), [""; 0]);
    }
}
