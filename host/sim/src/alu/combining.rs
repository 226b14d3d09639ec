//! The operations of atomics and reductions, which have to go a lane at a time.

use warplab_ptx::Type::*;

use super::Function::*;
use super::Operation;

/// For each pattern, [`Operation::apply`] with a constant `self`.
macro_rules! compile {
    ($operation:expr; $($pattern:pat => $function:expr, $ty:expr;)*) => {
        match ($operation.function, $operation.ty) {
            $($pattern => Some(|a, b, c| Operation::new($function, $ty).apply_inline([a, b, c, 0])),)*
            _ => None,
        }
    };
}

impl Operation {
    /// [`apply`](Self::apply), with the commonest decided once and not in each lane.
    #[inline(always)]
    pub fn combiner(self) -> impl Fn([u64; 4]) -> u64 {
        let compiled: Option<fn(u64, u64, u64) -> u64> = compile! { self;
            (Add, U32 | S32) => Add, U32;
            (Minimum { .. }, U32) => Minimum { nan_wins: false }, U32;
            (Minimum { .. }, S32) => Minimum { nan_wins: false }, S32;
            (Maximum { .. }, U32) => Maximum { nan_wins: false }, U32;
            (Maximum { .. }, S32) => Maximum { nan_wins: false }, S32;
            (And, B32) => And, B32;
            (Or, B32) => Or, B32;
            (Xor, B32) => Xor, B32;
            (Exchange, _) => Exchange, B64;
            (CompareAndSwap, B32) => CompareAndSwap, B32;
        };
        move |operands @ [a, b, c, _]| {
            compiled.map_or_else(|| self.apply(operands), |it| it(a, b, c))
        }
    }
}
