//! `doctor`: what this machine has, and what to do about the rest.

use indicatif::HumanBytes;
use serde_json::json;

use super::report::{BAD, GOOD, Report};
use crate::cuda::{self, Gpu};
use crate::error::Result;
use crate::launch::{Backend, DeviceInfo};

const NO_DRIVER: &str =
    "Install NVIDIA's driver, 550 or later; start a container with `--gpus all`.";
const NO_GPU: &str = "An NVIDIA GPU of sm_75 (Turing) or later should show in `nvidia-smi`, and \
                      not be hidden by CUDA_VISIBLE_DEVICES.";
const NO_CUBLAS: &str = "Only `bench` needs it. Install the CUDA toolkit, or `pip install \
                         nvidia-cublas-cu12` and add its lib folder to LD_LIBRARY_PATH.";

/// Always passes: the simulator needs nothing that this looks for.
pub fn run(report: &mut Report) -> Result<()> {
    let gpu = Gpu::open().map(|gpu| {
        let DeviceInfo { name, sm, multiprocessors, memory_bytes, .. } = gpu.info();
        format!("{name}, sm_{sm}, {multiprocessors} multiprocessors, {}", HumanBytes(*memory_bytes))
    });
    let (backend, meaning) = match gpu {
        Ok(_) => (
            "gpu",
            "kernels run on the GPU; `--backend sim` checks them for races and other faults",
        ),
        Err(_) => (
            "sim",
            "kernels run in the simulator, which needs none of these; only `bench` cannot run",
        ),
    };
    let findings = [
        ("driver", Gpu::driver_version(), NO_DRIVER),
        ("GPU", gpu, NO_GPU),
        ("cuBLAS", cuda::cublas::version(), NO_CUBLAS),
    ];
    for (name, finding, advice) in findings {
        let field = name.to_lowercase();
        match finding {
            Ok(found) => {
                report.fact(name, format!("{GOOD}found{GOOD:#}: {found}"));
                report.set(&field, json!({"found": true, "message": found}));
            }
            Err(cause) => {
                report.fact(name, format!("{BAD}missing{BAD:#}: {cause}"));
                report.fact("", advice);
                report.set(
                    &field,
                    json!({"found": false, "message": cause.to_string(), "advice": advice}),
                );
            }
        }
    }
    report.set("backend", backend);
    report.fact("backend", meaning);
    Ok(())
}
