//! What the functions do, with the checks of each.

pub mod copies;
pub mod guards;
pub mod launch;
pub mod lifetime;
pub mod loading;
pub mod memory;
pub mod order;
pub mod verdicts;

/// `1 byte`, `4096 bytes`
fn counted(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
