//! Squares a matrix with `tiled`.

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mistake = std::env::args().nth(1).unwrap_or_default();
    let context = CudaContext::new(0)?;
    let ptx = Ptx::from_file(if mistake == "racy" { "racy.ptx" } else { "teaching.ptx" });
    let tiled = context.load_module(ptx)?.load_function("tiled")?;
    let (copies, work) = (context.default_stream(), context.new_stream()?);

    let (values, n, length) = (vec![1.0_f32, 2.0, 3.0, 4.0], 2_usize, 4_usize);
    let (a, on_host) = (copies.clone_htod(&values)?, values.as_ptr() as u64);
    let mut c = copies.alloc_zeros::<f32>(length)?;
    let mut launch = work.launch_builder(&tiled);
    if mistake == "host-pointer" {
        launch.arg(&on_host)
    } else {
        launch.arg(&a)
    };
    launch.arg(&length).arg(&a).arg(&length).arg(&mut c).arg(&n).arg(&n).arg(&n);
    let shape = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (2, 1, 1), shared_mem_bytes: 0 };
    // SAFETY: without a mistake, the arguments are the kernel's.
    unsafe { launch.launch(shape) }?; // host-pointer: host-pointer
    println!(
        "{}",
        if copies.clone_dtoh(&c)? == [7.0, 10.0, 15.0, 22.0] { "right" } else { "wrong" }
    );
    Ok(())
}
