//! Finds the PTX in what a program hands over as a module: PTX itself, a fatbin or a cubin.

mod cubin;
mod fatbin;
mod lines;
pub mod link;

/// What nvcc's code registers: this, a version, and then the address of a fatbin.
pub const WRAPPER: &[u8] = &[0xb1, 0x43, 0x62, 0x46];

/// The size of a binary image, which CUDA is never told. `read` gives its first so many bytes.
pub fn size<E>(mut read: impl FnMut(usize) -> Result<Vec<u8>, E>) -> Result<Option<usize>, E> {
    Ok(match &read(4)?[..] {
        fatbin::MAGIC => fatbin::size(&read(fatbin::HEADER_BYTES)?),
        cubin::MAGIC => cubin::size(&read(cubin::HEADER_BYTES)?),
        _ => None,
    })
}

/// None for machine code alone.
pub fn ptx(image: &[u8]) -> Option<String> {
    match image.get(..4) {
        Some(fatbin::MAGIC) => fatbin::ptx(image),
        Some(cubin::MAGIC) => cubin::ptx(image),
        _ => Some(text(image)),
    }
}

/// A driver then never sees the PTX.
pub fn has_machine_code(image: &[u8]) -> bool {
    image.starts_with(cubin::MAGIC)
        || image.starts_with(fatbin::MAGIC) && fatbin::native_cubin(image).is_some()
}

/// Of each kernel that a fatbin has an H100's machine code for.
pub fn registers(image: &[u8]) -> Option<Vec<(String, u32)>> {
    image.starts_with(fatbin::MAGIC).then(|| cubin::registers(&fatbin::native_cubin(image)?))?
}

/// Up to the first NUL.
fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

/// A little-endian field of up to 8 bytes.
fn field(bytes: &[u8], offset: usize, size: usize) -> Option<usize> {
    let bytes = bytes.get(offset..)?.get(..size)?;
    Some(bytes.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte)))
}
