//! Executes arithmetic, with all who want to know.

use super::parts::Core;
use super::warp::Warp;
use crate::alu::Operation;
use crate::alu::whole_warp::Entry;
use crate::checks::{Reporter, numerics};
use crate::home::{Home, RESULT};
use crate::kernel::instruction::Instruction;
use crate::kernel::layout::{Placed, Shortcut};
use crate::lanes::Lanes;
use crate::rows::vectorised;
use crate::threads::{At, Rows, ZEROS};

/// Leaves the result in its scratch row. Says whether no lane's is in doubt.
#[inline(always)]
fn run(entry: Entry, rows: &mut Rows, placed: &Placed) -> bool {
    let mut homes = placed.homes;
    for (input, home) in homes[..entry.inputs()].iter_mut().enumerate() {
        rows.expand(*home);
        if placed.shortcut == Shortcut::None && entry.has_wide_input(input) != Some(home.is_wide())
        {
            let converted = Home::scratch(input, !home.is_wide());
            rows.copy(*home, converted, Lanes::ALL);
            *home = converted;
        }
    }
    entry.run(rows.file, &homes, rows.frame, RESULT)
}

vectorised!(
    pub(super) fn compute(
        core: &mut Core,
        instruction: &Instruction,
        placed: &Placed,
        lanes: Lanes,
        operation: Operation,
    ) {
        let is_watched = core.common.viewers.want_values() || core.cluster.nans.any();
        let mut rows = core.rows();
        match placed.entry {
            Some(entry) if run(entry, &mut rows, placed) && !is_watched => {
                rows.copy(Home::result(entry.has_wide_result()), placed.homes[4], lanes)
            }
            _ => finish(core, instruction, placed, lanes, operation),
        }
    }

    /// Works out the lanes that the instruction's entry has not, and checks them.
    fn finish(
        core: &mut Core,
        instruction: &Instruction,
        placed: &Placed,
        lanes: Lanes,
        operation: Operation,
    ) {
        let Warp { ids, paths, taint, .. } = &*core.warp;
        let at = At { grid: core.grid, ids, path: &paths.running, instruction };
        let (mut operands, nans) = (
            core.cluster.registers.operands(&mut core.common.dictionary, at),
            &mut core.cluster.nans,
        );
        let mut result =
            placed.entry.map_or(ZEROS, |it| operands.rows.row(Home::result(it.has_wide_result())));
        let unsure = match placed.entry {
            // If any result can be in doubt, this one is.
            Some(_) if operation.is_in_doubt(u64::MAX) => {
                lanes.filter(|it| operation.is_in_doubt(result[it]))
            }
            Some(_) => Lanes::NONE,
            None => lanes,
        };
        let (viewers, mut is_suspect) = (&mut core.common.viewers, false);
        if unsure.any() || viewers.want_values() {
            let inputs =
                [operands.input(0), operands.input(1), operands.input(2), operands.input(3)];
            for lane in unsure.iter() {
                result[lane] = operation.apply([
                    inputs[0][lane],
                    inputs[1][lane],
                    inputs[2][lane],
                    inputs[3][lane],
                ]);
                is_suspect |= operation.is_in_doubt(result[lane]);
            }
            viewers.tell(at, lanes, |viewer, event| {
                viewer.computed(event, operation, &inputs, &result)
            });
        }
        if is_suspect && operation.is_integer_division() {
            let (defined, log) =
                (lanes - taint.of_input(&operands, 1).lanes(), &mut core.common.log);
            numerics::check_divisors(
                &mut Reporter { at, log },
                operation.ty,
                &operands.input(1),
                defined,
            );
        }
        if nans.any() || is_suspect && core.common.is_thorough {
            nans.computed(at, &operands, &result, lanes);
        }
        operands.rows.write(placed.homes[4], lanes, &result);
    }
);
