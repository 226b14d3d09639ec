//! `ldmatrix`, `stmatrix`, `mma` and `wgmma`.
//!
//! All of them spread 8 × 8 blocks over a warp in one way: lane n holds row n / 4, and in it the
//! two columns from n % 4 × 2.

use super::access::{Mover, Request};
use super::copies::swizzle;
use super::core::{Core, ZEROS};
use super::suspects::Cause;
use super::{Step, Stop};
use crate::alu::{Factors, Row};
use crate::lanes::Lanes;
use crate::ptx::Type;
use crate::ptx::instruction::{Engine, Instruction, Wgmma};
use crate::{Action, FaultKind, address};

/// A row of A or a column of B, as the bits of its 16 values.
type Line = [u16; 16];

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

impl Core<'_, '_> {
    /// Each of the first lanes gives the address of one row, and there are 8 rows to a matrix.
    pub fn matrices(
        &mut self,
        instruction: &Instruction,
        lanes: Lanes,
        action: Action,
        count: usize,
        transpose: bool,
    ) {
        let addresses = *self.input(instruction, 1);
        let request = Request::plain(
            instruction,
            action,
            &addresses,
            lanes & Lanes::below(8 * count),
            Type::B32,
            4,
        );
        let in_memory = |lane, half| {
            let (row, column) = place(lane, half);
            if transpose { (column, row) } else { (row, column) }
        };
        let mut rows = [ZEROS; 4];
        for matrix in 0..instruction.inputs.len() - 2 {
            let register = self.input(instruction, 2 + matrix);
            for (lane, half) in lane_halves() {
                let (row, column) = in_memory(lane, half);
                rows[column / 2][8 * matrix + row] |=
                    u64::from(half_of(register[lane], half)) << (column % 2 * 16);
            }
        }
        self.transfer(&request, &mut rows);
        for (matrix, &output) in instruction.outputs.iter().enumerate() {
            let mut register = ZEROS;
            for (lane, half) in lane_halves() {
                let (row, column) = in_memory(lane, half);
                register[lane] |=
                    u64::from(half_of(rows[column / 2][8 * matrix + row], column % 2))
                        << (16 * half);
            }
            self.write(output, lanes, &register);
            self.clear_suspicion(self.path.frame.registers + output as usize, lanes);
        }
    }

    pub fn mma(&mut self, instruction: &Instruction, lanes: Lanes, ty: Type, inner: usize) {
        let (first_b, first_c) = (1 + inner / 4, 1 + inner / 4 + inner / 8);
        let a = factors(&self.lines_in_registers::<16>(instruction, 1..first_b), ty, false);
        let b = factors(&self.lines_in_registers::<8>(instruction, first_b..first_c), ty, false);
        let sums = [0, 1, 2, 3]
            .map(|index| multiply_add(&a, &b, index, self.input(instruction, first_c + index)));
        for (&output, sum) in instruction.outputs.iter().zip(&sums) {
            self.write(output, lanes, sum);
            self.clear_suspicion(self.path.frame.registers + output as usize, lanes);
        }
    }

    /// Each register is a block. They go down the N lines first, then along them.
    fn lines_in_registers<const N: usize>(
        &self,
        instruction: &Instruction,
        inputs: std::ops::Range<usize>,
    ) -> [Line; N] {
        let mut lines = [[0; 16]; N];
        for (block, input) in inputs.enumerate() {
            let register = self.input(instruction, input);
            for (lane, half) in lane_halves() {
                let (row, column) = place(lane, half);
                lines[8 * block % N + row][8 * block / N * 8 + column] =
                    half_of(register[lane], half);
            }
        }
        lines
    }

