//! A fatbin is a list of PTX texts and cubins, each for one architecture and perhaps compressed.
//! NVIDIA does not document it. These fields are as nvcc 12 and 13 write them.

use std::io::Read;

use warplab_sim::h100;

use super::{cubin, field, text};

pub const MAGIC: &[u8] = &[0x50, 0xed, 0x55, 0xba];
pub const HEADER_BYTES: usize = 16;

const PTX: usize = 1;
/// Such as `sm_90a`, which runs on that architecture alone.
const SPECIFIC: usize = 0x10_0000;
const LZ4: usize = 0x2000;
const ZSTD: usize = 0x8000;
const MAX_UNPACKED_BYTES: usize = 256 << 20;

pub fn size(header: &[u8]) -> Option<usize> {
    field(header, 6, 2)?.checked_add(field(header, 8, 8)?)
}

struct Entry<'a> {
    header: &'a [u8],
    payload: &'a [u8],
}

fn entries(fatbin: &[u8]) -> Option<Vec<Entry<'_>>> {
    let mut rest = fatbin.get(field(fatbin, 6, 2)?..size(fatbin)?)?;
    let entries = std::iter::from_fn(|| {
        let (header, after) =
            rest.split_at_checked(field(rest, 4, 4).filter(|&size| size >= 64)?)?;
        let payload;
        (payload, rest) = after.split_at_checked(field(header, 8, 8)?)?;
        Some(Entry { header, payload })
    });
    Some(entries.collect())
}

/// The machine code that an H100 would run.
fn native<'a>(entries: &'a [Entry<'a>]) -> Option<&'a Entry<'a>> {
    let is_native = |entry: &&Entry| !entry.is_ptx() && entry.architecture().0 == h100::SM as usize;
    entries.iter().filter(is_native).max_by_key(|entry| entry.architecture())
}

pub fn native_cubin(fatbin: &[u8]) -> Option<Vec<u8>> {
    native(&entries(fatbin)?)?.unpacked()
}

/// The PTX of what an H100 would run: a cubin of its own if there is one, or else the newest PTX
/// that suits it. Real PTX for a cubin's architecture is better than the cubin's copy.
pub fn ptx(fatbin: &[u8]) -> Option<String> {
    let mut entries = entries(fatbin)?;
    let native = native(&entries).map(Entry::architecture);
    entries.sort_by_key(|entry| {
        let architecture = entry.architecture();
        let is_too_new = architecture.0 > h100::SM as usize;
        let is_other = native.is_some_and(|native| native != architecture);
        (is_too_new, is_other, !entry.is_ptx(), std::cmp::Reverse(architecture))
    });
    entries.iter().find_map(|entry| {
        let bytes = entry.unpacked()?;
        if entry.is_ptx() { Some(text(&bytes)) } else { cubin::ptx(&bytes) }
    })
}

impl Entry<'_> {
    fn is_ptx(&self) -> bool {
        field(self.header, 0, 2) == Some(PTX)
    }

    /// Its number, and whether it is for that alone.
    fn architecture(&self) -> (usize, bool) {
        let [number, flags] = [(28, 4), (40, 8)].map(|(at, size)| field(self.header, at, size));
        (number.unwrap_or(0), flags.unwrap_or(0) & SPECIFIC != 0)
    }

    fn unpacked(&self) -> Option<Vec<u8>> {
        let flags = field(self.header, 40, 8)?;
        if flags & (LZ4 | ZSTD) == 0 {
            return Some(self.payload.to_vec());
        }
        let packed = self.payload.get(..field(self.header, 16, 4)?)?;
        let mut bytes = vec![0; field(self.header, 56, 8).filter(|&n| n <= MAX_UNPACKED_BYTES)?];
        if flags & LZ4 != 0 {
            lz4_flex::block::decompress_into(packed, &mut bytes).ok()?;
        } else {
            ruzstd::decoding::StreamingDecoder::new(packed).ok()?.read_exact(&mut bytes).ok()?;
        }
        Some(bytes)
    }
}
