//! `--set`: what a constant or global variable starts as.

use warplab_ptx::syntax::Variable;
use warplab_ptx::{Module, Type};
use warplab_runtime::raw::Arg;

use super::arguments::{self, Arguments};
use super::numbers;
use crate::array::Rank;
use crate::cli::args::inputs;
use crate::error::{Error, Result};
use crate::files::Wanted;
use crate::scalar::Element;
use crate::variables::{self, Preset};
use crate::views::reply::Reply;

/// `value` is a file or values, as after `in=`, or else a number or a struct, as among the arguments.
pub fn parse(
    module: &Module,
    entry: &str,
    (name, value): &(String, String),
    reply: &mut Reply,
) -> Result<Preset> {
    let index = variables::find(module, entry, name)?;
    let variable = &module.variables[index];
    let (path, element) = arguments::split_type(value);
    let word = value.split_once('=').unwrap_or_default().0;
    let (element, bytes) = if word == "struct" || numbers::is_kind(word) {
        let arg = Arguments::default().one(value, name, reply)?;
        let has_a_buffer =
            || Error::Invalid("a variable can be given numbers, but no buffer".into());
        let bytes = arg.to_bytes().ok_or_else(has_a_buffer)?;
        (if let Arg::Number(element, _) = arg { Some(element) } else { None }, bytes)
    } else {
        let array = match (element, declared_types(variable)) {
            (None, types @ [_, ..]) => {
                inputs::read(name, path, Wanted { rank: Rank::Any, types }, reply)?.array
            }
            _ => arguments::read(&format!("--set {name}"), path, element, reply)?,
        };
        (Some(array.element), array.bytes.as_slice().to_vec())
    };
    let preset = Preset::new(module, index, element, bytes)?;
    let (given, room) = (preset.bytes.len(), variable.bytes);
    if !variables::is_used(module, entry, index) {
        reply.note(format!("`{entry}` does not use `{name}`"));
    } else if (given as u64) < room {
        reply.note(format!("--set fills the first {given} of the {room} bytes of `{name}`"));
    }
    Ok(preset)
}

/// PTX gives an array or a struct as bytes, and does not say whether an integer has a sign.
fn declared_types(variable: &Variable) -> &'static [Element] {
    use Element::*;
    match variable.ty {
        Type::F32 => &[F32],
        Type::F64 => &[F64],
        Type::U8 | Type::S8 if variable.bytes == 1 => &[U8, I8],
        Type::U16 | Type::S16 => &[I16, U16, F16],
        Type::U32 | Type::S32 => &[I32, U32],
        Type::U64 | Type::S64 => &[I64, U64],
        _ => &[],
    }
}
