//! The process's one connection to the server. Its threads take turns on it.

use std::cell::Cell;
use std::ffi::{OsString, c_int, c_long};
use std::io::BufReader;
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::sync::{Mutex, Once, OnceLock};
use std::time::Duration;
use std::{ptr, thread};

use crate::{caller, requests, signals, stepping, wire};

/// Between two tries at something that waits for a callback, or that a callback waits for.
const PAUSE: Duration = Duration::from_micros(200);

/// Read as the library loads, since the program may clear its environment.
pub static SOCKET_PATH: OnceLock<Option<OsString>> = OnceLock::new();
/// How many threads are in the middle of a call.
static CALLERS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static IS_IN_SHIM: Cell<bool> = const { Cell::new(false) };
}

/// A forked child gets one of its own. Its parent's may be locked by a thread that it lacks.
#[derive(Default)]
struct Connection {
    process: u32,
    socket: Mutex<Option<BufReader<UnixStream>>>,
    /// The calls by which nvcc's code announced its kernels before `main`. A child repeats them.
    registrations: Mutex<Vec<(Vec<u64>, String)>>,
    is_initialised: AtomicBool,
}

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
    fn syscall(number: c_long, ...) -> c_long;
}

fn current() -> &'static Connection {
    static CURRENT: AtomicPtr<Connection> = AtomicPtr::new(ptr::null_mut());
    let (known, process) = (CURRENT.load(SeqCst), std::process::id());
    // SAFETY: it is null, or was leaked below.
    let parent = match unsafe { known.as_ref() } {
        Some(own) if own.process == process => return own,
        parent => parent,
    };
    let registrations = parent.and_then(|it| Some(it.registrations.try_lock().ok()?.clone()));
    let own = Connection {
        process,
        registrations: registrations.unwrap_or_default().into(),
        is_initialised: parent.is_some_and(|it| it.is_initialised.load(SeqCst)).into(),
        ..Connection::default()
    };
    // If another thread was quicker, its connection serves.
    let _ = CURRENT.compare_exchange(known, Box::leak(own.into()), SeqCst, SeqCst);
    current()
}

pub fn is_in_shim() -> bool {
    IS_IN_SHIM.get()
}

/// Returns the value and the words after the flags, or None if there is no server.
pub fn exchange(kind: u64, function: &str, words: &[u64]) -> Option<(u64, Vec<u64>)> {
    let connection = current();
    let is_registration = function.starts_with("__cudaRegister");
    let caller = || if is_registration { String::new() } else { caller::describe() };
    // Before the lock is taken, since this may wait for Python's.
    let text = format!("{function}\n{}", in_call(caller));
    loop {
        let mut returned = in_call(|| connection.converse(kind, words, &text))?;
        let &[value, flags, ..] = &returned[..] else { return None };
        connection.is_initialised.fetch_or(flags & wire::IS_INITIALISED != 0, SeqCst);
        if flags & wire::START_CALLBACKS != 0 {
            thread::spawn(make_callbacks);
        }
        if flags & wire::CALL_AGAIN != 0 {
            thread::sleep(PAUSE);
            continue;
        }
        if is_registration {
            connection.registrations.lock().ok()?.push((words.to_vec(), text));
        }
        return Some((value, returned.split_off(2)));
    }
}

fn in_call<T>(work: impl FnOnce() -> T) -> T {
    stepping::stop();
    let was_in_shim = IS_IN_SHIM.replace(true);
    CALLERS.fetch_add(1, SeqCst);
    let result = work();
    CALLERS.fetch_sub(1, SeqCst);
    IS_IN_SHIM.set(was_in_shim);
    result
}

/// The thread that calls the program's host functions, for as long as any are outstanding.
fn make_callbacks() {
    loop {
        let callers = CALLERS.load(SeqCst);
        match in_call(|| current().converse(wire::NEXT_CALLBACK, &[callers], "")).as_deref() {
            // SAFETY: the program gave this function to be called with these arguments, or with
            // the first alone, which on x86-64 is the same call.
            Some(&[_, _, function, a, b, c]) => unsafe {
                std::mem::transmute::<u64, extern "C" fn(u64, u64, u64)>(function)(a, b, c)
            },
            Some(&[_, flags]) if flags & wire::CALL_AGAIN != 0 => thread::sleep(PAUSE),
            _ => return,
        }
    }
}

impl Connection {
    fn converse(&self, kind: u64, words: &[u64], text: &str) -> Option<Vec<u64>> {
        let mut socket = self.socket.lock().ok()?;
        if socket.is_none() && kind == wire::CALL {
            *socket = self.open();
        }
        converse(socket.as_mut()?, kind, words, text)
    }

    fn open(&self) -> Option<BufReader<UnixStream>> {
        static HANDLERS: Once = Once::new();
        let Some(mut socket) = connect() else {
            static COMPLAINT: Once = Once::new();
            let complaint = "warplab: this process cannot reach the simulator, so it has no GPU";
            COMPLAINT.call_once(|| eprintln!("{complaint}"));
            return None;
        };
        HANDLERS.call_once(|| {
            signals::install(|kind, words| {
                exchange(kind, "the host", words).map_or(wire::CRASH, |(answer, _)| answer)
            });
            atexit(say_goodbye);
        });
        if self.is_initialised.load(SeqCst) {
            converse(&mut socket, wire::FORKED, &[], "")?;
        } else {
            requests::forget_mappings();
            for (words, text) in self.registrations.lock().ok()?.iter() {
                converse(&mut socket, wire::CALL, words, text)?;
            }
        }
        Some(socket)
    }
}

fn connect() -> Option<BufReader<UnixStream>> {
    UnixStream::connect(SOCKET_PATH.get()?.as_ref()?).ok().map(BufReader::new)
}

/// Says one thing on a connection of its own, which is safe between `fork` and `exec`.
pub fn tell(kind: u64, text: &str) {
    connect().and_then(|mut socket| converse(&mut socket, kind, &[], text));
}

fn converse(
    socket: &mut BufReader<UnixStream>,
    kind: u64,
    words: &[u64],
    text: &str,
) -> Option<Vec<u64>> {
    const GET_THREAD_ID: c_long = 186;
    // SAFETY: this system call takes no arguments and changes nothing.
    let thread = unsafe { syscall(GET_THREAD_ID) } as u64;
    wire::send(socket.get_mut(), kind, &[&[thread], words].concat(), text.as_bytes()).ok()?;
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
    in_call(|| current().converse(wire::EXITING, &[], "exit"));
}
