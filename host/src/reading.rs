//! Reading a file whole, within a limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::error::{Error, Result};
use crate::limits;
use crate::units::Size;

/// The file, and its size unless it is a pipe.
pub fn open(path: &Path) -> Result<(File, Option<u64>)> {
    let file = File::open(path).map_err(cannot_read)?;
    let metadata = file.metadata().map_err(cannot_read)?;
    Ok((file, metadata.is_file().then_some(metadata.len())))
}

/// Reads a text file of at most `limit` bytes.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    let (mut file, size) = open(path)?;
    decode(&mut file, size, limit)
}

pub fn decode(reader: &mut dyn Read, size: Option<u64>, limit: u64) -> Result<String> {
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(reader);
    let bytes = read_limited(&mut decoder, size, limit)?;
    Ok(String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into()))
}

pub fn read_limited(reader: &mut dyn Read, size: Option<u64>, limit: u64) -> Result<Vec<u8>> {
    let too_large = || Error::Invalid(format!("this is over the limit of {}", Size(limit)));
    let size = size.unwrap_or(0);
    if size > limit {
        return Err(too_large());
    }
    // Room for one copy, which the readers may make.
    limits::check_memory(2 * size as usize)?;
    let mut bytes = Vec::with_capacity(size as usize);
    reader.take(limit + 1).read_to_end(&mut bytes).map_err(cannot_read)?;
    if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}

pub fn cannot_read(error: io::Error) -> Error {
    Error::Invalid(format!("cannot be read: {error}"))
}
