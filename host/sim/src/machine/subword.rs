//! Atomics on one byte or two.
//!
//! A GPU has next to none, so compilers make them of an atomic on the word around them, which leaves
//! the other bytes as they are. Those may be another thread's, unwritten, or past the array's end.
//! So such an access is checked as one to just the bytes that it changes.

use warplab_ptx::Type;

use super::port::{self, Port};
use crate::alu::{Function, Operation};
use crate::checks::taint::Marks;
use crate::kernel::instruction::{MemoryOp, Width};
use crate::lanes::Lanes;
use crate::memory::{Place, Request};
use crate::rows::Row;

const WORD: usize = 4;

/// Whether an access to a word stands for one to a part of it.
pub fn applies(port: &mut Port, op: &MemoryOp, address: u64) -> bool {
    match (op.usage.width, port.resolve(address)) {
        (Width::Part, _) => true,
        (Width::WordOrPart, Place::Region(id, _)) => {
            port::pick(port.global, port.shared, id).1.history.is_finer_than(WORD)
        }
        _ => false,
    }
}

/// In place of [`Port::transfer`].
pub fn transfer(port: &mut Port, request: &Request, rows: &mut [Row], marks: &mut Marks) {
    for lane in request.lanes.iter() {
        let (address, alone) = (request.addresses[lane], request.of(Lanes::only(lane)));
        let bytes: [_; WORD] =
            std::array::from_fn(|byte| port.peek(address + byte as u64, 1)?.first().copied());
        if bytes == [None; WORD] || !address.is_multiple_of(WORD as u64) {
            port.transfer(&alone, rows, marks);
            continue;
        }
        let old = u32::from_le_bytes(bytes.map(Option::unwrap_or_default)).into();
        if let Some(update) = request.update {
            let operands = [rows[0][lane], rows[1][lane]];
            rows[0][lane] = update.apply([old, operands[0], operands[1], 0]);
            let changes = match update.function {
                Function::CompareAndSwap => old ^ rows[0][lane],
                Function::And => !operands[0],
                _ => operands[0],
            };
            for byte in (0..WORD as u64).filter(|byte| (changes >> (8 * byte)) as u8 != 0) {
                let update = Some(Operation { ty: Type::B8, ..update });
                let part =
                    Request { addresses: &[address + byte; 32], ty: Type::B8, update, ..alone };
                port.transfer(&part, &mut operands.map(|it| [it >> (8 * byte); 32]), marks);
            }
        }
        rows[rows.len() - 1][lane] = request.ty.extend(old);
    }
}
