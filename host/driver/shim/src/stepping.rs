//! Watches bytes that share their pages with anything at all: the stack, the heap or a file's buffer.
//!
//! Such a page cannot just be closed, since a system call that needs it would fail. So the program
//! runs one instruction at a time, and the pages are opened for each that has other business there.
//! That is slow, and so lasts only for a while after each call.

use std::array::from_fn;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::requests::mprotect;
use crate::signals::{self, Action, Cause, Context, SEGMENTATION_FAULT, SINGLE_STEP, TRAP};
use crate::wire::{self, CLOSED, OPEN, PAGE};

const STEPS_AFTER_A_CALL: u32 = 50_000;
const STEPS_IN_ALL: u32 = 500_000;
/// By their numbers: `read`, `write`, `fstat`, `mmap`, `munmap`, `brk`, `ioctl`, `writev`,
/// `nanosleep`, `clock_gettime`, `clock_nanosleep`, `fstatat` and `getrandom`. Any other might
/// start a thread or a process, or change a handler, and ends the watch.
const HARMLESS_SYSTEM_CALLS: &[u64] = &[0, 1, 5, 9, 11, 12, 16, 20, 35, 228, 230, 262, 318];

/// Starts and ends, and then zeros. The handlers read them while pages of the heap are closed, so
/// they have a page to themselves.
#[repr(align(4096))]
struct PageOfRanges([u64; WORDS_IN_A_PAGE]);
const WORDS_IN_A_PAGE: usize = PAGE as usize / size_of::<u64>();

struct Watch {
    ranges: Vec<PageOfRanges>,
    protection: u64,
    /// The program's own handlers, and the signals that it blocks.
    previous: [(c_int, Action); 2],
    blocked: Option<u64>,
    is_over: bool,
}

/// While the program is stepped, only the handlers lock it.
static WATCH: Mutex<Option<Watch>> = Mutex::new(None);
static STEPS_LEFT: AtomicU32 = AtomicU32::new(0);
static STEPS_TAKEN: AtomicU32 = AtomicU32::new(0);

/// As a call returns. The words are pairs of a start and an end, and the process has one thread.
pub fn start(words: &[u64]) {
    let steps_before = STEPS_TAKEN.load(SeqCst);
    if words.is_empty() || steps_before > STEPS_IN_ALL {
        return;
    }
    words.as_chunks().0.iter().for_each(|&[start, end]| signals::note_closed(start, end - start));
    let page = |words: &[u64]| PageOfRanges(from_fn(|it| words.get(it).copied().unwrap_or(0)));
    let ranges = words.chunks(WORDS_IN_A_PAGE).map(page).collect();
    // A handler of the program's may have jumped out of the last watch.
    with_watch(Watch::end);
    use_own_stack();
    signals::unblock();
    let previous = [(TRAP, step as signals::Handler), (SEGMENTATION_FAULT, touch)]
        .map(|(signal, handler)| (signal, signals::replace(signal, &Action::apart(handler))));
    if let Ok(mut watch) = WATCH.lock() {
        *watch = Some(Watch { ranges, protection: OPEN, previous, blocked: None, is_over: false });
    }
    STEPS_LEFT.store(STEPS_AFTER_A_CALL, SeqCst);
    // SAFETY: it sets one flag, and the handler of the traps that follow is in place.
    unsafe {
        std::arch::asm!("pushfq", "or qword ptr [rsp], {}", "popfq", "nop", const SINGLE_STEP)
    };
    // An emulator may ignore the flag.
    if STEPS_TAKEN.load(SeqCst) == steps_before {
        with_watch(Watch::end);
    }
}

/// The watch ends at the next instruction.
pub fn stop() {
    STEPS_LEFT.store(0, SeqCst);
}

fn with_watch<T>(work: impl FnOnce(&mut Watch) -> T) -> Option<T> {
    WATCH.try_lock().ok()?.as_mut().filter(|watch| !watch.is_over).map(work)
}

/// The handlers cannot run on the program's stack, which may be closed.
fn use_own_stack() {
    const WORDS: usize = 1 << 17;
    static STACK: [AtomicU64; WORDS] = [const { AtomicU64::new(0) }; WORDS];
    unsafe extern "C" {
        fn sigaltstack(start_flags_and_size: &[usize; 3], old: usize) -> c_int;
    }
    // SAFETY: the memory lasts for good, and nothing else uses it.
    unsafe { sigaltstack(&[STACK.as_ptr() as usize, 0, size_of_val(&STACK)], 0) };
}

impl Watch {
    fn bytes(&self) -> impl Iterator<Item = Range<u64>> {
        let pairs = self.ranges.iter().flat_map(|page| page.0.as_chunks().0);
        pairs.map(|&[start, end]| start..end).take_while(|it| it.end != 0)
    }

    fn pages(&self) -> impl Iterator<Item = Range<u64>> {
        self.bytes().map(|it| it.start / PAGE * PAGE..it.end.next_multiple_of(PAGE))
    }

    fn protect(&mut self, protection: u64) {
        if std::mem::replace(&mut self.protection, protection) != protection {
            for pages in self.pages() {
                // SAFETY: they were writable, and are opened for whatever runs into them.
                unsafe { mprotect(pages.start, pages.end - pages.start, protection as c_int) };
            }
        }
    }

    /// It frees nothing, since the program may be inside `malloc`.
    fn end(&mut self) {
        self.protect(OPEN);
        self.previous.iter().for_each(|(signal, action)| _ = signals::replace(*signal, action));
        self.is_over = true;
    }

    fn end_in_handler(&mut self, context: &Context) {
        context.flags.fetch_and(!SINGLE_STEP, SeqCst);
        self.blocked.inspect(|&blocked| context.blocked.store(blocked, SeqCst));
        self.end();
    }
}

extern "C" fn step(_: c_int, _: &Cause, context: &Context) {
    const RAX: usize = 13;
    STEPS_TAKEN.fetch_add(1, SeqCst);
    let next = context.instruction.load(SeqCst) as *const u8;
    // SAFETY: the program is about to run these bytes, and an instruction that starts so has two.
    let is_system_call = unsafe { *next == 0x0f && *next.add(1) == 0x05 };
    let is_spent = STEPS_LEFT.try_update(SeqCst, SeqCst, |left| left.checked_sub(1)).is_err();
    with_watch(|watch| {
        if is_spent || is_system_call && !HARMLESS_SYSTEM_CALLS.contains(&context.registers[RAX]) {
            return watch.end_in_handler(context);
        }
        // Linux cannot deliver a signal onto a closed stack, so others wait until it is open.
        let blocked = *watch.blocked.get_or_insert(context.blocked.load(SeqCst));
        context
            .blocked
            .store(blocked | if is_system_call { 0 } else { !signals::OUR_SIGNALS }, SeqCst);
        watch.protect(if is_system_call { OPEN } else { CLOSED });
    });
}

extern "C" fn touch(_: c_int, &Cause { address, .. }: &Cause, context: &Context) {
    let is_watched = with_watch(|watch| {
        let is_watched = watch.bytes().any(|bytes| bytes.contains(&address));
        let is_ours = watch.protection == CLOSED && watch.pages().any(|it| it.contains(&address));
        // Any other fault happens again, under the handler that it is meant for.
        if is_ours && !is_watched {
            watch.protect(OPEN)
        } else {
            watch.end_in_handler(context)
        }
        is_watched
    });
    if is_watched == Some(true) {
        signals::report(context, wire::TOUCHING, &[address, 1, 0]);
    }
}
