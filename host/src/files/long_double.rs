//! numpy's `longdouble`. A file says only that each takes 16 bytes, so they are read as numpy on
//! this machine would: as IEEE quadruples on Arm Linux, and elsewhere as x86's padded 80 bits.

/// Both formats have a sign, 15 bits of exponent, and a significand.
struct LongDouble {
    sign_and_exponent: u16,
    /// The first 64 bits, of which one is before the point.
    significand: u64,
}

impl LongDouble {
    fn x86([low, high]: [u64; 2]) -> Self {
        Self { sign_and_exponent: high as u16, significand: low }
    }

    fn quadruple([low, high]: [u64; 2]) -> Self {
        // The bits that are dropped still have to break a tie in rounding.
        let dropped = u64::from(low << 15 != 0);
        let significand = 1 << 63 | high << 15 | low >> 49 | dropped;
        Self { sign_and_exponent: (high >> 48) as u16, significand }
    }

    fn to_f64(&self) -> Option<f64> {
        let magnitude = match i32::from(self.sign_and_exponent & 0x7fff) {
            0x7fff if self.significand << 1 == 0 => f64::INFINITY,
            0x7fff => f64::NAN,
            exponent if exponent - 16_383 >= f64::MAX_EXP => return None,
            exponent => {
                self.significand as f64 / 2f64.powi(63) * f64::from(exponent - 16_383).exp2()
            }
        };
        Some(if self.sign_and_exponent & 0x8000 == 0 { magnitude } else { -magnitude })
    }
}

/// The value of two little-endian words, unless it is too large for f64.
pub fn to_f64(words: [u64; 2]) -> Option<f64> {
    let is_quadruple = cfg!(all(target_os = "linux", target_arch = "aarch64"));
    if is_quadruple { LongDouble::quadruple(words) } else { LongDouble::x86(words) }.to_f64()
}

#[test]
fn quadruples_are_rounded_to_f64() {
    let read = |low, high| LongDouble::quadruple([low, high]).to_f64();
    assert_eq!(read(0, 0), Some(0.0));
    assert_eq!(read(0x9999_9999_9999_999a, 0x3ffb_9999_9999_9999), Some(0.1));
    // Halfway between two values of f64, and then just past halfway.
    assert_eq!(read(1 << 59, 0x3fff << 48), Some(1.0));
    assert_eq!(read(1 << 59 | 1, 0x3fff << 48), Some(1.0_f64.next_up()));
    assert_eq!(read(0, 0xffff << 48), Some(f64::NEG_INFINITY));
    assert!(read(1, 0x7fff << 48).unwrap().is_nan());
    assert_eq!(read(0, 0x7ffe << 48), None);
}
