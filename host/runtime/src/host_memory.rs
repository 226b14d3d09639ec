//! How much memory the host has left.

use crate::error::{Error, Result};
use crate::units::Size;

/// Refuses an allocation that would abort the process or have it killed.
///
/// # Errors
/// [`Error::OutOfMemory`], with what is free.
pub fn check_memory(bytes: usize) -> Result<()> {
    // Looking costs more than a small allocation does.
    if bytes < 16 << 20 {
        return Ok(());
    }
    let needed = Size(bytes as u64);
    if let Some(free) = free_memory().filter(|&free| free < bytes as u64) {
        let free = Size(free);
        return Err(Error::OutOfMemory(format!(
            "this needs {needed} of memory, and {free} is free"
        )));
    }
    // Reserving touches no page, so it is quick, and it fails under `ulimit -v`. On Windows,
    // which promises no more than it has, it fails whenever the memory is not there.
    let mut probe = Vec::<u8>::new();
    let reserved = probe.try_reserve_exact(bytes);
    std::hint::black_box(&probe);
    reserved.map_err(|_| {
        Error::OutOfMemory(format!("this needs {needed} of memory, over this process's limit"))
    })
}

/// What Linux has to give, or less in a container with a cap.
#[cfg(target_os = "linux")]
fn free_memory() -> Option<u64> {
    let number_after = |path: &str, label: &str| -> Option<u64> {
        let text = std::fs::read_to_string(path).ok()?;
        text.split_once(label)?.1.split_whitespace().next()?.parse().ok()
    };
    let available = number_after("/proc/meminfo", "MemAvailable:")? * 1024;
    let cap = number_after("/sys/fs/cgroup/memory.max", "").unwrap_or(u64::MAX);
    let used = number_after("/sys/fs/cgroup/memory.stat", "anon ").unwrap_or(0);
    Some(available.min(cap.saturating_sub(used)))
}

/// All of a Mac's memory, since it makes room by compressing and keeps little of it free.
#[cfg(target_os = "macos")]
fn free_memory() -> Option<u64> {
    let mut sysctl = std::process::Command::new("/usr/sbin/sysctl");
    let output = sysctl.args(["-n", "hw.memsize"]).output().ok()?;
    str::from_utf8(&output.stdout).ok()?.trim().parse().ok()
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn free_memory() -> Option<u64> {
    None
}
