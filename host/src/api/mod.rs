//! What the library offers on top of a [`Device`], in ndarray's types.

mod call;

use std::path::Path;
use std::sync::Arc;

use ndarray::{Array1, Array2, ArrayRef, ArrayRef1, ArrayRef2, Dimension, IntoDimension};
use warplab_ptx::Module;
use warplab_ptx::launch::check_block;
use warplab_sim::Fault;

pub use call::{Call, Parameter, Report};

use crate::array::Array;
use crate::bytes::Bytes;
use crate::catalogue::{self, KERNELS};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::ops::kernel::{Flag, Kernel, Overrides};
use crate::ops::{add, matmul};
use crate::outcome::Outcome;
use crate::run::{self, StandIn};
use crate::scalar::Scalar;
use crate::verify::{self, Trial};
use crate::work::Work;
use crate::{limits, reading, task};

impl Device {
    /// A × B, by the fastest kernel for this device. On a [`checking`](Self::checking) device, the result is
    /// held against an f64 reference.
    ///
    /// ```
    /// use warplab::{Device, ndarray::array};
    ///
    /// let a = array![[1.0_f32, 2.0], [3.0, 4.0]];
    /// let c = Device::open().multiply(&a, &a.t())?;
    /// assert_eq!(c, array![[5.0, 11.0], [11.0, 25.0]]);
    /// # Ok::<(), warplab::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Invalid`] if the shapes do not match, or if `T` is not `f32`, `bf16` or `f16`.
    pub fn multiply<T: Scalar>(&self, a: &ArrayRef2<T>, b: &ArrayRef2<T>) -> Result<Array2<T>> {
        self.compute(&matmul::FASTEST, [a, b], (a.nrows(), b.ncols()))
    }

    /// a + b. Sums of `i32` wrap.
    ///
    /// ```
    /// use warplab::{Device, ndarray::array};
    ///
    /// let c = Device::open().add(&array![1, 2, i32::MAX], &array![10, 20, 1])?;
    /// assert_eq!(c, array![11, 22, i32::MIN]);
    /// # Ok::<(), warplab::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Invalid`] if the lengths differ, or if `T` is neither `f32` nor `i32`.
    pub fn add<T: Scalar>(&self, a: &ArrayRef1<T>, b: &ArrayRef1<T>) -> Result<Array1<T>> {
        self.compute(&add::FASTEST, [a, b], a.len())
    }

    /// Copies two arrays to the device, runs a built-in kernel on them, and copies its result back.
    fn compute<T: Scalar, D: Dimension>(
        &self,
        kernel: &'static Kernel,
        inputs: [&ArrayRef<T, D>; 2],
        shape: impl IntoDimension<Dim = D>,
    ) -> Result<ndarray::Array<T, D>> {
        let values = match self.checks_results {
            true => self.checked(
                kernel,
                inputs.iter().map(|it| Array::copy_of(it)).collect::<Result<_>>()?,
            )?,
            false => self.unchecked(kernel, inputs)?,
        };
        Ok(ndarray::Array::from_shape_vec(shape, values).expect("the result has this shape"))
    }

    fn unchecked<T: Scalar, D: Dimension>(
        &self,
        kernel: &'static Kernel,
        [a, b]: [&ArrayRef<T, D>; 2],
    ) -> Result<Vec<T>> {
        // Posing a problem takes only the shapes.
        let hollow = [a, b].map(|it| Array {
            element: T::ELEMENT,
            shape: it.shape().into(),
            bytes: Bytes::default(),
        });
        let problem = kernel.operation.pose(hollow.into())?;
        run::admit(kernel, self, T::ELEMENT, &problem.shape, Overrides::default())?;
        let inputs = [self.upload(a.view())?.as_any(), self.upload(b.view())?.as_any()];
        let Work { launches, results, .. } =
            kernel.work(self, &problem, &inputs, Overrides::default())?;
        let mut outcome = Outcome::default();
        task::launch_all(self, &launches, &mut outcome)?;
        match outcome.faults.into_iter().next() {
            Some(fault) => Err(Error::BuiltInKernel(Box::new(fault))),
            None => results[0].to_vec(),
        }
    }

    fn checked<T: Scalar>(&self, kernel: &'static Kernel, inputs: Vec<Array>) -> Result<Vec<T>> {
        let problem = kernel.operation.pose(inputs)?;
        let run = run::run(kernel, self, &problem, Overrides::default(), None)?;
        match run.faults.into_iter().next() {
            Some(fault) => Err(Error::BuiltInKernel(Box::new(fault))),
            None => Ok(run.results[0].values().to_vec()),
        }
    }

