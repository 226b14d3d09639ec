//! PNG and JPEG. A picture is an array of `[height, width]`, or `[height, width, channels]`.

use std::io::{self, Cursor, Read, Write};

use image::codecs::{jpeg::JpegEncoder, png::PngEncoder};
use image::{DynamicImage, ExtendedColorType, ImageDecoder, ImageEncoder, ImageReader};

use super::{Input, Wanted, cannot_read, read_limited};
use crate::array::Array;
use crate::error::{Error, Result};
use crate::limits;
use crate::scalar::Element;
use crate::units::shape_text;

const JPEG_QUALITY: u8 = 95;

#[derive(Clone, Copy, PartialEq)]
pub enum Codec {
    Png,
    Jpeg,
}

pub fn read(reader: &mut dyn Read, size: Option<u64>, wanted: Wanted) -> Result<Input> {
    let damaged = |error| Error::Invalid(format!("this picture cannot be decoded: {error}"));
    let bytes = read_limited(reader, size, limits::FILE_BYTES)?;
    if bytes.starts_with(&[0xff, 0xd8]) && !jpeg_ends(&bytes) {
        return Err(Error::Invalid("this JPEG is cut short".into()));
    }
    let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format().map_err(cannot_read)?;
    let mut decoder = reader.into_decoder().map_err(damaged)?;

    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > limits::PIXELS {
        let limit = limits::PIXELS;
        return Err(Error::Invalid(format!(
            "a picture of {width}x{height} is over the limit of {limit} pixels"
        )));
    }
    let colour = decoder.color_type();
    let channels = usize::from(colour.channel_count());
    let sixteen_bits = usize::from(colour.bytes_per_pixel()) > channels;
    let stored_as = if sixteen_bits { Element::U16 } else { Element::U8 };
    let element = wanted.element(stored_as);
    let samples = width as usize * height as usize * channels;
    limits::check_memory(samples * (2 * stored_as.bytes() + element.bytes()))?;

    // A camera stores a picture as its sensor lay, and says which way is up.
    let orientation = decoder.orientation().map_err(damaged)?;
    let mut picture = DynamicImage::from_decoder(decoder).map_err(damaged)?;
    picture.apply_orientation(orientation);

    let mut shape = vec![picture.height() as usize, picture.width() as usize];
    shape.extend((channels > 1).then_some(channels));
    let mut array = Array::zeroed(element, &wanted.shape(&shape)?)?;
    array.store(0, stored_as, picture.as_bytes())?;
    Ok(Input { array, stored_as, is_text: false, notes: vec![] })
}

/// Whether it comes to the marker of its end. The decoder would fill what is missing with grey.
fn jpeg_ends(mut bytes: &[u8]) -> bool {
    loop {
        let skipped = match *bytes {
            [] => return false,
            [0xff, 0xd9, ..] => return true,
            // A segment states its length, and may hold a thumbnail with an end of its own.
            [0xff, 0xc0..=0xcf | 0xda..=0xfe, high, low, ..] => {
                2 + usize::from(u16::from_be_bytes([high, low]))
            }
            _ => 1,
        };
        bytes = bytes.get(skipped..).unwrap_or_default();
    }
}

/// The width, height and channels of an array that `codec` can hold.
pub fn layout(shape: &[usize], codec: Codec) -> std::result::Result<(u32, u32, usize), String> {
    let (height, width, channels) = match *shape {
        [width] => (1, width, 1),
        [height, width] => (height, width, 1),
        [height, width, channels @ 1..=4] => (height, width, channels),
        _ => return Err(format!("an array of {} is not a picture", shape_text(shape))),
    };
    let longest = if codec == Codec::Jpeg { u16::MAX.into() } else { i32::MAX as usize };
    if ![width, height].iter().all(|side| (1..=longest).contains(side)) {
        return Err(format!(
            "a picture's sides go from 1 to {longest}, and this is {width}x{height}"
        ));
    }
    if codec == Codec::Jpeg && channels % 2 == 0 {
        return Err("JPEG cannot keep the picture's alpha; save it as .png".to_owned());
    }
    Ok((width as u32, height as u32, channels))
}

/// Samples are rounded, and clamped to 0..=255, or to 0..=65,535 with `sixteen_bits`.
pub fn write(
    array: &Array,
    codec: Codec,
    sixteen_bits: bool,
    writer: &mut dyn Write,
) -> io::Result<()> {
    use ExtendedColorType::{L8, L16, La8, La16, Rgb8, Rgb16, Rgba8, Rgba16};
    let (width, height, channels) = layout(&array.shape, codec).map_err(io::Error::other)?;
    let samples = (0..array.len()).map(|index| array.get(index).to_f64());
    let (bytes, colours): (Vec<u8>, _) = if sixteen_bits && codec == Codec::Png {
        let bytes = samples.flat_map(|sample| (sample.round() as u16).to_ne_bytes());
        (bytes.collect(), [L16, La16, Rgb16, Rgba16])
    } else {
        let scale = if sixteen_bits { 257.0 } else { 1.0 };
        (samples.map(|sample| (sample / scale).round() as u8).collect(), [L8, La8, Rgb8, Rgba8])
    };
    let colour = colours[channels - 1];
    let written = match codec {
        Codec::Png => PngEncoder::new(writer).write_image(&bytes, width, height, colour),
        Codec::Jpeg => JpegEncoder::new_with_quality(writer, JPEG_QUALITY)
            .write_image(&bytes, width, height, colour),
    };
    written.map_err(io::Error::other)
}
