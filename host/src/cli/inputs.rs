//! From `--a`, `--b` and `--size`, or none of them, to a problem.

use super::args::Sides;
use super::kernel::Args;
use super::report::Report;
use crate::array::Array;
use crate::catalogue::Kernel;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::files::{self, Input, Rank, Wanted};
use crate::launch::Element;
use crate::ops::image::Channels;
use crate::ops::random::Values;
use crate::ops::{Operation, Options, Problem, add, image, index, matmul, run};

pub struct Inputs {
    pub problem: Problem,
    pub options: Options,
    /// For a picture from a file.
    channels: Option<Channels>,
    pub sixteen_bits: bool,
}

impl Inputs {
    fn new(problem: Problem, options: Options) -> Self {
        Self { problem, options, channels: None, sixteen_bits: false }
    }

    pub fn result_shape(&self) -> Vec<usize> {
        let Problem { operation, shape, .. } = &self.problem;
        self.channels.as_ref().map_or_else(|| operation.array_shapes(shape).1, |c| c.shape.clone())
    }

    /// Gives a picture its channels back.
    pub fn dress(&self, result: Array) -> Result<Array> {
        match &self.channels {
            Some(channels) if result.len() > 0 => channels.restore(result),
            _ => Ok(result),
        }
    }
}

pub fn gather(
    kernel: &'static Kernel,
    args: &Args,
    options: Options,
    device: &Device,
    report: &mut Report,
) -> Result<Inputs> {
    let operation = kernel.operation;
    args.element.map(|element| kernel.check_type(element)).transpose()?;
    let types = args.element.as_ref().map_or(kernel.types, std::slice::from_ref);

    if args.a.is_some() || args.b.is_some() {
        return from_files(kernel, args, types, options, report);
    }
    if let Some(Sides(sides)) = &args.size {
        let shape = shape(operation, sides)?;
        run::admit(kernel, device, types[0], &shape)?;
        let values = args.values.unwrap_or(Values::Normal);
        return Ok(Inputs::new(
            Problem::random(operation, types[0], &shape, values, args.seed)?,
            options,
        ));
    }
    if operation == Operation::Index {
        let (extent, options) = index::fill_launch(options);
        run::admit(kernel, device, types[0], &extent)?;
        return Ok(Inputs::new(index::problem(extent), options));
    }
    let (mut example, defaults) = (kernel.example)()?;
    if !types.contains(&example.element) {
        example = example.retyped(types[0])?;
    }
    Ok(Inputs::new(example, options.or(defaults)))
}

pub fn shape(operation: Operation, sides: &[usize]) -> Result<Vec<usize>> {
    let form = match (operation, sides) {
        (Operation::VectorAdd, [_])
        | (Operation::Image, [_, _])
        | (Operation::Matmul, [_, _, _]) => {
            return Ok(sides.to_vec());
        }
        (Operation::Image, &[side]) => return Ok(vec![side; 2]),
        (Operation::Matmul, &[side]) => return Ok(vec![side; 3]),
        (Operation::Index, _) if sides.len() <= 3 => {
            return Ok([sides, &[1, 1]].concat()[..3].to_vec());
        }
        (Operation::VectorAdd, _) => "one number, the vectors' length",
        (Operation::Image, _) => "WIDTHxHEIGHT",
        (Operation::Index, _) => "WIDTH, WIDTHxHEIGHT or WIDTHxHEIGHTxDEPTH",
        (Operation::Matmul, _) => "N for square matrices, or ROWSxINNERxCOLS",
    };
    Err(Error::Invalid(format!("--size should be {form}")))
}

fn from_files(
    kernel: &Kernel,
    args: &Args,
    types: &[Element],
    options: Options,
    report: &mut Report,
) -> Result<Inputs> {
    let refuse = |cause: &str| Err(Error::Invalid(format!("`{}` {cause}", kernel.name)));
    let (a, b, rank) = match (kernel.operation, args.a.as_deref(), args.b.as_deref()) {
        (Operation::Index, ..) => return refuse("takes no --a or --b"),
        (Operation::Image, Some(a), None) => {
            let input = read("--a", a, Wanted { rank: Rank::Any, types }, report)?;
            let (problem, channels) = image::problem(input.array)?;
            let sixteen_bits = input.stored_as == Element::U16;
            return Ok(Inputs { problem, options, channels: Some(channels), sixteen_bits });
        }
        (Operation::Image, ..) => return refuse("takes --a alone"),
        (_, Some("-"), Some("-")) => return refuse("can take only one input from standard input"),
        (Operation::VectorAdd, Some(a), Some(b)) => (a, b, Rank::Vector),
        (Operation::Matmul, Some(a), Some(b)) => (a, b, Rank::Matrix),
        _ => return refuse("needs both --a and --b"),
    };
    let a = read("--a", a, Wanted { rank, types }, report)?.array;
    // Integers beside floats are computed as floats.
    let types = if a.element.is_integer() { types } else { &[a.element] };
    let b = read("--b", b, Wanted { rank, types }, report)?.array;
    let a = a.convert(b.element)?;
    let problem = if rank == Rank::Vector { add::problem(a, b) } else { matmul::problem(a, b) };
    Ok(Inputs::new(problem?, options))
}

/// Reads an input, and passes on what the user should know about it.
pub fn read(flag: &str, argument: &str, wanted: Wanted, report: &mut Report) -> Result<Input> {
    let name = match argument {
        "-" => "standard input",
        _ if files::is_inline(argument) => flag,
        path => path,
    };
    let input = files::read(argument, wanted).map_err(|error| error.about(name))?;
    for note in &input.notes {
        report.note(format!("{name}: {note}"));
    }
    let (from, to) = (input.stored_as, input.array.element);
    if from == Element::F64 && to != from {
        report.note(format!("f64 input is narrowed to {to}"));
    }
    // From 2²⁴ on, f32 has no room for every whole number.
    let is_coarse = |value: &f32| value.abs() >= 16_777_216.0;
    if from.is_integer() && to == Element::F32 && input.array.values().iter().any(is_coarse) {
        report.note(format!("{name}: integers above 16,777,216 are rounded to f32"));
    }
    Ok(input)
}
