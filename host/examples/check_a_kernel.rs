//! Launches a tiled product from a PTX file, and then looks for the smallest shape that breaks it.
//!
//! ```sh
//! cargo run -p host --example check_a_kernel -- gpu/ptx/teaching.ptx tiled
//! ```

use std::process::ExitCode;

use warplab::ndarray::{Array2, array};
use warplab::{Device, Error, Ptx};

fn main() -> Result<ExitCode, Error> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [path, entry] = &arguments[..] else {
        eprintln!("usage: check_a_kernel FILE.ptx ENTRY");
        return Ok(ExitCode::from(2));
    };
    let (ptx, device) = (Ptx::load(path)?, Device::simulator());

    let a = array![[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]];
    let b = a.t();
    let mut c = Array2::<f32>::zeros((2, 2));
    let report = ptx
        .kernel(entry)
        .slice("a", &a)
        .slice("b", &b)
        .output("c", &mut c)
        .value(a.nrows())
        .value(a.ncols())
        .value(b.ncols())
        .launch(&device, [1, 1, 1], [2, 1, 1])?;
    println!("{c}");
    for fault in &report.faults {
        println!("{fault}");
    }

    match device.verify(&ptx, entry, "tiled")? {
        Some(failure) => {
            println!("fails on {:?}: {}", failure.shape, failure.faults[0]);
            Ok(ExitCode::FAILURE)
        }
        None => {
            println!("passes on every shape");
            Ok(ExitCode::SUCCESS)
        }
    }
}
