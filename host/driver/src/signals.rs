//! A signal that is meant to end `exec` ends the program, so that the report is still written.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGTERM};
use signal_hook::flag;

const POLL: Duration = Duration::from_millis(50);
/// How long the program has to end by itself.
const GRACE: Duration = Duration::from_secs(3);

/// The one that has come, or zero.
pub struct Signals(Arc<AtomicUsize>);

impl Signals {
    /// Unlike ignoring a signal, catching it is not passed on to children.
    pub fn catch() -> io::Result<Self> {
        let received = Arc::<AtomicUsize>::default();
        // The terminal sends Ctrl-C to the program too.
        flag::register(SIGINT, Arc::default())?;
        flag::register_usize(SIGTERM, received.clone(), SIGTERM as usize)?;
        // Under `nohup` it is ignored, and stays so.
        if !is_ignored(SIGHUP) {
            flag::register_usize(SIGHUP, received.clone(), SIGHUP as usize)?;
        }
        Ok(Self(received))
    }

    /// Runs until the program has ended. Unpark the thread then.
    pub fn pass_on(&self, program: u32, has_ended: &AtomicBool) {
        while !has_ended.load(Ordering::SeqCst) {
            thread::park_timeout(POLL);
            let signal @ 1.. = self.0.load(Ordering::SeqCst) else { continue };
            // A shell or a build tool does not pass it on.
            let (mut family, start) = (family(program), Instant::now());
            family.iter().for_each(|&process| send(process, signal as i32));
            while !family.is_empty() && start.elapsed() < GRACE {
                thread::sleep(POLL);
                family.retain(|&process| is_running(process.into()));
            }
            return family.iter().for_each(|&process| send(process, SIGKILL));
        }
    }
}

pub fn is_running(process: u64) -> bool {
    fs::read_link(format!("/proc/{process}/exe")).is_ok()
}

/// Another thread's system calls would fail on a closed page, and a debugger would take the traps.
pub fn can_be_stepped(process: u64) -> bool {
    let field = |name| status_field(&process.to_string(), name).unwrap_or_default();
    field("Threads:") == "1" && field("TracerPid:") == "0"
}

fn status_field(process: &str, name: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.trim().to_owned()))
}

fn is_ignored(signal: i32) -> bool {
    let mask = status_field("self", "SigIgn:").and_then(|it| u64::from_str_radix(&it, 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 != 0)
}

/// A process, and all that descend from it.
fn family(first: u32) -> Vec<u32> {
    let with_parent = |entry: fs::DirEntry| -> Option<(u32, u32)> {
        let name = entry.file_name().into_string().ok()?;
        Some((name.parse().ok()?, status_field(&name, "PPid:")?.parse().ok()?))
    };
    let mut others: Vec<_> =
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(with_parent).collect();
    let mut family = vec![first];
    while let Some(child) = others.iter().position(|(_, parent)| family.contains(parent)) {
        family.push(others.swap_remove(child).0);
    }
    family
}

#[allow(unsafe_code)]
fn send(process: u32, signal: i32) {
    // SAFETY: this is its signature, and it touches no memory of ours.
    unsafe extern "C" {
        safe fn kill(process: u32, signal: i32) -> i32;
    }
    kill(process, signal);
}
