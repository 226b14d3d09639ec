//! Stands in for the GPU backend where that is left out.

use crate::backend::{Backend, Contest, Outcome, Rival};
use crate::error::{Error, Result};
use crate::plan::DeviceInfo;
use crate::scalar::Element;
use crate::validate::ValidPlan;

pub const IS_BUILT_IN: bool = false;

/// There can be none.
pub enum Gpu {}

fn left_out<T>() -> Result<T> {
    let why = if cfg!(feature = "cuda") {
        "exists only on x86-64 Linux"
    } else {
        "needs the feature `cuda`"
    };
    Err(Error::Unsupported(format!("this build has no GPU backend, which {why}")))
}

impl Gpu {
    pub fn open() -> Result<Self> {
        left_out()
    }

    pub fn driver_version() -> Result<String> {
        left_out()
    }

    pub fn cublas_version() -> Result<String> {
        left_out()
    }

    pub fn time(&self, _: &ValidPlan, _: Rival) -> Result<Contest> {
        match *self {}
    }

    pub fn time_beside_cublas(
        &self,
        _: &[ValidPlan],
        _: Element,
        _: [usize; 3],
    ) -> Result<Vec<Vec<f64>>> {
        match *self {}
    }
}

impl Backend for Gpu {
    fn info(&self) -> &DeviceInfo {
        match *self {}
    }

    fn run(&self, _: &ValidPlan) -> Result<Outcome> {
        match *self {}
    }
}
