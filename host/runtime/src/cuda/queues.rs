//! The driver's streams, events and graphs. `cust` can neither borrow a stream nor capture one.
//!
//! Each function needs a current context, and handles that are alive in it.

use std::ffi::{c_int, c_void};
use std::sync::Mutex;
use std::{mem, ptr};

use cust::sys::{CUevent, CUstream};

use super::driver::{self, Checked};
use crate::backend::{Handle, Queue, lock};
use crate::error::Result;

// Values of the driver's enums.
const NON_BLOCKING: u32 = 1;
const WITH_TIMING: u32 = 0;
const WITHOUT_TIMING: u32 = 2;
/// Other threads, and this one, may go on calling the driver during a capture.
const RELAXED_CAPTURE: u32 = 2;

unsafe extern "C" {
    fn fflush(file: *mut c_void) -> c_int;
    static stdout: *mut c_void;
}

/// A wait for the whole GPU fails during a capture on any thread, and spoils that too.
static CAPTURE_OR_WAIT: Mutex<()> = Mutex::new(());

pub fn raw(queue: Queue) -> CUstream {
    ptr::with_exposed_provenance_mut(queue.0)
}

fn pointer<T>(handle: Handle) -> *mut T {
    ptr::with_exposed_provenance_mut(handle.0)
}

pub fn new_queue() -> Result<Queue> {
    let mut stream = ptr::null_mut();
    // SAFETY: the driver writes one pointer.
    unsafe { driver::cuStreamCreateWithPriority(&mut stream, NON_BLOCKING, 0) }
        .or_report("create a stream")?;
    Ok(Queue(stream.expose_provenance()))
}

pub fn destroy_queue(queue: Queue) {
    // SAFETY: it is not used again. The driver lets its work finish.
    unsafe { driver::cuStreamDestroy_v2(raw(queue)) };
}

pub fn synchronize(queue: Queue) -> Result<()> {
    // SAFETY: the stream is alive.
    with_printing(unsafe { driver::cuStreamSynchronize(raw(queue)) }.or_report("finish its work"))
}

pub fn synchronize_all() -> Result<()> {
    let _turn = lock(&CAPTURE_OR_WAIT);
    // SAFETY: it takes nothing.
    with_printing(unsafe { driver::cuCtxSynchronize() }.or_report("finish its work"))
}

/// What kernels print goes to C's `stdout` during a wait. In a pipe it would stay there until the
/// program ends, behind all that Rust prints.
fn with_printing(waited: Result<()>) -> Result<()> {
    // SAFETY: `stdout` is always an open file.
    unsafe { fflush(stdout) };
    waited
}

pub struct Event(Handle);

impl Event {
    pub fn timed() -> Result<Self> {
        Self::new(WITH_TIMING)
    }

    /// Quicker to record and to wait for.
    pub fn untimed() -> Result<Self> {
        Self::new(WITHOUT_TIMING)
    }

    fn new(flags: u32) -> Result<Self> {
        let mut event: CUevent = ptr::null_mut();
        // SAFETY: the driver writes one pointer.
        unsafe { driver::cuEventCreate(&mut event, flags) }.or_report("create an event")?;
        Ok(Self(Handle(event.expose_provenance())))
    }

    pub fn record(&self, queue: Queue) -> Result<()> {
        // SAFETY: both are alive.
        unsafe { driver::cuEventRecord(pointer(self.0), raw(queue)) }.or_report("record an event")
    }

    pub fn handle(&self) -> Handle {
        self.0
    }

    /// It stays alive until [`from_handle`](Self::from_handle) takes it back.
    pub fn into_handle(self) -> Handle {
        mem::ManuallyDrop::new(self).0
    }

    pub fn from_handle(handle: Handle) -> Self {
        Self(handle)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: it is not used again. A stream that has been told to wait for it still does.
        unsafe { driver::cuEventDestroy_v2(pointer(self.0)) };
    }
}

pub fn wait_for(queue: Option<Queue>, event: Handle) -> Result<()> {
    // SAFETY: both are alive.
    let status = unsafe {
        match queue {
            Some(queue) => driver::cuStreamWaitEvent(raw(queue), pointer(event), 0),
            None => driver::cuEventSynchronize(pointer(event)),
        }
    };
    status.or_report("wait for an event")
}

pub fn seconds_between(start: Handle, end: Handle) -> Result<f64> {
    let mut milliseconds = 0.0;
    // SAFETY: both are alive, and the driver writes one float.
    unsafe { driver::cuEventElapsedTime(&mut milliseconds, pointer(start), pointer(end)) }
        .or_report("read a timer")?;
    Ok(f64::from(milliseconds) / 1e3)
}

/// An executable graph of what `work` puts on a stream.
pub fn capture(work: impl FnOnce(Queue) -> Result<()>) -> Result<Handle> {
    let _turn = lock(&CAPTURE_OR_WAIT);
    let (queue, mut graph, mut executable) = (new_queue()?, ptr::null_mut(), ptr::null_mut());
    // SAFETY: the stream is alive and ours alone, and each call writes at most one pointer. The graph
    // is destroyed once, after the driver has made its own copy.
    let captured = unsafe {
        let begun = driver::cuStreamBeginCapture_v2(raw(queue), RELAXED_CAPTURE);
        let worked = begun.or_report("record a graph").and_then(|()| work(queue));
        let ended = driver::cuStreamEndCapture(raw(queue), &mut graph).or_report("record a graph");
        let compiled = worked.and(ended).and_then(|()| {
            driver::cuGraphInstantiateWithFlags(&mut executable, graph, 0)
                .or_report("build a graph")
        });
        if !graph.is_null() {
            driver::cuGraphDestroy(graph);
        }
        compiled
    };
    destroy_queue(queue);
    captured.map(|()| Handle(executable.expose_provenance()))
}

pub fn launch_graph(queue: Queue, graph: Handle) -> Result<()> {
    // SAFETY: both are alive, and so are the graph's memory and kernels.
    unsafe { driver::cuGraphLaunch(pointer(graph), raw(queue)) }.or_report("replay a graph")
}

pub fn destroy_graph(graph: Handle) {
    // SAFETY: it is not used again. The driver lets a replay that is on its way finish.
    unsafe { driver::cuGraphExecDestroy(pointer(graph)) };
}
