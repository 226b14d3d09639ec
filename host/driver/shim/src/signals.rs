//! Tells the server when the program touches memory that is the GPU's, for now or for good.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, AtomicU64, AtomicUsize, Ordering};

use crate::wire;

pub const TRAP: c_int = 5;
pub const SEGMENTATION_FAULT: c_int = 11;
pub const OUR_SIGNALS: u64 = 1 << (TRAP - 1) | 1 << (SEGMENTATION_FAULT - 1);
/// With this flag, the processor traps after each instruction.
pub const SINGLE_STEP: u64 = 1 << 8;

pub type Handler = extern "C" fn(c_int, &Cause, &Context);

/// `struct sigaction`
#[repr(C)]
#[derive(Default)]
pub struct Action {
    /// 0 and 1 stand for the default and for ignoring it.
    handler: usize,
    blocked: [u64; 16],
    flags: c_int,
    restorer: usize,
}

impl Action {
    fn new(handler: Handler) -> Self {
        const WITH_DETAILS: c_int = 4;
        Self { handler: handler as usize, flags: WITH_DETAILS, ..Self::default() }
    }

    /// It runs on the thread's other stack, and no signal interrupts it.
    pub fn apart(handler: Handler) -> Self {
        const ON_OTHER_STACK: c_int = 0x800_0000;
        let plain = Self::new(handler);
        Self { flags: plain.flags | ON_OTHER_STACK, blocked: [u64::MAX; 16], ..plain }
    }
}

/// The start of `siginfo_t`.
#[repr(C)]
pub struct Cause {
    numbers: [c_int; 4],
    pub address: u64,
}

/// The start of `ucontext_t`.
#[repr(C)]
pub struct Context {
    header: [u64; 5],
    pub registers: [u64; 16],
    /// The address of the instruction that failed. The unwinder reads it behind the compiler's back.
    pub instruction: AtomicU64,
    pub flags: AtomicU64,
    other_state: [u64; 14],
    /// The signals that will be blocked when the handler returns.
    pub blocked: AtomicU64,
}

unsafe extern "C" {
    /// The C library's other name for it, which this library does not hide.
    #[link_name = "__sigaction"]
    fn sigaction(signal: c_int, new: &Action, old: &mut Action) -> c_int;
    fn pthread_sigmask(how: c_int, set: &[u64; 16], old: usize) -> c_int;
    safe fn raise(signal: c_int) -> c_int;
}

/// Sends the server a message of some kind, and returns its answer.
type Report = fn(u64, &[u64]) -> u64;

static REPORT: OnceLock<Report> = OnceLock::new();
/// The program's own handler and its flags, for a trap and a segmentation fault, once ours stand in.
static THEIRS: [OnceLock<(AtomicUsize, AtomicI32)>; 2] = [const { OnceLock::new() }; 2];

thread_local! {
    static IS_STEPPING: Cell<bool> = const { Cell::new(false) };
}

/// The bounds of the pages that the server has ever closed, among those that it has mapped and
/// among those that the program has registered.
static CLOSED: [[AtomicU64; 2]; 2] = [const { [AtomicU64::new(u64::MAX), AtomicU64::new(0)] }; 2];

pub fn note_closed(address: u64, length: u64) {
    let [start, end] = &CLOSED[usize::from(wire::MAPPED_ADDRESSES.contains(&address))];
    start.fetch_min(address, Ordering::SeqCst);
    end.fetch_max(address + length, Ordering::SeqCst);
}

pub fn may_be_closed(address: u64, length: u64) -> bool {
    CLOSED.iter().any(|[start, end]| {
        address < end.load(Ordering::SeqCst)
            && start.load(Ordering::SeqCst) < address.saturating_add(length)
    })
}

pub fn install(report: Report) {
    let _ = REPORT.set(report);
    catch(SEGMENTATION_FAULT, handle);
}

fn catch(signal: c_int, handler: Handler) {
    THEIRS[usize::from(signal != TRAP)].get_or_init(|| {
        let Action { handler, flags, .. } = replace(signal, &Action::new(handler));
        (handler.into(), flags.into())
    });
}

fn theirs(signal: c_int) -> Option<&'static (AtomicUsize, AtomicI32)> {
    THEIRS[[TRAP, SEGMENTATION_FAULT].iter().position(|&it| it == signal)?].get()
}

