//! What the shim and the server say to each other. Both compile this file.
//!
//! The shim opens an exchange, answers any number of requests, and is then given a [`RETURN`].

use std::io::{self, Read, Write};
use std::ops::Range;

/// The environment variable that holds the path of the server's socket.
pub const SOCKET: &str = "WARPLAB_SOCKET";
/// No function that is implemented takes more.
pub const ARGUMENTS: usize = 13;
/// Where pinned and managed memory is mapped. Linux puts nothing of its own here.
pub const MAPPED_ADDRESSES: Range<u64> = 0x1100 << 32..0x5000 << 32;
/// Past the end of what a process can address.
pub const DEVICE_ADDRESSES: Range<u64> = 1 << 47..1 << 60;

// These open an exchange. The words start with the thread's id. The bytes are lines: a function's
// name, the caller's language, and then its frames as `file:line:column`.
/// The other words are the arguments.
pub const CALL: u64 = 0;
/// A segmentation fault, on one of the other words. Returns whether to try the access again.
pub const TOUCHED: u64 = 1;
pub const EXITING: u64 = 2;

/// `[value]`, and then perhaps a function to call and its three arguments.
pub const RETURN: u64 = 3;

// Requests.
/// `[address, length]`, answered with the bytes.
pub const READ: u64 = 4;
/// Any number of `[address, length]`, and the bytes of all.
pub const WRITE: u64 = 5;
/// Bytes to keep for good, answered with `[address]`.
pub const KEEP: u64 = 6;
/// `[address, length]` and the path of a file to map there.
pub const MAP: u64 = 7;
/// `[address, length]`
pub const UNMAP: u64 = 8;
/// Any number of `[address, length, protection]`, as for `mprotect`.
pub const PROTECT: u64 = 9;
/// Bytes for the program's standard output.
pub const PRINT: u64 = 10;
/// `[function, argument]`, answered with `[result]`.
pub const EVALUATE: u64 = 11;

// Answers.
pub const DONE: u64 = 12;
pub const FAILED: u64 = 13;

pub struct Message {
    pub kind: u64,
    pub words: Vec<u64>,
    pub bytes: Vec<u8>,
}

pub fn send(to: &mut impl Write, kind: u64, words: &[u64], bytes: &[u8]) -> io::Result<()> {
    let mut message = Vec::with_capacity(8 * (3 + words.len()) + bytes.len());
    for word in [kind, words.len() as u64, bytes.len() as u64].iter().chain(words) {
        message.extend_from_slice(&word.to_le_bytes());
    }
    message.extend_from_slice(bytes);
    to.write_all(&message)
}

pub fn receive(from: &mut impl Read) -> io::Result<Message> {
    let mut take = |length: u64| {
        let mut bytes = vec![0; length as usize];
        from.read_exact(&mut bytes).map(|()| bytes)
    };
    let header = words(&take(24)?);
    Ok(Message { kind: header[0], words: words(&take(8 * header[1])?), bytes: take(header[2])? })
}

/// As many whole words as the bytes hold.
pub fn words(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect()
}
