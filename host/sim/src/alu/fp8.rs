//! The two floats of 8 bits. They are only converted and multiplied.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fp8 {
    /// Up to 448, with no infinity.
    E4m3,
    /// The upper half of an f16.
    E5m2,
}

const NAN: u8 = 0x7f;

impl Fp8 {
    /// The bits of its fraction, and the exponent of its smallest normal number.
    pub fn format(self) -> (i32, i32) {
        match self {
            Self::E4m3 => (3, -6),
            Self::E5m2 => (2, -14),
        }
    }

    fn largest(self) -> u8 {
        if self == Self::E4m3 { 0x7e } else { 0x7b }
    }

    pub fn value(self, bits: u8) -> f64 {
        let ((fraction_bits, least), magnitude) = (self.format(), i32::from(bits & 0x7f));
        let field = (magnitude >> fraction_bits).max(1) - 1;
        let mantissa = magnitude - (field << fraction_bits);
        let value = match bits & 0x7f {
            0x7c if self == Self::E5m2 => f64::INFINITY,
            other if other > self.largest() => f64::NAN,
            _ => f64::from(mantissa) * 2f64.powi(least + field - fraction_bits),
        };
        if bits & 0x80 == 0 { value } else { -value }
    }

    /// The nearest finite one, with ties to even.
    pub fn encode(self, value: f64) -> u8 {
        let ((fraction_bits, least), size) =
            (self.format(), value.abs().min(self.value(self.largest())));
        let exponent = ((size.to_bits() >> 52) as i32 - 1023).max(least);
        let mantissa = (size * 2f64.powi(fraction_bits - exponent)).round_ties_even() as i32;
        let magnitude = ((exponent - least) << fraction_bits) + mantissa;
        if value.is_nan() { NAN } else { magnitude as u8 | u8::from(value.is_sign_negative()) << 7 }
    }
}
