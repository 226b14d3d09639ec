//! `doctor`: what this machine has, and what to do about the rest.

use serde_json::json;
use warplab_runtime::raw::{
    DeviceInfo, Fusing, HAS_GPU_BACKEND, driver_is_too_old, gpu_is_too_old,
};

use crate::cuda::cublas_version;
use crate::device::{driver_version, open_gpu};
use crate::error::Result;
use crate::units::Size;
use crate::views::reply::{BAD, GOOD, Reply};

const NO_DRIVER: &str =
    "Install NVIDIA's driver, 550 or later; start a container with `--gpus all`.";
const NO_GPU: &str = "An NVIDIA GPU of sm_75 (Turing) or later should show in `nvidia-smi`, and \
                      not be hidden by CUDA_VISIBLE_DEVICES.";
const NO_CUBLAS: &str = "Only `bench` needs it. Install the CUDA toolkit, or `pip install \
                         nvidia-cublas-cu12` and add its lib folder to LD_LIBRARY_PATH.";
const NO_BACKEND: &str = "To use a GPU, build warplab on x86-64 Linux, with its default features.";

/// Always passes: the simulator needs nothing that this looks for.
pub fn run(reply: &mut Reply) -> Result<()> {
    // What was found, and why it is too old, if it is.
    let driver = driver_version().map(|version| (driver_is_too_old(&version), version));
    let gpu = open_gpu(Fusing::Forbidden).map(|gpu| {
        let DeviceInfo { name, sm, sm_count, memory_bytes, .. } = gpu.info();
        let found = format!("{name}, sm_{sm}, {sm_count} SMs, {}", Size(*memory_bytes));
        (gpu_is_too_old(gpu.info()), found)
    });
    let (backend, meaning) = match (&driver, &gpu) {
        (Ok((None, _)), Ok((None, _))) => (
            "gpu",
            "kernels run on the GPU; `--backend sim` checks them for races and other faults",
        ),
        _ if !HAS_GPU_BACKEND => ("sim", "kernels run in the simulator; only `bench` cannot run"),
        _ => (
            "sim",
            "kernels run in the simulator, which needs none of these; only `bench` cannot run",
        ),
    };
    let findings = [
        ("driver", driver, NO_DRIVER),
        ("GPU", gpu, NO_GPU),
        ("cuBLAS", cublas_version().map(|version| (None, version)), NO_CUBLAS),
    ];
    for (name, finding, advice) in findings {
        let advice = if HAS_GPU_BACKEND { advice } else { NO_BACKEND };
        let field = name.to_lowercase();
        match finding {
            Ok((Some(why), _)) => {
                reply.fact(name, format!("{BAD}too old{BAD:#}: {why}"));
                reply.fact("", advice);
                reply.set(&field, json!({"found": false, "message": why, "advice": advice}));
            }
            Ok((None, found)) => {
                reply.fact(name, format!("{GOOD}found{GOOD:#}: {found}"));
                reply.set(&field, json!({"found": true, "message": found}));
            }
            Err(cause) => {
                // With no backend all three have one cause, which is said once.
                if HAS_GPU_BACKEND || name == "GPU" {
                    reply.fact(name, format!("{BAD}missing{BAD:#}: {cause}"));
                    reply.fact("", advice);
                }
                reply.set(
                    &field,
                    json!({"found": false, "message": cause.to_string(), "advice": advice}),
                );
            }
        }
    }
    reply.set("backend", backend);
    reply.fact("backend", meaning);
    Ok(())
}
