//! One launch of a user's kernel, built up an argument at a time.

use std::alloc::Layout;
use std::sync::Arc;

use half::{bf16, f16};
use ndarray::{ArrayRef, Dimension};
use warplab_estimate::{Counters, Estimate, Views};
use warplab_ptx::Module;
use warplab_runtime::raw::{Arg, Launch, Start, Tiles};
use warplab_sim::{Fault, Settings};

use crate::array::Array;
use crate::bytes::Bytes;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::expected::{Expected, Tolerance};
use crate::scalar::{Element, Scalar};
use crate::simulator::estimate;
use crate::task::{Given, Task};
use crate::variables::{self, Preset};

/// A launch in the making, from [`Ptx::kernel`](crate::Ptx::kernel). Give the arguments in the
/// kernel's order. The names of buffers are only for the messages of faults.
///
/// ```
/// use warplab::ndarray::Array1;
/// use warplab::{Device, FaultKind, Ptx};
///
/// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../gpu/ptx/teaching.ptx");
/// let ptx = Ptx::load(path)?;
/// let (a, mut c) = (Array1::range(0.0_f32, 10.0, 1.0), Array1::<f32>::zeros(10));
/// // Two blocks of 4 threads leave two of the ten elements to nobody.
/// let report = ptx
///     .kernel("add_per_thread_f32")
///     .slice("a", &a)
///     .slice("b", &a)
///     .output("c", &mut c)
///     .launch(&Device::simulator(), [2, 1, 1], [4, 1, 1])?;
/// assert_eq!(report.faults[0].kind, FaultKind::Unwritten);
/// assert_eq!(c[7], 14.0);
/// # Ok::<(), warplab::Error>(())
/// ```
#[must_use = "nothing runs until `launch`"]
pub struct Call<'a> {
    module: &'a Arc<Module>,
    entry: &'a str,
    dynamic_shared_bytes: u32,
    is_counted: bool,
    is_estimated: bool,
    args: Vec<Arg<usize>>,
    buffers: Vec<Buffer<'a>>,
    presets: Vec<(&'a str, Option<Element>, Vec<u8>)>,
    expected: Vec<(&'a str, Expected)>,
    /// Kept for `launch`, so that the calls before it can be chained.
    first_error: Option<Error>,
}

struct Buffer<'a> {
    name: &'a str,
    /// It has bytes only if `start` takes them.
    array: Array,
    start: fn(&[u8]) -> Start,
    receive: Option<Receive<'a>>,
}

/// Copies a result into the caller's array.
type Receive<'a> = Box<dyn FnOnce(&Bytes) + Send + 'a>;

/// What a launch found.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "the faults are in here"]
pub struct Report {
    /// Empty for a kernel in which nothing was found.
    pub faults: Vec<Fault>,
    /// What is legal on a GPU but usually a mistake, such as a write to an [`input`](Call::input).
    pub warnings: Vec<Fault>,
    /// What the kernel printed.
    pub printed: String,
    /// Memory traffic, bank conflicts and idle lanes, if the call was [`counted`](Call::counted).
    pub counters: Option<Counters>,
    /// Its time on an H100, if the call was [`estimated`](Call::estimated) and no fault ended it.
    pub estimate: Option<Estimate>,
}

impl<'a> Call<'a> {
    pub(super) fn new(module: &'a Arc<Module>, entry: &'a str) -> Self {
        let (dynamic_shared_bytes, is_counted, is_estimated, first_error) = Default::default();
        let (args, buffers, presets, expected) = Default::default();
        Self {
            module,
            entry,
            dynamic_shared_bytes,
            is_counted,
            is_estimated,
            args,
            buffers,
            presets,
            expected,
            first_error,
        }
    }

    /// Passes a number or a `bool`.
    pub fn value(mut self, value: impl Parameter) -> Self {
        self.args.push(value.into_arg());
        self
    }

    /// Passes a `#[repr(C)]` struct by value. One with padding or pointers takes [`fields`](Self::fields).
    pub fn structure<T: bytemuck::NoUninit>(mut self, value: &T) -> Self {
        self.args.push(Arg::Bytes(bytemuck::bytes_of(value).into(), Layout::new::<T>()));
        self
    }

    /// Passes the arguments that `add` gives as one struct, laid out as `#[repr(C)]`:
    /// `.fields(|it| it.input("a", &a).value(4_u8).value(0.5_f32))`.
    pub fn fields(mut self, add: impl FnOnce(Self) -> Self) -> Self {
        let before = std::mem::take(&mut self.args);
        let mut call = add(self);
        let fields = std::mem::replace(&mut call.args, before);
        call.args.push(Arg::Struct(fields));
        call
    }

