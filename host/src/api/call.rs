//! One launch of a user's kernel, built up an argument at a time.

use std::sync::Arc;

use ndarray::{ArrayRef, Dimension};
use warplab_ptx::Module;
use warplab_sim::Fault;

use crate::array::Array;
use crate::bytes::Bytes;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::plan::{Arg, Launch, Plan, Role, pointer};
use crate::scalar::Element;
use crate::scalar::Scalar;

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
    arguments: Vec<Argument<'a>>,
    /// Kept for `launch`, so that the calls before it can be chained.
    first_error: Option<Error>,
}

enum Argument<'a> {
    Number(Arg),
    In(&'a str, Array),
    Out(Output<'a>),
}

struct Output<'a> {
    name: &'a str,
    element: Element,
    shape: Vec<usize>,
    zeroed: bool,
    receive: Box<dyn FnOnce(&Bytes) + Send + 'a>,
}

/// What a launch found.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "the faults are in here"]
pub struct Report {
    /// Empty for a kernel in which nothing was found.
    pub faults: Vec<Fault>,
    /// What the kernel printed.
    pub printed: String,
}

impl<'a> Call<'a> {
    pub(super) fn new(module: &'a Arc<Module>, entry: &'a str) -> Self {
        Self { module, entry, dynamic_shared_bytes: 0, arguments: vec![], first_error: None }
    }

    /// Passes a number.
    pub fn value(mut self, value: impl Parameter) -> Self {
        self.arguments.push(Argument::Number(value.into_arg()));
        self
    }

    /// Passes a `*const T` to a row-major copy of the array.
    pub fn input<T: Scalar, D: Dimension>(mut self, name: &'a str, array: &ArrayRef<T, D>) -> Self {
        match Array::copy_of(array) {
            Ok(array) => self.arguments.push(Argument::In(name, array)),
            Err(error) => self.first_error = self.first_error.or(Some(error)),
        }
        self
    }

    /// Passes a Rust `&[T]`, which is a pointer and a length.
    pub fn slice<T: Scalar, D: Dimension>(self, name: &'a str, array: &ArrayRef<T, D>) -> Self {
        self.input(name, array).value(array.len())
    }

    /// Passes a `*mut T` to uninitialised memory, which the kernel has to fill and which is then
    /// copied into the array.
    pub fn output<T: Scalar, D: Dimension>(
        self,
        name: &'a str,
        array: &'a mut ArrayRef<T, D>,
    ) -> Self {
        self.result(name, array, false)
    }

    /// Like [`output`](Self::output), but the memory starts as zeros.
    pub fn zeroed<T: Scalar, D: Dimension>(
        self,
        name: &'a str,
        array: &'a mut ArrayRef<T, D>,
    ) -> Self {
        self.result(name, array, true)
    }

    fn result<T: Scalar, D: Dimension>(
        mut self,
        name: &'a str,
        array: &'a mut ArrayRef<T, D>,
        zeroed: bool,
    ) -> Self {
        let shape = array.shape().to_vec();
        let places = array.iter_mut();
        let receive = Box::new(|bytes: &Bytes| {
            places.zip(bytes.as_slice()).for_each(|(place, &value)| *place = value)
        });
        self.arguments.push(Argument::Out(Output {
            name,
            element: T::ELEMENT,
            shape,
            zeroed,
            receive,
        }));
        self
    }

    /// Gives each block this much dynamic shared memory.
    pub fn shared_bytes(self, dynamic_shared_bytes: u32) -> Self {
        Self { dynamic_shared_bytes, ..self }
    }

    /// Runs the kernel on `grid` blocks of `block` threads, and waits for it.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the arguments do not suit the kernel or the shape does not suit the
    /// device, and [`Error::Unsupported`] if the device cannot run the PTX. A fault is no error.
    pub fn launch(self, device: &Device, grid: [u32; 3], block: [u32; 3]) -> Result<Report> {
        let Self { module, entry, dynamic_shared_bytes, arguments, first_error } = self;
        first_error.map_or(Ok(()), Err)?;
        let mut plan = Plan::default();
        let args = arguments.iter().map(|argument| match argument {
            Argument::Number(number) => number.clone(),
            Argument::In(name, Array { element, shape, bytes }) => {
                pointer(plan.add_buffer(name, *element, shape, Role::Input(bytes.as_slice())), 0)
            }
            Argument::Out(Output { name, element, shape, zeroed, .. }) => {
                let role = if *zeroed { Role::Zeroed } else { Role::Output };
                pointer(plan.add_buffer(name, *element, shape, role), 0)
            }
        });
        let args = args.collect();
        plan.launches.push(Launch {
            module: module.clone(),
            entry: entry.into(),
            grid,
            block,
            dynamic_shared_bytes,
            args,
        });
        let outcome = device.run(&plan)?;

        let buffers =
            arguments.into_iter().filter(|argument| !matches!(argument, Argument::Number(_)));
        for (argument, bytes) in buffers.zip(&outcome.buffers) {
            if let Argument::Out(output) = argument {
                (output.receive)(bytes);
            }
        }
        Ok(Report { faults: outcome.faults, printed: outcome.printed })
    }
}

/// A number that a kernel can take: `u32`, `i32`, `u64`, `i64`, `usize`, `f32` or `f64`.
pub trait Parameter: sealed::IntoArg {}

mod sealed {
    pub trait IntoArg {
        fn into_arg(self) -> super::Arg;
    }
}

macro_rules! parameters {
    ($($type:ty: $variant:ident),*) => {$(
        impl Parameter for $type {}

        impl sealed::IntoArg for $type {
            fn into_arg(self) -> Arg {
                Arg::$variant(self as _)
            }
        }
    )*};
}
parameters!(u32: U32, i32: I32, u64: U64, i64: I64, usize: U64, f32: F32, f64: F64);
