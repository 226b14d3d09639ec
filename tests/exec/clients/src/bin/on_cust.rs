//! Raises a matrix to the fourth power with `tiled`, on two streams.

use cust::memory::{AsyncCopyDestination, LockedBuffer};
use cust::prelude::*;
use cust::stream::StreamWaitEventFlags;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mistake = std::env::args().nth(1).unwrap_or_default();
    let _context = cust::quick_init()?;
    let module = Module::from_file(if mistake == "racy" { "racy.ptx" } else { "teaching.ptx" })?;
    let tiled = module.get_function("tiled")?;
    let first = Stream::new(StreamFlags::NON_BLOCKING, None)?;
    let second = Stream::new(StreamFlags::NON_BLOCKING, None)?;

    let (n, values) = (2_usize, [1.0_f32, 1.0, 1.0, 0.0]);
    let input = DeviceBuffer::from_slice(&values)?;
    let square = DeviceBuffer::<f32>::zeroed(4)?; // forgotten: leak
    let mut result = LockedBuffer::new(&0.0_f32, 4)?;
    // SAFETY: without a mistake, the arguments are the kernel's, and each result is waited for.
    unsafe {
        let fourth = DeviceBuffer::<f32>::uninitialized(4)?;
        let [a, b, c] = [&input, &square, &fourth].map(|buffer| buffer.as_device_ptr());
        if mistake == "no-lengths" {
            launch!(tiled<<<1, 2, 0, first>>>(a, a, b, n, n, n))?; // no-lengths: wrong-arguments
        }
        if mistake == "narrow" {
            launch!(tiled<<<1, 2, 0, first>>>(a, 4, a, 4, b, n, n, n))?; // narrow: wrong-arguments
        }
        for _ in 0..20 {
            launch!(tiled<<<1, 2, 0, first>>>(a, n * n, a, n * n, b, n, n, n))?;
        }
        let squared = Event::new(EventFlags::DISABLE_TIMING)?;
        squared.record(&first)?;
        if mistake != "no-event" {
            second.wait_event(squared, StreamWaitEventFlags::DEFAULT)?;
        }
        let rows = if mistake == "one-row" { 1 } else { n };
        launch!(tiled<<<1, 2, 0, second>>>(b, n * n, b, n * n, c, rows, n, n))?; // no-event: stream-race
        if mistake == "other-stream" {
            fourth.async_copy_to(&mut [0.0; 4], &first)?; // other-stream: unsynchronised
        }
        fourth.async_copy_to(&mut result, &second)?; // one-row: uninitialised
        if mistake != "no-wait" {
            second.synchronize()?;
        }
        println!("{}", if result[0] == 5.0 { "right" } else { "wrong" }); // no-wait: unsynchronised
    }
    if mistake == "forgotten" {
        std::mem::forget(square);
    }
    Ok(())
}
