//! `ldmatrix`, `stmatrix`, `mma` and `wgmma`.
//!
//! All of them spread 8 × 8 blocks over a warp in one way: lane n holds row n / 4, and in it the
//! two columns from n % 4 × 2. That is for 16-bit values. Other factors lie in the same bytes.

use std::array::from_fn;
use std::ops::Range;

use warplab_ptx::Type;

use super::port::Port;
use crate::alu::{self, Function, Line, Operation, Product};
use crate::checks::Wording;
use crate::checks::taint::{Mark, Marks, Source};
use crate::error::{Step, Stop};
use crate::home::Home;
use crate::kernel::instruction::{Engine, Slot, Wgmma};
use crate::lanes::{Lanes, up_to};
use crate::memory::moving::Pieces;
use crate::memory::tensor_map::swizzle;
use crate::memory::{Mover, Request, address};
use crate::report::{Action, FaultKind};
use crate::rows::{self, Row, Words, vectorised};
use crate::threads::Operands;

/// The row and column of one of a lane's two elements.
fn place(lane: usize, half: usize) -> (usize, usize) {
    (lane / 4, lane % 4 * 2 + half)
}

fn half_of(register: u32, half: usize) -> u16 {
    (register >> (16 * half)) as u16
}

/// A register's block, turned over.
#[inline(always)]
fn transposed(register: &Words) -> Words {
    let block: [[u16; 8]; 8] = bytemuck::cast(*register);
    bytemuck::cast::<[[u16; 8]; 8], _>(from_fn(|row| from_fn(|column| block[column][row])))
}

vectorised!(
    /// Each of the first lanes gives the address of one row, and there are 8 rows to a matrix.
    pub fn matrices(
        port: &mut Port,
        operands: &mut Operands,
        lanes: Lanes,
        action: Action,
        count: usize,
        transpose: bool,
    ) {
        let addresses = operands.input(1);
        let request =
            Request::plain(action, &addresses, lanes & Lanes::below(8 * count), Type::B32, 4);
        let turned = |register: Words| if transpose { transposed(&register) } else { register };
        // A lane's piece is a row, which four lanes of a register hold.
        let to_pieces = |register: &dyn Fn(usize) -> Words| -> Pieces {
            let registers: [Words; 4] =
                from_fn(|it| if it < count { turned(register(it)) } else { [0; 32] });
            bytemuck::cast(registers)
        };
        let to_register = |pieces: &Pieces, matrix: usize| {
            turned(bytemuck::cast_ref::<_, [Words; 4]>(pieces)[matrix])
        };

        // The undefined bits go the same ways as the values.
        if action == Action::Write {
            let stored: Vec<_> =
                (2..2 + count).map(|it| port.taint.read(port.order.at, operands, it)).collect();
            let mut marks = Source::worst(&stored).map_or_else(Marks::default, |source| {
                let bits = to_pieces(&|matrix| stored[matrix].words());
                from_fn(|word| Mark::of(&bits.map(|piece| piece[word]), source))
            });
            let pieces = to_pieces(&|matrix| operands.words(2 + matrix));
            return port.store_pieces(&request, &pieces, &mut marks);
        }
        let (pieces, marks) = port.load_pieces(&request);
        let source = Source::worst(&marks);
        for matrix in operands.outputs() {
            operands.write_words(matrix, lanes, &to_register(&pieces, matrix));
            let mark = source.map(|source| {
                let bits = rows::of(|lane| marks.each_ref().map(|mark| mark.bits(lane) as u32));
                Mark::of(&to_register(&bits, matrix), source)
            });
            port.taint.write(operands, matrix, lanes, &mark.unwrap_or_default());
        }
    }
);

/// The rows of A, or the columns of B, that hold undefined bits. Each spoils a line of the result,
/// which a kernel may well leave unstored, as past the edge of a matrix.
#[derive(Default)]
struct Spoilt(Vec<(usize, Source)>);

