//! A backend with no memory, for a dry run: it shows what a program would allocate and launch.

use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex};

use warplab_sim::Findings;

use crate::backend::{
    Allocated, Backend, Command, Description, Measured, Queue, Start, Variable, lock,
};
use crate::error::{Error, Result};
use crate::tiles::Tiles;

/// Buffers lie this many bytes apart, so that an address tells which it is in.
pub const SPACING: u64 = 1 << 40;

/// Every buffer that it has been asked for.
pub struct Dry(pub Arc<Mutex<Vec<Description>>>);

fn no_results<T>() -> Result<T> {
    Err(Error::Unsupported("a dry run has no results".into()))
}

impl Backend for Dry {
    fn allocate(&self, description: Description, _: Start) -> Result<Allocated> {
        let mut all = lock(&self.0);
        let address = all.len() as u64 * SPACING;
        all.push(description);
        Ok(Allocated { address, is_started: true })
    }

    fn free(&self, _: u64, _: usize) {}

    fn write(&self, _: Queue, _: u64, _: &[u8]) -> Result<()> {
        Ok(())
    }

    fn read(&self, _: Queue, _: u64, _: &mut [MaybeUninit<u8>]) -> Result<()> {
        no_results()
    }

    fn set_variable(&self, _: Queue, _: Variable, _: &[u8]) -> Result<()> {
        Ok(())
    }

    fn encode_map(&self, _: Tiles, _: u64, _: usize) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    fn submit(&self, _: Queue, _: &Command) -> Result<Option<Findings>> {
        Ok(None)
    }

    fn measure(&self, _: Queue, _: &Command) -> Result<(Option<Findings>, Measured)> {
        no_results()
    }
}
