//! `ldmatrix`, `stmatrix`, `mma` and `wgmma`.
//!
//! All of them spread 8 × 8 blocks over a warp in one way: lane n holds row n / 4, and in it the
//! two columns from n % 4 × 2. That is for 16-bit values. Other factors lie in the same bytes.

use std::ops::Range;

use warplab_ptx::Type;

use super::port::Port;
use crate::alu::{Factors, Function, Line, Operation, Product, Row};
use crate::checks::Wording;
use crate::checks::taint::{Mark, Marks, Source};
use crate::error::{Step, Stop};
use crate::kernel::instruction::{Engine, Slot, Wgmma};
use crate::lanes::Lanes;
use crate::memory::tensor_map::swizzle;
use crate::memory::{Mover, Request, address};
use crate::report::{Action, FaultKind};
use crate::threads::{Operands, ZEROS};

/// The row and column of one of a lane's two elements.
fn place(lane: usize, half: usize) -> (usize, usize) {
    (lane / 4, lane % 4 * 2 + half)
}

fn half_of(register: u64, half: usize) -> u16 {
    (register >> (16 * half)) as u16
}

fn lane_halves() -> impl Iterator<Item = (usize, usize)> {
    (0..64).map(|element| (element / 2, element % 2))
}

/// Each of the first lanes gives the address of one row, and there are 8 rows to a matrix.
pub fn matrices(
    port: &mut Port,
    operands: &mut Operands,
    lanes: Lanes,
    action: Action,
    count: usize,
    transpose: bool,
) {
    let addresses = *operands.input(1);
    let request = Request::plain(action, &addresses, lanes & Lanes::below(8 * count), Type::B32, 4);
    let in_memory = |lane, half| {
        let (row, column) = place(lane, half);
        if transpose { (column, row) } else { (row, column) }
    };
    let to_rows = |registers: &[Row]| {
        let mut rows = [ZEROS; 4];
        for (matrix, register) in registers.iter().enumerate() {
            for (lane, half) in lane_halves() {
                let (row, column) = in_memory(lane, half);
                rows[column / 2][8 * matrix + row] |=
                    u64::from(half_of(register[lane], half)) << (column % 2 * 16);
            }
        }
        rows
    };
    let to_register = |rows: &[Row; 4], matrix: usize| {
        let mut register = ZEROS;
        for (lane, half) in lane_halves() {
            let (row, column) = in_memory(lane, half);
            register[lane] |=
                u64::from(half_of(rows[column / 2][8 * matrix + row], column % 2)) << (16 * half);
        }
        register
    };

    // The undefined bits go the same ways as the values.
    let stored = 2..operands.instruction.inputs.len();
    let mut rows = to_rows(&stored.clone().map(|it| *operands.input(it)).collect::<Vec<_>>());
    let stored: Vec<_> = stored.map(|it| port.taint.read(port.order.at, operands, it)).collect();
    let mut marks = Source::worst(&stored).map_or_else(Marks::default, |source| {
        to_rows(&stored.iter().map(Mark::row).collect::<Vec<_>>()).map(|it| Mark::of(&it, source))
    });
    port.transfer(&request, &mut rows, &mut marks);
    for matrix in operands.outputs() {
        operands.write(matrix, lanes, &to_register(&rows, matrix));
        let mark = Source::worst(&marks)
            .map(|source| Mark::of(&to_register(&marks.each_ref().map(Mark::row), matrix), source));
        port.taint.write(operands, matrix, lanes, &mark.unwrap_or_default());
    }
}

/// The rows of A, or the columns of B, that hold undefined bits. Each spoils a line of the result,
/// which a kernel may well leave unstored, as past the edge of a matrix.
#[derive(Default)]
struct Spoilt(Vec<(usize, Source)>);

impl Spoilt {
    /// For factors that lie as in `lines_in_registers`.
    fn in_registers(port: &Port, operands: &Operands, inputs: Range<usize>, count: usize) -> Self {
        let mut spoilt = Self::default();
        for (block, input) in inputs.enumerate() {
            let mark = port.taint.read(port.order.at, operands, input);
            mark.lanes().iter().for_each(|lane| spoilt.add(8 * block % count + lane / 4, &mark));
        }
        spoilt
    }

    fn add(&mut self, line: usize, mark: &Mark) {
        if self.0.iter().all(|&(other, _)| other != line) {
            self.0.extend(mark.source().map(|source| (line, source.computed())));
        }
    }
}

