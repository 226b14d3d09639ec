//! Squares a matrix with `tiled`: on a GPU if there is one, and otherwise in the simulator.

#![forbid(unsafe_code)]

use warplab_runtime::ndarray::Array2;
use warplab_runtime::{Device, Error};

fn main() -> Result<(), Error> {
    let device = Device::open()?;
    let a = device.upload(&Array2::from_shape_fn((4, 4), |(i, j)| (4 * i + j + 1) as f32))?;
    let mut c = device.uninit([4, 4])?;

    starter::tiled(device.block(2), &a, &a, &mut c)?;

    for row in c.download()?.rows() {
        println!("{}", row.iter().map(|value| format!("{value:5}")).collect::<String>());
    }
    Ok(())
}
