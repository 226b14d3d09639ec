//! A kernel with its launch shape and its arguments, and the checks that it passes before a backend sees it.

use std::alloc::Layout;
use std::any::TypeId;
use std::borrow::Cow;
use std::sync::Arc;

use bytemuck::NoUninit;
use warplab_ptx::launch::Configuration;
use warplab_ptx::{Entry, Module, Parameter, Type, ValidLaunch};

use crate::backend::{ReadyLaunch, Sources};
use crate::context::Context;
use crate::element::Element;
use crate::error::{Error, Result};
use crate::memory::{AnyBuffer, Region};
use crate::tiles::Tiles;

/// Formatting a float takes over 5 KiB, and a thread has 1 unless more is asked for.
const FORMATTING_STACK_BYTES: usize = 8 << 10;

/// What goes into `kernel<<<grid, block, shared>>>(args)` in CUDA C.
#[derive(Clone)]
pub struct Launch {
    /// The PTX. A device compiles it once, and knows it by its address.
    pub module: Arc<Module>,
    /// The kernel's name there.
    pub entry: Cow<'static, str>,
    /// In blocks.
    pub grid: [u32; 3],
    /// In blocks too, unless the kernel fixes it in its PTX (`.reqnctapercluster`).
    pub cluster: [u32; 3],
    /// In threads.
    pub block: [u32; 3],
    /// For each block.
    pub dynamic_shared_bytes: u32,
    /// One for each of the PTX's parameters.
    pub args: Vec<Arg>,
    /// Lets a kernel that waits for the one before it by itself, with `griddepcontrol.wait`, start
    /// while that one runs.
    pub starts_early: bool,
    /// One of warplab's own kernels. A fault that the host finds later is not laid at its door.
    pub is_built_in: bool,
    /// For reports: the name and the text of each file that the PTX's line tables name.
    pub sources: Sources,
    /// For reports: what the kernel calls each buffer among the arguments, in their order.
    pub names: &'static [&'static str],
}

/// One PTX parameter. A Rust slice is two: a pointer, then its length. `B` stands for a buffer.
#[derive(Clone, Debug)]
pub enum Arg<B = AnyBuffer> {
    /// Its bytes, and then zeros.
    Number(Element, [u8; 8]),
    /// Laid out as `#[repr(C)]` and C lay it out.
    Struct(Vec<Self>),
    /// A struct that Rust has laid out.
    Bytes(Box<[u8]>, Layout),
    /// The address of the element at this offset in a buffer.
    Pointer(B, usize),
    /// Passed by value, as 128 bytes that each backend encodes in its own way.
    TensorMap(B, Box<Tiles>),
}

impl<B> Arg<B> {
    /// A number, or a struct with no padding.
    #[inline]
    pub fn of<T: NoUninit>(value: T) -> Self {
        let given = bytemuck::bytes_of(&value);
        // Most of a launcher's arguments are sizes, and bytes would cost each an allocation.
        let is_size = size_of::<T>() == 8 && TypeId::of::<T>() == TypeId::of::<usize>();
        let Some(element) = is_size.then_some(Element::U64).or_else(Element::of::<T>) else {
            return Self::Bytes(given.into(), Layout::new::<T>());
        };
        let mut bytes = [0; 8];
        bytes[..given.len()].copy_from_slice(given);
        Self::Number(element, bytes)
    }

    /// A `usize`, which has 64 bits on a GPU.
    pub fn size(value: usize) -> Self {
        Self::of(value as u64)
    }

    /// The same argument, with each buffer replaced.
    pub fn map<C>(&self, replace: &impl Fn(&B) -> C) -> Arg<C> {
        match self {
            Self::Number(element, bytes) => Arg::Number(*element, *bytes),
            Self::Struct(fields) => Arg::Struct(fields.iter().map(|it| it.map(replace)).collect()),
            Self::Bytes(bytes, layout) => Arg::Bytes(bytes.clone(), *layout),
            Self::Pointer(buffer, offset) => Arg::Pointer(replace(buffer), *offset),
            Self::TensorMap(buffer, tiles) => Arg::TensorMap(replace(buffer), tiles.clone()),
        }
    }

