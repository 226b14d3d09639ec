//! `run`: any PTX kernel, with its arguments spelt out.

use std::path::Path;

use serde_json::Map;
use warplab_ptx::launch::check_block;

use super::args::inputs;
use super::args::ptx::PtxArgs;
use super::args::session::{DeviceArgs, Session, ViewArgs, save};
use super::args::values::{launch_shape, sides};
use crate::array::{Array, Rank};
use crate::error::{Error, Result};
use crate::files::{self, ArrayOutput, Wanted};
use crate::limits;
use crate::plan::{Arg, BufferId, Launch, Plan, Role, pointer, usize_arg};
use crate::scalar::Element;
use crate::views::ran::Ran;
use crate::views::reply::Reply;
use crate::views::table;

pub const HELP: &str = "\
Arguments, in the kernel's order:
  u32=4 i32= u64= i64= f32= f64=   a number
  in=a.npy                         a pointer to a copy of the file's values, in the file's type
  in=a.csv:i32                     the same, in this type; text is otherwise read as f32
  out=c.npy:f32:4x4                a pointer to uninitialised memory, saved afterwards; all must be written
  zeros=c.npy:f32:4x4              a pointer to zeroed memory, saved afterwards
  len                              the element count of the buffer before it: a Rust slice is `in=a.npy len`

Example:
  warplab run --ptx mine.ptx --entry add --grid 3 --block 4 in=a.npy len in=b.npy len out=c.npy:f32:10";

#[derive(clap::Args)]
#[command(mut_group("own", |group| group.required(true)))]
pub struct Args {
    /// Blocks in the grid
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = launch_shape)]
    grid: [u32; 3],
    /// Threads in a block
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = launch_shape)]
    block: [u32; 3],
    /// Dynamic shared memory for each block
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: u32,
    /// The kernel's arguments; see below
    #[arg(value_name = "ARG")]
    arguments: Vec<String>,
    #[command(flatten)]
    ptx: PtxArgs,
    #[command(flatten)]
    device: DeviceArgs,
    #[command(flatten)]
    views: ViewArgs,
}

enum Argument {
    Number(Arg),
    Len,
    In { name: String, array: Array },
    Out { name: String, element: Element, shape: Vec<usize>, zeroed: bool, file: ArrayOutput },
}

pub fn run(args: &Args, reply: &mut Reply) -> Result<()> {
    reply.set("faults", [(); 0]);
    let (ptx, sources) = args.ptx.load(reply)?;
    let ptx = ptx.expect("clap requires --ptx or --crate");
    let entry = ptx.entry()?.name.as_str();
    reply.set("kernel", entry);
    check_block(args.block)?;
    let session = Session::open(&args.device, &args.views, sources, reply)?;
    let mut arguments = Vec::new();
    for (number, text) in (1..).zip(&args.arguments) {
        let argument = parse(text, &arguments, reply);
        arguments.push(argument.map_err(|error| error.about(format!("argument {number}")))?);
    }

    let (mut plan, mut outputs) = (Plan::default(), Vec::new());
    let passed = arguments
        .iter()
        .map(|argument| argument.add_to(&mut plan, &mut outputs))
        .collect::<Result<_>>()?;
    outputs.iter().try_for_each(|(_, output)| session.check_apart_from_page(&output.file))?;
    let Args { grid, block, shared: dynamic_shared_bytes, .. } = *args;
    plan.launches.push(Launch {
        module: ptx.module.clone(),
        entry: entry.into(),
        grid,
        block,
        dynamic_shared_bytes,
        args: passed,
    });
    let mut outcome = session.device.run(&plan)?;

    let ran = Ran {
        plan: &plan,
        printed: &outcome.printed,
        faults: &outcome.faults,
        views: &outcome.views,
        agreement: None,
    };
    session.print_course(&ran, reply)?;
    let (mut results, mut json) = (Vec::new(), Map::new());
    for (id, file) in outputs {
        let buffer = &plan.buffers[id.0];
        let bytes = outcome.buffers.get_mut(id.0).map(std::mem::take).unwrap_or_default();
        let array = Array { element: buffer.element, shape: buffer.shape.clone(), bytes };
        if outcome.faults.is_empty() {
            reply.paragraph(table::array(&buffer.name, &array));
            json.insert(file.file.name.display().to_string(), table::array_json(&array));
        }
        results.push((array, file));
    }
    reply.set("results", json);
    ran.print_findings(&session.sources, reply);
    session.print_summary(&ran, reply)?;
    results.iter().try_for_each(|(array, file)| {
        save(file, outcome.faults.is_empty().then_some(array), array.element == Element::U16, reply)
    })
}

