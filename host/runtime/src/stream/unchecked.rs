//! What the compiler cannot check: a launch of any PTX, and memory that another library owns.

use std::ffi::c_void;
use std::sync::Arc;

use bytemuck::Pod;
use ndarray::{Dimension, IntoDimension};
use warplab_ptx::Module;
use warplab_sim::Findings;

use super::Stream;
use crate::backend::{Command, Variable};
use crate::buffer::ViewMut;
use crate::element::Element;
use crate::error::{Error, Result};
use crate::launch::Launch;
use crate::memory::{Allocation, AnyBuffer, Region};

impl Stream {
    /// Puts a kernel on the stream. The launchers that `#[kernel]` writes come down to this.
    ///
    /// # Safety
    /// With these arguments and this launch shape, the kernel keeps within its buffers, writes only
    /// those that came from [`as_any_mut`](crate::BufferRef::as_any_mut), and has no data race.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the arguments do not suit the kernel or the shape does not suit the
    /// device, and [`Error::Fault`] if the simulator finds one.
    pub unsafe fn launch(&self, launch: Launch) -> Result<()> {
        let ready = launch.make_ready(&self.context)?;
        self.submit(&[Command::Launch(ready)], &launch.buffers())
    }

    /// The same for a tool that judges kernels: it gets what the simulator found, and nothing is printed.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    ///
    /// # Errors
    /// As for `launch`, but a fault that the simulator finds is no error.
    pub unsafe fn launch_for_findings(&self, launch: &Launch) -> Result<Option<Findings>> {
        self.check_not_recording("have findings")?;
        let (ready, buffers) = (launch.make_ready(&self.context)?, launch.buffers());
        self.check_buffers(&buffers)?;
        let _order = self.context.make_way(self.queue, buffers.iter().map(|it| it.usage()))?;
        self.context.submit(self.queue, &Command::Launch(ready), self.profile.as_deref())
    }

    /// Fills the start of a constant or global variable, by its position in the module. `element` is
    /// the type of the values, if they are all of one.
    ///
    /// # Safety
    /// No other stream is running the module's kernels, and the bytes are a valid start of the variable.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if the driver has compiled the variable away.
    pub unsafe fn set_variable(
        &self,
        module: &Arc<Module>,
        position: usize,
        element: Option<Element>,
        bytes: &[u8],
    ) -> Result<()> {
        self.check_not_recording("set a variable")?;
        let _order = self.context.make_way(self.queue, [].into_iter())?;
        self.context.backend.set_variable(self.queue, Variable { module, position, element }, bytes)
    }

    /// A view of memory that cust or cudarc has allocated, on a device from
    /// [`Device::on_stream`](crate::Device::on_stream).
    ///
    /// # Safety
    /// The address leads to that many aligned elements on this GPU. They stay there until the work
    /// that is given the view has ended, and meanwhile only this stream uses them. No view of them is
    /// an output of a launch that is given another.
    ///
    /// # Errors
    /// [`Error::Invalid`] in the simulator.
    pub unsafe fn view_of<'a, T: Pod, S: IntoDimension>(
        &self,
        address: u64,
        shape: S,
    ) -> Result<ViewMut<'a, T, S::Dim>> {
        if self.is_simulated() {
            return Err(Error::Invalid("the simulator cannot reach a GPU's memory".into()));
        }
        let (context, recordings) = (self.context.clone(), 0.into());
        Ok(ViewMut::new(AnyBuffer::from(Region {
            allocation: Arc::new(Allocation { context, address, owned_bytes: None, recordings }),
            address,
            element: Element::of::<T>(),
            element_bytes: size_of::<T>(),
            shape: shape.into_dimension().into_dyn(),
        })))
    }

    /// Its `CUstream`, on which another library can put work too. Null in the simulator.
    pub fn as_raw(&self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.queue.0)
    }
}
