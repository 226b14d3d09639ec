//! Asking ptxas whether PTX assembles, and what each kernel then costs.

use std::{fmt, fs};

use anyhow::{Result, bail};

use super::explain;
use crate::process::run_quietly;
use crate::toolchain::Toolchain;

/// The arguments of `vprintf` go on the stack. Nothing else should.
const PRINTING_BYTES: u32 = 64;

pub struct Report {
    pub kernels: Vec<Kernel>,
    /// Such as that ptxas had to make the tensor cores wait for each `wgmma`.
    warnings: Vec<String>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Kernel {
    name: String,
    arch: String,
    registers: u32,
    stack_bytes: u32,
    spilled_bytes: u32,
}

pub fn assemble(toolchain: &Toolchain, ptx: &str, arch: &str) -> Result<Report> {
    let file = toolchain.work_folder().join("assemble.ptx");
    fs::write(&file, ptx)?;
    let mut ptxas = toolchain.ptxas();
    ptxas.arg("-v").arg(format!("-arch=sm_{arch}")).arg("-o").arg(file.with_extension("cubin"));
    let log = run_quietly(ptxas.arg(file)).map_err(|error| {
        explain::refusal(ptx, &error.to_string()).map_or(error, anyhow::Error::msg)
    })?;
    Ok(Report::parse(&log))
}

impl Report {
    fn parse(log: &str) -> Self {
        let kernels = log.split("Compiling entry function '").skip(1).map(|section| {
            let number_before = |words| {
                section.split(words).find_map(|before| before.rsplit(' ').next()?.parse().ok())
            };
            let quoted = |index| section.split('\'').nth(index).unwrap_or_default().to_owned();
            Kernel {
                name: quoted(0),
                arch: quoted(2),
                registers: number_before(" registers").unwrap_or(0),
                stack_bytes: number_before(" bytes stack frame").unwrap_or(0),
                spilled_bytes: number_before(" bytes spill stores").unwrap_or(0),
            }
        });
        let is_warning =
            |line: &&str| line.contains("warning") || line.contains("Performance Loss");
        Self {
            kernels: kernels.collect(),
            warnings: log.lines().filter(is_warning).map(str::to_owned).collect(),
        }
    }

    pub fn spills(&self) -> impl Iterator<Item = String> {
        self.kernels.iter().filter(|kernel| kernel.spilled_bytes > 0).map(|kernel| {
            format!("{} spills {} bytes of registers to memory", kernel.name, kernel.spilled_bytes)
        })
    }

    pub fn require_full_speed(&self) -> Result<()> {
        if let Some(spill) = self.spills().next() {
            bail!("{spill}");
        }
        if let Some(kernel) = self.kernels.iter().find(|kernel| kernel.stack_bytes > PRINTING_BYTES)
        {
            bail!("{} keeps an array in local memory: is a loop not unrolled?", kernel.name);
        }
        if let Some(warning) = self.warnings.first() {
            bail!("{warning}");
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for Kernel { name, arch, registers, stack_bytes, spilled_bytes } in &self.kernels {
            writeln!(
                f,
                "  {name:32} {arch:6} {registers:3} registers, {stack_bytes} bytes of stack, \
                 {spilled_bytes} spilled"
            )?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spill_is_found_and_refused() {
        let report = Report::parse(
            "ptxas info    : Compiling entry function 'lean' for 'sm_90'
ptxas info    : Function properties for lean
    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 32 registers
ptxas info    : Compiling entry function 'greedy' for 'sm_90'
ptxas info    : Function properties for greedy
    24 bytes stack frame, 20 bytes spill stores, 28 bytes spill loads
ptxas info    : Used 128 registers, 16640 bytes smem",
        );
        let costs = report.kernels.iter().map(|k| (k.registers, k.stack_bytes, k.spilled_bytes));
        assert_eq!(costs.collect::<Vec<_>>(), [(32, 0, 0), (128, 24, 20)]);
        let refusal = report.require_full_speed().unwrap_err().to_string();
        assert_eq!(refusal, "greedy spills 20 bytes of registers to memory");
    }
}
