//! A point in a stream.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::backend::Handle;
use crate::context::Context;
use crate::error::{Error, Result};

/// The end of a stream's work so far, from [`Stream::event`](crate::Stream::event).
pub struct Event {
    pub(crate) context: Arc<Context>,
    /// None in the simulator, whose work is done by the time that it is marked.
    pub(crate) handle: Option<Handle>,
    pub(crate) marked: Instant,
}

impl Event {
    /// Waits until the stream has come this far.
    ///
    /// # Errors
    /// [`Error::Fault`] if a kernel has failed on a GPU.
    pub fn synchronize(&self) -> Result<()> {
        self.handle.map_or(Ok(()), |handle| self.context.backend.wait_for(None, handle))
    }

    /// Waits for both, and gives the time from `start` to this, on the device's clock. In the
    /// simulator that is how long simulating took: a [profile](crate::Stream::profile) has an H100's.
    ///
    /// # Errors
    /// As for [`synchronize`](Self::synchronize), and if the two are of different devices.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        if !Arc::ptr_eq(&self.context, &start.context) {
            return Err(Error::Invalid("the two events are of different devices".into()));
        }
        let Some((from, to)) = start.handle.zip(self.handle) else {
            return Ok(self.marked.saturating_duration_since(start.marked));
        };
        start.synchronize().and(self.synchronize())?;
        Ok(Duration::from_secs_f64(self.context.backend.seconds_between(from, to)?.max(0.0)))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if let Some(handle) = self.handle {
            self.context.backend.drop_event(handle);
        }
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "an event on the {}", self.context.info.name)
    }
}
