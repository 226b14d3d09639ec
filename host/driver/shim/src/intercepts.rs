//! Functions of other libraries that the shim looks at, and then passes on.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::loader::{NEXT, Strings, dlsym, loaded, true_dlsym};
use crate::{connection, nvrtc, signals, wire};

// Each name stores its arguments, calls its hook, and jumps to the function that the hook returns.
std::arch::global_asm!(
    ".macro intercept hook, names:vararg",
    ".irp name, \\names",
    ".pushsection .data",
    ".balign 8",
    "4: .quad 0, \\hook",
    ".asciz \"\\name\"",
    ".popsection",
    ".globl \\name",
    ".type \\name, @function",
    "\\name: lea r11, [rip + 4b]",
    "jmp 5f",
    ".endr",
    ".endm",
    "intercept {before}, read, pread, pread64, recv, recvfrom, __read_chk, __pread_chk, __pread64_chk",
    "intercept {before}, __recv_chk, __recvfrom_chk, getrandom, getentropy",
    "intercept {before}, write, pwrite, pwrite64, send, sendto",
    "intercept {before}, readv, preadv, preadv64, preadv2, preadv64v2, recvmsg",
    "intercept {before}, writev, pwritev, pwritev64, pwritev2, pwritev64v2, sendmsg",
    "intercept {before}, fread, fread_unlocked, __fread_chk, fwrite, fwrite_unlocked",
    "intercept {before}, execv, execvp, execl, execlp, execle, execve, execvpe",
    "intercept {before}, posix_spawn, posix_spawnp, system, popen",
    "intercept {before}, sigaction, signal",
    "intercept {before}, nvrtcCompileProgram",
    "intercept {before_lookup}, dlsym",
    "5: .cfi_startproc",
    ".irp register, rax, r9, r8, rcx, rdx, rsi, rdi",
    "push \\register",
    ".cfi_adjust_cfa_offset 8",
    ".endr",
    "mov rdi, r11",
    "mov rsi, rsp",
    "call qword ptr [r11 + 8]",
    "mov r11, rax",
    ".irp register, rdi, rsi, rdx, rcx, r8, r9, rax",
    "pop \\register",
    ".cfi_adjust_cfa_offset -8",
    ".endr",
    "jmp r11",
    ".cfi_endproc",
    before = sym before,
    before_lookup = sym before_lookup,
);

/// The hook and the name follow it.
type Original = AtomicPtr<c_void>;

unsafe extern "C" {
    static environ: Strings;
}

unsafe extern "C" fn before(original: *const Original, arguments: *mut [usize; 6]) -> *mut c_void {
    // SAFETY: the assembly above lays them out so.
    let (original, name) = unsafe { (&*original, CStr::from_ptr(original.add(2).cast())) };
    // SAFETY: the arguments are what each function's manual says that they are.
    unsafe {
        let [a, b, c, d, _, f] = *arguments;
        match name.to_bytes() {
            b"fread" | b"fread_unlocked" => touching(a, b.saturating_mul(c), true),
            b"__fread_chk" => touching(a, c.saturating_mul(d), true),
            b"fwrite" | b"fwrite_unlocked" => touching(a, b.saturating_mul(c), false),
            b"getrandom" | b"getentropy" => touching(a, b, true),
            b"readv" | b"preadv" | b"preadv64" | b"preadv2" | b"preadv64v2" => {
                touching_each(b, c, true)
            }
            b"writev" | b"pwritev" | b"pwritev64" | b"pwritev2" | b"pwritev64v2" => {
                touching_each(b, c, false)
            }
            name @ (b"recvmsg" | b"sendmsg") => {
                if let Some(&[_, _, list, count]) = (b as *const [usize; 4]).as_ref() {
                    touching_each(list, count, name == b"recvmsg");
                }
            }
            b"write" | b"pwrite" | b"pwrite64" | b"send" | b"sendto" => touching(b, c, false),
            b"execv" | b"execvp" | b"execl" | b"execlp" | b"system" | b"popen" => {
                starting(a as _, environ)
            }
            b"execle" => {
                // The seventh argument follows `rax` and the return address.
                let nth = |n: usize| *arguments.cast::<usize>().add(if n < 6 { n } else { n + 2 });
                let before_null = (1..).take_while(|&n| nth(n) != 0).count();
                starting(a as _, nth(before_null + 2) as _)
            }
            b"sigaction" if signals::is_caught(a as _) => return signals::set_action as _,
            b"signal" if signals::is_caught(a as _) => return signals::set_handler as _,
            b"sigaction" | b"signal" => {}
            b"execve" | b"execvpe" => starting(a as _, c as _),
            b"posix_spawn" | b"posix_spawnp" => starting(b as _, f as _),
            b"nvrtcCompileProgram" => {
                [(*arguments)[1], (*arguments)[2]] = nvrtc::with_lines(b as i32, c as _)
            }
            _ => touching(b, c, true),
        }
    }
    if original.load(Ordering::Relaxed).is_null() {
        original.store(find(name), Ordering::Relaxed);
    }
    original.load(Ordering::Relaxed)
}

