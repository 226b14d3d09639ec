//! What each instruction costs, as far as the code tells.
//!
//! A GPU does not run PTX. ptxas turns it into SASS, its machine code, in which copies vanish, some pairs
//! become one instruction, and a division becomes twenty. This guesses at that.

use warplab_ptx::Type;
use warplab_sim::profiling::instruction::{
    Collective, Instruction, Op, Pc, Program, Slot, Special, Spelling,
};
use warplab_sim::profiling::{Function, Operation, Product, Readers, Row};

use crate::h100::{self, Cost, TensorCost};
use crate::maths;
use crate::units::Unit;

/// ptxas turns a branch over this many instructions or fewer into predicates.
const PREDICATED: usize = 8;
/// It unrolls a counted loop of up to this many instructions, this many times.
const UNROLLED: usize = 40;
pub const UNROLLING: u32 = 4;

#[derive(Clone, Copy, Default)]
pub struct Price {
    pub slots: f64,
    pub pipe: Unit,
    pub cycles: f64,
    pub latency: f64,
    /// Whether nothing can be moved up past it.
    pub is_fence: bool,
    pub is_division: bool,
    /// Whether it is part of a function such as `exp`.
    pub is_maths: bool,
    /// Whether it ends a pass of a loop, and is gone from most passes once that is unrolled.
    pub is_unrolled: bool,
    /// Whether the compiler can tell that all lanes have the same first operand.
    pub is_uniform: bool,
}

fn on(pipe: Unit, Cost { slots, cycles, latency }: Cost) -> Price {
    Price { slots, pipe, cycles, latency, ..Price::default() }
}

impl Price {
    fn times(self, count: f64) -> Self {
        Self {
            slots: self.slots * count,
            cycles: self.cycles * count,
            latency: self.latency * count,
            ..self
        }
    }

    /// For how long it keeps its warp from going on. A warp has a quarter of each pipe.
    pub fn interval(&self) -> f64 {
        self.slots.max(if self.pipe == Unit::Shared { self.cycles } else { 4.0 * self.cycles })
    }
}

pub fn of_each(program: &Program) -> Vec<Price> {
    let pricer = Pricer {
        code: &program.code,
        constants: &program.constants,
        readers: Readers::new(program),
    };
    let all = (0..).zip(maths::are_in_functions(program, &pricer.readers));
    all.map(|(pc, is_maths)| Price { is_maths, ..pricer.price(pc) }).collect()
}

/// For a warp's part of an `mma`, or of a `wgmma`.
pub fn of_product(product: Product, multiply_adds: f64, is_by_warpgroup: bool) -> Price {
    let TensorCost { efficiency, latency } = if is_by_warpgroup { h100::WGMMA } else { h100::MMA };
    let cycles = multiply_adds / peak_of(product) / efficiency;
    on(Unit::Tensor, Cost { slots: 1.0, cycles, latency })
}

/// Multiply-adds in an SM's cycle.
pub fn peak_of(product: Product) -> f64 {
    match product.sum {
        Type::F64 => 64.0 / h100::FP64.cycles,
        _ => h100::TENSOR_MULTIPLY_ADDS * 2.0 / product.factors[0].bytes() as f64,
    }
}

struct Pricer<'a> {
    code: &'a [Instruction],
    constants: &'a [Row],
    readers: Readers<'a>,
}

