//! Panics that keep their message, at no cost to a kernel that does not panic.
//!
//! A kernel is given as many registers as the hungriest function that it can call, and `core::fmt`
//! takes twice what a small kernel does. So the kit words its own panics without it, and the message
//! of any other is formatted only in the simulator.

use core::fmt::Write;
use core::panic::Location;

use crate::print::Text;
use crate::raw;
use crate::thread::Dim3;

/// Not beside `cuda_std`, whose panics have no message either.
pub const HAS_MESSAGES: bool = cfg!(feature = "runtime");

/// Panics with a message in which each `#` stands for the next number.
#[inline(always)]
#[track_caller]
pub fn fail(message: &str, [a, b, c, d]: [usize; 4]) -> ! {
    match () {
        _ if cfg!(not(target_os = "cuda")) => panic!("{message} {:?}", [a, b, c, d]),
        _ if HAS_MESSAGES => fill_in(message, a, b, c, d, Location::caller()),
        _ => panic!(),
    }
}

/// A row and a column, then the rows and the columns that there are.
#[inline(always)]
#[track_caller]
pub fn outside(numbers: [usize; 4]) -> ! {
    fail("index out of bounds: the index is (#, #) but the shape is # × #", numbers)
}

/// The numbers come one by one, since an array would go on the stack of every kernel with a check.
#[cold]
#[inline(never)]
fn fill_in(message: &str, a: usize, b: usize, c: usize, d: usize, at: &Location) -> ! {
    let (mut text, mut numbers) = (Text::new(), (a, b, c, d));
    for byte in message.bytes() {
        if byte != b'#' {
            text.push(byte);
            continue;
        }
        push_number(&mut text, numbers.0);
        numbers = (numbers.1, numbers.2, numbers.3, 0);
    }
    report(&mut text, Some(at))
}

/// A thread and its block. Each position is packed into one word, as z, y and x in 16, 16 and 32 bits.
#[derive(Clone, Copy)]
pub struct Owner(usize, usize);

impl Owner {
    pub const NOBODY: Self = Self(0, 0);

    #[inline(always)]
    pub fn new(thread: Dim3, block: Dim3) -> Self {
        let packed =
            |Dim3 { x, y, z }| z.min(0xffff) << 48 | y.min(0xffff) << 32 | x.min(0xffff_ffff);
        Self(packed(thread), packed(block))
    }
}

/// Panics over ownership, with "element 3 of " and then `words`, in which `@` stands for the owner.
#[inline(always)]
#[track_caller]
pub fn blame<const R: usize>(index: [usize; R], owner: Owner, words: &str) -> ! {
    let at = |axis: usize| index.get(axis).copied().unwrap_or(0);
    match () {
        _ if cfg!(not(target_os = "cuda")) => panic!("element {index:?} of {words}"),
        _ if HAS_MESSAGES => {
            name_owner::<R>(at(0), at(1), at(2), at(3), owner, words, Location::caller())
        }
        _ => panic!(),
    }
}

#[cold]
#[inline(never)]
fn name_owner<const R: usize>(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    owner: Owner,
    words: &str,
    at: &Location,
) -> ! {
    let mut text = Text::new();
    let _ = text.write_str("element ");
    push_list(&mut text, (a, b, c, d), R);
    let _ = text.write_str(" of ");
    for byte in words.bytes() {
        if byte == b'@' {
            push_position(&mut text, "thread ", owner.0);
            push_position(&mut text, " of block ", owner.1);
        } else {
            text.push(byte);
        }
    }
    report(&mut text, Some(at))
}

/// As the simulator writes one, without the zeros at its end.
#[inline(always)]
fn push_position(text: &mut Text, label: &str, packed: usize) {
    let (x, y, z) = (packed & 0xffff_ffff, packed >> 32 & 0xffff, packed >> 48);
    let _ = text.write_str(label);
    push_list(text, (x, y, z, 0), if z > 0 { 3 } else { 1 + usize::from(y > 0) });
}

/// The first `count`, in brackets if they are several.
#[inline(always)]
fn push_list(text: &mut Text, mut numbers: (usize, usize, usize, usize), count: usize) {
    for n in 0..count {
        if count > 1 {
            let _ = text.write_str(if n == 0 { "(" } else { ", " });
        }
        push_number(text, numbers.0);
        numbers = (numbers.1, numbers.2, numbers.3, 0);
    }
    if count > 1 {
        text.push(b')');
    }
}

#[inline(always)]
fn push_number(text: &mut Text, mut rest: usize) {
    let mut power = 1;
    while rest / 10 >= power {
        power *= 10;
    }
    while power > 0 {
        // By subtraction, since dividing 64 bits takes registers too.
        let mut digit = b'0';
        while rest >= power {
            (rest, digit) = (rest - power, digit + 1);
        }
        text.push(digit);
        power /= 10;
    }
}

/// A failed assertion is how a GPU reports a message, a file and a line.
#[inline(always)]
fn report(message: &mut Text, at: Option<&Location>) -> ! {
    let mut file = Text::new();
    let _ = file.write_str(at.map_or("", Location::file));
    // SAFETY: all three are C strings.
    unsafe {
        raw::__assertfail(
            message.take(),
            file.take(),
            at.map_or(0, Location::line),
            "panic\0".as_ptr(),
            1,
        )
    };
    raw::trap()
}

#[cfg(all(target_os = "cuda", feature = "runtime"))]
mod handler {
    use core::fmt::Write;
    use core::panic::PanicInfo;

    use super::{raw, report, Text};

    /// For every other panic. Only the simulator formats its message.
    #[panic_handler]
    fn panic(info: &PanicInfo) -> ! {
        raw::call_in_simulator(in_full, info);
        let mut text = Text::new();
        let _ = text
            .write_str(message(info).as_str().unwrap_or("warplab's simulator shows the message"));
        report(&mut text, info.location())
    }

    extern "C" fn in_full(info: &PanicInfo) {
        let mut text = Text::new();
        let _ = write!(text, "{}", message(info));
        report(&mut text, info.location())
    }

    #[cfg(stock_rustc)]
    fn message<'a>(info: &'a PanicInfo) -> core::panic::PanicMessage<'a> {
        info.message()
    }

    #[cfg(not(stock_rustc))]
    fn message<'a>(info: &'a PanicInfo) -> core::fmt::Arguments<'a> {
        info.message().copied().unwrap_or(format_args!("explicit panic"))
    }
}
