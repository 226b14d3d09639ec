//! Reads textures, and reads and writes surfaces. Each texel goes through the usual checks.

use warplab_ptx::Type;

use super::fast_path;
use super::port::Port;
use crate::checks::taint::Marks;
use crate::error::Step;
use crate::kernel::instruction::{Boundary, Geometry, ImageOp};
use crate::lanes::Lanes;
use crate::memory::Request;
use crate::memory::filtering;
use crate::memory::texture::{Addressing, Number, Texture};
use crate::report::{Action, FaultKind};
use crate::rows::{self, Row, vectorised};
use crate::threads::{Operands, ZEROS};

pub fn operate(
    port: &mut Port,
    operands: &mut Operands,
    lanes: Lanes,
    op: ImageOp,
    geometry: Geometry,
) -> Step {
    let (objects, place) = (operands.input(0), [1, 2, 3, 4].map(|input| operands.input(input)));
    for lanes in lanes.grouped_by(|lane| objects[lane]) {
        let Some(mut texture) =
            port.peek(objects[lanes.first()], Texture::BYTES).and_then(Texture::decode)
        else {
            let (what, cure) = (
                "is given no live texture or surface object",
                "create it first, and destroy it after its last use",
            );
            return Err(port.reporter.fatal(FaultKind::OutOfBounds, lanes, what, cure));
        };
        let (mut values, mut marks) = ([ZEROS; 4], Marks::default());
        texture.has_normalised_coordinates |= geometry.is_cube;
        if op == ImageOp::Fetch {
            (texture.addressing, texture.is_filtered) = ([Addressing::Border; 3], false);
        }
        let image = Image { texture, geometry, place: &place, lanes };
        if let ImageOp::Surface { action, ty, count, boundary } = op {
            for element in (0..count).filter(|_| action == Action::Write) {
                values[element] = operands.input(ImageOp::FIRST_VALUE + element);
            }
            let (addresses, inside) = image.surface_addresses(count * ty.bytes(), boundary);
            if boundary == Boundary::Trap && inside != lanes {
                let cure = "check the coordinates, of which x counts bytes and not elements";
                return Err(port.reporter.fatal(
                    FaultKind::OutOfBounds,
                    lanes - inside,
                    "goes outside a surface",
                    cure,
                ));
            }
            port.transfer(
                &Request::plain(action, &addresses, inside, ty, count),
                &mut values,
                &mut marks,
            );
        } else {
            values = sample(&image, port, op, &mut marks);
        }
        for output in operands.outputs() {
            operands.write(output, lanes, &values[output]);
            port.taint.write(operands, output, lanes, &marks[output]);
        }
    }
    Ok(())
}

/// Some lanes' access to one object.
struct Image<'a> {
    texture: Texture,
    geometry: Geometry,
    /// The layer, and three coordinates.
    place: &'a [Row; 4],
    lanes: Lanes,
}

