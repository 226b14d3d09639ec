//! Panics that keep their message, at no cost to a kernel that does not panic.
//!
//! A kernel is given as many registers as the hungriest function that it can call, and `core::fmt`
//! takes twice what a small kernel does. So the kit words its own panics without it, and the message
//! of any other is formatted only in the simulator.

use core::fmt::Write;
use core::panic::Location;

use crate::print::Text;
use crate::raw;

/// Panics with a message in which each `#` stands for the next number.
#[inline(always)]
#[track_caller]
pub fn fail(message: &str, [a, b, c, d]: [usize; 4]) -> ! {
    match () {
        _ if cfg!(not(target_os = "cuda")) => panic!("{message} {:?}", [a, b, c, d]),
        _ if cfg!(feature = "runtime") => fill_in(message, a, b, c, d, Location::caller()),
        // Beside `cuda_std`, whose panics have no message either.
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
        let (mut rest, mut power) = (numbers.0, 1);
        numbers = (numbers.1, numbers.2, numbers.3, 0);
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
    report(&mut text, Some(at))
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
