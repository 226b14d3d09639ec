//! Squares a matrix with `tiled`, in bare cust. It reads mine.ptx, which `warplab new mine` and
//! `warplab build mine --out mine.ptx` make. Under `warplab exec` it needs no GPU.

use cust::prelude::*;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let _context = cust::quick_init()?;
    let module = Module::from_ptx(std::fs::read_to_string("mine.ptx")?, &[])?;
    let tiled = module.get_function("tiled")?;
    let stream = Stream::new(StreamFlags::NON_BLOCKING, None)?;

    let (side, tile) = (4_usize, 2);
    let values: Vec<f32> = (1..=side * side).map(|value| value as f32).collect();
    let a = DeviceBuffer::from_slice(&values)?;
    let c = DeviceBuffer::from_slice(&vec![0.0_f32; side * side])?;

    let blocks = (side as u32).div_ceil(tile);
    // SAFETY: the arguments are the kernel's parameters, and each buffer has `side * side` elements.
    unsafe {
        launch!(tiled<<<(blocks, blocks), tile, 0, stream>>>(
            a.as_device_ptr(), a.len(), a.as_device_ptr(), a.len(), c.as_device_ptr(),
            side, side, side
        ))?;
    }
    stream.synchronize()?;

    c.as_host_vec()?.chunks(side).for_each(|row| println!("{row:?}"));
    Ok(())
}
