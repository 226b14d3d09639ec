//! Every built-in kernel. This list drives the subcommands, `list`, `verify`, `bench` and the tests.

use crate::error::{Error, Result};
use crate::launch::{DeviceInfo, Element, Plan};
use crate::ops::{Job, Operation, Options, Planned, Problem, add, image, index, matmul};

/// In the order in which a learner should meet them.
pub static KERNELS: &[&Kernel] = &[
    &add::SERIAL,
    &add::BLOCK_STRIDE,
    &add::GRID_STRIDE,
    &add::PER_THREAD,
    &image::IMAGE,
    &index::INDEX,
    &matmul::teaching::NAIVE,
    &matmul::teaching::ATOMIC,
    &matmul::teaching::TILED,
    &add::VECTORISED,
    &matmul::tuned::SHARED_TILES,
    &matmul::tuned::REGISTERS,
    &matmul::tuned::PIPELINED,
    &matmul::tuned::MMA,
    &matmul::tuned::WGMMA,
    &matmul::tuned::SPLIT,
    &add::FASTEST,
    &matmul::FASTEST,
];

pub fn find(name: &str) -> Option<&'static Kernel> {
    KERNELS.iter().copied().find(|kernel| kernel.name == name)
}

/// An entry states what sets it apart, and takes the rest from its operation's `DEFAULTS`.
pub struct Kernel {
    /// The subcommand.
    pub name: &'static str,
    pub summary: &'static str,
    pub operation: Operation,
    /// Random inputs have the first of these types.
    pub types: &'static [Element],
    pub tensor_cores: bool,
    pub needs: Needs,
    pub flags: &'static [Flag],
    /// What runs when no input is given.
    pub example: fn() -> Result<(Problem, Options)>,
    pub shapes: Shapes,
    /// Roughly how many multiply-adds, or elements, the simulator does in a second on one core.
    pub simulated_rate: f64,
    pub method: Method,
}

pub enum Method {
    /// Adds the result, any scratch buffers and the launches to a plan that holds the inputs.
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

impl Kernel {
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