    /// This warp's 16 rows of its warpgroup's 64.
    pub(super) fn wgmma(&mut self, instruction: &Instruction, lanes: Lanes, op: Wgmma) -> Step {
        if !self.warp.tensor_ready {
            let (what, cure) = (
                "starts a wgmma with no wgmma.fence before it",
                "run wgmma.fence after writing the registers that wgmma uses",
            );
            self.report(FaultKind::Race, lanes, lanes.first(), |_| {
                (what.to_owned(), String::new(), None, cure)
            });
        }
        let [adds, b, a] = [1, 2, 3].map(|index| self.input(instruction, index)[lanes.first()]);
        let top = 16 * (self.warp_in_block() % 4);
        let a = match instruction.inputs.len() {
            4 => self.lines_in_shared(instruction, a, op.transpose_a, top..top + 16)?,
            _ => self.lines_in_registers::<16>(instruction, 3..7).to_vec(),
        };
        let b =
            self.lines_in_shared(instruction, b, op.transpose_b, 0..2 * instruction.outputs.len())?;
        let (a, b) = (factors(&a, op.ty, op.negate), factors(&b, op.ty, false));

        let cause = Cause::InFlight { site: self.site(), issued: self.cluster.now };
        for (index, &output) in instruction.outputs.iter().enumerate() {
            let register = self.path.frame.registers + output as usize;
            let sum = multiply_add(
                &a,
                &b,
                index,
                if adds & 1 != 0 { &self.warp.registers[register] } else { &ZEROS },
            );
            self.write(output, lanes, &sum);
            self.suspect(register, lanes, cause);
        }
        Ok(())
    }

    /// Reads the operand that a descriptor describes.
    fn lines_in_shared(
        &mut self,
        instruction: &Instruction,
        descriptor: u64,
        transposed: bool,
        wanted: std::ops::Range<usize>,
    ) -> Step<Vec<Line>> {
        let [start, leading, stride] = [0, 16, 32].map(|shift| (descriptor >> shift & 0x3fff) << 4);
        let width = [16, 128, 64, 32][descriptor as usize >> 62];
        // A descriptor has no room for the bits that name the array, so find it by position.
        let arrays = self.run.shared;
        let Some(array) = arrays.iter().rposition(|array| u64::from(array.start) <= start) else {
            let (what, cure) = (
                "gives wgmma a descriptor that points at no shared array",
                "build it from the tile's shared address",
            );
            self.report(FaultKind::OutOfBounds, Lanes::only(0), 0, |_| {
                (what.to_owned(), String::new(), None, cure)
            });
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
                line * 2 / width * leading + line * 2 % width + k / 8 * stride + k % 8 * width
            }
        };
        let mover = Mover::Engine {
            agent: self.run.shape.engine_of(self.warp.first_agent(), Engine::Tensor),
            issuer: 0,
        };
        let mut lines = vec![[0; 16]; wanted.len()];
        for first in (0..2 * wanted.len()).step_by(32) {
            let addresses = std::array::from_fn(|lane| {
                let (line, k) = first_of(first + lane);
                swizzle(origin + offset_of((wanted.start + line) as u64, k as u64), width)
            });
            let lanes = Lanes::below(2 * wanted.len() - first);
            let mut rows = [ZEROS; 4];
            self.transfer(
                &Request {
                    mover,
                    ..Request::plain(instruction, Action::Read, &addresses, lanes, Type::B32, 4)
                },
                &mut rows,
            );
            for lane in lanes.iter() {
                let (line, k) = first_of(first + lane);
                for n in 0..8 {
                    let value =
                        if transposed { &mut lines[line + n][k] } else { &mut lines[line][k + n] };
                    *value = half_of(rows[n / 2][lane], n % 2);
                }
            }
        }
        Ok(lines)
    }
}

fn factors(lines: &[Line], ty: Type, negate: bool) -> Vec<Factors> {
    lines
        .iter()
        .map(|line| Factors::new(line.map(|bits| bits ^ u16::from(negate) << 15), ty))
        .collect()
}

/// One register of the result. Each four of them hold 16 rows of 8 columns.
fn multiply_add(a: &[Factors], b: &[Factors], register: usize, sums: &Row) -> Row {
    std::array::from_fn(|lane| {
        let (row, column) = place(lane, register % 2);
        let sum = f32::from_bits(sums[lane] as u32);
        a[row + register / 2 % 2 * 8].dot(&b[column + register / 4 * 8], sum).to_bits().into()
    })
}