impl Pricer<'_> {
    fn price(&self, pc: Pc) -> Price {
        let (it, slot) = (&self.code[pc as usize], Price { slots: 1.0, ..Price::default() });
        let fence = |cost| Price { is_fence: true, ..on(Unit::Issue, cost) };
        match it.op {
            Op::Compute(operation) => self.arithmetic(pc, operation),
            Op::Special(Special::Thread(_) | Special::Block(_)) => {
                on(Unit::Issue, Cost { slots: 1.0, cycles: 0.0, latency: h100::SHARED_LATENCY })
            }
            Op::Special(_) | Op::LocalAddress { .. } | Op::Nothing | Op::WaitForPriorGrid => {
                Price::default()
            }
            Op::Memory(op) if op.space == warplab_ptx::syntax::Space::Parameter => Price::default(),
            Op::Memory(_) if self.is_merged(pc) => Price::default(),
            Op::Memory(_) => Price { is_uniform: self.is_uniform(pc, it.inputs[0], 6), ..slot },
            Op::Branch(target) if self.is_predicated(pc, target) => Price::default(),
            Op::Branch(_) if self.ends_counted_loop(pc) => {
                Price { is_unrolled: true, ..fence(h100::BRANCH) }
            }
            Op::Branch(_) | Op::Switch(_) | Op::Call(_) | Op::Return => fence(h100::BRANCH),
            Op::Barrier(_) => Price { pipe: Unit::Barriers, ..fence(h100::BARRIER) },
            Op::ClusterWait | Op::Mbarrier(_) => fence(h100::MBARRIER),
            Op::Fence(..) => fence(Cost { slots: 1.0, cycles: 0.0, latency: h100::L2_LATENCY }),
            Op::Collective(Collective::Sync) => Price::default(),
            Op::Collective(Collective::Shuffle(_)) => on(Unit::Shared, h100::SHUFFLE),
            Op::Collective(Collective::Vote(_) | Collective::Elect) => {
                on(Unit::Integer, h100::VOTE)
            }
            Op::Collective(
                Collective::Reduce(_) | Collective::MatchAny(_) | Collective::MatchAll(_),
            ) => on(Unit::Special, h100::WARP_SUM),
            _ => slot,
        }
    }

    fn arithmetic(&self, pc: Pc, Operation { function, ty, .. }: Operation) -> Price {
        use Function::*;
        let it = &self.code[pc as usize];
        let (wide, is_rough) = (usize::from(ty.bytes() == 8), it.spelling == Spelling::Approximate);
        let words = 1.0 + wide as f64;
        let (integer, product) =
            (on(Unit::Integer, h100::INTEGER), on(Unit::Multiplier, h100::INTEGER_PRODUCT));
        let both_halves = on(Unit::Multiplier, h100::WIDE_PRODUCT);
        let special = on(Unit::Special, h100::SPECIAL);
        let float =
            if ty == Type::F64 { on(Unit::Fp64, h100::FP64) } else { on(Unit::Fp32, h100::FP32) };
        let routine = |costs: [Cost; 2]| {
            let pipe = if ty == Type::F64 { Unit::Fp64 } else { Unit::Special };
            Price { is_division: true, is_fence: ty.is_float(), ..on(pipe, costs[wide]) }
        };
        // An instruction has room for 32 bits of a number. One of 64 has to be put together first.
        let is_long = |it: &&Slot| matches!(**it, Slot::Constant(at) if self.constants[at as usize][0] as u32 != 0);
        let long_numbers =
            if ty == Type::F64 { it.inputs.iter().filter(is_long).count() } else { 0 };
        let numbers = Price { slots: 2.0 * long_numbers as f64, ..Price::default() };
        let float = Price { slots: float.slots + numbers.slots, ..float };
        let is_logic = |it: &Instruction| {
            matches!(it.op, Op::Compute(Operation { function: And | Or | Xor, .. }))
        };
        let by_constant = matches!(it.inputs.get(1), Some(Slot::Constant(_)));
        match function {
            _ if it.spelling == Spelling::Copy => numbers,
            Move | Pack => numbers,
            Add | MultiplyWide
                if it.helper && it.inputs.iter().any(|it| matches!(it, Slot::Constant(_))) =>
            {
                Price::default()
            }
            Convert { from, .. } if !from.is_float() && !ty.is_float() => {
                integer.times(if from.is_signed() { 0.5 } else { 0.0 })
            }
            Convert { from, whole }
                if ty.bytes() == 2 || from.bytes() == 2 || from == ty && !whole =>
            {
                integer
            }
            Convert { from, .. } if ty == Type::F32 && from.bytes() <= 4 && !from.is_float() => {
                integer
            }
            Convert { .. } | CountOnes | LeadingZeros | HighestBit { .. } | ReverseBits => special,
            Sine | Cosine | Log2 | Exp2 | Tanh | ReciprocalRoot | DivideRoughly => {
                Price { slots: 2.0, ..special }
            }
            Divide | Reciprocal | SquareRoot if is_rough => Price { slots: 2.0, ..special },
            Divide | Reciprocal if ty.is_float() => routine(h100::DIVISION),
            SquareRoot => routine(h100::ROOT),
            Divide | Remainder if by_constant => product.times(3.0 * words * words),
            Divide | Remainder => routine(h100::INTEGER_DIVISION),
            Absolute | Negate if ty.is_float() => Price::default(),
            Multiply if ty.is_float() && self.is_fused(pc) => Price::default(),
            Add | Subtract | Multiply | MultiplyAdd if ty.is_float() => float,
            Compare(_) | Minimum { .. } | Maximum { .. } if ty == Type::F64 => float,
            // These become part of the addition that follows.
            Multiply | MultiplyWide | ShiftLeft
                if (function != ShiftLeft || by_constant) && self.is_fused(pc) =>
            {
                both_halves.times(if function == Multiply { wide as f64 } else { 0.0 })
            }
            Multiply | MultiplyAdd => product.times(1.0 + 2.0 * wide as f64),
            MultiplyHigh => both_halves.times(1.0 + 3.0 * wide as f64),
            MultiplyWide => both_halves,
            Add if by_constant && self.only_makes_addresses(pc) => Price::default(),
            Add if it.inputs.iter().any(|&input| self.is_wide_product(pc, input)) => both_halves,
            Add | Subtract => {
                Price { cycles: integer.cycles * words / 3.0, ..integer }.times(words)
            }
            And | Or | Xor | Not if ty == Type::Pred => integer.times(0.25),
            // One instruction works out any function of three values' bits.
            Not if self.users(pc).all(is_logic) => Price::default(),
            And | Or | Xor if self.users(pc).all(is_logic) => integer.times(words / 2.0),
            _ => integer.times(words),
        }
    }

    fn users(&self, pc: Pc) -> impl Iterator<Item = &Instruction> {
        let users = self.readers.all(pc, self.code[pc as usize].outputs[0]);
        users.iter().map(|&user| &self.code[user as usize])
    }

    /// Whether all that use its result add it to something.
    fn is_fused(&self, pc: Pc) -> bool {
        let adds = |it: &Instruction| {
            matches!(
                it.op,
                Op::Compute(Operation { function: Function::Add | Function::Subtract, .. })
            ) && it.spelling != Spelling::Rounded
        };
        self.code[pc as usize].spelling != Spelling::Rounded && self.users(pc).all(adds)
    }

    fn is_wide_product(&self, pc: Pc, slot: Slot) -> bool {
        let Slot::Register(register) = slot else { return false };
        let is_it = |&writer: &Pc| matches!(self.code[writer as usize].op, Op::Compute(it) if it.function == Function::MultiplyWide);
        self.readers.writers(pc, register).iter().all(is_it)
    }

    /// The simulator loads a matrix fragment by elements, and some twice. A GPU loads whole registers.
    fn is_merged(&self, pc: Pc) -> bool {
        let it = &self.code[pc as usize];
        let (true, &[element]) = (it.helper, &it.outputs[..]) else { return false };
        let is_pack = |at: &Pc| matches!(self.code[*at as usize].op, Op::Compute(it) if it.function == Function::Pack);
        (pc..self.code.len() as Pc).take(12).find(is_pack).is_some_and(|pack| {
            let inputs = &self.code[pack as usize].inputs;
            inputs.contains(&Slot::Register(element))
                && (inputs[0] != Slot::Register(element) || self.users(pack).next().is_none())
        })
    }

    /// An access can add a constant to its address by itself.
    fn only_makes_addresses(&self, pc: Pc) -> bool {
        let made = Slot::Register(self.code[pc as usize].outputs[0]);
        self.users(pc).all(|it| matches!(it.op, Op::Memory(_)) && it.inputs[0] == made)
    }

    fn is_predicated(&self, pc: Pc, target: Pc) -> bool {
        let passed = self.code.get(pc as usize + 1..target as usize);
        let is_plain = |it: &Instruction| matches!(it.op, Op::Compute(_) | Op::Memory(_));
        passed.is_some_and(|passed| passed.len() <= PREDICATED && passed.iter().all(is_plain))
    }

    fn ends_counted_loop(&self, pc: Pc) -> bool {
        // The test may be a branch out of the loop, just before the one that goes round.
        let start = self.code[pc as usize..].iter().take(2).find_map(|it| match it.op {
            Op::Branch(target) if target < pc => Some(target),
            _ => None,
        });
        let Some(start) = start.filter(|start| (pc - start) as usize <= UNROLLED) else {
            return false;
        };
        let function = |it: &Instruction| {
            if let Op::Compute(operation) = it.op { Some(operation.function) } else { None }
        };
        let counts = |at: Pc| {
            let it = &self.code[at as usize];
            function(it) == Some(Function::Add)
                && matches!(it.inputs[1], Slot::Constant(_))
                && self.users(at).any(|user| matches!(function(user), Some(Function::Compare(_))))
        };
        let is_plain =
            |it: &Instruction| matches!(it.op, Op::Compute(_) | Op::Memory(_)) && !it.stays_rolled;
        self.code[start as usize..pc as usize - 1].iter().all(is_plain) && (start..pc).any(counts)
    }

    fn is_uniform(&self, pc: Pc, slot: Slot, depth: u32) -> bool {
        let Slot::Register(register) = slot else { return true };
        let (&[writer], 1..) = (self.readers.writers(pc, register), depth) else { return false };
        let it = &self.code[writer as usize];
        match it.op {
            Op::Compute(_) => {
                it.inputs.iter().all(|&input| self.is_uniform(writer, input, depth - 1))
            }
            Op::Special(special) => !matches!(special, Special::Thread(_)),
            _ => false,
        }
    }
}
