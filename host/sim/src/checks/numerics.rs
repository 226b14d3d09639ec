//! Arithmetic that is legal on a GPU and gives nonsense: an integer division by zero, and a NaN
//! that is made from numbers and ends in global memory.

use rustc_hash::FxHashMap;
use warplab_ptx::Type;

use super::reporter::{Reporter, Wording, fault};
use crate::alu::{Function, Operation, is_nan};
use crate::kernel::instruction::{Collective, MemoryOp, Op, Pc, Slot};
use crate::lanes::Lanes;
use crate::memory::{Place, RegionId, Regions};
use crate::report::{Action, Fault, FaultKind, Party, Target, Thread};
use crate::rows::Row;
use crate::threads::{At, Operands};

/// For an integer division.
pub fn check_divisors(reporter: &mut Reporter, ty: Type, divisors: &Row, lanes: Lanes) {
    let by_zero = lanes.matching(|lane| ty.extend(divisors[lane]) == 0);
    if by_zero.any() {
        reporter.report(FaultKind::DivisionByZero, by_zero, || Wording {
            why: ", for which a GPU gives no error, and a result with all bits set".to_owned(),
            ..Wording::plain("divides an integer by zero", "test the divisor first")
        });
    }
}

/// The instruction that made a NaN of numbers.
#[derive(Clone, Copy)]
struct Maker {
    site: Pc,
    thread: Thread,
    operation: Operation,
    operands: [u64; 4],
}

/// Follows one cluster's made NaNs. Most runs make none, and pay nothing.
#[derive(Default)]
pub struct Nans {
    /// By warp and register, the lanes that may hold one. Their values say whether they do.
    registers: FxHashMap<(usize, usize), (Lanes, Maker)>,
    /// The latest to go into shared or local memory. Any NaN that comes out is taken for it.
    in_memory: Option<Maker>,
    is_active: bool,
}

impl Nans {
    #[inline(always)]
    pub fn any(&self) -> bool {
        self.is_active
    }

    /// Before the result is written.
    pub fn computed(&mut self, at: At, operands: &Operands, result: &Row, lanes: Lanes) {
        let Op::Compute(operation @ Operation { function, ty, .. }) = at.instruction.op else {
            return;
        };
        let read_as = if let Function::Convert { from, .. } = function { from } else { ty };
        let may_be_nan = match function {
            Function::Compare(_) | Function::Test(_) => Lanes::NONE,
            _ if ty.is_float() => lanes.filter(|lane| is_nan(ty, result[lane])),
            // A float's bits are moved and packed as integers.
            _ if read_as.is_float() => Lanes::NONE,
            _ => lanes,
        };
        let (mut heirs, mut maker) = (Lanes::NONE, None);
        for input in 0..at.instruction.inputs.len() {
            let Some((marked, its_maker)) = self.of_input(at, operands, input) else { continue };
            let passed = (marked & may_be_nan).filter(|lane| {
                let is_dropped =
                    function == Function::Select && input == operands.lane(2, lane) as usize & 1;
                !is_dropped && (!read_as.is_float() || is_nan(read_as, operands.lane(input, lane)))
            });
            heirs |= passed;
            maker = maker.or(passed.any().then_some(its_maker));
        }
        let operands_of = |lane: usize| [0, 1, 2, 3].map(|input| operands.lane(input, lane));
        let made = may_be_nan.filter(|lane| {
            ty.is_float()
                && can_make(function)
                && !operands_of(lane).iter().any(|&it| is_nan(ty, it))
        });
        if made.any() {
            let (site, thread) = (at.site(), at.thread(made.first()));
            maker = maker.or(Some(Maker {
                site,
                thread,
                operation,
                operands: operands_of(made.first()),
            }));
        }
        self.set(at, operands.output(0), lanes, maker.map(|maker| (heirs | made, maker)));
    }

    /// Before any other instruction runs.
    pub fn follow(
        &mut self,
        reporter: &mut Reporter,
        operands: &Operands,
        lanes: Lanes,
        global: &Regions,
    ) {
        let at = reporter.at;
        let arriving = match &at.instruction.op {
            Op::Compute(_) => return,
            Op::Memory(op) => self.access(reporter, operands, lanes, op, global),
            Op::Collective(Collective::Shuffle(_)) => self.of_input(at, operands, 1).map(|it| it.1),
            _ => None,
        };
        for output in operands.outputs() {
            self.set(at, operands.output(output), lanes, arriving.map(|maker| (lanes, maker)));
        }
    }