impl Argument {
    fn add_to<'a>(
        &'a self,
        plan: &mut Plan<'a>,
        outputs: &mut Vec<(BufferId, &'a ArrayOutput)>,
    ) -> Result<Arg> {
        Ok(match self {
            Self::Number(number) => number.clone(),
            Self::Len => match plan.buffers.last() {
                Some(before) => usize_arg(before.shape.iter().product()),
                None => return Err(Error::Invalid("`len` has no buffer before it".into())),
            },
            Self::In { name, array } => pointer(
                plan.add_buffer(
                    name,
                    array.element,
                    &array.shape,
                    Role::Input(array.bytes.as_slice()),
                ),
                0,
            ),
            Self::Out { name, element, shape, zeroed, file } => {
                let buffer = plan.add_buffer(
                    name,
                    *element,
                    shape,
                    if *zeroed { Role::Zeroed } else { Role::Output },
                );
                outputs.push((buffer, file));
                pointer(buffer, 0)
            }
        })
    }
}

fn parse(text: &str, earlier: &[Argument], reply: &mut Reply) -> Result<Argument> {
    // A buffer is named after its file.
    let name_of = |path: &str| match Path::new(path).file_stem() {
        Some(stem) if path != "-" && !files::is_inline(path) => stem.to_string_lossy().into_owned(),
        _ => format!("argument{}", earlier.len() + 1),
    };
    match text.split_once('=') {
        None if text == "len" => Ok(Argument::Len),
        Some((kind @ "u32", value)) => number(value, kind, Arg::U32),
        Some((kind @ "i32", value)) => number(value, kind, Arg::I32),
        Some((kind @ "u64", value)) => number(value, kind, Arg::U64),
        Some((kind @ "i64", value)) => number(value, kind, Arg::I64),
        Some((kind @ "f32", value)) => number(value, kind, Arg::F32),
        Some((kind @ "f64", value)) => number(value, kind, Arg::F64),
        Some(("in", value)) => {
            let typed =
                value.rsplit_once(':').and_then(|(path, ty)| Some((path, Some(ty.parse().ok()?))));
            let (path, element): (_, Option<Element>) = typed.unwrap_or((value, None));
            let input = inputs::read(
                "in",
                path,
                Wanted { rank: Rank::Any, types: element.as_slice() },
                reply,
            )?;
            if element.is_none() && input.is_text && input.stored_as.is_integer() {
                reply.note(format!("{path} is read as f32; for integers, write in={path}:i32"));
            }
            Ok(Argument::In { name: name_of(path), array: input.array })
        }
        Some((kind @ ("out" | "zeros"), value)) => {
            let parts: Vec<&str> = value.rsplitn(3, ':').collect();
            let [shape, element, path] = parts[..] else {
                return Err(Error::Invalid(format!(
                    "`{text}` needs a type and a shape, as in {kind}=c.npy:f32:4x4"
                )));
            };
            let element = element.parse().map_err(Error::Invalid)?;
            let shape = sides(shape).map_err(Error::Invalid)?.0;
            limits::array_bytes(element, &shape)?;
            let file = ArrayOutput::new(Path::new(path))?;
            file.check_shape(&shape)?;
            let target = &file.file.target;
            if earlier.iter().any(
                |other| matches!(other, Argument::Out { file, .. } if file.file.target == *target),
            ) {
                return Err(Error::Invalid(format!("two outputs would be saved as {path}")));
            }
            Ok(Argument::Out { name: name_of(path), element, shape, zeroed: kind == "zeros", file })
        }
        _ => Err(Error::Invalid(format!(
            "`{text}` should be len, or start with u32=, i32=, u64=, i64=, f32=, f64=, in=, out= or zeros="
        ))),
    }
}

fn number<T: std::str::FromStr>(text: &str, kind: &str, arg: fn(T) -> Arg) -> Result<Argument> {
    // The parser rounds a float that is too large to infinity.
    let overflowed = |arg: &Arg| {
        let is_infinite = matches!(arg, Arg::F32(x) if x.is_infinite())
            || matches!(arg, Arg::F64(x) if x.is_infinite());
        is_infinite && text.contains(|c: char| c.is_ascii_digit())
    };
    let parsed = text.parse().ok().map(arg).filter(|arg| !overflowed(arg));
    parsed
        .map(Argument::Number)
        .ok_or_else(|| Error::Invalid(format!("`{text}` is not a number that fits {kind}")))
}
