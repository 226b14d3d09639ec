//! Squares a matrix that cust has allocated, and one that cudarc has, each on that library's stream.

use std::error::Error;
use std::ffi::c_void;

use cudarc::driver::{CudaContext, DevicePtr, DevicePtrMut};
use cust::prelude::*;

const VALUES: [f32; 4] = [1.0, 2.0, 3.0, 4.0];

/// # Safety
/// The stream's context is current, and each address leads to four f32 that only that stream uses.
unsafe fn square(stream: *mut c_void, a: u64, c: u64) -> warplab_runtime::Result<()> {
    // SAFETY: the caller's. Dropping the device waits for its work.
    let (device, a, mut c) = unsafe {
        let device = warplab_runtime::Device::on_stream(stream)?;
        let (a, c) = (device.view_of::<f32, _>(a, [2, 2])?, device.view_of(c, [2, 2])?);
        (device, a, c)
    };
    warplab_ops::matmul(&device, &a, &a, &mut c)
}

fn on_cust() -> Result<Vec<f32>, Box<dyn Error>> {
    let _context = cust::quick_init()?;
    let stream = Stream::new(StreamFlags::DEFAULT, None)?;
    let (a, c) = (DeviceBuffer::from_slice(&VALUES)?, DeviceBuffer::<f32>::zeroed(4)?);
    let [from, to] = [&a, &c].map(|buffer| buffer.as_device_ptr().as_raw());
    // SAFETY: `quick_init` made its context current, and both buffers have four elements.
    unsafe { square(stream.as_inner().cast(), from, to) }?;
    Ok(c.as_host_vec()?)
}

fn on_cudarc() -> Result<Vec<f32>, Box<dyn Error>> {
    let stream = CudaContext::new(0)?.new_stream()?;
    let (a, mut c) = (stream.clone_htod(&VALUES)?, stream.alloc_zeros::<f32>(4)?);
    {
        let ((from, _reading), (to, _writing)) = (a.device_ptr(&stream), c.device_ptr_mut(&stream));
        // SAFETY: cudarc has bound its context to this thread, and both buffers have four elements.
        unsafe { square(stream.cu_stream().cast(), from, to) }?;
    }
    Ok(stream.clone_dtoh(&c)?)
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("{:?}\n{:?}", on_cust()?, on_cudarc()?);
    Ok(())
}
