//! Texture and surface objects. Each is the address of its description in device memory.

use warplab_sim::texture::{Addressing, Number, Texture};

use super::{Table, arrays};
use crate::state::Process;
use crate::status::{Result, Status, require};

/// The kinds of `CUresourcetype`.
const ARRAY: u32 = 0;
const LINEAR: u32 = 2;
const PITCHED: u32 = 3;
/// As far as any kind fills a description of a resource.
const RESOURCE_BYTES: usize = 64;
const PITCH_ALIGNMENT: u64 = 32;

pub const FUNCTIONS: Table = &[
    ("cuTexObjectCreate cudaCreateTextureObject", |p, [out, resource, sampling, view, ..]| {
        if view != 0 {
            return Err(p
                .reporter
                .unsupported("the program makes a texture with a view of its resource"));
        }
        let (image, is_linear) = (image(p, resource)?, p.program.int(resource)? == LINEAR);
        with_sampling(p, image, sampling, is_linear).and_then(|it| create(p, out, &it, resource))
    }),
    ("cuSurfObjectCreate cudaCreateSurfaceObject", |p, [out, resource, ..]| {
        require(p.program.int(resource)? == ARRAY)?;
        image(p, resource).and_then(|image| create(p, out, &image, resource))
    }),
    (
        "cuTexObjectDestroy cuSurfObjectDestroy cudaDestroyTextureObject cudaDestroySurfaceObject",
        |p, [object, ..]| match p.textures.objects.remove(&object) {
            Some(_) => p.simulator.free(object).map_err(|_| Status::UNKNOWN),
            None => require(object == 0),
        },
    ),
    (
        "cuTexObjectGetResourceDesc cuSurfObjectGetResourceDesc cudaGetTextureObjectResourceDesc cudaGetSurfaceObjectResourceDesc",
        |p, [out, object, ..]| {
            p.program.write(out, p.textures.objects.get(&object).ok_or(Status::INVALID_VALUE)?)
        },
    ),
];

fn create(p: &mut Process, out: u64, texture: &Texture, resource: u64) -> Result {
    let object = p.simulator.allocate_bytes("a texture object", Texture::BYTES);
    p.simulator.write(object, &texture.encode()).map_err(|_| Status::UNKNOWN)?;
    p.textures.objects.insert(object, p.program.read(resource, RESOURCE_BYTES)?);
    p.program.put(out, object)
}

/// From a description of a resource.
fn image(p: &mut Process, resource: u64) -> Result<Texture> {
    let ([kind, address], sizes_at) =
        (p.program.words(resource)?, if p.call.is_runtime { 40 } else { 24 });
    match kind as u32 {
        ARRAY => return arrays::array(p, address).map(|array| array.as_texture(address)),
        LINEAR | PITCHED => {}
        _ => return Err(Status::INVALID_VALUE),
    }
    let format = arrays::format(p, resource + 16)?;
    let (size, pitch) = match (kind as u32, p.program.words(resource + sizes_at)?) {
        (LINEAR, [bytes, _, _]) => ([bytes / format.texel_bytes(), 1, 1], bytes),
        (_, [width, height, pitch]) => {
            require(
                pitch.is_multiple_of(PITCH_ALIGNMENT) && width <= pitch / format.texel_bytes(),
            )?;
            ([width, height, 1], pitch)
        }
    };
    require(
        size.iter().all(|side| (1..=1 << 28).contains(side))
            && p.allocations.holding(address).is_some(),
    )?;
    Ok(Texture { address, size: size.map(|side| side as u32), pitch, format, ..Texture::default() })
}

/// From the driver's `CUDA_TEXTURE_DESC`, or the runtime's `cudaTextureDesc`. Linear memory is only
/// ever read by index.
fn with_sampling(
    p: &mut Process,
    image: Texture,
    description: u64,
    is_linear: bool,
) -> Result<Texture> {
    use Addressing::{Border, Clamp, Mirror, Wrap};
    let bytes = p.program.read(description, 72)?;
    let ints: Vec<u32> = bytes.as_chunks().0.iter().map(|&it| u32::from_le_bytes(it)).collect();
    let flag = |bit: u32| ints[4] & bit != 0;
    let (wants_floats, has_normalised_coordinates, is_exotic, border) = match p.call.is_runtime {
        true => (ints[4] != 0, ints[10] != 0, ints[5] != 0 || ints[17] != 0, 6),
        false => (!flag(0x01), flag(0x02), flag(0x10) || flag(0x40), 10),
    };
    if is_exotic {
        return Err(p
            .reporter
            .unsupported("the program makes a texture in sRGB, or a seamless cubemap"));
    }
    let (is_integer, is_filtered) =
        (image.format.number != Number::Float, ints[3] != 0 && !is_linear);
    let has_normalised_values = wants_floats && is_integer && image.format.bytes < 4;
    if is_filtered && is_integer && !has_normalised_values {
        return Err(if p.call.is_runtime { Status::INVALID_FILTER } else { Status::INVALID_VALUE });
    }
    require(ints[..3].iter().all(|&mode| mode < 4))?;
    Ok(Texture {
        addressing: [0, 1, 2].map(|axis| [Wrap, Clamp, Mirror, Border][ints[axis] as usize]),
        is_filtered,
        has_normalised_coordinates: has_normalised_coordinates && !is_linear,
        has_normalised_values,
        border: std::array::from_fn(|channel| if is_linear { 0 } else { ints[border + channel] }),
        ..image
    })
}