    /// Passes a `*const T` to a row-major copy of the array.
    pub fn input<T: Scalar, D: Dimension>(mut self, name: &'a str, array: &ArrayRef<T, D>) -> Self {
        let array = self.copy_of(array);
        self.buffer(Buffer { name, array, start: |bytes| Start::Input(bytes), receive: None })
    }

    /// Passes a Rust `&[T]`, which is a pointer and a length.
    pub fn slice<T: Scalar, D: Dimension>(self, name: &'a str, array: &ArrayRef<T, D>) -> Self {
        self.input(name, array).length()
    }

    /// Passes a tensor map of a row-major copy of the array, which makes the kit's `TmaTensor`.
    pub fn tensor_map<T: Scalar, D: Dimension>(
        self,
        name: &'a str,
        array: &ArrayRef<T, D>,
    ) -> Self {
        let mut call = self.input(name, array);
        match Tiles::for_the_kit(array.shape()) {
            Ok(tiles) => {
                call.args.pop();
                call.args.push(Arg::TensorMap(call.buffers.len() - 1, tiles.into()));
            }
            Err(error) => _ = call.first_error.get_or_insert(error),
        }
        call
    }

    /// Passes the number of elements in the buffer before it, which makes a slice or the kit's
    /// `Output` of that.
    pub fn length(mut self) -> Self {
        let length = self.buffers.last().map(|before| before.array.len());
        if length.is_none() {
            self.first_error
                .get_or_insert(Error::Invalid("`length` has no buffer before it".into()));
        }
        self.value(length.unwrap_or(0))
    }

    /// Passes a `*mut T` to uninitialised memory, which the kernel has to fill and which is then
    /// copied into the array.
    pub fn output<T: Scalar, D: Dimension>(
        self,
        name: &'a str,
        array: &'a mut ArrayRef<T, D>,
    ) -> Self {
        self.result(name, array, Bytes::default(), |_| Start::Uninitialised)
    }

    /// Like [`output`](Self::output), but the memory starts as zeros.
    pub fn zeroed<T: Scalar, D: Dimension>(
        self,
        name: &'a str,
        array: &'a mut ArrayRef<T, D>,
    ) -> Self {
        self.result(name, array, Bytes::default(), |_| Start::Zeros)
    }

    /// Like [`output`](Self::output), but the memory starts as a copy of the array.
    pub fn inout<T: Scalar, D: Dimension>(
        mut self,
        name: &'a str,
        array: &'a mut ArrayRef<T, D>,
    ) -> Self {
        let bytes = self.copy_of(array).bytes;
        self.result(name, array, bytes, |bytes| Start::Bytes(bytes))
    }

    fn result<T: Scalar, D: Dimension>(
        self,
        name: &'a str,
        array: &'a mut ArrayRef<T, D>,
        bytes: Bytes,
        start: fn(&[u8]) -> Start,
    ) -> Self {
        let before = Array { element: T::ELEMENT, shape: array.shape().to_vec(), bytes };
        let places = array.iter_mut();
        let receive = Box::new(|bytes: &Bytes| {
            places.zip(bytes.as_slice()).for_each(|(place, &value)| *place = value)
        });
        self.buffer(Buffer { name, array: before, start, receive: Some(receive) })
    }

    fn buffer(mut self, buffer: Buffer<'a>) -> Self {
        self.args.push(Arg::Pointer(self.buffers.len(), 0));
        self.buffers.push(buffer);
        self
    }

    /// An empty array after an error, which `launch` then returns.
    fn copy_of<T: Scalar, D: Dimension>(&mut self, array: &ArrayRef<T, D>) -> Array {
        Array::copy_of(array).unwrap_or_else(|error| {
            self.first_error.get_or_insert(error);
            Array { element: T::ELEMENT, shape: vec![0], bytes: Bytes::default() }
        })
    }

    /// Fills a constant or global variable, or the start of it, for this launch. `name` is its
    /// symbol, or its name in Rust or C.
    pub fn set<T: Scalar, D: Dimension>(mut self, name: &'a str, array: &ArrayRef<T, D>) -> Self {
        let bytes = self.copy_of(array).bytes.as_slice().to_vec();
        self.presets.push((name, Some(T::ELEMENT), bytes));
        self
    }

    /// Like [`set`](Self::set), for a variable that is one number or a `#[repr(C)]` struct.
    pub fn set_value<T: bytemuck::NoUninit>(mut self, name: &'a str, value: &T) -> Self {
        self.presets.push((name, None, bytemuck::bytes_of(value).to_vec()));
        self
    }

    /// Holds the output of this name against these values, which may be of a wider type. A
    /// difference is a [`WrongResult`](crate::FaultKind::WrongResult), unless another fault was found.
    pub fn expect<T: Scalar, D: Dimension>(
        mut self,
        name: &'a str,
        values: &ArrayRef<T, D>,
        tolerance: Tolerance,
    ) -> Self {
        let values = self.copy_of(values);
        self.expected.push((name, Expected { values, tolerance }));
        self
    }