/// The undefined bits of one register of a product, given those that it held.
fn mark_of_sums([a, b]: &[Spoilt; 2], product: Product, register: usize, before: Mark) -> Mark {
    let mut mark = Mark::default();
    if a.0.is_empty() && b.0.is_empty() && !before.lanes().any() {
        return mark;
    }
    let sums = if product.sum == Type::F16 { 2 } else { 1 };
    for (lane, part) in (0..32).flat_map(|lane| (0..sums).map(move |part| (lane, part))) {
        let (row, column) = place_of_sum(lane, sums * register + part);
        let bits = u64::MAX >> (64 - product.sum.bits()) << (16 * part);
        let spoiler = a.0.iter().find(|it| it.0 == row).or(b.0.iter().find(|it| it.0 == column));
        let held = before.source().filter(|_| before.bits(lane) & bits != 0);
        if let Some(source) = spoiler.map(|it| it.1).or(held) {
            mark.add(lane, bits, source.computed());
        }
    }
    mark
}

/// `shape` is its rows and its inner size.
pub fn mma(port: &mut Port, operands: &mut Operands, product: Product, shape: [usize; 2]) {
    let (rows, inner, outputs) = (shape[0], shape[1], operands.outputs());
    let first_c = operands.instruction.inputs.len() - outputs.len();
    let first_b = 1 + (first_c - 1) * rows / (rows + 8);
    let before = |output| operands.input(first_c + output);
    let sums: Vec<Row> = if product.sum == Type::F64 {
        // Here a block is 8 × 4, with one value for each lane.
        let factor = |first: usize, lines: usize, line: usize, k: usize| {
            operands.input(first + k / 4 * (lines / 8) + line / 8)[line % 8 * 4 + k % 4]
        };
        let fma = Operation {
            rounding: product.rounding,
            ..Operation::new(Function::MultiplyAdd, Type::F64)
        };
        let sum = |output, lane| {
            let (row, column) = place_of_sum(lane, output);
            let step = |sum, k| {
                fma.apply([factor(1, rows, row, k), factor(first_b, 8, column, k), sum, 0])
            };
            (0..inner).fold(before(output)[lane], step)
        };
        outputs.map(|output| std::array::from_fn(|lane| sum(output, lane))).collect()
    } else {
        let a = lines_in_registers(operands, 1..first_b, rows);
        let b = lines_in_registers(operands, first_b..first_c, 8);
        let multiply_add = multiplier(product, &a, &b, false);
        outputs.map(|output| multiply_add(output, before(output))).collect()
    };
    let spoilt = [(1..first_b, rows), (first_b..first_c, 8)]
        .map(|(inputs, count)| Spoilt::in_registers(port, operands, inputs, count));
    let held = |output| port.taint.read(port.order.at, operands, first_c + output);
    let marks: Vec<_> =
        (0..sums.len()).map(|it| mark_of_sums(&spoilt, product, it, held(it))).collect();
    for (output, (sum, mark)) in sums.iter().zip(&marks).enumerate() {
        operands.write(output, Lanes::ALL, sum);
        port.taint.write(operands, output, Lanes::ALL, mark);
    }
}

/// Each register is a block. They go down the lines first, then along them.
fn lines_in_registers(operands: &Operands, inputs: Range<usize>, count: usize) -> Vec<Line> {
    let mut lines = vec![[0; 16]; count];
    for (block, input) in inputs.enumerate() {
        let register = operands.input(input);
        for (lane, half) in lane_halves() {
            let (row, column) = place(lane, half);
            lines[8 * block % count + row][8 * block / count * 8 + column] =
                half_of(register[lane], half);
        }
    }
    lines
}

/// This warp's 16 rows of its warpgroup's 64.
pub fn wgmma(port: &mut Port, operands: &mut Operands, lanes: Lanes, op: Wgmma) -> Step {
    if !port.order.knowledge.tensor_ready {
        let (what, cure) = (
            "starts a wgmma with no wgmma.fence before it",
            "run wgmma.fence after writing the registers that wgmma uses",
        );
        port.reporter.report(FaultKind::Race, lanes, || Wording::plain(what, cure));
    }
    let [adds, b, a] = [1, 2, 3].map(|index| operands.input(index)[lanes.first()]);
    let top = 16 * (port.order.at.ids.warp_in_block % 4);
    let (a, of_a) = match operands.instruction.inputs.len() {
        4 => lines_in_shared(port, a, op.transpose_a, top..top + 16)?,
        _ => {
            (lines_in_registers(operands, 3..7, 16), Spoilt::in_registers(port, operands, 3..7, 16))
        }
    };
    let columns = 8 * operands.outputs().len() / op.product.sum.bytes();
    let (b, of_b) = lines_in_shared(port, b, op.transpose_b, 0..columns)?;
    let multiply_add = multiplier(op.product, &a, &b, op.negate);

    let spoilt = [of_a, of_b];
    for output in operands.outputs() {
        let register = operands.output(output);
        let before = if adds & 1 != 0 { &operands.registers[register] } else { &ZEROS };
        operands.write(output, lanes, &multiply_add(output, before));
        let held =
            port.taint.of_slot(operands.base, Slot::Register(operands.instruction.outputs[output]));
        let held = if adds & 1 != 0 { held.clone() } else { Mark::default() };
        port.taint.write(operands, output, lanes, &mark_of_sums(&spoilt, op.product, output, held));
    }
    Ok(())
}

