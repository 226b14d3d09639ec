//! One way to compute an operation: what it needs, how it is launched, and how it is tried.

use std::ops::Range;

pub use warplab_ops::ptx::Needs;
use warplab_ptx::launch::volume;
use warplab_runtime::Stream;
use warplab_runtime::raw::{AnyBuffer, DeviceInfo, Launch, Start};

use super::operation::{Operation, Problem};
use super::random::{Pattern, Values};
use crate::error::{Error, Result};
use crate::scalar::Element;
use crate::task::Given;
use crate::work::Work;

/// An entry of the catalogue. It states what sets it apart, and takes the rest from a function of
/// its operation, which has to be told the name, the summary and the method.
pub struct Kernel {
    /// The subcommand.
    pub name: &'static str,
    pub summary: &'static str,
    pub operation: &'static dyn Operation,
    /// Random inputs have the first of these types.
    pub types: &'static [Element],
    /// Whether it is written for speed, rather than to be read first.
    pub is_tuned: bool,
    pub tensor_cores: bool,
    pub needs: Needs,
    pub flags: &'static [Flag],
    /// Where the blocks of a user's kernel may each cover a tile of any size: how that kernel is
    /// launched in place of an entry that chooses.
    pub any_tile: Option<&'static Kernel>,
    /// What runs when no input is given, and how, given the user's say.
    pub example: fn(Overrides) -> Result<(Problem, Overrides)>,
    pub shapes: Shapes,
    pub benchmarks: &'static [Benchmark],
    /// Roughly how many multiply-adds, or elements, the simulator does in a second on one core.
    /// The measurements are in `tests/speed/rates.txt`.
    pub simulated_rate: f64,
    /// A shorter side takes the simulator as long as these, because idle lanes and padding cost too.
    pub simulated_least: &'static [usize],
    pub method: Method,
}

pub enum Method {
    /// Allocates the results and any scratch buffers, and gives the launches that fill them.
    /// No side of the job's shape is zero.
    Launch(fn(&Job) -> Result<Work>),
    /// Hands the work to the entry that suits this device, type and shape.
    Choose(fn(&DeviceInfo, Element, &[usize]) -> &'static Kernel),
}

/// A flag that only some kernels take.
#[derive(Clone, Copy, PartialEq)]
pub enum Flag {
    Grid,
    Block,
    Tile,
    /// The user's kernel can stand in. Its launch shape is the user's too, so this brings
    /// `--grid` and `--block` with it.
    Ptx,
}

/// What `verify` tries: on any backend, and in addition on a GPU.
#[derive(Clone, Copy)]
pub struct Shapes {
    pub everywhere: &'static [&'static [usize]],
    pub on_gpu: &'static [&'static [usize]],
    /// The entry's own additions to `everywhere`.
    pub extra: &'static [&'static [usize]],
    /// The entry's own additions to `on_gpu`.
    pub extra_on_gpu: &'static [&'static [usize]],
}

/// One of the cases that `bench` times.
#[derive(Clone, Copy)]
pub struct Benchmark {
    pub shape: &'static [usize],
    pub is_causal: bool,
    /// The kernel's first type, unless another is given.
    pub element: Option<Element>,
    pub values: Values,
    /// What the first input is made into, if it is not to stay random.
    pub pattern: Option<Pattern>,
    pub overrides: Overrides,
    pub against: Against,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Against {
    /// cuBLAS for a product, PyTorch for attention, and otherwise a device copy.
    Usual,
    /// The kernel's twin in CUDA C.
    Twin,
    /// cuBLAS in its less accurate TF32 mode.
    Tf32,
    /// PyTorch, held to its FlashAttention-2.
    Flash,
}

impl Benchmark {
    pub const fn at(shape: &'static [usize]) -> Self {
        let overrides = Overrides { grid: None, block: None, tile: None };
        let (values, against) = (Values::Normal, Against::Usual);
        Self { shape, is_causal: false, element: None, values, pattern: None, overrides, against }
    }

    /// Shows what the choice of block costs.
    pub const fn with_block(mut self, x: u32, y: u32) -> Self {
        self.overrides.block = Some([x, y, 1]);
        self
    }

    pub const fn against_twin(self) -> Self {
        Self { against: Against::Twin, ..self }
    }
}

impl Problem {
    /// Its inputs, as a task takes them.
    pub fn given(&self) -> Vec<Given<'_>> {
        let named = self.operation.usage().inputs.iter().zip(&self.inputs);
        named.map(|(name, input)| Given::input(name, input)).collect()
    }
}

impl Kernel {
    /// The work on a problem whose inputs are on the device, by the entry that this one chooses.
    pub fn work(
        &'static self,
        stream: &Stream,
        problem: &Problem,
        inputs: &[AnyBuffer],
        overrides: Overrides,
    ) -> Result<Work> {
        let Problem { element, ref shape, is_causal, .. } = *problem;
        let Method::Launch(work) = self.choose(stream.info(), element, shape)?.method else {
            unreachable!("`choose` ends at a kernel that launches")
        };
        if !shape.contains(&0) {
            return work(&Job { stream, element, shape, is_causal, inputs, overrides });
        }
        // A grid of no blocks cannot be launched, and a sum of nothing is zero.
        let named = self.operation.usage().results.iter().zip(problem.results()?);
        let zeros =
            named.map(|(name, it)| stream.allocate(name, it.element, &it.shape, Start::Zeros));
        Ok(Work::new([], zeros.collect::<Result<Vec<_>>>()?))
    }

