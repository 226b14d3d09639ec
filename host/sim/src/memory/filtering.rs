//! How an H100's texture unit turns coordinates into weighted texels, and those into a sample.
//!
//! NVIDIA documents only that weights have 8 bits. The rest is fitted to what an H100 returns for
//! tests/exec/conformance/textures.cu, which holds it to every bit.

use half::f16;

use super::texture::{Addressing, Format, Number, Texture};

/// Positions and weights count in these parts of a texel.
const ONE: i64 = 256;

/// A texel that has a part in a sample.
#[derive(Clone, Copy, Default)]
pub struct Tap {
    /// None for the border.
    pub texel: Option<[u64; 3]>,
    pub weight: i64,
}

/// In 256ths of a texel, from the centre of the first.
#[inline(always)]
pub fn position(texture: &Texture, axis: usize, coordinate: f32, is_filtered: bool) -> i64 {
    let (size, mut at) = (texture.size[axis], f64::from(coordinate));
    if texture.has_normalised_coordinates {
        let steps = f64::from(1_u32 << fraction_bits(size));
        at = (at * steps).floor() * (f64::from(size) / steps);
    }
    // Far outside, and for a NaN, which makes 0.
    let at = at.clamp(-1e15, 1e15);
    if is_filtered { (at * 256.0 + 0.5).floor() as i64 - ONE / 2 } else { at.floor() as i64 * ONE }
}

/// That a normalised coordinate keeps. Measured at sizes from 11 to 5,000, at 10,000 and 20,000, and
/// at 100,000.
#[inline(always)]
fn fraction_bits(size: u32) -> u32 {
    21 + u32::from(size > 1 << 13) + u32::from(size > 1 << 16)
}

/// Only normalised coordinates can wrap.
#[inline(always)]
fn modes(texture: &Texture) -> [Addressing; 3] {
    texture.addressing.map(|mode| match mode {
        Addressing::Wrap | Addressing::Mirror if !texture.has_normalised_coordinates => {
            Addressing::Clamp
        }
        mode => mode,
    })
}

/// The texel that a position lies in, along one axis. None for the border.
#[inline(always)]
pub fn nearest(texture: &Texture, axis: usize, position: i64) -> Option<u64> {
    inside(position.div_euclid(ONE), texture.size[axis].into(), modes(texture)[axis])
}

/// The eight texels around a position, with x changing fastest. Their weights add up to `ONE`.
pub fn taps(texture: &Texture, mut position: [i64; 3], is_gather: bool) -> [Tap; 8] {
    let modes = modes(texture);
    for axis in (0..3).filter(|&axis| modes[axis] == Addressing::Clamp && !is_gather) {
        position[axis] = position[axis].clamp(0, (i64::from(texture.size[axis]) - 1) * ONE);
    }
    let [x, y, z] = position.map(|it| it.rem_euclid(ONE));
    let weights = [ONE - z, z].map(|slice| {
        let right = (x * slice + ONE / 2) / ONE;
        let [below_left, below_right] =
            [((slice - right) * y + ONE / 2 - 1) / ONE, (right * y + ONE / 2) / ONE];
        [slice - right - below_left, right - below_right, below_left, below_right]
    });
    let sides =
        [0, 1, 2].map(|axis| [0, ONE].map(|step| nearest(texture, axis, position[axis] + step)));
    std::array::from_fn(|corner| {
        let [x, y, z] = [0, 1, 2].map(|axis| sides[axis][corner >> axis & 1]);
        let texel = x.zip(y).zip(z).map(|((x, y), z)| [x, y, z]);
        Tap { texel, weight: weights[corner / 4][corner % 4] }
    })
}

#[inline(always)]
fn inside(index: i64, size: i64, mode: Addressing) -> Option<u64> {
    let index = match mode {
        _ if (0..size).contains(&index) => index,
        Addressing::Wrap => index.rem_euclid(size),
        Addressing::Clamp => index.clamp(0, size - 1),
        Addressing::Mirror => index.rem_euclid(2 * size).min((-1 - index).rem_euclid(2 * size)),
        Addressing::Border => index,
    };
    (0..size).contains(&index).then_some(index as u64)
}

/// The face of a cube that a direction points at, and the normalised coordinates on that.
pub fn on_cube([x, y, z]: [f32; 3]) -> (i64, [f32; 2]) {
    let (axis, major, [s, t]) = if z.abs() >= x.abs().max(y.abs()) {
        (2, z, [if z < 0.0 { -x } else { x }, -y])
    } else if y.abs() >= x.abs() {
        (1, y, [x, if y < 0.0 { -z } else { z }])
    } else {
        (0, x, [if x < 0.0 { z } else { -z }, -y])
    };
    (
        2 * axis + i64::from(major < 0.0),
        [s, t].map(|it| (it * major.abs().recip()).mul_add(0.5, 0.5)),
    )
}