    /// Gives each block this much dynamic shared memory.
    pub fn shared_bytes(self, dynamic_shared_bytes: u32) -> Self {
        Self { dynamic_shared_bytes, ..self }
    }

    /// Fills in [`Report::counters`], which takes the simulator and slows it.
    pub fn counted(self) -> Self {
        Self { is_counted: true, ..self }
    }

    /// Fills in [`Report::estimate`], on any device. That takes up to a few seconds more.
    pub fn estimated(self) -> Self {
        Self { is_estimated: true, ..self }
    }

    /// Like [`launch`](Self::launch) of an [`estimated`](Self::estimated) call, but only a sample is
    /// simulated, so the job may be of any length. No output is filled in or checked, and faults are
    /// looked for in only a few blocks.
    ///
    /// # Errors
    /// As for `launch`.
    pub fn sample(self, grid: [u32; 3], block: [u32; 3]) -> Result<Report> {
        self.run(None, grid, block)
    }

    /// Runs the kernel on `grid` blocks of `block` threads, and waits for it.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the arguments do not suit the kernel or the shape does not suit the
    /// device, and [`Error::Unsupported`] if the device cannot run the PTX. A fault is no error.
    pub fn launch(self, device: &Device, grid: [u32; 3], block: [u32; 3]) -> Result<Report> {
        self.run(Some(device), grid, block)
    }

    fn run(self, device: Option<&Device>, grid: [u32; 3], block: [u32; 3]) -> Result<Report> {
        let Self { module, entry, dynamic_shared_bytes, is_counted, args, buffers, .. } = self;
        self.first_error.map_or(Ok(()), Err)?;
        module.entry(entry)?;
        if is_counted && device.is_some_and(|device| !device.is_simulated()) {
            return Err(Error::Unsupported("only the simulator has counters".into()));
        }
        let given = buffers.iter().map(|it| Given::starting(it.name, &it.array, it.start));
        let launch = Launch::new(module, entry.to_owned(), grid, block, Vec::new());
        let mut task =
            Task::launching(given.collect(), Launch { dynamic_shared_bytes, ..launch }, args);
        (task.is_foreign, task.is_counted) = (true, is_counted);
        for (name, element, bytes) in self.presets {
            let variable = variables::find(module, entry, name)?;
            task.presets.push(Preset::new(module, variable, element, bytes)?);
        }
        for (name, expected) in &self.expected {
            let output = buffers.iter().find(|it| it.name == *name && it.receive.is_some());
            let missing = || Error::Invalid(format!("there is no output named `{name}`"));
            expected.check(name, &output.ok_or_else(missing)?.array.shape)?;
        }
        let (simulator, settings) = (Device::simulator(), Settings::default());
        let for_sample = || task.validate(simulator.info());
        let sample = || estimate::sample(&for_sample()?, &settings);
        let mut outcome = match device {
            Some(device) => device.run(&task)?,
            None => estimate::confirm(&for_sample()?, &settings, sample()?)?,
        };
        if !outcome.is_sample {
            let sample = self.is_estimated.then(sample).transpose()?;
            outcome.views.estimate = sample.and_then(|sample| sample.views.estimate);
        }

        drop(task);
        let mut faults = std::mem::take(&mut outcome.faults);
        let is_complete = faults.is_empty();
        for (Buffer { name, array, receive, .. }, bytes) in
            buffers.into_iter().zip(std::mem::take(&mut outcome.buffers))
        {
            let Some(receive) = receive else { continue };
            receive(&bytes);
            let result = Array { bytes, ..array };
            let expected = self.expected.iter().filter(|(of, _)| *of == name && is_complete);
            faults.extend(expected.filter_map(|(_, expected)| expected.compare(name, &result)));
        }
        outcome.excuse_nans(|name| {
            faults.is_empty() && self.expected.iter().any(|(of, _)| *of == name)
        });
        let (warnings, printed) = (outcome.warnings, outcome.printed);
        let Views { counters, estimate, .. } = outcome.views;
        Ok(Report { faults, warnings, printed, counters, estimate })
    }
}

/// A number that a kernel can take: an integer of 8 to 64 bits, `usize`, `isize`, `f16`, `bf16`,
/// `f32` or `f64`. Also `bool`.
pub trait Parameter: sealed::IntoArg {}

mod sealed {
    pub trait IntoArg {
        fn into_arg(self) -> super::Arg<usize>;
    }
}

macro_rules! parameters {
    ($($type:ty $(=> $passed:ty)?),*) => {$(
        impl Parameter for $type {}

        impl sealed::IntoArg for $type {
            fn into_arg(self) -> Arg<usize> {
                Arg::of(self $(as $passed)?)
            }
        }
    )*};
}
parameters!(u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64);
parameters!(bool => u8, usize => u64, isize => i64);
