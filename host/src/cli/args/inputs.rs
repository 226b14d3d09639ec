//! From the inputs' flags, such as `--a`, or from `--size`, or from neither, to a problem.

use std::collections::{BTreeMap, BTreeSet};

use super::values::{self, Sides};
use crate::array::Array;
use crate::catalogue::KERNELS;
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
    /// What follows each input's flag. Those flags depend on the operation.
    #[arg(skip)]
    given: BTreeMap<&'static str, String>,
    /// Use random inputs of this size
    #[arg(long, value_parser = values::sides)]
    size: Option<Sides>,
    /// Which random inputs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How random inputs are drawn [default: normal]
    #[arg(long, value_enum, requires = "size", value_name = "KIND")]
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
    /// The flags of this operation's inputs. Those of the others are hidden, but are parsed so that
    /// they can be refused with a reason.
    pub fn flags(operation: &dyn Operation) -> impl Iterator<Item = clap::Arg> {
        let own = operation.usage().flags;
        all_flags(operation).into_iter().map(move |flag| {
            let place = own.iter().position(|it| *it == flag);
            let help = match place {
                Some(0) => r#"The first input: a .npy, text or picture file, - for standard input, or values such as "1 2; 3 4""#,
                _ => "The next input",
            };
            (clap::Arg::new(flag).long(flag).value_name("X").help(help))
                .allow_hyphen_values(true)
                .conflicts_with_all(["size", "values"])
                .hide(place.is_none())
                .display_order(0)
        })
    }

    /// Takes in the values of [`Self::flags`].
    pub fn read_flags(&mut self, operation: &dyn Operation, matches: &clap::ArgMatches) {
        let value = |flag| Some((flag, matches.get_one::<String>(flag)?.clone()));
        self.given = all_flags(operation).into_iter().filter_map(value).collect();
    }

    pub fn given(&self) -> impl Iterator<Item = &str> {
        self.given.values().map(String::as_str)
    }

    pub fn gather(
        &self,
        kernel: &'static Kernel,
        overrides: Overrides,
        device: &Device,
        reply: &mut Reply,
    ) -> Result<Inputs> {
        self.element.map(|element| kernel.check_type(element)).transpose()?;
        let types = self.element.as_ref().map_or(kernel.types, std::slice::from_ref);
        if !self.given.is_empty() {
            let (problem, sixteen_bits) = self.read_files(kernel, types, reply)?;
            return Ok(Inputs { problem, overrides, sixteen_bits });
        }
        if let Some(Sides(sides)) = &self.size {
            let shape = shape(kernel.operation, sides)?;
            run::admit(kernel, device, types[0], &shape, overrides)?;
            let values = self.values.unwrap_or(Values::Normal);
            let draw =
                if device.estimating.is_some() { Problem::repeating } else { Problem::random };
            let problem = draw(kernel.operation, types[0], &shape, values, self.seed)?;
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
        let flags: Vec<String> = usage.flags.iter().map(|flag| format!("--{flag}")).collect();
        let own = usage.flags.iter().filter_map(|flag| self.given.get(flag));
        let named: Vec<[&str; 2]> = flags.iter().zip(own).map(|(flag, it)| [&**flag, it]).collect();
        if named.len() < flags.len().max(self.given.len()) {
            return refuse(&match &flags[..] {
                [] => "takes no input".to_owned(),
                [only] => format!("takes {only} alone"),
                [first @ .., last] => format!("takes {} and {last}", first.join(", ")),
            });
        } else if self.given().filter(|&argument| argument == "-").count() > 1 {
            return refuse("can take only one input from standard input");
        } else if let [[flag, only]] = named[..] {
            let input = read(flag, only, wanted(types), reply)?;
            return Ok((operation.pose(vec![input.array])?, input.stored_as == Element::U16));
        }
        Ok((operation.pose(read_alike(&named, wanted(types), reply)?)?, false))
    }
}

fn all_flags(operation: &dyn Operation) -> BTreeSet<&'static str> {
    let others = KERNELS.iter().flat_map(|kernel| kernel.operation.usage().flags);
    others.chain(operation.usage().flags).copied().collect()
}

/// Reads each flag's argument, all into one type, whichever way round they are given.
fn read_alike(named: &[[&str; 2]], wanted: Wanted, reply: &mut Reply) -> Result<Vec<Array>> {
    use Element::*;
    // Integers beside floats are computed as floats, so none is narrowed until all are known.
    let mut types = wanted.types.to_vec();
    if types.len() > 1 && types.iter().any(|ty| ty.is_integer()) {
        types.splice(..0, [I64, U64, I32]);
    }
    let wide = Wanted { types: &types, ..wanted };
    let inputs = named.iter().map(|[flag, argument]| Ok(read(flag, argument, wide, reply)?.array));
    let inputs: Vec<Array> = inputs.collect::<Result<_>>()?;
    let element = match inputs[0].element {
        _ if inputs.iter().all(|input| input.element.is_integer()) => wanted.like(I32),
        first if inputs.iter().all(|input| input.element == first) => first,
        _ => wanted.like(F32),
    };
    let convert = |([flag, argument], input): (&[&str; 2], Array)| {
        let (name, from) = (name(flag, argument), input.element);
        let converted = input.convert(element).map_err(|error| error.about(name))?;
        mention_rounding(name, from, &converted, reply);
        Ok(converted)
    };
    named.iter().zip(inputs).map(convert).collect()
}

pub fn shape(operation: &dyn Operation, sides: &[usize]) -> Result<Vec<usize>> {
    let [_, form] = operation.usage().size;
    operation.shape(sides).ok_or_else(|| Error::Invalid(format!("--size should be {form}")))
}

/// Reads an input, and passes on what the user should know about it.
pub fn read(flag: &str, argument: &str, wanted: Wanted, reply: &mut Reply) -> Result<Input> {
    let name = name(flag, argument);
    let input = files::read(argument, wanted).map_err(|error| error.about(name))?;
    for note in &input.notes {
        reply.note(format!("{name}: {note}"));
    }
    mention_rounding(name, input.stored_as, &input.array, reply);
    Ok(input)
}

/// What messages call an input.
fn name<'a>(flag: &'a str, argument: &'a str) -> &'a str {
    match argument {
        "-" => "standard input",
        _ if files::is_inline(argument) => flag,
        path => path,
    }
}

fn mention_rounding(name: &str, from: Element, array: &Array, reply: &mut Reply) {
    let to = array.element;
    if from == Element::F64 && to != from {
        reply.note(format!("f64 input is narrowed to {to}"));
    }
    // From 2²⁴ on, f32 has no room for every whole number.
    let is_coarse = |value: &f32| value.abs() >= 16_777_216.0;
    if from.is_integer() && to == Element::F32 && array.values().iter().any(is_coarse) {
        reply.note(format!("{name}: integers above 16,777,216 are rounded to f32"));
    }
}
