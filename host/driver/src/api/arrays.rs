//! CUDA arrays: their formats, and making and freeing them.

use warplab_sim::texture::{Format, Number};

use super::Table;
use crate::state::Process;
use crate::state::allocations::Kind;
use crate::state::textures::Array;
use crate::status::{Result, Status, require};
use crate::work::{capture, memory, order};

/// `CUarray_format`
const FORMATS: [(u32, Number, u32); 8] = [
    (0x01, Number::Unsigned, 1),
    (0x02, Number::Unsigned, 2),
    (0x03, Number::Unsigned, 4),
    (0x08, Number::Signed, 1),
    (0x09, Number::Signed, 2),
    (0x0a, Number::Signed, 4),
    (0x10, Number::Float, 2),
    (0x20, Number::Float, 4),
];
/// `cudaChannelFormatKind`
const KINDS: [Number; 3] = [Number::Signed, Number::Unsigned, Number::Float];
const LAYERED: u32 = 1;
const CUBEMAP: u32 = 4;

/// It needs no device, and returns a struct through a hidden first argument.
pub const CHANNELS: Table = &[("cudaCreateChannelDesc", |p, [out, x, y, z, w, kind, ..]| {
    p.call.value = Some(out);
    p.program.write(out, &[x, y, z, w, kind].map(|it| (it as u32).to_le_bytes()).concat())
})];

pub const FUNCTIONS: Table = &[
    ("cudaMallocArray", |p, [out, format, width, height, flags, ..]| {
        create(p, out, format, [width, height, 0], flags as u32)
    }),
    // Its extent goes on the stack, after the six words of the registers.
    ("cudaMalloc3DArray", |p, [out, format, flags, _, _, _, width, height, depth, ..]| {
        create(p, out, format, [width, height, depth], flags as u32)
    }),
    ("cuArrayCreate", |p, [out, description, ..]| {
        let [width, height] = p.program.words(description)?;
        create(p, out, description + 16, [width, height, 0], 0)
    }),
    ("cuArray3DCreate", |p, [out, description, ..]| {
        let (extent, flags) = (p.program.words(description)?, p.program.int(description + 32)?);
        create(p, out, description + 24, extent, flags)
    }),
    ("cuArrayDestroy cudaFreeArray", |p, [array, ..]| {
        memory::free(p, array, &[Kind::Array]).map(|()| _ = p.textures.arrays.remove(&array))
    }),
    ("cuArrayGetDescriptor", |p, [out, handle, ..]| {
        let Array { format, extent: [width, height, _], .. } = array(p, handle)?;
        p.program.put_list(out, &[width, height, drivers_word(format)])
    }),
    ("cuArray3DGetDescriptor", |p, [out, handle, ..]| {
        let Array { format, extent: [width, height, depth], flags } = array(p, handle)?;
        p.program.put_list(out, &[width, height, depth, drivers_word(format), flags.into()])
    }),
    ("cudaGetChannelDesc", |p, [out, handle, ..]| {
        array(p, handle).and_then(|it| p.program.write(out, &channels(it.format)))
    }),
    ("cudaArrayGetInfo", |p, [format, extent, flags, handle, ..]| {
        let array = array(p, handle)?;
        p.program.offer(format, &channels(array.format))?;
        p.program.offer(extent, &crate::wire::bytes(&array.extent))?;
        p.program.offer(flags, &array.flags.to_le_bytes())
    }),
];

pub fn array(p: &mut Process, handle: u64) -> Result<Array> {
    let live = p.textures.arrays.get(&handle).filter(|_| p.allocations.holding(handle).is_some());
    live.copied().ok_or_else(|| order::dead_handle(p, "array"))
}

/// From the runtime's `cudaChannelFormatDesc`, or the driver's format and number of channels.
pub fn format(p: &mut Process, address: u64) -> Result<Format> {
    let mut field = |index: u64| p.program.int(address.wrapping_add(4 * index));
    let [first, second] = [field(0)?, field(1)?];
    let (found, channels, status) = if p.call.is_runtime {
        let mut field = |index: u64| p.program.int(address + 4 * index);
        let (bits, kind) = ([first, second, field(2)?, field(3)?], KINDS.get(field(4)? as usize));
        let channels = bits.iter().take_while(|&&it| it == first).count();
        let is_even = bits[channels..].iter().all(|&it| it == 0);
        let found = FORMATS.iter().find(|it| Some(&it.1) == kind && 8 * it.2 == first && is_even);
        (found, channels as u32, Status::INVALID_CHANNELS)
    } else {
        (FORMATS.iter().find(|it| it.0 == first), second, Status::INVALID_VALUE)
    };
    match found {
        Some(&(_, number, bytes)) if matches!(channels, 1 | 2 | 4) => {
            Ok(Format { number, bytes, channels })
        }
        _ => {
            p.reporter.detail =
                ": a texel has 1, 2 or 4 channels, all integers or all floats of one size".into();
            Err(status)
        }
    }
}

fn drivers_word(format: Format) -> u64 {
    let known = FORMATS.iter().find(|it| (it.1, it.2) == (format.number, format.bytes));
    u64::from(format.channels) << 32 | u64::from(known.map_or(0, |it| it.0))
}

/// A `cudaChannelFormatDesc`.
fn channels(format: Format) -> Vec<u8> {
    let bits = (0..4).map(|channel| if channel < format.channels { 8 * format.bytes } else { 0 });
    let kind = KINDS.iter().position(|&it| it == format.number).unwrap_or(0) as u32;
    bits.chain([kind]).flat_map(u32::to_le_bytes).collect()
}

fn create(p: &mut Process, out: u64, format_at: u64, extent: [u64; 3], flags: u32) -> Result {
    let (context, format, [width, height, depth]) = (p.context()?, format(p, format_at)?, extent);
    let fits = |limits: [u64; 3]| extent.iter().zip(limits).all(|(&side, limit)| side <= limit);
    require(width > 0)?;
    require(match (flags & LAYERED != 0, flags & CUBEMAP != 0) {
        (false, false) if depth == 0 => fits([131_072, 65_536, 0]),
        (false, false) => height > 0 && (fits([16_384; 3]) || fits([8192, 8192, 32_768])),
        (true, false) => depth > 0 && fits([32_768, 32_768, 2048]),
        (false, true) => width == height && depth == 6 && width <= 32_768,
        (true, true) => {
            width == height && depth > 0 && depth % 6 == 0 && fits([32_768, 32_768, 2046])
        }
    })?;
    capture::check_unsafe_call(p)?;
    let array = Array { format, extent, flags };
    let start = memory::create(p, context, Kind::Array, array.shape().iter().product(), 0)?;
    p.textures.arrays.insert(start, array);
    p.program.put(out, start)
}
