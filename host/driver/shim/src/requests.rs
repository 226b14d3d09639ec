//! What the server may ask of the program's process.

use std::ffi::{OsStr, c_int, c_void};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::signals;
use crate::wire::{self, Message};

/// `struct iovec`
#[repr(C)]
struct Span(u64, usize);

type Transfer = unsafe extern "C" fn(u32, &Span, u64, &Span, u64, u64) -> isize;

unsafe extern "C" {
    fn process_vm_readv(process: u32, to: &Span, _: u64, from: &Span, _: u64, flags: u64) -> isize;
    fn process_vm_writev(process: u32, from: &Span, _: u64, to: &Span, _: u64, flags: u64)
    -> isize;
    fn mmap(at: u64, length: u64, protection: c_int, flags: c_int, file: c_int, from: i64) -> u64;
    fn munmap(at: u64, length: u64) -> c_int;
    pub fn mprotect(at: u64, length: u64, protection: c_int) -> c_int;
    fn fwrite(bytes: *const c_void, size: usize, count: usize, file: *mut c_void) -> usize;
    fn fflush(file: *mut c_void) -> c_int;
    static stdout: *mut c_void;
}

static HAS_MAPPINGS: AtomicBool = AtomicBool::new(false);

/// A forked child shares its parent's `__managed__` variables, until it makes room for its own.
pub fn forget_mappings() {
    let all = wire::MAPPED_ADDRESSES;
    if HAS_MAPPINGS.swap(false, Ordering::SeqCst) {
        // SAFETY: only the server maps anything there, and it is about to do so again.
        unsafe { munmap(all.start, all.end - all.start) };
    }
}

/// Returns a word and some bytes, or None if it cannot be done.
pub fn answer(Message { kind, words, mut bytes }: Message) -> Option<(u64, Vec<u8>)> {
    let mut word = 0;
    match (kind, &words[..]) {
        (wire::READ, &[address, length]) => {
            bytes = vec![0; length as usize];
            return transfer(&mut bytes, address, false).then_some((0, bytes));
        }
        (wire::WRITE, _) => {
            let mut rest = &mut bytes[..];
            for &[address, length] in words.as_chunks().0 {
                transfer(rest.split_off_mut(..length as usize)?, address, true).then_some(())?;
            }
        }
        (wire::KEEP, []) => word = bytes.leak().as_ptr() as u64,
        (wire::MAP, &[address, length]) => {
            const READ_AND_WRITE: c_int = 3;
            const SHARED_AND_ONLY_IF_FREE: c_int = 0x10_0001;
            let file =
                File::options().read(true).write(true).open(OsStr::from_bytes(&bytes)).ok()?;
            let (flags, file) = (SHARED_AND_ONLY_IF_FREE, file.as_raw_fd());
            // SAFETY: with these flags, nothing that is mapped already is replaced.
            let mapped = unsafe { mmap(address, length, READ_AND_WRITE, flags, file, 0) };
            (mapped == address).then_some(())?;
            HAS_MAPPINGS.store(true, Ordering::SeqCst);
        }
        // SAFETY: the server names only what it had mapped, and the program has now freed.
        (wire::UNMAP, &[address, length]) => _ = unsafe { munmap(address, length) },
        (wire::PROTECT, _) => {
            signals::unblock();
            for &[address, length, protection] in words.as_chunks().0 {
                signals::note_closed(address, length);
                // SAFETY: the server names only pages that are wholly CUDA's, and `signals` lifts
                // the protection when the program runs into it.
                unsafe { mprotect(address, length, protection as c_int) };
            }
        }
        // SAFETY: the bytes are alive, and `stdout` is C's. Going through its buffer keeps the
        // kernel's lines in order with the program's own.
        (wire::PRINT, []) => unsafe {
            fwrite(bytes.as_ptr().cast(), 1, bytes.len(), stdout);
            fflush(stdout);
        },
        (wire::EVALUATE, &[function, argument]) => {
            // SAFETY: the program gave this function, to be called with one integer.
            word = unsafe {
                std::mem::transmute::<u64, extern "C" fn(u64) -> u64>(function)(argument)
            };
        }
        (wire::VARIABLE, []) => {
            return Some((0, std::env::var_os(OsStr::from_bytes(&bytes))?.into_vec()));
        }
        _ => return None,
    }
    Some((word, Vec::new()))
}

fn transfer(ours: &mut [u8], address: u64, is_write: bool) -> bool {
    // Through this file, a process reaches even the pages that are closed to it.
    let force = |ours: &mut [u8]| {
        let memory = File::options().read(true).write(true).open("/proc/self/mem")?;
        if is_write {
            memory.write_all_at(ours, address)
        } else {
            memory.read_exact_at(ours, address)
        }
    };
    copy(ours, address, is_write)
        || signals::may_be_closed(address, ours.len() as u64) && force(ours).is_ok()
}

/// Linux does the copying, so that a bad pointer is an answer and not a crash.
fn copy(ours: &mut [u8], address: u64, is_write: bool) -> bool {
    const BAD_ADDRESS: i32 = 14;
    const MOST_AT_ONCE: usize = 1 << 30;
    let call: Transfer = if is_write { process_vm_writev } else { process_vm_readv };
    ours.chunks_mut(MOST_AT_ONCE).zip((address..u64::MAX).step_by(MOST_AT_ONCE)).all(
        |(ours, address)| {
            let (length, ours) = (ours.len(), ours.as_mut_ptr());
            let (local, remote) = (Span(ours as u64, length), Span(address, length));
            // SAFETY: one side is our own buffer, and the program passed the other for this purpose.
            let copied = unsafe { call(std::process::id(), &local, 1, &remote, 1, 0) };
            if copied >= 0 || io::Error::last_os_error().raw_os_error() == Some(BAD_ADDRESS) {
                return copied == length as isize;
            }
            // Some containers and emulators forbid those calls.
            let is_plausible = (4096..wire::DEVICE_ADDRESSES.start).contains(&address);
            let (from, to) = if is_write { (ours, address as _) } else { (address as _, ours) };
            // SAFETY: as above. A pointer that is wrong crashes the program, as in NVIDIA's driver.
            is_plausible.then(|| unsafe { std::ptr::copy(from, to, length) }).is_some()
        },
    )
}
