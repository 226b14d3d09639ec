//! Reads a launch's arguments, and checks what can be checked of them. CUDA itself is told neither
//! their number nor their types.

use warplab_ptx::{Entry, Parameter, Type};
use warplab_sim::FaultKind;

use super::counted;
use crate::source::Scalar;
use crate::state::Process;
use crate::state::reporter::Mistake;
use crate::status::{Result, Status};
use crate::wire;

#[derive(Clone, Copy)]
pub struct Given {
    /// The address of a pointer to each argument.
    pub pointers: u64,
    /// Or that of a list, which leads to all of them packed together.
    pub extra: u64,
}

/// Where each parameter lies when they are packed, and where the last one ends.
pub fn layout(entry: &Entry) -> (Vec<usize>, usize) {
    let mut end = 0_usize;
    let offsets = entry.parameters.iter().map(|parameter| {
        end = end.next_multiple_of(parameter.align) + parameter.bytes;
        end - parameter.bytes
    });
    (offsets.collect(), end)
}

/// None if they are wrong in a way that CUDA lets pass. The kernel would only run on rubbish.
pub fn read(
    p: &mut Process,
    given: Given,
    entry: &Entry,
    name: &str,
) -> Result<Option<Vec<Vec<u8>>>> {
    let (wanted, (offsets, size)) = (entry.parameters.len(), layout(entry));
    let mistake = |p: &Process, given: String, takes: usize| {
        let types: Vec<_> = entry.parameters.iter().map(Parameter::type_name).collect();
        let why = format!(", but it takes {takes}: ({})", types.join(", "));
        let cure = "pass the kernel's parameters in its order and of its sizes; a Rust slice is a pointer and a length";
        p.reporter.mistake(
            FaultKind::WrongArguments,
            &format!("gives `{name}` {given}"),
            &why,
            cure,
        )
    };
    if given.pointers == 0 && given.extra != 0 {
        let (address, given) = packed(p, given.extra)?;
        if given != size as u64 {
            let mistake = mistake(p, format!("{} of arguments", counted(given, "byte")), size);
            let status = p.reporter.refuse(mistake, Status::LAUNCH_OUT_OF_RESOURCES);
            return if given > size as u64 { Err(status) } else { Ok(None) };
        }
        let (all, places) = (p.program.read(address, size)?, offsets.iter().zip(&entry.parameters));
        return Ok(Some(places.map(|(&at, it)| all[at..][..it.bytes].to_vec()).collect()));
    }
    let written = p.reporter.site.frames.first().and_then(|at| p.source.launch_arguments(at));
    let scalars = match written {
        Some(it) if it.scalars.len() == wanted => it.scalars,
        Some(it) if it.is_complete => {
            let mistake = mistake(p, counted(it.scalars.len(), "argument"), wanted);
            return Err(p.reporter.refuse(mistake, Status::INVALID_VALUE));
        }
        _ => vec![None; wanted],
    };
    let mut arguments = Vec::new();
    for (number, (parameter, scalar)) in (1..).zip(entry.parameters.iter().zip(scalars)) {
        let pointer = p.program.words(given.pointers.wrapping_add(8 * (number - 1)));
        let Ok((pointer, bytes)) =
            pointer.and_then(|[at]| Ok((at, p.program.read(at, parameter.bytes)?)))
        else {
            let mistake = mistake(p, format!("no pointer to argument {number}"), wanted);
            return Err(p.reporter.refuse(mistake, Status::INVALID_VALUE));
        };
        let argument = Argument { kernel: name, number, parameter, pointer, bytes: &bytes };
        if let Some(mistake) = scalar.and_then(|scalar| argument.mismatch(p, &scalar)) {
            p.reporter.refuse(mistake, Status::INVALID_VALUE);
            return Ok(None);
        } else if let Some(mistake) = argument.integer_for_float(p) {
            p.reporter.warn(mistake);
        }
        arguments.push(bytes);
    }
    Ok(Some(arguments))
}

/// The address and the size that a launch's `extra` gives.
fn packed(p: &mut Process, extra: u64) -> Result<(u64, u64)> {
    let (mut address, mut size) = (0, 0);
    for item in (extra..u64::MAX - 8).step_by(16) {
        match p.program.words(item)? {
            [0] => break,
            [1] => [address] = p.program.words(item + 8)?,
            [2] => [size] = p.program.words(item + 8).and_then(|[at]| p.program.words(at))?,
            _ => return Err(Status::INVALID_VALUE),
        }
    }
    Ok((address, size))
}

