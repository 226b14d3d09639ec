//! Tests that run side by side, each on threads of its own.

use cust::prelude::*;

fn square(value: f32) -> cust::error::CudaResult<f32> {
    let _context = cust::quick_init()?;
    let module = Module::from_file("teaching.ptx")?;
    let (tiled, stream) =
        (module.get_function("tiled")?, Stream::new(StreamFlags::NON_BLOCKING, None)?);
    let (input, output) = (UnifiedBuffer::new(&value, 1)?, UnifiedBuffer::new(&0.0_f32, 1)?);
    let (a, c, n) = (input.as_ptr() as u64, output.as_ptr() as u64, 1_usize);
    // SAFETY: the arguments are the kernel's.
    unsafe { launch!(tiled<<<1, 1, 0, stream>>>(a, n, a, n, c, n, n, n))? };
    stream.synchronize()?;
    Ok(output[0])
}

fn squares(values: [f32; 8]) -> [f32; 8] {
    let threads = values.map(|value| std::thread::spawn(move || square(value)));
    threads.map(|thread| thread.join().unwrap().unwrap())
}

#[test]
fn twos() {
    assert_eq!(squares([2.0; 8]), [4.0; 8]);
}

#[test]
fn threes() {
    assert_eq!(squares([3.0; 8]), [9.0; 8]);
}
