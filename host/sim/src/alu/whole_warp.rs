//! The commonest operations, each compiled into a loop of its own over a warp's 32 lanes.
//!
//! They mean what [`Operation::apply`] means, because they are that function with a constant `self`.

use super::Function::{self, *};
use super::{Operation, Relation, Row};
use warplab_ptx::Type::{self, *};

pub type WarpFunction = fn([&Row; 4], &mut Row);

const fn compare(outcomes: u8) -> Function {
    Compare(Relation(outcomes))
}

const fn widen(from: Type) -> Function {
    Convert { from, whole: false }
}

const LT: u8 = Relation::LESS;
const EQ: u8 = Relation::EQUAL;
const GT: u8 = Relation::GREATER;

macro_rules! table {
    ($($function:expr => $($ty:ident)+;)*) => {
        &[$($((Operation::new($function, $ty), |[a, b, c, d], out| {
            for lane in 0..32 {
                let operation = const { Operation::new($function, $ty) };
                out[lane] = operation.apply_inline([a[lane], b[lane], c[lane], d[lane]]);
            }
        }),)+)*]
    };
}

const TABLE: &[(Operation, WarpFunction)] = table! {
    Move => U64;
    Select => U64;
    And => U64;
    Or => U64;
    Xor => U64;
    Not => U64;
    Add => U64 F32;
    Subtract => U64 F32;
    Multiply => U64 F32;
    MultiplyAdd => U64 F32;
    MultiplyWide => U32 S32;
    ShiftLeft => U32 U64;
    ShiftRight => U32 S32 U64;
    widen(U32) => U64;
    widen(S32) => S64;
    widen(U64) => U32;
    compare(EQ) => U32 U64;
    compare(LT | GT) => U32 U64;
    compare(LT) => U32 S32 U64 S64;
    compare(LT | EQ) => U32 S32 U64 S64;
    compare(GT) => U32 S32 U64 S64;
    compare(GT | EQ) => U32 S32 U64 S64;
};

impl Operation {
    pub fn whole_warp(self) -> Option<WarpFunction> {
        // Many operations are the same for every width, or for either sign.
        let ty = match (self.function, self.ty) {
            (Move | Select, _) => U64,
            (_, ty) if ty.is_float() => ty,
            (And | Or | Xor | Not | Add | Subtract | Multiply | MultiplyAdd, _) => U64,
            (Compare(Relation(outcomes)), S32 | S64) if outcomes == EQ || outcomes == LT | GT => {
                if self.ty == S32 {
                    U32
                } else {
                    U64
                }
            }
            (_, B32) => U32,
            (_, B64) => U64,
            (_, ty) => ty,
        };
        TABLE.iter().find(|(known, _)| *known == Self { ty, ..self }).map(|&(_, function)| function)
    }
}
