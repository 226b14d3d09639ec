//! The functions that the driver provides to kernels: printing, the heap and failed assertions.

use std::cell::RefCell;

use super::port::Port;
use super::printf;
use crate::checks::taint;
use crate::error::{Error, Step, Stop};
use crate::kernel::instruction::Call;
use crate::lanes::Lanes;
use crate::memory::{Place, Region, address, little_endian};
use crate::report::Memory;
use crate::threads::Byte;

/// Printing past this is dropped, as it is when a GPU's buffer fills.
pub const MAX_PRINTED_BYTES: usize = 64 << 20;

/// Makes one lane's call, and returns what it printed.
pub fn call(port: &mut Port, name: &str, call: &Call, lane: usize) -> Step<String> {
    let at = port.order.at;
    let base = at.path.frame.area(at.grid.program, true).start;
    let (mut arguments, mut printed) = ([0; 4], String::new());
    for (argument, place) in arguments.iter_mut().zip(&call.arguments) {
        let bytes = place.clone().take(8).map(|byte| local_byte(port, lane, base, byte));
        *argument = little_endian(&bytes.collect::<Vec<_>>());
    }
    let result = match name {
        "vprintf" => {
            let text = printf::format(arguments[0], arguments[1], reader(port, lane));
            let what = "gave printf an address outside its memory";
            printed = text.ok_or_else(|| port.reporter.trap(lane, what))?;
            0
        }
        "malloc" => allocate(port, arguments[0] as usize),
        "free" => free(port, arguments[0], lane).map(|()| 0)?,
        "__assertfail" => {
            let [message, file, function] =
                [arguments[0], arguments[1], arguments[3]].map(|start| {
                    let text = printf::string(start, &reader(port, lane));
                    String::from_utf8_lossy(&text.unwrap_or_default()).into_owned()
                });
            return Err(match &*function {
                // So the kit's panic handler signs its messages.
                "panic" => port.reporter.panic(lane, &message, &file, arguments[2] as u32),
                _ => port.reporter.trap(lane, &format!("failed the assertion `{message}`")),
            });
        }
        _ => {
            let location = &at.instruction.location;
            let cause = format!("{location}: the simulator does not provide the function `{name}`");
            return Err(Stop::Error(Error::Unsupported(cause)));
        }
    };
    if let Some(place) = call.results.first() {
        for (byte, value) in place.clone().zip(u64::to_le_bytes(result)) {
            port.stacks.poke(lane, base + byte, Byte { value, is_defined: true });
        }
    }
    Ok(printed)
}

pub fn keep_printed(all: &mut String, more: &str) {
    if all.len() < MAX_PRINTED_BYTES {
        all.push_str(more);
    }
}

/// Gives the byte at an address as the driver reads it, without the checks.
fn reader(port: &mut Port, lane: usize) -> impl Fn(u64) -> Option<u8> {
    let port = RefCell::new(port);
    move |address| {
        let mut port = port.borrow_mut();
        let Place::Local = port.resolve(address) else {
            return port.peek(address, 1)?.first().copied();
        };
        let at = port.order.at;
        let (area, offset) = at.path.locate_local(at.grid.program, address)?;
        let offset = usize::try_from(offset).ok().filter(|&offset| offset < area.len())?;
        Some(local_byte(&mut port, lane, area.start, offset))
    }
}

/// The driver uses what it is given, so that has to be defined. `area` is where the offset counts from.
fn local_byte(port: &mut Port, lane: usize, area: usize, offset: usize) -> u8 {
    let Byte { value, is_defined } = port.stacks.peek(lane, area + offset);
    if !is_defined {
        let mark = port.local().undefined_bits(lane, area, area + offset..area + offset + 1);
        taint::report_use(&mut port.reporter, &mark, Lanes::only(lane), taint::USES);
    }
    value
}

/// Each allocation is a region, so it has bounds of its own. Null when the heap is full.
fn allocate(port: &mut Port, bytes: usize) -> u64 {
    let free = port.reporter.at.grid.heap_bytes.saturating_sub(port.global.regions.heap_bytes());
    if bytes == 0 || bytes > free {
        return 0;
    }
    let region =
        Region { is_allocation: true, ..Region::poisoned("allocation", Memory::Global, bytes) };
    address::of_region(port.global.add_unwritten(region))
}

fn free(port: &mut Port, pointer: u64, lane: usize) -> Step {
    match port.global.regions.locate(pointer) {
        Some((index, 0)) if port.global.regions[index].is_allocation => port.global.remove(index),
        _ if pointer == 0 => {}
        _ => return Err(port.reporter.trap(lane, "freed an address that is no live allocation")),
    }
    Ok(())
}