struct Argument<'a> {
    kernel: &'a str,
    number: u64,
    parameter: &'a Parameter,
    pointer: u64,
    bytes: &'a [u8],
}

impl Argument<'_> {
    /// Holds the type that the source shows against the parameter's.
    fn mismatch(&self, p: &mut Process, given: &Scalar) -> Option<Mistake> {
        let Parameter { ty, bytes, .. } = *self.parameter;
        let is_wrong = match ty {
            Type::F32 | Type::F64 => !given.is_float || given.bytes != bytes,
            // Untyped bits. The low bytes of a wider integer do as well as a narrower one.
            Type::B32 | Type::B64 => given.bytes < bytes || given.is_float && given.bytes != bytes,
            Type::U32 | Type::S32 | Type::U64 | Type::S64 => given.is_float || given.bytes < bytes,
            _ => false,
        };
        // The compiler may have inferred another type for a literal, and the bytes tell.
        let mut is_borne_out = |literal: &Vec<u8>| match given.is_float {
            true => {
                word(literal) != 0 && p.program.read(self.pointer, 8).is_ok_and(|it| it == *literal)
            }
            false => {
                !matches!(word(self.bytes) >> 32, 0 | 0xffff_ffff)
                    || matches!(ty, Type::F32 | Type::F64)
            }
        };
        if !is_wrong || !given.guessed_from.as_ref().is_none_or(&mut is_borne_out) {
            return None;
        }
        let Self { kernel, number, .. } = self;
        let deed = format!(
            "gives `{kernel}` `{}`, of type {}, as argument {number}",
            given.text, given.type_name
        );
        let why = format!(", but it takes {ty}, and would read {}", number_text(ty, self.bytes));
        let cure = "give it the kernel's type, as in `2.5_f32` or `n as u64`: nothing converts a launch's arguments";
        Some(p.reporter.mistake(FaultKind::WrongArguments, &deed, &why, cure))
    }

    /// A small integer has the bits of a subnormal float, which hardly anyone means to pass.
    fn integer_for_float(&self, p: &Process) -> Option<Mistake> {
        let (Self { kernel, number, .. }, ty) = (self, self.parameter.ty);
        let bits = word(self.bytes);
        (matches!(ty, Type::F32 | Type::F64) && (2..1 << 20).contains(&bits) && !p.call.is_runtime)
            .then(|| {
                let deed =
                    format!("gives `{kernel}` the bits of the integer {bits} as argument {number}");
                let why = format!(", but it takes {ty}, and reads {}", number_text(ty, self.bytes));
                p.reporter.mistake(
                    FaultKind::WrongArguments,
                    &deed,
                    &why,
                    "pass a float of the kernel's type",
                )
            })
    }
}

fn word(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// PTX does not say which integers have a sign, so those that are a little below zero are shown so.
fn number_text(ty: Type, bytes: &[u8]) -> String {
    let (bits, spare) = (word(bytes), 64 - 8 * bytes.len().clamp(1, 8));
    match (ty, (bits << spare).cast_signed() >> spare) {
        (Type::F32, _) => format!("{:?}", f32::from_bits(bits as u32)),
        (Type::F64, _) => format!("{:?}", f64::from_bits(bits)),
        (_, signed @ -0xff_ffff..0) if bytes.len() >= 4 => signed.to_string(),
        _ if bits >> 40 != 0 => format!("{bits:#x}"),
        _ => bits.to_string(),
    }
}

/// For a report: a number, or the name of the buffer that it points to.
pub fn show(p: &Process, parameter: &Parameter, bytes: &[u8]) -> String {
    let pointer = wire::words(bytes).first().copied().filter(|_| bytes.len() == 8);
    match pointer.and_then(|address| Some((address, p.allocations.near(address)?))) {
        Some((address, it)) if address == it.start => it.name.clone(),
        Some((address, it)) => format!("{} + {}", it.name, counted(address - it.start, "byte")),
        None if bytes.len() > parameter.ty.bytes() => {
            format!("{{{}}}", counted(bytes.len(), "byte"))
        }
        None => number_text(parameter.ty, bytes),
    }
}
