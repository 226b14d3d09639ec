//! `run`: any PTX kernel, with its arguments spelt out.

mod arguments;
mod numbers;
mod presets;

use serde_json::Map;
use warplab_ptx::launch::check_block;
use warplab_runtime::raw::Launch;
use warplab_sim::{Fault, FaultKind};

use super::args::inputs;
use super::args::ptx::PtxArgs;
use super::args::session::{DeviceArgs, Session, ViewArgs, save};
use super::args::values::launch_shape;
use crate::array::{Array, Rank};
use crate::error::{Error, Result};
use crate::expected::{Expected, Tolerance};
use crate::files::Wanted;
use crate::outcome::Outcome;
use crate::scalar::Element;
use crate::task::Task;
use crate::views::ran::Ran;
use crate::views::reply::Reply;
use crate::views::table;
use arguments::{Arguments, Buffer, Kind, split_type};

pub const HELP: &str = "\
Arguments, in the kernel's order:
  u32=4 f32=0.5 bool=true          a number: u8 to u64, i8 to i64, usize, isize, f16, bf16, f32, f64 or bool
  struct=u32=4,u32=5,f32=0.5       one parameter, laid out as #[repr(C)]; a field may also be a buffer or len
  in=a.npy                         a pointer to a copy of the file's values, in the file's type
  in=a.csv:i32                     the same, in this type; text is otherwise read as f32
  map=a.npy:bf16                   a tensor map of such an array, for the kit's TmaTensor
  inout=a.npy                      as in=, for a kernel that updates it; the file stays as it is
  inout=a.npy,new.npy              the same, saved afterwards
  out=c.npy:f32:4x4                a pointer to uninitialised memory, saved afterwards; all must be written
  zeros=c.npy:f32:4x4              a pointer to zeroed memory, saved afterwards
  len                              the element count of the buffer before it: a Rust slice is `in=a.npy len`

With the kit, a slice, a Matrix and an Output are each a buffer and `len`. A MatrixOutput is a buffer
alone, as is a slice or an Output with a #[shape]. Shared memory takes no argument.

Examples:
  warplab run --ptx mine.ptx --entry add --grid 3 --block 4 in=a.npy len in=b.npy len out=c.npy:f32:10
  warplab run --crate mine --grid 4 --block 64 inout=y.npy len f32=2 --expect y.npy=want.npy --rtol 1e-6";

#[derive(clap::Args)]
#[command(mut_group("own", |group| group.required(true)))]
pub struct Args {
    /// Blocks in the grid
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = launch_shape)]
    grid: [u32; 3],
    /// Threads in a block [default: what the kernel requires]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = launch_shape)]
    block: Option<[u32; 3]>,
    /// Dynamic shared memory for each block
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: u32,
    /// Fill a constant or global variable before the launch
    #[arg(long, value_name = "NAME=FILE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Compare a result with the values in a file
    #[arg(long, value_name = "OUT=FILE", value_parser = assignment)]
    expect: Vec<(String, String)>,
    /// Let an element differ by this share of the expected value [default: 0]
    #[arg(long, value_name = "X", requires = "expect", allow_negative_numbers = true)]
    rtol: Option<f64>,
    /// And by this much besides [default: 0]
    #[arg(long, value_name = "X", requires = "expect", allow_negative_numbers = true)]
    atol: Option<f64>,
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

fn assignment(text: &str) -> std::result::Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() && !value.is_empty() => {
            Ok((name.into(), value.into()))
        }
        _ => Err("it should be a name, `=` and a file"),
    }
}

