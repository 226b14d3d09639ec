//! Work that is recorded once, and replayed.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::backend::{Command, Handle};
use crate::context::Context;
use crate::error::Result;
use crate::memory::AnyBuffer;

/// What [`Stream::record`](crate::Stream::record) saw. A GPU starts all of it with one call.
///
/// It borrows nothing, and keeps the memory of its buffers alive. So between replays a program can
/// write new inputs into those buffers, and download the results.
#[must_use = "nothing runs until `replay`"]
pub struct Graph {
    pub(crate) context: Arc<Context>,
    pub(crate) commands: Vec<Command>,
    /// One for each allocation, which is writable if any command may write it.
    pub(crate) buffers: Vec<AnyBuffer>,
    pub(crate) compiled: Option<Handle>,
}

/// A graph in the making.
#[derive(Default)]
pub struct Recording {
    commands: Vec<Command>,
    buffers: Vec<AnyBuffer>,
}

impl Recording {
    pub fn add(&mut self, commands: &[Command], buffers: &[&AnyBuffer]) {
        self.commands.extend_from_slice(commands);
        for &buffer in buffers {
            let is_it = |known: &AnyBuffer| {
                Arc::ptr_eq(&known.region.allocation, &buffer.region.allocation)
            };
            let place = self.buffers.iter().position(is_it).unwrap_or_else(|| {
                self.buffers.push(AnyBuffer { is_writable: false, ..buffer.clone() });
                self.buffers.len() - 1
            });
            if buffer.is_writable && !self.buffers[place].is_writable {
                self.buffers[place].is_writable = true;
                buffer.region.allocation.recordings.fetch_add(1, Relaxed);
            }
        }
    }

    pub fn finish(&self, context: &Arc<Context>) -> Result<Graph> {
        let compiled = context.backend.new_graph(&self.commands)?;
        let (commands, buffers) = (self.commands.clone(), self.buffers.clone());
        Ok(Graph { context: context.clone(), commands, buffers, compiled })
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        for written in self.buffers.iter().filter(|buffer| buffer.is_writable) {
            written.region.allocation.recordings.fetch_sub(1, Relaxed);
        }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if let Some(compiled) = self.compiled {
            self.context.backend.drop_graph(compiled);
        }
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = |command: &Command| match command {
            Command::Launch(launch) => launch.valid.entry().name.clone(),
            Command::Fill { .. } => "fill".to_owned(),
            Command::Copy { .. } => "copy".to_owned(),
        };
        f.debug_list().entries(self.commands.iter().map(name)).finish()
    }
}
