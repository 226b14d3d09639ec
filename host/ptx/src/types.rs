//! The types that instructions, registers and variables have.

use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Pred,
    B8,
    B16,
    B32,
    B64,
    U8,
    U16,
    U32,
    U64,
    S8,
    S16,
    S32,
    S64,
    F16,
    Bf16,
    F16x2,
    Bf16x2,
    F32,
    F64,
}

impl Type {
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "pred" => Self::Pred,
            "b8" => Self::B8,
            "b16" => Self::B16,
            "b32" => Self::B32,
            "b64" => Self::B64,
            "u8" => Self::U8,
            "u16" => Self::U16,
            "u32" => Self::U32,
            "u64" => Self::U64,
            "s8" => Self::S8,
            "s16" => Self::S16,
            "s32" => Self::S32,
            "s64" => Self::S64,
            "f16" => Self::F16,
            "bf16" => Self::Bf16,
            "f16x2" => Self::F16x2,
            "bf16x2" => Self::Bf16x2,
            "f32" => Self::F32,
            "f64" => Self::F64,
            _ => return None,
        })
    }

    #[inline(always)]
    pub const fn bytes(self) -> usize {
        match self {
            Self::Pred | Self::B8 | Self::U8 | Self::S8 => 1,
            Self::B16 | Self::U16 | Self::S16 | Self::F16 | Self::Bf16 => 2,
            Self::B32 | Self::U32 | Self::S32 | Self::F16x2 | Self::Bf16x2 | Self::F32 => 4,
            Self::B64 | Self::U64 | Self::S64 | Self::F64 => 8,
        }
    }

    #[inline(always)]
    pub const fn bits(self) -> u32 {
        if matches!(self, Self::Pred) { 1 } else { self.bytes() as u32 * 8 }
    }

    #[inline(always)]
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::S8 | Self::S16 | Self::S32 | Self::S64)
    }

    #[inline(always)]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F16x2 | Self::Bf16x2 | Self::F32 | Self::F64)
    }

    /// Keeps this type's bits of a register, and fills the rest with zeros or with the sign.
    #[inline(always)]
    pub const fn extend(self, register: u64) -> u64 {
        let spare = 64 - self.bits();
        if self.is_signed() {
            ((register << spare) as i64 >> spare) as u64
        } else {
            register << spare >> spare
        }
    }

    /// The number that a register's bits stand for. Of a pair, the lower.
    #[inline]
    pub fn value(self, register: u64) -> f64 {
        match self {
            Self::F16 | Self::F16x2 => f16::from_bits(register as u16).to_f64(),
            Self::Bf16 | Self::Bf16x2 => bf16::from_bits(register as u16).to_f64(),
            Self::F32 => f32::from_bits(register as u32).into(),
            Self::F64 => f64::from_bits(register),
            _ if self.is_signed() => self.extend(register) as i64 as f64,
            _ => self.extend(register) as f64,
        }
    }
}

/// Prints as in PTX, without the dot.
impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
