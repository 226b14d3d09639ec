//! Executes arithmetic: a stretch of it at full speed, or one instruction with all who want to know.

use super::parts::Core;
use super::state::Warp;
use crate::alu::Operation;
use crate::alu::whole_warp::{Entry, Places};
use crate::checks::{Reporter, numerics};
use crate::kernel::instruction::{Instruction, Op};
use crate::kernel::layout::{self, Home, Placed};
use crate::lanes::Lanes;
use crate::rows::vectorised;
use crate::threads::{At, Rows, ZEROS};

impl Core<'_, '_> {
    /// Takes the path to the last of some straight code, or to a result that is in doubt. Says whether none was.
    #[inline(always)]
    pub(super) fn compute_straight(&mut self, code: &[Placed]) -> bool {
        let lanes = self.warp.paths.running.lanes;
        let (rows, mut done, mut in_doubt) = (self.rows(), 0, None);
        for placed @ Placed { homes, entry, .. } in code {
            done += 1;
            let (result, frame) = (homes[4], rows.frame);
            let spares_some = lanes != Lanes::ALL && result.is_kept();
            let output = if spares_some { layout::RESULT } else { result.at(frame) };
            let places = Places {
                input: |input: usize| homes[input].at(frame),
                output,
                aside: layout::RESULT,
            };
            if !entry.unwrap_or_default().run_inline(rows.file, places) {
                in_doubt = Some(placed);
                break;
            } else if spares_some {
                write_result(rows.file, frame, result, lanes);
            }
        }
        self.count(done, lanes);
        self.common.watchdog.executed += u64::from(done - 1);
        self.warp.paths.running.pc += done - 1;
        if let Some(placed) = in_doubt {
            let instruction = &self.grid.program.code[self.warp.paths.running.pc as usize];
            let Op::Compute(operation) = instruction.op else { unreachable!("it has an entry") };
            finish(self, instruction, placed, lanes, operation);
        }
        in_doubt.is_none()
    }
}

/// Leaves the result in its scratch row. Says whether no lane's is in doubt.
#[inline(always)]
fn run(entry: Entry, rows: &mut Rows, placed: &Placed) -> bool {
    let mut inputs = [0; 4];
    for (input, &home) in placed.homes[..4].iter().enumerate() {
        inputs[input] = home.at(rows.frame);
        if let Some(is_wide) = entry.has_wide_input(input).filter(|&it| it != home.is_wide()) {
            let converted = Home::scratch(input, is_wide);
            rows.copy(home, converted, Lanes::ALL);
            inputs[input] = converted.at(0);
        }
    }
    entry.run(
        rows.file,
        Places {
            input: |input: usize| inputs[input],
            output: layout::RESULT,
            aside: layout::RESULT,
        },
    )
}

vectorised!(
    fn write_result(file: &mut [u64], frame: usize, to: Home, lanes: Lanes) {
        Rows { file, frame }.copy(Home::result(to.is_wide()), to, lanes)
    }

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
        let (mut operands, nans) = (core.cluster.registers.operands(at), &mut core.cluster.nans);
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
