//! Turns written instructions into a [`Program`], once for each kernel.
//!
//! An instruction with several effects becomes several simple ones, so the machine stays small.

mod arithmetic;
mod asynchronous;
mod control;
mod forms;
mod fragments;
mod memory;
mod modifiers;
mod operands;
mod products;
mod scope;
mod textures;
mod warp;

use std::collections::BTreeSet;
use std::ops::Range;

use modifiers::Modifiers;
use rustc_hash::FxHashMap;
use scope::{Binding, Scopes};

use super::instruction::{Instruction, Op, Pc, Program, Routine, Slot, Spelling};
use super::{flow, pressure, stack, undefined};
use crate::error::{Error, Result};
use crate::rows::Row;
use warplab_ptx::syntax::{Function, Operand, Space, Statement, Variable, Written};
use warplab_ptx::{Module, Symbol};

/// What a GPU allows each thread.
pub const MAX_LOCAL_BYTES: usize = 512 << 10;

/// Opcodes of the PTX ISA that the simulator has no form of.
const MISSING: &str = "alloca clusterlaunchcontrol getctarank istypep movmatrix multimem \
    stackrestore stacksave suq sured tcgen05 txq vabsdiff vabsdiff2 \
    vabsdiff4 vadd vadd2 vadd4 vavrg2 vavrg4 vmad vmax vmax2 vmax4 vmin vmin2 vmin4 vset vset2 \
    vset4 vshl vshr vsub vsub2 vsub4";

/// Where things have been put.
pub struct Placement<'a> {
    pub reachable: &'a BTreeSet<Symbol>,
    /// Indexed like the module's variables.
    pub variables: &'a [u64],
    /// The address and the size of each of the kernel's.
    pub parameters: Vec<(u64, usize)>,
}

pub fn decode(module: &Module, entry: &str, placement: &Placement) -> Result<Program> {
    let mut program = Program::default();
    program.routines.resize(module.functions.len(), Routine::default());
    let mut constants = FxHashMap::default();
    for &symbol in placement.reachable {
        let Symbol::Function(index) = symbol else { continue };
        let function = &module.functions[index];
        let is_entry = function.name == entry;
        if is_entry {
            program.entry = index;
        }
        let decoder = Decoder {
            module,
            placement,
            program: &mut program,
            constants: &mut constants,
            scopes: Scopes::new(function.body.as_deref().unwrap_or_default()),
            routine: Routine { name: function.name.clone(), ..Routine::default() },
            used: [0; 2],
            line: 0,
            guard: None,
            temporaries: 0,
            stays_rolled: false,
            is_stored_once: false,
        };
        program.routines[index] = decoder.function(function, is_entry)?;
    }
    Ok(program)
}

/// Decodes one function.
struct Decoder<'a> {
    module: &'a Module,
    placement: &'a Placement<'a>,
    program: &'a mut Program,
    constants: &'a mut FxHashMap<Box<Row>, u32>,
    scopes: Scopes<'a>,
    routine: Routine,
    /// How much of each area of local memory the open scopes take.
    used: [usize; 2],
    // These five belong to the instruction in hand.
    line: u32,
    guard: Option<(Slot, bool)>,
    temporaries: u32,
    stays_rolled: bool,
    is_stored_once: bool,
}

impl<'a> Decoder<'a> {
    fn function(mut self, function: &'a Function, is_entry: bool) -> Result<Routine> {
        let Some(body) = &function.body else { return Ok(self.routine) };
        for (index, parameter) in function.parameters.iter().enumerate() {
            if is_entry {
                self.scopes.bind(&parameter.name, Binding::Argument(index));
            } else {
                let place = self.declare(parameter)?;
                self.routine.parameters.push(place);
            }
        }
        for result in &function.results {
            let place = self.declare(result)?;
            self.routine.results.push(place);
        }

        let start = self.program.code.len();
        let mut labels = Vec::new();
        let mut outer_parameters = Vec::new();
        for statement in body {
            match statement {
                Statement::Open => {
                    self.scopes.open();
                    outer_parameters.push(self.used[1]);
                }
                Statement::Close => {
                    self.scopes.close();
                    self.used[1] = outer_parameters.pop().unwrap_or_default();
                }
                Statement::Declare(variable) => _ = self.declare(variable)?,
                Statement::Static(index) => {
                    let name = &self.module.variables[*index].name;
                    self.scopes.bind(name, Binding::Symbol(Symbol::Variable(*index)));
                }
                Statement::Pragma => self.stays_rolled = true,
                Statement::StoredOnce => self.is_stored_once = true,
                Statement::Label(_) => labels.push(self.program.code.len() as Pc),
                Statement::Targets(name, targets) => {
                    self.scopes.bind(name, Binding::Targets(targets))
                }
                Statement::Instruction(written) => self.instruction(written)?,
            }
        }
        self.guard = None;
        self.emit(Op::Return, &[], &[]);

        let code = &mut self.program.code[start..];
        for instruction in code.iter_mut() {
            match &mut instruction.op {
                Op::Branch(label) => *label = labels[*label as usize],
                Op::Switch(table) => table.iter_mut().for_each(|l| *l = labels[*l as usize]),
                _ => {}
            }
        }
        flow::analyse(code, start as Pc);
        let registers = self.scopes.words.len();
        Ok(Routine {
            start: Some(start as Pc),
            registers,
            undefined: undefined::find(code, start as Pc, registers),
            pressure: pressure::estimate(code, start as Pc, &self.scopes.words),
            frame_bytes: stack::frame_bytes(
                code,
                &self.scopes.words,
                self.routine.areas[0],
                is_entry,
            ),
            words: self.scopes.words,
            is_wide: self.scopes.is_wide,
            ..self.routine
        })
    }