    /// Its bytes, unless it holds a buffer.
    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        let (mut bytes, has_a_buffer) = (Vec::new(), || Error::Invalid(String::new()));
        self.encode(&mut bytes, &|_, _| Err(has_a_buffer())).ok().map(|()| bytes)
    }

    fn encode(
        &self,
        bytes: &mut Vec<u8>,
        with_buffer: &dyn Fn(&Self, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Number(element, value) => bytes.extend(&value[..element.bytes()]),
            Self::Bytes(given, _) => bytes.extend(given),
            Self::Struct(fields) => {
                let start = bytes.len();
                for field in fields {
                    let offset = (bytes.len() - start).next_multiple_of(field.layout().align());
                    bytes.resize(start + offset, 0);
                    field.encode(bytes, with_buffer)?;
                }
                bytes.resize(start + self.layout().size(), 0);
            }
            Self::Pointer(..) | Self::TensorMap(..) => with_buffer(self, bytes)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn layout(&self) -> Layout {
        let layout =
            |size, align| Layout::from_size_align(size, align).expect("a small power of two");
        match self {
            Self::Number(element, _) => layout(element.bytes(), element.bytes()),
            Self::Struct(fields) => {
                let add =
                    |all: Layout, field: &Self| all.extend(field.layout()).expect("it is small").0;
                fields.iter().fold(layout(0, 1), add).pad_to_align()
            }
            Self::Bytes(_, layout) => *layout,
            Self::Pointer(..) => layout(8, 8),
            Self::TensorMap(..) => layout(128, 64),
        }
    }

    fn suits(&self, parameter: &Parameter) -> bool {
        let Parameter { bytes: wanted, ty, align, .. } = *parameter;
        let is_untyped = matches!(ty, Type::B8 | Type::B16 | Type::B32 | Type::B64);
        match self {
            // Rust's f16 and bf16 are structs around a u16.
            Self::Number(Element::F16 | Element::Bf16, _) => wanted == 2,
            Self::Number(element, _) => {
                wanted == element.bytes() && (is_untyped || ty.is_float() != element.is_integer())
            }
            Self::Pointer(..) => wanted == 8 && !ty.is_float(),
            // A struct that asks for more alignment than its fields have is padded up to it.
            _ => {
                let bytes = self.layout().size();
                [bytes, bytes.next_multiple_of(align)].contains(&wanted)
            }
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Struct(_) | Self::Bytes(..) => {
                format!("a struct of {} bytes", self.layout().size())
            }
            Self::Number(element, _) => element.to_string(),
            Self::Pointer(..) => "a pointer".to_owned(),
            Self::TensorMap(..) => "a tensor map".to_owned(),
        }
    }
}

impl Arg {
    /// The address of a buffer's first element.
    pub fn pointer(buffer: &AnyBuffer) -> Self {
        Self::Pointer(buffer.clone(), 0)
    }

    /// The two parameters of `&buffer[offset..]`.
    pub fn slice(buffer: &AnyBuffer, offset: usize) -> [Self; 2] {
        [Self::Pointer(buffer.clone(), offset), Self::size(buffer.len() - offset)]
    }

    fn add_buffers<'a>(&'a self, all: &mut Vec<&'a AnyBuffer>) {
        match self {
            Self::Pointer(buffer, _) | Self::TensorMap(buffer, _) => all.push(buffer),
            Self::Struct(fields) => fields.iter().for_each(|field| field.add_buffers(all)),
            Self::Number(..) | Self::Bytes(..) => {}
        }
    }
}

impl Launch {
    /// With no clusters and no dynamic shared memory.
    #[inline]
    pub fn new(
        module: &Arc<Module>,
        entry: impl Into<Cow<'static, str>>,
        grid: [u32; 3],
        block: [u32; 3],
        args: Vec<Arg>,
    ) -> Self {
        Self {
            module: module.clone(),
            entry: entry.into(),
            grid,
            cluster: [1; 3],
            block,
            dynamic_shared_bytes: 0,
            args,
            starts_early: false,
            is_built_in: false,
            sources: &[],
            names: &[],
        }
    }

    /// The kernel's own PTX, without the functions that it calls.
    pub fn ptx(&self) -> &str {
        self.module.entry(&self.entry).map_or("", |entry| &self.module.text[entry.span.clone()])
    }

    pub(crate) fn buffers(&self) -> Vec<&AnyBuffer> {
        let mut all = Vec::with_capacity(self.args.len());
        self.args.iter().for_each(|arg| arg.add_buffers(&mut all));
        all
    }

