//! A backend, and what keeps its queues in order. All work goes through here.

use std::mem::MaybeUninit;
use std::sync::{Mutex, MutexGuard};

use warplab_ptx::Location;
use warplab_sim::{FaultKind, Findings};

use crate::backend::{Backend, Command, DeviceInfo, Origin, Queue, ReadyLaunch, lock};
use crate::error::Result;
use crate::hazards::{Hazards, Use};
use crate::profile::{Profile, ProfiledLaunch, Totals};
use crate::report::Level;

pub struct Context {
    pub backend: Box<dyn Backend>,
    pub info: DeviceInfo,
    pub is_simulated: bool,
    /// The device's own stream.
    pub first_queue: Queue,
    /// Held from when work notes its hazards until it has joined its queue.
    order: Mutex<Order>,
    /// Those whose streams have been dropped.
    spare_queues: Mutex<Vec<Queue>>,
    /// Of all launches, to be printed at the end.
    totals: Option<Mutex<Totals>>,
    /// A warning is printed once for each kind and line.
    warned: Mutex<Vec<(FaultKind, Option<Location>)>>,
}

/// None while there is only one queue, which keeps its own work in order.
pub type Order = Option<Hazards>;

impl Context {
    pub fn new(
        backend: Box<dyn Backend>,
        info: DeviceInfo,
        is_simulated: bool,
        first_queue: Queue,
    ) -> Self {
        let (order, spare_queues, warned) = Default::default();
        Self { backend, info, is_simulated, first_queue, order, spare_queues, totals: None, warned }
    }

    pub fn print_profile_at_the_end(&mut self) {
        self.totals = Some(Mutex::default());
    }

    pub fn take_queue(&self) -> Result<Queue> {
        let mut order = lock(&self.order);
        let spare = lock(&self.spare_queues).pop();
        let queue = spare.map_or_else(|| self.backend.new_queue(), Ok)?;
        if queue != self.first_queue {
            // No hazards were noted for what the first queue did alone.
            self.queue_after(queue, self.first_queue)?;
            order.get_or_insert_default();
        }
        Ok(queue)
    }

    pub fn give_back(&self, queue: Queue) {
        lock(&self.spare_queues).push(queue);
    }

    /// Has the queue wait for whatever these uses conflict with. The work must join it before the
    /// guard is dropped.
    pub fn make_way(
        &self,
        queue: Queue,
        uses: impl Iterator<Item = Use>,
    ) -> Result<MutexGuard<'_, Order>> {
        let mut order = lock(&self.order);
        if let Some(hazards) = &mut *order {
            let earlier = hazards.note(queue, uses);
            earlier.into_iter().try_for_each(|earlier| self.queue_after(queue, earlier))?;
        }
        Ok(order)
    }

    fn queue_after(&self, queue: Queue, earlier: Queue) -> Result<()> {
        let Some(event) = self.backend.new_event(earlier)? else { return Ok(()) };
        let waited = self.backend.wait_for(Some(queue), event);
        self.backend.drop_event(event);
        waited
    }

    /// Copies to the host, on the queue that wrote the allocation, so that no other is held up.
    pub fn read(&self, allocation: u64, address: u64, bytes: &mut [MaybeUninit<u8>]) -> Result<()> {
        let order = lock(&self.order);
        let queue = order.as_ref().and_then(|it| it.writer(allocation)).unwrap_or(self.first_queue);
        let has_others = order.is_some();
        drop(order);
        if has_others {
            // The long wait comes first, while other threads can still submit work.
            self.backend.synchronize(queue)?;
        }
        let _order = self.make_way(queue, [Use { allocation, writes: false }].into_iter())?;
        self.backend.read(queue, address, bytes)
    }

    pub fn is_profiled(&self) -> bool {
        self.totals.is_some()
    }

    /// After [`make_way`](Self::make_way).
    pub fn submit(
        &self,
        queue: Queue,
        command: &Command,
        profile: Option<&Mutex<Profile>>,
    ) -> Result<Option<Findings>> {
        match command {
            Command::Launch(launch) if profile.is_some() || self.is_profiled() => {
                let (findings, measured) = self.backend.measure(queue, command)?;
                let profiled = ProfiledLaunch::new(&launch.valid.entry().name, measured);
                self.totals.iter().for_each(|totals| lock(totals).add(&profiled));
                if let Some(profile) = profile {
                    lock(profile).launches.push(profiled);
                }
                Ok(findings)
            }
            _ => self.backend.submit(queue, command),
        }
    }

    /// Passes on what a kernel printed and its warnings, and makes an error of its faults.
    pub fn announce(&self, launch: &ReadyLaunch, findings: Findings) -> Result<()> {
        let origin = Origin::of(launch);
        print!("{}", findings.printed);
        for warning in &findings.warnings {
            let (gist, mut warned) = ((warning.kind, warning.location.clone()), lock(&self.warned));
            if !warned.contains(&gist) {
                warned.push(gist);
                eprintln!("{}\n", origin.render(Level::WARNING, warning));
            }
        }
        if findings.faults.is_empty() { Ok(()) } else { Err(origin.error(findings.faults)) }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if let Some(totals) = &self.totals {
            eprintln!("{}", lock(totals));
        }
    }
}
