//! Contexts, and each thread's stack of them.

use std::collections::HashMap;

use super::Handle;
use crate::status::{Result, Status};

/// The device's primary context keeps its handle through any number of lives.
pub const PRIMARY: Handle = 0x0c0d_a000_0000;

#[derive(Default)]
pub struct Context {
    /// Limits and preferences. Most only have to read back as they were set.
    pub settings: HashMap<Setting, u64>,
    /// What a kernel has died of. The program learns of it when it next waits.
    pub failure: Option<Status>,
    /// From then on, every call that needs the context fails the same way.
    pub is_failure_known: bool,
    /// Once a kernel has used the heap, its size is fixed.
    pub has_used_heap: bool,
}

/// The numbers of the limits that the simulator keeps to.
pub const STACK_LIMIT: u32 = 0;
pub const HEAP_LIMIT: u32 = 2;

impl Context {
    /// None if the program has left it as it was.
    pub fn limit(&self, number: u32) -> Option<usize> {
        self.settings.get(&Setting::Limit(number)).map(|&bytes| bytes as usize)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Setting {
    Flags,
    Limit(u32),
    Cache,
    SharedBanks,
}

#[derive(Default)]
pub struct Contexts {
    pub is_initialised: bool,
    /// A child cannot use CUDA if its parent had begun to.
    pub is_forked: bool,
    /// After a kernel has died, the process gets no new context.
    pub is_device_lost: bool,
    pub live: HashMap<Handle, Context>,
    pub primary_holders: u32,
    pub primary_flags: u32,
    pub is_primary_held_by_runtime: bool,
    stacks: HashMap<u64, Vec<Handle>>,
}

impl Contexts {
    pub fn stack(&mut self, thread: u64) -> &mut Vec<Handle> {
        self.stacks.entry(thread).or_default()
    }

    /// Alive or not.
    pub fn top(&self, thread: u64) -> Option<Handle> {
        self.stacks.get(&thread)?.last().copied()
    }

    pub fn current(&self, thread: u64) -> Result<Handle> {
        let context = self.top(thread).ok_or(Status::INVALID_CONTEXT)?;
        self.live.contains_key(&context).then_some(context).ok_or(Status::CONTEXT_IS_DESTROYED)
    }

    pub fn get(&mut self, context: Handle) -> Result<&mut Context> {
        self.live.get_mut(&context).ok_or(Status::INVALID_CONTEXT)
    }

    /// Makes a context, unless it is alive already.
    pub fn create(&mut self, context: Handle) -> Result<&mut Context> {
        match self.is_device_lost && !self.live.contains_key(&context) {
            true => Err(Status::DEVICE_UNAVAILABLE),
            false => Ok(self.live.entry(context).or_default()),
        }
    }

    /// The runtime makes do with the thread's context, or else gives it the primary one.
    pub fn bind_for_runtime(&mut self, thread: u64) -> Result {
        if self.top(thread).is_none() {
            self.stack(thread).push(PRIMARY);
        }
        if self.top(thread) == Some(PRIMARY) {
            self.create(PRIMARY)?;
            self.primary_holders += u32::from(!self.is_primary_held_by_runtime);
            self.is_primary_held_by_runtime = true;
        }
        Ok(())
    }

    /// The sticky error of the thread's context.
    pub fn known_failure(&self, thread: u64) -> Option<Status> {
        let context = self.live.get(&self.top(thread)?)?;
        context.failure.filter(|_| context.is_failure_known)
    }
}
