//! Compiling the CUDA C twins of some kernels, to see what the language itself costs.

use std::fs;
use std::process::Command;
use std::sync::Arc;

use warplab_ops::sizes::{LARGE_SAFE_TILE, MAX_TILE, RASTER_HEIGHT, REGISTERS, SMALL_SAFE_TILE};
use warplab_ptx::Module;
use warplab_runtime::raw::DeviceInfo;

use crate::error::{Error, Result};

const SOURCE: &str = include_str!("twins.cu");

pub struct CudaC {
    pub module: Arc<Module>,
    /// Such as "13.0.88".
    pub nvcc_version: String,
}

impl CudaC {
    /// nvcc compiles for this very GPU. The driver then assembles its PTX, as it does ours.
    pub fn compile(device: &DeviceInfo) -> Result<Self> {
        let compile = || -> std::io::Result<String> {
            let folder = tempfile::tempdir()?;
            fs::write(folder.path().join("twins.cu"), SOURCE)?;
            let sizes = [
                ("MAX_TILE", MAX_TILE),
                ("SMALL_SAFE_TILE", SMALL_SAFE_TILE),
                ("LARGE_SAFE_TILE", LARGE_SAFE_TILE),
                ("RASTER_HEIGHT", RASTER_HEIGHT),
                ("BM", REGISTERS.m),
                ("BN", REGISTERS.n),
                ("BK", REGISTERS.k),
                ("THREADS", REGISTERS.threads),
            ];
            let output = Command::new("nvcc")
                .args(["-ptx", "-O3", &format!("-arch=sm_{}", device.sm), "twins.cu"])
                .args(sizes.map(|(name, value)| format!("-D{name}={value}")))
                .current_dir(&folder)
                .output()?;
            if !output.status.success() {
                return Err(std::io::Error::other(String::from_utf8_lossy(&output.stderr)));
            }
            fs::read_to_string(folder.path().join("twins.ptx"))
        };
        let ptx =
            compile().map_err(|error| Error::Unsupported(format!("cannot run nvcc: {error}")))?;
        let version = ptx.lines().find_map(|line| Some(line.split_once(", V")?.1));
        Ok(Self {
            nvcc_version: version.unwrap_or("unknown").to_owned(),
            module: Module::parse(ptx)?,
        })
    }
}