/// A channel of the border, as a texel would hold it.
pub fn border(texture: &Texture, channel: usize) -> u64 {
    let (bits, Format { number, bytes, .. }) = (texture.border[channel], texture.format);
    let value = f32::from_bits(bits);
    match number {
        Number::Float if bytes == 2 => f16::from_f32(value).to_bits().into(),
        _ if !texture.has_normalised_values => bits.into(),
        _ => {
            let least = if number == Number::Signed { -1.0 } else { 0.0 };
            let scaled = f64::from(value).clamp(least, 1.0) * largest(texture.format) as f64;
            // Ties go towards zero.
            ((scaled.abs() - 0.5).ceil().copysign(scaled) as i64).cast_unsigned()
        }
    }
}

fn largest(Format { number, bytes, .. }: Format) -> i64 {
    (1 << (8 * bytes - u32::from(number == Number::Signed))) - 1
}

/// What a kernel gets for one channel of one texel. Signed integers come with their sign extended.
#[inline(always)]
pub fn read(texture: &Texture, bits: u64) -> u32 {
    match texture.format {
        Format { number: Number::Float, bytes: 2, .. } => {
            f16::from_bits(bits as u16).to_f32().to_bits()
        }
        format if texture.has_normalised_values => normalised(bits.cast_signed(), largest(format)),
        _ => bits as u32,
    }
}

fn normalised(value: i64, largest: i64) -> u32 {
    (value as f32 / largest as f32).max(-1.0).to_bits()
}

/// The same for one channel of all the taps.
pub fn blend(texture: &Texture, weights: [i64; 8], channel: [u64; 8]) -> u32 {
    let Format { number, bytes, .. } = texture.format;
    if number == Number::Float {
        let values = channel.map(|bits| f64::from(flush(f32::from_bits(read(texture, bits)))));
        return flush(blend_floats(weights, values, bytes == 2)).to_bits();
    }
    // Integers are blended in 16 bits.
    let sum: i64 = weights.iter().zip(channel).map(|(weight, it)| weight * it.cast_signed()).sum();
    let sixteen = match (bytes, number) {
        (1, Number::Signed) => sum + (((sum >> 4) * 257 + 1024) >> 11),
        (1, _) => (sum * 257 + ONE / 2) >> 8,
        _ => (sum + ONE / 2) >> 8,
    };
    normalised(sixteen, largest(Format { bytes: 2, ..texture.format }))
}

fn flush(value: f32) -> f32 {
    if value.is_subnormal() { 0.0_f32.copysign(value) } else { value }
}

/// Each slice's four texels are lined up on the largest and cut off 4 bits below its last. The sum
/// is rounded to the texels' own precision, with ties away from zero.
fn blend_floats(weights: [i64; 8], values: [f64; 8], is_half: bool) -> f32 {
    let (precision, least_exponent) = if is_half { (11, -13) } else { (24, -125) };
    let used = |slice: usize| (4 * slice..4 * slice + 4).filter(|&tap| weights[tap] > 0);
    let exponent = |value: f64| (value.to_bits() >> 52 & 0x7ff) as i32 - 1022;
    let [near, far] = [0, 1]
        .map(|slice| used(slice).map(|tap| exponent(values[tap])).fold(least_exponent, i32::max));
    if near.max(far) > f32::MAX_EXP {
        let sum: f64 = used(0).chain(used(1)).map(|tap| values[tap]).sum();
        return if sum.is_nan() {
            f32::from_bits(if is_half { 0x7fff_e000 } else { 0x7fff_ffff })
        } else {
            sum as f32
        };
    }
    let unit = |exponent: i32| f64::from_bits(((exponent + 1023) as u64) << 52);
    let cut = |value: f64, exponent| (value / unit(exponent)).trunc() * unit(exponent);
    // The sums of two slices meet in an adder that shifts by two bits at a time.
    let finest = unit((near.max(far) | 1) - 37);
    let slices = [near, far].into_iter().enumerate().map(|(slice, largest)| {
        let parts =
            used(slice).map(|tap| cut(values[tap], largest - precision - 4) * weights[tap] as f64);
        (parts.sum::<f64>() / ONE as f64 / finest).floor() * finest
    });
    let sum: f64 = slices.sum();
    let last = unit(exponent(sum).max(least_exponent) - precision);
    ((sum / last).round() * last) as f32
}