/// Reads the operand that a descriptor describes.
fn lines_in_shared(
    port: &mut Port,
    descriptor: u64,
    transposed: bool,
    wanted: Range<usize>,
) -> Step<(Vec<Line>, Spoilt)> {
    let [start, leading, stride] = [0, 16, 32].map(|shift| (descriptor >> shift & 0x3fff) << 4);
    let width = [16, 128, 64, 32][descriptor as usize >> 62];
    // A descriptor has no room for the bits that name the array, so find it by position.
    let at = port.order.at;
    let arrays = &at.grid.kernel.shared;
    let Some(array) = arrays.iter().rposition(|array| u64::from(array.start) <= start) else {
        let (what, cure) = (
            "gives wgmma a descriptor that points at no shared array",
            "build it from the tile's shared address",
        );
        port.reporter.report(FaultKind::OutOfBounds, Lanes::only(0), || Wording::plain(what, cure));
        return Err(Stop::Fault);
    };
    let origin = address::start_of(address::SHARED_WINDOW)
        | address::of_shared_array(array, arrays.len(), start as u32);

    // A piece is 16 bytes: 8 values along a line, or if transposed one value of each of 8 lines.
    let first_of = |piece: usize| {
        if transposed { (piece / 16 * 8, piece % 16) } else { (piece / 2, piece % 2 * 8) }
    };
    let offset_of = |line: u64, k: u64| match (transposed, width) {
        (false, 16) => line / 8 * stride + line % 8 * 16 + k / 8 * leading,
        (false, _) => line / 8 * stride + line % 8 * width + k * 2,
        (true, 16) => line / 8 * stride + k / 8 * leading + k % 8 * 16,
        (true, _) => line * 2 / width * leading + line * 2 % width + k / 8 * stride + k % 8 * width,
    };
    let mover = Mover::Engine {
        agent: at.grid.shape.engine_of(at.ids.agent(0), Engine::Tensor),
        issuer: 0,
    };
    let (mut lines, mut spoilt) = (vec![[0; 16]; wanted.len()], Spoilt::default());
    for first in (0..2 * wanted.len()).step_by(32) {
        let addresses = std::array::from_fn(|lane| {
            let (line, k) = first_of(first + lane);
            swizzle(origin + offset_of((wanted.start + line) as u64, k as u64), width)
        });
        let lanes = Lanes::below(2 * wanted.len() - first);
        let (mut rows, mut marks) = ([ZEROS; 4], Marks::default());
        port.transfer(
            &Request::plain(Action::Read, &addresses, lanes, Type::B32, 4).by(mover),
            &mut rows,
            &mut marks,
        );
        for lane in lanes.iter() {
            let (line, k) = first_of(first + lane);
            for n in 0..8 {
                let value =
                    if transposed { &mut lines[line + n][k] } else { &mut lines[line][k + n] };
                *value = half_of(rows[n / 2][lane], n % 2);
                if half_of(marks[n / 2].bits(lane), n % 2) != 0 {
                    spoilt.add(if transposed { line + n } else { line }, &marks[n / 2]);
                }
            }
        }
    }
    Ok((lines, spoilt))
}

/// The row and the column of a lane's n-th sum. Each four of them hold 16 rows of 8 columns.
fn place_of_sum(lane: usize, n: usize) -> (usize, usize) {
    let (row, column) = place(lane, n % 2);
    (row + n / 2 % 2 * 8, column + n / 4 * 8)
}

/// Gives one register of the result, from its number and from what it held.
type Multiplier = Box<dyn Fn(usize, &Row) -> Row>;

fn multiplier(product: Product, a: &[Line], b: &[Line], negate: bool) -> Multiplier {
    fn of<const N: usize>(product: Product, a: &[Line], b: &[Line], negate: bool) -> Multiplier {
        let a: Vec<_> =
            a.iter().map(|it| Factors::<N>::new(it, product.factors[0], negate)).collect();
        let b: Vec<_> =
            b.iter().map(|it| Factors::<N>::new(it, product.factors[1], false)).collect();
        Box::new(move |register, sums| {
            let sum = |lane, n, before| {
                let (row, column) = place_of_sum(lane, n);
                a[row].dot(&b[column], before, product)
            };
            std::array::from_fn(|lane| match product.sum {
                Type::F16 => {
                    sum(lane, 2 * register, sums[lane])
                        | sum(lane, 2 * register + 1, sums[lane] >> 16) << 16
                }
                _ => sum(lane, register, sums[lane]),
            })
        })
    }
    (if product.factors[0].bytes() == 1 { of::<32> } else { of::<16> })(product, a, b, negate)
}