impl Image<'_> {
    /// With the lanes that reach anything.
    fn surface_addresses(&self, bytes: usize, boundary: Boundary) -> (Row, Lanes) {
        let (mut addresses, Texture { size, format, .. }) = (ZEROS, self.texture);
        let lasts = [
            i64::from(size[0]) * format.texel_bytes() as i64 - bytes as i64,
            i64::from(size[1]) - 1,
            i64::from(size[2]) - 1,
        ];
        let inside = self.lanes.filter(|lane| {
            let [layer, x, y, z] = self.place.each_ref().map(|row| i64::from(row[lane] as i32));
            let asked = [x, y, layer + z];
            let clamped = [0, 1, 2].map(|axis| asked[axis].min(lasts[axis]).max(0));
            addresses[lane] = self.texture.address_of(clamped.map(i64::cast_unsigned));
            boundary == Boundary::Clamp || clamped == asked
        });
        (addresses, inside)
    }

    /// Along each axis, in 256ths of a texel.
    #[inline(always)]
    fn positions(&self, op: ImageOp, is_filtered: bool) -> [[i64; 32]; 3] {
        let (Geometry { axes, is_cube, .. }, texture) = (self.geometry, &self.texture);
        let [layers, coordinates @ ..] = self.place;
        let faces = if is_cube { 6 } else { 1 };
        let last_layer = (texture.size[2] / faces).saturating_sub(1);
        let mut slices =
            rows::of(|lane| i64::from((layers[lane] as u32).min(last_layer) * faces) << 8);
        if op == ImageOp::Fetch {
            let [x, y, z] =
                coordinates.each_ref().map(|row| row.map(|it| i64::from(it as i32) << 8));
            return [x, y, rows::of(|lane| z[lane] + slices[lane])];
        }
        let mut coordinates =
            coordinates.each_ref().map(|row| row.map(|it| f32::from_bits(it as u32)));
        for lane in self.lanes.iter().filter(|_| is_cube) {
            let (face, [s, t]) = filtering::on_cube(coordinates.each_ref().map(|row| row[lane]));
            (slices[lane], coordinates[0][lane], coordinates[1][lane]) =
                (slices[lane] + (face << 8), s, t);
        }
        // An image of one dimension is sampled as one of two, at a y of 0.
        let mut positions = [slices; 3];
        for axis in 0..if is_cube { 2 } else { axes.max(2) } {
            positions[axis] = rows::of(|lane| {
                filtering::position(texture, axis, coordinates[axis][lane], is_filtered)
            });
        }
        positions
    }

    /// Each channel of one texel for each of these lanes. None stands for the border.
    #[inline(always)]
    fn load(
        &self,
        port: &mut Port,
        lanes: Lanes,
        texel: impl Fn(usize) -> Option<[u64; 3]>,
        marks: &mut Marks,
    ) -> [Row; 4] {
        let (texture, format, mut addresses) = (&self.texture, self.texture.format, ZEROS);
        let inside = lanes.filter(|lane| {
            let Some([x, y, z]) = texel(lane) else { return false };
            addresses[lane] = texture.address_of([x * format.texel_bytes(), y, z]);
            true
        });
        let ty = match (format.number, format.bytes) {
            (Number::Signed, 1) => Type::S8,
            (Number::Signed, 2) => Type::S16,
            (_, 1) => Type::B8,
            (_, 2) => Type::B16,
            _ => Type::B32,
        };
        let (mut channels, count) = ([ZEROS; 4], format.channels as usize);
        let (request, mut pieces) =
            (Request::plain(Action::Read, &addresses, inside, ty, count), [[0; 4]; 32]);
        if ty == Type::B32 && inside.any() && fast_path::try_load(port, &request, &mut pieces) {
            (0..count).for_each(|it| channels[it] = pieces.map(|piece| piece[it].into()));
        } else {
            port.transfer(&request, &mut channels, marks);
        }
        for lane in (lanes - inside).iter() {
            (0..count).for_each(|it| channels[it][lane] = filtering::border(texture, it));
        }
        channels
    }
}

vectorised! {
    fn sample(image: &Image, port: &mut Port, op: ImageOp, marks: &mut Marks) -> [Row; 4] {
        let (texture, gathered) = (&image.texture, if let ImageOp::Sample { gathered } = op { gathered } else { None });
        let is_filtered = texture.is_filtered || gathered.is_some();
        let positions = image.positions(op, is_filtered);
        if is_filtered {
            return blend(image, port, &positions, gathered, marks);
        }
        let texel = |lane: usize| {
            let along = |axis: usize| filtering::nearest(texture, axis, positions[axis][lane]);
            Some([along(0)?, along(1)?, along(2)?])
        };
        let mut channels = image.load(port, image.lanes, texel, marks);
        for channel in &mut channels[..texture.format.channels as usize] {
            *channel = rows::of(|lane| filtering::read(texture, channel[lane]).into());
        }
        channels
    }
}

/// Blends the texels around each position, or gathers one of their channels.
fn blend(
    image: &Image,
    port: &mut Port,
    positions: &[[i64; 32]; 3],
    gathered: Option<usize>,
    marks: &mut Marks,
) -> [Row; 4] {
    /// The taps that `tld4` returns, from the lower left, anticlockwise.
    const GATHERED: [usize; 4] = [2, 3, 1, 0];
    let Image { texture, lanes, .. } = image;
    let taps = rows::of(|lane| {
        filtering::taps(texture, positions.each_ref().map(|row| row[lane]), gathered.is_some())
    });
    let mut load = |tap: usize| {
        let needed = lanes.filter(|lane| taps[lane][tap].weight > 0 || gathered.is_some());
        image.load(port, needed, |lane| taps[lane][tap].texel, marks)
    };
    if let Some(channel) = gathered {
        let values = GATHERED
            .map(|tap| load(tap)[channel].map(|bits| filtering::read(texture, bits).into()));
        *marks = std::array::from_fn(|_| marks[channel].clone());
        return values;
    }
    let (texels, mut values) = (std::array::from_fn::<_, 8, _>(load), [ZEROS; 4]);
    for (channel, row) in values.iter_mut().enumerate().take(texture.format.channels as usize) {
        for lane in lanes.iter() {
            let bits = texels.each_ref().map(|tap| tap[channel][lane]);
            row[lane] = filtering::blend(texture, taps[lane].map(|tap| tap.weight), bits).into();
        }
    }
    values
}
