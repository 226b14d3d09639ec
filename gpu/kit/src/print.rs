//! Printing.

use core::fmt::{self, Write};
use core::mem::MaybeUninit;

use crate::raw;

/// As in `std`. A GPU shows the text when the host next waits for it, with threads in any order.
#[macro_export]
macro_rules! print {
    ($($arguments:tt)*) => { $crate::print::print(::core::format_args!($($arguments)*)) };
}

/// As in `std`. A line of up to 255 bytes is not mixed with another thread's. A NUL is shown as `?`.
#[macro_export]
macro_rules! println {
    () => { $crate::print!("\n") };
    ($($arguments:tt)*) => { $crate::print!("{}\n", ::core::format_args!($($arguments)*)) };
}

#[inline(never)]
pub fn print(arguments: fmt::Arguments) {
    let mut printer = Printer(Text::new());
    let _ = printer.write_fmt(arguments);
    printer.flush();
}

struct Printer(Text);

impl Printer {
    fn flush(&mut self) {
        // SAFETY: the one argument that the format asks for is a C string.
        unsafe { raw::vprintf("%s\0".as_ptr(), [self.0.take()].as_ptr().cast()) };
    }
}

impl Write for Printer {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        // A zero would end the C string, and the rest of the line with it.
        for byte in more.bytes().map(|byte| if byte == 0 { b'?' } else { byte }) {
            // A character stays in one piece: its first byte says how many it has.
            if self.0.len + (byte.leading_ones() as usize).max(1) > Text::CAPACITY {
                self.flush();
            }
            self.0.push(byte);
        }
        Ok(())
    }
}

/// A C string in the making. What does not fit is cut off.
pub(crate) struct Text {
    bytes: [MaybeUninit<u8>; Self::CAPACITY + 1],
    len: usize,
}

impl Text {
    const CAPACITY: usize = 255;

    #[inline(always)]
    pub fn new() -> Self {
        let mut text = MaybeUninit::<Self>::uninit();
        // SAFETY: the other field needs no value. Built in the usual way, it is zeroed byte by byte.
        unsafe {
            core::ptr::addr_of_mut!((*text.as_mut_ptr()).len).write(0);
            text.assume_init()
        }
    }

    #[inline(always)]
    pub fn push(&mut self, byte: u8) {
        if self.len < Self::CAPACITY {
            // SAFETY: it comes from a reference. Volatile keeps a loop of these small, and in few registers.
            unsafe { self.bytes[self.len].as_mut_ptr().write_volatile(byte) };
            self.len += 1;
        }
    }

    /// Ends it, and starts the next one over it.
    pub fn take(&mut self) -> *const u8 {
        // An index could panic, and a panic calls this. ptxas 12.4 can crash on that recursion.
        if let Some(end) = self.bytes.get_mut(core::mem::take(&mut self.len)) {
            end.write(0);
        }
        self.bytes.as_ptr().cast()
    }
}

impl Write for Text {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        more.bytes().for_each(|byte| self.push(byte));
        Ok(())
    }
}
