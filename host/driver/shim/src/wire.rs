//! What the shim and the server say to each other. Both compile this file.
//!
//! The shim opens an exchange, answers any number of requests, and is then given a [`RETURN`].

use std::io::{self, Read, Write};
use std::ops::Range;

/// The environment variable that holds the path of the server's socket.
pub const SOCKET: &str = "WARPLAB_SOCKET";
/// No function that is implemented takes more.
pub const ARGUMENTS: usize = 23;
/// Of CUDA, times 1,000.
pub const VERSION: u32 = 13_000;
/// Where pinned and managed memory is mapped. Linux puts nothing of its own here.
pub const MAPPED_ADDRESSES: Range<u64> = 0x1100 << 32..0x5000 << 32;
/// Past the end of what a process can address.
pub const DEVICE_ADDRESSES: Range<u64> = 1 << 47..1 << 60;

pub const PAGE: u64 = 4096;
// A page's protections, as for `mprotect`.
pub const CLOSED: u64 = 0;
#[allow(dead_code, reason = "the shim only passes it on")]
pub const READ_ONLY: u64 = 1;
pub const OPEN: u64 = 3;

// These open an exchange. The words start with the thread's id. The bytes are lines: a function's
// name, the caller's language, and then its frames as `file:line:column`.
/// The other words are the arguments. After the flags, it returns any number of `[start, end]`:
/// bytes that the program must not touch yet, on pages that it has other uses for.
pub const CALL: u64 = 0;
/// A segmentation fault, on one of the other words. Returns one of the three below.
pub const TOUCHED: u64 = 1;
pub const CRASH: u64 = 0;
#[allow(dead_code, reason = "the shim need not tell it from the others")]
pub const GO_ON: u64 = 1;
/// Go on for one instruction, and then say `STEPPED`.
pub const STEP: u64 = 2;
pub const STEPPED: u64 = 2;
pub const EXITING: u64 = 3;
/// `[address, length, is_store]`, of memory that the program, or Linux for it, is about to touch.
pub const TOUCHING: u64 = 4;
/// The last host function has returned. The word is how many threads are in a call. Returns the
/// next function and its three arguments after the flags, if one is due.
pub const NEXT_CALLBACK: u64 = 5;
/// The process is the child of one that had initialised CUDA.
pub const FORKED: u64 = 6;
/// The bytes name a program that is started without the way to the server.
pub const LOST: u64 = 7;

/// `[value, flags]`, with these flags.
pub const RETURN: u64 = 8;
pub const CALL_AGAIN: u64 = 1;
pub const IS_INITIALISED: u64 = 2;
/// Start a thread that asks for `NEXT_CALLBACK`, until that is answered without `CALL_AGAIN`.
pub const START_CALLBACKS: u64 = 4;

// Requests.
/// `[address, length]`, answered with the bytes.
pub const READ: u64 = 9;
/// Any number of `[address, length]`, and the bytes of all.
pub const WRITE: u64 = 10;
/// Bytes to keep for good, answered with `[address]`.
pub const KEEP: u64 = 11;
/// `[address, length]` and the path of a file to map there.
pub const MAP: u64 = 12;
/// `[address, length]`
pub const UNMAP: u64 = 13;
/// Any number of `[address, length, protection]`.
pub const PROTECT: u64 = 14;
/// Bytes for the program's standard output.
pub const PRINT: u64 = 15;
/// `[function, argument]`, answered with `[result]`.
pub const EVALUATE: u64 = 16;
/// The name of an environment variable, answered with its value.
pub const VARIABLE: u64 = 17;

// Answers.
pub const DONE: u64 = 18;
pub const FAILED: u64 = 19;

pub struct Message {
    pub kind: u64,
    pub words: Vec<u64>,
    pub bytes: Vec<u8>,
}

pub fn send(to: &mut impl Write, kind: u64, words: &[u64], bytes: &[u8]) -> io::Result<()> {
    let header = [kind, words.len() as u64, bytes.len() as u64];
    let message = [&self::bytes(&header), &self::bytes(words), bytes].concat();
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

pub fn bytes(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// As many whole words as the bytes hold.
pub fn words(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect()
}
