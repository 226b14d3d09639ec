//! Stands in for the folder where the GPU backend is left out. With no GPU to open, little of it is reached.

use warplab_runtime::Stream;
use warplab_runtime::raw::{AnyBuffer, Launch};

use crate::error::{Error, Result};

fn left_out<T>() -> Result<T> {
    Err(Error::Unsupported("this build has no GPU backend".into()))
}

pub fn cublas_version() -> Result<String> {
    left_out()
}

pub fn capture_printing<T>(launch_and_wait: impl FnOnce() -> T) -> Result<(T, String)> {
    Ok((launch_and_wait(), String::new()))
}

pub struct Cublas<'a>(std::marker::PhantomData<&'a ()>);

impl<'a> Cublas<'a> {
    pub fn new(_: &'a Stream, _: [&AnyBuffer; 3], _allows_tf32: bool) -> Result<Self> {
        left_out()
    }

    pub fn multiply(&self) -> Result<()> {
        left_out()
    }
}

pub enum BareLaunch {}

impl BareLaunch {
    pub fn new(_: Launch, _: [AnyBuffer; 3]) -> Result<Self> {
        left_out()
    }

    pub fn with<T>(&self, _: impl FnOnce(&dyn Fn() -> Result<()>) -> Result<T>) -> Result<T> {
        match *self {}
    }
}