    /// Returns the maker of any NaN that it loads.
    fn access(
        &mut self,
        reporter: &mut Reporter,
        operands: &Operands,
        lanes: Lanes,
        op: &MemoryOp,
        global: &Regions,
    ) -> Option<Maker> {
        let at = reporter.at;
        let place_of = |lane: usize| {
            let address = op.addressing()(operands.lane(0, lane));
            let Place::Region(RegionId::Global(index), start) = at.resolve(address, global).0
            else {
                return None;
            };
            Some((&global[index], address.wrapping_sub(start) as i64))
        };
        let array = place_of(lanes.first()).map(|(array, _)| array);
        if op.action == Action::Read {
            return self.in_memory.filter(|_| array.is_none());
        }
        for input in 1..=op.count {
            let Some((marked, maker)) = self.of_input(at, operands, input) else { continue };
            let ty = array.and_then(|array| array.declared).filter(|&ty| ty != Type::U8);
            let storing =
                (marked & lanes).filter(|it| holds_nan(op.ty, ty, operands.lane(input, it)));
            match place_of(storing.first()) {
                _ if !storing.any() => {}
                Some((array, offset)) => {
                    let offset = offset + ((input - 1) * op.ty.bytes()) as i64;
                    report(reporter, maker, storing, array.element_at(offset, op.ty))
                }
                None => self.in_memory = Some(maker),
            }
        }
        None
    }

    fn of_input(&self, at: At, operands: &Operands, input: usize) -> Option<(Lanes, Maker)> {
        let Slot::Register(register) = at.instruction.inputs[input] else { return None };
        self.registers.get(&(at.ids.warp, operands.base + register as usize)).copied()
    }

    fn set(&mut self, at: At, register: usize, lanes: Lanes, new: Option<(Lanes, Maker)>) {
        let key = (at.ids.warp, register);
        let kept = self.registers.remove(&key).map(|(old, maker)| (old - lanes, maker));
        let all = [kept, new].into_iter().flatten().filter(|(lanes, _)| lanes.any());
        if let Some(marked) = all.reduce(|(kept, _), (new, maker)| (kept | new, maker)) {
            self.registers.insert(key, marked);
            self.is_active = true;
        }
    }
}

fn can_make(function: Function) -> bool {
    use Function::*;
    matches!(function, Add | Subtract | Multiply | MultiplyAdd | Divide | DivideRoughly)
        || matches!(function, SquareRoot | ReciprocalRoot | Sine | Cosine | Log2)
}

/// For a value that is stored as `stored`, in an array of `element`s if that is known.
fn holds_nan(stored: Type, element: Option<Type>, bits: u64) -> bool {
    let known = [element, Some(stored)].into_iter().flatten().find(|ty| ty.is_float());
    let guesses = [Type::F16, Type::F32, Type::F64];
    // Of all the NaNs, -1 is likelier to be an integer.
    let is_minus_one = known.is_none() && stored.extend(!bits) == 0;
    let types =
        known.as_ref().map_or(&guesses[usize::from(stored.bytes() > 2)..], std::slice::from_ref);
    let in_any_part = |&ty: &Type| {
        (0..stored.bytes() / ty.bytes()).any(|part| is_nan(ty, bits >> (part as u32 * ty.bits())))
    };
    !is_minus_one && types.iter().any(in_any_part)
}

fn report(Reporter { at, log }: &mut Reporter, maker: Maker, lanes: Lanes, target: Target) {
    let Maker { site, thread, operation: Operation { function, ty, .. }, operands } = maker;
    let key = (FaultKind::NotANumber, site, site);
    if log.again(key, lanes.len()) {
        return;
    }
    let [a, b, c, _] = operands.map(|bits| ty.value(bits) as f32);
    let sum = match function {
        Function::Add => format!("{a} + {b}"),
        Function::Subtract => format!("{a} − {b}"),
        Function::Multiply => format!("{a} × {b}"),
        Function::MultiplyAdd => format!("{a} × {b} + {c}"),
        Function::Divide | Function::DivideRoughly => format!("{a} / {b}"),
        Function::SquareRoot | Function::ReciprocalRoot => format!("the square root of {a}"),
        Function::Log2 => format!("the logarithm of {a}"),
        _ => format!("the sine or cosine of {a}"),
    };
    let (location, label) = (at.location_of(site).clone(), format!("{thread} makes NaN of {sum}"));
    let message = format!("{label}, and it is stored in {target}");
    let store = at.party(lanes.first(), at.site(), "stores it here");
    let store = Some(store).filter(|store| !store.location.same_line(&location));
    let parties = store.into_iter().chain([Party { thread, location, label }]).collect();
    let cure = "look for a sum that can be zero, a value that overflows, or a start at infinity, and guard it";
    let found = fault(FaultKind::NotANumber, message, parties, cure);
    log.first(key, lanes.len(), lanes.first(), Fault { target: Some(target), ..found });
}
