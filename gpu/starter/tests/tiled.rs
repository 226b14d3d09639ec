//! `cargo test` needs no GPU. The simulator also fails a launch that races or reads what nobody wrote.

#![forbid(unsafe_code)]

use starter::tiled;
use warplab_runtime::ndarray::Array2;
use warplab_runtime::{Device, Error};

/// Small whole numbers, so that every sum is exact.
fn matrix(rows: usize, cols: usize) -> Array2<f32> {
    Array2::from_shape_fn((rows, cols), |(i, j)| ((3 * i + 5 * j) % 7) as f32)
}

#[test]
fn tiled_is_right_where_the_tile_does_not_divide_the_shape() -> Result<(), Error> {
    let device = Device::open()?;
    for [rows, inner, cols] in [[1, 1, 1], [4, 4, 4], [5, 3, 7], [33, 9, 2], [3, 0, 2], [0, 2, 3]] {
        for tile in [1, 2, 5, 32] {
            let (a, b) = (matrix(rows, inner), matrix(inner, cols));
            let mut c = device.uninit([rows, cols])?;
            tiled(device.block(tile), &device.upload(&a)?, &device.upload(&b)?, &mut c)?;
            assert_eq!(c.download()?, a.dot(&b), "{rows}x{inner}x{cols} in tiles of {tile}");
        }
    }
    Ok(())
}

#[test]
fn tiled_has_no_bank_conflicts() -> Result<(), Error> {
    let device = Device::simulator();
    let (a, mut c) = (device.upload(&matrix(32, 32))?, device.uninit([32, 32])?);
    let profile = device.profile(|stream| tiled(stream.block(32), &a, &a, &mut c))?;
    let counters = profile.launches[0].counters.as_ref().expect("the simulator counts");
    assert_eq!(counters.total.bank_conflicts, 0);
    Ok(())
}