pub fn is_caught(signal: c_int) -> bool {
    theirs(signal).is_some()
}

/// `sigaction` for a signal that is caught here. A test framework or a crash reporter may set its
/// handler at any time, and must not be given the faults on closed pages.
pub extern "C" fn set_action(signal: c_int, new: Option<&Action>, old: *mut Action) -> c_int {
    let Some((handler, flags)) = theirs(signal) else { return -1 };
    let (was, had) = (handler.load(Ordering::SeqCst), flags.load(Ordering::SeqCst));
    if let Some(new) = new {
        handler.store(new.handler, Ordering::SeqCst);
        flags.store(new.flags, Ordering::SeqCst);
    }
    if !old.is_null() {
        // SAFETY: the program gives room for an action.
        unsafe { old.write(Action { handler: was, flags: had, ..Action::default() }) };
    }
    0
}

/// The same for `signal`.
pub extern "C" fn set_handler(signal: c_int, handler: usize) -> usize {
    let mut old = Action::default();
    set_action(signal, Some(&Action { handler, ..Action::default() }), &mut old);
    old.handler
}

/// A thread that blocks every signal would be killed by a closed page.
pub fn unblock() {
    const UNBLOCK: c_int = 1;
    let mut set = [0; 16];
    set[0] = OUR_SIGNALS;
    // SAFETY: the set is laid out as glibc's.
    unsafe { pthread_sigmask(UNBLOCK, &set, 0) };
}

/// Returns the action that the signal had.
pub fn replace(signal: c_int, action: &Action) -> Action {
    let mut previous = Action::default();
    // SAFETY: both are laid out as glibc's, and an action's handler takes what its flags give it.
    unsafe { sigaction(signal, action, &mut previous) };
    previous
}

/// Tells the server of the instruction that has failed, and returns its answer.
pub fn report(context: &Context, kind: u64, words: &[u64]) -> u64 {
    // A backtrace takes each address for one just after a call, and looks a byte before it.
    context.instruction.fetch_add(1, Ordering::SeqCst);
    let answer = REPORT.get().map_or(wire::CRASH, |report| report(kind, words));
    context.instruction.fetch_sub(1, Ordering::SeqCst);
    answer
}

extern "C" fn finish_step(signal: c_int, cause: &Cause, context: &Context) {
    if !IS_STEPPING.replace(false) {
        return pass_on(signal, cause, context);
    }
    context.flags.fetch_and(!SINGLE_STEP, Ordering::SeqCst);
    REPORT.get().inspect(|report| _ = report(wire::STEPPED, &[]));
}

/// It allocates and locks, which a handler may not do in general. But it does so only for the GPU's
/// addresses, which neither the allocator nor this library touches.
extern "C" fn handle(signal: c_int, cause: &Cause, context: &Context) {
    let is_device = |address: &u64| wire::DEVICE_ADDRESSES.contains(address);
    // For an address that no process can have, the processor does not say which it was.
    let is_in_a_register = cause.address == 0 && context.registers.iter().any(is_device);
    if is_in_a_register
        || is_device(&cause.address)
        || wire::MAPPED_ADDRESSES.contains(&cause.address)
        || may_be_closed(cause.address, 1)
    {
        let addresses = if is_in_a_register { &context.registers[..] } else { &[cause.address] };
        let answer = report(context, wire::TOUCHED, addresses);
        if answer == wire::STEP {
            catch(TRAP, finish_step);
            IS_STEPPING.set(true);
            context.flags.fetch_or(SINGLE_STEP, Ordering::SeqCst);
        }
        if answer != wire::CRASH {
            return;
        }
    }
    pass_on(signal, cause, context);
}

fn pass_on(signal: c_int, cause: &Cause, context: &Context) {
    const ONLY_ONCE: c_int = 1 << 31;
    let handler =
        theirs(signal).map(|(handler, flags)| match flags.load(Ordering::SeqCst) & ONLY_ONCE {
            0 => handler.load(Ordering::SeqCst),
            _ => handler.swap(0, Ordering::SeqCst),
        });
    match handler.unwrap_or(0) {
        0 | 1 => {
            replace(signal, &Action::default());
            raise(signal);
        }
        // SAFETY: it was installed as this signal's handler, so it takes these or just the first.
        other => unsafe { std::mem::transmute::<usize, Handler>(other)(signal, cause, context) },
    }
}
