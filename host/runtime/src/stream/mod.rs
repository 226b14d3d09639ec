//! A queue of work for a device. `transfers` has its copies, and `unchecked` what safe code cannot do.

mod transfers;
#[allow(unsafe_code)]
mod unchecked;

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::backend::{Command, DeviceInfo, Queue, lock};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::graph::{Graph, Recording};
use crate::memory::AnyBuffer;
use crate::profile::Profile;

/// A queue of copies and launches, which the device does in order while the host goes on.
///
/// Two streams run side by side, except where both use one buffer and either writes it. Then the
/// later call waits, on the device, for the other stream's work so far.
pub struct Stream {
    pub(crate) context: Arc<Context>,
    queue: Queue,
    /// Whether the queue goes back to the context with it.
    owns_queue: bool,
    /// Takes the commands, in place of the queue.
    recording: Option<Arc<Mutex<Recording>>>,
    profile: Option<Arc<Mutex<Profile>>>,
    /// What a GPU fills uninitialised buffers with.
    poison: Option<u8>,
}

impl Stream {
    pub(crate) fn first_of(context: Context) -> Self {
        let (queue, context) = (context.first_queue, Arc::new(context));
        Self { context, queue, owns_queue: false, recording: None, profile: None, poison: None }
    }

    pub(crate) fn another(&self) -> Result<Self> {
        let mut stream = self.alias();
        (stream.queue, stream.owns_queue) = (self.context.take_queue()?, true);
        Ok(stream)
    }

    /// The same queue, for no longer than this is borrowed.
    pub(crate) fn alias(&self) -> Self {
        let Self { context, recording, profile, .. } = self;
        let (context, recording, profile) = (context.clone(), recording.clone(), profile.clone());
        Self { context, recording, profile, owns_queue: false, ..*self }
    }

    /// The device's name, generation and sizes.
    pub fn info(&self) -> &DeviceInfo {
        &self.context.info
    }

    /// Whether its device is the simulator. Only that finds faults which leave the result right.
    pub fn is_simulated(&self) -> bool {
        self.context.is_simulated
    }

    /// Waits for all of its work.
    ///
    /// # Errors
    /// [`Error::Fault`] if a kernel has failed on a GPU.
    pub fn synchronize(&self) -> Result<()> {
        self.check_not_recording("wait")?;
        self.context.backend.synchronize(self.queue)
    }

    /// Marks the end of its work so far.
    ///
    /// # Errors
    /// Inside [`record`](Self::record).
    pub fn event(&self) -> Result<Event> {
        self.check_not_recording("hold an event")?;
        let (context, handle) = (self.context.clone(), self.context.backend.new_event(self.queue)?);
        Ok(Event { context, handle, marked: Instant::now() })
    }

    /// Holds its later work back until another stream has come to the event. The host goes on.
    ///
    /// # Errors
    /// Inside [`record`](Self::record), or for another device's event.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        self.check_not_recording("wait")?;
        self.check_device(&event.context, "event")?;
        event.handle.map_or(Ok(()), |it| self.context.backend.wait_for(Some(self.queue), it))
    }

    /// Makes a graph of the launches, copies and fills that `work` puts on the stream it is given.
    /// None of them runs yet. An upload happens now, and once.
    ///
    /// ```
    /// # let device = warplab_runtime::Device::simulator();
    /// let (mut a, mut b) = (device.zeros::<u32, _>(2)?, device.zeros(2)?);
    /// let graph = device.record(|stream| stream.copy(&a, &mut b))?;
    /// device.write(&[3, 4], &mut a)?;
    /// device.replay(&graph)?;
    /// assert_eq!(b.to_vec()?, [3, 4]);
    /// # Ok::<(), warplab_runtime::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of `work`.
    pub fn record(&self, work: impl FnOnce(&Self) -> Result<()>) -> Result<Graph> {
        let (recording, mut recorder) = (Arc::<Mutex<_>>::default(), self.alias());
        recorder.recording = Some(recording.clone());
        work(&recorder)?;
        lock(&recording).finish(&self.context)
    }

    /// Puts all of a graph's work on the stream.
    ///
    /// # Errors
    /// [`Error::Fault`] if the simulator finds one, and [`Error::Invalid`] for another device's graph.
    pub fn replay(&self, graph: &Graph) -> Result<()> {
        self.check_device(&graph.context, "graph")?;
        let buffers: Vec<_> = graph.buffers.iter().collect();
        let one_by_one =
            self.recording.is_some() || self.profile.is_some() || self.context.is_profiled();
        let Some(compiled) = graph.compiled.filter(|_| !one_by_one) else {
            return self.submit(&graph.commands, &buffers);
        };
        buffers.iter().try_for_each(|buffer| buffer.check_not_recorded())?;
        let _order = self.context.make_way(self.queue, buffers.iter().map(|it| it.usage()))?;
        self.context.backend.submit_graph(self.queue, compiled)
    }

    /// Does `work`, and gives what each launch on the stream that it is given took. A GPU times each
    /// alone. The simulator counts, and estimates an H100's time.
    ///
    /// # Errors
    /// Those of `work`.
    pub fn profile(&self, work: impl FnOnce(&Self) -> Result<()>) -> Result<Profile> {
        self.check_not_recording("be profiled as it is recorded")?;
        let (profile, mut profiled) = (Arc::<Mutex<Profile>>::default(), self.alias());
        profiled.profile = Some(profile.clone());
        work(&profiled)?;
        let profile = std::mem::take(&mut *lock(&profile));
        if let Some(outer) = &self.profile {
            lock(outer).launches.extend_from_slice(&profile.launches);
        }
        Ok(profile)
    }

    /// `buffers` are all that the commands use.
    fn submit(&self, commands: &[Command], buffers: &[&AnyBuffer]) -> Result<()> {
        self.check_buffers(buffers)?;
        if let Some(recording) = &self.recording {
            lock(recording).add(commands, buffers);
            return Ok(());
        }
        let _order = self.context.make_way(self.queue, buffers.iter().map(|it| it.usage()))?;
        for command in commands {
            let findings = self.context.submit(self.queue, command, self.profile.as_deref())?;
            if let (Command::Launch(launch), Some(findings)) = (command, findings) {
                self.context.announce(launch, findings)?;
            }
        }
        Ok(())
    }

    /// They are this device's and, unless this stream is recording, no recording is still to write them.
    fn check_buffers(&self, buffers: &[&AnyBuffer]) -> Result<()> {
        buffers.iter().try_for_each(|buffer| {
            self.check_device(&buffer.region.allocation.context, "buffer")?;
            if self.recording.is_none() { buffer.check_not_recorded() } else { Ok(()) }
        })
    }

    fn check_device(&self, other: &Arc<Context>, what: &str) -> Result<()> {
        match Arc::ptr_eq(&self.context, other) {
            true => Ok(()),
            false => Err(Error::Invalid(format!(
                "this {what} belongs to another device; open one, and share or clone it"
            ))),
        }
    }

    fn check_not_recording(&self, action: &str) -> Result<()> {
        match self.recording {
            None => Ok(()),
            Some(_) => {
                Err(Error::Invalid(format!("a graph cannot {action}; do that around `replay`")))
            }
        }
    }
}

impl AsRef<Self> for Stream {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.owns_queue {
            self.context.give_back(self.queue);
        }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "a stream on the {}", self.info().name)
    }
}
