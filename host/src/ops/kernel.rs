//! One way to compute an operation: what it needs, how it is launched, and how it is tried.

use std::ops::Range;

use warplab_ptx::launch::{MAX_GRID, volume};

use super::operation::{Operation, Problem};
use super::random::{Pattern, Values};
use crate::error::{Error, Result};
use crate::plan::{BufferId, DeviceInfo, Plan, Role};
use crate::scalar::Element;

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
    pub simulated_rate: f64,
    /// A shorter side takes the simulator as long as these, because idle lanes and padding cost too.
    pub simulated_least: &'static [usize],
    pub method: Method,
}

pub enum Method {
    /// Adds the results, any scratch buffers and the launches to a plan that holds the inputs.
    /// No side of the job's shape is zero.
    Plan(fn(&Job, &mut Plan) -> Result<Planned>),
    /// Hands the work to the entry that suits this device, type and shape.
    Choose(fn(&DeviceInfo, Element, &[usize]) -> &'static Kernel),
}

/// The devices that can run a kernel, by compute capability.
#[derive(Clone, Copy)]
pub enum Needs {
    AtLeast(u32),
    /// For `sm_90a`, whose instructions later GPUs do not have.
    Exactly(u32),
}

impl Needs {
    pub fn met_by(self, device: &DeviceInfo) -> bool {
        match self {
            Self::AtLeast(sm) => device.sm >= sm,
            Self::Exactly(sm) => device.sm == sm,
        }
    }
}

impl std::fmt::Display for Needs {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::AtLeast(sm) => write!(f, "sm_{sm} or later"),
            Self::Exactly(sm) => write!(f, "sm_{sm}"),
        }
    }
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
    /// cuBLAS for a product, and otherwise a device copy.
    Usual,
    /// The kernel's twin in CUDA C.
    Twin,
    /// cuBLAS in its less accurate TF32 mode.
    Tf32,
}

impl Benchmark {
    pub const fn at(shape: &'static [usize]) -> Self {
        let overrides = Overrides { grid: None, block: None, tile: None };
        let (values, against) = (Values::Normal, Against::Usual);
        Self { shape, element: None, values, pattern: None, overrides, against }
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

/// A plan, and the entry that made it.
pub struct Prepared<'a> {
    pub kernel: &'static Kernel,
    pub plan: Plan<'a>,
    pub planned: Planned,
}

impl Kernel {
    pub fn prepare<'a>(
        &'static self,
        device: &DeviceInfo,
        problem: &'a Problem,
        overrides: Overrides,
    ) -> Result<Prepared<'a>> {
        let (usage, &Problem { element, ref shape, .. }) = (self.operation.usage(), problem);
        let kernel = self.choose(device, element, shape)?;
        let mut plan = Plan::default();
        let inputs: Vec<_> = (usage.inputs.iter().zip(&problem.inputs))
            .map(|(name, input)| {
                plan.add_buffer(
                    name,
                    input.element,
                    &input.shape,
                    Role::Input(input.bytes.as_slice()),
                )
            })
            .collect();
        let planned = if shape.contains(&0) {
            // A grid of no blocks cannot be launched, and a sum of nothing is zero.
            let results = (usage.results.iter().zip(problem.results()?)).map(|(name, result)| {
                plan.add_buffer(name, result.element, &result.shape, Role::Zeroed)
            });
            Planned { results: results.collect(), refusal: None }
        } else {
            kernel.add_to(&mut plan, &Job { device, element, shape, inputs: &inputs, overrides })?
        };
        Ok(Prepared { kernel, plan, planned })
    }

    /// The entry whose launches a user's kernel gets, when it stands in for this one.
    pub fn for_stand_in(&'static self) -> &'static Kernel {
        match self.method {
            Method::Choose(_) => self.any_tile.unwrap_or(self),
            Method::Plan(_) => self,
        }
    }

    /// Whether a user's kernel that stands in may have a `--tile` of its own.
    pub fn takes_any_tile(&self) -> bool {
        self.takes(Flag::Ptx) && self.any_tile.is_some()
    }

    /// As [`Method::Plan`], for the entry that does the work.
    pub fn add_to(&'static self, plan: &mut Plan, job: &Job) -> Result<Planned> {
        match self.choose(job.device, job.element, job.shape)?.method {
            Method::Plan(add) => add(job, plan),
            Method::Choose(_) => unreachable!("`choose` ends at a kernel with a plan"),
        }
    }

    /// Roughly how long the simulator takes on one core.
    pub fn simulated_seconds(&self, shape: &[usize], overrides: Overrides) -> f64 {
        if shape.contains(&0) {
            return 0.0;
        }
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
        if !self.needs.met_by(device) {
            return Err(Error::Unsupported(format!(
                "`{name}` needs {}, and {} is sm_{}; `--backend sim` can run it",
                self.needs, device.name, device.sm
            )));
        }
        match self.method {
            Method::Plan(_) => Ok(self),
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

/// What a kernel's plan function works from.
pub struct Job<'a> {
    pub device: &'a DeviceInfo,
    pub element: Element,
    /// As in [`Problem::shape`].
    pub shape: &'a [usize],
    /// Already in the plan, in the order of the operation's inputs.
    pub inputs: &'a [BufferId],
    pub overrides: Overrides,
}

impl Job<'_> {
    /// The shape as an array: `let [rows, inner, cols] = job.sides();`.
    pub fn sides<const N: usize>(&self) -> [usize; N] {
        self.shape.try_into().expect("an operation has a fixed number of sides")
    }

    /// Cuts `count` rows into ranges that one grid each can cover in y. A grid that the user chose
    /// gets them all.
    pub fn slabs(&self, count: usize, per_block: u32) -> Vec<Range<usize>> {
        let most = self.overrides.grid.map_or(MAX_GRID[1] as usize * per_block as usize, |_| count);
        (0..count).step_by(most).map(|start| start..count.min(start + most)).collect()
    }
}

/// Where a plan leaves its results, in the operation's order.
pub struct Planned {
    pub results: Vec<BufferId>,
    pub refusal: Option<Refusal>,
}

impl From<BufferId> for Planned {
    fn from(result: BufferId) -> Self {
        Self { results: vec![result], refusal: None }
    }
}

/// For a kernel that finds out only on the device whether it can carry its input.
pub struct Refusal {
    /// A zeroed buffer. If any of it comes back set, the result is dropped and `fallback` runs.
    pub flag: BufferId,
    /// May be an entry that chooses.
    pub fallback: &'static Kernel,
    /// Completes "`KERNEL` cannot carry this input: ...".
    pub reason: &'static str,
}