    /// Puts the kernel `entry` through the awkward shapes of the built-in kernel named `like`,
    /// whose parameters it has, as `warplab verify --ptx` does. Gives the smallest that fails.
    /// On a GPU, the simulator's checks come first.
    ///
    /// ```
    /// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../gpu/ptx/teaching.ptx");
    /// let ptx = warplab::Ptx::load(path)?;
    /// let failure = warplab::Device::simulator().verify(&ptx, "naive", "naive")?;
    /// assert!(failure.is_none(), "{failure:#?}");
    /// # Ok::<(), warplab::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Invalid`] if either kernel does not exist or their parameters differ, and
    /// [`Error::Unsupported`] if this device or the simulator cannot run the PTX.
    pub fn verify(&self, ptx: &Ptx, entry: &str, like: &str) -> Result<Option<Failure>> {
        self.verify_with(ptx, entry, like, Overrides::default())
    }

    /// The same for a product with the parameters of `naive`, whose blocks have `block` threads and
    /// each cover `tile` rows and columns of C. The grid's x runs along the columns.
    ///
    /// # Errors
    /// As for [`verify`](Self::verify).
    pub fn verify_matmul(
        &self,
        ptx: &Ptx,
        entry: &str,
        block: [u32; 3],
        tile: [u32; 2],
    ) -> Result<Option<Failure>> {
        check_block(block)?;
        if tile.contains(&0) {
            return Err(Error::Invalid("a tile cannot have a side of 0".into()));
        }
        let overrides = Overrides { grid: None, block: Some(block), tile: Some(tile) };
        self.verify_with(ptx, entry, matmul::FASTEST.name, overrides)
    }

    fn verify_with(
        &self,
        ptx: &Ptx,
        entry: &str,
        like: &str,
        overrides: Overrides,
    ) -> Result<Option<Failure>> {
        let kernel =
            catalogue::find(like).filter(|kernel| kernel.takes(Flag::Ptx)).ok_or_else(|| {
                let kernels = KERNELS.iter().filter(|kernel| kernel.takes(Flag::Ptx));
                let names: Vec<&str> = kernels.map(|kernel| kernel.name).collect();
                Error::Invalid(format!("`{like}` is not one of the kernels {}", names.join(", ")))
            })?;
        let stand_in = StandIn { module: &ptx.module, entry: Some(entry) };
        let (kernel, overrides) = stand_in.fit(kernel, overrides);
        let types = stand_in.likely_types(kernel);
        let cases = verify::cases_on(self, kernel, &types, overrides, true);
        let Trial { failed, unchecked, faults, .. } =
            verify::try_cases(kernel, self, &cases, Some(stand_in), false, |_| {})?;
        if let Some(why) = unchecked.filter(|_| failed.is_none()) {
            return Err(Error::Unsupported(why));
        }
        Ok(failed.map(|case| Failure {
            shape: case.shape,
            tile: case.overrides.tile.map(|[_, cols]| cols),
            faults,
        }))
    }
}

/// The smallest case that a kernel got wrong.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// As after `--size`: for a product, rows, inner size and columns.
    pub shape: Vec<usize>,
    /// K, for a kernel like `tiled`.
    pub tile: Option<u32>,
    /// At least one.
    pub faults: Vec<Fault>,
}

/// A PTX module whose syntax has been checked.
#[derive(Clone)]
pub struct Ptx {
    module: Arc<Module>,
}

impl std::fmt::Debug for Ptx {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Ptx").field("text", &self.module.text).finish()
    }
}

impl Ptx {
    /// Reads a PTX file.
    ///
    /// # Errors
    /// [`Error::Invalid`] if it cannot be read or is malformed.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let ptx = reading::read_text(path, limits::PTX_BYTES).and_then(Self::parse);
        ptx.map_err(|error| error.about(path.display()))
    }

    /// Takes the text of a module, such as `include_str!` gives.
    ///
    /// # Errors
    /// [`Error::Invalid`], with the line, if it is malformed.
    pub fn parse(text: impl Into<String>) -> Result<Self> {
        Ok(Self { module: Module::parse(text)? })
    }

    /// Starts a call of one of the module's kernels.
    pub fn kernel<'a>(&'a self, entry: &'a str) -> Call<'a> {
        Call::new(&self.module, entry)
    }
}