    /// Returns its place in local memory, which is empty for a register.
    fn declare(&mut self, variable: &'a Variable) -> Result<Range<usize>> {
        if variable.space == Space::Register {
            self.scopes.declare_registers(variable);
            return Ok(0..0);
        }
        let parameters = variable.space == Space::Parameter;
        let area = usize::from(parameters);
        let start = self.used[area].next_multiple_of(variable.align as usize);
        let end = start + variable.bytes as usize;
        if end > MAX_LOCAL_BYTES {
            let cause =
                format!("a thread has at most {} KiB of local memory", MAX_LOCAL_BYTES >> 10);
            return Err(Error::invalid(variable.line, cause));
        }
        self.used[area] = end;
        self.routine.areas[area] = self.routine.areas[area].max(end);
        self.scopes.bind(&variable.name, Binding::Local { parameters, start, end });
        Ok(start..end)
    }

    fn instruction(&mut self, written: &Written) -> Result<()> {
        (self.line, self.temporaries) = (written.line, 0);
        self.guard = match &written.guard {
            Some((name, wanted)) => Some((Slot::Register(self.register(name)?), *wanted)),
            None => None,
        };
        let first = self.program.code.len();
        let mut modifiers = Modifiers::new(&written.opcode, written.line);
        match self.dispatch(&mut modifiers, &written.operands).and_then(|()| modifiers.finish()) {
            Err(error @ Error::Unsupported(_)) => {
                self.program.code.truncate(first);
                self.emit(Op::Unsupported(error), &[], &[]);
            }
            result => result?,
        }
        self.check_form(written)?;
        self.program.code[first..].iter_mut().rev().skip(1).for_each(|i| i.helper = true);
        let said = (Spelling::of(&written.opcode), self.module.caller_of(written.line));
        self.program.code[first..].iter_mut().for_each(|i| (i.spelling, i.caller) = said);
        Ok(())
    }

    fn dispatch(&mut self, m: &mut Modifiers, operands: &[Operand]) -> Result<()> {
        match m.name {
            "ld" | "ldu" | "st" | "atom" | "red" => self.memory(m, operands),
            "cvta" | "isspacep" | "mapa" => self.change_space(m, operands),
            "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "brkpt" => self.control(m, operands),
            "bar" | "barrier" => self.barrier(m, operands),
            "fence" | "membar" => self.fence(m),
            "shfl" | "vote" | "match" | "redux" | "elect" | "activemask" => {
                self.exchange(m, operands)
            }
            "ldmatrix" | "stmatrix" => self.matrices(m, operands),
            "mma" => self.mma(m, operands),
            "wgmma" => self.wgmma(m, operands),
            "wmma" => self.wmma(m, operands),
            "mbarrier" => self.mbarrier(m, operands),
            "cp" => self.copy(m, operands),
            "tensormap" => self.tensor_map(m, operands),
            "tex" | "tld4" | "suld" | "sust" => self.image(m, operands),
            "griddepcontrol" if m.had("wait") => {
                m.ignore_rest();
                self.emit(Op::WaitForPriorGrid, &[], &[]);
                Ok(())
            }
            "prefetch" | "prefetchu" | "nanosleep" | "setmaxnreg" | "griddepcontrol"
            | "pmevent" | "applypriority" | "discard" => self.hint(m),
            "createpolicy" => {
                // A policy changes no result, so any value will do.
                m.ignore_rest();
                let (policy, any) =
                    (self.output(&m.operands::<1>(operands, 3)?[0])?, self.constant(0));
                self.copy_to(policy, any);
                Ok(())
            }
            name if MISSING.split(' ').any(|missing| missing == name) => m.unsupported(),
            _ => self.arithmetic(m, operands),
        }
    }

    fn hint(&mut self, m: &mut Modifiers) -> Result<()> {
        m.ignore_rest();
        self.emit(Op::Nothing, &[], &[]);
        Ok(())
    }

    fn emit(&mut self, op: Op, outputs: &[u32], inputs: &[Slot]) {
        self.program.code.push(Instruction {
            op,
            guard: self.guard,
            outputs: outputs.into(),
            inputs: inputs.into(),
            location: self.module.locate(self.line),
            helper: false,
            rank: 0,
            joins: false,
            multiply_add: false,
            may_be_undefined: false,
            spelling: Spelling::Plain,
            stays_rolled: std::mem::take(&mut self.stays_rolled),
            caller: 0,
            used_only_if: Box::default(),
        });
    }

    fn invalid<T>(&self, cause: impl std::fmt::Display) -> Result<T> {
        Err(Error::invalid(self.line, cause))
    }
}
