//! A PTX file as it is written, before any name is looked up.

use crate::types::Type;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Literal {
    Integer(u64),
    /// The bits of an f32.
    Single(u32),
    /// The bits of an f64.
    Double(u64),
}

impl Literal {
    pub fn negated(self) -> Self {
        match self {
            Self::Integer(value) => Self::Integer(value.wrapping_neg()),
            Self::Single(bits) => Self::Single(bits ^ 1 << 31),
            Self::Double(bits) => Self::Double(bits ^ 1 << 63),
        }
    }

    /// What a register of this type holds for it.
    pub fn bits(self, ty: Type) -> u64 {
        match (self, ty) {
            (Self::Integer(value), Type::Pred) => (value != 0).into(),
            (Self::Integer(value), Type::F32) => (value as i64 as f32).to_bits().into(),
            (Self::Integer(value), Type::F64) => (value as i64 as f64).to_bits(),
            (Self::Single(bits), Type::F64) => f64::from(f32::from_bits(bits)).to_bits(),
            (Self::Double(bits), Type::F32) => (f64::from_bits(bits) as f32).to_bits().into(),
            (Self::Single(bits), _) => bits.into(),
            (Self::Integer(bits) | Self::Double(bits), _) => bits,
        }
    }
}

/// A state space, as a variable or an instruction names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// None was named, so the address tells.
    Generic,
    Global,
    Constant,
    Shared,
    Local,
    Parameter,
    Register,
}

impl Space {
    pub fn from_name(directive: &str) -> Option<Self> {
        Some(match directive {
            "global" => Self::Global,
            "const" => Self::Constant,
            "shared" => Self::Shared,
            "local" => Self::Local,
            "param" => Self::Parameter,
            "reg" => Self::Register,
            _ => return None,
        })
    }
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub space: Space,
    pub ty: Type,
    pub align: u64,
    /// 0 for an array without a size, which is how dynamic shared memory is declared.
    pub bytes: u64,
    /// For `%r<20>`, which declares `%r0` to `%r19`.
    pub numbered: Option<u32>,
    pub initial: Vec<Initial>,
    pub line: u32,
}

/// One element of a variable's initial value.
#[derive(Clone, Debug)]
pub enum Initial {
    Number(Literal),
    /// A symbol's address. An array of bytes holds one in pieces, each shifted down by `shift` bits.
    Address {
        symbol: String,
        offset: u64,
        shift: u32,
    },
}

#[derive(Debug, Default)]
pub struct Function {
    pub name: String,
    pub parameters: Vec<Variable>,
    pub results: Vec<Variable>,
    /// None when it is only declared.
    pub body: Option<Vec<Statement>>,
}

#[derive(Debug)]
pub enum Statement {
    Open,
    Close,
    /// Registers, local memory, or the parameters of a call.
    Declare(Variable),
    /// A variable that outlives the call, and so is kept with the module's at this position.
    Static(usize),
    /// Among statements, it is nearly always `"nounroll"`.
    Pragma,
    /// The kit's pragma for the simulator: nothing else in the launch may store where the next store does.
    StoredOnce,
    Label(String),
    /// The table of an indexed branch.
    Targets(String, Vec<String>),
    Instruction(Written),
}

/// An instruction as it is written.
#[derive(Debug)]
pub struct Written {
    /// The predicate, and the value that lets the instruction run.
    pub guard: Option<(String, bool)>,
    /// With its modifiers, as in `ld.global.f32`.
    pub opcode: String,
    pub operands: Vec<Operand>,
    pub line: u32,
}

#[derive(Clone, Debug)]
pub enum Operand {
    /// A register, a variable, a label or a function, with the offset after it.
    Name(String, u64),
    /// `!p`
    Not(String),
    Number(Literal),
    /// `[a]`, or `[a, {x, y}]`
    Address(Vec<Operand>),
    /// `{a, b}`, or the `(a, b)` of a call
    List(Vec<Operand>),
    /// `d|p`
    Pair(Box<[Operand; 2]>),
}

impl Operand {
    /// Calls `visit` with every name in it.
    pub fn names<'a>(&'a self, visit: &mut impl FnMut(&'a str)) {
        match self {
            Self::Name(name, _) | Self::Not(name) => visit(name),
            Self::Number(_) => {}
            Self::Address(parts) | Self::List(parts) => parts.iter().for_each(|p| p.names(visit)),
            Self::Pair(parts) => parts.iter().for_each(|part| part.names(visit)),
        }
    }
}
