//! Reads the host's memory for the simulator, a page at a time, as a kernel first touches it.
//!
//! That happens on the launch's own threads, while the program waits for the call in hand.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use warplab_sim::Source;

use crate::status::{Result, require};
use crate::wire;

/// Well within what a process may have open.
const MOST_OPEN_FILES: usize = 64;

#[derive(Clone)]
pub struct Fetcher(Arc<Mutex<State>>);

struct State {
    socket: UnixStream,
    files: HashMap<PathBuf, File>,
    has_failed: bool,
}

impl Fetcher {
    pub fn new(socket: UnixStream) -> Self {
        Self(Arc::new(Mutex::new(State { socket, files: HashMap::new(), has_failed: false })))
    }

    /// For the memory at this address, and the file that it is mapped from, if any.
    pub fn source(&self, start: u64, file: Option<PathBuf>) -> Source {
        let fetcher = self.clone();
        Arc::new(move |offset, bytes| {
            let mut state = fetcher.state();
            let outcome = match &file {
                Some(path) => state.read_file(path, offset as u64, bytes),
                None => state.ask_program(start + offset as u64, bytes),
            };
            state.has_failed |= outcome.is_err();
        })
    }

    /// After a launch. It fails if the program had given up memory that the kernel touched.
    pub fn finish(&self) -> Result {
        let mut state = self.state();
        state.files.clear();
        require(!std::mem::take(&mut state.has_failed))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn read_file(&mut self, path: &Path, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        if !self.files.contains_key(path) {
            if self.files.len() == MOST_OPEN_FILES {
                self.files.clear();
            }
            self.files.insert(path.to_owned(), File::open(path)?);
        }
        self.files[path].read_exact_at(bytes, offset)
    }

    fn ask_program(&mut self, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        wire::send(&mut self.socket, wire::READ, &[address, bytes.len() as u64], &[])?;
        // A refusal has no bytes.
        io::Read::read_exact(&mut &wire::receive(&mut self.socket)?.bytes[..], bytes)
    }
}