    /// Holds it against its PTX and the device's limits, and has the device load the kernel.
    pub(crate) fn make_ready(&self, context: &Context) -> Result<ReadyLaunch> {
        let Self { grid, cluster, block, .. } = *self;
        let needed = self.module.entry(&self.entry)?.dynamic_shared_bytes;
        let dynamic_shared_bytes = self.dynamic_shared_bytes.max(needed);
        let configuration = Configuration { grid, cluster, block, dynamic_shared_bytes };
        let max_shared_bytes = context.info.max_shared_bytes;
        let mut valid =
            ValidLaunch::new(&self.module, &self.entry, configuration, max_shared_bytes)?;
        // The driver cannot tell how deep calls through pointers go, and `core::fmt` makes those.
        if self.module.calls_through_pointers && self.module.symbols.contains_key("vprintf") {
            valid.stack_bytes = FORMATTING_STACK_BYTES;
        }
        check_arguments(&self.args, valid.entry())?;
        let mut names = Vec::new();
        if context.is_simulated {
            let addresses = self.buffers().into_iter().map(|it| it.region.allocation.address);
            names.extend(addresses.zip(self.names.iter().copied()));
        }
        let Self { starts_early, is_built_in, sources, .. } = *self;
        let parameters = self.parameters(valid.entry(), context)?;
        let kernel = context.backend.load(&valid)?;
        Ok(ReadyLaunch { valid, kernel, parameters, starts_early, is_built_in, sources, names })
    }

    fn parameters(&self, entry: &Entry, context: &Context) -> Result<Vec<u8>> {
        let with_buffer = |arg: &Arg, bytes: &mut Vec<u8>| {
            match *arg {
                Arg::Pointer(ref buffer, offset) => bytes.extend_from_slice(
                    &(buffer.region.address + (offset * buffer.region.element_bytes) as u64)
                        .to_le_bytes(),
                ),
                Arg::TensorMap(ref buffer, ref tiles) => {
                    let Region { address, element_bytes, .. } = *buffer.region;
                    tiles
                        .check(address, element_bytes)
                        .map_err(|cause| cause.about(format!("`{}`", entry.name)))?;
                    bytes.extend(context.backend.encode_map(**tiles, address, element_bytes)?);
                }
                _ => {}
            }
            Ok(())
        };
        let mut bytes = Vec::with_capacity(entry.parameters.iter().map(|it| it.bytes.max(8)).sum());
        for (arg, parameter) in self.args.iter().zip(&entry.parameters) {
            let end = bytes.len() + parameter.bytes;
            // Nearly every argument is one of the first two, which so take a single store.
            match arg {
                Arg::Number(_, value) => bytes.extend_from_slice(value),
                Arg::Pointer(..) => with_buffer(arg, &mut bytes)?,
                _ => arg.encode(&mut bytes, &with_buffer)?,
            }
            if bytes.len() != end {
                bytes.resize(end, 0);
            }
        }
        Ok(bytes)
    }
}

fn check_arguments(args: &[Arg], entry: &Entry) -> Result<()> {
    let signature = || {
        let types: Vec<_> = entry.parameters.iter().map(Parameter::type_name).collect();
        format!("`{}`({}) at PTX line {}", entry.name, types.join(", "), entry.lines.start())
    };
    if args.len() != entry.parameters.len() {
        return Err(Error::Invalid(format!(
            "{} takes {} arguments and got {}; a Rust slice is two, a pointer and a length",
            signature(),
            entry.parameters.len(),
            args.len()
        )));
    }
    let mut numbered = (1..).zip(args.iter().zip(&entry.parameters));
    match numbered.find(|(_, (arg, parameter))| !arg.suits(parameter)) {
        None => Ok(()),
        Some((number, (arg, parameter))) => Err(Error::Invalid(format!(
            "argument {number} of {} should be {}, and is {}",
            signature(),
            parameter.type_name(),
            arg.describe()
        ))),
    }
}

/// How many blocks cover `count` items. Saturates, and is then refused as too large a grid.
pub fn blocks(count: usize, per_block: u32) -> u32 {
    count.div_ceil(per_block as usize).try_into().unwrap_or(u32::MAX)
}