impl Spoilt {
    /// For factors that lie as in `lines_in_registers`.
    fn in_registers(port: &Port, operands: &Operands, inputs: Range<usize>, count: usize) -> Self {
        let mut spoilt = Self::default();
        for (block, input) in inputs.enumerate() {
            if !port.taint.of_input(operands, input).lanes().any() {
                continue;
            }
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
    if port.taint.may_meet(operands.instruction) {
        let spoilt = [(1..first_b, rows), (first_b..first_c, 8)]
            .map(|(inputs, count)| Spoilt::in_registers(port, operands, inputs, count));
        // An output may be another place's C, so none is written until all have been read.
        let held = |output| port.taint.read(port.order.at, operands, first_c + output);
        let marks: Vec<_> =
            outputs.clone().map(|it| mark_of_sums(&spoilt, product, it, held(it))).collect();
        outputs.clone().for_each(|it| port.taint.write(operands, it, Lanes::ALL, &marks[it]));
    }
    if product.sum != Type::F64 {
        let a = lines_in_registers(operands, 1..first_b, rows);
        let b = lines_in_registers(operands, first_b..first_c, 8);
        let before = |operands: &Operands, output| operands.home_of_words(first_c + output);
        let sums = &mut [[0; 8]; 16][..rows];
        return multiply_add(operands, product, [&a[..rows], &b[..8]], false, sums, &before);
    }

    // Here a block is 8 × 4, with one value for each lane.
    let inputs: Vec<Row> =
        (0..first_c + outputs.len()).map(|input| operands.input(input)).collect();
    let factor = |first: usize, lines: usize, line: usize, k: usize| {
        inputs[first + k / 4 * (lines / 8) + line / 8][line % 8 * 4 + k % 4]
    };
    let fma = Operation {
        rounding: product.rounding,
        ..Operation::new(Function::MultiplyAdd, Type::F64)
    };
    for output in outputs {
        let sum = |lane| {
            let (row, column) = place_of_sum(lane, output);
            let step = |sum, k| {
                fma.apply([factor(1, rows, row, k), factor(first_b, 8, column, k), sum, 0])
            };
            (0..inner).fold(inputs[first_c + output][lane], step)
        };
        operands.write(output, Lanes::ALL, &rows::of(sum));
    }
}

vectorised!(
    /// Each register is a block. They go down the lines first, then along them.
    fn lines_in_registers(operands: &Operands, inputs: Range<usize>, count: usize) -> [Line; 16] {
        let mut lines = [[0; 16]; 16];
        for (block, input) in inputs.enumerate() {
            let register: [[u16; 8]; 8] = bytemuck::cast(operands.words(input));
            let (first, half) = ((8 * block) & (count - 1), (8 * block) >> count.ilog2());
            for (line, halves) in lines[first..][..8].iter_mut().zip(register) {
                line.as_chunks_mut().0[half] = halves;
            }
        }
        lines
    }

    /// Each 16 pieces hold 8 lines.
    fn lines_of_transposed(pieces: &Pieces, lines: &mut [Line]) {
        let blocks: &[[[u16; 8]; 16]; 2] = bytemuck::cast_ref(pieces);
        for (block, lines) in blocks.iter().zip(lines.as_chunks_mut::<8>().0) {
            for k in up_to::<16>() {
                lines.iter_mut().zip(block[k]).for_each(|(line, half)| line[k] = half);
            }
        }
    }

    /// Adds A × B to the row that `before` gives for each output. `sums` has room for each 8 columns of each row.
    fn multiply_add(
        operands: &mut Operands,
        product: Product,
        factors: [&[Line]; 2],
        negate: bool,
        sums: &mut [[u32; 8]],
        before: &dyn Fn(&Operands, usize) -> Home,
    ) {
        // A lane has two neighbours in each block: in two registers, or in the halves of one.
        let is_paired = product.sum == Type::F16;
        let blocks: &mut [[[u32; 2]; 32]] = bytemuck::cast_slice_mut(sums);
        for (block, pairs) in blocks.iter_mut().enumerate() {
            let first =
                operands.rows.words(before(operands, if is_paired { block } else { 2 * block }));
            let second = match is_paired {
                true => rows::of(|lane| first[lane] >> 16),
                false => operands.rows.words(before(operands, 2 * block + 1)),
            };
            for lane in up_to::<32>() {
                pairs[lane] = [first[lane], second[lane]];
            }
        }
        alu::multiply_add(product, factors, negate, sums);
        let blocks: &[[[u32; 2]; 32]] = bytemuck::cast_slice(sums);
        for (block, pairs) in blocks.iter().enumerate() {
            let (mut first, mut second) = ([0; 32], [0; 32]);
            for lane in up_to::<32>() {
                [first[lane], second[lane]] = pairs[lane];
            }
            if is_paired {
                let both = rows::of(|lane| first[lane] | second[lane] << 16);
                operands.write_words(block, Lanes::ALL, &both);
            } else {
                operands.write_words(2 * block, Lanes::ALL, &first);
                operands.write_words(2 * block + 1, Lanes::ALL, &second);
            }
        }
    }
);

/// This warp's 16 rows of its warpgroup's 64.
pub fn wgmma(port: &mut Port, operands: &mut Operands, lanes: Lanes, op: Wgmma) -> Step {
    if !port.order.knowledge.tensor_ready {
        let (what, cure) = (
            "starts a wgmma with no wgmma.fence before it",
            "run wgmma.fence after writing the registers that wgmma uses",
        );
        port.reporter.report(FaultKind::Race, lanes, || Wording::plain(what, cure));
    }
    let [adds, b, a] = [1, 2, 3].map(|index| operands.lane(index, lanes.first()));
    let top = 16 * (port.order.at.ids.warp_in_block % 4);
    let (a, of_a) = match operands.instruction.inputs.len() {
        4 => lines_in_shared(port, a, op.transpose_a, top..top + 16)?,
        _ => (
            lines_in_registers(operands, 3..7, 16).into(),
            Spoilt::in_registers(port, operands, 3..7, 16),
        ),
    };
    let columns = 8 * operands.outputs().len() / op.product.sum.bytes();
    let (b, of_b) = lines_in_shared(port, b, op.transpose_b, 0..columns)?;
    let before = |operands: &Operands, output| match adds & 1 {
        0 => Home::zeros(false),
        _ => operands.home_of_output(output),
    };
    multiply_add(
        operands,
        op.product,
        [&a, &b],
        op.negate,
        &mut vec![[0; 8]; 2 * columns],
        &before,
    );

    let spoilt = [of_a, of_b];
    if spoilt.iter().all(|it| it.0.is_empty()) && !port.taint.may_meet(operands.instruction) {
        return Ok(());
    }
    for output in operands.outputs() {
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
    let width = [16u64, 128, 64, 32][descriptor as usize >> 62];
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
        (true, _) => {
            ((line * 2) >> width.ilog2()) * leading
                + ((line * 2) & (width - 1))
                + k / 8 * stride
                + k % 8 * width
        }
    };
    let steps = rows::of(|lane| offset_of(first_of(lane).0 as u64, first_of(lane).1 as u64));
    let mover = Mover::Engine {
        agent: at.grid.shape.engine_of(at.ids.agent(0), Engine::Tensor),
        issuer: 0,
    };
    let (mut lines, mut spoilt) = (vec![[0; 16]; wanted.len()], Spoilt::default());
    for first in (0..2 * wanted.len()).step_by(32) {
        // Each 16 lines lie like the first 16.
        let base = origin + offset_of((wanted.start + first / 2) as u64, 0);
        let addresses = rows::of(|lane| swizzle(base + steps[lane], width));
        let lanes = Lanes::below(2 * wanted.len() - first);
        let (pieces, marks) = port
            .load_pieces(&Request::plain(Action::Read, &addresses, lanes, Type::B32, 4).by(mover));
        let own = &mut lines[first / 2..][..lanes.len() / 2];
        match transposed {
            true => lines_of_transposed(&pieces, own),
            false => own.copy_from_slice(&bytemuck::cast_slice(&pieces)[..own.len()]),
        }
        let marked = marks.iter().fold(Lanes::NONE, |all, mark| all | mark.lanes());
        for (lane, n) in (marked & lanes).iter().flat_map(|lane| (0..8).map(move |n| (lane, n))) {
            if half_of(marks[n / 2].bits(lane) as u32, n % 2) != 0 {
                let (line, _) = first_of(first + lane);
                spoilt.add(if transposed { line + n } else { line }, &marks[n / 2]);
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