pub fn run(args: &Args, reply: &mut Reply) -> Result<()> {
    reply.found_nothing_yet();
    let (ptx, sources) = args.ptx.load(reply)?;
    let ptx = ptx.expect("clap requires --ptx or --crate");
    let entry = ptx.entry()?;
    reply.set("kernel", &entry.name);
    let block = args.block.or(entry.required_block).ok_or_else(|| {
        Error::Invalid(format!("give --block, since `{}` requires no block of its own", entry.name))
    })?;
    check_block(block)?;
    let session = Session::open(&args.device, &args.views, sources, reply)?;
    let arguments = Arguments::parse(&args.arguments, reply)?;
    let buffers = &arguments.buffers;
    let launch = Launch {
        dynamic_shared_bytes: args.shared,
        ..Launch::new(&ptx.module, entry.name.clone(), args.grid, block, Vec::new())
    };
    let mut task = Task::launching(arguments.given(), launch, arguments.args.clone());
    task.is_foreign = true;
    task.lent = arguments.buffers.iter().map(|it| it.array.bytes.lend()).collect();
    for set in &args.set {
        let preset = presets::parse(&ptx.module, &entry.name, set, reply);
        task.presets.push(preset.map_err(|error| error.about("--set"))?);
    }
    let expected = expected(args, &arguments, reply).map_err(|error| error.about("--expect"))?;
    let also_read = args.set.iter().chain(&args.expect).map(|(_, file)| split_type(file).0);
    arguments.check_apart(&also_read.clone().collect::<Vec<_>>())?;
    session.check_page_spares(also_read.chain(buffers.iter().filter_map(Buffer::file)))?;
    let mut files = buffers.iter().flat_map(|buffer| &buffer.saved_as);
    files.try_for_each(|output| session.check_apart_from_page(&output.file))?;
    let result = |number: usize, bytes| {
        let Array { element, shape, .. } = &buffers[number].array;
        Array { element: *element, shape: shape.clone(), bytes }
    };
    let judge = |outcome: &Outcome| {
        let compare = |&(number, ref expected): &(usize, Expected)| {
            expected
                .compare(&buffers[number].name, &result(number, outcome.buffers[number].clone()))
        };
        expected.iter().filter_map(compare).collect()
    };
    let mut outcome = session.device.run_judged(&task, &judge)?;

    let is_complete = outcome.faults.is_empty();
    if outcome.is_sample && is_complete && !expected.is_empty() {
        let cause = "the job is too long to simulate whole, and a sample has no result for --expect; \
                     leave that out, or add --force";
        return Err(Error::Unsupported(cause.into()));
    }
    if is_complete {
        outcome.faults = judge(&outcome);
    }
    let take = |number| {
        result(number, outcome.buffers.get_mut(number).map(std::mem::take).unwrap_or_default())
    };
    let results: Vec<Array> = (0..buffers.len()).map(take).collect();
    outcome
        .faults
        .iter_mut()
        .chain(&mut outcome.warnings)
        .for_each(|it| spell_out_cure(it, buffers));
    let is_as_expected = !expected.is_empty() && outcome.faults.is_empty();
    outcome.excuse_nans(|name| {
        is_as_expected && expected.iter().any(|(it, _)| buffers[*it].name == name)
    });
    let ran = Ran { agreement: is_as_expected.then_some("is as expected"), ..Ran::of(&outcome) };

    session.print_course(&ran, reply)?;
    let mut json = Map::new();
    for (buffer, result) in buffers.iter().zip(&results) {
        if !outcome.buffers.is_empty() && buffer.kind != Kind::In {
            reply.paragraph(table::array(&buffer.name, result));
            json.extend(reply.is_json().then(|| (buffer.key.clone(), table::array_json(result))));
        }
    }
    reply.set("results", json);
    session.print_findings(&ran, reply);
    session.print_summary(&ran, reply)?;
    let is_mistyped = |buffer: &Buffer| {
        let mut mismatches = ran.warnings.iter().filter(|it| it.kind == FaultKind::TypeMismatch);
        mismatches.any(|it| it.target.as_ref().is_some_and(|at| at.array == buffer.name))
    };
    for (buffer, result) in buffers.iter().zip(&results) {
        if let Some(file) = &buffer.saved_as {
            if is_mistyped(buffer) && buffer.file().is_some_and(|it| file.file.replaces(it)) {
                let name = file.file.name.display();
                reply.note(format!(
                    "{name} was not replaced, because the kernel takes it for another type"
                ));
                continue;
            }
            let trusted = session.passes(&ran).then_some(result);
            save(file, &ran, trusted, result.element == Element::U16, reply)?;
        }
    }
    Ok(())
}

/// Each with the number of the buffer that it is for.
fn expected(
    args: &Args,
    arguments: &Arguments,
    reply: &mut Reply,
) -> Result<Vec<(usize, Expected)>> {
    let [relative, absolute] = [args.rtol, args.atol].map(Option::unwrap_or_default);
    let read = |(name, file): &(String, String)| {
        let number = arguments.result(name)?;
        let (result, (path, element)) = (&arguments.buffers[number].array, split_type(file));
        // Wide enough that the file's values are not rounded before they are compared.
        let wide: &[Element] = match result.element {
            Element::U64 => &[Element::U64, Element::I64, Element::F64],
            ty if ty.is_integer() => &[Element::I64, Element::U64, Element::F64],
            _ => &[Element::F64],
        };
        let types = element.as_ref().map_or(wide, std::slice::from_ref);
        let values = inputs::read(name, path, Wanted { rank: Rank::Any, types }, reply)?.array;
        let expected = Expected { values, tolerance: Tolerance { relative, absolute } };
        expected.check(name, &result.shape)?;
        Ok((number, expected))
    };
    args.expect.iter().map(read).collect()
}

/// Adds to a fault or a warning about a buffer what to type instead.
fn spell_out_cure(fault: &mut Fault, buffers: &[Buffer]) {
    let array = fault.target.as_ref().map(|target| &target.array);
    let named = buffers.iter().filter(|it| Some(&it.name) == array);
    let buffer = named.min_by_key(|it| it.kind != Kind::In);
    match (fault.kind, buffer.and_then(|buffer| buffer.origin.as_ref())) {
        (FaultKind::InputWritten, Some(origin)) => {
            fault.message += &format!("; to update it in place, pass inout={origin}");
        }
        (FaultKind::TypeMismatch, Some(_)) => {
            fault.cure = Some(
                "put the kernel's type after the file, as in in=a.npy:f32; numpy makes f64 and i64 by default, and text is read as f32",
            );
        }
        _ => {}
    }
}
