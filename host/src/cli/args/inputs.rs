//! From `--a`, `--b` and `--size`, or none of them, to a problem.

use super::values::{self, Sides};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::files::{self, Input, Wanted};
use crate::ops::kernel::{Kernel, Overrides};
use crate::ops::operation::{Operation, Problem};
use crate::ops::random::Values;
use crate::run;
use crate::scalar::Element;
use crate::views::reply::Reply;

#[derive(clap::Args)]
pub struct InputArgs {
    /// The first input: a .npy, text or picture file, - for standard input, or values such as "1 2; 3 4"
    #[arg(long, value_name = "X", allow_hyphen_values = true, conflicts_with_all = ["size", "values"])]
    a: Option<String>,
    /// The second input
    #[arg(long, value_name = "X", allow_hyphen_values = true, conflicts_with_all = ["size", "values"])]
    b: Option<String>,
    /// Use random inputs of this size
    #[arg(long, value_parser = values::sides)]
    size: Option<Sides>,
    /// Which random inputs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How random inputs are drawn: normal by default, uniform in [0, 1), or small whole numbers
    #[arg(
        long,
        value_enum,
        requires = "size",
        hide_possible_values = true,
        value_name = "normal|uniform|whole"
    )]
    values: Option<Values>,
    /// The type to compute in [default: that of the input]
    #[arg(long = "type", value_name = "TYPE", value_parser = values::element())]
    element: Option<Element>,
}

pub struct Inputs {
    pub problem: Problem,
    pub overrides: Overrides,
    /// Whether it is a picture whose white is 65,535.
    pub sixteen_bits: bool,
}

impl InputArgs {
    pub fn gather(
        &self,
        kernel: &'static Kernel,
        overrides: Overrides,
        device: &Device,
        reply: &mut Reply,
    ) -> Result<Inputs> {
        self.element.map(|element| kernel.check_type(element)).transpose()?;
        let types = self.element.as_ref().map_or(kernel.types, std::slice::from_ref);
        if self.a.is_some() || self.b.is_some() {
            let (problem, sixteen_bits) = self.read_files(kernel, types, reply)?;
            return Ok(Inputs { problem, overrides, sixteen_bits });
        }
        if let Some(Sides(sides)) = &self.size {
            let shape = shape(kernel.operation, sides)?;
            run::admit(kernel, device, types[0], &shape)?;
            let values = self.values.unwrap_or(Values::Normal);
            let problem = Problem::random(kernel.operation, types[0], &shape, values, self.seed)?;
            return Ok(Inputs { problem, overrides, sixteen_bits: false });
        }
        let (mut problem, overrides) = (kernel.example)(overrides)?;
        if !types.contains(&problem.element) {
            problem = problem.retyped(types[0])?;
        }
        Ok(Inputs { problem, overrides, sixteen_bits: false })
    }

    fn read_files(
        &self,
        kernel: &Kernel,
        types: &[Element],
        reply: &mut Reply,
    ) -> Result<(Problem, bool)> {
        let (operation, usage) = (kernel.operation, kernel.operation.usage());
        let refuse = |cause: &str| Err(Error::Invalid(format!("`{}` {cause}", kernel.name)));
        let wanted = |types| Wanted { rank: usage.rank, types };
        let (a, b) = match (usage.inputs.len(), self.a.as_deref(), self.b.as_deref()) {
            (0, ..) => return refuse("takes no --a or --b"),
            (1, Some(a), None) => {
                let input = read("--a", a, wanted(types), reply)?;
                return Ok((operation.pose(vec![input.array])?, input.stored_as == Element::U16));
            }
            (1, ..) => return refuse("takes --a alone"),
            (_, Some("-"), Some("-")) => {
                return refuse("can take only one input from standard input");
            }
            (_, Some(a), Some(b)) => (a, b),
            _ => return refuse("needs both --a and --b"),
        };
        let a = read("--a", a, wanted(types), reply)?.array;
        // Integers beside floats are computed as floats.
        let like_a = [a.element];
        let b =
            read("--b", b, wanted(if a.element.is_integer() { types } else { &like_a }), reply)?
                .array;
        Ok((operation.pose(vec![a.convert(b.element)?, b])?, false))
    }
}

pub fn shape(operation: &dyn Operation, sides: &[usize]) -> Result<Vec<usize>> {
    let [_, form] = operation.usage().size;
    operation.shape(sides).ok_or_else(|| Error::Invalid(format!("--size should be {form}")))
}

/// Reads an input, and passes on what the user should know about it.
pub fn read(flag: &str, argument: &str, wanted: Wanted, reply: &mut Reply) -> Result<Input> {
    let name = match argument {
        "-" => "standard input",
        _ if files::is_inline(argument) => flag,
        path => path,
    };
    let input = files::read(argument, wanted).map_err(|error| error.about(name))?;
    for note in &input.notes {
        reply.note(format!("{name}: {note}"));
    }
    let (from, to) = (input.stored_as, input.array.element);
    if from == Element::F64 && to != from {
        reply.note(format!("f64 input is narrowed to {to}"));
    }
    // From 2²⁴ on, f32 has no room for every whole number.
    let is_coarse = |value: &f32| value.abs() >= 16_777_216.0;
    if from.is_integer() && to == Element::F32 && input.array.values().iter().any(is_coarse) {
        reply.note(format!("{name}: integers above 16,777,216 are rounded to f32"));
    }
    Ok(input)
}