/// A sanitiser looks functions up before it can serve any, so this calls none of the C library's.
unsafe extern "C" fn before_lookup(_: *const Original, arguments: &[usize; 6]) -> *mut c_void {
    let [library, name] = [arguments[0] as *mut c_void, arguments[1] as _];
    let mut wanted = nvrtc::COMPILE.to_bytes_with_nul().iter().enumerate();
    // SAFETY: the name is a C string, and this stops at its NUL or before.
    let is_wanted = wanted.all(|(at, &byte)| unsafe { *name.cast::<u8>().add(at) } == byte);
    // A search of the whole process comes to the name above by itself.
    if is_wanted && !library.is_null() && library != NEXT {
        nvrtc::look_up as _
    } else {
        true_dlsym() as _
    }
}

/// It is in the next library that has one, unless that was loaded privately or before this one.
fn find(name: &CStr) -> *mut c_void {
    let named = [c"libc.so.6", c"libnvrtc.so.13", c"libnvrtc.so.12"].into_iter().filter_map(loaded);
    // SAFETY: each is a library's handle, and the name is a C string.
    let mut found = [NEXT].into_iter().chain(named).map(|it| unsafe { dlsym(it, name.as_ptr()) });
    found.find(|function| !function.is_null()).unwrap_or(missing as _)
}

/// For a program that looks for NVRTC among what it has loaded. It returns "internal error".
extern "C" fn missing() -> i32 {
    11
}

/// Linux answers a closed page with EFAULT and not with a signal, so the server is asked beforehand.
fn touching(address: usize, bytes: usize, is_store: bool) {
    if bytes > 0
        && signals::may_be_closed(address as u64, bytes as u64)
        && !connection::is_in_shim()
    {
        let words = [address as u64, bytes as u64, is_store.into()];
        connection::exchange(wire::TOUCHING, "the host", &words);
    }
}

/// The same for a list of `struct iovec`.
unsafe fn touching_each(list: usize, count: usize, is_store: bool) {
    const LONGEST_LIST: u32 = 1024;
    if list != 0 && count as u32 <= LONGEST_LIST {
        // SAFETY: the caller gives so many.
        let spans =
            unsafe { std::slice::from_raw_parts(list as *const [usize; 2], count as u32 as usize) };
        spans.iter().for_each(|&[at, bytes]| touching(at, bytes, is_store));
    }
}

/// Reports a program that is started without the variables which lead it to the simulator.
unsafe fn starting(program: *const c_char, mut environment: Strings) {
    let (mut has_socket, mut has_library) = (false, false);
    // SAFETY: the caller gives a list of C strings that ends with null, or else null.
    while let Some(&entry) = unsafe { environment.as_ref() }.filter(|entry| !entry.is_null()) {
        // SAFETY: as above, and this one is not the last.
        let entry = unsafe { CStr::from_ptr(entry) }.to_bytes();
        has_socket |= entry.starts_with(wire::SOCKET.as_bytes());
        has_library |= entry.starts_with(b"LD_") && entry.windows(7).any(|it| it == b"warplab");
        environment = environment.wrapping_add(1);
    }
    if !(has_socket && has_library || program.is_null()) {
        // SAFETY: the caller gives a C string.
        connection::tell(wire::LOST, &unsafe { CStr::from_ptr(program) }.to_string_lossy());
    }
}
