//! The process at the other end of a connection, and its memory.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use crate::fetching::Fetcher;
use crate::status::{Result, Status, require};
use crate::wire::{self, Message, PAGE};

pub const MAX_LIST_LENGTH: u64 = 1 << 24;
/// A text that is longer has lost its NUL.
const MAX_TEXT_BYTES: usize = 256 << 20;

pub struct Program {
    socket: BufReader<UnixStream>,
    /// Pinned and managed memory is files that the program maps, so it can be reached from here
    /// even while its pages are closed to the program. Their paths start with this.
    prefix: PathBuf,
    /// The length of each, by its address.
    mappings: BTreeMap<u64, u64>,
    kept: HashMap<String, u64>,
    /// The pages read during this call. Its small reads are mostly of one or two, on the stack.
    pages: HashMap<u64, Vec<u8>>,
    pub fetcher: Fetcher,
}

impl Program {
    pub fn new(socket: UnixStream, prefix: PathBuf) -> io::Result<Self> {
        let ((mappings, kept, pages), fetcher) =
            (Default::default(), Fetcher::new(socket.try_clone()?));
        Ok(Self { socket: BufReader::new(socket), prefix, mappings, kept, pages, fetcher })
    }

    /// None once the process has ended.
    pub fn next_exchange(&mut self) -> Option<Message> {
        self.pages.clear();
        wire::receive(&mut self.socket).ok()
    }

    pub fn end_exchange(&mut self, words: &[u64]) {
        let _ = wire::send(self.socket.get_mut(), wire::RETURN, words, &[]);
    }

    /// What the shim cannot do is a bad pointer's fault.
    pub fn ask(&mut self, kind: u64, words: &[u64], bytes: &[u8]) -> Result<Message> {
        let sent = wire::send(self.socket.get_mut(), kind, words, bytes);
        match sent.and_then(|()| wire::receive(&mut self.socket)) {
            Ok(answer) if answer.kind == wire::DONE => Ok(answer),
            Ok(_) => Err(Status::INVALID_VALUE),
            Err(_) => Err(Status::DEINITIALIZED),
        }
    }

    fn path(&self, start: u64) -> PathBuf {
        self.prefix.with_extension(format!("{start:x}"))
    }

    /// The file that holds these bytes, and their offset in it.
    fn file(&self, address: u64, length: usize) -> Option<(File, u64)> {
        let (&start, &mapped) = self.mappings.range(..=address).next_back()?;
        ((address - start).checked_add(length as u64)? <= mapped).then_some(())?;
        Some((File::options().read(true).write(true).open(self.path(start)).ok()?, address - start))
    }

    pub fn read(&mut self, address: u64, length: usize) -> Result<Vec<u8>> {
        if let Some((file, offset)) = self.file(address, length) {
            let mut bytes = vec![0; length];
            return file.read_exact_at(&mut bytes, offset).map(|()| bytes).map_err(out_of_room);
        }
        let (page, offset) = (address / PAGE * PAGE, (address % PAGE) as usize);
        if length == 0 || length > PAGE as usize - offset {
            return Ok(self.ask(wire::READ, &[address, length as u64], &[])?.bytes);
        }
        if !self.pages.contains_key(&page) {
            let bytes = self.ask(wire::READ, &[page, PAGE], &[])?.bytes;
            self.pages.insert(page, bytes);
        }
        Ok(self.pages[&page][offset..][..length].to_vec())
    }

