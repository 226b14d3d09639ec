//! The number types that a buffer can be known to hold.

use std::any::TypeId;
use std::fmt;

use half::{bf16, f16};
use warplab_ptx::Type;

/// An integer of 8 to 64 bits, or a float of 16 to 64.
#[allow(missing_docs, reason = "each is named after its type")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    Bf16,
    F32,
    F64,
}

struct Facts {
    element: Element,
    name: &'static str,
    in_rust: TypeId,
    in_ptx: Type,
}

const fn facts<T: 'static>(element: Element, name: &'static str, in_ptx: Type) -> Facts {
    Facts { element, name, in_rust: TypeId::of::<T>(), in_ptx }
}

/// In the enum's order.
const FACTS: [Facts; 12] = [
    facts::<u8>(Element::U8, "u8", Type::U8),
    facts::<i8>(Element::I8, "i8", Type::S8),
    facts::<u16>(Element::U16, "u16", Type::U16),
    facts::<i16>(Element::I16, "i16", Type::S16),
    facts::<u32>(Element::U32, "u32", Type::U32),
    facts::<i32>(Element::I32, "i32", Type::S32),
    facts::<u64>(Element::U64, "u64", Type::U64),
    facts::<i64>(Element::I64, "i64", Type::S64),
    facts::<f16>(Element::F16, "f16", Type::F16),
    facts::<bf16>(Element::Bf16, "bf16", Type::Bf16),
    facts::<f32>(Element::F32, "f32", Type::F32),
    facts::<f64>(Element::F64, "f64", Type::F64),
];

impl Element {
    /// None for any other type, such as a struct.
    #[inline]
    pub fn of<T: 'static>() -> Option<Self> {
        FACTS.iter().find(|it| it.in_rust == TypeId::of::<T>()).map(|it| it.element)
    }

    /// Of one value.
    pub fn bytes(self) -> usize {
        self.ptx_type().bytes()
    }

    /// Signed or not.
    #[inline]
    pub fn is_integer(self) -> bool {
        !matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    pub(crate) fn ptx_type(self) -> Type {
        self.facts().in_ptx
    }

    fn facts(self) -> &'static Facts {
        &FACTS[self as usize]
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.facts().name)
    }
}

impl std::str::FromStr for Element {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = FACTS.iter().find(|it| it.name.eq_ignore_ascii_case(text));
        found.map(|it| it.element).ok_or_else(|| {
            format!("`{text}` is not one of the types {}", FACTS.map(|it| it.name).join(", "))
        })
    }
}