    /// The entry whose launches a user's kernel gets, when it stands in for this one.
    pub fn for_stand_in(&'static self) -> &'static Kernel {
        match self.method {
            Method::Choose(_) => self.any_tile.unwrap_or(self),
            Method::Launch(_) => self,
        }
    }

    /// Whether a user's kernel that stands in may have a `--tile` of its own.
    pub fn takes_any_tile(&self) -> bool {
        self.takes(Flag::Ptx) && self.any_tile.is_some()
    }

    /// Roughly how long the simulator takes on one core.
    pub fn simulated_seconds(&self, shape: &[usize], overrides: Overrides) -> f64 {
        if shape.contains(&0) {
            return 0.0;
        }
        let shape = self.operation.sides_of_work(shape);
        let mut least = self.simulated_least.to_vec();
        least.resize(shape.len(), 1);
        if let (Some(tile), [rows, _, cols]) = (overrides.tile, &mut least[..]) {
            (*rows, *cols) = (tile[0] as usize, tile[1] as usize);
        }
        let work: f64 =
            shape.iter().zip(least).map(|(&side, least)| side.max(least) as f64).product();
        // The rates are for blocks that fill at least half a warp.
        let threads = overrides.block.map(volume).or(overrides.tile.map(|[_, cols]| cols.into()));
        work * 16.0 / threads.unwrap_or(16).clamp(1, 16) as f64 / self.simulated_rate
    }

    /// Refuses `--causal` for an operation that has no mask.
    pub fn check_causal(&self, is_causal: bool) -> Result<()> {
        match is_causal && !self.operation.can_be_causal() {
            true => Err(Error::Invalid(format!(
                "--causal is for attention, and not for `{}`",
                self.name
            ))),
            false => Ok(()),
        }
    }

    pub fn takes(&self, flag: Flag) -> bool {
        self.flags.contains(&flag)
    }

    /// The entry that does the work: this one, unless it chooses another.
    pub fn choose(
        &'static self,
        device: &DeviceInfo,
        element: Element,
        shape: &[usize],
    ) -> Result<&'static Kernel> {
        let name = self.name;
        self.check_type(element)?;
        if !self.needs.met_by(device.sm) {
            return Err(Error::Unsupported(format!(
                "`{name}` needs {}, and {} is sm_{}; `--backend sim` can run it",
                self.needs, device.name, device.sm
            )));
        }
        match self.method {
            Method::Launch(_) => Ok(self),
            Method::Choose(choose) => choose(device, element, shape).choose(device, element, shape),
        }
    }

    pub fn check_type(&self, element: Element) -> Result<()> {
        if self.types.contains(&element) {
            return Ok(());
        }
        let types = self.type_names().join(" or ");
        Err(Error::Invalid(format!("`{}` works on {types}, not {element}", self.name)))
    }

    pub fn type_names(&self) -> Vec<String> {
        self.types.iter().map(Element::to_string).collect()
    }
}

/// The user's say in how a kernel is launched.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Overrides {
    pub grid: Option<[u32; 3]>,
    pub block: Option<[u32; 3]>,
    /// The rows and columns of the result that a block covers.
    pub tile: Option<[u32; 2]>,
}

/// What a kernel's launches follow from.
pub struct Job<'a> {
    pub stream: &'a Stream,
    pub element: Element,
    /// As in [`Problem::shape`].
    pub shape: &'a [usize],
    pub is_causal: bool,
    /// Already on the device, in the order of the operation's inputs.
    pub inputs: &'a [AnyBuffer],
    pub overrides: Overrides,
}

impl Job<'_> {
    /// The shape as an array: `let [rows, inner, cols] = job.sides();`.
    pub fn sides<const N: usize>(&self) -> [usize; N] {
        self.shape.try_into().expect("an operation has a fixed number of sides")
    }

    /// A buffer of the job's type, all of which has to be written.
    pub fn output(&self, name: &str, shape: &[usize]) -> Result<AnyBuffer> {
        self.stream.allocate(name, self.element, shape, Start::Uninitialised)
    }

    /// The launch, on the user's grid if there is one.
    pub fn regrid(&self, launch: Launch) -> Launch {
        Launch { grid: self.overrides.grid.unwrap_or(launch.grid), ..launch }
    }

    /// Cuts `count` rows into ranges that one grid each can cover in y. A grid that the user chose
    /// gets them all.
    pub fn slabs(&self, count: usize, per_block: u32) -> Vec<Range<usize>> {
        match self.overrides.grid {
            Some(_) => std::iter::once(0..count).collect(),
            None => warplab_ops::ptx::slabs(count, per_block).collect(),
        }
    }
}