    /// For a mirror of the allocation at this address.
    pub fn source(&self, start: u64) -> warplab_sim::Source {
        self.fetcher.source(start, self.mappings.contains_key(&start).then(|| self.path(start)))
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result {
        match self.file(address, bytes.len()) {
            Some((file, offset)) => file.write_all_at(bytes, offset).map_err(out_of_room),
            None => self.scatter(&[address, bytes.len() as u64], bytes),
        }
    }

    /// Writes to several places in ordinary memory at once. Each is an address and a length.
    pub fn scatter(&mut self, places: &[u64], bytes: &[u8]) -> Result {
        self.pages.clear();
        self.ask(wire::WRITE, places, bytes).map(drop)
    }

    pub fn words<const N: usize>(&mut self, address: u64) -> Result<[u64; N]> {
        wire::words(&self.read(address, 8 * N)?).try_into().map_err(|_| Status::UNKNOWN)
    }

    pub fn int(&mut self, address: u64) -> Result<u32> {
        self.read(address, 4)?.try_into().map(u32::from_le_bytes).map_err(|_| Status::UNKNOWN)
    }

    /// Stores a pointer, a handle or a size.
    pub fn put(&mut self, address: u64, word: u64) -> Result {
        self.write(address, &word.to_le_bytes())
    }

    pub fn put_int(&mut self, address: u64, int: u32) -> Result {
        self.write(address, &int.to_le_bytes())
    }

    /// For a result that the caller may decline, by giving null.
    pub fn offer(&mut self, address: u64, bytes: &[u8]) -> Result {
        if address == 0 { Ok(()) } else { self.write(address, bytes) }
    }

    /// A C string. It is read a page at a time, since the next may not exist.
    pub fn text(&mut self, address: u64) -> Result<String> {
        let mut bytes = Vec::new();
        while bytes.len() < MAX_TEXT_BYTES {
            let next = address.wrapping_add(bytes.len() as u64);
            let page = self.read(next, (PAGE - next % PAGE) as usize)?;
            let end = page.iter().position(|&byte| byte == 0);
            bytes.extend(&page[..end.unwrap_or(page.len())]);
            if end.is_some() {
                return Ok(String::from_utf8_lossy(&bytes).into_owned());
            }
        }
        Err(Status::INVALID_VALUE)
    }

    /// Stores as much of a C string as there is room for.
    pub fn put_text(&mut self, address: u64, room: u32, text: &str) -> Result {
        let length = text.len().min(room.checked_sub(1).ok_or(Status::INVALID_VALUE)? as usize);
        self.write(address, &[&text.as_bytes()[..length], &[0]].concat())
    }

    /// So many words.
    pub fn list(&mut self, address: u64, count: u64) -> Result<Vec<u64>> {
        require(count <= MAX_LIST_LENGTH)?;
        self.read(address, 8 * count as usize).map(|bytes| wire::words(&bytes))
    }

    pub fn put_list(&mut self, address: u64, words: &[u64]) -> Result {
        self.write(address, &wire::bytes(words))
    }

    /// The address of a copy that lasts as long as the process.
    pub fn keep_bytes(&mut self, bytes: &[u8]) -> Result<u64> {
        Ok(self.ask(wire::KEEP, &[], bytes)?.words[0])
    }

    /// The address of a C string that lasts as long as the process.
    pub fn keep(&mut self, text: &str) -> Result<u64> {
        if !self.kept.contains_key(text) {
            let address = self.keep_bytes(format!("{text}\0").as_bytes())?;
            self.kept.insert(text.to_owned(), address);
        }
        Ok(self.kept[text])
    }

    /// Gives the program zeroed memory at this address.
    pub fn map(&mut self, start: u64, bytes: u64) -> Result {
        let (path, length) = (self.path(start), bytes.next_multiple_of(PAGE));
        File::create(&path).and_then(|file| file.set_len(length)).map_err(out_of_room)?;
        self.ask(wire::MAP, &[start, length], path.as_os_str().as_bytes())
            .map_err(|_| Status::OUT_OF_MEMORY)?;
        self.mappings.insert(start, length);
        Ok(())
    }

    pub fn unmap(&mut self, start: u64) {
        if let Some(length) = self.mappings.remove(&start) {
            let _ = self.ask(wire::UNMAP, &[start, length], &[]);
            let _ = fs::remove_file(self.path(start));
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.mappings.keys().for_each(|&start| _ = fs::remove_file(self.path(start)));
    }
}

/// Whether a program's file has this text in it, as it has the names of the libraries that it needs.
pub fn mentions(file: &Path, text: &str) -> bool {
    let bytes = file.is_file().then(|| fs::read(file).ok()).flatten().unwrap_or_default();
    memchr::memmem::find(&bytes, text.as_bytes()).is_some()
}

fn out_of_room(_: io::Error) -> Status {
    Status::OUT_OF_MEMORY
}
