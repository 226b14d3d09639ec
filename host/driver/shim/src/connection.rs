//! The process's one connection to the server. Its threads take turns on it.

use std::ffi::{c_int, c_long};
use std::io::BufReader;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, Once};

use crate::{caller, requests, signals, wire};

/// With the id of the process that made it, because a forked child needs one of its own.
static CONNECTION: Mutex<Option<(u32, BufReader<UnixStream>)>> = Mutex::new(None);

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
    fn syscall(number: c_long, ...) -> c_long;
}

/// Returns None if there is no server.
pub fn exchange(kind: u64, function: &str, words: &[u64]) -> Option<u64> {
    const GET_THREAD_ID: c_long = 186;
    // SAFETY: this system call takes no arguments and changes nothing.
    let thread = unsafe { syscall(GET_THREAD_ID) } as u64;
    // Before the lock is taken, since this may wait for Python's.
    let text = format!("{function}\n{}", caller::describe());
    let returned = converse(kind, &[&[thread], words].concat(), text.as_bytes())?;
    if let [_, callback, a, b, c] = returned[..] {
        // SAFETY: the program gave this function to be called with these arguments, or with the
        // first alone, which on x86-64 is the same call.
        unsafe { std::mem::transmute::<u64, extern "C" fn(u64, u64, u64)>(callback)(a, b, c) };
    }
    returned.first().copied()
}

fn converse(kind: u64, words: &[u64], bytes: &[u8]) -> Option<Vec<u64>> {
    let mut connection = CONNECTION.lock().ok()?;
    let process = std::process::id();
    if connection.as_ref().is_none_or(|(owner, _)| *owner != process) {
        let path = std::env::var_os(wire::SOCKET).filter(|_| kind == wire::CALL)?;
        *connection = Some((process, BufReader::new(UnixStream::connect(path).ok()?)));
        static HANDLERS: Once = Once::new();
        HANDLERS.call_once(|| {
            signals::install(|addresses| exchange(wire::TOUCHED, "the host", addresses) == Some(1));
            atexit(say_goodbye);
        });
    }
    let (_, socket) = connection.as_mut()?;
    wire::send(socket.get_mut(), kind, words, bytes).ok()?;
    loop {
        let message = wire::receive(socket).ok()?;
        if message.kind == wire::RETURN {
            return Some(message.words);
        }
        match requests::answer(message) {
            Some((word, bytes)) => wire::send(socket.get_mut(), wire::DONE, &[word], &bytes),
            None => wire::send(socket.get_mut(), wire::FAILED, &[], &[]),
        }
        .ok()?;
    }
}

/// What is still allocated after a crash is no leak, so the server has to know an orderly end.
extern "C" fn say_goodbye() {
    converse(wire::EXITING, &[0], b"exit");
}
