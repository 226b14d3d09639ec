//! What the functions do, with the checks of each.
//!
//! Each module uses only those above it:
//!
//! | module | job |
//! | --- | --- |
//! | `guards` | closes pages to the host while work uses them |
//! | `capture` | what may be done while a stream fills a graph |
//! | `order` | finds races between pieces of work, and lets the host wait |
//! | `memory`, `loading` | allocations; modules |
//! | `copies`, `products`, `arguments`, `verdicts`, `rehearsals`, `repeats`, `launch` | check an operation when it is asked for, and do it when its turn comes |
//! | `queue`, `graphs` | give operations their turns |
//! | `lifetime` | the end of a context or of the process |

pub mod arguments;
pub mod capture;
pub mod copies;
pub mod graphs;
pub mod guards;
pub mod launch;
pub mod lifetime;
pub mod loading;
pub mod memory;
pub mod order;
pub mod products;
pub mod queue;
pub mod rehearsals;
pub mod repeats;
pub mod verdicts;

/// `1 byte`, `4096 bytes`
fn counted(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
