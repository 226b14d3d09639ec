//! Reads the values of flags.

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::catalogue::{self, KERNELS};
use crate::ops::kernel::Kernel;
use crate::scalar::Element;

/// Takes a kernel's name, and suggests one for a near miss.
pub fn kernel_name() -> impl TypedValueParser<Value = &'static Kernel> {
    PossibleValuesParser::new(KERNELS.iter().map(|kernel| kernel.name))
        .map(|name| catalogue::find(&name).expect("the name came from the catalogue"))
}

pub fn element() -> impl TypedValueParser<Value = Element> {
    PossibleValuesParser::new(["i32", "f32", "bf16", "f16"]).try_map(|name| name.parse::<Element>())
}

/// The sides of `3x4x5`.
#[derive(Clone)]
pub struct Sides(pub Vec<usize>);

pub fn sides(text: &str) -> Result<Sides, String> {
    let side = |side: &str| {
        side.trim()
            .replace('_', "")
            .parse()
            .map_err(|error| format!("`{side}` is not a size: {error}"))
    };
    text.split(['x', 'X', '×']).map(side).collect::<Result<_, _>>().map(Sides)
}

/// `X[,Y[,Z]]`, where what is left out is 1.
pub fn launch_shape(text: &str) -> Result<[u32; 3], String> {
    three(text, 1)
}

/// `X[,Y[,Z]]`, where what is left out is 0.
pub fn position(text: &str) -> Result<[u32; 3], String> {
    three(text, 0)
}

fn three(text: &str, missing: u32) -> Result<[u32; 3], String> {
    let Sides(given) = sides(&text.replace(',', "x"))?;
    if given.len() > 3 {
        return Err("there are only three dimensions".to_owned());
    }
    let mut all = [missing; 3];
    for (place, side) in all.iter_mut().zip(given) {
        *place =
            side.try_into().map_err(|_| format!("{side} is over the limit of {}", i32::MAX))?;
    }
    Ok(all)
}
